//! The operands of images and exports, which have no fixed places.

use super::Writer;
use crate::isa::Reason::{self, Rule};
use crate::isa::image::{self, FIRST_ADDRESS};
use crate::isa::tables::Form;
use crate::isa::{File, Instruction, Modifier, Refusal, Register, Value, export};

impl Writer {
    #[cold]
    pub(super) fn image_operands(&mut self, form: &Form, instruction: &Instruction) -> Result<(), Refusal> {
        let signature = form.signature();
        let operands = &instruction.operands;
        let added = operands.len().checked_sub(signature.slots().len());
        let added = added.ok_or(Reason::OperandCount(signature.slots().len() as u8))?;
        let at = |index: usize, reason| Refusal { operand: Some(index as u8), reason };
        let addresses = FIRST_ADDRESS..=FIRST_ADDRESS + added;
        for (index, operand) in operands.iter().enumerate().filter(|(index, _)| !addresses.contains(index)) {
            let slot = &signature.slots()[signature.slot_of(index, operands.len())];
            self.operand(slot, operand, instruction).map_err(|reason| at(index, reason))?;
        }
        if let Value::Register(Register { first, count: 2.., .. }) = operands[0].value
            && self.isa.set.has_unified_registers()
            && first % 2 == 1
        {
            return Err(at(0, Reason::Alignment(2)));
        }
        let mut bytes = [0; 20];
        self.added_words =
            image::write_addresses(self.isa, form.format().encoding, &operands[addresses], instruction, &mut bytes)
                .map_err(|(index, reason)| at(FIRST_ADDRESS + index, reason))?;
        let [first @ .., a, b, c, d] = bytes;
        self.bits |= u128::from_le_bytes(first);
        self.fifth_word = [a, b, c, d];
        Ok(())
    }

    pub(super) fn channel(&mut self, channel: u8, value: Value, instruction: &Instruction) -> Result<(), Reason> {
        let is_compressed = instruction.modifier(Modifier::Compr) == Some(1);
        let (enabled, place) = export::places(channel, if is_compressed { export::COMPRESSED } else { 0 });
        let register = match value {
            Value::Off => return Ok(()),
            Value::Register(Register { file: File::Vector, first: first @ ..256, count: 1, half: None }) => first,
            _ => return Err(Rule("this operand must be a vector register or `off`")),
        };
        let agrees = self.put(enabled | place.mask(), enabled | place.spread(register.into()));
        agrees.then_some(()).ok_or(Rule("with `compr`, each pair of channels is in one register"))
    }
}
