//! Runs the warps of a few neighbouring blocks together, each step for all of them before the next.
//!
//! Kernels are written for a GPU, where neighbouring warps use neighbouring addresses at the same time. One warp that
//! runs to its end strides through memory instead, and misses every cache. Together, the warps also share the cost of
//! finding each step's code, and of checking its addresses.
//!
//! This only takes a head start. A warp stops before anything whose order shows, such as an atomic or `printf`, and a
//! fault is held back. The warps then take their usual turns, so a kernel without races gives the same results and the
//! same report as if they always had.

use std::cmp::Reverse;

use warpsmith_device::Fault;

use super::Job;
use super::block::Block;
use super::lanes::{Effort, Group, Lanes, Rank, Stop};
use crate::access::Context;
use crate::program::{BasicBlock, BlockId, Exit, Program};
use crate::step::Step;
use crate::transfer::together::Addresses;
use crate::warp::{ALL, Mask, Predicate, Slot, lanes_of};

/// How many warps run together, unless one block has more. The rows that they work on fit the first-level cache.
pub const GANG_WARPS: u64 = 16;
/// No block has more.
const MAX_WARPS: usize = 32;
/// How many steps of single warps make a round: a millisecond or two.
const ROUND: usize = 1 << 19;
const LAST: Rank = (Reverse(0), BlockId::MAX);

/// Runs the blocks for one round. False if they have ended, or have to take turns before they can go on.
pub fn advance(blocks: &mut [Box<Block<'_>>], job: &Job<'_>, addresses: &mut Addresses) -> bool {
    let (mut spent, warps) = (0, job.dispatch.warps_per_block());
    while spent < ROUND {
        let Some(mut cohort) = Cohort::gather(blocks, job.program) else { return false };
        addresses.forget_all();
        addresses.vectors.run(
            #[inline(always)]
            |_| cohort.run(job, addresses, &mut spent),
        );
        let Cohort { members, place, stopped, faults, .. } = cohort;
        members.into_iter().for_each(|member| member.lanes.make_ready(place.only(member.mask)));
        for (index, block) in blocks.iter_mut().enumerate().filter(|_| stopped != 0) {
            let own = stopped >> (index * warps) & ALL >> (MAX_WARPS - warps);
            lanes_of(own).for_each(|warp| block.settle_if_stopped(warp));
        }
        if !faults.is_empty() {
            faults.into_iter().for_each(|(seat, stop)| blocks[seat / warps].hold(seat % warps, stop));
            return false;
        }
    }
    true
}

/// A warp that runs in lockstep with others.
pub struct Member<'g> {
    pub lanes: &'g mut Lanes,
    pub mask: Mask,
    /// Its block's shared memory.
    pub shared: *mut u8,
    /// The index of its block in the gang, and its own among the gang's warps.
    block: usize,
    seat: u32,
}

/// The warps whose first lanes are at the earliest place of all.
struct Cohort<'g, 'a> {
    members: Vec<Member<'g>>,
    contexts: Vec<&'g mut Context<'a>>,
    /// Its mask has only lanes that are active in every member.
    place: Group,
    /// The earliest place where other lanes wait. The cohort disbands there, so that they can join it.
    horizon: Rank,
    /// A bit for the seat of each warp that may have no lanes left to run.
    stopped: u32,
    faults: Vec<(usize, Stop)>,
}

