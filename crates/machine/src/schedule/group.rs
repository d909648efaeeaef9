//! Lanes of a warp that are at the same point of the program.

use std::cmp::Reverse;

use crate::program::BlockId;
use crate::row::Mask;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Group {
    pub block: BlockId,
    pub depth: u32,
    pub mask: Mask,
}

/// Where lanes are, as their depth of calls and their basic block. The lowest runs first.
pub type Rank = (Reverse<u32>, BlockId);

impl Group {
    pub fn rank(self) -> Rank {
        (Reverse(self.depth), self.block)
    }

    pub fn at(self, block: BlockId) -> Group {
        Group { block, ..self }
    }

    pub fn only(self, mask: Mask) -> Group {
        Group { mask, ..self }
    }
}
