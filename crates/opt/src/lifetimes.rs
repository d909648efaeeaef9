//! The input's word on where the life of each stack slot starts and ends, for the passes that make instructions of it.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::{Block, Cfg, EntitySet, Function, Lifetime, Op, Value};

/// The instruction that some markers follow, or the block that they start.
pub type Anchor = Result<Value, Block>;

pub struct Lifetimes {
    following: FxHashMap<Anchor, SmallVec<[Lifetime; 2]>>,
    started: FxHashSet<Value>,
}

impl Lifetimes {
    /// Takes the markers of the slots that are wanted. If a marker's instruction has been removed, all markers of that slot
    /// are dropped.
    pub fn take(function: &mut Function, cfg: &Cfg, is_wanted: impl Fn(&Function, Value) -> bool) -> Lifetimes {
        let mut markers = std::mem::take(&mut function.lifetimes);
        for marker in &mut markers {
            marker.pointer = function.resolve(marker.pointer);
            if matches!(function.op(marker.pointer), Op::SpaceCast | Op::Bitcast) {
                marker.pointer = function.resolve(function.args(marker.pointer)[0]);
            }
        }
        // An old LLVM may mark one slot or another, through a phi or a select.
        let is_choice = |marker: &Lifetime| {
            matches!(function.op(marker.pointer), Op::Select | Op::Param)
                && !function.params().contains(&marker.pointer)
        };
        let has_choice = markers.iter().any(is_choice);
        markers.retain(|marker| !has_choice && cfg.is_reachable(marker.block) && is_wanted(function, marker.pointer));
        let mut placed = EntitySet::new();
        placed.extend(function.insts());
        let is_lost = |marker: &&Lifetime| marker.after.is_some_and(|after| !placed.contains(after));
        let doubtful: FxHashSet<Value> = markers.iter().filter(is_lost).map(|marker| marker.pointer).collect();
        let mut lifetimes = Lifetimes { following: FxHashMap::default(), started: FxHashSet::default() };
        for marker in markers.into_iter().filter(|marker| !doubtful.contains(&marker.pointer)) {
            lifetimes.started.extend(marker.starts.then_some(marker.pointer));
            lifetimes.following.entry(marker.after.ok_or(marker.block)).or_default().push(marker);
        }
        lifetimes
    }

    /// Otherwise its life starts where it is allocated.
    pub fn has_start(&self, slot: Value) -> bool {
        self.started.contains(&slot)
    }

    pub fn following(&self, anchor: Anchor) -> &[Lifetime] {
        self.following.get(&anchor).map_or(&[], |markers| markers)
    }
}

/// That of a stack slot whose size is a constant.
pub fn fixed_size(function: &Function, slot: Value) -> Option<u64> {
    matches!(function.op(slot), Op::Alloca(_)).then(|| function.bits(function.args(slot)[0]))?
}
