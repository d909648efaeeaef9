//! Filling memory with a byte. The host does not wait for any of it, unless the memory is its own.

use crate::copy::Timing;
use crate::prelude::*;
use crate::types::{Extent, Pitched};

fn fill(to: Pointer, value: i32, size: usize, timing: Timing) -> Result {
    let byte = value as u8;
    match timing {
        _ if size == 0 => Ok(()),
        Timing::Blocking(Stream::PER_THREAD) => call!(cuMemsetD8_v2_ptds(to, byte, size)),
        Timing::Blocking(_) => call!(cuMemsetD8_v2(to, byte, size)),
        Timing::In(stream) => call!(cuMemsetD8Async(to, byte, size, stream)),
    }
}

fn fill_rows(to: Pointer, pitch: usize, value: i32, width: usize, rows: usize, timing: Timing) -> Result {
    let byte = value as u8;
    match timing {
        _ if width == 0 || rows == 0 => Ok(()),
        Timing::Blocking(Stream::PER_THREAD) => call!(cuMemsetD2D8_v2_ptds(to, pitch, byte, width, rows)),
        Timing::Blocking(_) => call!(cuMemsetD2D8_v2(to, pitch, byte, width, rows)),
        Timing::In(stream) => call!(cuMemsetD2D8Async(to, pitch, byte, width, rows, stream)),
    }
}

fn fill_box(to: Pitched, value: i32, Extent { width, height, depth }: Extent, timing: Timing) -> Result {
    if height == to.height || width == 0 || height == 0 {
        return fill_rows(to.start, to.pitch, value, width, height.saturating_mul(depth), timing);
    }
    ensure(depth <= 1 || height < to.height)?;
    (0..depth).try_for_each(|slice| {
        let start = to.start.saturating_add(to.pitch.saturating_mul(to.height).saturating_mul(slice));
        fill_rows(start, to.pitch, value, width, height, timing)
    })
}

entry_points! {
    fn cudaMemset / cudaMemset_ptds [default] (to: Pointer, value: i32, size: usize) {
        fill(to, value, size, Timing::Blocking(default))
    }

    fn cudaMemsetAsync / cudaMemsetAsync_ptsz(to: Pointer, value: i32, size: usize, stream: Stream) {
        fill(to, value, size, Timing::In(stream))
    }

    fn cudaMemset2D / cudaMemset2D_ptds [default] (to: Pointer, pitch: usize, value: i32, width: usize, height: usize) {
        fill_rows(to, pitch, value, width, height, Timing::Blocking(default))
    }

    fn cudaMemset2DAsync / cudaMemset2DAsync_ptsz(
        to: Pointer, pitch: usize, value: i32, width: usize, height: usize, stream: Stream,
    ) {
        fill_rows(to, pitch, value, width, height, Timing::In(stream))
    }

    fn cudaMemset3D / cudaMemset3D_ptds [default] (to: Pitched, value: i32, extent: Extent) {
        fill_box(to, value, extent, Timing::Blocking(default))
    }

    fn cudaMemset3DAsync / cudaMemset3DAsync_ptsz(to: Pitched, value: i32, extent: Extent, stream: Stream) {
        fill_box(to, value, extent, Timing::In(stream))
    }
}
