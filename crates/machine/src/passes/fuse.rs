//! Folds the arithmetic of an address into the loads and stores that use it.
//!
//! A warp's addresses nearly always have a pattern, which is the sum of the patterns of a base and an index. So a sum
//! that serves only as an address need not be worked out for each lane.

use super::registers::RegisterMap;
use crate::operand::{Index, Operand, Slot};
use crate::program::{Common, Instruction, Kind, Operation, Program};

/// How many instructions after its arithmetic an address may be used.
const MAX_DISTANCE: usize = 128;
const MAX_SHIFT: u8 = 16;

/// An instruction that may be a part of an address: a scaled index, or a sum of a base and an index.
#[derive(Clone, Copy)]
struct Term {
    result: Slot,
    base: Option<Slot>,
    index: Index,
}

pub fn addresses(program: &mut Program) {
    let map = RegisterMap::new(program);
    let mut mentions = vec![0; map.registers.len()];
    for block in &mut program.blocks {
        block.for_each_operand(|operand| {
            operand.slot().and_then(|slot| map.owner(*slot)).into_iter().for_each(|register| mentions[register] += 1)
        });
    }
    for block in &mut program.blocks {
        // Backwards, so that a sum is folded before the product that it adds. The kept ones are in reverse too.
        let mut later: Vec<Instruction> = Vec::with_capacity(block.instructions.len());
        while let Some(instruction) = block.instructions.pop() {
            if Term::of(&instruction).and_then(|term| term.fold(&mut later, &map, &mut mentions)).is_none() {
                later.push(instruction);
            }
        }
        later.reverse();
        block.instructions = later;
    }
}

impl Term {
    fn of(instruction: &Instruction) -> Option<Term> {
        let Instruction { guard: None, operation: Operation::Common(common), .. } = instruction else { return None };
        let Common { kind, shift, destination, sources: [a, b, _], .. } = *common;
        let (base, slot) = match kind {
            Kind::AddWide => (Some(a), b),
            Kind::Scale | Kind::ScaleSigned | Kind::ScaleWide if shift <= MAX_SHIFT => (None, a),
            _ => return None,
        };
        let index = Index { slot, is_signed: kind == Kind::ScaleSigned, shift: shift.into() };
        Some(Term { result: destination.slot, base, index })
    }

    fn sources(self) -> impl Iterator<Item = Slot> {
        self.base.into_iter().chain([self.index.slot])
    }

    /// Folds it into all its uses, if each is in an address with room for it, and its sources keep their values so long.
    /// `mentions` counts the operands in which each register appears.
    fn fold(self, later: &mut [Instruction], map: &RegisterMap, mentions: &mut [usize]) -> Option<()> {
        let uses = mentions[map.whole(self.result)?] - 1;
        // A row remembers the shape of one width only, so half of a register cannot be a part of an address.
        let sources: Vec<usize> = self.sources().map(|source| map.whole(source)).collect::<Option<_>>()?;
        let mut users = Vec::new();
        for (place, instruction) in later.iter_mut().enumerate().rev().take(MAX_DISTANCE) {
            let mut count = 0;
            let mut overwrites = false;
            instruction.for_each_operand(|operand| {
                let writes = matches!(operand, Operand::Writes(_));
                let Some(slot) = operand.slot() else { return };
                count += usize::from(slot.overlaps(self.result));
                overwrites |= writes && self.sources().any(|source| slot.overlaps(source));
            });
            if count > 0 {
                let (base, index) = parts(&mut instruction.operation).filter(|_| count == 1)?;
                users.push((place, self.folded_base(*base, *index)?));
            }
            if users.len() == uses || overwrites {
                break;
            }
        }
        if uses == 0 || users.len() < uses {
            return None;
        }
        for (place, new_base) in users {
            let (base, index) = parts(&mut later[place].operation)?;
            *base = new_base;
            *index = Some(self.index);
        }
        sources.into_iter().for_each(|source| mentions[source] += uses - 1);
        Some(())
    }

    /// The base that an address has once this is its index. None if the address has no room for that.
    fn folded_base(self, base: Slot, index: Option<Index>) -> Option<Slot> {
        match (self.base, index) {
            (Some(own), None) if base == self.result => Some(own),
            (None, Some(Index { slot, shift: 0, .. })) if slot == self.result => Some(base),
            (None, Some(Index { slot, shift: 0, .. })) if base == self.result && slot.bits == 64 => Some(slot),
            _ => None,
        }
    }
}

/// The base and the index of a load or a store that looks for a pattern in its addresses.
fn parts(operation: &mut Operation) -> Option<(&mut Slot, &mut Option<Index>)> {
    match operation {
        Operation::Word(transfer) => Some((&mut transfer.address.base, &mut transfer.index)),
        Operation::Transfer(transfer) if transfer.has_runs() => Some((&mut transfer.address.base, &mut transfer.index)),
        _ => None,
    }
}
