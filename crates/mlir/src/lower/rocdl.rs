//! The rocdl dialect, and what the ops of the gpu dialect need on AMD's GPUs.

use smallvec::smallvec;
use warpsmith_amd_intrinsics::PREFIX;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Align, Build, Dimension, Flags, IntCond, MemoryKind, Op as Ir, Ordering, Primitive, Scope, Shuffle, Type, Value,
};

use super::body::Body;
use super::{Parts, unsupported};
use crate::{Attr, Op};

/// How many values one call of the host's `printf` takes.
const VALUES_PER_CALL: usize = 7;

impl Body<'_, '_> {
    fn amdgcn(&mut self, name: &str, args: &[Value], result: Type) -> Result<Value> {
        (self.target().call_intrinsic)(&format!("{PREFIX}{name}"), args, result, &mut self.builder)
    }

    pub fn rocdl(&mut self, op: &Op, name: &str) -> Result<Parts> {
        // An op that we know nothing of may still be an intrinsic as it stands.
        if op.spec.is_none() && !(op.properties.is_empty() && op.attributes.is_empty()) {
            return Err(unsupported(op));
        }
        let mut args = self.singles(&op.operands)?;
        let mut ty = self.result_type(op)?;
        for value in op.spec.iter().flat_map(|spec| &spec.attributes).filter_map(|named| op.attr(named.name)) {
            if let Attr::Int(number, ty) = value {
                let ty = self.lowered(ty)?;
                args.push(self.builder.int(ty, *number as i64));
            }
        }
        let mut flag = |name: &str| {
            self.builder.constant(Type::I1, op.attr(name).and_then(Attr::int).is_some_and(|it| it != 0).into())
        };
        let size = |dimension, axis: &str| Some((dimension, "xyz".find(axis)?));
        let size = match name.rsplit_once('.') {
            Some(("workgroup.dim", axis)) => size(Dimension::BlockSize, axis),
            Some(("grid.dim", axis)) => size(Dimension::GridSize, axis),
            _ => None,
        };
        match args[..] {
            _ if name == "barrier" => return Ok(smallvec![self.barrier()?]),
            _ if let Some((dimension, axis)) = size.filter(|_| ty.is_int() && ty.is_scalar()) => {
                let size = self.amd_primitive(Primitive::Dimension(dimension, axis), &[], Type::I32)?;
                return Ok(smallvec![self.builder.resize(Ir::Zext, size, ty)]);
            }
            [a, b, sums] if name.starts_with("wmma.i32.") => {
                args = smallvec![flag("signA"), a, flag("signB"), b, sums, flag("clamp")];
            }
            [_, _, _] if name.starts_with("wmma.f16.") || name.starts_with("wmma.bf16.") => args.push(flag("opsel")),
            // The intrinsic gives the old value, which the op drops.
            [value, ..] if name.contains(".atomic.") => ty = self.builder.ty(value),
            _ => {}
        }
        Ok(smallvec![self.amdgcn(&name.replace('_', "."), &args, ty)?])
    }

    pub fn amd_primitive(&mut self, primitive: Primitive, args: &[Value], ty: Type) -> Result<Value> {
        match (primitive, args) {
            (Primitive::Barrier, _) => self.fenced("s.barrier", Scope::Block),
            (Primitive::Dimension(Dimension::BlockSize, axis), _) => self.block_size(axis as i64),
            (Primitive::Dimension(Dimension::GridSize, axis), _) => self.grid_size(axis as i64),
            (Primitive::Lane, _) => {
                let [all, zero] = [-1, 0].map(|number| self.int32(number));
                let below = self.amdgcn("mbcnt.lo", &[all, zero], ty)?;
                if self.warp_size() == 32 { Ok(below) } else { self.amdgcn("mbcnt.hi", &[all, below], ty) }
            }
            (Primitive::ActiveLanes, _) => {
                let yes = self.builder.constant(Type::I1, 1);
                self.amdgcn(&format!("ballot.{ty}"), &[yes], ty)
            }
            (Primitive::Shuffle(mode), &[_, word, offset, last]) => self.fetch_from_lane(mode, word, offset, last, ty),
            _ => self.target().build(primitive, args, ty, &mut self.builder),
        }
    }

