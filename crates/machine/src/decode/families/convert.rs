//! `cvt`, but for stochastic rounding and the formats that are no ordinary floats.

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type::{self, Float, FloatPair, Signed, Unsigned};

use super::moves::extend;
use super::{U32, half, narrow};
use crate::arithmetic::float::Modes;
use crate::arithmetic::single::{is_tiny, saturated};
use crate::arithmetic::{number, saturate};
use crate::decode::build::{copy, map1, per_lane};
use crate::decode::decoder::Decoder;
use crate::operand::{Destination, Slot};
use crate::program::{Meaning, Operation};

pub fn convert(d: &mut Decoder<'_>) -> Result<()> {
    if d.take("pack") {
        return pack(d);
    }
    if let Some(outcome) = narrow::convert(d) {
        return outcome;
    }
    let to = d.ty()?;
    let from = d.ty()?;
    if [to, from].iter().any(|ty| !(8..=64).contains(&ty.bits()) || (!ty.is_integer() && ty.format().is_none())) {
        return d.refuse();
    }
    let result = d.arg(0)?;
    let value = d.arg(1)?;
    let source = d.read_low(value, from)?;
    let destination = d.write_whole(result, to.bits())?;
    let operation = match (to, from) {
        _ if to.is_integer() && from.is_integer() => between_integers(destination, source, to, from, d.take("sat")),
        (Float(format), _) if from.is_integer() => from_integer(d, destination, source, format, from),
        (_, Float(format)) if to.is_integer() => to_integer(d, destination, source, to, format)?,
        _ => between_floats(d, destination, source, to, from)?,
    };
    d.emit(operation);
    Ok(())
}

fn between_integers(destination: Destination, source: Slot, to: Type, from: Type, saturates: bool) -> Operation {
    if saturates {
        per_lane(destination, [source], move |[a]| saturate(to, number(from, a)) as u64)
    } else if to.bits() <= from.bits() {
        extend(destination, source.with_bits(to.bits()), to.is_signed())
    } else if destination.slot.bits == to.bits() {
        extend(destination, source, from.is_signed())
    } else {
        per_lane(destination, [source], move |[a]| number(to, number(from, a) as u64) as u64)
    }
}

fn from_integer(d: &mut Decoder<'_>, destination: Destination, source: Slot, format: Format, from: Type) -> Operation {
    let rounding = d.rounding().unwrap_or_default();
    let modes = Modes { ftz: d.take("ftz"), sat: d.take("sat"), ..Modes::plain(format) };
    let is_native = rounding == Rounding::NearestEven && !modes.sat && destination.slot.bits == format.bits();
    let meaning = Meaning::ToFloat { is_signed: from.is_signed() };
    match (format, from) {
        (Format::F32, Signed(32)) if is_native => map1(destination, [source], |a: i32| a as f32).meaning(meaning),
        (Format::F32, Unsigned(32)) if is_native => map1(destination, [source], |a: u32| a as f32).meaning(meaning),
        (Format::F64, Signed(32)) if is_native => map1(destination, [source], |a: i32| f64::from(a)),
        _ => per_lane(destination, [source], move |[a]| modes.output(format.from_signed(number(from, a), rounding))),
    }
}

fn to_integer(
    d: &mut Decoder<'_>,
    destination: Destination,
    source: Slot,
    to: Type,
    format: Format,
) -> Result<Operation> {
    let Some(rounding) = d.integer_rounding() else { return d.refuse() };
    // It saturates whether or not it says so.
    let modes = Modes { ftz: d.take("ftz"), ..Modes::plain(format) };
    d.take("sat");
    let is_native = format == Format::F32 && to == Signed(32) && !modes.ftz && destination.slot.bits == 32;
    let nan = if format == Format::F64 || to.bits() == 64 { number(to, 1 << (to.bits() - 1)) as u64 } else { 0 };
    let operation = match rounding {
        Rounding::Zero if is_native => map1(destination, [source], |a: f32| a as i32),
        Rounding::NearestEven if is_native => map1(destination, [source], |a: f32| a.round_ties_even() as i32),
        _ => per_lane(destination, [source], move |[a]| match to.is_signed() {
            _ if format.is_nan(a) => nan,
            true => format.to_signed(modes.input(a), to.bits(), rounding) as u64,
            false => format.to_unsigned(modes.input(a), to.bits(), rounding) as u64,
        }),
    };
    Ok(operation.meaning(is_native.then_some(Meaning::ToSigned(rounding))))
}

/// A conversion of one float to another format, or to a whole number in its own.
#[derive(Clone, Copy)]
struct Conversion {
    from: Modes,
    to: Modes,
    rounding: Rounding,
    to_whole: bool,
    satfinite: bool,
}

impl Conversion {
    fn decode(d: &mut Decoder<'_>, to: Format, from: Format) -> Conversion {
        // Flushing is about single precision alone, and ptxas leaves it out on the way to `f16`.
        let ftz = d.take("ftz");
        let whole = d.integer_rounding();
        let rounding = whole.or_else(|| d.take("rna").then_some(Rounding::NearestAway)).or_else(|| d.rounding());
        Conversion {
            from: Modes { ftz: ftz && from == Format::F32 && to != Format::F16, ..Modes::plain(from) },
            to: Modes { format: to, ftz: ftz && to == Format::F32, sat: d.take("sat"), relu: d.take("relu") },
            rounding: rounding.unwrap_or_default(),
            to_whole: whole.is_some(),
            satfinite: d.take("satfinite"),
        }
    }

