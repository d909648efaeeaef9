//! Finds the virtual register that a slot is a part of.

use crate::operand::Slot;
use crate::program::{Program, VirtualRegister};

pub struct RegisterMap {
    /// For each row, its index among the program's virtual registers. Reserved rows have none.
    owners: Vec<Option<u32>>,
    pub registers: Vec<VirtualRegister>,
}

impl RegisterMap {
    pub fn new(program: &Program) -> RegisterMap {
        let mut owners = vec![None; Slot::RESERVED as usize];
        for (index, register) in (0..).zip(&program.virtual_registers) {
            owners.extend(std::iter::repeat_n(Some(index), register.slot.rows() as usize));
        }
        RegisterMap { owners, registers: program.virtual_registers.clone() }
    }

    pub fn owner(&self, slot: Slot) -> Option<usize> {
        self.owners[slot.row as usize].map(|index| index as usize)
    }

    /// As `owner`, if the slot is all of its register.
    pub fn whole(&self, slot: Slot) -> Option<usize> {
        let is_whole = |own: Slot| own.row == slot.row && own.rows() == slot.rows();
        self.owner(slot).filter(|index| is_whole(self.registers[*index].slot))
    }
}
