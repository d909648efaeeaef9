//! Finds the addresses in the DWARF of a linked object, where no relocation marks them.

use std::cell::RefCell;

use gimli::{
    AttributeValue, BaseAddresses, CieOrFde, DebugFrame, Dwarf, EndianSlice, Expression, LittleEndian, RawLocListEntry,
    RawRngListEntry, Relocate, RelocateReader, Result, SectionId, UnitRef, UnwindSection,
};
use rustc_hash::FxHashSet;

use crate::object::CodeObject;

/// Eight bytes of a debug section that hold an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub section: usize,
    pub offset: u64,
    pub value: u64,
}

/// Notes each address that gimli reads from one section.
#[derive(Clone, Copy, Debug)]
struct Recorder<'f> {
    section: usize,
    found: &'f RefCell<Vec<Address>>,
}

impl Relocate for Recorder<'_> {
    fn relocate_address(&self, offset: usize, value: u64) -> Result<u64> {
        self.found.borrow_mut().push(Address { section: self.section, offset: offset as u64, value });
        Ok(value)
    }

    fn relocate_offset(&self, _offset: usize, value: usize) -> Result<usize> {
        Ok(value)
    }
}

type Reader<'a> = RelocateReader<EndianSlice<'a, LittleEndian>, Recorder<'a>>;

/// In order, and none that overlap. There are none unless all of the DWARF can be read.
pub fn find(object: &CodeObject) -> Vec<Address> {
    let found = RefCell::default();
    let is_whole = Walk { object, found: &found, seen: FxHashSet::default() }.all().is_ok();
    let mut found = if is_whole { found.into_inner() } else { Vec::new() };
    found.sort_unstable();
    found.dedup_by(|next, first| next.section == first.section && next.offset < first.offset + 8);
    found
}

struct Walk<'a> {
    object: &'a CodeObject<'a>,
    found: &'a RefCell<Vec<Address>>,
    /// The lists and line programs that have been read, since many entries may share one.
    seen: FxHashSet<(SectionId, usize)>,
}

impl<'a> Walk<'a> {
    fn reader(&self, id: SectionId) -> Reader<'a> {
        let sections = &self.object.sections;
        let index = sections.iter().position(|section| *section.name == *id.name().as_bytes());
        let bytes = index.map_or(&[][..], |index| &sections[index].data);
        let recorder = Recorder { section: index.unwrap_or_default(), found: self.found };
        RelocateReader::new(EndianSlice::new(bytes, LittleEndian), recorder)
    }

    /// Takes back the last values, which have the size of an address but are lengths or offsets.
    fn forget(&self, count: usize) {
        let mut found = self.found.borrow_mut();
        let kept = found.len().saturating_sub(count);
        found.truncate(kept);
    }

    fn all(&mut self) -> Result<()> {
        let dwarf = Dwarf::load(|id| Result::Ok(self.reader(id)))?;
        let mut units = dwarf.units();
        while let Some(header) = units.next()? {
            if header.address_size() != 8 {
                return Err(gimli::Error::UnsupportedAddressSize(header.address_size()));
            }
            self.unit(dwarf.unit(header)?.unit_ref(&dwarf))?;
        }
        let mut tables = dwarf.debug_addr.headers();
        while let Some(table) = tables.next()? {
            let mut entries = table.entries();
            while entries.next()?.is_some() {}
        }
        let mut tables = dwarf.debug_aranges.headers();
        while let Some(table) = tables.next()? {
            let mut entries = table.entries();
            while entries.next_raw()?.is_some() {
                self.forget(1);
            }
        }
        self.frames()
    }

    fn unit(&mut self, unit: UnitRef<Reader<'a>>) -> Result<()> {
        if let Some(header) = unit.line_program.as_ref().map(|program| program.header())
            && self.seen.insert((SectionId::DebugLine, header.offset().0))
        {
            let mut instructions = header.instructions();
            while instructions.next_instruction(header)?.is_some() {}
        }
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            for attribute in entry.attrs() {
                self.attribute(unit, attribute.value())?;
            }
        }
        Ok(())
    }

    /// Before DWARF 5, a list's pairs are addresses only where the base that they are counted from is zero.
    fn attribute(&mut self, unit: UnitRef<Reader<'a>>, value: AttributeValue<Reader<'a>>) -> Result<()> {
        let mut base = unit.low_pc;
        if let AttributeValue::Exprloc(expression) = value {
            read_expression(unit, expression);
        } else if let Some(offset) = unit.attr_ranges_offset(value.clone())?
            && self.seen.insert((SectionId::DebugRanges, offset.0))
        {
            let mut ranges = unit.raw_ranges(offset)?;
            while let Some(range) = ranges.next()? {
                match range {
                    RawRngListEntry::BaseAddress { addr } => base = addr,
                    RawRngListEntry::AddressOrOffsetPair { .. } if base != 0 => self.forget(2),
                    _ => {}
                }
            }
        } else if let Some(offset) = unit.attr_locations_offset(value)?
            && self.seen.insert((SectionId::DebugLoc, offset.0))
        {
            let mut locations = unit.raw_locations(offset)?;
            while let Some(location) = locations.next()? {
                match location {
                    RawLocListEntry::BaseAddress { addr } => base = addr,
                    RawLocListEntry::AddressOrOffsetPair { data, .. } => {
                        self.forget(if base != 0 { 2 } else { 0 });
                        read_expression(unit, data);
                    }
                    // DWARF 5's expressions take their addresses from `.debug_addr`.
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn frames(&self) -> Result<()> {
        let mut frames = DebugFrame::from(self.reader(SectionId::DebugFrame));
        frames.set_address_size(8);
        let bases = BaseAddresses::default();
        let mut entries = frames.entries(&bases);
        while let Some(entry) = entries.next()? {
            if let CieOrFde::Fde(frame) = entry {
                frame.parse(DebugFrame::cie_from_offset)?;
                self.forget(1);
            }
        }
        Ok(())
    }
}

/// Stops at an operation that gimli does not know. AMD's own come after the address that they work on.
fn read_expression<'a>(unit: UnitRef<Reader<'a>>, expression: Expression<Reader<'a>>) {
    let mut operations = expression.operations(unit.encoding());
    while let Ok(Some(_)) = operations.next() {}
}
