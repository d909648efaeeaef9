//! Follows uninitialised values through registers.
//!
//! Compilers load what they may not need, and copy padding, so reading uninitialised memory is no fault in itself. The
//! value is tainted, and the fault is to branch on it, to use it as an address, or to store it to global memory. Where an
//! instruction may keep only the good parts of its operands, its result counts as good.

use rustc_hash::FxHashMap;

use super::{Sanitizer, SiteId};
use crate::ErrorKind;
use crate::access::{Context, Pointer};
use crate::error::{Act, Fault};
use crate::warp::{ALL, LANES, Mask, Predicate, Slot, Warp, first_lane, has, lanes_of, mask_where};

/// Numbers the registers of a whole program, predicates included.
pub type RegisterId = u32;

#[derive(Clone, Copy)]
pub enum Cause {
    Read {
        pointer: Pointer,
        size: u64,
    },
    /// A shuffle from this lane, which took no part.
    Shuffle(usize),
}

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub struct Taint {
    pub cause: Cause,
    pub site: SiteId,
    pub thread: usize,
    /// It may be a struct's padding, which may be copied anywhere.
    pub is_padding: bool,
}

#[derive(Default)]
pub struct Taints {
    /// For each register up to the last that was ever tainted, the lanes in which it is.
    masks: Vec<Mask>,
    details: FxHashMap<(RegisterId, usize), Taint>,
}

impl Taints {
    pub fn clear(&mut self) {
        self.masks.clear();
        self.details.clear();
    }

