//! Takes away what pins a stack slot in memory, where `sroa` alone would have to give up.

use warpsmith_ir::{Align, Block, Build, Cfg, Effects, Flags, Function, Op, SecondaryMap, Type, Value};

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

/// A local table is a copy of a constant. If it is only read, the constant serves as well.
fn read_originals(scope: &Scope, function: &mut Function, cfg: &Cfg) -> bool {
    let copies_variable = |value: Value| {
        matches!(function.op(value), Op::MemCopy(..)) && matches!(function.op(function.args(value)[1]), Op::Symbol(_))
    };
    if !function.insts().any(copies_variable) {
        return false;
    }
    let mut slots = SecondaryMap::<Value, Option<Value>>::new();
    let mut contents = SecondaryMap::<Value, Contents>::new();
    for &block in &cfg.order {
        for &value in &function[block].insts {
            slots[value] = matches!(function.op(value), Op::Alloca(_)).then_some(value);
            for (position, &arg) in function.args(value).iter().enumerate() {
                let Some(slot) = slots[arg] else { continue };
                match (function.op(value), position, contents[slot]) {
                    (Op::PtrAdd, 0, _) => slots[value] = Some(slot),
                    (Op::Load(_), 0, _) | (Op::MemCopy(..), 1, _)
                        if !function[value].effects().contains(Effects::SIDE_EFFECT) => {}
                    (Op::MemCopy(..), 0, Contents::Unwritten) if arg == slot => {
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
    let mut changed = false;
    for (slot, &written) in contents.iter() {
        let Contents::Copied(copy) = written else { continue };
        let (&[_, source, length], Op::Alloca(align)) = (function.args(copy), function.op(slot)) else { continue };
        let is_whole = length == function.args(slot)[0] && function.ty(source) == function.ty(slot);
        if is_whole && unchanging_align(scope, function, source).is_some_and(|original| original >= align) {
            function.replace(slot, source);
            let nothing = function.undef(Type::VOID);
            function.replace(copy, nothing);
            changed = true;
        }
    }
    changed
}

/// The alignment of an address that is available everywhere, and whose memory never changes.
fn unchanging_align(scope: &Scope, function: &Function, pointer: Value) -> Option<Align> {
    let Op::Symbol(symbol) = function.op(pointer) else { return None };
    scope.context.variable(symbol).filter(|variable| variable.is_constant).map(|variable| variable.align)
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
