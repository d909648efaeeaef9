//! From typed instructions to text, as llvm-mc spells it.

use super::tables::{Class, Slot, Syntax, Takes};
use super::{Decoded, Half, Isa, Operand, Register, Value, spelling};
use crate::text::Text;

impl Decoded {
    /// Appends the instruction. `symbolic` names an operand, and gives the text that stands for its number.
    pub fn print(&self, isa: Isa, symbolic: Option<(usize, &str)>, out: &mut String) {
        let signature = self.form.signature();
        out.push_str(self.instruction.mnemonic.name());
        let count = self.instruction.operands.len();
        let listed = signature.listed(count);
        for (index, operand) in self.instruction.operands.iter().enumerate() {
            let slot = &signature.slots()[signature.slot_of(index, count)];
            let is_optional = matches!(slot.class, Class::Immediate { syntax: Syntax::Optional, .. });
            if is_optional && operand.value == Value::Int(0) {
                continue;
            }
            out.push_str(if index == 0 || slot.class == Class::Channel(0) { " " } else { ", " });
            if index == listed.start && !listed.is_empty() {
                out.push('[');
            }
            match symbolic {
                Some((position, text)) if position == index => out.push_str(text),
                _ => print_operand(isa, slot, operand, out),
            }
            if index + 1 == listed.end {
                out.push(']');
            }
        }
        // The modifiers were read in the order of the settings.
        let mut settings = signature.settings().iter();
        for &(modifier, value) in &self.instruction.modifiers {
            if let Some(setting) = settings.find(|setting| setting.modifier == modifier) {
                out.push(' ');
                spelling::print_modifier(isa, setting, value, &self.instruction, out);
            }
        }
    }
}

#[inline]
fn print_operand(isa: Isa, slot: &Slot, operand: &Operand, out: &mut String) {
    // A minus sign before a number would be read as part of it.
    let is_number = matches!(operand.value, Value::Int(_) | Value::Float(_));
    let (before, after) = match (operand.neg, operand.abs, operand.sext) {
        (false, false, false) => return print_value(isa, slot, operand, out),
        (_, _, true) => ("sext(", ")"),
        (true, true, _) => ("-|", "|"),
        (false, true, _) => ("|", "|"),
        (true, false, _) if is_number => ("neg(", ")"),
        (true, false, _) => ("-", ""),
    };
    out.push_str(before);
    print_value(isa, slot, operand, out);
    out.push_str(after);
}

#[inline]
fn print_value(isa: Isa, slot: &Slot, operand: &Operand, out: &mut String) {
    match (operand.value, slot.class) {
        (Value::Register(register), _) => print_register(register, out),
        (Value::Special(special), _) => out.push_str(special.name()),
        (Value::Off, _) => out.push_str("off"),
        (Value::Int(int), Class::Immediate { syntax, .. }) => spelling::print_immediate(isa, syntax, int, out),
        (Value::Int(int), _) if operand.literal => _ = out.add("lit(").hex(int).add(")"),
        (Value::Int(int), Class::Code { .. }) if int <= 64 => _ = out.decimal(int),
        (Value::Int(int), Class::Literal) if int <= 64 && slot.takes.has(Takes::CONSTANT) => _ = out.decimal(int),
        (Value::Int(int), _) => _ = out.hex(int),
        (Value::Float(float), _) => match slot.number.float_name(float) {
            Some(name) => out.push_str(name),
            None => out.push_str(&format!("{float:?}")),
        },
        (Value::Pending(number), _) => _ = out.add(".Lpending").decimal(number),
    }
}

#[inline]
fn print_register(Register { file, first, count, half }: Register, out: &mut String) {
    out.push_str(file.prefix());
    if count == 1 {
        out.decimal(first);
    } else {
        out.add("[").decimal(first).add(":").decimal(first + u16::from(count) - 1).add("]");
    }
    match half {
        Some(Half::Low) => out.push_str(".l"),
        Some(Half::High) => out.push_str(".h"),
        None => {}
    }
}
