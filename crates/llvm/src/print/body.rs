//! The body of a function. Block parameters become phis, and what LLVM lacks becomes a few of its instructions.

use std::fmt::{self, Write};

use warpsmith_ir::{
    Access, Block, Cfg, Dominators, EdgeId, ExitKind, Flags, Function, Op, Ordering, Scope, Type, Unroll, Value,
};

use super::Printer;
use super::spelling::{self, address, flags};
use crate::names;

pub(super) struct BodyPrinter<'a, 'b> {
    pub printer: &'a mut Printer<'b>,
    pub function: &'a Function,
}

impl Printer<'_> {
    pub(super) fn body(&mut self, function: &Function) -> fmt::Result {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        self.out.push_str(" {\n");
        let mut body = BodyPrinter { printer: self, function };
        cfg.order.iter().try_for_each(|&block| body.block(block, &cfg, &dominators))?;
        self.out.write_str("}\n")
    }
}

impl BodyPrinter<'_, '_> {
    pub fn line(&mut self, text: fmt::Arguments) -> fmt::Result {
        writeln!(self.printer.out, "  {text}")
    }

    pub fn ty(&self, ty: Type) -> String {
        self.printer.context.types.display(ty).to_string()
    }

    pub fn value(&self, value: Value) -> String {
        let inst = &self.function[value];
        match (inst.op, self.function.bits(value)) {
            (_, Some(bits)) => spelling::constant(inst.ty, bits),
            (Op::Undef, _) => "undef".to_owned(),
            (Op::Poison, _) => "poison".to_owned(),
            (Op::Symbol(symbol), _) => address(self.printer.context, symbol, 0, inst.ty),
            _ => format!("%{value}"),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.ty(self.function.ty(value)), self.value(value))
    }

