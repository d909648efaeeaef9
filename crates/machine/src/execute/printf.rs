//! `vprintf`, whose format and arguments lie in the kernel's memory.

use warpsmith_device::printf::{self, Arguments, MAX_FIELD, MAX_PENDING};
use warpsmith_device::{Outcome, Pointer, Window};

use super::context::Context;
use crate::warp::Warp;

/// Reads up to a NUL, or `most` bytes.
pub fn string(warp: &Warp, context: &mut Context<'_>, lane: usize, address: u64, most: usize) -> Outcome<Vec<u8>> {
    if address == 0 {
        return Ok(b"(null)".into());
    }
    let start = Pointer::new(Window::Generic, address, lane);
    let mut text = Vec::new();
    while text.len() < most.min(MAX_FIELD) {
        match context.read_value(warp, start.plus(text.len() as u64), 1)? {
            0 => break,
            byte => text.push(byte as u8),
        }
    }
    Ok(text)
}

/// Returns how many arguments it took, or -1 for a null format.
pub fn print(warp: &Warp, context: &mut Context<'_>, lane: usize, format: u64, arguments: u64) -> Outcome<u64> {
    if format == 0 {
        return Ok(u64::MAX);
    }
    let format = string(warp, context, lane, format, usize::MAX)?;
    let mut list = List { warp, context, lane, next: arguments, taken: 0 };
    let text = printf::format(&format, &mut list)?;
    let taken = list.taken;
    if context.printed.len() < MAX_PENDING {
        context.printed.extend(text);
    }
    Ok(taken)
}

struct List<'a, 'launch> {
    warp: &'a Warp,
    context: &'a mut Context<'launch>,
    lane: usize,
    /// Each argument is aligned to its size.
    next: u64,
    taken: u64,
}

impl Arguments for List<'_, '_> {
    fn number(&mut self, size: u64) -> Outcome<u64> {
        let address = self.next.wrapping_add(size - 1) & !(size - 1);
        self.next = address.wrapping_add(size);
        self.taken += 1;
        let value =
            self.context.read_value(self.warp, Pointer::new(Window::Generic, address, self.lane), size as usize)?;
        Ok(value as u64)
    }

    fn string(&mut self, most: usize) -> Outcome<Vec<u8>> {
        let address = self.number(8)?;
        string(self.warp, self.context, self.lane, address, most)
    }
}
