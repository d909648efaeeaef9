//! The body of a function: its blocks, and the names of its values.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use warpsmith_base::{Diagnostic, Result, nearest};
use warpsmith_ir::{Block, Builder, Function, Loc, Location, Signature, SymbolId, Type, Value};

use super::Reader;
use super::lexer::{Kind, Token};
use super::literals::decimal;
use crate::lower::{Body, ConstantKind};

/// What a `%name` stands for. Blocks and values share one set of names.
#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unknown,
    Value(Value),
    Block(Block),
    LaterValue(Value),
    LaterBlock(Block),
}

/// Kept between functions, for its buffers.
#[derive(Default)]
pub(super) struct Locals<'a> {
    /// Entries are in the order of the text, so the recent ones stay in the CPU's cache even in a huge function.
    named: IndexMap<Cow<'a, [u8]>, Local, FxBuildHasher>,
    /// Each entry names the function that last used it. So the table is never cleared, which would take time in step
    /// with the highest number seen.
    numbered: Vec<(u32, Local)>,
    /// How many functions have been started.
    function: u32,
    /// The number that the next value or block without a name gets.
    next_number: u64,
    forward_uses: Vec<Token>,
}

/// The function that is being read, and the instruction in it.
pub(super) struct Current {
    pub symbol: SymbolId,
    pub body: Body,
    pub loc: Loc,
}

impl<'a> Reader<'a> {
    pub(super) fn body(
        &mut self,
        symbol: SymbolId,
        signature: &Signature,
        names: &[Option<Token>],
    ) -> Result<Function> {
        self.locals.named.clear();
        self.locals.named.shrink_to(1024);
        self.locals.function += 1;
        self.locals.next_number = 0;
        let body = Body::new(signature.params.iter().map(|param| param.ty));
        let mut current = Current { symbol, body, loc: Loc::NONE };
        for (position, &name) in names.iter().enumerate() {
            let param = current.body.function.params()[position];
            self.define_value(&mut current, name, param)?;
        }
        self.expect(b'{')?;
        self.block(&mut current, Some(Block::ENTRY))?;
        while !self.eat(b'}') {
            match self.word() {
                "uselistorder" | "uselistorder_bb" => self.skip_line()?,
                _ => self.block(&mut current, None)?,
            }
        }
        self.check_forward_uses()?;
        current.body.finish(&self.context)
    }

    fn block(&mut self, current: &mut Current, entry: Option<Block>) -> Result<()> {
        let place = self.token;
        let label = (self.token.kind == Kind::Label).then(|| self.advance());
        let slot = self.definition_slot(label);
        let block = match *slot {
            Local::Unknown => entry.unwrap_or_else(|| current.body.function.add_block()),
            Local::LaterBlock(block) => block,
            _ => return Err(self.redefined(place)),
        };
        *slot = Local::Block(block);
        current.body.start_block(block);
        while !self.statement(current)? {}
        Ok(())
    }

    /// Reads one instruction, and says whether it ends the block.
    fn statement(&mut self, current: &mut Current) -> Result<bool> {
        while self.token.kind == Kind::Hash {
            self.advance();
            self.skip_group()?;
        }
        let first = self.token;
        let name = (first.kind == Kind::Local).then(|| self.advance());
        if name.is_some() {
            self.expect(b'=')?;
        }
        current.loc = self.context.locations.push(Location::default());
        let outcome = self.instruction(current);
        let span = self.span_from(first);
        self.context.locations[current.loc].span = span;
        let (value, ends_block) = outcome.map_err(|error| error.or_at(span))?;
        match (value.filter(|&value| current.body.function.ty(value) != Type::VOID), name) {
            (Some(value), _) => self.define_value(current, name, value)?,
            (None, Some(_)) => return Err(Diagnostic::at(span, "this instruction gives no value to name")),
            (None, None) => {}
        }
        self.attachments(current, value)?;
        Ok(ends_block)
    }

    #[inline]
    fn slot(&mut self, name: Cow<'a, [u8]>) -> &mut Local {
        match decimal(&name) {
            Some(number) => self.numbered_slot(number),
            None => self.locals.named.entry(name).or_default(),
        }
    }

    #[inline]
    fn numbered_slot(&mut self, number: u64) -> &mut Local {
        // Numbers may be skipped, so a vector serves only for those that a file of this size could reach by counting.
        if number > self.source.bytes.len() as u64 / 4 {
            return self.locals.named.entry(number.to_string().into_bytes().into()).or_default();
        }
        let numbered = &mut self.locals.numbered;
        if numbered.len() <= number as usize {
            numbered.resize(number as usize + 64, (0, Local::Unknown));
        }
        let (owner, local) = &mut numbered[number as usize];
        if *owner != self.locals.function {
            (*owner, *local) = (self.locals.function, Local::Unknown);
        }
        local
    }

