//! Numbers as they lie in memory.

/// The number in the first eight bytes, or in as many as there are.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
