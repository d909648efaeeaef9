//! The freedom that the IR leaves to a compiler or a GPU, and how a run uses it.
//!
//! Variation 0 takes no liberty: it rounds after every operation, as exactly as it can. Variations 1 and 2 take every
//! liberty in one direction each. Later ones take them at random, and overdo the size of rounding errors, so that a few
//! runs span all that a correct compiler could make of the kernel. A value that no freedom reaches is the same in all.

use std::fmt;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpsmith_base::float::Format;
use warpsmith_ir::{Flags, MathFunction, Op, Rounding, Type, mask};

use crate::Word;

const REMEMBERED_PRODUCTS: usize = 1 << 14;

bitflags::bitflags! {
    /// The kinds of freedom that could have changed some value.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Freedom: u8 {
        const CONTRACT = 1;
        const FAST_MATH = 1 << 1;
        const APPROXIMATION = 1 << 2;
        const FLUSH = 1 << 3;
        const NAN = 1 << 4;
        const ZERO_SIGN = 1 << 5;
        const FREEZE = 1 << 6;
        const ORDER = 1 << 7;
    }
}

impl fmt::Display for Freedom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "`contract`",
            "fast-math flags",
            "approximate functions",
            "flushing subnormals",
            "the bits of a NaN",
            "the sign of a zero",
            "`freeze`",
            "the order of atomics",
        ];
        let met: Vec<&str> = self.iter().map(|kind| names[kind.bits().ilog2() as usize]).collect();
        f.write_str(&met.join(", "))
    }
}

/// How far an approximate result may be from the true one: the sum of both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accuracy {
    pub ulps: f64,
    pub absolute: f64,
}

impl Accuracy {
    pub const fn ulps(ulps: f64) -> Accuracy {
        Accuracy { ulps, absolute: 0.0 }
    }

    /// Of PTX's `approx` instruction with this name, by the ISA's bounds. It gives none for matrix products.
    pub fn of_instruction(name: &str, format: Format) -> Accuracy {
        match (name, format) {
            (_, Format::F16 | Format::BF16) => Accuracy::ulps(2.0),
            ("sin" | "cos", _) => Accuracy { ulps: 1.0, absolute: 2f64.powf(-20.5) },
            ("lg2", _) => Accuracy { ulps: 2.0, absolute: 2f64.powi(-22) },
            ("mma" | "wmma", _) => Accuracy::ulps(4.0),
            ("tanh", _) => Accuracy::ulps(2f64.powi(13)),
            _ => Accuracy::ulps(2.0),
        }
    }
}

/// An inexact product that may be fused into a sum.
#[derive(Clone, Copy, Default)]
struct Product {
    key: (u64, u64),
    /// With signs that make it positive.
    factors: [u64; 2],
    /// Some sum, such as one with zero, has since given this same value. A later use of the value more likely means
    /// that sum than the product.
    is_spent: bool,
}

#[derive(Default)]
pub struct Choices {
    variation: u32,
    /// `None` in the variations that take each liberty in the same way every time.
    random: Option<fastrand::Rng>,
    pub met: Freedom,
    /// The number of the running thread.
    pub thread: u64,
    /// Whether the sine is always AMD's instruction, whose angle is first rounded to a number of turns.
    pub has_native_sine: bool,
    /// A product reaches its sum through stack slots and calls, so it is found again by its thread and its value.
    products: Vec<Product>,
}

impl Choices {
    pub fn new(variation: u32) -> Choices {
        let random = (variation > 2).then(|| fastrand::Rng::with_seed(variation.into()));
        Choices { variation, random, ..Choices::default() }
    }

    /// Notes the freedom, and says whether this run uses it.
    fn uses(&mut self, freedom: Freedom) -> bool {
        self.met |= freedom;
        self.variation > 0
    }

    /// One of `count` ways.
    fn pick(&mut self, count: u32) -> u32 {
        self.random.as_mut().map_or((self.variation - 1) % count, |random| random.u32(..count))
    }

    /// What to multiply a bound on an error by. Later runs overdo it more, to move the values that still resist.
    fn noise(&mut self) -> f64 {
        match &mut self.random {
            Some(random) => (2.0 * random.f64() - 1.0) * (2.0 + f64::from(self.variation) / 10.0),
            None if self.variation == 1 => 1.0,
            None => -1.0,
        }
    }

