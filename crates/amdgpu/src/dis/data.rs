//! Bytes that are no instructions: numbers, strings, addresses and metadata.

use std::ops::Range;

use super::Printer;
use super::code::words;
use crate::metadata;
use crate::object::{Anchor, Home, Relocation, RelocationKind as Kind, SectionKind, flag};
use crate::text::Text;

const LINE: usize = 16;

impl Printer<'_> {
    pub(super) fn data(&mut self, section: usize, range: Range<u64>) {
        let mut offset = range.start;
        while offset < range.end {
            self.labels_at(section, offset..offset + 1);
            let end = self.next_mark(section, offset + 1..range.end);
            let relocations = self.relocations(section, offset..offset + 1);
            if let Some(bytes) = self.address(section, offset..end, relocations) {
                offset += bytes;
                continue;
            }
            relocations.iter().for_each(|relocation| self.explicit_relocation(relocation, offset));
            match self.object.sections[section].data.get(offset as usize..end as usize) {
                Some(bytes) => self.bytes(section, bytes, offset as usize),
                None => _ = self.out.add("\t.zero ").decimal((end - offset) as i64).add("\n"),
            }
            offset = end;
        }
    }

    /// Whether `symbol@specifier` gives this relocation again. A symbol that is a number would be folded.
    pub(super) fn has_specifier(&self, relocation: &Relocation) -> bool {
        self.has_address(relocation) && !relocation.kind.specifier().is_empty()
    }

    fn has_address(&self, relocation: &Relocation) -> bool {
        match relocation.anchor {
            Anchor::Zero => false,
            Anchor::Section(_) => true,
            Anchor::Symbol(symbol) => self.object.symbols[symbol as usize].home != Home::Absolute,
        }
    }

    /// Prints the address that `range` starts with, and returns its length.
    fn address(&mut self, section: usize, range: Range<u64>, relocations: &[Relocation]) -> Option<u64> {
        let [relocation] = relocations else { return None };
        let kind = relocation.kind;
        let is_plain = matches!(relocation.kind, Kind::Abs32 | Kind::Abs64);
        let bytes =
            self.object.sections[section].data.get(range.start as usize..range.end as usize)?.get(..kind.bytes())?;
        if bytes.iter().any(|&byte| byte != 0)
            || !(self.has_specifier(relocation) || is_plain && self.has_address(relocation))
        {
            return None;
        }
        let expression =
            self.labels.expression(self.object, &self.names, relocation, if is_plain { "" } else { kind.specifier() });
        self.out.add(if bytes.len() == 8 { "\t.quad " } else { "\t.long " }).add(&expression).add("\n");
        Some(bytes.len() as u64)
    }

    pub(super) fn explicit_relocation(&mut self, relocation: &Relocation, here: u64) {
        let expression = self.labels.expression(self.object, &self.names, relocation, "");
        let distance = relocation.offset - here;
        let kind = relocation.kind.name();
        self.out.push_str(&format!("\t.reloc . + {distance}, R_AMDGPU_{kind}, {expression}\n"));
    }

    fn bytes(&mut self, index: usize, mut bytes: &[u8], mut offset: usize) {
        let section = &self.object.sections[index];
        let is_metadata = *section.name == *b".note"
            && section.kind == SectionKind::NOTE
            && section.align >= 4
            && section.group.is_none();
        let is_metadata = is_metadata && self.object.sections[..index].iter().all(|other| other.name != section.name);
        while !bytes.is_empty() {
            let note = (is_metadata && offset.is_multiple_of(4)).then(|| self.note(bytes)).flatten();
            let length = note.unwrap_or_else(|| self.line(bytes, offset, section.has(flag::STRINGS)));
            (bytes, offset) = (&bytes[length..], offset + length);
        }
    }

    /// Prints the note that `bytes` start with, and returns its length.
    fn note(&mut self, bytes: &[u8]) -> Option<usize> {
        let (length, document) = metadata::read_note(bytes)?;
        let yaml = document.map(|document| metadata::yaml(&document));
        match yaml.filter(|yaml| metadata::note(yaml.as_bytes()).is_ok_and(|again| again == bytes[..length])) {
            Some(yaml) => _ = self.out.add(".amdgpu_metadata\n").add(&yaml).add(".end_amdgpu_metadata\n"),
            None => {
                self.out.push_str("; This note is in bytes: no `.amdgpu_metadata` gives exactly these.\n");
                bytes[..length].chunks(LINE).for_each(|line| words(line, self.out.add("\t")).push('\n'));
            }
        }
        Some(length)
    }

    /// Prints one line for what `bytes` start with, and returns its length.
    fn line(&mut self, bytes: &[u8], offset: usize, has_strings: bool) -> usize {
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        let is_text = |byte: &&u8| **byte != 0 && (has_strings || matches!(**byte, b' '..=b'~' | b'\n' | b'\t'));
        let text = bytes.iter().take(4096).take_while(is_text).count();
        if (has_strings || text >= 8 || text >= 3 && text + 1 == bytes.len()) && bytes.get(text) == Some(&0) {
            self.out.add("\t.asciz ").quoted(&bytes[..text]).add("\n");
            text + 1
        } else if zeros >= LINE || zeros == bytes.len() {
            let length = if zeros == bytes.len() { zeros } else { zeros & !3 };
            self.out.add("\t.zero ").decimal(length as i64).add("\n");
            length
        } else {
            let whole = if offset.is_multiple_of(4) { bytes.len().min(LINE) & !3 } else { 0 };
            let length = if whole > 0 { whole } else { bytes.len().min(4 - offset % 4) };
            words(&bytes[..length], self.out.add("\t")).push('\n');
            length
        }
    }
}
