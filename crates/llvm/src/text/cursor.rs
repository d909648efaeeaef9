//! The current token, and the ways to look at it and step past it.

use std::borrow::Cow;

use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{Align, Space};

use super::Reader;
use super::lexer::{self, Kind, Token};
use super::literals::decimal;

/// How deep types, constants and metadata may nest.
const MAX_NESTING: u32 = 256;

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn advance(&mut self) -> Token {
        let token = self.token;
        self.previous_end = token.end;
        self.token = lexer::token_at(self.source.bytes, token.end + usize::from(token.kind == Kind::Label));
        token
    }

    pub(super) fn peek_next(&self) -> Token {
        lexer::token_at(self.source.bytes, self.token.end)
    }

    /// Reads something elsewhere in the file, and comes back.
    pub(super) fn detour<T>(&mut self, position: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let saved = (self.token, self.previous_end);
        self.token = lexer::token_at(self.source.bytes, position);
        let result = read(self);
        (self.token, self.previous_end) = saved;
        result
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.fault(format!("this nests deeper than the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    #[inline]
    pub(super) fn bytes(&self, token: Token) -> &'a [u8] {
        &self.source.bytes[token.start..token.end]
    }

    /// The text of a token that is not quoted, which is always ASCII.
    #[inline]
    pub(super) fn text(&self, token: Token) -> &'a str {
        match self.utf8 {
            Some(text) => text.get(token.start..token.end).unwrap_or_default(),
            None => str::from_utf8(self.bytes(token)).unwrap_or_default(),
        }
    }

    /// The current keyword, or nothing.
    #[inline]
    pub(super) fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { self.text(self.token) } else { "" }
    }

    /// A name or a string, without its sigil, quotes and escapes.
    #[inline]
    pub(super) fn name(&self, token: Token) -> Cow<'a, [u8]> {
        match &self.bytes(token)[usize::from(!matches!(token.kind, Kind::Label | Kind::String))..] {
            [b'"', inside @ .., b'"'] => lexer::unescape(inside),
            plain => plain.into(),
        }
    }

    #[inline]
    pub(super) fn at(&self, punctuation: u8) -> bool {
        self.token.kind == Kind::Punct(punctuation)
    }

    #[inline]
    pub(super) fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.at(punctuation);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.token.kind == Kind::Word && self.bytes(self.token) == word.as_bytes();
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(punctuation)))) }
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    #[inline]
    pub(super) fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// The current keyword as one of a set.
    #[inline]
    pub(super) fn keyword<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>, what: &str) -> Result<T> {
        let parsed = parse(self.word()).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(parsed)
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        let token = self.expect_kind(Kind::String, "a string")?;
        Ok(match self.name(token) {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    #[inline]
    pub(super) fn unsigned(&mut self) -> Result<u64> {
        let number = decimal(self.bytes(self.token)).filter(|_| self.token.kind == Kind::Number);
        let number = number.ok_or_else(|| self.expected("a whole number"))?;
        self.advance();
        Ok(number)
    }

    /// `8` or `(8)`.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let in_parentheses = self.eat(b'(');
        let token = self.token;
        let bytes = self.unsigned()?;
        if !bytes.is_power_of_two() || bytes > Align::MAX.bytes() {
            return Err(Diagnostic::at(self.span(token), "an alignment must be a power of two, up to 2^32"));
        }
        if in_parentheses {
            self.expect(b')')?;
        }
        Ok(Align::of(bytes))
    }

    /// `addrspace(N)`, if that is what comes next.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<Space>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.expect(b'(')?;
        let token = self.token;
        // A name stands for one of the layout's default spaces, which are all generic on this target.
        let number = if token.kind == Kind::String { self.string().map(|_| 0)? } else { self.unsigned()? };
        if number > Space::MAX.into() {
            return Err(Diagnostic::at(self.span(token), format!("a GPU has no address space {number}")));
        }
        self.expect(b')')?;
        Ok(Some(Space(number as u16)))
    }

    /// Items with commas between them, up to and including `close`.
    #[inline]
    pub(super) fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    /// Steps past the bracket that is the current token, and all that it encloses.
    pub(super) fn skip_group(&mut self) -> Result<()> {
        if !matches!(self.token.kind, Kind::Punct(b'(' | b'[' | b'{' | b'<')) {
            return Err(self.expected("an opening bracket"));
        }
        let end = lexer::group_end(self.source.bytes, self.token.start);
        self.token.end = end.ok_or_else(|| self.fault("this bracket is never closed"))?;
        self.advance();
        Ok(())
    }

    #[inline]
    pub(super) fn span(&self, token: Token) -> Span {
        self.source.span(token.start..token.end)
    }

    /// From a token to the last one that was consumed.
    #[inline]
    pub(super) fn span_from(&self, first: Token) -> Span {
        self.source.span(first.start..self.previous_end.max(first.end))
    }

    /// A token as a message shows it.
    pub(super) fn shown(&self, token: Token) -> String {
        let text = String::from_utf8_lossy(self.bytes(token));
        format!("`{}`", text.chars().take(200).collect::<String>().replace(char::is_control, "?"))
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.span(self.token), message)
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Diagnostic {
        match self.token.kind {
            Kind::End => self.fault(format!("expected {what}, but the file ends here")),
            Kind::Unclosed if self.bytes(self.token) == b"/*" => self.fault("this comment is never closed"),
            Kind::Unclosed => self.fault("this string is never closed"),
            _ => self.fault(format!("expected {what}, found {}", self.shown(self.token))),
        }
    }
}
