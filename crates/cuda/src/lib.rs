//! `libwarpsmith_cuda.so`: the CUDA driver API, as a C face on `warpsmith_driver`. It has no Rust API.
//!
//! It knows the names, numbers and layouts of `cuda.h`. It reads and writes the caller's pointers, and leaves the work
//! to that crate. `entry` says how a function becomes a C symbol, and `status` which error is which `CUresult`.
//!
//! # Safety
//! Each pointer that a caller passes is null, or valid as `cuda.h` describes it. Handles and device addresses are
//! looked up, so any value is safe there.

// Nearly every function here is a C entry point.
#![allow(unsafe_code)]

#[macro_use]
mod entry;

mod array;
mod capture;
mod context;
mod copy;
mod device;
mod event;
mod executable;
mod fill;
mod function;
mod graph;
mod harness;
mod init;
mod ipc;
mod jit;
mod launch;
mod link;
mod lookup;
mod managed;
mod memory;
mod module;
mod node;
mod node_parameters;
mod pointer;
mod pool;
mod reference;
mod staged_launch;
mod status;
mod stream;
mod tensor_map;
mod texture;
mod unsupported;
mod values;
mod virtual_memory;
