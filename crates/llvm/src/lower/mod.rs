//! What LLVM's constructs mean in our IR. Nothing here folds: the IR says what the user wrote.

mod attributes;
mod body;
mod constant;
mod instructions;
mod intrinsics;
mod module;

pub use attributes::{FunctionAttributes, ParamAttributes, asm_effects};
pub use body::Body;
pub use constant::{Constant, ConstantKind, little_endian};
pub use instructions::{alloca, cast, compare_exchange, element_pointer, member, shuffle, store, switch, variadic_arg};
pub use intrinsics::{call_intrinsic, is_intrinsic};
pub use module::{
    annotate, apply_data_layout, check_triple, debug_file, loop_hint, module_flag, relax_cuda_atomics, special_variable,
};

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::Type;

const MAX_VECTOR_BITS: u64 = 64 * Type::MAX_LANES as u64;

/// The diagnostic for something that is valid LLVM IR, but that no GPU can do.
pub fn not_on_gpu(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} cannot be compiled for a GPU"))
}

pub fn unknown_scope(name: &str) -> Diagnostic {
    Diagnostic::new(format!("unknown scope \"{name}\""))
        .with_help("the scopes are \"singlethread\", \"block\", \"cluster\" and \"device\"")
}

pub fn vector_type(element: Type, lanes: u64) -> Result<Type> {
    if !element.is_scalar() {
        return Err(Diagnostic::new("the lanes of a vector must be integers, floats or pointers"));
    }
    if lanes == 0 || lanes > Type::MAX_LANES.into() || lanes * u64::from(element.bits()) > MAX_VECTOR_BITS {
        let limit = Type::MAX_LANES;
        return Err(Diagnostic::new(format!("a vector must have from 1 to {limit} lanes, and at most 32 KiB")));
    }
    Ok(element.vector(lanes as u32))
}
