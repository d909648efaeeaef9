//! The spellings of a block's barriers, as intrinsics and as inline PTX.

use warpsmith_base::{Diagnostic, Result};

use super::WARP;
use crate::kernel::{Arrival, BARRIERS, BarrierKind};
use crate::referee::Referee;
use crate::{Call, Word};

/// By the parts of an intrinsic's name: the kind, and whether a number of threads follows the barrier's own.
pub fn kind_named(parts: &[&str]) -> Option<(BarrierKind, bool)> {
    let ["barrier", "cta", action @ .., threads] = parts else { return None };
    let kind = match action.strip_suffix(&["aligned"]).unwrap_or(action) {
        ["sync"] => BarrierKind::Wait,
        ["arrive"] => BarrierKind::Arrive,
        ["red", "and"] => BarrierKind::All,
        ["red", "or"] => BarrierKind::Any,
        ["red", "popc"] => BarrierKind::Count,
        _ => return None,
    };
    Some((kind, *threads == "count"))
}

/// `operands` are the barrier's number, a number of threads if `is_counted`, and any vote.
pub fn arrival(kind: BarrierKind, is_counted: bool, operands: &[Word], referee: &mut Referee) -> Result<Arrival> {
    let id = referee.rely_on(&operands[..1], "the barrier's number")? as usize;
    let threads = if is_counted { referee.rely_on(&operands[1..2], "the number of threads")? } else { 0 };
    if id >= BARRIERS || !threads.is_multiple_of(WARP as u64) {
        return Err(Diagnostic::new("this names a barrier above 15, or a number of threads that is no multiple of 32"));
    }
    let vote = operands.get(1 + usize::from(is_counted)).copied().unwrap_or_default();
    Ok(Arrival { kind, id, warps: (threads != 0).then_some(threads / WARP as u64), vote })
}

/// Inline PTX that is a barrier and nothing else, such as `bar.sync 1, $0;`.
pub fn inline_arrival(call: &Call<'_>, referee: &mut Referee) -> Option<Result<Arrival>> {
    let statement = call.name.trim_matches(|letter: char| letter.is_whitespace() || "{};".contains(letter));
    let (opcode, operands) = statement.split_once(char::is_whitespace)?;
    let parts: Vec<&str> = opcode.split('.').filter(|&part| !matches!(part, "cta" | "aligned")).collect();
    let kind = match parts[..] {
        ["bar" | "barrier", "sync"] => BarrierKind::Wait,
        ["bar" | "barrier", "arrive"] => BarrierKind::Arrive,
        _ => return None,
    };
    let operand = |text: &str| match text.trim().strip_prefix('$') {
        Some(number) => Some(*call.arguments.get(number.parse::<usize>().ok()?)?.words.first()?),
        None => text.trim().parse().ok().map(Word::new),
    };
    let operands = operands.split(',').map(operand).collect::<Option<Vec<Word>>>()?;
    Some(arrival(kind, operands.len() > 1, &operands, referee))
}
