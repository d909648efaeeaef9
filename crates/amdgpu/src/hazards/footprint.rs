//! What the rules need to know of one instruction.

use smallvec::SmallVec;

use super::classify::{chosen, control_traits, memory_traits, mfma_traits, vector_traits};
use super::span::{EXEC, FIRST_HARDWARE, FIRST_VECTOR, MODE, PRIVILEGED_STATE, STATUS, Span, TRAP_STATUS, VCC};
use super::terms::traits::*;
use super::terms::uses::*;
use crate::isa::{
    Access, Decoded, Effects, Encoding, File, Flow, Generation, Implicit, Instruction, Isa, Kind, Mnemonic, Register,
    Role, Special, Unit, Use, Value,
};

/// `hwreg(HW_REG_MODE, 28, 1)`.
const VSKIP_FIELD: i64 = 1 | 28 << 6;

#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub uses: Uses,
    pub span: Span,
}

/// An instruction or a dual-issue pair, as the rules see it.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub(super) traits: Traits,
    /// All the uses of its touches.
    pub(super) uses: Uses,
    pub(super) touches: SmallVec<[Touch; 7]>,
    pub(super) mnemonic: Option<Mnemonic>,
    pub(super) flow: Flow,
    /// How many wait states it is worth.
    pub(super) states: u8,
    /// For an MFMA, the groups of four cycles that it takes.
    pub(super) passes: u8,
}

impl Footprint {
    /// A word that is no instruction. Nothing runs after it.
    pub fn unknown() -> Footprint {
        Footprint {
            traits: ANY,
            uses: 0,
            touches: SmallVec::new(),
            mnemonic: None,
            flow: Flow::End,
            states: 1,
            passes: 0,
        }
    }

    /// Of one instruction, or of both halves of a pair.
    pub fn of(isa: Isa, halves: &[Decoded]) -> Footprint {
        let mut footprint = Footprint::unknown();
        halves.iter().for_each(|half| footprint.add(isa, &half.instruction, &half.effects(isa)));
        footprint
    }

    pub fn new(isa: Isa, instruction: &Instruction, effects: &Effects) -> Footprint {
        let mut footprint = Footprint::unknown();
        footprint.add(isa, instruction, effects);
        footprint
    }

    /// Adds an instruction, such as the second half of a pair.
    pub fn add(&mut self, isa: Isa, instruction: &Instruction, effects: &Effects) {
        let name = instruction.mnemonic.stem();
        self.mnemonic = Some(instruction.mnemonic);
        self.flow = effects.flow;
        self.traits |= match effects.unit {
            Unit::Salu => SALU,
            Unit::Branch | Unit::Message | Unit::Control => CONTROL | control_traits(isa, name, instruction, effects),
            Unit::Valu | Unit::Transcendental => VALU | vector_traits(name, instruction, effects),
            Unit::Matrix if isa.generation() >= Generation::Gfx11 => VALU | WMMA,
            Unit::Matrix => {
                let (traits, passes) = mfma_traits(isa.set, name, instruction, effects);
                self.passes = passes;
                VALU | traits
            }
            Unit::Smem | Unit::Vmem | Unit::Flat | Unit::Lds | Unit::Export => memory_traits(name, effects),
        };
        for (index, (operand, &used)) in instruction.operands.iter().zip(&effects.operands).enumerate() {
            let role = self.special_use(name, index, used, instruction, effects);
            self.add_operand(isa, operand.value, used, role);
        }
        self.add_implied(isa, effects);
        self.add_hardware_registers(name, instruction);
        if let ("s_nop", Some(Value::Int(count))) = (name, instruction.operands.first().map(|operand| operand.value)) {
            self.states = 1 + (count as u8 & if isa.generation() >= Generation::Gfx12 { 127 } else { 15 });
        }
        self.add_traits_of_registers();
    }

    /// Numbered ones or `vcc`.
    pub fn reads_scalar_registers(&self) -> bool {
        self.uses & (SGPR_READ | VCC_READ) != 0
    }

    pub(super) fn spans(&self, uses: Uses) -> impl Iterator<Item = Span> + Clone {
        self.touches.iter().filter(move |touch| touch.uses & uses != 0).map(|touch| touch.span)
    }

    fn touch(&mut self, uses: Uses, span: Span) {
        if uses != 0 {
            self.uses |= uses;
            self.touches.push(Touch { uses, span });
        }
    }

    /// What sets the reading of this operand apart from any other, if anything does.
    fn special_use(&self, name: &str, index: usize, used: Use, instruction: &Instruction, effects: &Effects) -> Uses {
        let is = |traits: Traits| self.traits & traits != 0;
        let has_offset_register = || {
            let mut operands = instruction.operands.iter().zip(&effects.operands);
            operands.any(|(operand, used)| {
                used.role == Role::Offset && !matches!(operand.value, Value::Int(_) | Value::Float(_))
            })
        };
        match used.role {
            Role::Data if is(VMEM) && effects.encoding != Encoding::Image && !has_offset_register() => WIDE_DATA,
            Role::Destination if is(DOT | MFMA | WMMA) => ADDEND,
            Role::Source if is(DOT | MFMA | WMMA) && index == 3 && effects.operands[0].access != Access::Update => {
                ADDEND
            }
            Role::Source if is(READ_LANE | WRITE_LANE) && index == 2 => LANE_SELECT | CONSTANT,
            Role::Source if used.number.kind == Kind::Mask && name.contains("cndmask") => MASK | CONSTANT,
            Role::Source if used.number.kind == Kind::Mask => MASK,
            _ => CONSTANT,
        }
    }

