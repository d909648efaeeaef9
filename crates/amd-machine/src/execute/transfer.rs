//! Moves the bytes of an access between memory and each lane's registers.

use warpsmith_device::{Outcome, Pointer};
use warpsmith_sanitizer::Deed;

use super::Context;
use super::addresses::Target;
use super::spaces::after;
use crate::row::RowId;
use crate::wave::Wave;

/// The runs of bytes that an access is made of: its whole, or else each word that is in range.
fn pieces(target: Target, bytes: usize) -> impl Iterator<Item = (Pointer, std::ops::Range<usize>)> {
    let length = if target.skipped == 0 && target.step == 4 { bytes } else { bytes.min(4) };
    let kept = (0..bytes / length).filter(move |word| target.skipped >> word & 1 == 0);
    kept.map(move |word| (after(target.pointer, word * target.step), word * length..(word + 1) * length))
}

pub fn load_all(
    targets: &[Target],
    to: RowId,
    bytes: usize,
    is_signed: bool,
    wave: &mut Wave,
    context: &mut Context<'_>,
) -> Outcome {
    for target in targets {
        let mut value = [0; 16];
        for (pointer, range) in pieces(*target, bytes) {
            let length = context.readable(pointer, range.len(), (range.len() as u64 / 2).min(4));
            context.read(wave, pointer, &mut value[range.start..][..length])?;
            context.watcher.log(pointer, length, Deed::Read, length == bytes);
        }
        let lane = target.pointer.lane;
        for (word, part) in value[..bytes.next_multiple_of(4)].as_chunks().0.iter().enumerate() {
            wave.rows[to + word][lane] = u32::from_le_bytes(*part);
        }
        if is_signed {
            wave.rows[to][lane] = extended(wave.rows[to][lane], bytes);
        }
    }
    Ok(())
}

#[inline(always)]
pub fn extended(word: u32, bytes: usize) -> u32 {
    let unused = 32 - 8 * bytes.min(4) as u32;
    ((word << unused) as i32 >> unused) as u32
}

pub fn store(
    target: Target,
    from: RowId,
    bytes: usize,
    shift: u32,
    wave: &mut Wave,
    context: &mut Context<'_>,
) -> Outcome {
    let mut value = [[0; 4]; 4];
    for (word, part) in value.iter_mut().enumerate().take(bytes.div_ceil(4)) {
        *part = (wave.rows[from + word][target.pointer.lane] >> shift).to_le_bytes();
    }
    for (pointer, range) in pieces(target, bytes) {
        let length = range.len();
        let changes = context.write(wave, pointer, &value.as_flattened()[range])?;
        context.watcher.log(pointer, length, Deed::Write { changes }, length == bytes);
    }
    Ok(())
}
