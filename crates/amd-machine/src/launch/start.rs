//! The registers that a wave starts with.

use warpsmith_amdgpu::isa::Generation;
use warpsmith_device::{Launch, PARAMETER_WINDOW, coordinates};

use super::{LaunchState, Sizes};
use crate::entry::Entry;
use crate::layout::{PACKET, QUEUE, SCRATCH_BASE, WAVE_SCRATCH_OFFSET};
use crate::mode::Mode;
use crate::row::{FIRST_REGISTER, Row};
use crate::scalars::{EXEC, FIRST_TRAP, ScalarId};
use crate::wave::Wave;

/// What is the same for the waves of every workgroup.
pub struct Start {
    /// From `s0` on.
    scalars: Vec<u32>,
    /// Where the workgroup's ids go, and the word about its waves.
    block_ids: [Option<ScalarId>; 3],
    info: Option<ScalarId>,
    /// For each wave, its first vector registers.
    thread_ids: Vec<Vec<Row>>,
    mode: Mode,
}

impl LaunchState<'_> {
    #[inline]
    pub fn start_wave(&self, wave: &mut Wave, block: [u32; 3], index: usize) {
        let start = &self.start;
        wave.restart(self.program.entry, start.mode);
        wave.scalars.set_all(0, start.scalars.iter().copied());
        for (register, id) in start.block_ids.iter().zip(block) {
            register.iter().for_each(|register| wave.scalars[*register] = id);
        }
        if let Some(register) = start.info {
            wave.scalars[register] = u32::from(index == 0) << 31 | (index as u32) << 20 | start.thread_ids.len() as u32;
        }
        if self.entry.isa.generation() >= Generation::Gfx12 {
            let [x, y, z] = block;
            wave.scalars.set_all(FIRST_TRAP + 7, [z << 16 | y, (index as u32) << 25, x]);
        }
        let halves = wave.halves();
        for (row, ids) in wave.rows[FIRST_REGISTER..].iter_mut().zip(&start.thread_ids[index]) {
            row.0[0] = ids.0[0];
            if halves == 2 {
                row.0[1] = ids.0[1];
            }
        }
        wave.scalars.set(EXEC, 2, self.threads_of(index));
    }
}

impl Start {
    pub fn new(entry: &Entry, launch: &Launch, sizes: &Sizes, arguments: &[u8]) -> Start {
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
                true => {
                    vec![Row::from_fn(|lane| (0..axes).map(|axis| (place(lane)[axis] % 1024) << (10 * axis)).sum())]
                }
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
        ("queue_ptr", pair(QUEUE)),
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
