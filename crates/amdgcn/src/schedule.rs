//! Issues loads early.
//!
//! Instructions keep their order, except that before the wave would first wait for a load, later loads are pulled
//! forward with what their addresses need, and then other work. That stops where it would take too many registers.

use smallvec::SmallVec;

use crate::Processor;
use crate::allocate::Budget;
use crate::allocate::live::{Liveness, SLOTS};
use crate::mir::{Bank, Class, Function, Inst, Memory, Opcode};

/// How many nodes ahead a load is looked for.
const WINDOW: usize = 384;
/// The most nodes that are pulled forward for one load.
const LONGEST_SLICE: usize = 48;
/// After so many loads that cannot move, the rest are not tried.
const MAX_FAILURES: usize = 6;
/// How many words of scalar loads may be pulled forward at a time.
const MAX_SCALAR_WORDS: u32 = 32;
const NONE: u32 = u32::MAX;

/// An instruction, with those that are glued to it.
struct Node {
    first: u32,
    count: u32,
    class: Class,
    /// Whether nothing else writes its results.
    is_movable: bool,
    sources: SmallVec<[u32; 4]>,
    /// The last node that it may not pass, besides its sources.
    blocker: u32,
    is_done: bool,
    /// When its results are there, if it is a load or copies one.
    ready: u32,
}

/// In the time of one instruction.
fn latency(class: Class) -> u32 {
    match class {
        Class::Load(Memory::Lds | Memory::Lanes | Memory::Scalar | Memory::Constant { is_scalar: true }) => 16,
        Class::Load(_) => 100,
        _ => 0,
    }
}

pub fn schedule(function: &mut Function, processor: &Processor, budget: Budget) {
    if !function.blocks.iter().flat_map(|block| &block.insts).any(|inst| latency(inst.class) > 0) {
        return;
    }
    let liveness = Liveness::new(function, Bank::Vector);
    let pressure = pressure(&liveness);
    let peak = pressure.iter().copied().max().unwrap_or(0) as u32;
    let most = u32::from(budget.vectors + budget.accumulators);
    // A few are lost between tuples.
    let same_occupancy = processor.registers_for(processor.waves_with(peak + 2)).min(most).saturating_sub(4);
    let limit = (peak + peak / 2 + 6).min(same_occupancy).max(peak.min(most.saturating_sub(8)));

    let mut def_counts = vec![0_u8; function.units as usize];
    for unit in function
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .flat_map(Inst::defs)
        .flat_map(|regs| function.units_of(regs))
    {
        def_counts[unit] = def_counts[unit].saturating_add(1);
    }
    let mut last_defs = vec![NONE; def_counts.len()];
    let mut remaining = vec![0; def_counts.len()];
    for index in 0..function.blocks.len() {
        let insts = std::mem::take(&mut function.blocks[index].insts);
        if !insts.iter().any(|inst| latency(inst.class) > 0) {
            function.blocks[index].insts = insts;
            continue;
        }
        let nodes = nodes(function, &insts, &def_counts, &mut last_defs);
        let first = (liveness.block_starts[index] / SLOTS) as usize;
        let pressure = nodes
            .iter()
            .map(|node| {
                pressure[first + node.first as usize..][..node.count as usize].iter().copied().max().unwrap_or(0)
            })
            .collect();
        insts
            .iter()
            .flat_map(Inst::uses)
            .flat_map(|regs| function.units_of(regs))
            .for_each(|unit| remaining[unit] += 1);
        let scheduler = Scheduler {
            function,
            liveness: &liveness,
            insts: &insts,
            block_end: liveness.block_starts[index + 1],
            loads: (0..nodes.len()).filter(|node| latency(nodes[*node].class) > 0).collect(),
            nodes,
            pressure,
            limit: limit as i32,
            remaining: &mut remaining,
            order: Vec::with_capacity(insts.len()),
            cursor: 0,
            now: 0,
        };
        let order = scheduler.run();
        let mut insts: Vec<Option<Inst>> = insts.into_iter().map(Some).collect();
        function.blocks[index].insts = order.into_iter().filter_map(|inst| insts[inst as usize].take()).collect();
    }
}

/// How many vector registers are live as each instruction writes its results.
fn pressure(liveness: &Liveness) -> Vec<i32> {
    let mut changes = vec![0; (liveness.end() / SLOTS) as usize + 1];
    // Words with one value come to share a register.
    let mut segments = liveness.all().to_vec();
    segments.sort_unstable_by_key(|segment| (segment.value, segment.start));
    for same in segments.chunk_by(|a, b| a.value == b.value) {
        let mut covered = 0;
        for segment in same {
            let [start, end] = [segment.start / SLOTS, (segment.end + 1) / SLOTS].map(|at| at.max(covered));
            changes[start as usize] += 1;
            changes[end as usize] -= 1;
            covered = end;
        }
    }
    changes.into_iter().scan(0, |sum, change| Some(*sum + change).inspect(|total| *sum = *total)).collect()
}

