//! Reads expressions, and folds those that depend on no label as it goes.

use std::ops::RangeInclusive;

use warpsmith_base::{Diagnostic, Result};

use super::{Cursor, Definition, Scope, SectionOffset, SymbolId};
use crate::object::RelocationKind;
use crate::target::TargetId;
use crate::text::lossy;

const DEEPEST_BRACKETS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Constant(i64),
    /// The number of a node in the scope.
    Node(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Node {
    Symbol(SymbolId, Option<RelocationKind>),
    SectionOffset(SectionOffset),
    Binary(Operator, Term, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Either,
    Both,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Max,
    Min,
    AlignTo,
    /// Of the accumulation and the vector registers.
    TotalVgprs,
    /// Of 1 for `vcc`, 2 for flat scratch and 4 for xnack.
    ExtraSgprs,
}

impl Operator {
    /// Nothing for a division by zero. A comparison that holds gives -1.
    pub(super) fn apply(self, a: i64, b: i64, target: TargetId) -> Option<i64> {
        Some(match self {
            Operator::Either => (a != 0 || b != 0).into(),
            Operator::Both => (a != 0 && b != 0).into(),
            Operator::Equal => -i64::from(a == b),
            Operator::Unequal => -i64::from(a != b),
            Operator::Less => -i64::from(a < b),
            Operator::AtMost => -i64::from(a <= b),
            Operator::Greater => -i64::from(a > b),
            Operator::AtLeast => -i64::from(a >= b),
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Or => a | b,
            Operator::OrNot => a | !b,
            Operator::Xor => a ^ b,
            Operator::And => a & b,
            Operator::Multiply => a.wrapping_mul(b),
            Operator::Divide => a.checked_div(b)?,
            Operator::Remainder => a.checked_rem(b)?,
            Operator::ShiftLeft => a.wrapping_shl(b as u32),
            Operator::ShiftRight => (a as u64).wrapping_shr(b as u32) as i64,
            Operator::Max => a.max(b),
            Operator::Min => a.min(b),
            Operator::AlignTo => (a as u64).checked_next_multiple_of(b as u64)? as i64,
            Operator::TotalVgprs if target.processor.set().has_unified_registers() && a != 0 => {
                (b.wrapping_add(3) & !3).wrapping_add(a)
            }
            Operator::TotalVgprs => a.max(b),
            Operator::ExtraSgprs => target.processor.extra_sgprs(a & 1 != 0, a & 2 != 0, a & 4 != 0).into(),
        })
    }

    /// The operator that follows, with its precedence, which is GNU as's, and its length.
    #[inline]
    fn next(cursor: &mut Cursor) -> Option<(Operator, u8, usize)> {
        let first = cursor.peek();
        if matches!(first, b',' | b'\n' | b']' | b':' | b')' | b'a'..=b'z') {
            return None;
        }
        Some(match (first, cursor.peek_second()) {
            (b'|', b'|') => (Operator::Either, 1, 2),
            (b'&', b'&') => (Operator::Both, 2, 2),
            (b'=', b'=') => (Operator::Equal, 3, 2),
            (b'!', b'=') | (b'<', b'>') => (Operator::Unequal, 3, 2),
            (b'<', b'=') => (Operator::AtMost, 3, 2),
            (b'>', b'=') => (Operator::AtLeast, 3, 2),
            (b'<', b'<') => (Operator::ShiftLeft, 6, 2),
            (b'>', b'>') => (Operator::ShiftRight, 6, 2),
            (b'/', b'/' | b'*') => return None,
            (b'<', _) => (Operator::Less, 3, 1),
            (b'>', _) => (Operator::Greater, 3, 1),
            (b'+', _) => (Operator::Add, 4, 1),
            (b'-', _) => (Operator::Subtract, 4, 1),
            (b'|', _) => (Operator::Or, 5, 1),
            (b'!', _) => (Operator::OrNot, 5, 1),
            (b'^', _) => (Operator::Xor, 5, 1),
            (b'&', _) => (Operator::And, 5, 1),
            (b'*', _) => (Operator::Multiply, 6, 1),
            (b'/', _) => (Operator::Divide, 6, 1),
            (b'%', _) => (Operator::Remainder, 6, 1),
            _ => return None,
        })
    }
}

impl Scope {
    #[inline]
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Term> {
        Reader { scope: self, cursor, depth: 0 }.binary(0)
    }

    /// An expression with no binary operator outside brackets.
    pub fn primary(&mut self, cursor: &mut Cursor) -> Result<Term> {
        Reader { scope: self, cursor, depth: 0 }.primary()
    }

    /// An expression whose value is known here.
    #[inline]
    pub fn constant(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.position;
        match self.expression(cursor)? {
            Term::Constant(constant) => Ok(constant),
            term => self.absolute(term).map_err(|error| error.or_at(cursor.span_from(start))),
        }
    }

    #[inline]
    pub fn bounded(&mut self, cursor: &mut Cursor, range: RangeInclusive<i64>, what: &str) -> Result<i64> {
        let start = cursor.position;
        let value = self.constant(cursor)?;
        if range.contains(&value) {
            return Ok(value);
        }
        let (least, most) = range.into_inner();
        Err(Diagnostic::at(cursor.span_from(start), format!("{what} must be from {least} to {most}, not {value}")))
    }

    fn node(&mut self, node: Node) -> Term {
        self.nodes.push(node);
        Term::Node(self.nodes.len() as u32 - 1)
    }

    /// `symbol + addend`, for a relocation of this kind.
    pub fn reference(&mut self, symbol: SymbolId, kind: RelocationKind, addend: i64) -> Term {
        let symbol = self.node(Node::Symbol(symbol, Some(kind)));
        self.node(Node::Binary(Operator::Add, symbol, Term::Constant(addend)))
    }
}

struct Reader<'a, 't> {
    scope: &'a mut Scope,
    cursor: &'a mut Cursor<'t>,
    depth: u32,
}

impl Reader<'_, '_> {
    #[inline]
    fn binary(&mut self, weakest: u8) -> Result<Term> {
        let left = self.primary()?;
        if Operator::next(self.cursor).is_some() { self.operators(left, weakest) } else { Ok(left) }
    }

    fn operators(&mut self, mut left: Term, weakest: u8) -> Result<Term> {
        while let Some((operator, precedence, length)) = Operator::next(self.cursor).filter(|next| next.1 > weakest) {
            self.cursor.position += length;
            let right = self.binary(precedence)?;
            left = self.join(operator, left, right)?;
        }
        Ok(left)
    }

    fn join(&mut self, operator: Operator, left: Term, right: Term) -> Result<Term> {
        let (Term::Constant(a), Term::Constant(b)) = (left, right) else {
            return Ok(self.scope.node(Node::Binary(operator, left, right)));
        };
        let error = || Diagnostic::at(self.cursor.span_from(self.cursor.position - 1), "division by zero");
        operator.apply(a, b, self.scope.target).map(Term::Constant).ok_or_else(error)
    }

    #[inline]
    fn primary(&mut self) -> Result<Term> {
        if self.cursor.peek().is_ascii_digit() { self.number() } else { self.nested() }
    }

    fn nested(&mut self) -> Result<Term> {
        self.depth += 1;
        if self.depth > DEEPEST_BRACKETS {
            let message = format!("an expression can be nested only {DEEPEST_BRACKETS} deep");
            return Err(Diagnostic::at(self.cursor.span_from(self.cursor.position), message));
        }
        let first = self.cursor.peek();
        self.cursor.position += usize::from(b"(-+~!'".contains(&first));
        let term = match first {
            b'(' => self.binary(0).and_then(|term| self.cursor.expect(b')').map(|()| term)),
            b'+' => self.primary(),
            b'-' => self.primary().and_then(|term| self.join(Operator::Subtract, Term::Constant(0), term)),
            b'~' => self.primary().and_then(|term| self.join(Operator::Xor, term, Term::Constant(-1))),
            b'!' => {
                let is_zero = self.primary().and_then(|term| self.join(Operator::Equal, term, Term::Constant(0)))?;
                self.join(Operator::And, is_zero, Term::Constant(1))
            }
            b'\'' => {
                let byte = self.cursor.string_byte().filter(|_| self.cursor.eat_here(b"'"));
                byte.map(|byte| Term::Constant(byte.into()))
                    .ok_or_else(|| self.cursor.expected("one character and `'`"))
            }
            _ => self.named(),
        };
        self.depth -= 1;
        term
    }

    #[inline]
    fn number(&mut self) -> Result<Term> {
        let word = self.cursor.word_bytes();
        let (digits, radix) = match word {
            [digit] => return Ok(Term::Constant((digit - b'0').into())),
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'0', b'b' | b'B', digits @ ..] if !digits.is_empty() => (digits, 2),
            [b'0', digits @ ..] => (digits, 8),
            _ => (word, 10),
        };
        integer(digits, radix).map_or_else(|| self.unusual_number(word), |value| Ok(Term::Constant(value as i64)))
    }

    /// `1f` and `1b`, `0ffh`, and numbers with C's suffixes.
    #[cold]
    fn unusual_number(&mut self, word: &[u8]) -> Result<Term> {
        let span = self.cursor.span_of_last(word);
        if let [digits @ .., direction @ (b'f' | b'b')] = word
            && let Some(number) = integer(digits, 10)
        {
            let label = self.scope.numbered_label(number, *direction == b'f', span);
            return self.symbol(label);
        }
        let text = lossy(word).to_lowercase();
        let bare = text.trim_end_matches(['u', 'l']);
        let hex = bare.strip_suffix('h').or(bare.strip_prefix("0x"));
        let value = hex.map_or_else(
            || integer(bare.as_bytes(), if bare.starts_with('0') { 8 } else { 10 }),
            |hex| integer(hex.as_bytes(), 16),
        );
        let error = || Diagnostic::at(span, format!("`{}` is not an integer of at most 64 bits", lossy(word)));
        value.map(|value| Term::Constant(value as i64)).ok_or_else(error)
    }

    fn named(&mut self) -> Result<Term> {
        let start = self.cursor.position;
        let is_quoted = self.cursor.peek() == b'"';
        let name = self
            .cursor
            .name()
            .map_err(|error| if is_quoted { error } else { self.cursor.expected("an expression") })?;
        if !is_quoted && *name == *b"." {
            return Ok(self.scope.node(Node::SectionOffset(self.scope.here)));
        } else if !is_quoted && self.cursor.eat_here(b"(") {
            return self.call(&name, start);
        }
        let symbol = self.scope.intern(&name, self.cursor.span(start, self.cursor.position));
        self.symbol(symbol)
    }

    fn symbol(&mut self, symbol: SymbolId) -> Result<Term> {
        let start = self.cursor.position;
        while self.cursor.eat_here(b"@") {
            self.cursor.word_bytes();
        }
        if self.cursor.position > start {
            let specifier = lossy(&self.cursor.text[start..self.cursor.position]);
            let error = || Diagnostic::at(self.cursor.span_from(start), format!("unknown relocation `{specifier}`"));
            let kind = RelocationKind::specified(&specifier).ok_or_else(error)?;
            return Ok(self.scope.node(Node::Symbol(symbol, Some(kind))));
        }
        if let Definition::Variable(Term::Constant(constant)) = self.scope[symbol].definition {
            return Ok(Term::Constant(constant));
        }
        self.scope[symbol].is_awaited = true;
        let term = self.scope.node(Node::Symbol(symbol, None));
        let is_variable = matches!(self.scope[symbol].definition, Definition::Variable(_));
        let value = is_variable.then(|| self.scope.evaluate(term).ok()).flatten();
        Ok(value.filter(|value| value.is_plain()).map_or(term, |value| Term::Constant(value.constant)))
    }

    /// Reads the arguments of a function that compilers use for a kernel's resources.
    fn call(&mut self, name: &[u8], start: usize) -> Result<Term> {
        let mut arguments = vec![self.binary(0)?];
        while self.cursor.eat(b',') {
            arguments.push(self.binary(0)?);
        }
        self.cursor.expect(b')')?;
        let operator = match (name, arguments.len()) {
            (b"max", _) => Operator::Max,
            (b"min", _) => Operator::Min,
            (b"or", _) => Operator::Or,
            (b"alignto", 2) => Operator::AlignTo,
            (b"totalnumvgprs", 2) => Operator::TotalVgprs,
            (b"extrasgprs", 3) => return self.extra_sgprs(&arguments),
            _ => {
                let message = format!("there is no function `{}` of {} arguments", lossy(name), arguments.len());
                return Err(Diagnostic::at(self.cursor.span_from(start), message));
            }
        };
        arguments[1..].iter().try_fold(arguments[0], |left, &right| self.join(operator, left, right))
    }

    fn extra_sgprs(&mut self, uses: &[Term]) -> Result<Term> {
        let mut flags = Term::Constant(0);
        for (&used, flag) in uses.iter().zip([1, 2, 4]) {
            let used = self.join(Operator::Unequal, used, Term::Constant(0))?;
            let used = self.join(Operator::And, used, Term::Constant(flag))?;
            flags = self.join(Operator::Or, flags, used)?;
        }
        self.join(Operator::ExtraSgprs, flags, Term::Constant(0))
    }
}

#[inline]
fn integer(digits: &[u8], radix: u32) -> Option<u64> {
    let append = |value: u64, &digit: &u8| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    };
    digits.iter().try_fold(0, append).filter(|_| !digits.is_empty())
}
