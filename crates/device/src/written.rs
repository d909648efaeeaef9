//! Which bytes of a buffer are initialised.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// By the start of each allocation that may have uninitialised bytes.
pub type WrittenByBuffer = FxHashMap<u64, Written>;

/// One bit for each byte.
#[derive(Clone, Default)]
pub struct Written {
    start: u64,
    words: Vec<u64>,
}

impl Written {
    pub fn none(start: u64, size: u64) -> Written {
        Written { start, words: vec![0; size.div_ceil(64) as usize] }
    }

    pub fn all(start: u64, size: u64) -> Written {
        Written { start, words: vec![u64::MAX; size.div_ceil(64) as usize] }
    }

    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// A bit for each uninitialised byte of an access, which has at most 64.
    #[inline(always)]
    pub fn missing(&self, address: u64, size: u64) -> u64 {
        let offset = address - self.start;
        let (word, shift) = ((offset / 64) as usize, offset % 64);
        let beyond = if shift + size > 64 { self.words[word + 1] << (64 - shift) } else { 0 };
        !(self.words[word] >> shift | beyond) & u64::MAX.unbounded_shr(64 - size as u32)
    }

    /// The words that hold the bits of some bytes, each with those bits.
    #[inline(always)]
    fn bits_of(&self, bytes: Range<u64>) -> impl Iterator<Item = (usize, u64)> + use<> {
        let mut at = bytes.start - self.start;
        let end = bytes.end - self.start;
        std::iter::from_fn(move || {
            let first = at;
            let count = (at < end).then(|| (64 - at % 64).min(end - at))?;
            at += count;
            Some(((first / 64) as usize, u64::MAX >> (64 - count) << (first % 64)))
        })
    }

    #[inline(always)]
    pub fn has_all(&self, bytes: Range<u64>) -> bool {
        self.bits_of(bytes).all(|(word, bits)| self.words[word] & bits == bits)
    }

    #[inline]
    pub fn set(&mut self, bytes: Range<u64>, is_written: bool) {
        for (word, bits) in self.bits_of(bytes) {
            self.words[word] = if is_written { self.words[word] | bits } else { self.words[word] & !bits };
        }
    }

    /// The runs of uninitialised bytes in a range.
    pub fn gaps(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps: Vec<Range<u64>> = Vec::new();
        for (word, bits) in self.bits_of(bytes) {
            let mut missing = !self.words[word] & bits;
            while missing != 0 {
                let skipped = missing.trailing_zeros();
                let count = (missing >> skipped).trailing_ones();
                let start = self.start + 64 * word as u64 + u64::from(skipped);
                match gaps.last_mut() {
                    Some(gap) if gap.end == start => gap.end += u64::from(count),
                    _ => gaps.push(start..start + u64::from(count)),
                }
                missing &= u64::MAX.unbounded_shl(skipped + count);
            }
        }
        gaps
    }
}
