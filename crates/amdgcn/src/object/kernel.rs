//! What a kernel asks of the hardware, and its descriptor.

use warpsmith_amdgpu::descriptor::{self, Directives};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{FunctionInfo, SymbolId};

use crate::Program;
use crate::code::{Inputs, Interface, Usage};
use crate::compile::Compiled;
use crate::mir::MAX_FRAME_BYTES;

pub struct Kernel<'a> {
    program: &'a Program<'a>,
    pub symbol: SymbolId,
    pub info: &'a FunctionInfo,
    pub interface: &'a Interface,
    /// With that of what it calls.
    pub usage: Usage,
    code_bytes: usize,
}

impl<'a> Kernel<'a> {
    pub fn new(program: &'a Program<'a>, function: &'a Compiled, usage: Usage) -> Option<Kernel<'a>> {
        let info = program.module.context.function(function.symbol)?;
        Some(Kernel {
            program,
            symbol: function.symbol,
            info,
            interface: function.interface.as_ref()?,
            usage,
            code_bytes: function.bytes.code.len(),
        })
    }

    /// The highest axis of the ids that it gets.
    fn last_axis(&self) -> u16 {
        let inputs = self.interface.inputs;
        if inputs.contains(Inputs::ITEM_Z) { 2 } else { inputs.contains(Inputs::ITEM_Y).into() }
    }

    fn ordinary_vector_registers(&self) -> u16 {
        self.usage.vector_registers.max(if self.program.processor.packs_ids() { 1 } else { self.last_axis() + 1 })
    }

    pub fn vector_registers(&self) -> u16 {
        match self.usage.accumulation_registers {
            0 => self.ordinary_vector_registers(),
            more => self.ordinary_vector_registers().next_multiple_of(4) + more,
        }
    }

    fn numbered_scalar_registers(&self) -> u16 {
        let system = Inputs::GROUP_X | Inputs::GROUP_Y | Inputs::GROUP_Z | Inputs::SCRATCH;
        self.usage.scalar_registers.max(
            self.interface.user_registers
                + (self.program.processor.in_registers(self.interface.inputs) & system).bits().count_ones() as u16,
        )
    }

    pub fn scalar_registers(&self) -> u16 {
        let target = self.program.processor.target;
        self.numbered_scalar_registers()
            + u16::from(target.processor.extra_sgprs(
                self.usage.uses_vcc,
                self.interface.inputs.contains(Inputs::SCRATCH),
                target.may_replay(),
            ))
    }

    pub fn argument_bytes(&self) -> u32 {
        let hidden_bytes = if self.program.processor.version >= 5 { 256 } else { 56 };
        match self.interface.hidden {
            Some(_) => self.interface.hidden_start() + hidden_bytes,
            None => self.interface.arguments.last().map_or(0, |(offset, size)| offset + size).next_multiple_of(4),
        }
    }

    pub fn descriptor(&self) -> Result<[u8; descriptor::SIZE]> {
        let processor = &self.program.processor;
        let span = self.program.module.context.symbols[self.symbol].span;
        if self.usage.frame_bytes > MAX_FRAME_BYTES {
            return Err(Diagnostic::at(
                span,
                format!("this kernel needs a stack of more than {MAX_FRAME_BYTES} bytes for each work-item"),
            ));
        }
        let has = |input: Inputs| i64::from(self.interface.inputs.contains(input));
        let has_scratch = self.usage.frame_bytes > 0 || self.usage.has_dynamic_stack;
        let values = [
            ("group_segment_fixed_size", self.interface.lds_bytes.into()),
            ("private_segment_fixed_size", self.usage.frame_bytes.into()),
            ("kernarg_size", self.argument_bytes().into()),
            ("user_sgpr_count", self.interface.user_registers.into()),
            ("user_sgpr_dispatch_ptr", has(Inputs::DISPATCH)),
            ("user_sgpr_queue_ptr", has(Inputs::QUEUE)),
            ("user_sgpr_kernarg_segment_ptr", has(Inputs::ARGUMENTS)),
            ("user_sgpr_dispatch_id", has(Inputs::DISPATCH_ID)),
            ("user_sgpr_flat_scratch_init", has(Inputs::SCRATCH)),
            ("wavefront_size32", (!processor.isa.wave64).into()),
            ("uses_dynamic_stack", self.usage.has_dynamic_stack.into()),
            ("enable_private_segment", has_scratch.into()),
            ("system_sgpr_private_segment_wavefront_offset", has(Inputs::SCRATCH)),
            ("system_sgpr_workgroup_id_y", has(Inputs::GROUP_Y)),
            ("system_sgpr_workgroup_id_z", has(Inputs::GROUP_Z)),
            ("system_vgpr_workitem_id", self.last_axis().into()),
            ("next_free_vgpr", self.vector_registers().into()),
            ("next_free_sgpr", self.numbered_scalar_registers().into()),
            ("accum_offset", self.ordinary_vector_registers().next_multiple_of(4).into()),
            ("reserve_vcc", self.usage.uses_vcc.into()),
            ("reserve_flat_scratch", has(Inputs::SCRATCH)),
            ("float_denorm_mode_32", if self.info.flushes_subnormals { 0 } else { 3 }),
            // In lines of 128 bytes.
            ("inst_pref_size", self.code_bytes.div_ceil(128).min(63) as i64),
        ];
        let known = values.into_iter().filter(|(name, _)| descriptor::has_directive(name, processor.target.processor));
        Directives::new(processor.target, known.collect())
            .encode()
            .map_err(|fault| Diagnostic::at(span, format!("this kernel has no descriptor: {}", fault.message)))
    }
}
