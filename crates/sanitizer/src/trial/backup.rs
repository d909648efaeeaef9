//! The bytes that a buffer had before a trial, saved a page at a time before any thread writes there.

// It copies from and to global memory, which other threads are using.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, Once};

use rustc_hash::FxHashMap;
use warpsmith_device::{Region, Storage, racy};

use crate::record::locked;

pub const PAGE_BYTES: u64 = 16 << 10;

/// By the host's address and the size of each buffer, since a buffer may be mapped at two addresses of the device.
#[derive(Default)]
pub struct Backups(Mutex<FxHashMap<(usize, u64), Arc<Backup>>>);

pub struct Backup {
    bytes: Storage,
    size: u64,
    saved: Vec<Once>,
}

impl Backups {
    /// None if there is no memory for it.
    pub fn of(&self, region: &Region) -> Option<Arc<Backup>> {
        let mut all = locked(&self.0);
        let key = (region.host as usize, region.size);
        if let Some(known) = all.get(&key) {
            return Some(Arc::clone(known));
        }
        let bytes = Storage::zeroed(region.size)?;
        let saved = (0..region.size.div_ceil(PAGE_BYTES)).map(|_| Once::new()).collect();
        Some(Arc::clone(all.entry(key).or_insert(Arc::new(Backup { bytes, size: region.size, saved }))))
    }
}

impl Backup {
    /// Returns when the page is saved, whichever thread does that.
    pub fn save(&self, region: &Region, page: usize) {
        self.saved[page].call_once(|| {
            let offset = page as u64 * PAGE_BYTES;
            let length = PAGE_BYTES.min(self.size - offset);
            if let Some(host) = region.host_address(region.base + offset, length) {
                // SAFETY: both hold those bytes, and until this call ends nobody else uses the copy's.
                unsafe { racy::read(host, std::slice::from_raw_parts_mut(self.at(offset), length as usize)) };
            }
        });
    }

    /// Puts back some bytes of a writable region, which lie in pages that have been saved.
    pub fn restore(&self, region: &Region, bytes: Range<u64>) {
        let length = bytes.end - bytes.start;
        if let Some(host) = region.host_address(bytes.start, length).filter(|_| region.size == self.size) {
            // SAFETY: both hold those bytes, and nobody changes a page of the copy that has been saved.
            unsafe {
                racy::write(host, std::slice::from_raw_parts(self.at(bytes.start - region.base), length as usize))
            };
        }
    }

    fn at(&self, offset: u64) -> *mut u8 {
        self.bytes.start().wrapping_add(offset as usize)
    }
}
