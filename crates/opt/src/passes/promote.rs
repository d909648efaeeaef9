//! A place in memory that a loop updates again and again is kept in a stack slot while the loop runs, which `sroa` then
//! makes a register: `out[i] += …` loads once and stores once.

use warpsmith_ir::{Access, Block, Build, EdgeId, Effects, Flags, Function, LoopId, Op, SecondaryMap, Type, Value};

use crate::cursor::Cursor;
use crate::location::Location;
use crate::memory::Memory;
use crate::nest::Nest;
use crate::pass::{Pass, Scope};

pub const PROMOTE: Pass = Pass { name: "promote", level: 2, run };

const MAX_ACCESSES: usize = 64;

/// The accesses of one place in a loop, a store that is sure to run first among them.
struct Promotable {
    id: LoopId,
    accesses: Vec<Value>,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    let homes = nest.homes(function);
    let mut memory = None;
    let mut places = Vec::new();
    for id in nest.loops.all.keys().filter(|&id| nest.is_innermost(id)) {
        let insts = nest.loops.blocks(id).iter().flat_map(|&block| &function[block].insts).copied();
        let accesses: Vec<Value> =
            insts.filter(|&value| !Effects::MAY_TRAP.contains(function[value].effects())).collect();
        // A barrier, an atomic or a call may let another thread look.
        if accesses.len() > MAX_ACCESSES
            || accesses.iter().any(|&value| Location::of_plain_access(scope, function, value).is_none())
        {
            continue;
        }
        for &store in accesses.iter().filter(|&&value| is_certain_store(function, &nest, &homes, id, value)) {
            let memory = memory.get_or_insert_with(|| Memory::new(scope, function, &nest.cfg));
            let is_taken =
                places.iter().rev().take(MAX_ACCESSES).any(|place: &Promotable| place.accesses.contains(&store));
            places.extend(
                own_accesses(scope, function, memory, &accesses, store)
                    .filter(|_| !is_taken)
                    .map(|accesses| Promotable { id, accesses }),
            );
        }
    }
    let mut ways_out = SecondaryMap::<LoopId, Vec<Block>>::new();
    for place in &places {
        if ways_out[place.id].is_empty() {
            ways_out[place.id] = split_exits(function, &nest, place.id);
        }
    }
    let slots: Vec<Value> =
        places.iter().filter_map(|place| promote(function, &nest, place, &ways_out[place.id])).collect();
    function[Block::ENTRY].insts.splice(0..0, slots);
    if !places.is_empty() {
        scope.flow.forget();
    }
    !places.is_empty()
}

/// A store to an invariant address that runs before the loop can be left, so that loading and storing there is safe.
fn is_certain_store(
    function: &Function,
    nest: &Nest,
    homes: &SecondaryMap<Value, Block>,
    id: LoopId,
    value: Value,
) -> bool {
    matches!(function.op(value), Op::Store(_))
        && !nest.loops.contains(id, homes[function.args(value)[0]])
        && nest.entry_and_latch(id).is_some_and(|(entry, latch)| {
            function[entry.from].exit.edges.len() == 1
                && nest.exiting(function, id).eq([latch.from])
                && nest.dominators.dominates(homes[value], latch.from)
        })
}

/// `store` and the other accesses of just its place, unless something else may touch that.
fn own_accesses(
    scope: &Scope,
    function: &Function,
    memory: &Memory,
    accesses: &[Value],
    store: Value,
) -> Option<Vec<Value>> {
    let location = Location::of_plain_access(scope, function, store)?;
    let touching = accesses
        .iter()
        .copied()
        .filter(|&other| other != store && memory.touches(function, other, Effects::READS | Effects::WRITES, location));
    let own: Vec<Value> = [store].into_iter().chain(touching).collect();
    // An `i1` takes the room of an `i8`, but could not carry its value.
    let bits = |access: Value| function.accessed_type(access).total_bits();
    let is_alike = |&other: &Value| {
        Location::of_plain_access(scope, function, other) == Some(location) && bits(other) == bits(store)
    };
    own.iter().all(is_alike).then_some(own)
}

/// Gives each edge that leaves the loop a block of its own.
fn split_exits(function: &mut Function, nest: &Nest, id: LoopId) -> Vec<Block> {
    let Some((_, latch)) = nest.entry_and_latch(id) else { return Vec::new() };
    let edges = (0..function[latch.from].exit.edges.len() as u32).map(|index| EdgeId { index, ..latch });
    edges.filter(|&edge| edge != latch).map(|edge| edge.split(function)).collect()
}

/// Gives the slot, which stands in no block yet.
fn promote(function: &mut Function, nest: &Nest, place: &Promotable, ways_out: &[Block]) -> Option<Value> {
    let store = place.accesses[0];
    let (entry, _) = nest.entry_and_latch(place.id)?;
    let (Op::Store(Access { align, .. }), &[pointer, stored]) = (function.op(store), function.args(store)) else {
        return None;
    };
    let ty = function.ty(stored);
    let loc = function[store].loc;
    let size = function.constant(Type::I64, ty.total_bits().div_ceil(8).into());
    let most = place.accesses.iter().filter_map(|&access| {
        if let Op::Load(access) | Op::Store(access) = function.op(access) { Some(access.align) } else { None }
    });
    let slot = function.create(Op::Alloca(most.fold(align, Ord::max)), Type::PTR, &[size], Flags::empty(), loc);
    place.accesses.iter().for_each(|&access| function.args_mut(access)[0] = slot);
    for (block, [from, to]) in
        [(entry.from, [pointer, slot])].into_iter().chain(ways_out.iter().map(|&block| (block, [slot, pointer])))
    {
        let mut cursor = Cursor { function, block, loc };
        let value = cursor.load(ty, from, align, Flags::empty());
        cursor.store(to, value, align, Flags::empty());
    }
    Some(slot)
}
