//! `memref.atomic_rmw` and `memref.generic_atomic_rmw`.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{self as ir, Access, AtomicOp, Build, Edge, IntCond, Op as Ir, Ordering, Scope, Value};

use crate::Op;
use crate::lower::body::Body;
use crate::lower::{arith, unsupported};

impl Body<'_, '_> {
    pub(super) fn atomic(&mut self, op: &Op) -> Result<Value> {
        let (address, ty, align) = self.element(op)?;
        let access = Access::new(align, Ordering::AcquireRelease, Scope::System);
        let Some(kind) = op.word("kind") else {
            let update =
                |this: &mut Self, old| this.inline(&op.regions[0], &[old])?.pop().ok_or_else(|| unsupported(op));
            return self.retry(address, ty, access, update);
        };
        let value = self.one(op, "value")?;
        let operation = arith::binary(kind);
        let native = match operation {
            None => AtomicOp::Exchange,
            Some(Ir::Add) => AtomicOp::Add,
            Some(Ir::And) => AtomicOp::And,
            Some(Ir::Or) => AtomicOp::Or,
            Some(Ir::Xor) => AtomicOp::Xor,
            Some(Ir::Smin) => AtomicOp::Smin,
            Some(Ir::Smax) => AtomicOp::Smax,
            Some(Ir::Umin) => AtomicOp::Umin,
            Some(Ir::Umax) => AtomicOp::Umax,
            Some(Ir::Fadd) => AtomicOp::Fadd,
            Some(other) => {
                return self.retry(address, ty, access, |this, old| Ok(this.builder.binary(other, old, value)));
            }
        };
        Ok(self.builder.make(Ir::Atomic(native, access), ty, &[address, value]))
    }

    /// A compare-and-swap loop. It compares bits, so that it ends on a NaN too. Gives the old value.
    fn retry(
        &mut self,
        address: Value,
        ty: ir::Type,
        access: Access,
        update: impl FnOnce(&mut Self, Value) -> Result<Value>,
    ) -> Result<Value> {
        if ty.is_aggregate() {
            return Err(Diagnostic::new("an atomic update needs a number"));
        }
        let bits = ty.as_int();
        let first = self.builder.make(Ir::Load(Access { ordering: Ordering::Relaxed, ..access }), bits, &[address]);
        let (header, guess) = self.block_with([bits]);
        let after = self.builder.function.add_block();
        self.jump(header, &[first]);
        self.builder.block = header;
        let old = self.builder.reinterpret(guess[0], ty);
        let new = update(self, old)?;
        let new = self.builder.reinterpret(new, bits);
        let found = self.builder.make(Ir::CompareExchange(access), bits, &[address, guess[0], new]);
        let is_done = self.builder.icmp(IntCond::Eq, found, guess[0]);
        self.branch(is_done, Edge::new(after, &[]), Edge::new(header, &[found]));
        self.builder.block = after;
        Ok(old)
    }
}
