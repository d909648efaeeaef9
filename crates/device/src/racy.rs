//! The only ways in which a running kernel reaches the bytes of a [`Region`](crate::Region).
//!
//! Blocks run on several host threads, and a faulty kernel lets them race. Between plain accesses that would be
//! undefined behaviour, so every access here is atomic, and a race only leaves it open which value is seen. No
//! reference to the bytes exists while a launch runs, since the launch borrows their [`Memory`](crate::Memory) mutably.
//!
//! Compilers do not vectorise atomics. So where the CPU has AVX2, eight neighbours move in one instruction of inline
//! assembly, which does nothing that eight relaxed accesses could not.
//!
//! A kernel may also race with accesses of different sizes. LLVM and the processors define that byte by byte, though
//! Rust's own memory model does not describe it.
//!
//! # Safety
//! Each function needs all the bytes that it names to be in a live region, which has to be writable if it writes them.
//! A pointer to a [`Word`] has to be aligned to that.

#![allow(unsafe_code)]
#![expect(clippy::missing_safety_doc, reason = "the module states the one rule for them all")]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::vectors::Vectors;

/// How many neighbours move at once.
pub const CHUNK: usize = 8;

/// An integer that the host can access atomically.
pub trait Word: Copy {
    unsafe fn load(from: *mut u8) -> Self;

    unsafe fn store(self, to: *mut u8);

    /// Applies `change` in one sequentially consistent step, and gives the old value.
    unsafe fn update(at: *mut u8, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(from: *mut u8) -> Self {
                // SAFETY: the module's rule.
                unsafe { <$atomic>::from_ptr(from.cast()) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: the module's rule.
                unsafe { <$atomic>::from_ptr(to.cast()) }.store(self, Relaxed);
            }

            #[inline(always)]
            unsafe fn update(at: *mut u8, change: impl Fn(Self) -> Self) -> Self {
                // SAFETY: the module's rule.
                let atomic = unsafe { <$atomic>::from_ptr(at.cast()) };
                let (Ok(old) | Err(old)) =
                    atomic.fetch_update(SeqCst, SeqCst, |old| Some(change(old)).filter(|new| *new != old));
                old
            }
        }
    )*};
}

words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

/// Evaluates `$work` with `$word` as the widest [`Word`] that suits both an address and a length.
macro_rules! in_widest_words {
    ($address:expr, $length:expr, |$word:ident| $work:expr) => {
        match ($address.addr() | $length).trailing_zeros() {
            0 => {
                type $word = u8;
                $work
            }
            1 => {
                type $word = u16;
                $work
            }
            2 => {
                type $word = u32;
                $work
            }
            _ => {
                type $word = u64;
                $work
            }
        }
    };
}

/// Reads bytes at any alignment.
#[inline(always)]
pub unsafe fn read(from: *mut u8, bytes: &mut [u8]) {
    in_widest_words!(from, bytes.len(), |W| {
        for (index, word) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            // SAFETY: the module's rule, and `from` is aligned to a `W`.
            *word = unsafe { W::load(from.add(index * size_of::<W>())) }.to_ne_bytes();
        }
    });
}

/// Writes bytes at any alignment.
#[inline(always)]
pub unsafe fn write(to: *mut u8, bytes: &[u8]) {
    in_widest_words!(to, bytes.len(), |W| {
        for (index, word) in bytes.as_chunks().0.iter().enumerate() {
            // SAFETY: the module's rule, and `to` is aligned to a `W`.
            unsafe { W::from_ne_bytes(*word).store(to.add(index * size_of::<W>())) };
        }
    });
}

/// Loads neighbouring values of up to 32 bits, each extended with zeros.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub unsafe fn load_chunk<W: Word + Into<u32>>(vectors: Vectors, from: *mut u8) -> [u32; CHUNK] {
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the module's rule, and the CPU has AVX2.
        return unsafe { avx2::load::<W>(from) };
    }
    // SAFETY: the module's rule.
    std::array::from_fn(|index| unsafe { W::load(from.add(index * size_of::<W>())) }.into())
}

/// Loads a run of neighbouring 32-bit words.
#[inline(always)]
pub unsafe fn load_run(vectors: Vectors, from: *mut u8) -> [[u32; CHUNK]; 2] {
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the module's rule, and the CPU has AVX2.
        return unsafe { avx2::load_run(from) };
    }
    // SAFETY: the module's rule.
    unsafe { [load_chunk::<u32>(vectors, from), load_chunk::<u32>(vectors, from.add(4 * CHUNK))] }
}

/// Stores a run of neighbouring 32-bit words.
#[inline(always)]
pub unsafe fn store_run(vectors: Vectors, to: *mut u8, [low, high]: [[u32; CHUNK]; 2]) {
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the module's rule, and the CPU has AVX2.
        return unsafe { avx2::store_run(to, [low, high]) };
    }
    // SAFETY: the module's rule.
    unsafe {
        store_chunk(vectors, to, low);
        store_chunk(vectors, to.add(4 * CHUNK), high);
    }
}

