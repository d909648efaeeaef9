//! What each instruction computes, found by its name.

pub mod atomic;
mod compare;
mod convert;
mod division;
mod dot;
pub mod element;
mod float;
mod integer;
mod lanewise;
pub mod scalar;
pub mod texel;

pub use convert::random_fraction;
pub use dot::mixed;
pub use float::scale;
pub use integer::{masked_differences, next_random, wide_sum};
pub use lanewise::{Circumstances, Function, Places};

/// What else than its name decides what a vector instruction computes.
#[derive(Clone, Copy, Default)]
pub struct Variant {
    /// An integer result saturates.
    pub clamps: bool,
    /// A minimum or a maximum of a signalling NaN is a NaN.
    pub heeds_signals: bool,
    /// The floats of 8 bits are those of gfx942, which have one zero and one NaN.
    pub has_fnuz: bool,
    /// Whether each of the first two sources is signed, where the name leaves that open.
    pub are_signed: [bool; 2],
    pub truth_table: u8,
    /// The first two sources, where they are small constants. They only choose a quicker form.
    pub constants: [Option<u32>; 2],
    /// Where the two halves of each factor of a dot product come from, if its encoding can say.
    pub halves: Option<[[Pick; 2]; 2]>,
}

#[derive(Clone, Copy)]
pub struct Pick {
    pub is_high: bool,
    /// Only a float is negated.
    pub negates: bool,
}

/// `name` has no prefix and no suffix of an encoding, as in `add_f32`.
pub fn vector(name: &str, variant: Variant) -> Option<Function> {
    [integer::named, float::named, compare::named, convert::named, division::named, dot::named]
        .into_iter()
        .find_map(|family| family(name, variant))
}
