//! Runs the warps of a few neighbouring blocks together, each instruction for all of them before the next.
//!
//! Kernels are written for a GPU, where neighbouring warps use neighbouring addresses at the same time. One warp that
//! runs to its end strides through memory instead, and misses every cache. Together, the warps also share the cost of
//! finding each step's code, and of checking its addresses.
//!
//! This only takes a head start. A warp stops before anything whose order shows, such as an atomic or `printf`, and a
//! fault is held back. The warps then take their usual turns, so a kernel without races gives the same results and the
//! same report as if they always had.

use std::cmp::Reverse;

use warpsmith_device::schedule::Cluster as _;

use super::cluster::Cluster;
use super::group::{Group, Rank};
use super::warp::{Effort, Stop, WarpState};
use crate::execute::{Addresses, Lockstep};
use crate::launch::LaunchState;
use crate::operand::{Predicate, Slot};
use crate::program::{BasicBlock, BlockId, Exit, Program};
use crate::row::{ALL, lanes_of};

/// How many warps a batch of clusters has, unless one cluster has more. The rows that they work on fit the first-level
/// cache.
pub const BATCH_WARPS: u64 = 16;
/// No batch has more.
const MAX_WARPS: usize = 32;
/// How many instructions of single warps make a round: a millisecond or two.
const ROUND: isize = 1 << 19;
/// A round is shorter while the kernel may soon be translated.
const TRIAL_ROUND: isize = 1 << 14;
const LAST: Rank = (Reverse(0), BlockId::MAX);

/// Runs a batch for one round. False if its blocks have ended, or have to take turns before they can go on.
pub fn advance<'a>(batch: &mut [Cluster<'a>], launch: &'a LaunchState<'a>, addresses: &mut Addresses) -> bool {
    let round = if launch.jit.is_undecided() { TRIAL_ROUND } else { ROUND };
    let mut budget = round;
    let goes_on = run_round(batch, launch, addresses, &mut budget);
    launch.warm((round - budget) as usize, batch.last().map_or(1, |last| last.index + 1));
    goes_on
}

fn run_round<'a>(
    batch: &mut [Cluster<'a>],
    launch: &'a LaunchState<'a>,
    addresses: &mut Addresses,
    budget: &mut isize,
) -> bool {
    let warps = launch.dispatch.warps_per_block();
    while *budget > 0 {
        let Some(mut leaders) = LeadingWarps::gather(batch, launch) else { return false };
        addresses.forget_all();
        addresses.vectors.run(
            #[inline(always)]
            |_| leaders.run(launch.program, addresses, budget),
        );
        let LeadingWarps { warps: Lockstep { members, faults, .. }, group, stopped, .. } = leaders;
        members.into_iter().for_each(|member| member.state.make_ready(group.only(member.mask)));
        let mut held = Vec::new();
        for (member, fault, origin) in faults {
            held.push((member.index as usize, Stop { fault, group: group.only(member.mask), origin }));
        }
        if stopped == 0 && held.is_empty() {
            continue;
        }
        let has_faults = !held.is_empty();
        for (index, block) in batch.iter_mut().flat_map(|cluster| &mut cluster.blocks).enumerate() {
            let own = stopped >> (index * warps) & ALL >> (MAX_WARPS - warps);
            lanes_of(own).for_each(|warp| block.settle_if_stopped(warp));
            held.extract_if(.., |(warp, _)| *warp / warps == index)
                .for_each(|(warp, stop)| block.hold(warp % warps, stop));
        }
        if has_faults {
            return false;
        }
    }
    true
}

/// The warps of a batch whose next lanes are at the earliest point of the program.
struct LeadingWarps<'g, 'a> {
    warps: Lockstep<'g, 'a, WarpState>,
    /// That point. Its mask has only the lanes that are active in every warp.
    group: Group,
    /// The earliest point at which other lanes wait. The warps stop there, so that those lanes can join them.
    reconvergence: Rank,
    /// A bit for each warp of the batch that may have no lanes left to run.
    stopped: u32,
}

