//! Managed and pinned buffers that have been freed. Their pages stay closed, so that the host is caught using them.

use std::collections::VecDeque;
use std::ops::Range;

use warpsmith_device::Owner;

use super::pages;

/// Each takes up one of the process's limited number of mappings, but no memory.
const MAX_BUFFERS: usize = 1024;

struct Buffer {
    bytes: Range<u64>,
    name: &'static str,
    /// Keeps its addresses from being used again.
    _pages: Owner,
}

#[derive(Default)]
pub struct Freed(VecDeque<Buffer>);

impl Freed {
    /// The pages hold nothing but these bytes.
    pub fn add(&mut self, bytes: Range<u64>, name: &'static str, pages: Owner) {
        pages::discard(&bytes);
        if self.0.len() == MAX_BUFFERS {
            self.0.pop_front();
        }
        self.0.push_back(Buffer { bytes, name, _pages: pages });
    }

    /// Opens the buffer at an address for good, so that the program can go on, and says where in it the address is.
    pub fn open(&mut self, address: u64) -> Option<String> {
        let buffer = self.0.iter().find(|buffer| buffer.bytes.contains(&address))?;
        pages::reopen(&buffer.bytes);
        Some(format!("offset {} of {}", address - buffer.bytes.start, buffer.name))
    }
}
