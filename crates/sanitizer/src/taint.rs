//! Follows undefined values through registers: uninitialised ones, and quotients by zero.
//!
//! Compilers load what they may not need, and copy padding, so reading uninitialised memory is no fault in itself. The
//! value is tainted, and the fault is to branch on it, to use it as an address, or to store it to global memory. Where an
//! instruction may keep only the good parts of its operands, its result counts as good.

use rustc_hash::FxHashMap;
use warpsmith_device::{Act, ErrorKind, Fault, Pointer};

use crate::Sanitizer;
use crate::lanes::{Mask, first_lane, has, lanes_of};
use crate::site::{RegisterId, SiteId};

#[derive(Clone, Copy)]
pub enum Cause {
    Read {
        pointer: Pointer,
        size: u64,
    },
    TensorMemory {
        lane: usize,
        column: usize,
    },
    /// A shuffle from this lane, which took no part.
    Shuffle(usize),
    /// A variable that the compiler keeps in a register, before its first store.
    Unset {
        is_integer: bool,
    },
    /// The same, after the end of its scope.
    Expired,
    ZeroDivisor,
}

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub struct Taint {
    pub cause: Cause,
    pub site: SiteId,
    pub thread: usize,
    /// It may be a struct's padding, which may be copied anywhere.
    pub is_padding: bool,
    /// Whether every bit is undefined. Shifting or masking it may leave good ones.
    pub is_whole: bool,
}

impl Taint {
    pub fn new(cause: Cause, site: SiteId, thread: usize) -> Taint {
        Taint { cause, site, thread, is_padding: false, is_whole: true }
    }

    /// Whether it is known to be no struct of bit fields, of which some may be set and others not.
    fn is_one_number(&self) -> bool {
        matches!(self.cause, Cause::ZeroDivisor | Cause::Unset { is_integer: true })
    }

    /// Whether both come from one variable, or from one read of memory.
    fn has_same_origin(&self, other: &Taint) -> bool {
        let is_same_place = match (self.cause, other.cause) {
            (Cause::Read { pointer, .. }, Cause::Read { pointer: theirs, .. }) => pointer.address == theirs.address,
            (cause, _) => matches!(cause, Cause::Unset { .. }),
        };
        is_same_place && (self.site, self.thread) == (other.site, other.thread)
    }

    /// Whether it spoils all of a value of so many bytes. A narrower load has filled the rest with zeros.
    fn fills(&self, bytes: u64) -> bool {
        self.is_whole && !self.is_padding && !matches!(self.cause, Cause::Read { size, .. } if size != bytes)
    }
}

#[derive(Default)]
pub struct Taints {
    /// For each register up to the last that was ever tainted, the lanes in which it is.
    masks: Vec<Mask>,
    details: FxHashMap<(RegisterId, usize), Taint>,
}

impl Taints {
    #[inline(always)]
    pub fn is_unused(&self) -> bool {
        self.masks.is_empty()
    }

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
    /// As a move, but some bits may become good.
    Rearrange,
    /// Only from all the sources together, since the result has parts of each.
    Pack,
    /// As a pack, or from a source whose bits are all undefined. Between two registers, this is their size in bytes.
    Or(Option<u64>),
    /// As a computation, but one undefined value cancels itself. That is how a scan is made exclusive.
    Subtract,
    /// The result is good, unless the source is known to be one number.
    ClearField,
    /// The results are good, or get their taint from elsewhere.
    Ignore,
    /// From the first two sources as the first condition chooses, or from the third.
    Select,
    /// From either of two sources, unless the other is good and its condition says that it decides the result.
    Logic,
    /// From either of two sources, unless the other is good and its condition says that it is zero.
    And,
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

    fn taint_of_lane(&self, taints: &Taints, conditions: [Mask; 2], all_lanes: Mask, lane: usize) -> Option<Taint> {
        let source = |index: usize| taints.get((*self.sources.get(index)?)?, lane);
        let all = || (0..self.sources.len()).map(source);
        let computed = |taint: Taint| Taint { is_padding: false, ..taint };
        let partial = |taint: Taint| Taint { is_whole: false, ..taint };
        let packed = || all().reduce(|kept, next| next.and(kept)).flatten();
        let unless_decided = || match (source(0), source(1)) {
            (Some(_), None) if has(conditions[1], lane) => None,
            (None, Some(_)) if has(conditions[0], lane) => None,
            (first, second) => first.or(second),
        };
        match &self.rule {
            Rule::Compute => all().flatten().next().map(computed),
            Rule::Move => all().flatten().next(),
            Rule::Rearrange => all().flatten().next().map(partial),
            Rule::Pack => packed(),
            Rule::Or(bytes) => {
                let spoils = |taint: &Taint| taint.is_one_number() || bytes.is_some_and(|bytes| taint.fills(bytes));
                all().flatten().find(spoils).or_else(packed)
            }
            Rule::Subtract => match (source(0), source(1)) {
                (Some(first), Some(second)) if first.has_same_origin(&second) => None,
                (first, second) => first.or(second).map(computed),
            },
            Rule::ClearField => source(0).filter(Taint::is_one_number),
            Rule::Ignore => None,
            Rule::Select => source(2).map(computed).map(partial).or(source(usize::from(!has(conditions[0], lane)))),
            Rule::Logic => unless_decided().map(computed),
            Rule::And => unless_decided().map(partial),
            Rule::Matrix(lengths) => {
                let mut rest = &self.sources[..];
                let mut operands = lengths.iter().filter_map(|length| rest.split_off(..*length));
                let is_all_bad =
                    |register: &Option<_>| register.is_some_and(|register| taints.lanes(register) == all_lanes);
                taints.get((*operands.find(|operand| operand.iter().all(is_all_bad))?.first()?)?, lane).map(computed)
            }
        }
    }
}

