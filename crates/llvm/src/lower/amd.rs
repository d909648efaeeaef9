//! The attributes and metadata that only IR for AMD's GPUs has.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{ArgumentSource, Context, Flags, Function, Op, Space, SymbolId, SymbolKind, Type, Value};

/// A pointer into it is a buffer descriptor, which to us is an `i128`.
pub const RESOURCE_SPACE: Space = Space(8);

/// That of pointers into buffers of records.
pub(super) const STRIDED_SPACE: Space = Space(9);

pub(super) const DATA_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-\
    p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-\
    v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// One `"key"="value"` of a function.
pub(super) fn apply_attribute(context: &mut Context, function: SymbolId, key: &str, value: &str) -> Result<()> {
    let SymbolKind::Function(info) = &mut context.symbols[function].kind else { return Ok(()) };
    let number = |text: Option<&str>| match text.unwrap_or(value).trim().parse::<u32>() {
        Ok(number) => Ok(Some(number).filter(|number| *number > 0)),
        Err(_) => Err(Diagnostic::new(format!("\"{key}\" takes whole numbers, not \"{value}\""))),
    };
    // A kernel's word counts most: library functions name the features that they need, whatever the processor.
    let propose = |known: &mut Option<String>| {
        if info.is_kernel || known.is_none() {
            *known = Some(value.to_owned());
        }
    };
    match key {
        "target-cpu" if value.starts_with("gfx") => propose(&mut context.cpu),
        "target-features" => propose(&mut context.features),
        _ if !info.is_kernel => {}
        "amdgpu-flat-work-group-size" => {
            info.bounds.max_threads = number(value.split(',').next_back())?.map(|most| [most, 1, 1]);
        }
        "amdgpu-waves-per-eu" => info.bounds.min_blocks = number(value.split(',').next())?,
        "amdgpu-num-vgpr" => info.bounds.max_registers = number(None)?,
        "uniform-work-group-size" => info.bounds.has_whole_blocks = value != "false",
        _ => {}
    }
    Ok(())
}

/// Whether [`describe_kernel`] has a use for a function's metadata of this kind.
pub fn describes_kernel(kind: &str) -> bool {
    kind.starts_with("kernel_arg_") || matches!(kind, "reqd_work_group_size" | "work_group_size_hint")
}

/// A tuple that is attached to a function, given by the numbers and the strings in it.
pub fn describe_kernel(context: &mut Context, function: SymbolId, kind: &str, numbers: &[u64], texts: Vec<String>) {
    let SymbolKind::Function(info) = &mut context.symbols[function].kind else { return };
    let sizes = <[u64; 3]>::try_from(numbers).ok().map(|sizes| sizes.map(|size| size as u32));
    let field: fn(&mut ArgumentSource) -> &mut String = match kind {
        _ if !info.is_kernel => return,
        "reqd_work_group_size" => return info.bounds.required_threads = sizes,
        "work_group_size_hint" => return info.source.get_or_insert_default().block_size_hint = sizes,
        "kernel_arg_name" => |argument| &mut argument.name,
        "kernel_arg_type" => |argument| &mut argument.type_name,
        "kernel_arg_base_type" => |argument| &mut argument.base_type,
        "kernel_arg_access_qual" => |argument| &mut argument.access,
        "kernel_arg_type_qual" => |argument| &mut argument.qualifiers,
        _ => return,
    };
    let arguments = &mut info.source.get_or_insert_default().arguments;
    arguments.resize(arguments.len().max(texts.len()), ArgumentSource::default());
    arguments.iter_mut().zip(texts).for_each(|(argument, text)| *field(argument) = text);
}

/// An instruction's `!fpmath`, which is the bits of an `f32`: by how many units in the last place it may be off.
pub fn allow_error(function: &mut Function, value: Value, ulps: u64) {
    let inst = &mut function[value];
    if matches!(inst.op, Op::Fdiv | Op::Sqrt) && inst.ty.scalar() == Type::F32 && f32::from_bits(ulps as u32) >= 2.5 {
        inst.flags |= Flags::APPROXIMATE;
    }
}
