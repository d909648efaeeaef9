//! The vector dialect's loads and stores, along the last dimension of a memref.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Flags, IntCond, Op as Ir, Type, Value};
use warpsmith_llvm::lower::call_intrinsic;

use super::descriptor::Descriptor;
use crate::Op;
use crate::attribute::innermost_map;
use crate::lower::Parts;
use crate::lower::body::Body;

impl Body<'_, '_> {
    /// `result` is void for a store.
    pub fn transfer(&mut self, op: &Op, result: Type) -> Result<Parts> {
        let memref = self.descriptor(op, "memref")?;
        let rank = memref.sizes.len();
        let is_transfer = op.name.starts_with("vector.transfer");
        if is_transfer && (rank == 0 || op.attr("permutation_map") != Some(&innermost_map(rank))) {
            return Err(op.fault("can be compiled only along the last dimension"));
        }
        let is_inside = op.attr("in_bounds").and_then(|all| all.array()?.first()?.int()).is_some_and(|flag| flag != 0);
        let is_bounded = is_transfer && (!is_inside || !op.group("mask").is_empty());
        if is_bounded || !self.lies_like_a_vector(&memref) {
            return self.transfer_lanes(op, &memref, result, is_bounded);
        }
        let (address, _, align) = self.element(op)?;
        let none = Flags::empty();
        let (name, args) = match (self.list(op, "mask")?.pop(), self.list(op, "value")?.pop()) {
            (Some(mask), Some(value)) if result == Type::VOID => ("llvm.masked.store", [value, address, mask]),
            (Some(mask), Some(value)) => ("llvm.masked.load", [address, mask, value]),
            (None, Some(value)) => return Ok(smallvec![self.builder.store(address, value, align, none)]),
            (_, None) => return Ok(smallvec![self.builder.load(result, address, align, none)]),
        };
        Ok(call_intrinsic(&mut self.builder, name, &args, [align; 2], result, none)?.into_iter().collect())
    }

    /// A vector's lanes are packed bit to bit, while each element of a memref, even an `i1`, has bytes of its own.
    fn lies_like_a_vector(&self, memref: &Descriptor) -> bool {
        let fills_its_bytes = 8 * self.builder.context.types.size(memref.element) == memref.element.bits().into();
        let is_dense = |&stride: &Value| fills_its_bytes && self.builder.function.bits(stride) == Some(1);
        memref.element.is_vector() || memref.strides.last().is_none_or(is_dense)
    }

    /// A lane that is masked, or past the end if that `is_bounded`, writes nothing and reads what the op has for it.
    fn transfer_lanes(&mut self, op: &Op, memref: &Descriptor, result: Type, is_bounded: bool) -> Result<Parts> {
        let mut indices = self.list(op, "indices")?;
        let axis = indices.len().checked_sub(1).ok_or_else(|| op.fault("needs an index for each dimension"))?;
        let first = indices[axis];
        let [vector, mask, padding] = [self.list(op, "value")?, self.list(op, "mask")?, self.list(op, "padding")?];
        let align = self.builder.context.types.align(memref.element);
        let mut lanes = Parts::new();
        for lane in 0..vector.first().map_or(result, |&vector| self.builder.ty(vector)).lanes() {
            indices[axis] = self.builder.binary_const(Ir::Add, first, lane.into());
            let given = vector.first().map(|&vector| self.builder.lane(vector, lane));
            let is_chosen = mask.first().map(|&mask| self.builder.lane(mask, lane));
            let is_inside = is_bounded.then(|| self.builder.icmp(IntCond::Slt, indices[axis], memref.sizes[axis]));
            let access = |this: &mut Self| {
                let address = this.address(memref, &indices);
                let Some(value) = given.filter(|_| result == Type::VOID) else {
                    return Ok(smallvec![this.builder.load(memref.element, address, align, Flags::empty())]);
                };
                this.builder.store(address, value, align, Flags::empty());
                Ok(Parts::new())
            };
            let otherwise = padding.first().copied().or(given).filter(|_| result != Type::VOID);
            lanes.extend(
                match is_chosen.into_iter().chain(is_inside).reduce(|a, b| self.builder.binary(Ir::And, a, b)) {
                    Some(is_on) => self.when(is_on, otherwise.as_slice(), access)?,
                    None => access(self)?,
                },
            );
        }
        Ok(if result == Type::VOID { lanes } else { smallvec![self.builder.make(Ir::Build, result, &lanes)] })
    }
}
