//! The traits that an instruction has by its opcode and its modifiers.

use super::terms::traits::*;
use crate::isa::{
    Counter, Dependency, Effects, Encoding, Extension, Flow, Implicit, Instruction, InstructionSet, Isa, Memory,
    Modifier, Role, Unit,
};

pub fn chosen<const N: usize>(candidates: [(bool, Traits); N]) -> Traits {
    candidates.into_iter().fold(0, |all, (holds, traits)| if holds { all | traits } else { all })
}

pub fn control_traits(isa: Isa, name: &str, instruction: &Instruction, effects: &Effects) -> Traits {
    let waits = instruction.waits(isa);
    let drains = |counter: Counter| waits.contains(&(counter, 0));
    let awaits = |dependency| instruction.awaits(isa, dependency);
    chosen([
        (matches!(effects.flow, Flow::Branch | Flow::ConditionalBranch), BRANCH),
        (effects.flow == Flow::Call, CALL),
        (effects.flow == Flow::Jump, JUMP),
        (name.starts_with("s_rfe"), RETURN_FROM_TRAP),
        (name == "s_denorm_mode", DENORM_MODE),
        (name.starts_with("s_wait") && name != "s_waitcnt_depctr", WAIT),
        (drains(Counter::Lgkm), DRAINS_LGKM),
        (drains(Counter::Vs), DRAINS_STORES),
        ([Counter::Vm, Counter::Exp, Counter::Lgkm].into_iter().all(drains), DRAINS_ALL),
        (awaits(Dependency::ScalarWrites), DRAINS_SA_SDST),
        (awaits(Dependency::VectorWrites), DRAINS_VA_VDST),
        (awaits(Dependency::VectorWritesToScalars), DRAINS_VA_SDST),
        (awaits(Dependency::VectorWritesToVcc), DRAINS_VA_VCC),
        (awaits(Dependency::MemoryReads), DRAINS_VM_VSRC),
    ])
}

pub fn vector_traits(name: &str, instruction: &Instruction, effects: &Effects) -> Traits {
    let name = name.trim_start_matches("v_").trim_start_matches("dual_");
    let is_packed = effects.encoding == Encoding::Vop3p;
    let high_sources = instruction.modifier(Modifier::OpSelHi).unwrap_or(i32::from(!name.contains("_mix")));
    chosen([
        (name == "nop", VECTOR_NOP),
        (effects.unit == Unit::Transcendental, TRANSCENDENTAL),
        (name.starts_with("dot"), DOT),
        (matches!(effects.extension, Extension::Dpp | Extension::Dpp8), DPP),
        (name.starts_with("div_fmas"), DIV_FMAS),
        (matches!(name, "fma_f64" | "fmac_f64"), FMA_F64),
        (matches!(name, "readlane_b32" | "readfirstlane_b32"), READ_LANE),
        (name == "writelane_b32", WRITE_LANE),
        (name.starts_with("permlane"), PERMLANE),
        (name.starts_with("cmp"), COMPARE),
        (name == "accvgpr_read_b32", ACCUMULATOR_READ),
        (name == "accvgpr_write_b32", ACCUMULATOR_WRITE),
        (shifts_result(name, instruction, effects), SHIFTS_RESULT),
        (is_packed && high_sources & 1 == 1 && !name.starts_with("accvgpr"), PACKED_HIGH),
    ])
}

fn shifts_result(name: &str, instruction: &Instruction, effects: &Effects) -> bool {
    const WHOLE_WORD: i32 = 6;
    // The elements of `op_sel` after those of the sources choose the part of the result.
    let sources = effects.operands.iter().filter(|used| used.role == Role::Source).count();
    // Scaling conversions choose a byte with the last two.
    let skipped = if name.contains("scalef32") { 2 } else { sources };
    let selects = instruction.modifier(Modifier::OpSel).unwrap_or(0) >> skipped != 0;
    effects.encoding == Encoding::Vop3 && selects
        || instruction.modifier(Modifier::DstSel).is_some_and(|part| part != WHOLE_WORD)
}

pub fn memory_traits(name: &str, effects: &Effects) -> Traits {
    let unit = match (effects.unit, effects.encoding) {
        (Unit::Smem, _) => SMEM,
        (Unit::Lds, _) => LDS,
        (Unit::Export, _) => EXPORT,
        (_, Encoding::Flat | Encoding::Global | Encoding::Scratch) => FLAT,
        _ => BUFFER,
    };
    let is_float = || name.contains("atomic_f") || name.contains("f32") || name.contains("f16") || name.contains("f64");
    unit | chosen([
        (matches!(effects.memory, Memory::Store | Memory::Atomic), STORE),
        (matches!(name, "ds_append" | "ds_consume"), COUNTS_LANES),
        (unit & VMEM != 0 && effects.reads.has(Implicit::M0), LOADS_TO_LDS),
        (effects.memory == Memory::Atomic && is_float(), FLOAT_ATOMIC),
    ])
}

/// An MFMA's traits and passes.
pub fn mfma_traits(set: InstructionSet, name: &str, instruction: &Instruction, effects: &Effects) -> (Traits, u8) {
    let input = effects.operands[1].number.bits;
    let is_single = input == 32 && !name.ends_with("xf32");
    let has_bytes = |format| instruction.modifier(format).unwrap_or(0) < 2;
    // The older names do not say so, but the size of the result does.
    let one_block = if name.contains("_32x32x") { 16 } else { 4 };
    let has_blocks =
        matches!(instruction.operands[0].value, crate::isa::Value::Register(sums) if sums.count > one_block);
    let is_slow = set < InstructionSet::Gfx942
        || is_single
        || input == 64
        || has_blocks
        || name.ends_with("f8f6f4") && (has_bytes(Modifier::Cbsz) || has_bytes(Modifier::Blgp));
    let passes = match (name.contains("_4x4x"), name.contains("_16x16x")) {
        (true, _) if input == 64 => 4,
        (true, _) => 2,
        (_, true) => 4 << u8::from(is_slow),
        _ => 8 << u8::from(is_slow),
    };
    let kind = match input {
        64 => DGEMM,
        _ if is_single && set >= InstructionSet::Gfx942 => SGEMM,
        _ => XDL,
    };
    (MFMA | kind | chosen([(passes == 2, TWO_PASSES), (passes == 4, FOUR_PASSES)]), passes)
}
