//! Integer operations, each stated once on exact numbers and then wrapped to its width.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Neg, Rem, Shl, Shr, Sub};

use num_bigint::BigInt;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Flags, Op, Overflow, mask};

use crate::Word;

/// A number with room for the exact results at some widths: `i128` up to 64 bits, and `BigInt` beyond.
pub trait Exact:
    Clone
    + Ord
    + From<i64>
    + From<u64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn unsigned(words: &[Word]) -> Self;
    fn times(self, other: Self) -> Self;
    /// The lowest 64 bits, in two's complement.
    fn low(&self) -> u64;
    /// How many bits the magnitude has.
    fn length(&self) -> u32;

    #[inline]
    fn of(value: i64) -> Self {
        value.into()
    }

    #[inline]
    fn signed(words: &[Word], bits: u32) -> Self {
        let sign = Self::of(1) << (bits - 1);
        (Self::unsigned(words) ^ sign.clone()) - sign
    }

    /// The nearest number that an integer of this width can hold.
    #[inline]
    fn saturated(self, bits: u32, signed: bool) -> Self {
        let end = Self::of(1) << (bits - u32::from(signed));
        self.clamp(if signed { -end.clone() } else { Self::of(0) }, end - Self::of(1))
    }

    #[inline]
    fn fits(&self, bits: u32, signed: bool) -> bool {
        self.clone().saturated(bits, signed) == *self
    }

    /// Appends the lowest `bits` bits.
    #[inline]
    fn write(self, bits: u32, words: &mut Vec<Word>) {
        words.push(Word::new(self.low() & mask(bits)));
        for low in (1..bits.div_ceil(64)).map(|index| 64 * index) {
            words.push(Word::new((self.clone() >> low).low() & mask(bits - low)));
        }
    }
}

impl Exact for i128 {
    #[inline]
    fn unsigned(words: &[Word]) -> i128 {
        words[0].bits.into()
    }

    /// An unsigned product may wrap into the sign bit of an `i128`. Its low bits are still right, and it is still seen
    /// to overflow 64 bits.
    #[inline]
    fn times(self, other: i128) -> i128 {
        self.wrapping_mul(other)
    }

    #[inline]
    fn low(&self) -> u64 {
        *self as u64
    }

    fn length(&self) -> u32 {
        128 - self.unsigned_abs().leading_zeros()
    }
}

impl Exact for BigInt {
    fn unsigned(words: &[Word]) -> BigInt {
        words.iter().rev().fold(BigInt::ZERO, |high, word| (high << 64) + word.bits)
    }

    fn times(self, other: BigInt) -> BigInt {
        self * other
    }

    fn low(&self) -> u64 {
        (self & BigInt::from(u64::MAX)).iter_u64_digits().next().unwrap_or(0)
    }

    fn length(&self) -> u32 {
        self.bits() as u32
    }
}

/// Faults on the divisions that are undefined, and not merely poison.
pub fn check_division<N: Exact>(op: Op, bits: u32, dividend: &[Word], divisor: &[Word]) -> Result<()> {
    let fault = if N::unsigned(divisor) == N::of(0) {
        "division by zero"
    } else if matches!(op, Op::Sdiv | Op::Srem)
        && N::signed(divisor, bits) == N::of(-1)
        && !(-N::signed(dividend, bits)).fits(bits, true)
    {
        "the lowest number is divided by -1"
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(fault))
}

