//! LLVM's spellings of our operations, for reading and for printing.

use warpsmith_ir::{
    AtomicOp, Flags, FloatCond, IntCond, Linkage, Op, Ordering, Overflow, Rounding, Scope, Type, Vendor,
};

/// Defines a parser and a printer from one list of spellings.
macro_rules! spellings {
    ($parse:ident, $print:ident, $ty:ty { $($name:literal => $head:ident :: $tail:ident $(($($inner:tt)*))?,)* }) => {
        pub fn $parse(name: &str) -> Option<$ty> {
            match name {
                $($name => Some($head::$tail $(($($inner)*))?),)*
                _ => None,
            }
        }

        #[allow(unreachable_patterns, reason = "where a value has two spellings, the first is printed")]
        pub fn $print(value: $ty) -> Option<&'static str> {
            match value {
                $($head::$tail $(($($inner)*))? => Some($name),)*
                _ => None,
            }
        }
    };
}

spellings!(binary_op, binary_op_name, Op {
    "add" => Op::Add, "sub" => Op::Sub, "mul" => Op::Mul,
    "udiv" => Op::Udiv, "sdiv" => Op::Sdiv, "urem" => Op::Urem, "srem" => Op::Srem,
    "and" => Op::And, "or" => Op::Or, "xor" => Op::Xor,
    "shl" => Op::Shl, "lshr" => Op::Lshr, "ashr" => Op::Ashr,
    "fadd" => Op::Fadd, "fsub" => Op::Fsub, "fmul" => Op::Fmul, "fdiv" => Op::Fdiv, "frem" => Op::Frem,
});

spellings!(cast_op, cast_op_name, Op {
    "trunc" => Op::Trunc, "zext" => Op::Zext, "sext" => Op::Sext,
    "fptrunc" => Op::FloatCast, "fpext" => Op::FloatCast,
    "fptosi" => Op::FloatToSigned, "fptoui" => Op::FloatToUnsigned,
    "sitofp" => Op::SignedToFloat, "uitofp" => Op::UnsignedToFloat,
    "ptrtoint" => Op::PtrToInt, "ptrtoaddr" => Op::PtrToInt, "inttoptr" => Op::IntToPtr,
    "bitcast" => Op::Bitcast, "addrspacecast" => Op::SpaceCast,
});

// The intrinsics whose operands and result are exactly those of one operation.
spellings!(intrinsic_op, intrinsic_op_name, Op {
    "smin" => Op::Smin, "smax" => Op::Smax, "umin" => Op::Umin, "umax" => Op::Umax,
    "sadd.sat" => Op::SaddSat, "uadd.sat" => Op::UaddSat, "ssub.sat" => Op::SsubSat, "usub.sat" => Op::UsubSat,
    "sshl.sat" => Op::SshlSat, "ushl.sat" => Op::UshlSat,
    "ctpop" => Op::Ctpop, "bswap" => Op::Bswap, "bitreverse" => Op::Bitreverse, "fshl" => Op::Fshl, "fshr" => Op::Fshr,
    "fabs" => Op::Fabs, "sqrt" => Op::Sqrt, "fma" => Op::Fma, "fmuladd" => Op::Fma, "copysign" => Op::Copysign,
    "canonicalize" => Op::Canonicalize,
    "minnum" => Op::MinNum, "maxnum" => Op::MaxNum, "minimum" => Op::Minimum, "maximum" => Op::Maximum,
    "minimumnum" => Op::MinimumNum, "maximumnum" => Op::MaximumNum,
    "floor" => Op::Round(Rounding::Down), "ceil" => Op::Round(Rounding::Up),
    "trunc" => Op::Round(Rounding::Zero), "round" => Op::Round(Rounding::NearestAway),
    "roundeven" => Op::Round(Rounding::NearestEven), "rint" => Op::Round(Rounding::NearestEven),
    "nearbyint" => Op::Round(Rounding::NearestEven),
    "fptosi.sat" => Op::FloatToSignedSat, "fptoui.sat" => Op::FloatToUnsignedSat,
    "stacksave" => Op::StackSave, "stackrestore" => Op::StackRestore,
    "trap" => Op::Trap, "debugtrap" => Op::DebugTrap,
});

// The intrinsics whose second operand says whether their edge case is poison.
spellings!(edge_op, edge_op_name, Op { "abs" => Op::Abs, "ctlz" => Op::Ctlz, "cttz" => Op::Cttz, });

spellings!(overflow, overflow_name, Overflow {
    "sadd" => Overflow::SignedAdd, "uadd" => Overflow::UnsignedAdd,
    "ssub" => Overflow::SignedSub, "usub" => Overflow::UnsignedSub,
    "smul" => Overflow::SignedMul, "umul" => Overflow::UnsignedMul,
});

spellings!(int_cond, int_cond_name, IntCond {
    "eq" => IntCond::Eq, "ne" => IntCond::Ne,
    "ugt" => IntCond::Ugt, "uge" => IntCond::Uge, "ult" => IntCond::Ult, "ule" => IntCond::Ule,
    "sgt" => IntCond::Sgt, "sge" => IntCond::Sge, "slt" => IntCond::Slt, "sle" => IntCond::Sle,
});

