//! `atom` and `red`. Each is sequentially consistent, whatever order and scope it names, and lanes go from the lowest.

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use super::float::{self, Modes, extremum};
use super::memory::ignore_cache_hints;
use super::{fieldwise, number};
use crate::access::Window;
use crate::decode::{Arg, Decoder};
use crate::lanes::step;
use crate::warp::lanes_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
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

impl Operation {
    pub fn from_name(name: &str) -> Option<Operation> {
        Some(match name {
            "and" => Operation::And,
            "or" => Operation::Or,
            "xor" => Operation::Xor,
            "add" => Operation::Add,
            "inc" => Operation::Increment,
            "dec" => Operation::Decrement,
            "min" => Operation::Min,
            "max" => Operation::Max,
            "exch" => Operation::Exchange,
            "cas" => Operation::CompareAndSwap,
            _ => return None,
        })
    }

    /// What `old` becomes. `c` is the value that a compare-and-swap stores.
    #[inline]
    pub fn apply(self, ty: Type, window: Window, old: u128, b: u128, c: u128) -> u128 {
        match (self, ty.format()) {
            (Operation::Add | Operation::Min | Operation::Max, Some(format)) => {
                // Only single precision in global memory flushes.
                let modes = Modes { ftz: format == Format::F32 && window == Window::Global, ..Modes::plain(format) };
                let combine = |[old, b]: [u64; 2]| match self {
                    Operation::Add => float::add(format, modes.input(old), modes.input(b), Rounding::NearestEven),
                    _ => extremum(format, [old, b], self == Operation::Max, false),
                };
                fieldwise(ty.bits(), format.bits(), [old as u64, b as u64], |pair| modes.output(combine(pair))).into()
            }
            (Operation::And, _) => old & b,
            (Operation::Or, _) => old | b,
            (Operation::Xor, _) => old ^ b,
            (Operation::Add, _) => old.wrapping_add(b),
            (Operation::Increment, _) if old >= b => 0,
            (Operation::Increment, _) => old + 1,
            (Operation::Decrement, _) if old != 0 && old <= b => old - 1,
            (Operation::Min, _) if number(ty, old as u64) < number(ty, b as u64) => old,
            (Operation::Max, _) if number(ty, old as u64) > number(ty, b as u64) => old,
            (Operation::CompareAndSwap, _) if old == b => c,
            (Operation::CompareAndSwap, _) => old,
            _ => b,
        }
    }
}

pub fn atomic(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (Some(operation), ty) = (d.take_with(Operation::from_name), d.ty()?) else { return d.refuse() };
    if ty.bits() < 16 {
        return d.refuse();
    }
    let (space, length, first) = (d.space(), d.vector_length(), usize::from(name == "atom"));
    d.ignore(|word| matches!(word, "relaxed" | "acquire" | "release" | "acq_rel" | "noftz"));
    ignore_cache_hints(d);
    let address = d.address(first, space)?;
    let values = d.elements(first + 1, length)?.iter().map(|value| d.read(value, ty)).collect::<Result<Vec<_>>>()?;
    let swapped = if operation == Operation::CompareAndSwap { d.source(first + 2, ty)? } else { values[0] };
    let results = if name == "red" || matches!(d.arg(0)?, Arg::Sink) { &[] } else { d.elements(0, length)? };
    let results = results.iter().map(|result| d.write(result, ty.bits())).collect::<Result<Vec<_>>>()?;
    let size = ty.bytes() as usize;
    d.emit(step(move |warp, context, mask| {
        let mut was_idle = false;
        for lane in lanes_of(mask) {
            let (start, c, mut olds) = (address.of_lane(warp, lane), warp.get_wide(swapped, lane), [0; 8]);
            start.check_alignment(context, warp, size * values.len(), (size * values.len()) as u64, "updates")?;
            for (index, (value, old)) in values.iter().zip(&mut olds).enumerate() {
                let b = warp.get_wide(*value, lane);
                let change = |old| operation.apply(ty, start.window, old, b, c);
                let changed;
                (*old, changed) = context.update(warp, start.plus((index * size) as u64), size, change)?;
                was_idle |= !changed;
            }
            results.iter().zip(olds).for_each(|(result, old)| warp.set_wide(result.slot, lane, old));
        }
        warp.polls = warp.polls.saturating_add(u32::from(was_idle && !results.is_empty()));
        Ok(())
    }));
    Ok(())
}
