//! Which of the host's pages it must not use unnoticed, and their protection.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

use libc::{PROT_NONE, PROT_READ, PROT_WRITE};
use rangemap::{RangeMap, RangeSet};
use warpsmith_device::{NamedOffset, Use};

const OPEN: c_int = PROT_READ | PROT_WRITE;
/// A system call fails on a guarded page, where a load would only be caught. Programs read files straight into one part of
/// a buffer while another is in flight, so a run of at least this many pages leaves open those that it shares.
const LONG_RUN: u64 = 4;
/// Each run takes up one of the process's limited number of mappings.
const MAX_RUNS: usize = 8192;
/// An access to a page that has unordered bytes elsewhere takes microseconds. After this many the page is left open.
const MAX_STEPS: u32 = 8192;

struct Buffer {
    size: u64,
    name: String,
    /// Those that hold nothing else.
    pages: Range<u64>,
}

#[derive(Default)]
pub struct Pages {
    buffers: BTreeMap<u64, Buffer>,
    /// The bytes that unordered work has read, and those that it has written.
    uses: [RangeSet<u64>; 2],
    guarded: RangeMap<u64, c_int>,
    steps: BTreeMap<u64, u32>,
    changes: u64,
}

fn page_size() -> u64 {
    // SAFETY: `sysconf` takes any name.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

fn page_of(address: u64) -> Range<u64> {
    let start = address - address % page_size();
    start..start + page_size()
}

fn inward(bytes: &Range<u64>) -> Range<u64> {
    bytes.start.next_multiple_of(page_size())..page_of(bytes.end).start
}

fn outward(bytes: &Range<u64>) -> Range<u64> {
    page_of(bytes.start).start..bytes.end.next_multiple_of(page_size())
}

fn protect(pages: &Range<u64>, protection: c_int) {
    // SAFETY: the pages hold only a buffer that kernels can read and write, and any fault in them is handled.
    unsafe { libc::mprotect(pages.start as *mut _, (pages.end - pages.start) as usize, protection) };
}

/// Closes the pages of a freed buffer, and gives their memory back.
pub fn discard(bytes: &Range<u64>) {
    let pages = outward(bytes);
    protect(&pages, PROT_NONE);
    // SAFETY: the pages hold nothing else, and nobody may use what they held.
    unsafe { libc::madvise(pages.start as *mut _, (pages.end - pages.start) as usize, libc::MADV_DONTNEED) };
}

pub fn reopen(bytes: &Range<u64>) {
    protect(&outward(bytes), OPEN);
}

/// Whether the process has any memory at an address.
pub fn is_mapped(address: u64) -> bool {
    // SAFETY: with this flag it only looks the address up.
    address < u64::MAX / 2 && unsafe { libc::msync(page_of(address).start as *mut _, 1, libc::MS_ASYNC) == 0 }
}

impl Pages {
    fn buffer_at(&self, address: u64) -> Option<(u64, &Buffer)> {
        let (&start, buffer) = self.buffers.range(..=address).next_back()?;
        (address - start < buffer.size).then_some((start, buffer))
    }

    pub fn knows(&self, address: u64) -> bool {
        self.buffer_at(address).is_some()
    }

    pub fn add_buffer(&mut self, bytes: Range<u64>, name: String, owns_its_pages: bool) {
        let pages = if owns_its_pages { outward(&bytes) } else { inward(&bytes) };
        self.buffers.insert(bytes.start, Buffer { size: bytes.end - bytes.start, name, pages });
    }

    /// Opens all pages, if it knew the buffer, and gives its addresses.
    pub fn remove_buffer(&mut self, start: u64) -> Option<Range<u64>> {
        let addresses = start..start + self.buffers.remove(&start)?.size;
        self.uses.iter_mut().for_each(|uses| uses.remove(addresses.clone()));
        self.open();
        Some(addresses)
    }

    pub fn describe(&self, address: u64) -> String {
        let place = self.buffer_at(address).map(|(start, buffer)| NamedOffset {
            name: buffer.name.clone(),
            offset: (address - start) as i64,
            size: buffer.size,
        });
        format!("{:#}", place.unwrap_or_default())
    }

    pub fn add_use(&mut self, used: &Use) {
        if self.knows(used.bytes.start) {
            self.uses[usize::from(used.writes)].insert(used.bytes.clone());
        }
    }

    pub fn has_uses(&self) -> bool {
        self.uses.iter().any(|uses| !uses.is_empty())
    }

    /// Opens all pages, and gives the addresses among which there were uses.
    pub fn clear_uses(&mut self) -> Option<Range<u64>> {
        self.open();
        let uses = std::mem::take(&mut self.uses);
        let start = uses.iter().filter_map(|uses| uses.first()).map(|bytes| bytes.start).min()?;
        let end = uses.iter().filter_map(|uses| uses.last()).map(|bytes| bytes.end).max()?;
        Some(start..end)
    }

    pub fn guard(&mut self) {
        self.open();
        let mut guarded = RangeMap::new();
        for (uses, protection) in self.uses.iter().zip([PROT_READ, PROT_NONE]) {
            for bytes in uses.iter() {
                self.pages_of(bytes)
                    .filter(|pages| !pages.is_empty())
                    .for_each(|pages| guarded.insert(pages, protection));
            }
        }
        self.guarded = guarded.into_iter().take(MAX_RUNS).collect();
        self.guarded.iter().for_each(|(pages, protection)| protect(pages, *protection));
    }

    /// The pages to guard for some bytes, which may reach across neighbouring buffers.
    fn pages_of(&self, bytes: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.buffer_at(bytes.start).map_or(bytes.start, |(start, _)| start);
        self.buffers.range(first..bytes.end).map(|(&start, buffer)| {
            let mut pages = outward(bytes);
            if bytes.end - bytes.start >= LONG_RUN * page_size() {
                pages.start = if bytes.start > start { inward(bytes).start } else { pages.start };
                pages.end = if bytes.end < start + buffer.size { inward(bytes).end } else { pages.end };
            }
            pages.start.max(buffer.pages.start)..pages.end.min(buffer.pages.end)
        })
    }

    pub fn open(&mut self) {
        if !self.guarded.is_empty() {
            std::mem::take(&mut self.guarded).iter().for_each(|(pages, _)| protect(pages, OPEN));
            self.steps.clear();
            self.changes += 1;
        }
    }

    pub fn is_guarded(&self, address: u64) -> bool {
        self.guarded.contains_key(&address)
    }

    /// Counts up whenever a page is opened for good.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Opens the page of an access. True if it is to be guarded again after one instruction.
    pub fn let_through(&mut self, address: u64, can_step: bool) -> bool {
        if !self.is_guarded(address) {
            return false;
        }
        let page = page_of(address);
        protect(&page, OPEN);
        let steps = self.steps.entry(page.start).or_default();
        *steps += 1;
        let steps_on = can_step && *steps < MAX_STEPS;
        if !steps_on {
            self.guarded.remove(page);
            self.changes += 1;
        }
        steps_on
    }

    pub fn guard_again(&self, address: u64) {
        self.guarded.get(&address).into_iter().for_each(|protection| protect(&page_of(address), *protection));
    }
}
