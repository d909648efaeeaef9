//! Runs one warp, whose lanes may be in different places.
//!
//! Lanes in the same place form a group. The group that is deepest in calls, and then earliest in its function, runs
//! first; since blocks are in flow order, groups that parted meet again as early as they can. A group that loops
//! while polling memory, or for very long, is set aside so that the others can run: that is
//! how a lane that holds a lock gets to release it.

use warpsmith_device::{ErrorKind, Fault, Origin, Outcome, Vectors, fault};

use super::calls::Stacks;
use super::group::Group;
use crate::execute::{Context, describe_wait, run_action, run_block};
use crate::jit::{Frame, Workspace};
use crate::operand::{Destination, Slot};
use crate::program::{BarrierKind, BlockId, Exit};
use crate::row::{Mask, first_lane, has, mask_where};
use crate::warp::Warp;

/// How many instructions a warp runs before the next has its turn.
pub const SLICE: usize = 1 << 18;
/// How many polls show that a loop is waiting.
pub const POLLS: u32 = 16;

/// Stands for the barrier of the whole cluster, among the numbers of the block's own.
pub const CLUSTER_BARRIER: u32 = 16;
/// The same for that of a warpgroup.
pub const WARPGROUP_BARRIER: u32 = 17;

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

/// What one call of [`WarpState::run`] did.
#[derive(Default)]
pub struct Effort {
    pub instructions: usize,
    pub waited: bool,
    /// Whether it did anything but wait in vain for an mbarrier.
    pub worked: bool,
}

#[derive(Hash)]
pub struct WarpState {
    pub warp: Warp,
    pub stacks: Stacks,
    /// The next to run is the last.
    pub ready: Vec<Group>,
    set_aside: Vec<Group>,
    /// At the end of a basic block that ends in a meeting.
    pub meeting: Vec<Group>,
    pub at_barrier: Vec<AtBarrier>,
    /// Whether its last turn was spent waiting for an mbarrier.
    waits_for_mbarrier: bool,
    pub translated: Translated,
}

/// A warp's state in translated code.
#[derive(Default, Hash)]
pub struct Translated {
    pub frame: Frame,
    /// Whether the frame still has the registers, although the code has halted. All lanes are then at a barrier, or just
    /// past it.
    pub is_suspended: bool,
    /// Whether its last turn was too short for its work.
    pub is_busy: bool,
    /// Of the calls that its lanes are in.
    pub depth: u32,
}

impl AsMut<Warp> for WarpState {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Warp {
        &mut self.warp
    }
}

impl WarpState {
    pub fn new(warp: Warp) -> WarpState {
        WarpState {
            warp,
            stacks: Stacks::default(),
            ready: Vec::new(),
            set_aside: Vec::new(),
            meeting: Vec::new(),
            at_barrier: Vec::new(),
            waits_for_mbarrier: false,
            translated: Translated::default(),
        }
    }

    /// Runs until every lane has exited, is blocked at a barrier, or has been set aside.
    pub fn run(&mut self, context: &mut Context<'_>, workspace: &mut Option<Workspace>) -> Result<Effort, Stop> {
        let mut effort = Effort::default();
        context.vectors.run(
            #[inline(always)]
            |vectors| {
                while let Some(group) = self.ready.pop() {
                    self.run_group(context, workspace, vectors, group, &mut effort)?;
                }
                Ok(())
            },
        )?;
        while let Some(group) = self.set_aside.pop() {
            self.make_ready(group);
        }
        self.warp.polls = 0;
        self.translated.is_busy = effort.instructions >= SLICE;
        effort.worked |=
            std::mem::take(&mut context.has_passed_mbarrier) || !effort.waited || self.warp.awaited.is_none();
        self.waits_for_mbarrier = !effort.worked;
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
    fn run_group(
        &mut self,
        context: &mut Context<'_>,
        workspace: &mut Option<Workspace>,
        vectors: Vectors,
        mut group: Group,
        effort: &mut Effort,
    ) -> Result<(), Stop> {
        let program = context.launch.program;
        let has_translation = context.launch.jit.chosen().is_some();
        loop {
            // Lanes that are apart take long to enter, so they try only at the start of a long turn.
            let may_enter = has_translation
                && (group.mask == self.warp.live || self.translated.is_busy && effort.instructions == 0);
            if may_enter && self.run_translated(context, workspace, group, effort)? {
                return Ok(());
            }
            let block = &program.blocks[group.block as usize];
            if let Err((fault, origin)) = run_block(group.block, &mut self.warp, context, vectors, group.mask) {
                return Err(Stop { fault, group, origin });
            }
            let stop = move |fault| Stop { fault, group, origin: block.exit_origin };
            effort.instructions += block.instructions.len() + 1;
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
                    if self.meets_at_once(members, group.mask) && !context.is_sanitized() =>
                {
                    if !action.is_empty() {
                        run_action(action, &mut self.warp, context, group.mask).map_err(stop)?;
                    }
                    next
                }
                _ => return self.leave(context, &block.exit, group, effort).map_err(stop),
            };
            let is_overtaken = self.ready.last().is_some_and(|other| other.rank() <= group.at(next).rank());
            if is_overtaken || (next <= group.block && self.should_yield(effort)) {
                self.go(group, next, effort);
                return Ok(());
            }
            group.block = next;
        }
    }

