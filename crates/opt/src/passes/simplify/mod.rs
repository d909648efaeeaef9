//! The workhorse: one walk down the dominator tree that folds, rewrites and numbers each instruction as it is met, and
//! follows only the branches that can be taken. What a rewrite builds goes through the same steps.

mod bytes;
mod casts;
mod compare;
mod control;
mod float;
mod integer;
mod launch;
mod numbering;
mod pointers;
mod ranges;

use std::mem::discriminant;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Build, Cfg, Dominators, Effects, Flags, Function, Loc, Op, SecondaryMap, Type, Value};

use self::control::Progress;
use self::numbering::Numbering;
use self::ranges::Narrowed;
use crate::fold::fold;
use crate::known::{Known, KnownValues};
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const SIMPLIFY: Pass = Pass { name: "simplify", level: 1, run };

/// Bounds how deep one rewrite may lead to another. Each chain ends by itself, but may be long.
const MAX_DEPTH: u32 = 12;
/// To take an instruction out of a block costs the block's length, so nothing is lifted from a longer one.
const MAX_LIFTING_BLOCK: usize = 256;

/// Says whether another walk may find more.
fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    let dominators = scope.flow.dominators(function);
    let size = cfg.order.iter().map(|&block| function[block].insts.len()).sum();
    let mut simplifier = Simplifier {
        scope,
        cfg: &cfg,
        dominators: &dominators,
        block: Block::ENTRY,
        loc: Loc::NONE,
        depth: 0,
        numbering: Numbering::new(function, size),
        homes: SecondaryMap::with_default(Block::ENTRY),
        known: KnownValues::none(function),
        facts: SecondaryMap::new(),
        narrowed: Vec::new(),
        twins: FxHashMap::default(),
        progress: SecondaryMap::new(),
        function,
    };
    simplifier.homes.resize(simplifier.function.values.len());
    simplifier.progress.resize(simplifier.function.blocks.len());
    dominators.preorder.iter().for_each(|&block| simplifier.block(block));
    let has_opened_cycle = simplifier.apply_decisions();
    tidy(scope, function);
    has_opened_cycle
}

struct Simplifier<'a> {
    scope: &'a Scope<'a>,
    function: &'a mut Function,
    /// Of the function as it was. Dropping edges only adds to dominance, so what this says stays true.
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    block: Block,
    loc: Loc,
    depth: u32,
    /// The latest instruction for each computation. It can be reused in any block that its own block dominates.
    numbering: Numbering,
    homes: SecondaryMap<Value, Block>,
    known: KnownValues,
    /// A condition's value in all that a block dominates.
    facts: SecondaryMap<Value, Option<(Block, bool)>>,
    narrowed: Vec<Narrowed>,
    /// The position of the first parameter with each hash of its block and what it is passed.
    twins: FxHashMap<u64, usize>,
    progress: SecondaryMap<Block, Progress>,
}

