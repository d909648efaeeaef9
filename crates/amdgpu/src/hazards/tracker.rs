//! Follows the open windows of every rule from one instruction to the next.

use super::footprint::Footprint;
use super::rule::{Link, Purpose, Step};
use super::span::Span;
use super::terms::traits::CALL;
use super::terms::uses::ANY_WRITE;
use super::{Remedy, Rules};
use crate::isa::Mnemonic;

/// How many instructions are remembered as the cause of one danger where paths meet. It bounds a tracker's size.
const MOST_ORIGINS: usize = 4;

/// What an instruction lacks before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// What the instruction does too early, in plain words.
    pub rule: &'static str,
    pub remedy: Remedy,
    /// The number that the earlier instruction was given in `advance`.
    pub earlier: u32,
    pub(super) trail: u32,
}

/// Where a rule's chain has got to, and with which registers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Chain {
    rule: u8,
    /// The step that it waits for.
    step: u8,
    span: Span,
    second: Span,
    /// Kept only where the step asks about it.
    opcode: Option<Mnemonic>,
}

#[derive(Clone, Copy)]
struct Open {
    chain: Chain,
    /// What remains on each of the window's clocks.
    left: [u8; 2],
    origin: u32,
    /// The search's record of the branches since `origin`; 0 for none.
    trail: u32,
}

impl Open {
    fn outlasts(&self, other: &Open) -> bool {
        self.chain == other.chain && self.left[0] >= other.left[0] && self.left[1] >= other.left[1]
    }
}

/// The dangers at one point of a program.
#[derive(Clone)]
pub struct Tracker<'r> {
    rules: &'r Rules,
    open: Vec<Open>,
}

