//! Damage to text that often leaves it readable, and so reaches what lies past the reader.

use fastrand::Rng;

/// Numbers at which sizes, shifts and offsets go wrong.
const EDGES: &str = "0 1 2 3 -1 7 8 16 24 31 32 33 63 64 65 127 128 129 255 256 4096 65535 65536 2147483647 2147483648 \
                     -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 18446744073709551615";

/// Moves, drops or replaces a word, a number or a line.
pub fn damage_words(text: &[u8], random: &mut Rng) -> Vec<u8> {
    let is_of_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%@$".contains(byte);
    let mut pieces: Vec<&[u8]> = match random.u8(..4) {
        0 => text.split_inclusive(|&byte| byte == b'\n').collect(),
        1 => text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect(),
        _ => text.chunk_by(|a, b| is_of_word(a) && is_of_word(b)).collect(),
    };
    let solid: Vec<usize> = (0..pieces.len()).filter(|&at| !pieces[at].trim_ascii().is_empty()).collect();
    let Some(&at) = random.choice(&solid) else { return text.to_vec() };
    let old = pieces[at];
    // One that starts alike is most often of the same kind: another value, type or instruction.
    let others = std::iter::repeat_with(|| pieces[solid[random.usize(..solid.len())]]);
    let other = others.take(12).filter(|other| *other != old).min_by_key(|other| other[0] != old[0]).unwrap_or(old);
    let edges: Vec<&str> = EDGES.split_whitespace().collect();
    let new = if old[0].is_ascii_digit() { edges[random.usize(..edges.len())].as_bytes() } else { other };
    match random.u8(..10) {
        0 => drop(pieces.remove(at)),
        1 => pieces.insert(at, other),
        2..7 => pieces[at] = new,
        _ => pieces.iter_mut().filter(|piece| **piece == old).for_each(|piece| *piece = new),
    }
    pieces.concat()
}
