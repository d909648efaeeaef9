//! The nvvm dialect. Most ops are one intrinsic, which the recipe in their row names.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_intrinsics::space;
use warpsmith_ir::{Build, Edge, IntCond, Op as Ir, Space, Type, Value};
use warpsmith_llvm::lower::member;

use super::body::Body;
use super::{Parts, unsupported};
use crate::syntax::recipe;
use crate::{Attr, Op};

impl Body<'_, '_> {
    /// Calls `llvm.nvvm.NAME`.
    pub fn intrinsic(&mut self, name: &str, args: &[Value], result: Type) -> Result<Value> {
        if self.is_amd() {
            return Err(Diagnostic::new("this operation exists only on NVIDIA's GPUs"));
        }
        warpsmith_intrinsics::build_call(&format!("llvm.nvvm.{name}"), args, result, &mut self.builder)
    }

    pub fn nvvm(&mut self, op: &Op, name: &str) -> Result<Parts> {
        if let Some(text) = op.spec.and_then(|spec| spec.recipe) {
            return self.predicated(op, |this| this.follow(text, op));
        }
        let mut args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        Ok(smallvec![match name {
            // An op that we know nothing of may still be an intrinsic as it stands.
            _ if op.spec.is_none() && op.properties.is_empty() && op.attributes.is_empty() && is_intrinsic(name) => {
                self.intrinsic(name, &args, ty)?
            }
            _ if op.spec.is_none() || name == "inline_ptx" => return Err(unsupported(op)),
            "breakpoint" => self.builder.make(Ir::DebugTrap, ty, &[]),
            "barrier" | "barrier.arrive" => self.named_barrier(op, ty)?,
            "mbarrier.try_wait.parity" => return self.await_phase([args[0], args[1], args[2]]),
            "wgmma.mma_async" => self.stated_warpgroup_product(op)?,
            "tcgen05.mma_smem_desc" => self.shared_matrix_descriptor(&args),
            "elect.sync" => {
                let mask = args.pop().unwrap_or_else(|| self.int32(-1));
                let pair = self.builder.context.types.structure(&[Type::I32, Type::I1], false)?;
                let both = self.intrinsic(name, &[mask], pair)?;
                member(&mut self.builder, both, &[1], None)?
            }
            "pmevent" => {
                let mask = match op.attr("maskedEventId").and_then(Attr::int) {
                    Some(mask) => mask,
                    None => 1 << op.require("eventId", |id| id.int().filter(|id| (0..16).contains(id)))?,
                };
                let mask = self.builder.int(Type::I16, mask);
                self.intrinsic("pm.event.mask", &[mask], ty)?
            }
            _ if name.ends_with(".smem.size") =>
                self.intrinsic(&name.replace(".smem.size", "_smem_size"), &args, ty)?,
            _ => self.intrinsic(name, &args, ty)?,
        }])
    }

