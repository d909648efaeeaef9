//! What one lane computes, as plain functions of its values. The decoder and the executor share these.

use warpsmith_ptx::Type;

pub mod coding;
pub mod combine;
pub mod float;
pub mod mbarrier;
pub mod narrow;
pub mod single;
pub mod summation;

/// The value of the low bits, as an integer type reads them.
#[inline]
pub fn number(ty: Type, bits: u64) -> i128 {
    let unused = 128 - ty.bits();
    if ty.is_signed() { i128::from(bits) << unused >> unused } else { (u128::from(bits) << unused >> unused) as i128 }
}

/// The nearest value that an integer type has.
#[inline]
pub fn saturate(ty: Type, value: i128) -> i128 {
    let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
    value.clamp(least, least + (1 << ty.bits()) - 1)
}

/// Applies a function to each field of `width` bits in values of `bits` bits.
#[inline]
pub fn fieldwise<const N: usize>(bits: u32, width: u32, values: [u64; N], function: impl Fn([u64; N]) -> u64) -> u64 {
    let field = u64::MAX >> (64 - width);
    let part = |shift: u32| (function(values.map(|value| value >> shift & field)) & field) << shift;
    (0..bits / width).fold(0, |whole, index| whole | part(index * width))
}
