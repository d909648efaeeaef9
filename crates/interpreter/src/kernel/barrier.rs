//! The barriers of a block. They count whole warps, and do not wait for threads that have ended.

use warpsmith_base::{Diagnostic, Result};

use super::WARP;
use crate::referee::Referee;
use crate::{Call, Datum, Flaw, Word};

pub const BARRIERS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Arrive,
    Wait,
    All,
    Any,
    Count,
}

/// What one thread asks of a barrier.
#[derive(Clone, Copy, Hash)]
pub struct Arrival {
    pub kind: Kind,
    pub id: usize,
    /// `None` for the whole block.
    warps: Option<u64>,
    vote: Word,
}

impl Kind {
    /// By the parts of an intrinsic's name: the kind, and whether a number of threads follows the barrier's own.
    pub fn named(parts: &[&str]) -> Option<(Kind, bool)> {
        let ["barrier", "cta", action @ .., threads] = parts else { return None };
        let kind = match action.strip_suffix(&["aligned"]).unwrap_or(action) {
            ["sync"] => Kind::Wait,
            ["arrive"] => Kind::Arrive,
            ["red", "and"] => Kind::All,
            ["red", "or"] => Kind::Any,
            ["red", "popc"] => Kind::Count,
            _ => return None,
        };
        Some((kind, *threads == "count"))
    }
}

impl Arrival {
    /// `operands` are the barrier's number, a number of threads if `is_counted`, and any vote.
    pub fn new(kind: Kind, is_counted: bool, operands: &[Word], referee: &mut Referee) -> Result<Arrival> {
        let id = referee.rely_on(&operands[..1], "the barrier's number")? as usize;
        let threads = if is_counted { referee.rely_on(&operands[1..2], "the number of threads")? } else { 0 };
        if id >= BARRIERS || !threads.is_multiple_of(WARP as u64) {
            return Err(Diagnostic::new(
                "this names a barrier above 15, or a number of threads that is no multiple of 32",
            ));
        }
        let vote = operands.get(1 + usize::from(is_counted)).copied().unwrap_or_default();
        Ok(Arrival { kind, id, warps: (threads != 0).then_some(threads / WARP as u64), vote })
    }

    /// Inline PTX that is a barrier and nothing else, such as `bar.sync 1, $0;`.
    pub fn inline(call: &Call<'_>, referee: &mut Referee) -> Option<Result<Arrival>> {
        let statement = call.name.trim_matches(|letter: char| letter.is_whitespace() || "{};".contains(letter));
        let (opcode, operands) = statement.split_once(char::is_whitespace)?;
        let parts: Vec<&str> = opcode.split('.').filter(|&part| !matches!(part, "cta" | "aligned")).collect();
        let kind = match parts[..] {
            ["bar" | "barrier", "sync"] => Kind::Wait,
            ["bar" | "barrier", "arrive"] => Kind::Arrive,
            _ => return None,
        };
        let operand = |text: &str| match text.trim().strip_prefix('$') {
            Some(number) => Some(*call.arguments.get(number.parse::<usize>().ok()?)?.words.first()?),
            None => text.trim().parse().ok().map(Word::new),
        };
        let operands = operands.split(',').map(operand).collect::<Option<Vec<Word>>>()?;
        Some(Arrival::new(kind, operands.len() > 1, &operands, referee))
    }
}

#[derive(Clone, Copy, Default, Hash)]
pub struct Barrier {
    arrived: u64,
    wanted: Option<u64>,
    ayes: u64,
    votes: u64,
    flaw: Option<Flaw>,
}

impl Barrier {
    /// Counts a warp, by what each of its threads asks.
    pub fn arrive(&mut self, warp: impl Iterator<Item = Arrival>) {
        self.arrived += 1;
        for Arrival { warps, vote, .. } in warp {
            (self.wanted, self.ayes, self.votes) = (warps, self.ayes + vote.bits, self.votes + 1);
            self.flaw = self.flaw.or((!vote.is_defined()).then_some(vote.flaw));
        }
    }

    /// Of the block's `warps`, `live` have a thread that has not ended.
    pub fn is_complete(&self, warps: u64, live: u64) -> bool {
        self.arrived > 0 && self.arrived >= self.wanted.filter(|&wanted| wanted != warps).unwrap_or(live)
    }

    pub fn result(&self, kind: Kind, call: &Call<'_>) -> Datum {
        let bits = match kind {
            Kind::All => (self.ayes == self.votes).into(),
            Kind::Any => (self.ayes > 0).into(),
            Kind::Arrive | Kind::Wait | Kind::Count => self.ayes,
        };
        Datum::scalar(call.result, bits).spoiled(self.flaw)
    }
}
