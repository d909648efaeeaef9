//! `.file`, and the lists of folders and files in a line table's header.

use std::collections::BTreeMap;

use gimli::constants as dw;
use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Span};

use super::Table;
use crate::asm::sections::Sections;
use crate::object::{RelocationKind, Section, SectionKind, flag};
use crate::syntax::{Cursor, Scope, SectionOffset};
use crate::text::lossy;

#[derive(Default)]
pub struct Files {
    /// Folder 0, which `.file 0` names.
    working_folder: Vec<u8>,
    /// The others, with their numbers.
    folders: FxHashMap<Vec<u8>, u64>,
    by_number: BTreeMap<u64, File>,
}

struct File {
    name: Vec<u8>,
    folder: u64,
    md5: Option<u128>,
    source: Option<Vec<u8>>,
    span: Span,
}

impl Files {
    /// They are numbered from 1.
    pub fn of(paths: &[&str]) -> Files {
        let mut files = Files::default();
        for (number, path) in (1..).zip(paths) {
            let name = path.bytes().filter(|&byte| byte != 0).collect();
            let mut file = File { name, folder: 0, md5: None, source: None, span: Span::default() };
            files.place(&mut file, Vec::new());
            files.by_number.insert(number, file);
        }
        files
    }

    pub fn is_empty(&self) -> bool {
        self.by_number.is_empty()
    }

    pub fn has(&self, number: u64) -> bool {
        self.by_number.contains_key(&number)
    }

    /// Only DWARF 5 has a file 0, so declaring one asks for that version.
    pub fn version(&self) -> u16 {
        if self.has(0) { 5 } else { 4 }
    }

    /// Reads `number ["folder"] "name" [md5 0x…] [source "text"]`. A name with no number means nothing on AMDGPU.
    pub fn declare(&mut self, scope: &mut Scope, span: Span, cursor: &mut Cursor) -> Result<()> {
        if cursor.peek() == b'"' {
            return cursor.string().map(drop);
        }
        let number = scope.bounded(cursor, 0..=u32::MAX.into(), "a file's number")? as u64;
        let mut folder = Vec::new();
        let mut file = File { name: text(cursor)?, folder: 0, md5: None, source: None, span };
        if cursor.peek() == b'"' {
            folder = std::mem::replace(&mut file.name, text(cursor)?);
        }
        while !cursor.at_end() {
            match cursor.word() {
                b"md5" => file.md5 = Some(checksum(cursor)?),
                b"source" => file.source = Some(text(cursor)?),
                word => return Err(Diagnostic::at(cursor.span_of_last(word), "expected `md5` or `source`")),
            }
        }
        if number == 0 {
            self.working_folder = folder;
        } else if let Some(earlier) = self.by_number.get(&number) {
            let error = Diagnostic::new(format!("file {number} is already declared"));
            return Err(error.with_related(earlier.span, "the earlier one"));
        } else {
            self.place(&mut file, folder);
        }
        self.by_number.insert(number, file);
        Ok(())
    }

    /// A file with no folder of its own gives up the one in its name.
    fn place(&mut self, file: &mut File, mut folder: Vec<u8>) {
        if folder == self.working_folder {
            folder.clear();
        }
        if file.name.is_empty() {
            file.name = b"<stdin>".into();
        } else if folder.is_empty()
            && let Some(slash) = memchr::memrchr(b'/', &file.name).filter(|slash| slash + 1 < file.name.len())
        {
            folder = file.name[..slash.max(1)].into();
            file.name.drain(..=slash);
        }
        if !folder.is_empty() {
            let next = self.folders.len() as u64 + 1;
            file.folder = *self.folders.entry(folder).or_insert(next);
        }
    }

