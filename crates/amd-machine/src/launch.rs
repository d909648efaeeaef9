//! All that stays the same during one launch, and the registers that its waves start with.

use warpsmith_amdgpu::isa::{Generation, InstructionSet};
use warpsmith_device::schedule::Course;
use warpsmith_device::{
    Dispatch, Error, ErrorKind, Launch, Memory, PARAMETER_WINDOW, Region, Result, SHARED_START, SharedVariable,
    Storage, coordinates,
};
use warpsmith_sanitizer::SharedLaunchRecord;

use crate::entry::{Entry, is_hidden};
use crate::mode::Mode;
use crate::program::Program;
use crate::program::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::program::scalar::{EXEC, FIRST_TRAP, ScalarId};
use crate::row::{FIRST_REGISTER, Mask, Row};
use crate::watch::Plan;
use crate::wave::Wave;

/// Where the runtime's packet and queue lie, after the arguments.
const PACKET: u64 = PARAMETER_WINDOW + (1 << 31);
const QUEUE_OFFSET: usize = 64;
const QUEUE_BYTES: usize = 256;
/// Where all scratch memory seems to lie, to code that adds its wave's offset. No memory is there.
pub const SCRATCH_BASE: u64 = 0x0f00_0000_0000;
pub const WAVE_SCRATCH_OFFSET: u32 = 0x10_0000;

/// The LDS and the scratch memory of a launch.
pub struct Sizes {
    pub lds: u64,
    /// Of each work-item.
    pub scratch: u64,
    /// The LDS that is known before the launch, as one variable.
    fixed: Vec<SharedVariable>,
    /// Where each argument that points to dynamic LDS does so.
    lds_arguments: Vec<u32>,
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
        check_registers(entry, launch).map_or(Ok(()), |message| Err(Error::new(ErrorKind::Request, message)))?;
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

pub struct LaunchState<'a> {
    pub dispatch: Dispatch<'a>,
    pub course: Course<'a>,
    pub entry: &'a Entry,
    pub program: &'a Program,
    pub plan: Option<&'a Plan>,
    pub sizes: &'a Sizes,
    pub record: SharedLaunchRecord,
    /// The arguments, and the packet with the queue.
    runtime: [(Storage, u64); 2],
    start: Start,
}

/// What is the same for the waves of every workgroup.
struct Start {
    /// From `s0` on.
    scalars: Vec<u32>,
    /// Where the workgroup's ids go, and the word about its waves.
    block_ids: [Option<ScalarId>; 3],
    info: Option<ScalarId>,
    /// For each wave, its first vector registers.
    thread_ids: Vec<Vec<Row>>,
    mode: Mode,
}

impl<'a> LaunchState<'a> {
    pub fn new(
        entry: &'a Entry,
        (program, plan): (&'a Program, Option<&'a Plan>),
        launch: &'a Launch,
        sizes: &'a Sizes,
        files: &'a [(u32, String)],
        memory: &'a Memory,
    ) -> Result<Self> {
        let arguments = arguments(entry, launch, sizes);
        let hold = |bytes: &[u8]| match Storage::holding(bytes) {
            Some(storage) => Ok((storage, bytes.len() as u64)),
            None => Err(Error::new(ErrorKind::OutOfMemory, "no memory for the kernel's arguments")),
        };
        let dispatch = Dispatch {
            kernel: &entry.kernel,
            launch,
            memory,
            warp_size: entry.lanes(),
            files,
            shared_variables: &sizes.fixed,
            dynamic_shared_start: SHARED_START + sizes.lds - u64::from(launch.shared),
            shared_bytes: sizes.lds,
        };
        Ok(LaunchState {
            dispatch,
            course: Course::new(launch),
            entry,
            program,
            plan,
            sizes,
            record: SharedLaunchRecord::default(),
            runtime: [hold(&arguments)?, hold(&packet(entry, launch, sizes))?],
            start: Start::new(entry, launch, sizes, &arguments),
        })
    }

