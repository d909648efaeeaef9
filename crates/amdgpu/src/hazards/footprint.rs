//! What the rules need to know of one instruction.

use smallvec::SmallVec;

use crate::isa::{
    Access, Counter, Decoded, Dependency, Effects, Encoding, Extension, File, Flow, Generation, Implicit, Instruction,
    InstructionSet, Isa, Kind, Memory, Mnemonic, Modifier, Register, Role, Special, Unit, Use, Value,
};

macro_rules! bits {
    ($type:ty, $index:expr;) => {};
    ($type:ty, $index:expr; $(#[$doc:meta])* $name:ident $($rest:tt)*) => {
        $(#[$doc])* pub const $name: $type = 1 << ($index);
        bits! { $type, $index + 1; $($rest)* }
    };
}

/// What an instruction is.
pub(super) mod traits {
    pub type Traits = u64;

    bits! { Traits, 0;
        ANY SALU
        /// Branches, messages, waits and the other instructions of the scalar unit that compute nothing.
        CONTROL
        SMEM VALU
        /// Buffer and image instructions.
        BUFFER
        /// Flat, global and scratch instructions.
        FLAT
        LDS EXPORT
        BRANCH CALL JUMP RETURN_FROM_TRAP DENORM_MODE SETS_VSKIP
        /// `s_waitcnt` and its kin, and those of them that empty a counter.
        WAIT DRAINS_LGKM DRAINS_STORES DRAINS_ALL
        /// `s_waitcnt_depctr` or `s_wait_alu`, with a zero in this field.
        DRAINS_SA_SDST DRAINS_VA_VDST DRAINS_VA_SDST DRAINS_VA_VCC DRAINS_VM_VSRC
        STORE FLOAT_ATOMIC LOADS_TO_LDS
        /// `ds_append` and `ds_consume`.
        COUNTS_LANES
        /// It writes a register that it also reads.
        OVERWRITES_SOURCE
        VECTOR_NOP TRANSCENDENTAL DOT DPP DIV_FMAS FMA_F64 READ_LANE WRITE_LANE PERMLANE COMPARE
        ACCUMULATOR_READ ACCUMULATOR_WRITE
        /// It puts its result in a chosen part of the register.
        SHIFTS_RESULT
        /// A packed instruction with the first element of `op_sel_hi` set.
        PACKED_HIGH
        /// It reads just two vector registers.
        TWO_VECTORS
        WMMA MFMA
        /// The manuals' kinds of MFMA: of narrow inputs, of `f32` (which is XDL before gfx942), and of `f64`.
        XDL SGEMM DGEMM
        TWO_PASSES FOUR_PASSES
    }

    pub const SCALAR: Traits = SALU | CONTROL;
    pub const VMEM: Traits = BUFFER | FLAT;
    pub const VECTOR_MEMORY: Traits = VMEM | LDS | EXPORT;
}

/// How an instruction uses some registers. Vector registers include accumulation registers.
pub(super) mod uses {
    pub type Uses = u32;

    bits! { Uses, 0;
        /// The matrix C, or the sum that a dot product adds to.
        ADDEND
        /// What a store sends, if that is wider than 64 bits and the hardware reads it late.
        WIDE_DATA
        /// Any other vector register that is read.
        VECTOR_SOURCE
        /// A result that may keep some of its old value.
        VECTOR_KEEP
        VECTOR_WRITE
        /// Scalar registers other than `vcc`, `exec` and `m0`.
        SGPR_READ SGPR_WRITE
        VCC_READ VCC_WRITE
        EXEC_SOURCE EXEC_IMPLIED EXEC_WRITE
        M0_SOURCE M0_IMPLIED M0_WRITE
        /// These are in addition to one of the reads above.
        LANE_SELECT MASK
        /// A scalar register that is read, but not as a carry. AMD's manuals call it a constant.
        CONSTANT
        /// `vcc` or `exec`, read through `src_vccz` or `src_execz`.
        ZERO_FLAG
        /// `s0`, for which LLVM takes any `ttmp` register that is read.
        MISTAKEN_READ
        HARDWARE_READ HARDWARE_WRITE
    }

    pub const VECTOR_READ: Uses = ADDEND | WIDE_DATA | VECTOR_SOURCE;
    pub const SCALAR_READ: Uses = SGPR_READ | VCC_READ | EXEC_SOURCE | M0_SOURCE | M0_IMPLIED;
    pub const SCALAR_WRITE: Uses = SGPR_WRITE | VCC_WRITE | EXEC_WRITE | M0_WRITE;
    pub const ANY_READ: Uses = VECTOR_READ | SCALAR_READ;
    pub const ANY_WRITE: Uses = VECTOR_WRITE | SCALAR_WRITE;
}

use traits::*;
use uses::*;

/// Registers in a row, in one numbering: scalar registers by their operand codes, the halves of vector and of
/// accumulation registers, and hardware registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u16,
    pub end: u16,
}

const VCC: u16 = 106;
const EXEC: u16 = 126;
const FIRST_VECTOR: u16 = 256;
const FIRST_ACCUMULATOR: u16 = FIRST_VECTOR + 512;
const FIRST_HARDWARE: u16 = FIRST_ACCUMULATOR + 512;
const MODE: u16 = FIRST_HARDWARE + 1;
const STATUS: u16 = FIRST_HARDWARE + 2;
pub(super) const TRAP_STATUS: Span = Span::at(FIRST_HARDWARE + 3, 1);
const PRIVILEGED_STATE: u16 = FIRST_HARDWARE + 4;
/// `hwreg(HW_REG_MODE, 28, 1)`.
const VSKIP_FIELD: i64 = 1 | 28 << 6;

impl Span {
    pub const SCALARS: Span = Span::at(0, 124);

    const fn at(start: u16, count: u16) -> Span {
        Span { start, end: start + count }
    }

    fn of(Register { file, first, count, half }: Register) -> Span {
        let count = u16::from(count);
        let file = match file {
            File::Scalar | File::Trap => return Span::at(file.first_code() + first, count),
            File::Vector => FIRST_VECTOR,
            File::Accumulator => FIRST_ACCUMULATOR,
        };
        half.map_or(Span::at(file + 2 * first, 2 * count), |half| Span::at(file + 2 * first + half as u16, 1))
    }

    fn length(self) -> u16 {
        self.end - self.start
    }

    /// Its registers one by one if `is_split`, and else itself.
    pub fn parts(self, is_split: bool) -> impl Iterator<Item = Span> + Clone {
        let length = if is_split { 1 + u16::from(self.start >= FIRST_VECTOR) } else { self.length() };
        (self.start..self.end)
            .step_by(length.max(1).into())
            .map(move |start| Span { start, end: self.end.min(start + length) })
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn is_accumulator(self) -> bool {
        (FIRST_ACCUMULATOR..FIRST_HARDWARE).contains(&self.start)
    }
}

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

    /// Adds the second half of a pair.
    pub fn add(&mut self, isa: Isa, instruction: &Instruction, effects: &Effects) {
        let name = instruction.mnemonic.stem();
        self.mnemonic = Some(instruction.mnemonic);
        self.flow = effects.flow;
        self.traits |= match effects.unit {
            Unit::Salu => SALU,
            Unit::Branch | Unit::Message | Unit::Control => CONTROL | control_traits(isa, name, instruction, effects),
            Unit::Valu | Unit::Transcendental => VALU | vector_traits(name, instruction, effects),
            Unit::Matrix if isa.generation() >= Generation::Gfx11 => VALU | WMMA,
            Unit::Matrix => VALU | self.time_mfma(isa.set, name, instruction, effects),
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

    /// Sets the passes, and gives the traits.
    fn time_mfma(&mut self, set: InstructionSet, name: &str, instruction: &Instruction, effects: &Effects) -> Traits {
        let input = effects.operands[1].number.bits;
        let is_single = input == 32 && !name.ends_with("xf32");
        let has_bytes = |format| instruction.modifier(format).unwrap_or(0) < 2;
        let is_slow = set < InstructionSet::Gfx942
            || is_single
            || input == 64
            || name.contains("b_")
            || name.ends_with("f8f6f4") && (has_bytes(Modifier::Cbsz) || has_bytes(Modifier::Blgp));
        self.passes = match (name.contains("_4x4x"), name.contains("_16x16x")) {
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
        MFMA | kind | chosen([(self.passes == 2, TWO_PASSES), (self.passes == 4, FOUR_PASSES)])
    }
}

fn m0(isa: Isa) -> Span {
    Span::at(if isa.generation() >= Generation::Gfx11 { 125 } else { 124 }, 1)
}

fn chosen<const N: usize>(candidates: [(bool, Traits); N]) -> Traits {
    candidates.into_iter().fold(0, |all, (holds, traits)| if holds { all | traits } else { all })
}

fn control_traits(isa: Isa, name: &str, instruction: &Instruction, effects: &Effects) -> Traits {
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

fn vector_traits(name: &str, instruction: &Instruction, effects: &Effects) -> Traits {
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

fn memory_traits(name: &str, effects: &Effects) -> Traits {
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
