//! Splits PTX into tokens, one at a time.

use warpsmith_base::{Diagnostic, Result, Source, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A name with any dotted parts: `%tid.x`, `ld.shared::cta.b32`.
    Word,
    /// One dotted word: `.reg`.
    Directive,
    Number,
    /// With its quotes.
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub span: Span,
}

impl<'a> Token<'a> {
    /// The text of any token but a string, which alone may be more than ASCII.
    pub fn as_str(&self) -> &'a str {
        str::from_utf8(self.text).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    source: Source<'a>,
    at: usize,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Lexer { source: source.text(), at: 0 }
    }

    pub fn starting_at(source: Source<'a>, span: Span) -> Self {
        let source = source.text();
        Lexer { source, at: (span.start - source.span(0..0).start) as usize }
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let start = self.at;
        let kind = match (self.peek(0), self.peek(1)) {
            _ if start == self.source.bytes.len() => Kind::End,
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => self.number(),
            (b'.', next) if is_name_byte(next) => self.dotted(),
            (b'%', next) if is_name_byte(next) => self.word(),
            (first, _) if is_name_byte(first) => self.word(),
            (b'"', _) => self.string()?,
            (b'<', b'<' | b'=') | (b'>', b'>' | b'=') | (b'=' | b'!', b'=') | (b'&', b'&') | (b'|', b'|') => {
                self.at += 2;
                Kind::Symbol
            }
            (first, _) if first.is_ascii_punctuation() => {
                self.at += 1;
                Kind::Symbol
            }
            (byte, _) => return Err(self.error(start, format!("unexpected byte {byte:#04x}"))),
        };
        Ok(Token { kind, text: &self.source.bytes[start..self.at], span: self.source.span(start..self.at) })
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.source.bytes.get(self.at + ahead).copied().unwrap_or(0)
    }

    fn error(&self, at: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.source.span(at..at + 1), message)
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            let rest = &self.source.bytes[self.at..];
            self.at += match rest {
                [first, ..] if first.is_ascii_whitespace() => 1,
                // `#` starts one of the preprocessor's line markers.
                [b'/', b'/', ..] | [b'#', b' ' | b'l', ..] => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
                [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                    Some(end) => end + 4,
                    None => return Err(self.error(self.at, "this comment has no end")),
                },
                _ => return Ok(()),
            };
        }
    }

    /// Skips one byte of any kind, then the bytes of a name.
    fn name(&mut self) {
        self.at += 1;
        while is_name_byte(self.peek(0)) {
            self.at += 1;
        }
    }

    fn dotted(&mut self) -> Kind {
        self.name();
        while self.peek(0) == b':' && self.peek(1) == b':' {
            self.at += 1;
            self.name();
        }
        Kind::Directive
    }

    fn word(&mut self) -> Kind {
        self.name();
        while self.peek(0) == b'.' && is_name_byte(self.peek(1)) {
            self.dotted();
        }
        Kind::Word
    }

    fn number(&mut self) -> Kind {
        let is_decimal = self.peek(0) != b'0' || !matches!(self.peek(1).to_ascii_lowercase(), b'x' | b'f' | b'd');
        self.name();
        if is_decimal && self.peek(0) == b'.' {
            self.name();
        }
        let after_exponent_mark = self.source.bytes[self.at - 1].eq_ignore_ascii_case(&b'e');
        if is_decimal && after_exponent_mark && matches!(self.peek(0), b'+' | b'-') {
            self.name();
        }
        Kind::Number
    }

    fn string(&mut self) -> Result<Kind> {
        let start = self.at;
        loop {
            self.at += if self.peek(0) == b'\\' { 2 } else { 1 };
            match self.peek(0) {
                b'"' => break,
                b'\n' | 0 => return Err(self.error(start, "this string has no end")),
                _ => {}
            }
        }
        self.at += 1;
        Ok(Kind::String)
    }
}
