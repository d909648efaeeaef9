//! Remembers who last stored each byte of global memory, for [`Watch::Stores`](crate::Watch::Stores).

use rustc_hash::FxHashMap;
use warpsmith_base::Span;

use crate::grid::coordinates;

/// A store or an atomic instruction, as one thread did it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Store {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// Of the instruction, in the code that the device loaded.
    pub span: Span,
}

#[derive(Clone, Copy, Default)]
pub struct Writer {
    pub block: u64,
    pub thread: u32,
    pub span: Span,
}

const PAGE_WORDS: u64 = 64;

/// Whole words are kept in pages. Any other store is kept by its bytes, until the whole word is stored again.
#[derive(Default)]
pub struct Stores {
    pages: FxHashMap<u64, Box<[Option<Writer>]>>,
    bytes: FxHashMap<u64, Writer>,
    grid: [u32; 3],
    block: [u32; 3],
}

impl Stores {
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Stores {
        Stores { grid, block, ..Stores::default() }
    }

    pub fn record(&mut self, address: u64, size: u64, writer: Writer) {
        if !(address | size).is_multiple_of(4) {
            return self.bytes.extend((address..address + size).map(|byte| (byte, writer)));
        }
        for word in address / 4..(address + size) / 4 {
            let page = self.pages.entry(word / PAGE_WORDS).or_insert_with(|| vec![None; PAGE_WORDS as usize].into());
            page[(word % PAGE_WORDS) as usize] = Some(writer);
        }
        if !self.bytes.is_empty() {
            for byte in address..address + size {
                self.bytes.remove(&byte);
            }
        }
    }

    pub fn last(&self, address: u64) -> Option<Store> {
        let of_word = || self.pages.get(&(address / 4 / PAGE_WORDS))?[(address / 4 % PAGE_WORDS) as usize];
        let Writer { block, thread, span } = self.bytes.get(&address).copied().or_else(of_word)?;
        Some(Store { block: coordinates(block, self.grid), thread: coordinates(thread.into(), self.block), span })
    }
}
