//! The rarer operations in which each lane's result is a function of its own sources, and nothing else happens.
//!
//! There are thousands of forms, so the function is code. It is given its operands each time and holds none, so passes
//! can see and replace them as they do any others.

use warpsmith_base::float::Rounding;

use crate::operand::{Destination, Predicate, Slot, Visitor};
use crate::row::Mask;
use crate::warp::Warp;

pub struct Lanewise {
    pub operands: LanewiseOperands,
    /// Whether the result is its one source at another width or in another window.
    pub keeps_low_bits: bool,
    /// What the function does, if it is one that the JIT translates.
    pub meaning: Option<Meaning>,
    function: Box<dyn LanewiseFunction>,
}

/// Integers have the widths of their slots, and floats have 32 bits unless they are called doubles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Of less than a word, to one or two.
    Extend {
        is_signed: bool,
    },
    /// Makes 64 bits of a word.
    WithUpperWord(u32),
    /// The bits of the first below `shift`, and the second above them.
    Merge {
        shift: u32,
    },
    /// The lower half of the product of 64-bit values.
    MultiplyWide,
    /// These two are of words.
    WholeProduct {
        is_signed: bool,
    },
    HighProduct {
        is_signed: bool,
    },
    Extreme {
        is_max: bool,
        is_signed: bool,
    },
    /// Of a word.
    Absolute,
    ShiftLeftWide,
    /// By a constant that is less than the width, or else by the second source.
    ShiftRight {
        is_signed: bool,
        by: Option<u32>,
    },
    Funnel {
        is_left: bool,
        wraps: bool,
    },
    /// `prmt`, with a constant selector that asks for no signs.
    PickBytes(u16),
    /// `bfe.u32`
    ExtractUnsigned,
    Equal,
    Less {
        is_signed: bool,
    },
    EqualFloat,
    DivideFloat,
    SquareRoot,
    Saturate,
    NegateFloat,
    AbsoluteFloat,
    ExtremeFloat {
        is_max: bool,
    },
    ToWhole(Rounding),
    /// These two convert from a word and to one.
    ToFloat {
        is_signed: bool,
    },
    ToSigned(Rounding),
    Double(Double),
    EqualDouble,
    LessDouble,
    AtMostDouble,
}

/// On floats of 64 bits, rounding to nearest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Double {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
    SquareRoot,
    Negate,
    Absolute,
}

/// A slot that is not used is [`Slot::UNUSED`].
pub struct LanewiseOperands {
    pub destination: Destination,
    /// The result of a test, which has no destination.
    pub flag: Predicate,
    sources: [Slot; 4],
}

pub trait LanewiseFunction: Fn(&mut Warp, &LanewiseOperands, Mask) + Send + Sync + 'static {}
impl<F: Fn(&mut Warp, &LanewiseOperands, Mask) + Send + Sync + 'static> LanewiseFunction for F {}

impl LanewiseOperands {
    pub fn of_value<const N: usize>(destination: Destination, sources: [Slot; N]) -> LanewiseOperands {
        const { assert!(N <= 4) };
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Slot::UNUSED));
        LanewiseOperands { destination, flag: Predicate::SINK, sources }
    }

    pub fn of_test<const N: usize>(flag: Predicate, sources: [Slot; N]) -> LanewiseOperands {
        LanewiseOperands { flag, ..LanewiseOperands::of_value(Slot::UNUSED.into(), sources) }
    }

    #[inline(always)]
    pub fn sources<const N: usize>(&self) -> [Slot; N] {
        std::array::from_fn(|index| self.sources[index])
    }
}

impl Lanewise {
    pub fn new(operands: LanewiseOperands, function: impl LanewiseFunction) -> Lanewise {
        Lanewise { operands, keeps_low_bits: false, meaning: None, function: Box::new(function) }
    }

    /// As `new`, compiled for the best vector instructions that this CPU has. `function` has to be `#[inline(always)]`.
    #[allow(unsafe_code)]
    pub fn vectorised(operands: LanewiseOperands, function: impl LanewiseFunction) -> Lanewise {
        #[cfg(target_arch = "x86_64")]
        if warpsmith_device::Vectors::detect().has_avx2() {
            /// A closure takes on the features of the function that it is written in.
            #[target_feature(enable = "avx2,fma,bmi2")]
            #[allow(clippy::redundant_closure)]
            fn with_avx2(operands: LanewiseOperands, function: impl LanewiseFunction) -> Lanewise {
                Lanewise::new(operands, move |warp, operands, mask| function(warp, operands, mask))
            }
            // SAFETY: the CPU has these features.
            return unsafe { with_avx2(operands, function) };
        }
        Lanewise::new(operands, function)
    }

    #[inline(always)]
    pub fn run(&self, warp: &mut Warp, mask: Mask) {
        (self.function)(warp, &self.operands, mask);
    }

    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let LanewiseOperands { destination, flag, sources } = &mut self.operands;
        visitor.reads(sources.iter_mut().filter(|source| **source != Slot::UNUSED));
        visitor.writes(Some(destination).filter(|destination| destination.slot != Slot::UNUSED));
        if *flag != Predicate::SINK {
            visitor.sets(flag);
        }
    }
}
