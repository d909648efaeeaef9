//! Alias analysis: which object each pointer points into, and what can change what.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Cfg, Effects, Function, MemoryKind, Op, SecondaryMap, SymbolId, Value};

use crate::location::Location;
use crate::pass::Scope;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Stack,
    Variable { is_constant: bool },
    Param { no_alias: bool, read_only: bool },
}

#[derive(Clone, Copy)]
struct Object {
    kind: Kind,
    /// Its address goes somewhere that we do not follow, so a pointer of unknown origin may lead to it.
    escapes: bool,
    is_read: bool,
    is_written: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    Unknown,
    /// Only while the analysis runs: a parameter of a block that no value has reached yet.
    Pending,
    Object(u32),
}

impl Origin {
    /// Of a pointer that is one or the other.
    fn meet(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::Pending, only) | (only, Origin::Pending) => only,
            _ if self == other => self,
            _ => Origin::Unknown,
        }
    }
}

pub struct Memory<'a> {
    scope: &'a Scope<'a>,
    objects: Vec<Object>,
    origins: SecondaryMap<Value, Origin>,
}

impl<'a> Memory<'a> {
    pub fn new(scope: &'a Scope<'a>, function: &Function, cfg: &Cfg) -> Self {
        let mut memory =
            Memory { scope, objects: Vec::new(), origins: SecondaryMap::with_capacity(function.values.len()) };
        memory.find_objects(function, cfg);
        while memory.follow_pointers(function, cfg) {}
        memory.note_uses(function, cfg);
        memory
    }

    fn add(&mut self, kind: Kind) -> Origin {
        self.objects.push(Object { kind, escapes: false, is_read: false, is_written: false });
        Origin::Object(self.objects.len() as u32 - 1)
    }

    fn find_objects(&mut self, function: &Function, cfg: &Cfg) {
        for (&value, param) in
            function.params().iter().zip(&self.scope.signature.params).filter(|(_, param)| param.ty.is_pointer())
        {
            self.origins[value] = self.add(Kind::Param { no_alias: param.no_alias, read_only: param.read_only });
        }
        // All dynamic shared memory starts at the same address, whatever it is called.
        let mut variables = FxHashMap::<Option<SymbolId>, Origin>::default();
        for (symbol, value) in function.symbols() {
            let Some(variable) = self.scope.context.variable(symbol) else { continue };
            let is_shared = self.scope.context.target().kind(variable.space) == MemoryKind::Shared;
            let key = Some(symbol).filter(|_| variable.initializer.is_some() || !is_shared);
            self.origins[value] =
                *variables.entry(key).or_insert_with(|| self.add(Kind::Variable { is_constant: variable.is_constant }));
        }
        for &param in cfg.order[1..].iter().flat_map(|&block| &function[block].params) {
            self.origins[param] = if function.ty(param).is_pointer() { Origin::Pending } else { Origin::Unknown };
        }
    }

    /// Says whether a back edge changed anything, in which case another sweep is needed.
    fn follow_pointers(&mut self, function: &Function, cfg: &Cfg) -> bool {
        let mut again = false;
        for &block in &cfg.order {
            for &value in function[block].insts.iter().filter(|&&value| function.ty(value).is_pointer()) {
                let args = function.args(value);
                self.origins[value] = match function.op(value) {
                    _ if function.ty(value).is_vector() => Origin::Unknown,
                    Op::Alloca(_) if self.origins[value] == Origin::Unknown => self.add(Kind::Stack),
                    Op::PtrAdd | Op::SpaceCast => self.origins[args[0]],
                    Op::Select => self.origins[args[1]].meet(self.origins[args[2]]),
                    _ => self.origins[value],
                };
            }
            for edge in &function[block].exit.edges {
                for (&param, &arg) in
                    function[edge.to].params.iter().zip(&edge.args).filter(|(_, arg)| !function.is_undefined(**arg))
                {
                    let merged = self.origins[param].meet(self.origins[arg]);
                    if merged != self.origins[param] {
                        self.origins[param] = merged;
                        again |= cfg.position(edge.to) <= cfg.position(block);
                    }
                }
            }
        }
        again
    }

