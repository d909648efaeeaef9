//! The bytes of global memory that a launch or a copy has used. Work in other streams, and the host, may race with those.

use std::ops::Range;

#[derive(Default)]
pub struct Footprint {
    pub uses: Vec<Use>,
    /// Where in a kernel the uses were made, such as "saxpy.cu:3". With no line table, a place is empty.
    pub places: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub bytes: Range<u64>,
    pub writes: bool,
    pub manner: Manner,
    /// An index into [`Footprint::places`], if it has any.
    pub place: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Manner {
    Plain,
    /// It races only with plain accesses.
    Atomic,
    /// A flag: whoever else uses it is taken to be keeping in step with the kernel by that means.
    Signal,
}

impl Use {
    pub fn plain(bytes: Range<u64>, writes: bool) -> Use {
        Use { bytes, writes, manner: Manner::Plain, place: 0 }
    }
}
