//! Where a program keeps its variables and its stack.

use warpsmith_base::Result;
use warpsmith_device::{LOCAL_WINDOW, SHARED_WINDOW};
use warpsmith_ir::{MemoryKind, Type, Types, Vendor};

use crate::Shade;

const CONSTANT_WINDOW: u64 = LOCAL_WINDOW + (1 << 32);
/// Functions have addresses from here on, where no memory is.
pub const FUNCTION_WINDOW: u64 = LOCAL_WINDOW + (2 << 32);

/// The generic address at which a kind of memory starts. Those of shared and local memory are the machine's, so that a pointer
/// means the same to inline PTX.
#[inline]
pub const fn window(kind: MemoryKind) -> u64 {
    match kind {
        MemoryKind::Shared => SHARED_WINDOW,
        MemoryKind::Stack => LOCAL_WINDOW,
        MemoryKind::Constant => CONSTANT_WINDOW,
        _ => 0,
    }
}

#[inline]
pub fn is_amd(types: &Types) -> bool {
    types.target.vendor == Vendor::Amd
}

/// Where memory of some kind really is. AMD's constant memory is a part of its global memory.
#[inline]
pub fn home_of(types: &Types, kind: MemoryKind) -> MemoryKind {
    if kind == MemoryKind::Constant && is_amd(types) { MemoryKind::Global } else { kind }
}

/// The generic address that a pointer of this type counts from.
#[inline]
pub fn window_of(types: &Types, pointer: Type) -> u64 {
    window(home_of(types, types.memory_kind(pointer)))
}

/// The kind of memory that a generic address is in.
#[inline]
pub const fn kind_at(address: u64) -> MemoryKind {
    match address & !0xffff_ffff {
        SHARED_WINDOW => MemoryKind::Shared,
        LOCAL_WINDOW => MemoryKind::Stack,
        CONSTANT_WINDOW => MemoryKind::Constant,
        _ => MemoryKind::Global,
    }
}

/// Checked memory, by generic address. Each variable and each stack slot is an allocation of its own.
///
/// The provided methods suit memory that has one space, and does not know which of its bytes are defined.
pub trait Memory {
    /// Zeroed bytes, perhaps none, at an address that suits any alignment. Faults call them by `label`.
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64>;
    fn free(&mut self, address: u64) -> Result<()>;
    /// Fails unless all the bytes are inside one live allocation.
    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]>;
    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]>;

    fn allocate_in(&mut self, _kind: MemoryKind, size: u64, label: &str) -> Result<u64> {
        self.allocate(size, label)
    }

    /// Makes the allocation at `address` read-only.
    fn protect(&mut self, _address: u64) {}

    /// The bytes, and a `Shade` for each of the leading ones. Bytes beyond the last shade are defined.
    fn load(&self, address: u64, size: usize) -> Result<(&[u8], &[Shade])> {
        Ok((self.bytes(address, size)?, &[]))
    }

    /// The bytes past the end of `shades` are defined.
    fn store(&mut self, address: u64, bytes: &[u8], _shades: &[Shade]) -> Result<()> {
        self.bytes_mut(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }
}
