//! Calls and returns. Arguments and results are copied between frames in local memory.

use warpsmith_device::{ErrorKind, Outcome, fault};

use super::group::Group;
use crate::execute::{Context, check_stack_limit, grow_stack};
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{BlockId, Call, Callee, Exit, Field, Function, Program};
use crate::row::{Mask, Row, first_lane, lanes_of};
use crate::warp::Warp;

/// What a call is charged beyond its frame and any saved registers, so that every recursion meets the limit.
const LINK_BYTES: u64 = 16;

/// What the lanes at one depth of calls need in order to return.
#[derive(Default, Hash)]
struct Level {
    /// The basic block that ends in the call.
    site: Row,
    callee: Row,
    frame: Row,
    stack: Row,
    /// The lanes that were in the callee already, and its registers as they had them.
    reentered: Mask,
    rows: Vec<Row>,
    predicates: Vec<Mask>,
}

#[derive(Default, Hash)]
pub struct Stacks {
    levels: Vec<Level>,
    /// For each function, the lanes that have called it and not yet returned.
    inside: Vec<Mask>,
    /// For each lane, the least stack that its recursive calls would take on a GPU.
    recursion_bytes: Row,
}

/// Narrows a mask to the lanes that agree with its first in every row, and gives their words.
fn agreeing<const N: usize>(rows: [&Row; N], mask: &mut Mask) -> [u32; N] {
    rows.map(|row| {
        let word;
        (word, *mask) = row.leading_group(*mask);
        word
    })
}

fn copy_fields(
    warp: &mut Warp,
    context: &mut Context<'_>,
    (from, sources): (u32, &[Field]),
    (to, targets): (u32, &[Field]),
    mask: Mask,
) {
    for (source, target) in sources.iter().zip(targets) {
        for at in (0..source.size.min(target.size)).step_by(4) {
            let row = warp.local[(from + source.offset + at) as usize / 4];
            warp.local[(to + target.offset + at) as usize / 4].blend(&row, mask);
        }
        if let Some(mut sanitizer) = context.sanitizer() {
            let [from, to, size] = [from + source.offset, to + target.offset, source.size.min(target.size)];
            sanitizer.copy_local(from.into(), to.into(), size.into(), mask.into());
        }
    }
}

impl Stacks {
    #[inline]
    pub fn clear(&mut self, program: &Program) {
        if program.moves_stack {
            self.recursion_bytes = Row::default();
            self.inside.clear();
            self.inside.resize(program.functions.len(), 0);
        }
    }

    /// Makes the call for those lanes of the group that agree with its first, and returns them.
    #[inline(never)]
    pub fn call(&mut self, warp: &mut Warp, context: &mut Context<'_>, call: &Call, group: Group) -> Outcome<Group> {
        let program = context.launch.program;
        let mut mask = group.mask;
        let [frame, stack] = agreeing([warp.row(Slot::FRAME), warp.row(Slot::STACK)], &mut mask);
        let index = match call.callee {
            Callee::Direct(index) => index,
            Callee::Pointer(slot) => {
                agreeing([warp.row(slot), warp.row(slot.word(1))], &mut mask);
                pointee(program, call, warp.get(slot, first_lane(mask)), first_lane(mask))?
            }
        };
        let callee = &program.functions[index];
        if self.levels.len() <= group.depth as usize {
            self.levels.push(Level::default());
        }
        let level = &mut self.levels[group.depth as usize];
        let reentered = self.inside[index] & mask;
        let saved = if reentered == 0 { 0 } else { callee.rows.len() };
        let start = (u64::from(stack) + LINK_BYTES + 4 * saved as u64).next_multiple_of(callee.frame_align.into());
        if let Some(mut sanitizer) = context.sanitizer() {
            sanitizer.enter_function(index, stack.into(), start, mask.into());
        }
        grow_stack(warp, context, start + u64::from(callee.frame_size), mask)?;
        for lane in lanes_of(reentered) {
            self.recursion_bytes.0[lane] += callee.least_stack_bytes;
            check_stack_limit(context, self.recursion_bytes.0[lane].into(), lane)?;
        }
        level.site.blend(&Row::splat(group.block), mask);
        level.callee.blend(&Row::splat(index as u32), mask);
        level.frame.blend(&Row::splat(frame), mask);
        level.stack.blend(&Row::splat(stack), mask);
        level.reentered = level.reentered & !mask | reentered;
        if reentered != 0 {
            level.rows.resize(level.rows.len().max(saved), Row::default());
            level.predicates.resize(level.predicates.len().max(callee.predicates.len()), 0);
            for (kept, row) in level.rows.iter_mut().zip(&callee.rows) {
                kept.blend(warp.row(Slot::at(*row)), reentered);
            }
            for (kept, index) in level.predicates.iter_mut().zip(callee.predicates.clone()) {
                *kept ^= (*kept ^ warp.test(Predicate::at(index))) & reentered;
            }
        }
        self.inside[index] |= mask;
        warp.set_row(Destination::from(Slot::FRAME), &Row::splat(start as u32), mask);
        if let Some(mut sanitizer) = context.sanitizer() {
            sanitizer.mark_local(stack.into()..start + u64::from(callee.frame_size), mask.into(), false);
        }
        copy_fields(warp, context, (frame, &call.arguments), (start as u32, &callee.parameters), mask);
        Ok(Group { block: callee.entry, depth: group.depth + 1, mask })
    }

