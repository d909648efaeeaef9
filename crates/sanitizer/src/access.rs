//! How a machine describes an instruction's use of memory.

use warpsmith_device::Pointer;

use crate::site::RegisterId;

/// What one lane did to some bytes.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub pointer: Pointer,
    pub size: u64,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Read,
    /// Reads what tells an asynchronous unit where its data is.
    ReadDescriptor,
    Write {
        changes: bool,
    },
    Update,
    /// Changes an mbarrier, which may complete its phase.
    Signal {
        completes: bool,
    },
    /// Tests an mbarrier's phase.
    Await {
        passes: bool,
    },
    /// Takes them fresh from the heap or the stack.
    Allocate,
    /// Gives them back to the heap, which races with other threads' accesses as a write does.
    Free,
}

impl Deed {
    pub fn writes(self) -> bool {
        matches!(self, Deed::Write { .. } | Deed::Update | Deed::Signal { .. } | Deed::Free)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Deed::Update | Deed::Signal { .. } => "updates",
            Deed::Write { .. } => "writes",
            Deed::Free => "frees",
            _ => "reads",
        }
    }
}

/// The registers that an instruction moves to or from memory.
#[derive(Clone, Default)]
pub struct Data {
    /// None stands for a constant, or for a result that is thrown away.
    pub registers: Vec<Option<RegisterId>>,
    /// Whether it is a load or a store, whose registers are the elements of each access.
    pub is_elementwise: bool,
    /// Whether no other load has the same base register, so that it cannot be copying a struct in parts.
    pub is_lone: bool,
}
