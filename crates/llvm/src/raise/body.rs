//! The body of a function. Block parameters become phis, and what LLVM lacks becomes a few of its instructions.

use warpsmith_ir::{self as ir, Access, Block, Cfg, Dominators, EdgeId, ExitKind, Flags, Op, Ordering, Type, Unroll};

use super::attributes::allowed_flags;
use super::{Raiser, variables};
use crate::form::{Attachment, Body, Instruction, Kind, Label, Local, Node, Operand, Ty, Value};
use crate::names;

pub fn raise<'m>(raiser: &mut Raiser<'m>, function: &ir::Function) -> Body<'m> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut body = BodyRaiser { raiser, function, cfg: &cfg, instructions: Vec::new(), steps: 0 };
    let mut blocks = Vec::new();
    for &block in &cfg.order {
        body.phis(block);
        function[block].insts.iter().for_each(|&value| body.instruction(value));
        body.exit(block, &dominators);
        blocks.push((label(block), std::mem::take(&mut body.instructions)));
        for (index, edge) in (0..).zip(&function[block].exit.edges) {
            let detour = body.detour(EdgeId { from: block, index });
            blocks.extend(detour.map(|detour| (detour, vec![plain(None, Kind::Jump(label(edge.to)))])));
        }
    }
    Body { params: function.params().iter().map(|&param| local(param)).collect(), blocks }
}

fn local(value: ir::Value) -> Local {
    Local { value, step: None }
}

fn label(block: Block) -> Label {
    Label { block, edge: None }
}

