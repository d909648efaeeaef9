//! The parts that stand for a memref, and the addresses of its elements.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{self as ir, Align, Build, Flags, Op as Ir, Value};

use crate::lower::Parts;
use crate::lower::body::Body;
use crate::lower::globals::alignment;
use crate::types::{DYNAMIC, Layout, MemRef};
use crate::{self as mlir, Op, Type};

/// In memory, each field of a descriptor takes this much.
const FIELD_BYTES: i64 = 8;
/// The two pointers and the offset come before the sizes.
const FIRST_SIZE: usize = 3;

/// A memref with a rank. What its type fixes is a constant here.
#[derive(Clone)]
pub struct Descriptor {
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
        let (memref, shape) = self.ranked(value)?;
        let mut parts = self.parts(&[value]);
        let (strides, offset) = static_layout(&memref.layout, shape);
        for (part, &known) in parts.iter_mut().skip(2).zip([offset].iter().chain(shape).chain(&strides)) {
            *part = if known == DYNAMIC { *part } else { self.index(known) };
        }
        let (sizes, strides) = parts[FIRST_SIZE..].split_at(shape.len());
        let sizes = sizes.into();
        let strides = strides.into();
        let element = self.lowered(&memref.element)?;
        Ok(Descriptor { allocated: parts[0], aligned: parts[1], offset: parts[2], sizes, strides, element })
    }

    pub(super) fn times(&mut self, a: Value, b: Value) -> Value {
        match (self.builder.function.bits(a), self.builder.function.bits(b)) {
            (Some(a), Some(b)) => self.index(a.wrapping_mul(b) as i64),
            (Some(1), _) => b,
            (_, Some(1)) => a,
            _ => self.builder.emit(Ir::Mul, ir::Type::I64, &[a, b], Flags::NO_SIGNED_WRAP),
        }
    }

    /// The offset, in elements, of the one at these indices.
    pub(super) fn position(&mut self, memref: &Descriptor, indices: &[Value]) -> Value {
        indices.iter().zip(&memref.strides).fold(memref.offset, |sum, (&index, &stride)| {
            let term = self.times(index, stride);
            match self.builder.function.bits(sum) {
                Some(0) => term,
                _ => self.builder.emit(Ir::Add, ir::Type::I64, &[sum, term], Flags::NO_SIGNED_WRAP),
            }
        })
    }

    pub fn bytes_of(&mut self, element: ir::Type, counts: &[Value]) -> Value {
        let size = self.index(self.builder.context.types.size(element) as i64);
        counts.iter().fold(size, |bytes, &count| self.times(count, bytes))
    }

    pub fn advance(&mut self, pointer: Value, bytes: Value) -> Value {
        let ty = self.builder.ty(pointer);
        let bytes = self.builder.resize(Ir::Sext, bytes, ty.as_int());
        self.builder.emit(Ir::PtrAdd, ty, &[pointer, bytes], Flags::IN_BOUNDS)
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
        Ok((address, memref.element, alignment(op).unwrap_or(self.builder.context.types.align(memref.element))))
    }

    /// Each of `numbers`, or the next of `values` where it is dynamic.
    pub fn mixed(&mut self, numbers: &[i64], values: &[Value]) -> Result<Parts> {
        let mut rest = values.iter().copied();
        let all = numbers.iter().map(|&number| if number == DYNAMIC { rest.next() } else { Some(self.index(number)) });
        let all = all.collect::<Option<Parts>>().filter(|_| rest.next().is_none());
        all.ok_or_else(|| Diagnostic::new("there must be one operand for each dynamic size, offset or stride"))
    }

    pub fn space_cast(&mut self, pointer: Value, to: ir::Type) -> Value {
        let pointer = if self.builder.ty(pointer) == to {
            pointer
        } else {
            self.builder.cast(Ir::SpaceCast, pointer, ir::Type::PTR)
        };
        self.builder.cast(Ir::SpaceCast, pointer, to)
    }

    /// Reads the first fields of the descriptor behind a memref with no rank.
    pub(super) fn fields(&mut self, descriptor: Value, types: &[ir::Type]) -> Parts {
        let field = |(index, &ty): (i64, _)| {
            let address = self.builder.offset(descriptor, FIELD_BYTES * index);
            self.builder.load(ty, address, Align::of(FIELD_BYTES as u64), Flags::empty())
        };
        (0..).zip(types).map(field).collect()
    }

    /// Reads one size from the descriptor behind a memref with no rank.
    pub(super) fn stored_size(&mut self, descriptor: Value, axis: Value) -> Value {
        let bytes = self.bytes_of(ir::Type::I64, &[axis]);
        let shifted = self.advance(descriptor, bytes);
        let address = self.builder.offset(shifted, FIELD_BYTES * FIRST_SIZE as i64);
        self.builder.load(ir::Type::I64, address, Align::of(FIELD_BYTES as u64), Flags::empty())
    }

    /// The allocated and the aligned pointer of the op's `memref`, with a rank or without.
    pub fn pointers(&mut self, op: &Op) -> Result<[Value; 2]> {
        let value = op.group("memref")[0];
        let parts = self.parts(op.group("memref"));
        let parts = match self.type_of(value) {
            Type::MemRef(memref) if memref.shape.is_none() => {
                let pointer = self.builder.context.types.pointer(self.unit.side.space(self.target(), memref)?);
                self.fields(parts[1], &[pointer; 2])
            }
            _ => self.ranked(value).map(|_| parts)?,
        };
        Ok([parts[0], parts[1]])
    }
}
