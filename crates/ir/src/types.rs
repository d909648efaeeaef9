//! Types and their layout in memory.
//!
//! A scalar or a vector is spelt out in the 32 bits of its [`Type`], so passes make and inspect them with no table.
//! Only arrays and structs live in [`Types`].

use std::fmt;

use rustc_hash::FxHashMap;
use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result};

use crate::Align;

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

/// An address space, by the number that GPU front ends give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Space(pub u16);

impl Space {
    pub const GENERIC: Space = Space(0);
    pub const GLOBAL: Space = Space(1);
    pub const SHARED: Space = Space(3);
    pub const CONSTANT: Space = Space(4);
    pub const LOCAL: Space = Space(5);
    pub const TENSOR: Space = Space(6);
    pub const CLUSTER: Space = Space(7);
    pub const PARAM: Space = Space(101);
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Type, count: u64 },
    Struct { fields: Box<[Type]>, packed: bool },
}

/// An array or a struct, with its layout.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub shape: Shape,
    size: u64,
    align: Align,
    leaves: u64,
    depth: u32,
    /// For each field of a struct, its byte offset and the number of leaves before it.
    starts: Box<[(u64, u64)]>,
}

/// A member of an aggregate. The members that are no aggregates themselves are its leaves, numbered depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
    /// The number of this leaf, or of the first leaf inside this member.
    pub index: u64,
}

/// The aggregates of a module, and the width of its pointers.
#[derive(Clone, Debug, Default)]
pub struct Types {
    aggregates: Vec<Aggregate>,
    known: FxHashMap<Shape, Type>,
    /// Address spaces with 32-bit pointers, besides tensor memory, which always has them.
    pub short_spaces: Vec<Space>,
}

impl Types {
    pub const MAX_DEPTH: u32 = 256;
    pub const MAX_SIZE: u64 = 1 << 47;
    /// The most leaves of an aggregate that is held as a value. In memory there is no such limit.
    pub const MAX_VALUE_LEAVES: u64 = 16384;

    pub fn pointer(&self, space: Space) -> Type {
        let short = space == Space::TENSOR || self.short_spaces.contains(&space);
        if short { Type::short_pointer(space) } else { Type(POINTER | u32::from(space.0)) }
    }

    pub fn array(&mut self, element: Type, count: u64) -> Result<Type> {
        self.intern(Shape::Array { element, count })
    }

    pub fn structure(&mut self, fields: &[Type], packed: bool) -> Result<Type> {
        self.intern(Shape::Struct { fields: fields.into(), packed })
    }

    fn intern(&mut self, shape: Shape) -> Result<Type> {
        if let Some(&known) = self.known.get(&shape) {
            return Ok(known);
        }
        let aggregate = self.lay_out(shape.clone())?;
        let ty = Type(AGGREGATE | self.aggregates.len() as u32);
        self.aggregates.push(aggregate);
        self.known.insert(shape, ty);
        Ok(ty)
    }

    fn lay_out(&self, shape: Shape) -> Result<Aggregate> {
        let (members, count, packed) = match &shape {
            Shape::Array { element, count } => (std::slice::from_ref(element), *count, false),
            Shape::Struct { fields, packed } => (&fields[..], 1, *packed),
        };
        let too_large = || Diagnostic::new("this type is over the size limit of 128 TiB");
        let (mut size, mut leaves, mut align, mut depth) = (0u64, 0, Align::BYTE, 0);
        let mut starts = Vec::with_capacity(members.len());
        for &member in members {
            if member == Type::VOID {
                return Err(Diagnostic::new("an array or struct cannot hold `void`"));
            }
            let member_align = if packed { Align::BYTE } else { self.align(member) };
            size = size.next_multiple_of(member_align.bytes());
            starts.push((size, leaves));
            size = Some(size + self.size(member)).filter(|&size| size <= Self::MAX_SIZE).ok_or_else(too_large)?;
            leaves += self.leaf_count(member);
            align = align.max(member_align);
            depth = depth.max(self.aggregate(member).map_or(0, |inner| inner.depth));
        }
        if depth >= Self::MAX_DEPTH {
            return Err(Diagnostic::new(format!("this type nests deeper than the limit of {}", Self::MAX_DEPTH)));
        }
        let size = size.next_multiple_of(align.bytes()).checked_mul(count);
        let size = size.filter(|&size| size <= Self::MAX_SIZE).ok_or_else(too_large)?;
        Ok(Aggregate { shape, size, align, leaves: leaves * count, depth: depth + 1, starts: starts.into() })
    }

