//! Runs one warp, whose lanes may be in different places.
//!
//! Lanes in the same place form a group. The group that is deepest in calls, and then earliest in its function, runs
//! first; since blocks are in flow order, groups that parted meet again as early as they can. A group that loops
//! while polling memory, or for very long, is set aside so that the others can run: a lock between lanes ends.

use std::cmp::Reverse;

use warpsmith_device::{ErrorKind, Fault, Origin, Outcome, fault};

use super::calls::Stacks;
use crate::access::Context;
use crate::program::{BarrierKind, BlockId, Exit, Program};
use crate::step::run_here;
use crate::warp::{Mask, Slot, Target, Warp, first_lane, has, mask_where};

/// How many steps a warp runs before the next has its turn.
pub const SLICE: usize = 1 << 18;
/// How many polls show that a loop is waiting.
const POLLS: u32 = 16;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Group {
    pub block: BlockId,
    pub depth: u32,
    pub mask: Mask,
}

/// Where lanes are, as their depth of calls and their basic block. The lowest runs first.
pub type Rank = (Reverse<u32>, BlockId);

impl Group {
    pub fn rank(self) -> Rank {
        (Reverse(self.depth), self.block)
    }

    pub fn at(self, block: BlockId) -> Group {
        Group { block, ..self }
    }

    pub fn only(self, mask: Mask) -> Group {
        Group { mask, ..self }
    }
}

/// Lanes at the end of a basic block that ends in a barrier.
#[derive(Clone, Copy, Debug, Hash)]
pub struct AtBarrier {
    pub group: Group,
    pub id: u32,
    pub threads: Option<u32>,
    pub kind: BarrierKind,
    pub next: BlockId,
}

/// A fault, and where it happened.
pub struct Stop {
    pub fault: Box<Fault>,
    pub group: Group,
    pub origin: Origin,
}

/// What one call of [`Lanes::run`] did.
#[derive(Default)]
pub struct Effort {
    pub steps: usize,
    pub waited: bool,
}

#[derive(Hash)]
pub struct Lanes {
    pub warp: Warp,
    pub stacks: Stacks,
    /// The next to run is the last.
    pub ready: Vec<Group>,
    set_aside: Vec<Group>,
    /// At the end of a basic block that ends in a meeting.
    pub meeting: Vec<Group>,
    pub at_barrier: Vec<AtBarrier>,
}

impl Lanes {
    pub fn new(warp: Warp) -> Lanes {
        let (stacks, ready, set_aside, meeting, at_barrier) = Default::default();
        Lanes { warp, stacks, ready, set_aside, meeting, at_barrier }
    }

    /// Runs until every lane has exited, is blocked at a barrier, or has been set aside.
    pub fn run(&mut self, context: &mut Context<'_>) -> Result<Effort, Stop> {
        let mut effort = Effort::default();
        context.vectors.run(
            #[inline(always)]
            |_| {
                while let Some(group) = self.ready.pop() {
                    self.run_group(context, group, &mut effort)?;
                }
                Ok(())
            },
        )?;
        while let Some(group) = self.set_aside.pop() {
            self.make_ready(group);
        }
        self.warp.polls = 0;
        Ok(effort)
    }

    #[inline]
    pub fn make_ready(&mut self, group: Group) {
        if self.ready.is_empty() {
            return self.ready.push(group);
        }
        let later = self.ready.iter().take_while(|other| other.rank() > group.rank()).count();
        match self.ready.get_mut(later) {
            Some(same) if same.rank() == group.rank() => same.mask |= group.mask,
            _ => self.ready.insert(later, group),
        }
    }

    /// Runs a group for as long as it stays whole and first.
    #[inline(always)]
    fn run_group(&mut self, context: &mut Context<'_>, mut group: Group, effort: &mut Effort) -> Result<(), Stop> {
        let program = context.job.program;
        loop {
            let block = &program.blocks[group.block as usize];
            let stop = |step: usize| move |fault| Stop { fault, group, origin: block.origins[step] };
            if let Err((index, fault)) = run_here(&block.steps, &mut self.warp, context, group.mask) {
                return Err(stop(index)(fault));
            }
            effort.steps += block.steps.len() + 1;
            let next = match block.exit {
                Exit::Jump(next) => next,
                Exit::Branch { condition, taken, otherwise } => match self.warp.test(condition) & group.mask {
                    0 => otherwise,
                    all if all == group.mask => taken,
                    some => {
                        self.go(group.only(some), taken, effort);
                        self.go(group.only(group.mask & !some), otherwise, effort);
                        return Ok(());
                    }
                },
                Exit::Meet { members, ref action, next }
                    if self.meets_at_once(members, group.mask) && context.watch.is_none() =>
                {
                    if let Some(action) = action {
                        action.run(&mut self.warp, context, group.mask).map_err(stop(block.steps.len()))?;
                    }
                    next
                }
                _ => return self.leave(context, &block.exit, group, effort).map_err(stop(block.steps.len())),
            };
            let is_overtaken = self.ready.last().is_some_and(|other| other.rank() <= group.at(next).rank());
            if is_overtaken || (next <= group.block && self.should_yield(effort)) {
                self.go(group, next, effort);
                return Ok(());
            }
            group.block = next;
        }
    }

