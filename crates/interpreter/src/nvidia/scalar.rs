//! The common intrinsics that only compute, with a meaning that owes nothing to the table's PTX or to the machine.

use smallvec::SmallVec;
use warpsmith_base::float::Format;
use warpsmith_ir::{MemoryKind, Rounding, mask};

use crate::choices::Choices;
use crate::float::extreme;
use crate::memory::kind_at;
use crate::{Call, Datum, Word};

#[derive(Clone, Copy)]
pub struct Scalar {
    kind: Kind,
    rounding: Rounding,
    flushes: bool,
    clamp: Option<Clamp>,
}

#[derive(Clone, Copy)]
enum Kind {
    Add,
    Mul,
    Div,
    Fma,
    Reciprocal,
    Sqrt,
    Abs,
    Extreme {
        greatest: bool,
    },
    Whole,
    Same,
    /// Each operand to this format. Of a pair, the first lands in the upper half.
    Narrow(Format),
    ToInteger {
        signed: bool,
    },
    FromInteger {
        signed: bool,
    },
    HighProduct {
        signed: bool,
    },
    Product24 {
        signed: bool,
    },
    Distance {
        signed: bool,
    },
    Permute,
    Half {
        upper: bool,
    },
    Join,
    IsIn(MemoryKind),
}

#[derive(Clone, Copy)]
enum Clamp {
    Unit,
    Relu,
}

impl Scalar {
    /// By the parts of an intrinsic's name. A modifier that is not known here leaves the call to the machine.
    pub fn named(parts: &[&str]) -> Option<Scalar> {
        let mut scalar = Scalar { kind: Kind::Same, rounding: Rounding::NearestEven, flushes: false, clamp: None };
        let mut stem = Vec::new();
        for &part in parts {
            match part {
                "rn" => {}
                "rz" => scalar.rounding = Rounding::Zero,
                "rm" => scalar.rounding = Rounding::Down,
                "rp" => scalar.rounding = Rounding::Up,
                "ftz" => scalar.flushes = true,
                "sat" => scalar.clamp = Some(Clamp::Unit),
                "relu" => scalar.clamp = Some(Clamp::Relu),
                _ => stem.push(part),
            }
        }
        let whole = |rounding| Some(Scalar { kind: Kind::Whole, rounding, ..scalar });
        scalar.kind = match stem[..] {
            ["add", "f" | "d"] => Kind::Add,
            ["mul", "f" | "d"] => Kind::Mul,
            ["div", "f" | "d"] => Kind::Div,
            ["fma", "f" | "d"] => Kind::Fma,
            ["rcp", "f" | "d"] => Kind::Reciprocal,
            ["sqrt", "f" | "d"] => Kind::Sqrt,
            ["fabs", "f32" | "f64"] => Kind::Abs,
            [name @ ("fmin" | "fmax"), "f" | "d"] => Kind::Extreme { greatest: name == "fmax" },
            ["floor", "f" | "d"] => return whole(Rounding::Down),
            ["ceil", "f" | "d"] => return whole(Rounding::Up),
            ["trunc", "f" | "d"] => return whole(Rounding::Zero),
            ["round", "f" | "d"] => return whole(Rounding::NearestEven),
            ["saturate", "f" | "d"] => return Some(Scalar { clamp: Some(Clamp::Unit), ..scalar }),
            ["d2f"] => Kind::Narrow(Format::F32),
            ["f2f16" | "ff2f16x2"] => Kind::Narrow(Format::F16),
            ["f2bf16" | "ff2bf16x2"] => Kind::Narrow(Format::BF16),
            ["f2i" | "f2ll" | "d2i" | "d2ll"] => Kind::ToInteger { signed: true },
            ["f2ui" | "f2ull" | "d2ui" | "d2ull"] => Kind::ToInteger { signed: false },
            ["i2f" | "ll2f" | "i2d" | "ll2d"] => Kind::FromInteger { signed: true },
            ["ui2f" | "ull2f" | "ui2d" | "ull2d"] => Kind::FromInteger { signed: false },
            ["mulhi", ty] => Kind::HighProduct { signed: !ty.starts_with('u') },
            ["mul24", ty] => Kind::Product24 { signed: !ty.starts_with('u') },
            ["sad", ty] => Kind::Distance { signed: !ty.starts_with('u') },
            ["prmt"] => Kind::Permute,
            ["d2i", half @ ("lo" | "hi")] => Kind::Half { upper: half == "hi" },
            ["lohi", "i2d"] => Kind::Join,
            ["isspacep", "global"] => Kind::IsIn(MemoryKind::Global),
            ["isspacep", "shared", "cluster"] => Kind::IsIn(MemoryKind::Shared),
            ["isspacep", "local"] => Kind::IsIn(MemoryKind::Stack),
            ["isspacep", "const"] => Kind::IsIn(MemoryKind::Constant),
            _ => return None,
        };
        Some(scalar)
    }

