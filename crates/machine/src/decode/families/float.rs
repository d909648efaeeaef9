//! Floating-point arithmetic. Rounding to nearest in `f32` and `f64` uses the host's; the rest uses `base`'s.

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use super::{half, single};
use crate::arithmetic::fieldwise;
use crate::arithmetic::float::{Modes, OUTSIDE_NAN, add, extremum, fma, settled, with_payload};
use crate::arithmetic::single::is_tiny;
use crate::decode::build::{map1, map2, map3, per_lane};
use crate::decode::decoder::Decoder;
use crate::operand::{Destination, Slot};
use crate::program::{Double, Kind, Meaning, Operation};

impl Modes {
    fn decode(d: &mut Decoder<'_>) -> Result<(Type, Modes)> {
        let ty = d.ty()?;
        let Some(format @ (Format::F16 | Format::BF16 | Format::F32 | Format::F64)) = ty.format() else {
            return d.refuse();
        };
        Ok((ty, Modes { format, ftz: d.take("ftz"), sat: d.take("sat"), relu: d.take("relu") }))
    }

    /// An operation that applies `function` to each value, or to each half of a pair.
    fn each<const N: usize>(
        self,
        destination: Destination,
        sources: [Slot; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Operation {
        per_lane(destination, sources, move |values| {
            fieldwise(destination.slot.bits, self.format.bits(), values, |values| {
                self.output(function(values.map(|value| self.input(value))))
            })
        })
    }
}

pub fn arithmetic(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let accuracy = if matches!(name, "div" | "rcp" | "sqrt") { d.one_of(&["approx", "full"]) } else { None };
    let (ty, modes) = Modes::decode(d)?;
    let rounding = d.rounding().unwrap_or_default();
    if ty == Type::Float(Format::F32) && matches!(name, "add" | "sub" | "fma") && d.is_float() {
        return mixed_arithmetic(d, name, modes, rounding);
    }
    let masks_outside = name == "fma" && modes.format.bits() == 16 && d.take("oob");
    let (name, a, b) = match name {
        "rcp" => ("div", d.constant(modes.format.one(), ty.bits()), d.source(1, ty)?),
        "sqrt" => (name, d.source(1, ty)?, d.source(1, ty)?),
        _ => (if name == "mad" { "fma" } else { name }, d.source(1, ty)?, d.source(2, ty)?),
    };
    let c = if name == "fma" { d.source(3, ty)? } else { a };
    let destination = d.destination(ty.bits())?;
    let format = modes.format;
    let is_nearest = rounding == Rounding::NearestEven;
    let is_single = ty == Type::Float(Format::F32);
    let is_usual = is_nearest && modes.is_plain();
    let is_native = is_usual && matches!(ty, Type::Float(_));
    let operation = match (name, format) {
        _ if masks_outside => modes.each(destination, [a, b, c], move |operands| {
            let is_outside = operands[..2].iter().any(|factor| format.abs(*factor) == OUTSIDE_NAN.into());
            if is_outside { 0 } else { fma(format, operands, rounding) }
        }),
        _ if is_usual && let Some(vectorised) = half::arithmetic(name, format, destination, [a, b, c]) => vectorised,
        ("div", Format::F64) if accuracy.is_some() => upper_word_only(destination, b, |x| 1.0 / x),
        ("div", Format::F32) if accuracy.is_some() || (is_single && modes.ftz && is_nearest) => {
            single::quotient(destination, [a, b], modes.ftz, accuracy == Some("approx") && d.arg_count() == 3)
        }
        ("sqrt", Format::F32) if is_single && is_nearest => {
            single::unary(destination, a, modes.ftz, f32::sqrt).meaning((!modes.ftz).then_some(Meaning::SquareRoot))
        }
        (_, Format::F32) if is_native => native_single(name, destination, [a, b, c]),
        (_, Format::F64) if is_native => native_double(name, destination, [a, b, c]),
        ("add" | "sub" | "mul" | "fma", _) if is_single => {
            single::arithmetic(name, modes, rounding, destination, [a, b, c], d.constant(format.one(), 32))
        }
        ("add", _) => modes.each(destination, [a, b], move |[a, b]| add(format, a, b, rounding)),
        ("sub", _) => {
            modes.each(destination, [a, b], move |[a, b]| settled(format, format.sub(a, b, rounding), [b, a]))
        }
        ("mul", _) => {
            modes.each(destination, [a, b], move |[a, b]| settled(format, format.mul(a, b, rounding), [b, a]))
        }
        ("div", Format::F32) if modes.ftz => modes.each(destination, [a, b], move |[a, b]| {
            let quotient = format.div(a, b, rounding);
            // No quotient of two `f32` is so near the threshold that `f64` rounds it across.
            if is_tiny(format.to_f64(a) / format.to_f64(b), rounding) { quotient & format.sign_bit() } else { quotient }
        }),
        ("div", _) => {
            modes.each(destination, [a, b], move |[a, b]| settled(format, format.div(a, b, rounding), [a, b]))
        }
        ("fma", _) => modes.each(destination, [a, b, c], move |operands| fma(format, operands, rounding)),
        _ => modes.each(destination, [a], move |[a]| settled(format, format.sqrt(a, rounding), [a])),
    };
    d.emit(operation);
    Ok(())
}

/// In `f32`, with 16-bit floats for all but the last operand.
fn mixed_arithmetic(d: &mut Decoder<'_>, name: &str, modes: Modes, rounding: Rounding) -> Result<()> {
    let narrow @ Type::Float(format) = d.ty()? else { return d.refuse() };
    let ty = Type::Float(Format::F32);
    let last = if name == "fma" { 3 } else { 2 };
    let mut sources = [d.source(last, ty)?; 3];
    for operand in 1..last {
        let wide = d.scratch(32);
        let widening = half::conversion(Format::F32, format, wide, d.source(operand, narrow)?);
        d.emit(widening.ok_or_else(|| d.refusal())?);
        sources[operand - 1] = wide.slot;
    }
    let one = d.constant(Format::F32.one(), 32);
    let destination = d.destination(32)?;
    d.emit(single::arithmetic(name, modes, rounding, destination, sources, one));
    Ok(())
}

fn native_single(name: &str, destination: Destination, [a, b, c]: [Slot; 3]) -> Operation {
    match name {
        "add" => Kind::AddFloat.of(destination, [a, b]),
        "sub" => Kind::SubtractFloat.of(destination, [a, b]),
        "mul" => Kind::MultiplyFloat.of(destination, [a, b]),
        "div" => map2(destination, [a, b], |a: f32, b: f32| a / b).meaning(Meaning::DivideFloat),
        _ => Kind::MultiplyAddFloat.of(destination, [a, b, c]),
    }
}

fn native_double(name: &str, destination: Destination, [a, b, c]: [Slot; 3]) -> Operation {
    let (meaning, operation) = match name {
        "add" => (Double::Add, map2(destination, [a, b], |a: f64, b: f64| with_payload(a + b, [b, a]))),
        "sub" => (Double::Subtract, map2(destination, [a, b], |a: f64, b: f64| with_payload(a - b, [b, a]))),
        "mul" => (Double::Multiply, map2(destination, [a, b], |a: f64, b: f64| with_payload(a * b, [b, a]))),
        "div" => (Double::Divide, map2(destination, [a, b], |a: f64, b: f64| with_payload(a / b, [a, b]))),
        "fma" => (
            Double::MultiplyAdd,
            map3(destination, [a, b, c], |a: f64, b: f64, c: f64| with_payload(a.mul_add(b, c), [b, c, a])),
        ),
        _ => (Double::SquareRoot, map1(destination, [a], |a: f64| with_payload(a.sqrt(), [a]))),
    };
    operation.meaning(Meaning::Double(meaning))
}

/// `rcp` and `rsqrt` with `.approx.ftz.f64` read and write only the upper 32 bits.
fn upper_word_only(destination: Destination, a: Slot, function: fn(f64) -> f64) -> Operation {
    const UPPER: u64 = 0xffff_ffff_0000_0000;
    per_lane(destination, [a], move |[a]| match function(f64::from_bits(Format::F64.flush(a & UPPER))) {
        result if result.is_nan() => 0x7fff_ffff_0000_0000,
        result => Format::F64.flush(result.to_bits()) & UPPER,
    })
}

/// These give the nearest value, which is within the error that the ISA allows, but not always a GPU's last bits.
pub fn approximate(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.require(&["approx"])?;
    let (ty, modes) = Modes::decode(d)?;
    let (destination, [a]) = d.operands(ty)?;
    let format = modes.format;
    let function: fn(f64) -> f64 = match name {
        "rsqrt" => |x| with_payload(1.0 / x.sqrt(), [x]),
        "sin" => libm::sin,
        "cos" => libm::cos,
        "lg2" => libm::log2,
        "ex2" => libm::exp2,
        _ => libm::tanh,
    };
    d.emit(match format {
        Format::F64 if modes.ftz => upper_word_only(destination, a, function),
        Format::F32 if name == "rsqrt" => {
            single::unary(destination, a, modes.ftz, |a| (1.0 / f64::from(a).sqrt()) as f32)
        }
        Format::F32 if name == "ex2" => single::unary(destination, a, modes.ftz, libm::exp2f),
        Format::F32 => single::unary(destination, a, modes.ftz, move |a| function(a.into()) as f32),
        _ => modes.each(destination, [a], move |[a]| format.from_f64(function(format.to_f64(a)))),
    });
    Ok(())
}

pub fn extreme(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (ty, modes) = Modes::decode(d)?;
    let is_max = name == "max";
    let spreads = d.take("NaN");
    let xor_sign = d.take("xorsign");
    let abs = d.take("abs");
    let format = modes.format;
    let (destination, [a, b]) = d.operands(ty)?;
    let c = if d.arg_count() > 3 { d.source(3, ty)? } else { b };
    d.emit(if ty == Type::Float(Format::F32) && modes.is_plain() && !(spreads || abs) && c == b {
        let key = |x: f32| x.to_bits() as i32 ^ (x.to_bits() as i32 >> 31 & i32::MAX);
        map2(
            destination,
            [a, b],
            move |a: f32, b: f32| if b.is_nan() | !a.is_nan() & ((key(a) > key(b)) == is_max) { a } else { b },
        )
        .meaning(Meaning::ExtremeFloat { is_max })
    } else {
        modes.each(destination, [a, b, c], move |operands| {
            let [a, b, c] = operands.map(|x| if abs { format.abs(x) } else { x });
            let chosen = extremum(format, [extremum(format, [a, b], is_max, spreads), c], is_max, spreads);
            if xor_sign { chosen | (operands[0] ^ operands[1]) & format.sign_bit() } else { chosen }
        })
    });
    Ok(())
}

pub fn sign(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (ty, modes) = Modes::decode(d)?;
    let (destination, [a]) = d.operands(ty)?;
    let format = modes.format;
    let negates = name == "neg";
    d.emit(match ty {
        Type::Float(Format::F32) if modes.is_plain() => {
            map1(destination, [a], move |a: f32| if negates { -a } else { a.abs() }).meaning(if negates {
                Meaning::NegateFloat
            } else {
                Meaning::AbsoluteFloat
            })
        }
        Type::Float(Format::F64) => {
            map1(destination, [a], move |a: f64| with_payload(if negates { -a } else { a.abs() }, [a]))
                .meaning(Meaning::Double(if negates { Double::Negate } else { Double::Absolute }))
        }
        _ => modes.each(destination, [a], move |[a]| if negates { format.neg(a) } else { format.abs(a) }),
    });
    Ok(())
}

pub fn copy_sign(d: &mut Decoder<'_>) -> Result<()> {
    let ty @ Type::Float(format) = d.ty()? else { return d.refuse() };
    let (destination, sources) = d.operands(ty)?;
    d.emit(per_lane(destination, sources, move |[sign, value]| sign & format.sign_bit() | format.abs(value)));
    Ok(())
}
