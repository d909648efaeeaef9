//! Floating-point arithmetic. Rounding to nearest in `f32` and `f64` uses the host's; the rest uses `base`'s.

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use super::{fieldwise, half, single};
use crate::common::Kind;
use crate::decode::Decoder;
use crate::lanes::{map1, map2, map3, per_lane};
use crate::step::Step;
use crate::warp::{Slot, Target};

/// The one NaN that a GPU makes in any format but `f64`.
pub const fn canonical_nan(format: Format) -> u64 {
    format.sign_bit() - 1
}

/// What an invalid operation gives in `f64`.
const INVALID: u64 = 0xfff8_0000_0000_0000;

/// A format, and what happens to values on their way into and out of an operation in it.
#[derive(Clone, Copy)]
pub struct Modes {
    pub format: Format,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
}

impl Modes {
    pub fn plain(format: Format) -> Modes {
        Modes { format, ftz: false, sat: false, relu: false }
    }

    fn decode(d: &mut Decoder<'_>) -> Result<(Type, Modes)> {
        let ty = d.ty()?;
        let Some(format @ (Format::F16 | Format::BF16 | Format::F32 | Format::F64)) = ty.format() else {
            return d.refuse();
        };
        Ok((ty, Modes { format, ftz: d.take("ftz"), sat: d.take("sat"), relu: d.take("relu") }))
    }

    pub fn is_plain(self) -> bool {
        !(self.ftz || self.sat || self.relu)
    }

    #[inline]
    pub fn input(self, a: u64) -> u64 {
        if self.ftz { self.format.flush(a) } else { a }
    }

    #[inline]
    pub fn output(self, a: u64) -> u64 {
        let format = self.format;
        match (format.is_nan(a), format.is_negative(a)) {
            (true, _) if self.sat => 0,
            (true, _) if format != Format::F64 => canonical_nan(format),
            (false, true) if self.sat || self.relu => 0,
            _ if self.sat => self.input(a).min(format.one()),
            _ => self.input(a),
        }
    }

