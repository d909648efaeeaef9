//! Address-space inference: a generic pointer that can only point into one space becomes a pointer into that space.
//!
//! Each such pointer is computed anew in its space, and the old value becomes a cast of the new. Accesses cast their
//! addresses the other way, and the two casts cancel. What is left of the old values serves the other uses.
//!
//! Only the global space is as wide as the generic one. A pointer into any other cannot stand for one that has been
//! stepped far outside it, as in `tile - first`. So there the old steps stay too, for the uses that are no access, and
//! the new pointer is their twin.

use warpsmith_ir::{
    Block, Build, Cfg, EntitySet, Flags, Function, IntCond, MemoryKind, Op, PointerWidth, Primitive, SecondaryMap,
    Space, Type, Value, Vendor,
};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const SPACES: Pass = Pass { name: "spaces", level: 1, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    let types = SecondaryMap::with_capacity(function.values.len());
    let mut inference =
        Inference { scope, types, twins: SecondaryMap::new(), may_stray: false, widens: widens(function) };
    while inference.sweep(function, &cfg) {}
    let mut cursor = Cursor::new(function);
    let has_answered = inference.answer_tests(cursor.function);
    if has_answered {
        cursor.function.resolve_aliases();
    }
    let mut is_passed = EntitySet::new();
    is_passed.extend(cursor.function.params().iter().copied());
    if !cursor.function.insts().any(|value| inference.gains(cursor.function, value, &is_passed)) {
        return has_answered;
    }
    inference.may_stray = inference.has_unbounded_step(cursor.function);
    cfg.order[1..].iter().for_each(|&block| inference.add_twin_params(cursor.function, block));
    cfg.order.iter().for_each(|&block| inference.rewrite(&mut cursor, block));
    true
}

struct Inference<'a> {
    scope: &'a Scope<'a>,
    /// The best type for each pointer. `None` while no value has reached it.
    types: SecondaryMap<Value, Option<Type>>,
    twins: SecondaryMap<Value, Option<Value>>,
    /// Whether some pointer with a twin may lie so far outside its space that the twin has wrapped.
    may_stray: bool,
    /// Whether the function makes a generic pointer of one that it has computed in some space.
    widens: bool,
}

/// Of two widths in one space, the longer serves both.
fn meet(a: Option<Type>, b: Option<Type>) -> Option<Type> {
    match (a, b) {
        (Some(a), Some(b)) if a.space() != b.space() => Some(Type::PTR),
        (Some(a), Some(b)) => Some(if a.bits() >= b.bits() { a } else { b }),
        _ => a.or(b),
    }
}

fn widens(function: &Function) -> bool {
    let is_to_generic = |&value: &Value| function.op(value) == Op::SpaceCast && function.ty(value) == Type::PTR;
    function.insts().filter(is_to_generic).any(|cast| !function.op(function.args(cast)[0]).is_constant())
}

fn is_address(ty: Type) -> bool {
    ty.is_pointer() && ty.is_scalar()
}

