//! The LDS and the scratch memory of a launch, and whether a workgroup fits the processor.

use warpsmith_amdgpu::isa::{Generation, InstructionSet};
use warpsmith_device::{Error, ErrorKind, Launch, Result, SHARED_START, SharedVariable};

use crate::entry::{Entry, is_hidden};

pub struct Sizes {
    pub lds: u64,
    /// Of each work-item.
    pub scratch: u64,
    /// The LDS that is known before the launch, as one variable.
    pub fixed: Vec<SharedVariable>,
    /// Where each argument that points to dynamic LDS does so.
    pub lds_arguments: Vec<u32>,
}

impl Sizes {
    /// As in OpenCL, an argument that points to dynamic LDS is given as its size.
    pub fn new(entry: &Entry, launch: &Launch) -> Result<Sizes> {
        let fixed = u64::from(entry.field("group_segment_fixed_size"));
        let mut lds = fixed + u64::from(launch.shared);
        let mut lds_arguments = Vec::new();
        for (argument, given) in entry.arguments.iter().filter(|it| !is_hidden(it)).zip(&launch.arguments) {
            if argument.kind == "dynamic_shared_pointer" {
                lds = lds.next_multiple_of(argument.pointee_align.unwrap_or(16).clamp(1, 1 << 16));
                lds_arguments.push(lds as u32);
                lds += warpsmith_base::little_endian(&given[..given.len().min(4)]);
            }
        }
        let refuse = |message: String| Err(Error::new(ErrorKind::Request, message));
        let processor = entry.processor;
        let limit = if entry.isa.set == InstructionSet::Gfx950 { 160 << 10 } else { 64 << 10 };
        if lds > limit {
            return refuse(format!("{lds} bytes of LDS are over the limit of {limit} on {processor}"));
        }
        if launch.blocks_per_cluster() > 1 {
            return refuse(format!("{processor} has no clusters"));
        }
        if (0..3).any(|axis| launch.grid[axis].checked_mul(launch.block[axis]).is_none()) {
            return refuse("a grid has at most 4294967295 work-items along each axis".into());
        }
        if let Some(message) = check_registers(entry, launch) {
            return refuse(message);
        }
        let stack = if entry.has("uses_dynamic_stack") { launch.stack_bytes } else { 0 };
        let has_scratch =
            entry.has("enable_private_segment") || entry.has("system_sgpr_private_segment_wavefront_offset");
        let scratch = u64::from(entry.field("private_segment_fixed_size")) + u64::from(stack);
        if scratch > 2 * u64::from(Launch::MAX_LOCAL_BYTES) {
            return refuse(format!("{scratch} bytes of scratch memory for each work-item are over the limit of 1 MiB"));
        }
        let whole = SharedVariable { name: String::new(), address: SHARED_START, size: lds - u64::from(launch.shared) };
        let fixed = Vec::from_iter(Some(whole).filter(|it| it.size > 0));
        Ok(Sizes { lds, scratch: if has_scratch { scratch } else { 0 }, fixed, lds_arguments })
    }
}

/// Why a workgroup's registers do not fit the four SIMDs that it may use, if they do not.
fn check_registers(entry: &Entry, launch: &Launch) -> Option<String> {
    let registers = u64::from(entry.field("next_free_vgpr"));
    let words_in_simd = match entry.isa.generation() {
        Generation::Gfx9 if entry.isa.set.has_unified_registers() => 512 * 64,
        Generation::Gfx9 => 256 * 64,
        Generation::Gfx10 => 1024 * 32,
        _ => 1536 * 32,
    };
    let is_half = entry.isa.generation() >= Generation::Gfx10 && !entry.has("workgroup_processor_mode");
    let simds = if is_half { 2 } else { 4 };
    let lanes = entry.lanes() as u64;
    let most = words_in_simd / (registers * lanes) * simds * lanes;
    let threads = launch.threads_per_block();
    let name = &entry.kernel.name;
    (threads > most && !entry.has("tg_split")).then(|| {
        format!("`{name}` has {registers} vector registers, so a block has room for {most} threads, not {threads}")
    })
}
