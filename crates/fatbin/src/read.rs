//! Finding the PTX in an image: PTX itself, a fatbin or a cubin.

use std::borrow::Cow;
use std::io::Read;

use warpsmith_base::little_endian;

use crate::{ENTRY_HEADER_BYTES, HEADER_BYTES, KIND_PTX, MAGIC};

const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
const IS_LZ4: u64 = 0x2000;
const IS_ZSTD: u64 = 0x8000;
const MAX_PTX_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoPtx {
    OnlyMachineCode,
    Damaged,
}

impl NoPtx {
    pub fn explanation(self) -> &'static str {
        match self {
            NoPtx::Damaged => "this fatbin is damaged",
            NoPtx::OnlyMachineCode => {
                "this image holds a GPU's machine code (a cubin) but no PTX, and only PTX can be run here\n\
                 help: keep PTX in it: `-ptx` or `-gencode arch=compute_80,code=compute_80` for nvcc, \
                 `cubin-format=isa` for MLIR\n\
                 help: Numba and cuda.core make cubins wherever they find nvJitLink: \
                 `pip uninstall nvidia-nvjitlink-cu12` has them link through the driver"
            }
        }
    }
}

/// Of several in a fatbin it takes the newest that is not beyond `sm`, or else the oldest.
pub fn ptx_in(image: &[u8], sm: u8) -> Result<Cow<'_, [u8]>, NoPtx> {
    if image.starts_with(&ELF_MAGIC) {
        return Err(NoPtx::OnlyMachineCode);
    }
    if !image.starts_with(&MAGIC) {
        return Ok(image.into());
    }
    let entries = entries(image).filter(|entries| !entries.is_empty()).ok_or(NoPtx::Damaged)?;
    let distance = |entry: &Entry| (entry.sm > sm.into(), entry.sm.abs_diff(sm.into()));
    let best = entries.into_iter().filter(|entry| entry.kind == KIND_PTX.into()).min_by_key(distance);
    best.ok_or(NoPtx::OnlyMachineCode)?.contents().ok_or(NoPtx::Damaged)
}

struct Entry<'a> {
    kind: u64,
    sm: u64,
    flags: u64,
    compressed_size: usize,
    full_size: u64,
    payload: &'a [u8],
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    bytes.get(at..at + size).map(little_endian)
}

fn entries(fatbin: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut rest = fatbin.get(HEADER_BYTES..)?.get(..number(fatbin, 8, 8)? as usize)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header, after) = rest.split_at_checked((number(rest, 4, 4)? as usize).max(ENTRY_HEADER_BYTES as usize))?;
        let payload;
        (payload, rest) = after.split_at_checked(number(header, 8, 8)? as usize)?;
        entries.push(Entry {
            kind: number(header, 0, 2)?,
            compressed_size: number(header, 16, 4)? as usize,
            sm: number(header, 28, 4)?,
            flags: number(header, 40, 8)?,
            full_size: number(header, 56, 8)?,
            payload,
        });
    }
    Some(entries)
}

impl<'a> Entry<'a> {
    fn contents(&self) -> Option<Cow<'a, [u8]>> {
        if self.flags & (IS_LZ4 | IS_ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..self.compressed_size).filter(|_| self.full_size <= MAX_PTX_BYTES)?;
        if self.flags & IS_LZ4 != 0 {
            return lz4_flex::block::decompress(packed, self.full_size as usize).ok().map(Cow::Owned);
        }
        let mut text = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(self.full_size).read_to_end(&mut text).ok()?;
        Some(text.into())
    }
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn entry(kind: u8, sm: u8, flags: u64, text: &str) -> Vec<u8> {
        let payload = match flags {
            IS_LZ4 => lz4_flex::block::compress(text.as_bytes()),
            IS_ZSTD => compress_to_vec(text.as_bytes(), CompressionLevel::Fastest),
            _ => text.into(),
        };
        let mut header = [0; 64];
        [header[0], header[4], header[28], header[56]] = [kind, 64, sm, text.len() as u8];
        [header[8], header[16]] = [payload.len() as u8; 2];
        header[40..48].copy_from_slice(&flags.to_le_bytes());
        [&header[..], &payload].concat()
    }

    fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
        let entries = entries.concat();
        [&MAGIC[..], &[1, 0, 16, 0], &(entries.len() as u64).to_le_bytes(), &entries].concat()
    }

    #[test]
    fn what_is_written_reads_back() {
        let target = warpsmith_ptx::Target { arch: "sm_80".parse().unwrap(), version: "7.0".parse().unwrap() };
        assert_eq!(*ptx_in(&crate::write(b"\x7fELF", b"text", target), 80).unwrap(), *b"text\0\0\0\0");
    }

    #[test]
    fn the_nearest_ptx_is_taken_however_it_is_compressed() {
        let all =
            [entry(2, 80, 0, "sass"), entry(1, 60, 0, "a"), entry(1, 75, IS_LZ4, "b"), entry(1, 90, IS_ZSTD, "c")];
        let image = fatbin(&all);
        assert_eq!([50, 80, 90].map(|sm| ptx_in(&image, sm).unwrap().into_owned()), [b"a", b"b", b"c"]);
        assert_eq!(ptx_in(&fatbin(&all[..1]), 80), Err(NoPtx::OnlyMachineCode));
        assert!((4..image.len()).all(|end| ptx_in(&image[..end], 80) == Err(NoPtx::Damaged)));
    }
}
