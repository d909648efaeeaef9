//! The ops of the gpu dialect that stand inside kernels.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, Build, Dimension, IntCond, Op as Ir, Primitive, Scope, Shuffle, Type, Value, Variable};

use super::body::Body;
use super::{Parts, unsupported};
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub fn gpu(&mut self, op: &Op, name: &str) -> Result<Parts> {
        Ok(match name {
            "barrier" => smallvec![self.barrier()?],
            "printf" => smallvec![self.printf(op)?],
            "all_reduce" => smallvec![self.reduce_block(op)?],
            "subgroup_reduce" => smallvec![self.reduce_warp(op)?],
            "subgroup_broadcast" => self.broadcast(op)?,
            "warp_execute_on_lane_0" => self.on_first_lane(op)?,
            _ if let Some(name) = name.strip_prefix("subgroup_mma_") => smallvec![self.subgroup_matrix(op, name)?],
            "shuffle" => {
                let mode = match op.require_word("mode")? {
                    "xor" => Shuffle::Butterfly,
                    "up" => Shuffle::Up,
                    "down" => Shuffle::Down,
                    _ => Shuffle::Index,
                };
                let width = self.one(op, "width")?;
                let last =
                    if mode == Shuffle::Up { self.int32(0) } else { self.builder.binary_const(Ir::Sub, width, 1) };
                self.shuffle_among(width, mode, self.one(op, "value")?, [self.one(op, "offset")?, last])?
            }
            "rotate" => {
                let width =
                    op.require("width", |width| width.int().filter(|width| (1..=self.warp_size()).contains(width)))?;
                let lane = self.lane()?;
                let ahead = self.builder.binary_const(Ir::Add, lane, op.require("offset", Attr::int)?);
                let source = self.builder.binary_const(Ir::Urem, ahead, width);
                let count = self.int32(width);
                let last = self.int32(width - 1);
                self.shuffle_among(count, Shuffle::Index, self.one(op, "value")?, [source, last])?
            }
            "dynamic_shared_memory" => {
                let declared = Variable { initializer: None, ..self.shared_variable(0, Align::of(16)) };
                let start = self.allocate_static("dynamic_shared", declared);
                let size = self.index(0);
                self.fresh(op.results[0], &[size], |_, _, _| Ok(start))?.parts()
            }
            _ => {
                let id = self.id(op, name)?;
                smallvec![self.builder.resize(Ir::Zext, id, Type::I64)]
            }
        })
    }

    pub fn barrier(&mut self) -> Result<Value> {
        self.primitive(Primitive::Barrier, &[], Type::VOID)
    }

    /// Orders the accesses of all lanes of the warp.
    pub fn warp_barrier(&mut self) -> Result<Value> {
        if self.is_amd() {
            return self.fenced("wave.barrier", Scope::Thread);
        }
        let all = self.builder.int(self.mask_type(), -1);
        self.intrinsic("bar.warp.sync", &[all], Type::VOID)
    }

    pub fn warp_size(&self) -> i64 {
        self.unit.warp_size.into()
    }

    /// That of a value with a bit for each lane.
    pub fn mask_type(&self) -> Type {
        Type::int(self.unit.warp_size)
    }

    pub fn lane(&mut self) -> Result<Value> {
        self.primitive(Primitive::Lane, &[], Type::I32)
    }

    fn along(&mut self, dimension: Dimension, axis: usize) -> Result<Value> {
        self.primitive(Primitive::Dimension(dimension, axis), &[], Type::I32)
    }

    fn id(&mut self, op: &Op, name: &str) -> Result<Value> {
        let dimension = match name {
            "thread_id" => Dimension::ThreadIndex,
            "block_id" => Dimension::BlockIndex,
            "block_dim" => Dimension::BlockSize,
            "grid_dim" => Dimension::GridSize,
            "cluster_id" => Dimension::ClusterIndex,
            "cluster_dim" => Dimension::ClusterCount,
            "cluster_block_id" => Dimension::BlockIndexInCluster,
            "cluster_dim_blocks" => Dimension::ClusterSize,
            "lane_id" => return self.lane(),
            "subgroup_size" => return Ok(self.int32(self.warp_size())),
            "subgroup_id" => {
                return self
                    .flat_thread()
                    .map(|[thread, _]| self.builder.binary_const(Ir::Udiv, thread, self.warp_size()));
            }
            "num_subgroups" => return self.flat_thread().map(|[_, threads]| self.warps_of(threads)),
            "global_id" => {
                let mut wide = |name: &str| self.id(op, name).map(|id| self.builder.resize(Ir::Zext, id, Type::I64));
                let (block, size, thread) = (wide("block_id")?, wide("block_dim")?, wide("thread_id")?);
                let before = self.builder.binary(Ir::Mul, block, size);
                return Ok(self.builder.binary(Ir::Add, before, thread));
            }
            _ if op.spec.is_some_and(|spec| spec.group("after").is_some()) => {
                return Err(op.fault("belongs to the host, and cannot be compiled for a GPU"));
            }
            _ => return Err(unsupported(op)),
        };
        let axis = ["x", "y", "z"].iter().position(|&axis| op.word("dimension") == Some(axis));
        self.along(dimension, axis.ok_or_else(|| op.fault("needs the dimension `x`, `y` or `z`"))?)
    }

    /// The thread's number in its block, and the number of threads there.
    pub fn flat_thread(&mut self) -> Result<[Value; 2]> {
        self.flat_place(Dimension::ThreadIndex, Dimension::BlockSize)
    }

    /// An index in three dimensions as one number, and how many there are. Both have 32 bits for threads, else 64.
    pub fn flat_place(&mut self, index: Dimension, size: Dimension) -> Result<[Value; 2]> {
        let ty = if index == Dimension::ThreadIndex { Type::I32 } else { Type::I64 };
        let along = |this: &mut Self, dimension, axis| {
            this.along(dimension, axis).map(|it| this.builder.resize(Ir::Zext, it, ty))
        };
        let mut number = along(self, index, 2)?;
        let mut count = along(self, size, 2)?;
        for axis in [1, 0] {
            let index = along(self, index, axis)?;
            let size = along(self, size, axis)?;
            let before = self.builder.binary(Ir::Mul, number, size);
            number = self.builder.binary(Ir::Add, before, index);
            count = self.builder.binary(Ir::Mul, count, size);
        }
        Ok([number, count])
    }

    pub fn warps_of(&mut self, threads: Value) -> Value {
        let rounded = self.builder.binary_const(Ir::Add, threads, self.warp_size() - 1);
        self.builder.binary_const(Ir::Udiv, rounded, self.warp_size())
    }

    /// The mask of the first `count` lanes, of which there is at least one.
    pub fn first_lanes(&mut self, count: Value) -> Value {
        let size = self.int32(self.warp_size());
        let idle = self.builder.binary(Ir::Sub, size, count);
        let idle = self.builder.resize(Ir::Zext, idle, self.mask_type());
        let all = self.builder.int(self.mask_type(), -1);
        self.builder.binary(Ir::Lshr, all, idle)
    }

    /// A shuffle of the first `width` lanes. Any other lane keeps its value, and is told that it is not valid.
    fn shuffle_among(
        &mut self,
        width: Value,
        mode: Shuffle,
        value: Value,
        [offset, last]: [Value; 2],
    ) -> Result<Parts> {
        let mask = self.first_lanes(width);
        let shuffle = |this: &mut Self| this.shuffle(mode, value, [mask, offset, last]).map(Parts::from_iter);
        if self.builder.function.bits(width) == Some(self.warp_size() as u64) {
            return shuffle(self);
        }
        let lane = self.lane()?;
        let takes_part = self.builder.icmp(IntCond::Ult, lane, width);
        let invalid = self.builder.constant(Type::I1, 0);
        self.when(takes_part, &[value, invalid], shuffle)
    }

    /// Shuffles a value word by word. Gives the other lane's value, and whether that lane was in range.
    pub fn shuffle(&mut self, mode: Shuffle, value: Value, [mask, offset, last]: [Value; 3]) -> Result<[Value; 2]> {
        let ty = self.builder.ty(value);
        let bits = ty.total_bits();
        if ty.is_aggregate() || bits > 1024 {
            return Err(Diagnostic::new("only numbers, and vectors of up to 1024 bits, can pass between lanes"));
        }
        let words = bits.div_ceil(32);
        let exact = Type::int(bits);
        let padded = Type::int(32 * words);
        let split = if words == 1 { Type::I32 } else { Type::I32.vector(words) };
        let value = self.builder.reinterpret(value, exact);
        let value = self.builder.resize(Ir::Zext, value, padded);
        let value = self.builder.cast(Ir::Bitcast, value, split);
        let pair = self.builder.context.types.structure(&[Type::I32, Type::I1], false)?;
        let mut is_valid = self.builder.icmp(IntCond::Eq, mask, mask);
        let moved = self.per_lane(&[value], |this, word| {
            let both = this.primitive(Primitive::Shuffle(mode), &[mask, word[0], offset, last], pair)?;
            is_valid = this.builder.make(Ir::Extract(1), Type::I1, &[both]);
            Ok(this.builder.make(Ir::Extract(0), Type::I32, &[both]))
        })?;
        let moved = self.builder.cast(Ir::Bitcast, moved, padded);
        let moved = self.builder.resize(Ir::Zext, moved, exact);
        Ok([self.builder.reinterpret(moved, ty), is_valid])
    }

    /// The arguments are promoted as in C.
    fn printf(&mut self, op: &Op) -> Result<Value> {
        let mut args = self.singles(&op.operands)?;
        for arg in &mut args {
            match self.builder.ty(*arg) {
                ty if !ty.is_scalar() => return Err(op.fault("can print only scalars")),
                ty if ty.is_float() => *arg = self.builder.cast(Ir::FloatCast, *arg, Type::F64),
                Type::I1 => *arg = self.builder.cast(Ir::Zext, *arg, Type::I32),
                ty if ty.is_int() && ty.bits() < 32 => *arg = self.builder.cast(Ir::Sext, *arg, Type::I32),
                _ => {}
            }
        }
        let text = op.require("format", Attr::bytes)?;
        let format = self.c_string(text);
        if self.is_amd() {
            return Ok(self.print_by_host(format, text.len() + 1, &args));
        }
        let buffer = if args.is_empty() { self.builder.constant(Type::PTR, 0) } else { self.spill(&args)?.0 };
        Ok(self.call_external("vprintf", &[format, buffer], Type::I32))
    }
}
