//! Takes away what pins a stack slot in memory, where `sroa` alone would have to give up.

use warpsmith_ir::{Align, Block, Build, Cfg, Effects, Flags, Function, MemoryKind, Op, SecondaryMap, Type, Value};

use crate::cursor::Cursor;
use crate::location::Location;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const UNPIN: Pass = Pass { name: "unpin", level: 1, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.insts().any(|value| matches!(function.op(value), Op::Alloca(_))) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let mut changed = read_originals(scope, function, &cfg);
    cfg.order[1..].iter().for_each(|&block| changed |= load_before_merging(scope, function, &cfg, block));
    if changed {
        tidy(scope, function);
    }
    changed
}

#[derive(Clone, Copy, Default)]
enum Contents {
    #[default]
    Unwritten,
    /// By this instruction alone.
    Copied(Value),
    Other,
}

/// A local table is a copy of a constant, and on AMD's GPUs a kernel's structure is one of its argument. If it is only read,
/// the original serves as well.
fn read_originals(scope: &Scope, function: &mut Function, cfg: &Cfg) -> bool {
    let is_from_original = |value: Value| {
        matches!(function.op(value), Op::MemCopy(..))
            && unchanging_align(scope, function, uncast(function, function.args(value)[1])).is_some()
    };
    if !function.insts().any(is_from_original) {
        return false;
    }
    let mut slots = SecondaryMap::<Value, Option<Value>>::new();
    let mut contents = SecondaryMap::<Value, Contents>::new();
    let mut casts = Vec::new();
    for &block in &cfg.order {
        for &value in &function[block].insts {
            slots[value] = matches!(function.op(value), Op::Alloca(_)).then_some(value);
            for (position, &arg) in function.args(value).iter().enumerate() {
                let Some(slot) = slots[arg] else { continue };
                // Only a generic pointer can come to point into another space.
                let is_generic = function.ty(arg) == Type::PTR;
                match (function.op(value), position, contents[slot]) {
                    (Op::SpaceCast, 0, _) if !is_generic && arg == slot => {
                        slots[value] = Some(slot);
                        casts.push(value);
                    }
                    (Op::LifetimeStart | Op::LifetimeEnd, ..) => {}
                    (Op::PtrAdd, 0, _) if is_generic => slots[value] = Some(slot),
                    (Op::Load(_), 0, _) | (Op::MemCopy(..), 1, _)
                        if is_generic && !function[value].effects().contains(Effects::SIDE_EFFECT) => {}
                    (Op::MemCopy(..), 0, Contents::Unwritten) if uncast(function, arg) == slot => {
                        contents[slot] = Contents::Copied(value)
                    }
                    _ => contents[slot] = Contents::Other,
                }
            }
        }
        function[block]
            .exit
            .operands()
            .filter_map(|value| slots[value])
            .for_each(|slot| contents[slot] = Contents::Other);
    }
    let mut originals = SecondaryMap::<Value, Option<Value>>::new();
    for (slot, &written) in contents.iter() {
        let Contents::Copied(copy) = written else { continue };
        let (&[_, source, length], Op::Alloca(align)) = (function.args(copy), function.op(slot)) else { continue };
        let source = uncast(function, source);
        let is_whole =
            function.bits(length).is_some_and(|length| function.bits(function.args(slot)[0]) == Some(length));
        let has_type = function.ty(slot) != Type::PTR || function.ty(source) == Type::PTR;
        if is_whole && has_type && unchanging_align(scope, function, source).is_some_and(|original| original >= align) {
            originals[slot] = Some(source);
            if function.ty(slot) == Type::PTR {
                function.replace(slot, source);
            }
            let nothing = function.undef(Type::VOID);
            function.replace(copy, nothing);
        }
    }
    for cast in casts {
        match originals[function.args(cast)[0]] {
            Some(original) if function.ty(original) == Type::PTR => function.replace(cast, original),
            Some(original) => function.args_mut(cast)[0] = original,
            None => {}
        }
    }
    originals.values().any(Option::is_some)
}

fn uncast(function: &Function, pointer: Value) -> Value {
    if function.op(pointer) == Op::SpaceCast { function.args(pointer)[0] } else { pointer }
}

/// The alignment of an address that is available everywhere, and whose memory never changes.
fn unchanging_align(scope: &Scope, function: &Function, pointer: Value) -> Option<Align> {
    match function.op(pointer) {
        Op::Symbol(symbol) => {
            scope.context.variable(symbol).filter(|variable| variable.is_constant).map(|variable| variable.align)
        }
        Op::Param if scope.context.types.memory_kind(function.ty(pointer)) == MemoryKind::Constant => {
            let position = function.params().iter().position(|param| *param == pointer)?;
            scope.signature.params[position].by_value.map(|by_value| by_value.align)
        }
        _ => None,
    }
}

/// A load through a parameter that points to one slot or another becomes a parameter that holds what is loaded.
fn load_before_merging(scope: &Scope, function: &mut Function, cfg: &Cfg, block: Block) -> bool {
    if !function[block].params.iter().any(|&param| function.ty(param).is_pointer()) {
        return false;
    }
    let before_writes =
        function[block].insts.iter().copied().take_while(|&value| !function[value].effects().contains(Effects::WRITES));
    let loads: Vec<Value> = before_writes.filter(|&value| matches!(function.op(value), Op::Load(_))).collect();
    let mut changed = false;
    for load in loads {
        let Some(location) = Location::of_plain_access(scope, function, load) else { continue };
        let Some(position) = function[block].params.iter().position(|&param| param == location.base) else { continue };
        let places =
            cfg.incoming(block).iter().map(|edge| Location { base: edge.get(function).args[position], ..location });
        let Some(places) =
            places.map(|place| Some((place, place.align_in_slot(function)?))).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let ty = function.ty(load);
        let loc = function[load].loc;
        for (edge, (place, align)) in cfg.incoming(block).iter().zip(places) {
            let mut cursor = Cursor { function, block: edge.from, loc };
            let pointer = cursor.offset(place.base, place.offset);
            let loaded = cursor.load(ty, pointer, align, Flags::empty());
            edge.get_mut(function).args.push(loaded);
        }
        let param = function.add_param(block, ty);
        function.replace(load, param);
        changed = true;
    }
    changed
}
