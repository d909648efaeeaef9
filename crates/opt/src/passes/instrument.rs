//! Prepares a function for the sanitizer, before any pass can exploit its faults: says where the scope of each stack
//! slot starts and ends, and makes a division by zero give a value that cannot be folded.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Align, Block, Build, Effects, ExitKind, Flags, Function, IntCond, Lifetime, Op, Type, Value, Values,
};

use crate::cursor::Cursor;
use crate::lifetimes::{Lifetimes, fixed_size};
use crate::location::Location;
use crate::notes::{Notes, undefined_value};
use crate::pass::{Pass, Scope};

pub const INSTRUMENT: Pass = Pass { name: "instrument", level: 0, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(notes) = &scope.notes else { return false };
    let cfg = scope.flow.cfg(function);
    let lifetimes = Lifetimes::take(function, &cfg, is_fixed_slot);
    let members = members(function);
    // Without `sroa` their first values would go through memory, which is slow to follow.
    let integers = if scope.level > 0 { plain_integers(function) } else { FxHashMap::default() };
    let change_scope = |cursor: &mut Cursor, slot: Value, starts: bool| {
        let members = cursor.constant(Type::I64, members.get(&slot).copied().unwrap_or(0));
        cursor.make(notes.scope_change(starts), Type::VOID, &[slot, members]);
        if let Some(&(ty, align)) = integers.get(&slot).filter(|_| starts) {
            let unset = undefined_value(cursor, notes.unset_integer, ty);
            cursor.store(slot, unset, align, Flags::empty());
        }
    };
    let place = |cursor: &mut Cursor, anchor| {
        for &Lifetime { pointer, starts, loc, .. } in lifetimes.following(anchor) {
            cursor.loc = loc;
            change_scope(cursor, pointer, starts);
        }
    };

    // Those that last for the whole call. Once it is inlined, only a note says that it has returned.
    let mut frame = Vec::new();
    let mut cursor = Cursor::new(function);
    for &block in &cfg.order {
        let insts = cursor.open(block);
        place(&mut cursor, Err(block));
        for value in insts {
            match cursor.visit(value).op {
                Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem => division(&mut cursor, notes, value),
                _ => cursor.keep(value),
            }
            if matches!(cursor.function.op(value), Op::Alloca(_)) && !lifetimes.has_start(value) {
                change_scope(&mut cursor, value, true);
                frame.extend((block == Block::ENTRY && is_fixed_slot(cursor.function, value)).then_some(value));
            }
            place(&mut cursor, Ok(value));
        }
        if cursor.function[block].exit.kind == ExitKind::Return && !scope.info.is_kernel {
            cursor.loc = cursor.function[block].exit.loc;
            frame.iter().for_each(|&slot| change_scope(&mut cursor, slot, false));
        }
    }
    function.resolve_aliases();
    true
}

fn is_fixed_slot(function: &Function, value: Value) -> bool {
    fixed_size(function, value).is_some()
}

/// For each pointer, a bit for each of the first 64 offsets from which a scalar is loaded.
fn members(function: &Function) -> FxHashMap<Value, u64> {
    let mut members = FxHashMap::default();
    for load in function.insts().filter(|&it| matches!(function.op(it), Op::Load(_)) && function.ty(it).is_scalar()) {
        if let Location { base, offset: offset @ 0..64, .. } = Location::new(function, function.args(load)[0], None) {
            *members.entry(base).or_default() |= 1 << offset;
        }
    }
    members
}

/// The slots that are only ever loaded and stored as one integer, and never have a part replaced as a bit field does.
fn plain_integers(function: &Function) -> FxHashMap<Value, (Type, Align)> {
    let mut integers = FxHashMap::default();
    let mut others = FxHashSet::default();
    let operands_of = |value: Value, op: Op| if function.op(value) == op { function.args(value) } else { &[] };
    for value in function.insts() {
        for (position, &arg) in function.args(value).iter().enumerate() {
            let Op::Alloca(align) = function.op(arg) else { continue };
            let is_access = position == 0 && matches!(function.op(value), Op::Load(_) | Op::Store(_));
            let size = function.bits(function.args(arg)[0]);
            let is_whole = |ty: &Type| ty.is_int() && ty.is_small_scalar() && size == Some((ty.bits() / 8).into());
            match is_access.then(|| function.accessed_type(value)).filter(is_whole) {
                Some(ty) => _ = integers.insert(arg, (ty, align)),
                None => _ = others.insert(arg),
            }
        }
        let masked = operands_of(value, Op::Or).iter().flat_map(|&cleared| operands_of(cleared, Op::And));
        let loads = masked.filter(|&&old| matches!(function.op(old), Op::Load(_)));
        others.extend(loads.map(|&load| function.args(load)[0]));
    }
    integers.retain(|slot, _| !others.contains(slot));
    integers
}

/// By zero, it divides by one instead, and gives what the machine's own division makes of zero. All of that folds away
/// where the divisor turns out to be another constant.
fn division(cursor: &mut Cursor, notes: &Notes, value: Value) {
    let ty = cursor.ty(value);
    let divisor = cursor.function.args(value)[1];
    if cursor.function.bits(divisor).is_some_and(|bits| bits != 0) {
        return cursor.keep(value);
    }
    let is_usable = cursor.icmp_const(IntCond::Ne, divisor, 0);
    let probe = |lane| {
        let is_usable = if ty.is_vector() { cursor.lane(is_usable, lane) } else { is_usable };
        let one_or_zero = cursor.make(Op::Zext, Type::I32, &[is_usable]);
        let quotient = cursor.make(Op::Asm(notes.quotient, Effects::MAY_TRAP), Type::I32, &[one_or_zero]);
        cursor.resize(Op::Sext, quotient, ty.scalar())
    };
    let probes: Values = (0..ty.lanes()).map(probe).collect();
    let undefined = if ty.is_vector() { cursor.make(Op::Build, ty, &probes) } else { probes[0] };
    let one = cursor.constant(ty, 1);
    let args = [cursor.function.args(value)[0], cursor.select(is_usable, divisor, one)];
    let inst = cursor.function[value];
    let result = cursor.emit(inst.op, ty, &args, inst.flags);
    let result = cursor.select(is_usable, result, undefined);
    cursor.function.replace(value, result);
}
