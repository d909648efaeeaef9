//! One pass over floats, for several rows of sums at once, in `f32` and 32-bit integers.
//!
//! No factor has more than 11 bits, so a product is exact in `f32` unless it is too small to count. Each is multiplied by
//! a power of two that makes its last kept bit 1, and converted to an integer, which cuts off the rest.

use warpsmith_base::float::Format;

use super::{ROWS, Terms};
use crate::arithmetic::coding::least_field;
use crate::arithmetic::summation::Summation;
use crate::execute::matrix::eight::{Eight, Host, Operand};
use crate::execute::matrix::factor::{BIAS, LINES, SIGN};

/// A product's exponent has the bias of each factor.
const ONE: u32 = 2 * BIAS;
/// Where the largest exponent is between these, every term that counts, the scale and the sum are normal in `f32`.
const LEAST: u32 = ONE - 100;
const MOST: u32 = ONE + 118;
/// Only a product with a zero has an exponent below this.
const OF_ZEROS: u32 = ONE - 700;
/// A total that is within this and takes in a few more products either does not wrap round, or ends up beyond this.
const REACH: u32 = 3 << 29;
const LEAST_FIELD_OF_HALVES: u32 = least_field(Format::F16.exponent_bits());
const LARGEST_HALF: f32 = 65504.0;

/// Gives the same bits as the model. It turns down infinities, NaNs, and what is close to the ends of `f32`'s range,
/// having changed nothing.
#[inline(always)]
pub fn add<H: Host, const ARE_HALVES: bool>(
    host: H,
    summation: &Summation,
    terms: Terms<'_>,
    pass: &[usize],
    is_scaled: bool,
    sums: &mut [[u32; LINES]; ROWS],
) -> Option<()> {
    let zero = 0.spread(host);
    let mut of_products = [zero; ROWS];
    for &pair in pass {
        let of_b = Eight::new(host, terms.b[pair].halves);
        for (row, largest) in of_products.iter_mut().enumerate() {
            *largest = largest.max_halves(of_b.plus_halves(terms.a[pair].halves[terms.first_row + row]));
        }
    }

    let mut largest = [zero; ROWS];
    let mut scales = [zero; ROWS];
    let mut totals = [zero; ROWS];
    for row in 0..ROWS {
        let sum = Eight::new(host, sums[row]);
        of_products[row] = of_products[row].shifted_down(16).max(of_products[row].and(0xffff));
        let mut own = sum.shifted_up(1).shifted_down(24).plus(ONE - 127);
        if ARE_HALVES {
            let floor = ONE.wrapping_add_signed(summation.floor(Format::F16));
            own = sum.shifted_up(1).equals(0).clearing(own.max(ONE - 127 + LEAST_FIELD_OF_HALVES)).max(floor);
        }
        largest[row] = of_products[row].max(own);
        let scale = (ONE + 127 + summation.kept_bits as u32).spread(host).minus(largest[row].max(LEAST));
        scales[row] = scale.shifted_up(23);
        totals[row] = sum.times_floats(scales[row]).whole_parts();
    }
    let [a, b, c, d] = largest;
    let mut flaws = a.max(b).max(c.max(d)).max(MOST).xor(MOST);
    if !a.min(b).min(c.min(d)).min(LEAST).xor(LEAST).is_zero() {
        // That is no matter where every term is zero.
        for row in 0..ROWS {
            let nonzero = Eight::new(host, sums[row]).shifted_up(1).or(of_products[row].max(OF_ZEROS).xor(OF_ZEROS));
            flaws = flaws.or(largest[row].min(LEAST).equals(LEAST).clearing(nonzero));
        }
    }

    // A product is below 4, or below 8 if it is scaled, and has up to 25 bits after the point.
    let mut reach = REACH.spread(host);
    for group in pass.chunks(if is_scaled { 2 } else { 4 }) {
        for &pair in group {
            for which in 0..2 {
                let of_b = Eight::new(host, terms.b[pair].values[which]);
                for row in 0..ROWS {
                    let product = of_b.times_floats(terms.a[pair].values[which][terms.first_row + row]);
                    totals[row] = totals[row].plus(product.times_floats(scales[row]).whole_parts());
                }
            }
        }
        reach = reach.max(totals[0].abs().max(totals[1].abs())).max(totals[2].abs().max(totals[3].abs()));
    }
    flaws = flaws.or(reach.xor(REACH));

    let mut results = [zero; ROWS];
    for row in 0..ROWS {
        let unit = (254 << 23).spread(host).minus(scales[row]);
        let whole = totals[row].abs();
        // With the first bit that does not fit cleared, the nearest float is the one towards zero.
        let truncated = whole.shifted_down(24).clearing(whole).nearest_floats();
        let magnitude = if ARE_HALVES {
            let sticky = truncated.whole_parts().equals(whole).clearing(1);
            let half = nearest_halves(truncated.or(sticky).times_floats(unit));
            flaws = flaws.or(half.min(LARGEST_HALF.to_bits()).xor(half));
            half
        } else {
            truncated.and(summation.kept_in_single()).times_floats(unit)
        };
        results[row] = magnitude.or(totals[row].and(SIGN));
    }
    flaws.is_zero().then_some(())?;
    for row in 0..ROWS {
        sums[row] = results[row].words;
    }
    Some(())
}

/// Of magnitudes, as `f32` again. What is too large stays so.
#[inline(always)]
fn nearest_halves<H: Host>(magnitudes: Eight<H>) -> Eight<H> {
    let power = magnitudes.and(0xff << 23).max(LEAST_FIELD_OF_HALVES << 23).min(LARGEST_HALF.to_bits() & 0xff << 23);
    // An `f32` as large as this has the last place of the half, so adding it rounds.
    let shifter = power.plus((23 - 10) << 23);
    magnitudes.plus_floats(shifter).minus_floats(shifter)
}
