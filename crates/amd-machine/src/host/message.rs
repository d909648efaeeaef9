//! What HIP's `printf` and `assert` send: a word that chooses the stream, the format, and the arguments. Each number
//! has 8 bytes, and each string is there in full, padded to a multiple of that.

use warpsmith_device::printf::{self, Arguments};
use warpsmith_device::{ErrorKind, Outcome, fault};

use super::{CallBuffer, WORDS_PER_LANE};

/// A packet's first word has these flags, how many words follow, and the message's number.
const BEGINS: u64 = 1;
const ENDS: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const NUMBER_SHIFT: u32 = 8;

/// Only this format tells a failed assertion from anything else that is printed before a trap.
const ASSERTION: &[u8] = b"%s:%u: %s: Device-side assertion `%s' failed.\n";
const MAX_WORDS: usize = printf::MAX_PENDING / 8;

impl CallBuffer {
    /// Gives the first word of the next packet or, after the last, how many bytes were printed.
    pub(super) fn add_to_message(
        &mut self,
        [descriptor, data @ ..]: [u64; WORDS_PER_LANE],
        lane: usize,
        printed: &mut Vec<u8>,
    ) -> Outcome<u64> {
        self.begun += descriptor & BEGINS;
        let number = if descriptor & BEGINS != 0 { self.begun } else { descriptor >> NUMBER_SHIFT };
        let mut words = self.messages.remove(&number).unwrap_or_default();
        words.extend(&data[..(descriptor >> LENGTH_SHIFT & 7) as usize]);
        words.truncate(MAX_WORDS);
        if descriptor & ENDS == 0 {
            self.messages.insert(number, words);
            return Ok(number << NUMBER_SHIFT);
        }
        let bytes: Vec<u8> = words.iter().skip(1).flat_map(|word| word.to_le_bytes()).collect();
        let mut rest = Rest(&bytes);
        let format = rest.string(usize::MAX)?;
        if format == ASSERTION {
            let place = printf::format(b"%s:%u", &mut rest)?;
            let [place, function, claim] = [place, rest.string(usize::MAX)?, rest.string(usize::MAX)?]
                .map(|text| String::from_utf8_lossy(&text).into_owned());
            return fault(ErrorKind::Assertion, lane, format!("finds `{claim}` false in `{function}` ({place})"));
        }
        let text = printf::format(&format, &mut rest)?;
        printed.extend(&text);
        Ok(text.len() as u64)
    }
}

/// What is missing reads as zero.
struct Rest<'a>(&'a [u8]);

impl Arguments for Rest<'_> {
    fn number(&mut self, _: u64) -> Outcome<u64> {
        Ok(self.0.split_off(..8).map_or(0, warpsmith_base::little_endian))
    }

    fn string(&mut self, most: usize) -> Outcome<Vec<u8>> {
        let length = self.0.iter().take_while(|byte| **byte != 0).count();
        let text = self.0[..length.min(most)].to_vec();
        self.0 = self.0.get((length + 1).next_multiple_of(8)..).unwrap_or_default();
        Ok(text)
    }
}
