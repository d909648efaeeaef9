//! The sections being filled, and the directives that choose among them.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Span};

use super::Assembler;
use crate::object::{Group, MOST_BYTES, MOST_SECTIONS, MOST_ZEROS, Section, SectionKind, flag};
use crate::syntax::{Cursor, Definition, SectionOffset, SymbolId};
use crate::text::lossy;

/// Sections are the same if they have the same name, group and `unique` number.
type Key = (Box<[u8]>, Option<Group>, Option<i64>);

pub struct Sections {
    pub all: Vec<Section<'static>>,
    /// Sections that follow the order of the section that holds a symbol.
    pub followers: Vec<(usize, SymbolId)>,
    by_key: FxHashMap<Key, usize>,
    current: usize,
    previous: usize,
    stack: Vec<(usize, usize)>,
    total: u64,
}

/// A section as its name implies it.
pub fn usual(name: &[u8]) -> Section<'static> {
    let data = SectionKind::DATA;
    let writable = flag::ALLOC | flag::WRITE;
    let stems = [
        (".text", data, flag::ALLOC | flag::EXECUTE),
        (".rodata", data, flag::ALLOC),
        (".data", data, writable),
        (".bss", SectionKind::ZEROS, writable),
        (".init_array", SectionKind::INITIALIZERS, writable),
        (".fini_array", SectionKind::FINALIZERS, writable),
        (".note", SectionKind::NOTE, 0),
    ];
    let (_, kind, flags) = stems.into_iter().find(|stem| Section::is_named(name, stem.0)).unwrap_or(("", data, 0));
    Section::new(name, kind, flags)
}

impl Sections {
    pub fn new() -> Sections {
        let text = Section { align: 4, ..usual(b".text") };
        let by_key = [((text.name.clone(), None, None), 0)].into_iter().collect();
        Sections {
            all: vec![text],
            followers: Vec::new(),
            by_key,
            current: 0,
            previous: 0,
            stack: Vec::new(),
            total: 0,
        }
    }

    #[inline]
    pub fn here(&self) -> SectionOffset {
        SectionOffset { section: self.current as u32, offset: self.all[self.current].size() }
    }

    pub fn current(&mut self) -> &mut Section<'static> {
        &mut self.all[self.current]
    }

    /// Makes `section` the current one, or the one that it stands for if that exists.
    fn enter(&mut self, section: Section<'static>, unique: Option<i64>) -> Result<()> {
        let next = self.all.len();
        let index = *self.by_key.entry((section.name.clone(), section.group.clone(), unique)).or_insert(next);
        if index == MOST_SECTIONS {
            return Err(Diagnostic::new(format!("an object can have only {MOST_SECTIONS} sections")));
        } else if index == next {
            self.all.push(section);
        }
        self.previous = std::mem::replace(&mut self.current, index);
        Ok(())
    }

    /// Does `work` in another section.
    pub fn within<T>(&mut self, section: Section<'static>, work: impl FnOnce(&mut Sections) -> Result<T>) -> Result<T> {
        let before = (self.current, self.previous);
        let result = self.enter(section, None).and_then(|()| work(self));
        (self.current, self.previous) = before;
        result
    }

    #[inline]
    pub fn emit(&mut self, bytes: &[u8]) -> Result<()> {
        self.total += bytes.len() as u64;
        let section = &mut self.all[self.current];
        if section.kind == SectionKind::ZEROS || self.total > MOST_BYTES {
            self.total -= bytes.len() as u64;
            return self.fill(bytes, 1);
        }
        section.data.to_mut().extend_from_slice(bytes);
        Ok(())
    }

    pub fn fill(&mut self, pattern: &[u8], times: u64) -> Result<()> {
        let section = &mut self.all[self.current];
        let size = times.saturating_mul(pattern.len() as u64);
        if section.kind != SectionKind::ZEROS {
            self.total = self.total.saturating_add(size);
        } else if size > 0 && pattern.iter().any(|&byte| byte != 0) {
            return Err(Diagnostic::new(format!("`{}` can hold only zeros", lossy(&section.name))));
        }
        if self.total > MOST_BYTES {
            return Err(Diagnostic::new(format!("the sections hold more than the limit of {} MiB", MOST_BYTES >> 20)));
        } else if section.size().saturating_add(size) > MOST_ZEROS {
            return Err(Diagnostic::new(format!("a section of zeros may hold at most {} TiB", MOST_ZEROS >> 40)));
        } else if section.kind == SectionKind::ZEROS {
            section.zeros += size;
        } else {
            section.data.to_mut().extend(pattern.iter().cycle().take(size as usize));
        }
        Ok(())
    }

    /// Pads to a multiple of `align` with `pattern`, unless that takes more than `most` bytes.
    pub fn align(&mut self, align: u64, pattern: &[u8], most: u64) -> Result<()> {
        let section = self.current();
        section.align = section.align.max(align);
        let gap = section.size().wrapping_neg() % align;
        let step = pattern.len() as u64;
        if gap > most {
            return Ok(());
        }
        self.fill(&[0], gap % step)?;
        self.fill(pattern, gap / step)
    }
}