    /// The only region of global memory that could hold an address.
    #[inline]
    pub fn region(&self, address: u64) -> Option<Region> {
        if address >> 32 != PARAMETER_WINDOW >> 32 {
            return self.dispatch.memory.region(address);
        }
        let (storage, size) = &self.runtime[usize::from(address >= PACKET)];
        Some(Region { host: storage.start(), base: address & !0x7fff_ffff, size: *size, writable: false })
    }

    #[inline]
    pub fn start_wave(&self, wave: &mut Wave, block: [u32; 3], index: usize) {
        let start = &self.start;
        wave.restart(self.program.entry, start.mode);
        wave.scalars[..start.scalars.len()].copy_from_slice(&start.scalars);
        for (register, id) in start.block_ids.iter().zip(block) {
            register.iter().for_each(|register| wave.scalars[usize::from(*register)] = id);
        }
        if let Some(register) = start.info {
            wave.scalars[usize::from(register)] =
                u32::from(index == 0) << 31 | (index as u32) << 20 | start.thread_ids.len() as u32;
        }
        if self.entry.isa.generation() >= Generation::Gfx12 {
            let [x, y, z] = block;
            wave.scalars[usize::from(FIRST_TRAP) + 7..][..3].copy_from_slice(&[z << 16 | y, (index as u32) << 25, x]);
        }
        let ids = &start.thread_ids[index];
        wave.rows[FIRST_REGISTER..][..ids.len()].copy_from_slice(ids);
        wave.set_scalar(EXEC, 2, self.threads_of(index));
    }

    /// The lanes of a wave that are work-items.
    pub fn threads_of(&self, wave: usize) -> Mask {
        let lanes = self.dispatch.warp_size;
        Mask::MAX >> (64 - lanes.min(self.dispatch.launch.threads_per_block() as usize - wave * lanes))
    }
}

fn put(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    let size = size.min(8);
    bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
}

