//! Which functions are inlined. Calls are dear on a GPU, and keep ptxas from knowing address spaces, so all but large
//! functions are.

use warpsmith_ir::{
    Block, Function, Inlining, Linkage, MemoryKind, Module, Op, SecondaryMap, Signature, SymbolId, Types,
};

use super::MAX_GROWTH;
use crate::symbols::{for_each_reference, is_root};

/// The most instructions, with its own callees, of a function that is copied into several places; by level.
const SIZE_LIMITS: [usize; 4] = [0, 100, 1000, 3000];

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Unseen,
    /// Its callees are being judged.
    Open,
    /// One function on each cycle stays a call.
    Recursive,
    Called,
    Inlined {
        size: usize,
    },
}

impl State {
    fn inlined_size(self) -> Option<usize> {
        if let State::Inlined { size } = self { Some(size) } else { None }
    }
}

/// The steps of a walk that is depth first, and judges a function after its callees.
enum Step {
    Enter,
    Judge,
}

/// The functions that are inlined wherever they are called.
pub fn choose_callees(module: &Module, level: u8) -> Vec<SymbolId> {
    let mut mentions = SecondaryMap::<SymbolId, u32>::new();
    module.context.symbols.keys().for_each(|symbol| for_each_reference(module, symbol, |target| mentions[target] += 1));
    let mut states = SecondaryMap::<SymbolId, State>::new();
    let mut stack: Vec<_> = module.definitions().map(|(symbol, ..)| (Step::Enter, symbol)).collect();
    while let Some((step, symbol)) = stack.pop() {
        let (Some(info), Some(function)) = (module.context.function(symbol), &module.bodies[symbol]) else { continue };
        let callees = function.insts().filter_map(|value| function.callee(value));
        states[symbol] = match (step, states[symbol]) {
            (Step::Enter, State::Unseen) => {
                stack.push((Step::Judge, symbol));
                stack.extend(callees.map(|callee| (Step::Enter, callee)));
                State::Open
            }
            (Step::Enter, State::Open) => State::Recursive,
            (Step::Judge, State::Open) => {
                let inlined = callees.filter_map(|callee| states[callee].inlined_size());
                let size = inlined.fold(function.insts().count(), usize::saturating_add);
                let has_one_use = mentions[symbol] == 1 && !is_root(module, symbol);
                let is_wanted = match info.inlining {
                    // A later link may put another body in its place.
                    Inlining::Unspecified if module.context.symbols[symbol].linkage == Linkage::Weak => false,
                    Inlining::Unspecified => has_one_use || size <= SIZE_LIMITS[usize::from(level)],
                    inlining => inlining == Inlining::Always,
                };
                let signature = &module.context.signatures[info.signature];
                if is_wanted
                    && mentions[symbol] > 0
                    && size <= MAX_GROWTH
                    && can_inline(&module.context.types, function, signature)
                {
                    State::Inlined { size }
                } else {
                    State::Called
                }
            }
            (_, same) => same,
        };
    }
    states.iter().filter(|(_, state)| state.inlined_size().is_some()).map(|(symbol, _)| symbol).collect()
}

/// Stack memory that is not allocated once and for all would pile up in a caller's loop. And what is passed by value
/// would be on the stack, where a pointer into the space of parameters cannot reach.
fn can_inline(types: &Types, function: &Function, signature: &Signature) -> bool {
    let has_by_value = signature.params.iter().any(|param| param.by_value.is_some());
    function.blocks.iter().all(|(block, data)| {
        data.insts.iter().all(|&value| match function.op(value) {
            Op::Alloca(_) => block == Block::ENTRY && function.bits(function.args(value)[0]).is_some(),
            Op::SpaceCast => !has_by_value || types.memory_kind(function.ty(value)) != MemoryKind::Parameter,
            op => op != Op::VarArgs,
        })
    })
}
