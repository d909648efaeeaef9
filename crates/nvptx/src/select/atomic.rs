//! Atomic accesses and fences. From sm_70 on, PTX has orderings and scopes; before, only `membar` and `volatile`.

use warpsmith_intrinsics::space;
use warpsmith_ir::{Access, AtomicOp, Op, Ordering, Scope, Value};

use super::Selector;
use super::float::type_suffix;
use crate::features::Since;
use crate::parts::{Class, Operand};

impl Selector<'_> {
    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        match scope {
            Scope::Thread => {}
            _ if self.has(Since::MEMORY_MODEL) => {
                let strength = if ordering == Ordering::Sequential { "fence.sc" } else { "fence.acq_rel" };
                let scope = self.scope_name(scope);
                self.emit((strength, scope), ());
            }
            Scope::Block => self.emit("membar.cta", ()),
            Scope::Cluster | Scope::Device => self.emit("membar.gl", ()),
            Scope::System => self.emit("membar.sys", ()),
        }
    }

    /// On a target with no clusters, a cluster's scope is that of the block.
    fn scope_name(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::Cluster if self.has(Since::HOPPER) => ".cluster",
            Scope::Thread | Scope::Block | Scope::Cluster => ".cta",
            Scope::Device => ".gpu",
            Scope::System => ".sys",
        }
    }

    /// Writes an access that reads, writes or both, with the fences that it needs around it. `emit` is handed the
    /// ordering to put in the opcode, if the target has such.
    fn ordered(&mut self, access: Access, reads: bool, writes: bool, emit: impl FnOnce(&mut Self, Option<&str>)) {
        use Ordering::*;
        let ordering = if access.scope == Scope::Thread { Relaxed } else { access.ordering };
        let acquires = reads && matches!(ordering, Acquire | AcquireRelease | Sequential);
        let releases = writes && matches!(ordering, Release | AcquireRelease | Sequential);
        let has_model = self.has(Since::MEMORY_MODEL);
        if ordering == Sequential || releases && !has_model {
            self.fence(ordering, access.scope);
        }
        let name = [[".relaxed", ".release"], [".acquire", ".acq_rel"]][usize::from(acquires)][usize::from(releases)];
        emit(self, has_model.then_some(name));
        if acquires && !has_model {
            self.fence(ordering, access.scope);
        }
    }

    /// A scalar as one register.
    fn whole(&mut self, value: Value) -> Operand {
        match self.parts(value)[..] {
            [only] => only,
            ref limbs => self.joined(&limbs[..2], Class::B128),
        }
    }

    /// Runs `emit` with one register for the result, which may have 128 bits.
    fn with_whole_result(&mut self, value: Value, emit: impl FnOnce(&mut Self, Operand)) {
        if self.function.ty(value).total_bits() <= 64 {
            let result = self.result(value);
            return emit(self, result);
        }
        let result = self.fresh(Class::B128);
        emit(self, result);
        let limbs = self.split(result, Class::B64, 2);
        self.define(value, &limbs);
    }

    /// Checks the size of an atomic access, and gives it in bits.
    fn atomic_bits(&mut self, data: Value, access: Access, wide: Since) -> u32 {
        let bits = self.function.ty(data).total_bits();
        match bits {
            _ if access.align.bytes() < u64::from(bits / 8) => {
                self.refuse("an atomic access must be aligned to its size")
            }
            0..=64 => {}
            128 => self.require(
                if access.scope == Scope::System { Since(wide.0, 84) } else { wide },
                "a 128-bit atomic access",
            ),
            _ => self.refuse(format!("no GPU has atomic accesses of {bits} bits")),
        }
        bits
    }

    pub(super) fn atomic_access(&mut self, value: Value, access: Access) {
        let args = self.function.args(value);
        let bits = self.atomic_bits(args.get(1).copied().unwrap_or(value), access, Since(70, 83));
        let (address, space) = self.address(args[0]);
        let space = self.space_name(space);
        let stored = args.get(1).map(|&stored| self.whole(stored));
        self.ordered(access, stored.is_none(), stored.is_some(), |this, ordering| {
            let strength = ordering.map_or((".volatile", ""), |ordering| (ordering, this.scope_name(access.scope)));
            let rest = (strength, space, ".b", bits);
            let address = ("[", address, "]");
            match stored {
                Some(stored) => this.emit(("st", rest), (address, stored)),
                None => this.with_whole_result(value, |this, result| this.emit(("ld", rest), (result, address))),
            }
        });
    }

    pub(super) fn atomic(&mut self, value: Value) {
        let inst = &self.function[value];
        let args = self.function.args(value);
        let (name, access) = match inst.op {
            Op::Atomic(update, access) => (update_name(update), access),
            Op::CompareExchange(access) => (".cas.b", access),
            op => unreachable!("{op:?} is no atomic update"),
        };
        let bits = self.atomic_bits(value, access, Since(90, 83));
        let (address, space) = self.address(args[0]);
        let (operation, first) = match inst.op {
            Op::Atomic(AtomicOp::Fadd, _) => (
                (name, (inst.ty.bits() == 16).then_some(".noftz"), type_suffix(inst.ty), None),
                self.float_operand(args[1]),
            ),
            _ => ((name, None, "", Some(bits)), self.whole(args[1])),
        };
        let second = args.get(2).map(|&new| (", ", self.whole(new)));
        // Relaxed and for the device is what a bare `atom` means. No other block can see shared memory.
        let is_default_scope =
            access.scope == Scope::Device || space == space::SHARED && access.ordering == Ordering::Relaxed;
        let scope = (!is_default_scope && self.has(Since::ATOMIC_SCOPES)).then(|| self.scope_name(access.scope));
        let space = self.space_name(space);
        self.ordered(access, true, true, |this, ordering| {
            let opcode = ("atom", ordering.filter(|&ordering| ordering != ".relaxed"), scope, space, operation);
            this.with_whole_result(value, |this, result| {
                this.emit(opcode, (result, ("[", address, "]"), (first, second)))
            });
        });
    }
}

/// The end of the opcode, less its width. For floats it lacks the whole type.
fn update_name(update: AtomicOp) -> &'static str {
    match update {
        AtomicOp::Exchange => ".exch.b",
        AtomicOp::Add => ".add.u",
        AtomicOp::And => ".and.b",
        AtomicOp::Or => ".or.b",
        AtomicOp::Xor => ".xor.b",
        AtomicOp::Smin => ".min.s",
        AtomicOp::Smax => ".max.s",
        AtomicOp::Umin => ".min.u",
        AtomicOp::Umax => ".max.u",
        AtomicOp::IncrementWrap => ".inc.u",
        AtomicOp::DecrementWrap => ".dec.u",
        AtomicOp::Fadd => ".add",
        _ => unreachable!("{update:?} was legalised"),
    }
}
