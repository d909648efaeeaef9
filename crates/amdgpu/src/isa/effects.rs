//! What an instruction reads, writes and waits on. `tables/effects.txt` has the facts for each opcode, and this file
//! adds those that depend on modifiers.

use smallvec::SmallVec;
use warpsmith_amdgpu_spec::{Encoding, Extension};

use super::behaviour::{Access, Flow, Implicit, Memory, Role, Unit, Use};
use super::counters::{Counter, Counters};
use super::tables::Form;
use super::{Decoded, File, Generation, Instruction, Isa, Modifier, Refusal, Register, Value, encode};

/// `dst_sel:DWORD`.
const WHOLE_WORD: i32 = 6;
/// `dst_unused:UNUSED_PRESERVE`, which is the default.
const PRESERVE: i32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effects {
    pub encoding: Encoding,
    pub extension: Extension,
    pub unit: Unit,
    pub flow: Flow,
    pub memory: Memory,
    /// One for each operand, in their order.
    pub operands: SmallVec<[Use; 6]>,
    /// The registers that it uses without naming them. A `vcc` that is spelled out is an operand.
    pub reads: Implicit,
    pub writes: Implicit,
    /// The counters that stay raised until it is done.
    pub counters: Counters,
}

impl Decoded {
    pub fn effects(&self, isa: Isa) -> Effects {
        Effects::in_form(isa, self.form, &self.instruction)
    }
}

impl Instruction {
    /// Encodes it, and gives it the name of its form, as if it had been decoded.
    pub fn settle(&mut self, isa: Isa) -> Result<(encode::Encoded, Effects), Refusal> {
        let (encoded, form) = encode::with_form(isa, self)?;
        self.mnemonic = form.mnemonic;
        Ok((encoded, Effects::in_form(isa, form, self)))
    }
}

impl Effects {
    /// The effects of `instruction` in the form that `encode` would choose. It must spell out any `vcc` operand.
    pub fn of(isa: Isa, instruction: &Instruction) -> Result<Effects, Refusal> {
        Ok(Effects::in_form(isa, encode::form_of(isa, instruction)?, instruction))
    }

    fn in_form(isa: Isa, form: &Form, instruction: &Instruction) -> Effects {
        let behaviour = form.behaviour();
        let count = instruction.operands.len();
        let mut effects = Effects {
            encoding: form.format().encoding,
            extension: form.format().extension,
            unit: behaviour.unit,
            flow: behaviour.flow,
            memory: behaviour.memory,
            operands: (0..count).map(|index| behaviour.uses()[form.signature().slot_of(index, count)]).collect(),
            reads: behaviour.reads,
            writes: behaviour.writes,
            counters: Counters::default(),
        };
        let has = |modifier| instruction.modifier(modifier).is_some_and(|value| value & 1 == 1);
        if has(Modifier::Lds) || has(Modifier::Gds) {
            effects.reads = effects.reads.with(Implicit::M0);
        }
        // Without a field for its result, an atomic returns into its data.
        let returns = [Modifier::Glc, Modifier::Sc0, Modifier::AtomicHint].into_iter().any(has);
        if let Some(data @ Use { role: Role::Data, .. }) = effects.operands.first_mut()
            && effects.memory == Memory::Atomic
            && returns
        {
            data.access = Access::Update;
        }
        if effects.fills_part_of_result(isa, form, instruction) {
            effects.operands[0].access = Access::Merge;
        }
        effects.counters = effects.raised(isa, instruction);
        effects
    }

    fn fills_part_of_result(&self, isa: Isa, form: &Form, instruction: &Instruction) -> bool {
        let (Some(result), Some(operand)) = (self.operands.first(), instruction.operands.first()) else { return false };
        let Value::Register(Register { file: File::Vector, half, .. }) = operand.value else { return false };
        if result.access != Access::Write || !self.unit.is_vector_alu() {
            return false;
        }
        let value = |modifier, default| instruction.modifier(modifier).unwrap_or(default);
        let is_half = half.is_some() || result.number.bits == 16 && !result.number.packed;
        // On gfx9 only the 16-bit instructions that can choose a half keep the other one. The rest clear it.
        let keeps_half = isa.generation() >= Generation::Gfx10 || form.signature().takes & Modifier::OpSel.bit() != 0;
        match self.extension {
            Extension::Sdwa => {
                value(Modifier::DstSel, WHOLE_WORD) != WHOLE_WORD && value(Modifier::DstUnused, PRESERVE) == PRESERVE
            }
            Extension::Dpp if value(Modifier::RowMask, 15) & value(Modifier::BankMask, 15) != 15 => true,
            Extension::Dpp if value(Modifier::BoundCtrl, 0) == 0 => true,
            _ => is_half && keeps_half,
        }
    }

    fn raised(&self, isa: Isa, instruction: &Instruction) -> Counters {
        let name = instruction.mnemonic.name();
        let returns = self.operands.iter().any(|operand| operand.access.writes());
        let is_store = match self.memory {
            Memory::Store => true,
            Memory::Atomic => !returns,
            Memory::Cache => name.starts_with("global_wb"),
            Memory::Load | Memory::None => false,
        };
        let vector = match self.encoding {
            Encoding::Sample => Counter::Sample,
            Encoding::Image if name.starts_with("image_bvh") => Counter::Bvh,
            _ if is_store => Counter::Store,
            _ => Counter::Load,
        };
        let split: &[Counter] = match self.unit {
            Unit::Vmem => &[vector],
            Unit::Flat => &[vector, Counter::Ds],
            Unit::Lds if instruction.modifier(Modifier::Gds).is_some() => &[Counter::Ds, Counter::Exp],
            Unit::Lds => &[Counter::Ds],
            Unit::Smem if name.contains("prefetch") => &[],
            Unit::Smem | Unit::Message => &[Counter::Km],
            Unit::Control if matches!(name, "s_barrier_signal_isfirst" | "s_get_barrier_state") => &[Counter::Km],
            Unit::Export => &[Counter::Exp],
            _ => &[],
        };
        split.iter().map(|counter| counter.on(isa.generation())).collect()
    }
}
