//! What a kernel did wrong, as data.

use crate::location::Location;

/// The threads and the memory that the report of a kernel's fault names. [`Error::fault`](crate::Error::fault) gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// The thread that met the fault, and then any other that has a part in it, such as the other side of a race.
    pub threads: Vec<Thread>,
    /// The memory that was reached for.
    pub memory: Option<NamedOffset>,
    /// Whether a [`Divergence`](crate::ErrorKind::Divergence) is in the mask of a shuffle or a vote, and not at a barrier.
    pub is_wrong_mask: bool,
}

/// An address, as seen from the buffer or the variable that it is in or nearest to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedOffset {
    /// What reports call that buffer or variable.
    pub name: String,
    /// From its start, in bytes.
    pub offset: i64,
}

/// One thread of a launch, at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its block's index in the grid.
    pub block: [u32; 3],
    /// Its index in the block.
    pub thread: [u32; 3],
    /// The instruction, in the PTX.
    pub ptx: Option<Location>,
    /// What the PTX's line table says of the instruction.
    pub source: Option<Location>,
}
