//! What the functions of a module have to agree on.

use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::hazards::Rules;
use warpsmith_base::Result;
use warpsmith_ir::{FunctionInfo, IntrinsicId, Module, SecondaryMap, SymbolId};

use crate::Processor;
use crate::code::Inputs;
use crate::lds::Lds;
use crate::needs::{Needs, gather_needs};

const DEFAULT_MAX_THREADS: u32 = 1024;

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
    pub(crate) rules: Rules,
    pub(crate) needs: SecondaryMap<SymbolId, Needs>,
    /// Of a call through a pointer.
    indirect_needs: Needs,
    /// The largest workgroup that a function may be called from.
    pub(crate) most_threads: u32,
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
    pub(crate) fn waves_for(&self, threads: u32) -> u32 {
        threads.div_ceil(4 * self.processor.lanes())
    }

    /// The most vector registers that a function may have.
    pub(crate) fn function_registers(&self) -> u16 {
        self.processor.registers_for(self.waves_for(self.most_threads)).min(256) as u16
    }
}
