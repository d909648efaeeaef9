//! Filling memory, in one and two dimensions.

use warpsmith_ffi::Handle;

use crate::rows::Place::Device;
use crate::rows::Rows;
use crate::status::{Result, ensure};
use crate::stream::with_stream;

/// `width` counts elements.
fn fill<const N: usize>(to: u64, element: [u8; N], pitch: u64, [width, height]: [u64; 2], stream: Handle) -> Result {
    with_stream(stream, |driver, _| {
        if width == 0 || height == 0 {
            return Ok(());
        }
        ensure(to.is_multiple_of(N as u64) && pitch.is_multiple_of(N as u64))?;
        let (rows, width) = (Rows { start: Device(to), pitch, height }, width.saturating_mul(N as u64));
        driver.locate(rows.start, rows.reach([width, height, 1])?)?;
        for y in 0..height {
            driver.cpu.memory().bytes_mut(to + y * pitch, width as usize)?.as_chunks_mut().0.fill(element);
        }
        Ok(())
    })
}

entry_points! {
    fn cuMemsetD8_v2 | cuMemsetD8_v2_ptds(to: u64, value: u8, count: u64) {
        fill(to, value.to_le_bytes(), 0, [count, 1], Handle::NULL)
    }

    fn cuMemsetD8Async | cuMemsetD8Async_ptsz(to: u64, value: u8, count: u64, stream: Handle) {
        fill(to, value.to_le_bytes(), 0, [count, 1], stream)
    }

    fn cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds(to: u64, pitch: u64, value: u8, width: u64, height: u64) {
        fill(to, value.to_le_bytes(), pitch, [width, height], Handle::NULL)
    }

    fn cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz(
        to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: Handle,
    ) {
        fill(to, value.to_le_bytes(), pitch, [width, height], stream)
    }

    fn cuMemsetD16_v2 | cuMemsetD16_v2_ptds(to: u64, value: u16, count: u64) {
        fill(to, value.to_le_bytes(), 0, [count, 1], Handle::NULL)
    }

    fn cuMemsetD16Async | cuMemsetD16Async_ptsz(to: u64, value: u16, count: u64, stream: Handle) {
        fill(to, value.to_le_bytes(), 0, [count, 1], stream)
    }

    fn cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds(to: u64, pitch: u64, value: u16, width: u64, height: u64) {
        fill(to, value.to_le_bytes(), pitch, [width, height], Handle::NULL)
    }

    fn cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz(
        to: u64, pitch: u64, value: u16, width: u64, height: u64, stream: Handle,
    ) {
        fill(to, value.to_le_bytes(), pitch, [width, height], stream)
    }

    fn cuMemsetD32_v2 | cuMemsetD32_v2_ptds(to: u64, value: u32, count: u64) {
        fill(to, value.to_le_bytes(), 0, [count, 1], Handle::NULL)
    }

    fn cuMemsetD32Async | cuMemsetD32Async_ptsz(to: u64, value: u32, count: u64, stream: Handle) {
        fill(to, value.to_le_bytes(), 0, [count, 1], stream)
    }

    fn cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds(to: u64, pitch: u64, value: u32, width: u64, height: u64) {
        fill(to, value.to_le_bytes(), pitch, [width, height], Handle::NULL)
    }

    fn cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz(
        to: u64, pitch: u64, value: u32, width: u64, height: u64, stream: Handle,
    ) {
        fill(to, value.to_le_bytes(), pitch, [width, height], stream)
    }
}
