//! One block: its threads take turns, and wait for each other at barriers, at warp operations and at inline assembly.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use warpsmith_base::Diagnostic;
use warpsmith_device::volume;
use warpsmith_ir::MemoryKind;

use super::barrier::{BARRIERS, Barrier, BarrierKind};
use super::position::Position;
use super::vendor::{Caller, Lane, MachineCode, Reply, Surroundings, Wait};
use super::{Failure, Launch};
use crate::thread::{Stop, Thread};
use crate::{Arena, Call, Cause, Datum, Flaw, Freedom, source_line};

/// How many basic blocks a thread runs before the next has its turn.
const TURN: u64 = 1000;
/// How many rounds the rest of a warp waits for lanes that are spinning, before it goes on without them.
const ROUNDS_OF_PATIENCE: u32 = 16;
const MAX_PLACES_NAMED: usize = 4;

pub struct Block<'p> {
    first: Position,
    warp_size: usize,
    members: Vec<Member<'p>>,
    /// Apart from the members, so that the machine can borrow them.
    stacks: Vec<Arena>,
    barriers: [Barrier; BARRIERS],
    /// Of each warp.
    impatience: Vec<u32>,
    order: Vec<usize>,
}

struct Member<'p> {
    thread: Thread<'p>,
    state: State<'p>,
    /// The flag of `add.cc`, which outlives a statement of inline assembly.
    carry: bool,
    /// How often it has arrived at its cluster's barrier, and how often it has waited there.
    cluster_steps: [u64; 2],
}

enum State<'p> {
    Ready,
    Waiting(Wait, Call<'p>),
    Ended,
}

impl<'p> Member<'p> {
    fn resume(&mut self, result: &Datum) -> Result<(), Failure> {
        self.state = State::Ready;
        Ok(self.thread.resume(result)?)
    }

    fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready)
    }

    fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}

