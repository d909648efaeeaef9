//! Some bits of a number, and an unsigned range.

use warpsmith_ir::{IntCond, mask, signed};

/// It holds unless the value is poison. Of vectors and of anything over 64 bits, nothing is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    pub min: u64,
    pub max: u64,
}

impl Default for Known {
    fn default() -> Known {
        Known { zeros: 0, ones: 0, min: 0, max: u64::MAX }
    }
}

impl Known {
    pub(super) fn exactly(bits: u64) -> Known {
        Known { zeros: !bits, ones: bits, min: bits, max: bits }
    }

    pub(super) fn between(min: u64, max: u64) -> Known {
        Known { min, max, ..Known::default() }
    }

    pub(super) fn multiple_of(low_zeros: u32) -> Known {
        Known { zeros: mask(low_zeros), ..Known::default() }
    }

    /// Lets the bits and the range sharpen each other. Bits above the width become known zeros.
    #[inline]
    pub(super) fn settled(self, width: u32) -> Known {
        let ones = self.ones & mask(width);
        let max = self.max.min(!self.zeros & mask(width));
        let zeros = (self.zeros | !mask(64 - max.leading_zeros())) & !ones;
        Known { zeros, ones, min: self.min.max(ones).min(max), max }
    }

    /// What holds of a value that is one or the other.
    pub(super) fn either(self, other: Known) -> Known {
        Known {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// What holds of a value that is both. `None` if no value is.
    pub fn both(self, other: Known, width: u32) -> Option<Known> {
        let zeros = self.zeros | other.zeros;
        let ones = self.ones | other.ones;
        let min = self.min.max(other.min);
        let max = self.max.min(other.max);
        (zeros & ones == 0 && min.max(ones) <= max.min(!zeros)).then(|| Known { zeros, ones, min, max }.settled(width))
    }

    /// What more holds of this value, if it compares so to `other`.
    pub fn bounded(self, cond: IntCond, other: Known, width: u32) -> Known {
        let highest = mask(width - 1);
        match cond {
            IntCond::Eq => other,
            IntCond::Ne if other.value() == Some(self.min) => Known::between(self.min.saturating_add(1), self.max),
            IntCond::Ult => Known::between(0, other.max.wrapping_sub(1)),
            IntCond::Ule => Known::between(0, other.max),
            IntCond::Ugt => Known::between(other.min.saturating_add(1), u64::MAX),
            IntCond::Uge => Known::between(other.min, u64::MAX),
            IntCond::Sgt if other.value() == Some(mask(width)) => Known::between(0, highest),
            IntCond::Sgt if other.is_non_negative(width) => Known::between(other.min + 1, highest),
            IntCond::Sge if other.is_non_negative(width) => Known::between(other.min, highest),
            IntCond::Slt | IntCond::Sle if self.is_non_negative(width) && other.is_non_negative(width) => {
                self.bounded(cond.unsigned(), other, width)
            }
            _ => Known::default(),
        }
    }

    pub fn value(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn low_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self, width: u32) -> bool {
        self.max <= mask(width - 1)
    }

    pub fn is_disjoint(self, other: Known) -> bool {
        self.zeros | other.zeros == u64::MAX
    }

    /// The outcome of a comparison, where it is certain.
    pub fn compare(self, cond: IntCond, other: Known, width: u32) -> Option<bool> {
        let range = |known: Known| match cond.is_signed() {
            false => (i128::from(known.min), i128::from(known.max)),
            true if (known.min ^ known.max) >> (width - 1) == 0 => {
                (signed(known.min, width).into(), signed(known.max, width).into())
            }
            true => (-1 - i128::from(mask(width - 1)), mask(width - 1).into()),
        };
        let ((low, high), (other_low, other_high)) = (range(self), range(other));
        let least = low.cmp(&other_high);
        let most = high.cmp(&other_low);
        if cond.is_equality() {
            let differs = least.is_gt() || most.is_lt() || self.zeros & other.ones | self.ones & other.zeros != 0;
            return differs.then_some(cond == IntCond::Ne);
        }
        (cond.accepts(least) == cond.accepts(most)).then(|| cond.accepts(least))
    }
}
