//! Stack slots that are never alive together share their memory. `lifetimes` marks where the life of each large slot starts
//! and ends, the marks are inlined and copied like any instruction, and `share-slots` reads them and takes them out.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Build, EntitySet, ExitKind, Function, Op, SecondaryMap, Type, Value};

use crate::cursor::Cursor;
use crate::lifetimes::{Anchor, Lifetimes, fixed_size};
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const LIFETIMES: Pass = Pass { name: "lifetimes", level: 1, run: mark };
pub const SHARE_SLOTS: Pass = Pass { name: "share-slots", level: 0, run: share };

/// Smaller slots are many, and nearly all become registers.
const FEWEST_BYTES: u64 = 12;
/// Each return gets a mark for every slot, so only this many do.
const MAX_RETURNS: usize = 8;

/// A bit for each slot that may share. Only the largest get one.
type Slots = u128;

fn is_large(function: &Function, value: Value) -> bool {
    fixed_size(function, value).is_some_and(|size| size >= FEWEST_BYTES)
}

fn mark(scope: &Scope, function: &mut Function) -> bool {
    let frame: Vec<Value> = function[Block::ENTRY].insts.iter().copied().filter(|&it| is_large(function, it)).collect();
    // The sanitizer tells slots apart by their addresses.
    if frame.is_empty() || scope.notes.is_some() {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let mut is_in_frame = EntitySet::new();
    is_in_frame.extend(frame.iter().copied());
    let lifetimes = Lifetimes::take(function, &cfg, |_, slot| is_in_frame.contains(slot));
    let place = |cursor: &mut Cursor, anchor: Anchor| {
        for marker in lifetimes.following(anchor) {
            cursor.make(if marker.starts { Op::LifetimeStart } else { Op::LifetimeEnd }, Type::VOID, &[marker.pointer]);
        }
    };
    let mut cursor = Cursor::new(function);
    let mut returns = 0;
    for &block in &cfg.order {
        let insts = cursor.open(block);
        place(&mut cursor, Err(block));
        for value in insts {
            cursor.keep(value);
            if is_in_frame.contains(value) && !lifetimes.has_start(value) {
                cursor.make(Op::LifetimeStart, Type::VOID, &[value]);
            }
            place(&mut cursor, Ok(value));
        }
        // To miss an end only keeps a slot alive for longer.
        if cursor.function[block].exit.kind == ExitKind::Return && !scope.info.is_kernel && returns < MAX_RETURNS {
            returns += 1;
            for &slot in frame.iter().filter(|&&slot| !lifetimes.has_start(slot)) {
                cursor.make(Op::LifetimeEnd, Type::VOID, &[slot]);
            }
        }
    }
    true
}

fn is_mark(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Op::LifetimeStart | Op::LifetimeEnd)
}

fn marked_slot(function: &Function, mark: Value) -> Value {
    let pointer = function.args(mark)[0];
    if function.op(pointer) == Op::SpaceCast { function.args(pointer)[0] } else { pointer }
}

fn share(scope: &Scope, function: &mut Function) -> bool {
    if !function.insts().any(|value| is_mark(function, value)) {
        return false;
    }
    let starts = function.insts().filter(|&value| function.op(value) == Op::LifetimeStart);
    let mut slots: Vec<Value> = starts.map(|mark| marked_slot(function, mark)).collect();
    slots.retain(|&slot| is_large(function, slot));
    slots.sort_unstable_by_key(|&slot| (std::cmp::Reverse(fixed_size(function, slot)), slot));
    slots.dedup();
    slots.truncate(Slots::BITS as usize);

    // The first of each group is its largest, and serves all.
    let mut groups = SmallVec::<[(Value, Slots); 8]>::new();
    let conflicts = conflicts(scope, function, &slots);
    for (number, &slot) in slots.iter().enumerate() {
        let has_room = |(host, members): &&mut (Value, Slots)| {
            *members & conflicts[number] == 0 && function.ty(*host) == function.ty(slot)
        };
        let Some((host, members)) = groups.iter_mut().find(has_room) else {
            groups.push((slot, 1 << number));
            continue;
        };
        *members |= 1 << number;
        if let (Op::Alloca(own), Op::Alloca(needed)) = (function.op(*host), function.op(slot)) {
            function[*host].op = Op::Alloca(own.max(needed));
        }
        function.replace(slot, *host);
    }

    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| !is_mark(function, value) && groups.iter().all(|group| group.0 != value));
        function[block].insts = insts;
    }
    function[Block::ENTRY].insts.splice(0..0, groups.iter().map(|group| group.0));
    tidy(scope, function);
    true
}

/// For each slot, those that may be alive together with it.
fn conflicts(scope: &Scope, function: &Function, slots: &[Value]) -> Vec<Slots> {
    let cfg = scope.flow.cfg(function);
    let mut marks = SecondaryMap::<Block, Vec<(usize, bool)>>::new();
    for &block in &cfg.order {
        for &mark in function[block].insts.iter().filter(|&&value| is_mark(function, value)) {
            let number = slots.iter().position(|&slot| slot == marked_slot(function, mark));
            marks[block].extend(number.map(|number| (number, function.op(mark) == Op::LifetimeStart)));
        }
    }
    let mut conflicts = vec![0; slots.len()];
    let mut alive_on_entry = SecondaryMap::<Block, Slots>::new();
    let mut pending: Vec<Block> = cfg.order.iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let mut alive = alive_on_entry[block];
        for &(number, starts) in &marks[block] {
            if starts {
                conflicts[number] |= alive;
                alive |= 1 << number;
            } else {
                alive &= !(1 << number);
            }
        }
        for edge in &function[block].exit.edges {
            if alive & !alive_on_entry[edge.to] != 0 {
                alive_on_entry[edge.to] |= alive;
                pending.push(edge.to);
            }
        }
    }
    let with = |number: usize| (0..slots.len()).map(|other| (conflicts[other] >> number & 1) << other).sum::<Slots>();
    (0..slots.len()).map(|number| conflicts[number] | with(number)).collect()
}
