//! Atomic operations, and the memory model of each generation.
//!
//! On gfx9 a workgroup stays on one compute unit, whose cache keeps its accesses in order. From gfx10 on it may span the
//! two of a workgroup processor, which have a cache each.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Generation, Modifier};
use warpsmith_ir::{AtomicOp, Op, Ordering, Scope, Type, Value};

use super::Selector;
use super::address::Route;
use super::words::{Words, words_of};
use crate::code::Traffic;
use crate::mir::{Bank, Class, Opcode, Operand};

type Policy = &'static [(Modifier, i32)];

/// An update's name before gfx11, from then on, and the letter of its type.
pub fn update_names(update: Option<AtomicOp>, ty: Type) -> (&'static str, &'static str, &'static str) {
    use AtomicOp::*;
    let Some(update) = update else { return ("cmpswap", "cmpswap", "b") };
    match update {
        Exchange => ("swap", "swap", "b"),
        Add => ("add", "add", "u"),
        Sub => ("sub", "sub", "u"),
        And => ("and", "and", "b"),
        Or => ("or", "or", "b"),
        Xor => ("xor", "xor", "b"),
        Smin => ("smin", "min", "i"),
        Smax => ("smax", "max", "i"),
        Umin => ("umin", "min", "u"),
        Umax => ("umax", "max", "u"),
        IncrementWrap => ("inc", "inc", "u"),
        DecrementWrap => ("dec", "dec", "u"),
        _ if ty.is_vector() => ("", "pk_add", if ty.scalar() == Type::BF16 { "bf" } else { "f" }),
        _ => ("", "add", "f"),
    }
}

/// The spellings of an update by one of the families `global`, `flat` and `buffer`.
pub fn update_spellings(family: &str, update: Option<AtomicOp>, ty: Type) -> String {
    let (old, new, letter) = update_names(update, ty);
    format!(
        "{family}_atomic_{new}_{letter}{}|{family}_atomic_{old}{}",
        ty.bits(),
        if ty.bits() == 64 { "_x2" } else { "" }
    )
}

