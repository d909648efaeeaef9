//! The attributes of functions, parameters and results, and the flags of instructions.

use warpsmith_ir::{self as ir, Align, Context, Extension, Flags, FunctionInfo, Inlining, Op, Param, Type, Vendor};

use crate::form::Attribute::{self, ByValue, Keyword, StackAlign, Text};
use crate::form::{Signature, Slot, Ty};

/// Every function is said to be convergent: it may be, and LLVM finds out where it is not.
pub const CONVERGENT: Attribute = Keyword("convergent");

pub fn signature(signature: &ir::Signature) -> Signature {
    let result = &signature.result;
    let attributes = [extension(result), result.passed_align.map(StackAlign)];
    Signature {
        result: Slot { ty: result.ty.into(), attributes: attributes.into_iter().flatten().collect() },
        params: signature.params.iter().map(parameter).collect(),
        fixed: signature.variadic.then_some(signature.params.len()),
        attributes: vec![CONVERGENT],
    }
}

fn extension(param: &Param) -> Option<Attribute> {
    (param.extension == Extension::Sign).then_some(Keyword("signext"))
}

fn parameter(param: &Param) -> Slot {
    let is_pointer = param.ty.is_pointer() && param.ty.is_scalar();
    let mut attributes = Vec::from_iter(extension(param));
    attributes.extend((param.no_alias && is_pointer).then_some(Keyword("noalias")));
    attributes.extend((param.read_only && is_pointer).then_some(Keyword("readonly")));
    // The type of a `byval` carries the alignment of the copy, as far as its size allows.
    match param.by_value {
        Some(copy) if copy.align > param.align => {
            let unit = copy.align.at(copy.size).bytes().min(Type::MAX_LANES.into());
            let ty = Ty::Array { count: copy.size / unit, element: Type::I8.vector(unit as u32) };
            attributes.extend([ByValue(ty), StackAlign(copy.align)]);
        }
        Some(copy) => attributes.push(ByValue(Ty::Array { count: copy.size, element: Type::I8 })),
        None => {}
    }
    attributes
        .extend((param.align != Align::BYTE || param.by_value.is_some()).then_some(Attribute::Align(param.align)));
    attributes.extend(param.passed_align.map(StackAlign));
    attributes
        .extend(param.by_value.is_some_and(|copy| copy.grid_constant).then_some(Text("nvvm.grid_constant", None)));
    Slot { ty: param.ty.into(), attributes }
}

/// That is how an AMD kernel takes an aggregate.
pub fn pass_by_reference(param: &mut Slot) {
    for attribute in &mut param.attributes {
        if let ByValue(ty) = attribute {
            *attribute = Attribute::ByReference(ty.clone());
        }
    }
}

pub fn of_function(context: &Context, info: &FunctionInfo) -> Vec<Attribute> {
    let bounds = &info.bounds;
    let sizes = |key, sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| Text(key, Some(format!("{x},{y},{z}"))));
    let limit = |key, limit: Option<u32>| limit.map(|limit| Text(key, Some(limit.to_string())));
    let text = |key, text: Option<&str>| text.map(|text| Text(key, Some(text.to_owned())));
    let attributes = [
        Some(CONVERGENT),
        (info.inlining == Inlining::Always).then_some(Keyword("alwaysinline")),
        (info.inlining == Inlining::Never).then_some(Keyword("noinline")),
        info.never_returns.then_some(Keyword("noreturn")),
        info.is_cold.then_some(Keyword("cold")),
        text("denormal-fp-math-f32", info.flushes_subnormals.then_some("preserve-sign,preserve-sign")),
    ];
    let most_threads =
        bounds.required_threads.map(|sizes| (sizes, true)).or(bounds.max_threads.map(|sizes| (sizes, false)));
    let most_threads = most_threads.map(|(sizes, is_exact)| {
        let most = sizes.into_iter().fold(1, u32::saturating_mul);
        format!("{},{most}", if is_exact { most } else { 1 })
    });
    let of_amd = [
        text("amdgpu-flat-work-group-size", most_threads.as_deref()),
        limit("amdgpu-waves-per-eu", bounds.min_blocks),
        limit("amdgpu-num-vgpr", bounds.max_registers),
        text("uniform-work-group-size", bounds.has_whole_blocks.then_some("true")),
    ];
    let of_nvidia = [
        bounds.blocks_are_clusters.then_some(Text("nvvm.blocksareclusters", None)),
        sizes("nvvm.maxntid", bounds.max_threads),
        sizes("nvvm.reqntid", bounds.required_threads),
        sizes("nvvm.cluster_dim", bounds.cluster),
        limit("nvvm.minctasm", bounds.min_blocks),
        limit("nvvm.maxnreg", bounds.max_registers),
        limit("nvvm.maxclusterrank", bounds.max_cluster_blocks),
    ];
    let limits = if context.target().vendor == Vendor::Amd { &of_amd[..] } else { &of_nvidia };
    let processor = [text("target-cpu", context.cpu.as_deref()), text("target-features", context.features.as_deref())];
    [&attributes, limits, &processor].into_iter().flatten().flatten().cloned().collect()
}

/// Those that LLVM allows on the instruction that gives this operation's result.
pub fn allowed_flags(op: Op, ty: Type) -> Flags {
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP,
        Op::Udiv | Op::Sdiv | Op::Lshr | Op::Ashr => Flags::EXACT,
        Op::Or => Flags::DISJOINT,
        Op::Zext | Op::UnsignedToFloat => Flags::NON_NEGATIVE,
        Op::PtrAdd => Flags::IN_BOUNDS,
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) => Flags::VOLATILE,
        Op::Fcmp(_) => Flags::FAST,
        Op::SignedToFloat | Op::Bitcast | Op::Freeze | Op::Call(_) | Op::Asm(..) | Op::FrexpFraction => Flags::empty(),
        Op::Build | Op::Extract(_) | Op::Insert(_) | Op::ExtractLane | Op::InsertLane => Flags::empty(),
        Op::CompareExchange(_) => Flags::empty(),
        _ if ty.is_float() => Flags::FAST,
        _ => Flags::empty(),
    }
}