fn plain(result: Option<Local>, kind: Kind<'_>) -> Instruction<'_> {
    Instruction { result, kind, flags: Flags::empty(), attachment: None }
}

/// What LLVM's intrinsics and `cmpxchg` give where they have two results.
pub fn pair(first: Type, second: Type) -> Ty {
    Ty::Struct { fields: vec![first.into(), second.into()], packed: false }
}

pub struct BodyRaiser<'a, 'm> {
    pub raiser: &'a mut Raiser<'m>,
    pub function: &'a ir::Function,
    cfg: &'a Cfg,
    /// Those of the current block.
    instructions: Vec<Instruction<'m>>,
    /// How many have led up to the current value.
    steps: u32,
}

impl<'m> BodyRaiser<'_, 'm> {
    pub fn operand(&self, value: ir::Value) -> Operand<'m> {
        let inst = &self.function[value];
        match (inst.op, self.function.bits(value)) {
            (_, Some(bits)) => Operand::constant(inst.ty, bits),
            (Op::Undef, _) => Operand::new(inst.ty, Value::Undef),
            (Op::Poison, _) => Operand::new(inst.ty, Value::Poison),
            (Op::Symbol(symbol), _) => variables::address(self.raiser.context, symbol, 0, inst.ty),
            _ => Operand::new(inst.ty, Value::Local(local(value))),
        }
    }

    fn operands<const N: usize>(&self, value: ir::Value) -> [Operand<'m>; N] {
        std::array::from_fn(|position| self.operand(self.function.args(value)[position]))
    }

    /// Adds an instruction that leads up to `value`.
    pub fn step(&mut self, value: ir::Value, ty: impl Into<Ty>, kind: Kind<'m>) -> Operand<'m> {
        self.steps += 1;
        let step = Local { value, step: Some(self.steps) };
        self.instructions.push(plain(Some(step), kind));
        Operand::new(ty, Value::Local(step))
    }

    /// Adds an instruction that has no result.
    pub fn effect(&mut self, kind: Kind<'m>) -> &mut Instruction<'m> {
        self.instructions.push_mut(plain(None, kind))
    }

    /// A phi tells edges apart by their source, so one of several from the same block needs a block of its own.
    fn detour(&self, edge: EdgeId) -> Option<Label> {
        let target = edge.get(self.function).to;
        let incoming = self.cfg.incoming(target);
        let first = incoming.partition_point(|other| self.cfg.position(other.from) < self.cfg.position(edge.from));
        (incoming[first] != edge && !self.function[target].params.is_empty())
            .then_some(Label { block: edge.from, edge: Some(edge.index) })
    }

    fn phis(&mut self, block: Block) {
        for (position, &param) in self.function[block].params.iter().enumerate().filter(|_| block != Block::ENTRY) {
            let cases = self.cfg.incoming(block).iter().map(|&edge| {
                (self.operand(edge.get(self.function).args[position]), self.detour(edge).unwrap_or(label(edge.from)))
            });
            let phi = Kind::Phi(self.function.ty(param), cases.collect());
            self.instructions.push(plain(Some(local(param)), phi));
        }
    }

    fn exit(&mut self, block: Block, dominators: &Dominators) {
        let exit = &self.function[block].exit;
        let to =
            |index: u32| self.detour(EdgeId { from: block, index }).unwrap_or(label(exit.edges[index as usize].to));
        let kind = match (&exit.kind, exit.value) {
            (ExitKind::Unreachable, _) => Kind::Unreachable,
            (ExitKind::Return, value) => Kind::Return(value.map(|value| self.operand(value))),
            (ExitKind::Branch, Some(value)) => Kind::Branch(self.operand(value), [to(0), to(1)]),
            (ExitKind::Switch(cases), Some(value)) => {
                let case = |(index, &bits)| (Operand::constant(self.function.ty(value), bits), to(index));
                Kind::Switch { value: self.operand(value), default: to(0), cases: (1..).zip(cases).map(case).collect() }
            }
            _ => Kind::Jump(to(0)),
        };
        let headers = exit.edges.iter().filter(|edge| dominators.dominates(edge.to, block));
        let hint = headers.map(|edge| self.function[edge.to].unroll).find(|&hint| hint != Unroll::Unspecified);
        self.effect(kind).attachment = hint.map(|hint| (Attachment::Loop, self.raiser.loop_node(hint)));
    }

    fn instruction(&mut self, value: ir::Value) {
        let inst = &self.function[value];
        self.steps = 0;
        let kind = self.last_step(value);
        let is_invariant = matches!(inst.op, Op::Load(_)) && inst.flags.contains(Flags::INVARIANT);
        self.instructions.push(Instruction {
            result: (inst.ty != Type::VOID).then_some(local(value)),
            kind,
            flags: inst.flags & allowed_flags(inst.op, inst.ty),
            attachment: is_invariant.then(|| (Attachment::InvariantLoad, Node::Tuple(Vec::new()))),
        });
    }

    /// The instruction that gives `value`. Any that lead up to it are added at once.
    fn last_step(&mut self, value: ir::Value) -> Kind<'m> {
        let inst = &self.function[value];
        let args = self.function.args(value);
        let first_ty = args.first().map_or(Type::VOID, |&arg| self.function.ty(arg));
        let first = || self.operand(args[0]);
        match inst.op {
            Op::FloatCast if first_ty.bits() == inst.ty.bits() => {
                let single = first_ty.with_scalar(Type::F32);
                Kind::Cast(inst.op, self.step(value, single, Kind::FloatExtend(first(), single)), inst.ty)
            }
            Op::FloatCast if first_ty.bits() < inst.ty.bits() => Kind::FloatExtend(first(), inst.ty),
            op if names::cast_op_name(op).is_some() => Kind::Cast(op, first(), inst.ty),
            op if names::binary_op_name(op).is_some() => Kind::Binary(op, self.operands(value)),
            op @ (Op::Icmp(_) | Op::Fcmp(_)) => Kind::Binary(op, self.operands(value)),
            Op::Fneg => Kind::Fneg(first()),
            Op::Freeze => Kind::Freeze(first()),
            Op::Select => Kind::Select(self.operands(value)),
            Op::PtrAdd => Kind::Offset(self.operands(value)),
            Op::SmulHigh | Op::UmulHigh => self.high_product(value),
            Op::Build => self.build(value),
            Op::Extract(leaf) if first_ty.is_vector() => Kind::ExtractLane([first(), lane(leaf.into())]),
            Op::Extract(leaf) => Kind::ExtractMember(first(), self.path(first_ty, leaf.into(), inst.ty)),
            Op::Insert(leaf) => self.insert(first_ty, first(), leaf.into(), args[1]),
            Op::ExtractLane => Kind::ExtractLane(self.operands(value)),
            Op::InsertLane => Kind::InsertLane(self.operands(value)),
            Op::Alloca(align) => Kind::Alloca { bytes: first(), align, space: inst.ty.space() },
            Op::Load(access) => Kind::Load(inst.ty, first(), access),
            Op::Store(access) => Kind::Store { value: self.operand(args[1]), pointer: first(), access },
            Op::Atomic(op, access) => Kind::Atomic(op, self.operands(value), access),
            Op::CompareExchange(access) => self.compare_exchange(value, access),
            Op::Fence(ordering, scope) => Kind::Fence(ordering, scope),
            Op::Call(signature) => self.call(value, signature),
            Op::Asm(asm, effects) => self.asm(value, asm, effects),
            Op::VarArgs => self.variable_arguments(value),
            _ => self.intrinsic(value),
        }
    }

    fn high_product(&mut self, value: ir::Value) -> Kind<'m> {
        let inst = &self.function[value];
        let wide = inst.ty.with_scalar(Type::int(2 * inst.ty.bits()));
        let extend = if inst.op == Op::SmulHigh { Op::Sext } else { Op::Zext };
        let factors = self.operands(value).map(|factor| self.step(value, wide, Kind::Cast(extend, factor, wide)));
        let product = self.step(value, wide, Kind::Binary(Op::Mul, factors));
        let shift = Operand::constant(wide, inst.ty.bits().into());
        Kind::Cast(Op::Trunc, self.step(value, wide, Kind::Binary(Op::Lshr, [product, shift])), inst.ty)
    }

    fn build(&mut self, value: ir::Value) -> Kind<'m> {
        let whole = self.function.ty(value);
        let poison = Operand::new(whole, Value::Poison);
        let mut last = None;
        let mut leaf = 0;
        for &part in self.function.args(value) {
            let so_far = last.map_or(poison.clone(), |kind| self.step(value, whole, kind));
            last = Some(self.insert(whole, so_far, leaf, part));
            leaf += self.raiser.context.types.leaf_count(self.function.ty(part));
        }
        last.unwrap_or(Kind::Freeze(poison))
    }

    fn insert(&self, ty: Type, whole: Operand<'m>, leaf: u64, part: ir::Value) -> Kind<'m> {
        if ty.is_vector() {
            Kind::InsertLane([whole, self.operand(part), lane(leaf)])
        } else {
            Kind::InsertMember([whole, self.operand(part)], self.path(ty, leaf, self.function.ty(part)))
        }
    }

    /// The indices that lead to the member of type `part` that starts at this leaf.
    fn path(&self, mut outer: Type, mut leaf: u64, part: Type) -> Vec<u64> {
        let types = &self.raiser.context.types;
        let mut path = Vec::new();
        while let Some((position, member)) = types.member_with_leaf(outer, leaf).filter(|_| outer != part) {
            path.push(position);
            outer = member.ty;
            leaf -= member.index;
        }
        path
    }

    fn compare_exchange(&mut self, value: ir::Value, access: Access) -> Kind<'m> {
        let inst = &self.function[value];
        let on_failure = match access.ordering {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcquireRelease => Ordering::Acquire,
            same => same,
        };
        let exchange = Kind::CompareExchange { operands: self.operands(value), access, on_failure };
        let both = self.step(value, pair(inst.ty, Type::I1), exchange);
        self.instructions.last_mut().expect("it was just added").flags = inst.flags & Flags::VOLATILE;
        Kind::ExtractMember(both, vec![0])
    }
}

fn lane<'m>(index: u64) -> Operand<'m> {
    Operand::constant(Type::I32, index)
}
