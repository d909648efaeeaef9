//! Loads of what is already in a register, and stores that nothing can see.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, Build, Cfg, Dominators, Effects, EntitySet, Flags, Function, Op, SecondaryMap, Value};

use crate::cursor::Cursor;
use crate::location::Location;
use crate::memory::Memory;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const LOADS: Pass = Pass { name: "loads", level: 1, run };

/// How many blocks and writes are looked at for one load, and how many later stores are kept in mind for one store.
const SEARCH_BUDGET: usize = 256;
const MAX_LATER_STORES: usize = 32;
/// What a block takes from the budget, where a write takes 1.
const BLOCK_COST: usize = 4;

/// Also marks the loads from memory that never changes. Says whether what it did may show an address, a branch or a slot in a
/// new light.
fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    let dominators = scope.flow.dominators(function);
    let memory = Memory::new(scope, function, &cfg);
    let mut writes = SecondaryMap::<Block, Vec<Value>>::new();
    for &block in &cfg.order {
        writes[block]
            .extend(function[block].insts.iter().filter(|&&value| function[value].effects().contains(Effects::WRITES)));
    }
    let mut forwarder = Forwarder {
        scope,
        cfg: &cfg,
        dominators: &dominators,
        memory: &memory,
        writes,
        latest: FxHashMap::default(),
        is_derived: EntitySet::new(),
        has_replaced: false,
        matters: false,
    };
    dominators.preorder.iter().for_each(|&block| forwarder.block(function, block));
    let mut has_removed = false;
    for &block in &cfg.order {
        has_removed |= remove_dead_stores(scope, function, &memory, block);
    }
    if has_removed && !forwarder.matters {
        tidy(scope, function);
    }
    forwarder.matters
}

/// A place in the program: a block, and how many of its writes have run.
#[derive(Clone, Copy)]
struct Point {
    block: Block,
    writes: usize,
}

struct Forwarder<'a> {
    scope: &'a Scope<'a>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    memory: &'a Memory<'a>,
    writes: SecondaryMap<Block, Vec<Value>>,
    /// What was last loaded from or stored to an address, and where.
    latest: FxHashMap<(Value, i64), (Value, Point)>,
    /// The integers and pointers that follow from a load which has been replaced.
    is_derived: EntitySet<Value>,
    has_replaced: bool,
    matters: bool,
}

impl Forwarder<'_> {
    fn block(&mut self, function: &mut Function, block: Block) {
        let mut cursor = Cursor::new(function);
        let mut here = Point { block, writes: 0 };
        for value in cursor.open(block) {
            if self.has_replaced && !self.matters {
                self.follow(cursor.function, value);
            }
            let inst = cursor.visit(value);
            here.writes += usize::from(inst.effects().contains(Effects::WRITES));
            let Some(location) = Location::of_plain_access(self.scope, cursor.function, value) else {
                cursor.keep(value);
                continue;
            };
            let stored = cursor.function.args(value).get(1).copied();
            if stored.is_none() && self.memory.is_invariant(cursor.function, location.base) {
                cursor.function[value].flags |= Flags::INVARIANT;
            }
            match if stored.is_none() { self.available(cursor.function, value, location, here) } else { None } {
                Some(earlier) => {
                    let earlier = cursor.reinterpret(earlier, inst.ty);
                    cursor.function.replace(value, earlier);
                    self.has_replaced = true;
                    self.is_derived.extend((!inst.ty.is_float()).then_some(value));
                    self.matters |=
                        cursor.function.op(earlier).is_constant() || location.align_in_slot(cursor.function).is_some();
                }
                None => {
                    self.latest.insert((location.base, location.offset), (stored.unwrap_or(value), here));
                    cursor.keep(value);
                }
            }
        }
        self.matters |= function[block].exit.value.is_some_and(|value| self.is_derived.contains(value));
        function.resolve_exit(block);
    }

    fn follow(&mut self, function: &Function, value: Value) {
        let ty = function.ty(value);
        if !ty.is_float() && function.args(value).iter().any(|&arg| self.is_derived.contains(arg)) {
            self.is_derived.insert(value);
            self.matters |= ty.is_pointer()
                || self.is_derived.contains(function.args(value)[0])
                    && function.ty(function.args(value)[0]).is_pointer();
        }
    }

    fn available(&self, function: &Function, load: Value, location: Location, here: Point) -> Option<Value> {
        let &(earlier, there) = self.latest.get(&(location.base, location.offset))?;
        let fits = function.ty(earlier).total_bits() == function.ty(load).total_bits()
            && self.dominators.dominates(there.block, here.block);
        let is_invariant = function[load].flags.contains(Flags::INVARIANT);
        (fits && (is_invariant || self.is_unchanged(function, location, there, here))).then_some(earlier)
    }

    /// Looks at every write on a path from `from` to `to`, of which the first dominates the second.
    fn is_unchanged(&self, function: &Function, location: Location, from: Point, to: Point) -> bool {
        let mut budget = SEARCH_BUDGET;
        let mut are_harmless = |writes: &[Value]| {
            budget = budget.saturating_sub(writes.len() + BLOCK_COST);
            budget > 0 && writes.iter().all(|&write| !self.memory.touches(function, write, Effects::WRITES, location))
        };
        if from.block == to.block {
            return are_harmless(&self.writes[to.block][from.writes..to.writes]);
        }
        if !are_harmless(&self.writes[to.block][..to.writes]) || !are_harmless(&self.writes[from.block][from.writes..])
        {
            return false;
        }
        let mut between = SmallVec::<[Block; 16]>::new();
        let mut next = Some(to.block);
        let mut done = 0;
        while let Some(block) = next {
            for edge in self.cfg.incoming(block) {
                if edge.from != from.block && !between.contains(&edge.from) {
                    between.push(edge.from);
                    if !are_harmless(&self.writes[edge.from]) {
                        return false;
                    }
                }
            }
            (next, done) = (between.get(done).copied(), done + 1);
        }
        true
    }
}

/// A store is dead if a later one in its block covers it before anything could look, or if nothing ever looks.
fn remove_dead_stores(scope: &Scope, function: &mut Function, memory: &Memory, block: Block) -> bool {
    let mut insts = std::mem::take(&mut function[block].insts);
    let mut later = SmallVec::<[Location; 8]>::new();
    let before = insts.len();
    insts.reverse();
    insts.retain(|&value| {
        let op = function.op(value);
        let effects = function[value].effects();
        let is_write = matches!(op, Op::Store(_) | Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_))
            && !effects.contains(Effects::SIDE_EFFECT);
        if is_write && memory.is_never_read(function.args(value)[0]) {
            return false;
        }
        match Location::of_plain_access(scope, function, value).filter(|_| is_write) {
            Some(location) if later.iter().any(|later| later.covers(location)) => return false,
            Some(location) if later.len() < MAX_LATER_STORES => later.push(location),
            Some(_) => {}
            None if effects.contains(Effects::SIDE_EFFECT) => later.clear(),
            None if effects.contains(Effects::READS) => {
                later.retain(|location| !memory.touches(function, value, Effects::READS, *location))
            }
            None => {}
        }
        true
    });
    insts.reverse();
    function[block].insts = insts;
    function[block].insts.len() < before
}
