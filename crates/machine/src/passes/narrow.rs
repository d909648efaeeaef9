//! Recognises atomics on part of a word. PTX has none, so compilers and people round the address down and work on the
//! whole word. Only the part has to be in bounds, and only the part can race.
//!
//! Only the low word of an address matters here, so the pass follows single rows.

use rustc_hash::FxHashMap;

use crate::arithmetic::combine::Combine;
use crate::operand::{Operand, Part, Slot};
use crate::program::{Common, Instruction, Kind, Operation, Preset, Program};

/// How many instructions are followed back from an address.
const MAX_DEPTH: usize = 8;

/// How a row is written.
#[derive(Clone, Copy)]
enum Definition {
    Never,
    /// Once, by an `and` that rounds an address to a word, or that picks the offset of a part of this size in it.
    Rounding {
        size: u64,
    },
    /// Once, by adding, subtracting or converting these.
    From([Slot; 2]),
    Otherwise,
}

pub fn atomics(program: &mut Program) {
    let instructions = program.blocks.iter().flat_map(|block| &block.instructions);
    let words: Vec<Slot> = instructions.filter_map(|instruction| bitwise_atomic(&instruction.operation)).collect();
    if words.is_empty() {
        return;
    }
    let definitions = definitions(program);
    // By the row of each `and`'s result, the register that keeps the address as it was.
    let mut unrounded = FxHashMap::default();
    // By the row of the word's address.
    let mut parts = FxHashMap::default();
    for word in words {
        if let Some((rounded, size)) = rounding(&definitions, word, MAX_DEPTH) {
            let address = *unrounded.entry(rounded.row).or_insert_with(|| program.new_register(32, false));
            parts.insert(word.row, Part { address, size });
        }
    }
    for block in program.blocks.iter_mut().filter(|_| !parts.is_empty()) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            let Instruction { guard, operation, origin, .. } = &mut instruction;
            if let Operation::Common(common) = operation
                && let Some(&kept) = unrounded.get(&common.destination.slot.row)
            {
                let keep = Kind::Copy.of(kept.into(), [common.sources[0]]);
                block.instructions.push(Instruction { guard: *guard, ..Instruction::new(keep, *origin) });
            }
            // A load of the same word makes the first guess for a compare-and-swap.
            let load = operation.transfer().filter(|(_, stores)| !stores).map(|(address, _)| address.base);
            if let Some(&part) = bitwise_atomic(operation).or(load).and_then(|base| parts.get(&base.row)) {
                operation.wrap(|access| Operation::Narrowed { access, part });
            }
            block.instructions.push(instruction);
        }
    }
}

/// The base of an atomic that can leave the rest of a word as it is.
fn bitwise_atomic(operation: &Operation) -> Option<Slot> {
    let Operation::Atomic(atomic) = operation else { return None };
    matches!(atomic.combine, Combine::CompareAndSwap | Combine::And | Combine::Or | Combine::Xor)
        .then_some(atomic.address.base)
}

fn definitions(program: &mut Program) -> Vec<Definition> {
    let presets: FxHashMap<u32, Preset> = program.presets.iter().copied().collect();
    let mut definitions = vec![Definition::Never; program.registers.rows as usize];
    definitions[..Slot::RESERVED as usize].fill(Definition::Otherwise);
    let mut note = |operand: Operand<'_>, definition| {
        if let Operand::Writes(destination) = operand {
            let known = &mut definitions[destination.slot.row as usize];
            *known = if matches!(known, Definition::Never) { definition } else { Definition::Otherwise };
        }
    };
    for block in &mut program.blocks {
        for instruction in &mut block.instructions {
            let definition = definition(&instruction.operation, &presets);
            instruction.for_each_operand(|operand| note(operand, definition));
        }
        block.exit.for_each_operand(|operand| note(operand, Definition::Otherwise));
    }
    definitions
}

fn definition(operation: &Operation, presets: &FxHashMap<u32, Preset>) -> Definition {
    use Kind::*;
    match *operation {
        Operation::Common(Common { kind: And, sources: [_, mask, _], .. }) => match presets.get(&mask.row) {
            Some(Preset::Constant(3 | 0xffff_fffc)) => Definition::Rounding { size: 1 },
            Some(Preset::Constant(2 | 0xffff_fffd)) => Definition::Rounding { size: 2 },
            _ => Definition::Otherwise,
        },
        Operation::Common(Common {
            kind: Copy | CopyWide | Add | AddWide | Subtract | SubtractWide | Scale | ScaleSigned,
            shift: 0,
            sources: [a, b, _],
            ..
        }) => Definition::From([a, b]),
        Operation::Lanewise(ref lanewise) if lanewise.keeps_low_bits => Definition::From(lanewise.operands.sources()),
        _ => Definition::Otherwise,
    }
}

/// Finds `address & -4` or `address - (address & 3)`, and the same with 2 for half a word. Gives the result of that
/// `and`, and the size of the part.
fn rounding(definitions: &[Definition], slot: Slot, depth: usize) -> Option<(Slot, u64)> {
    match definitions[slot.row as usize] {
        Definition::Rounding { size } => Some((slot, size)),
        Definition::From(sources) if depth > 0 => {
            sources.into_iter().find_map(|source| rounding(definitions, source, depth - 1))
        }
        _ => None,
    }
}
