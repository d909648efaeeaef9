//! The bitstream. Records are written without abbreviations, which only save room.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::bitcode::codes::{MAGIC, encoding, entry};

const OUTERMOST_WIDTH: u32 = 2;
const INNER_WIDTH: u32 = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Record {
    pub code: u64,
    pub fields: Vec<u64>,
}

impl Record {
    pub fn new(code: u64, fields: impl IntoIterator<Item = u64>) -> Record {
        Record { code, fields: fields.into_iter().collect() }
    }
}

pub fn letters(text: impl AsRef<[u8]>) -> Vec<u64> {
    text.as_ref().iter().map(|&byte| byte.into()).collect()
}

/// A signed number has its sign in the lowest bit.
pub fn signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}

/// Things that are numbered in the order of their first mention.
pub struct Table<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn number(&mut self, item: T) -> u64 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u64 - 1
        })
    }
}

pub struct Stream {
    bytes: Vec<u8>,
    /// The bits that do not fill a word yet.
    pending: u64,
    pending_bits: u32,
    width: u32,
}

impl Stream {
    pub fn new() -> Stream {
        Stream { bytes: MAGIC.to_vec(), pending: 0, pending_bits: 0, width: OUTERMOST_WIDTH }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    pub fn block(&mut self, id: u64, contents: impl FnOnce(&mut Stream)) {
        self.fixed(entry::ENTER_BLOCK, self.width);
        self.variable(id, 8);
        self.variable(INNER_WIDTH.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        let outer_width = std::mem::replace(&mut self.width, INNER_WIDTH);
        contents(self);
        self.fixed(entry::END_BLOCK, self.width);
        self.align();
        let words = (self.bytes.len() - start) as u32 / 4;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        self.width = outer_width;
    }

    pub fn record(&mut self, code: u64, fields: impl IntoIterator<Item = u64>) {
        self.records([&Record::new(code, fields)]);
    }

    pub fn records<'r>(&mut self, records: impl IntoIterator<Item = &'r Record>) {
        for Record { code, fields } in records {
            self.fixed(entry::UNABBREVIATED, self.width);
            [*code, fields.len() as u64].iter().chain(fields).for_each(|&field| self.variable(field, 6));
        }
    }

    /// A blob needs an abbreviation, and this defines the block's first.
    pub fn blob(&mut self, code: u64, bytes: &[u8]) {
        self.fixed(entry::DEFINE_ABBREVIATION, self.width);
        // Two fields: the code as a literal, and the blob.
        self.variable(2, 5);
        self.fixed(1, 1);
        self.variable(code, 8);
        self.fixed(encoding::BLOB << 1, 4);
        self.fixed(entry::FIRST_ABBREVIATION, self.width);
        self.variable(bytes.len() as u64, 6);
        self.align();
        bytes.iter().for_each(|&byte| self.fixed(byte.into(), 8));
        self.align();
    }

    fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend((self.pending as u32).to_le_bytes());
            (self.pending, self.pending_bits) = (self.pending >> 32, self.pending_bits - 32);
        }
    }

    fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }
}

/// Files that neither LLVM nor our writer would make.
#[cfg(test)]
mod tests {
    use warpsmith_base::Sources;

    use super::*;
    use crate::bitcode::codes::{block, constant, module, ty};

    /// The complaint about a variable that starts as the first of these `i64` constants, which is value 1.
    fn refusal(constants: &[Record]) -> String {
        let mut stream = Stream::new();
        stream.block(block::MODULE, |stream| {
            stream.record(module::VERSION, [2]);
            stream.block(block::TYPES, |stream| stream.record(ty::INTEGER, [64]));
            stream.record(module::VARIABLE, [0, 0, 0, 2, 2, 0, 0, 0]);
            stream.block(block::CONSTANTS, |stream| {
                stream.record(constant::SET_TYPE, [0]);
                stream.records(constants);
            });
        });
        let mut sources = Sources::default();
        crate::read_bitcode(sources.add("input", stream.finish()).unwrap(), &warpsmith_ir::HOST)
            .unwrap_err()
            .to_string()
    }

    fn doubled(value: u64) -> Record {
        Record::new(constant::BINARY, [0, value, value])
    }

    #[test]
    fn a_constant_that_holds_itself_is_refused() {
        assert!(refusal(&[doubled(2), doubled(1)]).contains("holds itself"));
    }

    #[test]
    fn constants_that_unfold_to_a_vast_tree_are_refused() {
        let constants: Vec<_> = (2..100).map(doubled).chain([Record::new(constant::NULL, [])]).collect();
        assert!(refusal(&constants).contains("unfold"));
    }
}
