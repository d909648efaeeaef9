//! Types. A typed pointer is read as an opaque one.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Space, Type};

use super::Reader;
use super::lexer::{self, Kind, Token};
use super::literals::decimal;
use crate::lower::{self, not_on_gpu};

/// What an integer of a width that we do not take is called as a [`Parsed::Unusable`].
const BAD_WIDTH: &str = "";

/// Some types may be named, declared and pointed to, but no value of ours can have them.
#[derive(Clone, Copy)]
pub(super) enum Parsed<'a> {
    Value(Type),
    Function { result: Type, params: usize, variadic: bool },
    Unusable(&'a str),
}

#[derive(Default)]
pub(super) struct NamedTypes<'a> {
    known: FxHashMap<Cow<'a, [u8]>, Parsed<'a>>,
    /// Where the body of each definition before `searched` starts, for names that are used ahead of theirs.
    positions: FxHashMap<Cow<'a, [u8]>, usize>,
    searched: usize,
    in_definition: bool,
    /// What the latest typed pointer pointed to, which an old `byval` needs.
    pub pointee: Option<Type>,
}

impl<'a> Reader<'a> {
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let name = self.advance();
        self.expect(b'=')?;
        self.expect_word("type")?;
        let parsed = self.definition_body()?;
        self.types.known.insert(self.name(name), parsed);
        Ok(())
    }

    fn definition_body(&mut self) -> Result<Parsed<'a>> {
        let outer = std::mem::replace(&mut self.types.in_definition, true);
        let parsed = self.any_type();
        self.types.in_definition = outer;
        parsed
    }

    /// The type of a value, or `void`.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let first = self.token;
        let parsed = self.any_type()?;
        self.usable(parsed, first)
    }

    #[inline]
    pub(super) fn usable(&self, parsed: Parsed<'a>, first: Token) -> Result<Type> {
        let fault = match parsed {
            Parsed::Value(ty) => return Ok(ty),
            Parsed::Function { .. } => Diagnostic::new("a function type is not the type of a value"),
            Parsed::Unusable("opaque") => lower::opaque_fault(),
            Parsed::Unusable(name) => lower::unsupported_type(name),
        };
        Err(fault.or_at(self.span_from(first)))
    }

    pub(super) fn at_type(&self) -> bool {
        matches!(self.token.kind, Kind::Local | Kind::Punct(b'[' | b'{' | b'<')) || simple_type(self.word()).is_some()
    }

    #[inline]
    pub(super) fn any_type(&mut self) -> Result<Parsed<'a>> {
        let first = self.token;
        let mut parsed = match simple_type(self.word()) {
            Some(Parsed::Unusable(BAD_WIDTH)) => return Err(lower::int_width_fault().or_at(self.span(first))),
            Some(Parsed::Unusable("fp128")) => {
                self.advance();
                Parsed::Value(lower::quad_type(&mut self.context.types)?)
            }
            Some(parsed) => {
                self.advance();
                parsed
            }
            None => self.compound_type().map_err(|error| error.or_at(self.span(first)))?,
        };
        if let Parsed::Value(Type::PTR) = parsed
            && let Some(space) = self.address_space()?
        {
            parsed = Parsed::Value(lower::pointer_type(&mut self.context.types, space)?);
        }
        loop {
            parsed = match (self.token.kind, parsed) {
                (Kind::Punct(b'('), Parsed::Unusable("target")) => self.skip_group().map(|()| parsed)?,
                (Kind::Punct(b'('), _) => self.nested(|reader| reader.function_type(parsed))?,
                _ if self.is_pointer_suffix(self.token) => {
                    let space = self.address_space()?.unwrap_or(Space::GENERIC);
                    self.expect(b'*')?;
                    self.types.pointee = if let Parsed::Value(pointee) = parsed { Some(pointee) } else { None };
                    Parsed::Value(lower::pointer_type(&mut self.context.types, space)?)
                }
                _ => return Ok(parsed),
            };
        }
    }

    #[inline]
    fn is_pointer_suffix(&self, token: Token) -> bool {
        token.kind == Kind::Punct(b'*') || token.kind == Kind::Word && self.bytes(token) == b"addrspace"
    }

    fn function_type(&mut self, result: Parsed<'a>) -> Result<Parsed<'a>> {
        let mut params = 0;
        let mut variadic = false;
        if self.is_behind_pointer() {
            return self.skip_group().map(|()| Parsed::Unusable("opaque"));
        }
        self.advance();
        self.list(b')', |reader| {
            variadic = reader.eat_word("...");
            params += usize::from(!variadic);
            if variadic { Ok(()) } else { reader.any_type().map(drop) }
        })?;
        Ok(if let Parsed::Value(result) = result { Parsed::Function { result, params, variadic } } else { result })
    }

    /// A struct may point to itself, so inside a definition what is only pointed to is not looked at.
    fn is_behind_pointer(&self) -> bool {
        let bytes = self.source.bytes;
        self.types.in_definition && {
            let end = if self.token.kind == Kind::Local {
                Some(self.token.end)
            } else {
                lexer::group_end(bytes, self.token.start)
            };
            let next = end.map(|end| lexer::token_at(bytes, end));
            next.is_some_and(|next| next.kind == Kind::Punct(b'(') || self.is_pointer_suffix(next))
        }
    }

    fn compound_type(&mut self) -> Result<Parsed<'a>> {
        match self.token.kind {
            Kind::Local if self.is_behind_pointer() => drop(self.advance()),
            Kind::Local => return self.named_type(),
            Kind::Punct(b'[' | b'{' | b'<') if self.is_behind_pointer() => self.skip_group()?,
            Kind::Punct(b'[' | b'{' | b'<') => return self.nested(Self::bracketed_type),
            _ => return Err(self.expected("a type")),
        }
        Ok(Parsed::Unusable("opaque"))
    }

    fn bracketed_type(&mut self) -> Result<Parsed<'a>> {
        let open = self.advance().kind;
        if open == Kind::Punct(b'{') {
            return self.struct_type(false);
        }
        if open == Kind::Punct(b'<') && self.eat(b'{') {
            let parsed = self.struct_type(true)?;
            return self.expect(b'>').map(|()| parsed);
        }
        if self.word() == "vscale" {
            return Err(not_on_gpu("a scalable vector"));
        }
        let count = self.unsigned()?;
        self.expect_word("x")?;
        let element = self.any_type()?;
        self.expect(if open == Kind::Punct(b'[') { b']' } else { b'>' })?;
        let Parsed::Value(element) = element else { return Ok(element) };
        Ok(Parsed::Value(match open {
            Kind::Punct(b'[') => self.context.types.array(element, count)?,
            _ if self.context.types.quad == Some(element) => return Ok(Parsed::Unusable("<N x fp128>")),
            _ => lower::vector_type(element, count)?,
        }))
    }

    fn struct_type(&mut self, packed: bool) -> Result<Parsed<'a>> {
        let mut fields = SmallVec::<[Type; 16]>::new();
        let mut unusable = None;
        self.list(b'}', |reader| {
            match reader.any_type()? {
                Parsed::Value(field) => fields.push(field),
                other => unusable = Some(other),
            }
            Ok(())
        })?;
        unusable.map_or_else(|| self.context.types.structure(&fields, packed).map(Parsed::Value), Ok)
    }

    fn named_type(&mut self) -> Result<Parsed<'a>> {
        let token = self.advance();
        let name = self.name(token);
        if let Some(&known) = self.types.known.get(&name) {
            return Ok(known);
        }
        let position = self.find_definition(&name);
        let position = position.ok_or_else(|| Diagnostic::new(format!("undefined type {}", self.shown(token))))?;
        // While a struct is being read its name stands for this, so a struct that holds itself is refused.
        self.types.known.insert(name.clone(), Parsed::Unusable("opaque"));
        let parsed = self.nested(|reader| reader.detour(position, Self::definition_body))?;
        self.types.known.insert(name, parsed);
        Ok(parsed)
    }

    /// Looks no further than it must, since types are nearly always defined at the top of a file.
    fn find_definition(&mut self, name: &[u8]) -> Option<usize> {
        let bytes = self.source.bytes;
        while !self.types.positions.contains_key(name) {
            let token = loop {
                let token = lexer::token_at(bytes, self.types.searched);
                self.types.searched = token.end;
                match token.kind {
                    Kind::Local => break token,
                    Kind::End | Kind::Unclosed => return None,
                    _ => {}
                }
            };
            let equals = lexer::token_at(bytes, token.end);
            let keyword = lexer::token_at(bytes, equals.end);
            if equals.kind == Kind::Punct(b'=') && self.bytes(keyword) == b"type" {
                self.types.positions.insert(self.name(token), keyword.end);
            }
        }
        Some(self.types.positions[name])
    }
}

#[inline]
fn simple_type(word: &str) -> Option<Parsed<'_>> {
    Some(Parsed::Value(match word {
        "i32" => Type::I32,
        "ptr" => Type::PTR,
        "i64" => Type::I64,
        "float" => Type::F32,
        "void" => Type::VOID,
        "double" => Type::F64,
        "half" => Type::F16,
        "bfloat" => Type::BF16,
        // Convergence tokens only ever reach operand bundles, which are dropped.
        "token" => Type::I1,
        "fp128" | "x86_fp80" | "ppc_fp128" | "x86_mmx" | "x86_amx" | "label" | "metadata" | "opaque" | "target" => {
            return Some(Parsed::Unusable(word));
        }
        // A byte type, such as `b32`, is an integer that may also hold a pointer.
        _ => match decimal(word.strip_prefix(['i', 'b'])?.as_bytes())? {
            bits if bits == 0 || bits > Type::MAX_INT_BITS.into() => return Some(Parsed::Unusable(BAD_WIDTH)),
            bits => Type::int(bits as u32),
        },
    }))
}
