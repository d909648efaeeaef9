//! Turns what a watched workgroup does into events for the sanitizer, or for the record of stores.
//!
//! Machine code has no fences, only the waits and the cache instructions that they are made of. So a wave releases
//! whenever all its stores have come as far as others can see, and an acquire is complete once the caches that it
//! reads through have been invalidated. The lanes of a wave are always in step.

mod absences;
mod quick;

use warpsmith_device::{Error, Outcome, Pointer, Watch, Window, Writer};
use warpsmith_sanitizer::{
    Access, BlockRecord, Cache as Level, Code, Data, Deed, Flow, LaunchRecord, RecordKeeper, Role, Rule, Sanitizer,
    Scope, SiteId,
};

use crate::flights::{MAX_IN_FLIGHT, Ticket};
use crate::lanes::source_lanes;
use crate::launch::LaunchState;
use crate::layout::{HOST_CALLS, is_in};
use crate::plan::{Plan, flows};
use crate::program::Op;
use crate::program::memory::Cache;
use crate::row::{Mask, first_lane, has, lanes_of};
use crate::wave::Wave;
use absences::Absences;
pub use quick::Offer;

pub struct Watcher<'a> {
    launch: &'a LaunchState<'a>,
    is_on: bool,
    block: u64,
    /// The accesses of the running instruction: those that move whole registers, and the others.
    logs: [Vec<Access>; 2],
    state: Option<Box<State<'a>>>,
}

struct State<'a> {
    plan: &'a Plan,
    code: Code<'a>,
    launch: LaunchRecord,
    keeper: RecordKeeper,
    block: BlockRecord,
    has_started: bool,
    waves: Vec<Traffic>,
    absences: Absences,
}

/// What one wave has under way.
#[derive(Clone, Default)]
struct Traffic {
    /// Ends with its last store to global memory, or its last writing back.
    stores: Ticket,
    /// Ends with its last load that may have read a flag.
    flag_loads: Ticket,
    /// Whether stores that it knows of may lie in a cache that other workgroups do not see.
    is_dirty: bool,
    /// Whether it has passed a barrier, and not yet invalidated a cache that only some waves have.
    may_be_stale: bool,
    /// The stores that a barrier does not order until they have been waited for.
    unsettled: Vec<(Ticket, SiteId, Vec<Access>)>,
}

