//! Drops the instructions whose results nothing needs.

use crate::mir::{Function, Inst};

const NONE: u32 = u32::MAX;

pub fn drop_unused(function: &mut Function) {
    let insts: Vec<&Inst> = function.blocks.iter().flat_map(|block| &block.insts).collect();
    // For each word, a list of what defines it: an instruction, and the next entry.
    let mut heads = vec![NONE; function.units as usize];
    let mut entries: Vec<(u32, u32)> = Vec::with_capacity(heads.len());
    let mut is_needed = vec![false; insts.len()];
    let mut pending = Vec::new();
    for (index, inst) in (0..).zip(&insts) {
        for unit in inst.defs().flat_map(|regs| function.units_of(regs)) {
            entries.push((index, std::mem::replace(&mut heads[unit], entries.len() as u32)));
        }
        if !inst.is_pure() {
            pending.push(index);
        }
    }
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut is_needed[index as usize], true) {
            continue;
        }
        let inst = insts[index as usize];
        for unit in inst.uses().flat_map(|regs| function.units_of(regs)) {
            let mut entry = std::mem::replace(&mut heads[unit], NONE);
            while let Some(&(def, next)) = entries.get(entry as usize) {
                pending.push(def);
                entry = next;
            }
        }
        if inst.is_glued {
            pending.extend((0..index).rev().find(|before| !insts[*before as usize].keeps_scc()));
        }
    }
    let mut is_needed = is_needed.into_iter();
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|_| is_needed.next() == Some(true)));
}
