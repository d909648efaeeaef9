//! A position in assembly text, and the tokens that can be taken from there.

use std::borrow::Cow;

use warpsmith_base::{Diagnostic, Result, Source, Span};

use crate::text::lossy;

/// How positions in a text become places that the user can see.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// The text is part of a file, and starts at this position.
    File(u32),
    /// The text was made by a macro that was called here.
    Call(Span),
}

#[derive(Clone)]
pub struct Cursor<'t> {
    pub text: &'t [u8],
    pub position: usize,
    pub origin: Origin,
    /// No comment that starts here or later ends. It is kept so that the rest of the text is searched only once.
    no_comment_ends_from: usize,
}

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t [u8], origin: Origin) -> Self {
        Cursor { text, position: 0, origin, no_comment_ends_from: usize::MAX }
    }

    pub fn of_file(file: Source<'t>) -> Self {
        let file = file.text();
        Cursor::new(file.bytes, Origin::File(file.span(0..0).start))
    }

    /// The byte at `position`. The text ends as a line does.
    #[inline]
    fn at(&self, position: usize) -> u8 {
        self.text.get(position).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub fn rest(&self) -> &'t [u8] {
        &self.text[self.position.min(self.text.len())..]
    }

    /// Skips blanks and block comments, and returns the next byte.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.at(self.position) {
                b' ' | b'\t' | b'\r' => self.position += 1,
                b'/' if self.at(self.position + 1) == b'*' && self.skip_comment() => {}
                byte => return byte,
            }
        }
    }

    /// A comment that never ends is left in place, to be reported.
    #[cold]
    fn skip_comment(&mut self) -> bool {
        if self.position >= self.no_comment_ends_from {
            return false;
        }
        let length = memchr::memmem::find(&self.rest()[2..], b"*/");
        match length {
            Some(length) => self.position += length + 4,
            None => self.no_comment_ends_from = self.position,
        }
        length.is_some()
    }

    #[inline]
    pub fn peek_second(&mut self) -> u8 {
        self.peek();
        self.at(self.position + 1)
    }

    /// Whether only a comment is left of the statement.
    #[inline]
    pub fn at_end(&mut self) -> bool {
        match self.peek() {
            b'\n' | b';' => true,
            b'/' => self.at(self.position + 1) == b'/',
            _ => false,
        }
    }

    /// Moves to the start of the next line.
    #[inline]
    pub fn next_line(&mut self) {
        if self.at(self.position) != b'\n' {
            self.position += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
        }
        self.position += 1;
    }

    /// Takes the rest of the statement as it is, without its comment.
    pub fn rest_of_statement(&mut self) -> &'t [u8] {
        self.peek();
        let start = self.position;
        let mut end = self.position;
        while !self.at_end() {
            if self.peek() == b'"' {
                self.skip_string();
            } else {
                self.position += 1;
            }
            end = self.position;
        }
        self.text.get(start..end).unwrap_or_default()
    }

    /// Steps over a string whatever its escapes, since in a macro they may be parameters. It ends with its line.
    fn skip_string(&mut self) {
        self.position += 1;
        while self.at(self.position) != b'\n' && !self.eat_here(b"\"") {
            let is_escape = self.at(self.position) == b'\\' && self.at(self.position + 1) != b'\n';
            self.position += if is_escape { 2 } else { 1 };
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        // Not `+= usize::from(found)`: rustc 1.95 loses that step where it inlines this before a branch on the result.
        if found {
            self.position += 1;
        }
        found
    }

    #[inline]
    pub fn eat_all(&mut self, bytes: &[u8]) -> bool {
        self.peek() == bytes[0] && self.eat_here(bytes)
    }

    /// Takes `bytes` if they follow with no blank before them.
    #[inline]
    pub fn eat_here(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().starts_with(bytes);
        self.position += if found { bytes.len() } else { 0 };
        found
    }

    /// Takes `name(`.
    #[inline]
    pub fn eat_call(&mut self, name: &[u8]) -> bool {
        let start = self.position;
        let found = self.eat_all(name) && self.eat(b'(');
        if !found {
            self.position = start;
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    #[cold]
    pub fn expected(&mut self, what: &str) -> Diagnostic {
        let at_end = self.at_end();
        let length = self.rest().iter().take_while(|&&byte| is_word_byte(byte)).count().max(1);
        let found = match self.rest() {
            _ if at_end => "the end of the line".to_owned(),
            [b'/', b'*', ..] => "a comment that never ends".to_owned(),
            rest => format!("`{}`", rest[..length.min(40)].escape_ascii()),
        };
        Diagnostic::at(self.span(self.position, self.position + length), format!("expected {what}, found {found}"))
    }

    /// Takes an identifier. It is empty if none follows.
    #[inline]
    pub fn word(&mut self) -> &'t [u8] {
        if self.peek().is_ascii_digit() { &[] } else { self.word_bytes() }
    }

    #[inline]
    pub fn word_bytes(&mut self) -> &'t [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    /// Takes the name of a symbol: an identifier or a string.
    pub fn name(&mut self) -> Result<Cow<'t, [u8]>> {
        let start = self.position;
        let name = if self.peek() == b'"' { Cow::Owned(self.string()?) } else { Cow::Borrowed(self.word()) };
        if name.is_empty() || name.contains(&0) {
            self.position = start;
            return Err(self.expected("a name"));
        }
        Ok(name)
    }

    /// Takes a decimal number with a point or an exponent, and its sign.
    #[inline]
    pub fn float(&mut self) -> Option<f64> {
        let start = self.position;
        let negative = self.eat(b'-');
        let float = if matches!(self.peek(), b'0'..=b'9' | b'.') { self.unsigned_float() } else { None };
        if float.is_none() {
            self.position = start;
        }
        float.map(|float| if negative { -float } else { float })
    }

    #[inline]
    fn unsigned_float(&mut self) -> Option<f64> {
        let has_point_or_exponent =
            matches!(self.rest().iter().find(|byte| !byte.is_ascii_digit()), Some(b'.' | b'e' | b'E'));
        if has_point_or_exponent { str::from_utf8(self.float_text()).ok()?.parse().ok() } else { None }
    }

    /// Takes a word, and the signed exponent that may belong to it.
    pub fn float_text(&mut self) -> &'t [u8] {
        self.peek();
        let rest = self.rest();
        let mut length = self.word_bytes().len();
        if matches!(rest[..length], [.., b'e' | b'E']) && (self.eat_here(b"-") || self.eat_here(b"+")) {
            length += 1 + self.word_bytes().len();
        }
        &rest[..length]
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        if !self.eat(b'"') {
            return Err(self.expected("a string"));
        }
        let start = self.position - 1;
        let mut bytes = Vec::new();
        while !self.eat_here(b"\"") {
            let byte = self.string_byte();
            bytes.push(byte.ok_or_else(|| {
                Diagnostic::at(self.span_from(start), "this string does not end, or has an unknown escape")
            })?);
        }
        Ok(bytes)
    }

    /// Takes one byte of a string or a character constant.
    pub fn string_byte(&mut self) -> Option<u8> {
        if !self.eat_here(b"\\") {
            return Some(self.at(self.position)).filter(|&byte| byte != b'\n').inspect(|_| self.position += 1);
        }
        let (radix, most) = if self.eat_here(b"x") { (16, usize::MAX) } else { (8, 3) };
        let digits = self.rest().iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, length) = digits.fold((0, 0), |(value, length), digit| ((value * radix + digit) & 255, length + 1));
        if length > 0 || radix == 16 {
            self.position += length;
            return (length > 0).then_some(value as u8);
        }
        let escape = b"bfnrt\"'\\".iter().position(|&letter| letter == self.at(self.position))?;
        self.position += 1;
        Some(b"\x08\x0C\n\r\t\"'\\"[escape])
    }

    #[inline]
    pub fn span(&self, start: usize, end: usize) -> Span {
        match self.origin {
            Origin::File(base) => {
                let [start, end] = [start, end].map(|position| base + position.min(self.text.len()) as u32);
                Span { start, end }
            }
            Origin::Call(span) => span,
        }
    }

    /// From `start` to here, without the blanks at either end.
    pub fn span_from(&self, start: usize) -> Span {
        let text = self.text.get(start..self.position.min(self.text.len())).unwrap_or_default();
        let start = start + text.len() - text.trim_ascii_start().len();
        self.span(start, start + text.trim_ascii().len())
    }

    /// The place of the word that was just taken.
    pub fn span_of_last(&self, word: &[u8]) -> Span {
        self.span(self.position - word.len(), self.position)
    }

    /// The start of the line that is being read.
    pub fn line(&self) -> Cow<'t, str> {
        let position = self.position.min(self.text.len());
        let (before, after) = self.text.split_at(position);
        let start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let line = self.text[start..position + memchr::memchr(b'\n', after).unwrap_or(after.len())].trim_ascii();
        lossy(&line[..line.len().min(200)])
    }
}
