//! CUDA's runtime API, as far as its versions 12 and 13 agree. Internal to warpsmith: no stable API.
//!
//! It is a layer over the documented driver API, which it finds in `libcuda.so.1` at the first call. So a process has
//! one driver, however many copies of the runtime it holds. A copy keeps only what the compiler registered with it
//! (`registry`), and each thread's last error (`error`). Streams, events, arrays and graphs are the driver's handles.
//!
//! `entry` says how a function becomes a C symbol, and `driver` how it calls the driver.
//!
//! # Safety
//! Each pointer that a caller passes is null, or valid as `cuda_runtime_api.h` describes it.

// Nearly every function here is a C entry point.
#![allow(unsafe_code)]

mod array;
mod copy;
mod copy_shaped;
pub mod device;
pub mod driver;
pub mod entry;
mod error;
mod fill;
mod format;
mod function;
mod graph;
pub mod graph_nodes;
mod launch;
pub mod library;
mod memory;
pub mod properties;
mod registry;
mod status;
mod stream;
mod texture;
mod types;
mod unsupported;

/// What every file of entry points needs.
pub mod prelude {
    pub use warpsmith_ffi_base::{In, Out};

    pub use crate::status::{Error, Result, ensure};
    pub use crate::types::{Handle, Location, NULL, Pointer, Stream};
    pub use crate::{call, entry_points, forward};
}
