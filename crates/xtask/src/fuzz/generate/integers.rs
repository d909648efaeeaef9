//! Integer arithmetic, on scalars and vectors alike.

use super::Writer;
use super::types::Type;

const PLAIN: [&str; 8] = ["add", "add", "sub", "mul", "and", "and", "or", "xor"];
const SHIFTS: [&str; 3] = ["shl", "lshr", "ashr"];

impl Writer {
    pub(super) fn integer(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth - 1);
        let kind = self.random.u8(..if ty.bits == 1 { 6 } else { 24 });
        if kind >= 18 {
            return (0..self.random.u8(1..4)).fold(a, |a, _| self.with_constant(ty, &a));
        }
        let b = self.operand(ty, depth);
        match kind {
            0..5 => value!(self, "{} {ty} {a}, {b}", self.pick(&PLAIN)),
            // One operand twice, as in `(a + b) - b`.
            5 => {
                let first = value!(self, "{} {ty} {a}, {b}", self.pick(&PLAIN));
                let [left, right] = [[&first, &b], [&a, &first], [&first, &a]][self.random.usize(..3)];
                value!(self, "{} {ty} {left}, {right}", self.pick(&PLAIN))
            }
            6 | 7 => {
                let amount = value!(self, "and {ty} {b}, {}", ty.number((1 << ty.bits.ilog2()) - 1));
                value!(self, "{} {ty} {a}, {amount}", self.pick(&SHIFTS))
            }
            8 => self.division(ty, &a, &b),
            9 | 10 => self.intrinsic(ty, &a, &b),
            11 | 12 => self.promised(ty, &a, &b),
            13 | 14 => self.guarded(ty, &a, &b),
            15 => {
                let amount = self.random.u32(1..ty.bits);
                let rest = if self.one_in(4) { self.random.u32(..ty.bits) } else { ty.bits - amount };
                let high = value!(self, "shl {ty} {a}, {}", ty.number(amount.into()));
                let low = value!(self, "lshr {ty} {}, {}", self.pick(&[&a, &b]), ty.number(rest.into()));
                value!(self, "{} {ty} {high}, {low}", self.pick(&["or", "xor", "add"]))
            }
            _ => {
                let via = ty.with_bits(self.pick(&[8, 16, 32, 32, 32, 64, 64, 64, 64, 128, 200]));
                let [a, b] = [a, b].map(|operand| self.converted(operand, ty, via));
                let result = value!(self, "{} {via} {a}, {b}", self.pick(&["add", "mul", "mul", "xor", "sub", "or"]));
                let amount = via.number(self.pick(&[0, via.bits / 2]).into());
                let shifted = value!(self, "{} {via} {result}, {amount}", self.pick(&SHIFTS));
                self.converted(shifted, via, ty)
            }
        }
    }

    fn with_constant(&mut self, ty: Type, a: &str) -> String {
        let number = self.number(ty.bits);
        let (op, number) = match self.random.u8(..8) {
            0..3 => (self.pick(&SHIFTS), number.rem_euclid(ty.bits.into())),
            3 if ty.bits <= 64 && ![ty.number(0), ty.number(-1)].contains(&ty.number(number)) => {
                (self.pick(&["udiv", "sdiv", "urem", "srem"]), number)
            }
            _ => (self.pick(&PLAIN), number),
        };
        value!(self, "{op} {ty} {a}, {}", ty.number(number))
    }

    /// By neither 0 nor -1. A quotient and its remainder often come together.
    fn division(&mut self, ty: Type, a: &str, b: &str) -> String {
        let next = value!(self, "add {ty} {b}, {}", ty.number(1));
        let tested = ty.with_bits(1);
        let is_safe = value!(self, "icmp ugt {ty} {next}, {}", ty.number(1));
        let divisor = value!(self, "select {tested} {is_safe}, {ty} {b}, {ty} {}", ty.number(5));
        let [first, second] =
            [(); 2].map(|()| value!(self, "{} {ty} {a}, {divisor}", self.pick(&["udiv", "sdiv", "urem", "srem"])));
        if self.random.bool() { first } else { value!(self, "xor {ty} {first}, {second}") }
    }

    fn intrinsic(&mut self, ty: Type, a: &str, b: &str) -> String {
        let names = "smin smax umin umax smin smax umin umax uadd.sat usub.sat sadd.sat ssub.sat abs ctlz cttz ctpop \
                     bitreverse bswap fshl fshr";
        let name = self.pick(&names.split_whitespace().collect::<Vec<_>>());
        let rest = match name {
            "bswap" if !ty.bits.is_multiple_of(16) => return value!(self, "freeze {ty} {a}"),
            "ctpop" | "bitreverse" | "bswap" => String::new(),
            "abs" | "ctlz" | "cttz" => ", i1 false".to_owned(),
            "fshl" | "fshr" => format!(", {ty} {b}, {ty} {}", self.operand(ty, 1)),
            _ => format!(", {ty} {b}"),
        };
        value!(self, "call {ty} @llvm.{name}.{}({ty} {a}{rest})", ty.suffix())
    }

    /// An operation with a flag, on operands that are cut down until it holds, and no further.
    fn promised(&mut self, ty: Type, a: &str, b: &str) -> String {
        let some = self.random.u32(1..ty.bits);
        let (flag, shift) = self.pick(&[("nsw", "ashr"), ("nuw", "lshr")]);
        let mut by =
            |op: &str, value: &str, amount: u32| value!(self, "{op} {ty} {value}, {}", ty.number(amount.into()));
        let (op, a, b) = match (some + ty.bits / 8) % 6 {
            0 => (format!("add {flag}"), by(shift, a, 1), by(shift, b, 1)),
            1 => ("sub nsw".to_owned(), by(shift, a, 1), by(shift, b, 1)),
            2 => (format!("mul {flag}"), by(shift, a, some), by(shift, b, ty.bits - some)),
            3 => (format!("shl {flag}"), by(shift, a, some), ty.number(some.into())),
            4 => (format!("{shift} exact"), by("shl", a, some), ty.number((some / 2).into())),
            _ => ("or disjoint".to_owned(), by("shl", a, some), by("lshr", b, ty.bits - some)),
        };
        value!(self, "{op} {ty} {a}, {b}")
    }

    /// An operation with a flag, whose poison is never chosen. Its twin without the flag may be.
    fn guarded(&mut self, ty: Type, a: &str, b: &str) -> String {
        let op = self.pick(&["add", "add", "sub", "mul"]);
        let sign = self.pick(&["s", "u"]);
        let tested = ty.with_bits(1);
        let flagged = value!(self, "{op} n{sign}w {ty} {a}, {b}");
        let name = format!("llvm.{sign}{op}.with.overflow.{}", ty.suffix());
        let pair = value!(self, "call {{ {ty}, {tested} }} @{name}({ty} {a}, {ty} {b})");
        let [twin, wraps] = [0, 1].map(|field| value!(self, "extractvalue {{ {ty}, {tested} }} {pair}, {field}"));
        self.scope.values.push((ty, twin.clone()));
        // The same is asked of both, so that what is learnt of one could be wrongly taken for the other.
        let wide = ty.with_bits(if ty.bits < 64 { 64 } else { 128 });
        let kind = self.random.u8(..3);
        let cond = self.pick(&["slt", "ult", "sge", "ugt"]);
        let [flagged, twin] = [flagged, twin].map(|value| match kind {
            0 => {
                let holds = value!(self, "icmp {cond} {ty} {value}, {a}");
                value!(self, "sext {tested} {holds} to {ty}")
            }
            1 if wide != ty => {
                let extended = value!(self, "{}ext {ty} {value} to {wide}", if sign == "s" { "s" } else { "z" });
                let high = value!(self, "lshr {wide} {extended}, {}", wide.number(3));
                value!(self, "trunc {wide} {high} to {ty}")
            }
            _ => value,
        });
        let otherwise = value!(self, "xor {ty} {twin}, {}", ty.number(1));
        value!(self, "select {tested} {wraps}, {ty} {otherwise}, {ty} {flagged}")
    }
}
