//! From bits to typed instructions.

use warpsmith_amdgpu_spec::{Encoding, Mark};

use super::number::{LITERAL, Number, inline_value};
use super::register::{FIRST_VECTOR, scalar};
use super::tables::{Class, Form, Format, Slot, Syntax, Takes};
use super::{
    File, Generation, Half, Instruction, Isa, Operand, Reason, Register, Special, Value, encode, encode_pair, export,
    image,
};

/// An instruction, with the form that says how to print it.
#[derive(Clone, Debug)]
pub struct Decoded {
    pub instruction: Instruction,
    pub(super) form: &'static Form,
    /// The operand that reads the literal, if just one does.
    pub literal: Option<u8>,
}

/// What some code starts with.
#[derive(Clone, Copy, Debug)]
pub enum Step<'d> {
    Single(&'d Decoded),
    Pair(&'d [Decoded; 2]),
    /// An instruction that breaks a rule of the hardware.
    Refused(Reason),
    /// No instruction, or one whose text would assemble to other bits.
    Unknown,
}

/// A `Step` that does not borrow the decoder.
#[derive(Clone, Copy)]
enum Outcome {
    Single,
    Pair,
    Refused(Reason),
    Unknown,
}

/// Reads instructions into space that it reuses: moving one costs as much as decoding it.
pub struct Decoder {
    isa: Isa,
    /// Whether to name the halves of registers even where gfx12 has a spelling without them.
    names_halves: bool,
    pair: [Decoded; 2],
}

impl Decoder {
    /// A decoder that names the half of every 16-bit operand from gfx11 on.
    pub fn new(isa: Isa) -> Decoder {
        let form = Form::any();
        let empty = Decoded { instruction: Instruction::new(form.mnemonic), form, literal: None };
        Decoder { isa, names_halves: true, pair: [empty.clone(), empty] }
    }

    /// A decoder that follows llvm-mc, which has no halves on gfx12. It names them only where nothing else will do.
    pub fn for_text(isa: Isa) -> Decoder {
        Decoder { names_halves: false, ..Decoder::new(isa) }
    }

    /// Reads one instruction, and tells how many bytes it has. What is returned as an instruction encodes to those.
    pub fn decode(&mut self, code: &[u8]) -> (Step<'_>, usize) {
        let bits = code.first_chunk().map_or_else(
            || code.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
            |bytes| u128::from_le_bytes(*bytes),
        );
        let (mut step, mut bytes) = self.read(bits, code, self.names_halves);
        if matches!(step, Outcome::Refused(_) | Outcome::Unknown) && self.isa.generation() == Generation::Gfx12 {
            (step, bytes) = self.read(bits, code, !self.names_halves);
        }
        let step = match step {
            Outcome::Single => Step::Single(&self.pair[0]),
            Outcome::Pair => Step::Pair(&self.pair),
            Outcome::Refused(reason) => Step::Refused(reason),
            Outcome::Unknown => Step::Unknown,
        };
        (step, bytes)
    }

    #[inline]
    fn read(&mut self, bits: u128, code: &[u8], names_halves: bool) -> (Outcome, usize) {
        let formats = Format::all(self.isa.generation());
        for (index, format) in formats.iter().enumerate().filter(|(_, format)| format.matches(bits)) {
            let mut reader =
                Reader { isa: self.isa, bits, code, format, names_halves, literal_uses: 0, added_words: 0 };
            let [x, y] = &mut self.pair;
            let read = match format.encoding {
                Encoding::VopdX => reader.read(format, x).and_then(|()| reader.read(&formats[index + 1], y)),
                Encoding::VopdY => None,
                _ => reader.read(format, x),
            };
            let bytes = 4 * (usize::from(format.words + reader.added_words) + usize::from(reader.literal_uses > 0));
            if read.is_some() && bytes <= code.len() {
                return (self.checked(format.encoding, bits, &code[..bytes]), bytes);
            }
        }
        (Outcome::Unknown, code.len().min(4))
    }

    #[inline]
    fn checked(&self, encoding: Encoding, bits: u128, code: &[u8]) -> Outcome {
        let bits = bits & !u128::MAX.unbounded_shl(8 * code.len() as u32);
        let [x, y] = &self.pair;
        let (step, again) = match encoding {
            Encoding::VopdX => (Outcome::Pair, encode_pair(self.isa, &x.instruction, &y.instruction)),
            _ => (Outcome::Single, encode(self.isa, &x.instruction)),
        };
        match again {
            Ok(again)
                if (again.bits, again.bytes) == (bits, code.len())
                    && code.get(16..20).is_none_or(|last| last == again.fifth_word) =>
            {
                step
            }
            Ok(_) => Outcome::Unknown,
            Err(refusal) => Outcome::Refused(refusal.reason),
        }
    }
}

impl Decoded {
    /// If it is a branch: which operand is its target, and how many bytes that lies after the instruction's end.
    pub fn branch(&self) -> Option<(usize, i64)> {
        let last = self.instruction.operands.len().checked_sub(1)?;
        match (self.form.signature().slots().get(last)?.class, self.instruction.operands[last].value) {
            (Class::Immediate { syntax: Syntax::Branch, .. }, Value::Int(words)) => {
                Some((last, 4 * i64::from(words as i16)))
            }
            _ => None,
        }
    }
}

struct Reader<'c> {
    isa: Isa,
    bits: u128,
    code: &'c [u8],
    format: &'static Format,
    names_halves: bool,
    literal_uses: u8,
    /// The words of an image's list of addresses.
    added_words: u8,
}

