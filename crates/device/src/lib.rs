//! What every device has, whatever its instruction set: memory, launches and faults. Internal to warpsmith: no stable
//! API.
//!
//! A host uses a [`Device`]. A machine that is one keeps its buffers in a [`Memory`], and describes each launch to the
//! sanitizer and to reports as a [`Dispatch`].

mod address;
mod device;
mod dispatch;
mod error;
mod fault;
pub mod floats;
mod footprint;
mod grid;
mod heap;
mod kernel;
mod late;
mod launch;
mod mappings;
pub mod masks;
mod memory;
pub mod printf;
pub mod racy;
mod runs;
pub mod schedule;
mod storage;
mod stores;
pub mod texture;
mod vectors;
mod written;

pub use address::{
    FUNCTION_WINDOW, LOCAL_START, LOCAL_WINDOW, PARAMETER_WINDOW, Pointer, SHARED_START, SHARED_WINDOW, Window,
    in_block, rank_of,
};
pub use device::{Architecture, Detached, Device, Module, Modules};
pub use dispatch::{Dispatch, SharedVariable};
pub use error::{Details, Error, ErrorKind, NamedOffset, Party, Result, SourceLine};
pub use fault::{Act, Assertion, Fault, LineEntry, Origin, Outcome, fault};
pub use footprint::{Footprint, Manner, Use};
pub use grid::{Tiling, coordinates, index_of, thread_name, volume};
pub use heap::{HEAP_GRANULE, Heap};
pub use kernel::{Clustering, Kernel, Limits, Parameter};
pub use launch::{Launch, Observer, Watch};
pub use mappings::{Owner, Region};
pub use memory::{HeapChoice, Memory};
pub use runs::{RUN, Runs, are_runs};
pub use storage::Storage;
pub use stores::{Store, Stores, Writer};
pub use vectors::Vectors;
pub use written::{Written, WrittenByBuffer};
