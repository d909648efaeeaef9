//! What threads do together: barriers, shuffles and votes.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};

use crate::{Call, Datum, Word};

pub const WARP: usize = 32;

/// Threads meet when they wait at equal ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Collective {
    party: Party,
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Party {
    Block { barrier: u64 },
    Warp { first: usize, lanes: u64 },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Wait,
    All,
    Any,
    Uniform,
    Count,
    Ballot,
    Shuffle(Shuffle),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shuffle {
    Index,
    Up,
    Down,
    Butterfly,
}

impl Collective {
    /// What a thread asks for by this call, whose `name` is given without `llvm.nvvm.`.
    pub fn of(name: &str, call: &Call<'_>, thread: usize) -> Result<Collective> {
        let parts: Vec<&str> = name.split('.').filter(|&part| part != "aligned").collect();
        let action = match parts[..] {
            ["barrier", "cta", "sync", "all"] | ["bar", "warp", "sync"] => Action::Wait,
            ["barrier", "cta", "red", "and", "all"] | ["vote", "all", "sync"] => Action::All,
            ["barrier", "cta", "red", "or", "all"] | ["vote", "any", "sync"] => Action::Any,
            ["barrier", "cta", "red", "popc", "all"] => Action::Count,
            ["vote", "uni", "sync"] => Action::Uniform,
            ["vote", "ballot", "sync"] => Action::Ballot,
            ["shfl", "sync", "idx", _] => Action::Shuffle(Shuffle::Index),
            ["shfl", "sync", "up", _] => Action::Shuffle(Shuffle::Up),
            ["shfl", "sync", "down", _] => Action::Shuffle(Shuffle::Down),
            ["shfl", "sync", "bfly", _] => Action::Shuffle(Shuffle::Butterfly),
            _ => return Err(call.refusal()),
        };
        let fault = |cause: &str| Err(Diagnostic::at(call.span, format!("`{}` {cause}", call.name)));
        let (selector, lane) = (call.arguments[0].bits(), thread % WARP);
        let party = match parts[0] {
            _ if call.arguments[0].has_poison() => return fault("has poison for its first argument"),
            "barrier" => Party::Block { barrier: selector },
            _ if selector >> lane & 1 == 0 => return fault("is run by a thread that its mask leaves out"),
            _ => Party::Warp { first: thread - lane, lanes: selector },
        };
        Ok(Collective { party, action })
    }

    /// The threads that take part, in a block of `count`.
    pub fn threads(self, count: usize) -> impl Iterator<Item = usize> {
        let (range, lanes) = match self.party {
            Party::Block { .. } => (0..count, u64::MAX),
            Party::Warp { first, lanes } => (first..count.min(first + WARP), lanes),
        };
        range.filter(move |thread| lanes >> (thread % WARP) & 1 == 1)
    }

    /// What `thread` gets for its `call`, once all of `party` have made theirs.
    pub fn result(self, thread: usize, call: &Call<'_>, party: &[(usize, &Call<'_>)]) -> Datum {
        let ayes = || party.iter().filter(|(_, call)| call.arguments[1].bits() != 0);
        let bits = match self.action {
            Action::Wait => return Datum::void(),
            Action::Shuffle(mode) => return shuffle(mode, thread, call, party),
            Action::All => (ayes().count() == party.len()).into(),
            Action::Any => (ayes().count() > 0).into(),
            Action::Uniform => [0, party.len()].contains(&ayes().count()).into(),
            Action::Count => ayes().count() as u64,
            Action::Ballot => ayes().map(|(voter, _)| 1 << (voter % WARP)).sum(),
        };
        let poison = party.iter().any(|(_, call)| call.arguments[1].has_poison());
        Datum { ty: call.result, words: smallvec![Word { bits, poison }] }
    }
}

/// The value of a lane that takes no part is poison.
fn shuffle(mode: Shuffle, thread: usize, call: &Call<'_>, party: &[(usize, &Call<'_>)]) -> Datum {
    let (distance, control) = (&call.arguments[2], &call.arguments[3]);
    let field = |bits: u64| (bits % WARP as u64) as isize;
    // The bits of `segment` number the part of the warp that a lane keeps to, and `bound` is its last lane, or for a
    // shuffle upwards its first.
    let (lane, amount, segment) = (field(thread as u64), field(distance.bits()), field(control.bits() >> 8));
    let bound = lane & segment | field(control.bits()) & !segment;
    let wanted = match mode {
        Shuffle::Index => lane & segment | amount & !segment,
        Shuffle::Up => lane - amount,
        Shuffle::Down => lane + amount,
        Shuffle::Butterfly => lane ^ amount,
    };
    let in_range = if mode == Shuffle::Up { wanted >= bound } else { wanted <= bound };
    let source = if in_range { thread.wrapping_add_signed(wanted - lane) } else { thread };
    let offered = party.iter().find(|&&(other, _)| other == source).map(|(_, call)| call.arguments[1].words[0]);
    let mut result = Datum { ty: call.result, words: smallvec![offered.unwrap_or(Word::POISON)] };
    if call.result.is_aggregate() {
        result.words.push(Word::new(in_range.into()));
    }
    if distance.has_poison() || control.has_poison() {
        result.words.fill(Word::POISON);
    }
    result
}