impl<'g, 'a> LeadingWarps<'g, 'a> {
    #[inline(always)]
    fn gather(batch: &'g mut [Cluster<'a>], launch: &'a LaunchState<'a>) -> Option<Self> {
        if batch.iter().all(Cluster::has_ended) {
            return None;
        }
        let blocks = &launch.program.blocks[..];
        let is_free = |group: &Group| !blocks[group.block as usize].takes_turns;
        let mut warps = Lockstep::new(launch, batch.len(), MAX_WARPS);
        let mut group = Group { block: LAST.1, depth: 0, mask: ALL };
        let mut reconvergence = LAST;
        for block in batch.iter_mut().flat_map(|cluster| &mut cluster.blocks) {
            warps.add_block(
                &mut block.context,
                &mut block.warps,
                #[inline(always)]
                |state, members| {
                    let first =
                        state.ready.last().copied().filter(|group| is_free(group) && !state.translated.is_suspended)?;
                    if first.rank() > group.rank() {
                        reconvergence = reconvergence.min(first.rank());
                        return None;
                    } else if first.rank() < group.rank() {
                        reconvergence = group.rank();
                        group = first;
                        members.clear();
                    }
                    Some(first.mask)
                },
            );
        }
        for member in &mut warps.members {
            member.state.ready.pop();
            reconvergence = member.state.ready.last().map_or(reconvergence, |next| next.rank().min(reconvergence));
            group.mask &= member.mask;
        }
        (!warps.members.is_empty()).then_some(LeadingWarps { warps, group, reconvergence, stopped: 0 })
    }

    /// Stays in the basic block in which any warp faults, so that `group` says where that warp is.
    #[inline(always)]
    fn run(&mut self, program: &Program, addresses: &mut Addresses, budget: &mut isize) {
        loop {
            let block = &program.blocks[self.group.block as usize];
            *budget -= ((block.instructions.len() + 1) * self.warps.members.len()) as isize;
            self.warps.run_block(self.group.block, addresses, self.group.mask == ALL);
            let next = match block.exit {
                Exit::Jump(next) => next,
                Exit::Branch { condition, taken, otherwise } if taken <= otherwise => {
                    self.branch(condition, taken, otherwise)
                }
                Exit::Branch { condition, taken, otherwise } => self.branch(condition.not(), otherwise, taken),
                Exit::Meet { members, next, .. } if self.meets_at_once(members) => {
                    self.warps.run_action(self.group.block, addresses);
                    next
                }
                _ => return self.leave(block),
            };
            if !self.warps.faults.is_empty() {
                let group = self.group.at(next);
                return self
                    .warps
                    .members
                    .drain(..)
                    .for_each(|member| member.state.make_ready(group.only(member.mask)));
            }
            self.group.block = next;
            if self.group.rank() >= self.reconvergence || program.blocks[next as usize].takes_turns || *budget <= 0 {
                return;
            }
        }
    }

    /// Goes on to the earlier of two basic blocks, if any lanes do, and leaves the others waiting at the later.
    #[inline(always)]
    fn branch(&mut self, to_earlier: Predicate, earlier: BlockId, later: BlockId) -> BlockId {
        let mut staying = 0;
        let mut parting = 0;
        for member in &self.warps.members {
            let holds = member.state.warp.test(to_earlier);
            staying |= member.mask & holds;
            parting |= member.mask & !holds;
        }
        if staying == 0 {
            return later;
        } else if parting != 0 {
            let later = self.group.at(later);
            self.reconvergence = self.reconvergence.min(later.rank());
            self.warps.members.retain_mut(|member| {
                let parting = member.mask & !member.state.warp.test(to_earlier);
                if parting != 0 {
                    member.state.make_ready(later.only(parting));
                }
                member.mask &= !parting;
                member.mask != 0
            });
            self.group.mask = self.warps.members.iter().fold(ALL, |common, member| common & member.mask);
        }
        earlier
    }

    #[inline(always)]
    fn meets_at_once(&mut self, members: Slot) -> bool {
        let mut all_do = true;
        for member in &mut self.warps.members {
            all_do &= member.state.meets_at_once(members, member.mask);
        }
        all_do
    }

    /// Every warp takes the exit by itself.
    #[inline(always)]
    fn leave(&mut self, block: &BasicBlock) {
        for member in std::mem::take(&mut self.warps.members) {
            let context = self.warps.context_of(&member);
            match member.state.leave(context, &block.exit, self.group.only(member.mask), &mut Effort::default()) {
                Ok(()) => self.stopped |= 1 << member.index,
                Err(fault) => self.warps.faults.push((member, fault, block.exit_origin)),
            }
        }
    }
}