impl Selector<'_> {
    pub fn atomic(&mut self, value: Value) -> Words {
        let ty = self.function.ty(value);
        let args = self.function.args(value);
        let (update, access) = match self.function.op(value) {
            _ if ty.total_bits() > 64 => {
                return self.refuse(value, "AMD's GPUs have no atomic access to more than 64 bits");
            }
            Op::Atomic(update, access) => (Some(update), access),
            Op::CompareExchange(access) => (None, access),
            _ => return self.unsupported(value),
        };
        let route = self.route(args[0]);
        let place = self.place(route, args[0]);
        let address = self.address(&place, 0);
        // The new value comes before the expected one.
        let mut data: SmallVec<[Words; 2]> = args[1..].iter().rev().map(|arg| self.words(*arg)).collect();
        let is_swap = matches!(update, None | Some(AtomicOp::Exchange));
        let returns = self.uses[value] > 0 || is_swap && route == Route::Lds;
        let result = returns.then(|| self.fresh_tuple(Bank::Vector, data[0].len() as u8));
        let bits = ty.bits();
        let names = match (route, update) {
            (Route::Lds, None) => format!("ds_cmpstore_rtn_b{bits}|ds_cmpst_rtn_b{bits}"),
            (Route::Lds, Some(AtomicOp::Exchange)) => format!("ds_storexchg_rtn_b{bits}|ds_wrxchg_rtn_b{bits}"),
            (Route::Lds, _) => {
                let (_, name, letter) = update_names(update, ty);
                format!("ds_{name}{}_{letter}{bits}", if returns { "_rtn" } else { "" })
            }
            _ => update_spellings(if route == Route::Flat { "flat" } else { "global" }, update, ty),
        };
        if route != Route::Lds {
            data = SmallVec::from_elem(data.into_iter().flatten().collect(), 1);
        } else if self.processor.generation() < Generation::Gfx11 {
            data.reverse();
        }
        let data: SmallVec<[Operand; 2]> = data.iter().map(|words| self.tuple(Bank::Vector, words).into()).collect();
        self.release(access.ordering, access.scope);
        self.access(&names, Class::Ordered, result.map(Operand::Regs).as_slice(), &address, &data);
        if route != Route::Lds {
            self.mark_update(returns, access.scope);
        }
        self.acquire(access.ordering, access.scope, route != Route::Lds);
        result.map(words_of).unwrap_or_default()
    }

    /// Gives the last instruction, an atomic update, its modifiers.
    pub fn mark_update(&mut self, returns: bool, scope: Scope) {
        let (returning, policy): (Modifier, Policy) = match self.processor.generation() {
            Generation::Gfx12 => (Modifier::AtomicHint, self.cache_policy(scope, true)),
            _ if self.processor.is_cdna3() => {
                (Modifier::Sc0, if scope == Scope::System { &[(Modifier::Sc1, 1)] } else { &[] })
            }
            _ => (Modifier::Glc, &[]),
        };
        self.last().with_any(returning, returns.into()).modifiers.extend_from_slice(policy);
    }

    /// What takes a load or a store past the caches that are not common to a scope.
    pub fn cache_policy(&self, scope: Scope, is_store: bool) -> Policy {
        match (self.processor.generation(), scope) {
            (_, Scope::Thread) => &[],
            (Generation::Gfx12, Scope::Block) => &[(Modifier::Scope, 1)],
            (Generation::Gfx12, Scope::System) => &[(Modifier::Scope, 3)],
            (Generation::Gfx12, _) => &[(Modifier::Scope, 2)],
            (_, Scope::Block) if self.processor.is_cdna3() => &[(Modifier::Sc0, 1)],
            (_, Scope::System) if self.processor.is_cdna3() => &[(Modifier::Sc0, 1), (Modifier::Sc1, 1)],
            _ if self.processor.is_cdna3() => &[(Modifier::Sc1, 1)],
            _ if is_store => &[],
            (Generation::Gfx9, Scope::Block) => &[],
            (Generation::Gfx10, Scope::Cluster | Scope::Device | Scope::System) => {
                &[(Modifier::Glc, 1), (Modifier::Dlc, 1)]
            }
            _ => &[(Modifier::Glc, 1)],
        }
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope) -> Words {
        self.release(ordering, scope);
        self.acquire(ordering, scope, true);
        Words::new()
    }

    /// Waits until a scope can see the earlier accesses.
    pub fn settle(&mut self, scope: Scope) {
        let traffic = match scope {
            Scope::Thread => return,
            Scope::Block if self.is_gfx9() => Traffic::LDS,
            _ => Traffic::LOADS | Traffic::STORES | Traffic::LDS,
        };
        self.push(Opcode::Settle(traffic), Class::Ordered, &[], &[]);
    }

    fn cache_operation(&mut self, name: &str, policy: Policy) {
        self.emit(name, Class::Ordered, &[], &[]).modifiers.extend_from_slice(policy);
    }

    /// Stands before the access.
    pub fn release(&mut self, ordering: Ordering, scope: Scope) {
        if !matches!(ordering, Ordering::Release | Ordering::AcquireRelease | Ordering::Sequential) {
            return;
        }
        match (self.processor.generation(), scope) {
            (_, Scope::Thread | Scope::Block) => {}
            (Generation::Gfx12, Scope::System) => self.cache_operation("global_wb", self.cache_policy(scope, true)),
            _ if self.processor.is_cdna3() => self.cache_operation("buffer_wbl2", self.cache_policy(scope, true)),
            (_, Scope::System) if self.processor.isa.set.has_unified_registers() => {
                self.cache_operation("buffer_wbl2", &[])
            }
            _ => {}
        }
        self.settle(scope);
    }

    /// Stands after the access. Only a workgroup can synchronise through LDS.
    pub fn acquire(&mut self, ordering: Ordering, scope: Scope, is_far: bool) {
        if !matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease | Ordering::Sequential) {
            return;
        }
        let scope = if is_far { scope } else { scope.min(Scope::Block) };
        self.settle(scope);
        match (self.processor.generation(), scope) {
            (_, Scope::Thread) | (Generation::Gfx9, Scope::Block) => {}
            (Generation::Gfx12, _) => self.cache_operation("global_inv", self.cache_policy(scope, false)),
            _ if self.processor.is_cdna3() => self.cache_operation("buffer_inv", self.cache_policy(scope, false)),
            (Generation::Gfx9, _) => {
                if scope == Scope::System && self.processor.isa.set.has_unified_registers() {
                    self.cache_operation("buffer_invl2", &[]);
                }
                self.cache_operation("buffer_wbinvl1_vol", &[]);
            }
            _ => {
                if scope > Scope::Block {
                    self.cache_operation("buffer_gl1_inv", &[]);
                }
                self.cache_operation("buffer_gl0_inv", &[]);
            }
        }
    }
}