    #[inline(always)]
    pub fn lanes(&self, register: RegisterId) -> Mask {
        self.masks.get(register as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn clean(&mut self, register: RegisterId, mask: Mask) {
        if let Some(lanes) = self.masks.get_mut(register as usize) {
            *lanes &= !mask;
        }
    }

    pub fn get(&self, register: RegisterId, lane: usize) -> Option<Taint> {
        has(self.lanes(register), lane).then(|| self.details[&(register, lane)])
    }

    pub fn set(&mut self, register: RegisterId, lane: usize, taint: Option<Taint>) {
        let Some(taint) = taint else { return self.clean(register, 1 << lane) };
        self.masks.resize(self.masks.len().max(register as usize + 1), 0);
        self.masks[register as usize] |= 1 << lane;
        self.details.insert((register, lane), taint);
    }
}

/// How the taint of an instruction's sources reaches its results.
#[derive(Clone)]
pub enum Rule {
    /// From any source.
    Compute,
    /// The same, and padding stays padding.
    Move,
    /// Only from all the sources together, since the result has parts of each.
    Pack,
    /// The results are good, or get their taint from elsewhere.
    Ignore,
    /// From the first two sources as the predicate chooses, or from the third.
    Select(Predicate),
    /// From either of two sources, unless the other is good and this predicate of it holds.
    Logic([Predicate; 2]),
    /// From either of two sources, unless the other is good and zero.
    And([Slot; 2]),
    /// Only from an operand whose registers are all tainted in all lanes; these are the lengths of the operands.
    Matrix(Vec<usize>),
}

/// What one instruction does with the values in its registers.
pub struct Flow {
    pub site: SiteId,
    pub rule: Rule,
    /// None stands for a constant.
    pub sources: Vec<Option<RegisterId>>,
    pub results: Vec<RegisterId>,
    /// The registers that have to be good, each with what it is for.
    pub needs: Vec<(RegisterId, &'static str)>,
}

impl Flow {
    /// Holds the taint of the value that a lane offers in a shuffle.
    pub const OFFERED: RegisterId = 0;

    fn taint_of_lane(&self, taints: &Taints, warp: &Warp, lane: usize) -> Option<Taint> {
        let source = |index: usize| taints.get((*self.sources.get(index)?)?, lane);
        let all = || (0..self.sources.len()).map(source);
        let computed = |taint: Taint| Taint { is_padding: false, ..taint };
        let unless_decided = |decides: [bool; 2]| match (source(0), source(1)) {
            (Some(_), None) if decides[1] => None,
            (None, Some(_)) if decides[0] => None,
            (first, second) => first.or(second),
        };
        match &self.rule {
            Rule::Compute => all().flatten().next().map(computed),
            Rule::Move => all().flatten().next(),
            Rule::Pack => all().reduce(|kept, next| next.and(kept))?,
            Rule::Ignore => None,
            Rule::Select(choice) => source(2).map(computed).or(source(usize::from(!has(warp.test(*choice), lane)))),
            Rule::Logic(decides) => unless_decided(decides.map(|decides| has(warp.test(decides), lane))).map(computed),
            Rule::And(values) => unless_decided(values.map(|value| warp.get(value, lane) == 0)),
            Rule::Matrix(lengths) => {
                let mut rest = &self.sources[..];
                let mut operands = lengths.iter().filter_map(|length| rest.split_off(..*length));
                let is_all_bad = |register: &Option<_>| register.is_some_and(|register| taints.lanes(register) == ALL);
                taints.get((*operands.find(|operand| operand.iter().all(is_all_bad))?.first()?)?, lane).map(computed)
            }
        }
    }
}

impl Context<'_> {
    /// Whether any register of the running warp has been tainted.
    #[inline(always)]
    pub fn has_taint(&self) -> bool {
        self.watch.as_ref().is_some_and(|watches| !watches.block.warps[self.warp].taints.masks.is_empty())
    }
}

impl Sanitizer<'_> {
    /// Comes before the instruction.
    pub fn spread(&mut self, flow: &Flow, warp: &Warp, mask: Mask) {
        for &(register, purpose) in &flow.needs {
            let lane = first_lane(self.own().taints.lanes(register) & mask);
            if let Some(taint) = self.own().taints.get(register, lane).filter(|_| has(mask, lane)) {
                self.misuse(flow.site, lane, purpose, taint);
            }
        }
        let taints = &mut self.own().taints;
        let suspects = flow.sources.iter().flatten().fold(0, |lanes, source| lanes | taints.lanes(*source)) & mask;
        let found: Vec<_> = lanes_of(suspects).map(|lane| (lane, flow.taint_of_lane(taints, warp, lane))).collect();
        for &result in &flow.results {
            taints.clean(result, mask);
            found.iter().for_each(|(lane, taint)| taints.set(result, *lane, *taint));
        }
    }

    /// Gives a shuffle's result the taint of what was offered by the lane that `from` names.
    pub fn shuffle(&mut self, warp: &Warp, site: SiteId, from: Slot, result: RegisterId, mask: Mask) {
        let (from, members, first) = (warp.row(from), warp.row(Slot::MEMBERS), self.warp * LANES);
        let taints = &mut self.own().taints;
        let good = warp.live & !taints.lanes(Flow::OFFERED);
        taints.clean(result, mask);
        for lane in lanes_of(mask & !mask_where(|lane| has(members.0[lane] & good, from.0[lane] as usize % LANES))) {
            let from = from.0[lane] as usize;
            let absent = Taint { cause: Cause::Shuffle(from), site, thread: first + lane, is_padding: false };
            let is_present = has(members.0[lane] & warp.live, from);
            taints.set(result, lane, if is_present { taints.get(Flow::OFFERED, from) } else { Some(absent) });
        }
    }

    /// A recursive call has used the same registers, so what they now hold is taken to be good.
    pub fn forget_taints(&mut self, registers: std::ops::Range<RegisterId>, mask: Mask) {
        let taints = &mut self.own().taints;
        (registers.start..registers.end.min(taints.masks.len() as u32))
            .for_each(|register| taints.clean(register, mask));
    }

    /// `purpose` says what the lane does, as in "branches on".
    #[cold]
    pub(super) fn misuse(&mut self, site: SiteId, lane: usize, purpose: &str, taint: Taint) {
        if self.grid.uninitialised.is_some() {
            return;
        }
        let (block, origin) = (self.block.order.block, self.site(taint.site).origin);
        let (fault, deed) = match taint.cause {
            Cause::Read { pointer, size } => {
                let place = self.job.place(pointer);
                let deed = format!("{purpose} a value from {place}, which nothing has written");
                (
                    Fault::new(ErrorKind::Uninitialised, lane, deed).about(place),
                    format!("reads those {size} bytes here"),
                )
            }
            Cause::Shuffle(from) => {
                let deed =
                    format!("{purpose} a value shuffled from lane {from}, which is outside the mask or has exited");
                (Fault::new(ErrorKind::Mask, lane, deed), "makes that shuffle here".to_owned())
            }
        };
        let source = Act { block, thread: taint.thread, origin, deed };
        let fault = if taint.site == site { fault } else { fault.with(source) };
        self.grid.uninitialised = Some(self.job.report(block, self.warp, self.site(site).origin, fault));
    }
}
