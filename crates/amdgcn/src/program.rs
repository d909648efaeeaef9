//! What the functions of a module have to agree on, and the way of each from IR to bytes.

use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::hazards::Rules;
use warpsmith_base::{Diagnostic, DiagnosticKind, Result};
use warpsmith_ir::{Cfg, Context, Function, FunctionInfo, IntrinsicId, Module, Op, SecondaryMap, SymbolId};
use warpsmith_opt::PassTimes;

use crate::allocate::{self, Budget};
use crate::code::{Inputs, Interface, Usage};
use crate::finish::{self, Bytes};
use crate::lds::Lds;
use crate::{Processor, clean, lower, mir, pack, pair_accesses, schedule, select, shape, validate};

const DEFAULT_MAX_THREADS: u32 = 1024;
/// Whatever is asked for. The first registers that survive a call are `v40` to `v47`.
const FEWEST_REGISTERS: u32 = 12;
const FEWEST_REGISTERS_WITH_CALLS: u32 = 48;

/// Has to run on each function before [`Program::new`].
pub fn prepare(context: &Context, function: &mut Function, processor: &Processor) {
    warpsmith_legalize::legalize(context, function, &Cfg::new(function), processor);
    shape::shape(function);
}

/// What a function and all that it calls need from the kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub inputs: Inputs,
    /// As [`Interface::hidden`].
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

pub struct Compiled {
    pub(crate) symbol: SymbolId,
    pub(crate) bytes: Bytes,
    /// Its own, without that of what it calls.
    pub(crate) usage: Usage,
    /// That of a kernel.
    pub(crate) interface: Option<Interface>,
}

/// Its functions may be compiled in any order, or at once.
pub struct Program<'a> {
    pub module: &'a Module,
    pub processor: Processor,
    /// Fewer registers than the hardware allows, to try spilling.
    pub register_limit: Option<u32>,
    /// Whether the rules are checked after each step.
    pub validates: bool,
    pub(crate) lds: Lds,
    pub(crate) rows: SecondaryMap<IntrinsicId, Option<&'static Row>>,
    pub(crate) has_dpp: bool,
    rules: Rules,
    needs: SecondaryMap<SymbolId, Needs>,
    /// Of a call through a pointer.
    indirect_needs: Needs,
    /// The largest workgroup that a function may be called from.
    most_threads: u32,
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module, processor: Processor) -> Result<Program<'a>> {
        let (needs, indirect_needs) = gather_needs(module);
        let lds = Lds::new(module, &processor, |kernel| needs[kernel].has_common_lds)?;
        let rows = module
            .context
            .intrinsics
            .iter()
            .map(|(id, intrinsic)| (id, warpsmith_amd_intrinsics::find(&intrinsic.name)))
            .collect();
        let has_dpp = module.context.intrinsics.values().any(|intrinsic| intrinsic.name.contains("update.dpp"));
        let rules = Rules::to_insert(processor.target, processor.isa.wave64);
        let mut program = Program {
            module,
            processor,
            register_limit: None,
            validates: false,
            lds,
            rows,
            has_dpp,
            rules,
            needs,
            indirect_needs,
            most_threads: DEFAULT_MAX_THREADS,
        };
        let kernels = module.definitions().filter(|(_, info, _)| info.is_kernel);
        program.most_threads =
            kernels.map(|(_, info, _)| program.max_threads(info)).max().unwrap_or(DEFAULT_MAX_THREADS);
        Ok(program)
    }

    pub(crate) fn max_threads(&self, info: &FunctionInfo) -> u32 {
        let sizes = info.bounds.required_threads.or(info.bounds.max_threads).filter(|_| info.is_kernel);
        sizes.map_or(DEFAULT_MAX_THREADS, |sizes| {
            sizes.iter().fold(1_u32, |all, size| all.saturating_mul(*size)).clamp(1, DEFAULT_MAX_THREADS)
        })
    }

    pub(crate) fn inputs_of_call(&self, callee: Option<SymbolId>) -> Inputs {
        callee.map_or(self.indirect_needs, |callee| self.needs[callee]).inputs
    }

    /// The four SIMDs of a compute unit, or of a workgroup processor, have to hold a whole workgroup.
    fn waves_for(&self, threads: u32) -> u32 {
        threads.div_ceil(4 * self.processor.lanes())
    }

    /// The most vector registers that a function may have.
    pub(crate) fn function_registers(&self) -> u16 {
        self.processor.registers_for(self.waves_for(self.most_threads)).min(256) as u16
    }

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
            let steps: [(&str, &dyn Fn(&mut mir::Function)); 4] = [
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

/// Those of each function, and those of a call through a pointer.
fn gather_needs(module: &Module) -> (SecondaryMap<SymbolId, Needs>, Needs) {
    let context = &module.context;
    let mut needs = SecondaryMap::<SymbolId, Needs>::new();
    // A call through a pointer stands in the graph as `None`.
    let mut callers = rustc_hash::FxHashMap::<Option<SymbolId>, Vec<Option<SymbolId>>>::default();
    let mut take_address = |symbol: SymbolId| callers.entry(Some(symbol)).or_default().push(None);
    let mut calls = Vec::new();
    for (symbol, info, function) in module.definitions() {
        needs[symbol] = select::own_needs(context, function);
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
