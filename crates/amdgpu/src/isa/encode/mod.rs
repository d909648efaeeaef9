//! From typed instructions to bits.

mod graphics;

use warpsmith_amdgpu_spec::{Encoding, Mark};

use super::Reason::{self, Rule};
use super::number::{LITERAL, Number};
use super::tables::{Class, Form, Setting, Slot, Syntax, Takes, Width};
use super::{
    File, Half, Instruction, Isa, Modifier, Operand, Refusal, Register, Special, Value, image, rules, spelling,
};

/// An instruction's bits, with any literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    pub bits: u128,
    /// Only an image instruction of gfx10 can have one.
    pub fifth_word: [u8; 4],
    pub bytes: usize,
    /// The number of a `Value::Pending`, and where it goes.
    pub hole: Option<(u32, Hole)>,
}

impl Encoded {
    /// The instruction is the first `bytes` of these.
    #[inline]
    pub fn padded(&self) -> [u8; 20] {
        let mut bytes = [0; 20];
        bytes[..16].copy_from_slice(&self.bits.to_le_bytes());
        bytes[16..].copy_from_slice(&self.fifth_word);
        bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hole {
    /// The last word.
    Literal,
    /// The first 16 bits: the distance in words from the end of the instruction.
    Branch,
}

/// Encodes `instruction` in the shortest form that can hold it.
pub fn encode(isa: Isa, instruction: &Instruction) -> Result<Encoded, Refusal> {
    shortest(isa, instruction, Writer::finish)
}

/// As `encode`, and gives the form too.
pub(super) fn with_form(isa: Isa, instruction: &Instruction) -> Result<(Encoded, &'static Form), Refusal> {
    shortest(isa, instruction, |writer, form| (writer.finish(form), form))
}

/// The form in which `instruction` is encoded, alone or as half of a pair.
pub(super) fn form_of(isa: Isa, instruction: &Instruction) -> Result<&'static Form, Refusal> {
    match instruction.mnemonic.forms(isa).find(|form| form.is_half_of_pair()) {
        Some(form) => Writer::new(isa).write(form, instruction).map(|()| form),
        None => shortest(isa, instruction, |_, form| form),
    }
}

#[inline]
fn shortest<T>(
    isa: Isa,
    instruction: &Instruction,
    finish: impl FnOnce(Writer, &'static Form) -> T,
) -> Result<T, Refusal> {
    let mut best = Refusal::from(Reason::NotOnProcessor);
    for form in instruction.mnemonic.forms(isa) {
        if form.is_half_of_pair() {
            return Err(Rule("a dual-issue instruction needs `::` and a second one").into());
        }
        let mut writer = Writer::new(isa);
        match writer.write(form, instruction).and_then(|()| Ok(rules::check(isa, form, instruction, &writer.reads)?)) {
            Ok(()) => return Ok(finish(writer, form)),
            Err(refusal) if refusal.progress() >= best.progress() => best = refusal,
            Err(_) => {}
        }
    }
    Err(best)
}

/// Encodes two instructions that are issued together: `x :: y`.
pub fn encode_pair(isa: Isa, x: &Instruction, y: &Instruction) -> Result<Encoded, Refusal> {
    let half = |instruction: &Instruction, encoding: Encoding| {
        let form = instruction.mnemonic.forms(isa).find(|form| form.format().encoding == encoding);
        form.ok_or(Rule("these two instructions cannot be issued together, in this order and wave size"))
    };
    let x_form = half(x, Encoding::VopdX)?;
    let y_form = half(y, Encoding::VopdY)?;
    let mut writer = Writer::new(isa);
    writer.write(x_form, x)?;
    let after_x = |operand: u8| operand + x.operands.len() as u8;
    writer.write(y_form, y).map_err(|refusal| Refusal { operand: refusal.operand.map(after_x), ..refusal })?;
    rules::check_pair(isa, [x, y], &writer.reads)?;
    Ok(writer.finish(x_form))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Literal {
    Known(u32),
    Pending(u32),
}

struct Writer {
    isa: Isa,
    bits: u128,
    /// The bits that have been given a value. Some are shared, and then all who share them must agree.
    written: u128,
    literal: Option<Literal>,
    branch: Option<u32>,
    /// What an image's list of addresses adds.
    added_words: u8,
    fifth_word: [u8; 4],
    reads: rules::Reads,
}

impl Writer {
    #[inline]
    fn new(isa: Isa) -> Writer {
        Writer {
            isa,
            bits: 0,
            written: 0,
            literal: None,
            branch: None,
            added_words: 0,
            fifth_word: [0; 4],
            reads: rules::Reads::default(),
        }
    }

    fn write(&mut self, form: &Form, instruction: &Instruction) -> Result<(), Refusal> {
        let signature = form.signature();
        let given = instruction.modifiers.iter().fold(0, |given, (modifier, _)| given | modifier.bit());
        let first_of = |mask: u64| Modifier::ALL[mask.trailing_zeros() as usize];
        if given & !signature.takes != 0 {
            return Err(Reason::UnknownModifier(first_of(given & !signature.takes)).into());
        }
        self.bits |= signature.start | form.opcode_bits();
        if signature.has_addresses() {
            self.image_operands(form, instruction)?;
        } else {
            self.operands(signature.slots(), instruction)?;
        }
        if signature.needs & !given != 0 {
            return Err(Reason::MissingModifier(first_of(signature.needs & !given)).into());
        }
        for setting in signature.settings().iter().filter(|setting| given & setting.modifier.bit() != 0) {
            let value = instruction.modifier(setting.modifier).unwrap_or(0);
            let locked = setting.mask & !signature.free;
            if !self.setting(setting, value) || (self.bits ^ signature.fixed) & locked != 0 {
                return Err(Reason::ModifierValue(setting.modifier).into());
            }
        }
        Ok(())
    }

    #[inline]
    fn finish(self, form: &Form) -> Encoded {
        let bytes = 4 * usize::from(form.format().words + self.added_words);
        let fifth_word = self.fifth_word;
        let (word, hole) = match self.literal {
            None => {
                return Encoded {
                    bits: self.bits,
                    fifth_word,
                    bytes,
                    hole: self.branch.map(|number| (number, Hole::Branch)),
                };
            }
            Some(Literal::Known(word)) => (word, None),
            Some(Literal::Pending(number)) => (0, Some((number, Hole::Literal))),
        };
        Encoded { bits: self.bits | u128::from(word) << (8 * bytes), fifth_word, bytes: bytes + 4, hole }
    }

    /// Sets the bits under `mask`, and tells whether that agrees with what was written there before.
    #[inline]
    fn put(&mut self, mask: u128, bits: u128) -> bool {
        let agrees = (self.bits ^ bits) & mask & self.written == 0;
        self.bits = self.bits & !mask | bits;
        self.written |= mask;
        agrees
    }

    fn setting(&mut self, setting: &Setting, value: i32) -> bool {
        let bits = setting.bits;
        let width = setting.bits.width() - setting.bias;
        // People write three elements of `op_sel_hi` for instructions with two sources.
        let value = if setting.modifier == Modifier::OpSelHi && width == 2 { value & !4 } else { value };
        let stored = bits.spread((value as u32).wrapping_add(setting.bias));
        // An element of a list that is not stored can only be what it is by default.
        let unstored = value as u32 & setting.unstored & !setting.default;
        fits(value.into(), width, setting.signed)
            && unstored == 0
            && spelling::is_valid(self.isa, setting.modifier, value as u32)
            && self.put(setting.mask, stored)
    }

    fn operands(&mut self, slots: &[Slot], instruction: &Instruction) -> Result<(), Refusal> {
        let operands = &instruction.operands;
        // `vcc` may be left out where it is implied, and so may a last number that is usually zero.
        let is_short = operands.len() < slots.len();
        let mut wanted = slots.len();
        if is_short {
            wanted -= slots.iter().filter(|slot| slot.class == Class::Vcc).count();
            wanted -= usize::from(slots.last().is_some_and(is_optional));
        }
        if operands.len() != wanted {
            return Err(Reason::OperandCount(slots.len() as u8).into());
        }
        if slots.last().is_some_and(|last| last.class == Class::Vcc) {
            self.reads.scalar(Special::VCC_CODE, self.isa.mask_width());
        }
        let written = slots.iter().filter(|slot| !(is_short && slot.class == Class::Vcc));
        for (index, (slot, operand)) in written.zip(operands).enumerate() {
            self.operand(slot, operand, instruction)
                .map_err(|reason| Refusal { operand: Some(index as u8), reason })?;
        }
        Ok(())
    }

    #[inline]
    fn operand(&mut self, slot: &Slot, operand: &Operand, instruction: &Instruction) -> Result<(), Reason> {
        if operand.neg | operand.abs | operand.sext {
            // The short encodings have no such bits, but a constant can be changed instead.
            if let (Some(value), None) = (with_sign_applied(operand, slot.number), slot.mark(Mark::Neg)) {
                return self.operand(slot, &Operand { literal: operand.literal, ..value.into() }, instruction);
            }
            self.marks(slot, operand)?;
        }
        match (slot.class, operand.value) {
            (Class::Code { shift, flip }, _) => {
                let code = self.code(slot, operand, slot.count(self.isa, instruction))?;
                self.field(slot, code ^ u32::from(flip), shift)
            }
            (Class::CompareResult, _) => match self.code(slot, operand, slot.count(self.isa, instruction))? {
                Special::VCC_CODE => Ok(()),
                code => self.field(slot, code ^ 128, 0),
            },
            (Class::Immediate { syntax, signed }, value) => self.immediate(slot, syntax, signed, value),
            // Unlike a source's, this literal keeps the sign of a negative 16-bit number.
            (Class::Literal, Value::Int(_)) if slot.number == Number::F16 => self.literal(Number::I16, operand.value),
            (Class::Literal, value) => self.literal(slot.number, value),
            (Class::Vcc, Value::Special(vcc)) if vcc == self.isa.vcc() => Ok(()),
            (Class::Vcc, _) if self.isa.wave64 => Err(Rule("this operand must be `vcc`")),
            (Class::Vcc, _) => Err(Rule("this operand must be `vcc_lo` in wave32")),
            (Class::Channel(channel), value) => self.channel(channel, value, instruction),
            (Class::Addresses(_), _) => Err(Rule("this operand must be an address")),
            (Class::Off, Value::Off) => Ok(()),
            (Class::Off, _) => Err(Rule("this operand must be `off`, given the other operands and the modifiers")),
        }
    }

    fn marks(&mut self, slot: &Slot, operand: &Operand) -> Result<(), Reason> {
        let marks = [
            (operand.neg, Mark::Neg, "this operand cannot be negated"),
            (operand.abs, Mark::Abs, "this operand cannot be made absolute"),
            (operand.sext, Mark::Sext, "this operand cannot be sign-extended"),
        ];
        for (_, mark, refusal) in marks.into_iter().filter(|mark| mark.0) {
            let bit = slot.mark(mark).ok_or(Rule(refusal))?;
            self.put(bit, bit);
        }
        Ok(())
    }

    #[inline]
    fn field(&mut self, slot: &Slot, value: u32, shift: u8) -> Result<(), Reason> {
        if value & ((1 << shift) - 1) != 0 || value >> shift >> slot.bits.width() != 0 {
            return Err(Rule("this register cannot stand here"));
        }
        let agrees = self.put(slot.mask, slot.bits.spread(value >> shift));
        agrees.then_some(()).ok_or(Rule("of the two results, one must be in an even register and one in an odd"))
    }

    fn immediate(&mut self, slot: &Slot, syntax: Syntax, signed: bool, value: Value) -> Result<(), Reason> {
        let width = if syntax == Syntax::IndexMode { 4 } else { slot.bits.width() };
        match value {
            Value::Pending(number) if syntax == Syntax::Branch => self.branch = Some(number),
            Value::Int(int) if fits(int, width, signed) || width == 16 && fits(int, 16, true) => {
                self.put(slot.mask, slot.bits.spread(int as u32));
            }
            Value::Int(_) => return Err(Rule("the number is out of range")),
            Value::Pending(_) => return Err(Rule("this operand must be a number that is known here")),
            _ => return Err(Rule("this operand must be an integer")),
        }
        Ok(())
    }

    /// The 9-bit code of a register or a constant.
    #[inline]
    fn code(&mut self, slot: &Slot, operand: &Operand, count: u8) -> Result<u32, Reason> {
        match operand.value {
            Value::Register(register) => self.register(slot, register, count),
            Value::Special(special) => self.special(slot, special, count),
            Value::Off => Err(Rule("this operand cannot be `off`, given the other operands and the modifiers")),
            value => {
                let inline = slot.number.inline_code(value).filter(|_| !operand.literal);
                match (inline, slot.takes.has(Takes::CONSTANT), slot.takes.has(Takes::LITERAL)) {
                    (Some(code), true, _) => Ok(code),
                    (_, _, true) => self.literal(slot.number, value).map(|()| LITERAL),
                    (_, true, false) => Err(Rule("this operand takes only inline constants, and no literal")),
                    (_, false, false) => Err(Rule("this operand must be a register")),
                }
            }
        }
    }

    fn literal(&mut self, number: Number, value: Value) -> Result<(), Reason> {
        let literal = match value {
            Value::Pending(number) => Literal::Pending(number),
            Value::Int(_) | Value::Float(_) => {
                Literal::Known(number.literal(value).ok_or(Rule("the number does not fit in this operand"))?)
            }
            _ => return Err(Rule("this operand must be a number")),
        };
        self.reads.literal = true;
        let agrees = *self.literal.get_or_insert(literal) == literal;
        agrees.then_some(()).ok_or(Rule("an instruction can have only one literal"))
    }

    #[inline]
    fn register(&mut self, slot: &Slot, register: Register, count: u8) -> Result<u32, Reason> {
        let (kind, step, refusal) = match register.file {
            File::Vector => (Takes::VECTOR, 1 + u8::from(slot.even), "this operand cannot be a vector register"),
            File::Accumulator => {
                (Takes::ACCUMULATOR, 1 + u8::from(slot.even), "this operand cannot be an accumulation register")
            }
            _ => (Takes::SCALAR, count.next_power_of_two().min(4), "this operand cannot be a scalar register"),
        };
        let (first_code, total) = register.file.codes(self.isa.generation());
        let first = u32::from(register.first);
        if !slot.takes.has(kind) {
            return Err(Rule(refusal));
        } else if register.count != count {
            return Err(Reason::Width(count));
        } else if first + u32::from(count) > total {
            return Err(Rule("the processor has no register with this number"));
        } else if first & u32::from(step - 1) != 0 {
            return Err(Reason::Alignment(step));
        } else if kind != Takes::SCALAR {
            return self.vector(slot, register).map(|upper| first_code + first + upper);
        } else if register.half.is_some() {
            return Err(Rule("a scalar register has no halves"));
        }
        if slot.is_read {
            self.reads.scalar(first_code + first, count);
        }
        Ok(first_code + first)
    }

    /// Writes a vector register's file and half, and returns what the half adds to its code.
    #[inline]
    fn vector(&mut self, slot: &Slot, register: Register) -> Result<u32, Reason> {
        if let Some(bit) = slot.mark(Mark::Acc)
            && !self.put(bit, if register.file == File::Accumulator { bit } else { 0 })
        {
            return Err(Rule("the data and the result must be all vector or all accumulation registers"));
        }
        if slot.low && register.first >= 128 {
            return Err(Rule("this encoding reaches only v0 to v127 for a 16-bit operand"));
        }
        let Some(half) = register.half else { return Ok(0) };
        let bit = slot.mark(Mark::High).ok_or(Rule("this operand is a whole register, not a half"))?;
        if slot.low {
            return Ok(if half == Half::High { 128 } else { 0 });
        }
        self.put(bit, if half == Half::High { bit } else { 0 });
        Ok(0)
    }

    fn special(&mut self, slot: &Slot, special: Special, count: u8) -> Result<u32, Reason> {
        let code = special.code(self.isa.generation()).ok_or(Rule("the processor does not have this register"))?;
        let is_exception = match special {
            Special::Vcc => slot.takes.has(Takes::VCC),
            Special::LdsDirect => slot.takes.has(Takes::LDS_DIRECT),
            _ => false,
        };
        if !slot.takes.has(special.kind()) && !is_exception {
            return Err(Rule("this register cannot stand here"));
        } else if !special.spans(count) {
            return Err(Reason::Width(count));
        }
        if slot.is_read && !matches!(special, Special::Null | Special::LdsDirect) {
            // What has no width of its own is the same register at any width.
            self.reads.scalar(code, if code > 127 { 1 } else { count });
        }
        Ok(code)
    }
}

/// A float, or the bits in `lit(…)`, after `abs` and `neg`.
fn with_sign_applied(operand: &Operand, number: Number) -> Option<Value> {
    match operand.value {
        _ if operand.sext => None,
        Value::Float(float) => {
            let float = if operand.abs { float.abs() } else { float };
            Some(Value::Float(if operand.neg { -float } else { float }))
        }
        Value::Int(bits @ 0..) if operand.literal && matches!(number, Number::B32 | Number::F16) => {
            let sign = |is_wanted: bool| i64::from(is_wanted) << (number.width() - 1);
            Some(Value::Int(bits & !sign(operand.abs) ^ sign(operand.neg)))
        }
        _ => None,
    }
}

fn fits(value: i64, width: u32, signed: bool) -> bool {
    if signed { matches!(value >> (width - 1), 0 | -1) } else { value >> width == 0 }
}

/// `s_endpgm`'s number, and a scalar load's offset.
fn is_optional(slot: &Slot) -> bool {
    matches!(slot.class, Class::Immediate { syntax, .. } if syntax == Syntax::Optional || slot.bits.width() > 16)
}

impl Special {
    pub(super) const VCC_CODE: u32 = 106;
}

impl Isa {
    /// How many scalar registers hold a bit for each lane.
    fn mask_width(self) -> u8 {
        1 + u8::from(self.wave64)
    }

    pub(super) fn vcc(self) -> Special {
        if self.wave64 { Special::Vcc } else { Special::VccLo }
    }
}

impl Slot {
    /// How many registers it spans in `instruction`.
    #[inline]
    pub(super) fn count(&self, isa: Isa, instruction: &Instruction) -> u8 {
        match self.width {
            Width::Fixed(count) => count,
            Width::Channels { gathers } => image::data_width(instruction, gathers),
            Width::Mask => isa.mask_width(),
            // Formats 2 and 3 have 6-bit elements, format 4 has 4-bit ones, and the others bytes.
            Width::ByFormat(modifier) => match instruction.modifier(modifier) {
                Some(2 | 3) => 6,
                Some(4) => 4,
                _ => 8,
            },
        }
    }
}