    fn add_operand(&mut self, isa: Isa, value: Value, used: Use, special: Uses) {
        let is_read = matches!(used.access, Access::Read | Access::Update);
        let when = |holds: bool, uses: Uses| if holds { uses } else { 0 };
        if is_read && matches!(value, Value::Register(Register { file: File::Trap, .. })) {
            self.touch(MISTAKEN_READ, Span::at(0, 1));
        }
        let span = match value {
            Value::Register(register) => Span::of(register),
            Value::Special(Special::Vccz) => return self.touch(ZERO_FLAG, Span::at(VCC, 2)),
            Value::Special(Special::Execz) => return self.touch(ZERO_FLAG, Span::at(EXEC, 2)),
            Value::Special(Special::LdsDirect) => return self.touch(M0_IMPLIED, m0(isa)),
            Value::Special(special) => match special.scalars(isa.generation()) {
                Some((code, count)) => Span::at(code, count),
                None => return,
            },
            _ => return,
        };
        let [read, write] = match span.start {
            FIRST_VECTOR.. if special == ADDEND => [ADDEND, VECTOR_WRITE],
            FIRST_VECTOR.. if special == WIDE_DATA && span.length() > 4 => [WIDE_DATA, VECTOR_WRITE],
            FIRST_VECTOR.. => [VECTOR_SOURCE, VECTOR_WRITE],
            106 | 107 => [VCC_READ | special, VCC_WRITE],
            126 | 127 => [EXEC_SOURCE | special, EXEC_WRITE],
            124 | 125 => [M0_SOURCE | special, M0_WRITE],
            _ => [SGPR_READ | special, SGPR_WRITE],
        };
        let keeps = write == VECTOR_WRITE
            && (used.access == Access::Merge && span.length() > 1 || used.access.writes() && self.traits & DPP != 0);
        self.touch(when(is_read, read) | when(used.access.writes(), write) | when(keeps, VECTOR_KEEP), span);
    }

    fn add_implied(&mut self, isa: Isa, effects: &Effects) {
        let mask = |start| Span::at(start, 1 + u16::from(isa.wave64));
        let vcc_read = if self.traits & VALU != 0 { VCC_READ | MASK | CONSTANT } else { VCC_READ };
        let registers = [
            (Implicit::VCC, vcc_read, VCC_WRITE, mask(VCC)),
            (Implicit::EXEC, EXEC_IMPLIED, EXEC_WRITE, mask(EXEC)),
            // Instructions that change a field of `m0` do not wait for it.
            (Implicit::M0, if effects.writes.has(Implicit::M0) { 0 } else { M0_IMPLIED }, M0_WRITE, m0(isa)),
        ];
        for (register, read, write, span) in registers {
            let uses = |set: Implicit, uses: Uses| if set.has(register) { uses } else { 0 };
            self.touch(uses(effects.reads, read) | uses(effects.writes, write), span);
        }
    }

    fn add_hardware_registers(&mut self, name: &str, instruction: &Instruction) {
        let named = |index: usize| match instruction.operands[index].value {
            Value::Int(field) => (Span::at(FIRST_HARDWARE + (field as u16 & 63), 1), field),
            _ => (Span::default(), 0),
        };
        match name {
            "s_getreg_b32" => self.touch(HARDWARE_READ, named(1).0),
            "s_setreg_b32" | "s_setreg_imm32_b32" => {
                let (register, field) = named(0);
                self.touch(HARDWARE_WRITE, register);
                self.traits |= if field == VSKIP_FIELD { SETS_VSKIP } else { 0 };
            }
            "s_setvskip" => self.touch(HARDWARE_WRITE, Span::at(MODE, 1)),
            "s_setprio" => self.touch(HARDWARE_WRITE, Span::at(PRIVILEGED_STATE, 1)),
            "s_sethalt" => {
                [STATUS, PRIVILEGED_STATE].into_iter().for_each(|at| self.touch(HARDWARE_WRITE, Span::at(at, 1)))
            }
            _ if self.traits & RETURN_FROM_TRAP != 0 => self.touch(HARDWARE_READ, TRAP_STATUS),
            _ => {}
        }
    }

    fn add_traits_of_registers(&mut self) {
        let overwrites = self
            .spans(ANY_WRITE)
            .any(|result| self.spans(ANY_READ | VECTOR_KEEP).any(|source| source.overlaps(result)));
        let reads_two = self.spans(VECTOR_READ | VECTOR_KEEP).map(Span::length).eq([2, 2]);
        self.traits &= !TWO_VECTORS;
        self.traits |= chosen([(overwrites, OVERWRITES_SOURCE), (reads_two, TWO_VECTORS)]);
    }
}

fn m0(isa: Isa) -> Span {
    Span::at(if isa.generation() >= Generation::Gfx11 { 125 } else { 124 }, 1)
}
