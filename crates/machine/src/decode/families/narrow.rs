//! `cvt` with stochastic rounding, and to or from scales (`ue8m0`) and fixed point (`s2f6`).

use warpsmith_base::Result;
use warpsmith_base::float::Format::{self, BF16, E2M1, F16, F32};
use warpsmith_base::float::Rounding;
use warpsmith_ptx::Type::{self, Bits, Float, FloatPair};

use super::U32;
use crate::arithmetic::float::Modes;
use crate::arithmetic::narrow::{ScaleFormat, stochastic_rounding, to_ue8m0};
use crate::decode::build::per_lane;
use crate::decode::decoder::Decoder;
use crate::operand::{Destination, Slot};

/// None for any other conversion.
pub fn convert(d: &mut Decoder<'_>) -> Option<Result<()>> {
    if d.take("rs") {
        return Some(stochastic(d));
    }
    let is_widening = d.ends_with("ue8m0x2") || d.ends_with("s2f6x2");
    let is_scale = d.one_of(&["ue8m0x2", "s2f6x2"])? == "ue8m0x2";
    Some(if is_widening { widen(d, is_scale) } else { narrow(d, is_scale) })
}

fn destination(d: &mut Decoder<'_>, bits: u32) -> Result<Destination> {
    let result = d.arg(0)?;
    d.write_whole(result, bits)
}

/// Two `ue8m0`, which are ones unless the instruction has an operand for them.
fn scales(d: &mut Decoder<'_>, operand: usize) -> Result<Slot> {
    if d.take("scaled::n2::ue8m0") { d.source(operand, Bits(16)) } else { Ok(d.constant(0x7f7f, 16)) }
}

/// Rounds a float of any format, with the modifiers that keep a result in range.
fn limited(d: &mut Decoder<'_>, to: Format) -> impl Fn(Format, u64, Rounding) -> u64 + Copy + use<> {
    let modes = Modes { relu: d.take("relu"), ..Modes::plain(to) };
    let saturates = d.take("satfinite");
    move |from, bits, rounding| match from.convert(bits, to, rounding) {
        _ if from.is_nan(bits) => to.sign_bit() - 1,
        result if saturates && !to.is_finite(result) => modes.output(result & to.sign_bit() | to.largest()),
        result => modes.output(result),
    }
}

fn widen(d: &mut Decoder<'_>, is_scale: bool) -> Result<()> {
    d.require(&["rn"]).and(d.require(&["bf16x2"]))?;
    let round = limited(d, BF16);
    let value = d.arg(1)?;
    let sources = [d.read_low(value, Bits(16))?, scales(d, 2)?];
    let one = move |value: u8, scale: u8| {
        let value = if is_scale { ScaleFormat::UE8M0.value(value) } else { f64::from(value as i8) / 64.0 };
        round(Format::F64, (value * ScaleFormat::UE8M0.value(scale)).to_bits(), Rounding::NearestEven)
    };
    let result = destination(d, 32)?;
    d.emit(per_lane(result, sources, move |[values, scales]| {
        one((values >> 8) as u8, (scales >> 8) as u8) << 16 | one(values as u8, scales as u8)
    }));
    Ok(())
}

fn narrow(d: &mut Decoder<'_>, is_scale: bool) -> Result<()> {
    let rounds_up = d.require(if is_scale { &["rz", "rp"] } else { &["rn"] })? == "rp";
    let saturates = d.take("satfinite");
    let least = if !is_scale && d.take("relu") { 0 } else { i8::MIN };
    let from @ (Float(F32) | FloatPair(BF16)) = d.ty()? else { return d.refuse() };
    let is_pair = from != Float(F32);
    let last = if is_pair { 1 } else { 2 };
    let sources = [d.source(1, from)?, d.source(last, from)?, scales(d, last + 1)?];
    let one = move |bits: u64, scale: u64| {
        let value = f32::from_bits(bits as u32);
        let fixed = (f64::from(value) / ScaleFormat::UE8M0.value(scale as u8) * 64.0).round_ties_even();
        u64::from(match is_scale {
            true => to_ue8m0(value, rounds_up, saturates),
            false if fixed.is_nan() => i8::MAX as u8,
            false => (fixed as i8).max(least) as u8,
        })
    };
    let result = destination(d, 16)?;
    d.emit(per_lane(result, sources, move |[high, low, scales]| {
        let [high, low] = if is_pair { [high & 0xffff_0000, low << 16] } else { [high, low] };
        one(high, scales >> 8) << 8 | one(low, scales)
    }));
    Ok(())
}

fn stochastic(d: &mut Decoder<'_>) -> Result<()> {
    let of_four = d.take_with(|word| Type::from_name(word.strip_suffix("x4")?)?.format().filter(|it| it.bits() <= 8));
    let (format, values) = match of_four {
        Some(format) => (format, d.elements(1, 4)?.iter().collect()),
        None => match d.ty()? {
            FloatPair(format @ (F16 | BF16)) => (format, vec![d.arg(1)?, d.arg(2)?]),
            _ => return d.refuse(),
        },
    };
    d.require(&["f32"])?;
    let round = limited(d, format);
    let random = d.source(if of_four.is_some() { 2 } else { 3 }, U32)?;
    let width = Float(format).bits();
    let result = destination(d, width * values.len() as u32)?;
    let mut packed = d.constant(0, 32);
    for (index, value) in values.iter().enumerate() {
        let sources = [packed, d.read(value, Float(F32))?, random];
        let next = if index + 1 == values.len() { result } else { d.scratch(32) };
        d.emit(per_lane(next, sources, move |[packed, value, random]| {
            let fraction = f64::from(random_bits(format, index, random as u32)) / 65536.0;
            packed << width | round(F32, value, stochastic_rounding(f32::from_bits(value as u32), format, fraction))
        }));
        packed = next.slot;
    }
    Ok(())
}

/// Those for the operand with some index, from the highest down. Two of four operands share sixteen, which one of them
/// reads backwards.
fn random_bits(format: Format, index: usize, random: u32) -> u16 {
    let bytes = random.to_be_bytes();
    let half = |index: usize| u16::from_be_bytes([bytes[2 * index], bytes[2 * index + 1]]);
    let shared = match format {
        F16 => return half(index) << 3,
        BF16 => return half(index),
        E2M1 => u16::from_be_bytes([bytes[index / 2], bytes[2 + index / 2]]),
        _ => half(index / 2),
    };
    if index.is_multiple_of(2) { shared.reverse_bits() } else { shared }
}