    #[inline]
    pub fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        ty.is_aggregate().then(|| &self.aggregates[(ty.0 & !KIND) as usize])
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or(ty.total_bits().div_ceil(8).into(), |aggregate| aggregate.size)
    }

    /// The distance between elements of an array.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.store_size(ty).next_multiple_of(self.align(ty).bytes())
    }

    #[inline]
    pub fn align(&self, ty: Type) -> Align {
        let natural = self.store_size(ty).next_power_of_two();
        match self.aggregate(ty) {
            Some(aggregate) => aggregate.align,
            None if ty.is_vector() => Align::of(natural),
            None => Align::of(natural.min(32)),
        }
    }

    pub fn leaf_count(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or((ty != Type::VOID).into(), |aggregate| aggregate.leaves)
    }

    /// A direct member of an aggregate.
    pub fn member(&self, ty: Type, index: u64) -> Option<Leaf> {
        let aggregate = self.aggregate(ty)?;
        match aggregate.shape {
            Shape::Array { element, count } => (index < count).then(|| Leaf {
                ty: element,
                offset: index * self.size(element),
                index: index * self.leaf_count(element),
            }),
            Shape::Struct { ref fields, .. } => {
                let (offset, first) = *aggregate.starts.get(index as usize)?;
                Some(Leaf { ty: fields[index as usize], offset, index: first })
            }
        }
    }

    /// The position of the direct member that holds leaf `leaf`, and that member.
    pub fn member_with_leaf(&self, ty: Type, leaf: u64) -> Option<(u64, Leaf)> {
        let aggregate = self.aggregate(ty).filter(|aggregate| leaf < aggregate.leaves)?;
        let position = match aggregate.shape {
            Shape::Array { element, .. } => leaf / self.leaf_count(element),
            Shape::Struct { .. } => aggregate.starts.partition_point(|start| start.1 <= leaf) as u64 - 1,
        };
        Some((position, self.member(ty, position)?))
    }

    /// Leaf number `index`. A type that is no aggregate is its own leaf 0.
    pub fn leaf(&self, ty: Type, index: u64) -> Leaf {
        let mut leaf = Leaf { ty, offset: 0, index: 0 };
        while let Some((_, member)) = self.member_with_leaf(leaf.ty, index - leaf.index) {
            leaf = Leaf { ty: member.ty, offset: leaf.offset + member.offset, index: leaf.index + member.index };
        }
        leaf
    }

    pub fn leaves(&self, ty: Type) -> impl Iterator<Item = Leaf> {
        (0..self.leaf_count(ty)).map(move |index| self.leaf(ty, index))
    }

    /// Adds the aggregates of `other`, and returns the translation of its types.
    pub fn import(&mut self, other: &Types) -> Result<impl Fn(Type) -> Type + use<>> {
        fn translate(imported: &[Type], ty: Type) -> Type {
            if ty.is_aggregate() { imported[(ty.0 & !KIND) as usize] } else { ty }
        }
        let mut imported = Vec::with_capacity(other.aggregates.len());
        for aggregate in &other.aggregates {
            let mut shape = aggregate.shape.clone();
            match &mut shape {
                Shape::Array { element, .. } => *element = translate(&imported, *element),
                Shape::Struct { fields, .. } => fields.iter_mut().for_each(|ty| *ty = translate(&imported, *ty)),
            }
            imported.push(self.intern(shape)?);
        }
        Ok(move |ty| translate(&imported, ty))
    }

    /// In LLVM's spelling.
    pub fn display(&self, ty: Type) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, ty))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, ty: Type) -> fmt::Result {
        match self.aggregate(ty).map(|aggregate| &aggregate.shape) {
            None => write!(f, "{ty}"),
            Some(Shape::Array { element, count }) => write!(f, "[{count} x {}]", self.display(*element)),
            Some(Shape::Struct { fields, packed }) => {
                f.write_str(if *packed { "<{" } else { "{" })?;
                for (position, &field) in fields.iter().enumerate() {
                    write!(f, "{} {}", if position > 0 { "," } else { "" }, self.display(field))?;
                }
                f.write_str(if *packed { " }>" } else { " }" })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_are_numbered_depth_first_and_skip_empty_members() {
        let mut types = Types::default();
        let empty = types.structure(&[], false).unwrap();
        let pair = types.array(Type::F32.vector(3), 2).unwrap();
        let record = types.structure(&[Type::I8, empty, pair, Type::int(24), empty], false).unwrap();
        let found: Vec<_> = types.leaves(record).map(|leaf| (leaf.ty.to_string(), leaf.offset)).collect();
        let wanted = [("i8", 0), ("<3 x float>", 16), ("<3 x float>", 32), ("i24", 48)];
        assert_eq!(found, wanted.map(|(ty, offset)| (ty.to_owned(), offset)));
        assert_eq!((types.size(record), types.align(record).bytes()), (64, 16));
    }

    #[test]
    fn an_oversized_type_is_refused() {
        assert!(Types::default().array(Type::I64, u64::MAX).is_err());
    }
}
