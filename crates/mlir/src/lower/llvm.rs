//! The llvm dialect. What its constructs mean is in `warpsmith_llvm::lower`.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Access, Align, Asm, Build, Flags, Op as Ir, Ordering, Scope, Target, Type, Value};
use warpsmith_llvm::lower::{self, asm_effects, call_intrinsic, is_intrinsic};
use warpsmith_llvm::names;

use super::arith::comparison;
use super::body::{Body, flags};
use super::globals::alignment;
use super::{Parts, unsupported};
use crate::types::{DYNAMIC, DYNAMIC_INDEX};
use crate::{Attr, Op};

/// The operands of intrinsics that the dialect has as attributes, in their order.
const IMMEDIATES: [&str; 7] = ["is_zero_poison", "is_int_min_poison", "len", "isVolatile", "bit", "prob", "pos"];

impl Body<'_, '_> {
    pub fn llvm(&mut self, op: &Op, name: &str) -> Result<Parts> {
        if let Some(intrinsic) = name.strip_prefix("intr.") {
            let intrinsic = intrinsic.replace("vastart", "va_start").replace("vaend", "va_end");
            return self.llvm_intrinsic(op, &format!("llvm.{}", intrinsic.replace("vacopy", "va_copy")));
        }
        if op.spec.is_none() {
            return Err(unsupported(op));
        }
        let args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        let flags = flags(op);
        let operation = match name {
            "call" => return self.llvm_call(op, &args),
            "call_intrinsic" => return self.llvm_intrinsic(op, op.require("intrin", Attr::text)?),
            "icmp" | "fcmp" => comparison(op, name == "fcmp")?,
            "fneg" => Ir::Fneg,
            "freeze" => Ir::Freeze,
            "select" => Ir::Select,
            "extractelement" => Ir::ExtractLane,
            "insertelement" => Ir::InsertLane,
            "load" => Ir::Load(self.access(op, "ordering", ty)?),
            "fence" => Ir::Fence(ordering(op, "ordering"), scope(op, self.target())?),
            "atomicrmw" => {
                let update = names::atomic_op(op.require_word("bin_op")?.trim_start_matches('_'));
                Ir::Atomic(update.ok_or_else(|| unsupported(op))?, self.access(op, "ordering", ty)?)
            }
            "inline_asm" => {
                let text = |name| op.require(name, Attr::text).map(Box::from);
                let asm = Asm { template: text("asm_string")?, constraints: text("constraints")? };
                let effects = asm_effects(self.target(), &asm, op.has("has_side_effects"));
                Ir::Asm(self.builder.context.asms.push(asm), effects)
            }
            _ if let Some(operation) = names::binary_op(name) => operation,
            _ => return Ok(smallvec![self.llvm_compound(op, name, &args, ty)?]),
        };
        Ok(smallvec![self.builder.emit(operation, ty, &args, flags)])
    }

    /// The ops that are not one operation on their own operands.
    fn llvm_compound(&mut self, op: &Op, name: &str, args: &[Value], ty: Type) -> Result<Value> {
        match name {
            "mlir.constant" => self.constant(op),
            "mlir.zero" => Ok(self.builder.constant(ty, 0)),
            "mlir.undef" => Ok(self.builder.function.undef(ty)),
            "mlir.poison" => Ok(self.builder.function.poison(ty)),
            "mlir.addressof" => Ok(self.address_of(self.unit.named(op, "global_name")?)),
            "shufflevector" => self.shuffle_lanes(op),
            "store" => {
                let access = self.access(op, "ordering", self.builder.ty(args[0]))?;
                Ok(lower::store(&mut self.builder, args[1], args[0], access, flags(op)))
            }
            "cmpxchg" => {
                let access = self.access(op, "success_ordering", self.builder.ty(args[1]))?;
                let on_failure = ordering(op, "failure_ordering");
                lower::compare_exchange(&mut self.builder, [args[0], args[1], args[2]], access, on_failure, flags(op))
            }
            "alloca" => {
                let element = self.lowered(op.require("elem_type", Attr::ty)?)?;
                lower::alloca(&mut self.builder, element, Some(args[0]), alignment(op), ty.space())
            }
            "extractvalue" | "insertvalue" => {
                let path: Vec<u64> = op.require("position", Attr::ints)?.iter().map(|&index| index as u64).collect();
                lower::member(&mut self.builder, args[0], &path, args.get(1).copied())
            }
            "getelementptr" => {
                let source = self.lowered(op.require("elem_type", Attr::ty)?)?;
                let widen = |&index: &i64| if index == DYNAMIC_INDEX { DYNAMIC } else { index };
                let indices: Vec<i64> = op.require("rawConstantIndices", Attr::ints)?.iter().map(widen).collect();
                let mut operands = self.mixed(&indices, &args[1..])?;
                operands.insert(0, args[0]);
                lower::element_pointer(&mut self.builder, source, &operands, flags(op))
            }
            // MLIR's own lowering of `gpu.printf` extends an f64 to f64.
            "fpext" if self.builder.ty(args[0]) == ty => Ok(args[0]),
            "addrspacecast" => Ok(self.builder.cast(Ir::SpaceCast, args[0], ty)),
            _ => {
                let cast = names::cast_op(name).ok_or_else(|| unsupported(op))?;
                Ok(lower::cast(&mut self.builder, cast, args[0], ty, flags(op)))
            }
        }
    }

    fn access(&self, op: &Op, attribute: &str, ty: Type) -> Result<Access> {
        let align = alignment(op).unwrap_or(self.builder.context.types.align(ty));
        Ok(Access::new(align, ordering(op, attribute), scope(op, self.target())?))
    }

    fn llvm_call(&mut self, op: &Op, args: &[Value]) -> Result<Parts> {
        match (op.attr("callee").and_then(Attr::symbol), op.group("args")) {
            (Some(callee), _) if is_intrinsic(self.target(), &callee[0]) => self.llvm_intrinsic(op, &callee[0]),
            (Some(_), operands) => self.call(op, operands, None),
            (None, [_, operands @ ..]) => self.call(op, operands, Some(args[0])),
            (None, []) => Err(op.fault("has nothing to call")),
        }
    }

    fn llvm_intrinsic(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let mut args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        for value in IMMEDIATES.iter().filter_map(|name| op.attr(name)) {
            if let Attr::Int(number, ty) = value {
                let ty = self.lowered(ty)?;
                args.push(self.builder.int(ty, *number as i64));
            }
        }
        let aligns = [alignment(op).unwrap_or(Align::BYTE); 2];
        Ok(call_intrinsic(&mut self.builder, name, &args, aligns, ty, flags(op) & Flags::FAST)?.into_iter().collect())
    }
}

fn ordering(op: &Op, attribute: &str) -> Ordering {
    op.word(attribute).and_then(names::ordering).unwrap_or(Ordering::NotAtomic)
}

fn scope(op: &Op, target: &Target) -> Result<Scope> {
    let name = op.attr("syncscope").and_then(Attr::text).unwrap_or_default();
    names::scope(target.vendor, name).ok_or_else(|| op.fault(format!("has the unknown scope \"{name}\"")))
}