    /// A step that applies `function` to each value, or to each half of a pair.
    fn each<const N: usize>(
        self,
        target: Target,
        sources: [Slot; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Step {
        per_lane(target, sources, move |values| {
            fieldwise(target.slot.bits, self.format.bits(), values, |values| {
                self.output(function(values.map(|value| self.input(value))))
            })
        })
    }
}

/// In `f64`, a NaN result is the first NaN among `operands`, made quiet.
#[inline(always)]
pub fn with_payload<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = INVALID;
    for operand in operands.into_iter().rev() {
        nan = if operand.is_nan() { operand.to_bits() | 1 << 51 } else { nan };
    }
    if result.is_nan() { f64::from_bits(nan) } else { result }
}

/// The same for raw bits. Other formats have only one NaN, and are left alone.
#[inline]
fn settled<const N: usize>(format: Format, result: u64, operands: [u64; N]) -> u64 {
    if format == Format::F64 {
        with_payload(f64::from_bits(result), operands.map(f64::from_bits)).to_bits()
    } else {
        result
    }
}

pub fn add(format: Format, a: u64, b: u64, rounding: Rounding) -> u64 {
    settled(format, format.add(a, b, rounding), [b, a])
}

pub fn fma(format: Format, [a, b, c]: [u64; 3], rounding: Rounding) -> u64 {
    settled(format, format.fma(a, b, c, rounding), [b, c, a])
}

pub fn arithmetic(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let accuracy = if matches!(name, "div" | "rcp" | "sqrt") { d.one_of(&["approx", "full"]) } else { None };
    let ((ty, modes), rounding) = (Modes::decode(d)?, d.rounding().unwrap_or_default());
    let (name, a, b) = match name {
        "rcp" => ("div", d.constant(modes.format.one(), ty.bits()), d.source(1, ty)?),
        "sqrt" => (name, d.source(1, ty)?, d.source(1, ty)?),
        _ => (if name == "mad" { "fma" } else { name }, d.source(1, ty)?, d.source(2, ty)?),
    };
    let c = if name == "fma" { d.source(3, ty)? } else { a };
    let (target, format) = (d.target(ty.bits())?, modes.format);
    let (is_nearest, is_single) = (rounding == Rounding::NearestEven, ty == Type::Float(Format::F32));
    let is_usual = is_nearest && modes.is_plain();
    let is_native = is_usual && matches!(ty, Type::Float(_));
    let step = match (name, format) {
        _ if is_usual && let Some(step) = half::arithmetic(name, format, target, [a, b, c]) => step,
        ("div", Format::F64) if accuracy.is_some() => upper_word_only(target, b, |x| 1.0 / x),
        ("div", Format::F32) if accuracy.is_some() || (is_single && modes.ftz && is_nearest) => {
            single::quotient(target, [a, b], modes.ftz, accuracy == Some("approx") && d.arg_count() == 3)
        }
        ("sqrt", Format::F32) if is_single && is_nearest => single::unary(target, a, modes.ftz, f32::sqrt),
        (_, Format::F32) if is_native => native_single(name, target, [a, b, c]),
        (_, Format::F64) if is_native => native_double(name, target, [a, b, c]),
        ("add" | "sub" | "mul" | "fma", _) if is_single => {
            single::arithmetic(name, modes, rounding, target, [a, b, c], d.constant(format.one(), 32))
        }
        ("add", _) => modes.each(target, [a, b], move |[a, b]| add(format, a, b, rounding)),
        ("sub", _) => modes.each(target, [a, b], move |[a, b]| settled(format, format.sub(a, b, rounding), [b, a])),
        ("mul", _) => modes.each(target, [a, b], move |[a, b]| settled(format, format.mul(a, b, rounding), [b, a])),
        ("div", Format::F32) if modes.ftz => modes.each(target, [a, b], move |[a, b]| {
            let quotient = format.div(a, b, rounding);
            // No quotient of two `f32` is so near the threshold that `f64` rounds it across.
            if single::is_tiny(format.to_f64(a) / format.to_f64(b), rounding) {
                quotient & format.sign_bit()
            } else {
                quotient
            }
        }),
        ("div", _) => modes.each(target, [a, b], move |[a, b]| settled(format, format.div(a, b, rounding), [a, b])),
        ("fma", _) => modes.each(target, [a, b, c], move |operands| fma(format, operands, rounding)),
        _ => modes.each(target, [a], move |[a]| settled(format, format.sqrt(a, rounding), [a])),
    };
    d.emit(step);
    Ok(())
}

fn native_single(name: &str, target: Target, [a, b, c]: [Slot; 3]) -> Step {
    match name {
        "add" => Kind::AddFloat.of(target, [a, b]),
        "sub" => Kind::SubtractFloat.of(target, [a, b]),
        "mul" => Kind::MultiplyFloat.of(target, [a, b]),
        "div" => map2(target, [a, b], |a: f32, b: f32| a / b),
        _ => Kind::MultiplyAddFloat.of(target, [a, b, c]),
    }
}

fn native_double(name: &str, target: Target, [a, b, c]: [Slot; 3]) -> Step {
    match name {
        "add" => map2(target, [a, b], |a: f64, b: f64| with_payload(a + b, [b, a])),
        "sub" => map2(target, [a, b], |a: f64, b: f64| with_payload(a - b, [b, a])),
        "mul" => map2(target, [a, b], |a: f64, b: f64| with_payload(a * b, [b, a])),
        "div" => map2(target, [a, b], |a: f64, b: f64| with_payload(a / b, [a, b])),
        "fma" => map3(target, [a, b, c], |a: f64, b: f64, c: f64| with_payload(a.mul_add(b, c), [b, c, a])),
        _ => map1(target, [a], |a: f64| with_payload(a.sqrt(), [a])),
    }
}

/// `rcp` and `rsqrt` with `.approx.ftz.f64` read and write only the upper 32 bits.
fn upper_word_only(target: Target, a: Slot, function: fn(f64) -> f64) -> Step {
    const UPPER: u64 = 0xffff_ffff_0000_0000;
    per_lane(target, [a], move |[a]| match function(f64::from_bits(Format::F64.flush(a & UPPER))) {
        result if result.is_nan() => 0x7fff_ffff_0000_0000,
        result => Format::F64.flush(result.to_bits()) & UPPER,
    })
}

/// These give the nearest value, which is within the error that the ISA allows, but not always a GPU's last bits.
pub fn approximate(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.require(&["approx"])?;
    let (ty, modes) = Modes::decode(d)?;
    let ((target, [a]), format) = (d.operands(ty)?, modes.format);
    let function: fn(f64) -> f64 = match name {
        "rsqrt" => |x| with_payload(1.0 / x.sqrt(), [x]),
        "sin" => libm::sin,
        "cos" => libm::cos,
        "lg2" => libm::log2,
        "ex2" => libm::exp2,
        _ => libm::tanh,
    };
    d.emit(match format {
        Format::F64 if modes.ftz => upper_word_only(target, a, function),
        Format::F32 if name == "rsqrt" => single::unary(target, a, modes.ftz, |a| (1.0 / f64::from(a).sqrt()) as f32),
        Format::F32 if name == "ex2" => single::unary(target, a, modes.ftz, libm::exp2f),
        Format::F32 => single::unary(target, a, modes.ftz, move |a| function(a.into()) as f32),
        _ => modes.each(target, [a], move |[a]| format.from_f64(function(format.to_f64(a)))),
    });
    Ok(())
}

/// The greater or the lesser, where -0 is below +0 and a NaN counts only if both are, or if it `spreads`.
#[inline]
pub fn extremum(format: Format, [a, b]: [u64; 2], is_max: bool, spreads: bool) -> u64 {
    let key = |x: u64| if format.is_negative(x) { !format.abs(x) as i64 } else { x as i64 };
    match (format.is_nan(a), format.is_nan(b)) {
        (false, false) if (key(a) > key(b)) == is_max => a,
        (false, false) => b,
        (false, true) if !spreads => a,
        (true, false) if !spreads => b,
        _ => settled(format, format.nan(), [b, a]),
    }
}

pub fn extreme(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ((ty, modes), is_max) = (Modes::decode(d)?, name == "max");
    let (spreads, xor_sign, abs, format) = (d.take("NaN"), d.take("xorsign"), d.take("abs"), modes.format);
    let (target, [a, b]) = d.operands(ty)?;
    let c = if d.arg_count() > 3 { d.source(3, ty)? } else { b };
    d.emit(if ty == Type::Float(Format::F32) && modes.is_plain() && !(spreads || abs) && c == b {
        let key = |x: f32| x.to_bits() as i32 ^ (x.to_bits() as i32 >> 31 & i32::MAX);
        map2(
            target,
            [a, b],
            move |a: f32, b: f32| if b.is_nan() | !a.is_nan() & ((key(a) > key(b)) == is_max) { a } else { b },
        )
    } else {
        modes.each(target, [a, b, c], move |operands| {
            let [a, b, c] = operands.map(|x| if abs { format.abs(x) } else { x });
            let chosen = extremum(format, [extremum(format, [a, b], is_max, spreads), c], is_max, spreads);
            if xor_sign { chosen | (operands[0] ^ operands[1]) & format.sign_bit() } else { chosen }
        })
    });
    Ok(())
}

pub fn sign(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (ty, modes) = Modes::decode(d)?;
    let ((target, [a]), format, negates) = (d.operands(ty)?, modes.format, name == "neg");
    d.emit(match ty {
        Type::Float(Format::F32) if modes.is_plain() => {
            map1(target, [a], move |a: f32| if negates { -a } else { a.abs() })
        }
        Type::Float(Format::F64) => {
            map1(target, [a], move |a: f64| with_payload(if negates { -a } else { a.abs() }, [a]))
        }
        _ => modes.each(target, [a], move |[a]| if negates { format.neg(a) } else { format.abs(a) }),
    });
    Ok(())
}

pub fn copy_sign(d: &mut Decoder<'_>) -> Result<()> {
    let ty @ Type::Float(format) = d.ty()? else { return d.refuse() };
    let (target, sources) = d.operands(ty)?;
    d.emit(per_lane(target, sources, move |[sign, value]| sign & format.sign_bit() | format.abs(value)));
    Ok(())
}
