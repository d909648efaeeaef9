//! The characters of the input. MLIR's tokens depend on where they stand, as in `4x4xf32`, so there is no lexer.

use std::rc::Rc;

use warpsmith_base::{Diagnostic, Result, Span};

use super::Reader;
use crate::attribute::{in_word, parse_integer};

/// Regions, types and attributes nest no deeper than this.
const MAX_DEPTH: u32 = 200;

impl<'a> Reader<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// The next byte that is not space or comment; 0 at the end.
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.at += 1,
                [b'/', b'/', ..] => drop(self.take_while(|byte| byte != b'\n')),
                rest => return rest.first().copied().unwrap_or(0),
            }
        }
    }

    /// Where the next token starts.
    pub(super) fn here(&mut self) -> usize {
        self.peek();
        self.at
    }

    pub(super) fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !keep(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// For a test that only ASCII passes.
    pub(super) fn take_text(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        str::from_utf8(self.take_while(keep)).unwrap_or_default()
    }

    /// Whether this punctuation, or this whole keyword, is next.
    pub(super) fn sees(&mut self, token: &str) -> bool {
        self.peek();
        let is_keyword = token.bytes().next_back().is_some_and(|last| last.is_ascii_alphanumeric());
        let after = self.rest().strip_prefix(token.as_bytes());
        after.is_some_and(|after| !(is_keyword && after.first().is_some_and(|&byte| in_word(byte))))
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// An identifier, or nothing.
    pub(super) fn word(&mut self) -> &'a str {
        if self.peek().is_ascii_digit() { "" } else { self.take_text(in_word) }
    }

    /// The name after a `%`, `^`, `#` or `!`.
    pub(super) fn named(&mut self, sigil: &str) -> Result<&'a str> {
        self.expect(sigil)?;
        let name = self.take_text(|byte| in_word(byte) || byte == b'-' && sigil == "%");
        if name.is_empty() { Err(self.expected("a name")) } else { Ok(name) }
    }

    /// An identifier, or any text in quotes.
    pub(super) fn name(&mut self) -> Result<Rc<str>> {
        let start = self.here();
        if self.peek() == b'"' {
            let text = String::from_utf8(self.string()?);
            return text.map(Rc::from).map_err(|_| self.fault(start, "this name is not UTF-8"));
        }
        match self.word() {
            "" => Err(self.expected("a name")),
            word => Ok(word.into()),
        }
    }

    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.here();
        self.expect("\"")?;
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n')));
            let digit = |byte: &u8| char::from(*byte).to_digit(16);
            let (byte, length) = match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
                [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                    ((high << 4 | low) as u8, 3)
                }
                [b'\\', ..] => return Err(self.fault(self.at, "unknown escape in a string")),
                _ => return Err(self.fault(start, "this string does not end on its line")),
            };
            bytes.push(byte);
            self.at += length;
        }
        self.at += 1;
        Ok(bytes)
    }

    /// The text of a number, with its sign.
    pub(super) fn number(&mut self) -> Result<&'a str> {
        let start = self.here();
        self.at += usize::from(self.peek() == b'-');
        if self.rest().starts_with(b"0x") && self.rest().get(2).is_some_and(u8::is_ascii_hexdigit) {
            self.at += 2;
            self.take_while(|byte| byte.is_ascii_hexdigit());
        } else if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            return Err(self.expected("a number"));
        } else if self.rest().starts_with(b".") {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
            if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] = self.rest() {
                self.at += 2;
                self.take_while(|byte| byte.is_ascii_digit());
            }
        }
        Ok(str::from_utf8(&self.bytes[start..self.at]).unwrap_or_default())
    }

    pub(super) fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let start = self.here();
        let value = parse_integer(self.number()?).and_then(|value| value.try_into().ok());
        value.ok_or_else(|| self.fault(start, "expected a whole number in range"))
    }

    /// A number of that many bits, signed or not.
    pub(super) fn integer_of<T: TryFrom<i128>>(&mut self, bits: u32) -> Result<T> {
        let start = self.here();
        let value = parse_integer(self.number()?).filter(|&value| fits(value, bits));
        let value = value.and_then(|value| value.try_into().ok());
        value.ok_or_else(|| self.fault(start, format!("expected a whole number of {bits} bits")))
    }

    /// Skips from an opening bracket to the one that matches it.
    pub(super) fn skip_brackets(&mut self) -> Result<()> {
        let start = self.here();
        let mut open = Vec::new();
        loop {
            match self.rest() {
                [] => return Err(self.fault(start, "this bracket is never closed")),
                [b'"', ..] => _ = self.string()?,
                [b'-', b'>', ..] => self.at += 2,
                // A comparison in an affine set.
                [b'<' | b'>', b'=', ..] if open.last() == Some(&b')') => self.at += 2,
                [byte, ..] => {
                    match b"<([{".iter().position(|opening| opening == byte) {
                        Some(kind) => open.push(b">)]}"[kind]),
                        None if b">)]}".contains(byte) && open.pop() != Some(*byte) => {
                            return Err(self.fault(self.at, "this bracket closes none that is open"));
                        }
                        None => {}
                    }
                    self.at += 1;
                }
            }
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) fn text_since(&self, start: usize) -> Result<Rc<str>> {
        let text = str::from_utf8(self.bytes[start..self.at].trim_ascii_end());
        text.map(Rc::from).map_err(|_| self.fault(start, "this is not UTF-8"))
    }

    /// Items with commas between them, up to and including `close`.
    pub(super) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach_depth(self.depth + 1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(super) fn reach_depth(&mut self, depth: u32) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.fault(self.at, format!("this is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    pub(super) fn span_since(&self, start: usize) -> Span {
        self.source.span(start..self.at.max(start + 1).min(self.bytes.len()).max(start))
    }

    pub(super) fn fault(&self, start: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.span_since(start), message)
    }

    pub(super) fn expected(&mut self, what: &str) -> Diagnostic {
        let start = self.here();
        let ending = if self.rest().is_empty() { ", but the input ends" } else { "" };
        self.fault(start, format!("expected {what}{ending}"))
    }
}

pub(super) fn fits(value: i128, bits: u32) -> bool {
    bits >= 127 || matches!(value >> bits, 0 | -1)
}
