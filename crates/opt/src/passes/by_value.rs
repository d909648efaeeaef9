//! A parameter that is passed by value is read where it lies. Only if it is written, or its address gets away, is it
//! copied to the stack first.

use warpsmith_ir::{Block, Build, ByValue, EntitySet, Flags, Function, MemoryKind, Op, SecondaryMap, Type, Value};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const BY_VALUE: Pass = Pass { name: "by-value", level: 0, run };

/// Says whether it made a copy.
fn run(scope: &Scope, function: &mut Function) -> bool {
    let passed = scope.signature.params.iter().enumerate().filter(|(_, param)| param.ty == Type::PTR);
    let passed: Vec<_> = passed.filter_map(|(position, param)| Some((position, param.by_value?))).collect();
    if passed.is_empty() {
        return false;
    }
    let addresses = addresses_if_only_read(scope, function, passed.iter().map(|passed| passed.0));
    let in_place = scope.context.types.pointer_to(MemoryKind::Parameter);
    let mut cursor = Cursor::new(function);
    let mut has_copied = false;
    let rest = cursor.open(Block::ENTRY);
    for (position, by_value) in passed {
        let is_only_read = addresses[position].is_some();
        if !is_only_read && by_value.grid_constant && scope.info.is_kernel {
            continue;
        }
        let new = cursor.function.create(Op::Param, Type::PTR, &[], Flags::empty(), cursor.loc);
        let old = std::mem::replace(&mut cursor.function[Block::ENTRY].params[position], new);
        let original = cursor.make(Op::SpaceCast, in_place, &[new]);
        let replacement = if is_only_read { original } else { copy(&mut cursor, original, by_value) };
        cursor.function.redefine(old, Op::Alias, &[replacement]);
        has_copied |= !is_only_read;
    }
    function[Block::ENTRY].insts.extend(rest);
    move_addresses(scope, function, addresses.into_iter().flatten().flatten(), in_place);
    function.resolve_aliases();
    has_copied
}

/// Gives the addresses inside parameters the type `in_place`, which may be narrower than a generic pointer.
fn move_addresses(scope: &Scope, function: &mut Function, addresses: impl Iterator<Item = Value>, in_place: Type) {
    let mut is_moved = EntitySet::new();
    is_moved.extend(addresses);
    let cfg = scope.flow.cfg(function);
    let mut cursor = Cursor::new(function);
    for &block in &cfg.order {
        for value in cursor.open(block) {
            let inst = cursor.visit(value);
            match (inst.op, cursor.function.args(value)) {
                (Op::SpaceCast, &[address]) if is_moved.contains(value) => cursor.function.replace(value, address),
                (Op::PtrAdd, &[_, offset]) if is_moved.contains(value) => {
                    cursor.function.args_mut(value)[1] = cursor.resize(Op::Sext, offset, in_place.as_int());
                    cursor.function[value].ty = in_place;
                    cursor.keep(value);
                }
                _ => cursor.keep(value),
            }
        }
    }
}

/// For each parameter at one of these positions, the instructions that compute addresses inside it.
fn addresses_if_only_read(
    scope: &Scope,
    function: &Function,
    positions: impl Iterator<Item = usize>,
) -> Vec<Option<Vec<Value>>> {
    let mut owners = SecondaryMap::<Value, Option<usize>>::new();
    let mut addresses = vec![None; function.params().len()];
    for position in positions {
        (owners[function.params()[position]], addresses[position]) = (Some(position), Some(Vec::new()));
    }
    for &block in &scope.flow.cfg(function).order {
        for &value in &function[block].insts {
            for (position, &arg) in function.args(value).iter().enumerate() {
                let Some(owner) = owners[arg] else { continue };
                match (function.op(value), position) {
                    (Op::Load(_), 0) | (Op::MemCopy(..) | Op::MemMove(..), 1) => continue,
                    (Op::SpaceCast, 0)
                        if scope.context.types.memory_kind(function.ty(value)) == MemoryKind::Parameter => {}
                    (Op::PtrAdd, 0) if needs_bounds(scope, function, value) => addresses[owner] = None,
                    (Op::PtrAdd, 0) if function.ty(value).is_scalar() => owners[value] = Some(owner),
                    _ => addresses[owner] = None,
                }
                addresses[owner].iter_mut().for_each(|addresses| addresses.push(value));
            }
        }
        function[block].exit.operands().filter_map(|value| owners[value]).for_each(|owner| addresses[owner] = None);
    }
    addresses
}

/// An index that is not constant may run into the next parameter, and the sanitizer sees that only in a copy.
fn needs_bounds(scope: &Scope, function: &Function, address: Value) -> bool {
    scope.notes.is_some() && function.ty(address) == Type::PTR && function.bits(function.args(address)[1]).is_none()
}

fn copy(cursor: &mut Cursor, original: Value, ByValue { size, align, .. }: ByValue) -> Value {
    let size = cursor.constant(Type::I64, size);
    let copy = cursor.make(Op::Alloca(align), Type::PTR, &[size]);
    cursor.make(Op::MemCopy(align, align), Type::VOID, &[copy, original, size]);
    copy
}
