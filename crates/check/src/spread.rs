//! The values that one element has taken in the runs that use the IR's freedom.

use smallvec::{SmallVec, smallvec};
use warpsmith_base::Scalar;
use warpsmith_ir::signed;

pub struct Spread(SmallVec<[u64; 4]>);

impl Spread {
    pub fn new(bits: u64) -> Spread {
        Spread(smallvec![bits])
    }

    pub fn add(&mut self, bits: u64) {
        if !self.0.contains(&bits) {
            self.0.push(bits);
        }
    }

    /// The runs are a sample, so their range is widened by its own width on either side.
    pub fn admits(&self, scalar: Scalar, bits: u64) -> bool {
        let seen = self.0.iter().copied();
        match scalar {
            _ if self.0.contains(&bits) => true,
            Scalar::Float(format) if format.is_nan(bits) => seen.into_iter().any(|other| format.is_nan(other)),
            Scalar::Float(format) => {
                let finite = seen.filter(|&other| format.is_finite(other)).map(|other| format.to_f64(other));
                let least = finite.clone().fold(f64::MAX, f64::min);
                let greatest = finite.fold(f64::MIN, f64::max);
                let width = greatest - least;
                format.is_finite(bits) && (least - width..=greatest + width).contains(&format.to_f64(bits))
            }
            _ => {
                let whole = seen.map(|other| integer(scalar, other));
                let least = whole.clone().min().unwrap_or(0);
                let greatest = whole.max().unwrap_or(0);
                (2 * least - greatest..=2 * greatest - least).contains(&integer(scalar, bits))
            }
        }
    }
}

fn integer(scalar: Scalar, bits: u64) -> i128 {
    if let Scalar::Signed(size) = scalar { signed(bits, 8 * size as u32).into() } else { bits.into() }
}

/// How far apart two values are; 0 unless both are finite.
pub fn distance(scalar: Scalar, a: u64, b: u64) -> f64 {
    match scalar {
        Scalar::Float(format) => {
            Some((format.to_f64(a) - format.to_f64(b)).abs()).filter(|it| it.is_finite()).unwrap_or(0.0)
        }
        _ => integer(scalar, a).abs_diff(integer(scalar, b)) as f64,
    }
}
