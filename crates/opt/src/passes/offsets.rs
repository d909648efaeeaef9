//! Pulls the constants out of address arithmetic. They then cost nothing, as an access adds one by itself, and addresses
//! that differ only by constants share the rest.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::{Build, Flags, Function, Op, Value, signed};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const OFFSETS: Pass = Pass { name: "offsets", level: 1, run };

const MAX_DEPTH: u32 = 6;
/// An access has room for the constants below this, whichever their sign.
const OFFSET_LIMIT: u64 = 1 << 22;

/// `scale` times a value, which is first widened by `extension` if it is narrow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Term {
    value: Value,
    extension: Option<Op>,
    scale: i64,
}

type Terms = SmallVec<[Term; 4]>;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let order = &scope.flow.cfg(function).order;
    let mut cursor = Cursor::new(function);
    let mut changed = false;
    for &block in order {
        let insts = cursor.open(block);
        let is_access = |&&value: &&Value| matches!(cursor.function.op(value), Op::Load(_) | Op::Store(_));
        let accessed: FxHashSet<Value> =
            insts.iter().filter(is_access).map(|&it| cursor.function.args(it)[0]).collect();
        let mut neighbours = Neighbours::default();
        for value in insts {
            let inst = cursor.visit(value);
            if inst.op != Op::PtrAdd || !inst.ty.is_scalar() {
                cursor.keep(value);
                continue;
            }
            let sum =
                (accessed.len() > 1 && accessed.contains(&value)).then(|| in_full(cursor.function, value)).flatten();
            let neighbour = sum.as_ref().and_then(|(key, constant)| {
                let &(known, own) = neighbours.get(key)?;
                Some((known, constant.wrapping_sub(own))).filter(|(_, distance)| distance.unsigned_abs() < OFFSET_LIMIT)
            });
            match neighbour
                .map(|(known, distance)| cursor.offset(known, distance))
                .or_else(|| rebuilt(&mut cursor, value))
            {
                Some(new) => {
                    cursor.function.replace(value, new);
                    changed = true;
                }
                None => {
                    cursor.keep(value);
                    neighbours.extend(sum.map(|(key, constant)| (key, (value, constant))));
                }
            }
        }
        cursor.function.resolve_exit(block);
    }
    changed
}

/// The addresses that a block accesses and that have stayed as they were, each with its constant, by its base and its terms.
type Neighbours = FxHashMap<(Value, Terms), (Value, i64)>;

/// An address as a base, several terms that are taken apart as far as they go, and a constant.
fn in_full(function: &Function, address: Value) -> Option<((Value, Terms), i64)> {
    let &[base, offset] = function.args(address) else { return None };
    let mut terms = Terms::new();
    let constant = collect(function, Term { value: offset, extension: None, scale: 1 }, &mut terms, MAX_DEPTH, true);
    terms.sort_unstable_by_key(|term| term.value);
    (terms.len() > 1).then(|| ((base, terms), signed(constant as u64, function.ty(offset).bits())))
}

fn rebuilt(cursor: &mut Cursor, address: Value) -> Option<Value> {
    let function = &*cursor.function;
    let mut terms = Terms::new();
    let &[mut base, offset] = function.args(address) else { return None };
    let ty = function.ty(offset);
    let own = collect(function, Term { value: offset, extension: None, scale: 1 }, &mut terms, MAX_DEPTH, false);
    let mut inherited = 0;
    if let (Op::PtrAdd, &[inner, bytes]) = (function.op(base), function.args(base))
        && let Some(bits) = function.bits(bytes)
    {
        (base, inherited) = (inner, signed(bits, ty.bits()));
    }
    let constant = signed(own.wrapping_add(inherited) as u64, ty.bits());
    let scales_twice = matches!(terms[..], [only] if scalings(function, offset, only.value) > 1);
    if inherited == 0 && (own == 0 && !scales_twice || terms.is_empty()) || constant.unsigned_abs() >= OFFSET_LIMIT {
        return None;
    }
    for Term { value, extension, scale } in terms {
        let wide = extension.map_or(value, |extension| cursor.make(extension, ty, &[value]));
        let bytes = cursor.binary_const(Op::Mul, wide, scale);
        base = cursor.binary(Op::PtrAdd, base, bytes);
    }
    Some(cursor.offset(base, constant))
}

