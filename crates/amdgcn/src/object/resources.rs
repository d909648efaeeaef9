//! The registers and the stack of each function together with all that it may call.

use warpsmith_ir::{SecondaryMap, SymbolId};

use crate::Program;
use crate::code::Usage;
use crate::compile::Compiled;
use crate::mir::VCC;

#[derive(Clone, Copy, Default, PartialEq)]
enum Visit {
    #[default]
    Unseen,
    Open,
    Done,
}

fn add_registers(total: &mut Usage, other: &Usage) {
    total.vector_registers = total.vector_registers.max(other.vector_registers);
    total.accumulation_registers = total.accumulation_registers.max(other.accumulation_registers);
    total.scalar_registers = total.scalar_registers.max(other.scalar_registers);
    total.uses_vcc |= other.uses_vcc;
}

/// Where recursion or a pointer hides what is called, it may be any function, and the stack is left to the runtime.
pub fn with_callees(program: &Program, functions: &[Compiled]) -> Vec<Usage> {
    let mut places = SecondaryMap::<SymbolId, Option<usize>>::new();
    functions.iter().enumerate().for_each(|(index, function)| places[function.symbol] = Some(index));
    let mut any = Usage::default();
    functions
        .iter()
        .filter(|function| function.interface.is_none())
        .for_each(|function| add_registers(&mut any, &function.usage));
    let scalar_registers = program.processor.scalar_registers().min(VCC);
    let unknown = Usage {
        vector_registers: program.function_registers(),
        scalar_registers,
        uses_vcc: true,
        has_dynamic_stack: true,
        ..Usage::default()
    };
    let any = Usage { has_dynamic_stack: true, ..any };
    let deepest = functions
        .iter()
        .filter(|function| function.interface.is_none())
        .map(|function| function.usage.frame_bytes)
        .max();

    let mut totals: Vec<Usage> = functions.iter().map(|function| function.usage.clone()).collect();
    let mut visits = vec![Visit::Unseen; functions.len()];
    let mut stack: Vec<(usize, bool)> = (0..functions.len()).map(|index| (index, false)).collect();
    while let Some((index, is_leaving)) = stack.pop() {
        let own = &functions[index].usage;
        if !is_leaving {
            if visits[index] == Visit::Unseen {
                visits[index] = Visit::Open;
                stack.push((index, true));
                stack.extend(own.callees.iter().filter_map(|callee| Some((places[*callee]?, false))));
            }
            continue;
        }
        let mut total = own.clone();
        let called = own.callees.iter().map(|callee| {
            places[*callee].map_or(&unknown, |at| if visits[at] == Visit::Done { &totals[at] } else { &any })
        });
        let mut below = if own.calls_through_pointer { deepest.unwrap_or(0) } else { 0 };
        for callee in called.chain(own.calls_through_pointer.then_some(&any)) {
            add_registers(&mut total, callee);
            total.has_dynamic_stack |= callee.has_dynamic_stack;
            below = below.max(callee.frame_bytes);
        }
        total.frame_bytes = total.frame_bytes.saturating_add(below);
        totals[index] = total;
        visits[index] = Visit::Done;
    }
    totals
}
