//! A warp that runs in lockstep with others.

use crate::row::Mask;
use crate::warp::{Unchecked, Warp};

/// `S` is the scheduler's state of the warp.
pub struct Member<'g, S> {
    pub state: &'g mut S,
    pub mask: Mask,
    /// Its index among all the warps of the blocks that run together.
    pub index: u32,
    /// The index of its block among those, and that block's shared memory.
    pub(super) block: usize,
    pub(super) shared: *mut u8,
}

impl<S: AsMut<Warp>> Member<'_, S> {
    /// For the operands of the launch's program.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub(super) fn warp(&mut self) -> &mut Unchecked {
        // SAFETY: `Lockstep` makes a member only of a warp that holds the registers of the launch's verified program,
        // and runs no other instructions.
        unsafe { self.state.as_mut().unchecked() }
    }
}