/// The multiplies and shifts on the way from `offset` down to `index`.
fn scalings(function: &Function, offset: Value, index: Value) -> usize {
    let way = std::iter::successors(Some(offset), |&value| function.args(value).first().copied());
    way.take(MAX_DEPTH as usize)
        .take_while(|&value| value != index)
        .filter(|&value| matches!(function.op(value), Op::Mul | Op::Shl))
        .count()
}

/// Gives the constant in `term`, and adds the rest to `terms`. What holds no constant stays in one piece, unless
/// `splits_all`.
fn collect(function: &Function, term: Term, terms: &mut Terms, depth: u32, splits_all: bool) -> i64 {
    let inst = &function[term.value];
    let args = function.args(term.value);
    let number = |value: Value| {
        let bits = function.bits(value)?;
        Some(if term.extension == Some(Op::Zext) { bits as i64 } else { signed(bits, inst.ty.bits()) })
    };
    if let Some(constant) = number(term.value) {
        return constant.wrapping_mul(term.scale);
    }
    let is_exact = is_exact(function, term.value, term.extension);
    let start = terms.len();
    let part = |value: Value, factor: i64| Term { value, scale: term.scale.wrapping_mul(factor), ..term };
    let mut inside = |term: Term| collect(function, term, terms, depth - 1, splits_all);
    let constant = match inst.op {
        _ if depth == 0 => 0,
        Op::Or if inst.flags.contains(Flags::DISJOINT) => {
            inside(part(args[0], 1)).wrapping_add(inside(part(args[1], 1)))
        }
        Op::Add | Op::Sub if is_exact => {
            inside(part(args[0], 1)).wrapping_add(inside(part(args[1], if inst.op == Op::Add { 1 } else { -1 })))
        }
        Op::Mul if is_exact && let Some(factor) = number(args[1]) => inside(part(args[0], factor)),
        Op::Shl if is_exact && let Some(amount @ 0..31) = number(args[1]) => inside(part(args[0], 1 << amount)),
        Op::Sext if term.extension != Some(Op::Zext) => inside(Term { extension: Some(Op::Sext), ..part(args[0], 1) }),
        Op::Zext => inside(Term { extension: Some(inner_extension(function, term.value)), ..part(args[0], 1) }),
        _ => 0,
    };
    // Scaling in one step is never worse, and gives neighbouring addresses one form.
    let is_scaled = terms.len() == start + 1 && matches!(inst.op, Op::Mul | Op::Shl | Op::Sext | Op::Zext);
    if constant == 0 && !is_scaled && !(splits_all && terms.len() > start) {
        terms.truncate(start);
        terms.push(term);
    }
    constant
}

/// An extension passes through arithmetic only if that does not wrap in its sense.
pub(super) fn is_exact(function: &Function, value: Value, extension: Option<Op>) -> bool {
    let needed = |extension| if extension == Op::Sext { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
    extension.is_none_or(|extension| function[value].flags.contains(needed(extension)))
}

/// Whether to treat an extension as signed or unsigned. A number that is not negative allows both, and then the
/// operand's no-wrap flags decide.
pub(super) fn inner_extension(function: &Function, extended: Value) -> Op {
    let inst = &function[extended];
    let inner = &function[function.args(extended)[0]];
    let prefers_signed = inner.op == Op::Param || inner.flags.contains(Flags::NO_SIGNED_WRAP);
    if inst.flags.contains(Flags::NON_NEGATIVE) && prefers_signed { Op::Sext } else { inst.op }
}
