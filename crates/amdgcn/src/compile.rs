//! The way of one function from IR to bytes.

use warpsmith_base::{Diagnostic, DiagnosticKind, Result};
use warpsmith_ir::{Cfg, Context, Function, FunctionInfo, Op, SymbolId};
use warpsmith_opt::PassTimes;

use crate::allocate::{self, Budget};
use crate::code::{Inputs, Interface, Usage};
use crate::finish::{self, Bytes};
use crate::program::Program;
use crate::{Processor, clean, lower, mir, pack, pair_accesses, schedule, select, shape, validate};

/// Whatever is asked for. The first registers that survive a call are `v40` to `v47`.
const FEWEST_REGISTERS: u32 = 12;
const FEWEST_REGISTERS_WITH_CALLS: u32 = 48;

type Step<'a> = &'a dyn Fn(&mut mir::Function);

/// Has to run on each function before [`Program::new`].
pub fn prepare(context: &Context, function: &mut Function, processor: &Processor) {
    warpsmith_legalize::legalize(context, function, &Cfg::new(function), processor);
    shape::shape(function);
}

pub struct Compiled {
    pub(crate) symbol: SymbolId,
    pub(crate) bytes: Bytes,
    /// Its own, without that of what it calls.
    pub(crate) usage: Usage,
    /// That of a kernel.
    pub(crate) interface: Option<Interface>,
}

impl Program<'_> {
    fn budget(&self, info: &FunctionInfo, makes_calls: bool) -> Budget {
        let threads = if info.is_kernel { self.max_threads(info) } else { self.most_threads };
        let waves = self.waves_for(threads).max(info.bounds.min_blocks.unwrap_or(1));
        let asked = [info.bounds.max_registers, self.register_limit].into_iter().flatten();
        let fewest = if info.is_kernel && !makes_calls { FEWEST_REGISTERS } else { FEWEST_REGISTERS_WITH_CALLS };
        let total = asked.fold(self.processor.registers_for(waves), u32::min).max(fewest) as u16;
        let scalars = self.register_limit.map_or(u16::MAX, |_| total + 16).min(self.processor.scalar_registers());
        // The accumulation registers start after the vector ones of all that a kernel calls.
        let accumulators = if info.is_kernel && !makes_calls { total.saturating_sub(256) } else { 0 };
        Budget { scalars, vectors: total.min(256), accumulators }
    }

    pub fn compile(
        &self,
        symbol: SymbolId,
        info: &FunctionInfo,
        function: &Function,
        times: Option<&PassTimes>,
    ) -> Result<Compiled> {
        let processor = &self.processor;
        let span = self.module.context.symbols[symbol].span;
        let needs = self.needs[symbol];
        let sets_up_scratch = info.is_kernel && !processor.target.processor.has_architected_scratch();
        let mut inputs = needs.inputs;
        inputs.set(
            Inputs::SCRATCH,
            sets_up_scratch && function.insts().any(|value| matches!(function.op(value), Op::Alloca(_) | Op::Call(_))),
        );
        let check = |step: &str, rules: &dyn Fn() -> Result<(), String>| {
            let Some(Err(why)) = self.validates.then(rules) else { return Ok(()) };
            let blame = format!(
                "this is a fault in warpsmith: the step `{step}` broke `{}`",
                self.module.context.symbols[symbol].name
            );
            Err(Diagnostic::at(span, why).of_kind(DiagnosticKind::Internal).with_help(blame))
        };
        loop {
            let (mut code, mut interface) =
                PassTimes::measure(times, "select", || select::select(self, symbol, info, function, inputs))?;
            check("select", &|| validate::instructions(&code, processor))?;
            let budget = self.budget(info, code.makes_calls());
            let steps: [(&str, Step); 4] = [
                ("clean", &clean::drop_unused),
                ("pair accesses", &|code| pair_accesses::pair_accesses(code, processor)),
                ("pack", &|code| pack::pack(code, processor)),
                ("schedule", &|code| schedule::schedule(code, processor, budget)),
            ];
            for (name, step) in steps {
                PassTimes::measure(times, name, || step(&mut code));
                check(name, &|| validate::instructions(&code, processor))?;
            }
            let registers = PassTimes::measure(times, "allocate", || allocate::allocate(&mut code, processor, budget))
                .map_err(|error| error.or_at(span))?;
            check("allocate", &|| validate::allocation(&code, processor, &registers, budget))?;
            // Spills need scratch memory, whose inputs move the others.
            if sets_up_scratch && code.usage.frame_bytes > 0 && !inputs.contains(Inputs::SCRATCH) {
                inputs |= Inputs::SCRATCH;
                continue;
            }
            interface.hidden = needs.inputs.contains(Inputs::ARGUMENTS).then_some(needs.hidden);
            interface.lds_bytes = self.lds.bytes(symbol);
            let (blocks, mut usage) = PassTimes::measure(times, "lower", || lower::lower(code, &registers, processor));
            let bytes = finish::finish(self, &self.rules, blocks, &mut usage, info.is_kernel, times)
                .map_err(|error| error.or_at(span))?;
            check("finish", &|| validate::wait_states(&bytes.code, processor))?;
            return Ok(Compiled { symbol, bytes, usage, interface: info.is_kernel.then_some(interface) });
        }
    }
}
