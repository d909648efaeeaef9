//! The one place where the indices of a program's registers are checked. The executor's hot loops rely on it.
//!
//! A program is valid if:
//!
//! - it has the reserved rows and predicates;
//! - every slot that an instruction or an exit reads or writes has at least one row, and lies within the program's;
//! - every predicate that one tests or sets is among the program's.

use std::ops::Deref;

use warpsmith_base::{Diagnostic, Result};

use super::{Mentions, Program};
use crate::operand::{Destination, Operand, Predicate, RegisterCounts, Slot};

/// A valid program. It cannot be changed, and [`Verified::new`] alone makes one.
pub struct Verified(Program, Mentions);

impl Verified {
    pub fn new(mut program: Program) -> Result<Verified> {
        let RegisterCounts { rows, predicates } = program.registers;
        let fault = || Diagnostic::new("internal error: the machine decoded an operand outside its register file");
        if rows < Slot::RESERVED || predicates < Predicate::RESERVED {
            return Err(fault());
        }
        let is_valid = |operand: Operand<'_>| match operand {
            Operand::Reads(slot) | Operand::Writes(Destination { slot, .. }) => {
                slot.row < rows && (1..=rows - slot.row).contains(&slot.rows())
            }
            Operand::Tests(predicate) | Operand::Sets(predicate) => predicate.index < predicates,
        };
        let mut mentions = Mentions::default();
        for block in &mut program.blocks {
            mentions.add_block(block);
            let mut all_are_valid = true;
            block.for_each_operand(|operand| all_are_valid &= is_valid(operand));
            if !all_are_valid {
                return Err(fault().or_at(block.first_origin().span));
            }
        }
        Ok(Verified(program, mentions))
    }

    pub fn mentions(&self) -> &Mentions {
        &self.1
    }
}

impl Deref for Verified {
    type Target = Program;

    #[inline(always)]
    fn deref(&self) -> &Program {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_device::Origin;

    use super::*;
    use crate::program::{BasicBlock, Exit, Instruction, Kind, Operation};

    const COUNTS: RegisterCounts = RegisterCounts { rows: 20, predicates: 5 };

    fn is_valid(guard: Option<Predicate>, operation: Operation, exit: Exit) -> bool {
        let instructions = vec![Instruction { guard, ..Instruction::new(operation, Origin::default()) }];
        let blocks = vec![BasicBlock { instructions, exit, ..BasicBlock::default() }];
        Verified::new(Program { blocks, registers: COUNTS, ..Program::default() }).is_ok()
    }

    #[test]
    fn every_operand_has_to_be_in_the_register_file() {
        let copies = |to: Slot, from: Slot| is_valid(None, Kind::CopyWide.of(to.into(), [from]), Exit::End);
        let [last, straddling, beyond, wrapping] = [18, 19, 20, u32::MAX].map(|row| Slot { row, bits: 64 });
        assert!(copies(last, last));
        for faulty in [straddling, beyond, wrapping, last.with_bits(0)] {
            assert!(!copies(faulty, last) && !copies(last, faulty));
        }
        for (index, wanted) in [(4, true), (5, false)] {
            let flag = Predicate::at(index);
            assert_eq!(is_valid(Some(flag), Operation::Poll, Exit::End), wanted);
            assert_eq!(is_valid(None, Kind::Equal.comparing(flag, [last; 2]), Exit::End), wanted);
            assert_eq!(
                is_valid(None, Operation::Poll, Exit::Branch { condition: flag, taken: 0, otherwise: 0 }),
                wanted
            );
        }
    }
}
