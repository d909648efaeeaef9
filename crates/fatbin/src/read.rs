//! Finding the PTX in an image: PTX itself, a fatbin or a cubin.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use warpsmith_base::little_endian;
use warpsmith_ptx::{Gpu, Variant};

use crate::cubin::ptx_in_cubin;
use crate::{ENTRY_HEADER_BYTES, HEADER_BYTES, IS_FOR_ONE_CHIP, IS_FOR_ONE_FAMILY, KIND_CUBIN, KIND_PTX, MAGIC, NoPtx};

const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// Several entries of PTX that were compressed as one, as `fatbinary --concat` writes them.
const KIND_GROUP: u16 = 0x100;
const IS_LZ4: u64 = 0x2000;
const IS_ZSTD: u64 = 0x8000;
const MAX_PTX_BYTES: u64 = 1 << 30;

/// The fatbin in a host's object file, or else the file itself.
pub fn image_in_object(object: &[u8]) -> &[u8] {
    &object[memchr::memmem::find(object, &MAGIC).unwrap_or(0)..]
}

/// Of several in a fatbin it takes the newest that a GPU of this `sm` runs. With `u8::MAX` that is any GPU.
pub fn ptx_in(image: &[u8], sm: u8) -> Result<Cow<'_, [u8]>, NoPtx> {
    if image.starts_with(&ELF_MAGIC) {
        return ptx_in_cubin(image, sm).map(Cow::Owned);
    }
    if !image.starts_with(&MAGIC) {
        return Ok(image.into());
    }
    let entries = entries(image).filter(|entries| !entries.is_empty()).ok_or(NoPtx::Damaged)?;
    let all: Option<Vec<_>> = entries.iter().map(Entry::texts).collect();
    let all: Vec<Text> = all.ok_or(NoPtx::Damaged)?.into_iter().flatten().collect();
    let fitting = all.iter().filter(|text| sm == u8::MAX || Gpu::at_least(sm).runs(text.sm, text.variant));
    if let Some(newest) = fitting.max_by_key(|text| (text.sm, text.variant)) {
        return newest.contents().ok_or(NoPtx::Damaged);
    }
    let mut reason = if all.is_empty() { NoPtx::OnlyMachineCode } else { NoPtx::ForOtherGpus };
    for entry in entries.iter().rev().filter(|entry| number(entry.header, 0, 2) == Some(KIND_CUBIN.into())) {
        match ptx_in_cubin(&entry.contents().ok_or(NoPtx::Damaged)?, sm) {
            Ok(ptx) => return Ok(ptx.into()),
            Err(NoPtx::OnlyMachineCode) => {}
            Err(other) => reason = other,
        }
    }
    Err(reason)
}

/// If a fatbin has machine code that a GPU of this `sm` runs: the oldest later GPU that it has PTX for.
pub fn later_gpu_in(image: &[u8], sm: u8) -> Option<&'static Gpu> {
    let entries = entries(image).filter(|_| image.starts_with(&MAGIC))?;
    let runs = |entry: &Entry| {
        let (own_sm, variant) = target(entry.header)?;
        let variant = if variant == Variant::Base { Variant::Family } else { variant };
        Some(number(entry.header, 0, 2)? == KIND_CUBIN.into() && Gpu::at_least(sm).runs(own_sm, variant))
    };
    entries.iter().find(|entry| runs(entry) == Some(true))?;
    let later = entries.iter().filter_map(Entry::texts).flatten().map(|text| text.sm).filter(|&later| later > sm);
    later.min().map(Gpu::at_least)
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

/// The PTX for one target: all of an entry's contents, or a part of a group's.
struct Text<'a, 'b> {
    sm: u8,
    variant: Variant,
    entry: &'b Entry<'a>,
    part: Option<Range<usize>>,
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    bytes.get(at..)?.get(..size).map(little_endian)
}

fn target(header: &[u8]) -> Option<(u8, Variant)> {
    let variant = match number(header, 40, 8)? {
        flags if flags & IS_FOR_ONE_CHIP != 0 => Variant::Exact,
        flags if flags & IS_FOR_ONE_FAMILY != 0 => Variant::Family,
        _ => Variant::Base,
    };
    let sm = number(header, 28, 4)?.try_into().unwrap_or(u8::MAX);
    Some((sm, variant))
}

fn entries(fatbin: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut rest = fatbin.get(HEADER_BYTES..)?.get(..number(fatbin, 8, 8)? as usize)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header, after) = rest.split_at_checked((number(rest, 4, 4)? as usize).max(ENTRY_HEADER_BYTES as usize))?;
        let payload;
        (payload, rest) = after.split_at_checked(number(header, 8, 8)? as usize)?;
        entries.push(Entry { header, payload });
    }
    Some(entries)
}

