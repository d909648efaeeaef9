//! Finds the code for each instruction of one warp.
//!
//! A CPU, above all in a virtual machine, guesses the target of a jump far worse than the way of a branch, and a wrong
//! guess costs more than adding two rows. So the commonest operations are told apart by branches.

use std::sync::atomic::fence;

use warpsmith_device::{ErrorKind, Fault, Origin, Outcome, Vectors, fault};

use super::context::Context;
use super::{
    atomic, cluster, collective, copy_async, matrix, stack, system, tensor, tensor_memory, texture, transfer, watch,
};
use crate::operand::Slot;
use crate::program::{AddWithCarry, BlockId, Instruction, Operation, Watcher};
use crate::row::{Mask, first_lane, lanes_of};
use crate::warp::Warp;

/// Runs the instructions of a basic block, but not its exit, for a mask that is not empty. The caller is inside
/// [`Vectors::run`].
#[allow(unsafe_code)]
#[inline(always)]
pub fn run_block(
    block: BlockId,
    warp: &mut Warp,
    context: &mut Context<'_>,
    vectors: Vectors,
    mask: Mask,
) -> Result<(), (Box<Fault>, Origin)> {
    let program = context.launch.program;
    assert!(warp.holds(program.registers));
    // SAFETY: these are the instructions of a verified program, whose registers the warp holds.
    let warp = unsafe { warp.unchecked() };
    let mut has_taint = context.has_taint();
    for instruction in &program.blocks[block as usize].instructions {
        run(instruction, warp, context, vectors, mask, &mut has_taint).map_err(|fault| (fault, instruction.origin))?;
    }
    Ok(())
}

/// Runs the instructions of a meeting, whose faults are those of its exit.
pub fn run_action(action: &[Instruction], warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    run_instructions(action, warp, context, mask).map_err(|(fault, _)| fault)
}

