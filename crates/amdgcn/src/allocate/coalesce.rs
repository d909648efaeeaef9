//! Gathers virtual registers into bundles that share their place, so that the copies between them go away.

use smallvec::SmallVec;

use super::live::{Liveness, Segment};
use crate::mir::{Bank, Function, Regs, Vreg};

pub type Segments = SmallVec<[Segment; 1]>;

#[derive(Default)]
pub struct Bundle {
    /// Empty once it has gone into another.
    pub words: SmallVec<[Segments; 1]>,
    pub members: SmallVec<[Vreg; 2]>,
    pub align: u8,
    pub fixed: Option<u16>,
    pub is_mask: bool,
    pub is_accumulator: bool,
    pub is_brief: bool,
}

impl Bundle {
    pub fn start(&self) -> u32 {
        self.words.iter().filter_map(|word| word.first()).map(|segment| segment.start).min().unwrap_or(u32::MAX)
    }

    pub fn end(&self) -> u32 {
        self.words.iter().filter_map(|word| word.last()).map(|segment| segment.end).max().unwrap_or(0)
    }

    /// Summed over its words.
    pub fn length(&self) -> u64 {
        self.words.iter().flatten().map(|segment| u64::from(segment.end - segment.start)).sum()
    }
}

pub struct Bundles {
    /// Each has the number of the virtual register that it began as.
    pub all: Vec<Bundle>,
    /// For each virtual register: its bundle, and how far into that it starts.
    pub places: Vec<(u32, u8)>,
    /// The copies that are left, the most frequent first.
    pub copies: Vec<(Regs, Regs)>,
}

impl Bundles {
    pub fn new(function: &Function, bank: Bank, liveness: &Liveness) -> Bundles {
        let bundle = |(index, info): (u32, &crate::mir::VregInfo)| {
            let units = info.first_unit as usize..info.first_unit as usize + usize::from(info.words);
            if info.bank != bank || units.clone().all(|unit| liveness.of(unit).is_empty()) {
                return Bundle::default();
            }
            Bundle {
                words: units.map(|unit| Segments::from_slice(liveness.of(unit))).collect(),
                members: SmallVec::from_elem(Vreg(index), 1),
                align: info.align,
                fixed: info.fixed,
                is_mask: info.is_mask,
                is_accumulator: info.is_accumulator,
                is_brief: info.is_brief,
            }
        };
        let places = (0..function.vregs.len() as u32).map(|index| (index, 0)).collect();
        let mut bundles = Bundles { all: (0..).zip(&function.vregs).map(bundle).collect(), places, copies: Vec::new() };
        let is_here = |(to, from): &(Regs, Regs)| function.info(*to).bank == bank && function.info(*from).bank == bank;
        let mut copies = Vec::new();
        for block in &function.blocks {
            for inst in &block.insts {
                for (result, source) in
                    inst.tied().filter(is_here).filter(|(result, _)| function.info(*result).fixed.is_none())
                {
                    bundles.join(result, source, true);
                }
                copies.extend(inst.as_copy().filter(is_here).map(|copy| (std::cmp::Reverse(block.depth), copy)));
            }
        }
        copies.sort_by_key(|(depth, _)| *depth);
        bundles.copies =
            copies.into_iter().map(|(_, copy)| copy).filter(|(to, from)| !bundles.join(*to, *from, false)).collect();
        // A fused multiply-add into its own addend is shorter, and can be issued with another.
        let sums = function
            .blocks
            .iter()
            .flat_map(|block| &block.insts)
            .filter(|inst| bank == Bank::Vector && inst.operands.len() == 4);
        for inst in sums.filter(|inst| inst.name() == "v_fma_f32") {
            if let Some(both) = inst.operands[0].regs().zip(inst.operands[3].regs()).filter(is_here)
                && [both.0, both.1].iter().any(|regs| bundles.all[bundles.place(*regs).0].words.len() == 1)
            {
                bundles.join(both.0, both.1, false);
            }
        }
        bundles
    }

    /// Its bundle, and the first of its words there.
    #[inline]
    pub fn place(&self, regs: Regs) -> (usize, u8) {
        let (bundle, offset) = self.places[regs.vreg.0 as usize];
        (bundle as usize, offset + regs.first)
    }

    /// A bundle only takes in what fits within it, so that none grows wider than an instruction needs.
    fn join(&mut self, a: Regs, b: Regs, is_tie: bool) -> bool {
        let [a, b] = [a, b].map(|regs| self.place(regs));
        let size = |(bundle, _): (usize, u8)| (self.all[bundle].words.len(), self.all[bundle].members.len());
        let ((host, at), (guest, from)) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        if host == guest {
            return at == from;
        }
        let Ok([wide, narrow]) = self.all.get_disjoint_mut([host, guest]) else { return false };
        let Some(shift) =
            at.checked_sub(from).filter(|shift| usize::from(*shift) + narrow.words.len() <= wide.words.len())
        else {
            return false;
        };
        let is_free = |bundle: &Bundle| bundle.fixed.is_none() && !bundle.is_brief && !bundle.words.is_empty();
        let suits = || {
            is_free(wide)
                && is_free(narrow)
                && wide.is_accumulator == narrow.is_accumulator
                && shift % narrow.align == 0
        };
        let is_apart = || narrow.words.iter().zip(&wide.words[shift.into()..]).all(|(a, b)| may_share(a, b));
        if !(is_tie || suits() && is_apart()) {
            return false;
        }
        let narrow = std::mem::take(narrow);
        for (word, own) in narrow.words.into_iter().zip(&mut wide.words[shift.into()..]) {
            merge(own, word);
        }
        for member in &narrow.members {
            let place = &mut self.places[member.0 as usize];
            *place = (host as u32, place.1 + shift);
        }
        wide.members.extend(narrow.members);
        wide.align = wide.align.max(narrow.align);
        wide.is_mask &= narrow.is_mask;
        wide.is_brief |= narrow.is_brief;
        true
    }
}

fn overlapping(segments: &[Segment], other: &Segment) -> std::ops::Range<usize> {
    let first = segments.partition_point(|segment| segment.end <= other.start);
    first..first + segments[first..].iter().take_while(|segment| segment.start < other.end).count()
}

fn may_share(a: &[Segment], b: &[Segment]) -> bool {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().all(|segment| many[overlapping(many, segment)].iter().all(|other| other.value == segment.value))
}

fn merge(own: &mut Segments, mut other: Segments) {
    if other.len() > own.len() {
        std::mem::swap(own, &mut other);
    }
    for mut segment in other {
        let range = overlapping(own, &segment);
        for covered in own.drain(range.clone()) {
            segment = Segment { start: segment.start.min(covered.start), end: segment.end.max(covered.end), ..segment };
        }
        own.insert(range.start, segment);
    }
}
