//! Numbers and constant expressions, which are C's, in 64 bits.

use warpsmith_base::{Diagnostic, Result};

use super::Parser;
use crate::Type;
use crate::lexer::Kind;
use crate::syntax::Constant::{self, Double, Signed, Single, Unsigned};

impl Parser<'_> {
    /// Whether the next token is a name, and not the one constant that looks like one.
    pub(super) fn at_name(&self) -> bool {
        self.token.kind == Kind::Word && !self.at("WARP_SZ")
    }

    /// A plain number that fits 32 bits.
    pub(super) fn count(&mut self) -> Result<u32> {
        let Some(Signed(value @ 0..=0xffff_ffff)) = literal(self.token.as_str()) else {
            return Err(self.expected("a whole number below 2^32"));
        };
        self.advance()?;
        Ok(value as u32)
    }

    pub(super) fn integer(&mut self) -> Result<i64> {
        let start = self.token.span;
        let value = self.expression()?;
        whole(value).ok_or_else(|| Diagnostic::at(start.to(self.previous), "expected a whole number"))
    }

    /// The `+8` or `-8` after a name, or 0.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.at("+") || self.at("-") { self.integer() } else { Ok(0) }
    }

    pub(super) fn expression(&mut self) -> Result<Constant> {
        let value = self.binary(1)?;
        if !self.eat("?")? {
            return Ok(value);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(if real(value) != 0.0 { then } else { otherwise })
    }

    fn binary(&mut self, weakest: u8) -> Result<Constant> {
        let mut left = self.unary()?;
        while precedence(self.token.text) >= weakest {
            let operator = self.advance()?;
            let right = self.nested(|parser| parser.binary(precedence(operator.text) + 1))?;
            left = apply(operator.as_str(), left, right).ok_or_else(|| {
                Diagnostic::at(operator.span, format!("`{}` has no value for these operands", operator.as_str()))
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        if let Some(value) = literal(self.token.as_str()) {
            return self.advance().map(|_| value);
        }
        if !matches!(self.token.text, b"(" | b"+" | b"-" | b"!" | b"~") {
            return Err(self.expected(if self.token.kind == Kind::Number { "a valid number" } else { "a value" }));
        }
        let mut operator = self.advance()?.as_str();
        if operator == "(" {
            if !self.at(".s64") && !self.at(".u64") {
                let value = self.nested(Self::expression)?;
                return self.expect(")").map(|()| value);
            }
            operator = self.advance()?.as_str();
            self.expect(")")?;
        }
        let value = self.nested(Self::unary)?;
        Ok(match (operator, value, whole(value)) {
            ("+", ..) => value,
            ("-", Single(bits), _) => Single(bits ^ 1 << 31),
            ("-", Double(value), _) => Double(-value),
            ("-", Unsigned(value), _) => Unsigned(value.wrapping_neg()),
            ("-", _, Some(value)) => Signed(value.wrapping_neg()),
            ("!", _, Some(value)) => Signed((value == 0).into()),
            ("~", _, Some(value)) => Unsigned(!value as u64),
            (".u64", _, Some(value)) => Unsigned(value as u64),
            (_, _, Some(value)) => Signed(value),
            (_, _, None) => return Err(Diagnostic::at(self.previous, format!("`{operator}` needs a whole number"))),
        })
    }
}

fn literal(text: &str) -> Option<Constant> {
    let (radix, digits) = match text.as_bytes() {
        b"WARP_SZ" => return Some(Signed(32)),
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Single);
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(f64::from_bits).map(Double);
        }
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0'..=b'9' | b'.', ..] if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Double),
        [b'0', ..] => (8, text),
        [b'1'..=b'9', ..] => (10, text),
        _ => return None,
    };
    let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
    Some(if digits.ends_with('U') || value > i64::MAX as u64 { Unsigned(value) } else { Signed(value as i64) })
}

fn whole(value: Constant) -> Option<i64> {
    matches!(value, Signed(_) | Unsigned(_)).then(|| value.bits_as(Type::Bits(64)) as i64)
}

fn real(value: Constant) -> f64 {
    match value {
        Signed(value) => value as f64,
        Unsigned(value) => value as f64,
        Single(bits) => f32::from_bits(bits).into(),
        Double(value) => value,
    }
}

/// 0 for what is no binary operator.
fn precedence(operator: &[u8]) -> u8 {
    match operator {
        b"||" => 1,
        b"&&" => 2,
        b"|" => 3,
        b"^" => 4,
        b"&" => 5,
        b"==" | b"!=" => 6,
        b"<" | b">" | b"<=" | b">=" => 7,
        b"<<" | b">>" => 8,
        b"+" | b"-" => 9,
        b"*" | b"/" | b"%" => 10,
        _ => 0,
    }
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Constant> {
    let holds = match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    };
    Some(Signed(holds.into()))
}

fn apply(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (Some(a), Some(b)) = (whole(left), whole(right)) else {
        let (a, b) = (real(left), real(right));
        return match operator {
            "+" => Some(Double(a + b)),
            "-" => Some(Double(a - b)),
            "*" => Some(Double(a * b)),
            "/" => Some(Double(a / b)),
            _ => compare(operator, a, b),
        };
    };
    let is_shift = matches!(operator, "<<" | ">>");
    let unsigned = operator == "%" || matches!(left, Unsigned(_)) || (matches!(right, Unsigned(_)) && !is_shift);
    let [a, b] = [a, b].map(|value| if unsigned { i128::from(value as u64) } else { i128::from(value) });
    let value = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a << (b as u32).min(64),
        ">>" => a >> (b as u32).min(64),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => return Some(Signed((a != 0 && b != 0).into())),
        "||" => return Some(Signed((a != 0 || b != 0).into())),
        _ => return compare(operator, a, b),
    };
    Some(if unsigned { Unsigned(value as u64) } else { Signed(value as i64) })
}
