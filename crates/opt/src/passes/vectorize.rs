//! Neighbouring loads or stores become one wide access, where their alignment allows it.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, Block, Build, Effects, Flags, Function, Op, Type, Value, Values, Vendor};

use crate::cursor::Cursor;
use crate::known::KnownValues;
use crate::location::Location;
use crate::memory::Memory;
use crate::pass::{Pass, Scope};

pub const VECTORIZE: Pass = Pass { name: "vectorize", level: 1, run };

/// The most other accesses that one is moved past.
const MAX_DISTANCE: usize = 256;

/// Loads and stores are merged in separate rounds, since each move is checked against where the other accesses stand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Merged loads stand where the first of them stood.
    Loads,
    /// Merged stores stand where the last of them stood.
    Stores,
}

/// One plain access. Those that may be merged sort next to each other, by offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// Counts the barriers and calls before it, which nothing moves past.
    stretch: u32,
    base: Value,
    /// The size of the lanes that it would take in the wide access.
    lane: u64,
    offset: i64,
    size: u64,
    /// Among the block's instructions that touch memory.
    position: usize,
    value: Value,
    align: Align,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    let mut analyses = None;
    let mut changed = false;
    for (&block, kind) in cfg.order.iter().flat_map(|block| [(block, Kind::Loads), (block, Kind::Stores)]) {
        let (accesses, candidates) = candidates(scope, function, block, kind);
        let is_neighbour = |pair: &[Candidate]| {
            pair[0].base == pair[1].base && pair[0].offset.wrapping_add(pair[0].size as i64) == pair[1].offset
        };
        if !candidates.windows(2).any(is_neighbour) {
            continue;
        }
        let (known, memory) = &*analyses
            .get_or_insert_with(|| (KnownValues::new(scope, function, &cfg), Memory::new(scope, function, &cfg)));
        let planner = Planner { scope, function, known, memory, accesses, kind };
        let families = candidates.chunk_by(|a, b| (a.stretch, a.base, a.lane) == (b.stretch, b.base, b.lane));
        let groups: Vec<_> = families.flat_map(|family| planner.groups(family)).collect();
        changed |= !groups.is_empty();
        merge(function, block, &groups, kind);
    }
    if changed {
        function.resolve_aliases();
    }
    changed
}

/// The instructions that touch memory, and the loads or the stores among them that could be merged.
fn candidates(scope: &Scope, function: &Function, block: Block, kind: Kind) -> (Vec<Value>, Vec<Candidate>) {
    let mut accesses = Vec::new();
    let mut candidates = Vec::new();
    let mut stretch = 0;
    let is_in_words = scope.context.target().vendor == Vendor::Amd;
    for &value in &function[block].insts {
        let op = function.op(value);
        let effects = function[value].effects();
        if !effects.intersects(Effects::READS | Effects::WRITES) && !matches!(op, Op::Asm(..)) {
            continue;
        }
        stretch += u32::from(effects.contains(Effects::SIDE_EFFECT) && !effects.contains(Effects::OPERAND_MEMORY));
        let ty = function.accessed_type(value);
        if let ((Op::Load(access), Kind::Loads) | (Op::Store(access), Kind::Stores), 8 | 16 | 32 | 64) =
            ((op, kind), ty.total_bits())
            && let Some(Location { base, offset, size: Some(size), .. }) =
                Location::of_plain_access(scope, function, value)
        {
            candidates.push(Candidate {
                stretch,
                base,
                lane: if is_in_words { size.min(4) } else { size },
                size,
                offset,
                position: accesses.len(),
                value,
                align: access.align,
            });
        }
        accesses.push(value);
    }
    candidates.sort_unstable();
    (accesses, candidates)
}

struct Planner<'a> {
    scope: &'a Scope<'a>,
    function: &'a Function,
    known: &'a KnownValues,
    memory: &'a Memory<'a>,
    accesses: Vec<Value>,
    kind: Kind,
}

