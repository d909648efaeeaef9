//! How far the result of each instruction is from fitting a scalar register.

use std::cell::Cell;

use warpsmith_ir::{Access, Effects, Flags, Function, FunctionInfo, MemoryKind, Op, Ordering, Scope, Type, Value};

use super::{assembly, intrinsic};
use crate::Program;
use crate::needs::input_of;
use crate::plan::{Plan, Spread};
use crate::pointer::split_pointer;

pub struct Spreads<'a> {
    program: &'a Program<'a>,
    function: &'a Function,
    is_kernel: bool,
    params: &'a [warpsmith_ir::Param],
    /// The scalar cache does not see what vector instructions write. No block before this position can follow a write to
    /// global memory, nor can the loads that are listed, which start the block there.
    first_write: Cell<usize>,
    early_loads: std::cell::OnceCell<rustc_hash::FxHashSet<Value>>,
}

impl<'a> Spreads<'a> {
    pub fn new(program: &'a Program<'a>, info: &FunctionInfo, function: &'a Function) -> Spreads<'a> {
        Spreads {
            program,
            function,
            is_kernel: info.is_kernel,
            params: &program.module.context.signatures[info.signature].params,
            first_write: Cell::new(0),
            early_loads: Default::default(),
        }
    }

    pub fn prepare(&self, plan: &Plan) {
        if !self.is_kernel {
            return;
        }
        let function = self.function;
        let mut is_run_by_all = vec![false; plan.order.len()];
        std::iter::successors(Some(plan.order.len() - 1), |at| (*at > 0).then(|| plan.blocks[*at].parent))
            .for_each(|at| is_run_by_all[at] = true);
        // Another wave may meet this one at a barrier on a way of its own, with a write before it.
        let mut open_fence = None;
        for (position, &block) in plan.order.iter().enumerate() {
            open_fence = open_fence.filter(|_| !is_run_by_all[position]);
            for (index, &value) in function[block].insts.iter().enumerate() {
                if self.may_write_global(value) {
                    let extent = plan.extent(open_fence.unwrap_or(position));
                    self.first_write.set(extent.start);
                    if open_fence.is_none() && plan.blocks[position].depth == 0 {
                        self.early_loads.get_or_init(|| function[block].insts[..index].iter().copied().collect());
                    }
                    return;
                } else if !is_run_by_all[position] && function[value].effects().contains(Effects::WRITES) {
                    let is_plain = function[value].effects().contains(Effects::OPERAND_MEMORY);
                    open_fence = open_fence.or((!is_plain).then_some(position));
                }
            }
        }
        self.first_write.set(usize::MAX);
    }

    fn kind(&self, pointer: Value) -> MemoryKind {
        self.program.module.context.types.memory_kind(self.function.ty(pointer))
    }

    /// Or may show what another workgroup has written.
    fn may_write_global(&self, value: Value) -> bool {
        let args = self.function.args(value);
        let is_far = || !matches!(self.kind(args[0]), MemoryKind::Shared | MemoryKind::Stack);
        match self.function.op(value) {
            Op::Fence(_, scope) => scope > Scope::Block,
            Op::Load(access) => !matches!(access.ordering, Ordering::NotAtomic | Ordering::Relaxed) && is_far(),
            Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) => is_far(),
            Op::Trap | Op::DebugTrap | Op::StackSave | Op::StackRestore => false,
            Op::Intrinsic(id, _) if self.program.rows[id].is_some_and(|row| row.has("orders")) => false,
            _ => self.function[value].effects().contains(Effects::WRITES),
        }
    }

    /// How far into a word a load starts, if the scalar unit may do it.
    pub fn scalar_skew(&self, load: Value, access: Access, position: usize) -> Option<u32> {
        let function = self.function;
        let inst = &function[load];
        let pointer = function.args(load)[0];
        let is_unwritten =
            || position < self.first_write.get() || self.early_loads.get().is_some_and(|loads| loads.contains(&load));
        let is_steady = match self.kind(pointer) {
            MemoryKind::Constant | MemoryKind::Parameter => true,
            MemoryKind::Global => inst.flags.contains(Flags::INVARIANT) || is_unwritten(),
            _ => false,
        };
        if !is_steady || access.ordering != Ordering::NotAtomic || inst.flags.contains(Flags::VOLATILE) {
            return None;
        } else if access.align.bytes() >= 4 {
            return Some(0);
        }
        let (base, offset, _) = split_pointer(function, pointer, |_| true);
        let is_aligned = match function.op(base) {
            Op::Intrinsic(id, _) => input_of(&self.program.module.context.intrinsics[id].name).is_some(),
            Op::Param if self.is_kernel => {
                let mut params = function.params().iter().zip(self.params);
                params.any(|(value, param)| *value == base && param.by_value.is_some_and(|it| it.align.bytes() >= 4))
            }
            _ => false,
        };
        let skew = offset.rem_euclid(4) as u32;
        (is_aligned && u64::from(skew) + self.program.module.context.types.store_size(inst.ty) <= 4).then_some(skew)
    }

    /// `operands` is the greatest of theirs.
    pub fn of(&self, value: Value, operands: Spread, position: usize) -> Spread {
        use Op::*;
        let context = &self.program.module.context;
        let inst = &self.function[value];
        let args = self.function.args(value);
        let least = match inst.op {
            Param if self.is_kernel => Spread::Scalar,
            Param | VarArgs | Call(_) | Atomic(..) | CompareExchange(_) => Spread::Divergent,
            Alloca(_) | StackSave => return Spread::Scalar,
            Intrinsic(id, _) => {
                return self.program.rows[id].map_or(Spread::Divergent, |row| intrinsic::spread(row, operands));
            }
            Asm(id, _) => return assembly::spread(&context.asms[id].constraints, inst.ty),
            Load(_) if matches!(self.kind(args[0]), MemoryKind::Generic | MemoryKind::Stack) => Spread::Divergent,
            Load(access) if self.scalar_skew(value, access, position).is_some() => Spread::Scalar,
            Load(_) | Bswap | SaddSat | UaddSat | SsubSat | SignedToFloat | UnsignedToFloat => Spread::Uniform,
            Udiv | Sdiv | Urem | Srem if inst.ty != Type::I32 => Spread::Uniform,
            Bitcast | Select | Freeze | Build | Extract(_) | Fneg | Fabs => Spread::Scalar,
            _ if inst.ty.is_vector() || args.first().is_some_and(|first| self.function.ty(*first).is_float()) => {
                Spread::Uniform
            }
            _ => Spread::Scalar,
        };
        operands.max(least)
    }
}
