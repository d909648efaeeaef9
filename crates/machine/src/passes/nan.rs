//! Finds the floats whose bits never show.
//!
//! A GPU makes only one NaN, and replacing the host's with it is a third of an addition. A value that only reaches float
//! arithmetic and comparisons can stay as it is, since those treat all NaNs alike.

use super::registers::RegisterMap;
use crate::operand::Operand;
use crate::program::{Common, Kind, Operation, Program};

pub fn payloads(program: &mut Program) {
    let map = RegisterMap::new(program);
    let mut shows_bits = vec![false; map.registers.len()];
    let mut note = |operand: Operand<'_>| {
        if let Operand::Reads(slot) = operand
            && let Some(register) = map.owner(*slot)
        {
            shows_bits[register] = true;
        }
    };
    for block in &mut program.blocks {
        for instruction in &mut block.instructions {
            if on_floats(&mut instruction.operation).is_none() {
                instruction.for_each_operand(&mut note);
            }
        }
        block.exit.for_each_operand(&mut note);
    }
    for instruction in program.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if let Some(common) = on_floats(&mut instruction.operation) {
            common.allows_any_nan = map.owner(common.destination.slot).is_some_and(|register| !shows_bits[register]);
        }
    }
}

fn on_floats(operation: &mut Operation) -> Option<&mut Common> {
    use Kind::*;
    let Operation::Common(common) = operation else { return None };
    matches!(common.kind, AddFloat | SubtractFloat | MultiplyFloat | MultiplyAddFloat | LessFloat | AtMostFloat)
        .then_some(common)
}
