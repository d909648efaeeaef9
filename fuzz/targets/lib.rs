//! What every target is made of.

use warpsmith_fuzz::{Reader, damage_words};

#[macro_export]
macro_rules! target {
    ($reader:ident) => {
        use warpsmith_fuzz::Reader;

        libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(Reader::$reader.exercise(input)));
        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, room: usize, seed: u32| {
            $crate::mutate(Reader::$reader, input, size, room, seed)
        });
    };
}

/// Two times in three, text is damaged word by word. The rest is libFuzzer's own work on bytes.
pub fn mutate(reader: Reader, input: &mut [u8], size: usize, room: usize, seed: u32) -> usize {
    if reader.is_binary() || seed.is_multiple_of(3) {
        return libfuzzer_sys::fuzzer_mutate(input, size, room);
    }
    let damaged = damage_words(&input[..size], &mut fastrand::Rng::with_seed(seed.into()));
    let size = damaged.len().min(room);
    input[..size].copy_from_slice(&damaged[..size]);
    size
}
