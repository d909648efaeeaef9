//! The allocations of one address space, and which of their bytes are undefined.

use std::ops::Range;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{in_block, rank_of};
use warpsmith_ir::MemoryKind;

use crate::memory::{FUNCTION_WINDOW, kind_at, window};
use crate::{Call, Datum, Host, Memory, Shade};

/// Above any buffer of the machine's, and unlike any number that a kernel is likely to compute.
const GLOBAL_ADDRESSES: Range<u64> = 0x1a7b_35c9 << 32..1 << 62;
/// Lower addresses are the machine's own, while it runs inline PTX.
const FIRST_IN_WINDOW: u64 = 1 << 20;
const MAX_ALLOCATION: u64 = 1 << 31;

/// As a [`Host`] it refuses every call.
#[derive(Clone)]
pub struct Arena {
    /// In order of address.
    objects: Vec<Object>,
    bytes: Vec<u8>,
    /// The bytes past its end are defined.
    shades: Vec<Shade>,
    labels: String,
    unused: Range<u64>,
    /// The least distance between two objects, and their alignment.
    gap: u64,
    starts_undefined: bool,
}

#[derive(Clone)]
struct Object {
    address: u64,
    bytes: Range<usize>,
    label: Range<usize>,
    is_read_only: bool,
    is_freed: bool,
}

impl Default for Arena {
    fn default() -> Arena {
        Arena::new(MemoryKind::Global)
    }
}

impl Arena {
    pub(crate) fn new(space: MemoryKind) -> Arena {
        let (unused, gap) = match window(space) {
            0 => (GLOBAL_ADDRESSES, 1 << 32),
            start => {
                (start + FIRST_IN_WINDOW..start + (1 << 32), if space == MemoryKind::Stack { 1 << 12 } else { 1 << 16 })
            }
        };
        let (objects, bytes, shades, labels) = Default::default();
        Arena {
            objects,
            bytes,
            shades,
            labels,
            unused,
            gap,
            starts_undefined: matches!(space, MemoryKind::Shared | MemoryKind::Stack),
        }
    }

    /// Puts a buffer at the address that a device gave it, which has to be above those of earlier ones.
    pub fn place(&mut self, address: u64, bytes: &[u8], label: &str) -> Result<()> {
        self.push(address, bytes.len() as u64, label)?;
        self.store(address, bytes, &[])
    }

    /// The shared memory of a whole cluster, given that of one block. None if its addresses leave no room for a rank.
    pub(crate) fn for_cluster(&self, blocks: usize) -> Option<Arena> {
        let mut all = self.clone();
        for rank in 1..blocks {
            for object in &self.objects {
                let label = format!("{} in the cluster's block {rank}", self.label(object));
                all.push(in_block(object.address, rank), object.bytes.len() as u64, &label).ok()?;
            }
        }
        (blocks == 1 || rank_of(self.unused.start) == 0).then_some(all)
    }

    /// Whether this is the address of something that the interpreter placed, and a device would place elsewhere.
    pub fn is_own_address(&self, address: u64) -> bool {
        kind_at(address) != MemoryKind::Global
            || address >> 32 == FUNCTION_WINDOW >> 32
            || GLOBAL_ADDRESSES.contains(&address) && self.bytes(address, 0).is_ok()
    }

    fn push(&mut self, address: u64, size: u64, label: &str) -> Result<()> {
        let start = self.bytes.len();
        let is_above = self.objects.last().is_none_or(|last| last.address < address);
        if !is_above || size > MAX_ALLOCATION || self.bytes.try_reserve(size as usize).is_err() {
            return Err(no_memory(size, label));
        }
        let bytes = start..start + size as usize;
        self.bytes.resize(bytes.end, 0);
        if self.starts_undefined {
            self.extend_shades(bytes.end, Shade::FRESH)?;
        }
        self.labels += label;
        let label = self.labels.len() - label.len()..self.labels.len();
        self.objects.push(Object { address, bytes, label, is_read_only: false, is_freed: false });
        Ok(())
    }

    fn extend_shades(&mut self, end: usize, shade: Shade) -> Result<()> {
        let more = end.saturating_sub(self.shades.len());
        self.shades.try_reserve(more).map_err(|_| no_memory(more as u64, "undefined data"))?;
        self.shades.extend(std::iter::repeat_n(shade, more));
        Ok(())
    }

    /// The number of the last object that starts at or before `address`.
    #[inline]
    fn nearest(&self, address: u64) -> Option<usize> {
        self.objects.partition_point(|object| object.address <= address).checked_sub(1)
    }

