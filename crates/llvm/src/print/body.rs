//! The body of a function. Block parameters become phis, and what LLVM lacks becomes a few of its instructions.

use std::fmt::{self, Write};

use warpsmith_ir::{
    Access, Align, Block, Cfg, Dominators, EdgeId, Effects, ExitKind, Flags, Function, MathFunction, Op, Ordering,
    Scope, Type, Unroll, Value,
};

use super::Printer;
use super::spelling::{self, Name, Quoted, address, attributes, overload};
use crate::names;

struct BodyPrinter<'a, 'b> {
    printer: &'a mut Printer<'b>,
    function: &'a Function,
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
    fn line(&mut self, text: fmt::Arguments) -> fmt::Result {
        writeln!(self.printer.out, "  {text}")
    }

    fn ty(&self, ty: Type) -> String {
        self.printer.context.types.display(ty).to_string()
    }

    fn value(&self, value: Value) -> String {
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

    fn list(&self, values: &[Value]) -> String {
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
            Op::SmulHigh | Op::UmulHigh => {
                let (wide, bits) = (first.with_scalar(Type::int(2 * first.bits())), first.bits().into());
                let extend = if inst.op == Op::SmulHigh { "sext" } else { "zext" };
                for (name, operand) in ["a", "b"].into_iter().zip([args[0], args[1]].map(|arg| self.typed(arg))) {
                    self.line(format_args!("%{value}.{name} = {extend} {operand} to {wide}"))?;
                }
                self.line(format_args!("%{value}.product = mul {wide} %{value}.a, %{value}.b"))?;
                self.line(format_args!(
                    "%{value}.high = lshr {wide} %{value}.product, {}",
                    spelling::constant(wide, bits)
                ))?;
                format!("trunc {wide} %{value}.high to {ty}")
            }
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

    fn call(&self, value: Value) -> String {
        let (context, inst, args) = (self.printer.context, &self.function[value], self.function.args(value));
        let signature = match inst.op {
            Op::Call(signature) => &context.signatures[signature],
            Op::Asm(asm, effects) => {
                let side_effect = if effects.contains(Effects::SIDE_EFFECT) { "sideeffect " } else { "" };
                let [template, constraints] =
                    [&context.asms[asm].template, &context.asms[asm].constraints].map(|text| Quoted(text.as_bytes()));
                let convergent = if effects.contains(Effects::CONVERGENT) { " convergent" } else { "" };
                let memory = match (effects.contains(Effects::WRITES), effects.contains(Effects::READS)) {
                    (true, _) => "",
                    (false, true) => " memory(read)",
                    (false, false) => " memory(none)",
                };
                let (ty, operands) = (self.ty(inst.ty), self.list(args));
                return format!("call {ty} asm {side_effect}{template}, {constraints}({operands}){convergent}{memory}");
            }
            op => unreachable!("{op:?} is no call"),
        };
        let mut ty = spelling::result(context, &signature.result);
        if signature.variadic {
            ty +=
                &format!(" ({}...)", signature.params.iter().map(|param| self.ty(param.ty) + ", ").collect::<String>());
        }
        let operands = args[1..].iter().enumerate().map(|(position, &arg)| {
            let attributes = signature.params.get(position).map(attributes).unwrap_or_default();
            format!("{}{attributes} {}", self.ty(self.function.ty(arg)), self.value(arg))
        });
        format!("call {ty} {}({}) convergent", self.value(args[0]), operands.collect::<Vec<_>>().join(", "))
    }

    fn intrinsic(&mut self, value: Value) -> Result<String, fmt::Error> {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let mut operands: Vec<_> = args.iter().map(|&arg| (self.ty(self.function.ty(arg)), self.value(arg))).collect();
        let overloads =
            |positions: &[usize]| positions.iter().map(|&at| overload(self.function.ty(args[at]))).collect::<String>();
        let mut switch = |flag| operands.push(("i1".to_owned(), inst.flags.contains(flag).to_string()));
        let (ty, mut member) = (self.ty(inst.ty), None);
        let name = match inst.op {
            Op::Intrinsic(id, _) => self.printer.context.intrinsics[id].name.replacen("llvm.", "", 1),
            Op::Overflows(kind) => {
                member = Some((ty.clone(), 1));
                format!("{}.with.overflow{}", names::overflow_name(kind).unwrap_or_default(), overloads(&[0]))
            }
            Op::FrexpFraction | Op::FrexpExponent => {
                let exponent = inst.ty.with_scalar(Type::I32);
                member = Some((exponent.to_string(), u8::from(inst.op == Op::FrexpExponent)));
                format!("frexp{}{}", overloads(&[0]), overload(exponent))
            }
            Op::IsClass(mask) => {
                operands.push(("i32".to_owned(), mask.to_string()));
                format!("is.fpclass{}", overloads(&[0]))
            }
            Op::Ldexp => format!("ldexp{}", overloads(&[0, 1])),
            Op::Math(MathFunction::Powi) => format!("powi{}", overloads(&[0, 1])),
            Op::Math(function) => format!("{}{}", function.name(), overloads(&[0])),
            Op::MemCopy(to, from) | Op::MemMove(to, from) => {
                switch(Flags::VOLATILE);
                align_operands(&mut operands, &[to, from]);
                format!(
                    "{}{}",
                    if matches!(inst.op, Op::MemCopy(..)) { "memcpy" } else { "memmove" },
                    overloads(&[0, 1, 2])
                )
            }
            Op::MemSet(to) => {
                switch(Flags::VOLATILE);
                align_operands(&mut operands, &[to]);
                format!("memset{}", overloads(&[0, 2]))
            }
            Op::VarArgs => {
                self.line(format_args!(
                    "%{value}.list = alloca ptr\n  call void @llvm.va_start.p0(ptr %{value}.list)"
                ))?;
                self.printer.intrinsics.insert("void @llvm.va_start.p0(ptr)".to_owned());
                return Ok(format!("load ptr, ptr %{value}.list"));
            }
            op if let Some(name) = names::edge_op_name(op) => {
                switch(Flags::EDGE_IS_POISON);
                format!("{name}{}", overloads(&[0]))
            }
            op => {
                let result = if inst.ty == Type::VOID { String::new() } else { overload(inst.ty) };
                let names_operand = matches!(op, Op::FloatToSignedSat | Op::FloatToUnsignedSat | Op::StackRestore);
                let name = names::intrinsic_op_name(op).unwrap_or("invalid");
                format!("{name}{result}{}", overloads(if names_operand { &[0] } else { &[] }))
            }
        };
        let result = member.as_ref().map_or(ty, |(second, _)| format!("{{ {}, {second} }}", operands[0].0));
        let callee = Name(&format!("llvm.{name}")).to_string();
        let (types, values): (Vec<_>, Vec<_>) =
            operands.iter().map(|(ty, value)| (&**ty, format!("{ty} {value}"))).unzip();
        self.printer.intrinsics.insert(format!("{result} {callee}({})", types.join(", ")));
        let flags = if member.is_some() { String::new() } else { flags(inst.op, inst.ty, inst.flags) };
        let call = format!("call{flags} {result} {callee}({})", values.join(", "));
        let Some((_, index)) = member else { return Ok(call) };
        self.line(format_args!("%{value}.pair = {call}"))?;
        Ok(format!("extractvalue {result} %{value}.pair, {index}"))
    }
}

fn align_operands(operands: &mut [(String, String)], aligns: &[Align]) {
    for ((_, value), align) in operands.iter_mut().zip(aligns) {
        *value = format!("align {} {value}", align.bytes());
    }
}

fn atomicity(ordering: Ordering, scope: Scope) -> String {
    match (names::ordering_name(ordering), names::scope_name(scope)) {
        (None, _) => String::new(),
        (Some(ordering), None | Some("")) => format!(" {ordering}"),
        (Some(ordering), Some(scope)) => format!(" syncscope(\"{scope}\") {ordering}"),
    }
}

/// Those that LLVM allows on this instruction, each with a space before it.
fn flags(op: Op, ty: Type, flags: Flags) -> String {
    let allowed = match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP,
        Op::Udiv | Op::Sdiv | Op::Lshr | Op::Ashr => Flags::EXACT,
        Op::Or => Flags::DISJOINT,
        Op::Zext | Op::UnsignedToFloat => Flags::NON_NEGATIVE,
        Op::PtrAdd => Flags::IN_BOUNDS,
        Op::Fcmp(_) => Flags::FAST,
        Op::SignedToFloat | Op::Bitcast => Flags::empty(),
        _ if ty.is_float() => Flags::FAST,
        _ => Flags::empty(),
    };
    (flags & allowed).iter().filter_map(names::flag_name).flat_map(|name| [" ", name]).collect()
}
