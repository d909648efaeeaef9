//! `.if` and its kin.

use warpsmith_base::{Diagnostic, Result, Span};

use super::Assembler;
use crate::syntax::{Cursor, Definition};
use crate::text::lossy;

pub struct Condition {
    pub span: Span,
    state: State,
    has_else: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Taking,
    /// No branch has been taken yet.
    Waiting,
    /// A branch has been taken, or all of it lies in one that is not.
    Done,
}

impl Assembler {
    #[inline]
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| condition.state != State::Taking)
    }

    /// Reads a line of a branch that is not taken.
    pub(super) fn skipped(&mut self, cursor: &mut Cursor) -> Result<()> {
        let word = cursor.word();
        let span = cursor.span_of_last(word);
        if !self.condition(&lossy(word).to_ascii_lowercase(), span, cursor).map_err(|error| error.or_at(span))? {
            cursor.rest_of_statement();
        }
        Ok(())
    }

    /// Handles a conditional directive, if `name` is one.
    pub(super) fn condition(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<bool> {
        if let Some(test) = name.strip_prefix(".if").filter(|_| cursor.peek() != b':') {
            let state = self.enter_branch(!self.is_skipping(), test, cursor)?;
            self.conditions.push(Condition { span, state, has_else: false });
        } else if matches!(name, ".else" | ".elseif" | ".endif") {
            let open = self.conditions.pop().filter(|open| !open.has_else || name == ".endif");
            let open = open.ok_or_else(|| Diagnostic::new(format!("`{name}` follows no `.if`")))?;
            let state = match name {
                ".endif" => return Ok(true),
                ".elseif" => self.enter_branch(open.state == State::Waiting, "", cursor)?,
                _ if open.state == State::Waiting => State::Taking,
                _ => State::Done,
            };
            self.conditions.push(Condition { state, has_else: name == ".else", ..open });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn enter_branch(&mut self, is_live: bool, test: &str, cursor: &mut Cursor) -> Result<State> {
        if !is_live {
            cursor.rest_of_statement();
            return Ok(State::Done);
        }
        Ok(if self.holds(test, cursor)? { State::Taking } else { State::Waiting })
    }

    /// `test` is what follows `.if` in the directive's name.
    fn holds(&mut self, test: &str, cursor: &mut Cursor) -> Result<bool> {
        Ok(match test {
            "" | "ne" => self.scope.constant(cursor)? != 0,
            "eq" => self.scope.constant(cursor)? == 0,
            "lt" => self.scope.constant(cursor)? < 0,
            "le" => self.scope.constant(cursor)? <= 0,
            "gt" => self.scope.constant(cursor)? > 0,
            "ge" => self.scope.constant(cursor)? >= 0,
            "def" | "ndef" | "notdef" => {
                let symbol = self.scope.find(&cursor.name()?);
                symbol.is_some_and(|symbol| self.scope[symbol].definition != Definition::Undefined) == (test == "def")
            }
            "b" | "nb" => cursor.rest_of_statement().is_empty() == (test == "b"),
            "c" | "nc" => {
                let text = lossy(cursor.rest_of_statement());
                let (left, right) = text.split_once(',').ok_or_else(|| cursor.expected("`,`"))?;
                (left.trim() == right.trim()) == (test == "c")
            }
            "eqs" | "nes" => {
                let left = cursor.string()?;
                cursor.expect(b',')?;
                (left == cursor.string()?) == (test == "eqs")
            }
            _ => return Err(Diagnostic::new(format!("unknown directive `.if{test}`"))),
        })
    }
}