    /// A barrier orders no access by itself.
    pub fn fenced(&mut self, barrier: &str, scope: Scope) -> Result<Value> {
        self.builder.make(Ir::Fence(Ordering::Release, scope), Type::VOID, &[]);
        self.amdgcn(barrier, &[], Type::VOID)?;
        Ok(self.builder.make(Ir::Fence(Ordering::Acquire, scope), Type::VOID, &[]))
    }

    /// Before version 5, the sizes of a launch are only in its dispatch packet.
    fn has_hidden_sizes(&self) -> bool {
        self.builder.context.code_object_version != Some(4)
    }

    fn block_size(&mut self, axis: i64) -> Result<Value> {
        let first = if self.has_hidden_sizes() { 12 } else { 4 };
        self.launch_field(first + 2 * axis, Type::I16)
    }

    fn grid_size(&mut self, axis: i64) -> Result<Value> {
        if self.has_hidden_sizes() {
            return self.launch_field(4 * axis, Type::I32);
        }
        let threads = self.launch_field(12 + 4 * axis, Type::I32)?;
        let block = self.block_size(axis)?;
        Ok(self.builder.binary(Ir::Udiv, threads, block))
    }

    fn launch_field(&mut self, offset: i64, ty: Type) -> Result<Value> {
        let pointer = self.builder.context.types.pointer_to(MemoryKind::Constant);
        let start =
            self.amdgcn(if self.has_hidden_sizes() { "implicitarg.ptr" } else { "dispatch.ptr" }, &[], pointer)?;
        let address = self.builder.offset(start, offset);
        let field = self.builder.load(ty, address, Align::of(4).at(offset as u64), Flags::INVARIANT);
        Ok(self.builder.resize(Ir::Zext, field, Type::I32))
    }

    /// As [`Primitive::Shuffle`]. `ty` is the pair that it gives.
    fn fetch_from_lane(&mut self, mode: Shuffle, word: Value, offset: Value, last: Value, ty: Type) -> Result<Value> {
        if self.warp_size() == 64 && !self.builder.context.cpu.as_ref().is_some_and(|chip| chip.starts_with("gfx9")) {
            return Err(Diagnostic::new("on this GPU a value cannot pass between the halves of a wave of 64 lanes")
                .with_help("compile for waves of 32 lanes"));
        }
        let lane = self.lane()?;
        let offset = self.builder.binary_const(Ir::And, offset, self.warp_size() - 1);
        let source = match mode {
            Shuffle::Index => offset,
            Shuffle::Up => self.builder.binary(Ir::Sub, lane, offset),
            Shuffle::Down => self.builder.binary(Ir::Add, lane, offset),
            Shuffle::Butterfly => self.builder.binary(Ir::Xor, lane, offset),
        };
        let is_valid = self.builder.icmp(if mode == Shuffle::Up { IntCond::Sge } else { IntCond::Sle }, source, last);
        let source = self.builder.select(is_valid, source, lane);
        let address = self.builder.binary_const(Ir::Shl, source, 2);
        let moved = self.amdgcn("ds.bpermute", &[address, word], Type::I32)?;
        Ok(self.builder.make(Ir::Build, ty, &[moved, is_valid]))
    }

    /// Prints as HIP does, through OCKL. `length` counts the NUL of the format.
    pub fn print_by_host(&mut self, format: Value, length: usize, args: &[Value]) -> Value {
        let zero = self.index(0);
        let mut message = self.call_external("__ockl_printf_begin", &[zero], Type::I64);
        let length = self.index(length as i64);
        let is_last = self.int32(args.is_empty().into());
        message = self.call_external("__ockl_printf_append_string_n", &[message, format, length, is_last], Type::I64);
        for (number, chunk) in (1..).zip(args.chunks(VALUES_PER_CALL)) {
            let mut operands: Parts = smallvec![message, self.int32(chunk.len() as i64)];
            for &arg in chunk {
                let bits = self.builder.reinterpret(arg, self.builder.ty(arg).as_int());
                operands.push(self.builder.resize(Ir::Zext, bits, Type::I64));
            }
            operands.resize(2 + VALUES_PER_CALL, zero);
            operands.push(self.int32((number * VALUES_PER_CALL >= args.len()).into()));
            message = self.call_external("__ockl_printf_append_args", &operands, Type::I64);
        }
        message
    }
}
