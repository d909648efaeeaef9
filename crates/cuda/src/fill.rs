//! Filling memory, in one and two dimensions.

use warpsmith_driver::Integer::{self, U8, U16, U32};
use warpsmith_driver::{Command, Result, StreamId};

use crate::copy::transfer;

fn fill(to: u64, element: Integer, pitch: u64, extent: [u64; 2], stream: Option<StreamId>) -> Result {
    transfer(stream, |_| Ok(Command::Fill { to, element, pitch, extent }))
}

entry_points! {
    fn cuMemsetD8_v2 | cuMemsetD8_v2_ptds(to: u64, value: u8, count: u64) {
        fill(to, U8(value), 0, [count, 1], None)
    }

    fn cuMemsetD8Async | cuMemsetD8Async_ptsz(to: u64, value: u8, count: u64, stream: StreamId) {
        fill(to, U8(value), 0, [count, 1], Some(stream))
    }

    fn cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds(to: u64, pitch: u64, value: u8, width: u64, height: u64) {
        fill(to, U8(value), pitch, [width, height], None)
    }

    fn cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz(
        to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: StreamId,
    ) {
        fill(to, U8(value), pitch, [width, height], Some(stream))
    }

    fn cuMemsetD16_v2 | cuMemsetD16_v2_ptds(to: u64, value: u16, count: u64) {
        fill(to, U16(value), 0, [count, 1], None)
    }

    fn cuMemsetD16Async | cuMemsetD16Async_ptsz(to: u64, value: u16, count: u64, stream: StreamId) {
        fill(to, U16(value), 0, [count, 1], Some(stream))
    }

    fn cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds(to: u64, pitch: u64, value: u16, width: u64, height: u64) {
        fill(to, U16(value), pitch, [width, height], None)
    }

    fn cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz(
        to: u64, pitch: u64, value: u16, width: u64, height: u64, stream: StreamId,
    ) {
        fill(to, U16(value), pitch, [width, height], Some(stream))
    }

    fn cuMemsetD32_v2 | cuMemsetD32_v2_ptds(to: u64, value: u32, count: u64) {
        fill(to, U32(value), 0, [count, 1], None)
    }

    fn cuMemsetD32Async | cuMemsetD32Async_ptsz(to: u64, value: u32, count: u64, stream: StreamId) {
        fill(to, U32(value), 0, [count, 1], Some(stream))
    }

    fn cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds(to: u64, pitch: u64, value: u32, width: u64, height: u64) {
        fill(to, U32(value), pitch, [width, height], None)
    }

    fn cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz(
        to: u64, pitch: u64, value: u32, width: u64, height: u64, stream: StreamId,
    ) {
        fill(to, U32(value), pitch, [width, height], Some(stream))
    }
}
