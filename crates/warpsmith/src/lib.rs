//! A small, fast GPU tool chain: it compiles LLVM IR and MLIR to PTX, runs kernels on the CPU or on an NVIDIA GPU, and
//! assembles and disassembles AMD code objects. It links no LLVM, and needs no CUDA to build.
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
//! | `compiler` | `Compiler` |
//! | `device` | `Device`, `Module`, `Buffer` and `Launch` |
//! | `amd` | the module `amd` |
//! | `cli`, the default | all three, and the `warpsmith` program |

#![deny(missing_docs)]

#[cfg(feature = "amd")]
pub mod amd;
#[cfg(feature = "compiler")]
mod compiler;
#[cfg(feature = "device")]
mod device;
mod error;
mod target;

#[cfg(feature = "compiler")]
pub use compiler::{Compiler, OptLevel};
#[cfg(feature = "device")]
pub use device::{Buffer, Device, Launch, Module};
pub use error::{Error, ErrorKind, Location, Result};
pub use target::{Arch, PtxVersion};
