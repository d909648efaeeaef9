//! Where each lane of an access points.

use warpsmith_amdgpu::isa::Generation;
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};

use super::Context;
use super::spaces::{in_lds, in_scratch};
use crate::layout::{SCRATCH_BASE, WAVE_SCRATCH_OFFSET};
use crate::program::memory::{Addressing, Offsets, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::row::first_lane;
use crate::scalars::ScalarId;
use crate::wave::Wave;

/// What the four registers of a buffer's descriptor say.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    /// The bytes of an element, and how many records take turns at them.
    pub swizzle: Option<(u64, u64)>,
    pub adds_lane: bool,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    /// Nothing is in range.
    Empty,
    Unchecked,
    Bytes,
    Index,
    IndexAndStride,
}

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Target {
    pub pointer: Pointer,
    /// A bit for each word that is outside its buffer's range. That reads as zero, and is not written.
    pub skipped: u8,
    /// How far apart its words are.
    pub step: usize,
}

impl Context<'_> {
    #[inline]
    pub fn descriptor(&mut self, wave: &Wave, first: ScalarId, has_index: bool) -> Descriptor {
        let [low, high] = [wave.scalars.pair(first), wave.scalars.pair(first + 2)];
        let base = low % (1 << 48);
        if self.widened.0 != base {
            let is_scratch = base >> 32 == SCRATCH_BASE >> 32;
            self.widened = (base, if is_scratch { base } else { self.launch.dispatch.memory.widen(base) });
        }
        let generation = self.launch.program.isa.generation();
        let flags = high >> 32;
        let scale = if generation >= Generation::Gfx12 { [1, 4, 8, 32][(flags >> 18 & 3) as usize] } else { 1 };
        let stride = (low >> 48 & 0x3fff) * scale;
        let element = match low >> 62 {
            0 => None,
            kind if generation >= Generation::Gfx11 => Some(if kind == 3 { 16 } else { 4 }),
            kind => (kind >= 2).then_some(4),
        };
        let adds_lane = flags >> 23 & 1 != 0;
        let records = high % (1 << 32);
        let format = if generation == Generation::Gfx9 { flags >> 15 & 0xf } else { flags >> 12 & 0x7f };
        let bounds = match flags >> 28 & 3 {
            _ if adds_lane && !has_index && (generation == Generation::Gfx9 || base >> 32 == SCRATCH_BASE >> 32) => {
                Bounds::Unchecked
            }
            // A descriptor with no format is bound to nothing.
            _ if format == 0 && !adds_lane => Bounds::Empty,
            _ if generation == Generation::Gfx9 && has_index && stride != 0 => Bounds::Index,
            _ if generation == Generation::Gfx9 => Bounds::Bytes,
            0 => Bounds::IndexAndStride,
            1 => Bounds::Index,
            2 if records == 0 => Bounds::Empty,
            2 => Bounds::Unchecked,
            _ if element.is_some() && stride != 0 => Bounds::IndexAndStride,
            _ => Bounds::Bytes,
        };
        let swizzle = element.map(|bytes| (bytes, 8 << (flags >> 21 & 3)));
        Descriptor { base: self.widened.1, stride, records, swizzle, adds_lane, bounds }
    }

    /// Where the hardware does not do that, a kernel has to tell it where the wave's scratch memory is.
    #[inline]
    pub fn has_flat_scratch(&self, wave: &Wave) -> bool {
        self.launch
            .flat_scratch
            .is_none_or(|pair| wave.scalars.pair(pair) == SCRATCH_BASE + u64::from(WAVE_SCRATCH_OFFSET))
    }

    fn check_flat_scratch(&self, wave: &Wave) -> Outcome {
        if self.has_flat_scratch(wave) {
            return Ok(());
        }
        fault(
            ErrorKind::Bounds,
            first_lane(wave.exec()),
            "uses scratch memory before flat_scratch is set to its wave's part",
        )
    }

    pub fn target(
        &mut self,
        addressing: Addressing,
        offset: i64,
        bytes: usize,
        wave: &Wave,
        lane: usize,
    ) -> Outcome<Target> {
        let global =
            |address: u64| Pointer { window: Window::Global, address: address.wrapping_add_signed(offset), lane };
        let own = |offsets| match offsets {
            Offsets::Zero => 0,
            Offsets::Row(row) => wave.rows[row][lane],
            Offsets::ByLane => 4 * lane as u32,
        };
        let narrow = |base: u64, offsets| (base as u32).wrapping_add(own(offsets)).wrapping_add(offset as u32);
        let pointer = match addressing {
            Addressing::Global(row) => global(wave.value(row, true, lane)),
            Addressing::Based(base, offsets) => global(wave.scalars.read(base).wrapping_add(own(offsets).into())),
            Addressing::Lds(base, offsets) => in_lds(narrow(wave.scalars.read(base), offsets), lane),
            Addressing::Scratch(base, offsets) => {
                self.check_flat_scratch(wave)?;
                in_scratch(narrow(wave.scalars.read(base), offsets), lane)
            }
            // The offset has no say in which memory is meant.
            Addressing::Flat(row) => match wave.value(row, true, lane) {
                address if address >> 32 == SHARED_APERTURE >> 32 => in_lds(narrow(address, Offsets::Zero), lane),
                address if address >> 32 == PRIVATE_APERTURE >> 32 => {
                    self.check_flat_scratch(wave)?;
                    in_scratch(narrow(address, Offsets::Zero), lane)
                }
                address => global(address),
            },
            Addressing::Buffer { descriptor, index, offset: row, scalar_offset } => {
                let descriptor = self.descriptor(wave, descriptor, index.is_some());
                let index = index.map_or(0, |row| wave.rows[row][lane]);
                let offset = narrow(0, row.map_or(Offsets::Zero, Offsets::Row));
                return Ok(descriptor.target(
                    [index, offset, wave.scalars.read(scalar_offset) as u32],
                    bytes,
                    wave.lanes(),
                    lane,
                ));
            }
        };
        Ok(Target { pointer, skipped: 0, step: 4 })
    }
}

