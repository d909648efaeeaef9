//! Has the accesses that a launch watches reviewed. Other launches of the kernel have a program without this.

use warpsmith_device::Watch;

use crate::program::{Instruction, Operation, Program, Watcher};

pub fn accesses(program: &mut Program, watch: Watch) {
    for instruction in program.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let Instruction { operation, origin, note, .. } = instruction;
        let transfer = operation.transfer();
        let watcher = match note.take() {
            Some(note) => {
                let is_weak = program.sites[note.site as usize].scope.is_none();
                let is_whole = !matches!(operation, Operation::Narrowed { .. });
                let is_plain = is_weak && is_whole && transfer.is_some_and(|(address, _)| address.base.bits >= 32);
                Watcher::Sanitizer { note: *note, is_plain }
            }
            None if watch == Watch::Stores && transfer.map_or(operation.is_access(), |(_, stores)| stores) => {
                Watcher::Stores(origin.span)
            }
            None => continue,
        };
        operation.wrap(|access| Operation::Watched { access, watcher });
    }
}
