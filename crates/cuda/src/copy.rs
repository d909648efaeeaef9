//! Copying memory, in one, two and three dimensions.

use warpsmith_driver::process::{wait, with_stream};
use warpsmith_driver::{
    Address, ArrayId, Call, Command, ContextId, Driver, Error, Result, Rows, StreamId, Unified, Wait, ensure,
};
use warpsmith_ffi::{In, Out};

const MEMORY_HOST: u32 = 1;
const MEMORY_DEVICE: u32 = 2;
const MEMORY_ARRAY: u32 = 3;
const MEMORY_UNIFIED: u32 = 4;

/// Where one end of a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D` is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Source {
    memory_type: u32,
    host: Unified,
    /// The memory type says whether it may be an address of the host's.
    device: Unified,
    array: ArrayId,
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
pub struct End3d {
    origin: [u64; 3],
    level: u64,
    source: Source,
    _context: usize,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shaped<End, const N: usize> {
    from: End,
    to: End,
    extent: [u64; N],
}

/// `CUDA_MEMCPY3D`
pub type Copy3d = Shaped<End3d, 3>;

impl End3d {
    /// The opposite of `rows`.
    fn describe(driver: &Driver, Rows { start, origin, pitch, height }: Rows) -> End3d {
        // SAFETY: the addresses are only shown to the program.
        let unified = |address| unsafe { Unified::new(address) };
        let nowhere = Source { memory_type: MEMORY_ARRAY, host: unified(0), device: unified(0), array: ArrayId(0) };
        let is_on_host = |address| driver.allocation_holding(address).is_none_or(|it| it.kind.is_pinned());
        let source = match start {
            Address::Unified(host) if is_on_host(host.number()) => Source { memory_type: MEMORY_HOST, host, ..nowhere },
            Address::Unified(device) => Source { memory_type: MEMORY_UNIFIED, device, ..nowhere },
            Address::Device(address) => match driver.array_at(address) {
                Some(array) => Source { array, ..nowhere },
                None => Source { memory_type: MEMORY_DEVICE, device: unified(address), ..nowhere },
            },
        };
        End3d { origin, level: 0, source, _context: 0, pitch, height }
    }

    fn rows(self, driver: &Driver, extent: [u64; 3]) -> Result<Rows> {
        ensure(self.level == 0)?;
        let Source { memory_type, host, device, array } = self.source;
        let start = match memory_type {
            MEMORY_HOST if host.number() != 0 => Address::Unified(host),
            MEMORY_UNIFIED if device.number() != 0 => Address::Unified(device),
            MEMORY_DEVICE => Address::Device(device.number()),
            MEMORY_ARRAY => return driver.rows_of_array(array, self.origin, extent),
            _ => return Err(Error::InvalidValue),
        };
        Ok(Rows { start, origin: self.origin, pitch: self.pitch, height: self.height })
    }
}

impl Copy3d {
    pub fn command(self, driver: &Driver) -> Result<Command> {
        let Shaped { from, to, extent } = self;
        Ok(Command::CopyBox { from: from.rows(driver, extent)?, to: to.rows(driver, extent)?, extent })
    }

