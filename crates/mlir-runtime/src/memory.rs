//! The memory that kernels can reach: the device's own, what it shares with the host, and what the host registered.

use crate::host_buffer::HostBuffer;
use warpsmith_ffi::In;

use crate::runtime::{Range, RangeKind, Result, Runtime};

const FILL_CHUNK_ELEMENTS: usize = 1 << 18;

/// The first byte that a memref can reach, and how many there are up to its last.
///
/// A descriptor is two pointers, an offset, the sizes and the strides.
pub fn extent(rank: usize, descriptor: In<i64>, element_size: i64) -> Result<(u64, u64)> {
    let aligned = descriptor.at(1)?;
    let offset = descriptor.at(2)?;
    let mut first = offset;
    let mut last = offset;
    for axis in 0..rank {
        let size = descriptor.at(3 + axis)?;
        let stride = descriptor.at(3 + rank + axis)?;
        if size <= 0 {
            return Ok((aligned as u64, 0));
        }
        *(if stride < 0 { &mut first } else { &mut last }) += (size - 1) * stride;
    }
    Ok(((aligned + first * element_size) as u64, ((last - first + 1) * element_size) as u64))
}

impl Runtime {
    pub fn allocate(&mut self, size: u64, is_shared: bool) -> Result<u64> {
        let (address, kind) = match size {
            0 => return Ok(0),
            _ if is_shared => {
                let buffer = HostBuffer::new(size as usize).ok_or("out of memory")?;
                // SAFETY: `free` unmaps the buffer before it drops it.
                unsafe { self.device.map_host(buffer.start(), size, "a gpu.alloc") }?;
                (buffer.start() as u64, RangeKind::Shared(buffer))
            }
            _ => (self.device.allocate_uninitialised(size, "a gpu.alloc")?, RangeKind::Device),
        };
        self.ranges.insert(address, Range { size, kind });
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        self.streams.wait_for_all();
        match self.ranges.get(&address).map(|range| &range.kind) {
            None if address == 0 => {}
            Some(RangeKind::Device) => self.device.free(address)?,
            Some(RangeKind::Shared(_)) => self.device.unmap_host(address)?,
            _ => return Err("this memory is not from a gpu.alloc, or is free already".into()),
        }
        self.ranges.remove(&address);
        Ok(())
    }

    /// Programs register views of what they have registered, and free it unregistered, so ranges that overlap merge.
    ///
    /// # Safety
    /// The bytes are valid for as long as kernels use them.
    pub unsafe fn register(&mut self, address: u64, size: u64) -> Result {
        if size == 0 {
            return Ok(());
        }
        let mut count = 1;
        let mut start = address;
        let mut end = address.checked_add(size).filter(|_| address != 0).ok_or("this is no memory of the host's")?;
        while let Some((&other, range)) = self.ranges.range(..end).next_back().filter(|(at, it)| *at + it.size > start)
        {
            // What a gpu.alloc gave is within reach as it is.
            let RangeKind::Registered(earlier) = range.kind else { return Ok(()) };
            start = start.min(other);
            end = end.max(other + range.size);
            count += earlier;
            self.streams.wait_for_all();
            self.device.unmap_host(other)?;
            self.ranges.remove(&other);
        }
        // SAFETY: the caller's promise.
        unsafe { self.device.map_host(start as *mut u8, end - start, "a registered memref") }?;
        self.ranges.insert(start, Range { size: end - start, kind: RangeKind::Registered(count) });
        Ok(())
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        match self.range_at(address).ok_or("this memory is not registered")? {
            (start, RangeKind::Registered(1)) => {
                self.streams.wait_for_all();
                self.ranges.remove(&start);
                self.device.unmap_host(start)?;
            }
            (_, RangeKind::Registered(count)) => *count -= 1,
            _ => {}
        }
        Ok(())
    }

    fn range_at(&mut self, address: u64) -> Option<(u64, &mut RangeKind)> {
        let (&start, range) = self.ranges.range_mut(..=address).next_back()?;
        (address - start < range.size).then_some((start, &mut range.kind))
    }

    /// No host address is null or has more than 48 bits, so the device is left to refuse a stale address of its own.
    fn is_on_device(&mut self, address: u64) -> bool {
        matches!(self.range_at(address), Some((_, RangeKind::Device))) || !(1..1 << 48).contains(&address)
    }

    /// # Safety
    /// An end that is not the device's has `size` valid bytes.
    pub unsafe fn copy(&mut self, to: u64, from: u64, size: usize) -> Result {
        if size == 0 {
            return Ok(());
        }
        let is_to_device = self.is_on_device(to);
        let is_from_device = self.is_on_device(from);
        if is_to_device && is_from_device {
            return Ok(self.device.copy(to, from, size)?);
        }
        // SAFETY: the caller's promise.
        unsafe {
            match (is_to_device, is_from_device) {
                (true, _) => self.device.write(to, std::slice::from_raw_parts(from as *const u8, size))?,
                (_, true) => (to as *mut u8).copy_from(self.device.read(from, size)?.as_ptr(), size),
                _ => (to as *mut u8).copy_from(from as *const u8, size),
            }
        }
        Ok(())
    }

    pub fn fill(&mut self, to: u64, element: &[u8], count: usize) -> Result {
        let chunk = element.repeat(count.min(FILL_CHUNK_ELEMENTS));
        for start in (0..count).step_by(FILL_CHUNK_ELEMENTS) {
            let part = &chunk[..(count - start).min(FILL_CHUNK_ELEMENTS) * element.len()];
            self.device.write(to.wrapping_add((start * element.len()) as u64), part)?;
        }
        Ok(())
    }
}
