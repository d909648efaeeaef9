//! The memref dialect.

mod allocate;
mod atomic;
mod descriptor;
mod transfer;
mod views;

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{self as ir, Build, Flags, IntCond, Op as Ir, Value};
use warpsmith_llvm::lower::cast;

use super::body::Body;
use super::{Parts, unsupported};
use crate::Op;
use crate::types::Layout;

impl Body<'_, '_> {
    pub fn memref(&mut self, op: &Op, name: &str) -> Result<Parts> {
        Ok(match name {
            "alloc" | "alloca" => self.allocate(op)?,
            "get_global" => {
                let address = self.address_of(self.unit.named(op, "name")?);
                self.fresh(op.results[0], &[], |_, _, _| Ok(address))?.parts()
            }
            "dealloc" => {
                let [allocated, _] = self.pointers(op)?;
                let allocated = self.space_cast(allocated, ir::Type::PTR);
                smallvec![self.call_external("free", &[allocated], ir::Type::VOID)]
            }
            "load" => {
                let (address, ty, align) = self.element(op)?;
                smallvec![self.builder.load(ty, address, align, Flags::empty())]
            }
            "store" => {
                let (address, _, align) = self.element(op)?;
                let value = self.one(op, "value")?;
                smallvec![self.builder.store(address, value, align, Flags::empty())]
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
                let [_, aligned] = self.pointers(op)?;
                smallvec![cast(&mut self.builder, Ir::PtrToInt, aligned, ir::Type::I64, Flags::empty())]
            }
            "extract_strided_metadata" => {
                let mut parts = self.descriptor(op, "memref")?.parts();
                parts.insert(2, self.index(0));
                parts
            }
            "reinterpret_cast" => self.reinterpret(op)?,
            "view" => self.view(op)?.parts(),
            "subview" => self.subview(op)?.parts(),
            "transpose" => self.transpose(op)?.parts(),
            "collapse_shape" | "expand_shape" => self.reshape(op)?.parts(),
            _ => return Err(unsupported(op)),
        })
    }

    fn dimension(&mut self, op: &Op) -> Result<Value> {
        let axis = self.one(op, "index")?;
        if let (Err(_), &[_, descriptor]) = (self.ranked(op.operands[0]), &self.parts(op.group("memref"))[..]) {
            return Ok(self.stored_size(descriptor, axis));
        }
        let sizes = self.descriptor(op, "memref")?.sizes;
        if let Some(axis) = self.builder.function.bits(axis) {
            return sizes.get(axis as usize).copied().ok_or_else(|| op.fault("names a dimension that is not there"));
        }
        let none = self.index(0);
        Ok((0..).zip(sizes).fold(none, |chosen, (position, size)| {
            let is_meant = self.builder.icmp_const(IntCond::Eq, axis, position);
            self.builder.select(is_meant, size, chosen)
        }))
    }

    fn copy(&mut self, op: &Op) -> Result<Parts> {
        let (from, to) = (self.descriptor(op, "from")?, self.descriptor(op, "to")?);
        if from.sizes.len() != to.sizes.len() || from.element != to.element {
            return Err(op.fault("needs two memrefs of the same shape and element"));
        }
        let align = self.builder.context.types.align(from.element);
        if op.operands.iter().all(|&memref| self.ranked(memref).is_ok_and(|(ty, _)| ty.layout == Layout::RowMajor)) {
            let args = [to.aligned, from.aligned, self.bytes_of(from.element, &from.sizes)];
            return Ok(smallvec![self.builder.make(Ir::MemMove(align, align), ir::Type::VOID, &args)]);
        }
        let ranges: Vec<_> = from.sizes.iter().map(|&size| [self.index(0), size, self.index(1)]).collect();
        self.nest(&ranges, &[], &[], &mut |this, indices, _| {
            let (source, target) = (this.address(&from, indices), this.address(&to, indices));
            let value = this.builder.load(from.element, source, align, Flags::empty());
            this.builder.store(target, value, align, Flags::empty());
            Ok(Parts::new())
        })
    }
}
