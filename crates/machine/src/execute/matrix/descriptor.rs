//! Reads a matrix in shared memory by its descriptor.

use std::ops::Range;

use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault, in_block};
use warpsmith_ptx::tensor_map::Swizzle;

use super::direct::{Chunk, Direct, chunks_of};
use super::eight::{transposed, with_host};
use super::factor::{Factor, LINES};
use crate::arithmetic::coding::Coding;
use crate::execute::context::Context;
use crate::row::Row;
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
    fn element(self, chunk: Chunk, index: usize) -> u32 {
        let bits = chunk.iter().rfold(0, |bits, word| bits << 32 | u128::from(*word));
        (bits >> (index as u32 * self.bits)) as u32 & u32::MAX >> (32 - self.bits)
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

    /// Gives the address of a chunk in a run of neighbouring elements, by the run. Runs are numbered by M or N, or if it is
    /// transposed by K.
    #[inline(always)]
    fn addresses(self, chunk: u64, is_transposed: bool) -> impl Fn(usize) -> u64 {
        let Descriptor { start, leading, stride, swizzle, phase, is_split } = self;
        let width = swizzle.span.max(CHUNK);
        let height: u64 = if swizzle.atom == CHUNK { 8 } else { 4 };
        let (down, across) = if is_transposed && swizzle.span == 0 { (leading, stride) } else { (stride, leading) };
        let along = chunk * CHUNK;
        let first = match (start % LINE + along).checked_sub(LINE) {
            Some(beyond) if is_split => leading + beyond,
            _ => start + (along & (width - 1)) + (along >> width.ilog2()) * across,
        };
        // A swizzle flips bits of an address by those of its line.
        let flipped = swizzle.apply(7 * LINE) ^ (7 * LINE);
        let shift = (LINE / swizzle.atom).ilog2();
        #[inline(always)]
        move |run| {
            let run = run as u64;
            let address = first + (run & (height - 1)) * width + (run >> height.ilog2()) * down + 8 * LINE - phase;
            (address ^ address >> shift & flipped) + phase - 8 * LINE
        }
    }
}

/// The rank of the block whose memory is read, and the lane that reads it.
type Reader = (usize, usize);

impl Tile {
    /// The runs, and the elements that are wanted of each.
    fn ranges(&self) -> [Range<usize>; 2] {
        if self.is_transposed { [0..self.depth, self.lines.clone()] } else { [self.lines.clone(), 0..self.depth] }
    }

    /// Hands over each chunk, with its number along the runs and the number of its run.
    #[inline(always)]
    fn read_chunks(
        &self,
        (rank, lane): Reader,
        warp: &Warp,
        context: &mut Context<'_>,
        mut take: impl FnMut(usize, usize, Chunk),
    ) -> Outcome {
        let Tile { descriptor, packing, is_transposed, .. } = *self;
        let [runs, along] = self.ranges();
        let logged = context.log.len();
        let pointer = |address| Pointer::new(Window::Shared, in_block(address, rank), lane);
        let direct = Direct::<false>::around(descriptor.start, pointer(descriptor.start), context);
        for number in along.start / packing.per_chunk..along.end.div_ceil(packing.per_chunk) {
            let addresses = descriptor.addresses(number as u64, is_transposed);
            for run in runs.clone() {
                let address = addresses(run);
                let chunk = match direct.read(address) {
                    Some(chunk) => chunk,
                    None => context.read_chunk(warp, pointer(address), packing.bytes(), 1)?,
                };
                take(number, run, chunk);
            }
        }
        if context.is_sanitized() {
            context.matrix_log.operands.push(logged..context.log.len());
        }
        Ok(())
    }

    /// Gives the elements of one line after another.
    pub fn read(&self, reader: Reader, warp: &Warp, context: &mut Context<'_>) -> Outcome<Vec<u32>> {
        let Tile { packing, depth, .. } = *self;
        let [runs, along] = self.ranges();
        let [run_step, step] = if self.is_transposed { [1, depth] } else { [depth, 1] };
        let mut elements = vec![0; self.lines.len() * depth];
        self.read_chunks(reader, warp, context, |number, run, chunk| {
            let first = number * packing.per_chunk;
            for at in first.max(along.start)..along.end.min(first + packing.per_chunk) {
                elements[(run - runs.start) * run_step + (at - along.start) * step] =
                    packing.element(chunk, at - first);
            }
        })?;
        Ok(elements)
    }

    /// Adds its lines to a factor.
    #[inline(never)]
    pub fn add_to(
        &self,
        factor: &mut Factor,
        coding: Coding,
        reader: Reader,
        warp: &Warp,
        context: &mut Context<'_>,
    ) -> Outcome {
        let Tile { packing, ref lines, depth, is_transposed, .. } = *self;
        let is_dense = packing.bytes() == size_of::<Chunk>();
        if !is_dense || is_transposed && (packing.bits != 16 || !lines.start.is_multiple_of(LINES)) {
            let elements = self.read(reader, warp, context)?;
            factor.add_elements(coding, lines.len(), |line, k| elements[line * depth + k]);
            return Ok(());
        }
        let across = depth / packing.per_chunk;
        let mut tiles = vec![Row::default(); lines.len() / LINES * across];
        with_host!(context.vectors, |host| {
            let [runs, along] = self.ranges();
            let [run_step, step] = if is_transposed { [1, across] } else { [across, 1] };
            self.read_chunks(
                reader,
                warp,
                context,
                #[inline(always)]
                |number, run, chunk| {
                    let run = run - runs.start;
                    let tile = run / LINES * run_step + (number - along.start / LINES) * step;
                    chunks_of(&mut tiles[tile])[run % LINES] = chunk;
                },
            )?;
            for tile in tiles.iter_mut().filter(|_| is_transposed) {
                *tile = transposed(host, tile);
            }
            factor.add_tiles(host, coding, tiles.iter());
            Ok(())
        })
    }
}
