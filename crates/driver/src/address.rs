//! Where a copy or a fill reads and writes.

use crate::device::MAX_PITCH;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug)]
pub enum Address {
    /// It has to be in memory that the device knows.
    Device(u64),
    Unified(Unified),
}

/// An address in memory that the device knows, or in any memory of the host's. The latter cannot be checked, so safe
/// code cannot make one. A C function can take one as a parameter, on its caller's word.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Unified(u64);

/// One end of a copy of a box, which is some layers of some rows of some bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub start: Address,
    /// The box's first corner: a byte, a row and a layer.
    pub origin: [u64; 3],
    /// The bytes from one row to the next. It may be zero if the box has one row.
    pub pitch: u64,
    /// The rows in one layer. It may be zero if the box has one layer.
    pub height: u64,
}

/// The machine's own allocations lie above all of the host's.
pub(crate) fn is_host_address(address: u64) -> bool {
    address < 1 << 48
}

impl Unified {
    /// # Safety
    /// If it is an address of the host's, then what any command reaches from it is valid until that command has ended,
    /// and nothing else uses it meanwhile.
    #[allow(unsafe_code)]
    pub unsafe fn new(address: u64) -> Unified {
        Unified(address)
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

impl From<Unified> for Address {
    fn from(unified: Unified) -> Address {
        Address::Unified(unified)
    }
}

impl Address {
    pub(crate) fn number(self) -> u64 {
        let (Address::Device(number) | Address::Unified(Unified(number))) = self;
        number
    }

    fn plus(self, offset: u64) -> Address {
        let number = self.number().saturating_add(offset);
        match self {
            Address::Device(_) => Address::Device(number),
            Address::Unified(_) => Address::Unified(Unified(number)),
        }
    }
}

impl Rows {
    /// For a box of one row.
    pub fn single(start: Address) -> Rows {
        Rows { start, origin: [0; 3], pitch: 0, height: 0 }
    }

    /// Where each row of a box starts.
    pub(crate) fn starts(self, [_, height, depth]: [u64; 3]) -> impl Iterator<Item = u64> {
        (0..depth).flat_map(move |z| (0..height).map(move |y| self.row(y, z).number()))
    }

    fn offset(self, [x, y, z]: [u64; 3]) -> u64 {
        z.saturating_mul(self.height).saturating_add(y).saturating_mul(self.pitch).saturating_add(x)
    }

    /// Where a row of the box starts.
    pub(crate) fn row(self, y: u64, z: u64) -> Address {
        self.start.plus(self.offset(self.origin)).plus(self.offset([0, y, z]))
    }

    /// Refuses a box that sticks out of its rows or its layers.
    pub(crate) fn check_holds(self, [width, height, depth]: [u64; 3]) -> Result {
        let holds = |room: u64, start: u64, length: u64| room == 0 || start.saturating_add(length) <= room;
        ensure(holds(self.pitch, self.origin[0], width) && holds(self.height, self.origin[1], height))?;
        ensure(self.pitch <= MAX_PITCH && height.checked_mul(depth).is_some())
    }

    /// How many bytes there are from the first of a box to its last. The box is not empty.
    pub(crate) fn reach(self, [width, height, depth]: [u64; 3]) -> Result<usize> {
        ensure((width <= self.pitch || height * depth == 1) && (height <= self.height || depth == 1))?;
        Ok(self.offset([width, height - 1, depth - 1]) as usize)
    }
}