    /// Gives nothing for a command that is no copy.
    pub fn describe(driver: &Driver, command: &Command) -> Option<Copy3d> {
        let (ends, extent) = match *command {
            Command::Copy { to, from, size } => ([from, to].map(Rows::single), [size as u64, 1, 1]),
            Command::CopyBox { to, from, extent } => ([from, to], extent),
            _ => return None,
        };
        let [from, to] = ends.map(|rows| End3d::describe(driver, rows));
        Some(Shaped { from, to, extent })
    }
}

impl From<Shaped<End2d, 2>> for Copy3d {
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

/// Submits a copy or a fill, and waits if CUDA's rules say so. With no stream, it is the blocking form of the call.
pub fn transfer(stream: Option<StreamId>, command: impl FnOnce(&mut Driver) -> Result<Command>) -> Result {
    let call = if stream.is_some() { Call::Async } else { Call::Blocking };
    wait(with_stream(stream.unwrap_or(StreamId::NULL), |driver, queue| {
        let command = command(driver)?;
        driver.transfer(queue, command, call)
    })?)
}

fn copy(to: impl Into<Address>, from: impl Into<Address>, size: usize, stream: Option<StreamId>) -> Result {
    transfer(stream, |_| Ok(Command::Copy { to: to.into(), from: from.into(), size }))
}

fn copy_between(to: (u64, ContextId), from: (u64, ContextId), size: usize, stream: Option<StreamId>) -> Result {
    transfer(stream, |driver| {
        driver.contexts.get(to.1)?;
        driver.contexts.get(from.1)?;
        Ok(Command::Copy { to: Address::Device(to.0), from: Address::Device(from.0), size })
    })
}

fn copy_shaped<T: Copy + Into<Copy3d>>(description: In<T>, stream: Option<StreamId>) -> Result {
    transfer(stream, |driver| match description.read()?.into() {
        // The ends of an empty copy need make no sense.
        Shaped { extent, .. } if extent.contains(&0) => Ok(Command::Nothing),
        copy => copy.command(driver),
    })
}

/// The copies of a batch, and the attributes for each run of them.
#[derive(Clone, Copy)]
struct Batch {
    to: In<Unified>,
    from: In<Unified>,
    sizes: In<usize>,
    count: usize,
    /// `CUmemcpyAttributes`, which starts with the order in which a source may be read.
    attributes: In<[u32; 6]>,
    starts: In<usize>,
    runs: usize,
}

impl Batch {
    /// Gives the index of a copy that fails to `note_failure`.
    fn copy(self, stream: StreamId, note_failure: impl Fn(usize)) -> Result {
        note_failure(usize::MAX);
        wait(with_stream(stream, |driver, queue| {
            let starts = self.starts.slice(self.runs)?;
            ensure(!queue.is_legacy() && starts.first() == Some(&0) && starts.last() < Some(&self.count))?;
            ensure(starts.is_sorted_by(|earlier, later| earlier < later))?;
            ensure(self.attributes.slice(self.runs)?.iter().all(|[order, ..]| (1..=3).contains(order)))?;
            let mut last_wait = Wait::default();
            for index in 0..self.count {
                let [to, from] = [self.to.at(index)?, self.from.at(index)?].map(Address::Unified);
                let command = Command::Copy { to, from, size: self.sizes.at(index)? };
                let wait = driver.transfer(queue, command, Call::Async).inspect_err(|_| note_failure(index))?;
                last_wait = if wait.is_nothing() { last_wait } else { wait };
            }
            Ok(last_wait)
        })?)
    }
}

entry_points! {
    fn cuMemcpy | cuMemcpy_ptds(to: Unified, from: Unified, size: usize) {
        copy(to, from, size, None)
    }

    fn cuMemcpyAsync | cuMemcpyAsync_ptsz(to: Unified, from: Unified, size: usize, stream: StreamId) {
        copy(to, from, size, Some(stream))
    }

    fn cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(to: u64, from: Unified, size: usize) {
        copy(Address::Device(to), from, size, None)
    }

    fn cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(to: u64, from: Unified, size: usize, stream: StreamId) {
        copy(Address::Device(to), from, size, Some(stream))
    }

    fn cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(to: Unified, from: u64, size: usize) {
        copy(to, Address::Device(from), size, None)
    }

    fn cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(to: Unified, from: u64, size: usize, stream: StreamId) {
        copy(to, Address::Device(from), size, Some(stream))
    }

    fn cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(to: u64, from: u64, size: usize) {
        copy(Address::Device(to), Address::Device(from), size, None)
    }

    fn cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(to: u64, from: u64, size: usize, stream: StreamId) {
        copy(Address::Device(to), Address::Device(from), size, Some(stream))
    }

    fn cuMemcpyPeer | cuMemcpyPeer_ptds(to: u64, to_context: ContextId, from: u64, from_context: ContextId, size: usize) {
        copy_between((to, to_context), (from, from_context), size, None)
    }

    fn cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(
        to: u64, to_context: ContextId, from: u64, from_context: ContextId, size: usize, stream: StreamId,
    ) {
        copy_between((to, to_context), (from, from_context), size, Some(stream))
    }

    fn cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz(
        to: In<Unified>, from: In<Unified>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, failed: Out<usize>, stream: StreamId,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(stream, |index| failed.offer(index))
    }

    fn cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz(
        to: In<Unified>, from: In<Unified>, sizes: In<usize>, count: usize,
        attributes: In<[u32; 6]>, starts: In<usize>, runs: usize, stream: StreamId,
    ) {
        Batch { to, from, sizes, count, attributes, starts, runs }.copy(stream, drop)
    }

    fn cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(
        description: In<Shaped<End2d, 2>>,
    ) {
        copy_shaped(description, None)
    }

    fn cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(description: In<Shaped<End2d, 2>>, stream: StreamId) {
        copy_shaped(description, Some(stream))
    }

    fn cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds | cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(description: In<Shaped<End3d, 3>>) {
        copy_shaped(description, None)
    }

    fn cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz | cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(
        description: In<Shaped<End3d, 3>>, stream: StreamId,
    ) {
        copy_shaped(description, Some(stream))
    }
}
