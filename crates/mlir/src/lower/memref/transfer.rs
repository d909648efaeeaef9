//! The vector dialect's loads and stores.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Flags, IntCond, Op as Ir, Type, Value};
use warpsmith_llvm::lower::call_intrinsic;

use super::descriptor::Descriptor;
use crate::affine::{Map, innermost_map};
use crate::lower::Parts;
use crate::lower::body::Body;
use crate::lower::vector::{flat, positions};
use crate::{Attr, Op};

/// One dimension of the vector.
#[derive(Clone, Copy)]
struct Axis {
    size: i64,
    /// The memref's dimension that it runs along. With none, it repeats the same elements.
    along: Option<usize>,
    /// Whether it may reach past the end of that.
    is_bounded: bool,
}

impl Body<'_, '_> {
    /// `result` is void for a store.
    pub fn transfer(&mut self, op: &Op, result: Type) -> Result<Parts> {
        let memref = self.descriptor(op, "memref")?;
        let shape = self.type_of(*op.results.first().or(op.group("value").first()).unwrap_or(&op.operands[0])).shape();
        let is_transfer = op.name.starts_with("vector.transfer");
        if !is_transfer && (memref.element.is_vector() || memref.sizes.is_empty()) {
            return self.transfer_whole(op, result);
        }
        if memref.element.is_vector() {
            return Err(op.fault("can be compiled only for a memref of scalars"));
        }
        let axes = axes(op, shape, memref.sizes.len(), is_transfer)?;
        let has_rows = axes.last().is_some_and(|last| last.along.is_some_and(|axis| self.is_dense(&memref, axis)));
        let is_masked = !op.group("mask").is_empty();
        match axes[..] {
            _ if !has_rows || axes.iter().any(|axis| axis.is_bounded) => {
                self.transfer_lanes(op, &memref, &axes, result)
            }
            [_] if !(is_masked && is_transfer) => self.transfer_whole(op, result),
            _ if is_masked => self.transfer_lanes(op, &memref, &axes, result),
            _ => self.transfer_rows(op, &memref, &axes, result),
        }
    }

    /// A vector's lanes are packed bit to bit, while each element of a memref, even an `i1`, has bytes of its own.
    fn is_dense(&self, memref: &Descriptor, axis: usize) -> bool {
        let fills_its_bytes = 8 * self.builder.context.types.size(memref.element) == memref.element.bits().into();
        fills_its_bytes && self.builder.function.bits(memref.strides[axis]) == Some(1)
    }