/// Loads one 32-bit word into every place of a chunk.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub unsafe fn load_repeated(vectors: Vectors, from: *mut u8) -> [u32; CHUNK] {
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the module's rule, and the CPU has AVX2.
        return unsafe { avx2::broadcast(from) };
    }
    // SAFETY: the module's rule.
    [unsafe { u32::load(from) }; CHUNK]
}

/// Stores neighbouring 32-bit words.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub unsafe fn store_chunk(vectors: Vectors, to: *mut u8, words: [u32; CHUNK]) {
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the module's rule, and the CPU has AVX2.
        return unsafe { avx2::store(to, words) };
    }
    for (index, word) in words.into_iter().enumerate() {
        // SAFETY: the module's rule.
        unsafe { word.store(to.add(4 * index)) };
    }
}

/// Says that the bytes at an address, which may be any at all, will soon be used.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(address: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it accesses nothing, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::asm;
    use std::arch::x86_64::__m256i;
    use std::mem::transmute;

    use super::CHUNK;

    macro_rules! load {
        ($template:literal, $from:expr) => {{
            let chunk: __m256i;
            // SAFETY: it reads only the bytes that the caller vouches for, and both types are 32 plain bytes.
            unsafe {
                asm!($template, out(ymm_reg) chunk, in(reg) $from, options(readonly, nostack, preserves_flags));
                transmute::<__m256i, [u32; CHUNK]>(chunk)
            }
        }};
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn load<W>(from: *mut u8) -> [u32; CHUNK] {
        match size_of::<W>() {
            1 => load!("vpmovzxbd {}, qword ptr [{}]", from),
            2 => load!("vpmovzxwd {}, xmmword ptr [{}]", from),
            _ => load!("vmovdqu {}, ymmword ptr [{}]", from),
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn load_run(from: *mut u8) -> [[u32; CHUNK]; 2] {
        [load!("vmovdqu {}, ymmword ptr [{}]", from), load!("vmovdqu {}, ymmword ptr [{} + 32]", from)]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn store_run(to: *mut u8, words: [[u32; CHUNK]; 2]) {
        // SAFETY: as in `store`.
        unsafe {
            let [low, high] = transmute::<[[u32; CHUNK]; 2], [__m256i; 2]>(words);
            asm!(
                "vmovdqu ymmword ptr [{to}], {low}",
                "vmovdqu ymmword ptr [{to} + 32], {high}",
                to = in(reg) to,
                low = in(ymm_reg) low,
                high = in(ymm_reg) high,
                options(nostack, preserves_flags),
            );
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn broadcast(from: *mut u8) -> [u32; CHUNK] {
        load!("vpbroadcastd {}, dword ptr [{}]", from)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn store(to: *mut u8, words: [u32; CHUNK]) {
        // SAFETY: it writes only the bytes that the caller vouches for, and both types are 32 plain bytes.
        unsafe {
            let chunk = transmute::<[u32; CHUNK], __m256i>(words);
            asm!("vmovdqu ymmword ptr [{}], {}", in(reg) to, in(ymm_reg) chunk, options(nostack, preserves_flags));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Storage;

    #[test]
    fn every_way_reaches_the_same_bytes() {
        let storage = Storage::zeroed(64).unwrap();
        let at = |offset| storage.start().wrapping_add(offset);
        let bytes: [u8; 40] = std::array::from_fn(|index| 200 + index as u8);
        let vectors = Vectors::detect();
        // SAFETY: every access is inside the storage, and each word is aligned.
        unsafe {
            for (offset, length) in [(1, 7), (2, 6), (4, 12), (0, 40)] {
                let mut seen = [0; 40];
                write(at(offset), &bytes[..length]);
                read(at(offset), &mut seen[..length]);
                assert_eq!(seen[..length], bytes[..length]);
            }
            assert_eq!(load_chunk::<u8>(vectors, at(1)), std::array::from_fn(|index| 201 + index as u32));
            assert_eq!(load_chunk::<u16>(vectors, at(2))[7], u16::load(at(16)).into());
            assert_eq!(load_repeated(vectors, at(4)), [u32::load(at(4)); CHUNK]);
            store_chunk(vectors, at(4), [1, 2, 3, 4, 5, 6, 7, 8]);
            assert_eq!(load_chunk::<u32>(vectors, at(8))[..7], [2, 3, 4, 5, 6, 7, 8]);
            store_run(vectors, at(0), [[1; CHUNK], [2; CHUNK]]);
            assert_eq!(load_run(vectors, at(0)), [[1; CHUNK], [2; CHUNK]]);
        }
    }
}
