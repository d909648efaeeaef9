//! The vector dialect: the ops that move lanes about.

mod print;
mod reduce;

use smallvec::{SmallVec, smallvec};
use warpsmith_base::Result;
use warpsmith_ir::{Build, IntCond, Op as Ir, Type, Value};
use warpsmith_llvm::lower::shuffle;

use super::body::Body;
use super::types::volume;
use super::{Parts, Side, unsupported};
use crate::{Attr, Op};

pub(super) type Position = SmallVec<[i64; 4]>;

/// Every position in a shape, row by row.
pub(super) fn positions(shape: &[i64]) -> impl Iterator<Item = Position> {
    let first = (volume(shape) > 0).then(|| smallvec![0; shape.len()]);
    std::iter::successors(first, |position: &Position| {
        let axis = (0..shape.len()).rfind(|&axis| position[axis] + 1 < shape[axis])?;
        let mut next = position.clone();
        next[axis] += 1;
        next[axis + 1..].fill(0);
        Some(next)
    })
}

/// The lane at a position that is inside the shape.
pub(super) fn flat(shape: &[i64], position: impl IntoIterator<Item = i64>) -> u32 {
    shape.iter().zip(position).fold(0, |before, (size, index)| before * size + index) as u32
}

impl<'u> Body<'_, 'u> {
    pub fn vector(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let ty = self.result_type(op)?;
        let shape = op.results.first().map_or(&[][..], |&result| self.type_of(result).shape());
        Ok(smallvec![match name {
            "print" if self.unit.side == Side::Host => return self.print(op),
            "load" | "store" | "maskedload" | "maskedstore" | "transfer_read" | "transfer_write" =>
                return self.transfer(op, ty),
            "gather" | "scatter" => return self.transfer_scattered(op, ty),
            "bitcast" | "shape_cast" => self.builder.cast(Ir::Bitcast, self.one(op, "a")?, ty),
            "broadcast" => self.stretch(op, ty, shape)?,
            "from_elements" => self.builder.make(Ir::Build, ty, &self.singles(&op.operands)?),
            "fma" => self.builder.make(Ir::Fma, ty, &self.singles(&op.operands)?),
            "extract" | "insert" => self.part_access(op, ty)?,
            "shuffle" => self.shuffle_lanes(op)?,
            "transpose" => self.permute(op, ty, shape)?,
            "reduction" | "multi_reduction" | "contract" | "outerproduct" => self.reduce_lanes(op, ty, shape)?,
            "to_elements" => {
                let vector = self.one(op, "vector")?;
                return Ok((0..self.builder.ty(vector).lanes()).map(|lane| self.builder.lane(vector, lane)).collect());
            }
            "interleave" => {
                let (first, second) = (self.one(op, "a")?, self.one(op, "b")?);
                let count = u64::from(self.builder.ty(first).lanes());
                let mask: Vec<_> = (0..count).flat_map(|lane| [Some(lane), Some(count + lane)]).collect();
                shuffle(&mut self.builder, first, second, &mask)?
            }
            "extract_strided_slice" | "insert_strided_slice" => self.slice(op, ty, shape)?,
            "step" => self.build_lanes(ty, shape, |this, position| this
                .builder
                .int(ty.scalar(), flat(shape, position.to_vec()).into())),
            "create_mask" | "constant_mask" => self.mask(op, ty, shape)?,
            _ => return Err(unsupported(op)),
        }])
    }

    pub fn splat(&mut self, scalar: Value, ty: Type) -> Value {
        self.builder.make(Ir::Build, ty, &vec![scalar; ty.lanes() as usize])
    }

    pub fn build_lanes(
        &mut self,
        ty: Type,
        shape: &[i64],
        mut lane_at: impl FnMut(&mut Self, &[i64]) -> Value,
    ) -> Value {
        let lanes: Parts = positions(shape).map(|position| lane_at(self, &position)).collect();
        self.builder.make(Ir::Build, ty, &lanes)
    }

    /// The one operand of a group, and its shape.
    fn shaped(&self, op: &Op, group: &str) -> Result<(Value, &'u [i64])> {
        Ok((self.one(op, group)?, self.type_of(op.group(group)[0]).shape()))
    }

    /// A scalar is its own only lane.
    fn lane_or_self(&mut self, value: Value, lane: u32) -> Value {
        if self.builder.ty(value).is_vector() { self.builder.lane(value, lane) } else { value }
    }

    fn stretch(&mut self, op: &Op, ty: Type, shape: &[i64]) -> Result<Value> {
        let (source, sizes) = self.shaped(op, "a")?;
        let fits =
            |added: &usize| sizes.iter().zip(&shape[*added..]).all(|(size, wanted)| *size == 1 || size == wanted);
        let added = shape.len().checked_sub(sizes.len()).filter(fits);
        let added = added.ok_or_else(|| op.fault("can only add dimensions in front, and stretch those of size 1"))?;
        Ok(self.build_lanes(ty, shape, |this, position| {
            this.lane_or_self(
                source,
                flat(sizes, position[added..].iter().zip(sizes).map(|(index, size)| index % size)),
            )
        }))
    }

    fn permute(&mut self, op: &Op, ty: Type, shape: &[i64]) -> Result<Value> {
        let (source, sizes) = self.shaped(op, "vector")?;
        let order = op.require("permutation", Attr::ints)?;
        let places = (0..sizes.len()).map(|axis| {
            order.iter().position(|&taken| taken == axis as i64).filter(|&at| shape.get(at) == Some(&sizes[axis]))
        });
        let places: Vec<usize> =
            op.require("permutation", |_| places.collect::<Option<_>>().filter(|_| shape.len() == sizes.len()))?;
        Ok(self.build_lanes(ty, shape, |this, position| {
            this.builder.lane(source, flat(sizes, places.iter().map(|&at| position[at])))
        }))
    }

    fn mask(&mut self, op: &Op, ty: Type, shape: &[i64]) -> Result<Value> {
        let counts = match op.attr("mask_dim_sizes").and_then(Attr::ints) {
            Some(counts) => self.mixed(counts, &[])?,
            None => self.list(op, "sizes")?,
        };
        let shape = if shape.is_empty() { &[1] } else { shape };
        if counts.len() != shape.len() {
            return Err(op.fault("needs a size for each dimension"));
        }
        let all = self.builder.constant(Type::I1, 1);
        Ok(self.build_lanes(ty, shape, |this, position| {
            counts.iter().zip(position).fold(all, |is_on, (&count, &index)| {
                let is_inside = this.builder.icmp_const(IntCond::Sgt, count, index);
                this.builder.binary(Ir::And, is_on, is_inside)
            })
        }))
    }

    /// A `shuffle` of this dialect or a `shufflevector` of llvm's. The two vectors may differ in length.
    pub fn shuffle_lanes(&mut self, op: &Op) -> Result<Value> {
        let (first, shape) = self.shaped(op, "a")?;
        let second = self.one(op, "b")?;
        let ty = self.result_type(op)?;
        let width = volume(shape.get(1..).unwrap_or_default());
        let lanes_of =
            |&row: &i64| (0..width).map(move |lane| u32::try_from(row).ok().map(|row| u64::from(row) * width + lane));
        let mask: Vec<_> = op.require("mask", Attr::ints)?.iter().flat_map(lanes_of).collect();
        if self.builder.ty(first) == self.builder.ty(second) {
            return shuffle(&mut self.builder, first, second, &mask);
        }
        let count = u64::from(self.builder.ty(first).lanes());
        let lanes = mask.into_iter().map(|lane| match lane {
            None => self.builder.function.poison(ty.scalar()),
            Some(lane) if lane < count => self.builder.lane(first, lane as u32),
            Some(lane) => self.builder.lane(second, (lane - count).min(u32::MAX.into()) as u32),
        });
        let lanes: Parts = lanes.collect();
        Ok(self.builder.make(Ir::Build, ty, &lanes))
    }

    /// `extract` and `insert`, whose position picks a lane or the lanes of some inner dimensions.
    fn part_access(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let (mut vector, shape) = self.shaped(op, "vector")?;
        let inserted = self.list(op, "value")?.pop();
        let position = self.mixed(op.require("static_position", Attr::ints)?, &self.list(op, "position")?)?;
        let part = inserted.map_or(ty, |part| self.builder.ty(part));
        if shape.get(position.len()..).is_none_or(|inner| volume(inner) != part.lanes().into()) {
            return Err(op.fault("has a position that does not fit its types"));
        }
        let origin = self.index(0);
        let row =
            position.iter().zip(shape).fold(origin, |before, (&index, &size)| self.scaled_sum(before, size, index));
        let whole = self.builder.ty(vector);
        let mut lanes = Parts::new();
        for offset in 0..part.lanes() {
            let within = self.index(offset.into());
            let lane = self.scaled_sum(row, part.lanes().into(), within);
            let known = self.builder.function.bits(lane).filter(|&lane| lane < whole.lanes().into());
            match (inserted.map(|part| self.lane_or_self(part, offset)), known) {
                (None, Some(lane)) => lanes.push(self.builder.lane(vector, lane as u32)),
                (None, None) => lanes.push(self.builder.make(Ir::ExtractLane, ty.scalar(), &[vector, lane])),
                (Some(value), Some(lane)) => vector = self.builder.make(Ir::Insert(lane as u32), ty, &[vector, value]),
                (Some(value), None) => vector = self.builder.make(Ir::InsertLane, ty, &[vector, value, lane]),
            }
        }
        Ok(match lanes[..] {
            [] => vector,
            [only] if !ty.is_vector() => only,
            _ => self.builder.make(Ir::Build, ty, &lanes),
        })
    }

    /// `a * scale + b`, which is a constant if they are.
    fn scaled_sum(&mut self, a: Value, scale: i64, b: Value) -> Value {
        match (self.builder.function.bits(a), self.builder.function.bits(b)) {
            (Some(0), _) => b,
            (Some(a), Some(b)) => self.index((a as i64).wrapping_mul(scale).wrapping_add(b as i64)),
            _ => {
                let scaled = self.builder.binary_const(Ir::Mul, a, scale);
                self.builder.binary(Ir::Add, scaled, b)
            }
        }
    }

    fn slice(&mut self, op: &Op, ty: Type, result_shape: &[i64]) -> Result<Value> {
        let (vector, shape) = self.shaped(op, "vector")?;
        let inserted = self.list(op, "value")?.pop();
        let mut starts = op.require("offsets", |all| all.array()?.iter().map(Attr::int).collect::<Option<Vec<_>>>())?;
        starts.resize(shape.len(), 0);
        let mut sizes = if inserted.is_some() { self.shaped(op, "value")?.1 } else { result_shape }.to_vec();
        sizes.splice(..0, vec![1; shape.len().saturating_sub(sizes.len())]);
        let fits = |axis: usize| (0..=shape[axis] - sizes[axis]).contains(&starts[axis]);
        if sizes.len() != shape.len() || !(0..shape.len()).all(fits) {
            return Err(op.fault("reaches past the end of its vector"));
        }
        let chosen =
            positions(&sizes).map(|at| flat(shape, at.iter().zip(&starts).map(|(index, start)| index + start)));
        let lanes: Parts = match inserted {
            None => chosen.map(|lane| self.builder.lane(vector, lane)).collect(),
            Some(part) => {
                let mut lanes: Parts = (0..ty.lanes()).map(|lane| self.builder.lane(vector, lane)).collect();
                (0..).zip(chosen).for_each(|(from, to)| lanes[to as usize] = self.builder.lane(part, from));
                lanes
            }
        };
        Ok(self.builder.make(Ir::Build, ty, &lanes))
    }
}
