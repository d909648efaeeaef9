//! The memref dialect.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    self as ir, Access, Align, AtomicOp, Build, Edge, Flags, IntCond, Op as Ir, Ordering, Scope, Space, Types, Value,
};

use super::body::Body;
use super::globals::{alignment, variable};
use super::types::static_size;
use super::{Parts, arith, unsupported};
use crate::types::{DYNAMIC, Layout, MemRef};
use crate::{self as mlir, Attr, Op, Type};

/// A memref with a rank. What its type fixes is a constant here.
#[derive(Clone)]
pub(super) struct Descriptor {
    pub allocated: Value,
    pub aligned: Value,
    pub offset: Value,
    pub sizes: Parts,
    pub strides: Parts,
    pub element: ir::Type,
}

impl Descriptor {
    pub fn parts(&self) -> Parts {
        [self.allocated, self.aligned, self.offset].iter().chain(&self.sizes).chain(&self.strides).copied().collect()
    }
}

/// The strides and the offset, as far as the type fixes them.
fn static_layout(layout: &Layout, shape: &[i64]) -> (Vec<i64>, i64) {
    if let Layout::Strided { strides, offset } = layout {
        return (strides.clone(), *offset);
    }
    let mut strides = vec![1i64; shape.len()];
    for axis in (1..shape.len()).rev() {
        let is_known = strides[axis] != DYNAMIC && shape[axis] != DYNAMIC;
        strides[axis - 1] = if is_known { strides[axis].wrapping_mul(shape[axis]) } else { DYNAMIC };
    }
    (strides, 0)
}

