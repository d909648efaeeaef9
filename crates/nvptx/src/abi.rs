//! PTX's calling convention, as NVIDIA's compilers follow it.

use warpsmith_ir::{Align, Param, Signature, Type, Types};

use crate::spaces::space_name;
use crate::text::Text;

/// How one parameter or result is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// A number or a pointer of this many bits. Between functions, narrow integers are widened to 32.
    Scalar(u32),
    Bytes {
        size: u64,
        align: Align,
    },
}

/// ptxas takes no greater alignment for a parameter.
const MAX_ALIGN: u64 = 128;
/// The number after `.align` has 32 bits.
pub const MAX_DECLARED_ALIGN: u64 = 1 << 31;

impl Slot {
    pub fn of(types: &Types, param: &Param, is_kernel: bool) -> Slot {
        let ty = param.ty;
        let bytes = |size: u64, align: Align| Slot::Bytes { size: size.max(1), align: align.min(Align::of(MAX_ALIGN)) };
        match param.by_value {
            Some(by_value) => bytes(by_value.size, by_value.align),
            None if !ty.is_small_scalar() || ty.is_float() && ty.bits() == 16 => {
                bytes(types.size(ty), param.passed_align.unwrap_or(types.align(ty)))
            }
            None => Slot::Scalar(ty.bits().next_power_of_two().max(if is_kernel { 8 } else { 32 })),
        }
    }

    /// The slots of a function's parameters. The extra arguments of a variadic one come as one more pointer.
    pub fn of_params(types: &Types, signature: &Signature, is_kernel: bool) -> impl Iterator<Item = Slot> {
        let fixed = signature.params.iter().map(move |param| Slot::of(types, param, is_kernel));
        fixed.chain(signature.variadic.then_some(Slot::Scalar(64)))
    }

    pub fn of_result(types: &Types, signature: &Signature) -> Option<Slot> {
        (signature.result.ty != Type::VOID).then(|| Slot::of(types, &signature.result, false))
    }

    pub fn size(self) -> u64 {
        match self {
            Slot::Scalar(bits) => (bits / 8).into(),
            Slot::Bytes { size, .. } => size,
        }
    }

    pub fn align(self) -> Align {
        match self {
            Slot::Scalar(bits) => Align::of((bits / 8).into()),
            Slot::Bytes { align, .. } => align,
        }
    }

    pub fn declare(self, name: impl Text, out: &mut String) {
        match self {
            Slot::Scalar(bits) => (".param .b", bits, " ", name).put(out),
            Slot::Bytes { size, align } => (".param .align ", align.bytes(), " .b8 ", name, "[", size, "]").put(out),
        }
    }
}

/// A kernel's scalar parameters carry their types, which tools that launch it can read.
pub fn declare_kernel_param(slot: Slot, param: &Param, name: impl Text, out: &mut String) {
    let Slot::Scalar(bits) = slot else { return slot.declare(name, out) };
    (if param.ty.is_float() { ".param .f" } else { ".param .u" }, bits, " ").put(out);
    if param.ty.is_pointer()
        && let Ok(space @ ("" | ".global" | ".shared" | ".const" | ".local")) = space_name(param.ty.space())
    {
        let align = param.align.bytes().min(MAX_DECLARED_ALIGN);
        (".ptr ", space, (!space.is_empty()).then_some(" "), ".align ", align, " ").put(out);
    }
    name.put(out);
}

/// Whether a call through one signature may go straight to a function with the other.
pub fn are_compatible(types: &Types, call: &Signature, callee: &Signature) -> bool {
    Slot::of_params(types, call, false).eq(Slot::of_params(types, callee, false))
        && Slot::of_result(types, call) == Slot::of_result(types, callee)
}