impl Simplifier<'_> {
    fn block(&mut self, block: Block) {
        self.block = block;
        self.widen_again();
        if !self.enter() {
            return;
        }
        let room = Vec::with_capacity(self.function[block].insts.len());
        for value in std::mem::replace(&mut self.function[block].insts, room) {
            self.function.resolve_args(value);
            self.loc = self.function[value].loc;
            let simplified = self.place(value);
            if simplified != value {
                self.function.replace(value, simplified);
            }
        }
        self.leave();
    }

    /// Appends the instruction to the block, unless there is something better, and gives what stands for it.
    fn place(&mut self, value: Value) -> Value {
        self.order_operands(value);
        if let Some(better) = self.improved(value) {
            return better;
        }
        self.homes[value] = self.block;
        let value = self.numbered(value).unwrap_or_else(|| {
            self.function[self.block].insts.push(value);
            self.known.learn(self.scope, self.function, value);
            value
        });
        self.certain(value)
    }

    /// A constant goes last. Conditions that are known here become constants.
    fn order_operands(&mut self, value: Value) {
        let op = self.function.op(value);
        let is_conditional = |&arg: &Value| self.ty(arg) == Type::I1 || matches!(self.function.op(arg), Op::Select);
        if self.function.args(value).iter().any(is_conditional) {
            for (position, arg) in self.function.copy_args(value).into_iter().enumerate() {
                self.function.args_mut(value)[position] = self.as_known_here(arg);
            }
        }
        let &[a, b] = self.function.args(value) else { return };
        if self.function.op(a).is_constant() && !self.function.op(b).is_constant() {
            match op {
                Op::Icmp(cond) => self.function.redefine(value, Op::Icmp(cond.swapped()), &[b, a]),
                Op::Fcmp(cond) => self.function.redefine(value, Op::Fcmp(cond.swapped()), &[b, a]),
                _ if op.is_commutative() => self.function.redefine(value, op, &[b, a]),
                _ => {}
            }
        }
    }

    fn improved(&mut self, value: Value) -> Option<Value> {
        let inst = self.function[value];
        let args = self.function.copy_args(value);
        if let Some(folded) = fold(self.function, inst.op, inst.ty, &args, inst.flags) {
            return Some(folded);
        }
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let ty = inst.ty;
        let flags = inst.flags;
        let better = match (inst.op, &args[..]) {
            (Op::Load(_) | Op::Store(_) | Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_), _) => {
                self.access(value, &args)
            }
            (Op::Assume, &[condition]) => self.assumption(condition),
            (Op::ExtractLane | Op::InsertLane, _) => self.constant_lane(inst.op, ty, &args),
            (Op::Bitcast, &[source]) => self.bitcast(source, ty),
            (op, &[first, ..]) if !op.is_lanewise() || !ty.is_small_scalar() || !self.ty(first).is_small_scalar() => {
                None
            }
            (Op::Select, &[condition, then, otherwise]) => self.choose(condition, then, otherwise, flags),
            (Op::Icmp(cond), &[a, b]) => self.is_whole_block(cond, a, b).or_else(|| self.compare(cond, a, b)),
            (Op::PtrAdd | Op::SpaceCast | Op::PtrToInt | Op::IntToPtr, _) => self.pointer(inst.op, ty, &args, flags),
            (Op::Trunc | Op::Zext | Op::Sext, &[source]) => self.resized(value, source),
            (op, &[first, ..]) if ty.is_float() || self.ty(first).is_float() => self.float(op, ty, &args, flags),
            (_, &[a, b]) => self.arithmetic(value, a, b),
            _ => None,
        };
        self.depth -= 1;
        better
    }

    /// An earlier instruction that computes the same. If there is none, this one is noted.
    fn numbered(&mut self, value: Value) -> Option<Value> {
        let function = &*self.function;
        let inst = self.function[value];
        // clang marks all assembly as convergent. Within one block, the same threads run both copies.
        let is_local = matches!(inst.op, Op::Asm(..)) && inst.effects() == Effects::MAY_TRAP | Effects::CONVERGENT;
        if !is_local && !Effects::MAY_TRAP.contains(inst.effects()) || matches!(inst.op, Op::Alloca(_)) {
            return None;
        }
        let slot = self.numbering.earlier_or_note(function, value)?;
        let earlier = std::mem::replace(slot, value);
        let home = self.homes[earlier];
        let is_available = if is_local { home == self.block } else { self.dominators.dominates(home, self.block) };
        if !is_available && !can_lift(self.scope, function, self.dominators, &self.homes, earlier, self.block) {
            return None;
        }
        *slot = earlier;
        if !is_available {
            let parent = self.dominators.parent(home);
            self.function[home].insts.retain(|&other| other != earlier);
            self.function[parent].insts.push(earlier);
            self.homes[earlier] = parent;
        }
        let flags = self.flags(earlier);
        self.function[earlier].flags &= inst.flags;
        if !is_available || !inst.flags.contains(flags) {
            self.learn_again(earlier);
        }
        Some(earlier)
    }

    /// An instruction that is available here and computes this.
    fn find(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let found = self.numbering.find(self.function, op, ty, args);
        found.filter(|&found| self.dominators.dominates(self.homes[found], self.block))
    }

    /// A condition that is known here as a constant, and a select on one as its arm.
    fn as_known_here(&mut self, value: Value) -> Value {
        match self.operand_of(Op::Select, value).and_then(|condition| self.fact(condition)) {
            Some(holds) => self.function.args(value)[if holds { 1 } else { 2 }],
            None if self.ty(value) == Type::I1 => self.certain(value),
            None => value,
        }
    }

    /// The value as a constant, if it is known to be one here.
    #[inline(always)]
    fn certain(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let bits = match ty {
            Type::I1 => self.fact(value).map(u64::from),
            _ if ty.is_int() => self.known(value).value(),
            _ => None,
        };
        bits.map_or(value, |bits| self.constant(ty, bits))
    }

    fn fact(&self, condition: Value) -> Option<bool> {
        self.facts[condition].filter(|&(block, _)| self.dominators.dominates(block, self.block)).map(|(_, holds)| holds)
    }

    #[inline]
    fn known(&self, value: Value) -> Known {
        self.known.of(self.scope, self.function, value)
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.known(value).is_non_negative(self.ty(value).bits())
    }

    /// The operand of `value`, if it is this unary operation.
    #[inline(always)]
    fn operand_of(&self, op: Op, value: Value) -> Option<Value> {
        (discriminant(&self.function[value].op) == discriminant(&op)).then(|| self.function.args(value)[0])
    }

    /// The operands of `value`, if it is this operation with a constant on the right.
    #[inline(always)]
    fn with_constant(&self, op: Op, value: Value) -> Option<(Value, u64)> {
        let left = self.operand_of(op, value)?;
        Some((left, self.function.bits(self.function.args(value)[1])?))
    }

    fn flags(&self, value: Value) -> Flags {
        self.function[value].flags
    }
}

/// Whether a piece of address arithmetic in one arm of a branch may move up to the branch, to serve `user` too.
fn can_lift(
    scope: &Scope,
    function: &Function,
    dominators: &Dominators,
    homes: &SecondaryMap<Value, Block>,
    value: Value,
    user: Block,
) -> bool {
    let home = homes[value];
    let parent = dominators.parent(homes[value]);
    let is_address = matches!(function.op(value), Op::PtrAdd | Op::Zext | Op::Sext | Op::Mul | Op::Shl)
        && function.ty(value).as_int() == Type::I64;
    is_address
        && function[home].insts.len() <= MAX_LIFTING_BLOCK
        && dominators.dominates(parent, user)
        && function.args(value).iter().all(|&arg| dominators.dominates(homes[arg], parent))
        && {
            let loops = scope.flow.loops(function);
            loops.innermost(parent) == loops.innermost(home)
        }
}

impl Build for Simplifier<'_> {
    #[inline]
    fn function(&self) -> &Function {
        self.function
    }

    #[inline]
    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let value = self.function.create(op, ty, args, flags, self.loc);
        self.place(value)
    }
}