    fn note_uses(&mut self, function: &Function, cfg: &Cfg) {
        for &block in &cfg.order {
            for &value in &function[block].insts {
                for (position, &arg) in function.args(value).iter().enumerate() {
                    let Origin::Object(index) = self.origins[arg] else { continue };
                    let object = &mut self.objects[index as usize];
                    let effects = function[value].effects();
                    match (function.op(value), position) {
                        (Op::Icmp(_) | Op::LifetimeStart | Op::LifetimeEnd, _) => {}
                        (Op::Load(_), 0) | (Op::MemCopy(..) | Op::MemMove(..), 1) => object.is_read = true,
                        (Op::Store(_) | Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_), 0) => {
                            object.is_written = true
                        }
                        (Op::Atomic(..) | Op::CompareExchange(_), 0) => {
                            (object.is_read, object.is_written) = (true, true)
                        }
                        (Op::Intrinsic(..), _)
                            if effects - Effects::CONVERGENT == Effects::READS | Effects::OPERAND_MEMORY =>
                        {
                            object.is_read = true
                        }
                        _ => object.escapes |= self.origins[value] != self.origins[arg],
                    }
                }
            }
            let exit = &function[block].exit;
            let passed = exit.edges.iter().flat_map(|edge| {
                function[edge.to].params.iter().map(|&param| self.origins[param]).zip(edge.args.iter().copied())
            });
            for (receiver, arg) in passed.chain(exit.value.map(|value| (Origin::Unknown, value))) {
                if let Origin::Object(index) = self.origins[arg] {
                    self.objects[index as usize].escapes |= receiver != self.origins[arg];
                }
            }
        }
    }

    fn object(&self, pointer: Value) -> Option<&Object> {
        if let Origin::Object(index) = self.origins[pointer] { Some(&self.objects[index as usize]) } else { None }
    }

    /// Whether nothing will ever look at what is written there.
    pub fn is_never_read(&self, pointer: Value) -> bool {
        self.object(pointer).is_some_and(|object| object.kind == Kind::Stack && !object.escapes && !object.is_read)
    }

    /// Whether no thread changes it while the kernel runs. Only in a kernel do all threads have the same parameters.
    pub fn is_invariant(&self, function: &Function, pointer: Value) -> bool {
        matches!(
            self.scope.context.types.memory_kind(function.ty(pointer)),
            MemoryKind::Constant | MemoryKind::Parameter
        ) || self.object(pointer).is_some_and(|object| match object.kind {
            Kind::Variable { is_constant } => is_constant,
            Kind::Param { no_alias, read_only } => {
                self.scope.info.is_kernel && no_alias && (read_only || !object.escapes && !object.is_written)
            }
            Kind::Stack => false,
        })
    }

    pub fn may_alias(&self, function: &Function, a: Location, b: Location) -> bool {
        if a.base == b.base {
            return !a.is_before(b) && !b.is_before(a);
        }
        let kinds = [a, b].map(|location| self.scope.context.types.memory_kind(function.ty(location.base)));
        if kinds[0] != kinds[1] && !kinds.contains(&MemoryKind::Generic) {
            return false;
        }
        // GPU code often reads one buffer as several types, against C's rules. Where that shows, it is not held to them.
        let is_one_object = self.object(a.base).is_some() && self.origins[a.base] == self.origins[b.base];
        if a.data.excludes(b.data) && !is_one_object && a.root(function) != b.root(function) {
            return false;
        }
        let is_exclusive = |object: &Object| matches!(object.kind, Kind::Stack | Kind::Param { no_alias: true, .. });
        let is_variable = |object: &Object| matches!(object.kind, Kind::Variable { .. });
        match (self.object(a.base), self.object(b.base)) {
            _ if self.origins[a.base] == self.origins[b.base] => true,
            (Some(a), Some(b)) => !(is_exclusive(a) || is_exclusive(b) || is_variable(a) && is_variable(b)),
            (Some(only), None) | (None, Some(only)) => !is_exclusive(only) || only.escapes,
            (None, None) => true,
        }
    }

    /// Whether an instruction may read (`Effects::READS`) or change (`Effects::WRITES`) a location. A barrier or a fence
    /// counts as doing all that other threads may do.
    pub fn touches(&self, function: &Function, value: Value, how: Effects, location: Location) -> bool {
        let inst = &function[value];
        let args = function.args(value);
        let effects = inst.effects();
        if !effects.intersects(how) {
            return false;
        }
        let overlaps = |pointer: Value, size: Option<u64>| {
            self.may_alias(function, Location::new(function, pointer, size), location)
        };
        match inst.op {
            _ if !effects.contains(Effects::OPERAND_MEMORY) => {
                let is_private =
                    self.object(location.base).is_some_and(|object| object.kind == Kind::Stack && !object.escapes);
                !is_private
                    || inst.op == Op::StackRestore
                    || args.iter().any(|&arg| self.origins[arg] == self.origins[location.base])
            }
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access) => {
                let size = self.scope.context.types.store_size(function.accessed_type(value));
                let own = Location { data: access.data, ..Location::new(function, args[0], Some(size)) };
                self.may_alias(function, own, location)
            }
            Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_) => {
                let length = function.bits(args[2]);
                how.contains(Effects::WRITES) && overlaps(args[0], length)
                    || (how & effects).contains(Effects::READS) && overlaps(args[1], length)
            }
            _ => args.iter().any(|&arg| function.ty(arg).is_pointer() && overlaps(arg, None)),
        }
    }
}