/// The result for operands of `bits` bits, before it is wrapped to `result_bits`. `None` is poison.
#[inline]
pub fn evaluate<N: Exact>(op: Op, flags: Flags, bits: u32, result_bits: u32, operands: [&[Word]; 3]) -> Option<N> {
    let unsigned = |index: usize| N::unsigned(operands[index]);
    let signed = |index: usize| N::signed(operands[index], bits);
    let operand = |index: usize, is_signed: bool| if is_signed { signed(index) } else { unsigned(index) };
    let truth = |holds: bool| N::of(holds.into());
    let shift = || Some(unsigned(1)).filter(|amount| *amount < N::of(bits.into())).map(|amount| amount.low() as u32);
    let exact = |op: Op, is_signed: bool| match op {
        Op::Add => Some(operand(0, is_signed) + operand(1, is_signed)),
        Op::Sub => Some(operand(0, is_signed) - operand(1, is_signed)),
        Op::Mul => Some(operand(0, is_signed).times(operand(1, is_signed))),
        Op::Shl => Some(operand(0, is_signed) << shift()?),
        _ => Some(operand(0, is_signed)),
    };
    let saturated = |op: Op, is_signed: bool| Some(exact(op, is_signed)?.saturated(bits, is_signed));
    let wraps = |op: Op, is_signed: bool| exact(op, is_signed).is_none_or(|exact| !exact.fits(result_bits, is_signed));
    let promised = |flag: Flags, broken: &dyn Fn() -> bool| (!flags.contains(flag) || !broken()).then_some(());
    let zero = || N::of(0);
    // Moves the pieces of `width` bits into the opposite order.
    let reversed = |width: u32| {
        let piece = |index: u32| (unsigned(0) >> (index * width)) & N::from(mask(width));
        (0..bits / width).fold(zero(), |high, index| (high << width) | piece(index))
    };
    Some(match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => {
            promised(Flags::NO_UNSIGNED_WRAP, &|| wraps(op, false))?;
            promised(Flags::NO_SIGNED_WRAP, &|| wraps(op, true))?;
            exact(op, false)?
        }
        Op::Udiv | Op::Sdiv => {
            let (dividend, divisor) = (operand(0, op == Op::Sdiv), operand(1, op == Op::Sdiv));
            promised(Flags::EXACT, &|| dividend.clone() % divisor.clone() != zero())?;
            dividend / divisor
        }
        Op::Urem => unsigned(0) % unsigned(1),
        Op::Srem => signed(0) % signed(1),
        Op::And => unsigned(0) & unsigned(1),
        Op::Or => {
            promised(Flags::DISJOINT, &|| unsigned(0) & unsigned(1) != zero())?;
            unsigned(0) | unsigned(1)
        }
        Op::Xor => unsigned(0) ^ unsigned(1),
        Op::Lshr | Op::Ashr => {
            let amount = shift()?;
            promised(Flags::EXACT, &|| (unsigned(0) >> amount) << amount != unsigned(0))?;
            operand(0, op == Op::Ashr) >> amount
        }
        Op::Smin => signed(0).min(signed(1)),
        Op::Smax => signed(0).max(signed(1)),
        Op::Umin => unsigned(0).min(unsigned(1)),
        Op::Umax => unsigned(0).max(unsigned(1)),
        Op::SaddSat | Op::UaddSat => saturated(Op::Add, op == Op::SaddSat)?,
        Op::SsubSat | Op::UsubSat => saturated(Op::Sub, op == Op::SsubSat)?,
        Op::SshlSat | Op::UshlSat => saturated(Op::Shl, op == Op::SshlSat)?,
        Op::SmulHigh | Op::UmulHigh => exact(Op::Mul, op == Op::SmulHigh)? >> bits,
        Op::Abs => {
            promised(Flags::EDGE_IS_POISON, &|| !(-signed(0)).fits(bits, true))?;
            signed(0).max(-signed(0))
        }
        Op::Ctpop => N::of(operands[0].iter().map(|word| i64::from(word.bits.count_ones())).sum()),
        Op::Ctlz | Op::Cttz if unsigned(0) == zero() => {
            promised(Flags::EDGE_IS_POISON, &|| true)?;
            N::of(bits.into())
        }
        Op::Ctlz => N::of((bits - unsigned(0).length()).into()),
        Op::Cttz => N::of(((unsigned(0) & -unsigned(0)).length() - 1).into()),
        Op::Bswap => reversed(8),
        Op::Bitreverse => reversed(1),
        Op::Fshl | Op::Fshr => {
            let amount = (unsigned(2) % N::of(bits.into())).low() as u32;
            let left = if op == Op::Fshl { amount } else { bits - amount };
            (unsigned(0) << left) | (unsigned(1) >> (bits - left))
        }
        Op::Icmp(cond) => truth(cond.accepts(operand(0, cond.is_signed()).cmp(&operand(1, cond.is_signed())))),
        Op::Overflows(kind) => {
            let (op, is_signed) = match kind {
                Overflow::SignedAdd | Overflow::UnsignedAdd => (Op::Add, kind == Overflow::SignedAdd),
                Overflow::SignedSub | Overflow::UnsignedSub => (Op::Sub, kind == Overflow::SignedSub),
                Overflow::SignedMul | Overflow::UnsignedMul => (Op::Mul, kind == Overflow::SignedMul),
            };
            truth(!exact(op, is_signed)?.fits(bits, is_signed))
        }
        Op::Zext => {
            promised(Flags::NON_NEGATIVE, &|| signed(0) < zero())?;
            unsigned(0)
        }
        Op::Sext => signed(0),
        Op::PtrToInt | Op::IntToPtr => unsigned(0),
        // A pointer that leaves its object faults when it is used, so `IN_BOUNDS` is not checked here.
        Op::PtrAdd => unsigned(0) + unsigned(1),
        _ => unreachable!("the verifier allows no {op:?} on integers"),
    })
}