    /// Whether the lanes are just those that they wait for, as they nearly always are. Either way, it notes whom.
    #[inline(always)]
    pub fn meets_at_once(&mut self, members: Slot, mask: Mask) -> bool {
        let row = *self.warp.row(members);
        let (named, namers) = row.leading_group(mask);
        self.warp.set_row(Target::lasting(Slot::MEMBERS), &row, mask);
        namers == mask && named & self.warp.live == mask && self.meeting.is_empty()
    }

    #[inline]
    fn should_yield(&self, effort: &Effort) -> bool {
        self.warp.polls >= POLLS || effort.steps >= SLICE
    }

    fn go(&mut self, group: Group, next: BlockId, effort: &mut Effort) {
        self.queue(group.at(next), next <= group.block, effort);
    }

    fn queue(&mut self, group: Group, may_be_loop: bool, effort: &mut Effort) {
        if may_be_loop && self.should_yield(effort) {
            effort.waited |= std::mem::take(&mut self.warp.polls) >= POLLS;
            self.set_aside.push(group);
        } else {
            self.make_ready(group);
        }
    }

    /// Takes any exit but a jump or a branch.
    #[inline(always)]
    pub fn leave(&mut self, context: &mut Context<'_>, exit: &Exit, group: Group, effort: &mut Effort) -> Outcome {
        let mut rest = group.mask;
        while rest != 0 {
            let (group, lane) = (group.only(rest), first_lane(rest));
            rest &= !match exit {
                Exit::Table { index, targets } => {
                    let (index, mask) = self.warp.row(*index).leading_group(rest);
                    let Some(next) = targets.get(index as usize) else {
                        return fault(ErrorKind::Trap, lane, format!("takes branch {index} of {}", targets.len()));
                    };
                    self.go(group.only(mask), *next, effort);
                    mask
                }
                Exit::Call(call) => {
                    let callee = self.stacks.call(&mut self.warp, context, call, group)?;
                    self.queue(callee, true, effort);
                    callee.mask
                }
                Exit::Return if group.depth > 0 => {
                    let caller = self.stacks.finish(&mut self.warp, context, group);
                    self.make_ready(caller);
                    caller.mask
                }
                Exit::Meet { .. } => {
                    self.meeting.push(group);
                    return self.end_meetings(context);
                }
                &Exit::Barrier { id, threads, kind, next } => {
                    let (id, mask) = self.warp.row(id).leading_group(rest);
                    let threads = threads.map(|threads| self.warp.row(threads).0[lane]);
                    if id > 15 || threads.is_some_and(|threads| threads % 32 != 0) {
                        let deed = "names a barrier above 15, or a number of threads that is no multiple of 32";
                        return fault(ErrorKind::Trap, lane, deed);
                    }
                    self.at_barrier.push(AtBarrier { group: group.only(mask), id, threads, kind, next });
                    mask
                }
                _ => {
                    self.warp.live &= !rest;
                    return if self.meeting.is_empty() { Ok(()) } else { self.end_meetings(context) };
                }
            };
        }
        Ok(())
    }

    /// Lets go the lanes whose members have all come, or exited.
    #[inline(never)]
    fn end_meetings(&mut self, context: &mut Context<'_>) -> Outcome {
        let mut waiting = self.meeting.iter().fold(0, |waiting, group| waiting | group.mask);
        let mut complete = 0;
        while waiting != 0 {
            let (members, present) = self.warp.row(Slot::MEMBERS).leading_group(waiting);
            if members & self.warp.live & !present == 0 {
                complete |= present;
                context.sanitize(|sanitizer| sanitizer.meet(members.into(), present.into(), self.warp.live.into()))?;
            }
            waiting &= !present;
        }
        for index in 0..self.meeting.len() {
            let group = self.meeting[index].only(self.meeting[index].mask & complete);
            self.meeting[index].mask &= !complete;
            if let Exit::Meet { action, next, .. } = &context.job.program.blocks[group.block as usize].exit
                && group.mask != 0
            {
                action.iter().try_for_each(|action| action.run(&mut self.warp, context, group.mask))?;
                self.make_ready(group.at(*next));
            }
        }
        self.meeting.retain(|group| group.mask != 0);
        Ok(())
    }

    /// Each group that has not exited, with what it is doing and where.
    pub fn whereabouts(&self, program: &Program) -> Vec<(Group, String, Origin)> {
        let origins = |group: Group| &program.blocks[group.block as usize].origins;
        let last = |group| origins(group)[origins(group).len() - 1];
        let running = self.ready.iter().rev().map(|&group| (group, "loops".to_owned(), origins(group)[0]));
        let meeting = self.meeting.iter().map(|&group| {
            let members = self.warp.row(Slot::MEMBERS);
            let wanted = members.0[first_lane(group.mask)];
            let present = |lane| self.meeting.iter().any(|other| has(other.mask, lane)) && members.0[lane] == wanted;
            let missing = wanted & self.warp.live & !mask_where(present);
            (group, format!("waits for the lanes {missing:#010x} of its warp"), last(group))
        });
        let blocked =
            self.at_barrier.iter().map(|at| (at.group, format!("waits at barrier {}", at.id), last(at.group)));
        running.chain(meeting).chain(blocked).collect()
    }
}
