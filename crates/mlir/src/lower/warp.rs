//! The ops of the gpu dialect that hand one lane's values to the others.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, IntCond, Op as Ir, Primitive, Shuffle, Type, Value};

use super::Parts;
use super::body::Body;
use super::types::volume;
use super::vector::{flat, positions};
use crate::{self as mlir, Attr, Op};

impl Body<'_, '_> {
    pub fn broadcast(&mut self, op: &Op) -> Result<Parts> {
        let active = self.primitive(Primitive::ActiveLanes, &[], self.mask_type())?;
        let lane = match op.require_word("broadcast_type")? {
            "specific_lane" => self.one(op, "lane")?,
            _ => {
                let first = self.builder.unary(Ir::Cttz, active);
                self.builder.resize(Ir::Zext, first, Type::I32)
            }
        };
        self.parts(op.group("value")).into_iter().map(|part| self.value_in_lane(part, lane, active)).collect()
    }

    fn value_in_lane(&mut self, value: Value, lane: Value, among: Value) -> Result<Value> {
        let last = self.int32(self.warp_size() - 1);
        let fetch =
            |this: &mut Self, scalar: &[Value]| Ok(this.shuffle(Shuffle::Index, scalar[0], [among, lane, last])?[0]);
        self.per_lane(&[value], fetch)
    }

    /// A vector that is larger inside the region than outside is dealt out among the lanes, a block to each.
    pub fn on_first_lane(&mut self, op: &Op) -> Result<Parts> {
        op.require("warp_size", |size| Attr::int(size).filter(|&size| size == self.warp_size()))?;
        let region = &op.regions[0];
        let yielded = op.body().last().map_or(&[][..], |end| &end.operands);
        if region.args().len() != op.group("args").len() || yielded.len() != op.results.len() {
            return Err(op.fault("needs as many arguments and results inside as outside"));
        }
        let all = self.builder.int(self.mask_type(), -1);
        let mut args = Parts::new();
        for (&part, &whole) in op.group("args").iter().zip(region.args()) {
            match self.blocks_of(op, whole, part)? {
                Some(blocks) => args.push(self.collect_blocks(part, whole, &blocks, all)?),
                None => args.extend(self.parts(&[part])),
            }
        }
        let lane = self.one(op, "lane")?;
        let is_first = self.builder.icmp_const(IntCond::Eq, lane, 0);
        let zeros: Parts = self.part_types(yielded)?.into_iter().map(|ty| self.builder.constant(ty, 0)).collect();
        // The region may use memory that the other lanes use before or after it.
        self.warp_barrier()?;
        let given = self.when(is_first, &zeros, |this| this.inline(region, &args))?;
        self.warp_barrier()?;
        let first = self.int32(0);
        let given = given.into_iter().map(|part| self.value_in_lane(part, first, all)).collect::<Result<Vec<_>>>()?;
        let mut given = given.into_iter();
        let mut results = Parts::new();
        for (&part, &whole) in op.results.iter().zip(yielded) {
            let own: Parts = given.by_ref().take(self.part_types(&[whole])?.len()).collect();
            results.extend(match self.blocks_of(op, whole, part)? {
                Some(blocks) => smallvec![self.own_block(own[0], whole, part, &blocks, lane)?],
                None => own,
            });
        }
        Ok(results)
    }

    /// How many blocks like `part` the whole has along each dimension, unless the two are alike.
    fn blocks_of(&self, op: &Op, whole: mlir::Value, part: mlir::Value) -> Result<Option<Vec<i64>>> {
        let (whole, part) = (self.type_of(whole), self.type_of(part));
        if whole == part {
            return Ok(None);
        }
        let blocks: Vec<i64> = whole.shape().iter().zip(part.shape()).map(|(&all, &own)| all / own.max(1)).collect();
        let shape = blocks.iter().zip(part.shape()).map(|(count, size)| count * size);
        if volume(&blocks) != self.warp_size() as u64 || mlir::Type::shaped(shape, part.element().clone()) != *whole {
            return Err(op.fault(format!("cannot deal out {whole} as {part} to each lane")));
        }
        Ok(Some(blocks))
    }

    fn collect_blocks(&mut self, part: mlir::Value, whole: mlir::Value, blocks: &[i64], all: Value) -> Result<Value> {
        let own = self.singles(&[part])?[0];
        let ty = self.lowered(self.type_of(whole))?;
        let sizes = self.type_of(part).shape();
        let mut lanes = Parts::new();
        for position in positions(self.type_of(whole).shape()) {
            let holder = flat(blocks, position.iter().zip(sizes).map(|(index, size)| index / size));
            let holder = self.int32(holder.into());
            let scalar =
                self.builder.lane(own, flat(sizes, position.iter().zip(sizes).map(|(index, size)| index % size)));
            lanes.push(self.value_in_lane(scalar, holder, all)?);
        }
        Ok(self.builder.make(Ir::Build, ty, &lanes))
    }

    fn own_block(
        &mut self,
        vector: Value,
        whole: mlir::Value,
        part: mlir::Value,
        blocks: &[i64],
        lane: Value,
    ) -> Result<Value> {
        let ty = self.lowered(self.type_of(part))?;
        let (shape, sizes) = (self.type_of(whole).shape(), self.type_of(part).shape());
        let mut start = self.index(0);
        for axis in 0..blocks.len() {
            let outer = self.builder.binary_const(Ir::Udiv, lane, volume(&blocks[axis + 1..]) as i64);
            let block = self.builder.binary_const(Ir::Urem, outer, blocks[axis]);
            let skipped = self.builder.binary_const(Ir::Mul, block, sizes[axis] * volume(&shape[axis + 1..]) as i64);
            start = self.builder.binary(Ir::Add, start, skipped);
        }
        Ok(self.build_lanes(ty, sizes, |this, position| {
            let index = this.builder.binary_const(Ir::Add, start, flat(shape, position.iter().copied()).into());
            this.builder.make(Ir::ExtractLane, ty.scalar(), &[vector, index])
        }))
    }
}
