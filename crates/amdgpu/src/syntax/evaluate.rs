//! The value of an expression, as far as it can be known before linking.

use warpsmith_base::{Diagnostic, Result};

use super::expression::{Node, Operator};
use super::{Definition, Scope, SectionOffset, SymbolId, Term};
use crate::object::RelocationKind;

/// How many symbols and operators may lie between an expression and its value.
const LONGEST_CHAIN: u32 = 1000;

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Symbol(SymbolId),
    SectionOffset(SectionOffset),
}

/// `plus - minus + constant`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub constant: i64,
    pub plus: Option<Base>,
    pub minus: Option<SectionOffset>,
    pub specifier: Option<RelocationKind>,
    /// Whether a label went into it. An instruction holds such a value as a literal, however small it is.
    has_labels: bool,
}

impl Value {
    pub fn is_absolute(self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    pub(super) fn is_plain(self) -> bool {
        self.is_absolute() && !self.has_labels
    }

    fn of(base: Base) -> Value {
        Value { plus: Some(base), has_labels: true, ..Value::default() }
    }
}

impl Scope {
    pub fn evaluate(&mut self, term: Term) -> Result<Value> {
        self.value(term, 0)
    }

    pub fn absolute(&mut self, term: Term) -> Result<i64> {
        let value = self.evaluate(term)?;
        if value.is_absolute() { Ok(value.constant) } else { Err(self.not_a_number(value)) }
    }

    /// Where `base` lies, if that is in one of this source's sections.
    pub fn place_of(&self, base: Base) -> Option<SectionOffset> {
        let symbol = match base {
            Base::SectionOffset(place) => return Some(place),
            Base::Symbol(symbol) => symbol,
        };
        match self[symbol].definition {
            Definition::Label(place) => Some(place),
            Definition::Section(section) => Some(SectionOffset { section, offset: 0 }),
            Definition::Variable(_) => self[symbol].place,
            Definition::Undefined | Definition::Common { .. } => None,
        }
    }

    #[cold]
    fn not_a_number(&self, value: Value) -> Diagnostic {
        match value.plus {
            Some(Base::Symbol(symbol)) if self[symbol].definition == Definition::Undefined => {
                Diagnostic::new(format!("`{}` is not defined", self[symbol].shown()))
            }
            _ => Diagnostic::new("expected a number, found an address"),
        }
    }

    fn value(&mut self, term: Term, depth: u32) -> Result<Value> {
        let node = match term {
            Term::Constant(constant) => return Ok(Value { constant, ..Value::default() }),
            Term::Node(_) if depth > LONGEST_CHAIN => {
                let message = format!("a symbol is defined in terms of itself, or through over {LONGEST_CHAIN} steps");
                return Err(Diagnostic::new(message));
            }
            Term::Node(node) => self.nodes[node as usize],
        };
        match node {
            Node::SectionOffset(place) => Ok(Value::of(Base::SectionOffset(place))),
            Node::Symbol(symbol, None) => self.symbol_value(symbol, depth),
            Node::Symbol(symbol, specifier) => Ok(Value { specifier, ..self.symbol_value(symbol, depth)? }),
            Node::Binary(operator, left, right) => {
                let (left, right) = (self.value(left, depth + 1)?, self.value(right, depth + 1)?);
                self.combine(operator, left, right)
            }
        }
    }

    /// What a symbol stands for. An address that the linker can see under the symbol's own name keeps that name.
    fn symbol_value(&mut self, symbol: SymbolId, depth: u32) -> Result<Value> {
        let Definition::Variable(term) = self[symbol].definition else { return Ok(Value::of(Base::Symbol(symbol))) };
        let value = self[symbol].known.map_or_else(|| self.value(term, depth + 1), Ok)?;
        let base = value.plus.and_then(|base| self.place_of(base));
        let is_placed = base.is_some();
        if matches!(term, Term::Node(_)) && (is_placed || value.plus.is_none()) {
            let place = base.map(|base| base.moved(value.constant));
            (self[symbol].known, self[symbol].place) = (Some(value), place.filter(|_| value.minus.is_none()));
        }
        let is_exported = self[symbol].is_exported();
        Ok(if is_exported && is_placed && value.minus.is_none() { Value::of(Base::Symbol(symbol)) } else { value })
    }

    fn combine(&mut self, operator: Operator, left: Value, right: Value) -> Result<Value> {
        let has_labels = left.has_labels || right.has_labels;
        let constant = operator.apply(left.constant, right.constant, self.target);
        let constant = constant.ok_or_else(|| Diagnostic::new("division by zero"))?;
        let specifier = left.specifier.or(right.specifier);
        let (plus, minus) = match operator {
            _ if left.is_absolute() && right.is_absolute() => (None, None),
            Operator::Add | Operator::Subtract if right.is_absolute() => (left.plus, left.minus),
            Operator::Add if left.plus.and(right.plus).is_none() && left.minus.and(right.minus).is_none() => {
                (left.plus.or(right.plus), left.minus.or(right.minus))
            }
            Operator::Subtract if left.minus.is_none() && right.minus.is_none() => {
                let place = right.plus.and_then(|base| self.place_of(base));
                (left.plus, Some(place.ok_or_else(|| self.not_a_number(right))?))
            }
            _ => return Err(self.not_a_number(if left.is_absolute() { right } else { left })),
        };
        let value = Value { constant, plus, minus, specifier, has_labels };
        // The distance between two places in one section is a number.
        Ok(match (plus.and_then(|base| self.place_of(base)), minus) {
            (Some(end), Some(start)) if end.section == start.section && specifier.is_none() => {
                let constant = constant.wrapping_add(end.offset.wrapping_sub(start.offset) as i64);
                Value { constant, has_labels, ..Value::default() }
            }
            _ => value,
        })
    }
}
