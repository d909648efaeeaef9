//! The types that each operation takes and gives.

use smallvec::SmallVec;

use crate::{AtomicOp, Context, Function, MathFunction, Op, Ordering, Signature, Type, Types, Value};

pub(super) fn check(context: &Context, function: &Function, value: Value) -> Result<(), String> {
    let inst = &function[value];
    let mut args = SmallVec::<[Type; 8]>::new();
    function.args(value).iter().for_each(|&arg| args.push(function.ty(arg)));
    if !args.contains(&Type::VOID) && fits(context, inst.op, &args, inst.ty) {
        return Ok(());
    }
    let shown = |&ty: &Type| context.types.display(ty).to_string();
    let operands: Vec<_> = args.iter().take(16).map(shown).collect();
    Err(format!("this operation cannot take ({}) and give {}", operands.join(", "), shown(&inst.ty)))
}

#[inline]
fn fits(context: &Context, op: Op, args: &[Type], ty: Type) -> bool {
    use Op::*;
    let types = &context.types;
    let uniform = |count: usize| args.len() == count && args.iter().all(|&arg| arg == ty);
    let address = |pointer: Type| pointer.is_pointer() && pointer.is_scalar();
    let number = |int: Type| int.is_int() && int.is_scalar();
    let test_of = |operand: Type| ty == operand.with_scalar(Type::I1);
    match (op, args) {
        (Store(_) | MemCopy(..) | MemMove(..) | MemSet(_) | StackRestore | Fence(..) | Trap | DebugTrap, _)
            if ty != Type::VOID =>
        {
            false
        }
        (Add | Sub | Mul | Udiv | Sdiv | Urem | Srem | And | Or | Xor | Shl | Lshr | Ashr, _)
        | (Smin | Smax | Umin | Umax | SmulHigh | UmulHigh, _)
        | (SaddSat | UaddSat | SsubSat | UsubSat | SshlSat | UshlSat, _) => ty.is_int() && uniform(2),
        (Abs | Ctpop | Ctlz | Cttz | Bitreverse, _) => ty.is_int() && uniform(1),
        (Bswap, _) => ty.is_int() && uniform(1) && ty.bits().is_multiple_of(16),
        (Fshl | Fshr, _) => ty.is_int() && uniform(3),
        (Icmp(_), &[a, b]) => a == b && (a.is_int() || a.is_pointer()) && test_of(a),
        (Overflows(_), &[a, b]) => a == b && a.is_int() && test_of(a),

        (Fadd | Fsub | Fmul | Fdiv | Frem | Copysign | Math(MathFunction::Pow | MathFunction::Atan2), _)
        | (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum, _) => ty.is_float() && uniform(2),
        (Ldexp | Math(MathFunction::Powi), _) => ty.is_float() && args == [ty, ty.with_scalar(Type::I32)],
        (Fneg | Fabs | Canonicalize | Sqrt | Round(_) | FrexpFraction | Math(_), _) => ty.is_float() && uniform(1),
        (Fma, _) => ty.is_float() && uniform(3),
        (Fcmp(_), &[a, b]) => a == b && a.is_float() && test_of(a),
        (IsClass(_), &[a]) => a.is_float() && test_of(a),
        (FrexpExponent, &[a]) => a.is_float() && ty == a.with_scalar(Type::I32),

        (Bitcast, &[from]) => {
            let plain = |ty: Type| ty.is_int() || ty.is_float();
            plain(from) && plain(ty) && from.total_bits() == ty.total_bits()
        }
        (Select, &[condition, a, b]) => a == ty && b == ty && [Type::I1, ty.with_scalar(Type::I1)].contains(&condition),
        (Freeze, _) => uniform(1),
        (PtrAdd, &[base, offset]) => ty.is_pointer() && base == ty && offset == ty.as_int(),

        (Build, _) if ty.is_vector() => args.len() == ty.lanes() as usize && args.iter().all(|&arg| arg == ty.scalar()),
        (Build, _) => {
            let given = args.iter().flat_map(|&arg| types.leaves(arg)).map(|leaf| leaf.ty);
            ty.is_aggregate() && given.eq(types.leaves(ty).map(|leaf| leaf.ty))
        }
        (Extract(index), &[whole]) => is_member(types, whole, index, ty),
        (Insert(index), &[whole, part]) => whole == ty && is_member(types, whole, index, part),
        (ExtractLane, &[vector, index]) => vector.is_vector() && ty == vector.scalar() && number(index),
        (InsertLane, &[vector, lane, index]) => ty.is_vector() && vector == ty && lane == ty.scalar() && number(index),

        (Alloca(_), &[size]) => address(ty) && size == Type::I64,
        (Load(access), &[pointer]) => address(pointer) && is_accessible(ty, access.ordering),
        (Store(access), &[pointer, value]) => address(pointer) && is_accessible(value, access.ordering),
        (Atomic(op, _), &[pointer, value]) => address(pointer) && value == ty && is_atomic(ty) && updates(op, ty),
        (CompareExchange(_), &[pointer, old, new]) => address(pointer) && old == ty && new == ty && is_atomic(ty),
        (MemCopy(..) | MemMove(..), &[to, from, length]) => address(to) && address(from) && number(length),
        (MemSet(_), &[to, byte, length]) => address(to) && byte == Type::I8 && number(length),
        (StackSave | VarArgs, []) => address(ty),
        (StackRestore, &[pointer]) => address(pointer),
        (Assume, &[condition]) => condition == Type::I1 && ty == Type::VOID,
        (LifetimeStart | LifetimeEnd, &[slot]) => address(slot) && ty == Type::VOID,
        (Fence(..) | Trap | DebugTrap, []) => true,

        (Call(signature), [callee, args @ ..]) => address(*callee) && calls(&context.signatures[signature], args, ty),
        (Intrinsic(..) | Asm(..), _) => true,
        (_, &[from]) => from.is_vector() == ty.is_vector() && from.lanes() == ty.lanes() && converts(op, from, ty),
        _ => false,
    }
}

