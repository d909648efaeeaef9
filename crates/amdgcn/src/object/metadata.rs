//! The note from which the HIP and OpenCL runtimes learn how to launch each kernel.

use rmpv::Value;
use warpsmith_amdgpu::isa::Generation;
use warpsmith_amdgpu::target::TRIPLE;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{ArgumentSource, MemoryKind, Param};

use super::kernel::Kernel;
use crate::Program;

/// The name, the offset and the size of each hidden argument, from version 5 on.
const HIDDEN: [(&str, u32, u32); 21] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
    ("printf_buffer", 72, 8),
    ("hostcall_buffer", 80, 8),
    ("multigrid_sync_arg", 88, 8),
    ("heap_v1", 96, 8),
    ("default_queue", 104, 8),
    ("completion_action", 112, 8),
    ("dynamic_lds_size", 120, 4),
    ("queue_ptr", 200, 8),
];
const HIDDEN_IN_VERSION_4: [(&str, u32, u32); 7] = [
    ("global_offset_x", 0, 8),
    ("global_offset_y", 8, 8),
    ("global_offset_z", 16, 8),
    ("hostcall_buffer", 24, 8),
    ("default_queue", 32, 8),
    ("completion_action", 40, 8),
    ("multigrid_sync_arg", 48, 8),
];

