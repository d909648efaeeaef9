//! Atomics. Each is sequentially consistent, whatever order and scope it names, and lanes go from the lowest.

use warpsmith_base::float::Format;
use warpsmith_device::{Outcome, Window};
use warpsmith_ptx::Type;

use super::context::Context;
use crate::arithmetic::combine::Combine;
use crate::arithmetic::single::flushed;
use crate::lanes::Value;
use crate::program::Atomic;
use crate::row::{Mask, lanes_of};
use crate::warp::Warp;

pub fn run(atomic: &Atomic, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let Atomic { combine, ty, .. } = *atomic;
    let change = move |window, old, b, c| combine.apply(ty, window, old, b, c);
    match (combine, ty.bytes()) {
        (Combine::Add, 4) if ty.is_integer() => update::<4>(atomic, warp, context, mask, |_, old, b, _| old + b),
        (Combine::Add, 4) if ty == Type::Float(Format::F32) => update::<4>(atomic, warp, context, mask, add_floats),
        (_, 2) => update::<2>(atomic, warp, context, mask, change),
        (_, 4) => update::<4>(atomic, warp, context, mask, change),
        (_, 8) => update::<8>(atomic, warp, context, mask, change),
        _ => update::<16>(atomic, warp, context, mask, change),
    }
}

#[inline]
fn add_floats(window: Window, old: u128, b: u128, _: u128) -> u128 {
    let value = |bits: u128| flushed(f32::from_bits(bits as u32), window == Window::Global);
    flushed(value(old) + value(b), window == Window::Global).split().0.into()
}

/// `change` is as [`Combine::apply`], for elements of `SIZE` bytes.
#[inline(never)]
fn update<const SIZE: usize>(
    atomic: &Atomic,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
    change: impl Fn(Window, u128, u128, u128) -> u128,
) -> Outcome {
    let Atomic { address, values, swapped, results, .. } = atomic;
    let whole = SIZE * values.len();
    let mut was_idle = false;
    for lane in lanes_of(mask) {
        let start = warp.pointer(*address, lane);
        let c = warp.get_wide(*swapped, lane);
        match values.len() {
            1 => start.check_window(&[Window::Global, Window::Shared], "an atomic")?,
            _ => start.check_window(&[Window::Global], "an atomic on a vector")?,
        }
        context.check_alignment(warp, start, whole, whole as u64, "updates")?;
        let mut olds = [0; 8];
        for (index, (value, old)) in values.iter().zip(&mut olds).enumerate() {
            let b = warp.get_wide(*value, lane);
            let element = start.plus((index * SIZE) as u64);
            let changed;
            (*old, changed) = context.update(warp, element, SIZE, |old| change(start.window, old, b, c))?;
            was_idle |= !changed;
        }
        results.iter().zip(&olds).for_each(|(result, old)| warp.set_wide(result.slot, lane, *old));
    }
    warp.polls = warp.polls.saturating_add(u32::from(was_idle && !results.is_empty()));
    Ok(())
}