impl<'r> Tracker<'r> {
    /// With no danger, as at a kernel's start.
    pub fn new(rules: &'r Rules) -> Tracker<'r> {
        Tracker { rules, open: Vec::new() }
    }

    /// At the start of a function that is called.
    pub fn in_callee(rules: &'r Rules) -> Tracker<'r> {
        let mut tracker = Tracker::new(rules);
        tracker.assume_other_code(0);
        tracker
    }

    /// What `instruction` would lack if it came next. Of the needs for wait states, the largest covers the others.
    pub fn needs<'a>(&'a self, instruction: &'a Footprint) -> impl Iterator<Item = Need> + 'a {
        self.open.iter().filter_map(|open| {
            let step = self.step(open.chain);
            if !step.pattern.matches(instruction) || !self.is_last(open.chain) {
                return None;
            }
            followers(step, open.chain, instruction).next()?;
            let rule = &self.rules.rules[usize::from(open.chain.rule)];
            let remedy = rule.remedy.unwrap_or(Remedy::States(open.left[0]));
            Some(Need { rule: rule.text, remedy, earlier: open.origin, trail: open.trail })
        })
    }

    /// Moves past `instruction`, which `number` stands for in later needs. What it lacked is forgotten.
    pub fn advance(&mut self, instruction: &Footprint, number: u32) {
        self.start_chains(instruction, number, true);
        let earlier = self.open.len();
        let mut kept = 0;
        for index in 0..earlier {
            let mut open = self.open[index];
            let step = self.step(open.chain);
            let mut is_met = false;
            if step.pattern.matches(instruction) {
                let is_last = self.is_last(open.chain);
                for chain in followers(step, open.chain, instruction) {
                    is_met = is_last;
                    if !is_last {
                        self.open_window(Chain { step: chain.step + 1, ..chain }, open.left, instruction, number);
                    }
                }
            }
            if !is_met && survives(step, &mut open, instruction) {
                self.open[kept] = open;
                kept += 1;
            }
        }
        self.open.drain(kept..earlier);
        self.start_chains(instruction, number, false);
        if instruction.traits & CALL != 0 {
            self.assume_other_code(number);
        }
        self.drop_outlasted(kept);
    }

    /// Adds the dangers of another path to this point, and tells whether any was new.
    pub fn join(&mut self, other: &Tracker) -> bool {
        self.join_by(other, |trail| trail)
    }

    /// `extend` gives the trail of a danger that comes along.
    pub(super) fn join_by(&mut self, other: &Tracker, mut extend: impl FnMut(u32) -> u32) -> bool {
        let mut is_changed = false;
        for new in &other.open {
            let is_last = self.is_last(new.chain);
            let mut stronger = self.open.iter().filter(|old| old.outlasts(new));
            let most = if is_last { MOST_ORIGINS } else { 1 };
            if stronger.clone().count() < most && !stronger.any(|old| old.origin == new.origin) {
                self.open.retain(|old| old.origin != new.origin || !new.outlasts(old));
                self.open.push(Open { trail: if is_last { extend(new.trail) } else { 0 }, ..*new });
                is_changed = true;
            }
        }
        is_changed
    }

    fn step(&self, chain: Chain) -> &'r Step {
        &self.rules.rules[usize::from(chain.rule)].steps[usize::from(chain.step)]
    }

    fn is_last(&self, chain: Chain) -> bool {
        usize::from(chain.step) + 1 == self.rules.rules[usize::from(chain.rule)].steps.len()
    }

    #[inline]
    fn start_chains(&mut self, instruction: &Footprint, number: u32, lasting: bool) {
        let rules = self.rules.rules.iter().enumerate();
        for (index, rule) in rules.filter(|(_, rule)| rule.is_lasting == lasting && rule.first.matches(instruction)) {
            for chain in rule.first.spans(instruction).map(|span| first_chain(index, span)) {
                if !lasting || !self.open.iter().any(|open| open.chain == chain) {
                    self.open_window(chain, [0; 2], instruction, number);
                }
            }
        }
    }

    fn open_window(&mut self, chain: Chain, earlier: [u8; 2], instruction: &Footprint, origin: u32) {
        let Step { window, link, .. } = self.step(chain);
        let left = if window.continues { earlier } else { window.clocks.map(|clock| clock.start(instruction.passes)) };
        let opcode = instruction.mnemonic.filter(|_| matches!(link, Link::OverlapInOpcode(_)));
        if !left.contains(&0) {
            self.open.push(Open { chain: Chain { opcode, ..chain }, left, origin, trail: 0 });
        }
    }

    /// A compiler has to assume that code which it does not see has marked every register.
    fn assume_other_code(&mut self, origin: u32) {
        if self.rules.purpose == Purpose::Check {
            return;
        }
        for (index, _) in self.rules.rules.iter().enumerate().filter(|(_, rule)| rule.is_lasting) {
            self.open.push(Open { chain: first_chain(index, Span::SCALARS), left: [1; 2], origin, trail: 0 });
        }
    }

    /// Drops the windows that one of those from `first_new` on makes needless.
    fn drop_outlasted(&mut self, first_new: usize) {
        let count = self.open.len();
        let mut kept = 0;
        for index in 0..count {
            let open = self.open[index];
            if !self.open[first_new.max(index + 1)..].iter().any(|newer| newer.outlasts(&open)) {
                self.open[kept] = open;
                kept += 1;
            }
        }
        self.open.truncate(kept);
    }
}

fn first_chain(rule: usize, span: Span) -> Chain {
    Chain { rule: rule as u8, step: 0, span, second: Span::default(), opcode: None }
}

/// What `chain` becomes through each register of `instruction` that the step links to it.
fn followers(step: &Step, chain: Chain, instruction: &Footprint) -> impl Iterator<Item = Chain> {
    let spans = step.pattern.spans(instruction);
    let old = chain.span;
    spans.clone().filter_map(move |span| {
        let is_linked = match step.link {
            Link::Overlap => span.overlaps(old),
            Link::OverlapInOpcode(same) => span.overlaps(old) && (chain.opcode == instruction.mnemonic) == same,
            Link::Same => span == old,
            Link::OverlapNotSame => span.overlaps(old) && span != old,
            Link::SamePair => span.overlaps(Span { start: old.start & !1, end: old.end.next_multiple_of(2) }),
            Link::Unrelated => return Some(chain),
            Link::Second if spans.clone().any(|other| other.overlaps(old)) => false,
            Link::Second => return Some(Chain { second: span, ..chain }),
            Link::Both => span.overlaps(old) && spans.clone().any(|other| other.overlaps(chain.second)),
        };
        is_linked.then_some(Chain { span, ..chain })
    })
}

/// Runs the window's clocks over `instruction`, and tells whether it is still open.
#[inline]
fn survives(Step { window, .. }: &Step, open: &mut Open, instruction: &Footprint) -> bool {
    for (clock, left) in window.clocks.iter().zip(&mut open.left) {
        if instruction.traits & clock.counts != 0 {
            *left = left.saturating_sub(instruction.states);
        }
    }
    let Chain { span, second, .. } = open.chain;
    let is_rewritten =
        || instruction.spans(ANY_WRITE).any(|written| written.overlaps(span) || written.overlaps(second));
    !(open.left.contains(&0)
        || window.ends.iter().any(|end| end.matches(instruction))
        || instruction.traits & window.rewriters != 0 && is_rewritten())
}
