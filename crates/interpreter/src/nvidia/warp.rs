//! What the lanes of a warp do together: shuffles, votes, matches and reductions.

use smallvec::smallvec;

use super::WARP;
use crate::flaw::worst;
use crate::kernel::{Party, WarpAction};
use crate::{Call, Datum, Flaw, Word};

/// Lanes meet when they wait at the same action with the same mask, though perhaps at different instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Wait,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
    Shuffle(Shuffle),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Butterfly,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reduction {
    Add,
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
}

impl Action {
    /// By the parts of an intrinsic's name.
    pub fn named(parts: &[&str]) -> Option<Action> {
        Some(match *parts {
            ["bar", "warp", "sync"] => Action::Wait,
            ["vote", "all", "sync"] => Action::All,
            ["vote", "any", "sync"] => Action::Any,
            ["vote", "uni", "sync"] => Action::Uniform,
            ["vote", "ballot", "sync"] => Action::Ballot,
            ["match", "any", "sync", _] => Action::MatchAny,
            ["match", "all", "sync", _] => Action::MatchAll,
            ["shfl", "sync", "idx", _] => Action::Shuffle(Shuffle::Index),
            ["shfl", "sync", "up", _] => Action::Shuffle(Shuffle::Up),
            ["shfl", "sync", "down", _] => Action::Shuffle(Shuffle::Down),
            ["shfl", "sync", "bfly", _] => Action::Shuffle(Shuffle::Butterfly),
            ["redux", "sync", "add"] => Action::Reduce(Reduction::Add),
            ["redux", "sync", "min"] => Action::Reduce(Reduction::Min),
            ["redux", "sync", "max"] => Action::Reduce(Reduction::Max),
            ["redux", "sync", "umin"] => Action::Reduce(Reduction::UnsignedMin),
            ["redux", "sync", "umax"] => Action::Reduce(Reduction::UnsignedMax),
            ["redux", "sync", "and"] => Action::Reduce(Reduction::And),
            ["redux", "sync", "or"] => Action::Reduce(Reduction::Or),
            ["redux", "sync", "xor"] => Action::Reduce(Reduction::Xor),
            _ => return None,
        })
    }

    /// Which argument is the mask of lanes. The value is the other of the first two.
    pub fn mask_position(self) -> usize {
        matches!(self, Action::Reduce(_)).into()
    }
}

impl WarpAction for Action {
    fn result(&self, lane: usize, call: &Call<'_>, party: Party, absent: Flaw) -> Datum {
        let offers = || party.iter().map(|(lane, call)| (lane, &call.arguments[1 - self.mask_position()].words[0]));
        let lanes_with = |bits: u64| offers().filter(|(_, word)| word.bits == bits).map(|(lane, _)| 1 << lane).sum();
        let everyone: u64 = party.iter().map(|(lane, _)| 1 << lane).sum();
        let bits = match *self {
            Action::Wait => return Datum::void(),
            Action::Shuffle(mode) => return shuffle(mode, lane, call, party, absent),
            Action::All => (lanes_with(1) == everyone).into(),
            Action::Any => (lanes_with(1) != 0).into(),
            Action::Uniform => [0, everyone].contains(&lanes_with(1)).into(),
            Action::Ballot => lanes_with(1),
            Action::MatchAny => lanes_with(call.arguments[1].bits()),
            Action::MatchAll if lanes_with(call.arguments[1].bits()) == everyone => everyone,
            Action::MatchAll => 0,
            Action::Reduce(by) => {
                offers().map(|(_, word)| word.bits as u32).reduce(|a, b| by.apply(a, b)).map_or(0, u64::from)
            }
        };
        let mut result = Datum { ty: call.result, words: smallvec![Word::new(bits)] };
        if *self == Action::MatchAll {
            result.words.push(Word::new((bits != 0).into()));
        }
        result.spoiled(worst(offers().map(|(_, word)| word)))
    }
}

impl Reduction {
    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Reduction::Add => a.wrapping_add(b),
            Reduction::Min => a.cast_signed().min(b.cast_signed()).cast_unsigned(),
            Reduction::Max => a.cast_signed().max(b.cast_signed()).cast_unsigned(),
            Reduction::UnsignedMin => a.min(b),
            Reduction::UnsignedMax => a.max(b),
            Reduction::And => a & b,
            Reduction::Or => a | b,
            Reduction::Xor => a ^ b,
        }
    }
}

/// The value of a lane that takes no part is undefined.
fn shuffle(mode: Shuffle, own: usize, call: &Call<'_>, party: Party, absent: Flaw) -> Datum {
    let (distance, control) = (&call.arguments[2], &call.arguments[3]);
    let field = |bits: u64| (bits % WARP as u64) as isize;
    // The bits of `segment` number the part of the warp that a lane keeps to, and `bound` is its last lane, or for a
    // shuffle upwards its first.
    let lane = own as isize;
    let amount = field(distance.bits());
    let segment = field(control.bits() >> 8);
    let bound = lane & segment | field(control.bits()) & !segment;
    let wanted = match mode {
        Shuffle::Index => lane & segment | amount & !segment,
        Shuffle::Up => lane - amount,
        Shuffle::Down => lane + amount,
        Shuffle::Butterfly => lane ^ amount,
    };
    let in_range = if mode == Shuffle::Up { wanted >= bound } else { wanted <= bound };
    let source = if in_range { wanted as usize } else { own };
    let offered = party.iter().find(|&&(other, _)| other == source).map(|(_, call)| call.arguments[1].words[0]);
    let mut result = Datum { ty: call.result, words: smallvec![offered.unwrap_or(Word::new(0).spoiled(absent))] };
    if call.result.is_aggregate() {
        result.words.push(Word::new(in_range.into()));
    }
    result.spoiled(distance.flaw().or(control.flaw()))
}
