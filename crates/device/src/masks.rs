//! Between a bit for each of 32 lanes, and a word for each.

const LANES: usize = 32;

/// All ones in the lanes of `mask`. From a table, since a compiler that sees a choice here makes masked stores, which
/// some CPUs do slowly.
#[inline(always)]
pub fn spread(mask: u32) -> [u32; LANES] {
    #[repr(align(32))]
    struct Spread([[u32; 8]; 256]);
    static SPREAD: Spread = {
        let mut table = [[0; 8]; 256];
        let mut at = 0;
        while at < 256 * 8 {
            table[at / 8][at % 8] = (((at / 8) >> (at % 8)) as u32 & 1).wrapping_neg();
            at += 1;
        }
        Spread(table)
    };
    let mut words = [0; LANES];
    let parts = words.as_chunks_mut::<8>().0.iter_mut().zip(mask.to_le_bytes());
    parts.for_each(|(part, bits)| *part = SPREAD.0[usize::from(bits)]);
    words
}

/// The lanes whose top bit is set. No compiler finds these instructions for itself.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
pub fn signs(words: [u32; LANES]) -> u32 {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
    // SAFETY: every x86-64 has SSE2, and both types are 128 plain bytes.
    unsafe {
        let [a, b, c, d, e, f, g, h] = std::mem::transmute::<[u32; LANES], [__m128i; 8]>(words);
        let low = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)));
        let high = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(e, f), _mm_packs_epi32(g, h)));
        (high as u32) << 16 | low as u32
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn signs(words: [u32; LANES]) -> u32 {
    (0..LANES).fold(0, |mask, lane| mask | (words[lane] as i32 >> 31) as u32 & 1 << lane)
}
