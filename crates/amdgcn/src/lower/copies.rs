//! Moves between registers, two at a time where the processor can.

use warpsmith_amdgpu::isa::{File, Register, Special, Value};

use super::Lowerer;
use crate::code::{Item, ItemKind};

fn file(value: Value) -> Option<File> {
    if let Value::Register(register) = value { Some(register.file) } else { None }
}

/// The operand of 64 bits that has these halves.
fn joined(low: Value, high: Value) -> Option<Value> {
    match (low, high) {
        (Value::Register(low), Value::Register(high))
            if low.first % 2 == 0 && high == Register::new(low.file, low.first + 1, 1) =>
        {
            Some(Value::Register(Register { count: 2, ..low }))
        }
        (Value::Int(low @ -16..=64), Value::Int(high)) if high == low >> 32 => Some(Value::Int(low)),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub fn copy(&mut self, to: Value, from: Value) {
        let is_wide = matches!(to, Value::Special(Special::Vcc) | Value::Register(Register { count: 2, .. }));
        let name = match (file(to), file(from)) {
            _ if to == from => return,
            (Some(File::Accumulator), Some(File::Accumulator)) => "v_accvgpr_mov_b32",
            (Some(File::Accumulator), _) => "v_accvgpr_write_b32",
            (Some(File::Vector), Some(File::Accumulator)) => "v_accvgpr_read_b32",
            (Some(File::Vector), _) => "v_mov_b32",
            _ if is_wide => "s_mov_b64",
            _ => "s_mov_b32",
        };
        let wider = match name {
            "s_mov_b32" => Some("s_mov_b64"),
            "v_mov_b32" if self.processor.is_cdna3() => Some("v_mov_b64"),
            _ => None,
        };
        if let (Some(wider), Some(Item { kind: ItemKind::Instruction(last), .. })) = (wider, self.items.last())
            && last.mnemonic.name() == name
            && last.modifiers.is_empty()
            && last.operands[0].value != from
            && let (Some(to), Some(from)) = (joined(last.operands[0].value, to), joined(last.operands[1].value, from))
        {
            self.items.pop();
            return self.emit(wider, &[to, from]);
        }
        self.emit(name, &[to, from]);
    }
}