/// A member of a group does not state the length of its header, which ends with its name or its options.
fn member_header_bytes(header: &[u8]) -> Option<usize> {
    let string_end = |at| Some((number(header, at, 4)? + number(header, at + 4, 4)? + 1).next_multiple_of(8));
    let options_end = match number(header, 20, 4)? {
        0 => 0,
        at => string_end(at as usize)?,
    };
    Some(options_end.max(string_end(32)?).max(ENTRY_HEADER_BYTES.into()) as usize)
}

impl<'a> Text<'a, '_> {
    fn contents(&self) -> Option<Cow<'a, [u8]>> {
        let whole = self.entry.contents()?;
        let Some(part) = self.part.clone() else { return Some(whole) };
        whole.get(part).map(|text| text.to_vec().into())
    }
}

impl<'a> Entry<'a> {
    fn texts(&self) -> Option<Vec<Text<'a, '_>>> {
        if number(self.header, 0, 2)? != KIND_GROUP.into() {
            return Some(Vec::from_iter(self.text(self.header, None)));
        }
        let mut texts = Vec::new();
        let mut rest = self.header.get(ENTRY_HEADER_BYTES as usize + 8..)?;
        for _ in 0..number(self.header, ENTRY_HEADER_BYTES as usize, 4)? {
            let header;
            (header, rest) = rest.split_at_checked(member_header_bytes(rest)?)?;
            let start = number(header, 4, 4)? as usize;
            texts.extend(self.text(header, Some(start..start.checked_add(number(header, 8, 8)? as usize)?)));
        }
        Some(texts)
    }

    /// None where the header is not that of PTX.
    fn text(&self, header: &[u8], part: Option<Range<usize>>) -> Option<Text<'a, '_>> {
        let (sm, variant) = target(header)?;
        (number(header, 0, 2)? == KIND_PTX.into()).then_some(Text { sm, variant, entry: self, part })
    }

    fn contents(&self) -> Option<Cow<'a, [u8]>> {
        let (flags, full_size) = (number(self.header, 40, 8)?, number(self.header, 56, 8)?);
        if flags & (IS_LZ4 | IS_ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..number(self.header, 16, 4)? as usize).filter(|_| full_size <= MAX_PTX_BYTES)?;
        if flags & IS_LZ4 != 0 {
            return lz4_flex::block::decompress(packed, full_size as usize).ok().map(Cow::Owned);
        }
        let mut text = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(full_size).read_to_end(&mut text).ok()?;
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
        let target = warpsmith_ptx::PtxTarget { arch: "sm_80".parse().unwrap(), version: "7.0".parse().unwrap() };
        let images = [crate::Image::Cubin(b"\x7fELF".into(), target), crate::Image::Ptx(b"text".into(), target)];
        assert_eq!(*ptx_in(&crate::write(&images), 80).unwrap(), *b"text\0\0\0\0");
    }

    #[test]
    fn ptx_for_one_chip_is_taken_on_that_chip_alone() {
        let image = fatbin(&[entry(1, 90, IS_FOR_ONE_CHIP, "a"), entry(1, 90, 0, "b")]);
        assert_eq!([90, 100].map(|sm| ptx_in(&image, sm).unwrap().into_owned()), [b"a", b"b"]);
    }

    #[test]
    fn later_ptx_stands_in_only_for_machine_code_that_the_gpu_runs() {
        let image = fatbin(&[entry(2, 80, 0, "sass"), entry(1, 100, 0, "b"), entry(1, 90, 0, "a")]);
        assert_eq!([75, 80, 86].map(|sm| later_gpu_in(&image, sm).map(|gpu| gpu.sm)), [None, Some(90), Some(90)]);
    }

    #[test]
    fn a_group_is_taken_apart() {
        let member = |sm, offset| {
            let mut header = entry(1, sm, 0, "ab")[..64].to_vec();
            header[4] = offset;
            header
        };
        let mut group = entry(0, 0, IS_ZSTD, "abcd");
        group.splice(64..64, [&[2, 0, 0, 0, 136, 0, 0, 0][..], &member(80, 0), &member(90, 2)].concat());
        [group[1], group[4]] = [1, 64 + 136];
        let image = fatbin(&[group]);
        assert_eq!([89, 90].map(|sm| ptx_in(&image, sm).unwrap().into_owned()), [b"ab", b"cd"]);
    }

    #[test]
    fn the_nearest_ptx_is_taken_however_it_is_compressed() {
        let all =
            [entry(2, 80, 0, "sass"), entry(1, 60, 0, "a"), entry(1, 75, IS_LZ4, "b"), entry(1, 90, IS_ZSTD, "c")];
        let image = fatbin(&all);
        assert_eq!([60, 80, 90].map(|sm| ptx_in(&image, sm).unwrap().into_owned()), [b"a", b"b", b"c"]);
        assert_eq!(ptx_in(&image, 50), Err(NoPtx::ForOtherGpus));
        assert_eq!(ptx_in(&fatbin(&all[..1]), 80), Err(NoPtx::OnlyMachineCode));
        assert!((4..image.len()).all(|end| ptx_in(&image[..end], 80) == Err(NoPtx::Damaged)));
    }
}
