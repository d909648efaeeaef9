//! The heap behind a kernel's `malloc` and `free`.

use std::collections::BTreeMap;

/// As large as CUDA's by default.
pub const HEAP_BYTES: u64 = 8 << 20;
/// Every allocation is a multiple of this.
pub const GRANULE: u64 = 16;

/// Ranges, each as its start and its size.
#[derive(Debug, Default)]
pub struct Heap {
    vacant: BTreeMap<u64, u64>,
    taken: BTreeMap<u64, u64>,
}

impl Heap {
    pub fn new(base: u64) -> Heap {
        Heap { vacant: BTreeMap::from([(base, HEAP_BYTES)]), taken: BTreeMap::new() }
    }

    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        let size = size.max(1).checked_next_multiple_of(GRANULE)?;
        let (&start, &room) = self.vacant.iter().find(|(_, room)| **room >= size)?;
        self.vacant.remove(&start);
        if room > size {
            self.vacant.insert(start + size, room - size);
        }
        self.taken.insert(start, size);
        Some(start)
    }

    /// False if `start` is not what `allocate` gave, or was freed already.
    pub fn free(&mut self, start: u64) -> bool {
        let Some(size) = self.taken.remove(&start) else { return false };
        let size = size + self.vacant.remove(&(start + size)).unwrap_or(0);
        match self.vacant.range_mut(..start).next_back() {
            Some((before, room)) if before + *room == start => *room += size,
            _ => drop(self.vacant.insert(start, size)),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join() {
        let mut heap = Heap::new(16);
        let parts = [0; 4].map(|_| heap.allocate(HEAP_BYTES / 4).unwrap());
        assert_eq!(heap.allocate(1), None);
        assert!([0, 2, 1, 3].into_iter().all(|index| heap.free(parts[index])) && !heap.free(parts[0]));
        assert_eq!(heap.allocate(HEAP_BYTES), Some(16));
    }
}
