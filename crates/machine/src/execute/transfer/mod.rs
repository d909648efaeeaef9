//! Loads and stores for a whole warp.
//!
//! The commonest patterns have a short way, in `runs`, and a shorter one for warps in lockstep, in `together`. The rest
//! go the `general` way.

// The hottest loops of the machine: checking lane by lane is several times slower.
#![allow(unsafe_code)]

use warpsmith_device::{Outcome, Vectors};

use super::context::Context;
use crate::operand::Destination;
use crate::program::{Transfer, WordTransfer};
use crate::row::Mask;
use crate::warp::Warp;

mod general;
mod runs;
mod shape;
mod together;

pub use shape::find_runs;
pub use together::Addresses;

/// For a caller that is inside [`Vectors::run`], and logs nothing.
#[inline(always)]
pub fn run_word<const CHECKED: bool>(
    word: &WordTransfer,
    warp: &mut Warp<CHECKED>,
    context: &mut Context<'_>,
    vectors: Vectors,
    mask: Mask,
) -> Outcome {
    match runs::transfer(word, word.registers, warp, context, vectors, mask) {
        Some(()) => Ok(()),
        None => general::transfer(word, warp.checked(), context, mask),
    }
}

#[inline(never)]
pub fn run<R: AsRef<[Destination]>>(
    transfer: &Transfer<R>,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    if context.is_logging || !transfer.has_runs() {
        return general::transfer(transfer, warp, context, mask);
    }
    context.vectors.run(
        #[inline(always)]
        move |vectors| run_here(transfer, warp, context, vectors, mask),
    )
}

/// As `run_word`, for any size.
#[inline(always)]
pub fn run_here<R: AsRef<[Destination]>>(
    transfer: &Transfer<R>,
    warp: &mut Warp,
    context: &mut Context<'_>,
    vectors: Vectors,
    mask: Mask,
) -> Outcome {
    let done = match *transfer.registers.as_ref() {
        _ if !transfer.has_runs() => None,
        [a] => runs::transfer(transfer, [a], warp, context, vectors, mask),
        [a, b] => runs::transfer(transfer, [a, b], warp, context, vectors, mask),
        [a, b, c, d] => runs::transfer(transfer, [a, b, c, d], warp, context, vectors, mask),
        _ => None,
    };
    match done {
        Some(()) => Ok(()),
        None => general::transfer(transfer, warp, context, mask),
    }
}
