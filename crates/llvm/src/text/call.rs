//! Calls: of functions, intrinsics and inline assembly.

use smallvec::SmallVec;
use warpsmith_base::Result;
use warpsmith_ir::{Asm, Build, Effects, Op, Signature, Space, Value, Values};

use super::Reader;
use super::attributes::AttributeUse;
use super::function::Current;
use super::lexer::{Kind, Token};
use super::types::Parsed;
use crate::lower::{self, FunctionAttributes, ParamAttributes};

enum Callee {
    Pointer(Value),
    Intrinsic(Token),
    Asm(Asm, Effects),
}

impl Reader<'_> {
    pub(super) fn call(&mut self, current: &mut Current) -> Result<Option<Value>> {
        let flags = self.flags()?;
        let mut result = ParamAttributes::default();
        let mut space = Space::GENERIC;
        while matches!(self.token.kind, Kind::Word | Kind::String | Kind::Number) && !self.at_type() {
            match self.address_space()? {
                Some(given) => space = given,
                None => self.param_attribute(&mut result)?,
            }
        }
        let (ty, fixed) = match (self.token, self.any_type()?) {
            (_, Parsed::Function { result, params, variadic }) => (result, variadic.then_some(params)),
            (first, parsed) => (self.usable(parsed, first)?, None),
        };
        let callee = self.callee(current, space)?;
        let (args, attributes) = self.arguments(current)?;
        let mut site = FunctionAttributes::default();
        let mut groups = SmallVec::<[Token; 1]>::new();
        while !self.token.starts_line && matches!(self.token.kind, Kind::Hash | Kind::Word | Kind::String) {
            if matches!(self.word(), "ret" | "br" | "call" | "store" | "unreachable") {
                break;
            }
            groups.extend(self.function_attribute(&mut site)?);
        }
        if self.eat(b'[') {
            self.list(b']', |reader| reader.bundle(current))?;
        }

        match callee {
            Callee::Intrinsic(token) => {
                let name = self.name(token);
                let name = String::from_utf8_lossy(&name);
                let aligns =
                    [0, 1].map(|position| attributes.get(position).and_then(|param| param.align).unwrap_or_default());
                self.build(current, |builder| lower::call_intrinsic(builder, &name, &args, aligns, ty, flags))
            }
            Callee::Asm(asm, effects) => {
                let op = Op::Asm(self.context.asms.push(asm), effects);
                let call = self.build(current, |builder| builder.make(op, ty, &args));
                self.attribute_uses.push(AttributeUse { own: site, groups, function: current.symbol, asm: Some(call) });
                Ok(Some(call))
            }
            Callee::Pointer(pointer) => {
                let context = &self.context;
                let params = args.iter().zip(&attributes).take(fixed.unwrap_or(args.len()));
                let params = params.map(|(&arg, given)| given.param(context, current.body.function.ty(arg)));
                let params = params.collect::<Result<_>>()?;
                let signature = Signature { params, result: result.param(context, ty)?, variadic: fixed.is_some() };
                Ok(Some(self.build(current, |builder| lower::call(builder, pointer, &args, &signature))))
            }
        }
    }

    fn bundle(&mut self, current: &mut Current) -> Result<()> {
        if self.string()? != "align" {
            return self.skip_group();
        }
        let (operands, _) = self.arguments(current)?;
        self.build(current, |builder| lower::assume_aligned(builder, &operands));
        Ok(())
    }

    fn callee(&mut self, current: &mut Current, space: Space) -> Result<Callee> {
        if self.token.kind == Kind::Global && self.names_intrinsic(self.token) {
            return Ok(Callee::Intrinsic(self.advance()));
        }
        if !self.eat_word("asm") {
            return self.value(current, self.context.types.pointer(space)).map(Callee::Pointer);
        }
        let mut has_side_effects = false;
        while self.token.kind == Kind::Word {
            has_side_effects |= self.word() == "sideeffect";
            self.advance();
        }
        let template = self.string()?.into();
        self.expect(b',')?;
        let asm = Asm { template, constraints: self.string()?.into() };
        let effects = lower::asm_effects(self.context.target(), &asm, has_side_effects);
        Ok(Callee::Asm(asm, effects))
    }

    /// Metadata arguments, which only ignored intrinsics take, are left out.
    fn arguments(&mut self, current: &mut Current) -> Result<(Values, SmallVec<[ParamAttributes; 4]>)> {
        let mut args = Values::new();
        let mut attributes = SmallVec::new();
        self.expect(b'(')?;
        self.list(b')', |reader| {
            if reader.eat_word("metadata") {
                return reader.skip_metadata_operand();
            }
            // A `musttail` call forwards its function's variadic arguments so.
            if reader.eat_word("...") {
                return Ok(());
            }
            let ty = reader.ty()?;
            attributes.push(reader.param_attributes()?);
            args.push(reader.value(current, ty)?);
            Ok(())
        })?;
        lower::check_argument_count(&args)?;
        Ok((args, attributes))
    }

    fn skip_metadata_operand(&mut self) -> Result<()> {
        loop {
            match self.token.kind {
                Kind::Punct(b',' | b')') => return Ok(()),
                Kind::Punct(b'(' | b'[' | b'{' | b'<') => self.skip_group()?,
                Kind::End | Kind::Unclosed => return Err(self.expected("`)`")),
                _ => _ = self.advance(),
            }
        }
    }
}
