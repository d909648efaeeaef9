//! An estimate of the registers that ptxas would give a kernel, from how many values are live at once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Space;
use crate::reach::Symbols;
use crate::syntax::{Function, Module, Name, Statement};

/// The stack pointer, and what instructions need for themselves.
const OVERHEAD: u32 = 8;
const MAX_PER_THREAD: u32 = 255;
const PER_MULTIPROCESSOR: u32 = 64 << 10;

/// For one thread, in registers of 32 bits. It keeps to the kernel's limits, as ptxas does by spilling.
pub fn estimate_registers(module: &Module, kernel: &Function) -> u32 {
    let reached = Symbols::of(module).reached_from([kernel]).functions;
    let callees = reached.into_iter().filter(|function| function.name != kernel.name);
    let wanted = OVERHEAD + pressure(module, kernel) + callees.map(|it| pressure(module, it)).max().unwrap_or(0);
    let product = |name| Some(module.directive(kernel, name)?.iter().copied().fold(1, u32::saturating_mul).max(1));
    let threads = product("reqntid").or(product("maxntid")).unwrap_or(1);
    let share = PER_MULTIPROCESSOR / threads.saturating_mul(product("minnctapersm").unwrap_or(1));
    let limit = product("maxnreg").unwrap_or(MAX_PER_THREAD).min(share.max(OVERHEAD));
    wanted.min(limit).min(MAX_PER_THREAD)
}

/// The most that are live at any statement. A register lives from its first mention in the text to its last, and to the
/// end of a loop that it comes into.
fn pressure(module: &Module, function: &Function) -> u32 {
    let registers = function.variables().filter(|variable| variable.space == Space::Reg);
    let widths: FxHashMap<&str, u32> =
        registers.map(|it| (&module[it.name], (it.ty.bits() / 8 * it.vector).div_ceil(4))).collect();
    let (mentions, loops) = mentions_and_loops(function);
    let mut changes = vec![0i64; function.statements().len() + 1];
    for (name, life) in mentions {
        let name = &module[name];
        let series = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let Some(&width) = widths.get(name).or_else(|| widths.get(series)) else { continue };
        let around_end = loops.get(loops.partition_point(|it| it.end < life.end));
        let entered = around_end.filter(|it| life.start < it.start && it.start < life.end);
        changes[life.start] += i64::from(width);
        changes[entered.map_or(life.end, |it| it.end)] -= i64::from(width);
    }
    let live = changes.into_iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    live.max().unwrap_or(0).min(MAX_PER_THREAD.into()) as u32
}

/// The first and the last statement that mention each name, and those of the outermost loops, in order.
fn mentions_and_loops(function: &Function) -> (FxHashMap<Name, Range<usize>>, Vec<Range<usize>>) {
    let mut mentions = FxHashMap::<Name, Range<usize>>::default();
    let mut labels = FxHashMap::default();
    let mut loops: Vec<Range<usize>> = Vec::new();
    for (at, statement) in function.statements().iter().enumerate() {
        let mut visit = |name| match labels.get(&name) {
            Some(&label) => {
                let first = loops.partition_point(|earlier| earlier.end < label);
                let start = loops.drain(first..).map(|inner| inner.start).fold(label, usize::min);
                loops.push(start..at);
            }
            None => mentions.entry(name).or_insert(at..at).end = at,
        };
        match statement {
            Statement::Instruction(it) => it.operands.iter().for_each(|operand| operand.for_each_name(&mut visit)),
            Statement::Label(name, _) => _ = labels.insert(*name, at),
            _ => {}
        }
    }
    (mentions, loops)
}

#[cfg(test)]
mod tests {
    use warpsmith_base::Sources;

    use super::*;

    fn estimate(directives: &str, code: &str) -> u32 {
        let mut sources = Sources::default();
        let declared = ".reg .b32 %r<2>; .reg .b64 %rd<2>; .reg .pred %p;";
        let text = format!(".version 8.0 .target sm_80 .entry k() {directives} {{ {declared} {code} }}");
        let module = crate::parse(sources.add("input", text).unwrap()).unwrap();
        estimate_registers(&module, &module.functions[0])
    }

    #[test]
    fn a_value_that_comes_into_a_loop_lives_through_it() {
        let code = "mov.b64 %rd0, 8; top: st.u32 [%rd0], 0; mov.b32 %r0, 1; setp.eq.u32 %p, %r0, 0;";
        assert_eq!(estimate("", code), OVERHEAD + 2);
        assert_eq!(estimate("", &format!("{code} @%p bra top;")), OVERHEAD + 3);
        assert_eq!(estimate(".maxnreg 9", code), 9);
    }
}