    #[inline]
    fn definition_slot(&mut self, token: Option<Token>) -> &mut Local {
        let name = token.map(|token| self.name(token));
        match (name.as_deref().map_or(Some(self.locals.next_number), decimal), name) {
            (None, Some(name)) => self.locals.named.entry(name).or_default(),
            (number, _) => {
                let number = number.unwrap_or_default();
                self.locals.next_number = number.saturating_add(1);
                self.numbered_slot(number)
            }
        }
    }

    #[inline]
    fn define_value(&mut self, current: &mut Current, name: Option<Token>, value: Value) -> Result<()> {
        let place = name.unwrap_or(self.token);
        let function = &mut current.body.function;
        match std::mem::replace(self.definition_slot(name), Local::Value(value)) {
            Local::Unknown => Ok(()),
            Local::LaterValue(placeholder) if function.ty(placeholder) != function.ty(value) => {
                let [given, used] = [value, placeholder].map(|value| self.context.types.display(function.ty(value)));
                let why = format!("{} is {given}, but is used as {used}", self.shown(place));
                Err(Diagnostic::at(self.span(place), why)
                    .with_related(self.context.span(function[placeholder].loc), "here"))
            }
            Local::LaterValue(placeholder) if function.resolve(value) != placeholder => {
                function.replace(placeholder, value);
                Ok(())
            }
            Local::LaterValue(_) => Err(Diagnostic::at(self.span(place), "this value is defined as itself")),
            _ => Err(self.redefined(place)),
        }
    }

    fn redefined(&self, name: Token) -> Diagnostic {
        Diagnostic::at(self.span(name), format!("the name {} already stands for something else", self.shown(name)))
    }

    fn check_forward_uses(&mut self) -> Result<()> {
        while let Some(token) = self.locals.forward_uses.pop() {
            let name = self.name(token);
            let what = match self.slot(name.clone()) {
                Local::LaterValue(_) => "value",
                Local::LaterBlock(_) => "label",
                _ => continue,
            };
            let fault = Diagnostic::at(self.span(token), format!("undefined {what} {}", self.shown(token)));
            let defined =
                self.locals.named.iter().filter(|(_, local)| matches!(local, Local::Value(_) | Local::Block(_)));
            let meant =
                nearest(&String::from_utf8_lossy(&name), defined.map(|(name, _)| String::from_utf8_lossy(name)));
            return Err(fault.with_suggestion(meant.map(|name| format!("%{name}"))));
        }
        Ok(())
    }

    /// A type, and a value of it.
    #[inline]
    pub(super) fn typed_value(&mut self, current: &mut Current) -> Result<Value> {
        let ty = self.ty()?;
        self.value(current, ty)
    }

    #[inline]
    pub(super) fn value(&mut self, current: &mut Current, ty: Type) -> Result<Value> {
        if self.token.kind == Kind::Local {
            return self.local_value(current, ty);
        }
        let constant = self.constant(ty)?;
        match constant.kind {
            ConstantKind::Bits(bits) => Ok(current.body.function.constant(ty, bits)),
            _ => self.build(current, |builder| constant.build(builder)),
        }
    }

    pub(super) fn local_value(&mut self, current: &mut Current, ty: Type) -> Result<Value> {
        let token = self.advance();
        let slot = self.slot(self.name(token));
        let value = match *slot {
            Local::Value(value) | Local::LaterValue(value) => value,
            Local::Unknown => {
                let placeholder = current.body.placeholder(ty, current.loc);
                *slot = Local::LaterValue(placeholder);
                self.locals.forward_uses.push(token);
                placeholder
            }
            _ => {
                return Err(Diagnostic::at(self.span(token), format!("{} is a label, not a value", self.shown(token))));
            }
        };
        let found = current.body.function.ty(value);
        if found != ty {
            let [found, wanted] = [found, ty].map(|ty| self.context.types.display(ty));
            return Err(Diagnostic::at(
                self.span(token),
                format!("{} is {found}, but is used as {wanted}", self.shown(token)),
            ));
        }
        Ok(value)
    }

    /// `%name`, of a block.
    pub(super) fn block_name(&mut self, current: &mut Current) -> Result<Block> {
        let token = self.expect_kind(Kind::Local, "the name of a block")?;
        let slot = self.slot(self.name(token));
        match *slot {
            Local::Block(block) | Local::LaterBlock(block) => Ok(block),
            Local::Unknown => {
                let block = current.body.function.add_block();
                *slot = Local::LaterBlock(block);
                self.locals.forward_uses.push(token);
                Ok(block)
            }
            _ => Err(Diagnostic::at(self.span(token), format!("{} is a value, not a label", self.shown(token)))),
        }
    }

    #[inline]
    pub(super) fn build<T>(&mut self, current: &mut Current, build: impl FnOnce(&mut Builder) -> T) -> T {
        current.body.with(&mut self.context, current.loc, build)
    }
}
