//! Input files, and places in them.
//!
//! All the inputs of one job share a single space of 32-bit offsets, so a span needs no file id.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{Diagnostic, Result};

/// The most that the inputs of one job may hold together.
pub const MAX_INPUT_BYTES: usize = 1 << 30;

/// A range of offsets in [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// Names an input among [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceId(usize);

/// One input, as a reader sees it.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub id: SourceId,
    pub name: &'a str,
    /// Every byte of the file. Readers of text want [`Source::text`].
    pub bytes: &'a [u8],
    base: u32,
}

impl<'a> Source<'a> {
    /// The same source without a byte order mark or trailing NULs. It need not be UTF-8.
    pub fn text(self) -> Source<'a> {
        let body = self.bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(self.bytes);
        let base = self.base + (self.bytes.len() - body.len()) as u32;
        let end = body.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        Source { bytes: &body[..end], base, ..self }
    }

    /// The span of a range of `self.bytes`.
    #[inline]
    pub fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.base + range.start as u32, end: self.base + range.end as u32 }
    }
}

/// A span as a person looks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position<'a> {
    pub file: &'a str,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// The line up to the span, the span's part of it, and the rest of it.
    pub parts: [&'a [u8]; 3],
}

/// The inputs of one job.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
    /// The files that the job has read from disk by itself, such as libdevice. Its caller must not write over one.
    pub paths_read: Vec<PathBuf>,
    /// Those that a tool has made from the user's own, each with that original.
    pub translations: Vec<(SourceId, SourceId)>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    bytes: Vec<u8>,
    base: u32,
    name_at: Option<NameAt>,
    /// It is made when a report first needs it.
    listing: Option<(List, OnceLock<Listing>)>,
}

/// The text that reports quote in place of a binary input.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub text: String,
    /// Offsets in the input, in order, each with the part of the text that stands for what is there.
    pub places: Vec<(usize, Range<usize>)>,
}

/// Given a binary file and an offset into it, the name of what is there.
type NameAt = fn(&[u8], usize) -> Option<String>;
type List = fn(&[u8]) -> Listing;

impl Sources {
    /// Adds an input under the name that diagnostics will call it by.
    pub fn add(&mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Result<Source<'_>> {
        let name = name.into();
        let bytes = bytes.into();
        // Offset 0 stands for no place, and the gap gives the end of each file an offset of its own.
        let base = self.files.last().map_or(0, |last| last.base as usize + last.bytes.len()) + 1;
        if base + bytes.len() > MAX_INPUT_BYTES {
            return Err(Diagnostic::new(format!("{name} is too large: the limit for all inputs together is 1 GiB")));
        }
        self.files.push(File { name, bytes, base: base as u32, name_at: None, listing: None });
        Ok(self.get(SourceId(self.files.len() - 1)))
    }

    pub fn get(&self, id: SourceId) -> Source<'_> {
        let file = &self.files[id.0];
        Source { id, name: &file.name, bytes: &file.bytes, base: file.base }
    }

    /// The inputs, in the order in which they were added.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Source<'_>> + ExactSizeIterator {
        (0..self.files.len()).map(|index| self.get(SourceId(index)))
    }

    /// Says that an input has no lines, and how reports name a place in it instead.
    pub fn mark_binary(&mut self, id: SourceId, name_at: NameAt) {
        self.files[id.0].name_at = Some(name_at);
    }

    /// Says that an input is machine code, of which reports quote a listing.
    pub fn mark_listed(&mut self, id: SourceId, list: List) {
        let file = &mut self.files[id.0];
        file.name.push_str(" (disassembled)");
        file.listing = Some((list, OnceLock::new()));
    }

    /// The file and the name at a span, if that lies in a binary input.
    pub fn binary_place(&self, span: Span) -> Option<String> {
        let file = self.files.iter().rev().find(|file| file.base <= span.start)?;
        let name = file.name_at?(&file.bytes, (span.start - file.base) as usize);
        Some(name.map_or_else(|| file.name.clone(), |name| format!("{}, in `{name}`", file.name)))
    }

    /// Finds the line and column of a span. This scans the file, so it is for reports, not for hot paths.
    pub fn place(&self, span: Span) -> Option<Position<'_>> {
        let index = self.files.iter().rposition(|file| file.base <= span.start)?;
        let text = self.get(SourceId(index)).text();
        let offset = |at: u32| at.saturating_sub(text.base) as usize;
        let (bytes, Range { start, end }) = match &self.files[index].listing {
            Some((list, listing)) => {
                let Listing { text, places } = listing.get_or_init(|| list(&self.files[index].bytes));
                let found = places.binary_search_by_key(&offset(span.start), |place| place.0).ok()?;
                (text.as_bytes(), places[found].1.clone())
            }
            None => (text.bytes, offset(span.start).min(text.bytes.len())..offset(span.end)),
        };
        let line_start = memchr::memrchr(b'\n', &bytes[..start]).map_or(0, |at| at + 1);
        let line_end = memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |at| start + at);
        let end = end.clamp(start, line_end);
        Some(Position {
            file: text.name,
            line: memchr::memchr_iter(b'\n', &bytes[..start]).count() + 1,
            column: String::from_utf8_lossy(&bytes[line_start..start]).chars().count() + 1,
            parts: [&bytes[line_start..start], &bytes[start..end], &bytes[end..line_end]],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_count_from_after_the_byte_order_mark() {
        let mut sources = Sources::default();
        sources.add("first", "one\n").unwrap();
        let text = sources.add("second", "\u{feff}größe x\r\nnext\0").unwrap().text();
        assert_eq!(text.bytes, "größe x\r\nnext".as_bytes());
        let x = text.span(8..9);
        let next = text.span(11..15);
        let place = sources.place(x).unwrap();
        assert_eq!((place.file, place.line, place.column, place.parts[1]), ("second", 1, 7, &b"x"[..]));
        let place = sources.place(next).unwrap();
        assert_eq!((place.line, place.column), (2, 1));
        assert_eq!(sources.place(Span::default()), None);
    }
}
