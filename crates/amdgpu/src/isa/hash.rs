//! The hash of mnemonics, which the build script shares: it must not depend on the machine that computes it.

#[inline]
pub fn hash(name: &[u8]) -> usize {
    let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (words, tail) = name.as_chunks::<8>();
    let tail = tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    (words.iter().map(|word| u64::from_le_bytes(*word)).fold(mix(0, tail), mix) >> 48) as usize
}
