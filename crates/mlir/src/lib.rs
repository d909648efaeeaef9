//! MLIR in and out, the passes of `warpsmith opt`, and the way into our IR. Internal to warpsmith: no stable API.
//!
//! A file is a generic tree of ops. `syntax/ops/` has a row for each op that we know, from which its custom syntax
//! is read and printed and its types are checked.

mod affine;
mod attribute;
mod lower;
mod passes;
mod print;
mod read;
mod syntax;
mod target;
mod tree;
mod types;
mod verify;

pub use attribute::{Attr, Dictionary, Record};
pub use lower::{HostProgram, LaunchParam, LaunchSite, Service, lower_device, lower_host};
pub use passes::{
    Binary, BinaryOptions, Object, ObjectFormat, attach_nvvm_target, attach_rocdl_target, binaries, convert_inline_ptx,
    device_modules, modules_to_binaries, outline_kernels,
};
pub use print::{Syntax, print};
pub use read::{read, read_split};
pub use target::{GpuTarget, NvvmTarget, RocdlTarget};
pub use tree::{Block, Document, Op, Region, Value, ValueList, Values};
pub use types::{FunctionType, Type};
pub use verify::verify;
