//! The heap behind a kernel's `malloc` and `free`.
//!
//! For the sanitizer, a block gets a gap before it, and a freed block is not used again until there is no other room.
//! Neither counts against the heap's size.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// As in CUDA.
pub const DEFAULT_HEAP_BYTES: u64 = 8 << 20;
/// Every block starts at a multiple of this.
pub const HEAP_GRANULE: u64 = 16;
/// What a sanitized heap has beyond its size, for gaps and freed blocks.
pub const SPARE_BYTES: u64 = 8 << 20;
/// Gaps are this wide until they take a quarter of the spare bytes, and then one granule.
const WIDE_GAP: u64 = 256;

/// What `malloc` gave.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u64,
    /// As it was asked for.
    pub size: u64,
    pub is_freed: bool,
    gap: u64,
}

impl Block {
    fn rounded_size(&self) -> u64 {
        self.size.max(1).next_multiple_of(HEAP_GRANULE)
    }

    pub fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.size
    }
}

#[derive(Debug)]
pub struct Heap {
    /// How much more the live blocks may take.
    room: u64,
    /// The sum of the gaps of the live blocks.
    gaps: u64,
    /// The size of each range, by its start.
    vacant: BTreeMap<u64, u64>,
    blocks: BTreeMap<u64, Block>,
    /// The freed ones among the blocks, from the oldest.
    quarantine: VecDeque<u64>,
}

impl Heap {
    /// A heap of `size` bytes, in a range of addresses that may have some to spare.
    pub fn new(addresses: Range<u64>, size: u64) -> Heap {
        let vacant = BTreeMap::from([(addresses.start, addresses.end - addresses.start)]);
        Heap { room: size, gaps: 0, vacant, blocks: BTreeMap::new(), quarantine: VecDeque::new() }
    }

    pub fn allocate(&mut self, size: u64, is_sanitized: bool) -> Option<u64> {
        let rounded = size.max(1).checked_next_multiple_of(HEAP_GRANULE).filter(|rounded| *rounded <= self.room)?;
        let mut gap = match self.gaps {
            gaps if !is_sanitized || gaps >= SPARE_BYTES => 0,
            gaps if gaps >= SPARE_BYTES / 4 => HEAP_GRANULE,
            _ => WIDE_GAP,
        };
        let start = loop {
            match self.take(gap + rounded) {
                Some(start) => break start + gap,
                None if !self.quarantine.is_empty() => self.release_older_half(),
                None if gap > 0 => gap = 0,
                None => return None,
            }
        };
        self.room -= rounded;
        self.gaps += gap;
        self.blocks.insert(start, Block { start, size, is_freed: false, gap });
        Some(start)
    }

    /// None if `start` is not what `allocate` gave, or was freed already.
    pub fn free(&mut self, start: u64, is_sanitized: bool) -> Option<Block> {
        let block = self.blocks.get_mut(&start).filter(|block| !block.is_freed)?;
        block.is_freed = true;
        let block = *block;
        self.room += block.rounded_size();
        self.gaps -= block.gap;
        if is_sanitized {
            self.quarantine.push_back(start);
        } else {
            self.release(start);
        }
        Some(block)
    }

    /// Whether all the bytes are in one live block.
    pub fn holds(&self, bytes: Range<u64>) -> bool {
        let before = self.blocks.range(..=bytes.start).next_back();
        before.is_some_and(|(_, block)| !block.is_freed && bytes.end <= block.bytes().end)
    }

    /// The blocks on either side of an address, one of which may hold it.
    pub fn neighbours(&self, address: u64) -> impl Iterator<Item = Block> {
        let before = self.blocks.range(..=address).next_back();
        let after = self.blocks.range(address.saturating_add(1)..).next();
        before.into_iter().chain(after).map(|(_, block)| *block)
    }

    fn take(&mut self, size: u64) -> Option<u64> {
        let (&start, &room) = self.vacant.iter().find(|(_, room)| **room >= size)?;
        self.vacant.remove(&start);
        if room > size {
            self.vacant.insert(start + size, room - size);
        }
        Some(start)
    }

    fn release_older_half(&mut self) {
        let older: Vec<_> = self.quarantine.drain(..self.quarantine.len().div_ceil(2)).collect();
        older.into_iter().for_each(|start| self.release(start));
    }

    fn release(&mut self, start: u64) {
        let Some(block) = self.blocks.remove(&start) else { return };
        let end = start + block.rounded_size();
        let start = start - block.gap;
        let size = end - start + self.vacant.remove(&end).unwrap_or(0);
        match self.vacant.range_mut(..start).next_back() {
            Some((before, room)) if before + *room == start => *room += size,
            _ => drop(self.vacant.insert(start, size)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: u64 = 1 << 20;

    #[test]
    fn freed_neighbours_join() {
        let mut heap = Heap::new(16..16 + SIZE, SIZE);
        let parts = [0; 4].map(|_| heap.allocate(SIZE / 4, false).unwrap());
        assert_eq!(heap.allocate(1, false), None);
        assert!([0, 2, 1, 3].into_iter().all(|index| heap.free(parts[index], false).is_some()));
        assert!(heap.free(parts[0], false).is_none());
        assert_eq!(heap.allocate(SIZE, false), Some(16));
    }

    #[test]
    fn gaps_and_freed_blocks_take_none_of_its_size() {
        let mut heap = Heap::new(0..SIZE + SPARE_BYTES, SIZE);
        for _ in 0..4 {
            let blocks: Vec<_> = std::iter::from_fn(|| heap.allocate(HEAP_GRANULE, true)).collect();
            assert_eq!(blocks.len() as u64, SIZE / HEAP_GRANULE);
            assert!(blocks.iter().all(|start| !heap.holds(start + HEAP_GRANULE..start + HEAP_GRANULE + 1)));
            assert!(blocks.into_iter().all(|start| heap.free(start, true).is_some() && !heap.holds(start..start + 1)));
        }
    }
}