    #[inline]
    fn locate(&self, address: u64, size: usize) -> Result<(&Object, Range<usize>)> {
        let inside = self.nearest(address).map(|at| &self.objects[at]).and_then(|object| {
            let start = object.bytes.start.checked_add(usize::try_from(address - object.address).ok()?)?;
            let end = start.checked_add(size).filter(|&end| end <= object.bytes.end && !object.is_freed)?;
            Some((object, start..end))
        });
        inside.ok_or_else(|| self.stray(address, size))
    }

    #[cold]
    fn stray(&self, address: u64, size: usize) -> Diagnostic {
        let distance = |object: &&Object| address.abs_diff(object.address + object.bytes.len() as u64 / 2);
        let near = self.objects.iter().min_by_key(distance);
        Diagnostic::new(match near.filter(|object| distance(object) < object.bytes.len() as u64 + self.gap / 2) {
            Some(object) if object.is_freed => format!("an access reaches {}, which was freed", self.label(object)),
            Some(object) => {
                let offset = address.wrapping_sub(object.address) as i64;
                let length = object.bytes.len();
                let place = format!("offset {offset} of {}, which has {length} bytes", self.label(object));
                format!("an access of {size} bytes is out of bounds, at {place}")
            }
            None => format!("an access is out of bounds: the address {address:#x} is in no live allocation"),
        })
    }

    fn label(&self, object: &Object) -> &str {
        &self.labels[object.label.clone()]
    }

    /// The bytes of every object, one after the other.
    pub(crate) fn contents(&self) -> &[u8] {
        &self.bytes
    }
}

fn no_memory(size: u64, label: &str) -> Diagnostic {
    Diagnostic::new(format!("no memory for the {size} bytes of {label}"))
}

impl Memory for Arena {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        let address = self.unused.start;
        let next = (address + 2 * size.min(MAX_ALLOCATION) + self.gap).next_multiple_of(self.gap);
        if next > self.unused.end {
            return Err(no_memory(size, label));
        }
        self.push(address, size, label)?;
        self.unused.start = next;
        Ok(address)
    }

    /// The last object's room is used again. On a stack so is its address; elsewhere a stale pointer has to fault.
    fn free(&mut self, address: u64) -> Result<()> {
        let live = self.nearest(address).map(|at| &mut self.objects[at]);
        let stray = || Diagnostic::new(format!("the address {address:#x} is not the start of a live allocation"));
        live.filter(|object| object.address == address && !object.is_freed).ok_or_else(stray)?.is_freed = true;
        while let Some(last) = self.objects.pop_if(|last| last.is_freed) {
            self.bytes.truncate(last.bytes.start);
            self.shades.truncate(last.bytes.start);
            self.labels.truncate(last.label.start);
            if kind_at(last.address) == MemoryKind::Stack {
                self.unused.start = last.address;
            }
        }
        Ok(())
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        Ok(&self.bytes[self.locate(address, size)?.1])
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let range = self.locate(address, size)?.1;
        Ok(&mut self.bytes[range])
    }

    fn protect(&mut self, address: u64) {
        if let Some(at) = self.nearest(address) {
            self.objects[at].is_read_only = true;
        }
    }

    #[inline]
    fn load(&self, address: u64, size: usize) -> Result<(&[u8], &[Shade])> {
        let range = self.locate(address, size)?.1;
        let shades = self.shades.get(range.start..range.end.min(self.shades.len())).unwrap_or_default();
        Ok((&self.bytes[range], shades))
    }

    #[inline]
    fn store(&mut self, address: u64, bytes: &[u8], shades: &[Shade]) -> Result<()> {
        let (object, range) = self.locate(address, bytes.len())?;
        if object.is_read_only {
            return Err(Diagnostic::new(format!("a store reaches {}, which is constant", self.label(object))));
        }
        self.bytes[range.clone()].copy_from_slice(bytes);
        if shades.iter().any(|shade| shade.unknown != 0) {
            self.extend_shades(range.end, Shade::CLEAR)?;
        }
        let new = shades.iter().copied().chain(std::iter::repeat(Shade::CLEAR));
        self.shades.iter_mut().take(range.end).skip(range.start).zip(new).for_each(|(place, shade)| *place = shade);
        Ok(())
    }
}

impl Host for Arena {
    fn call(&mut self, call: &Call<'_>) -> Result<Datum> {
        Err(call.refusal())
    }
}
