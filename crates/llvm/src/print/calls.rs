//! Calls: of functions, of inline assembly, and of the intrinsics that stand for operations which LLVM has no
//! instruction for.

use std::fmt;

use warpsmith_ir::{Align, Effects, Flags, MathFunction, Op, Type, Value};

use super::body::BodyPrinter;
use super::spelling::{self, Name, Quoted, attributes, flags, overload};
use crate::names;

impl BodyPrinter<'_, '_> {
    pub(super) fn call(&self, value: Value) -> String {
        let (context, inst, args) = (self.printer.context, &self.function[value], self.function.args(value));
        let signature = match inst.op {
            Op::Call(signature) => &context.signatures[signature],
            Op::Asm(asm, effects) => {
                let side_effect = if effects.contains(Effects::SIDE_EFFECT) { "sideeffect " } else { "" };
                let [template, constraints] =
                    [&context.asms[asm].template, &context.asms[asm].constraints].map(|text| Quoted(text.as_bytes()));
                let convergent = if effects.contains(Effects::CONVERGENT) { " convergent" } else { "" };
                let memory = match (effects.contains(Effects::WRITES), effects.contains(Effects::READS)) {
                    (true, _) => "",
                    (false, true) => " memory(read)",
                    (false, false) => " memory(none)",
                };
                let (ty, operands) = (self.ty(inst.ty), self.list(args));
                return format!("call {ty} asm {side_effect}{template}, {constraints}({operands}){convergent}{memory}");
            }
            op => unreachable!("{op:?} is no call"),
        };
        let mut ty = spelling::result(context, &signature.result, self.function.ty(args[0]).space());
        if signature.variadic {
            ty +=
                &format!(" ({}...)", signature.params.iter().map(|param| self.ty(param.ty) + ", ").collect::<String>());
        }
        let operands = args[1..].iter().enumerate().map(|(position, &arg)| {
            let attributes = signature.params.get(position).map(attributes).unwrap_or_default();
            format!("{}{attributes} {}", self.ty(self.function.ty(arg)), self.value(arg))
        });
        format!("call {ty} {}({}) convergent", self.value(args[0]), operands.collect::<Vec<_>>().join(", "))
    }

    pub(super) fn intrinsic(&mut self, value: Value) -> Result<String, fmt::Error> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let mut operands: Vec<_> = args.iter().map(|&arg| (self.ty(self.function.ty(arg)), self.value(arg))).collect();
        let overloads =
            |positions: &[usize]| positions.iter().map(|&at| overload(self.function.ty(args[at]))).collect::<String>();
        let mut switch = |flag| operands.push(("i1".to_owned(), inst.flags.contains(flag).to_string()));
        let (ty, mut member) = (self.ty(inst.ty), None);
        let name = match inst.op {
            Op::Intrinsic(id, _) => self.printer.context.intrinsics[id].name.replacen("llvm.", "", 1),
            Op::Overflows(kind) => {
                member = Some((ty.clone(), 1));
                format!("{}.with.overflow{}", names::overflow_name(kind).unwrap_or_default(), overloads(&[0]))
            }
            Op::FrexpFraction | Op::FrexpExponent => {
                let exponent = inst.ty.with_scalar(Type::I32);
                member = Some((exponent.to_string(), u8::from(inst.op == Op::FrexpExponent)));
                format!("frexp{}{}", overloads(&[0]), overload(exponent))
            }
            Op::IsClass(mask) => {
                operands.push(("i32".to_owned(), mask.to_string()));
                format!("is.fpclass{}", overloads(&[0]))
            }
            Op::Ldexp => format!("ldexp{}", overloads(&[0, 1])),
            Op::Math(MathFunction::Powi) => format!("powi{}", overloads(&[0, 1])),
            Op::Math(function) => format!("{}{}", function.name(), overloads(&[0])),
            Op::MemCopy(to, from) | Op::MemMove(to, from) => {
                switch(Flags::VOLATILE);
                align_operands(&mut operands, &[to, from]);
                format!(
                    "{}{}",
                    if matches!(inst.op, Op::MemCopy(..)) { "memcpy" } else { "memmove" },
                    overloads(&[0, 1, 2])
                )
            }
            Op::MemSet(to) => {
                switch(Flags::VOLATILE);
                align_operands(&mut operands, &[to]);
                format!("memset{}", overloads(&[0, 2]))
            }
            Op::VarArgs => {
                self.line(format_args!(
                    "%{value}.list = alloca ptr\n  call void @llvm.va_start.p0(ptr %{value}.list)"
                ))?;
                self.printer.intrinsics.insert("void @llvm.va_start.p0(ptr)".to_owned());
                return Ok(format!("load ptr, ptr %{value}.list"));
            }
            op if let Some(name) = names::edge_op_name(op) => {
                switch(Flags::EDGE_IS_POISON);
                format!("{name}{}", overloads(&[0]))
            }
            op => {
                let result = if inst.ty == Type::VOID { String::new() } else { overload(inst.ty) };
                let names_operand = matches!(op, Op::FloatToSignedSat | Op::FloatToUnsignedSat | Op::StackRestore);
                let name = names::intrinsic_op_name(op).unwrap_or("invalid");
                format!("{name}{result}{}", overloads(if names_operand { &[0] } else { &[] }))
            }
        };
        let result = member.as_ref().map_or(ty, |(second, _)| format!("{{ {}, {second} }}", operands[0].0));
        let callee = Name(&format!("llvm.{name}")).to_string();
        let (types, values): (Vec<_>, Vec<_>) =
            operands.iter().map(|(ty, value)| (&**ty, format!("{ty} {value}"))).unzip();
        self.printer.intrinsics.insert(format!("{result} {callee}({})", types.join(", ")));
        let flags = if member.is_some() { String::new() } else { flags(inst.op, inst.ty, inst.flags) };
        let call = format!("call{flags} {result} {callee}({})", values.join(", "));
        let Some((_, index)) = member else { return Ok(call) };
        self.line(format_args!("%{value}.pair = {call}"))?;
        Ok(format!("extractvalue {result} %{value}.pair, {index}"))
    }
}

fn align_operands(operands: &mut [(String, String)], aligns: &[Align]) {
    for ((_, value), align) in operands.iter_mut().zip(aligns) {
        *value = format!("align {} {value}", align.bytes());
    }
}
