//! Arrays and structs, and the layout of every type in memory.

use std::fmt;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};

use super::{AGGREGATE, KIND, POINTER, Space, Type};
use crate::{Align, MemoryKind, PointerWidth, Target, Vendor};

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
    /// Of a struct.
    fields: Box<[Leaf]>,
}

impl Aggregate {
    fn is_laid_out_like(&self, other: &Aggregate) -> bool {
        self.size == other.size && self.fields.iter().zip(&other.fields).all(|(a, b)| a.offset == b.offset)
    }
}

/// A member of an aggregate. The members that are no aggregates themselves are its leaves, numbered depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
    /// The number of this leaf, or of the first leaf inside this member.
    pub index: u64,
}

/// The aggregates of a module, and what its data layout decides.
#[derive(Clone, Debug)]
pub struct Types {
    aggregates: Vec<Aggregate>,
    known: FxHashMap<Shape, Type>,
    pub target: &'static Target,
    /// Address spaces with 32-bit pointers.
    pub short_spaces: Vec<Space>,
    /// An integer is aligned to its size, up to this. It must be set before any aggregate is made.
    pub max_int_align: Align,
    /// What stands for a pointer into one of AMD's buffers, once a reader has met one.
    pub buffer_pointer: Option<Type>,
    /// What stands for `fp128`, likewise.
    pub quad: Option<Type>,
}

impl Types {
    pub const MAX_DEPTH: u32 = 256;
    pub const MAX_SIZE: u64 = 1 << 47;
    /// The most leaves of an aggregate that is held as a value. In memory there is no such limit.
    pub const MAX_VALUE_LEAVES: u64 = 16384;
    /// That of `i256`, the widest integer that the GPU's data layout names.
    pub const MAX_SCALAR_ALIGN: u64 = 32;

    /// With the layout that a module has if it states none.
    pub fn new(target: &'static Target) -> Types {
        let short = target.spaces.iter().filter(|info| info.width == PointerWidth::Short);
        Types {
            aggregates: Vec::new(),
            known: FxHashMap::default(),
            target,
            short_spaces: short.map(|info| info.space).collect(),
            buffer_pointer: None,
            quad: None,
            max_int_align: Align::of(if target.vendor == Vendor::Amd { 8 } else { Types::MAX_SCALAR_ALIGN }),
        }
    }

    pub fn pointer(&self, space: Space) -> Type {
        if self.short_spaces.contains(&space) { Type::short_pointer(space) } else { Type(POINTER | u32::from(space.0)) }
    }

    /// In the usual space for this kind of memory.
    pub fn pointer_to(&self, kind: MemoryKind) -> Type {
        self.pointer(self.target.space(kind))
    }

    /// That of a variadic argument in its buffer.
    pub fn variadic_align(&self, ty: Type) -> Align {
        if self.target.vendor == Vendor::Amd { Align::of(4) } else { self.align(ty) }
    }

    /// What a pointer of this type leads to.
    #[inline]
    pub fn memory_kind(&self, pointer: Type) -> MemoryKind {
        self.target.kind(pointer.space())
    }

    /// Whether no aggregate has been made.
    pub fn is_empty(&self) -> bool {
        self.aggregates.is_empty()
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
        let mut size = 0u64;
        let mut leaves = 0;
        let mut align = Align::BYTE;
        let mut depth = 0;
        let mut fields = Vec::with_capacity(members.len());
        for &member in members {
            if member == Type::VOID {
                return Err(Diagnostic::new("an array or struct cannot hold `void`"));
            }
            let member_align = if packed { Align::BYTE } else { self.align(member) };
            size = size.next_multiple_of(member_align.bytes());
            fields.push(Leaf { ty: member, offset: size, index: leaves });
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
        Ok(Aggregate { shape, size, align, leaves: leaves * count, depth: depth + 1, fields: fields.into() })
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

    /// The least alignment of a value in memory.
    #[inline]
    pub fn align(&self, ty: Type) -> Align {
        let preferred = self.preferred_align(ty);
        if ty.is_int() && ty.is_scalar() { preferred.min(self.max_int_align) } else { preferred }
    }

    /// That of a variable or an atomic operation that states none.
    #[inline]
    pub fn preferred_align(&self, ty: Type) -> Align {
        let natural = self.store_size(ty).next_power_of_two();
        match self.aggregate(ty) {
            Some(aggregate) => aggregate.align,
            None if ty.is_vector() => Align::of(natural),
            None => Align::of(natural.min(Self::MAX_SCALAR_ALIGN)),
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
            Shape::Struct { .. } => aggregate.fields.get(index as usize).copied(),
        }
    }

    /// The position of the direct member that holds leaf `leaf`, and that member.
    pub fn member_with_leaf(&self, ty: Type, leaf: u64) -> Option<(u64, Leaf)> {
        let aggregate = self.aggregate(ty).filter(|aggregate| leaf < aggregate.leaves)?;
        let position = match aggregate.shape {
            Shape::Array { element, .. } => leaf / self.leaf_count(element),
            Shape::Struct { .. } => aggregate.fields.partition_point(|field| field.index <= leaf) as u64 - 1,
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
            let ty = self.intern(shape)?;
            if self.aggregate(ty).is_some_and(|ours| !ours.is_laid_out_like(aggregate)) {
                let why = format!("the inputs' data layouts place the members of {} differently", self.display(ty));
                return Err(Diagnostic::new(why).with_help("give all inputs the same `target datalayout`"));
            }
            imported.push(ty);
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
        let mut types = Types::new(&crate::HOST);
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
        assert!(Types::new(&crate::HOST).array(Type::I64, u64::MAX).is_err());
    }
}
