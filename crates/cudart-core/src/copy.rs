//! Copying a run of bytes, between addresses or to and from a variable.

use crate::prelude::*;
use crate::{device, registry};

/// Whether a call is the plain or the `Async` one.
#[derive(Clone, Copy)]
pub enum Timing {
    /// In this default stream.
    Blocking(Stream),
    In(Stream),
}

/// `cudaMemcpyKind`
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(u32);

impl Kind {
    pub const HOST_TO_HOST: Kind = Kind(0);
    pub const HOST_TO_DEVICE: Kind = Kind(1);
    pub const DEVICE_TO_HOST: Kind = Kind(2);
    pub const DEVICE_TO_DEVICE: Kind = Kind(3);
    /// The addresses say where they are.
    pub const DEFAULT: Kind = Kind(4);
}

/// A copy of bytes, as the program describes it.
#[derive(Clone, Copy)]
pub struct Linear {
    pub to: Pointer,
    pub from: Pointer,
    pub size: usize,
    pub kind: Kind,
}

/// The address of some bytes of a variable.
fn within(symbol: Pointer, offset: usize, size: usize) -> Result<Pointer> {
    let (start, capacity) = registry::variable(symbol)?;
    ensure(offset.checked_add(size).is_some_and(|end| end <= capacity)).map(|()| start + offset)
}

impl Linear {
    pub fn to_symbol(symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind) -> Result<Linear> {
        let to = within(symbol, offset, size)?;
        match kind {
            Kind::HOST_TO_HOST | Kind::DEVICE_TO_HOST => Err(Error::InvalidMemcpyDirection),
            _ => Ok(Linear { to, from, size, kind }),
        }
    }

    pub fn from_symbol(to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind) -> Result<Linear> {
        let from = within(symbol, offset, size)?;
        match kind {
            Kind::HOST_TO_HOST | Kind::HOST_TO_DEVICE => Err(Error::InvalidMemcpyDirection),
            _ => Ok(Linear { to, from, size, kind }),
        }
    }

    fn between(to: Pointer, to_device: i32, from: Pointer, from_device: i32, size: usize) -> Result<Linear> {
        device::check(to_device)?;
        device::check(from_device)?;
        Ok(Linear { to, from, size, kind: Kind::DEVICE_TO_DEVICE })
    }

    /// The driver is told the direction, so that it refuses a device address that is none.
    fn run(self, timing: Timing) -> Result {
        let Linear { to, from, size, kind } = self;
        macro_rules! by {
            ($legacy:ident, $per_thread:ident, $in_stream:ident) => {
                match timing {
                    _ if size == 0 => Ok(()),
                    Timing::Blocking(Stream::PER_THREAD) => call!($per_thread(to, from, size)),
                    Timing::Blocking(_) => call!($legacy(to, from, size)),
                    Timing::In(stream) => call!($in_stream(to, from, size, stream)),
                }
            };
        }
        match kind {
            Kind::HOST_TO_HOST | Kind::DEFAULT => by!(cuMemcpy, cuMemcpy_ptds, cuMemcpyAsync),
            Kind::HOST_TO_DEVICE => by!(cuMemcpyHtoD_v2, cuMemcpyHtoD_v2_ptds, cuMemcpyHtoDAsync_v2),
            Kind::DEVICE_TO_HOST => by!(cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds, cuMemcpyDtoHAsync_v2),
            Kind::DEVICE_TO_DEVICE => by!(cuMemcpyDtoD_v2, cuMemcpyDtoD_v2_ptds, cuMemcpyDtoDAsync_v2),
            _ => Err(Error::InvalidMemcpyDirection),
        }
    }
}

entry_points! {
    fn cudaMemcpy / cudaMemcpy_ptds [default] (to: Pointer, from: Pointer, size: usize, kind: Kind) {
        Linear { to, from, size, kind }.run(Timing::Blocking(default))
    }

    fn cudaMemcpyAsync / cudaMemcpyAsync_ptsz(to: Pointer, from: Pointer, size: usize, kind: Kind, stream: Stream) {
        Linear { to, from, size, kind }.run(Timing::In(stream))
    }

    /// The attributes are hints.
    fn cudaMemcpyWithAttributesAsync / cudaMemcpyWithAttributesAsync_ptsz(
        to: Pointer, from: Pointer, size: usize, _attributes: Pointer, stream: Stream,
    ) {
        Linear { to, from, size, kind: Kind::DEFAULT }.run(Timing::In(stream))
    }

    fn cudaMemcpyPeer(to: Pointer, to_device: i32, from: Pointer, from_device: i32, size: usize) {
        Linear::between(to, to_device, from, from_device, size)?.run(Timing::Blocking(Stream::NULL))
    }

    fn cudaMemcpyPeerAsync(to: Pointer, to_device: i32, from: Pointer, from_device: i32, size: usize, stream: Stream) {
        Linear::between(to, to_device, from, from_device, size)?.run(Timing::In(stream))
    }

    fn cudaMemcpyToSymbol / cudaMemcpyToSymbol_ptds [default] (
        symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        Linear::to_symbol(symbol, from, size, offset, kind)?.run(Timing::Blocking(default))
    }

    fn cudaMemcpyToSymbolAsync / cudaMemcpyToSymbolAsync_ptsz(
        symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind, stream: Stream,
    ) {
        Linear::to_symbol(symbol, from, size, offset, kind)?.run(Timing::In(stream))
    }

    fn cudaMemcpyFromSymbol / cudaMemcpyFromSymbol_ptds [default] (
        to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        Linear::from_symbol(to, symbol, size, offset, kind)?.run(Timing::Blocking(default))
    }

    fn cudaMemcpyFromSymbolAsync / cudaMemcpyFromSymbolAsync_ptsz(
        to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind, stream: Stream,
    ) {
        Linear::from_symbol(to, symbol, size, offset, kind)?.run(Timing::In(stream))
    }
}
