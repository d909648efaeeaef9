//! The vector dialect's reductions and products. Each is a nest of loops, unrolled, that adds terms to its results.

use warpsmith_base::Result;
use warpsmith_ir::{Build, Op as Ir, Type, Value};

use super::{flat, positions};
use crate::affine::Map;
use crate::lower::arith::combining_by;
use crate::lower::body::{Body, flags};
use crate::lower::types::volume;
use crate::{Attr, Op};

const MOST_TERMS: u64 = 1 << 20;

/// An operand or the result, and the loop that runs along each of its dimensions.
struct Indexed<'a> {
    shape: &'a [i64],
    loops: Vec<usize>,
}

impl Indexed<'_> {
    fn lane_at(&self, counters: &[i64]) -> u32 {
        flat(self.shape, self.loops.iter().map(|&index| counters[index]))
    }
}

/// The loops of each factor, and last those of the result.
fn loops_of(op: &Op, ranks: &[usize]) -> Result<Vec<Vec<usize>>> {
    let all = |rank: usize| Vec::from_iter(0..rank);
    Ok(match &*op.name {
        "vector.reduction" => vec![all(ranks[0]), vec![]],
        "vector.outerproduct" => {
            vec![all(ranks[0]), (ranks[0]..ranks[0] + ranks[1]).collect(), all(ranks[0] + ranks[1])]
        }
        "vector.multi_reduction" => {
            let reduced = op.require("reduction_dims", Attr::ints)?;
            vec![all(ranks[0]), (0..ranks[0]).filter(|&axis| !reduced.contains(&(axis as i64))).collect()]
        }
        _ => op.require("indexing_maps", |maps| {
            let loops = |map| Map::of(map)?.projection()?.into_iter().collect();
            maps.array().filter(|maps| maps.len() == 3)?.iter().map(loops).collect()
        })?,
    })
}

/// How often each loop runs, if all agree on that.
fn trip_counts(all: &[Indexed]) -> Option<Vec<i64>> {
    let mut counts = vec![None; all.iter().flat_map(|it| &it.loops).max().map_or(0, |last| last + 1)];
    for Indexed { shape, loops } in all {
        let agrees = |(&index, &size): (&usize, &i64)| *counts[index].get_or_insert(size) == size;
        (shape.len() == loops.len() && loops.iter().zip(*shape).all(agrees)).then_some(())?;
    }
    counts.into_iter().collect()
}

impl Body<'_, '_> {
    pub(super) fn reduce_lanes(&mut self, op: &Op, ty: Type, shape: &[i64]) -> Result<Value> {
        let groups: &[&str] = if op.group("vector").is_empty() { &["a", "b"] } else { &["vector"] };
        let factors = groups.iter().map(|group| self.shaped(op, group)).collect::<Result<Vec<_>>>()?;
        let loops = loops_of(op, &Vec::from_iter(factors.iter().map(|(_, shape)| shape.len())))?;
        let shapes = factors.iter().map(|&(_, shape)| shape).chain([shape]);
        let indexed: Vec<Indexed> = shapes.zip(loops).map(|(shape, loops)| Indexed { shape, loops }).collect();
        let counts = trip_counts(&indexed).ok_or_else(|| op.fault("has shapes that do not fit together"))?;
        if volume(&counts) > MOST_TERMS {
            return Err(op.fault(format!("is over the limit of {MOST_TERMS} terms")));
        }
        let scalar = ty.scalar();
        let combine = combining_by(op, op.attr("kind").and_then(Attr::enumerator).unwrap_or("add"), scalar)?;
        let start = self.list(op, "start")?.pop();
        let mut sums: Vec<_> = (0..ty.lanes()).map(|lane| start.map(|start| self.lane_or_self(start, lane))).collect();
        for counters in positions(&counts) {
            let lanes = factors.iter().zip(&indexed).map(|(&(factor, _), indexed)| {
                let lane = self.lane_or_self(factor, indexed.lane_at(&counters));
                if scalar.is_float() {
                    self.builder.cast(Ir::FloatCast, lane, scalar)
                } else {
                    self.builder.resize(Ir::Sext, lane, scalar)
                }
            });
            let lanes: Vec<Value> = lanes.collect();
            let sum = &mut sums[indexed[factors.len()].lane_at(&counters) as usize];
            *sum = Some(self.accumulate(op, combine, *sum, &lanes));
        }
        let sums: Vec<Value> = sums.into_iter().flatten().collect();
        Ok(if ty.is_vector() { self.builder.make(Ir::Build, ty, &sums) } else { sums[0] })
    }

    /// Combines the product of one or two lanes with the result so far.
    fn accumulate(&mut self, op: &Op, combine: Ir, sum: Option<Value>, lanes: &[Value]) -> Value {
        let ty = self.builder.ty(lanes[0]);
        let term = match (lanes, sum) {
            (&[a, b], Some(sum)) if combine == Ir::Fadd => return self.builder.make(Ir::Fma, ty, &[a, b, sum]),
            (&[a, b], _) => self.builder.binary(if ty.is_float() { Ir::Fmul } else { Ir::Mul }, a, b),
            _ => lanes[0],
        };
        sum.map_or(term, |sum| self.builder.emit(combine, ty, &[sum, term], flags(op)))
    }
}