impl Sanitizer<'_> {
    /// Comes before the instruction. `conditions` gives the lanes in which each condition of its [`Rule`] holds.
    pub fn spread(&mut self, flow: &Flow, conditions: impl FnOnce() -> [Mask; 2], mask: Mask) {
        let all = self.size().all();
        for &(register, purpose) in &flow.needs {
            let lane = first_lane(self.own().taints.lanes(register) & mask);
            if let Some(taint) = self.own().taints.get(register, lane).filter(|_| has(mask, lane)) {
                self.misuse(flow.site, lane, purpose, taint);
            }
        }
        let taints = &mut self.own().taints;
        let suspects = flow.sources.iter().flatten().fold(0, |lanes, source| lanes | taints.lanes(*source)) & mask;
        let conditions = if suspects == 0 { [0; 2] } else { conditions() };
        let found: Vec<_> =
            lanes_of(suspects).map(|lane| (lane, flow.taint_of_lane(taints, conditions, all, lane))).collect();
        for &result in &flow.results {
            taints.clean(result, mask);
            found.iter().for_each(|(lane, taint)| taints.set(result, *lane, *taint));
        }
    }

    /// An instruction's result is undefined in some lanes, whatever its sources are.
    pub fn spoil(&mut self, site: SiteId, result: RegisterId, cause: Cause, is_padding: bool, mask: Mask) {
        for lane in lanes_of(mask) {
            let taint = Taint { is_padding, ..Taint::new(cause, site, self.thread(lane)) };
            self.own().taints.set(result, lane, Some(taint));
        }
    }

    /// Gives a shuffle's result the taint of what was offered. `source` gives the lane that a lane reads, and `served`
    /// has the lanes whose source takes part.
    #[inline]
    pub fn shuffle(
        &mut self,
        site: SiteId,
        result: RegisterId,
        source: impl Fn(usize) -> usize,
        served: Mask,
        mask: Mask,
    ) {
        let first = self.thread(0);
        let taints = &mut self.own().taints;
        taints.clean(result, mask);
        let suspects = if taints.lanes(Flow::OFFERED) == 0 { mask & !served } else { mask };
        for lane in lanes_of(suspects) {
            let absent = Taint::new(Cause::Shuffle(source(lane)), site, first + lane);
            taints.set(
                result,
                lane,
                if has(served, lane) { taints.get(Flow::OFFERED, source(lane)) } else { Some(absent) },
            );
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
    pub(crate) fn misuse(&mut self, site: SiteId, lane: usize, purpose: &str, taint: Taint) {
        if self.launch.uninitialised.is_some() {
            return;
        }
        let block = self.block.order.block;
        let origin = self.site(taint.site).origin;
        let fault = |kind, value: &str| Fault::new(kind, lane, format!("{purpose} {value}"));
        let (fault, deed) = match taint.cause {
            Cause::Read { pointer, size } => {
                let place = self.place(pointer, taint.thread);
                let value = format!("a value from {place}, which nothing has written");
                (fault(ErrorKind::Uninitialised, &value).about(place), format!("reads those {size} bytes here"))
            }
            Cause::TensorMemory { lane, column } => {
                let value = format!("a value from lane {lane}, column {column} of tensor memory, which is undefined");
                let help = "nothing has written it, or a product has added to it or taken an undefined operand";
                (fault(ErrorKind::Uninitialised, &value).help(help), "loads it here".into())
            }
            Cause::Shuffle(from) => {
                let value = format!("a value shuffled from lane {from}, which is outside the mask or has exited");
                (fault(ErrorKind::Mask, &value), "makes that shuffle here".into())
            }
            Cause::Unset { .. } => {
                let value = "a value from a local variable that nothing has written";
                (fault(ErrorKind::Uninitialised, value), "declares that variable here".into())
            }
            Cause::Expired => {
                let value = "a value from a local variable after the end of its scope";
                (fault(ErrorKind::Bounds, value), "leaves that scope here".into())
            }
            Cause::ZeroDivisor => {
                (fault(ErrorKind::Division, "the result of an integer division by zero"), "divides here".into())
            }
        };
        let source = Act { block, thread: taint.thread, origin, deed };
        let fault = if taint.site == site { fault } else { fault.with(source) };
        self.launch.uninitialised = Some(self.dispatch.report(block, self.warp, self.site(site).origin, fault));
    }
}
