//! The memory that the warps of a ring share: their budget, the launch's presets, the regions of sites, and scratch space.

use warpsmith_device::{Region, Window};

use super::layout::{Bytes, site, workspace};
use super::translation::Translation;
use crate::program::{Preset, Program};

pub struct Workspace {
    bytes: Bytes,
    /// Where offset 0 is in those.
    origin: i32,
    /// What has been granted, less what has been taken away.
    granted: i64,
}

impl Workspace {
    /// `shared` is the first address of the block's shared memory, and its size.
    pub fn new(
        translation: &Translation,
        program: &Program,
        word: impl Fn(Preset) -> u32,
        shared: [u64; 2],
    ) -> Workspace {
        const ALIGN: usize = 64;
        let sites = site::BYTES as usize * translation.sites.len();
        let bytes = Bytes(vec![0; sites + ALIGN + translation.workspace_bytes]);
        let start = bytes.0.as_ptr().addr();
        let origin = ((start + sites).next_multiple_of(ALIGN) - start) as i32;
        let mut own = Workspace { bytes, origin, granted: 0 };
        for (index, (_, preset)) in (0..).zip(&program.presets) {
            own.bytes.set_word(origin + workspace::PRESETS + 4 * index, word(*preset));
        }
        own.bytes.set_wide(origin + workspace::SHARED_START, shared[0]);
        own.bytes.set_wide(origin + workspace::SHARED_BYTES, shared[1]);
        own
    }

    #[inline(always)]
    pub(super) fn address(&mut self) -> *mut u8 {
        self.bytes.0.as_mut_ptr().wrapping_add(self.origin as usize)
    }

    /// Lets so many instructions run before loops pause. `is_in_step` also pauses warps before they take turns.
    #[inline(always)]
    pub fn grant(&mut self, instructions: i64, is_in_step: bool) {
        self.granted = instructions;
        self.bytes.set_wide(self.origin + workspace::BUDGET, instructions as u64);
        self.bytes.set_word(self.origin + workspace::IS_IN_STEP, is_in_step.into());
    }

    /// How many instructions have run since the grant.
    #[inline(always)]
    pub fn spent(&self) -> i64 {
        self.granted - self.bytes.wide(self.origin + workspace::BUDGET) as i64
    }

    /// Makes every loop pause.
    pub fn end_budget(&mut self) {
        self.granted = self.spent();
        self.bytes.set_wide(self.origin + workspace::BUDGET, 0);
    }

    /// How many warps have ended since this was last asked.
    #[inline(always)]
    pub fn take_ended(&mut self) -> usize {
        let warps = self.bytes.word(self.origin + workspace::ENDED);
        self.bytes.set_word(self.origin + workspace::ENDED, 0);
        warps as usize
    }

    /// Whether global memory has been written since this was last asked.
    #[inline(always)]
    pub fn take_effect(&mut self) -> bool {
        let lanes = self.bytes.word(self.origin + workspace::HAD_EFFECT);
        self.bytes.set_word(self.origin + workspace::HAD_EFFECT, 0);
        lanes != 0
    }

    /// If a step has stopped at a site's check, gives the site the region of its address. True if that is a new one, so
    /// that the step is worth trying again. A region with a null host is the block's shared memory.
    #[inline(always)]
    pub fn refill(&mut self, translation: &Translation, region: impl FnOnce(Window, u64) -> Option<Region>) -> bool {
        let Some(index) = self.bytes.word(self.origin + workspace::MISSED_SITE).checked_sub(1) else { return false };
        self.bytes.set_word(self.origin + workspace::MISSED_SITE, 0);
        let site = &translation.sites[index as usize];
        let first = i64::from(site.bytes.start);
        let address = self.bytes.wide(self.origin + workspace::MISSED_ADDRESS).wrapping_add_signed(first);
        let Some(region) = region(site.window, address).filter(|region| region.writable || !site.stores) else {
            return false;
        };
        let fields = [
            (site::START, region.base.wrapping_add_signed(-first)),
            (site::COUNT, (region.size + 1).saturating_sub(site.bytes.len() as u64)),
            (site::HOST, (region.host.expose_provenance() as u64).wrapping_add_signed(-first)),
            (site::IS_SHARED, u64::from(region.host.is_null()).wrapping_neg()),
        ];
        let start = self.origin + site::offset(index as usize);
        let is_new = fields.iter().any(|(field, value)| self.bytes.wide(start + field) != *value);
        fields.into_iter().for_each(|(field, value)| self.bytes.set_wide(start + field, value));
        is_new
    }
}
