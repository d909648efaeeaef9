//! Runs translated code for some warps, which take turns in it.

// Calling the code is the only way to run it.
#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::frame::Frame;
use super::layout::frame;
use super::translation::Translation;
use super::workspace::Workspace;
use crate::program::Preset;
use crate::row::{Row, lanes_of_warp};
use crate::warp::Warp;

/// The frames of the warps, linked through their addresses.
#[derive(Default)]
pub struct Ring {
    /// The first and the last.
    ends: Option<[*mut u8; 2]>,
}

impl Ring {
    /// Tells a frame where the rest of its warp is, and what the ring is to call it.
    #[inline(always)]
    pub fn connect(frame: &mut Frame, warp: &mut Warp, shared: &mut [Row], index: u32) {
        let addresses = [
            (frame::ROWS, warp.rows_address()),
            (frame::SHARED, shared.as_mut_ptr()),
            (frame::LOCAL, warp.local.as_mut_ptr()),
        ];
        addresses.into_iter().for_each(|(field, address)| frame.0.set_wide(field, address.expose_provenance() as u64));
        frame.0.set_word(frame::LIVE, warp.live);
        frame.0.set_word(frame::INDEX, index);
    }

    /// Makes the warps of a block, which have all ended, those of one that starts, and pushes them. `word` gives its presets.
    ///
    /// # Safety
    /// As for `push`, but they need no place to start.
    #[inline(always)]
    pub unsafe fn restart<'f>(
        &mut self,
        code: &Translation,
        frames: impl Iterator<Item = &'f mut Frame>,
        threads: usize,
        word: impl Fn(Preset) -> u32,
    ) {
        let cells: SmallVec<[_; 4]> =
            code.block_presets.iter().map(|(preset, held)| (held.cell, word(*preset))).collect();
        for (warp, frame) in frames.enumerate() {
            let lanes = lanes_of_warp(warp, threads);
            frame.start_at(code, 0, lanes);
            frame.0.set_word(frame::LIVE, lanes);
            cells.iter().for_each(|(cell, word)| frame.0.set_word(*cell, *word));
            // SAFETY: the caller's promise.
            unsafe { self.push(frame) };
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_none()
    }

    /// # Safety
    /// The frame has entered the translation that the ring will run, has been connected and given a place to start, and is in
    /// no ring. It lives, and so does all that it is connected to, for as long as the ring is used.
    #[inline(always)]
    pub unsafe fn push(&mut self, frame: &mut Frame) {
        let new = frame.0.0.as_mut_ptr();
        let [first, last] = self.ends.unwrap_or([new; 2]);
        for (from, field, to) in [
            (last, frame::NEXT, new),
            (new, frame::NEXT, first),
            (first, frame::PREVIOUS, new),
            (new, frame::PREVIOUS, last),
        ] {
            // SAFETY: the caller's promise, for this frame and the earlier ones.
            unsafe { from.add(field as usize).cast::<*mut u8>().write_unaligned(to) };
        }
        self.ends = Some([first, new]);
    }

    /// Runs until every warp has halted, which empties the ring. `help` is given the index of each warp that needs the
    /// executor for a step, and gives its frame when it has said how to go on.
    ///
    /// # Safety
    /// The workspace was made for the translation, and its regions are alive. The warps hold the registers of its program,
    /// and their stacks are those of the kernel's frame unless the program moves them. `help` gives the frame that it is asked
    /// for.
    #[inline(always)]
    pub unsafe fn run(
        &mut self,
        code: &Translation,
        workspace: &mut Workspace,
        mut help: impl FnMut(usize, &mut Workspace) -> *mut Frame,
    ) {
        let Some([mut current, _]) = self.ends.take() else { return };
        // SAFETY: that function is at the start of the code, and a translation is made only on a host that can run it.
        let function: unsafe extern "C" fn(*mut u8, *mut u8, *const u8) -> u32 =
            unsafe { std::mem::transmute(code.address(0)) };
        loop {
            // SAFETY: the caller's promises, and those of `push`. The code checks every access to other memory.
            match unsafe { function(current, workspace.address(), code.constants()) } {
                u32::MAX => return,
                // SAFETY: the caller's promise.
                index => current = unsafe { (*help(index as usize, workspace)).0.0.as_mut_ptr() },
            }
        }
    }
}
