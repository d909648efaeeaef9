//! Where a function's values lie among the words of its frame.

use std::ops::Range;

use warpsmith_ir::{EntityRef, Loops, SymbolId, Value};

use crate::Word;

pub(crate) struct Layout {
    pub symbol: SymbolId,
    /// Value `n` ends where value `n + 1` starts.
    pub starts: Vec<usize>,
    /// A fresh frame, with the constants in place.
    pub initial: Vec<Word>,
    pub flushes_subnormals: bool,
    /// Where lanes run in step, threads count the rounds of these.
    pub loops: Option<Loops>,
}

impl Layout {
    #[inline]
    pub fn range(&self, value: Value) -> Range<usize> {
        self.starts[value.index()]..self.starts[value.index() + 1]
    }
}
