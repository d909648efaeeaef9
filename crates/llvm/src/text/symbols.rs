//! Variables, aliases and the headers of functions.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result, nearest};
use warpsmith_ir::{
    Align, FunctionInfo, Linkage, PrimaryMap, Signature, Space, Symbol, SymbolId, SymbolKind, Type, Variable,
    VariableRole,
};

use super::Reader;
use super::attributes::AttributeUse;
use super::lexer::{Kind, Token};
use super::types::Parsed;
use crate::lower::{self, ConstantKind, FunctionAttributes, ParamAttributes, not_on_gpu};
use crate::names;

#[derive(Default)]
pub(super) struct Symbols<'a> {
    by_name: FxHashMap<Cow<'a, [u8]>, SymbolId>,
    states: PrimaryMap<SymbolId, State>,
}

struct State {
    first_mention: Token,
    is_declared: bool,
    /// The type of its address, and the place that first said so.
    ty: Option<(Type, Token)>,
}

/// The keywords before the type of a variable or a function.
#[derive(Default)]
struct Prefix {
    linkage: Option<Linkage>,
    is_declaration: bool,
    is_kernel: bool,
    is_constant: bool,
    is_alias: bool,
    externally_initialized: bool,
    space: Space,
    result: ParamAttributes,
    /// The kind and the position of each node that describes a kernel. They follow the parameters.
    descriptions: Vec<(Token, usize)>,
}

impl<'a> Reader<'a> {
    /// The symbol of this name, whose address is said to have the type `ty`.
    pub(super) fn symbol_use(&mut self, token: Token, ty: Option<Type>) -> Result<SymbolId> {
        let name = self.name(token);
        let symbol = match self.symbols.by_name.get(&name) {
            Some(&known) => known,
            None => {
                let symbol = self.symbols.states.push(State { first_mention: token, is_declared: false, ty: None });
                self.context.symbols.push(Symbol {
                    name: String::from_utf8_lossy(&name).into(),
                    linkage: Linkage::External,
                    retained: false,
                    span: self.span(token),
                    kind: SymbolKind::Alias(symbol, 0),
                });
                self.symbols.by_name.insert(name, symbol);
                symbol
            }
        };
        let Some(ty) = ty else { return Ok(symbol) };
        let (known, place) = *self.symbols.states[symbol].ty.get_or_insert((ty, token));
        if known != ty {
            let why = format!("{} is {} here", self.shown(token), self.context.types.display(ty));
            let related = format!("but {} here", self.context.types.display(known));
            return Err(Diagnostic::at(self.span(token), why).with_related(self.span(place), related));
        }
        Ok(symbol)
    }

    fn declare(&mut self, token: Token, prefix: &Prefix, kind: SymbolKind) -> Result<SymbolId> {
        let symbol = self.symbol_use(token, Some(self.context.types.pointer(prefix.space)))?;
        let span = self.span(token);
        if std::mem::replace(&mut self.symbols.states[symbol].is_declared, true) {
            let fault = Diagnostic::at(span, format!("{} is declared twice", self.shown(token)));
            return Err(fault.with_related(self.context.symbols[symbol].span, "the first time is here"));
        }
        let data = &mut self.context.symbols[symbol];
        (data.linkage, data.span, data.kind) = (prefix.linkage.unwrap_or(Linkage::External), span, kind);
        Ok(symbol)
    }

    pub(super) fn check_symbols(&self) -> Result<()> {
        let Some((symbol, state)) = self.symbols.states.iter().find(|(_, state)| !state.is_declared) else {
            return Ok(());
        };
        let fault = Diagnostic::at(
            self.span(state.first_mention),
            format!("undefined symbol {}", self.shown(state.first_mention)),
        );
        let others = self.context.symbols.iter().filter(|(other, _)| self.symbols.states[*other].is_declared);
        let meant = nearest(&self.context.symbols[symbol].name, others.map(|(_, other)| &other.name));
        Err(fault.with_suggestion(meant.map(|name| format!("@{name}"))))
    }

    fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix::default();
        while matches!(self.token.kind, Kind::Word | Kind::String | Kind::Meta) && !self.at_type() {
            match self.word() {
                word if let Some(linkage) = names::linkage(word) => prefix.linkage = Some(linkage),
                "external" => prefix.is_declaration = true,
                "extern_weak" => {
                    prefix.is_declaration = true;
                    prefix.linkage = Some(lower::weak_reference(self.context.target()));
                }
                "externally_initialized" => prefix.externally_initialized = true,
                word if let Some(number) = names::entry_convention(word) => {
                    let is_kernel = lower::is_kernel_convention(self.context.target(), number);
                    prefix.is_kernel = is_kernel.map_err(|error| error.or_at(self.span(self.token)))?;
                }
                "constant" => prefix.is_constant = true,
                "alias" => prefix.is_alias = true,
                word @ ("thread_local" | "ifunc") => {
                    return Err(not_on_gpu(&format!("`{word}`")).or_at(self.span(self.token)));
                }
                "cc" => {
                    self.advance();
                    prefix.is_kernel = lower::is_kernel_convention(self.context.target(), self.unsigned()?)?;
                    continue;
                }
                "addrspace" => {
                    prefix.space = self.address_space()?.unwrap_or_default();
                    continue;
                }
                _ if self.token.kind == Kind::Meta => {
                    self.advance();
                    self.skip_metadata()?;
                    continue;
                }
                _ => {
                    self.param_attribute(&mut prefix.result)?;
                    continue;
                }
            }
            self.advance();
        }
        Ok(prefix)
    }

    pub(super) fn global(&mut self) -> Result<()> {
        let name = self.advance();
        self.expect(b'=')?;
        let mut prefix = self.prefix()?;
        let type_start = self.token;
        let parsed = self.any_type()?;
        if prefix.is_alias {
            self.expect(b',')?;
            let mut target = if self.at_type() { self.typed_constant()? } else { self.expression(Type::PTR)? };
            // An expression has no type before it here, and `getelementptr` states none of its own.
            if let ConstantKind::Element(_, operands) = &target.kind {
                target.ty = operands[0].ty;
            }
            let (symbol, offset) = target.address(&self.context.types)?;
            prefix.space = target.ty.space();
            self.global_suffix(&mut None)?;
            return self.declare(name, &prefix, SymbolKind::Alias(symbol, offset)).map(drop);
        }
        let ty = match parsed {
            Parsed::Unusable(_) if prefix.is_declaration => self.context.types.array(Type::I8, 0)?,
            _ => self.usable(parsed, type_start)?,
        };
        let mut value = if prefix.is_declaration { None } else { Some(self.constant(ty)?) };
        let mut align = None;
        let is_for_compiler = self.global_suffix(&mut align)?;
        let plain_name = String::from_utf8_lossy(&self.name(name)).into_owned();
        if lower::special_variable(&mut self.context, &plain_name, value.as_ref())? {
            self.annotations.note_list(&plain_name, value.as_ref());
            return Ok(());
        }
        let for_compiler = value.take_if(|_| is_for_compiler);
        let types = &self.context.types;
        let variable = Variable {
            space: prefix.space,
            size: types.size(ty),
            align: align.unwrap_or(types.preferred_align(ty)),
            is_constant: prefix.is_constant,
            externally_initialized: prefix.externally_initialized,
            role: VariableRole::Data,
            initializer: value.map(|value| value.initializer(types)).transpose()?,
        };
        let symbol = self.declare(name, &prefix, SymbolKind::Variable(variable))?;
        self.annotations.note_part(symbol, for_compiler);
        Ok(())
    }

    /// What follows the initialiser. Says whether the variable is in the section for metadata.
    fn global_suffix(&mut self, align: &mut Option<Align>) -> Result<bool> {
        let mut is_for_compiler = false;
        loop {
            let is_attribute = matches!(self.token.kind, Kind::Hash | Kind::String) || self.word() == "align";
            if !self.eat(b',') && (self.token.starts_line || !is_attribute) {
                return Ok(is_for_compiler);
            }
            if self.eat_word("align") {
                *align = Some(self.alignment()?);
            } else if self.eat_word("section") {
                is_for_compiler = self.string()? == "llvm.metadata";
            } else if self.token.kind == Kind::Meta {
                self.advance();
                self.skip_metadata()?;
            } else {
                self.function_attribute(&mut FunctionAttributes::default())?;
            }
        }
    }

    /// `define` or `declare`.
    pub(super) fn function(&mut self) -> Result<()> {
        let has_body = self.eat_word("define");
        self.eat_word("declare");
        let mut prefix = self.prefix()?;
        let result = self.header_type(has_body)?;
        let name = self.expect_kind(Kind::Global, "the name of a function")?;
        if !has_body && self.names_intrinsic(name) {
            // Calls carry all that we need of it.
            self.skip_group()?;
            return self.function_suffix(false, &mut prefix, &mut SmallVec::new()).map(drop);
        }
        let mut signature = Signature { result: prefix.result.param(&self.context, result)?, ..Signature::default() };
        let mut names = Vec::new();
        self.expect(b'(')?;
        self.list(b')', |reader| {
            signature.variadic = reader.eat_word("...");
            if !signature.variadic {
                let ty = reader.header_type(has_body)?;
                if ty == Type::VOID {
                    return Err(reader.fault("a parameter cannot be `void`"));
                }
                let attributes = reader.param_attributes()?;
                signature.params.push(attributes.param_of(&reader.context, ty, has_body, prefix.is_kernel)?);
                names.push((reader.token.kind == Kind::Local).then(|| reader.advance()));
            }
            Ok(())
        })?;
        let mut groups = SmallVec::new();
        let own = self.function_suffix(has_body, &mut prefix, &mut groups)?;
        let info =
            FunctionInfo { is_kernel: prefix.is_kernel, ..FunctionInfo::new(self.context.signature(&signature)) };
        let function = self.declare(name, &prefix, SymbolKind::Function(info))?;
        self.metadata.descriptions.extend(prefix.descriptions.iter().map(|&(kind, node)| (function, kind, node)));
        self.attribute_uses.push(AttributeUse { own, groups, function, asm: None });
        if has_body {
            self.bodies[function] = Some(self.body(function, &signature, &names)?);
        }
        Ok(())
    }

    /// A declaration may mention a type that we cannot handle; only a call of it is refused.
    fn header_type(&mut self, has_body: bool) -> Result<Type> {
        match (self.token, self.any_type()?) {
            (_, Parsed::Unusable(_)) if !has_body => Ok(Type::I1),
            (first, parsed) => self.usable(parsed, first),
        }
    }

    /// What follows the parameters: up to the body, or to the end of a declaration's line.
    fn function_suffix(
        &mut self,
        has_body: bool,
        prefix: &mut Prefix,
        groups: &mut SmallVec<[Token; 1]>,
    ) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        while if has_body { !self.at(b'{') } else { !self.token.starts_line && self.word() != "define" } {
            match self.word() {
                "addrspace" => prefix.space = self.address_space()?.unwrap_or_default(),
                word @ ("prefix" | "prologue") => {
                    return Err(not_on_gpu(&format!("a function's `{word}` data")).or_at(self.span(self.token)));
                }
                "personality" => {
                    self.advance();
                    self.typed_constant()?;
                }
                "declare" => break,
                _ if self.token.kind == Kind::Meta => {
                    let kind = self.advance();
                    if lower::amd::describes_kernel(&self.text(kind)[1..]) {
                        prefix.descriptions.push((kind, self.token.start));
                    }
                    self.skip_metadata()?;
                }
                _ => groups.extend(self.function_attribute(&mut attributes)?),
            }
        }
        Ok(attributes)
    }
}