    /// Puts blocks or threads in the order in which this run takes them.
    pub fn arrange<T>(&mut self, items: &mut [T]) {
        if let Some(random) = &mut self.random {
            random.shuffle(items);
        }
    }

    pub fn freeze(&mut self, word: Word, ty: Type) -> Word {
        if word.is_defined() || !self.uses(Freedom::FREEZE) {
            return Word::new(word.bits);
        }
        // Only the lowest bit is varied in a part of an aggregate or of a wide integer, since its width is not known
        // here.
        let width = if (1..=64).contains(&ty.bits()) { ty.bits() } else { 1 };
        let garbage = self.random.as_mut().map_or(if self.variation == 1 { u64::MAX } else { 0 }, |it| it.u64(..));
        let open = word.unknown & mask(width);
        Word::new(word.bits & !open | garbage & open)
    }

    /// An `f32` that may be flushed to zero.
    pub fn flush(&mut self, float: u64) -> u64 {
        let flushes = Format::F32.is_subnormal(float) && self.uses(Freedom::FLUSH) && self.pick(2) == 0;
        if flushes { Format::F32.flush(float) } else { float }
    }

    /// What an operation gives, where `exact` is its correctly rounded result.
    pub fn float(&mut self, op: Op, flags: Flags, format: Format, operands: [u64; 3], exact: u64) -> u64 {
        if matches!(op, Op::Fneg | Op::Fabs | Op::Copysign) {
            return self.zero(flags.contains(Flags::NO_SIGNED_ZEROS), format, exact);
        }
        let [a, b, _] = operands;
        let result = match op {
            Op::Fmul if flags.contains(Flags::CONTRACT) => self.remember(format, [a, b], exact),
            Op::Fadd if flags.contains(Flags::CONTRACT) => self.contract(format, [a, b], exact),
            Op::Fsub if flags.contains(Flags::CONTRACT) => self.contract(format, [a, format.neg(b)], exact),
            _ => exact,
        };
        let result = match latitude(op, flags, format, operands) {
            _ if self.has_native_sine && matches!(op, Op::Math(MathFunction::Sin | MathFunction::Cos)) => {
                let near_zero = Accuracy::of_instruction("sin", format);
                let accuracy = Accuracy { absolute: near_zero.absolute + 2.0 * ulp(format, a), ..near_zero };
                self.approximate(Freedom::APPROXIMATION, accuracy, format, result)
            }
            Some((freedom, accuracy)) => self.approximate(freedom, accuracy, format, result),
            None => result,
        };
        let picks_a_zero = matches!(op, Op::MinNum | Op::MaxNum) && a == format.neg(b);
        let result = self.zero(picks_a_zero || flags.contains(Flags::NO_SIGNED_ZEROS), format, result);
        self.nan(format, result)
    }

    pub fn approximate(&mut self, freedom: Freedom, accuracy: Accuracy, format: Format, exact: u64) -> u64 {
        if !format.is_finite(exact) || !self.uses(freedom) || format.is_zero(exact) && accuracy.absolute == 0.0 {
            return exact;
        }
        let error = self.noise() * (accuracy.ulps * ulp(format, exact) + accuracy.absolute);
        format.from_f64(format.to_f64(exact) + error)
    }

    /// A NaN that arithmetic gives may have either sign, and the payload of an operand or of the target.
    pub fn nan(&mut self, format: Format, float: u64) -> u64 {
        if !format.is_nan(float) || !self.uses(Freedom::NAN) {
            return float;
        }
        let fullest = format.sign_bit() - 1;
        [fullest, format.neg(format.nan()), format.nan(), format.neg(fullest)][self.pick(4) as usize]
    }

    fn zero(&mut self, is_free: bool, format: Format, float: u64) -> u64 {
        let flips = is_free && format.is_zero(float) && self.uses(Freedom::ZERO_SIGN) && self.pick(2) == 0;
        if flips { format.neg(float) } else { float }
    }

    fn product_place(&self, format: Format, product: u64) -> ((u64, u64), usize) {
        let key = (self.thread << 8 | format as u64, format.abs(product));
        (key, FxBuildHasher.hash_one((key, self.variation)) as usize % REMEMBERED_PRODUCTS)
    }

