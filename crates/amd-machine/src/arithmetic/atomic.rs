//! What each atomic makes of a word in memory.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_sanitizer::Update;

use super::float::{Nans, extreme, format_named};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Swap,
    /// The first operand is the new value, and the second the one that is expected.
    CompareAndSwap,
    CompareFloatAndSwap,
    Add,
    Subtract,
    SubtractFrom,
    /// Unless it would go below zero.
    SubtractIfEnough,
    SubtractDownToZero,
    /// Or else add the second operand.
    Wrap,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    /// Clears the bits of the first operand, and sets those of the second.
    MaskOr,
    Extreme {
        is_maximum: bool,
        is_signed: bool,
    },
    FloatExtreme {
        is_maximum: bool,
    },
    /// To each element, where the word has two.
    AddFloats {
        format: Format,
        flushes: bool,
    },
}

impl Atomic {
    /// From a name such as `smax_x2`, `max_num_rtn_f32` or `pk_add_bf16`, with the bytes of its word.
    pub fn named(name: &str) -> Option<(Atomic, usize)> {
        let name = name.replace("_rtn", "").replace("_num", "");
        let (operation, ty) = match name.rsplit_once('_') {
            Some((operation, ty)) if ty.ends_with(|last: char| last.is_ascii_digit()) => (operation, ty),
            _ => (&*name, ""),
        };
        let format = format_named(ty);
        let atomic = match operation {
            "swap" | "wrxchg" | "storexchg" => Atomic::Swap,
            "fcmpswap" => Atomic::CompareFloatAndSwap,
            "cmpswap" | "cmpst" | "cmpstore" if format.is_some() => Atomic::CompareFloatAndSwap,
            "cmpswap" | "cmpst" | "cmpstore" => Atomic::CompareAndSwap,
            "add" | "pk_add" => format.map_or(Atomic::Add, |format| Atomic::AddFloats { format, flushes: false }),
            "sub" => Atomic::Subtract,
            "rsub" => Atomic::SubtractFrom,
            "cond_sub" => Atomic::SubtractIfEnough,
            "csub" | "sub_clamp" => Atomic::SubtractDownToZero,
            "wrap" => Atomic::Wrap,
            "inc" => Atomic::Increment,
            "dec" => Atomic::Decrement,
            "and" => Atomic::And,
            "or" => Atomic::Or,
            "xor" => Atomic::Xor,
            "mskor" => Atomic::MaskOr,
            "min" | "max" | "smin" | "smax" | "umin" | "umax" | "fmin" | "fmax" => {
                let is_maximum = operation.ends_with("max");
                match format.is_some() || operation.starts_with('f') {
                    true => Atomic::FloatExtreme { is_maximum },
                    false => {
                        Atomic::Extreme { is_maximum, is_signed: operation.starts_with('s') || ty.starts_with('i') }
                    }
                }
            }
            _ => return None,
        };
        Some((atomic, if ty == "x2" || ty.ends_with("64") { 8 } else { 4 }))
    }

    pub fn has_two_operands(self) -> bool {
        matches!(self, Atomic::CompareAndSwap | Atomic::CompareFloatAndSwap | Atomic::Wrap | Atomic::MaskOr)
    }

    pub fn kind(self) -> Update {
        match self {
            Atomic::CompareAndSwap | Atomic::CompareFloatAndSwap => Update::CompareAndSwap,
            Atomic::Swap => Update::Exchange,
            Atomic::And | Atomic::Or | Atomic::Extreme { .. } | Atomic::FloatExtreme { .. } => Update::Idempotent,
            _ => Update::Other,
        }
    }

    /// The new value of a word of 4 or 8 bytes. Bits above it mean nothing.
    #[inline]
    pub fn apply(self, old: u64, [a, b]: [u64; 2], bytes: usize) -> u64 {
        let float = if bytes == 4 { Format::F32 } else { Format::F64 };
        let either = |is_first: bool, first: u64, second: u64| if is_first { first } else { second };
        match self {
            Atomic::Swap => a,
            Atomic::CompareAndSwap => either(old == b, a, old),
            Atomic::CompareFloatAndSwap => either(float.compare(old, b).is_some_and(|it| it.is_eq()), a, old),
            Atomic::Add => old.wrapping_add(a),
            Atomic::Subtract => old.wrapping_sub(a),
            Atomic::SubtractFrom => a.wrapping_sub(old),
            Atomic::SubtractIfEnough => old.checked_sub(a).unwrap_or(old),
            Atomic::SubtractDownToZero => old.saturating_sub(a),
            Atomic::Wrap => old.checked_sub(a).unwrap_or(old.wrapping_add(b)),
            Atomic::Increment => either(old >= a, 0, old.wrapping_add(1)),
            Atomic::Decrement => either(old == 0 || old > a, a, old.wrapping_sub(1)),
            Atomic::And => old & a,
            Atomic::Or => old | a,
            Atomic::Xor => old ^ a,
            Atomic::MaskOr => old & !a | b,
            Atomic::Extreme { is_maximum, is_signed } => {
                let sign = u64::from(is_signed) << (8 * bytes - 1);
                either((a ^ sign > old ^ sign) == is_maximum, a, old)
            }
            Atomic::FloatExtreme { is_maximum } => extreme(float, old, a, is_maximum, Nans::Ignored),
            Atomic::AddFloats { format, flushes } => {
                let flushed = |bits: u64| if flushes { format.flush(bits) } else { bits };
                let element = |word: u64, at: usize| flushed(word >> at & u64::MAX >> (64 - format.bits()));
                let sum = |at| flushed(format.add(element(old, at), element(a, at), Rounding::NearestEven)) << at;
                (0..8 * bytes).step_by(format.bits() as usize).map(sum).sum()
            }
        }
    }
}
