//! `libwarpsmith_nvvm.so`: the C APIs of libNVVM and nvJitLink, over our compiler. It has no Rust API.
//!
//! NVIDIA's libraries hand each other LTO IR and cubins, which only they and a GPU can read. Here both hold PTX, and
//! `nvrtc` makes NVIDIA's NVRTC follow suit. Clients treat them as opaque, so they need no change.
//!
//! # Safety
//! Each pointer that a caller passes is null, or valid as `nvvm.h`, `nvJitLink.h` or `nvrtc.h` describes it.

// Nearly every function here is a C entry point.
#![allow(unsafe_code)]

mod lto_ir;
mod nvjitlink;
#[cfg(target_os = "linux")]
mod nvrtc;
mod nvvm;
