//! The memory that a copy or a fill works on.

use warpsmith_ffi::kernels::verdict;

use crate::state::Driver;
use crate::status::{Result, ensure};

/// The machine's own allocations lie above all of the host's.
pub fn is_host_address(address: u64) -> bool {
    address < 1 << 48
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum Place {
    /// It has to be memory that the device knows.
    Device(u64),
    /// That, or any memory of the host's.
    Any(u64),
}

use Place::{Any, Device};

impl Place {
    pub fn plus(self, offset: u64) -> Place {
        match self {
            Device(address) => Device(address.saturating_add(offset)),
            Any(address) => Any(address.saturating_add(offset)),
        }
    }
}

/// The rows of one end of a copy or a fill.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: Place,
    pub pitch: u64,
    /// The rows in one layer.
    pub height: u64,
}

impl Rows {
    pub fn offset(self, [x, y, z]: [u64; 3]) -> u64 {
        z.saturating_mul(self.height).saturating_add(y).saturating_mul(self.pitch).saturating_add(x)
    }

    /// How far a box that is not empty reaches.
    pub fn reach(self, [width, height, depth]: [u64; 3]) -> Result<usize> {
        ensure((width <= self.pitch || height * depth == 1) && (height <= self.height || depth == 1))?;
        Ok(self.offset([width, height - 1, depth - 1]) as usize)
    }
}

impl Driver {
    /// Gives the address, and whether the machine has the bytes. Those that it has not are beyond any check.
    pub fn locate(&mut self, place: Place, size: usize) -> Result<(u64, bool)> {
        let (Device(address) | Any(address)) = place;
        let found = self.cpu.memory().bytes(address, size).map(drop);
        let is_on_host = address != 0 && is_host_address(address.saturating_add(size as u64));
        match (found, place) {
            (Ok(()), _) => Ok((address, true)),
            (Err(_), Any(_)) if is_on_host && self.allocation_at(address).is_none() => Ok((address, false)),
            (Err(error), _) => {
                if self.settings.sanitizes {
                    verdict::note_finding();
                }
                Err(self.refusal(error))
            }
        }
    }
}
