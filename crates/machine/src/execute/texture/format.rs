//! Converts between the bytes of a texel and four words, which hold floats or integers as its format says.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::texture::{Channel, Texels};

pub type Colour = [u32; 4];

/// Gives the channels that a format lacks their values: 0, but 1 for the last.
#[inline]
pub fn completed(texels: &Texels, channel: impl Fn(usize) -> u32) -> Colour {
    let mut colour = [0, 0, 0, if texels.channel.is_integer() { 1 } else { 1f32.to_bits() }];
    for (index, value) in colour.iter_mut().enumerate().take(texels.channels.into()) {
        *value = channel(index);
    }
    colour
}

#[inline]
pub fn unpack(texels: &Texels, texel: u128) -> Colour {
    let bits = 8 * texels.channel.bytes() as usize;
    completed(texels, |index| {
        let word = (texel >> (index * bits)) as u32;
        let fraction = |value: f32, one: f32| (value / one).max(-1.0).to_bits();
        match texels.channel {
            Channel::Unsigned8 => (word as u8).into(),
            Channel::Unsigned16 => (word as u16).into(),
            Channel::Signed8 => word as i8 as u32,
            Channel::Signed16 => word as i16 as u32,
            Channel::Unsigned32 | Channel::Signed32 | Channel::Float => word,
            Channel::Srgb8 if index < 3 => from_srgb(word as u8).to_bits(),
            Channel::Unorm8 | Channel::Srgb8 => fraction((word as u8).into(), 255.0),
            Channel::Unorm16 => fraction((word as u16).into(), 65535.0),
            Channel::Snorm8 => fraction((word as i8).into(), 127.0),
            Channel::Snorm16 => fraction((word as i16).into(), 32767.0),
            Channel::Half => Format::F16.convert((word as u16).into(), Format::F32, Rounding::NearestEven) as u32,
        }
    })
}

fn from_srgb(encoded: u8) -> f32 {
    let value = f64::from(encoded) / 255.0;
    (if value <= 0.04045 { value / 12.92 } else { libm::pow((value + 0.055) / 1.055, 2.4) }) as f32
}

/// Values that the format cannot hold become the nearest that it can.
pub fn pack(texels: &Texels, colour: Colour) -> u128 {
    let bits = 8 * texels.channel.bytes() as usize;
    let channel = |word: u32| {
        let scaled =
            |least: f32, one: f32| (f32::from_bits(word).clamp(least, 1.0) * one).round_ties_even() as i32 as u32;
        match texels.channel {
            Channel::Unsigned8 => word.min(u8::MAX.into()),
            Channel::Unsigned16 => word.min(u16::MAX.into()),
            Channel::Signed8 => (word as i32).clamp(i8::MIN.into(), i8::MAX.into()) as u32,
            Channel::Signed16 => (word as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u32,
            Channel::Unsigned32 | Channel::Signed32 | Channel::Float => word,
            Channel::Unorm8 | Channel::Srgb8 => scaled(0.0, 255.0),
            Channel::Unorm16 => scaled(0.0, 65535.0),
            Channel::Snorm8 => scaled(-1.0, 127.0),
            Channel::Snorm16 => scaled(-1.0, 32767.0),
            Channel::Half => Format::F32.convert(word.into(), Format::F16, Rounding::NearestEven) as u32,
        }
    };
    let stored = colour[..texels.channels.into()].iter().map(|word| channel(*word) & u32::MAX >> (32 - bits));
    stored.rev().fold(0, |texel, channel| texel << bits | u128::from(channel))
}