fn dimensions(launch: &Launch) -> u64 {
    (1..3).rfind(|&axis| launch.grid[axis] > 1 || launch.block[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

/// With room after them, since compilers load more than they need.
fn arguments(entry: &Entry, launch: &Launch, sizes: &Sizes) -> Vec<u8> {
    let mut bytes = vec![0; entry.argument_bytes.next_multiple_of(64) as usize + 64];
    let mut given = launch.arguments.iter();
    let mut lds_addresses = sizes.lds_arguments.iter();
    for argument in &entry.arguments {
        let offset = argument.offset as usize;
        let along = |name: &str, extent: [u32; 3]| {
            let axis = ["x", "y", "z"].iter().position(|axis| argument.kind.strip_prefix(name) == Some(axis))?;
            Some(u64::from(extent[axis]))
        };
        if !is_hidden(argument) {
            let value = given.next().map_or(&[][..], Vec::as_slice);
            bytes[offset..][..value.len()].copy_from_slice(value);
        }
        let value = match &*argument.kind {
            "dynamic_shared_pointer" => lds_addresses.next().map(|address| u64::from(*address)),
            "hidden_grid_dims" => Some(dimensions(launch)),
            "hidden_dynamic_lds_size" => Some(launch.shared.into()),
            "hidden_shared_base" => Some(SHARED_APERTURE >> 32),
            "hidden_private_base" => Some(PRIVATE_APERTURE >> 32),
            "hidden_queue_ptr" => Some(PACKET + QUEUE_OFFSET as u64),
            _ => along("hidden_block_count_", launch.grid).or(along("hidden_group_size_", launch.block)),
        };
        value.into_iter().for_each(|value| put(&mut bytes, offset, argument.size as usize, value));
    }
    bytes
}

/// An `hsa_kernel_dispatch_packet_t`, and after it the fields of `amd_queue_t` that kernels read.
fn packet(entry: &Entry, launch: &Launch, sizes: &Sizes) -> Vec<u8> {
    const KERNEL_DISPATCH: u64 = 2;
    let mut bytes = vec![0; QUEUE_OFFSET + QUEUE_BYTES];
    put(&mut bytes, 0, 2, KERNEL_DISPATCH);
    put(&mut bytes, 2, 2, dimensions(launch));
    for axis in 0..3 {
        put(&mut bytes, 4 + 2 * axis, 2, launch.block[axis].into());
        put(&mut bytes, 12 + 4 * axis, 4, u64::from(launch.grid[axis]) * u64::from(launch.block[axis]));
    }
    put(&mut bytes, 24, 4, sizes.scratch);
    put(&mut bytes, 28, 4, sizes.lds);
    put(&mut bytes, 32, 8, entry.descriptor);
    put(&mut bytes, 40, 8, PARAMETER_WINDOW);
    put(&mut bytes, QUEUE_OFFSET + 0x40, 4, SHARED_APERTURE >> 32);
    put(&mut bytes, QUEUE_OFFSET + 0x44, 4, PRIVATE_APERTURE >> 32);
    bytes
}

impl Start {
    fn new(entry: &Entry, launch: &Launch, sizes: &Sizes, arguments: &[u8]) -> Start {
        let mut scalars = user_scalars(entry, sizes, arguments);
        let mut next = |is_wanted: bool, value: u32| {
            is_wanted.then(|| {
                scalars.push(value);
                (scalars.len() - 1) as ScalarId
            })
        };
        let has_ids = entry.isa.generation() < Generation::Gfx12;
        let block_ids =
            ["x", "y", "z"].map(|axis| next(has_ids && entry.has(&format!("system_sgpr_workgroup_id_{axis}")), 0));
        let info = next(entry.has("system_sgpr_workgroup_info"), 0);
        next(entry.has("system_sgpr_private_segment_wavefront_offset"), WAVE_SCRATCH_OFFSET);

        let axes = (entry.field("system_vgpr_workitem_id") as usize + 1).min(3);
        let are_packed = entry.isa.set.has_unified_registers() || entry.isa.generation() >= Generation::Gfx11;
        let rows_of = |first: u64| {
            let place = |lane: usize| coordinates(first + lane as u64, launch.block);
            match are_packed {
                true => vec![Row::from_fn(|lane| (0..axes).map(|axis| place(lane)[axis] % 1024 << (10 * axis)).sum())],
                false => (0..axes).map(|axis| Row::from_fn(|lane| place(lane)[axis])).collect(),
            }
        };
        let thread_ids = (0..launch.threads_per_block()).step_by(entry.lanes()).map(rows_of).collect();
        Start { scalars, block_ids, info, thread_ids, mode: entry.mode() }
    }
}

fn user_scalars(entry: &Entry, sizes: &Sizes, arguments: &[u8]) -> Vec<u32> {
    let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
    // It is swizzled by words, with an element for each lane, and has no bounds of its own.
    let index_stride = if entry.isa.wave64 { 3 } else { 2 };
    let descriptor = [pair(SCRATCH_BASE | 1 << 63), vec![u32::MAX, 1 << 23 | index_stride << 21]].concat();
    let preloaded = arguments.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let preloaded =
        preloaded.chain(std::iter::repeat(0)).skip(entry.field("user_sgpr_kernarg_preload_offset") as usize);
    let offered = [
        ("private_segment_buffer", descriptor),
        ("dispatch_ptr", pair(PACKET)),
        ("queue_ptr", pair(PACKET + QUEUE_OFFSET as u64)),
        ("kernarg_segment_ptr", pair(PARAMETER_WINDOW)),
        ("dispatch_id", pair(0)),
        ("flat_scratch_init", pair(SCRATCH_BASE)),
        ("private_segment_size", vec![sizes.scratch as u32]),
        ("kernarg_preload_length", preloaded.take(entry.field("user_sgpr_kernarg_preload_length") as usize).collect()),
    ];
    let wanted = offered.into_iter().filter(|(name, _)| entry.has(&format!("user_sgpr_{name}")));
    let mut scalars: Vec<u32> = wanted.flat_map(|(_, words)| words).collect();
    scalars.resize(entry.field("user_sgpr_count") as usize, Wave::UNWRITTEN);
    scalars
}
