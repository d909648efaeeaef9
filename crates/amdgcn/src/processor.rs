//! What code is compiled for, and what that has.

use warpsmith_amdgpu::isa::{Generation, Instruction, InstructionSet, Isa, Mnemonic, Value};
use warpsmith_amdgpu::target::TargetId;

use crate::code::Inputs;
use crate::mir::{Bank, Opcode};

#[derive(Clone, Copy, Debug)]
pub struct Processor {
    pub target: TargetId,
    pub isa: Isa,
    /// Of the code object.
    pub version: u8,
}

impl Processor {
    pub fn new(target: TargetId, wave64: bool, version: u8) -> Processor {
        Processor { target, isa: Isa::new(target.processor.set(), wave64), version }
    }

    /// Whether code can be compiled for it.
    pub fn is_supported(&self) -> bool {
        self.generation() >= Generation::Gfx9 && self.target.processor.version() < [12, 5, 0]
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.isa.generation()
    }

    #[inline]
    pub fn lanes(&self) -> u32 {
        if self.isa.wave64 { 64 } else { 32 }
    }

    /// How many scalar registers hold a bit for each lane.
    #[inline]
    pub fn mask_words(&self) -> u8 {
        if self.isa.wave64 { 2 } else { 1 }
    }

    /// The first of some spellings, with bars between them, that it has.
    #[inline]
    pub fn mnemonic(&self, names: &str) -> Option<Mnemonic> {
        let is_here = |mnemonic: &Mnemonic| mnemonic.sets().any(|set| set == self.isa.set);
        names.split('|').filter_map(|name| Mnemonic::named(name.as_bytes())).find(is_here)
    }

    /// For an instruction that it is known to have.
    fn known(&self, names: &str) -> Mnemonic {
        self.mnemonic(names).unwrap_or_else(|| panic!("no instruction is called `{names}`"))
    }

    pub(crate) fn opcode(&self, names: &str) -> Opcode {
        Opcode::Machine(self.known(names))
    }

    pub(crate) fn instruction(&self, names: &str, values: &[Value]) -> Instruction {
        Instruction {
            operands: values.iter().map(|value| (*value).into()).collect(),
            ..Instruction::new(self.known(names))
        }
    }

    pub fn has(&self, names: &str) -> bool {
        self.mnemonic(names).is_some()
    }

    /// gfx942 and gfx950.
    pub fn is_cdna3(&self) -> bool {
        (InstructionSet::Gfx942..=InstructionSet::Gfx94Generic).contains(&self.isa.set)
    }

    /// Whether the ids of a work-item come in one register.
    pub fn packs_ids(&self) -> bool {
        self.isa.set.has_unified_registers() || self.generation() >= Generation::Gfx11
    }

    /// Whether an access to scratch memory may have a constant for its whole address.
    pub fn has_bare_scratch(&self) -> bool {
        self.is_cdna3() || self.generation() >= Generation::Gfx10 && self.isa.set >= InstructionSet::Gfx1030
    }

    /// The constant of such an access has to be less than this.
    pub fn scratch_reach(&self) -> u32 {
        match self.generation() {
            Generation::Gfx10 => 1 << 11,
            Generation::Gfx12 => 1 << 23,
            _ => 1 << 12,
        }
    }

    /// Whether an access may be run again after a page fault.
    pub fn may_replay(&self) -> bool {
        self.target.may_replay()
    }

    /// Whether a kernel needs sixteen scalar inputs, wanted or not.
    pub fn pads_inputs(&self) -> bool {
        self.generation() == Generation::Gfx11 && !self.isa.wave64 && self.target.processor.version()[1] == 0
    }

    /// Those that come in ordinary registers. On gfx12 the workgroup's ids do not.
    pub fn in_registers(&self, inputs: Inputs) -> Inputs {
        if self.generation() >= Generation::Gfx12 {
            inputs - Inputs::GROUP_X - Inputs::GROUP_Y - Inputs::GROUP_Z
        } else {
            inputs
        }
    }

    /// What the number of an operand's first register has to be a multiple of.
    pub(crate) fn alignment(&self, bank: Bank, words: u8) -> u8 {
        match bank {
            Bank::Scalar => words.next_power_of_two().min(4),
            Bank::Vector if self.isa.set.has_unified_registers() => words.min(2),
            Bank::Vector => 1,
        }
    }

    /// How many scalar registers may be numbered.
    pub fn scalar_registers(&self) -> u16 {
        if self.generation() >= Generation::Gfx10 { 106 } else { 102 }
    }

    /// The vector registers of a SIMD, for each lane; in what steps a wave gets them; and the most waves that it holds.
    fn register_file(&self) -> (u32, u32, u32) {
        let name = self.target.processor.to_string();
        let (registers, granule, waves) = match self.generation() {
            Generation::Gfx9 if self.isa.set.has_unified_registers() => return (512, 8, 8),
            Generation::Gfx9 => return (256, 4, 10),
            _ if self.isa.set < InstructionSet::Gfx1030 => (1024, 8, 20),
            _ if matches!(&*name, "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201") => (1536, 24, 16),
            _ => (1024, 16, 16),
        };
        let halves = u32::from(self.mask_words());
        (registers / halves, granule / halves, waves)
    }

    /// How many waves with so many vector and accumulation registers one SIMD holds.
    pub fn waves_with(&self, registers: u32) -> u32 {
        let (total, granule, most) = self.register_file();
        (total / registers.max(1).next_multiple_of(granule)).min(most)
    }

    /// The most vector and accumulation registers with which a SIMD holds so many waves.
    pub fn registers_for(&self, waves: u32) -> u32 {
        let (total, granule, most) = self.register_file();
        let limit = if self.isa.set.has_unified_registers() { 512 } else { 256 };
        (total / waves.clamp(1, most) / granule * granule).min(limit)
    }

    /// For one workgroup.
    pub fn lds_bytes(&self) -> u64 {
        if self.isa.set == InstructionSet::Gfx950 { 160 << 10 } else { 64 << 10 }
    }
}
