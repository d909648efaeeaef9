//! Calls: of functions, of inline assembly, and of the intrinsics that stand for operations which LLVM has no
//! instruction for.

use warpsmith_ir::{
    self as ir, Access, Align, AsmId, Effects, Flags, MathFunction, MemoryKind, Op, SignatureId, Space, Type, Vendor,
};

use super::attributes::{self, CONVERGENT};
use super::body::{BodyRaiser, pair};
use crate::form::{Attribute, Callee, Kind, Operand, Signature, Slot, Ty, Value};
use crate::lower::amd::RESOURCE_SPACE;
use crate::names::{self, overload};

impl<'m> BodyRaiser<'_, 'm> {
    fn all(&self, values: &[ir::Value]) -> Vec<Operand<'m>> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    pub fn call(&self, value: ir::Value, signature: SignatureId) -> Kind<'m> {
        let (&pointer, args) = self.function.args(value).split_first().expect("a call has a callee");
        let mut signature = attributes::signature(&self.raiser.context.signatures[signature]);
        let extra = &args[signature.params.len()..];
        signature.params.extend(extra.iter().map(|&arg| Slot::plain(self.function.ty(arg))));
        let callee = Callee::Pointer(self.function.ty(pointer).space(), self.operand(pointer));
        Kind::Call { callee, signature, args: self.all(args) }
    }

    pub fn asm(&self, value: ir::Value, asm: AsmId, effects: Effects) -> Kind<'m> {
        let asm = &self.raiser.context.asms[asm];
        let args = self.all(self.function.args(value));
        let mut signature = plain_signature(self.function.ty(value).into(), &args);
        signature.attributes.extend(effects.contains(Effects::CONVERGENT).then_some(CONVERGENT));
        if !effects.contains(Effects::WRITES) {
            let reads = effects.contains(Effects::READS);
            signature.attributes.push(if reads { Attribute::OnlyReadsMemory } else { Attribute::NoMemory });
        }
        let has_side_effects = effects.contains(Effects::SIDE_EFFECT);
        let callee = Callee::Asm { template: &asm.template, constraints: &asm.constraints, has_side_effects };
        Kind::Call { callee, signature, args }
    }

    pub fn variable_arguments(&mut self, value: ir::Value) -> Kind<'m> {
        let align = Align::of(8);
        let types = &self.raiser.context.types;
        let pointer = if types.target.vendor == Vendor::Amd { types.pointer_to(MemoryKind::Stack) } else { Type::PTR };
        let slot = Kind::Alloca { bytes: Operand::constant(Type::I32, 8), align, space: pointer.space() };
        let list = self.step(value, pointer, slot);
        let start =
            self.call_intrinsic(&format!("va_start{}", overload(pointer)), Type::VOID.into(), vec![list.clone()], &[]);
        self.effect(start);
        Kind::Load(Type::PTR, list, Access::plain(align))
    }

    pub fn intrinsic(&mut self, value: ir::Value) -> Kind<'m> {
        let inst = &self.function[value];
        let arg_type = |position: usize| self.function.ty(self.function.args(value)[position]);
        let overloads = |positions: &[usize]| positions.iter().map(|&at| overload(arg_type(at))).collect::<String>();
        let switch = |flag| Operand::constant(Type::I1, inst.flags.contains(flag).into());
        let mut args = self.all(self.function.args(value));
        let mut aligns = Vec::new();
        // Where LLVM's gives a pair: the type of its second member, and which of the two is wanted.
        let mut member = None;
        let name = match inst.op {
            Op::Intrinsic(id, _) => {
                let name = self.raiser.context.intrinsics[id].name.replacen("llvm.", "", 1);
                if self.raiser.context.target().vendor == Vendor::Amd {
                    return self.amd_intrinsic(value, name, args);
                }
                name
            }
            Op::Overflows(kind) => {
                member = Some((inst.ty, 1));
                format!("{}.with.overflow{}", names::overflow_name(kind).unwrap_or_default(), overloads(&[0]))
            }
            Op::FrexpFraction | Op::FrexpExponent => {
                let exponent = inst.ty.with_scalar(Type::I32);
                member = Some((exponent, u64::from(inst.op == Op::FrexpExponent)));
                format!("frexp{}{}", overloads(&[0]), overload(exponent))
            }
            Op::IsClass(mask) => {
                args.push(Operand::constant(Type::I32, mask.into()));
                format!("is.fpclass{}", overloads(&[0]))
            }
            Op::Ldexp => format!("ldexp{}", overloads(&[0, 1])),
            Op::Math(MathFunction::Powi) => format!("powi{}", overloads(&[0, 1])),
            Op::Math(function) => format!("{}{}", function.name(), overloads(&[0])),
            Op::MemCopy(to, from) | Op::MemMove(to, from) => {
                args.push(switch(Flags::VOLATILE));
                aligns = vec![to, from];
                let verb = if matches!(inst.op, Op::MemCopy(..)) { "memcpy" } else { "memmove" };
                format!("{verb}{}", overloads(&[0, 1, 2]))
            }
            Op::MemSet(to) => {
                args.push(switch(Flags::VOLATILE));
                aligns = vec![to];
                format!("memset{}", overloads(&[0, 2]))
            }
            Op::Assume => "assume".to_owned(),
            Op::LifetimeStart => format!("lifetime.start{}", overloads(&[0])),
            Op::LifetimeEnd => format!("lifetime.end{}", overloads(&[0])),
            op if let Some(name) = names::edge_op_name(op) => {
                args.push(switch(Flags::EDGE_IS_POISON));
                format!("{name}{}", overloads(&[0]))
            }
            op => {
                let result = if inst.ty == Type::VOID { String::new() } else { overload(inst.ty) };
                let names_operand = matches!(op, Op::FloatToSignedSat | Op::FloatToUnsignedSat | Op::StackRestore);
                let name = names::intrinsic_op_name(op).unwrap_or("invalid");
                format!("{name}{result}{}", overloads(if names_operand { &[0] } else { &[] }))
            }
        };
        let Some((second, index)) = member else { return self.call_intrinsic(&name, inst.ty.into(), args, &aligns) };
        let both = pair(arg_type(0), second);
        let call = self.call_intrinsic(&name, both.clone(), args, &aligns);
        Kind::ExtractMember(self.step(value, both, call), vec![index])
    }

    /// A buffer descriptor is a pointer again. LLVM mends the suffix of a name, but two overloads cannot share one.
    fn amd_intrinsic(&mut self, value: ir::Value, mut name: String, mut args: Vec<Operand<'m>>) -> Kind<'m> {
        let descriptor = self.raiser.context.types.pointer(RESOURCE_SPACE);
        let result = self.function.ty(value);
        let types: Vec<_> =
            self.function.args(value).iter().map(|&arg| self.function.ty(arg)).chain([result]).collect();
        if name.contains(".ptr.") {
            for (arg, _) in args.iter_mut().zip(&types).filter(|(_, ty)| **ty == Type::I128) {
                *arg = self.step(value, descriptor, Kind::Cast(Op::IntToPtr, arg.clone(), descriptor));
            }
        }
        let makes_descriptor = name.contains(".make.buffer.rsrc");
        if *self.raiser.overloads.entry(name.clone()).or_insert_with(|| types.clone()) != types {
            name.extend(types.iter().filter(|ty| ty.bits() > 0).map(|&ty| overload(ty)));
        }
        if !makes_descriptor {
            return self.call_intrinsic(&name, result.into(), args, &[]);
        }
        let call = self.call_intrinsic(&name, descriptor.into(), args, &[]);
        Kind::Cast(Op::PtrToInt, self.step(value, descriptor, call), result)
    }

    /// `name` lacks the `llvm.`, and `aligns` are those of the first arguments.
    fn call_intrinsic(&mut self, name: &str, result: Ty, args: Vec<Operand<'m>>, aligns: &[Align]) -> Kind<'m> {
        let name = format!("llvm.{name}");
        self.raiser.intrinsics.entry(name.clone()).or_insert_with(|| plain_signature(result.clone(), &args));
        let mut signature = plain_signature(result, &args);
        for (param, &align) in signature.params.iter_mut().zip(aligns) {
            param.attributes.push(Attribute::Align(align));
        }
        let callee = Callee::Pointer(Space::GENERIC, Operand::new(Type::PTR, Value::Symbol(name.into())));
        Kind::Call { callee, signature, args }
    }
}

fn plain_signature(result: Ty, args: &[Operand]) -> Signature {
    let params = args.iter().map(|arg| Slot::plain(arg.ty.clone())).collect();
    Signature { result: Slot::plain(result), params, fixed: None, attributes: Vec::new() }
}