    pub(super) fn write(&self, table: &mut Table, sections: &mut Sections) -> Result<()> {
        let first = u64::from(!self.has(0));
        if let Some((missing, (_, file))) = (first..).zip(&self.by_number).find(|(due, (number, _))| due != *number) {
            return Err(Diagnostic::at(file.span, format!("file {missing} is not declared, but a later one is")));
        }
        let mut folders: Vec<_> = self.folders.iter().collect();
        folders.sort_unstable_by_key(|(_, number)| **number);
        let folders: Vec<&[u8]> = folders.into_iter().map(|(name, _)| &name[..]).collect();
        if self.version() == 5 {
            return self.write_version_5(&folders, table, sections);
        }
        folders.iter().for_each(|folder| _ = table.add(folder).add(&[0]));
        table.add(&[0]);
        for file in self.by_number.values() {
            // Its time and its size are not known.
            table.add(&file.name).add(&[0]).unsigned(file.folder).add(&[0, 0]);
        }
        table.add(&[0]);
        Ok(())
    }

    /// Each list starts by describing its entries, and its strings lie in a section of their own.
    fn write_version_5<'f>(&'f self, folders: &[&'f [u8]], table: &mut Table, sections: &mut Sections) -> Result<()> {
        let home = Section::new(b".debug_line_str", SectionKind::DATA, flag::MERGE | flag::STRINGS);
        sections.within(Section { entry_size: 1, ..home }, |sections| {
            let mut strings = Strings { sections, places: FxHashMap::default() };
            let path = (dw::DW_LNCT_path, dw::DW_FORM_line_strp);
            describe(table, &[path], folders.len() + 1);
            [&self.working_folder[..]].iter().chain(folders).try_for_each(|folder| strings.refer(folder, table))?;

            let has_md5 = self.by_number.values().all(|file| file.md5.is_some());
            let has_source = self.by_number.values().any(|file| file.source.is_some());
            let mut fields = vec![path, (dw::DW_LNCT_directory_index, dw::DW_FORM_udata)];
            fields.extend(has_md5.then_some((dw::DW_LNCT_MD5, dw::DW_FORM_data16)));
            fields.extend(has_source.then_some((dw::DW_LNCT_LLVM_source, dw::DW_FORM_line_strp)));
            describe(table, &fields, self.by_number.len());
            for file in self.by_number.values() {
                strings.refer(&file.name, table)?;
                table.unsigned(file.folder);
                if let Some(md5) = file.md5.filter(|_| has_md5) {
                    table.add(&md5.to_be_bytes());
                }
                if has_source {
                    strings.refer(file.source.as_deref().unwrap_or_default(), table)?;
                }
            }
            Ok(())
        })
    }
}

fn describe(table: &mut Table, fields: &[(dw::DwLnct, dw::DwForm)], entries: usize) {
    table.add(&[fields.len() as u8]);
    fields.iter().for_each(|(content, form)| _ = table.unsigned(content.0.into()).unsigned(form.0.into()));
    table.unsigned(entries as u64);
}

/// Adds strings to the current section, each once.
struct Strings<'s, 'f> {
    sections: &'s mut Sections,
    places: FxHashMap<&'f [u8], SectionOffset>,
}

impl<'f> Strings<'_, 'f> {
    fn refer(&mut self, text: &'f [u8], table: &mut Table) -> Result<()> {
        let end = self.sections.here();
        let place = *self.places.entry(text).or_insert(end);
        table.reference(RelocationKind::Abs32, place);
        if place == end { self.sections.emit(&[text, &[0]].concat()) } else { Ok(()) }
    }
}

fn text(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let start = cursor.position;
    let text = Some(cursor.string()?).filter(|text| !text.contains(&0));
    text.ok_or_else(|| Diagnostic::at(cursor.span_from(start), "a string in a line table cannot hold a NUL"))
}

fn checksum(cursor: &mut Cursor) -> Result<u128> {
    cursor.peek();
    let word = cursor.word_bytes();
    let value = lossy(word).strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok());
    value.ok_or_else(|| Diagnostic::at(cursor.span_of_last(word), "expected `0x` and 32 hexadecimal digits"))
}