impl Reader<'_> {
    #[inline]
    fn read(&mut self, format: &'static Format, decoded: &mut Decoded) -> Option<()> {
        let words = u128::MAX >> (128 - 32 * u32::from(format.words));
        let rest = self.bits & words & !(format.mask | format.opcode.mask());
        let form = format.forms(self.isa, self.bits).find(|form| {
            let signature = form.signature();
            rest & !signature.free == signature.fixed && signature.halves != Some(!self.names_halves)
        })?;
        (decoded.instruction.mnemonic, decoded.form, decoded.literal) = (form.mnemonic, form, None);
        decoded.instruction.operands.clear();
        decoded.instruction.modifiers.clear();
        for setting in form.signature().settings() {
            let value = setting
                .bits
                .get(self.bits)
                .checked_sub(setting.bias)
                .filter(|&value| setting.bias == 0 || value < 2)?;
            let value = value | setting.default & setting.unstored;
            if value != setting.default || setting.always {
                let value = extended(value, setting.bits.width(), setting.signed);
                decoded.instruction.modifiers.push((setting.modifier, value as i32));
            }
        }
        for (index, slot) in form.signature().slots().iter().enumerate() {
            if let Class::Addresses(assumed) = slot.class {
                self.addresses(assumed, &mut decoded.instruction);
                continue;
            }
            let uses = self.literal_uses;
            let operand = self.operand(slot, slot.count(self.isa, &decoded.instruction))?;
            if self.literal_uses > uses {
                decoded.literal = (uses == 0).then_some(index as u8);
            }
            decoded.instruction.operands.push(operand);
        }
        Some(())
    }

    #[cold]
    fn addresses(&mut self, assumed: u8, instruction: &mut Instruction) {
        let bytes = std::array::from_fn(|index| self.code.get(index).copied().unwrap_or(0));
        self.added_words = image::read_addresses(self.isa, self.format.encoding, &bytes, assumed, instruction);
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
            Class::Literal => {
                let word = self.literal(slot.number == Number::F16);
                let code = slot.number.inline_code(word).filter(|_| slot.takes.has(Takes::CONSTANT));
                code.and_then(|code| inline_value(code, slot.number)).unwrap_or(word)
            }
            Class::Channel(channel) => {
                let (enabled, register) = export::places(channel, self.bits);
                let register = Register::new(File::Vector, register.get(self.bits) as u16, 1);
                if self.bits & enabled == 0 { Value::Off } else { Value::Register(register) }
            }
            Class::Addresses(_) => return None,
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