    /// Notes which members the lanes name. True if those are exactly the lanes that are here, as they nearly always are.
    #[inline(always)]
    pub fn meets_at_once(&mut self, members: Slot, mask: Mask) -> bool {
        let row = *self.warp.row(members);
        let (named, namers) = row.leading_group(mask);
        self.warp.set_row(Destination::from(Slot::MEMBERS), &row, mask);
        namers == mask && named & self.warp.live == mask && self.meeting.is_empty()
    }

    #[inline]
    fn should_yield(&self, effort: &Effort) -> bool {
        self.warp.polls >= POLLS || effort.instructions >= SLICE
    }

    pub fn go(&mut self, group: Group, next: BlockId, effort: &mut Effort) {
        self.queue(group.at(next), next <= group.block, effort);
    }

    pub fn queue(&mut self, group: Group, may_be_loop: bool, effort: &mut Effort) {
        if may_be_loop && self.should_yield(effort) {
            let is_waiting = std::mem::take(&mut self.warp.polls) >= POLLS;
            effort.waited |= is_waiting;
            effort.worked |= !is_waiting;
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
            let group = group.only(rest);
            let lane = first_lane(rest);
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
                    let id = match kind {
                        BarrierKind::ArriveInCluster | BarrierKind::WaitInCluster => CLUSTER_BARRIER,
                        BarrierKind::WaitInWarpgroup => WARPGROUP_BARRIER,
                        _ => id,
                    };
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
            if let Exit::Meet { action, next, .. } = &context.launch.program.blocks[group.block as usize].exit
                && group.mask != 0
            {
                run_action(action, &mut self.warp, context, group.mask)?;
                self.make_ready(group.at(*next));
            }
        }
        self.meeting.retain(|group| group.mask != 0);
        Ok(())
    }

    /// Each group that has not exited, with what it is doing and where.
    pub fn whereabouts(&self, context: &Context<'_>) -> Vec<(Group, String, Origin)> {
        let program = context.launch.program;
        let block = |group: Group| &program.blocks[group.block as usize];
        let last = |group| block(group).exit_origin;
        let running = self.ready.iter().rev().map(|&group| {
            let wait =
                describe_wait(&self.warp, context).filter(|_| self.waits_for_mbarrier || block(group).takes_turns);
            (group, wait.unwrap_or_else(|| "loops".to_owned()), block(group).first_origin())
        });
        let meeting = self.meeting.iter().map(|&group| {
            let members = self.warp.row(Slot::MEMBERS);
            let wanted = members.0[first_lane(group.mask)];
            let present = |lane| self.meeting.iter().any(|other| has(other.mask, lane)) && members.0[lane] == wanted;
            let missing = wanted & self.warp.live & !mask_where(present);
            (group, format!("waits for the lanes {missing:#010x} of its warp"), last(group))
        });
        let blocked = self.at_barrier.iter().map(|at| match at.id {
            CLUSTER_BARRIER => (at.group, "waits at its cluster's barrier".to_owned(), last(at.group)),
            WARPGROUP_BARRIER => (at.group, "waits for the other warps of its warpgroup".to_owned(), last(at.group)),
            id => (at.group, format!("waits at barrier {id}"), last(at.group)),
        });
        running.chain(meeting).chain(blocked).collect()
    }
}