fn nodes(function: &Function, insts: &[Inst], def_counts: &[u8], last_defs: &mut [u32]) -> Vec<Node> {
    let mut nodes: Vec<Node> = Vec::with_capacity(insts.len());
    let [mut boundary, mut ordered, mut global, mut lds, mut scratch] = [NONE; 5];
    let mut first = 0;
    for group in insts.chunk_by(|_, next| next.is_glued) {
        let own = nodes.len() as u32;
        let class = match group {
            [only] => only.class,
            _ if group.iter().any(|inst| inst.class == Class::Boundary) => Class::Boundary,
            _ if group.iter().all(|inst| matches!(inst.class, Class::Salu | Class::Valu)) => Class::Salu,
            _ => Class::Ordered,
        };
        let mut node = Node {
            first,
            count: group.len() as u32,
            class,
            is_movable: group.iter().all(Inst::is_pure),
            sources: SmallVec::new(),
            blocker: boundary,
            is_done: false,
            ready: 0,
        };
        for inst in group {
            for def in inst.uses().flat_map(|regs| function.units_of(regs)).map(|unit| last_defs[unit]) {
                if def < own && !node.sources.contains(&def) {
                    node.sources.push(def);
                }
            }
            for regs in inst.defs() {
                node.is_movable &=
                    function.info(regs).fixed.is_none() && function.units_of(regs).all(|unit| def_counts[unit] == 1);
                function.units_of(regs).for_each(|unit| last_defs[unit] = own);
            }
        }
        let latest =
            |candidates: &[u32]| candidates.iter().map(|node| node.wrapping_add(1)).max().unwrap_or(0).wrapping_sub(1);
        match class {
            Class::Boundary => [boundary, ordered] = [own; 2],
            Class::Ordered => ordered = own,
            Class::Store(Memory::Lds) => lds = own,
            Class::Store(Memory::Scratch) => scratch = own,
            Class::Store(Memory::Flat) => [global, lds, scratch] = [own; 3],
            Class::Store(_) => global = own,
            Class::Load(Memory::Global) => node.blocker = latest(&[ordered, global]),
            Class::Load(Memory::Lds) => node.blocker = latest(&[ordered, lds]),
            Class::Load(Memory::Scratch) => node.blocker = latest(&[ordered, scratch]),
            Class::Load(Memory::Flat) => node.blocker = latest(&[ordered, global, lds, scratch]),
            _ => {}
        }
        first += node.count;
        nodes.push(node);
    }
    insts.iter().flat_map(Inst::defs).flat_map(|regs| function.units_of(regs)).for_each(|unit| last_defs[unit] = NONE);
    nodes
}

struct Scheduler<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    insts: &'a [Inst],
    block_end: u32,
    nodes: Vec<Node>,
    loads: Vec<usize>,
    /// At each node that has not been issued.
    pressure: Vec<i32>,
    limit: i32,
    /// For each word, how many of its uses in the block have not been issued.
    remaining: &'a mut [u32],
    order: Vec<u32>,
    /// The first node that has not been issued.
    cursor: usize,
    now: u32,
}

