//! How an atomic or a reduction combines two values.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::Window;
use warpsmith_ptx::Type;

use super::float::{Modes, extremum};
use super::{fieldwise, float, number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    And,
    Or,
    Xor,
    Add,
    Increment,
    Decrement,
    Min,
    Max,
    Exchange,
    CompareAndSwap,
}

impl Combine {
    pub fn from_name(name: &str) -> Option<Combine> {
        Some(match name {
            "and" => Combine::And,
            "or" => Combine::Or,
            "xor" => Combine::Xor,
            "add" => Combine::Add,
            "inc" => Combine::Increment,
            "dec" => Combine::Decrement,
            "min" => Combine::Min,
            "max" => Combine::Max,
            "exch" => Combine::Exchange,
            "cas" => Combine::CompareAndSwap,
            _ => return None,
        })
    }

    /// What `old` becomes. `c` is the value that a compare-and-swap stores.
    #[inline]
    pub fn apply(self, ty: Type, window: Window, old: u128, b: u128, c: u128) -> u128 {
        match (self, ty.format()) {
            (Combine::Add | Combine::Min | Combine::Max, Some(format)) => {
                // Only single precision in global memory flushes.
                let modes = Modes { ftz: format == Format::F32 && window == Window::Global, ..Modes::plain(format) };
                let combine = |[old, b]: [u64; 2]| match self {
                    Combine::Add => float::add(format, modes.input(old), modes.input(b), Rounding::NearestEven),
                    _ => extremum(format, [old, b], self == Combine::Max, false),
                };
                fieldwise(ty.bits(), format.bits(), [old as u64, b as u64], |pair| modes.output(combine(pair))).into()
            }
            (Combine::And, _) => old & b,
            (Combine::Or, _) => old | b,
            (Combine::Xor, _) => old ^ b,
            (Combine::Add, _) => old.wrapping_add(b),
            (Combine::Increment, _) if old >= b => 0,
            (Combine::Increment, _) => old + 1,
            (Combine::Decrement, _) if old != 0 && old <= b => old - 1,
            (Combine::Min, _) if number(ty, old as u64) < number(ty, b as u64) => old,
            (Combine::Max, _) if number(ty, old as u64) > number(ty, b as u64) => old,
            (Combine::CompareAndSwap, _) if old == b => c,
            (Combine::CompareAndSwap, _) => old,
            _ => b,
        }
    }
}
