//! New memory: on the heap, on the stack, or shared by a block.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{self as ir, Align, Build, MemoryKind, Op as Ir, Types, Value};

use super::descriptor::Descriptor;
use crate::lower::Parts;
use crate::lower::body::Body;
use crate::lower::globals::alignment;
use crate::lower::types::static_size;
use crate::types::Layout;
use crate::{self as mlir, Op};

const MALLOC_ALIGN: u64 = 16;

impl Body<'_, '_> {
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
        let sizes = self.mixed(shape, dynamic)?;
        let element = self.lowered(&memref.element)?;
        let mut strides: Parts = smallvec![self.index(1); sizes.len()];
        for axis in (1..sizes.len()).rev() {
            strides[axis - 1] = self.times(strides[axis], sizes[axis]);
        }
        let bytes = self.bytes_of(element, &sizes);
        let pointer = self.part_types(&[result])?[0];
        let aligned = place(self, bytes, pointer)?;
        let aligned = self.space_cast(aligned, pointer);
        Ok(Descriptor { allocated: aligned, aligned, offset: self.index(0), sizes, strides, element })
    }

    /// The memory of a kernel's `workgroup` or `private` argument.
    pub fn attribution(&mut self, value: mlir::Value, is_shared: bool, least_align: Align) -> Result<Parts> {
        let memref = self.ranked(value)?.0;
        let element = self.lowered(&memref.element)?;
        let size = static_size(memref, self.builder.context.types.size(element))?;
        let align = self.builder.context.types.align(element).max(least_align);
        let place = |this: &mut Self, _, _| match is_shared {
            true => Ok(this.allocate_static("workgroup", this.shared_variable(size, align))),
            false => Ok(this.frame_slot(size, align)),
        };
        Ok(self.fresh(value, &[], place)?.parts())
    }

    pub(super) fn allocate(&mut self, op: &Op) -> Result<Parts> {
        let element = self.lowered(&self.ranked(op.results[0])?.0.element)?;
        let align = alignment(op).unwrap_or(self.builder.context.types.align(element));
        let mut allocated = None;
        let memref = self.fresh(op.results[0], &self.list(op, "sizes")?, |this, bytes, pointer| {
            let is_shared = this.builder.context.types.memory_kind(pointer) == MemoryKind::Shared;
            Ok(match this.builder.function.bits(bytes).filter(|&size| size < Types::MAX_SIZE) {
                Some(size) if is_shared => this.allocate_static("workgroup", this.shared_variable(size, align)),
                None if is_shared => {
                    return Err(op.fault("of shared memory needs a static shape"));
                }
                Some(size) if op.is("memref.alloca") => this.frame_slot(size, align),
                None if op.is("memref.alloca") => warpsmith_llvm::lower::alloca(
                    &mut this.builder,
                    ir::Type::I8,
                    Some(bytes),
                    Some(align),
                    ir::Space::GENERIC,
                )?,
                _ => this.allocate_on_heap(bytes, align, &mut allocated),
            })
        })?;
        let allocated = self.space_cast(allocated.unwrap_or(memref.aligned), self.builder.ty(memref.aligned));
        Ok(Descriptor { allocated, ..memref }.parts())
    }

    /// For more alignment than `malloc` gives, the start moves up within a larger block, which goes to `block`.
    fn allocate_on_heap(&mut self, bytes: Value, align: Align, block: &mut Option<Value>) -> Value {
        if align.bytes() <= MALLOC_ALIGN {
            return self.call_external("malloc", &[bytes], ir::Type::PTR);
        }
        let bytes = self.builder.binary_const(Ir::Add, bytes, align.bytes() as i64);
        let start = *block.insert(self.call_external("malloc", &[bytes], ir::Type::PTR));
        let address = self.builder.make(Ir::PtrToInt, ir::Type::I64, &[start]);
        let negated = self.builder.negate(address);
        let padding = self.builder.binary_const(Ir::And, negated, align.bytes() as i64 - 1);
        self.advance(start, padding)
    }
}
