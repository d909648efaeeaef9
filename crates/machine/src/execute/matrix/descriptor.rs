//! Reads a matrix in shared memory by its descriptor.

use std::ops::Range;

use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault, in_block};
use warpsmith_ptx::tensor_map::Swizzle;

use crate::execute::context::Context;
use crate::warp::Warp;

/// A matrix is made of chunks of so many bytes.
const CHUNK: u64 = 16;
const LINE: u64 = 128;

/// Where a matrix lies.
#[derive(Clone, Copy)]
pub struct Descriptor {
    start: u64,
    /// The two distances that the ISA calls the leading dimension's and the stride dimension's.
    leading: u64,
    stride: u64,
    swizzle: Swizzle,
    /// How far its swizzle starts after a multiple of 1,024.
    phase: u64,
    /// Whether `leading` is the address at which a row goes on after the end of its line.
    is_split: bool,
}

/// How elements lie in a chunk. Where they do not fill it, the rest is padding.
#[derive(Clone, Copy)]
pub struct Packing {
    pub bits: u32,
    pub per_chunk: usize,
}

impl Packing {
    pub fn dense(bits: u32) -> Packing {
        Packing { bits, per_chunk: (8 * CHUNK as u32 / bits) as usize }
    }

    fn bytes(self) -> usize {
        self.bits as usize * self.per_chunk / 8
    }

    #[inline(always)]
    fn element(self, chunk: &[u8; CHUNK as usize], index: usize) -> u64 {
        match self.bits {
            8 => chunk[index].into(),
            16 => u16::from_le_bytes(chunk.as_chunks().0[index]).into(),
            32 => u32::from_le_bytes(chunk.as_chunks().0[index]).into(),
            bits => (u128::from_le_bytes(*chunk) >> (index as u32 * bits)) as u64 & ((1 << bits) - 1),
        }
    }
}

/// Some rows of A, or some columns of B, each with `depth` elements along K.
pub struct Tile {
    pub descriptor: Descriptor,
    pub packing: Packing,
    pub lines: Range<usize>,
    pub depth: usize,
    /// Whether neighbours in memory differ in M or N, and not in K.
    pub is_transposed: bool,
}

impl Descriptor {
    fn new(bits: u64, span: u64, atom: u64) -> Descriptor {
        let [start, leading, stride] = [0, 16, 32].map(|at| (bits >> at & 0x3fff) * CHUNK);
        let phase = (bits >> 49 & 7) * LINE;
        Descriptor { start, leading, stride, swizzle: Swizzle { span, atom, flips: false }, phase, is_split: false }
    }

    pub fn of_wgmma(bits: u64) -> Descriptor {
        Descriptor::new(bits, [0, 128, 64, 32][(bits >> 62) as usize], CHUNK)
    }

    pub fn of_tcgen05(bits: u64, lane: usize) -> Outcome<Descriptor> {
        let (span, atom) = match (bits >> 46 & 7, bits >> 61) {
            (1, 0) => (0, CHUNK),
            (1, 1) => (128, 32),
            (1, 2) => (128, CHUNK),
            (1, 4) => (64, CHUNK),
            (1, 6) => (32, CHUNK),
            _ => {
                let rule = "bits 46 to 48 have to be 1, and the swizzle in bits 61 to 63 has to be 0, 1, 2, 4 or 6";
                return fault(ErrorKind::Trap, lane, format!("gives the matrix descriptor {bits:#018x}, but {rule}"));
            }
        };
        Ok(Descriptor { is_split: bits >> 52 & 1 != 0, ..Descriptor::new(bits, span, atom) })
    }

    /// Of a chunk in a run of neighbouring elements. Runs are numbered by M or N, or if it is transposed by K.
    #[inline(always)]
    fn address(self, run: u64, chunk: u64, is_transposed: bool) -> u64 {
        let Descriptor { start, leading, stride, swizzle, phase, is_split } = self;
        let width = swizzle.span.max(CHUNK);
        let height = if swizzle.atom == CHUNK { 8 } else { 4 };
        let (down, across) = if is_transposed && swizzle.span == 0 { (leading, stride) } else { (stride, leading) };
        let along = chunk * CHUNK;
        let first = match (start % LINE + along).checked_sub(LINE) {
            Some(beyond) if is_split => leading + beyond,
            _ => start + (along & (width - 1)) + (along >> width.ilog2()) * across,
        };
        let address = first + (run & (height - 1)) * width + (run >> height.ilog2()) * down;
        swizzle.apply(address + 8 * LINE - phase) + phase - 8 * LINE
    }
}

impl Tile {
    /// Reads it from the block with some rank. An element goes to `matrix` at its line and its K, times their `steps`.
    pub fn read(
        &self,
        (rank, lane): (usize, usize),
        matrix: &mut [u64],
        steps: [usize; 2],
        warp: &Warp,
        context: &mut Context<'_>,
    ) -> Outcome {
        let Tile { descriptor, packing, ref lines, depth, is_transposed } = *self;
        let [runs, along] = if is_transposed { [0..depth, lines.clone()] } else { [lines.clone(), 0..depth] };
        let [run_step, step] = if is_transposed { [steps[1], steps[0]] } else { steps };
        let logged = context.log.len();
        for chunk in along.start / packing.per_chunk..along.end.div_ceil(packing.per_chunk) {
            let first = chunk * packing.per_chunk;
            let wanted = first.max(along.start)..along.end.min(first + packing.per_chunk);
            for run in runs.clone() {
                let address = in_block(descriptor.address(run as u64, chunk as u64, is_transposed), rank);
                let mut bytes = [0; CHUNK as usize];
                context.read(warp, Pointer::new(Window::Shared, address, lane), &mut bytes[..packing.bytes()], 1)?;
                for at in wanted.clone() {
                    matrix[(run - runs.start) * run_step + (at - along.start) * step] =
                        packing.element(&bytes, at - first);
                }
            }
        }
        if context.is_sanitized() {
            context.matrix_log.operands.push(logged..context.log.len());
        }
        Ok(())
    }
}
