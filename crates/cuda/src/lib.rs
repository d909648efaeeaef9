//! `libwarpsmith_cuda.so`: the CUDA driver API, over the PTX machine. It has no Rust API.
//!
//! There is one device, and one lock around all its `state`. Every call has done its work when it returns, which is an
//! order that any use of streams and events allows. `entry` says how a function becomes a C symbol.
//!
//! # Safety
//! Each pointer that a caller passes is null, or valid as `cuda.h` describes it. Handles and device addresses are
//! looked up, so any value is safe there.

// Nearly every function here is a C entry point.
#![allow(unsafe_code)]

#[macro_use]
mod entry;

mod context;
mod copy;
mod device;
mod fill;
mod function;
mod jit;
mod launch;
mod limit;
mod link;
mod lookup;
mod memory;
mod module;
mod pointer;
mod pool;
mod rows;
mod state;
mod status;
mod stream;
mod unsupported;