    pub fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ")
    }

    /// A phi tells edges apart by their source, so one of several from the same block needs a block of its own.
    fn detour(&self, cfg: &Cfg, edge: EdgeId) -> Option<String> {
        let target = edge.get(self.function).to;
        let incoming = cfg.incoming(target);
        let first = incoming.partition_point(|other| cfg.position(other.from) < cfg.position(edge.from));
        (incoming[first] != edge && !self.function[target].params.is_empty())
            .then(|| format!("{}.{}", edge.from, edge.index))
    }

    fn block(&mut self, block: Block, cfg: &Cfg, dominators: &Dominators) -> fmt::Result {
        let data = &self.function[block];
        writeln!(self.printer.out, "{block}:")?;
        for (position, &param) in data.params.iter().enumerate().filter(|_| block != Block::ENTRY) {
            let cases = cfg.incoming(block).iter().map(|&edge| {
                let from = self.detour(cfg, edge).unwrap_or_else(|| edge.from.to_string());
                format!("[ {}, %{from} ]", self.value(edge.get(self.function).args[position]))
            });
            let (ty, cases) = (self.ty(self.function.ty(param)), cases.collect::<Vec<_>>().join(", "));
            self.line(format_args!("%{param} = phi {ty} {cases}"))?;
        }
        for &value in &data.insts {
            let text = self.instruction(value)?;
            match self.function.ty(value) {
                Type::VOID => self.line(format_args!("{text}"))?,
                _ => self.line(format_args!("%{value} = {text}"))?,
            }
        }
        self.exit(block, cfg, dominators)
    }

    fn exit(&mut self, block: Block, cfg: &Cfg, dominators: &Dominators) -> fmt::Result {
        let exit = &self.function[block].exit;
        let detours: Vec<_> =
            (0..exit.edges.len() as u32).map(|index| self.detour(cfg, EdgeId { from: block, index })).collect();
        let label =
            |index: usize| format!("label %{}", detours[index].clone().unwrap_or(exit.edges[index].to.to_string()));
        let value = exit.value.map_or("void".to_owned(), |value| self.typed(value));
        let mut text = match &exit.kind {
            ExitKind::Unreachable => "unreachable".to_owned(),
            ExitKind::Return => format!("ret {value}"),
            ExitKind::Jump => format!("br {}", label(0)),
            ExitKind::Branch => format!("br {value}, {}, {}", label(0), label(1)),
            ExitKind::Switch(cases) => {
                let ty = exit.value.map_or(Type::VOID, |value| self.function.ty(value));
                let case = |(index, &bits)| format!("    {ty} {}, {}\n", spelling::constant(ty, bits), label(index));
                format!("switch {value}, {} [\n{}  ]", label(0), (1..).zip(cases).map(case).collect::<String>())
            }
        };
        let headers = exit.edges.iter().filter(|edge| dominators.dominates(edge.to, block));
        if let Some(hint) = headers.map(|edge| self.function[edge.to].unroll).find(|&hint| hint != Unroll::Unspecified)
        {
            write!(text, ", !llvm.loop !{}", self.printer.loops.len())?;
            self.printer.loops.push(hint);
        }
        self.line(format_args!("{text}"))?;
        let mut detours = detours.iter().zip(&exit.edges).filter_map(|(name, edge)| Some((name.as_ref()?, edge.to)));
        detours.try_for_each(|(name, to)| writeln!(self.printer.out, "{name}:\n  br label %{to}"))
    }

    /// What stands after the `=`. Any instructions that lead up to it are printed at once.
    fn instruction(&mut self, value: Value) -> Result<String, fmt::Error> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (ty, operands) = (self.ty(inst.ty), self.list(args));
        let flags = flags(inst.op, inst.ty, inst.flags);
        let first = args.first().map_or(Type::VOID, |&arg| self.function.ty(arg));
        let pair = || format!("{}, {}", self.typed(args[0]), self.value(args[1]));
        Ok(match inst.op {
            Op::FloatCast if first.bits() == inst.ty.bits() => {
                let single = first.with_scalar(Type::F32);
                self.line(format_args!("%{value}.wide = fpext {operands} to {single}"))?;
                format!("fptrunc {single} %{value}.wide to {ty}")
            }
            Op::FloatCast if first.bits() < inst.ty.bits() => format!("fpext {operands} to {ty}"),
            op if let Some(name) = names::cast_op_name(op) => format!("{name}{flags} {operands} to {ty}"),
            op if let Some(name) = names::binary_op_name(op) => format!("{name}{flags} {}", pair()),
            Op::Icmp(cond) => format!("icmp {} {}", names::int_cond_name(cond).unwrap_or_default(), pair()),
            Op::Fcmp(cond) => format!("fcmp{flags} {} {}", names::float_cond_name(cond), pair()),
            Op::Fneg => format!("fneg{flags} {operands}"),
            Op::Freeze => format!("freeze {operands}"),
            Op::Select => format!("select{flags} {operands}"),
            Op::PtrAdd => format!("getelementptr{flags} i8, {operands}"),
            Op::SmulHigh | Op::UmulHigh => self.high_product(value)?,
            Op::Build => self.build(value)?,
            Op::Extract(index) => self.access_member("extract", &operands, first, index.into(), inst.ty),
            Op::Insert(index) => {
                self.access_member("insert", &operands, first, index.into(), self.function.ty(args[1]))
            }
            Op::ExtractLane => format!("extractelement {operands}"),
            Op::InsertLane => format!("insertelement {operands}"),
            Op::Alloca(align) => {
                format!("alloca i8, {operands}, align {}, addrspace({})", align.bytes(), inst.ty.space().0)
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) | Op::Fence(..) => {
                self.memory(value)?
            }
            Op::Call(_) | Op::Asm(..) => self.call(value),
            _ => self.intrinsic(value)?,
        })
    }

    fn high_product(&mut self, value: Value) -> Result<String, fmt::Error> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (ty, wide) = (inst.ty, inst.ty.with_scalar(Type::int(2 * inst.ty.bits())));
        let extend = if inst.op == Op::SmulHigh { "sext" } else { "zext" };
        for (name, operand) in ["a", "b"].into_iter().zip([args[0], args[1]].map(|arg| self.typed(arg))) {
            self.line(format_args!("%{value}.{name} = {extend} {operand} to {wide}"))?;
        }
        let shift = spelling::constant(wide, ty.bits().into());
        self.line(format_args!("%{value}.product = mul {wide} %{value}.a, %{value}.b"))?;
        self.line(format_args!("%{value}.high = lshr {wide} %{value}.product, {shift}"))?;
        Ok(format!("trunc {wide} %{value}.high to {ty}"))
    }

    fn build(&mut self, value: Value) -> Result<String, fmt::Error> {
        let whole = self.function.ty(value);
        let (ty, mut index) = (self.ty(whole), 0);
        let mut text = format!("freeze {ty} poison");
        for (position, &part) in self.function.args(value).iter().enumerate() {
            let mut so_far = "poison".to_owned();
            if position > 0 {
                so_far = format!("%{value}.{position}");
                self.line(format_args!("{so_far} = {text}"))?;
            }
            let (operands, part) = (format!("{ty} {so_far}, {}", self.typed(part)), self.function.ty(part));
            text = self.access_member("insert", &operands, whole, index, part);
            index += self.printer.context.types.leaf_count(part);
        }
        Ok(text)
    }

    fn access_member(&self, verb: &str, operands: &str, mut outer: Type, mut leaf: u64, part: Type) -> String {
        if outer.is_vector() {
            return format!("{verb}element {operands}, i32 {leaf}");
        }
        let mut text = format!("{verb}value {operands}");
        while let Some((position, member)) =
            self.printer.context.types.member_with_leaf(outer, leaf).filter(|_| outer != part)
        {
            text += &format!(", {position}");
            (outer, leaf) = (member.ty, leaf - member.index);
        }
        text
    }

    fn memory(&mut self, value: Value) -> Result<String, fmt::Error> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let (ty, operands) = (self.ty(inst.ty), self.list(args));
        let volatile = if inst.flags.contains(Flags::VOLATILE) { " volatile" } else { "" };
        let atomic = |access: Access| if access.ordering == Ordering::NotAtomic { "" } else { " atomic" };
        let suffix =
            |access: Access| format!("{}, align {}", atomicity(access.ordering, access.scope), access.align.bytes());
        Ok(match inst.op {
            Op::Load(access) => {
                let invariant = if inst.flags.contains(Flags::INVARIANT) { ", !invariant.load !{}" } else { "" };
                format!("load{}{volatile} {ty}, {operands}{}{invariant}", atomic(access), suffix(access))
            }
            Op::Store(access) => {
                format!("store{}{volatile} {}{}", atomic(access), self.list(&[args[1], args[0]]), suffix(access))
            }
            Op::Atomic(op, access) => {
                format!(
                    "atomicrmw{volatile} {} {operands}{}",
                    names::atomic_op_name(op).unwrap_or_default(),
                    suffix(access)
                )
            }
            Op::CompareExchange(Access { align, ordering, scope }) => {
                let on_failure = match ordering {
                    Ordering::Release => Ordering::Relaxed,
                    Ordering::AcquireRelease => Ordering::Acquire,
                    same => same,
                };
                let orderings = atomicity(ordering, scope) + &atomicity(on_failure, Scope::System);
                self.line(format_args!(
                    "%{value}.pair = cmpxchg{volatile} {operands}{orderings}, align {}",
                    align.bytes()
                ))?;
                format!("extractvalue {{ {ty}, i1 }} %{value}.pair, 0")
            }
            Op::Fence(ordering, scope) => format!("fence{}", atomicity(ordering, scope)),
            op => unreachable!("{op:?} is no memory access"),
        })
    }
}

fn atomicity(ordering: Ordering, scope: Scope) -> String {
    match (names::ordering_name(ordering), names::scope_name(scope)) {
        (None, _) => String::new(),
        (Some(ordering), None | Some("")) => format!(" {ordering}"),
        (Some(ordering), Some(scope)) => format!(" syncscope(\"{scope}\") {ordering}"),
    }
}