impl Inference<'_> {
    fn pointer(&self, space: Space) -> Type {
        let context = self.scope.context;
        let is_small = context.target().info(space).is_some_and(|info| info.width == PointerWidth::Narrowable);
        if is_small && self.scope.narrows_pointers { Type::short_pointer(space) } else { context.types.pointer(space) }
    }

    fn pointer_to(&self, kind: MemoryKind) -> Type {
        self.pointer(self.scope.context.target().space(kind))
    }

    fn kind(&self, pointer: Type) -> MemoryKind {
        self.scope.context.types.memory_kind(pointer)
    }

    fn best(&self, function: &Function, value: Value) -> Option<Type> {
        match function.op(value) {
            Op::Undef | Op::Poison => None,
            Op::Const => Some(function.ty(value)),
            Op::Symbol(symbol) => {
                Some(self.scope.context.variable(symbol).map_or(function.ty(value), |variable| match variable.space {
                    Space::GENERIC => self.pointer_to(MemoryKind::Global),
                    space => self.pointer(space),
                }))
            }
            _ => self.types[value],
        }
    }

    /// AMD's kernels find theirs in constant memory.
    fn holds_arguments(&self, pointer: Type) -> bool {
        let is_amd = self.scope.context.target().vendor == Vendor::Amd;
        self.kind(pointer) == if is_amd { MemoryKind::Constant } else { MemoryKind::Parameter }
    }

    /// What a generic pointer that the host has passed can be.
    fn of_host(&self, ty: Type) -> Type {
        if ty == Type::PTR && self.scope.info.is_kernel { self.pointer_to(MemoryKind::Global) } else { ty }
    }

    /// Says whether a back edge changed anything, in which case another sweep is needed.
    fn sweep(&mut self, function: &Function, cfg: &Cfg) -> bool {
        for (&value, param) in function.params().iter().zip(&self.scope.signature.params) {
            self.types[value] = Some(if param.by_value.is_some() { param.ty } else { self.of_host(param.ty) });
        }
        let mut again = false;
        for &block in &cfg.order {
            for &value in function[block].insts.iter().filter(|&&value| is_address(function.ty(value))) {
                let ty = function.ty(value);
                let args = function.args(value);
                let best = match function.op(value) {
                    Op::PtrAdd | Op::SpaceCast => self.best(function, args[0]),
                    Op::Select => meet(self.best(function, args[1]), self.best(function, args[2])),
                    Op::Alloca(_) => Some(self.pointer_to(MemoryKind::Stack)),
                    Op::Load(_) if self.holds_arguments(function.ty(args[0])) => Some(self.of_host(ty)),
                    _ => Some(ty),
                };
                self.types[value] = self.admitted(best, ty);
            }
            for edge in &function[block].exit.edges {
                for (&param, &arg) in function[edge.to]
                    .params
                    .iter()
                    .zip(&edge.args)
                    .filter(|(param, _)| is_address(function.ty(**param)))
                {
                    let merged = self.admitted(meet(self.types[param], self.best(function, arg)), function.ty(param));
                    again |= std::mem::replace(&mut self.types[param], merged) != merged
                        && cfg.position(edge.to) <= cfg.position(block);
                }
            }
        }
        again
    }

    /// A pointer that names its space keeps it.
    fn admitted(&self, best: Option<Type>, own: Type) -> Option<Type> {
        let is_better = |best: Type| {
            self.scope.context.target().info(best.space()).is_some_and(|info| info.is_worth_inferring)
                && [Space::GENERIC, best.space()].contains(&own.space())
        };
        best.map(|best| if is_better(best) { best } else { own })
    }

    fn better(&self, function: &Function, value: Value) -> Option<Type> {
        let ty = function.ty(value);
        is_address(ty).then(|| self.admitted(self.best(function, value), ty)).flatten().filter(|&best| best != ty)
    }

    /// Whether an instruction would be cheaper with what is known of its pointers. `is_passed` has the function's parameters.
    fn gains(&self, function: &Function, value: Value, is_passed: &EntitySet<Value>) -> bool {
        let args = function.args(value);
        let is_better = |pointer: &Value| self.better(function, *pointer).is_some();
        match function.op(value) {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) | Op::MemSet(_) => is_better(&args[0]),
            Op::MemCopy(..) | Op::MemMove(..) => args.iter().any(is_better),
            Op::Icmp(_) => args.iter().all(is_better),
            Op::Alloca(_) => is_better(&value),
            Op::SpaceCast => {
                let is_computed = matches!(function.op(args[0]), Op::PtrAdd | Op::Select | Op::Param);
                is_computed && is_better(&args[0]) && !is_passed.contains(args[0])
            }
            _ => false,
        }
    }

    fn answer_tests(&self, function: &mut Function) -> bool {
        let answer = |value: Value| {
            let (Op::Intrinsic(id, _), &[pointer], Type::I1) =
                (function.op(value), function.args(value), function.ty(value))
            else {
                return None;
            };
            let Primitive::PointsTo(asked) = self.scope.context.intrinsics[id].primitive? else { return None };
            Some((value, self.kind(self.better(function, pointer)?) == asked))
        };
        let answers: Vec<_> = function.insts().filter_map(answer).collect();
        for &(test, holds) in &answers {
            let holds = function.constant(Type::I1, holds.into());
            function.replace(test, holds);
        }
        !answers.is_empty()
    }

    /// The type of a pointer's twin, if it needs one.
    fn twin_type(&self, function: &Function, value: Value) -> Option<Type> {
        let own = function.ty(value);
        let is_narrower = |better: &Type| match own {
            Type::PTR => self.kind(*better) != MemoryKind::Global,
            _ => self.widens && better.bits() < own.bits(),
        };
        self.better(function, value).filter(is_narrower)
    }

    fn has_unbounded_step(&self, function: &Function) -> bool {
        let is_unbounded =
            |value: Value| function.op(value) == Op::PtrAdd && !function[value].flags.contains(Flags::IN_BOUNDS);
        function.insts().any(|value| is_unbounded(value) && self.twin_type(function, value).is_some())
    }

    fn add_twin_params(&mut self, function: &mut Function, block: Block) {
        for position in 0..function[block].params.len() {
            let param = function[block].params[position];
            self.twins[param] = self.twin_type(function, param).map(|ty| function.add_param(block, ty));
        }
    }

    fn rewrite(&mut self, cursor: &mut Cursor, block: Block) {
        let insts = cursor.open(block);
        for position in 0..cursor.function[block].params.len() {
            let old = cursor.function[block].params[position];
            match self.better(cursor.function, old).filter(|_| self.twins[old].is_none()) {
                // Cast here, it is available to all its uses.
                Some(ty) if block == Block::ENTRY => _ = cursor.make(Op::SpaceCast, ty, &[old]),
                Some(ty) => {
                    let new = cursor.function.create(Op::Param, ty, &[], Flags::empty(), cursor.function[old].loc);
                    cursor.function[block].params[position] = new;
                    supersede(cursor, old, new);
                }
                None => {}
            }
        }
        insts.into_iter().for_each(|value| self.instruction(cursor, value));
        let mut exit = std::mem::take(&mut cursor.function[block].exit);
        for edge in &mut exit.edges {
            for position in 0..edge.args.len() {
                let param = cursor.function[edge.to].params[position];
                let arg = edge.args[position];
                match (self.twins[param], self.better(cursor.function, param)) {
                    (Some(twin), _) => edge.args.push(self.converted(cursor, arg, cursor.ty(twin))),
                    (None, better) => {
                        edge.args[position] = self.converted(cursor, arg, better.unwrap_or(cursor.ty(param)))
                    }
                }
            }
        }
        cursor.function[block].exit = exit;
    }

    fn instruction(&mut self, cursor: &mut Cursor, value: Value) {
        let inst = cursor.visit(value);
        let mut args = cursor.function.copy_args(value);
        let (writes, reads) = match (inst.op, self.better(cursor.function, value)) {
            (Op::PtrAdd | Op::Select | Op::Alloca(_) | Op::SpaceCast, Some(ty)) => {
                for arg in &mut args {
                    *arg = match cursor.ty(*arg) {
                        own if own.is_pointer() => self.converted(cursor, *arg, ty),
                        _ if inst.op == Op::PtrAdd => cursor.resize(Op::Sext, *arg, ty.as_int()),
                        _ => *arg,
                    };
                }
                let new = if inst.op == Op::SpaceCast { args[0] } else { cursor.emit(inst.op, ty, &args, inst.flags) };
                if matches!(inst.op, Op::PtrAdd | Op::Select) && self.twin_type(cursor.function, value).is_some() {
                    self.twins[value] = Some(new);
                    return cursor.keep(value);
                }
                return supersede(cursor, value, new);
            }
            (Op::Icmp(cond), _) => return self.compare(cursor, value, cond, [args[0], args[1]]),
            (Op::Load(_), _) => (None, Some(0)),
            (Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) | Op::MemSet(_), _) => (Some(0), None),
            (Op::MemCopy(..) | Op::MemMove(..), _) => (Some(0), Some(1)),
            _ => (None, None),
        };
        for position in writes.into_iter().chain(reads) {
            // Writing to constant memory is the program's fault only if it happens, so it must still compile.
            let ty = self
                .better(cursor.function, args[position])
                .filter(|&ty| Some(position) == reads || self.kind(ty) != MemoryKind::Constant);
            if let Some(ty) = ty {
                cursor.function.args_mut(value)[position] = self.converted(cursor, args[position], ty);
            }
        }
        cursor.keep(value);
    }

    /// A short pointer may lie just below the start of its space, as when a loop counts down, so its sign counts.
    fn compare(&self, cursor: &mut Cursor, value: Value, cond: IntCond, args: [Value; 2]) {
        if let [Some(ty), Some(other)] = args.map(|arg| self.better(cursor.function, arg))
            && ty == other
            && !(self.may_stray && args.iter().any(|&arg| self.twins[arg].is_some()))
        {
            let args = args.map(|arg| self.converted(cursor, arg, ty));
            cursor.function.redefine(value, Op::Icmp(if ty.bits() < 64 { cond.signed() } else { cond }), &args);
        }
        cursor.keep(value);
    }

    fn converted(&self, cursor: &mut Cursor, pointer: Value, to: Type) -> Value {
        match (cursor.function.op(pointer), self.twins[pointer]) {
            (Op::Symbol(symbol), _) => cursor.function.symbol(symbol, to),
            (_, Some(twin)) if cursor.ty(twin) == to => twin,
            _ => cursor.cast(Op::SpaceCast, pointer, to),
        }
    }
}

fn supersede(cursor: &mut Cursor, old: Value, new: Value) {
    cursor.function.redefine(old, Op::SpaceCast, &[new]);
    cursor.function[old].flags = Flags::empty();
    cursor.keep(old);
}
