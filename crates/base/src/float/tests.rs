//! Every operation against `rustc_apfloat`, on edge values and seeded random ones.

use rustc_apfloat::ieee::{self, IeeeFloat, Semantics};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::*;

struct Tf32;

impl Semantics for Tf32 {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

const MODES: [(Rounding, Round); 5] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::NearestAway, Round::NearestTiesToAway),
    (Rounding::Zero, Round::TowardZero),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
];

/// Edge values, then random ones with runs of equal bits, which make ties and cancellation likely.
fn samples(format: Format, seed: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let normal = 1 << format.fraction_bits();
    let edges = [0, 1, normal - 1, normal, format.one(), format.largest(), format.infinity(), format.nan()];
    let sample = |_| {
        let fraction = match random.u8(..3) {
            0 => random.u64(..),
            1 => u64::MAX << random.u32(..=format.fraction_bits()),
            _ => 1 << random.u32(..format.fraction_bits()),
        } & (normal - 1);
        let magnitude = match random.u8(..4) {
            0 => edges[random.usize(..edges.len())],
            1 => random.u64(..) & !(normal - 1) | fraction,
            _ => (format.one() + random.u64(..8) * normal - 4 * normal) | fraction,
        };
        format.signed(random.bool(), format.abs(magnitude))
    };
    (0..6000).map(sample).collect()
}

#[track_caller]
fn assert_same<T: Float>(format: Format, ours: u64, theirs: T, case: impl std::fmt::Debug) {
    let same = u128::from(ours) == theirs.to_bits() || (format.is_nan(ours) && theirs.is_nan());
    assert!(same, "{format:?} {case:x?}: {ours:x}, wanted {:x}", theirs.to_bits());
}

fn check_arithmetic<T: Float>(format: Format) {
    for ((a, b), c) in samples(format, 1).into_iter().zip(samples(format, 2)).zip(samples(format, 3)) {
        let [x, y, z] = [a, b, c].map(|bits| T::from_bits(bits.into()));
        assert_eq!(format.compare(a, b), x.partial_cmp(&y));
        assert_same(format, format.rem(a, b), x.c_fmod(y).value, ("rem", a, b));
        for (ours, theirs) in MODES {
            assert_same(format, format.add(a, b, ours), x.add_r(y, theirs).value, ("add", a, b, ours));
            assert_same(format, format.sub(a, b, ours), x.sub_r(y, theirs).value, ("sub", a, b, ours));
            assert_same(format, format.mul(a, b, ours), x.mul_r(y, theirs).value, ("mul", a, b, ours));
            assert_same(format, format.div(a, b, ours), x.div_r(y, theirs).value, ("div", a, b, ours));
            assert_same(format, format.fma(a, b, c, ours), x.mul_add_r(y, z, theirs).value, ("fma", a, b, c, ours));
            assert_same(format, format.round_to_integral(a, ours), x.round_to_integral(theirs).value, (a, ours));
        }
    }
}

fn check_conversions<T: Float + FloatConvert<ieee::Double>>(format: Format)
where
    ieee::Double: FloatConvert<T>,
{
    let mut random = fastrand::Rng::with_seed(4);
    for (a, wide) in samples(format, 5).into_iter().zip(samples(Format::F64, 6)) {
        let x = T::from_bits(a.into());
        assert_same::<ieee::Double>(Format::F64, format.to_f64(a).to_bits(), x.convert(&mut false).value, a);
        let int = random.i128(..) >> random.u32(..128);
        let width = random.usize(2..=128);
        for (ours, theirs) in MODES {
            let narrowed: T = ieee::Double::from_bits(wide.into()).convert_r(theirs, &mut false).value;
            assert_same(format, Format::F64.convert(wide, format, ours), narrowed, (wide, ours));
            assert_same(format, format.from_signed(int, ours), T::from_i128_r(int, theirs).value, (int, ours));
            let unsigned = int as u128;
            assert_same(format, format.from_unsigned(unsigned, ours), T::from_u128_r(unsigned, theirs).value, int);
            assert_eq!(format.to_unsigned(a, width as u32, ours), x.to_u128_r(width, theirs, &mut false).value);
            assert_eq!(format.to_signed(a, width as u32, ours), x.to_i128_r(width, theirs, &mut false).value);
        }
    }
}

#[test]
fn arithmetic_agrees_with_the_oracle() {
    check_arithmetic::<ieee::Half>(Format::F16);
    check_arithmetic::<ieee::BFloat>(Format::BF16);
    check_arithmetic::<ieee::Single>(Format::F32);
    check_arithmetic::<ieee::Double>(Format::F64);
}

#[test]
fn conversions_agree_with_the_oracle() {
    check_conversions::<ieee::Float8E4M3FN>(Format::E4M3);
    check_conversions::<ieee::Float8E5M2>(Format::E5M2);
    check_conversions::<ieee::Half>(Format::F16);
    check_conversions::<ieee::BFloat>(Format::BF16);
    check_conversions::<IeeeFloat<Tf32>>(Format::TF32);
    check_conversions::<ieee::Single>(Format::F32);
    check_conversions::<ieee::Double>(Format::F64);
}

/// The oracle has no square root, so the host gives the nearest one, and the sign of its residue the directed ones.
#[test]
fn square_roots_agree_with_the_host() {
    for a in samples(Format::F64, 7) {
        let square = f64::from_bits(a);
        let root = |rounding| f64::from_bits(Format::F64.sqrt(a, rounding));
        let nearest = square.sqrt();
        assert!(root(Rounding::NearestEven).to_bits() == nearest.to_bits() || nearest.is_nan());
        assert_eq!(root(Rounding::NearestEven).is_nan(), nearest.is_nan());
        if (1e-200..1e200).contains(&square) {
            let residue = nearest.mul_add(nearest, -square);
            assert_eq!(root(Rounding::Down), if residue > 0.0 { nearest.next_down() } else { nearest });
            assert_eq!(root(Rounding::Up), if residue < 0.0 { nearest.next_up() } else { nearest });
        }
    }
}

#[test]
fn a_nan_keeps_its_sign_and_payload() {
    assert_eq!(Format::F32.convert(0xff80_2000, Format::F16, Rounding::Zero), 0xfe01);
    assert_eq!(Format::F16.add(0x3c00, 0x7c01, Rounding::Zero), 0x7e01);
}