/// A map is stored in the order of its keys.
fn map(mut pairs: Vec<(&str, Value)>) -> Value {
    pairs.sort_by_key(|(key, _)| *key);
    Value::Map(pairs.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub fn note(program: &Program, kernels: &[Kernel]) -> Result<Vec<u8>> {
    let processor = &program.processor;
    let document = map(vec![
        ("amdhsa.kernels", kernels.iter().map(|kernel| describe(program, kernel)).collect()),
        ("amdhsa.target", format!("{TRIPLE}--{}", processor.target).into()),
        ("amdhsa.version", [1, if processor.version >= 5 { 2 } else { 1 }].into_iter().collect()),
    ]);
    warpsmith_amdgpu::metadata::note_of(&document).map_err(Diagnostic::new)
}

fn describe(program: &Program, kernel: &Kernel) -> Value {
    let context = &program.module.context;
    let processor = &program.processor;
    let name = &*context.symbols[kernel.symbol].name;
    let interface = kernel.interface;
    let params = &context.signatures[kernel.info.signature].params;
    let source = kernel.info.source.as_deref();
    let mut arguments: Vec<Value> = params
        .iter()
        .zip(&interface.arguments)
        .enumerate()
        .filter(|(_, (_, place))| place.1 > 0)
        .map(|(position, (param, place))| {
            explicit(program, param, *place, source.and_then(|it| it.arguments.get(position)))
        })
        .collect();
    if let Some(wanted) = interface.hidden {
        let all = if processor.version >= 5 { &HIDDEN[..] } else { &HIDDEN_IN_VERSION_4 };
        // The runtime does work for some of them, such as starting a thread that serves host calls.
        let listed = all.iter().filter(|(_, offset, _)| wanted >> (offset / 8) & 1 == 1);
        arguments.extend(listed.map(|(kind, offset, size)| {
            map(vec![
                (".offset", (interface.hidden_start() + offset).into()),
                (".size", (*size).into()),
                (".value_kind", format!("hidden_{kind}").into()),
            ])
        }));
    }
    let mut pairs = vec![
        (".name", name.into()),
        (".symbol", format!("{name}.kd").into()),
        (".args", Value::Array(arguments)),
        (".kernarg_segment_size", kernel.argument_bytes().into()),
        (".kernarg_segment_align", interface.argument_align.max(if interface.hidden.is_some() { 8 } else { 4 }).into()),
        (".group_segment_fixed_size", interface.lds_bytes.into()),
        (".private_segment_fixed_size", kernel.usage.frame_bytes.into()),
        (".uses_dynamic_stack", kernel.usage.has_dynamic_stack.into()),
        (".wavefront_size", processor.lanes().into()),
        (".max_flat_workgroup_size", interface.max_threads.into()),
        (".sgpr_count", kernel.scalar_registers().into()),
        (".vgpr_count", kernel.vector_registers().into()),
        (".sgpr_spill_count", kernel.usage.scalar_spills.into()),
        (".vgpr_spill_count", kernel.usage.vector_spills.into()),
    ];
    pairs.extend(
        processor.isa.set.has_unified_registers().then(|| (".agpr_count", kernel.usage.accumulation_registers.into())),
    );
    pairs.extend((processor.generation() >= Generation::Gfx10).then(|| (".workgroup_processor_mode", 1.into())));
    pairs
        .extend(kernel.info.bounds.required_threads.map(|sizes| (".reqd_workgroup_size", sizes.into_iter().collect())));
    pairs.extend(
        source.and_then(|it| it.block_size_hint).map(|sizes| (".workgroup_size_hint", sizes.into_iter().collect())),
    );
    pairs.extend(
        (kernel.info.bounds.has_whole_blocks && processor.version >= 5).then(|| (".uniform_work_group_size", 1.into())),
    );
    if let Some(version) = context.opencl_version {
        pairs.extend([(".language", "OpenCL C".into()), (".language_version", version.into_iter().collect())]);
    }
    map(pairs)
}

fn explicit(program: &Program, param: &Param, (offset, size): (u32, u32), source: Option<&ArgumentSource>) -> Value {
    let mut pairs = vec![(".offset", offset.into()), (".size", size.into())];
    let is_pointer = param.ty.is_pointer() && param.ty.is_scalar() && param.by_value.is_none();
    let (kind, space) = match is_pointer.then(|| program.module.context.types.memory_kind(param.ty)) {
        None => ("by_value", None),
        Some(MemoryKind::Shared) => ("dynamic_shared_pointer", Some("local")),
        Some(MemoryKind::Global) => ("global_buffer", Some("global")),
        Some(MemoryKind::Constant) => ("global_buffer", Some("constant")),
        Some(MemoryKind::Stack) => ("global_buffer", Some("private")),
        Some(_) => ("global_buffer", Some("generic")),
    };
    let opaque = source.and_then(opaque_kind);
    pairs.push((".value_kind", opaque.unwrap_or(kind).into()));
    pairs.extend(space.filter(|_| opaque.is_none()).map(|space| (".address_space", space.into())));
    pairs.extend((is_pointer && param.no_alias && param.read_only).then(|| (".actual_access", "read_only".into())));
    pairs.extend(source.into_iter().flat_map(as_in_source));
    pairs.extend((space == Some("local")).then(|| (".pointee_align", param.align.bytes().into())));
    map(pairs)
}

/// The kind of an argument that is one of OpenCL's own objects.
fn opaque_kind(source: &ArgumentSource) -> Option<&'static str> {
    match &*source.base_type {
        _ if source.qualifiers.contains("pipe") => Some("pipe"),
        "sampler_t" => Some("sampler"),
        "queue_t" => Some("queue"),
        name => (["image1d", "image2d", "image3d"].iter().any(|it| name.starts_with(it)) && name.ends_with("_t"))
            .then_some("image"),
    }
}

fn as_in_source(source: &ArgumentSource) -> impl Iterator<Item = (&'static str, Value)> {
    let texts = [(".name", &source.name), (".type_name", &source.type_name), (".access", &source.access)];
    let texts = texts.into_iter().filter(|&(key, text)| !text.is_empty() && (key, &**text) != (".access", "none"));
    let qualifiers = [".is_const", ".is_restrict", ".is_volatile", ".is_pipe"].into_iter();
    let qualifiers =
        qualifiers.filter(|key| source.qualifiers.split(' ').any(|word| key.strip_prefix(".is_") == Some(word)));
    texts.map(|(key, text)| (key, text.as_str().into())).chain(qualifiers.map(|key| (key, true.into())))
}
