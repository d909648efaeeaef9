//! Copying memory, in one, two and three dimensions.

use warpsmith_ffi::{Handle, In, Out};

use crate::device::MAX_PITCH;
use crate::rows::Place::{self, Any, Device};
use crate::rows::Rows;
use crate::state::Driver;
use crate::status::{Result, Status, ensure};
use crate::stream::{is_legacy, per_thread, with_stream};

const MEMORY_HOST: u32 = 1;
const MEMORY_DEVICE: u32 = 2;
const MEMORY_ARRAY: u32 = 3;
const MEMORY_UNIFIED: u32 = 4;

/// Where one end of a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D` is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Source {
    memory_type: u32,
    host: u64,
    device: u64,
    _array: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct End2d {
    origin: [u64; 2],
    source: Source,
    pitch: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct End3d {
    origin: [u64; 3],
    level: u64,
    source: Source,
    _context: usize,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Shaped<End, const N: usize> {
    from: End,
    to: End,
    extent: [u64; N],
}

impl End3d {
    /// A pitch or a height of zero is one that is not given.
    fn rows(self, [width, height, _]: [u64; 3]) -> Result<Rows> {
        let holds = |room: u64, start: u64, length: u64| room == 0 || start.saturating_add(length) <= room;
        ensure(holds(self.pitch, self.origin[0], width) && holds(self.height, self.origin[1], height))?;
        ensure(self.pitch <= MAX_PITCH && self.level == 0)?;
        let start = match self.source.memory_type {
            MEMORY_HOST if self.source.host != 0 => Any(self.source.host),
            MEMORY_UNIFIED if self.source.device != 0 => Any(self.source.device),
            MEMORY_DEVICE => Device(self.source.device),
            MEMORY_ARRAY => return Err(Status::NOT_SUPPORTED),
            _ => return Err(Status::INVALID_VALUE),
        };
        let rows = Rows { start, pitch: self.pitch, height: self.height };
        Ok(Rows { start: start.plus(rows.offset(self.origin)), ..rows })
    }
}

impl From<Shaped<End2d, 2>> for Shaped<End3d, 3> {
    fn from(Shaped { from, to, extent: [width, height] }: Shaped<End2d, 2>) -> Self {
        let [from, to] = [from, to].map(|End2d { origin: [x, y], source, pitch }| End3d {
            origin: [x, y, 0],
            level: 0,
            source,
            _context: 0,
            pitch,
            height: 0,
        });
        Shaped { from, to, extent: [width, height, 1] }
    }
}

impl Driver {
    fn copy(&mut self, to: Place, from: Place, size: usize) -> Result {
        if size == 0 {
            return Ok(());
        }
        let ((to, knows_to), (from, knows_from)) = (self.locate(to, size)?, self.locate(from, size)?);
        let memory = self.cpu.memory();
        if knows_to && knows_from {
            return Ok(memory.copy(to, from, size)?);
        }
        let from = if knows_from { memory.bytes(from, size)?.as_ptr() } else { from as *const u8 };
        let to = if knows_to { memory.bytes_mut(to, size)?.as_mut_ptr() } else { to as *mut u8 };
        // SAFETY: each end is in the machine's memory, or is host memory for which the program vouches.
        unsafe { to.copy_from(from, size) };
        Ok(())
    }

    /// Nothing is copied unless all of it is in bounds.
    fn copy_shaped(&mut self, Shaped { from, to, extent }: Shaped<End3d, 3>) -> Result {
        let [width, height, depth] = extent;
        if extent.contains(&0) {
            return Ok(());
        }
        let (from, to) = (from.rows(extent)?, to.rows(extent)?);
        ensure(height.checked_mul(depth).is_some())?;
        for rows in [from, to] {
            self.locate(rows.start, rows.reach(extent)?)?;
        }
        (0..depth).flat_map(|z| (0..height).map(move |y| [0, y, z])).try_for_each(|row| {
            self.copy(to.start.plus(to.offset(row)), from.start.plus(from.offset(row)), width as usize)
        })
    }
}

fn copy(to: Place, from: Place, size: usize, stream: Handle) -> Result {
    with_stream(stream, |driver, _| driver.copy(to, from, size))
}

fn copy_between(to: (u64, Handle), from: (u64, Handle), size: usize, stream: Handle) -> Result {
    with_stream(stream, |driver, _| {
        driver.context(to.1)?;
        driver.context(from.1)?;
        driver.copy(Device(to.0), Device(from.0), size)
    })
}

fn copy_shaped<T: Copy + Into<Shaped<End3d, 3>>>(description: In<T>, stream: Handle) -> Result {
    with_stream(stream, |driver, _| driver.copy_shaped(description.read()?.into()))
}

/// The copies of a batch, and the attributes for each run of them.
#[derive(Clone, Copy)]
struct Batch {
    to: In<u64>,
    from: In<u64>,
    sizes: In<usize>,
    count: usize,
    /// `CUmemcpyAttributes`, which starts with the order in which a source may be read.
    attributes: In<[u32; 6]>,
    starts: In<usize>,
    runs: usize,
}

impl Batch {
    /// Gives the index of a copy that fails to `note_failure`.
    fn copy(self, stream: Handle, note_failure: impl Fn(usize)) -> Result {
        note_failure(usize::MAX);
        with_stream(stream, |driver, _| {
            let starts = self.starts.slice(self.runs)?;
            ensure(!is_legacy(stream) && starts.first() == Some(&0) && starts.last() < Some(&self.count))?;
            ensure(starts.is_sorted_by(|earlier, later| earlier < later))?;
            ensure(self.attributes.slice(self.runs)?.iter().all(|[order, ..]| (1..=3).contains(order)))?;
            (0..self.count).try_for_each(|index| {
                let copied = driver.copy(Any(self.to.at(index)?), Any(self.from.at(index)?), self.sizes.at(index)?);
                copied.inspect_err(|_| note_failure(index))
            })
        })
    }
}

entry_points! {
    fn cuMemcpy | cuMemcpy_ptds(to: u64, from: u64, size: usize) {
        copy(Any(to), Any(from), size, Handle::NULL)
    }

    fn cuMemcpyAsync | cuMemcpyAsync_ptsz(to: u64, from: u64, size: usize, stream: Handle) {
        copy(Any(to), Any(from), size, stream)
    }

    fn cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(to: u64, from: u64, size: usize) {
        copy(Device(to), Any(from), size, Handle::NULL)
    }

    fn cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(to: u64, from: u64, size: usize, stream: Handle) {
        copy(Device(to), Any(from), size, stream)
    }

    fn cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(to: u64, from: u64, size: usize) {
        copy(Any(to), Device(from), size, Handle::NULL)
    }

    fn cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(to: u64, from: u64, size: usize, stream: Handle) {
        copy(Any(to), Device(from), size, stream)
    }

    fn cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(to: u64, from: u64, size: usize) {
        copy(Device(to), Device(from), size, Handle::NULL)
    }

    fn cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(to: u64, from: u64, size: usize, stream: Handle) {
        copy(Device(to), Device(from), size, stream)
    }

    fn cuMemcpyPeer | cuMemcpyPeer_ptds(to: u64, to_context: Handle, from: u64, from_context: Handle, size: usize) {
        copy_between((to, to_context), (from, from_context), size, Handle::NULL)
    }

    fn cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(
        to: u64, to_context: Handle, from: u64, from_context: Handle, size: usize, stream: Handle,
    ) {
        copy_between((to, to_context), (from, from_context), size, stream)
    }

    fn cuMemcpyBatchAsync(
        to: In<u64>, from: In<u64>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, failed: Out<usize>, stream: Handle,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(stream, |index| failed.offer(index))
    }

    fn cuMemcpyBatchAsync_ptsz(
        to: In<u64>, from: In<u64>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, failed: Out<usize>, stream: Handle,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(per_thread(stream), |index| failed.offer(index))
    }

    fn cuMemcpyBatchAsync_v2(
        to: In<u64>, from: In<u64>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, stream: Handle,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(stream, drop)
    }

    fn cuMemcpyBatchAsync_v2_ptsz(
        to: In<u64>, from: In<u64>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, stream: Handle,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(per_thread(stream), drop)
    }

    fn cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(
        description: In<Shaped<End2d, 2>>,
    ) {
        copy_shaped(description, Handle::NULL)
    }

    fn cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(description: In<Shaped<End2d, 2>>, stream: Handle) {
        copy_shaped(description, stream)
    }

    fn cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds | cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(description: In<Shaped<End3d, 3>>) {
        copy_shaped(description, Handle::NULL)
    }

    fn cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz | cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(
        description: In<Shaped<End3d, 3>>, stream: Handle,
    ) {
        copy_shaped(description, stream)
    }
}
