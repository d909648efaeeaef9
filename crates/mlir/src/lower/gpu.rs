//! The ops of the gpu dialect that stand inside kernels.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, Build, IntCond, Op as Ir, Space, Type, Value, Variable};

use super::body::Body;
use super::globals::variable;
use super::{Parts, unsupported};
use crate::{Attr, Op};

pub(super) const WARP_SIZE: i64 = 32;

impl Body<'_, '_> {
    pub fn gpu(&mut self, op: &Op, name: &str) -> Result<Parts> {
        Ok(match name {
            "barrier" => smallvec![self.barrier()?],
            "printf" => smallvec![self.printf(op)?],
            "all_reduce" => smallvec![self.reduce_block(op)?],
            "subgroup_reduce" => smallvec![self.reduce_warp(op)?],
            "shuffle" => {
                let (mode, width) = (op.require_word("mode")?, self.one(op, "width")?);
                let last = if mode == "up" { self.int32(0) } else { self.builder.binary_const(Ir::Sub, width, 1) };
                let mode = if mode == "xor" { "bfly" } else { mode };
                self.shuffle_among(width, mode, self.one(op, "value")?, [self.one(op, "offset")?, last])?
            }
            "rotate" => {
                let width = op.require("width", |width| width.int().filter(|width| (1..=WARP_SIZE).contains(width)))?;
                let lane = self.register("laneid")?;
                let ahead = self.builder.binary_const(Ir::Add, lane, op.require("offset", Attr::int)?);
                let (source, count) = (self.builder.binary_const(Ir::Urem, ahead, width), self.int32(width));
                let last = self.int32(width - 1);
                self.shuffle_among(count, "idx", self.one(op, "value")?, [source, last])?
            }
            "dynamic_shared_memory" => {
                let declared = Variable { initializer: None, ..variable(Space::SHARED, 0, Align::of(16)) };
                let (start, size) = (self.allocate_static("dynamic_shared", declared), self.index(0));
                self.fresh(op.results[0], &[size], |_, _, _| Ok(start))?.parts()
            }
            _ => {
                let id = self.id(op, name)?;
                smallvec![self.builder.resize(Ir::Zext, id, Type::I64)]
            }
        })
    }

    pub fn barrier(&mut self) -> Result<Value> {
        self.intrinsic("barrier0", &[], Type::VOID)
    }

    pub fn register(&mut self, name: &str) -> Result<Value> {
        self.intrinsic(&format!("read.ptx.sreg.{name}"), &[], Type::I32)
    }

    fn id(&mut self, op: &Op, name: &str) -> Result<Value> {
        let axis = op.word("dimension").unwrap_or_default();
        let register = match name {
            "thread_id" => "tid",
            "block_id" => "ctaid",
            "block_dim" => "ntid",
            "grid_dim" => "nctaid",
            "cluster_id" => "clusterid",
            "cluster_dim" => "nclusterid",
            "cluster_block_id" => "cluster.ctaid",
            "cluster_dim_blocks" => "cluster.nctaid",
            "lane_id" => return self.register("laneid"),
            "subgroup_size" => return Ok(self.int32(WARP_SIZE)),
            "subgroup_id" => {
                return self.flat_thread().map(|[thread, _]| self.builder.binary_const(Ir::Udiv, thread, WARP_SIZE));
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
        self.register(&format!("{register}.{axis}"))
    }

    /// The thread's number in its block, and the number of threads there.
    pub fn flat_thread(&mut self) -> Result<[Value; 2]> {
        let (mut thread, mut count) = (self.register("tid.z")?, self.register("ntid.z")?);
        for axis in ["y", "x"] {
            let (id, size) = (self.register(&format!("tid.{axis}"))?, self.register(&format!("ntid.{axis}"))?);
            let before = self.builder.binary(Ir::Mul, thread, size);
            (thread, count) = (self.builder.binary(Ir::Add, before, id), self.builder.binary(Ir::Mul, count, size));
        }
        Ok([thread, count])
    }

    pub fn warps_of(&mut self, threads: Value) -> Value {
        let rounded = self.builder.binary_const(Ir::Add, threads, WARP_SIZE - 1);
        self.builder.binary_const(Ir::Udiv, rounded, WARP_SIZE)
    }

    /// The mask of the first `count` lanes, from 1 to 32.
    pub fn first_lanes(&mut self, count: Value) -> Value {
        let (all, size) = (self.int32(-1), self.int32(WARP_SIZE));
        let idle = self.builder.binary(Ir::Sub, size, count);
        self.builder.binary(Ir::Lshr, all, idle)
    }

    /// A shuffle of the first `width` lanes. Any other lane keeps its value, and is told that it is not valid.
    fn shuffle_among(&mut self, width: Value, mode: &str, value: Value, [offset, last]: [Value; 2]) -> Result<Parts> {
        let mask = self.first_lanes(width);
        let shuffle = |this: &mut Self| this.shuffle(mode, value, [mask, offset, last]).map(Parts::from_iter);
        if self.builder.function.bits(width) == Some(WARP_SIZE as u64) {
            return shuffle(self);
        }
        let lane = self.register("laneid")?;
        let takes_part = self.builder.icmp(IntCond::Ult, lane, width);
        let invalid = self.builder.constant(Type::I1, 0);
        self.when(takes_part, &[value, invalid], shuffle)
    }

    /// Shuffles a value word by word. Gives the other lane's value, and whether that lane was in range.
    pub fn shuffle(&mut self, mode: &str, value: Value, [mask, offset, last]: [Value; 3]) -> Result<[Value; 2]> {
        let ty = self.builder.ty(value);
        let bits = ty.total_bits();
        if ty.is_aggregate() || bits > 1024 {
            return Err(Diagnostic::new("only numbers, and vectors of up to 1024 bits, can pass between lanes"));
        }
        let words = bits.div_ceil(32);
        let (exact, padded) = (Type::int(bits), Type::int(32 * words));
        let split = if words == 1 { Type::I32 } else { Type::I32.vector(words) };
        let value = self.builder.reinterpret(value, exact);
        let value = self.builder.resize(Ir::Zext, value, padded);
        let value = self.builder.cast(Ir::Bitcast, value, split);
        let pair = self.builder.context.types.structure(&[Type::I32, Type::I1], false)?;
        let mut is_valid = self.builder.icmp(IntCond::Eq, mask, mask);
        let moved = self.per_lane(&[value], |this, word| {
            let both = this.intrinsic(&format!("shfl.sync.{mode}.i32p"), &[mask, word[0], offset, last], pair)?;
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
        let format = self.c_string(op.require("format", Attr::bytes)?);
        let buffer = if args.is_empty() { self.builder.constant(Type::PTR, 0) } else { self.spill(&args)?.0 };
        Ok(self.call_external("vprintf", &[format, buffer], Type::I32))
    }
}
