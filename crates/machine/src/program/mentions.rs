//! What each instruction reads and writes, for whoever analyses a program that can no longer be changed.

use super::{BarrierKind, BasicBlock, BlockId, Exit, Instruction};
use crate::operand::{Operand, Predicate, Slot};
use crate::row::ALL;

#[derive(Clone, Copy)]
pub enum Mention {
    Reads(Slot),
    Writes(Slot),
    Tests(Predicate),
    Sets(Predicate),
}

/// A basic block has a position for each instruction, then one for its exit, and then one for each instruction of the
/// exit's action. A guarded instruction also reads what it writes, since the other lanes keep that.
#[derive(Default)]
pub struct Mentions {
    all: Vec<Mention>,
    /// Where the mentions of each position start and end.
    positions: Vec<(u32, u32)>,
    /// Where the positions of each basic block start and end.
    blocks: Vec<(usize, usize)>,
}

impl Mentions {
    pub fn add_block(&mut self, block: &mut BasicBlock) {
        let first = self.positions.len();
        block.instructions.iter_mut().for_each(|instruction| self.add_instruction(instruction));
        let start = self.all.len();
        block.exit.for_each_operand(|operand| match operand {
            Operand::Reads(slot) => self.all.push(Mention::Reads(*slot)),
            Operand::Tests(predicate) => self.all.push(Mention::Tests(*predicate)),
            Operand::Writes(_) | Operand::Sets(_) => {}
        });
        if matches!(block.exit, Exit::Barrier { kind: BarrierKind::Count, .. }) {
            self.all.push(Mention::Tests(Predicate::VOTE));
        }
        self.end_position(start);
        if let Exit::Meet { action, .. } = &mut block.exit {
            action.iter_mut().for_each(|instruction| self.add_instruction(instruction));
        }
        self.blocks.push((first, self.positions.len()));
    }

    fn add_instruction(&mut self, instruction: &mut Instruction) {
        let start = self.all.len();
        let is_guarded = instruction.guard.is_some();
        instruction.for_each_operand(|operand| match operand {
            Operand::Reads(slot) => self.all.push(Mention::Reads(*slot)),
            Operand::Tests(predicate) => self.all.push(Mention::Tests(*predicate)),
            Operand::Writes(destination) => {
                self.all.extend((is_guarded && destination.spare != ALL).then_some(Mention::Reads(destination.slot)));
                self.all.push(Mention::Writes(destination.slot));
            }
            Operand::Sets(predicate) => {
                self.all.extend(is_guarded.then_some(Mention::Tests(*predicate)));
                self.all.push(Mention::Sets(*predicate));
            }
        });
        self.end_position(start);
    }

    fn end_position(&mut self, start: usize) {
        self.positions.push((start as u32, self.all.len() as u32));
    }

    pub fn all(&self) -> &[Mention] {
        &self.all
    }

    /// How many positions the whole program has.
    pub fn positions(&self) -> usize {
        self.positions.len()
    }

    pub fn at(&self, block: BlockId, position: usize) -> &[Mention] {
        let (start, end) = self.positions[self.blocks[block as usize].0 + position];
        &self.all[start as usize..end as usize]
    }

    pub fn of_block(&self, block: BlockId) -> impl Iterator<Item = &[Mention]> {
        let (first, end) = self.blocks[block as usize];
        (0..end - first).map(move |position| self.at(block, position))
    }
}
