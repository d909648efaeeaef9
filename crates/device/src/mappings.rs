//! The table that says what lies at each address of global memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::address::SLOT_BITS;
use crate::error::NamedOffset;
use crate::heap::Heap;

const FIRST_SLOT: u64 = 0x210;
/// Halfway between two multiples of 2^32, so that the lanes of a warp nearly always agree in their upper words.
const PLACE_IN_SLOT: u64 = (1 << 39) + (1 << 31);
/// An allocation starts less than this power of two after that place.
const STAGGER_BITS: u32 = 37;
/// How far past a range of the host's a stray address is still said to be near it.
const NEAR_BYTES: u64 = 1 << 20;

/// Device addresses, and the host bytes behind them, which a kernel reaches only through [`racy`](crate::racy). Both
/// kinds of address have the same alignment, up to 64 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub host: *mut u8,
    pub base: u64,
    pub size: u64,
    pub writable: bool,
}

impl Region {
    /// The host's address of `size` bytes at `address`, if they are all inside.
    #[inline]
    pub fn host_address(&self, address: u64, size: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.base);
        (offset <= self.size.checked_sub(size)?).then(|| self.host.wrapping_add(offset as usize))
    }

    #[inline]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) < self.size
    }

    pub fn addresses(&self) -> Range<u64> {
        self.base..self.base + self.size
    }
}

/// Keeps the bytes of a region alive, for as long as any launch can see that.
pub type Owner = Arc<dyn Send + Sync>;

#[derive(Clone)]
pub(crate) struct Mapping {
    /// It is empty once it has been freed.
    pub region: Region,
    pub about: Arc<About>,
}

// SAFETY: its bytes are its owner's, or were vouched for by whoever mapped them. It never uses them itself.
#[allow(unsafe_code)]
unsafe impl Send for Mapping {}
// SAFETY: the same.
#[allow(unsafe_code)]
unsafe impl Sync for Mapping {}

#[derive(Clone)]
pub(crate) struct About {
    pub label: String,
    pub owner: Option<Owner>,
    pub is_freed: bool,
    pub parts: Parts,
}

/// What a mapping is divided into, with gaps that only the sanitizer minds.
#[derive(Clone)]
pub(crate) enum Parts {
    Whole,
    /// Each with its label, in order of address.
    Variables(Vec<(String, Range<u64>)>),
    Blocks(Arc<Mutex<Heap>>),
}

impl Mapping {
    pub fn new(region: Region, label: &str, owner: Option<Owner>) -> Mapping {
        let about = About { label: label.into(), owner, is_freed: false, parts: Parts::Whole };
        Mapping { region, about: Arc::new(about) }
    }

    pub fn about_mut(&mut self) -> &mut About {
        Arc::make_mut(&mut self.about)
    }

    /// Leaves only its name, and gives what owned its bytes.
    pub fn free(&mut self) -> Option<Owner> {
        let about = self.about_mut();
        about.is_freed = true;
        about.parts = Parts::Whole;
        let owner = about.owner.take();
        self.region.size = 0;
        owner
    }

    pub fn place(&self, address: u64) -> Option<NamedOffset> {
        let part = match &self.about.parts {
            Parts::Whole => None,
            Parts::Variables(variables) => NamedOffset::nearest(address, variables.iter().cloned()),
            Parts::Blocks(heap) => {
                let label = |is_freed| if is_freed { "a freed block of the heap" } else { "a block of the heap" };
                NamedOffset::nearest(
                    address,
                    heap.lock().neighbours(address).map(|it| (label(it.is_freed), it.bytes())),
                )
            }
        };
        part.or_else(|| NamedOffset::nearest(address, [(&self.about.label, self.region.addresses())]))
    }

    /// Whether bytes are not all in one of its variables or live blocks.
    pub fn has_gap_at(&self, bytes: Range<u64>) -> bool {
        match &self.about.parts {
            Parts::Whole => false,
            Parts::Variables(variables) => {
                let after = variables.partition_point(|(_, variable)| variable.start <= bytes.start);
                variables[..after].last().is_none_or(|(_, variable)| variable.end < bytes.end)
            }
            Parts::Blocks(heap) => !heap.lock().holds(bytes),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Mappings {
    /// The device's own allocations, each in the slot of its address.
    pub slots: Vec<Mapping>,
    /// Those at addresses of the host's, in order. New ones mostly come at one end or the other.
    pub ranges: VecDeque<Mapping>,
}

impl Mappings {
    /// The only mapping that could hold an address.
    #[inline]
    pub fn nearest(&self, address: u64) -> Option<&Mapping> {
        self.slots.get(slot(address)).or_else(|| self.nearest_range(address))
    }

    #[inline(never)]
    fn nearest_range(&self, address: u64) -> Option<&Mapping> {
        self.last_range_before(address.checked_add(1)?)
            .filter(|range| address - range.region.base < range.region.size + NEAR_BYTES)
    }

    pub fn last_range_before(&self, end: u64) -> Option<&Mapping> {
        self.ranges.get(self.ranges_before(end).checked_sub(1)?)
    }

    pub fn ranges_before(&self, end: u64) -> usize {
        self.ranges.partition_point(|range| range.region.base < end)
    }

    pub fn range_at(&self, start: u64) -> Option<usize> {
        self.ranges.binary_search_by_key(&start, |range| range.region.base).ok()
    }
}

#[inline(always)]
pub(crate) fn slot(address: u64) -> usize {
    (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize
}

/// Slots that agree in the low 48 bits of their addresses hold their allocations as far apart as they can.
pub(crate) fn address_of_slot(slot: usize) -> u64 {
    let number = FIRST_SLOT + slot as u64;
    let round = (number >> (48 - SLOT_BITS)) - (FIRST_SLOT >> (48 - SLOT_BITS));
    (number << SLOT_BITS) + PLACE_IN_SLOT + (round.reverse_bits() >> (64 - STAGGER_BITS))
}
