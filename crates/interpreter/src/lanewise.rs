//! Arithmetic, comparisons and casts: one lane at a time, with what is undefined in their results.

use num_bigint::BigInt;
use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_ir::{Flags, Op, Type, mask};

use crate::flaw::{Cause, Flaw, Spread, worst};
use crate::integer::Exact;
use crate::referee::Referee;
use crate::{Word, float, integer};

/// Operands that an operation lacks are empty.
type Operands<'a> = [&'a [Word]; 3];

#[derive(Clone, Copy)]
pub struct Operation {
    pub op: Op,
    pub flags: Flags,
    /// The type of the first operand, and that of the result.
    pub from: Type,
    pub to: Type,
    /// Subnormal `f32` values may be flushed to zero.
    pub flushes: bool,
}

impl Operation {
    /// Appends the result.
    #[inline]
    pub fn apply(self, operands: Operands, referee: &mut Referee, result: &mut Vec<Word>) -> Result<()> {
        let narrow = self.from.bits() <= 64 && self.to.bits() <= 64;
        let evaluate = if narrow { Operation::lane::<i128> } else { Operation::lane::<BigInt> };
        let lanes = self.to.lanes() as usize;
        if lanes == 1 {
            return evaluate(self, operands, referee, result);
        }
        (0..lanes).try_for_each(|lane| {
            let operands = operands.map(|words| &words[words.len() / lanes * lane..][..words.len() / lanes]);
            evaluate(self, operands, referee, result)
        })
    }

    fn lane<N: Exact>(self, operands: Operands, referee: &mut Referee, out: &mut Vec<Word>) -> Result<()> {
        if matches!(self.op, Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem) {
            referee.rely_on(operands[1], "the divisor")?;
            integer::check_division::<N>(self.op, self.from.bits(), operands[0], operands[1])?;
        }
        let start = out.len();
        let (number, cause) = match self.evaluate::<N>(operands, referee) {
            Some(number) => (number, None),
            None => self.despite_poison(operands, referee),
        };
        number.write(self.to.bits(), out);
        let result = &mut out[start..];
        // Where an undefined operand is what breaks a flag such as `nsw`, the operand is reported and not this
        // instruction.
        let is_flawed = operands.iter().any(|words| words.iter().any(|word| !word.is_defined()));
        match (is_flawed.then(|| worst(operands.into_iter().flatten())).flatten(), cause) {
            (Some(flaw), _) => self.spread::<N>(flaw, operands, result),
            (None, Some(cause)) => spoil(result, referee.flaw(cause)),
            (None, None) => {}
        }
        Ok(())
    }

    /// `None` is poison.
    #[inline]
    fn evaluate<N: Exact>(self, operands: Operands, referee: &mut Referee) -> Option<N> {
        let Operation { op, flags, from, to, .. } = self;
        match (from.float_format(), to.float_format()) {
            (Some(format), result_format) => {
                let mut floats = operands.map(|words| words.first().map_or(0, |word| word.bits));
                if self.may_flush(format) {
                    let count = if op == Op::Ldexp { 1 } else { 3 };
                    floats[..count].iter_mut().for_each(|float| *float = referee.choices.flush(*float));
                }
                let exact: N = float::evaluate(op, flags, format, to, floats)?;
                let Some(result_format) = result_format else { return Some(exact) };
                let chosen = referee.choices.float(op, flags, result_format, floats, exact.low());
                Some(if self.may_flush(result_format) { referee.choices.flush(chosen) } else { chosen }.into())
            }
            (None, Some(format)) => {
                let extension = if op == Op::SignedToFloat { Op::Sext } else { Op::Zext };
                let whole = integer::evaluate::<N>(extension, flags, from.bits(), from.bits(), operands)?;
                Some(float::from_integer(format, whole).into())
            }
            (None, None) => integer::evaluate(op, flags, from.bits(), to.bits(), operands),
        }
    }

    fn may_flush(self, format: Format) -> bool {
        self.flushes && format == Format::F32 && !matches!(self.op, Op::IsClass(_))
    }

    /// What a GPU gives where the IR says poison, and why it says so.
    #[cold]
    fn despite_poison<N: Exact>(self, operands: Operands, referee: &mut Referee) -> (N, Option<Cause>) {
        let plain = Operation { flags: Flags::empty(), ..self };
        let wraps = self.flags.intersects(Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP);
        let (number, cause) = match (plain.evaluate(operands, referee), self.op) {
            (Some(number), _) if self.from.is_float() => (Some(number), Cause::NotFinite),
            (Some(number), _) => (Some(number), if wraps { Cause::Overflow } else { Cause::Promise }),
            (None, Op::FloatToSigned | Op::FloatToUnsigned) => {
                let op = if self.op == Op::FloatToSigned { Op::FloatToSignedSat } else { Op::FloatToUnsignedSat };
                (Operation { op, ..plain }.evaluate(operands, referee), Cause::FloatRange)
            }
            (None, Op::Ashr) => (Some(N::signed(operands[0], self.from.bits()) >> self.from.bits()), Cause::Shift),
            (None, _) => (None, Cause::Shift),
        };
        (number.unwrap_or(N::of(0)), Some(cause))
    }

    /// Marks the bits of the result that depend on undefined ones.
    #[cold]
    fn spread<N: Exact>(self, flaw: Flaw, operands: Operands, result: &mut [Word]) {
        let from = self.from.bits();
        let to = self.to.bits();
        let mut unknown = Vec::new();
        match Spread::of(self.op) {
            _ if flaw.cause.is_poison() => {}
            Spread::Bitwise(rule) => {
                unknown.extend(operands[0].iter().zip(operands[1]).map(|(&a, &b)| Word::new(rule(a, b))));
            }
            Spread::Moves(count) if worst(operands[count]).is_none() => {
                let as_mask = |(low, word): (u32, &Word)| Word::new(word.unknown & mask((from - low).min(64)));
                let masks = operands.map(|words| (0..).step_by(64).zip(words).map(as_mask).collect::<Vec<_>>());
                let moved = std::array::from_fn(|at| if at < count { &masks[at][..] } else { operands[at] });
                if let Some(moved) = integer::evaluate::<N>(self.op, Flags::empty(), from, to, moved) {
                    moved.write(to, &mut unknown);
                }
            }
            _ => {}
        }
        if unknown.is_empty() {
            return spoil(result, flaw);
        }
        for ((low, word), unknown) in (0..).step_by(64).zip(result).zip(unknown) {
            word.unknown = unknown.bits & mask((to - low).min(64));
            word.flaw = if word.is_defined() { Flaw::NONE } else { flaw };
        }
    }
}

fn spoil(words: &mut [Word], flaw: Flaw) {
    words.iter_mut().for_each(|word| *word = word.spoiled(flaw));
}
