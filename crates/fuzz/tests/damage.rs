//! A short, seeded run of what the fuzzers do.

use std::panic::catch_unwind;

use fastrand::Rng;
use warpsmith_fuzz::{Reader, damage_words};

fn damaged(reader: Reader, seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    let at = random.usize(..seed.len());
    match random.u8(..12) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        _ if reader.is_binary() => bytes[at] ^= 1 << random.u8(..8),
        _ => return damage_words(seed, random),
    }
    bytes
}

#[test]
fn damaged_inputs_are_taken_or_refused() {
    for reader in Reader::ALL {
        let seeds = reader.seeds();
        let mut random = Rng::with_seed(1);
        let mut counts = [0; 2];
        for seed in seeds.iter().filter(|seed| !seed.is_empty()).cycle().take(1500) {
            let input = damaged(reader, seed, &mut random);
            let outcome = catch_unwind(|| reader.exercise(&input));
            let outcome = outcome.unwrap_or_else(|_| panic!("{reader:?}, on\n{}", String::from_utf8_lossy(&input)));
            counts[usize::from(outcome.is_ok())] += 1;
        }
        assert!(counts.iter().all(|&count| count > 50), "{reader:?} refused and took {counts:?}");
    }
}
