//! Every `.amdhsa_` directive: where its value lies, its default, and the processors that have it.

use warpsmith_amdgpu_spec::{Generation, InstructionSet};

use crate::target::Processor;

const RSRC3: u16 = 352;
const RSRC1: u16 = 384;
const RSRC2: u16 = 416;
const PROPERTIES: u16 = 448;
const PRELOAD: u16 = 464;

pub struct Field {
    /// Without `.amdhsa_`.
    pub name: &'static str,
    /// Its lowest bit in the descriptor.
    pub low: u16,
    /// Zero for a directive that only affects another's value.
    pub width: u8,
    pub default: u8,
    on: On,
    /// How many user SGPRs each unit of its value asks for.
    pub user_sgprs: u8,
}

#[derive(Clone, Copy)]
enum On {
    /// These generations and those between.
    Range(Generation, Generation),
    ManualScratch,
    ArchitectedScratch,
    UnifiedRegisters,
    Preload,
}

impl Field {
    pub fn is_on(&self, processor: Processor) -> bool {
        let set = processor.set();
        match self.on {
            On::Range(first, last) => (first..=last).contains(&set.generation()),
            On::ManualScratch => !processor.has_architected_scratch(),
            On::ArchitectedScratch => processor.has_architected_scratch(),
            On::UnifiedRegisters => set.has_unified_registers(),
            On::Preload => set.has_unified_registers() || set == InstructionSet::Gfx1250,
        }
    }

    const fn on(self, on: On) -> Field {
        Field { on, ..self }
    }

    const fn between(self, first: Generation, last: Generation) -> Field {
        self.on(On::Range(first, last))
    }

    const fn since(self, first: Generation) -> Field {
        self.between(first, Generation::Gfx125)
    }

    const fn default(self, default: u8) -> Field {
        Field { default, ..self }
    }

    const fn sgprs(self, user_sgprs: u8) -> Field {
        Field { user_sgprs, ..self }
    }
}

const fn field(name: &'static str, low: u16, width: u8) -> Field {
    Field { name, low, width, default: 0, on: On::Range(Generation::Gfx7, Generation::Gfx125), user_sgprs: 0 }
}

/// In the order in which they are printed. A directive whose width differs between generations has a row for each.
pub static FIELDS: [Field; 52] = {
    use Generation::*;
    [
        field("group_segment_fixed_size", 0, 32),
        field("private_segment_fixed_size", 32, 32),
        field("kernarg_size", 64, 32),
        field("user_sgpr_count", RSRC2 + 1, 5).between(Gfx7, Gfx12),
        field("user_sgpr_count", RSRC2 + 1, 6).since(Gfx125),
        field("user_sgpr_private_segment_buffer", PROPERTIES, 1).on(On::ManualScratch).sgprs(4),
        field("user_sgpr_dispatch_ptr", PROPERTIES + 1, 1).sgprs(2),
        field("user_sgpr_queue_ptr", PROPERTIES + 2, 1).sgprs(2),
        field("user_sgpr_kernarg_segment_ptr", PROPERTIES + 3, 1).sgprs(2),
        field("user_sgpr_dispatch_id", PROPERTIES + 4, 1).sgprs(2),
        field("user_sgpr_flat_scratch_init", PROPERTIES + 5, 1).on(On::ManualScratch).sgprs(2),
        field("user_sgpr_kernarg_preload_length", PRELOAD, 7).on(On::Preload).sgprs(1),
        field("user_sgpr_kernarg_preload_offset", PRELOAD + 7, 9).on(On::Preload),
        field("user_sgpr_private_segment_size", PROPERTIES + 6, 1).sgprs(1),
        field("wavefront_size32", PROPERTIES + 10, 1).since(Gfx10),
        field("uses_dynamic_stack", PROPERTIES + 11, 1),
        field("enable_private_segment", RSRC2, 1).on(On::ArchitectedScratch),
        field("system_sgpr_private_segment_wavefront_offset", RSRC2, 1).on(On::ManualScratch),
        field("system_sgpr_workgroup_id_x", RSRC2 + 7, 1).default(1),
        field("system_sgpr_workgroup_id_y", RSRC2 + 8, 1),
        field("system_sgpr_workgroup_id_z", RSRC2 + 9, 1),
        field("system_sgpr_workgroup_info", RSRC2 + 10, 1),
        field("system_vgpr_workitem_id", RSRC2 + 11, 2),
        field("next_free_vgpr", RSRC1, 6),
        field("next_free_sgpr", RSRC1 + 6, 4),
        field("accum_offset", RSRC3, 6).on(On::UnifiedRegisters),
        field("reserve_vcc", 0, 0).default(1),
        field("reserve_flat_scratch", 0, 0).on(On::ManualScratch).default(1),
        field("reserve_xnack_mask", 0, 0).since(Gfx8),
        field("float_round_mode_32", RSRC1 + 12, 2),
        field("float_round_mode_16_64", RSRC1 + 14, 2),
        field("float_denorm_mode_32", RSRC1 + 16, 2),
        field("float_denorm_mode_16_64", RSRC1 + 18, 2).default(3),
        field("dx10_clamp", RSRC1 + 21, 1).between(Gfx7, Gfx11).default(1),
        field("ieee_mode", RSRC1 + 23, 1).between(Gfx7, Gfx11).default(1),
        field("fp16_overflow", RSRC1 + 26, 1).since(Gfx9),
        field("tg_split", RSRC3 + 16, 1).on(On::UnifiedRegisters),
        field("workgroup_processor_mode", RSRC1 + 29, 1).between(Gfx10, Gfx12).default(1),
        field("memory_ordered", RSRC1 + 30, 1).since(Gfx10).default(1),
        field("forward_progress", RSRC1 + 31, 1).since(Gfx10).default(1),
        field("shared_vgpr_count", RSRC3, 4).between(Gfx10, Gfx11),
        field("inst_pref_size", RSRC3 + 4, 6).between(Gfx11, Gfx11),
        field("inst_pref_size", RSRC3 + 4, 8).since(Gfx12),
        field("named_barrier_count", RSRC3 + 14, 3).since(Gfx125),
        field("round_robin_scheduling", RSRC1 + 21, 1).since(Gfx12),
        field("exception_fp_ieee_invalid_op", RSRC2 + 24, 1),
        field("exception_fp_denorm_src", RSRC2 + 25, 1),
        field("exception_fp_ieee_div_zero", RSRC2 + 26, 1),
        field("exception_fp_ieee_overflow", RSRC2 + 27, 1),
        field("exception_fp_ieee_underflow", RSRC2 + 28, 1),
        field("exception_fp_ieee_inexact", RSRC2 + 29, 1),
        field("exception_int_div_zero", RSRC2 + 30, 1),
    ]
};