impl<'a> Watcher<'a> {
    pub fn new(launch: &'a LaunchState<'a>) -> Watcher<'a> {
        let waves = launch.dispatch.warps_per_block();
        let state = launch.plan.map(|plan| State {
            plan,
            code: Plan::code(Some(plan)),
            launch: LaunchRecord::default(),
            keeper: launch.record.keeper(),
            block: BlockRecord::new(&launch.dispatch, 0),
            has_started: false,
            waves: vec![Traffic::default(); waves],
            absences: Absences::new(waves),
        });
        let is_on = launch.dispatch.launch.watch != Watch::Nothing;
        Watcher { launch, is_on, block: 0, logs: Default::default(), state: state.map(Box::new) }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline(always)]
    pub fn is_sanitizing(&self) -> bool {
        self.state.is_some()
    }

    /// Until a wave has some, its arithmetic is of no interest.
    #[inline(always)]
    pub fn has_taint(&self, wave: usize) -> bool {
        self.state.as_ref().is_some_and(|state| state.block.has_taint(wave))
    }

    #[inline]
    pub fn start_block(&mut self, index: u64) {
        self.block = index;
        if let Some(state) = &mut self.state {
            state.has_started = false;
            state.waves.fill(Traffic::default());
            state.absences.clear();
        }
    }

    /// Borrows the launch's record for a turn, which has to end with `suspend`.
    #[inline]
    pub fn resume(&mut self) -> Result<(), Error> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.keeper.swap(&mut state.launch);
        if !std::mem::replace(&mut state.has_started, true) {
            state.sanitizer(self.launch, 0).start_block(self.block);
        }
        state.sanitizer(self.launch, 0).resume_block()
    }

    #[inline]
    pub fn suspend(&mut self) {
        if let Some(state) = &mut self.state {
            state.keeper.swap(&mut state.launch);
        }
    }

    /// Each wave has its own buffer for calls to the host. The device library's `malloc` hands over its records with
    /// no acquire, and nothing tells those from its small blocks.
    fn is_watched(&self, address: u64) -> bool {
        !is_in(HOST_CALLS, address) && !self.launch.heap.is_some_and(|heap| heap.is_managed_by_kernels(address))
    }

    /// Comes before each write that is going to be logged.
    #[inline(always)]
    pub fn before_write(&mut self, pointer: Pointer, bytes: usize, is_update: bool) -> Outcome {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.sanitizer(self.launch, 0).before_write(pointer, bytes as u64, is_update)
    }

    #[inline(always)]
    pub fn log(&mut self, pointer: Pointer, bytes: usize, deed: Deed, is_whole: bool) {
        if self.is_on && self.is_watched(pointer.address) {
            self.logs[usize::from(!is_whole)].push(Access { pointer, size: bytes as u64, deed });
        }
    }

    /// Comes before each instruction of a sanitized launch.
    #[inline(always)]
    pub fn before(&mut self, op: &Op, wave: &Wave, index: usize) -> Outcome {
        if self.has_taint(index) || matches!(op, Op::Memory(_) | Op::Barrier { .. }) {
            self.follow(op, wave, index)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn follow(&mut self, op: &Op, wave: &Wave, index: usize) -> Outcome {
        let Some(state) = &mut self.state else { return Ok(()) };
        if state.block.has_taint(index) {
            state.spread(self.launch, op, wave, index);
        }
        match op {
            Op::Memory(access) if access.actions[0].1.writes() && wave.exec() != 0 => {
                state.release(self.launch, wave, index);
                state.absences.store(self.launch, self.block, wave, index)
            }
            Op::Barrier { signals: true, .. } => {
                state.release(self.launch, wave, index);
                state.absences.arrive(self.launch, self.block, wave, index)
            }
            _ => Ok(()),
        }
    }

    /// Takes the log of one action of the running instruction.
    #[inline]
    pub fn review(&mut self, action: usize, ticket: Ticket, wave: &Wave, index: usize) -> Outcome {
        if !self.is_on {
            return Ok(());
        }
        let outcome = match &mut self.state {
            Some(state) => state.review(self.launch, &self.logs, (action, ticket), wave, index),
            None => {
                self.record_stores(wave, index);
                Ok(())
            }
        };
        self.logs.iter_mut().for_each(Vec::clear);
        outcome
    }

    fn record_stores(&self, wave: &Wave, index: usize) {
        let mut stores = self.launch.dispatch.memory.stores();
        let span = self.launch.program.notes[wave.next].origin.span;
        for access in self.logs.iter().flatten().filter(|it| it.deed.writes() && it.pointer.window == Window::Global) {
            let thread = (index * wave.lanes() + access.pointer.lane) as u32;
            stores.record(access.pointer.address, access.size, Writer { block: self.block, thread, span });
        }
    }

    pub fn use_cache(&mut self, cache: Cache, ticket: Ticket, wave: &Wave, index: usize) {
        let Some(state) = &mut self.state else { return };
        let traffic = &mut state.waves[index];
        if cache.writes_back {
            traffic.is_dirty = false;
            traffic.stores = traffic.stores.and(ticket);
        }
        // Until the flag has arrived, an old value may yet find its way into the cache.
        if wave.flights.has_ended(&traffic.flag_loads) {
            traffic.may_be_stale &= !cache.invalidates_own;
            let levels = [(cache.invalidates_shared, Level::OfBlock), (cache.invalidates_own, Level::OfWarp)];
            levels
                .into_iter()
                .filter(|it| it.0)
                .for_each(|(_, level)| state.sanitizer(self.launch, index).invalidate(level));
        }
    }

    pub fn open_barrier(&mut self, waves: &[Wave], arrived: Mask, live: Mask) -> Outcome {
        let Some(state) = &mut self.state else { return Ok(()) };
        let ended: Vec<_> = (0..waves.len())
            .filter(|index| !has(live | arrived, *index))
            .map(|index| (index, waves[index].all))
            .collect();
        state.sanitizer(self.launch, 0).open(0, [arrived; 2], &ended)?;
        state.absences.open(arrived);
        let is_dirty = state.waves.iter().any(|traffic| traffic.is_dirty);
        for index in lanes_of(arrived) {
            state.waves[index].is_dirty = is_dirty;
            state.waves[index].may_be_stale = state.plan.is_split;
            // What is still in flight happens after the barrier as well.
            let mut unsettled = std::mem::take(&mut state.waves[index].unsettled);
            unsettled.retain(|(ticket, ..)| !waves[index].flights.has_ended(ticket));
            for (_, site, log) in &unsettled {
                state.sanitizer(self.launch, index).review_late(*site, log)?;
            }
            state.waves[index].unsettled = unsettled;
        }
        Ok(())
    }
}

impl<'a> State<'a> {
    fn sanitizer<'s>(&'s mut self, launch: &'s LaunchState<'a>, wave: usize) -> Sanitizer<'s> {
        Sanitizer {
            dispatch: &launch.dispatch,
            code: &self.code,
            launch: &mut self.launch,
            block: &mut self.block,
            warp: wave,
        }
    }

    fn spread(&mut self, launch: &LaunchState<'a>, op: &Op, wave: &Wave, index: usize) {
        let watched = &self.plan.steps[wave.next];
        let mut sanitizer = self.sanitizer(launch, index);
        for movement in &watched.movements {
            sanitizer.spread(&movement.flow, || movement.conditions(wave), movement.lanes(wave));
        }
        if let (Some(result), Op::Lanes(lane_move)) = (watched.shuffled, op) {
            let sources = source_lanes(lane_move, wave);
            let lanes = if flows::is_scalar(result) { wave.all } else { wave.exec() };
            sanitizer.shuffle(watched.site, result, |lane| usize::from(sources[lane]) % wave.lanes(), wave.all, lanes);
        }
    }

    /// Comes before anything through which another wave could learn of what this one has done.
    fn release(&mut self, launch: &LaunchState<'a>, wave: &Wave, index: usize) {
        let traffic = &self.waves[index];
        let has_stored = wave.flights.has_ended(&traffic.stores);
        let fences = [has_stored || !self.plan.is_split, has_stored && !traffic.is_dirty];
        for (site, _) in self.plan.fences.into_iter().zip(fences).filter(|it| it.1) {
            site.into_iter().for_each(|site| self.sanitizer(launch, index).fence(site, wave.all));
        }
    }

    fn review(
        &mut self,
        launch: &LaunchState<'a>,
        [whole, parts]: &[Vec<Access>; 2],
        (action, ticket): (usize, Ticket),
        wave: &Wave,
        index: usize,
    ) -> Outcome {
        let plan = self.plan;
        let watched = &plan.steps[wave.next];
        let site = &plan.sites[watched.site as usize];
        let data = &watched.data[action];
        let is_scalar = matches!(launch.program.steps[wave.next].op, Op::ScalarMemory(_));
        let mut sanitizer = self.sanitizer(launch, index);
        sanitizer.keep_step();
        sanitizer.review(watched.site, data, whole, 0, wave.exec())?;
        if !parts.is_empty() {
            sanitizer.review(
                watched.site,
                &Data { registers: vec![None], is_elementwise: true, is_lone: false },
                parts,
                0,
                wave.exec(),
            )?;
        }
        if is_scalar && sanitizer.block.has_taint(index) {
            let lane = first_lane(wave.exec());
            for &register in data.registers.iter().flatten() {
                let offer = Flow {
                    site: 0,
                    rule: Rule::Move,
                    sources: vec![Some(register)],
                    results: vec![Flow::OFFERED],
                    needs: Vec::new(),
                };
                sanitizer.spread(&offer, || [0; 2], wave.all);
                sanitizer.shuffle(watched.site, register, |_| lane, wave.all, wave.all);
            }
        }
        let traffic = &mut self.waves[index];
        if site.scope.is_some() && (site.is_load || site.role == Role::Atomic) {
            traffic.flag_loads = traffic.flag_loads.and(ticket);
        }
        let writes = whole.iter().chain(parts).copied().filter(|access| access.deed.writes());
        let is_global = writes.clone().any(|access| access.pointer.window == Window::Global);
        self.note_writes(writes, is_global, ticket, wave, index);
        Ok(())
    }

    /// What the running instruction has written, and whether any of that is in global memory.
    fn note_writes(
        &mut self,
        writes: impl Iterator<Item = Access>,
        is_global: bool,
        ticket: Ticket,
        wave: &Wave,
        index: usize,
    ) {
        let plan = self.plan;
        let watched = &plan.steps[wave.next];
        let traffic = &mut self.waves[index];
        if is_global {
            traffic.stores = traffic.stores.and(ticket);
            traffic.is_dirty |= plan.writes_back && plan.sites[watched.site as usize].scope < Some(Scope::Device);
        }
        if let Some(late) = watched.late {
            // The waves of a workgroup that share a cache use it in order.
            let needs_wait = |access: &Access| match access.pointer.window {
                Window::Global => plan.is_split,
                window => window == Window::Shared,
            };
            traffic.unsettled.retain(|(ticket, ..)| !wave.flights.has_ended(ticket));
            traffic.unsettled.push((ticket, late, writes.filter(needs_wait).collect()));
            traffic.unsettled.drain(..traffic.unsettled.len().saturating_sub(MAX_IN_FLIGHT));
        }
    }
}
