//! Assembling, disassembling and describing AMDGPU code objects.
//!
//! Assembling what [`disassemble()`] prints gives the same bytes again.
//!
//! ```
//! use warpsmith::amd::{Assembler, disassemble};
//!
//! let object = Assembler::new().target("gfx942".parse()?).assemble("end.s", "end: s_endpgm")?;
//! let source = disassemble(&object)?;
//! assert!(source.contains("s_endpgm"));
//! assert_eq!(Assembler::new().assemble("again.s", &source)?, object);
//! # Ok::<(), warpsmith::Error>(())
//! ```

mod assemble;
mod describe;
mod disassemble;
#[cfg(feature = "compiler")]
mod intrinsics;
#[cfg(feature = "compiler")]
mod occupancy;
mod target;

pub use assemble::Assembler;
pub use describe::{Argument, Description, Kernel, describe, is_container};
#[cfg(feature = "device")]
pub(crate) use disassemble::cannot_use;
pub use disassemble::{Selection, disassemble, disassemble_part, disassemble_raw};
#[cfg(feature = "compiler")]
pub use intrinsics::{Intrinsic, intrinsics};
pub use target::Target;
