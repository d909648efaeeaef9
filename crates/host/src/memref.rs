//! The descriptor behind a memref that has no rank.

use warpsmith_base::Result;
use warpsmith_interpreter::Memory;

pub(crate) struct MemRef {
    pub aligned: u64,
    pub offset: i64,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
}

/// An unsigned number of up to 8 bytes.
pub(crate) fn load(memory: &dyn Memory, address: u64, size: usize) -> Result<u64> {
    let mut bytes = [0; 8];
    bytes[..size].copy_from_slice(memory.bytes(address, size)?);
    Ok(u64::from_le_bytes(bytes))
}

impl MemRef {
    pub fn read(memory: &dyn Memory, rank: u64, descriptor: u64) -> Result<MemRef> {
        let field =
            |index: u64| load(memory, descriptor.wrapping_add(index.wrapping_mul(8)), 8).map(|bits| bits as i64);
        let fields = |first: u64| (0..rank).map(|axis| field(first + axis)).collect::<Result<Vec<_>>>();
        Ok(MemRef { aligned: field(1)? as u64, offset: field(2)?, sizes: fields(3)?, strides: fields(3 + rank)? })
    }

    /// How many elements lie between the aligned pointer and the end of the last one.
    pub fn extent(&self) -> u64 {
        if self.sizes.iter().any(|&size| size <= 0) {
            return 0;
        }
        let reaches = self.sizes.iter().zip(&self.strides).map(|(size, stride)| stride.saturating_mul(size - 1).max(0));
        reaches.fold(self.offset.saturating_add(1), i64::saturating_add) as u64
    }
}