impl Descriptor {
    /// For the descriptor of scratch memory: where a scalar offset takes each lane's own bytes.
    #[inline]
    pub fn scratch_start(&self, scalar_offset: u32, lanes: usize) -> Option<u32> {
        let start =
            (self.base + u64::from(scalar_offset)).wrapping_sub(SCRATCH_BASE + u64::from(WAVE_SCRATCH_OFFSET)) as i32;
        let is_scratch =
            self.base >> 32 == SCRATCH_BASE >> 32 && self.adds_lane && self.swizzle == Some((4, lanes as u64));
        is_scratch.then_some((start / lanes as i32) as u32)
    }

    /// The scalar offset is neither checked nor swizzled.
    fn target(&self, [index, offset, scalar_offset]: [u32; 3], bytes: usize, lanes: usize, lane: usize) -> Target {
        if let Some(start) = self.scratch_start(scalar_offset, lanes) {
            return Target { pointer: in_scratch(start.wrapping_add(offset), lane), skipped: 0, step: 4 };
        }
        let index = u64::from(index) + if self.adds_lane { lane as u64 } else { 0 };
        let is_outside = |word: u32| {
            let end = u64::from(offset.wrapping_add(4 * word)) + bytes.min(4) as u64;
            match self.bounds {
                Bounds::Empty => true,
                Bounds::Unchecked => false,
                Bounds::Bytes => end > self.records,
                Bounds::Index => index >= self.records,
                Bounds::IndexAndStride => index >= self.records || end > self.stride,
            }
        };
        let skipped = (0..bytes.div_ceil(4) as u32).map(|word| u8::from(is_outside(word)) << word).sum::<u8>();
        // An offset just below zero is out of range, but the words after it are not.
        let offset = if skipped & 1 != 0 { i64::from(offset as i32) as u64 } else { offset.into() };
        let (within, step) = match self.swizzle {
            Some((element, group)) => {
                let first = (index / group * self.stride).wrapping_add(offset / element * element).wrapping_mul(group);
                (
                    first.wrapping_add(index % group * element + offset % element),
                    if element == 4 { 4 * group as usize } else { 4 },
                )
            }
            None => ((index * self.stride).wrapping_add(offset), 4),
        };
        let address = (self.base + u64::from(scalar_offset)).wrapping_add(within);
        Target { pointer: Pointer { window: Window::Global, address, lane }, skipped, step }
    }
}
