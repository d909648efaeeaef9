//! What each side of a call knows of the other.

use smallvec::SmallVec;
use warpsmith_ir::{Context, Function, Linkage, MemoryKind, Module, Op, SecondaryMap, SymbolId, Type, Value};

use crate::references::References;
use crate::symbols::{for_each_reference, is_root};

#[derive(Default)]
pub struct Calls {
    /// The bodies that are inlined.
    pub inlined: SecondaryMap<SymbolId, Option<Function>>,
    /// For each function, a bit for each of its first 64 parameters that it never looks at.
    pub ignored: SecondaryMap<SymbolId, u64>,
    callers: SecondaryMap<SymbolId, Callers>,
}

/// What the calls of a function have in common, so far.
#[derive(Clone, Default)]
enum Callers {
    /// It may have callers that we do not see.
    #[default]
    Unknown,
    None,
    Some(Box<Agreement>),
}

#[derive(Clone)]
pub struct Agreement {
    pub arguments: SmallVec<[Argument; 4]>,
    pub wants_result: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Argument {
    Undefined,
    Constant(Op, Type, u64),
    Varies,
}

impl Argument {
    fn of(context: &Context, function: &Function, value: Value) -> Argument {
        // Which shared variables a function names decides how AMD's kernels lay theirs out.
        let is_shared =
            |symbol| context.variable(symbol).is_some_and(|it| context.target().kind(it.space) == MemoryKind::Shared);
        match function.op(value) {
            Op::Undef | Op::Poison => Argument::Undefined,
            Op::Symbol(symbol) if is_shared(symbol) => Argument::Varies,
            op if op.is_constant() => Argument::Constant(op, function.ty(value), function.bits(value).unwrap_or(0)),
            _ => Argument::Varies,
        }
    }

    fn meet(self, other: Argument) -> Argument {
        match (self, other) {
            (Argument::Undefined, only) | (only, Argument::Undefined) => only,
            _ if self == other => self,
            _ => Argument::Varies,
        }
    }
}

/// The function that a call names, if the call has that function's types.
pub fn exact_callee(context: &Context, function: &Function, call: Value) -> Option<SymbolId> {
    let (Op::Call(stated), Some(symbol)) = (function.op(call), function.callee(call)) else { return None };
    let own = context.function(symbol)?.signature;
    (stated == own || context.signatures[stated].has_same_types(&context.signatures[own])).then_some(symbol)
}

impl Calls {
    /// Takes note of the parameters that a function ignores. Where a later link may put another body in its place, that one
    /// may still look at them.
    pub fn note_params(&mut self, context: &Context, symbol: SymbolId, body: &Function) {
        let Some(info) = context.function(symbol) else { return };
        let is_final = matches!(context.symbols[symbol].linkage, Linkage::Internal | Linkage::External);
        if !is_final || info.is_kernel || body.params().is_empty() {
            return;
        }
        let uses = body.count_uses(&body.blocks.keys().collect::<Vec<_>>());
        let params = body.params().iter().zip(&context.signatures[info.signature].params).take(64).enumerate();
        let ignored = params.filter(|(_, (value, param))| uses[**value] == 0 && param.by_value.is_none());
        self.ignored[symbol] = ignored.map(|(position, _)| 1 << position).sum();
    }

    /// Starts to follow the calls of each function whose callers will all be finished before it is.
    pub fn expect_callers(&mut self, module: &Module, references: &References) {
        let context = &module.context;
        for &symbol in &references.order {
            let is_private = context.symbols[symbol].linkage == Linkage::Internal && !is_root(module, symbol);
            if is_private && context.function(symbol).is_some() && !references.is_on_cycle(symbol) {
                self.callers[symbol] = Callers::None;
            }
        }
        for &symbol in references.order.iter().filter(|&&symbol| context.function(symbol).is_none()) {
            for_each_reference(module, symbol, |target| self.callers[target] = Callers::Unknown);
        }
    }

    /// Takes note of how a finished function uses others.
    pub fn note_calls(&mut self, context: &Context, body: &Function) {
        if body.symbols().all(|(symbol, _)| matches!(self.callers[symbol], Callers::Unknown)) {
            return;
        }
        let mut uses = body.count_uses(&body.blocks.keys().collect::<Vec<_>>());
        for call in body.insts() {
            let Some(symbol) = exact_callee(context, body, call) else { continue };
            let Some((&callee, args)) = body.args(call).split_first() else { continue };
            uses[callee] -= 1;
            let passed = args.iter().map(|&arg| Argument::of(context, body, arg));
            let wants_result = uses[call] > 0;
            match &mut self.callers[symbol] {
                Callers::Unknown => {}
                first @ Callers::None => {
                    *first = Callers::Some(Box::new(Agreement { arguments: passed.collect(), wants_result }));
                }
                Callers::Some(agreement) => {
                    agreement.arguments.iter_mut().zip(passed).for_each(|(so_far, new)| *so_far = so_far.meet(new));
                    agreement.wants_result |= wants_result;
                }
            }
        }
        for (symbol, _) in body.symbols().filter(|&(_, value)| uses[value] > 0) {
            self.callers[symbol] = Callers::Unknown;
        }
    }

    pub fn agreement(&self, symbol: SymbolId) -> Option<&Agreement> {
        if let Callers::Some(agreement) = &self.callers[symbol] { Some(agreement) } else { None }
    }
}