    fn transfer_whole(&mut self, op: &Op, result: Type) -> Result<Parts> {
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

    /// The memref's indices for a position in the vector.
    fn indices_at(&mut self, op: &Op, axes: &[Axis], position: &[i64]) -> Result<Parts> {
        let mut indices = self.list(op, "indices")?;
        for (along, &step) in axes.iter().zip(position).filter_map(|(axis, step)| Some((axis.along?, step))) {
            indices[along] = self.builder.binary_const(Ir::Add, indices[along], step);
        }
        Ok(indices)
    }

    fn transfer_rows(&mut self, op: &Op, memref: &Descriptor, axes: &[Axis], result: Type) -> Result<Parts> {
        let mut outer: Vec<i64> = axes.iter().map(|axis| axis.size).collect();
        let length = outer.pop().unwrap_or(1) as u32;
        let align = self.builder.context.types.align(memref.element);
        let stored = self.list(op, "value")?.pop();
        let mut lanes = Parts::new();
        for (first, position) in (0..).step_by(length as usize).zip(positions(&outer)) {
            let indices = self.indices_at(op, axes, &position)?;
            let address = self.address(memref, &indices);
            if let Some(vector) = stored {
                let row = self.lanes_of(vector, first..first + length);
                self.builder.store(address, row, align, Flags::empty());
            } else {
                let row = self.builder.load(result.scalar().vector(length), address, align, Flags::empty());
                lanes.extend((0..length).map(|lane| self.builder.lane(row, lane)));
            }
        }
        Ok(self.loaded(result, lanes))
    }

    fn transfer_lanes(&mut self, op: &Op, memref: &Descriptor, axes: &[Axis], result: Type) -> Result<Parts> {
        let shape: Vec<i64> = axes.iter().map(|axis| axis.size).collect();
        // A mask has the dimensions of the memory, in their order there.
        let mut masked: Vec<usize> = (0..axes.len()).filter(|&axis| axes[axis].along.is_some()).collect();
        masked.sort_by_key(|&axis| axes[axis].along);
        let mask_shape: Vec<i64> = masked.iter().map(|&axis| shape[axis]).collect();
        let mask = self.list(op, "mask")?.pop();
        let mut lanes = Parts::new();
        for (lane, position) in (0..).zip(positions(&shape)) {
            let indices = self.indices_at(op, axes, &position)?;
            let mask_lane = flat(&mask_shape, masked.iter().map(|&axis| position[axis]));
            let mut is_on = mask.map(|mask| self.builder.lane(mask, mask_lane));
            for along in axes.iter().filter(|axis| axis.is_bounded).filter_map(|axis| axis.along) {
                let is_inside = self.builder.icmp(IntCond::Slt, indices[along], memref.sizes[along]);
                is_on = Some(is_on.map_or(is_inside, |is_on| self.builder.binary(Ir::And, is_on, is_inside)));
            }
            lanes.extend(self.transfer_lane(op, memref.element, lane, is_on, |this| this.address(memref, &indices))?);
        }
        Ok(self.loaded(result, lanes))
    }

    /// `vector.gather` and `vector.scatter`.
    pub fn transfer_scattered(&mut self, op: &Op, result: Type) -> Result<Parts> {
        let (start, element, _) = self.element(op)?;
        let (offsets, mask) = (self.one(op, "offsets")?, self.one(op, "mask")?);
        let mut lanes = Parts::new();
        for lane in 0..self.builder.ty(offsets).lanes() {
            let is_on = self.builder.lane(mask, lane);
            lanes.extend(self.transfer_lane(op, element, lane, Some(is_on), |this| {
                let offset = this.builder.lane(offsets, lane);
                let offset = this.builder.resize(Ir::Sext, offset, Type::I64);
                let bytes = this.bytes_of(element, &[offset]);
                this.advance(start, bytes)
            })?);
        }
        Ok(self.loaded(result, lanes))
    }

    /// A lane that is not on writes nothing, and reads what the op has for it.
    fn transfer_lane(
        &mut self,
        op: &Op,
        element: Type,
        lane: u32,
        is_on: Option<Value>,
        address: impl FnOnce(&mut Self) -> Value,
    ) -> Result<Parts> {
        let is_store = op.results.is_empty();
        let given = self.list(op, "value")?.pop().map(|vector| self.builder.lane(vector, lane));
        let align = self.builder.context.types.align(element);
        let access = |this: &mut Self| {
            let address = address(this);
            let Some(value) = given.filter(|_| is_store) else {
                return Ok(smallvec![this.builder.load(element, address, align, Flags::empty())]);
            };
            this.builder.store(address, value, align, Flags::empty());
            Ok(Parts::new())
        };
        let otherwise = self.list(op, "padding")?.pop().or(given).filter(|_| !is_store);
        match is_on {
            Some(is_on) => self.when(is_on, otherwise.as_slice(), access),
            None => access(self),
        }
    }

    fn loaded(&mut self, result: Type, lanes: Parts) -> Parts {
        if result == Type::VOID { lanes } else { smallvec![self.builder.make(Ir::Build, result, &lanes)] }
    }
}

fn axes(op: &Op, shape: &[i64], rank: usize, is_transfer: bool) -> Result<Vec<Axis>> {
    let innermost = innermost_map(rank, shape.len());
    let map = Map::of(op.attr("permutation_map").unwrap_or(&innermost)).filter(|map| map.dimensions == rank);
    let along = map.and_then(|map| map.projection()).filter(|along| along.len() == shape.len());
    let along = along.ok_or_else(|| op.fault("needs a dimension of the memref, or 0, for each of the vector's"))?;
    let in_bounds = op.attr("in_bounds").and_then(Attr::array).unwrap_or_default();
    let axis = |(index, along): (usize, Option<usize>)| {
        let is_inside = in_bounds.get(index).and_then(Attr::int).is_some_and(|flag| flag != 0);
        Axis { size: shape[index], along, is_bounded: is_transfer && !is_inside }
    };
    Ok(along.into_iter().enumerate().map(axis).collect())
}