impl<'p> Block<'p> {
    pub fn start(
        launch: &mut Launch<'p, '_>,
        shared: &mut Arena,
        index: u64,
        rank: usize,
    ) -> Result<Block<'p>, Failure> {
        let count = volume(launch.grid.threads) as usize;
        let mut stacks = vec![Arena::new(MemoryKind::Stack); count];
        let mut members = Vec::new();
        for stack in &mut stacks {
            let memory = &mut launch.spaces.view(shared, stack);
            let thread = Thread::new(&launch.programs[rank], memory, launch.kernel, &launch.arguments)?;
            members.push(Member { thread, state: State::Ready, carry: false, cluster_steps: [0; 2] });
        }
        let warp_size = launch.vendor.warp_size();
        Ok(Block {
            first: Position::new(launch.grid, index, 0),
            warp_size,
            members,
            stacks,
            barriers: Default::default(),
            impatience: vec![0; count.div_ceil(warp_size)],
            order: (0..count).collect(),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.members.iter().all(Member::has_ended)
    }

    fn warp(&self, number: usize) -> Range<usize> {
        number * self.warp_size..self.members.len().min((number + 1) * self.warp_size)
    }

    /// Gives each thread a turn, and then lets go those whose wait is over. Says whether any has polled.
    pub fn round(&mut self, launch: &mut Launch<'p, '_>, shared: &mut Arena) -> Result<bool, Failure> {
        if launch.grid.reorders {
            launch.referee.choices.arrange(&mut self.order);
        }
        let mut polling_warps = 0u32;
        for turn in 0..self.order.len() {
            let index = self.order[turn];
            if self.members[index].is_ready() {
                let outcome =
                    self.take_turn(launch, shared, index).map_err(|failure| self.trace(launch, index, failure));
                launch.misuser = launch.misuser.or(launch.referee.misuse.map(|_| self.first.ahead(index)));
                polling_warps |= u32::from(outcome?) << (index / self.warp_size);
            }
        }
        if polling_warps != 0 {
            launch.referee.choices.met |= Freedom::ORDER;
        }
        for warp in 0..self.impatience.len() {
            self.end_meetings(self.warp(warp))?;
            if launch.vendor.runs_in_step() {
                self.run_earliest(launch, shared, self.warp(warp))?;
            } else {
                self.run_gathered(launch, shared, warp, polling_warps >> warp & 1 == 1)?;
            }
            self.arrive(self.warp(warp))?;
            self.open_barriers()?;
        }
        Ok(polling_warps != 0)
    }

    pub fn can_go_on(&self) -> bool {
        self.members.iter().any(Member::is_ready)
    }

    /// How often all its threads that have not ended have arrived at the cluster's barrier.
    pub fn cluster_arrivals(&self) -> u64 {
        let live = self.members.iter().filter(|member| !member.has_ended());
        live.map(|member| member.cluster_steps[0]).min().unwrap_or(u64::MAX)
    }

    /// Lets go the threads that wait for one of the first `phases` of that barrier.
    pub fn open_cluster_barrier(&mut self, phases: u64) -> Result<(), Failure> {
        for member in &mut self.members {
            if matches!(member.state, State::Waiting(Wait::Cluster, _)) && member.cluster_steps[1] < phases {
                member.cluster_steps[1] += 1;
                member.resume(&Datum::void())?;
            }
        }
        Ok(())
    }

    /// Says whether the thread has polled.
    fn take_turn(&mut self, launch: &mut Launch<'p, '_>, shared: &mut Arena, index: usize) -> Result<bool, Failure> {
        let place = self.first.ahead(index);
        let context = &launch.programs[0].module.context;
        let member = &mut self.members[index];
        let referee = &mut launch.referee;
        let memory = &mut launch.spaces.view(shared, &mut self.stacks[index]);
        let end = referee.branches + TURN;
        referee.choices.thread = place.number();
        loop {
            let turn = end.saturating_sub(referee.branches);
            let call = match member.thread.run(memory, referee, turn).map_err(|fault| place.blame(fault))? {
                Stop::Call(call) => call,
                Stop::Paused => return Ok(false),
                Stop::Polled => return Ok(true),
                Stop::Returned(_) => {
                    member.state = State::Ended;
                    return Ok(false);
                }
            };
            let reply = launch.vendor.reply(&call, Caller { context, thread: &member.thread, place, memory, referee });
            let placed = |it: Failure| Failure { diagnostic: place.blame(it.diagnostic.or_at(call.span)), ..it };
            match reply.map_err(placed)? {
                Reply::Result(result) => member.thread.resume(&result)?,
                Reply::Exit => {
                    member.state = State::Ended;
                    return Ok(false);
                }
                // An atomic operation or a spin takes its turn alone, and asks again if it cannot go on.
                Reply::Wait(Wait::Code(code)) if code.polls_alone() => {
                    member.state = State::Waiting(Wait::Code(code.clone()), call);
                    if !self.run_code(launch, shared, &*code, &[index])? {
                        self.members[index].state = State::Ready;
                    }
                    return Ok(true);
                }
                Reply::Wait(Wait::ClusterArrival) => {
                    member.cluster_steps[0] += 1;
                    member.thread.resume(&Datum::void())?;
                }
                Reply::Wait(wait) => {
                    member.state = State::Waiting(wait, call);
                    return Ok(false);
                }
            }
        }
    }

    /// Lets go the lanes whose masks have all come to the same operation, or have ended.
    fn end_meetings(&mut self, warp: Range<usize>) -> Result<(), Failure> {
        let lanes = &mut self.members[warp];
        'lanes: for first in 0..lanes.len() {
            let State::Waiting(Wait::Warp(ref action, mask), _) = lanes[first].state else { continue };
            let mut party = Vec::new();
            for (lane, member) in lanes.iter().enumerate().filter(|(lane, _)| mask >> lane & 1 == 1) {
                match &member.state {
                    State::Waiting(Wait::Warp(same, lanes), call) if Rc::ptr_eq(same, action) && *lanes == mask => {
                        party.push((lane, call))
                    }
                    State::Ended => {}
                    _ => continue 'lanes,
                }
            }
            let absent = |lane: usize| Flaw { cause: Cause::AbsentLane, origin: lanes[lane].thread.next_loc() };
            let results = party.iter().map(|&(lane, call)| (lane, action.result(lane, call, &party, absent(lane))));
            results.collect::<Vec<_>>().iter().try_for_each(|(lane, result)| lanes[*lane].resume(result))?;
        }
        Ok(())
    }