impl Scheduler<'_> {
    fn run(mut self) -> Vec<u32> {
        while let Some(node) = self.nodes.get(self.cursor) {
            if !node.is_done {
                let ready = self.ready(self.cursor);
                let follows_stop =
                    self.cursor == 0 || matches!(self.nodes[self.cursor - 1].class, Class::Boundary | Class::Ordered);
                let stalls = ready > self.now && !self.is_copy(self.cursor);
                if stalls || follows_stop {
                    self.pull_loads();
                }
                if stalls {
                    self.pull_work(ready);
                }
                if !self.nodes[self.cursor].is_done {
                    self.issue(self.cursor);
                }
            }
            self.cursor += 1;
        }
        self.order
    }

    fn ready(&self, node: usize) -> u32 {
        self.nodes[node].sources.iter().map(|source| self.nodes[*source as usize].ready).max().unwrap_or(0)
    }

    /// Most come to nothing.
    fn is_copy(&self, node: usize) -> bool {
        let inst = &self.insts[self.nodes[node].first as usize];
        inst.opcode == Opcode::Copy
            && inst.as_copy().is_some_and(|(to, from)| self.function.info(to).bank == self.function.info(from).bank)
    }

    fn insts_of(&self, node: usize) -> std::ops::Range<usize> {
        let Node { first, count, .. } = self.nodes[node];
        first as usize..(first + count) as usize
    }

    fn issue(&mut self, node: usize) {
        let range = self.insts_of(node);
        self.insts[range.clone()]
            .iter()
            .flat_map(Inst::uses)
            .flat_map(|regs| self.function.units_of(regs))
            .for_each(|unit| self.remaining[unit] -= 1);
        self.order.extend(range.clone().map(|inst| inst as u32));
        let ready = self.ready(node);
        if self.is_copy(node) {
            self.nodes[node].ready = ready;
        } else {
            self.now = self.now.max(ready) + range.len() as u32;
            self.nodes[node].ready = self.now + latency(self.nodes[node].class);
        }
        self.nodes[node].is_done = true;
    }

    fn pull_loads(&mut self) {
        let mut failures = 0;
        let mut scalar_words = 0;
        for at in self.loads.partition_point(|load| *load < self.cursor)..self.loads.len() {
            let load = self.loads[at];
            if load > self.cursor + WINDOW || failures == MAX_FAILURES {
                break;
            } else if self.nodes[load].is_done {
                continue;
            }
            let scalars = self.insts[self.nodes[load].first as usize]
                .defs()
                .filter(|regs| self.function.info(*regs).bank == Bank::Scalar);
            scalar_words += scalars.map(|regs| u32::from(regs.count)).sum::<u32>();
            let is_pulled =
                scalar_words <= MAX_SCALAR_WORDS && self.slice(load).is_some_and(|slice| self.pull(&slice, self.limit));
            failures += usize::from(!is_pulled);
        }
    }

    /// Fills the time until `ready` with what takes no more registers than it frees.
    fn pull_work(&mut self, ready: u32) {
        let end = self.nodes.len().min(self.cursor + 32);
        for node in self.cursor + 1..end {
            let Node { class, is_done, .. } = self.nodes[node];
            if self.now >= ready || class == Class::Boundary {
                break;
            }
            let has_sources = self.nodes[node].sources.iter().all(|source| self.nodes[*source as usize].is_done);
            if !is_done
                && has_sources
                && matches!(class, Class::Salu | Class::Valu | Class::Matrix)
                && self.may_issue(node)
                && !self.is_copy(node)
            {
                self.pull(&[node], self.limit - 4);
            }
        }
    }

    fn may_issue(&self, node: usize) -> bool {
        let Node { is_movable, blocker, .. } = self.nodes[node];
        is_movable
            && (blocker == NONE || self.nodes[blocker as usize].is_done)
            && (self.is_copy(node) || self.ready(node) <= self.now + 16 * u32::from(self.is_scalar_fed(node)))
    }

    /// Whether all that it waits for comes from the scalar cache. Such a wait is short, and lets longer ones overlap.
    fn is_scalar_fed(&self, node: usize) -> bool {
        let is_scalar =
            |source: &Node| matches!(source.class, Class::Load(Memory::Scalar | Memory::Constant { is_scalar: true }));
        self.nodes[node]
            .sources
            .iter()
            .map(|source| &self.nodes[*source as usize])
            .all(|source| source.ready <= self.now || is_scalar(source))
            && self.ready(self.cursor) > self.now + 16
    }

    /// A load, and in order before it what it still needs.
    fn slice(&self, load: usize) -> Option<SmallVec<[usize; 8]>> {
        let mut slice: SmallVec<[usize; 8]> = SmallVec::from_elem(load, 1);
        let mut next = 0;
        while let Some(&node) = slice.get(next) {
            (self.may_issue(node)
                && slice.len() <= LONGEST_SLICE
                && (node == load || latency(self.nodes[node].class) == 0))
                .then_some(())?;
            for source in self.nodes[node].sources.iter().map(|source| *source as usize) {
                if !self.nodes[source].is_done && !slice.contains(&source) {
                    slice.push(source);
                }
            }
            next += 1;
        }
        slice.sort_unstable();
        Some(slice)
    }

    /// Issues some nodes now, unless that raises the pressure above the limit at any that they pass.
    fn pull(&mut self, slice: &[usize], limit: i32) -> bool {
        let function = self.function;
        let is_vector = |regs: &crate::mir::Regs| function.info(*regs).bank == Bank::Vector;
        let mut growths: SmallVec<[i32; 8]> = SmallVec::new();
        let mut taken: SmallVec<[usize; 16]> = SmallVec::new();
        for &node in slice {
            let mut growth = 0;
            for inst in &self.insts[self.insts_of(node)] {
                growth += inst.defs().filter(is_vector).map(|regs| i32::from(regs.count)).sum::<i32>();
                for unit in inst.uses().filter(is_vector).flat_map(|regs| function.units_of(regs)) {
                    taken.push(unit);
                    self.remaining[unit] -= 1;
                    let segments = self.liveness.of(unit);
                    let lives_on = || {
                        segments
                            .get(segments.partition_point(|it| it.end < self.block_end))
                            .is_some_and(|it| it.start < self.block_end)
                    };
                    growth -= i32::from(self.remaining[unit] == 0 && !segments.is_empty() && !lives_on());
                }
            }
            growths.push(growth);
        }
        taken.into_iter().for_each(|unit| self.remaining[unit] += 1);
        // Each stretch between two of them is passed by all the later ones.
        let mut stretches: SmallVec<[(std::ops::Range<usize>, i32); 8]> = SmallVec::new();
        let mut extra: i32 = growths.iter().sum();
        let mut from = self.cursor;
        for (&node, growth) in slice.iter().zip(growths) {
            if extra > 0
                && (from..node).any(|passed| !self.nodes[passed].is_done && self.pressure[passed] + extra > limit)
            {
                return false;
            }
            stretches.push((from..node, extra));
            extra -= growth;
            from = node;
        }
        stretches
            .into_iter()
            .for_each(|(range, extra)| self.pressure[range].iter_mut().for_each(|pressure| *pressure += extra));
        slice.iter().for_each(|node| self.issue(*node));
        true
    }
}