#[inline(never)]
pub fn run_instructions(
    instructions: &[Instruction],
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Result<(), (Box<Fault>, Origin)> {
    context.vectors.run(
        #[inline(always)]
        move |vectors| {
            let mut has_taint = context.has_taint();
            for instruction in instructions {
                run(instruction, warp, context, vectors, mask, &mut has_taint)
                    .map_err(|fault| (fault, instruction.origin))?;
            }
            Ok(())
        },
    )
}

/// `has_taint` is a copy of [`Context::has_taint`], which nearly every instruction of a sanitized kernel asks for.
#[inline(always)]
fn run<const CHECKED: bool>(
    instruction: &Instruction,
    warp: &mut Warp<CHECKED>,
    context: &mut Context<'_>,
    vectors: Vectors,
    mut mask: Mask,
    has_taint: &mut bool,
) -> Outcome {
    if let Some(guard) = instruction.guard {
        mask &= warp.test(guard);
        if mask == 0 {
            return Ok(());
        }
    }
    // A fourth pattern would bring a jump table.
    match &instruction.operation {
        Operation::Common(common) => common.run(warp, mask),
        Operation::Word(word) => return transfer::run_word(word, warp, context, vectors, mask),
        Operation::Lanewise(lanewise) => lanewise.run(warp.checked(), mask),
        other if !*has_taint && matches!(other, Operation::Spread(_)) => {}
        other => {
            if context.is_sanitized()
                && let Some(outcome) = try_short_way(other, warp.checked(), context, mask)
            {
                return outcome;
            }
            run_rare(other, warp.checked(), context, mask)?;
            *has_taint = context.has_taint();
        }
    }
    Ok(())
}

/// Runs any operation, with a call and a jump.
#[inline(never)]
pub fn run_rare(operation: &Operation, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    match operation {
        Operation::Common(common) => common.run_alone(warp, context.vectors, mask),
        Operation::Lanewise(lanewise) => lanewise.run(warp, mask),
        Operation::AddWithCarry(sum) => add_with_carry(sum, warp, mask),
        Operation::Collective(operation) => collective::run(operation, warp, context.vectors, mask),
        Operation::Product(product) => matrix::multiply(product, warp, context.vectors, mask),

        Operation::Word(word) => return transfer::run(word, warp, context, mask),
        Operation::Transfer(other) => return transfer::run(other, warp, context, mask),
        Operation::Atomic(operation) => return atomic::run(operation, warp, context, mask),
        Operation::Mbarrier(operation) => return copy_async::mbarrier(operation, warp, context, mask),
        Operation::SmallCopy(copy) => return copy_async::small_copy(copy, warp, context, mask),
        Operation::BulkCopy(copy) => return copy_async::bulk_copy(copy, warp, context, mask),
        Operation::TensorCopy(copy) => return tensor::copy(copy, warp, context, mask),
        Operation::MapChange(change) => return tensor::change_map(change, warp, context, mask),
        Operation::AsyncStore(store) => return cluster::store(store, warp, context, mask),
        Operation::CancelCluster(request) => return cluster::cancel(request, warp, context, mask),
        &Operation::Clear { address, size } => return copy_async::clear(address, size, warp, context, mask),
        &Operation::RequireOwnBlock(address) => return cluster::require_own_block(address, warp, context, mask),
        Operation::FragmentTransfer(moved) => return matrix::move_fragment(moved, warp, context, mask),
        Operation::MatrixTransfer(moved) => return matrix::move_matrices(moved, warp, context, mask),
        Operation::WarpgroupProduct(product) => return matrix::warpgroup::multiply(product, warp, context, mask),
        Operation::TensorMemory(operation) => return tensor_memory::run(operation, warp, context, mask),
        Operation::Texture(operation) => return texture::run(operation, warp, context, mask),
        Operation::Stack(change) => return stack::change(change, warp, context, mask),
        Operation::SystemCall(call) => return system::call(call, warp, context, mask),
        Operation::Fence(ordering) => fence(*ordering),

        Operation::Poll => system::poll(warp),
        &Operation::Clock { destination, shift } => system::read_clock(destination, shift, warp, context, mask),
        Operation::Trap(name) => return fault(ErrorKind::Trap, first_lane(mask), format!("reaches `{name}`")),

        Operation::Narrowed { access, part } => {
            context.part = Some(*part);
            let outcome = run_rare(access, warp, context, mask);
            context.part = None;
            return outcome;
        }
        Operation::Watched { access, watcher } => return run_watched(access, watcher, warp, context, mask),
        Operation::Notify { site, event } => return watch::notify(*site, event, warp, context, mask),
        Operation::Spread(spread) => watch::spread(spread, warp, context, mask),
    }
    Ok(())
}

/// Runs a plain load or store of a sanitized kernel, if the sanitizer's short way passes it. That taints nothing.
#[inline(always)]
fn try_short_way(operation: &Operation, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Option<Outcome> {
    let Operation::Watched { access, watcher: Watcher::Sanitizer { note, is_plain: true } } = operation else {
        return None;
    };
    match &**access {
        Operation::Word(word) => watch::run_if_passed(word, note, warp, context, mask),
        Operation::Transfer(other) => watch::run_if_passed(other, note, warp, context, mask),
        _ => None,
    }
}

/// Runs an access so that it is logged, and has the log reviewed.
fn run_watched(
    access: &Operation,
    watcher: &Watcher,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    context.is_logging = true;
    let outcome = run_rare(access, warp, context, mask);
    context.is_logging = false;
    let outcome = outcome.and_then(|()| watch::review(access, watcher, warp, context, mask));
    context.log.clear();
    outcome
}

/// A GPU subtracts by adding the complement, so after a subtraction the flag is set where there was *no* borrow.
fn add_with_carry(sum: &AddWithCarry, warp: &mut Warp, mask: Mask) {
    let AddWithCarry { destination, sources: [a, b], subtracts, carry_in, carry_out } = *sum;
    let bits = destination.slot.bits;
    let flip = if subtracts { u64::MAX >> (64 - bits) } else { 0 };
    for lane in lanes_of(mask) {
        let carry = if carry_in { warp.get(Slot::CARRY, lane) } else { subtracts.into() };
        let total = u128::from(warp.get(a, lane)) + u128::from(warp.get(b, lane) ^ flip) + u128::from(carry);
        warp.set(destination.slot, lane, total as u64);
        if carry_out {
            warp.set(Slot::CARRY, lane, (total >> bits) as u64);
        }
    }
}