    /// Runs the lanes that wait at the earliest call, once no other lane is on its way to the same round of that.
    fn run_earliest(
        &mut self,
        launch: &mut Launch<'p, '_>,
        shared: &mut Arena,
        warp: Range<usize>,
    ) -> Result<(), Failure> {
        let progress = |index: usize| self.members[index].thread.progress();
        let code_of = |index: usize| match &self.members[index].state {
            State::Waiting(Wait::Code(code), _) => Some((index, code.clone())),
            _ => None,
        };
        let earliest = warp.clone().filter_map(code_of).min_by(|a, b| progress(a.0).cmp(progress(b.0)));
        let Some((first, code)) = earliest else { return Ok(()) };
        if warp.clone().any(|index| self.members[index].is_ready() && progress(index).le(progress(first))) {
            return Ok(());
        }
        let is_there = |&index: &usize| code_of(index).is_some() && progress(index).eq(progress(first));
        let group: Vec<usize> = warp.filter(is_there).collect();
        self.run_code(launch, shared, &*code, &group).map(drop).map_err(|failure| self.trace(launch, first, failure))
    }

    /// Runs the lanes that are at the same call together. Those that are earliest in the program go first, and only when
    /// no other lane can come along, so that lanes which parted meet again as they do on a GPU.
    fn run_gathered(
        &mut self,
        launch: &mut Launch<'p, '_>,
        shared: &mut Arena,
        number: usize,
        has_polled: bool,
    ) -> Result<(), Failure> {
        let gathers =
            |&index: &usize| matches!(self.members[index].state, State::Waiting(Wait::ActiveMask | Wait::Code(_), _));
        let mut waiting: Vec<usize> = self.warp(number).filter(gathers).collect();
        self.impatience[number] = if waiting.is_empty() { 0 } else { self.impatience[number] + u32::from(has_polled) };
        let is_impatient = self.impatience[number] > ROUNDS_OF_PATIENCE;
        if !is_impatient && self.members[self.warp(number)].iter().any(Member::is_ready) {
            return Ok(());
        }
        waiting.sort_by(|&a, &b| self.members[a].thread.calls().cmp(self.members[b].thread.calls()));
        let together = |&a: &usize, &b: &usize| {
            let [a, b] = [&self.members[a], &self.members[b]];
            let has_same_literals = match (&a.state, &b.state) {
                (State::Waiting(Wait::Code(a), _), State::Waiting(Wait::Code(b), _)) => Rc::ptr_eq(a, b),
                _ => true,
            };
            has_same_literals && a.thread.calls().eq(b.thread.calls())
        };
        for group in waiting.chunk_by(together).collect::<Vec<_>>() {
            let has_run = match &self.members[group[0]].state {
                State::Waiting(Wait::Code(code), _) => {
                    let outcome = self.run_code(launch, shared, &*code.clone(), group);
                    outcome.map_err(|failure| self.trace(launch, group[0], failure))?
                }
                State::Waiting(_, call) => {
                    let mask =
                        Datum::scalar(call.result, group.iter().map(|index| 1 << (index % self.warp_size)).sum());
                    group.iter().try_for_each(|&index| self.members[index].resume(&mask)).map(|()| true)?
                }
                _ => false,
            };
            if has_run && !is_impatient {
                return Ok(());
            }
        }
        self.impatience[number] = 0;
        Ok(())
    }

    /// Runs a fragment for a `group` of one warp's threads, unless they have to wait for others.
    fn run_code(
        &mut self,
        launch: &mut Launch<'p, '_>,
        shared: &mut Arena,
        code: &dyn MachineCode,
        group: &[usize],
    ) -> Result<bool, Failure> {
        let warp = self.warp(group[0] / self.warp_size);
        let at = self.members[group[0]].thread.next_loc();
        let context = &launch.programs[0].module.context;
        let lanes = warp.clone().map(|index| match &self.members[index] {
            Member { state: State::Waiting(_, call), carry, .. } if group.contains(&index) => Lane::Here(call, *carry),
            member if member.has_ended() => Lane::Ended,
            _ => Lane::Elsewhere,
        });
        let around = Surroundings {
            spaces: &mut launch.spaces,
            shared,
            stacks: &mut self.stacks[warp.clone()],
            referee: &mut launch.referee,
            place: self.first.ahead(warp.start),
        };
        let outcomes = code.run(&context.types, at, &lanes.collect::<Vec<_>>(), around);
        let placed = |it: Failure| Failure { diagnostic: it.diagnostic.or_at(context.span(at)), ..it };
        let Some(outcomes) = outcomes.map_err(placed)? else { return Ok(false) };
        for (lane, outcome) in outcomes {
            let member = &mut self.members[warp.start + lane];
            match outcome {
                Some((result, carry)) => member.resume(&result).map(|()| member.carry = carry)?,
                None => member.state = State::Ended,
            }
        }
        Ok(true)
    }

