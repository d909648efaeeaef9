//! Where each word of a bank's virtual registers is live.
//!
//! Each instruction has four slots: its sources are read in the first, a call overwrites registers in the second, and its
//! results are written in the third.

use smallvec::SmallVec;

use crate::mir::{Bank, Function};

pub const SLOTS: u32 = 4;
const NONE: u32 = u32::MAX;
/// This bounds the time. Once it is spent, a word that spans more than a few blocks is taken to be live in all of them.
const VISITS_FOR_EACH_BLOCK: usize = 256;
const FEW_BLOCKS: u32 = 32;

/// From `start` to just before `end`.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    /// Two words with the same one hold the same bits, and may share a register.
    pub value: u32,
}

pub struct Liveness {
    /// The first slot of each block, and then the end.
    pub block_starts: Vec<u32>,
    segments: Vec<Segment>,
    /// Where those of each word start.
    starts: Vec<u32>,
    pub def_counts: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Event {
    slot: u32,
    block: u32,
    /// For a definition: the word that it copies, or else its own.
    source: u32,
    /// The slot after the last that it needs its register in.
    end: u32,
}

impl Event {
    fn is_def(&self) -> bool {
        self.source != NONE
    }
}

/// All that is known of one block for the word at hand. A field holds that word's number where it is true.
#[derive(Clone, Copy)]
struct Marks {
    live_in: u32,
    live_out: u32,
    defines: u32,
    is_listed: u32,
}

impl Liveness {
    pub fn new(function: &Function, bank: Bank) -> Liveness {
        let mut block_starts = vec![0];
        let mut predecessors: Vec<SmallVec<[u32; 2]>> = vec![SmallVec::new(); function.blocks.len()];
        for (index, block) in (0..).zip(&function.blocks) {
            // An empty block has room too.
            block_starts.push(block_starts[index as usize] + SLOTS * (block.insts.len() as u32 + 1));
            let mut note = |next: u32| predecessors[next as usize].push(index);
            match bank {
                Bank::Scalar => block.linear_successors(index).for_each(&mut note),
                Bank::Vector => block.logical_successors.iter().copied().for_each(&mut note),
            }
        }
        let (events, event_starts, def_counts) = events(function, bank, &block_starts);
        let mut liveness =
            Liveness { block_starts, segments: Vec::new(), starts: Vec::with_capacity(event_starts.len()), def_counts };
        let mut values: Vec<u32> = (0..function.units).collect();
        let mut copies: Vec<(u32, usize, u32)> = Vec::new();
        for (unit, range) in event_starts.windows(2).enumerate().filter(|(unit, _)| liveness.def_counts[*unit] == 1) {
            let def = events[range[0] as usize..range[1] as usize].iter().find(|event| event.is_def());
            copies.extend(
                def.filter(|def| def.source != unit as u32 && liveness.def_counts[def.source as usize] == 1)
                    .map(|def| (def.slot, unit, def.source)),
            );
        }
        copies.sort_unstable();
        copies.into_iter().for_each(|(_, unit, source)| values[unit] = values[source as usize]);

        let mut marks =
            vec![Marks { live_in: NONE, live_out: NONE, defines: NONE, is_listed: NONE }; function.blocks.len()];
        let mut blocks = Vec::new();
        // For each block, the last that leads back to it.
        let loop_ends: Vec<u32> = predecessors.iter().map(|before| before.iter().copied().max().unwrap_or(0)).collect();
        let most_visits = VISITS_FOR_EACH_BLOCK * (function.blocks.len() + 1000);
        let mut visits = 0;
        for (unit, range) in (0..).zip(event_starts.windows(2)) {
            liveness.starts.push(liveness.segments.len() as u32);
            let events = &events[range[0] as usize..range[1] as usize];
            match (liveness.def_counts[unit as usize], events) {
                (0, _) | (_, []) => {}
                (1, [first, .., last] | [first @ last]) if first.is_def() && first.block == last.block => {
                    liveness.segments.push(Segment {
                        start: first.slot,
                        end: last.end.max(first.end),
                        value: values[unit as usize],
                    });
                }
                (_, [first, .., last]) if visits > most_visits && last.block - first.block > FEW_BLOCKS => {
                    let loops = loop_ends[first.block as usize + 1..=last.block as usize].iter().copied();
                    let end = liveness.block_starts[loops.fold(last.block, u32::max) as usize + 1];
                    liveness.segments.push(Segment { start: first.slot, end, value: values[unit as usize] });
                }
                _ => {
                    spread_out(unit, events, &predecessors, &mut marks, &mut blocks);
                    visits += blocks.len();
                    liveness.add_segments(unit, events, &marks, &blocks, &values);
                }
            }
        }
        liveness.starts.push(liveness.segments.len() as u32);
        liveness
    }

    /// In order.
    #[inline]
    pub fn of(&self, unit: usize) -> &[Segment] {
        &self.segments[self.starts[unit] as usize..self.starts[unit + 1] as usize]
    }

