//! Folds that need no new instruction and no analysis. Everything that builds instructions tries these first.

use warpsmith_ir::{Cfg, Flags, Function, IntCond, Op, Type, Value, mask};

use crate::evaluate::evaluate;

/// How many are looked through for a lane: enough for the vectors that programs fill lane by lane.
const MAX_INSERTIONS: usize = 128;

/// A constant or an existing value that this instruction would be equal to.
#[inline]
pub fn fold(function: &mut Function, op: Op, ty: Type, args: &[Value], flags: Flags) -> Option<Value> {
    match (op, args) {
        (Op::Select, &[condition, then, otherwise]) => select(function, condition, then, otherwise),
        (Op::Extract(index), &[whole]) => extract(function, whole, index, ty),
        (Op::Build, _) => build(function, ty, args),
        (Op::Bitcast, &[source]) => bitcast(function, source, ty),
        _ if !op.is_lanewise() => None,
        _ => constants(function, op, ty, args).or_else(|| match *args {
            [a] => unary(function, op, ty, a),
            [a, b] if op.is_commutative() && function.op(a).is_constant() => binary(function, op, ty, b, a, flags),
            [a, b] => binary(function, op, ty, a, b, flags),
            [high, low, amount] if matches!(op, Op::Fshl | Op::Fshr) && function.bits(amount) == Some(0) => {
                Some(if op == Op::Fshl { high } else { low })
            }
            _ => None,
        }),
    }
}

#[inline]
fn constants(function: &mut Function, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let mut bits = [0; 3];
    for (bits, &arg) in bits.iter_mut().zip(args) {
        *bits = function.bits(arg)?;
    }
    let from = function.ty(args[0]);
    let result = match op {
        Op::Zext | Op::Trunc | Op::Freeze => bits[0],
        _ if from.bits() > 64 || ty.bits() > 64 => return None,
        _ => evaluate(op, from.scalar(), ty.scalar(), &bits[..args.len()])?,
    };
    Some(function.constant(ty, result))
}

fn unary(function: &mut Function, op: Op, ty: Type, a: Value) -> Option<Value> {
    let source = function.args(a).first().copied().filter(|&source| function.ty(source) == ty);
    match (op, function.op(a)) {
        (Op::Trunc | Op::PtrToInt | Op::IntToPtr | Op::SpaceCast, Op::Undef | Op::Poison) => Some(function.undef(ty)),
        (Op::Freeze | Op::Zext | Op::Sext, Op::Undef | Op::Poison) => Some(function.constant(ty, 0)),
        (Op::SpaceCast, Op::Symbol(symbol)) if ty == Type::PTR => Some(function.symbol(symbol, ty)),
        (Op::Trunc, Op::Zext | Op::Sext)
        | (Op::PtrToInt, Op::IntToPtr)
        | (Op::IntToPtr, Op::PtrToInt)
        | (Op::SpaceCast, Op::SpaceCast)
        | (Op::Fneg, Op::Fneg)
        | (Op::Bswap, Op::Bswap)
        | (Op::Bitreverse, Op::Bitreverse) => source,
        (Op::FloatCast, Op::FloatCast) if function.ty(a).bits() > ty.bits() => source,
        (Op::Freeze, Op::Freeze | Op::Symbol(_)) | (Op::Fabs, Op::Fabs) | (Op::Round(_), Op::Round(_)) => Some(a),
        _ => None,
    }
}

fn binary(function: &mut Function, op: Op, ty: Type, a: Value, b: Value, flags: Flags) -> Option<Value> {
    use Op::*;
    if let Some(format) = ty.float_format() {
        let zero_is_neutral =
            |bits: u64, sign: u64| bits == sign || format.is_zero(bits) && flags.contains(Flags::NO_SIGNED_ZEROS);
        return match (op, function.bits(b)?) {
            (Fadd, bits) if zero_is_neutral(bits, format.sign_bit()) => Some(a),
            (Fsub, bits) if zero_is_neutral(bits, 0) => Some(a),
            (Fmul | Fdiv, bits) if bits == format.one() => Some(a),
            _ => None,
        };
    }
    let width = function.ty(a).bits();
    let is_ones = |bits: u64| width <= 64 && bits == mask(width);
    let result = match (op, function.bits(b)) {
        (Add | Sub | Or | Xor | Shl | Lshr | Ashr | PtrAdd | Umax | UaddSat | UsubSat | SaddSat | SsubSat, Some(0))
        | (Mul | Udiv | Sdiv, Some(1)) => return Some(a),
        (Mul | And | Umin | UmulHigh | SmulHigh, Some(0)) | (Urem | Srem | UmulHigh, Some(1)) => 0,
        (And | Umin, Some(bits)) if is_ones(bits) => return Some(a),
        (Or | Umax, Some(bits)) if is_ones(bits) => return Some(b),
        (Icmp(IntCond::Ult), Some(0)) => 0,
        (Icmp(IntCond::Uge), Some(0)) => 1,
        (Icmp(IntCond::Ne), Some(0)) | (Icmp(IntCond::Eq), Some(1)) if width == 1 => return Some(a),
        (Add, None) if function.bits(a) == Some(0) => return Some(b),
        (Shl | Lshr | Ashr | Udiv | Sdiv | Urem | Srem, None) if function.bits(a) == Some(0) => 0,
        (And | Or | Smin | Smax | Umin | Umax, _) if a == b => return Some(a),
        (Sub | Xor | UsubSat, _) if a == b => 0,
        (Icmp(cond), _) if a == b => cond.accepts(std::cmp::Ordering::Equal).into(),
        // Bits that are not defined may be whatever suits.
        (Or | Xor | Add, _) if function.is_undefined(b) => return Some(a),
        (And, _) if function.is_undefined(b) => 0,
        (Shl | Lshr, _) if function.is_undefined(a) => 0,
        _ => return cancelled(function, op, a, b),
    };
    Some(function.constant(ty, result))
}

