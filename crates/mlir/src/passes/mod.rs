//! Changes to a document, under the names and with the options that `mlir-opt` gives them.

mod attach_target;
mod binary;
mod inline_ptx;
mod options;
mod outline;

pub use attach_target::{attach_nvvm_target, attach_rocdl_target};
pub use binary::{Binary, BinaryOptions, Object, ObjectFormat, binaries, device_modules, modules_to_binaries};
pub use inline_ptx::convert_inline_ptx;
pub use outline::outline_kernels;