impl Assembler {
    /// Handles a directive that chooses a section, if `name` is one.
    pub(super) fn section_directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<bool> {
        let sections = &mut self.sections;
        match name {
            ".text" | ".data" | ".rodata" | ".bss" | ".data.rel.ro" => sections.enter(usual(name.as_bytes()), None)?,
            ".section" => self.section(span, cursor)?,
            ".pushsection" => {
                sections.stack.push((sections.current, sections.previous));
                self.section(span, cursor)?;
            }
            ".popsection" => {
                let saved =
                    sections.stack.pop().ok_or_else(|| Diagnostic::new("`.popsection` follows no `.pushsection`"))?;
                (sections.current, sections.previous) = saved;
            }
            ".previous" => std::mem::swap(&mut sections.current, &mut sections.previous),
            ".ident" => {
                let comment = Section {
                    entry_size: 1,
                    ..Section::new(b".comment", SectionKind::DATA, flag::MERGE | flag::STRINGS)
                };
                let text = cursor.string()?;
                sections.within(comment, |comments| {
                    // As in any table of strings, the first is empty.
                    if comments.here().offset == 0 {
                        comments.emit(&[0])?;
                    }
                    comments.emit(&[&text[..], &[0]].concat())
                })?;
            }
            _ => return Ok(false),
        }
        self.name_section(span);
        Ok(true)
    }

    /// Lets the current section's name stand for its start.
    pub(super) fn name_section(&mut self, span: Span) {
        let symbol = self.scope.intern(&self.sections.current().name, span);
        if self.scope[symbol].definition == Definition::Undefined {
            self.scope[symbol].definition = Definition::Section(self.sections.current as u32);
        }
    }

    /// Reads `name[, "flags"[, @type[, entry size][, symbol][, group[, comdat]][, unique, number]]]`.
    fn section(&mut self, span: Span, cursor: &mut Cursor) -> Result<()> {
        let mut section = usual(&section_name(cursor)?);
        if !cursor.eat(b',') {
            return self.sections.enter(section, None);
        }
        section.flags = flags(cursor)?;
        if cursor.eat(b',') {
            section.kind = self.section_kind(cursor)?;
        }
        if section.has(flag::MERGE) {
            cursor.expect(b',')?;
            section.entry_size = self.scope.constant(cursor)? as u64;
        }
        let mut leader = None;
        if section.has(flag::FOLLOWS) {
            cursor.expect(b',')?;
            leader = if cursor.eat(b'0') { None } else { Some(self.scope.intern(&cursor.name()?, span)) };
        }
        if section.has(flag::GROUP) {
            cursor.expect(b',')?;
            section.group = Some(Group { signature: (*cursor.name()?).into(), comdat: keyword(cursor, b"comdat") });
        }
        let unique = keyword(cursor, b"unique").then(|| cursor.expect(b',').and_then(|()| self.scope.constant(cursor)));
        // Sections that follow different symbols are different.
        let unique = unique.transpose()?.or(leader.map(|leader| -1 - i64::from(leader.0)));
        let wanted = (section.kind, section.flags);
        self.sections.enter(section, unique)?;
        self.sections.followers.extend(leader.map(|leader| (self.sections.current, leader)));
        let entered = self.sections.current();
        if (entered.kind, entered.flags) != wanted && entered.size() > 0 {
            return Err(Diagnostic::new(format!(
                "`{}` was started with other flags or another type",
                lossy(&entered.name)
            )));
        }
        (entered.kind, entered.flags) = wanted;
        Ok(())
    }

    fn section_kind(&mut self, cursor: &mut Cursor) -> Result<SectionKind> {
        if !(cursor.eat(b'@') || cursor.eat(b'%') || cursor.peek() == b'"') {
            return Err(cursor.expected("a type such as `@progbits`"));
        }
        let kind = if cursor.peek().is_ascii_digit() {
            Some(SectionKind(self.scope.bounded(cursor, 0..=u32::MAX.into(), "a section's type")? as u32))
        } else {
            let name = cursor.name()?;
            SectionKind::NAMES.iter().find(|(known, _)| *known.as_bytes() == *name).map(|&(_, kind)| kind)
        };
        kind.filter(|kind| !kind.is_derived()).ok_or_else(|| Diagnostic::new("a section cannot have this type"))
    }
}

/// Without quotes, a section's name ends only at a comma or a blank.
fn section_name(cursor: &mut Cursor) -> Result<Vec<u8>> {
    if cursor.peek() == b'"' {
        return cursor.name().map(Into::into);
    }
    let name = cursor.rest().split(|byte| b", \t\r\n;\0".contains(byte)).next().unwrap_or_default();
    cursor.position += name.len();
    if name.is_empty() { Err(cursor.expected("the name of a section")) } else { Ok(name.to_vec()) }
}

/// Reads `"ax"`, a number in quotes, or the older `#alloc, #execinstr`.
fn flags(cursor: &mut Cursor) -> Result<u64> {
    let mut older = 0;
    while cursor.eat(b'#') {
        older |= match cursor.word() {
            b"alloc" => flag::ALLOC,
            b"write" => flag::WRITE,
            b"execinstr" => flag::EXECUTE,
            _ => return Err(Diagnostic::new("expected `#alloc`, `#write` or `#execinstr`")),
        };
        if !cursor.eat(b',') {
            return Ok(older);
        }
    }
    let letters = cursor.string()?;
    let flag = |letter: &u8| {
        let known = flag::LETTERS.iter().find(|(known, _)| known == letter).map(|&(_, flag)| flag);
        known.ok_or_else(|| Diagnostic::new(format!("unknown section flag `{}`", letter.escape_ascii())))
    };
    let number = lossy(&letters).strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    number.map_or_else(|| letters.iter().try_fold(0, |flags, letter| Ok(flags | flag(letter)?)), Ok)
}

/// Takes `, word`.
fn keyword(cursor: &mut Cursor, word: &[u8]) -> bool {
    let start = cursor.position;
    let found = cursor.eat(b',') && cursor.word() == word;
    if !found {
        cursor.position = start;
    }
    found
}
