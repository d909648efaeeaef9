//! The work that a stream takes. A command is plain data, and borrows nothing from the call that made it.

use std::fmt;
use std::sync::Arc;

use crate::address::{Address, Rows};
use crate::error::Result;
use crate::ids::{EventId, FunctionId};

#[derive(Clone, Debug)]
pub enum Command {
    Copy {
        to: Address,
        from: Address,
        size: usize,
    },
    /// The extent counts bytes, rows and layers.
    CopyBox {
        to: Rows,
        from: Rows,
        extent: [u64; 3],
    },
    /// The extent counts elements and rows.
    Fill {
        to: u64,
        element: Integer,
        pitch: u64,
        extent: [u64; 2],
    },
    Launch(KernelLaunch),
    Record(EventId),
    WaitForEvent(EventId),
    WriteValue {
        address: u64,
        value: Integer,
    },
    WaitForValue {
        address: u64,
        value: Integer,
        condition: Condition,
    },
    Call(HostFunction),
    /// Gives back device or pooled memory.
    Free(u64),
    /// Does nothing, but has its place in the order.
    Nothing,
}

/// A function of the program's. It is called after a fault too, and is told of that.
#[derive(Clone)]
pub struct HostFunction {
    body: Arc<dyn Fn(Result) + Send + Sync>,
    /// The C function and its argument, for a graph's node to give back. With none, it cannot become a node.
    pub origin: Option<(extern "C" fn(usize), usize)>,
}

impl HostFunction {
    pub fn new(body: impl Fn(Result) + Send + Sync + 'static) -> HostFunction {
        HostFunction { body: Arc::new(body), origin: None }
    }

    pub(crate) fn call(&self, health: Result) {
        (self.body)(health);
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("HostFunction")
    }
}

#[derive(Clone, Debug)]
pub struct KernelLaunch {
    pub function: FunctionId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks. With none, the function's own size counts.
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    /// Whether all its blocks run at once, so that they can wait for each other.
    pub is_cooperative: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Integer {
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
}

/// What a stream waits for, of the value in memory and the one that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// As for counters that wrap round: their difference is not negative.
    AtLeast,
    Equal,
    /// Some bit is set in both.
    And,
    /// Some bit is clear in both.
    Nor,
}

impl Integer {
    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Integer::U8(_) => 1,
            Integer::U16(_) => 2,
            Integer::U32(_) => 4,
            Integer::U64(_) => 8,
        }
    }

    pub fn widened(self) -> u64 {
        match self {
            Integer::U8(value) => value.into(),
            Integer::U16(value) => value.into(),
            Integer::U32(value) => value.into(),
            Integer::U64(value) => value,
        }
    }

    /// Repeats it through `bytes`.
    pub(crate) fn fill(self, bytes: &mut [u8]) {
        match self {
            Integer::U8(value) => bytes.fill(value),
            Integer::U16(value) => bytes.as_chunks_mut().0.fill(value.to_le_bytes()),
            Integer::U32(value) => bytes.as_chunks_mut().0.fill(value.to_le_bytes()),
            Integer::U64(value) => bytes.as_chunks_mut().0.fill(value.to_le_bytes()),
        }
    }
}

impl Condition {
    /// `found` is as wide as `given`, with zeros above.
    pub(crate) fn holds(self, found: u64, given: Integer) -> bool {
        let unused_bits = 64 - 8 * given.size();
        let given = given.widened();
        match self {
            Condition::AtLeast => (found.wrapping_sub(given) << unused_bits).cast_signed() >= 0,
            Condition::Equal => found == given,
            Condition::And => found & given != 0,
            Condition::Nor => !(found | given) << unused_bits != 0,
        }
    }
}
