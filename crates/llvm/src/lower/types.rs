//! The types that a module may name but no value of ours can have.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Space, Type, Types, Vendor};

use super::{amd, buffers, not_on_gpu};

const MAX_VECTOR_BITS: u64 = 64 * Type::MAX_LANES as u64;

/// What `ptr addrspace(N)` is to us.
#[inline]
pub fn pointer_type(types: &mut Types, space: Space) -> Result<Type> {
    match (types.target.vendor, space) {
        (Vendor::Amd, amd::RESOURCE_SPACE) => Ok(Type::I128),
        (Vendor::Amd, buffers::SPACE) => buffers::pointer_type(types),
        (Vendor::Amd, amd::STRIDED_SPACE) => Err(Diagnostic::new("`ptr addrspace(9)` is not supported")),
        _ => Ok(types.pointer(space)),
    }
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

pub fn int_width_fault() -> Diagnostic {
    Diagnostic::new(format!("an integer must have from 1 to {} bits", Type::MAX_INT_BITS))
}

pub fn opaque_fault() -> Diagnostic {
    Diagnostic::new("this type is opaque, so it has no size")
}

pub fn unsupported_type(name: &str) -> Diagnostic {
    not_on_gpu(&format!("a value of type `{name}`"))
}