    /// Does `action` unless the op has a predicate that is false. Such an op has no result.
    pub fn predicated(&mut self, op: &Op, action: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Parts> {
        match self.list(op, "predicate")?.pop() {
            Some(condition) => self.when(condition, &[], |this| action(this).map(|_| Parts::new())),
            None => Ok(smallvec![action(self)?]),
        }
    }

    /// After the intrinsic's name, a word is `%group`, `%group:type` to convert its values, `type:number`, or `->type`
    /// for a result of another type than the op's.
    pub fn follow(&mut self, recipe: &str, op: &Op) -> Result<Value> {
        let text = recipe::resolve(recipe, op, self.unit.values)?;
        let mut words = text.split_ascii_whitespace();
        let name = words.next().unwrap_or_default();
        let wanted = self.result_type(op)?;
        let mut given = wanted;
        let mut args = Parts::new();
        for word in words {
            let (head, tail) = word.split_once(':').unwrap_or((word, ""));
            if let Some(group) = head.strip_prefix('%') {
                for value in self.list(op, group)? {
                    args.push(if tail.is_empty() { value } else { self.convert(op, value, self.type_named(tail))? });
                }
            } else if let Some(ty) = head.strip_prefix("->") {
                given = self.type_named(ty);
            } else {
                let number = tail.parse().map_err(|_| op.fault(format!("has `{tail}` where a number is wanted")))?;
                args.push(self.builder.int(self.type_named(head), number));
            }
        }
        let result = self.intrinsic(name, &args, given)?;
        if wanted == Type::VOID { Ok(result) } else { self.convert(op, result, wanted) }
    }

    /// `i32`, or `p3`.
    fn type_named(&self, word: &str) -> Type {
        let number: u16 = word[1..].parse().expect("a recipe names an integer or a pointer");
        if word.starts_with('p') { self.builder.context.types.pointer(Space(number)) } else { Type::int(number.into()) }
    }

    /// To another address space, or to another type with the same low bits.
    fn convert(&mut self, op: &Op, value: Value, to: Type) -> Result<Value> {
        let from = self.builder.ty(value);
        let is_plain = |ty: Type| (ty.is_int() || ty.is_float()) && ty.total_bits() <= 64;
        if from == to {
            Ok(value)
        } else if from.is_pointer() && to.is_pointer() {
            Ok(self.space_cast(value, to))
        } else if is_plain(from) && is_plain(to) {
            let bits = self.builder.reinterpret(value, Type::int(from.total_bits()));
            let bits = self.builder.resize(Ir::Zext, bits, Type::int(to.total_bits()));
            Ok(self.builder.reinterpret(bits, to))
        } else {
            Err(op.fault("has an operand or a result of the wrong type"))
        }
    }

    fn named_barrier(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let mut args = self.list(op, "threads")?;
        let threads = if args.is_empty() { "all" } else { "count" };
        args.insert(0, self.list(op, "id")?.pop().unwrap_or_else(|| self.int32(0)));
        let Some(vote) = self.list(op, "vote")?.pop() else {
            let action = if op.is("nvvm.barrier") { "sync" } else { "arrive" };
            return self.intrinsic(&format!("barrier.cta.{action}.aligned.{threads}"), &args, ty);
        };
        args.push(self.builder.icmp_const(IntCond::Ne, vote, 0));
        let kind = op.require("reductionOp", Attr::enumerator)?;
        let given = if kind == "popc" { Type::I32 } else { Type::I1 };
        let result = self.intrinsic(&format!("barrier.cta.red.{kind}.aligned.{threads}"), &args, given)?;
        Ok(self.builder.cast(Ir::Zext, result, ty))
    }

    /// Tries until an mbarrier has ended the phase of this parity.
    pub fn await_phase(&mut self, [barrier, parity, ticks]: [Value; 3]) -> Result<Parts> {
        let barrier = self.space_cast(barrier, self.builder.context.types.pointer(space::SHARED));
        let again = self.builder.function.add_block();
        let after = self.builder.function.add_block();
        self.jump(again, &[]);
        self.builder.block = again;
        let is_done =
            self.intrinsic("mbarrier.try.wait.parity.tl.scope.cta.space.cta", &[barrier, parity, ticks], Type::I1)?;
        self.branch(is_done, Edge::new(after, &[]), Edge::new(again, &[]));
        self.builder.block = after;
        Ok(Parts::new())
    }

    /// What `tcgen05.mma` takes for a matrix in shared memory.
    fn shared_matrix_descriptor(&mut self, fields: &[Value]) -> Value {
        const VERSION: i64 = 1 << 46;
        const STARTS_AND_WIDTHS: [(i64, u32); 6] = [(0, 14), (16, 14), (32, 14), (49, 3), (52, 1), (61, 3)];
        let fixed = self.index(VERSION);
        fields.iter().zip(STARTS_AND_WIDTHS).fold(fixed, |descriptor, (&field, (start, width))| {
            let field = self.builder.resize(Ir::Zext, field, Type::I64);
            let field = self.builder.binary_const(Ir::And, field, (1 << width) - 1);
            let field = self.builder.binary_const(Ir::Shl, field, start);
            self.builder.binary(Ir::Or, descriptor, field)
        })
    }
}

fn is_intrinsic(name: &str) -> bool {
    warpsmith_intrinsics::find(&format!("llvm.nvvm.{name}")).is_some()
}