spellings!(atomic_op, atomic_op_name, AtomicOp {
    "xchg" => AtomicOp::Exchange, "add" => AtomicOp::Add, "sub" => AtomicOp::Sub,
    "and" => AtomicOp::And, "nand" => AtomicOp::Nand, "or" => AtomicOp::Or, "xor" => AtomicOp::Xor,
    "min" => AtomicOp::Smin, "max" => AtomicOp::Smax, "umin" => AtomicOp::Umin, "umax" => AtomicOp::Umax,
    "uinc_wrap" => AtomicOp::IncrementWrap, "udec_wrap" => AtomicOp::DecrementWrap,
    "usub_cond" => AtomicOp::SubIfEnough, "usub_sat" => AtomicOp::UsubSat,
    "fadd" => AtomicOp::Fadd, "fsub" => AtomicOp::Fsub, "fmin" => AtomicOp::MinNum, "fmax" => AtomicOp::MaxNum,
    "fminimum" => AtomicOp::Minimum, "fmaximum" => AtomicOp::Maximum,
    "fminimumnum" => AtomicOp::MinimumNum, "fmaximumnum" => AtomicOp::MaximumNum,
});

spellings!(ordering, ordering_name, Ordering {
    "monotonic" => Ordering::Relaxed, "unordered" => Ordering::Relaxed,
    "acquire" => Ordering::Acquire, "release" => Ordering::Release,
    "acq_rel" => Ordering::AcquireRelease, "seq_cst" => Ordering::Sequential,
});

spellings!(nvidia_scope, nvidia_scope_name, Scope {
    "singlethread" => Scope::Thread, "block" => Scope::Block, "cluster" => Scope::Cluster,
    "device" => Scope::Device, "" => Scope::System,
});

// The lanes of a wave run in step, so a wave needs no more than one thread does.
spellings!(amd_scope, amd_scope_name, Scope {
    "wavefront" => Scope::Thread, "singlethread" => Scope::Thread, "workgroup" => Scope::Block,
    "cluster" => Scope::Cluster, "agent" => Scope::Device, "" => Scope::System,
});

/// With `one-as`, an AMD scope need order only one address space. It does no harm to order all.
pub fn scope(vendor: Vendor, name: &str) -> Option<Scope> {
    match vendor {
        Vendor::Amd if name == "one-as" => Some(Scope::System),
        Vendor::Amd => amd_scope(name.strip_suffix("-one-as").unwrap_or(name)),
        _ => nvidia_scope(name),
    }
}

pub fn scope_name(vendor: Vendor, scope: Scope) -> Option<&'static str> {
    if vendor == Vendor::Amd { amd_scope_name(scope) } else { nvidia_scope_name(scope) }
}

spellings!(flag, flag_name, Flags {
    "nuw" => Flags::NO_UNSIGNED_WRAP, "nsw" => Flags::NO_SIGNED_WRAP, "exact" => Flags::EXACT,
    "disjoint" => Flags::DISJOINT, "nneg" => Flags::NON_NEGATIVE, "inbounds" => Flags::IN_BOUNDS,
    "volatile" => Flags::VOLATILE, "fast" => Flags::FAST,
    "nnan" => Flags::NO_NANS, "ninf" => Flags::NO_INFINITIES, "nsz" => Flags::NO_SIGNED_ZEROS,
    "arcp" => Flags::RECIPROCAL, "contract" => Flags::CONTRACT, "afn" => Flags::APPROXIMATE,
    "reassoc" => Flags::REASSOCIATE,
});

spellings!(linkage, linkage_name, Linkage {
    "internal" => Linkage::Internal, "private" => Linkage::Internal,
    "weak" => Linkage::Weak, "linkonce" => Linkage::Weak, "common" => Linkage::Weak,
    "weak_odr" => Linkage::WeakEquivalent,
    "linkonce_odr" => Linkage::Duplicated, "available_externally" => Linkage::Duplicated,
});

/// The name and the number of the calling convention of kernels.
pub(crate) const fn kernel_convention(vendor: Vendor) -> (&'static str, u64) {
    if matches!(vendor, Vendor::Amd) { ("amdgpu_kernel", 91) } else { ("ptx_kernel", 71) }
}

/// The number of a calling convention that is for kernels or for shaders.
pub(crate) fn entry_convention(name: &str) -> Option<u64> {
    Some(match name {
        "ptx_kernel" | "cc71" => 71,
        "spir_kernel" => 76,
        "amdgpu_vs" => 87,
        "amdgpu_gs" => 88,
        "amdgpu_ps" => 89,
        "amdgpu_cs" => 90,
        "amdgpu_kernel" | "cc91" => 91,
        "amdgpu_hs" => 93,
        "amdgpu_ls" => 95,
        "amdgpu_es" => 96,
        "amdgpu_cs_chain" => 104,
        "amdgpu_cs_chain_preserve" => 105,
        _ => return None,
    })
}

/// What libdevice or OCML calls a function of C, for `f32` or `f64`.
pub fn in_maths_library(vendor: Vendor, name: &str, ty: Type) -> String {
    match vendor {
        Vendor::Amd => format!("__ocml_{}_f{}", if name == "powi" { "pown" } else { name }, ty.bits()),
        _ => format!("__nv_{name}{}", if ty == Type::F64 { "" } else { "f" }),
    }
}

/// A type as it appears in the name of an overloaded intrinsic, with its dot.
pub(crate) fn overload(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    match ty.scalar() {
        Type::BF16 => format!(".{lanes}bf16"),
        scalar if scalar.is_pointer() => format!(".{lanes}p{}", scalar.space().0),
        scalar => format!(".{lanes}{}{}", if scalar.is_float() { 'f' } else { 'i' }, scalar.bits()),
    }
}

const FLOAT_CONDS: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

pub fn float_cond(name: &str) -> Option<FloatCond> {
    FLOAT_CONDS.iter().position(|&known| known == name).map(|bits| FloatCond(bits as u8))
}

pub fn float_cond_name(cond: FloatCond) -> &'static str {
    FLOAT_CONDS[usize::from(cond.0)]
}
