//! A parameter that is passed by value is read where it lies. Only if it is written, or its address gets away, is it
//! copied to the stack first.

use warpsmith_ir::{Block, Build, Cfg, EntitySet, Flags, Function, Op, Param, Type, Value};

use crate::cursor::Cursor;
use crate::driver::{Pass, Scope};

pub const BY_VALUE: Pass = Pass { name: "by-value", level: 0, run };

/// Says whether it made a copy.
fn run(scope: &Scope, function: &mut Function) -> bool {
    let mut has_copied = false;
    for (position, param) in scope.signature.params.iter().enumerate() {
        let (Some(by_value), Type::PTR) = (param.by_value, param.ty) else { continue };
        let value = function.params()[position];
        match addresses_if_only_read(scope, function, value) {
            Some(derived) => read_in_place(scope, function, value, &derived),
            None if by_value.grid_constant && scope.info.is_kernel => {}
            None => {
                copy_to_stack(scope, function, value, param, by_value.size);
                has_copied = true;
            }
        }
    }
    has_copied
}

/// The instructions that compute addresses inside the parameter.
fn addresses_if_only_read(scope: &Scope, function: &Function, param: Value) -> Option<Vec<Value>> {
    let (mut is_inside, mut derived) = (EntitySet::new(), Vec::new());
    is_inside.insert(param);
    for block in Cfg::new(function).order {
        for &value in &function[block].insts {
            for (position, _) in
                function.args(value).iter().enumerate().filter(|(_, arg)| is_inside.contains(**arg)).collect::<Vec<_>>()
            {
                match (function.op(value), position) {
                    (Op::Load(_), 0) | (Op::MemCopy(..) | Op::MemMove(..), 1) => {}
                    (Op::SpaceCast, 0) if function.ty(value).space() == scope.target.param_space => derived.push(value),
                    (Op::PtrAdd, 0) if function.ty(value).is_scalar() => {
                        is_inside.insert(value);
                        derived.push(value);
                    }
                    _ => return None,
                }
            }
        }
        if function[block].exit.operands().any(|value| is_inside.contains(value)) {
            return None;
        }
    }
    Some(derived)
}

fn read_in_place(scope: &Scope, function: &mut Function, param: Value, derived: &[Value]) {
    let ty = scope.context.types.pointer(scope.target.param_space);
    replace_param(function, param, |cursor, param| cursor.make(Op::SpaceCast, ty, &[param]));
    for &value in derived {
        match function.op(value) {
            Op::SpaceCast => function.replace(value, function.args(value)[0]),
            _ => function[value].ty = ty,
        }
    }
    function.resolve_aliases();
}

fn copy_to_stack(scope: &Scope, function: &mut Function, value: Value, param: &Param, size: u64) {
    replace_param(function, value, |cursor, value| {
        let size = cursor.constant(Type::I64, size);
        let copy = cursor.make(Op::Alloca(param.align), Type::PTR, &[size]);
        let original = cursor.make(Op::SpaceCast, scope.context.types.pointer(scope.target.param_space), &[value]);
        cursor.make(Op::MemCopy(param.align, param.align), Type::VOID, &[copy, original, size]);
        copy
    });
}

/// Gives every use of a function's parameter what `make` builds from it at the start of the function.
fn replace_param(function: &mut Function, param: Value, make: impl FnOnce(&mut Cursor, Value) -> Value) {
    let mut cursor = Cursor::new(function);
    let rest = cursor.open(Block::ENTRY);
    let new = cursor.function.create(Op::Param, cursor.ty(param), &[], Flags::empty(), cursor.loc);
    cursor.function[Block::ENTRY].params.iter_mut().filter(|old| **old == param).for_each(|old| *old = new);
    let replacement = make(&mut cursor, new);
    function[Block::ENTRY].insts.extend(rest);
    function.redefine(param, Op::Alias, &[replacement]);
    function.resolve_aliases();
}
