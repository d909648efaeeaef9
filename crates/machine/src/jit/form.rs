//! What is known of a register's lanes before the code runs.
//!
//! Indices and addresses are nearly always affine: one scalar for the warp, plus a constant for each lane. Such a register
//! is a cell in the warp's frame, its arithmetic is scalar, and an access through it needs only one check.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::row::LANES;

/// A constant for each lane. Those of a 32-bit value are extended with their sign.
pub type Offsets = [u64; LANES];

/// Stands for offsets of which the first is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern(u32);

impl Pattern {
    pub const UNIFORM: Pattern = Pattern(0);
}

pub struct Patterns {
    all: Vec<Offsets>,
    known: FxHashMap<Offsets, Pattern>,
}

impl Default for Patterns {
    fn default() -> Patterns {
        Patterns { all: vec![[0; LANES]], known: [([0; LANES], Pattern::UNIFORM)].into_iter().collect() }
    }
}

impl Patterns {
    /// Of offsets less their first.
    pub fn of(&mut self, offsets: &Offsets, is_wide: bool) -> Pattern {
        let offsets = offsets.map(|offset| at_width(offset.wrapping_sub(offsets[0]), is_wide));
        *self.known.entry(offsets).or_insert_with(|| {
            self.all.push(offsets);
            Pattern(self.all.len() as u32 - 1)
        })
    }
}

impl Index<Pattern> for Patterns {
    type Output = Offsets;

    #[inline(always)]
    fn index(&self, pattern: Pattern) -> &Offsets {
        &self.all[pattern.0 as usize]
    }
}

/// A 32-bit constant is kept extended with its sign, as the host's immediates are.
pub fn at_width(value: u64, is_wide: bool) -> u64 {
    if is_wide { value } else { value as i32 as u64 }
}

/// A bit for each of a program's presets, by its index. The last bit stands for all the rest.
pub type Presets = u64;

pub fn preset_bit(index: usize) -> Presets {
    1 << index.min(63)
}

/// A scalar's value in the launch that is being translated, and the presets that it follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub value: u64,
    pub presets: Presets,
}

/// Of a scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// How many of its lowest bits are zero, in any launch.
    pub zeros: u32,
    pub known: Option<Known>,
}

impl Facts {
    pub fn of_literal(value: u64) -> Facts {
        Facts { zeros: value.trailing_zeros(), known: Some(Known { value, presets: 0 }) }
    }

    /// Its value, if that is the same in every launch.
    pub fn literal(self) -> Option<u64> {
        self.known.filter(|known| known.presets == 0).map(|known| known.value)
    }

    pub fn at_width(self, is_wide: bool) -> Facts {
        let known = self.known.map(|known| Known { value: at_width(known.value, is_wide), ..known });
        Facts { zeros: self.zeros.min(if is_wide { 64 } else { 32 }), known }
    }

    /// What holds of a scalar that may be either.
    pub fn join(self, other: Facts) -> Facts {
        let same = self.known.zip(other.known).filter(|(own, other)| own.value == other.value);
        let known = same.map(|(own, other)| Known { presets: own.presets | other.presets, ..own });
        Facts { zeros: self.zeros.min(other.zeros), known }
    }
}

/// How a variable is kept between steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A register in its rows, or a predicate as a mask in its cell.
    Varying,
    /// A register whose cell has the scalar, or a predicate whose cell has all ones or none.
    Affine(Pattern, Facts),
}

impl Form {
    pub const UNIFORM: Form = Form::Affine(Pattern::UNIFORM, Facts { zeros: 0, known: None });

    pub fn is_uniform(self) -> bool {
        matches!(self, Form::Affine(Pattern::UNIFORM, _))
    }

    pub fn join(self, other: Form) -> Form {
        match (self, other) {
            (Form::Affine(pattern, own), Form::Affine(same, other)) if pattern == same => {
                Form::Affine(pattern, own.join(other))
            }
            _ => Form::Varying,
        }
    }
}