    /// `None` where only the machine knows: what integer a NaN becomes.
    pub fn evaluate(self, call: &Call<'_>, choices: &mut Choices) -> Option<Datum> {
        let first = call.arguments[0].ty;
        let input = |datum: &Datum| match datum.ty.float_format() {
            Some(Format::F32) if self.flushes => Format::F32.flush(datum.bits()),
            _ => datum.bits(),
        };
        let operands: [u64; 3] = std::array::from_fn(|at| call.arguments.get(at).map_or(0, input));
        let mut words = SmallVec::new();
        match (self.kind, first.float_format(), call.result.float_format()) {
            (Kind::Narrow(to), Some(from), _) => {
                let narrowed =
                    operands[..call.arguments.len()].iter().rev().map(|&x| from.convert(x, to, self.rounding));
                words.extend(narrowed.map(|x| Word::new(self.finish(to, x, choices))));
            }
            (Kind::ToInteger { .. }, Some(from), _) if from.is_nan(operands[0]) => return None,
            (_, Some(format), Some(_)) => {
                words.push(Word::new(self.finish(format, self.float(format, operands), choices)))
            }
            _ => words.push(Word::new(self.other(call, operands)? & mask(call.result.bits()))),
        }
        Some(Datum { ty: call.result, words }.spoiled(call.arguments.iter().find_map(Datum::flaw)))
    }

    fn float(self, format: Format, [a, b, c]: [u64; 3]) -> u64 {
        match self.kind {
            Kind::Add => format.add(a, b, self.rounding),
            Kind::Mul => format.mul(a, b, self.rounding),
            Kind::Div => format.div(a, b, self.rounding),
            Kind::Fma => format.fma(a, b, c, self.rounding),
            Kind::Reciprocal => format.div(format.one(), a, self.rounding),
            Kind::Sqrt => format.sqrt(a, self.rounding),
            Kind::Abs => format.abs(a),
            Kind::Extreme { greatest } => extreme(format, a, b, greatest),
            Kind::Whole => format.round_to_integral(a, self.rounding),
            _ => a,
        }
    }

    fn finish(self, format: Format, x: u64, choices: &mut Choices) -> u64 {
        let x = if self.flushes && format == Format::F32 { format.flush(x) } else { x };
        match self.clamp {
            Some(Clamp::Unit) if format.is_nan(x) => 0,
            Some(_) if format.is_negative(x) && !format.is_nan(x) => 0,
            Some(Clamp::Unit) => x.min(format.one()),
            _ => choices.nan(format, x),
        }
    }

    /// Those with an integer among their operands, or for their result.
    fn other(self, call: &Call<'_>, [a, b, c]: [u64; 3]) -> Option<u64> {
        let from = call.arguments[0].ty;
        let to = call.result;
        let number = |x: u64, bits: u32, signed: bool| -> i128 {
            if signed { warpsmith_ir::signed(x, bits).into() } else { (x & mask(bits)).into() }
        };
        let pair = |bits: u32, signed: bool| (number(a, bits, signed), number(b, bits, signed));
        let product = |(a, b): (i128, i128)| a.wrapping_mul(b);
        Some(match self.kind {
            Kind::ToInteger { signed: true } => from.float_format()?.to_signed(a, to.bits(), self.rounding) as u64,
            Kind::ToInteger { signed: false } => from.float_format()?.to_unsigned(a, to.bits(), self.rounding) as u64,
            Kind::FromInteger { signed } => {
                to.float_format()?.from_signed(number(a, from.bits(), signed), self.rounding)
            }
            Kind::HighProduct { signed } => (product(pair(from.bits(), signed)) >> from.bits()) as u64,
            Kind::Product24 { signed } => product(pair(24, signed)) as u64,
            Kind::Distance { signed } => {
                let (a, b) = pair(from.bits(), signed);
                (a.abs_diff(b) as u64).wrapping_add(c)
            }
            Kind::Permute => (0..4).fold(0, |whole, place| {
                let selector = c >> (4 * place);
                let byte = ((b << 32 | a) >> (8 * (selector & 7))) as u8;
                let byte = if selector & 8 != 0 { (byte.cast_signed() >> 7).cast_unsigned() } else { byte };
                whole | u64::from(byte) << (8 * place)
            }),
            Kind::Half { upper } => a >> if upper { 32 } else { 0 },
            Kind::Join => b << 32 | a,
            Kind::IsIn(space) => (kind_at(a) == space).into(),
            _ => return None,
        })
    }
}
