//! One instruction on its way to an operation, and what its operands become.

use rustc_hash::FxHashMap;
use warpsmith_amdgpu::isa::{
    Access, Counter, Decoded, Effects, File, Generation, Half, Implicit, Instruction, Kind, Modifier, NumberType,
    Register, Special, Unit, Value,
};
use warpsmith_base::float::Format;

use super::reach::Part;
use crate::entry::Entry;
use crate::program::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::program::vector::Place;
use crate::program::{Issue, Need, Queue, Registers, StepId};
use crate::row::{FIRST_REGISTER, RowId};
use crate::scalars::{
    EXEC, EXECZ, FIRST_TRAP, FLAT_SCRATCH, M0, NOWHERE, SCC, ScalarId, ScalarSource, VCC, VCCZ, XNACK_MASK,
};

/// How many registers of each kind a wave has.
#[derive(Clone, Copy)]
pub struct Declared {
    pub scalar: usize,
    pub vector: usize,
    pub accumulation: usize,
}

/// Its methods give `None` for what the machine cannot run.
pub struct Lowering<'a> {
    pub entry: &'a Entry,
    pub declared: Declared,
    by_address: &'a FxHashMap<u64, StepId>,
    decoded: &'a Decoded,
    pub instruction: &'a Instruction,
    pub effects: &'a Effects,
    /// Without the suffix of an encoding.
    pub name: &'static str,
    /// The address of the next instruction.
    pub next: u64,
}

