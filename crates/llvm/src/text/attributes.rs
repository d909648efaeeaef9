//! Attributes. Their syntax is regular, so those that we do not know are stepped over.

use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Effects, Op, SymbolId, Value};

use super::Reader;
use super::lexer::{Kind, Token};
use super::literals::decimal;
use super::types::Parsed;
use crate::lower::{FunctionAttributes, ParamAttributes};

/// The attributes of a function, or of a call of inline assembly inside it. A `#N` may be defined further on.
pub(super) struct AttributeUse {
    pub own: FunctionAttributes,
    pub groups: SmallVec<[Token; 1]>,
    pub function: SymbolId,
    pub asm: Option<Value>,
}

impl Reader<'_> {
    /// Those between a type and a value or a name.
    #[inline]
    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        while self.token.kind == Kind::String || self.token.kind == Kind::Word && !self.at_constant_word() {
            self.param_attribute(&mut attributes)?;
        }
        Ok(attributes)
    }

    pub(super) fn param_attribute(&mut self, attributes: &mut ParamAttributes) -> Result<()> {
        if self.token.kind == Kind::String {
            return self.string_attribute(|key, _| attributes.add(key));
        }
        let name = self.word();
        self.advance();
        match name {
            "align" => attributes.align = Some(self.alignment()?),
            "alignstack" => attributes.stack_align = Some(self.alignment()?),
            "byval" if self.eat(b'(') => {
                let pointee = self.any_type()?;
                attributes.pass_by_value(if let Parsed::Value(ty) = pointee { Some(ty) } else { None });
                self.expect(b')')?;
            }
            "byref" if self.eat(b'(') => {
                attributes.by_reference = if let Parsed::Value(ty) = self.any_type()? { Some(ty) } else { None };
                self.expect(b')')?;
            }
            "byval" => attributes.pass_by_value(self.types.pointee),
            _ => {
                attributes.add(name);
                if self.at(b'(') {
                    self.skip_group()?;
                }
            }
        }
        Ok(())
    }

    fn string_attribute(&mut self, add: impl FnOnce(&str, &str)) -> Result<()> {
        let key = self.string()?;
        let value = if self.eat(b'=') { self.string()? } else { "".into() };
        add(&key, &value);
        Ok(())
    }

    /// One attribute of a function or a call. A reference to a group is handed back.
    pub(super) fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<Option<Token>> {
        let name = self.word();
        match self.token.kind {
            Kind::Hash => return Ok(Some(self.advance())),
            Kind::String => self.string_attribute(|key, value| attributes.add_string(key, value))?,
            Kind::Word => {
                let word = self.advance();
                if self.at(b'(') {
                    self.skip_group()?;
                } else if self.eat(b'=') || matches!(name, "align" | "section" | "partition" | "gc") {
                    self.advance();
                }
                let operands = self.text(Token { start: word.end, end: self.previous_end, ..word });
                match name {
                    "memory" if operands.contains("write") => {}
                    "memory" if operands.contains("read") => attributes.memory = Some(Effects::READS),
                    "memory" => attributes.memory = Some(Effects::empty()),
                    "denormal_fpenv" => attributes.subnormals.add_environment(operands.trim_matches(['(', ')', ' '])),
                    _ => attributes.add(name),
                }
            }
            _ => return Err(self.expected("an attribute")),
        }
        Ok(None)
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.advance();
        let name = self.expect_kind(Kind::Hash, "the number of a group, such as `#0`")?;
        let number = self.group_number(name)?;
        self.expect(b'=')?;
        self.expect(b'{')?;
        let mut attributes = FunctionAttributes::default();
        while !self.eat(b'}') {
            self.function_attribute(&mut attributes)?;
        }
        self.groups.insert(number, attributes);
        Ok(())
    }

    fn group_number(&self, token: Token) -> Result<u64> {
        decimal(&self.name(token)).ok_or_else(|| Diagnostic::at(self.span(token), "expected the number of a group"))
    }

    /// As in LLVM, a group that is never defined is empty.
    pub(super) fn apply_attribute_groups(&mut self) -> Result<()> {
        for AttributeUse { own, groups, function, asm } in std::mem::take(&mut self.attribute_uses) {
            let mut sets = SmallVec::<[&FunctionAttributes; 2]>::from_iter([&own]);
            for group in groups {
                sets.extend(self.groups.get(&self.group_number(group)?));
            }
            let span = self.context.symbols[function].span;
            match (asm, &mut self.bodies[function]) {
                (Some(call), Some(body)) => {
                    if let Op::Asm(_, effects) = &mut body[call].op {
                        *effects = sets.iter().fold(*effects, |effects, set| set.restrict(effects));
                    }
                }
                _ => {
                    FunctionAttributes::apply(&sets, &mut self.context, function).map_err(|error| error.or_at(span))?
                }
            }
        }
        Ok(())
    }
}
