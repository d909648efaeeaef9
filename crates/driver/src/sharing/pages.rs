//! Pages of the host's that can be mapped more than once: a file in memory, and ranges of addresses to put it at.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};
use warpsmith_device::Region;

use crate::error::{Error, Result, ensure};

/// The device's address for these pages is the host's plus this, so that the host cannot use it by mistake.
const DEVICE_OFFSET: u64 = 1 << 48;
const UNBACKED: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// Zeros, which take no memory until they are touched.
pub fn memory_file(size: u64) -> Result<File> {
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"warpsmith".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(Error::OutOfMemory);
    }
    // SAFETY: it is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(size).map_err(|_| Error::OutOfMemory)?;
    Ok(file)
}

/// A range of the host's addresses, which is unmapped when this is dropped.
pub struct Pages {
    start: usize,
    size: usize,
}

fn mapped(start: *mut libc::c_void) -> Result<usize> {
    if start == MAP_FAILED { Err(Error::OutOfMemory) } else { Ok(start as usize) }
}

impl Pages {
    /// Addresses with nothing behind them yet.
    pub fn reserve(size: u64) -> Result<Pages> {
        let size = size as usize;
        // SAFETY: the system chooses addresses that are free.
        let start = mapped(unsafe { libc::mmap(null_mut(), size, libc::PROT_NONE, UNBACKED, -1, 0) })?;
        Ok(Pages { start, size })
    }

    /// All of a file, which may be closed afterwards.
    pub fn of_file(file: &File) -> Result<Pages> {
        let size = file.metadata().map_err(|_| Error::InvalidValue)?.len() as usize;
        ensure(size > 0)?;
        // SAFETY: as in `reserve`.
        let start = unsafe { libc::mmap(null_mut(), size, PROT_READ | PROT_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
        Ok(Pages { start: mapped(start)?, size })
    }

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    pub fn host(&self) -> *mut u8 {
        self.start as *mut u8
    }

    /// The device's address of its first byte.
    pub fn address(&self) -> u64 {
        self.start as u64 + DEVICE_OFFSET
    }

    /// Panics unless the bytes, which start at an address of the device's, are inside.
    pub fn region(&self, base: u64, size: u64) -> Region {
        let offset = base - self.address();
        assert!(offset + size <= self.size());
        Region { host: self.host().wrapping_add(offset as usize), base, size, writable: true }
    }

    /// Makes `size` bytes at `address` the same bytes as those of a file's pages, from `offset` on.
    pub fn show(&self, address: u64, size: u64, file: &Pages, offset: u64) -> Result {
        let from = file.region(file.address() + offset, size).host.cast();
        let to: *mut libc::c_void = self.region(address, size).host.cast();
        // SAFETY: both ranges are ours. An old size of zero asks for a second mapping of the same pages.
        mapped(unsafe { libc::mremap(from, 0, size as usize, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to) }).map(drop)
    }

    /// Undoes `show`. The bytes stay usable, since a faulty program's kernel may still be running on them.
    pub fn hide(&self, address: u64, size: u64) -> Result {
        let at = self.region(address, size).host.cast();
        // SAFETY: the range is ours.
        mapped(unsafe { libc::mmap(at, size as usize, PROT_READ | PROT_WRITE, UNBACKED | MAP_FIXED, -1, 0) }).map(drop)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and whoever uses its bytes keeps this alive.
        unsafe { libc::munmap(self.host().cast(), self.size) };
    }
}
