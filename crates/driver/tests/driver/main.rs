//! The driver, through its Rust API. The tests of the C library are in crates/warpsmith/tests/embedding.
#![allow(unsafe_code)]

mod calls;
mod fixture;
mod order;
mod races;
mod tensors;
