//! Types.
//!
//! A scalar or a vector is spelt out in the 32 bits of its [`Type`], so passes make and inspect them with no table.
//! Only arrays and structs live in [`Types`].

mod aggregates;

use std::fmt;

pub use aggregates::{Aggregate, Leaf, Shape, Types};
use warpsmith_base::float::Format;

/// Bits 29 to 31 are the kind. An aggregate has its index below them; others have a lane count (0 for a scalar) in
/// bits 16 to 28, and their width, format or address space in the low half.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u32);

const KIND: u32 = 7 << 29;
const INT: u32 = 1 << 29;
const FLOAT: u32 = 2 << 29;
const POINTER: u32 = 3 << 29;
const AGGREGATE: u32 = 4 << 29;
const LANES: u32 = 0x1fff << 16;
const SHORT_POINTER: u32 = 1 << 15;

/// An address space, by its number in LLVM IR. The [`Target`](crate::Target) says what each means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Space(pub u16);

impl Space {
    pub const GENERIC: Space = Space(0);
    pub const MAX: u16 = 0x7fff;
}

impl Type {
    pub const VOID: Type = Type(0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const F16: Type = Type(FLOAT);
    pub const BF16: Type = Type(FLOAT | 1);
    pub const F32: Type = Type(FLOAT | 2);
    pub const F64: Type = Type(FLOAT | 3);
    /// A generic pointer. [`Types::pointer`] gives those of other address spaces.
    pub const PTR: Type = Type(POINTER);

    /// The widest integer that input may hold. Lowering may double it, which the encoding has room for.
    pub const MAX_INT_BITS: u32 = 16384;
    pub const MAX_LANES: u32 = 4096;

    pub const fn int(bits: u32) -> Type {
        debug_assert!(bits > 0 && bits <= 0xffff);
        Type(INT | bits)
    }

    /// A 32-bit pointer. [`Types::pointer`] gives the width that the data layout asks for.
    pub const fn short_pointer(space: Space) -> Type {
        Type(POINTER | SHORT_POINTER | space.0 as u32)
    }

    /// A vector of `lanes` of this scalar.
    pub const fn vector(self, lanes: u32) -> Type {
        debug_assert!(lanes > 0 && lanes <= Type::MAX_LANES && !self.is_aggregate());
        Type(self.0 & !LANES | lanes << 16)
    }

    /// The type of one lane; a scalar or an aggregate is its own.
    #[inline]
    pub const fn scalar(self) -> Type {
        if self.is_aggregate() { self } else { Type(self.0 & !LANES) }
    }

    /// `scalar` in the shape of this type: a vector of as many lanes, or a scalar.
    #[inline]
    pub const fn with_scalar(self, scalar: Type) -> Type {
        if self.is_vector() { Type(scalar.0 | self.0 & LANES) } else { scalar }
    }

    /// The integer, or vector of integers, with lanes as wide as this type's.
    pub const fn as_int(self) -> Type {
        self.with_scalar(Type::int(self.bits()))
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        !self.is_aggregate() && self.0 & LANES != 0
    }

    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.0 & KIND == AGGREGATE
    }

    /// One integer, float or pointer.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.0 != 0 && !self.is_aggregate() && self.0 & LANES == 0
    }

    /// A scalar of at most 64 bits, whose constants [`Op::Const`](crate::Op::Const) holds in full.
    #[inline(always)]
    pub const fn is_small_scalar(self) -> bool {
        self.is_scalar() && self.bits() <= 64
    }

    /// An integer or a vector of them.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & KIND == INT
    }

    /// A float or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 & KIND == FLOAT
    }

    /// A pointer or a vector of them.
    #[inline]
    pub const fn is_pointer(self) -> bool {
        self.0 & KIND == POINTER
    }

    /// 1 for anything but a vector.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 & LANES) >> 16 } else { 1 }
    }

    /// The width of a scalar or of one lane; 0 for void and aggregates.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self.0 & KIND {
            INT => self.0 & 0xffff,
            FLOAT => [16, 16, 32, 64][(self.0 & 3) as usize],
            POINTER if self.0 & SHORT_POINTER != 0 => 32,
            POINTER => 64,
            _ => 0,
        }
    }

    /// The width of all lanes together.
    #[inline]
    pub const fn total_bits(self) -> u32 {
        self.bits() * self.lanes()
    }

    #[inline]
    pub const fn float_format(self) -> Option<Format> {
        use Format::*;
        if self.is_float() { Some([F16, BF16, F32, F64][(self.0 & 3) as usize]) } else { None }
    }

    /// Where a pointer points. Other types say generic.
    #[inline]
    pub const fn space(self) -> Space {
        if self.is_pointer() { Space(self.0 as u16 & Space::MAX) } else { Space::GENERIC }
    }
}

/// In LLVM's spelling. [`Types::display`] spells aggregates too.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 & KIND {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.lanes(), self.scalar()),
            INT => write!(f, "i{}", self.bits()),
            FLOAT => f.write_str(["half", "bfloat", "float", "double"][(self.0 & 3) as usize]),
            POINTER if self.space() == Space::GENERIC => f.write_str("ptr"),
            POINTER => write!(f, "ptr addrspace({})", self.space().0),
            AGGREGATE => f.write_str("an aggregate"),
            _ => f.write_str("void"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
