//! Stepping through the printed text.

use std::borrow::Cow;

use super::Writer;
use crate::text::lexer::{self, Kind};

impl<'a> Writer<'a> {
    pub(super) fn peek(&self) -> &'a str {
        &self.text[self.token.start..self.token.end]
    }

    pub(super) fn take(&mut self) -> &'a str {
        let (taken, next) = (self.peek(), self.token.end + usize::from(self.token.kind == Kind::Label));
        self.known((self.token.kind != Kind::End).then_some(()));
        self.token = lexer::token_at(self.text.as_bytes(), next);
        taken
    }

    pub(super) fn eat(&mut self, wanted: &str) -> bool {
        (self.peek() == wanted).then(|| self.take()).is_some()
    }

    pub(super) fn expect(&mut self, wanted: &str) {
        let found = self.eat(wanted);
        self.known(found.then_some(()));
    }

    pub(super) fn after<T>(&mut self, wanted: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        self.expect(wanted);
        read(self)
    }

    pub(super) fn before<T>(&mut self, wanted: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let found = read(self);
        self.expect(wanted);
        found
    }

    pub(super) fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.expect("(");
        self.before(")", read)
    }

    /// Steps past a comma and this keyword, if both are there.
    pub(super) fn eat_option(&mut self, keyword: &str) -> bool {
        let before = self.token;
        let found = self.eat(",") && self.eat(keyword);
        if !found {
            self.token = before;
        }
        found
    }

    /// What the printer writes, the writer must know.
    pub(super) fn known<T>(&self, found: Option<T>) -> T {
        found.unwrap_or_else(|| {
            let line = self.text[..self.token.end].trim_end().lines().next_back().unwrap_or_default();
            unreachable!("the bitcode writer does not know what was printed: {line}")
        })
    }

    /// With or without parentheses.
    pub(super) fn number(&mut self) -> u64 {
        let digits = if self.peek() == "(" { self.enclosed(Self::take) } else { self.take() };
        self.known(digits.parse().ok())
    }

    /// The generic one, unless another is named here.
    pub(super) fn address_space(&mut self) -> u64 {
        if self.eat("addrspace") { self.number() } else { 0 }
    }

    pub(super) fn string(&mut self) -> Cow<'a, [u8]> {
        unquoted(self.take())
    }

    /// Items with commas between them, up to and including `close`.
    pub(super) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self));
            self.eat(",");
        }
        items
    }

    /// `, align N` as it is stored: one more than the logarithm, or 0 if it is not there.
    pub(super) fn alignment(&mut self) -> u64 {
        if self.eat_option("align") { u64::from(self.number().trailing_zeros()) + 1 } else { 0 }
    }
}

pub fn unquoted(text: &str) -> Cow<'_, [u8]> {
    lexer::unescape(text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(text).as_bytes())
}
