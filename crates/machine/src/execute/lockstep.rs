//! Runs each instruction of a basic block for several warps before the next. They share the cost of finding its code,
//! and of checking its addresses.

use warpsmith_device::{Fault, Origin};

use super::collective;
use super::context::Context;
use super::dispatch::{run_action, run_rare};
use super::member::Member;
use super::transfer::Addresses;
use crate::launch::LaunchState;
use crate::program::{BlockId, Collective, Exit, Instruction, Operation};
use crate::row::Mask;
use crate::warp::Warp;

/// Warps of some blocks of one launch, which are all in the same basic block.
pub struct Lockstep<'g, 'a, S> {
    pub members: Vec<Member<'g, S>>,
    launch: &'a LaunchState<'a>,
    contexts: Vec<&'g mut Context<'a>>,
    /// The warps that have dropped out, and why.
    pub faults: Vec<(Member<'g, S>, Box<Fault>, Origin)>,
}

impl<'g, 'a, S: AsMut<Warp>> Lockstep<'g, 'a, S> {
    #[inline(always)]
    pub fn new(launch: &'a LaunchState<'a>, blocks: usize, warps: usize) -> Self {
        Lockstep {
            members: Vec::with_capacity(warps),
            launch,
            contexts: Vec::with_capacity(blocks),
            faults: Vec::new(),
        }
    }

    /// Adds a block, and those of its warps for which `choose` gives a mask. That is also given the members so far, which
    /// it may dismiss.
    #[inline(always)]
    pub fn add_block(
        &mut self,
        context: &'g mut Context<'a>,
        warps: &'g mut [S],
        mut choose: impl FnMut(&S, &mut Vec<Member<'g, S>>) -> Option<Mask>,
    ) {
        assert!(std::ptr::eq(context.launch, self.launch));
        let registers = self.launch.program.registers;
        let block = self.contexts.len();
        let shared = context.shared.as_mut_ptr().cast();
        self.contexts.push(context);
        for (index, state) in ((block * warps.len()) as u32..).zip(warps) {
            if let Some(mask) = choose(state, &mut self.members) {
                assert!(state.as_mut().holds(registers));
                self.members.push(Member { state, mask, index, block, shared });
            }
        }
    }

    #[inline(always)]
    pub fn context_of(&mut self, member: &Member<'_, S>) -> &mut Context<'a> {
        self.contexts[member.block]
    }

    /// Runs the instructions of a basic block, but not its exit. `is_full` says that all lanes of all the warps are
    /// active. The caller is inside [`Vectors::run`](warpsmith_device::Vectors::run).
    #[inline(always)]
    pub fn run_block(&mut self, block: BlockId, addresses: &mut Addresses, is_full: bool) {
        let launch = self.launch;
        for instruction in &launch.program.blocks[block as usize].instructions {
            if instruction.guard.is_some() || !self.run_together(&instruction.operation, addresses, is_full) {
                self.run_each(instruction, addresses);
            }
        }
    }

    /// Runs the action of the meeting that a basic block ends in, as `run_block` does its instructions.
    #[inline(always)]
    pub fn run_action(&mut self, block: BlockId, addresses: &mut Addresses) {
        let launch = self.launch;
        let Exit::Meet { action, .. } = &launch.program.blocks[block as usize].exit else { return };
        for instruction in action {
            if let Operation::Collective(Collective::Shuffle(shuffle)) = &instruction.operation {
                for member in &mut self.members {
                    collective::shuffle(shuffle, member.state.as_mut(), member.mask);
                }
                addresses.forget(shuffle.destination.slot);
            } else {
                self.run_each(instruction, addresses);
            }
        }
    }

    /// False if the warps have to do it one by one.
    #[inline(always)]
    fn run_together(&mut self, operation: &Operation, addresses: &mut Addresses, is_full: bool) -> bool {
        let members = &mut self.members[..];
        match operation {
            Operation::Common(common) => {
                common.run_each(members.iter_mut().map(|member| (member.mask, member.warp())), is_full);
                match common.increment() {
                    Some(amount) => addresses.add(members, common.destination.slot, amount),
                    None => addresses.forget(common.destination.slot),
                }
                true
            }
            Operation::Word(transfer) => addresses.transfer(&self.launch.dispatch, transfer, members, is_full),
            Operation::Lanewise(lanewise) => {
                members.iter_mut().for_each(|member| lanewise.run(member.state.as_mut(), member.mask));
                addresses.forget(lanewise.operands.destination.slot);
                true
            }
            _ => false,
        }
    }

    /// Runs an instruction for one warp after another.
    #[inline(always)]
    fn run_each(&mut self, instruction: &Instruction, addresses: &mut Addresses) {
        addresses.forget_all();
        let is_rare = instruction.guard.is_none() && !matches!(instruction.operation, Operation::Word(_));
        let mut done = 0;
        while let Some(member) = self.members.get_mut(done) {
            let warp = member.state.as_mut();
            let context = &mut *self.contexts[member.block];
            let outcome = match is_rare {
                true => run_rare(&instruction.operation, warp, context, member.mask),
                false => run_action(std::slice::from_ref(instruction), warp, context, member.mask),
            };
            match outcome {
                Ok(()) => done += 1,
                Err(fault) => self.faults.push((self.members.remove(done), fault, instruction.origin)),
            }
        }
    }
}
