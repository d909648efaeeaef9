//! From bits to typed instructions.

use warpsmith_amdgpu_spec::{Encoding, Mark};

use super::number::{LITERAL, Number, inline_value};
use super::register::{FIRST_VECTOR, scalar};
use super::tables::{Class, Form, Format, Slot, Syntax, Takes};
use super::{File, Half, Instruction, Isa, Operand, Reason, Register, Special, Value, encode, encode_pair};

/// An instruction, with the form that says how to print it.
#[derive(Clone, Debug)]
pub struct Decoded {
    pub instruction: Instruction,
    pub(super) form: &'static Form,
    /// The operand that reads the literal, if just one does.
    pub literal: Option<u8>,
}

/// What some code starts with.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and must not allocate")]
pub enum Step {
    Single(Decoded),
    Pair(Box<[Decoded; 2]>),
    /// An instruction that breaks a rule of the hardware.
    Refused(Reason),
    /// An image, export or interpolation instruction.
    Graphics,
    /// No instruction, or one whose text would assemble to other bits.
    Unknown,
}

/// Reads one instruction, and tells how many bytes it has. What is returned as an instruction encodes to those bytes.
pub fn decode(isa: Isa, code: &[u8]) -> (Step, usize) {
    let bits = code.first_chunk().map_or_else(
        || code.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
        |bytes| u128::from_le_bytes(*bytes),
    );
    let formats = Format::all(isa.generation());
    for (index, format) in formats.iter().enumerate().filter(|(_, format)| bits & format.mask == format.value) {
        let mut reader = Reader { isa, bits, format, literal_uses: 0 };
        let step = match format.encoding {
            Encoding::Graphics => Some(Step::Graphics),
            Encoding::VopdX => reader.pair(&formats[index + 1]),
            Encoding::VopdY => None,
            _ => reader.read(format).map(Step::Single),
        };
        let bytes = 4 * (usize::from(format.words) + usize::from(reader.literal_uses > 0));
        if let Some(step) = step.filter(|_| bytes <= code.len()) {
            return (checked(isa, step, bits & !u128::MAX.unbounded_shl(8 * bytes as u32), bytes), bytes);
        }
    }
    (Step::Unknown, code.len().min(4))
}

#[inline]
fn checked(isa: Isa, step: Step, bits: u128, bytes: usize) -> Step {
    let again = match &step {
        Step::Single(one) => encode(isa, &one.instruction),
        Step::Pair(pair) => encode_pair(isa, &pair[0].instruction, &pair[1].instruction),
        _ => return step,
    };
    match again {
        Ok(again) if (again.bits, again.bytes) == (bits, bytes) => step,
        Ok(_) => Step::Unknown,
        Err(refusal) => Step::Refused(refusal.reason),
    }
}

impl Decoded {
    /// If it is a branch: which operand is its target, and how many bytes that lies after the instruction's end.
    pub fn branch(&self) -> Option<(usize, i64)> {
        let last = self.instruction.operands.len().checked_sub(1)?;
        match (self.form.signature().slots()[last].class, self.instruction.operands[last].value) {
            (Class::Immediate { syntax: Syntax::Branch, .. }, Value::Int(words)) => {
                Some((last, 4 * i64::from(words as i16)))
            }
            _ => None,
        }
    }
}

struct Reader {
    isa: Isa,
    bits: u128,
    format: &'static Format,
    literal_uses: u8,
}

impl Reader {
    fn pair(&mut self, second: &'static Format) -> Option<Step> {
        Some(Step::Pair(Box::new([self.read(self.format)?, self.read(second)?])))
    }

    #[inline]
    fn read(&mut self, format: &'static Format) -> Option<Decoded> {
        let own = u128::MAX >> (128 - 32 * u32::from(format.words));
        let rest = self.bits & own & !(format.mask | format.opcode.mask());
        let form =
            format.forms(self.isa, self.bits).find(|form| rest & !form.signature().free == form.signature().fixed)?;
        let mut decoded = Decoded { instruction: Instruction::new(form.mnemonic), form, literal: None };
        for setting in form.signature().settings() {
            let value =
                setting.bits.get(self.bits).checked_sub(setting.bias).filter(|&own| setting.bias == 0 || own < 2)?;
            let value = value | setting.default & !setting.bits.get(u128::MAX);
            if value != setting.default || setting.always {
                let value = extended(value, setting.bits.width(), setting.signed);
                decoded.instruction.modifiers.push((setting.modifier, value as i32));
            }
        }
        for (index, slot) in form.signature().slots().iter().enumerate() {
            let uses = self.literal_uses;
            let operand = self.operand(slot, slot.count(self.isa, &decoded.instruction))?;
            if self.literal_uses > uses {
                decoded.literal = (uses == 0).then_some(index as u8);
            }
            decoded.instruction.operands.push(operand);
        }
        Some(decoded)
    }

    #[inline]
    fn operand(&mut self, slot: &Slot, count: u8) -> Option<Operand> {
        let value = match slot.class {
            Class::Code { shift, flip } => {
                return self.coded(slot, slot.bits.get(self.bits) << shift ^ u32::from(flip), count);
            }
            Class::CompareResult => match slot.bits.get(self.bits) {
                0 => Value::Special(self.isa.vcc()),
                field => scalar(field.checked_sub(128)?, count, self.isa.generation())?,
            },
            Class::Immediate { signed, .. } => {
                Value::Int(extended(slot.bits.get(self.bits), slot.bits.width(), signed))
            }
            Class::Literal => self.literal(slot.number == Number::F16),
            Class::Vcc => Value::Special(self.isa.vcc()),
            Class::Off => Value::Off,
        };
        Some(value.into())
    }

    #[inline]
    fn coded(&mut self, slot: &Slot, code: u32, count: u8) -> Option<Operand> {
        let bits = self.bits;
        let has = |mark: Mark| slot.mark(mark).map(|bit| bits & bit != 0);
        let value = match code {
            FIRST_VECTOR.. => {
                let is_accumulator = has(Mark::Acc).unwrap_or(!slot.takes.has(Takes::VECTOR));
                let half = has(Mark::High).map(|high| if high { Half::High } else { Half::Low });
                let first = (code - FIRST_VECTOR) as u16 & if slot.low && half.is_some() { 127 } else { 255 };
                let file = if is_accumulator { File::Accumulator } else { File::Vector };
                Value::Register(Register { file, first, count, half })
            }
            LITERAL if slot.takes.has(Takes::LITERAL) => self.literal(slot.number == Number::I16),
            _ => inline_value(code, slot.number).or_else(|| scalar(code, count, self.isa.generation()))?,
        };
        if value == Value::Special(Special::LdsDirect) && self.isa.set.has_unified_registers() {
            return None;
        }
        let [neg, abs, sext] = [Mark::Neg, Mark::Abs, Mark::Sext].map(|mark| has(mark) == Some(true));
        Some(Operand { value, neg, abs, sext, literal: code == LITERAL && slot.number.inline_code(value).is_some() })
    }

    fn literal(&mut self, signed: bool) -> Value {
        self.literal_uses += 1;
        let word = self.bits.unbounded_shr(32 * u32::from(self.format.words)) as u32;
        Value::Int(extended(word, 32, signed))
    }
}

#[inline]
fn extended(value: u32, width: u32, signed: bool) -> i64 {
    if signed { i64::from(value) << (64 - width) >> (64 - width) } else { value.into() }
}