impl Planner<'_> {
    /// The runs of a family to merge, each with its alignment.
    fn groups<'c>(&self, family: &'c [Candidate]) -> Vec<(&'c [Candidate], Align)> {
        // The best-aligned member tells us about the others, and so does the base.
        let of_base = Align::of(1 << self.known.of(self.scope, self.function, family[0].base).low_zeros().min(8));
        let best = family.iter().max_by_key(|member| member.align).unwrap_or(&family[0]);
        let mut groups = Vec::new();
        let mut rest = family;
        while let Some(first) = rest.first() {
            let align = first
                .align
                .max(of_base.at(first.offset as u64))
                .max(best.align.at(first.offset.wrapping_sub(best.offset) as u64));
            let context = self.scope.context;
            let kind = context.types.memory_kind(self.function.ty(first.base));
            let most = context.target().widest_access_at(kind, align);
            let mut length = 0;
            let adjacent = rest.iter().take_while(|member| {
                length += member.size;
                length <= most
                    && member.offset.wrapping_add(member.size as i64) == first.offset.wrapping_add(length as i64)
            });
            // Three words are one access too, where any alignment will do.
            let has_instruction = |bytes: u64| bytes.is_power_of_two() || bytes == 12 && most > align.bytes();
            let mut runs = (2..=adjacent.count()).rev().map(|count| &rest[..count]);
            let run = runs.find(|run| has_instruction(bytes_in(run)) && self.can_gather(run));
            groups.extend(run.map(|run| (run, align)));
            rest = &rest[run.map_or(1, <[_]>::len)..];
        }
        groups
    }

    fn can_gather(&self, run: &[Candidate]) -> bool {
        let meeting = anchor(run, self.kind).position;
        run.iter().all(|member| {
            let (passed, how) = match self.kind {
                Kind::Loads => (&self.accesses[meeting..member.position], Effects::WRITES),
                Kind::Stores => (&self.accesses[member.position + 1..=meeting], Effects::READS | Effects::WRITES),
            };
            let Some(location) = Location::of_plain_access(self.scope, self.function, member.value) else {
                return false;
            };
            let is_invariant = self.function[member.value].flags.contains(Flags::INVARIANT);
            passed.len() <= MAX_DISTANCE
                && (is_invariant
                    || passed.iter().all(|&other| !self.memory.touches(self.function, other, how, location)))
        })
    }
}

fn bytes_in(run: &[Candidate]) -> u64 {
    run.iter().map(|member| member.size).sum()
}

/// The access at whose position the merged one will stand.
fn anchor(run: &[Candidate], kind: Kind) -> &Candidate {
    let found = match kind {
        Kind::Loads => run.iter().min_by_key(|member| member.position),
        Kind::Stores => run.iter().max_by_key(|member| member.position),
    };
    found.unwrap_or(&run[0])
}

fn merge(function: &mut Function, block: Block, groups: &[(&[Candidate], Align)], kind: Kind) {
    let group_of: FxHashMap<Value, usize> = groups
        .iter()
        .enumerate()
        .flat_map(|(index, (run, _))| run.iter().map(move |member| (member.value, index)))
        .collect();
    let mut cursor = Cursor::new(function);
    for value in cursor.open(block) {
        let Some((run, align)) = group_of.get(&value).map(|&index| groups[index]) else {
            cursor.keep(value);
            continue;
        };
        if anchor(run, kind).value != value {
            continue;
        }
        cursor.visit(value);
        let pointer = cursor.offset(run[0].base, run[0].offset);
        let lane = Type::int(8 * run[0].lane as u32);
        let vector = lane.vector((bytes_in(run) / run[0].lane) as u32);
        if kind == Kind::Stores {
            let mut lanes = Values::new();
            for member in run {
                let stored = cursor.function.args(member.value)[1];
                if member.size == member.lane {
                    lanes.push(cursor.reinterpret(stored, lane));
                } else {
                    let halves = cursor.reinterpret(stored, lane.vector(2));
                    lanes.extend([0, 1].map(|half| cursor.lane(halves, half)));
                }
            }
            let whole = cursor.make(Op::Build, vector, &lanes);
            cursor.store(pointer, whole, align, Flags::empty());
            continue;
        }
        let flags = run.iter().fold(Flags::INVARIANT, |flags, member| flags & cursor.function[member.value].flags);
        let whole = cursor.load(vector, pointer, align, flags);
        for member in run {
            let first = (member.offset.wrapping_sub(run[0].offset) as u64 / member.lane) as u32;
            let mut bits = cursor.lane(whole, first);
            if member.size > member.lane {
                let high = cursor.lane(whole, first + 1);
                bits = cursor.make(Op::Build, lane.vector(2), &[bits, high]);
            }
            let loaded = cursor.reinterpret(bits, cursor.ty(member.value));
            cursor.function.replace(member.value, loaded);
        }
    }
}
