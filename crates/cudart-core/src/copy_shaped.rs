//! Copies in two and three dimensions, and to and from arrays. Each becomes the driver's `CUDA_MEMCPY3D`.

use crate::array::Description;
use crate::copy::{Kind, Linear, Timing};
use crate::device;
use crate::prelude::*;
use crate::types::{Extent, Pitched};

// `CUmemorytype`
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// Each direction, with the types of memory that it copies from and to.
const DIRECTIONS: [(Kind, [u32; 2]); 5] = [
    (Kind::HOST_TO_HOST, [HOST, HOST]),
    (Kind::HOST_TO_DEVICE, [HOST, DEVICE]),
    (Kind::DEVICE_TO_HOST, [DEVICE, HOST]),
    (Kind::DEVICE_TO_DEVICE, [DEVICE, DEVICE]),
    (Kind::DEFAULT, [UNIFIED, UNIFIED]),
];

/// One end of `cudaMemcpy3DParms`: an array or else pitched memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct End {
    array: Handle,
    origin: [usize; 3],
    memory: Pitched,
}

/// `cudaMemcpy3DParms`. Where there is an array, the width and the array's origin count its elements, not bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameters {
    from: End,
    to: End,
    extent: Extent,
    kind: Kind,
}

/// `cudaMemcpy3DPeerParms`
#[derive(Clone, Copy)]
#[repr(C)]
struct PeerParameters {
    from: End,
    from_device: i32,
    to: End,
    to_device: i32,
    extent: Extent,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DriverEnd {
    origin: [usize; 3],
    level: usize,
    memory_type: u32,
    host: Pointer,
    device: Pointer,
    array: Handle,
    reserved: Pointer,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`, which counts bytes across.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Shaped {
    from: DriverEnd,
    to: DriverEnd,
    extent: Extent,
}

impl End {
    fn rows(start: Pointer, pitch: usize) -> End {
        End { memory: Pitched { start, pitch, ..Pitched::default() }, ..End::default() }
    }

    fn in_array(array: Handle, x: usize, y: usize) -> End {
        End { array, origin: [x, y, 0], ..End::default() }
    }

    fn for_driver(self, memory_type: u32, extent: Extent) -> Result<DriverEnd> {
        let End { array, origin, memory: Pitched { start, pitch, height, .. } } = self;
        let end = DriverEnd { origin, memory_type, pitch, height, ..DriverEnd::default() };
        ensure(array == NULL || start == NULL)?;
        match memory_type {
            HOST if array != NULL => Err(Error::InvalidMemcpyDirection),
            _ if array != NULL => Ok(DriverEnd { memory_type: ARRAY, array, ..end }),
            _ if pitch < extent.width && (extent.height > 1 || extent.depth > 1) => Err(Error::InvalidPitchValue),
            // The pitch of a single row says nothing.
            HOST => Ok(DriverEnd { host: start, pitch: pitch.max(extent.width), ..end }),
            _ => Ok(DriverEnd { device: start, pitch: pitch.max(extent.width), ..end }),
        }
    }
}

/// What a step across is, in a copy between these arrays, of which any may be null.
fn unit_bytes(arrays: [Handle; 2]) -> Result<usize> {
    let sizes = arrays.into_iter().filter(|array| *array != NULL).map(|array| Description::of(array)?.element_bytes());
    match sizes.collect::<Result<Vec<_>>>()?[..] {
        [from, to] if from != to => Err(Error::InvalidValue),
        [size, ..] => Ok(size),
        [] => Ok(1),
    }
}

impl Parameters {
    pub fn for_driver(mut self) -> Result<Shaped> {
        let unit = unit_bytes([self.from.array, self.to.array])?;
        self.extent.width = self.extent.width.saturating_mul(unit);
        for end in [&mut self.from, &mut self.to].into_iter().filter(|end| end.array != NULL) {
            end.origin[0] = end.origin[0].saturating_mul(unit);
        }
        Shaped::new(self.to, self.from, self.extent, self.kind)
    }
}

impl PeerParameters {
    fn for_driver(self) -> Result<Shaped> {
        let PeerParameters { from, from_device, to, to_device, extent } = self;
        device::check(from_device)?;
        device::check(to_device)?;
        Parameters { from, to, extent, kind: Kind::DEVICE_TO_DEVICE }.for_driver()
    }
}

impl Shaped {
    /// Here the ends and the extent count bytes across.
    fn new(to: End, from: End, extent: Extent, kind: Kind) -> Result<Shaped> {
        let (_, types) =
            DIRECTIONS.into_iter().find(|(known, _)| *known == kind).ok_or(Error::InvalidMemcpyDirection)?;
        Ok(Shaped { from: from.for_driver(types[0], extent)?, to: to.for_driver(types[1], extent)?, extent })
    }

    pub fn for_program(self) -> Result<Parameters> {
        let unit = unit_bytes([self.from.array, self.to.array])?;
        let [from, to] =
            [self.from, self.to].map(|DriverEnd { origin: [x, y, z], array, pitch, height, host, device, .. }| {
                let memory = Pitched { start: host | device, pitch, width: pitch, height };
                End { array, origin: [if array == NULL { x } else { x / unit }, y, z], memory }
            });
        let types = [self.from, self.to].map(|end| if end.memory_type == ARRAY { DEVICE } else { end.memory_type });
        let kind = DIRECTIONS.into_iter().find(|(_, known)| *known == types).map_or(Kind::DEFAULT, |(kind, _)| kind);
        Ok(Parameters { from, to, extent: Extent { width: self.extent.width / unit, ..self.extent }, kind })
    }

    fn run(self, timing: Timing) -> Result {
        match timing {
            Timing::Blocking(Stream::PER_THREAD) => call!(cuMemcpy3D_v2_ptds(&self)),
            Timing::Blocking(_) => call!(cuMemcpy3D_v2(&self)),
            Timing::In(stream) => call!(cuMemcpy3DAsync_v2(&self, stream)),
        }
    }
}

impl TryFrom<Linear> for Shaped {
    type Error = Error;

    fn try_from(Linear { to, from, size, kind }: Linear) -> Result<Shaped> {
        Shaped::new(End::rows(to, size), End::rows(from, size), Extent { width: size, height: 1, depth: 1 }, kind)
    }
}

fn copy_rows(to: End, from: End, width: usize, height: usize, kind: Kind, timing: Timing) -> Result {
    Shaped::new(to, from, Extent { width, height, depth: 1 }, kind)?.run(timing)
}

/// One end of the calls that take an array for a run of bytes, row after row.
#[derive(Clone, Copy)]
enum Cursor {
    Memory(Pointer),
    Array { array: Handle, x: usize, y: usize, row_bytes: usize },
}

impl Cursor {
    fn in_array(array: Handle, x: usize, y: usize, size: usize) -> Result<Cursor> {
        let description = Description::of(array)?;
        let row_bytes = description.extent.width * description.element_bytes()?;
        let end = y.saturating_mul(row_bytes).saturating_add(x).saturating_add(size);
        ensure(x < row_bytes && end <= row_bytes * description.extent.height.max(1))?;
        Ok(Cursor::Array { array, x, y, row_bytes })
    }

    /// The bytes that are left in its row.
    fn room(self) -> usize {
        match self {
            Cursor::Memory(_) => usize::MAX,
            Cursor::Array { x, row_bytes, .. } => row_bytes - x,
        }
    }

    fn is_at_rows_of(self, width: usize) -> bool {
        match self {
            Cursor::Memory(_) => true,
            Cursor::Array { x, row_bytes, .. } => x == 0 && row_bytes == width,
        }
    }

    /// Gives the end for some rows, and steps over them.
    fn take(&mut self, width: usize, rows: usize) -> End {
        match self {
            Cursor::Memory(start) => End::rows(std::mem::replace(start, start.saturating_add(width * rows)), width),
            Cursor::Array { array, x, y, row_bytes } => {
                let end = End::in_array(*array, *x, *y);
                let next = *x + width * rows;
                *x = next % *row_bytes;
                *y += next / *row_bytes;
                end
            }
        }
    }
}

fn copy_run(mut to: Cursor, mut from: Cursor, mut size: usize, kind: Kind, timing: Timing) -> Result {
    while size > 0 {
        let width = size.min(to.room()).min(from.room());
        let rows = if to.is_at_rows_of(width) && from.is_at_rows_of(width) { size / width } else { 1 };
        copy_rows(to.take(width, rows), from.take(width, rows), width, rows, kind, timing)?;
        size -= width * rows;
    }
    Ok(())
}

entry_points! {
    fn cudaMemcpy3D / cudaMemcpy3D_ptds [default] (parameters: In<Parameters>) {
        parameters.read()?.for_driver()?.run(Timing::Blocking(default))
    }

    fn cudaMemcpy3DAsync / cudaMemcpy3DAsync_ptsz(parameters: In<Parameters>, stream: Stream) {
        parameters.read()?.for_driver()?.run(Timing::In(stream))
    }

    fn cudaMemcpy3DPeer / cudaMemcpy3DPeer_ptds [default] (parameters: In<PeerParameters>) {
        parameters.read()?.for_driver()?.run(Timing::Blocking(default))
    }

    fn cudaMemcpy3DPeerAsync / cudaMemcpy3DPeerAsync_ptsz(parameters: In<PeerParameters>, stream: Stream) {
        parameters.read()?.for_driver()?.run(Timing::In(stream))
    }

    fn cudaMemcpy2D / cudaMemcpy2D_ptds [default] (
        to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize, height: usize, kind: Kind,
    ) {
        copy_rows(End::rows(to, to_pitch), End::rows(from, from_pitch), width, height, kind, Timing::Blocking(default))
    }

    fn cudaMemcpy2DAsync / cudaMemcpy2DAsync_ptsz(
        to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize, height: usize, kind: Kind,
        stream: Stream,
    ) {
        copy_rows(End::rows(to, to_pitch), End::rows(from, from_pitch), width, height, kind, Timing::In(stream))
    }

    fn cudaMemcpy2DToArray / cudaMemcpy2DToArray_ptds [default] (
        to: Handle, x: usize, y: usize, from: Pointer, pitch: usize, width: usize, height: usize, kind: Kind,
    ) {
        copy_rows(End::in_array(to, x, y), End::rows(from, pitch), width, height, kind, Timing::Blocking(default))
    }

    fn cudaMemcpy2DToArrayAsync / cudaMemcpy2DToArrayAsync_ptsz(
        to: Handle, x: usize, y: usize, from: Pointer, pitch: usize, width: usize, height: usize, kind: Kind,
        stream: Stream,
    ) {
        copy_rows(End::in_array(to, x, y), End::rows(from, pitch), width, height, kind, Timing::In(stream))
    }

    fn cudaMemcpy2DFromArray / cudaMemcpy2DFromArray_ptds [default] (
        to: Pointer, pitch: usize, from: Handle, x: usize, y: usize, width: usize, height: usize, kind: Kind,
    ) {
        copy_rows(End::rows(to, pitch), End::in_array(from, x, y), width, height, kind, Timing::Blocking(default))
    }

    fn cudaMemcpy2DFromArrayAsync / cudaMemcpy2DFromArrayAsync_ptsz(
        to: Pointer, pitch: usize, from: Handle, x: usize, y: usize, width: usize, height: usize, kind: Kind,
        stream: Stream,
    ) {
        copy_rows(End::rows(to, pitch), End::in_array(from, x, y), width, height, kind, Timing::In(stream))
    }

    fn cudaMemcpy2DArrayToArray / cudaMemcpy2DArrayToArray_ptds [default] (
        to: Handle, to_x: usize, to_y: usize, from: Handle, from_x: usize, from_y: usize, width: usize, height: usize,
        kind: Kind,
    ) {
        let to = End::in_array(to, to_x, to_y);
        copy_rows(to, End::in_array(from, from_x, from_y), width, height, kind, Timing::Blocking(default))
    }

    fn cudaMemcpyToArray / cudaMemcpyToArray_ptds [default] (
        to: Handle, x: usize, y: usize, from: Pointer, size: usize, kind: Kind,
    ) {
        copy_run(Cursor::in_array(to, x, y, size)?, Cursor::Memory(from), size, kind, Timing::Blocking(default))
    }

    fn cudaMemcpyToArrayAsync / cudaMemcpyToArrayAsync_ptsz(
        to: Handle, x: usize, y: usize, from: Pointer, size: usize, kind: Kind, stream: Stream,
    ) {
        copy_run(Cursor::in_array(to, x, y, size)?, Cursor::Memory(from), size, kind, Timing::In(stream))
    }

    fn cudaMemcpyFromArray / cudaMemcpyFromArray_ptds [default] (
        to: Pointer, from: Handle, x: usize, y: usize, size: usize, kind: Kind,
    ) {
        copy_run(Cursor::Memory(to), Cursor::in_array(from, x, y, size)?, size, kind, Timing::Blocking(default))
    }

    fn cudaMemcpyFromArrayAsync / cudaMemcpyFromArrayAsync_ptsz(
        to: Pointer, from: Handle, x: usize, y: usize, size: usize, kind: Kind, stream: Stream,
    ) {
        copy_run(Cursor::Memory(to), Cursor::in_array(from, x, y, size)?, size, kind, Timing::In(stream))
    }

    fn cudaMemcpyArrayToArray / cudaMemcpyArrayToArray_ptds [default] (
        to: Handle, to_x: usize, to_y: usize, from: Handle, from_x: usize, from_y: usize, size: usize, kind: Kind,
    ) {
        let to = Cursor::in_array(to, to_x, to_y, size)?;
        copy_run(to, Cursor::in_array(from, from_x, from_y, size)?, size, kind, Timing::Blocking(default))
    }
}