pub fn format_of(number: NumberType) -> Option<Format> {
    match (number.kind, number.bits) {
        (Kind::Float, 16) => Some(Format::F16),
        (Kind::BrainFloat, 16) => Some(Format::BF16),
        (Kind::Float, 32) => Some(Format::F32),
        (Kind::Float, 64) => Some(Format::F64),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    pub fn new(
        entry: &'a Entry,
        declared: Declared,
        by_address: &'a FxHashMap<u64, StepId>,
        part: &'a Part,
        next: u64,
    ) -> Self {
        let Part { decoded, effects } = part;
        let instruction = &decoded.instruction;
        Lowering { entry, declared, by_address, decoded, instruction, effects, name: instruction.mnemonic.stem(), next }
    }

    pub fn generation(&self) -> Generation {
        self.entry.isa.generation()
    }

    pub fn modifier(&self, modifier: Modifier) -> u32 {
        self.modifier_or(modifier, 0)
    }

    pub fn modifier_or(&self, modifier: Modifier, default: u32) -> u32 {
        self.instruction.modifier(modifier).map_or(default, |value| value as u32)
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifier(modifier) != 0
    }

    /// One element of a list such as `op_sel`.
    pub fn bit(&self, modifier: Modifier, index: usize) -> bool {
        self.modifier(modifier) >> index & 1 != 0
    }

    pub fn value(&self, index: usize) -> Option<Value> {
        Some(self.instruction.operands.get(index)?.value)
    }

    pub fn number(&self, index: usize) -> NumberType {
        // Their names speak of bytes, but a constant stands for all of a pair of registers.
        if self.name.contains("qsad") && index % 2 == 1 {
            return NumberType { kind: Kind::Bits, bits: 64, packed: false };
        }
        self.effects.operands[index].number
    }

    pub fn immediate(&self, index: usize) -> Option<i64> {
        if let Value::Int(value) = self.value(index)? { Some(value) } else { None }
    }

    pub fn target(&self) -> Option<(StepId, u64)> {
        let address = self.next.wrapping_add_signed(self.decoded.branch()?.1);
        Some((*self.by_address.get(&address)?, address))
    }

    pub fn register(&self, index: usize) -> Option<Register> {
        if let Value::Register(register) = self.value(index)? { Some(register) } else { None }
    }

    pub fn row(&self, index: usize) -> Option<RowId> {
        let Register { file, first, .. } = self.register(index)?;
        match file {
            File::Vector => Some(FIRST_REGISTER + usize::from(first)),
            File::Accumulator => Some(FIRST_REGISTER + self.declared.vector + usize::from(first)),
            File::Scalar | File::Trap => None,
        }
    }

    /// How many registers an operand spans, or would if it were no constant.
    pub fn words(&self, index: usize) -> u8 {
        match (self.register(index), self.number(index)) {
            (Some(register), _) => register.count,
            (None, NumberType { kind: Kind::Mask, .. }) => (self.entry.lanes() / 32) as u8,
            (None, number) => {
                let is_pair = matches!(
                    self.value(index),
                    Some(Value::Special(Special::Vcc | Special::Exec | Special::FlatScratch | Special::XnackMask))
                );
                if is_pair || number.bits == 64 { 2 } else { 1 }
            }
        }
    }

    pub fn scalar_register(&self, index: usize) -> Option<ScalarId> {
        Some(match self.value(index)? {
            Value::Register(Register { file: File::Scalar, first, .. }) => first as ScalarId,
            Value::Register(Register { file: File::Trap, first, .. }) => FIRST_TRAP + first as ScalarId,
            Value::Special(Special::Vcc | Special::VccLo) => VCC,
            Value::Special(Special::VccHi) => VCC + 1,
            Value::Special(Special::Exec | Special::ExecLo) => EXEC,
            Value::Special(Special::ExecHi) => EXEC + 1,
            Value::Special(Special::FlatScratch | Special::FlatScratchLo) => FLAT_SCRATCH,
            Value::Special(Special::FlatScratchHi) => FLAT_SCRATCH + 1,
            Value::Special(Special::XnackMask | Special::XnackMaskLo) => XNACK_MASK,
            Value::Special(Special::XnackMaskHi) => XNACK_MASK + 1,
            Value::Special(Special::M0) => M0,
            Value::Special(Special::Scc) => SCC,
            Value::Special(Special::Null) => NOWHERE,
            _ => return None,
        })
    }

    pub fn scalar_source(&self, index: usize) -> Option<ScalarSource> {
        self.value(index)?;
        self.scalar_source_as(index, self.number(index))
    }

    /// `number` says how a constant is read.
    pub fn scalar_source_as(&self, index: usize, number: NumberType) -> Option<ScalarSource> {
        let words = if number.packed && self.register(index).is_none() { 1 } else { self.words(index) };
        let operand = self.instruction.operands.get(index)?;
        let constant = match operand.value {
            Value::Off | Value::Special(Special::Null) => 0,
            // In one word, an aperture reads as zero.
            Value::Special(Special::SharedBase) => SHARED_APERTURE,
            Value::Special(Special::PrivateBase) => PRIVATE_APERTURE,
            Value::Special(Special::SharedLimit) => SHARED_APERTURE | 0xffff_ffff,
            Value::Special(Special::PrivateLimit) => PRIVATE_APERTURE | 0xffff_ffff,
            Value::Special(Special::Scc) => return Some(ScalarSource::register(SCC, 1)),
            Value::Special(Special::Vccz) => return Some(ScalarSource::register(VCCZ, 1)),
            Value::Special(Special::Execz) => return Some(ScalarSource::register(EXECZ, 1)),
            Value::Int(small @ -16..=64) if !operand.literal => small as u64,
            Value::Int(literal) => match number.kind {
                Kind::Float if number.bits == 64 => (literal as u64) << 32,
                Kind::Signed => literal as i32 as u64,
                _ => u64::from(literal as u32),
            },
            Value::Float(float) => match format_of(number) {
                Some(Format::BF16) => u64::from((float as f32).to_bits() >> 16),
                format => format.unwrap_or(if words == 2 { Format::F64 } else { Format::F32 }).from_f64(float),
            },
            _ => return Some(ScalarSource::register(self.scalar_register(index)?, words.min(2))),
        };
        Some(ScalarSource::constant(if words == 1 { u64::from(constant as u32) } else { constant }))
    }

    pub fn place(&self, index: usize) -> Option<Place> {
        self.row(index).map(Place::Row).or_else(|| self.scalar_source(index).map(Place::Scalar))
    }

    /// The last register of the first operand that reaches beyond what the descriptor declares.
    pub fn undeclared(&self) -> Option<String> {
        (0..self.instruction.operands.len()).filter_map(|index| self.register(index)).find_map(|register| {
            let count = match register.file {
                File::Scalar => self.declared.scalar,
                File::Vector => self.declared.vector,
                File::Accumulator => self.declared.accumulation,
                File::Trap => return None,
            };
            let last = usize::from(register.first) + usize::from(register.count) - 1;
            let prefix = register.file.prefix();
            (last >= count).then(|| match count {
                0 => format!("{prefix}{last}, but the descriptor declares no such registers"),
                _ => format!("{prefix}{last}, but the descriptor's registers end at {prefix}{}", count - 1),
            })
        })
    }

    fn registers(&self, index: usize) -> Option<Registers> {
        let first = match self.row(index) {
            Some(row) => Registers::FIRST_ROW + 2 * row as u16,
            None => 2 * u16::from(self.scalar_register(index).filter(|register| *register != NOWHERE)?),
        };
        Some(Registers(match self.register(index).and_then(|register| register.half) {
            Some(Half::Low) => first..first + 1,
            Some(Half::High) => first + 1..first + 2,
            None => first..first + 2 * u16::from(self.words(index)),
        }))
    }

    /// Whether its results arrive later.
    fn is_slow(&self) -> bool {
        self.effects.counters.iter().next().is_some()
    }

    /// A load needs nothing of the registers that it loads.
    pub fn needs(&self) -> impl Iterator<Item = Need> {
        let explicit = self.effects.operands.iter().enumerate().filter_map(|(index, operand)| {
            let is_read = matches!(operand.access, Access::Read | Access::Update);
            Some(Need { registers: self.registers(index).filter(|_| is_read || !self.is_slow())?, is_read })
        });
        let mask = self.entry.lanes() as u16 / 16;
        let implicit = [(Implicit::VCC, VCC, mask), (Implicit::M0, M0, 2), (Implicit::SCC, SCC, 2)];
        let implicit = implicit.into_iter().filter(|it| self.effects.reads.has(it.0)).map(|(_, register, halves)| {
            let first = 2 * u16::from(register);
            Need { registers: Registers(first..first + halves), is_read: true }
        });
        explicit.chain(implicit)
    }

    pub fn issue(&self) -> Issue {
        let is_unordered = self.effects.unit == Unit::Flat && self.generation() == Generation::Gfx9;
        let queue = |counter| match counter {
            Counter::Vm if is_unordered => Some(Queue::FlatMemory),
            Counter::Lgkm if is_unordered => Some(Queue::FlatLds),
            Counter::Vm | Counter::Load => Some(Queue::Loads),
            Counter::Vs | Counter::Store => Some(Queue::Stores),
            Counter::Lgkm | Counter::Ds if matches!(self.effects.unit, Unit::Lds | Unit::Flat) => Some(Queue::Lds),
            Counter::Lgkm | Counter::Km => Some(Queue::Scalar),
            _ => None,
        };
        let written = self.effects.operands.iter().position(|operand| operand.access.writes() && self.is_slow());
        let mut results = written.and_then(|index| self.registers(index));
        if let Some(Registers(halves)) = &mut results {
            if self.name.contains("_d16") && self.keeps_other_half() && halves.len() == 2 && !self.name.ends_with("_xy")
            {
                let first = halves.start + u16::from(self.name.contains("_hi"));
                *halves = first..first + 1;
            } else if self.name.contains("cmpswap") && self.effects.operands[0].access == Access::Update {
                // The value that was expected stays where it is.
                halves.end -= halves.len() as u16 / 2;
            }
        }
        let results = results.unwrap_or_default();
        let mut queues = self.effects.counters.iter().filter_map(queue);
        Issue { queues: [queues.next(), queues.next()], summary: results.summary(), results }
    }

    /// With error correction, a load of 16 bits clears the rest of its register.
    pub fn keeps_other_half(&self) -> bool {
        !self.entry.may_have_ecc
    }
}
