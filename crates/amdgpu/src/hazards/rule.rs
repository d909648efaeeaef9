//! The terms in which rules are written.

use super::Remedy;
use super::footprint::Footprint;
use super::span::Span;
use super::terms::traits::{ANY, CALL, Traits};
use super::terms::uses::Uses;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Check,
    Insert,
}

impl Purpose {
    /// These traits, uses or wait states if precautions are wanted, and else none.
    pub fn precaution<T: Default>(self, bits: T) -> T {
        if self == Purpose::Check { T::default() } else { bits }
    }

    /// These traits if precautions are not wanted, and else none.
    pub fn allowance(self, traits: Traits) -> Traits {
        if self == Purpose::Check { traits } else { 0 }
    }
}

/// Some instructions, and the registers of theirs that matter.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    any: Traits,
    all: Traits,
    none: Traits,
    /// Zero if no register matters.
    pub uses: Uses,
    skips_accumulators: bool,
    /// Whether each register of a wide operand is followed by itself.
    is_split: bool,
}

/// Instructions with any of these traits.
pub(super) fn any(traits: Traits) -> Pattern {
    Pattern { any: traits, all: 0, none: 0, uses: 0, skips_accumulators: false, is_split: false }
}

impl Pattern {
    pub fn and(self, traits: Traits) -> Pattern {
        Pattern { all: self.all | traits, ..self }
    }

    pub fn but(self, traits: Traits) -> Pattern {
        Pattern { none: self.none | traits, ..self }
    }

    pub fn with(self, uses: Uses) -> Pattern {
        Pattern { uses, ..self }
    }

    pub fn in_vector_file(self) -> Pattern {
        Pattern { skips_accumulators: true, ..self }
    }

    pub fn one_by_one(self) -> Pattern {
        Pattern { is_split: true, ..self }
    }

    #[inline]
    pub fn matches(&self, instruction: &Footprint) -> bool {
        let traits = instruction.traits;
        traits & self.any != 0
            && traits & (self.all | self.none) == self.all
            && (self.uses == 0 || instruction.uses & self.uses != 0)
    }

    /// The registers that matter in an instruction that matches, or one empty span if none does.
    pub fn spans(&self, instruction: &Footprint) -> impl Iterator<Item = Span> + Clone {
        let in_file = |span: &Span| !(self.skips_accumulators && span.is_accumulator());
        let spans = instruction.spans(self.uses).filter(in_file).flat_map(|span| span.parts(self.is_split));
        spans.chain((self.uses == 0).then_some(Span::default()))
    }
}

/// A number of instructions of some kind. An `s_nop` counts for as many as it has wait states.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub counts: Traits,
    /// Whether the passes of the instruction that opened the window add to `limit`.
    plus_passes: bool,
    limit: i8,
}

impl Clock {
    pub fn start(self, passes: u8) -> u8 {
        match (self.counts, self.plus_passes) {
            (0, _) => 1,
            (_, true) => passes.saturating_add_signed(self.limit),
            (_, false) => self.limit as u8,
        }
    }
}

/// How long an instruction stays a danger: until either clock runs out, or an instruction ends it.
#[derive(Clone, Default)]
pub(super) struct Window {
    pub clocks: [Clock; 2],
    /// The clocks go on from the window before.
    pub continues: bool,
    pub ends: Vec<Pattern>,
    /// Instructions that end it if they write to its registers.
    pub rewriters: Traits,
}

pub(super) fn states(count: i8) -> Window {
    unbounded().or_after(count, ANY)
}

/// As many wait states as the first instruction has passes, and some more or fewer.
pub(super) fn passes_plus(count: i8) -> Window {
    Window { clocks: [Clock { counts: ANY, plus_passes: true, limit: count }, Clock::default()], ..unbounded() }
}

pub(super) fn unbounded() -> Window {
    Window::default()
}

impl Window {
    pub fn or_after(mut self, limit: i8, counts: Traits) -> Window {
        self.clocks[usize::from(self.clocks[0].counts != 0)] = Clock { counts, plus_passes: false, limit };
        self
    }

    pub fn until(mut self, end: Pattern) -> Window {
        self.ends.push(end);
        self
    }

    /// An end that is not certain enough for a compiler to rely on.
    pub fn perhaps_until(self, purpose: Purpose, end: Pattern) -> Window {
        if purpose == Purpose::Check { self.until(end) } else { self }
    }

    pub fn until_rewritten_by(self, rewriters: Traits) -> Window {
        Window { rewriters, ..self }
    }

    pub fn continued(&self) -> Window {
        Window { continues: true, ..self.clone() }
    }
}

/// How the registers of an instruction must relate to those that the chain has come by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    Overlap,
    /// They overlap, and the instructions have the same opcode, or not.
    OverlapInOpcode(bool),
    Same,
    OverlapNotSame,
    /// They lie in the same aligned pair.
    SamePair,
    Unrelated,
    /// They are others, which the chain carries as well.
    Second,
    /// They overlap both that the chain carries.
    Both,
}

pub(super) struct Step {
    pub window: Window,
    pub pattern: Pattern,
    pub link: Link,
}

pub(super) struct Rule {
    /// What the later instruction does, in plain words.
    pub text: &'static str,
    pub first: Pattern,
    pub steps: Vec<Step>,
    /// None where wait states are what is needed.
    pub remedy: Option<Remedy>,
    /// Whether `first` marks its registers for good: from that very instruction on, and across calls.
    pub is_lasting: bool,
}

pub(super) fn rule(text: &'static str, first: Pattern) -> Rule {
    Rule { text, first, steps: Vec::new(), remedy: None, is_lasting: false }
}

impl Rule {
    /// Adds an instruction in `window`. If its pattern names registers, they must overlap the last one's.
    pub fn then(mut self, window: Window, pattern: Pattern) -> Rule {
        let link = if pattern.uses == 0 { Link::Unrelated } else { Link::Overlap };
        self.steps.push(Step { window, pattern, link });
        self
    }

    pub fn linked(mut self, link: Link) -> Rule {
        self.steps.last_mut().into_iter().for_each(|step| step.link = link);
        self
    }

    pub fn mended_by(self, remedy: Remedy) -> Rule {
        Rule { remedy: Some(remedy), ..self }
    }

    pub fn end_at_calls(&mut self) {
        self.steps.iter_mut().for_each(|step| step.window.ends.push(any(CALL)));
    }
}