    fn remember(&mut self, format: Format, factors: [u64; 2], product: u64) -> u64 {
        let [a, b] = factors.map(|factor| format.abs(factor));
        if format.mul(a, b, Rounding::Up) != format.mul(a, b, Rounding::Down) {
            let (key, place) = self.product_place(format, product);
            self.products.resize(REMEMBERED_PRODUCTS, Product::default());
            self.products[place] = Product { key, factors: [a, b], is_spent: false };
        }
        product
    }

    /// The product that a term is, with its sign.
    fn recall(&mut self, format: Format, term: u64, sum: u64) -> Option<Product> {
        let (key, place) = self.product_place(format, term);
        let known = self.products.get_mut(place).filter(|known| known.key == key)?;
        let Product { factors: [a, b], is_spent, .. } = *known;
        known.is_spent |= term == sum;
        Some(Product { key, factors: [a | term & format.sign_bit(), b], is_spent })
    }

    /// A sum of which either term may be a product that was never rounded.
    fn contract(&mut self, format: Format, terms: [u64; 2], sum: u64) -> u64 {
        let products = terms.map(|term| self.recall(format, term, sum));
        if products.iter().all(Option::is_none) || !self.uses(Freedom::CONTRACT) {
            return sum;
        }
        let way = self.pick(8) as usize;
        let sides = [way, way ^ 1].into_iter().filter_map(|side| Some((side, (*products.get(side)?)?)));
        if let Some((side, Product { factors: [a, b], .. })) = sides.min_by_key(|(_, product)| product.is_spent) {
            return format.fma(a, b, terms[1 - side], Rounding::NearestEven);
        }
        let [x, y] = terms.map(|term| format.to_f64(term));
        let rounded = x + y;
        let share = x + y - x;
        let mut remainder = (x - (rounded - share)) + (y - share);
        for (product, term) in products.into_iter().zip([x, y]) {
            if let Some(Product { factors: [a, b], .. }) = product {
                remainder += self.noise() * libm::fma(format.to_f64(a), format.to_f64(b), -term);
            }
        }
        if remainder.is_finite() { format.from_f64(rounded + remainder) } else { sum }
    }
}

/// The distance from a finite float to the next one out.
fn ulp(format: Format, float: u64) -> f64 {
    let magnitude = format.abs(float).min(format.largest() - 1);
    format.to_f64(magnitude + 1) - format.to_f64(magnitude)
}

/// How far from the correctly rounded result an operation may be, if at all.
fn latitude(op: Op, flags: Flags, format: Format, [a, b, c]: [u64; 3]) -> Option<(Freedom, Accuracy)> {
    let loosely =
        |wanted: Flags, accuracy: Accuracy| flags.intersects(wanted).then_some((Freedom::FAST_MATH, accuracy));
    // Added up in another order, a sum is rounded at the size of its terms, and not of its result.
    let like = |term: u64| Accuracy { ulps: 1.0, absolute: ulp(format, term) };
    match op {
        Op::Fadd | Op::Fsub if flags.contains(Flags::REASSOCIATE) => {
            loosely(Flags::REASSOCIATE, like(format.abs(a).max(format.abs(b))))
        }
        Op::Fma if flags.contains(Flags::REASSOCIATE) => loosely(Flags::REASSOCIATE, like(c)),
        Op::Frem if flags.contains(Flags::APPROXIMATE) => loosely(Flags::APPROXIMATE, like(a)),
        Op::Fmul => loosely(Flags::REASSOCIATE, Accuracy::ulps(1.0)),
        Op::Fdiv => loosely(Flags::REASSOCIATE | Flags::RECIPROCAL | Flags::APPROXIMATE, Accuracy::ulps(2.0)),
        Op::Sqrt => loosely(Flags::APPROXIMATE, Accuracy::ulps(2.0)),
        Op::Math(function) => {
            let may_approximate = flags.contains(Flags::APPROXIMATE) && format != Format::F64;
            let accuracy = match function {
                MathFunction::Sin | MathFunction::Cos if may_approximate => Accuracy::of_instruction("sin", format),
                MathFunction::Log | MathFunction::Log2 if may_approximate => Accuracy::of_instruction("lg2", format),
                // The rounding of x * log2(e) grows with x.
                MathFunction::Exp if may_approximate => Accuracy::ulps(2.0 + 1.2 * format.to_f64(a).abs().min(128.0)),
                MathFunction::Exp2 => Accuracy::of_instruction("ex2", format),
                _ => Accuracy::ulps(4.0),
            };
            Some((Freedom::APPROXIMATION, accuracy))
        }
        _ => None,
    }
}
