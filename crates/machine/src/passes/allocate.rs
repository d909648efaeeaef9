//! Gives each virtual register its rows.
//!
//! Most registers die within the basic block that sets them. Those share a few rows, which keeps a warp in the
//! first-level cache, and writing one need not spare the inactive lanes. Every other register has rows of its own.

use super::registers::RegisterMap;
use crate::operand::{Operand, Slot};
use crate::program::{BasicBlock, Program, VirtualRegister};
use crate::row::ALL;

/// Where a register is mentioned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Unseen,
    /// Only in one block, up to this instruction, and never read before it is set there.
    InBlock {
        block: usize,
        last: usize,
    },
    Lasting,
}

pub fn rows(program: &mut Program) {
    let map = RegisterMap::new(program);
    let mut allocator = Allocator {
        lives: lives(program, &map),
        homes: vec![None; map.registers.len()],
        is_saved: vec![false; map.registers.len()],
        map,
        rows: Slot::RESERVED,
        free: Default::default(),
        saved: Vec::new(),
    };
    for function in 0..program.functions.len() {
        let blocks = program.blocks_of(function);
        program.blocks[blocks].iter_mut().for_each(|block| allocator.block(block));
        program.functions[function].rows = std::mem::take(&mut allocator.saved);
    }
    // A preset that nothing reads has no rows.
    program.presets.retain_mut(|(row, _)| allocator.placed(Slot::at(*row)).map(|placed| *row = placed).is_some());
    program.registers.rows = allocator.rows;
    program.virtual_registers = Vec::new();
}

fn lives(program: &mut Program, map: &RegisterMap) -> Vec<Life> {
    let mut lives = vec![Life::Unseen; map.registers.len()];
    let mut is_set = vec![false; program.registers.rows as usize];
    for (block, BasicBlock { instructions, exit, .. }) in program.blocks.iter_mut().enumerate() {
        for (index, instruction) in instructions.iter_mut().enumerate() {
            let is_guarded = instruction.guard.is_some();
            instruction.for_each_operand(|operand| {
                let overwrites = matches!(operand, Operand::Writes(_)) && !is_guarded;
                let Some(slot) = operand.slot() else { return };
                let Some(register) = map.owner(*slot) else { return };
                let rows = &mut is_set[slot.row as usize..][..slot.rows() as usize];
                if overwrites {
                    rows.fill(true);
                }
                let is_defined = map.registers[register].is_scratch || rows.iter().all(|is_set| *is_set);
                lives[register] = match lives[register] {
                    Life::Unseen if is_defined => Life::InBlock { block, last: index },
                    Life::InBlock { block: own, .. } if own == block && is_defined => {
                        Life::InBlock { block, last: index }
                    }
                    _ => Life::Lasting,
                };
            });
        }
        // Other lanes may run before these take their exit.
        exit.for_each_operand(|operand| {
            if let Some(register) = operand.slot().and_then(|slot| map.owner(*slot)) {
                lives[register] = Life::Lasting;
            }
        });
    }
    lives
}

struct Allocator {
    map: RegisterMap,
    lives: Vec<Life>,
    /// The first row of each register that has been mentioned.
    homes: Vec<Option<u32>>,
    rows: u32,
    /// For values of one, two and four words. The last was given back last, and is likeliest to be in the cache.
    free: [Vec<u32>; 3],
    /// The lasting rows that the function at hand writes, which a recursive call has to save.
    saved: Vec<u32>,
    is_saved: Vec<bool>,
}

impl Allocator {
    fn block(&mut self, block: &mut BasicBlock) {
        let mut dying = Vec::new();
        for (index, instruction) in block.instructions.iter_mut().enumerate() {
            let is_guarded = instruction.guard.is_some();
            instruction.for_each_operand(|operand| {
                let Some(register) = self.replace(operand, is_guarded) else { return };
                if matches!(self.lives[register], Life::InBlock { last, .. } if last == index)
                    && !dying.contains(&register)
                {
                    dying.push(register);
                }
            });
            // Only now, since an instruction may write one result before it has read all its sources.
            for register in dying.drain(..) {
                self.free[size_class(self.map.registers[register].slot)].extend(self.homes[register]);
            }
        }
        block.exit.for_each_operand(|operand| _ = self.replace(operand, false));
    }

    /// Moves an operand to its register's rows, and gives that register.
    fn replace(&mut self, mut operand: Operand<'_>, is_guarded: bool) -> Option<usize> {
        let register = match &operand {
            Operand::Reads(slot) => self.map.owner(**slot)?,
            Operand::Writes(destination) => self.map.owner(destination.slot)?,
            Operand::Tests(_) | Operand::Sets(_) => return None,
        };
        let VirtualRegister { slot: whole, is_scratch } = self.map.registers[register];
        let is_lasting = self.lives[register] == Life::Lasting;
        let home = *self.homes[register].get_or_insert_with(|| {
            let reused = if is_lasting { None } else { self.free[size_class(whole)].pop() };
            reused.unwrap_or_else(|| {
                self.rows += whole.rows();
                self.rows - whole.rows()
            })
        });
        if let Operand::Writes(destination) = &mut operand {
            if !is_lasting && (is_scratch || !is_guarded) {
                destination.spare = ALL;
            } else if is_lasting && !std::mem::replace(&mut self.is_saved[register], true) {
                self.saved.extend(home..home + whole.rows());
            }
        }
        operand.slot().into_iter().for_each(|slot| slot.row = slot.row - whole.row + home);
        Some(register)
    }

    fn placed(&self, slot: Slot) -> Option<u32> {
        let register = self.map.owner(slot)?;
        Some(self.homes[register]? + slot.row - self.map.registers[register].slot.row)
    }
}

fn size_class(slot: Slot) -> usize {
    slot.rows().ilog2() as usize
}