    pub fn all(&self) -> &[Segment] {
        &self.segments
    }

    pub fn end(&self) -> u32 {
        self.block_starts[self.block_starts.len() - 1]
    }

    fn add_segments(&mut self, unit: u32, mut events: &[Event], marks: &[Marks], blocks: &[u32], values: &[u32]) {
        let own = values[unit as usize];
        let first = self.segments.len();
        let add = |segments: &mut Vec<Segment>, new: Segment| match segments[first..].last_mut() {
            Some(last) if last.value == new.value && last.end >= new.start => last.end = last.end.max(new.end),
            _ => segments.push(new),
        };
        for &block in blocks {
            let start = self.block_starts[block as usize];
            let mut open = (marks[block as usize].live_in == unit).then_some(Segment { start, end: start, value: own });
            while let Some(event) = events.first().filter(|event| event.block == block) {
                events = &events[1..];
                if event.is_def() {
                    let value =
                        if self.def_counts[event.source as usize] == 1 { values[event.source as usize] } else { own };
                    if let Some(ended) = open.replace(Segment { start: event.slot, end: event.end, value }) {
                        add(&mut self.segments, ended);
                    }
                } else if let Some(open) = &mut open {
                    open.end = event.end;
                }
            }
            if let Some(mut open) = open {
                if marks[block as usize].live_out == unit {
                    open.end = self.block_starts[block as usize + 1];
                }
                add(&mut self.segments, open);
            }
        }
    }
}

/// The uses and definitions of all words, where those of each start, and how often each is defined.
fn events(function: &Function, bank: Bank, block_starts: &[u32]) -> (Vec<Event>, Vec<u32>, Vec<u8>) {
    let mut unsorted: Vec<(u32, Event)> = Vec::with_capacity(2 * function.units as usize);
    let mut starts = vec![0_u32; function.units as usize + 2];
    let mut def_counts = vec![0_u8; function.units as usize];
    for (block, data) in (0..).zip(&function.blocks) {
        for (inst, slot) in data.insts.iter().zip((block_starts[block as usize]..).step_by(SLOTS as usize)) {
            for regs in inst.uses().filter(|regs| function.info(*regs).bank == bank) {
                // A result that is written early may still take the registers of its own tied source.
                let end = slot + if inst.writes_early && inst.tied().all(|(_, source)| source != regs) { 3 } else { 1 };
                unsorted.extend(
                    function.units_of(regs).map(|unit| (unit as u32, Event { slot, block, source: NONE, end })),
                );
            }
            let copied = inst.as_copy().map(|(_, from)| from).filter(|from| function.info(*from).bank == bank);
            for regs in inst.defs().filter(|regs| function.info(*regs).bank == bank) {
                for (index, unit) in function.units_of(regs).enumerate() {
                    let source = copied.map_or(unit, |from| function.units_of(from).start + index) as u32;
                    unsorted.push((unit as u32, Event { slot: slot + 2, block, source, end: slot + 3 }));
                    def_counts[unit] = def_counts[unit].saturating_add(1);
                }
            }
        }
    }
    unsorted.iter().for_each(|(unit, _)| starts[*unit as usize + 2] += 1);
    for unit in 2..starts.len() {
        starts[unit] += starts[unit - 1];
    }
    let mut events = vec![Event::default(); unsorted.len()];
    for (unit, event) in unsorted {
        events[starts[unit as usize + 1] as usize] = event;
        starts[unit as usize + 1] += 1;
    }
    starts.pop();
    (events, starts, def_counts)
}

/// Marks the blocks that a word is live in, and lists them in order. A wave may come to a use with no lanes, and without
/// having run the definition, so nothing is live before the first one.
fn spread_out(
    unit: u32,
    events: &[Event],
    predecessors: &[SmallVec<[u32; 2]>],
    marks: &mut [Marks],
    blocks: &mut Vec<u32>,
) {
    let first_def = events.iter().find(|event| event.is_def()).map_or(0, |event| event.block);
    let mut pending: SmallVec<[u32; 16]> = SmallVec::new();
    blocks.clear();
    for event in events {
        let own = &mut marks[event.block as usize];
        if std::mem::replace(&mut own.is_listed, unit) != unit {
            blocks.push(event.block);
            if !event.is_def() {
                own.live_in = unit;
                pending.push(event.block);
            }
        }
        if event.is_def() {
            own.defines = unit;
        }
    }
    while let Some(block) = pending.pop() {
        for &before in predecessors[block as usize].iter().filter(|before| **before >= first_def) {
            let theirs = &mut marks[before as usize];
            theirs.live_out = unit;
            if std::mem::replace(&mut theirs.is_listed, unit) != unit {
                blocks.push(before);
            }
            if theirs.defines != unit && std::mem::replace(&mut theirs.live_in, unit) != unit {
                pending.push(before);
            }
        }
    }
    blocks.sort_unstable();
}
