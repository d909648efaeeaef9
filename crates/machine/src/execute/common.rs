//! Runs the 32 commonest operations on registers, without a call.

use warpsmith_device::Vectors;

use crate::lanes::{Halves, apply1, apply2, apply3, compare_rows};
use crate::program::{Common, Kind};
use crate::row::{ALL, Mask};
use crate::warp::{Unchecked, Warp};

#[inline(always)]
fn add_halves(a: Halves, b: Halves) -> Halves {
    let low = a.0.wrapping_add(b.0);
    (low, a.1.wrapping_add(b.1).wrapping_add(u32::from(low < a.0)))
}

#[inline(always)]
fn subtract_halves(a: Halves, b: Halves) -> Halves {
    (a.0.wrapping_sub(b.0), a.1.wrapping_sub(b.1).wrapping_sub(u32::from(a.0 < b.0)))
}

/// By less than a word.
#[inline(always)]
fn shift_halves((low, high): Halves, by: u32) -> Halves {
    (low << by, high << by | low >> 1 >> (31 - by))
}

macro_rules! kinds {
    (|$fields:pat_param, $warp:ident, $mask:ident| $($kind:ident => $work:expr,)*) => {
        // Every kind is here, and `by_kind` reaches it.
        const _: fn(Kind) = |($(Kind::$kind)|*)| ();
        const _: () = assert!([$(Kind::$kind),*].len() <= 32);

        #[inline(always)]
        fn perform<const KIND: u8, const CHECKED: bool>(common: &Common, $warp: &mut Warp<CHECKED>, $mask: Mask) {
            let $fields = *common;
            $(if const { KIND == Kind::$kind as u8 } { $work })*
        }
    };
}

/// Applies float arithmetic, and leaves a NaN as the host made it where that is allowed.
macro_rules! float {
    ($apply:ident, $warp:ident, $mask:ident, $d:ident, [$($source:ident),+], $allows_any_nan:ident, $result:expr) => {
        if $allows_any_nan {
            $apply($warp, $mask, $d, [$($source),+], |$($source: f32),+| f32::to_bits($result))
        } else {
            $apply($warp, $mask, $d, [$($source),+], |$($source: f32),+| $result)
        }
    };
}

kinds! {
    |Common { shift, allows_any_nan, destination: d, sources: [a, b, c], flags: [p, q, r], .. }, warp, mask|
    // The shift is zero. A copy that computes nothing would be compiled as two, by way of the stack.
    Copy => apply1(warp, mask, d, [a], |a: u32| a | u32::from(shift)),
    CopyWide => apply1(warp, mask, d, [a], |a: Halves| a),
    Add => apply2(warp, mask, d, [a, b], u32::wrapping_add),
    AddWide => apply2(warp, mask, d, [a, b], add_halves),
    Subtract => apply2(warp, mask, d, [a, b], u32::wrapping_sub),
    SubtractWide => apply2(warp, mask, d, [a, b], subtract_halves),
    Multiply => apply2(warp, mask, d, [a, b], u32::wrapping_mul),
    MultiplyAdd => apply3(warp, mask, d, [a, b, c], |a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
    Min => apply2(warp, mask, d, [a, b], i32::min),
    Max => apply2(warp, mask, d, [a, b], i32::max),
    And => apply2(warp, mask, d, [a, b], |a: u32, b: u32| a & b),
    Or => apply2(warp, mask, d, [a, b], |a: u32, b: u32| a | b),
    Xor => apply2(warp, mask, d, [a, b], |a: u32, b: u32| a ^ b),
    ShiftLeft => apply2(warp, mask, d, [a, b], u32::unbounded_shl),
    ShiftRight => apply2(warp, mask, d, [a, b], u32::unbounded_shr),
    ShiftRightSigned => apply2(warp, mask, d, [a, b], |a: i32, by: u32| a >> by.min(31)),
    Scale => apply1(warp, mask, d, [a], |a: u32| shift_halves((a, 0), shift.into())),
    ScaleSigned => apply1(warp, mask, d, [a], |a: i32| shift_halves((a as u32, (a >> 31) as u32), shift.into())),
    ScaleWide => apply1(warp, mask, d, [a], |a: Halves| shift_halves(a, shift.into())),
    Select => {
        let mut row = *warp.row(b);
        row.blend(warp.row(a), warp.test(p));
        warp.set_row(d, &row, mask);
    },
    AddFloat => float!(apply2, warp, mask, d, [a, b], allows_any_nan, a + b),
    SubtractFloat => float!(apply2, warp, mask, d, [a, b], allows_any_nan, a - b),
    MultiplyFloat => float!(apply2, warp, mask, d, [a, b], allows_any_nan, a * b),
    MultiplyAddFloat => float!(apply3, warp, mask, d, [a, b, c], allows_any_nan, a.mul_add(b, c)),
    Equal => compare_rows(warp, mask, p, [a, b], |a: u32, b| a == b),
    Less => compare_rows(warp, mask, p, [a, b], |a: u32, b| a < b),
    LessSigned => compare_rows(warp, mask, p, [a, b], |a: i32, b| a < b),
    LessFloat => compare_rows(warp, mask, p, [a, b], |a: f32, b| a < b),
    AtMostFloat => compare_rows(warp, mask, p, [a, b], |a: f32, b| a <= b),
    Both => warp.set_predicate(p, warp.test(q) & warp.test(r), mask),
    Either => warp.set_predicate(p, warp.test(q) | warp.test(r), mask),
    JustOne => warp.set_predicate(p, warp.test(q) ^ warp.test(r), mask),
}

/// Does some work with the kind as a constant. It halves their range five times, since a `match` would become a jump
/// table.
macro_rules! by_kind {
    ($kind:expr, |$name:ident| $work:expr) => { by_kind!($kind, $name, $work, 0u8; 16 8 4 2 1) };
    ($kind:expr, $name:ident, $work:expr, $least:expr;) => {{
        const $name: u8 = $least;
        $work
    }};
    ($kind:expr, $name:ident, $work:expr, $least:expr; $bit:literal $($rest:literal)*) => {
        if ($kind as u8) < $least + $bit {
            by_kind!($kind, $name, $work, $least; $($rest)*)
        } else {
            by_kind!($kind, $name, $work, $least + $bit; $($rest)*)
        }
    };
}

impl Common {
    #[inline(always)]
    pub fn run<const CHECKED: bool>(&self, warp: &mut Warp<CHECKED>, mask: Mask) {
        by_kind!(self.kind, |KIND| perform::<KIND, _>(self, warp, mask));
    }

    /// For a caller that is not inside [`Vectors::run`].
    #[inline(never)]
    pub fn run_alone(&self, warp: &mut Warp, vectors: Vectors, mask: Mask) {
        vectors.run(
            #[inline(always)]
            |_| self.run(warp, mask),
        );
    }

    /// Runs it for several warps. `is_full` says that all their lanes are active.
    #[inline(always)]
    pub fn run_each<'w>(&self, warps: impl Iterator<Item = (Mask, &'w mut Unchecked)>, is_full: bool) {
        // A copy stays in registers while the rows are written.
        let common = *self;
        if is_full || common.destination.spare == ALL {
            by_kind!(common.kind, |KIND| for (_, warp) in warps {
                perform::<KIND, _>(&common, warp, ALL);
            });
        } else {
            by_kind!(common.kind, |KIND| for (mask, warp) in warps {
                perform::<KIND, _>(&common, warp, mask);
            });
        }
    }
}