impl<'g, 'a> Cohort<'g, 'a> {
    #[inline(always)]
    fn gather(blocks: &'g mut [Box<Block<'a>>], program: &Program) -> Option<Self> {
        let is_free = |group: &Group| !program.blocks[group.block as usize].takes_turns;
        let (mut members, mut contexts) = (Vec::new(), Vec::new());
        let (mut place, mut horizon, mut seat) = (Group { block: LAST.1, depth: 0, mask: ALL }, LAST, 0);
        if blocks.iter().all(|block| block.has_ended()) {
            return None;
        }
        members.reserve_exact(MAX_WARPS);
        contexts.reserve_exact(blocks.len());
        for (block, Block { warps, context, .. }) in blocks.iter_mut().map(|block| &mut **block).enumerate() {
            let shared = context.shared.as_mut_ptr().cast();
            contexts.push(context);
            for lanes in warps {
                seat += 1;
                let Some(first) = lanes.ready.last().copied().filter(is_free) else { continue };
                if first.rank() > place.rank() {
                    horizon = horizon.min(first.rank());
                    continue;
                } else if first.rank() < place.rank() {
                    (horizon, place) = (place.rank(), first);
                    members.clear();
                }
                members.push(Member { lanes, mask: first.mask, shared, block, seat: seat - 1 });
            }
        }
        for member in &mut members {
            member.lanes.ready.pop();
            horizon = member.lanes.ready.last().map_or(horizon, |next| next.rank().min(horizon));
            place.mask &= member.mask;
        }
        (!members.is_empty()).then_some(Cohort { members, contexts, place, horizon, stopped: 0, faults: Vec::new() })
    }

    #[inline(always)]
    fn run(&mut self, job: &Job<'_>, addresses: &mut Addresses, spent: &mut usize) {
        let program = job.program;
        loop {
            let block = &program.blocks[self.place.block as usize];
            *spent += (block.steps.len() + 1) * self.members.len();
            for (index, step) in block.steps.iter().enumerate() {
                if !self.step_together(job, step, addresses) {
                    addresses.forget_all();
                    self.step_each(step, block, index);
                }
            }
            self.place.block = match block.exit {
                Exit::Jump(next) => next,
                Exit::Branch { condition, taken, otherwise } if taken <= otherwise => {
                    self.branch(condition, taken, otherwise)
                }
                Exit::Branch { condition, taken, otherwise } => self.branch(condition.not(), otherwise, taken),
                Exit::Meet { members, ref action, next } if self.meets_at_once(members) => {
                    if let Some(action) = action {
                        addresses.forget_all();
                        self.step_each(action, block, block.steps.len());
                    }
                    next
                }
                _ => return self.leave(block),
            };
            let takes_turns = program.blocks[self.place.block as usize].takes_turns;
            if self.place.rank() >= self.horizon || takes_turns || *spent >= ROUND || !self.faults.is_empty() {
                return;
            }
        }
    }

    /// False if the warps have to run the step one by one.
    #[inline(always)]
    fn step_together(&mut self, job: &Job<'_>, step: &Step, addresses: &mut Addresses) -> bool {
        let (is_full, members) = (self.place.mask == ALL, &mut self.members[..]);
        match step {
            Step::Common(common) => {
                common.run_each(members.iter_mut().map(|member| (&mut member.lanes.warp, member.mask)), is_full);
                match common.increment() {
                    Some(amount) => addresses.add(members, common.target(), amount),
                    None => addresses.forget(common.target()),
                }
                true
            }
            Step::Transfer(transfer) => addresses.transfer(job, transfer, members, is_full),
            Step::Other { .. } => false,
        }
    }

    #[inline(always)]
    fn step_each(&mut self, step: &Step, block: &BasicBlock, index: usize) {
        let mut done = 0;
        while let Some(member) = self.members.get_mut(done) {
            match step.run(&mut member.lanes.warp, self.contexts[member.block], member.mask) {
                Ok(()) => done += 1,
                Err(fault) => {
                    let faulty = self.members.remove(done);
                    self.hold(faulty, fault, block, index);
                }
            }
        }
    }

    /// The lanes count as ready, so that the warp has a turn in which to report the fault.
    #[cold]
    fn hold(&mut self, member: Member<'_>, fault: Box<Fault>, block: &BasicBlock, step: usize) {
        let group = self.place.only(member.mask);
        member.lanes.make_ready(group);
        self.faults.push((member.seat as usize, Stop { fault, group, origin: block.origins[step] }));
    }

    /// Goes on to the earlier of two places, if any lanes do, and leaves the others waiting at the later.
    #[inline(always)]
    fn branch(&mut self, to_earlier: Predicate, earlier: BlockId, later: BlockId) -> BlockId {
        let (mut staying, mut parting) = (0, 0);
        for member in &self.members {
            let holds = member.lanes.warp.test(to_earlier);
            (staying, parting) = (staying | member.mask & holds, parting | member.mask & !holds);
        }
        if staying == 0 {
            return later;
        } else if parting != 0 {
            let later = self.place.at(later);
            self.horizon = self.horizon.min(later.rank());
            self.members.retain_mut(|member| {
                let parting = member.mask & !member.lanes.warp.test(to_earlier);
                if parting != 0 {
                    member.lanes.make_ready(later.only(parting));
                }
                member.mask &= !parting;
                member.mask != 0
            });
            self.place.mask = self.members.iter().fold(ALL, |common, member| common & member.mask);
        }
        earlier
    }

    #[inline(always)]
    fn meets_at_once(&mut self, members: Slot) -> bool {
        let mut all_do = true;
        for member in &mut self.members {
            all_do &= member.lanes.meets_at_once(members, member.mask);
        }
        all_do
    }

    /// Every warp takes the exit by itself.
    #[inline(always)]
    fn leave(&mut self, block: &BasicBlock) {
        for member in std::mem::take(&mut self.members) {
            let (context, group) = (&mut self.contexts[member.block], self.place.only(member.mask));
            match member.lanes.leave(context, &block.exit, group, &mut Effort::default()) {
                Ok(()) => self.stopped |= 1 << member.seat,
                Err(fault) => self.hold(member, fault, block, block.steps.len()),
            }
        }
    }
}
