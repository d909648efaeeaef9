//! Strength reduction: an address that moves by a constant each round becomes a pointer that is stepped.
//!
//! ptxas unrolls inner loops and folds such steps into the accesses. It cannot do that for a 32-bit index that is
//! widened each round, because PTX does not say that the index will not wrap.

use warpsmith_ir::{Block, Build, EdgeId, Effects, Function, LoopId, Op, SecondaryMap, Type, Unroll, Value, signed};

use super::offsets::{inner_extension, is_exact};
use crate::cursor::Cursor;
use crate::location::Location;
use crate::nest::Nest;
use crate::pass::{Pass, Scope};

pub const STRIDES: Pass = Pass { name: "strides", level: 2, run };

/// A stepped pointer holds two registers for the whole loop, so their number is bounded.
const MAX_POINTERS: usize = 6;
const MAX_DEPTH: u32 = 8;
/// Several steps below this still fit in the offset of an access.
const STRIDE_LIMIT: u64 = 1 << 20;
/// ptxas does not unroll a longer loop.
const MAX_LOOP_SIZE: usize = 128;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    let mut homes = nest.homes(function);
    let mut changed = false;
    for (id, data) in &nest.loops.all {
        let blocks = nest.loops.blocks(id);
        let insts = || blocks.iter().flat_map(|&block| &function[block].insts).copied();
        let Some((entry, latch)) = nest.entry_and_latch(id) else { continue };
        if !nest.is_innermost(id) || function[data.header].unroll == Unroll::Never || insts().count() > MAX_LOOP_SIZE {
            continue;
        }
        let walk = Walk { nest: &nest, homes: &homes, id, entry, latch };
        let stepped = walk.moving_addresses(function, insts());
        if stepped.is_empty() || stepped.len() > MAX_POINTERS {
            continue;
        }
        let pointers: Vec<Value> =
            stepped.iter().map(|&(address, stride)| walk.step(function, address, stride)).collect();
        for ((address, _), pointer) in stepped.into_iter().zip(pointers) {
            function.replace(address, pointer);
            homes[pointer] = data.header;
        }
        changed = true;
    }
    if changed {
        function.resolve_aliases();
    }
    changed
}

struct Walk<'a> {
    nest: &'a Nest,
    homes: &'a SecondaryMap<Value, Block>,
    id: LoopId,
    entry: EdgeId,
    latch: EdgeId,
}

impl Walk<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.nest.loops.contains(self.id, self.homes[value])
    }

    fn position(&self, function: &Function, param: Value) -> Option<usize> {
        function[self.nest.header(self.id)].params.iter().position(|&other| other == param)
    }

    /// The addresses that these instructions access, and that are worth stepping, each with its stride.
    fn moving_addresses(&self, function: &Function, insts: impl Iterator<Item = Value>) -> Vec<(Value, i64)> {
        let mut found = Vec::new();
        let accesses = insts.filter(|&value| function[value].effects().intersects(Effects::READS | Effects::WRITES));
        for &operand in accesses.flat_map(|value| function.args(value)).filter(|&&arg| function.ty(arg).is_pointer()) {
            let pointer = if function.op(operand) == Op::SpaceCast { function.args(operand)[0] } else { operand };
            let base = Location::new(function, pointer, None).base;
            if function.op(base) == Op::PtrAdd
                && function.ty(base).as_int() == Type::I64
                && found.iter().all(|&(known, _)| known != base)
                && let Some(stride) = self.stride(function, base, None, MAX_DEPTH)
                && (1..STRIDE_LIMIT).contains(&stride.unsigned_abs())
            {
                found.push((base, stride));
            }
        }
        found
    }

    /// How much a value grows each round, once it is widened by `extension`. Only a narrow counter counts: ptxas can
    /// follow a wide one by itself.
    fn stride(&self, function: &Function, value: Value, extension: Option<Op>, depth: u32) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let inst = &function[value];
        let args = function.args(value);
        let of = |position: usize, extension| self.stride(function, args[position], extension, depth.checked_sub(1)?);
        let constant = |value: Value| {
            function
                .bits(value)
                .map(|bits| signed(bits, inst.ty.bits()))
                .filter(|&number| number >= 0 || extension != Some(Op::Zext))
        };
        match inst.op {
            Op::Param => {
                let next = self.latch.get(function).args[self.position(function, value)?];
                let (Op::Add, &[counter, step]) = (function.op(next), function.args(next)) else { return None };
                constant(step)
                    .filter(|_| counter == value && extension.is_some() && is_exact(function, next, extension))
            }
            Op::Sext | Op::Zext if extension.is_none() => of(0, Some(inner_extension(function, value))),
            _ if !is_exact(function, value, extension) => None,
            Op::PtrAdd | Op::Add => of(0, extension)?.checked_add(of(1, extension)?),
            Op::Sub => of(0, extension)?.checked_sub(of(1, extension)?),
            Op::Mul => of(0, extension)?.checked_mul(constant(args[1])?),
            Op::Shl => of(0, extension)?.checked_mul(1 << constant(args[1]).filter(|amount| (0..31).contains(amount))?),
            _ => None,
        }
    }

    /// Gives the header's new parameter.
    fn step(&self, function: &mut Function, address: Value, stride: i64) -> Value {
        let mut cursor = Cursor { loc: function[address].loc, function, block: self.entry.from };
        let first = self.in_first_round(&mut cursor, address, None);
        let pointer = cursor.function.add_param(self.nest.header(self.id), cursor.ty(address));
        cursor.block = self.latch.from;
        let next = cursor.offset(pointer, stride);
        self.entry.get_mut(function).args.push(first);
        self.latch.get_mut(function).args.push(next);
        pointer
    }

    /// Worked out in 64 bits: an address that the first round does not use may be out of the narrow range then.
    fn in_first_round(&self, cursor: &mut Cursor, value: Value, extension: Option<Op>) -> Value {
        let widened = |cursor: &mut Cursor, value: Value| {
            extension.map_or(value, |extension| cursor.make(extension, Type::I64, &[value]))
        };
        if self.is_invariant(value) {
            return widened(cursor, value);
        }
        match (cursor.function.op(value), cursor.function.args(value)) {
            (op, &[a, b]) => {
                let [a, b] = [a, b].map(|operand| self.in_first_round(cursor, operand, extension));
                cursor.binary(op, a, b)
            }
            (_, &[narrow]) => self.in_first_round(cursor, narrow, Some(inner_extension(cursor.function, value))),
            _ => {
                let first = self
                    .position(cursor.function, value)
                    .map_or(value, |position| self.entry.get(cursor.function).args[position]);
                widened(cursor, first)
            }
        }
    }
}
