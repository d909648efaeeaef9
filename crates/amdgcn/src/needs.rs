//! Which of a kernel's inputs each function needs, for itself and for all that it may call.

use warpsmith_ir::{Context, Function, Module, Op, SecondaryMap, SymbolId, Value};

use crate::code::Inputs;
use crate::pointer::split_pointer;

/// What a function and all that it calls need from the kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs {
    pub inputs: Inputs,
    /// As [`Interface::hidden`](crate::code::Interface::hidden).
    pub hidden: u32,
    /// Whether a function other than a kernel names a variable in LDS.
    pub has_common_lds: bool,
}

impl Needs {
    /// Tells whether that has changed anything.
    fn add(&mut self, other: Needs) -> bool {
        let all = Needs {
            inputs: self.inputs | other.inputs,
            hidden: self.hidden | other.hidden,
            has_common_lds: self.has_common_lds | other.has_common_lds,
        };
        std::mem::replace(self, all) != all
    }
}

pub fn input_of(intrinsic: &str) -> Option<Inputs> {
    Some(match intrinsic.strip_prefix("llvm.amdgcn.")? {
        "dispatch.ptr" => Inputs::DISPATCH,
        "queue.ptr" => Inputs::QUEUE,
        "implicitarg.ptr" | "kernarg.segment.ptr" => Inputs::ARGUMENTS,
        "dispatch.id" => Inputs::DISPATCH_ID,
        "workgroup.id.x" => Inputs::GROUP_X,
        "workgroup.id.y" => Inputs::GROUP_Y,
        "workgroup.id.z" => Inputs::GROUP_Z,
        "workitem.id.x" => Inputs::ITEM_X,
        "workitem.id.y" => Inputs::ITEM_X | Inputs::ITEM_Y,
        "workitem.id.z" => Inputs::ITEM_X | Inputs::ITEM_Z,
        _ => return None,
    })
}

/// Without those of what it calls.
fn own_needs(context: &Context, function: &Function) -> Needs {
    let input = |value: Value| {
        if let Op::Intrinsic(id, _) = function.op(value) { input_of(&context.intrinsics[id].name) } else { None }
    };
    let inputs = function.insts().filter_map(input).fold(Inputs::empty(), Inputs::union);
    let mut needs = Needs { inputs, ..Needs::default() };
    if !inputs.contains(Inputs::ARGUMENTS) {
        return needs;
    }
    let hidden_offset = |pointer: Value| {
        let (base, offset, _) = split_pointer(function, pointer, |_| true);
        (input(base) == Some(Inputs::ARGUMENTS)).then_some(offset)
    };
    for value in function.insts() {
        for offset in function.args(value).iter().filter_map(|arg| hidden_offset(*arg)) {
            needs.hidden |= match function.op(value) {
                Op::PtrAdd if hidden_offset(value).is_some() => 0,
                Op::Load(_) if (0..256).contains(&offset) => {
                    let last = (offset as u64 + context.types.store_size(function.ty(value))).min(256) - 1;
                    (offset as u64 / 8..=last / 8).map(|bit| 1 << bit).sum()
                }
                _ => u32::MAX,
            };
        }
    }
    if function.blocks.values().flat_map(|block| block.exit.operands()).any(|value| hidden_offset(value).is_some()) {
        needs.hidden = u32::MAX;
    }
    needs
}

/// Those of each function, and those of a call through a pointer.
pub fn gather_needs(module: &Module) -> (SecondaryMap<SymbolId, Needs>, Needs) {
    let context = &module.context;
    let mut needs = SecondaryMap::<SymbolId, Needs>::new();
    // A call through a pointer stands in the graph as `None`.
    let mut callers = rustc_hash::FxHashMap::<Option<SymbolId>, Vec<Option<SymbolId>>>::default();
    let mut take_address = |symbol: SymbolId| callers.entry(Some(symbol)).or_default().push(None);
    let mut calls = Vec::new();
    for (symbol, info, function) in module.definitions() {
        needs[symbol] = own_needs(context, function);
        needs[symbol].has_common_lds = !info.is_kernel && !crate::lds::variables_of(context, function).is_empty();
        calls.extend(
            function
                .insts()
                .filter(|value| matches!(function.op(*value), Op::Call(_)))
                .map(|call| (function.callee(call), symbol)),
        );
        let operands = function
            .insts()
            .flat_map(|value| &function.args(value)[usize::from(function.callee(value).is_some())..])
            .copied();
        for operand in operands.chain(function.blocks.values().flat_map(|block| block.exit.operands())) {
            if let Op::Symbol(named) = function.op(operand) {
                take_address(named);
            }
        }
    }
    for (symbol, _) in &context.symbols {
        let initializer = context.variable(symbol).and_then(|variable| variable.initializer.as_ref());
        initializer.iter().flat_map(|it| &it.relocations).for_each(|relocation| take_address(relocation.symbol));
        if context.function(symbol).is_some() && !module.is_defined(symbol) {
            needs[symbol] = Needs { inputs: Inputs::all() - Inputs::SCRATCH, hidden: u32::MAX, has_common_lds: false };
        }
    }
    calls.into_iter().for_each(|(callee, caller)| callers.entry(callee).or_default().push(Some(caller)));
    let mut indirect = Needs::default();
    let mut changed: Vec<Option<SymbolId>> = callers.keys().copied().collect();
    while let Some(callee) = changed.pop() {
        let theirs = callee.map_or(indirect, |callee| needs[callee]);
        for &caller in callers.get(&callee).into_iter().flatten() {
            if caller.map_or(&mut indirect, |caller| &mut needs[caller]).add(theirs) {
                changed.push(caller);
            }
        }
    }
    (needs, indirect)
}
