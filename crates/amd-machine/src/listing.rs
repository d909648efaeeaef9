//! The text that reports quote for a code object.

use object::{Object, ObjectSection};
use warpsmith_amdgpu::dis::{Line, disassemble_with_lines};
use warpsmith_amdgpu::object::CodeObject;
use warpsmith_base::Listing;

use crate::image::Elf;

/// What `dis` prints, so that a report's line numbers are those of that.
pub fn listing(file: &[u8]) -> Listing {
    let (Ok(object), Ok(elf)) = (CodeObject::read(file), Elf::parse(file)) else { return Listing::default() };
    let start_in_file = |name: &[u8]| Some(elf.section_by_name_bytes(name)?.file_range()?.0);
    let starts: Vec<_> = object.sections.iter().map(|section| start_in_file(&section.name)).collect();
    let (text, lines) = disassemble_with_lines(&object);
    let place = |Line { section, offset, text }| Some(((starts[section]? + offset) as usize, text));
    let mut places: Vec<_> = lines.into_iter().filter_map(place).collect();
    places.sort_by_key(|place| place.0);
    Listing { text, places }
}
