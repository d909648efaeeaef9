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

    pub fn has_any(&self, bytes: Range<u64>) -> bool {
        self.bits_of(bytes).any(|(word, bits)| self.words[word] & bits != 0)
    }

    /// Whether both have some byte of a range. The other is of the same buffer.
    pub fn overlaps(&self, other: &Written, bytes: Range<u64>) -> bool {
        self.bits_of(bytes).any(|(word, bits)| self.words[word] & other.words[word] & bits != 0)
    }

    /// Takes those bytes of a range that another of the same buffer has.
    pub fn include(&mut self, other: &Written, bytes: Range<u64>) {
        self.bits_of(bytes).for_each(|(word, bits)| self.words[word] |= other.words[word] & bits);
    }

    #[inline]
    pub fn set(&mut self, bytes: Range<u64>, is_written: bool) {
        for (word, bits) in self.bits_of(bytes) {
            self.words[word] = if is_written { self.words[word] | bits } else { self.words[word] & !bits };
        }
    }

    /// The runs of uninitialised bytes in a range.
    pub fn gaps(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        self.runs_unlike(u64::MAX, bytes)
    }

    /// The runs of initialised bytes in a range.
    pub fn runs(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        self.runs_unlike(0, bytes)
    }

    fn runs_unlike(&self, pattern: u64, bytes: Range<u64>) -> Vec<Range<u64>> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        for (word, bits) in self.bits_of(bytes) {
            let mut rest = (self.words[word] ^ pattern) & bits;
            while rest != 0 {
                let skipped = rest.trailing_zeros();
                let count = (rest >> skipped).trailing_ones();
                let start = self.start + 64 * word as u64 + u64::from(skipped);
                match runs.last_mut() {
                    Some(run) if run.end == start => run.end += u64::from(count),
                    _ => runs.push(start..start + u64::from(count)),
                }
                rest &= u64::MAX.unbounded_shl(skipped + count);
            }
        }
        runs
    }
}
