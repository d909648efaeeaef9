//! Finds the code objects in a file: a code object itself, a clang offload bundle, or a HIP program or library.

use std::borrow::Cow;
use std::io::Read;

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use warpsmith_base::{Diagnostic, Result, little_endian};

use super::{Header, damaged};
use crate::object::MOST_BYTES;

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// The other method is zstd.
const ZLIB: usize = 0;

/// Whether `code_objects` is the reader for this file.
pub fn is_container(file: &[u8]) -> bool {
    [BUNDLE, COMPRESSED, &elf::ELFMAG].iter().any(|magic| file.starts_with(magic))
}

/// The ELF file of every AMDGPU code object in `file`. There is at least one.
pub fn code_objects(file: &[u8]) -> Result<Vec<Cow<'_, [u8]>>> {
    if is_code_object(file) {
        return Ok(vec![file.into()]);
    }
    let mut rest = if file.starts_with(&elf::ELFMAG) { fat_binary(file)? } else { file };
    let mut found = Vec::new();
    let mut budget = MOST_BYTES;
    while rest.starts_with(BUNDLE) || rest.starts_with(COMPRESSED) {
        let length = if rest.starts_with(BUNDLE) {
            entries(rest, |entry| found.push(entry.into()))?
        } else {
            let (bundle, length) = decompress(rest, &mut budget)?;
            entries(&bundle, |entry| found.push(entry.to_vec().into()))?;
            length
        };
        // A program has a bundle for each of its source files, with zeros between.
        rest = &rest[rest[length..].iter().position(|&byte| byte != 0).map_or(rest.len(), |gap| length + gap)..];
    }
    if found.is_empty() {
        return Err(Diagnostic::new(
            "it is no AMDGPU code object, and no offload bundle or HIP library that holds one",
        ));
    }
    Ok(found)
}

fn is_code_object(file: &[u8]) -> bool {
    Header::parse(file).is_ok_and(|header| header.e_machine(LE) == elf::EM_AMDGPU)
}

fn fat_binary(host: &[u8]) -> Result<&[u8]> {
    let sections = Header::parse(host).and_then(|header| header.sections(LE, host)).map_err(damaged)?;
    sections.section_by_name(LE, b".hip_fatbin").map_or(Ok(&[]), |(_, section)| section.data(LE, host).map_err(damaged))
}

/// Takes a little-endian number of `width` bytes.
fn number(bytes: &mut &[u8], width: usize) -> Result<usize> {
    let digits = bytes.split_off(..width).ok_or_else(|| damaged("the bundle is cut short"))?;
    Ok(little_endian(digits) as usize)
}

/// Hands each code object of a bundle to `found`, and returns the bundle's length.
fn entries<'a>(bundle: &'a [u8], mut found: impl FnMut(&'a [u8])) -> Result<usize> {
    let mut header = bundle.strip_prefix(BUNDLE).ok_or_else(|| damaged("what is compressed is no bundle"))?;
    let mut end = 0;
    let mut total = 0;
    for _ in 0..number(&mut header, 8)? {
        let offset = number(&mut header, 8)?;
        let size = number(&mut header, 8)?;
        let name = number(&mut header, 8)?;
        let entry = header.split_off(..name).and_then(|_| bundle.get(offset..)?.get(..size));
        let entry = entry
            .filter(|_| total + size <= bundle.len())
            .ok_or_else(|| damaged("an entry lies outside the bundle"))?;
        (end, total) = (end.max(offset + size), total + size);
        if is_code_object(entry) {
            found(entry);
        }
    }
    Ok(end.max(bundle.len() - header.len()))
}

/// The bundle inside a compressed one, and the compressed one's length.
fn decompress(packed: &[u8], budget: &mut u64) -> Result<(Vec<u8>, usize)> {
    let mut rest = &packed[COMPRESSED.len()..];
    let version = number(&mut rest, 2)?;
    let method = number(&mut rest, 2)?;
    let width = if version >= 3 { 8 } else { 4 };
    let length = if version >= 2 { number(&mut rest, width)? } else { packed.len() };
    let (size, _hash) = (number(&mut rest, width)?, number(&mut rest, 8)?);
    let too_large =
        || Diagnostic::new(format!("its bundles unpack to more than the limit of {} MiB", MOST_BYTES >> 20));
    *budget = budget.checked_sub(size as u64).ok_or_else(too_large)?;
    let body = packed.get(packed.len() - rest.len()..length).ok_or_else(|| damaged("the bundle is cut short"))?;
    let mut bundle = Vec::new();
    if method == ZLIB {
        bundle = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(body, size).map_err(damaged)?;
    } else {
        let decoder = ruzstd::decoding::StreamingDecoder::new(body).map_err(damaged)?;
        decoder.take(size as u64).read_to_end(&mut bundle).map_err(damaged)?;
    }
    Ok((bundle, length))
}
