//! What LLVM's constructs mean in our IR. Nothing here folds: the IR says what the user wrote.

pub mod amd;
mod annotations;
mod attributes;
mod body;
mod buffers;
mod constant;
mod cuda_builtins;
mod instructions;
mod intrinsics;
mod layout;
mod module;
mod promises;
mod quad;
mod subnormals;
mod tail_calls;
mod types;

pub use annotations::Annotations;
pub use attributes::{FunctionAttributes, ParamAttributes, asm_effects};
pub use body::Body;
pub use buffers::lower_buffer_pointers;
pub use constant::{Constant, ConstantKind};
pub use cuda_builtins::adopt_cuda_builtins;
pub use instructions::{
    alloca, call, cast, check_argument_count, compare_exchange, element_pointer, implied_align, member, shuffle, store,
    switch, variadic_arg,
};
pub use intrinsics::{call_intrinsic, float_class, is_intrinsic};
pub use layout::{apply_data_layout, data_layout};
pub use module::{
    align_call, annotate, apply_triple, debug_file, debug_function, debug_line, is_kernel_convention, loop_hint,
    module_flag, special_variable, weak_reference,
};
pub use promises::{assume_aligned, data_kind, set_data_kind};
pub use quad::{quad_constant, quad_type, refuse_quad_arithmetic};
pub use tail_calls::TailCalls;
pub use types::{int_width_fault, opaque_fault, pointer_type, unsupported_type, vector_type};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Scope, Target, Vendor};

use crate::names;

/// The diagnostic for something that is valid LLVM IR, but that no GPU can do.
pub fn not_on_gpu(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} cannot be compiled for a GPU"))
}

pub fn scope(target: &Target, name: &str) -> Result<Scope> {
    names::scope(target.vendor, name).ok_or_else(|| {
        Diagnostic::new(format!("unknown scope \"{name}\"")).with_help(match target.vendor {
            Vendor::Amd => r#"the scopes are "singlethread", "wavefront", "workgroup", "cluster" and "agent""#,
            _ => r#"the scopes are "singlethread", "block", "cluster" and "device""#,
        })
    })
}