impl<'u> Body<'_, 'u> {
    pub fn ranked(&self, value: mlir::Value) -> Result<(&'u MemRef, &'u [i64])> {
        match self.type_of(value) {
            Type::MemRef(memref) if let Some(shape) = &memref.shape => Ok((memref, shape)),
            ty => Err(Diagnostic::new(format!("expected a memref with a rank, not {ty}"))),
        }
    }

    pub fn descriptor(&mut self, op: &Op, group: &str) -> Result<Descriptor> {
        let value = op.group(group)[0];
        let ((memref, shape), mut parts) = (self.ranked(value)?, self.parts(&[value]));
        let (strides, offset) = static_layout(&memref.layout, shape);
        for (part, &known) in parts.iter_mut().skip(2).zip([offset].iter().chain(shape).chain(&strides)) {
            *part = if known == DYNAMIC { *part } else { self.index(known) };
        }
        let (sizes, strides) = parts[3..].split_at(shape.len());
        let (sizes, strides, element) = (sizes.into(), strides.into(), self.lowered(&memref.element)?);
        Ok(Descriptor { allocated: parts[0], aligned: parts[1], offset: parts[2], sizes, strides, element })
    }

    fn times(&mut self, a: Value, b: Value) -> Value {
        match (self.b.function.bits(a), self.b.function.bits(b)) {
            (Some(a), Some(b)) => self.index(a.wrapping_mul(b) as i64),
            (Some(1), _) => b,
            (_, Some(1)) => a,
            _ => self.b.emit(Ir::Mul, ir::Type::I64, &[a, b], Flags::NO_SIGNED_WRAP),
        }
    }

    /// The offset, in elements, of the one at these indices.
    fn position(&mut self, memref: &Descriptor, indices: &[Value]) -> Value {
        indices.iter().zip(&memref.strides).fold(memref.offset, |sum, (&index, &stride)| {
            let term = self.times(index, stride);
            match self.b.function.bits(sum) {
                Some(0) => term,
                _ => self.b.emit(Ir::Add, ir::Type::I64, &[sum, term], Flags::NO_SIGNED_WRAP),
            }
        })
    }

    pub fn bytes_of(&mut self, element: ir::Type, counts: &[Value]) -> Value {
        let size = self.index(self.b.context.types.size(element) as i64);
        counts.iter().fold(size, |bytes, &count| self.times(count, bytes))
    }

    fn advance(&mut self, pointer: Value, bytes: Value) -> Value {
        let ty = self.b.ty(pointer);
        let bytes = self.b.resize(Ir::Sext, bytes, ty.as_int());
        self.b.emit(Ir::PtrAdd, ty, &[pointer, bytes], Flags::IN_BOUNDS)
    }

    pub fn address(&mut self, memref: &Descriptor, indices: &[Value]) -> Value {
        let position = self.position(memref, indices);
        let bytes = self.bytes_of(memref.element, &[position]);
        self.advance(memref.aligned, bytes)
    }

    /// The element that an op's `memref` and `indices` name: its address, type and alignment.
    pub fn element(&mut self, op: &Op) -> Result<(Value, ir::Type, Align)> {
        let memref = self.descriptor(op, "memref")?;
        let address = self.address(&memref, &self.list(op, "indices")?);
        Ok((address, memref.element, alignment(op).unwrap_or(self.b.context.types.align(memref.element))))
    }

    /// Each of `numbers`, or the next of `values` where it is dynamic.
    pub fn mixed(&mut self, numbers: &[i64], values: &[Value]) -> Result<Parts> {
        let mut rest = values.iter().copied();
        let all = numbers.iter().map(|&number| if number == DYNAMIC { rest.next() } else { Some(self.index(number)) });
        let all = all.collect::<Option<Parts>>().filter(|_| rest.next().is_none());
        all.ok_or_else(|| Diagnostic::new("there must be one operand for each dynamic size, offset or stride"))
    }

    fn mixed_group(&mut self, op: &Op, group: &str, count: usize) -> Result<Parts> {
        let numbers = op.require(&format!("static_{group}"), |attr| attr.ints().filter(|all| all.len() == count))?;
        self.mixed(numbers, &self.list(op, group)?)
    }

    /// A row-major memref of the type of `result`, in the memory that `place` gives for its bytes and pointer type.
    pub fn fresh(
        &mut self,
        result: mlir::Value,
        dynamic: &[Value],
        place: impl FnOnce(&mut Self, Value, ir::Type) -> Result<Value>,
    ) -> Result<Descriptor> {
        let (memref, shape) = self.ranked(result)?;
        if memref.layout != Layout::RowMajor {
            return Err(Diagnostic::new(format!("new memory cannot have the layout of {memref}")));
        }
        let (sizes, element) = (self.mixed(shape, dynamic)?, self.lowered(&memref.element)?);
        let mut strides: Parts = smallvec![self.index(1); sizes.len()];
        for axis in (1..sizes.len()).rev() {
            strides[axis - 1] = self.times(strides[axis], sizes[axis]);
        }
        let (bytes, pointer) = (self.bytes_of(element, &sizes), self.part_types(&[result])?[0]);
        let aligned = place(self, bytes, pointer)?;
        let aligned = self.space_cast(aligned, pointer);
        Ok(Descriptor { allocated: aligned, aligned, offset: self.index(0), sizes, strides, element })
    }

    fn space_cast(&mut self, pointer: Value, to: ir::Type) -> Value {
        let pointer =
            if self.b.ty(pointer) == to { pointer } else { self.b.cast(Ir::SpaceCast, pointer, ir::Type::PTR) };
        self.b.cast(Ir::SpaceCast, pointer, to)
    }

    /// The memory of a kernel's `workgroup` or `private` argument.
    pub fn attribution(&mut self, value: mlir::Value, is_shared: bool) -> Result<Parts> {
        let memref = self.ranked(value)?.0;
        let element = self.lowered(&memref.element)?;
        let size = static_size(memref, self.b.context.types.size(element))?;
        let align = self.b.context.types.align(element);
        let place = |this: &mut Self, _, _| match is_shared {
            true => Ok(this.allocate_static("workgroup", variable(Space::SHARED, size, align))),
            false => Ok(this.frame_slot(ir::Type::PTR, size, align)),
        };
        Ok(self.fresh(value, &[], place)?.parts())
    }

    pub fn memref(&mut self, op: &Op, name: &str) -> Result<Parts> {
        Ok(match name {
            "alloc" | "alloca" => self.allocate(op)?,
            "get_global" => {
                let address = self.address_of(self.unit.named(op, "name")?);
                self.fresh(op.results[0], &[], |_, _, _| Ok(address))?.parts()
            }
            "dealloc" => {
                let allocated = self.head(op)?[0];
                let allocated = self.space_cast(allocated, ir::Type::PTR);
                smallvec![self.call_external("free", &[allocated], ir::Type::VOID)]
            }
            "load" => {
                let (address, ty, align) = self.element(op)?;
                smallvec![self.b.load(ty, address, align, Flags::empty())]
            }
            "store" => {
                let ((address, _, align), value) = (self.element(op)?, self.one(op, "value")?);
                smallvec![self.b.store(address, value, align, Flags::empty())]
            }
            "atomic_rmw" | "generic_atomic_rmw" => smallvec![self.atomic(op)?],
            "copy" => self.copy(op)?,
            "cast" | "memory_space_cast" | "assume_alignment" => self.cast(op)?,
            "dim" => smallvec![self.dimension(op)?],
            "rank" => match self.ranked(op.operands[0]) {
                Ok((_, shape)) => smallvec![self.index(shape.len() as i64)],
                Err(_) => smallvec![self.parts(&op.operands)[0]],
            },
            "extract_aligned_pointer_as_index" => {
                let aligned = self.head(op)?[1];
                smallvec![warpsmith_llvm::lower::cast(
                    &mut self.b,
                    Ir::PtrToInt,
                    aligned,
                    ir::Type::I64,
                    Flags::empty()
                )]
            }
            "extract_strided_metadata" => {
                let mut parts = self.descriptor(op, "memref")?.parts();
                parts.insert(2, self.index(0));
                parts
            }
            "reinterpret_cast" => {
                let (mut parts, rank) = (self.head(op)?, self.ranked(op.results[0])?.1.len());
                for (group, count) in [("offsets", 1), ("sizes", rank), ("strides", rank)] {
                    parts.extend(self.mixed_group(op, group, count)?);
                }
                parts
            }
            "view" => {
                let source = self.descriptor(op, "memref")?;
                let start = self.advance(source.aligned, self.one(op, "shift")?);
                let view = self.fresh(op.results[0], &self.list(op, "sizes")?, |_, _, _| Ok(start))?;
                Descriptor { allocated: source.allocated, ..view }.parts()
            }
            "subview" => self.subview(op)?.parts(),
            "collapse_shape" | "expand_shape" => self.reshape(op)?.parts(),
            _ => return Err(unsupported(op)),
        })
    }

    fn allocate(&mut self, op: &Op) -> Result<Parts> {
        let element = self.lowered(&self.ranked(op.results[0])?.0.element)?;
        let align = alignment(op).unwrap_or(self.b.context.types.align(element));
        let mut allocated = None;
        let memref = self.fresh(op.results[0], &self.list(op, "sizes")?, |this, bytes, pointer| {
            Ok(match this.b.function.bits(bytes).filter(|&size| size < Types::MAX_SIZE) {
                Some(size) if pointer.space() == Space::SHARED => {
                    this.allocate_static("workgroup", variable(Space::SHARED, size, align))
                }
                None if pointer.space() == Space::SHARED => {
                    return Err(op.fault("of shared memory needs a static shape"));
                }
                Some(size) if op.is("memref.alloca") => this.frame_slot(ir::Type::PTR, size, align),
                None if op.is("memref.alloca") => this.b.make(Ir::Alloca(align), ir::Type::PTR, &[bytes]),
                _ => this.allocate_on_heap(bytes, align, &mut allocated),
            })
        })?;
        let allocated = self.space_cast(allocated.unwrap_or(memref.aligned), self.b.ty(memref.aligned));
        Ok(Descriptor { allocated, ..memref }.parts())
    }

    /// `malloc` aligns to 16 bytes. For more, the start moves up within a larger block, which goes to `block`.
    fn allocate_on_heap(&mut self, bytes: Value, align: Align, block: &mut Option<Value>) -> Value {
        if align.bytes() <= 16 {
            return self.call_external("malloc", &[bytes], ir::Type::PTR);
        }
        let bytes = self.b.binary_const(Ir::Add, bytes, align.bytes() as i64);
        let start = *block.insert(self.call_external("malloc", &[bytes], ir::Type::PTR));
        let address = self.b.make(Ir::PtrToInt, ir::Type::I64, &[start]);
        let negated = self.b.negate(address);
        let padding = self.b.binary_const(Ir::And, negated, align.bytes() as i64 - 1);
        self.advance(start, padding)
    }

    /// Reads the first fields of the descriptor behind a memref with no rank.
    fn fields(&mut self, descriptor: Value, types: &[ir::Type]) -> Parts {
        let field = |(index, &ty): (i64, _)| {
            let address = self.b.offset(descriptor, 8 * index);
            self.b.load(ty, address, Align::of(8), Flags::empty())
        };
        (0..).zip(types).map(field).collect()
    }

    /// The two pointers of the op's `memref`, with a rank or without.
    pub fn head(&mut self, op: &Op) -> Result<Parts> {
        let (value, parts) = (op.group("memref")[0], self.parts(op.group("memref")));
        match self.type_of(value) {
            Type::MemRef(memref) if memref.shape.is_none() => {
                let pointer = self.b.context.types.pointer(self.unit.side.space(memref)?);
                Ok(self.fields(parts[1], &[pointer; 2]))
            }
            _ => self.ranked(value).map(|_| parts[..2].into()),
        }
    }

    fn cast(&mut self, op: &Op) -> Result<Parts> {
        let (parts, wanted) = (self.parts(&op.operands), self.part_types(&op.results)?);
        match (self.ranked(op.operands[0]), self.ranked(op.results[0])) {
            (Ok(_), Ok(_)) => {
                let mut parts = self.descriptor(op, "memref")?.parts();
                parts[..2].iter_mut().for_each(|pointer| *pointer = self.space_cast(*pointer, wanted[0]));
                Ok(parts)
            }
            (Ok((_, shape)), Err(_)) => {
                let parts = self.descriptor(op, "memref")?.parts();
                Ok(smallvec![self.index(shape.len() as i64), self.spill(&parts)?.0])
            }
            (Err(_), Ok(_)) if parts.len() == 2 => Ok(self.fields(parts[1], &wanted)),
            (Err(fault), _) => Err(fault),
        }
    }

    fn dimension(&mut self, op: &Op) -> Result<Value> {
        let axis = self.one(op, "index")?;
        if let (Err(_), &[_, descriptor]) = (self.ranked(op.operands[0]), &self.parts(op.group("memref"))[..]) {
            let bytes = self.bytes_of(ir::Type::I64, &[axis]);
            let shifted = self.advance(descriptor, bytes);
            let address = self.b.offset(shifted, 24);
            return Ok(self.b.load(ir::Type::I64, address, Align::of(8), Flags::empty()));
        }
        let sizes = self.descriptor(op, "memref")?.sizes;
        if let Some(axis) = self.b.function.bits(axis) {
            return sizes.get(axis as usize).copied().ok_or_else(|| op.fault("names a dimension that is not there"));
        }
        let none = self.index(0);
        Ok((0..).zip(sizes).fold(none, |chosen, (position, size)| {
            let is_meant = self.b.icmp_const(IntCond::Eq, axis, position);
            self.b.select(is_meant, size, chosen)
        }))
    }

    fn subview(&mut self, op: &Op) -> Result<Descriptor> {
        let source = self.descriptor(op, "memref")?;
        let rank = source.sizes.len();
        let (offsets, steps) = (self.mixed_group(op, "offsets", rank)?, self.mixed_group(op, "strides", rank)?);
        let (sizes, stated) = (self.mixed_group(op, "sizes", rank)?, op.require("static_sizes", Attr::ints)?);
        let offset = self.position(&source, &offsets);
        let mut view = Descriptor { offset, sizes: Parts::new(), strides: Parts::new(), ..source.clone() };
        // The result may leave out dimensions of size 1. Which of two such stays makes no difference to any address.
        let mut wanted = self.ranked(op.results[0])?.1;
        for axis in 0..rank {
            if wanted.len() == rank - axis || stated[axis] != 1 || wanted.first() == Some(&1) {
                wanted.split_off_first().ok_or_else(|| op.fault("drops a dimension whose size is not 1"))?;
                view.sizes.push(sizes[axis]);
                view.strides.push(self.times(source.strides[axis], steps[axis]));
            }
        }
        Ok(view)
    }

    fn reshape(&mut self, op: &Op) -> Result<Descriptor> {
        let (source, rank) = (self.descriptor(op, "memref")?, self.ranked(op.results[0])?.1.len());
        let groups = op.require("reassociation", Attr::array)?.iter();
        let lengths: Vec<usize> = groups.map(|group| group.array().map_or(0, <[Attr]>::len)).collect();
        let collapses = op.is("memref.collapse_shape");
        let (few, many) = if collapses { (rank, source.sizes.len()) } else { (source.sizes.len(), rank) };
        if lengths.len() != few || lengths.contains(&0) || few > 0 && lengths.iter().sum::<usize>() != many {
            return Err(op.fault("has a reassociation that does not fit its types"));
        }
        let one = self.index(1);
        let mut view = Descriptor { sizes: smallvec![one; rank], strides: smallvec![one; rank], ..source.clone() };
        if !collapses {
            view.sizes = self.mixed(op.require("static_output_shape", Attr::ints)?, &self.list(op, "sizes")?)?;
            view.sizes.resize(rank, one);
        }
        let mut start = 0;
        for (group, length) in lengths.into_iter().enumerate() {
            let axes = start..start + length;
            if collapses {
                view.sizes[group] = axes.clone().fold(one, |size, axis| self.times(size, source.sizes[axis]));
                let inner = axes.rev().find(|&axis| source.sizes[axis] != one).unwrap_or(start + length - 1);
                view.strides[group] = source.strides[inner];
            } else {
                let mut stride = source.strides[group];
                for axis in axes.rev() {
                    view.strides[axis] = stride;
                    stride = self.times(stride, view.sizes[axis]);
                }
            }
            start += length;
        }
        Ok(view)
    }

    fn copy(&mut self, op: &Op) -> Result<Parts> {
        let (from, to) = (self.descriptor(op, "from")?, self.descriptor(op, "to")?);
        if from.sizes.len() != to.sizes.len() || from.element != to.element {
            return Err(op.fault("needs two memrefs of the same shape and element"));
        }
        let align = self.b.context.types.align(from.element);
        if op.operands.iter().all(|&memref| self.ranked(memref).is_ok_and(|(ty, _)| ty.layout == Layout::RowMajor)) {
            let args = [to.aligned, from.aligned, self.bytes_of(from.element, &from.sizes)];
            return Ok(smallvec![self.b.make(Ir::MemMove(align, align), ir::Type::VOID, &args)]);
        }
        let ranges: Vec<_> = from.sizes.iter().map(|&size| [self.index(0), size, self.index(1)]).collect();
        self.nest(&ranges, &[], &[], &mut |this, indices, _| {
            let (source, target) = (this.address(&from, indices), this.address(&to, indices));
            let value = this.b.load(from.element, source, align, Flags::empty());
            this.b.store(target, value, align, Flags::empty());
            Ok(Parts::new())
        })
    }

    fn atomic(&mut self, op: &Op) -> Result<Value> {
        let (address, ty, align) = self.element(op)?;
        let access = Access { align, ordering: Ordering::AcquireRelease, scope: Scope::System };
        let Some(kind) = op.word("kind") else {
            let update =
                |this: &mut Self, old| this.inline(&op.regions[0], &[old])?.pop().ok_or_else(|| unsupported(op));
            return self.retry(address, ty, access, update);
        };
        let (value, operation) = (self.one(op, "value")?, arith::binary(kind));
        let native = match operation {
            None => AtomicOp::Exchange,
            Some(Ir::Add) => AtomicOp::Add,
            Some(Ir::And) => AtomicOp::And,
            Some(Ir::Or) => AtomicOp::Or,
            Some(Ir::Xor) => AtomicOp::Xor,
            Some(Ir::Smin) => AtomicOp::Smin,
            Some(Ir::Smax) => AtomicOp::Smax,
            Some(Ir::Umin) => AtomicOp::Umin,
            Some(Ir::Umax) => AtomicOp::Umax,
            Some(Ir::Fadd) => AtomicOp::Fadd,
            Some(other) => return self.retry(address, ty, access, |this, old| Ok(this.b.binary(other, old, value))),
        };
        Ok(self.b.make(Ir::Atomic(native, access), ty, &[address, value]))
    }

    /// A compare-and-swap loop. It compares bits, so that it ends on a NaN too. Gives the old value.
    fn retry(
        &mut self,
        address: Value,
        ty: ir::Type,
        access: Access,
        update: impl FnOnce(&mut Self, Value) -> Result<Value>,
    ) -> Result<Value> {
        if ty.is_aggregate() {
            return Err(Diagnostic::new("an atomic update needs a number"));
        }
        let bits = ty.as_int();
        let first = self.b.make(Ir::Load(Access { ordering: Ordering::Relaxed, ..access }), bits, &[address]);
        let ((header, guess), after) = (self.block_with([bits]), self.b.function.add_block());
        self.jump(header, &[first]);
        self.b.block = header;
        let old = self.b.reinterpret(guess[0], ty);
        let new = update(self, old)?;
        let new = self.b.reinterpret(new, bits);
        let found = self.b.make(Ir::CompareExchange(access), bits, &[address, guess[0], new]);
        let is_done = self.b.icmp(IntCond::Eq, found, guess[0]);
        self.branch(is_done, Edge::new(after, &[]), Edge::new(header, &[found]));
        self.b.block = after;
        Ok(old)
    }
}
