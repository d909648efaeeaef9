//! What a kernel's descriptor and metadata say.

use warpsmith_amdgpu::descriptor::{self, Directives};
use warpsmith_amdgpu::isa::{Generation, InstructionSet, Isa};
use warpsmith_amdgpu::kernels::{self, Argument};
use warpsmith_amdgpu::target::{Feature, Processor, TargetId};
use warpsmith_device::{Clustering, Kernel, Limits, Memory, Parameter};

use crate::image::Image;
use crate::mode::Mode;

/// Far above what a runtime takes.
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;
/// Hardware that preloads arguments skips the code that loads them for older firmware.
const PRELOAD_PROLOGUE: u64 = 256;

pub struct Entry {
    pub kernel: Kernel,
    pub processor: Processor,
    pub isa: Isa,
    /// Whether it may run with error correction on.
    pub may_have_ecc: bool,
    pub address: u64,
    pub descriptor: u64,
    directives: Directives,
    allocated_sgprs: usize,
    /// The explicit and the hidden ones.
    pub arguments: Vec<Argument>,
    pub argument_bytes: u64,
}

impl Entry {
    pub fn new(described: kernels::Kernel, target: TargetId, image: &Image, memory: &Memory) -> Result<Entry, String> {
        let name = &described.name;
        let misplaced = || format!("the descriptor of `{name}` is not in a segment");
        let start = image.data.get(&format!("{name}.kd")).ok_or_else(misplaced)?.start;
        let bytes = memory.bytes(start, descriptor::SIZE).ok().and_then(<[u8]>::first_chunk).ok_or_else(misplaced)?;
        let directives = Directives::decode(target, bytes);
        let preloads = directives.get("user_sgpr_kernarg_preload_length") != 0;
        let address = start.wrapping_add(warpsmith_base::little_endian(&bytes[descriptor::ENTRY]));
        if !address.is_multiple_of(256) {
            return Err(format!("the code of `{name}` is not aligned to 256 bytes"));
        }
        let argument_bytes = described.argument_bytes;
        let is_inside = |argument: &Argument| argument.offset.saturating_add(argument.size) <= argument_bytes;
        if argument_bytes > MAX_ARGUMENT_BYTES || !described.arguments.iter().all(is_inside) {
            return Err(format!("the arguments of `{name}` lie outside their segment, or that has more than 1 MiB"));
        }
        let arguments = if described.has_metadata { described.arguments } else { unnamed_arguments(argument_bytes) };
        let narrow = |size: u64| u32::try_from(size).unwrap_or(u32::MAX);
        let kernel = Kernel {
            name: described.name,
            parameters: arguments.iter().filter(|it| !is_hidden(it)).enumerate().map(parameter).collect(),
            max_block: described.max_workgroup_size.map(|most| [narrow(most), 1, 1]),
            required_block: described.required_workgroup_size.map(|sizes| sizes.map(narrow)),
            clustering: Clustering::default(),
            limits: &Limits::AMD,
        };
        Ok(Entry {
            kernel,
            processor: target.processor,
            isa: Isa::new(target.processor.set(), !directives.is_wave32()),
            may_have_ecc: matches!(target.sramecc, Feature::Any | Feature::On),
            address: address.wrapping_add(if preloads { PRELOAD_PROLOGUE } else { 0 }),
            descriptor: start,
            directives,
            allocated_sgprs: Directives::allocated_sgprs(bytes),
            arguments,
            argument_bytes,
        })
    }

    /// A field of the descriptor, by its directive's name after `.amdhsa_`. Zero if the processor lacks it.
    pub fn field(&self, name: &str) -> u32 {
        self.directives.get(name) as u32
    }

    pub fn has(&self, name: &str) -> bool {
        self.field(name) != 0
    }

    pub fn lanes(&self) -> usize {
        if self.isa.wave64 { 64 } else { 32 }
    }

    /// How many vector and accumulation registers a wave gets.
    pub fn vector_registers(&self) -> [usize; 2] {
        let total = self.field("next_free_vgpr") as usize;
        match self.isa.set {
            set if set.has_unified_registers() => {
                let vector = total.min(self.field("accum_offset") as usize);
                [vector, total - vector]
            }
            InstructionSet::Gfx908 => [total; 2],
            _ => [total, 0],
        }
    }

    /// How many numbered scalar registers it gets. On gfx9 the special ones that it uses come out of the same number.
    pub fn scalar_registers(&self, uses_vcc: bool, uses_flat_scratch: bool) -> usize {
        if self.isa.generation() >= Generation::Gfx10 {
            return 106;
        }
        self.allocated_sgprs - usize::from(self.processor.extra_sgprs(uses_vcc, uses_flat_scratch, false))
    }

    pub fn mode(&self) -> Mode {
        let fields = [
            ("float_round_mode_32", 1),
            ("float_round_mode_16_64", 1 << 2),
            ("float_denorm_mode_32", 1 << 4),
            ("float_denorm_mode_16_64", 1 << 6),
            ("dx10_clamp", Mode::DX10_CLAMP),
            ("ieee_mode", Mode::IEEE),
            ("fp16_overflow", Mode::SATURATES),
        ];
        Mode(fields.iter().map(|(name, unit)| self.field(name) * unit).sum())
    }

    /// Whether the waves of one workgroup may have different first-level caches.
    pub fn is_split(&self) -> bool {
        self.has("workgroup_processor_mode") || self.has("tg_split")
    }
}

pub fn is_hidden(argument: &Argument) -> bool {
    argument.kind.starts_with("hidden_")
}

/// With no metadata, each eight bytes are taken for one argument.
fn unnamed_arguments(bytes: u64) -> Vec<Argument> {
    let argument = |offset: u64| Argument {
        name: None,
        kind: "by_value".into(),
        type_name: None,
        offset,
        size: (bytes - offset).min(8),
        pointee_align: None,
    };
    (0..bytes).step_by(8).map(argument).collect()
}

fn parameter((position, argument): (usize, &Argument)) -> Parameter {
    let is_pointer = argument.kind == "global_buffer";
    let is_aggregate = !matches!(argument.size, 1 | 2 | 4 | 8);
    // Only OpenCL names the types of its arguments.
    let kind = match argument.type_name.as_deref() {
        _ if is_pointer || argument.kind == "dynamic_shared_pointer" => "u",
        _ if is_aggregate => "b",
        Some("half" | "float" | "double") => "f",
        Some("char" | "short" | "int" | "long") => "s",
        Some("uchar" | "ushort" | "uint" | "ulong") => "u",
        _ => "untyped",
    };
    Parameter {
        name: argument.name.clone().unwrap_or_else(|| format!("arg{position}")),
        ty: format!("{kind}{}", if is_aggregate { 8 } else { 8 * argument.size }),
        is_aggregate,
        is_pointer,
        offset: argument.offset,
        size: argument.size,
        align: 1 << (argument.offset | argument.size | 16).trailing_zeros(),
    }
}
