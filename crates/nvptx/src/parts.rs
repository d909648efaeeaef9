//! How a value of any type lies in PTX's registers, and what can stand as an operand.

use smallvec::SmallVec;
use warpsmith_ir::{Type, Types, mask};

/// A kind of register. Registers have a size but no type: instructions say how to read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Pred,
    B16,
    B32,
    B64,
    /// Only for inline assembly and 128-bit atomics.
    B128,
}

impl Class {
    pub const ALL: [Class; 5] = [Class::Pred, Class::B16, Class::B32, Class::B64, Class::B128];

    /// The smallest that holds this many bits.
    pub fn holding(bits: u32) -> Class {
        match bits {
            1 => Class::Pred,
            0..=16 => Class::B16,
            17..=32 => Class::B32,
            33..=64 => Class::B64,
            _ => Class::B128,
        }
    }

    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 128][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["%p", "%rs", "%r", "%rd", "%rq"][self as usize]
    }

    pub fn suffix(self) -> &'static str {
        [".pred", ".b16", ".b32", ".b64", ".b128"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Class, u32),
    /// Its bits, with none set above its class.
    Immediate(Class, u64),
    /// The same, spelt as an instruction on floats wants it.
    Float(Class, u64),
}

impl Operand {
    pub fn immediate(class: Class, bits: u64) -> Operand {
        Operand::Immediate(class, bits & mask(class.bits()))
    }

    pub fn class(self) -> Class {
        let (Operand::Register(class, _) | Operand::Immediate(class, _) | Operand::Float(class, _)) = self;
        class
    }
}

pub type Operands = SmallVec<[Operand; 4]>;

/// The number of bits that count in each register of a value, lowest first. Those above are unspecified.
pub type Widths = SmallVec<[u32; 8]>;

/// Whether a vector's lanes share 32-bit registers.
pub fn is_packed(ty: Type) -> bool {
    ty.is_vector() && matches!(ty.bits(), 8 | 16) && ty.total_bits().is_multiple_of(32)
}

/// The widths of a scalar or a vector.
#[inline]
pub fn leaf_widths(ty: Type) -> Widths {
    match ty.bits() {
        0 => Widths::new(),
        _ if is_packed(ty) => Widths::from_elem(32, ty.total_bits() as usize / 32),
        bits @ 1..=64 => Widths::from_elem(bits, ty.lanes() as usize),
        bits => (0..ty.lanes()).flat_map(|_| (0..bits).step_by(64).map(move |start| (bits - start).min(64))).collect(),
    }
}

/// The classes of a value's registers. The limbs of a wide integer all have 64 bits, so that carries can run through.
#[inline]
pub fn classes(types: &Types, ty: Type) -> SmallVec<[Class; 16]> {
    let of_leaf = |ty: Type| {
        leaf_widths(ty).into_iter().map(move |bits| if ty.bits() > 64 { Class::B64 } else { Class::holding(bits) })
    };
    if ty.is_aggregate() { types.leaves(ty).flat_map(|leaf| of_leaf(leaf.ty)).collect() } else { of_leaf(ty).collect() }
}

/// For each leaf of an aggregate, how many registers come before its own.
pub fn leaf_starts(types: &Types, ty: Type) -> Vec<usize> {
    let counts = types.leaves(ty).map(|leaf| leaf_widths(leaf.ty).len());
    counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect()
}
