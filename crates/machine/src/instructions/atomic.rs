//! `atom` and `red`. Each is sequentially consistent, whatever order and scope it names, and lanes go from the lowest.

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::Window;
use warpsmith_ptx::Type;

use super::float::{Modes, extremum};
use super::memory::ignore_cache_hints;
use super::single::flushed;
use super::{fieldwise, float, number};
use crate::access::Address;
use crate::decode::{Arg, Decoder};
use crate::lanes::Value;
use crate::step::{Step, step};
use crate::warp::{Slot, Target, lanes_of};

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
    let change = move |window, old, b, c| operation.apply(ty, window, old, b, c);
    let update = Update { address, values, swapped, results };
    d.emit_access(match (operation, ty.bytes()) {
        (Operation::Add, 4) if ty.is_integer() => update.step::<4>(|_, old, b, _| old + b),
        (Operation::Add, 4) if ty == Type::Float(Format::F32) => update.step::<4>(|window, old, b, _| {
            let value = |bits: u128| flushed(f32::from_bits(bits as u32), window == Window::Global);
            flushed(value(old) + value(b), window == Window::Global).split().0.into()
        }),
        (_, 2) => update.step::<2>(change),
        (_, 4) => update.step::<4>(change),
        (_, 8) => update.step::<8>(change),
        _ => update.step::<16>(change),
    });
    Ok(())
}

/// The operands of an atomic instruction, with a value and perhaps a result for each element.
struct Update {
    address: Address,
    values: Vec<Slot>,
    swapped: Slot,
    results: Vec<Target>,
}

impl Update {
    /// `change` is as [`Operation::apply`], for elements of `SIZE` bytes.
    fn step<const SIZE: usize>(
        self,
        change: impl Fn(Window, u128, u128, u128) -> u128 + Send + Sync + 'static,
    ) -> Step {
        let Update { address, values, swapped, results } = self;
        step(move |warp, context, mask| {
            let (mut was_idle, whole) = (false, SIZE * values.len());
            for lane in lanes_of(mask) {
                let (start, c, mut olds) = (address.of_lane(warp, lane), warp.get_wide(swapped, lane), [0; 8]);
                match values.len() {
                    1 => start.check_window(&[Window::Global, Window::Shared], "an atomic")?,
                    _ => start.check_window(&[Window::Global], "an atomic on a vector")?,
                }
                context.check_alignment(warp, start, whole, whole as u64, "updates")?;
                for (index, (value, old)) in values.iter().zip(&mut olds).enumerate() {
                    let (b, element) = (warp.get_wide(*value, lane), start.plus((index * SIZE) as u64));
                    let changed;
                    (*old, changed) = context.update(warp, element, SIZE, |old| change(start.window, old, b, c))?;
                    was_idle |= !changed;
                }
                results.iter().zip(&olds).for_each(|(result, old)| warp.set_wide(result.slot, lane, *old));
            }
            warp.polls = warp.polls.saturating_add(u32::from(was_idle && !results.is_empty()));
            Ok(())
        })
    }
}
