//! Changes to a document, under the names and with the options that `mlir-opt` gives them.

mod binary;
mod inline_ptx;
mod options;
mod outline;
mod target;

pub use binary::{Binary, BinaryOptions, Object, ObjectFormat, binaries, device_modules, modules_to_binaries};
pub use inline_ptx::convert_inline_ptx;
pub use outline::outline_kernels;
pub use target::{Target, attach_target};
