//! Which functions are inlined. Calls are dear on a GPU, and keep ptxas from knowing address spaces, so all but large
//! functions are.

use warpsmith_ir::{
    Block, Context, Function, Inlining, Linkage, MemoryKind, Module, Op, SecondaryMap, Signature, SymbolId, Types,
};

use super::MAX_GROWTH;
use crate::references::References;
use crate::symbols::{for_each_reference, is_root};

/// The most instructions that the further copies of a function may add, with its own callees; by level.
const SIZE_LIMITS: [usize; 4] = [0, 300, 1500, 3000];
/// A function that is small enough for so many copies may have any number.
const MAX_COUNTED_COPIES: usize = 3;
/// The most instructions of a function that is copied though it is seldom called.
const COLD_SIZE_LIMIT: usize = 16;
/// A leaf of up to this size is inlined before its caller is. It may then be copied again at each level above.
const LEAF_SIZE_LIMIT: usize = 64;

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
pub fn choose_callees(module: &Module, references: &References, roots: &[SymbolId], level: u8) -> Vec<SymbolId> {
    let mut mentions = SecondaryMap::<SymbolId, u32>::new();
    let mut live = roots.to_vec();
    roots.iter().for_each(|&root| mentions[root] = 1);
    while let Some(symbol) = live.pop() {
        for_each_reference(module, symbol, |target| {
            mentions[target] += 1;
            live.extend((mentions[target] == 1).then_some(target));
        });
    }
    let mut states = SecondaryMap::<SymbolId, State>::new();
    let live = references.order.iter().filter(|&&symbol| mentions[symbol] > 0);
    let mut stack: Vec<_> = live.map(|&symbol| (Step::Enter, symbol)).collect();
    while let Some((step, symbol)) = stack.pop() {
        let Some(function) = &module.bodies[symbol] else { continue };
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
                let is_root = is_root(module, symbol);
                let limit = match mentions[symbol] as usize - 1 {
                    0 => MAX_GROWTH,
                    copies => SIZE_LIMITS[usize::from(level)] / copies.min(MAX_COUNTED_COPIES),
                };
                let is_named = !is_root || mentions[symbol] > 1;
                if is_named && is_wanted(&module.context, symbol, function, size, limit) {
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

/// Whether a function is to be inlined as soon as it has been prepared.
pub fn is_small_leaf(context: &Context, symbol: SymbolId, function: &Function) -> bool {
    let size = function.blocks.values().map(|block| block.insts.len() + 1).sum();
    size <= LEAF_SIZE_LIMIT
        && function.insts().all(|value| !matches!(function.op(value), Op::Call(_)))
        && is_wanted(context, symbol, function, size, LEAF_SIZE_LIMIT)
}

fn is_wanted(context: &Context, symbol: SymbolId, function: &Function, size: usize, limit: usize) -> bool {
    let Some(info) = context.function(symbol) else { return false };
    let fits = match info.inlining {
        Inlining::Always => size <= MAX_GROWTH,
        Inlining::Never => false,
        // A later link may put another body in its place.
        _ if context.symbols[symbol].linkage == Linkage::Weak => false,
        _ if limit < MAX_GROWTH && (info.is_cold || info.never_returns) => size <= COLD_SIZE_LIMIT,
        Inlining::Unspecified => size <= limit,
    };
    fits && can_inline(&context.types, function, &context.signatures[info.signature])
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
