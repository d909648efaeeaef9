//! `gpu.all_reduce` and `gpu.subgroup_reduce`.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Flags, IntCond, Op as Ir, Primitive, Shuffle, Type, Value};

use super::Parts;
use super::arith::combining;
use super::body::Body;
use crate::{Attr, Op};

impl Body<'_, '_> {
    fn combine(&mut self, op: &Op, a: Value, b: Value) -> Result<Parts> {
        match op.regions.first().filter(|region| !region.blocks.is_empty()) {
            Some(region) => self.inline(region, &[a, b]),
            None => Ok(smallvec![self.builder.binary(combining(op, "op", self.builder.ty(a))?, a, b)]),
        }
    }

    fn is_uniform(&self, op: &Op) -> bool {
        op.has("uniform") || op.results.iter().all(|result| self.converged.contains(result))
    }

    /// The thread's lane, and how many lanes its warp has. The last warp of a block may be a part of one.
    fn place_in_warp(&mut self, [thread, threads]: [Value; 2]) -> [Value; 2] {
        let lane = self.builder.binary_const(Ir::And, thread, self.warp_size() - 1);
        let first = self.builder.binary(Ir::Sub, thread, lane);
        let left = self.builder.binary(Ir::Sub, threads, first);
        [lane, self.builder.binary_const(Ir::Umin, left, self.warp_size())]
    }

    /// Every lane of a cluster ends with the result, which is over those of its lanes that have come.
    pub fn reduce_warp(&mut self, op: &Op) -> Result<Value> {
        let stride = op.attr("cluster_stride").and_then(Attr::int).unwrap_or(1);
        let size = op.attr("cluster_size").and_then(Attr::int).unwrap_or(self.warp_size());
        let fits = |number: i64| (1..=self.warp_size()).contains(&number) && number.count_ones() == 1;
        if !fits(size) || !fits(stride) || !fits(size * stride) {
            return Err(op.fault("needs a cluster size and stride that are powers of two, and fit in a warp"));
        }
        let present = if self.is_uniform(op) {
            let thread = self.flat_thread()?;
            let [_, count] = self.place_in_warp(thread);
            self.first_lanes(count)
        } else {
            self.primitive(Primitive::ActiveLanes, &[], self.mask_type())?
        };
        let value = self.one(op, "value")?;
        let is_whole = self.builder.icmp_const(IntCond::Eq, present, -1);
        let sum = self.when(is_whole, &[value], |this| this.butterfly(op, value, size, stride))?;
        let is_partial = self.builder.not(is_whole);
        Ok(self.when(is_partial, &sum, |this| this.lane_by_lane(op, value, present, size, stride))?[0])
    }

    fn butterfly(&mut self, op: &Op, value: Value, size: i64, stride: i64) -> Result<Parts> {
        let all = self.builder.int(self.mask_type(), -1);
        let last = self.int32(self.warp_size() - 1);
        (0..size.ilog2()).try_fold(smallvec![value], |sum: Parts, step| {
            let distance = self.int32(stride << step);
            let [other, _] = self.shuffle(Shuffle::Butterfly, sum[0], [all, distance, last])?;
            self.combine(op, sum[0], other)
        })
    }

    /// Each lane fetches the values of its cluster in order. In place of one that is not `present`, it fetches its own.
    fn lane_by_lane(&mut self, op: &Op, value: Value, present: Value, size: i64, stride: i64) -> Result<Parts> {
        let lane = self.lane()?;
        let [zero, last, step, end] = [0, self.warp_size() - 1, stride, size * stride].map(|number| self.int32(number));
        let start = self.builder.binary_const(Ir::And, lane, !((size - 1) * stride));
        let has_sum = self.builder.constant(Type::I1, 0);
        let mut carried =
            self.counted([zero, end, step], IntCond::Ult, &[value, has_sum], |this, distance, carried| {
                let member = this.builder.binary(Ir::Add, start, distance);
                let position = this.builder.resize(Ir::Zext, member, this.mask_type());
                let shifted = this.builder.binary(Ir::Lshr, present, position);
                let is_present = this.builder.cast(Ir::Trunc, shifted, Type::I1);
                let source = this.builder.select(is_present, member, lane);
                let [other, _] = this.shuffle(Shuffle::Index, value, [present, source, last])?;
                let combined = this.combine(op, carried[0], other)?[0];
                let with_other = this.builder.select(carried[1], combined, other);
                let sum = this.builder.select(is_present, with_other, carried[0]);
                Ok(smallvec![sum, this.builder.binary(Ir::Or, carried[1], is_present)])
            })?;
        carried.truncate(1);
        Ok(carried)
    }

    /// Each warp's first lane gathers the warp's values and publishes the result. Then every thread combines those.
    pub fn reduce_block(&mut self, op: &Op) -> Result<Value> {
        let mut count = 0;
        op.walk(&mut |inner| count += u32::from(inner.is("gpu.all_reduce")));
        if count > 1 {
            return Err(op.fault("cannot have another inside it"));
        }
        if !self.is_uniform(op) {
            return Err(op
                .fault("may be reached by only some threads of a block, which would wait for the others for ever")
                .with_help("if all of them reach it together, mark it `uniform`"));
        }
        let value = self.one(op, "value")?;
        let ty = self.builder.ty(value);
        let size = self.builder.context.types.size(ty);
        let align = self.builder.context.types.align(ty);
        let slots = self.allocate_static("reduction", self.shared_variable(size * self.warp_size() as u64, align));
        let slot = |this: &mut Self, warp: Value| {
            let warp = this.builder.resize(Ir::Zext, warp, this.builder.ty(slots).as_int());
            let bytes = this.builder.binary_const(Ir::Mul, warp, size as i64);
            this.builder.binary(Ir::PtrAdd, slots, bytes)
        };

        let [thread, threads] = self.flat_thread()?;
        let [lane, active] = self.place_in_warp([thread, threads]);
        let partial = self.gather(op, value, active)?;
        let leads = self.builder.icmp_const(IntCond::Eq, lane, 0);
        self.when(leads, &[], |this| {
            let warp = this.builder.binary_const(Ir::Udiv, thread, this.warp_size());
            let address = slot(this, warp);
            this.builder.store(address, partial, align, Flags::empty());
            Ok(Parts::new())
        })?;
        self.barrier()?;

        let one = self.int32(1);
        let warps = self.warps_of(threads);
        let start = self.builder.load(ty, slots, align, Flags::empty());
        let total = self.counted([one, warps, one], IntCond::Ult, &[start], |this, warp, sum| {
            let address = slot(this, warp);
            let next = this.builder.load(ty, address, align, Flags::empty());
            this.combine(op, sum[0], next)
        })?;
        // In a loop, the next round must not overwrite what a slower warp has yet to read.
        self.barrier()?;
        Ok(total[0])
    }

    /// The values of the first `active` lanes, combined in lane 0.
    fn gather(&mut self, op: &Op, value: Value, active: Value) -> Result<Value> {
        let mask = self.first_lanes(active);
        let last = self.builder.binary_const(Ir::Sub, active, 1);
        let steps = [0, self.warp_size().ilog2().into(), 1].map(|number| self.int32(number));
        let sums = self.counted(steps, IntCond::Ult, &[value], |this, step, sum| {
            let distance = this.builder.binary(Ir::Shl, steps[2], step);
            let [other, is_there] = this.shuffle(Shuffle::Down, sum[0], [mask, distance, last])?;
            this.when(is_there, sum, |this| this.combine(op, sum[0], other))
        })?;
        Ok(sums[0])
    }
}
