//! A small, fast GPU tool chain: it compiles LLVM IR, MLIR and CUDA source to PTX, runs and checks kernels on the CPU or on
//! an NVIDIA GPU, and assembles and disassembles AMD code objects. It links no LLVM, and needs no CUDA to build. The
//! `warpsmith` program is built on it.
//!
//! ```
//! # #[cfg(all(feature = "compiler", feature = "device"))] {
//! use warpsmith::{Compiler, Device, Launch};
//!
//! let ir = r#"
//!     define ptx_kernel void @scale(ptr %data, float %by) {
//!       %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
//!       %mine = getelementptr float, ptr %data, i32 %thread
//!       %old = load float, ptr %mine
//!       %new = fmul float %old, %by
//!       store float %new, ptr %mine
//!       ret void
//!     }
//!     declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
//! "#;
//! let ptx = Compiler::new().arch("sm_80".parse()?).compile("scale.ll", ir)?;
//!
//! let device = Device::cpu();
//! let module = device.load("scale.ptx", &ptx)?;
//! let data = device.upload(&[1.0f32, 2.0, 3.0])?;
//! module.launch("scale", &Launch::new([1, 1, 1], [3, 1, 1]).buffer(&data).value(10.0f32))?;
//! assert_eq!(data.read()?, [10.0, 20.0, 30.0]);
//! # }
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! Every input is bytes in memory, with a name that errors call it by. Nothing here prints, exits or keeps global state,
//! and threads may share a compiler, a device and all that is on it.
//!
//! # Features
//!
//! | feature | gives |
//! | --- | --- |
//! | `compiler` | `Compiler`, and the module `mlir` |
//! | `device` | `Device`, `Module`, `Buffer` and `Launch` |
//! | `run` | both, and what joins them: `Compiler::load`, `Check` and `Program` |
//! | `amd` | the module `amd` |
//! | `cli`, a default | all of those, and the `warpsmith` program |
//! | `libraries`, a default | the C libraries that `exec` and `cc` need, inside that program |

#![deny(missing_docs)]
// Each feature uses its own part of what they share.
#![cfg_attr(not(all(feature = "run", feature = "amd")), allow(dead_code))]

#[cfg(feature = "amd")]
pub mod amd;
#[cfg(feature = "compiler")]
mod compiler;
#[cfg(feature = "device")]
mod device;
mod error;
mod failure;
mod fault;
mod input;
mod location;
#[cfg(feature = "compiler")]
pub mod mlir;
mod notice;
pub mod ptx;
#[cfg(feature = "run")]
mod run;
mod target;

#[cfg(feature = "compiler")]
pub use compiler::{Compiler, Debugging, Embedding, Emit, OptLevel};
#[cfg(feature = "device")]
pub use device::{Buffer, CancelToken, CpuOptions, Device, Launch, Module, Observer, Scalar, TensorMap};
pub use error::{Error, ErrorKind, Result};
pub use fault::{Fault, NamedOffset, Thread};
pub use input::{Input, SourceLanguage};
pub use location::Location;
pub use notice::Notice;
#[cfg(feature = "run")]
pub use run::{Agreement, Check, Culprit, Difference, Finding, Program, Tolerance, Verdict};
pub use target::{Arch, PtxVersion};
