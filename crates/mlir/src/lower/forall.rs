//! `scf.forall`. In a kernel, its `mapping` says who shares out the iterations. Otherwise they run in order.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Dimension, IntCond, Op as Ir, Type, Value};

use super::body::Body;
use super::{Parts, Side};
use crate::{Attr, Op};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Workers {
    Blocks,
    /// The threads of a block, so many at a time.
    Threads(i64),
    Lanes,
}

/// The workers that an op's `mapping` names, and its loops from the one whose index changes fastest.
fn mapping(op: &Op) -> Result<Option<(Workers, Vec<usize>)>> {
    let entries = op.attr("mapping").and_then(Attr::array).unwrap_or_default();
    let read = |entry: &Attr| {
        let workers = match entry.to_string().split_once('<')?.0 {
            "#gpu.block" => Workers::Blocks,
            "#gpu.warpgroup" => Workers::Threads(128),
            "#gpu.warp" => Workers::Threads(32),
            "#gpu.thread" => Workers::Threads(1),
            "#gpu.lane" => Workers::Lanes,
            _ => return None,
        };
        Some((workers, entry.enumerator()?.to_owned()))
    };
    let faulty = || op.fault("needs a mapping of each loop to blocks, warp groups, warps, threads or lanes, all alike");
    let entries = entries.iter().map(read).collect::<Option<Vec<_>>>().ok_or_else(faulty)?;
    let Some(&(workers, _)) = entries.first() else { return Ok(None) };
    if entries.len() != op.regions[0].args().len() || entries.iter().any(|entry| entry.0 != workers) {
        return Err(faulty());
    }
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_key(|&index| &entries[index].1);
    Ok(Some((workers, order)))
}

impl Body<'_, '_> {
    pub fn forall(&mut self, op: &Op) -> Result<Parts> {
        if let Some(&output) = op.group("outputs").first() {
            return Err(super::types::unsupported(self.type_of(output)));
        }
        let mut bounds = |group, name| self.mixed(op.require(name, Attr::ints)?, &self.list(op, group)?);
        let lows = bounds("lows", "staticLowerBound")?;
        let highs = bounds("highs", "staticUpperBound")?;
        let steps = bounds("steps", "staticStep")?;
        let ranges: Vec<_> = (0..lows.len()).map(|axis| [lows[axis], highs[axis], steps[axis]]).collect();
        match if self.unit.side == Side::Device { mapping(op)? } else { None } {
            Some((workers, order)) => self.share_out(op, &ranges, workers, &order),
            None => self.nest(&ranges, &[], &[], &mut |this, counters, _| this.inline(&op.regions[0], counters)),
        }
    }

    /// With the iterations numbered, each worker takes every one whose number is its own modulo the count of workers.
    fn share_out(&mut self, op: &Op, ranges: &[[Value; 3]], workers: Workers, order: &[usize]) -> Result<Parts> {
        let mut nested = Vec::new();
        op.body()
            .iter()
            .for_each(|inner| inner.walk(&mut |it| nested.extend(Some(it).filter(|it| it.is("scf.forall")))));
        for inner in nested {
            match (workers, mapping(inner)?.map(|(inner, _)| inner)) {
                (_, None) | (Workers::Blocks, Some(Workers::Threads(_) | Workers::Lanes)) => {}
                (Workers::Threads(32), Some(Workers::Lanes)) => {}
                _ => return Err(inner.fault("can be mapped only to threads inside blocks, or to lanes inside warps")),
            }
        }
        let counts: Parts = ranges.iter().map(|&range| self.trip_count(range)).collect();
        let one = self.index(1);
        let total = counts.iter().fold(one, |total, &count| self.builder.binary(Ir::Mul, total, count));
        let [own, stride] = self.worker(workers)?.map(|number| self.builder.resize(Ir::Zext, number, Type::I64));
        self.counted([own, total, stride], IntCond::Slt, &[], |this, mut number, _| {
            let mut counters: Parts = smallvec![number; ranges.len()];
            for &axis in order {
                let [low, _, step] = ranges[axis];
                let trips = this.builder.binary(Ir::Urem, number, counts[axis]);
                let distance = this.builder.binary(Ir::Mul, trips, step);
                counters[axis] = this.builder.binary(Ir::Add, low, distance);
                number = this.builder.binary(Ir::Udiv, number, counts[axis]);
            }
            this.inline(&op.regions[0], &counters)
        })?;
        // What follows may use what any iteration wrote.
        match workers {
            Workers::Blocks => {}
            Workers::Threads(_) => _ = self.barrier()?,
            Workers::Lanes => _ = self.warp_barrier()?,
        }
        Ok(Parts::new())
    }

    fn trip_count(&mut self, [low, high, step]: [Value; 3]) -> Value {
        let length = self.builder.binary(Ir::Sub, high, low);
        let length = self.builder.binary_const(Ir::Smax, length, 0);
        self.rounded_quotient("ceildivu", length, step)
    }

    /// The number of this worker, and how many there are.
    fn worker(&mut self, workers: Workers) -> Result<[Value; 2]> {
        Ok(match workers {
            Workers::Blocks => self.flat_place(Dimension::BlockIndex, Dimension::GridSize)?,
            Workers::Lanes => [self.lane()?, self.int32(self.warp_size())],
            Workers::Threads(size) => {
                let [thread, threads] = self.flat_thread()?;
                let rounded = self.builder.binary_const(Ir::Add, threads, size - 1);
                [thread, rounded].map(|count| self.builder.binary_const(Ir::Udiv, count, size))
            }
        })
    }
}
