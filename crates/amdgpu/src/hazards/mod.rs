//! Wait states: the pairs of instructions between which the hardware does not stall by itself.
//!
//! ```text
//! instruction ─ Footprint ─► Tracker ◄─ Rules ◄─ cdna, rdna, replay
//!                               │
//!       a back end asks `needs` ┴ `find` runs it over a whole program
//! ```
//!
//! A rule is a chain of patterns. An instruction that matches the first opens a window, and one that matches the next
//! inside that window moves the chain on. The last match is the hazard. Waits for memory counters are no part of this.

mod cdna;
mod classify;
mod footprint;
mod rdna;
mod remedy;
mod replay;
mod rule;
mod search;
mod span;
mod terms;
mod tracker;

pub use footprint::Footprint;
pub use remedy::Remedy;
pub use search::{Hazard, Site, find, find_in_code};
pub use tracker::{Need, Tracker};

use crate::isa::{Generation, Isa};
use crate::target::TargetId;
use rule::{Purpose, Rule};

/// The rules of one processor and wave size.
pub struct Rules {
    isa: Isa,
    purpose: Purpose,
    rules: Vec<Rule>,
}

impl Rules {
    /// What code must obey. Nothing that LLVM 22 emits breaks these.
    pub fn to_check(isa: Isa) -> Rules {
        Rules::new(isa, Purpose::Check)
    }

    /// What a compiler should obey: also the precautions of LLVM 22 that no manual asks for, and those that matter only
    /// when a page fault replays instructions.
    pub fn to_insert(target: TargetId, wave64: bool) -> Rules {
        let mut all = Rules::new(Isa::new(target.processor.set(), wave64), Purpose::Insert);
        all.rules.extend(replay::rules().filter(|_| target.may_replay()));
        all
    }

    fn new(isa: Isa, purpose: Purpose) -> Rules {
        let mut rules = match isa.generation() {
            Generation::Gfx9 => cdna::rules(isa.set, purpose),
            Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => rdna::rules(isa, purpose),
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx125 => Vec::new(),
        };
        // A check does not follow calls, so it cannot know what the callee has mended.
        if purpose == Purpose::Check {
            rules.iter_mut().for_each(Rule::end_at_calls);
        }
        Rules { isa, purpose, rules }
    }
}