    fn apply(self, a: u64) -> u64 {
        let from = self.from.format;
        let to = self.to.format;
        if from.is_nan(a) && self.rounding == Rounding::NearestAway {
            // ptxas does this with integer instructions, which cut off the low bits of a NaN and treat it as an overflow.
            return (a >> 13).wrapping_sub(self.satfinite.into()) << 13;
        }
        if from.is_nan(a) && to.has_only_numbers() {
            return to.largest();
        }
        let a = if self.from.ftz { self.from.output(a) } else { a };
        let whole = if self.to_whole { from.round_to_integral(a, self.rounding) } else { a };
        let mut result = from.convert(whole, to, self.rounding);
        if self.to.ftz && is_tiny(from.to_f64(a), self.rounding) && !self.to_whole {
            result &= to.sign_bit();
        }
        if self.satfinite && !from.is_nan(a) && !to.is_finite(result) {
            result = result & to.sign_bit() | to.largest();
        }
        self.to.output(result) << if to == Format::TF32 { 13 } else { 0 }
    }

    fn native(self, destination: Destination, source: Slot) -> Option<Operation> {
        let Conversion { from, to, rounding, to_whole, satfinite } = self;
        if from.ftz || to.ftz || to.relu || satfinite || destination.slot.rows() != to.format.bits().div_ceil(32) {
            return None;
        }
        let whole = |round: Rounding| to_whole && rounding == round;
        Some(match (to.format, from.format) {
            (Format::F32, Format::F32) if to.sat && !to_whole => {
                map1(destination, [source], saturated).meaning(Meaning::Saturate)
            }
            _ if to.sat => return None,
            (Format::F32, Format::F32) if !to_whole => copy(destination, source),
            (Format::F32, Format::F32) if whole(Rounding::NearestEven) => {
                map1(destination, [source], f32::round_ties_even).meaning(Meaning::ToWhole(rounding))
            }
            (Format::F32, Format::F32) if whole(Rounding::Zero) => {
                map1(destination, [source], f32::trunc).meaning(Meaning::ToWhole(rounding))
            }
            (Format::F32, Format::F32) if whole(Rounding::Down) => {
                map1(destination, [source], f32::floor).meaning(Meaning::ToWhole(rounding))
            }
            (Format::F32, Format::F32) if whole(Rounding::Up) => {
                map1(destination, [source], f32::ceil).meaning(Meaning::ToWhole(rounding))
            }
            _ if to_whole || rounding != Rounding::NearestEven || destination.slot.bits != to.format.bits() => {
                return None;
            }
            (Format::F64, Format::F32) => map1(destination, [source], |a: f32| f64::from(a)),
            (Format::F32, Format::F64) => map1(destination, [source], |a: f64| a as f32),
            _ => half::conversion(to.format, from.format, destination, source)?,
        })
    }
}

fn between_floats(
    d: &mut Decoder<'_>,
    destination: Destination,
    source: Slot,
    to: Type,
    from: Type,
) -> Result<Operation> {
    let (Some(to_format), Some(from_format)) = (to.format(), from.format()) else { return d.refuse() };
    let conversion = Conversion::decode(d, to_format, from_format);
    let width = Float(to_format).bits();
    let pair = move |high, low| conversion.apply(high) << width | conversion.apply(low);
    Ok(match (to, from) {
        _ if from_format == Format::TF32 || from == FloatPair(Format::F32) => return d.refuse(),
        (Float(_), Float(_)) => conversion
            .native(destination, source)
            .unwrap_or_else(|| per_lane(destination, [source], move |[a]| conversion.apply(a))),
        (FloatPair(_), Float(Format::F32)) => {
            let sources = [source, d.source(2, from)?];
            let Conversion { from, to, rounding, satfinite, .. } = conversion;
            let is_usual = rounding == Rounding::NearestEven && !(satfinite || from.ftz) && to.is_plain();
            let native = is_usual.then(|| half::pair(to_format, destination, sources)).flatten();
            native.unwrap_or_else(|| per_lane(destination, sources, move |[high, low]| pair(high, low)))
        }
        (FloatPair(_), FloatPair(_)) => {
            let half = Float(from_format).bits();
            per_lane(destination, [source], move |[both]| pair(both >> half, both & ((1 << half) - 1)))
        }
        _ => return d.refuse(),
    })
}

fn pack(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["sat"])?;
    let to @ (Signed(..=16) | Unsigned(..=16)) = d.ty()? else { return d.refuse() };
    let from @ Signed(32) = d.ty()? else { return d.refuse() };
    let (destination, [a, b]) = d.operands(from)?;
    let rest = if d.take("b32") { d.source(3, U32)? } else { d.constant(0, 32) };
    let width = to.bits();
    let field = move |value: u64| saturate(to, number(from, value)) as u64 & ((1 << width) - 1);
    d.emit(per_lane(destination, [a, b, rest], move |[a, b, rest]| (rest << width | field(a)) << width | field(b)));
    Ok(())
}
