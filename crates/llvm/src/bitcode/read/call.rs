//! Calls: of functions, intrinsics and inline assembly.

use warpsmith_base::Result;
use warpsmith_ir::{Asm, Build, Effects, Op, Signature, Value, Values};

use super::Reader;
use super::function::Current;
use super::stream::{Fields, damaged};
use super::types::FunctionType;
use crate::bitcode::codes::{self, call};
use crate::lower;

enum Callee<'a> {
    Pointer(Value),
    Intrinsic(&'a str),
    Asm(Asm, Effects),
}

impl<'a> Reader<'a> {
    pub(super) fn call(&mut self, current: &mut Current, mut fields: Fields) -> Result<Option<Value>> {
        let [attributes, marks] = fields.array()?;
        let attributes = self.attributes.list(attributes, &self.types)?;
        let flags = codes::flags(codes::FAST_MATH_BITS, if marks & call::HAS_FLAGS == 0 { 0 } else { fields.next()? });
        if marks & call::EXPLICIT_TYPE == 0 {
            return Err(damaged("a call has no type"));
        }
        let function = self.types.function(fields.next()?)?;
        let ty = self.types.result(function.result)?;
        let callee = self.callee(current, &mut fields)?;
        let args = self.arguments(current, fields, &function)?;
        let given = |position: usize| attributes.param(position, function.params[position], &self.types);

        match callee {
            Callee::Intrinsic(name) => {
                let align = |position| (position < function.params.len()).then(|| given(position).align).flatten();
                let aligns = [0, 1].map(|position| align(position).unwrap_or_default());
                self.build(current, |builder| lower::call_intrinsic(builder, name, &args, aligns, ty, flags))
            }
            Callee::Asm(asm, effects) => {
                let op = Op::Asm(self.context.asms.push(asm), attributes.function.restrict(effects));
                Ok(Some(self.build(current, |builder| builder.make(op, ty, &args))))
            }
            Callee::Pointer(pointer) => {
                let fixed = args.iter().take(function.params.len()).enumerate();
                let params = fixed.map(|(position, &arg)| given(position).param(&self.context, current.ty(arg)));
                let params = params.collect::<Result<_>>()?;
                let result = attributes.result().param(&self.context, ty)?;
                let signature = Signature { params, result, variadic: function.variadic };
                let value = self.build(current, |builder| lower::call(builder, pointer, &args, &signature));
                if marks & call::MUST_BE_TAIL != 0 {
                    self.tail_calls.add(current.symbol, current.body.block, value);
                }
                Ok(Some(value))
            }
        }
    }

    fn callee(&mut self, current: &mut Current, fields: &mut Fields) -> Result<Callee<'a>> {
        let operand = self.typed_operand(current, fields)?;
        if let Some(name) = self.intrinsic(operand.id) {
            return Ok(Callee::Intrinsic(name));
        }
        match self.inline_asm(operand.id)? {
            Some((asm, effects)) => Ok(Callee::Asm(asm, effects)),
            None => self.value(current, operand).map(Callee::Pointer),
        }
    }

    /// Metadata arguments, which only ignored intrinsics take, are left out.
    fn arguments(&mut self, current: &mut Current, mut fields: Fields, function: &FunctionType) -> Result<Values> {
        let mut args = Values::new();
        for &param in &function.params {
            if self.types.is_metadata(param) {
                fields.next()?;
            } else {
                args.push(self.next_value(current, &mut fields, self.types.value(param)?)?);
            }
        }
        while function.variadic && !fields.is_empty() {
            args.push(self.typed_value(current, &mut fields)?);
        }
        lower::check_argument_count(&args)?;
        Ok(args)
    }
}