fn converts(op: Op, from: Type, to: Type) -> bool {
    use Op::*;
    match op {
        Trunc => from.is_int() && to.is_int() && from.bits() > to.bits(),
        Zext | Sext => from.is_int() && to.is_int() && from.bits() < to.bits(),
        FloatCast => from.is_float() && to.is_float() && from != to,
        FloatToSigned | FloatToUnsigned | FloatToSignedSat | FloatToUnsignedSat => from.is_float() && to.is_int(),
        SignedToFloat | UnsignedToFloat => from.is_int() && to.is_float(),
        PtrToInt => from.is_pointer() && to == from.as_int(),
        IntToPtr => to.is_pointer() && from == to.as_int(),
        SpaceCast => from.is_pointer() && to.is_pointer() && from != to,
        _ => false,
    }
}

fn is_member(types: &Types, whole: Type, index: u32, part: Type) -> bool {
    if whole.is_vector() {
        return index < whole.lanes() && part == whole.scalar();
    }
    let mut outer = whole;
    let mut leaf = u64::from(index);
    while let Some((_, member)) = types.member_with_leaf(outer, leaf) {
        (outer, leaf) = (member.ty, leaf - member.index);
        if outer == part && leaf == 0 {
            return true;
        }
    }
    false
}

fn is_accessible(ty: Type, ordering: Ordering) -> bool {
    ty != Type::VOID && (ordering == Ordering::NotAtomic || is_atomic(ty))
}

fn is_atomic(ty: Type) -> bool {
    ty.total_bits() >= 8 && ty.total_bits().is_power_of_two()
}

fn updates(op: AtomicOp, ty: Type) -> bool {
    use AtomicOp::*;
    match op {
        Exchange => true,
        Fadd | Fsub | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => ty.is_float(),
        _ => ty.is_int(),
    }
}

fn calls(signature: &Signature, args: &[Type], ty: Type) -> bool {
    let fixed = signature.params.len();
    signature.result.ty == ty
        && (args.len() == fixed || signature.variadic && args.len() > fixed)
        && signature.params.iter().zip(args).all(|(param, &arg)| param.ty == arg)
}