/// `(x + y) - y` and its kin.
fn cancelled(function: &Function, op: Op, a: Value, b: Value) -> Option<Value> {
    if !matches!(op, Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor) {
        return None;
    }
    let undoes = |outer: Value, other: Value| match (op, function.op(outer), function.args(outer)) {
        (Op::Sub, Op::Add, &[x, y]) | (Op::Xor, Op::Xor, &[x, y]) => {
            (y == other).then_some(x).or((x == other).then_some(y))
        }
        (Op::Add, Op::Sub, &[x, y]) => (y == other).then_some(x),
        (Op::And, Op::And, args) | (Op::Or, Op::Or, args) => args.contains(&other).then_some(outer),
        _ => None,
    };
    undoes(a, b).or_else(|| if op == Op::Sub { None } else { undoes(b, a) })
}

fn select(function: &Function, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
    match function.bits(condition) {
        Some(bits) => Some(if bits != 0 { then } else { otherwise }),
        None if then == otherwise || function.is_undefined(otherwise) => Some(then),
        None if function.is_undefined(then) => Some(otherwise),
        None => {
            let is_identity = (function.bits(then), function.bits(otherwise)) == (Some(1), Some(0));
            (is_identity && function.ty(then) == function.ty(condition)).then_some(condition)
        }
    }
}

fn extract(function: &mut Function, mut whole: Value, index: u32, ty: Type) -> Option<Value> {
    if ty.is_aggregate() {
        return None;
    }
    for _ in 0..MAX_INSERTIONS {
        let args = function.args(whole);
        let is_vector = function.ty(whole).is_vector();
        match function.op(whole) {
            Op::Undef | Op::Poison => return Some(function.undef(ty)),
            Op::Const => return function.bits(whole).map(|bits| function.constant(ty, bits)),
            Op::Build if is_vector => return Some(args[index as usize]),
            Op::Insert(at) if is_vector && at == index => return Some(args[1]),
            Op::Insert(_) if is_vector => whole = args[0],
            Op::Bitcast if function.ty(args[0]).is_scalar() => {
                let bits = function.bits(args[0])?.checked_shr(index * ty.bits()).unwrap_or(0);
                return Some(function.constant(ty, bits));
            }
            _ => break,
        }
    }
    None
}

fn build(function: &mut Function, ty: Type, lanes: &[Value]) -> Option<Value> {
    let &first = lanes.first().filter(|_| ty.is_vector())?;
    if function.op(first).is_constant() && lanes.iter().all(|&lane| lane == first) {
        return match function.bits(first) {
            Some(bits) => Some(function.constant(ty, bits)),
            None => function.is_undefined(first).then(|| function.undef(ty)),
        };
    }
    let &source = function.args(first).first().filter(|&&source| function.ty(source) == ty)?;
    let is_in_place =
        |(at, &lane): (u32, &Value)| function.op(lane) == Op::Extract(at) && function.args(lane) == [source];
    (0..).zip(lanes).all(is_in_place).then_some(source)
}

fn bitcast(function: &mut Function, source: Value, ty: Type) -> Option<Value> {
    let from = function.ty(source);
    let args = function.args(source);
    let bits = match function.op(source) {
        _ if from == ty => return Some(source),
        Op::Undef | Op::Poison => return Some(function.undef(ty)),
        Op::Bitcast => return Some(args[0]).filter(|&inner| function.ty(inner) == ty),
        Op::Const if from.lanes() == ty.lanes() || function.bits(source) == Some(0) => function.bits(source)?,
        Op::Const if ty.is_small_scalar() => function.bits(source)? * (mask(ty.bits()) / mask(from.bits())),
        Op::Build if ty.is_scalar() => args.iter().rev().try_fold(0u64, |word, &lane| {
            let raised = if word == 0 { 0 } else { word.checked_mul(1u64.checked_shl(from.bits())?)? };
            Some(raised | function.bits(lane)?)
        })?,
        _ => return None,
    };
    Some(function.constant(ty, bits))
}

/// The least that takes out branches on constants: folding, and nothing else.
pub fn prune_constant_branches(function: &mut Function) {
    for block in Cfg::new(function).order {
        for position in 0..function[block].insts.len() {
            let value = function[block].insts[position];
            function.resolve_args(value);
            let inst = function[value];
            let args = function.copy_args(value);
            if let Some(folded) = fold(function, inst.op, inst.ty, &args, inst.flags) {
                function.replace(value, folded);
            }
        }
        function.resolve_exit(block);
        if let Some(bits) = function[block].exit.value.and_then(|value| function.bits(value)) {
            function[block].exit.decide(bits);
        }
    }
    function.resolve_aliases();
}