    /// A warp arrives at a barrier when all of its lanes that have not ended are there.
    fn arrive(&mut self, warp: Range<usize>) -> Result<(), Failure> {
        let lanes = &mut self.members[warp];
        let arrival = |member: &Member| match member.state {
            State::Waiting(Wait::Barrier(arrival), _) => Some(arrival),
            _ => None,
        };
        let Some(id) = lanes.iter().find_map(arrival).map(|first| first.id) else { return Ok(()) };
        if !lanes.iter().all(|member| member.has_ended() || arrival(member).is_some_and(|it| it.id == id)) {
            return Ok(());
        }
        self.barriers[id].arrive(lanes.iter().filter_map(arrival));
        for member in lanes {
            match (arrival(member), &mut member.state) {
                (Some(arrival), _) if arrival.kind == BarrierKind::Arrive => member.resume(&Datum::void())?,
                (Some(arrival), State::Waiting(wait, _)) => *wait = Wait::Counted(arrival),
                _ => {}
            }
        }
        Ok(())
    }

    fn open_barriers(&mut self) -> Result<(), Failure> {
        let live =
            self.members.chunks(self.warp_size).filter(|warp| !warp.iter().all(Member::has_ended)).count() as u64;
        for (id, barrier) in self.barriers.iter_mut().enumerate() {
            if !barrier.is_complete(self.impatience.len() as u64, live) {
                continue;
            }
            let barrier = std::mem::take(barrier);
            for member in &mut self.members {
                if let State::Waiting(Wait::Counted(arrival), call) = &member.state
                    && arrival.id == id
                {
                    member.resume(&barrier.result(arrival.kind, call))?;
                }
            }
        }
        Ok(())
    }

    /// Adds the line of the source at which a thread failed, and the calls that led there.
    #[cold]
    fn trace(&self, launch: &Launch<'p, '_>, index: usize, failure: Failure) -> Failure {
        let context = &launch.programs[0].module.context;
        let thread = &self.members[index].thread;
        let mut diagnostic = failure.diagnostic;
        if let Some(line) = source_line(context, thread.next_loc()).strip_prefix(", ") {
            diagnostic = diagnostic.with_note(format!("it is {line}"));
        }
        for (loc, _) in thread.calls().rev().filter(|&(loc, _)| loc != thread.next_loc()).take(MAX_PLACES_NAMED) {
            diagnostic =
                diagnostic.with_related(context.span(loc), format!("in this call{}", source_line(context, loc)));
        }
        Failure { diagnostic, ..failure }
    }

    /// Says where the threads are, when they are not going to end.
    pub fn whereabouts(&self, launch: &Launch<'p, '_>, heading: &str, how_long: &str) -> Diagnostic {
        let context = &launch.programs[0].module.context;
        let mut live: Vec<_> = self.members.iter().enumerate().filter(|(_, member)| !member.has_ended()).collect();
        live.sort_by_key(|(_, member)| (!member.is_ready(), member.thread.next_loc()));
        live.dedup_by_key(|(_, member)| member.thread.next_loc());
        let mut places = live.iter().map(|&(index, member)| {
            let doing = if member.is_ready() { "loops" } else { "waits" };
            let loc = member.thread.next_loc();
            (context.span(loc), format!("{} {doing}", self.first.ahead(index)), source_line(context, loc))
        });
        let (span, what, line) = places.next().unwrap_or_default();
        let first = Diagnostic::new(format!("{heading}: {what}{how_long}{line}")).or_at(span);
        places.take(MAX_PLACES_NAMED).fold(first, |all, (span, what, line)| all.with_related(span, what + &line))
    }
}

/// Hashes all the state that decides what the block does next, except the memory that its threads share.
impl Hash for Block<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for (member, stack) in self.members.iter().zip(&self.stacks) {
            (&member.thread, std::mem::discriminant(&member.state), member.cluster_steps, stack.contents()).hash(state);
        }
        (self.barriers, &self.impatience).hash(state);
    }
}