    /// Returns from the call, for those lanes of the group that agree with its first, and gives them.
    #[inline(never)]
    pub fn finish(&mut self, warp: &mut Warp, context: &mut Context<'_>, group: Group) -> Group {
        let program = context.launch.program;
        let level = &self.levels[group.depth as usize - 1];
        let mut mask = group.mask;
        let [site, index, frame, start] =
            agreeing([&level.site, &level.callee, &level.frame, warp.row(Slot::FRAME)], &mut mask);
        let Exit::Call(call) = &program.blocks[site as usize].exit else { unreachable!("a site ends in a call") };
        let callee = &program.functions[index as usize];
        let reentered = level.reentered & mask;
        copy_fields(warp, context, (start, &callee.results), (frame, &call.results), mask);
        if reentered != 0 {
            for (kept, row) in level.rows.iter().zip(&callee.rows) {
                warp.row_mut(Slot::at(*row)).blend(kept, reentered);
            }
            for (kept, index) in level.predicates.iter().zip(callee.predicates.clone()) {
                warp.set_predicate(Predicate::at(index), *kept, reentered);
            }
            if let Some(mut sanitizer) = context.sanitizer() {
                sanitizer.forget_taints(callee.registers.clone(), reentered.into());
            }
        }
        lanes_of(reentered).for_each(|lane| self.recursion_bytes.0[lane] -= callee.least_stack_bytes);
        self.inside[index as usize] &= !mask | reentered;
        warp.set_row(Destination::from(Slot::FRAME), &level.frame, mask);
        warp.set_row(Destination::from(Slot::STACK), &level.stack, mask);
        Group { block: call.next, depth: group.depth - 1, mask }
    }

    /// The calls that led a lane to `depth`, from the innermost: each as its site and its callee.
    pub fn trace(&self, depth: u32, lane: usize) -> impl Iterator<Item = (BlockId, usize)> {
        self.levels[..depth as usize].iter().rev().map(move |level| (level.site.0[lane], level.callee.0[lane] as usize))
    }
}

/// A GPU would run a callee that the prototype misdescribes, and have it read the wrong registers.
fn pointee(program: &Program, call: &Call, address: u64, lane: usize) -> Outcome<usize> {
    let count = call.arguments.len();
    let Some(&index) = program.pointees.get(&address).filter(|at| program.functions[**at].parameters.len() == count)
    else {
        let deed = format!("calls address {address:#x}, which is no function of {count} parameters");
        return fault(ErrorKind::Trap, lane, deed);
    };
    let Function { name, parameters, results, .. } = &program.functions[index];
    if call.results.len() > results.len() {
        return fault(ErrorKind::Trap, lane, format!("calls `{name}` for a result that it does not have"));
    }
    for (what, given, declared) in [("parameter", &call.arguments, parameters), ("result", &call.results, results)] {
        let mut pairs = given.iter().zip(declared).enumerate();
        if let Some((at, (given, declared))) = pairs.find(|(_, (given, declared))| !given.is_passed_like(**declared)) {
            let deed = format!("calls `{name}` with {given} for {what} {at}, which is declared with {declared}");
            return fault(ErrorKind::Trap, lane, deed);
        }
    }
    Ok(index)
}
