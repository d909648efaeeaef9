//! Runs one block of threads: its warps in turn, and the barriers between them.

use std::hash::{Hash, Hasher};

use warpsmith_base::demangle;
use warpsmith_device::{Act, Error, ErrorKind, Fault, Origin, Outcome, coordinates, fault};
use warpsmith_sanitizer::WARPS_PER_GROUP;

use super::group::Group;
use super::warp::{CLUSTER_BARRIER, Effort, SLICE, Stop, WARPGROUP_BARRIER, WarpState};
use crate::execute::{Context, grow_stack};
use crate::jit::Workspace;
use crate::launch::LaunchState;
use crate::operand::{Destination, Predicate, Slot};
use crate::program::BarrierKind;
use crate::row::{ALL, LANES, Row, first_lane, has, lanes_of, lanes_of_warp};
use crate::warp::Warp;

/// What a warp's waiting is charged, in instructions, so that a block that only waits ends its turn soon.
const COST_OF_WAITING: usize = SLICE / 32;
/// The sanitizer reviews every poll, which makes waiting about eight times as dear.
const COST_OF_SANITIZED_WAITING: usize = 8 * COST_OF_WAITING;
/// How many calls a report names.
const MAX_NOTES: usize = 4;

#[derive(Clone, Copy, Default, Hash)]
struct Barrier {
    /// One bit for each warp that has arrived.
    warps: u32,
    /// A warp that does not wait may arrive more than once.
    arrivals: u32,
    threads: Option<u32>,
    ayes: u32,
    noes: u32,
}

pub struct Block<'a> {
    pub index: u64,
    pub context: Context<'a>,
    pub warps: Vec<WarpState>,
    live_warps: u32,
    barriers: [Barrier; 16],
    /// The barriers that some warp has arrived at.
    pending: u16,
    /// The warps that have arrived at the cluster's barrier, and those whose next wait there is already over.
    arrived_in_cluster: u32,
    passed_in_cluster: u32,
    /// The warps that wait for the rest of their warpgroup.
    waiting_in_warpgroup: u32,
    /// Whether the kernel's frame is still set up, from the block before.
    has_frames: bool,
    /// What went wrong in lockstep, to be reported in the turn of each warp.
    held: Vec<(usize, Stop)>,
    /// For translated code, once a warp has entered that.
    pub workspace: Option<Workspace>,
    /// The warps that are in a ring.
    pub in_ring: u32,
}

/// All that decides what the block does next, apart from global memory.
impl Hash for Block<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.warps, &self.barriers, self.arrived_in_cluster, self.passed_in_cluster, &self.context.shared)
            .hash(hasher);
        self.context.tensor_memories.hash(hasher);
    }
}

impl<'a> Block<'a> {
    /// A block that has to be started, and can be started again when it has ended.
    pub fn new(launch: &'a LaunchState<'a>, rank: usize) -> Self {
        let warp = |index| {
            let mut state = WarpState::new(Warp::new(launch.program.registers));
            for &(row, preset) in &launch.program.presets {
                *state.warp.row_mut(Slot::at(row)) = launch.preset(preset, [0; 3], index);
            }
            state
        };
        let warps: Vec<_> = (0..launch.dispatch.warps_per_block()).map(warp).collect();
        Block {
            index: 0,
            context: Context::new(launch, rank),
            warps,
            live_warps: 0,
            barriers: Default::default(),
            pending: 0,
            arrived_in_cluster: 0,
            passed_in_cluster: 0,
            waiting_in_warpgroup: 0,
            has_frames: false,
            held: Vec::new(),
            workspace: None,
            in_ring: 0,
        }
    }

    pub fn start(&mut self, index: u64) -> Result<(), Error> {
        let launch = self.context.launch;
        let kernel = &launch.program.functions[0];
        let place = self.take_place(index);
        // These come first among the presets.
        for &(row, preset) in launch.program.presets.iter().take_while(|(_, preset)| preset.differs_between_blocks()) {
            let words = Row::splat(launch.block_preset(preset, place));
            self.warps.iter_mut().for_each(|state| *state.warp.row_mut(Slot::at(row)) = words);
        }
        self.live_warps = self.warps.len() as u32;
        lanes_of(std::mem::take(&mut self.pending).into()).for_each(|id| self.barriers[id] = Barrier::default());
        self.arrived_in_cluster = 0;
        self.passed_in_cluster = 0;
        self.waiting_in_warpgroup = 0;
        self.watched(|block| block.context.sanitizer().into_iter().for_each(|mut it| it.start_block(index)));
        let frame = launch.program.kernel_frame();
        for warp in 0..self.warps.len() {
            let group = Group {
                block: kernel.entry,
                depth: 0,
                mask: lanes_of_warp(warp, launch.request.threads_per_block() as usize),
            };
            let state = &mut self.warps[warp];
            state.warp.live = group.mask;
            state.warp.awaited = None;
            state.ready.push(group);
            state.stacks.clear(launch.program);
            if self.has_frames {
                continue;
            }
            state.warp.set_row(Destination::from(Slot::FRAME), &Row::splat(frame), ALL);
            grow_stack(&mut state.warp, &mut self.context, u64::from(frame) + u64::from(kernel.frame_size), ALL)
                .map_err(|fault| self.report(warp, Stop { fault, group, origin: Origin::default() }))?;
        }
        self.has_frames = !launch.program.moves_stack;
        Ok(())
    }

    /// Gives it its index and fresh shared memory, and says where it is in the grid.
    #[inline(always)]
    pub fn take_place(&mut self, index: u64) -> [u32; 3] {
        self.index = index;
        self.context.block = index;
        self.context.shared.fill(Row::default());
        coordinates(index, self.context.launch.request.grid)
    }

    fn watched<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.context.swap_launch_record();
        let result = work(self);
        self.context.swap_launch_record();
        result
    }

    /// Gives each warp that can run a turn, and adds what they did to `effort`. A warp that a barrier lets go meanwhile waits
    /// for the next call, so the order after a barrier is the same whichever warps had a head start to it.
    pub fn run_warps(&mut self, effort: &mut Effort) -> Result<(), Error> {
        self.watched(|block| {
            block.context.sanitizer().map_or(Ok(()), |mut sanitizer| sanitizer.resume_block())?;
            let ready = block.warps.iter().rfold(0, |ready, state| ready << 1 | u32::from(!state.ready.is_empty()));
            lanes_of(ready).try_for_each(|warp| block.run_warp(warp, effort))
        })
    }

    #[inline(always)]
    fn run_warp(&mut self, warp: usize, total: &mut Effort) -> Result<(), Error> {
        if let Some(at) = self.held.iter().position(|(faulty, _)| *faulty == warp) {
            let (_, stop) = self.held.swap_remove(at);
            return Err(self.report(warp, stop));
        }
        self.context.warp = warp;
        let effort =
            self.warps[warp].run(&mut self.context, &mut self.workspace).map_err(|stop| self.report(warp, stop))?;
        let cost_of_waiting = if self.context.is_sanitized() { COST_OF_SANITIZED_WAITING } else { COST_OF_WAITING };
        total.instructions += effort.instructions + usize::from(effort.waited) * cost_of_waiting;
        total.waited |= effort.waited;
        total.worked |= effort.worked;
        self.settle(warp).map_err(|fault| self.report_at_barrier(warp, *fault))
    }

    pub fn has_ended(&self) -> bool {
        self.live_warps == 0
    }

    /// Whether these warps are all that have not exited, and no barrier has had any arrivals.
    pub fn has_only_live(&self, warps: u32) -> bool {
        warps.count_ones() == self.live_warps && self.pending == 0
    }

    /// The lanes count as ready, so that the warp has a turn in which to report the fault.
    pub fn hold(&mut self, warp: usize, stop: Stop) {
        self.warps[warp].make_ready(stop.group);
        self.held.push((warp, stop));
    }

    pub fn is_held(&self, warp: usize) -> bool {
        self.held.iter().any(|(faulty, _)| *faulty == warp)
    }

    /// Does what ends a warp's turn, if the warp has no lanes left to run. Only a sanitizer, a cluster's barrier or
    /// tensor memory could show a fault in that, and a launch that runs in lockstep has none of them.
    pub fn settle_if_stopped(&mut self, warp: usize) {
        if self.warps[warp].ready.is_empty() {
            let outcome = self.settle(warp);
            debug_assert!(outcome.is_ok());
        }
    }

    /// After a warp has run: it may have ended, or reached a barrier.
    fn settle(&mut self, warp: usize) -> Outcome {
        self.live_warps -= u32::from(self.warps[warp].warp.live == 0);
        self.arrive(warp)?;
        self.open_barriers()?;
        if self.waiting_in_warpgroup != 0 {
            self.open_warpgroup_barrier(warp);
        }
        if !self.has_ended() {
            return Ok(());
        }
        self.context.tensor_memories.get(self.context.rank).map_or(Ok(()), |memory| memory.check_all_freed())?;
        self.context.sanitize(|sanitizer| sanitizer.end_block())
    }

    /// Lets the warpgroup of a warp go on, if all of it has come or exited.
    fn open_warpgroup_barrier(&mut self, warp: usize) {
        let first = warp / WARPS_PER_GROUP * WARPS_PER_GROUP;
        let members = first..self.warps.len().min(first + WARPS_PER_GROUP);
        if members.clone().all(|warp| has(self.waiting_in_warpgroup, warp) || self.warps[warp].warp.live == 0) {
            for warp in members {
                self.waiting_in_warpgroup &= !(1 << warp);
                release(&mut self.warps[warp], |_, id| id == WARPGROUP_BARRIER);
            }
        }
    }

    fn reach_cluster_barrier(&mut self, warp: usize, kind: BarrierKind) -> Outcome {
        if kind == BarrierKind::ArriveInCluster {
            if has(self.arrived_in_cluster, warp) {
                let lane = first_lane(self.warps[warp].warp.live);
                return fault(ErrorKind::Barrier, lane, "arrives at its cluster's barrier twice in one phase");
            }
            self.arrived_in_cluster |= 1 << warp;
            self.context.sanitizer().into_iter().for_each(|mut sanitizer| sanitizer.arrive_in_cluster());
        } else if has(self.passed_in_cluster, warp) {
            self.passed_in_cluster &= !(1 << warp);
            self.context.sanitizer().into_iter().for_each(|mut sanitizer| sanitizer.leave_cluster_barrier());
        } else {
            return Ok(());
        }
        release(&mut self.warps[warp], |_, id| id == CLUSTER_BARRIER);
        Ok(())
    }

    /// Whether some of its warps have arrived at the cluster's barrier, and whether all have that have not exited.
    pub fn arrivals_in_cluster(&self) -> [bool; 2] {
        let is_accounted_for =
            |(warp, state): (usize, &WarpState)| has(self.arrived_in_cluster, warp) || state.warp.live == 0;
        [self.arrived_in_cluster != 0, self.warps.iter().enumerate().all(is_accounted_for)]
    }

    pub fn open_cluster_barrier(&mut self) -> Result<(), Error> {
        self.passed_in_cluster |= std::mem::take(&mut self.arrived_in_cluster);
        self.watched(|block| {
            block.context.sanitizer().into_iter().for_each(|mut sanitizer| sanitizer.open_cluster_barrier());
            for warp in lanes_of(block.passed_in_cluster) {
                block.context.warp = warp;
                if block.warps[warp].at_barrier.first().is_some_and(|at| at.id == CLUSTER_BARRIER) {
                    block.arrive(warp).map_err(|fault| block.report_at_barrier(warp, *fault))?;
                }
            }
            Ok(())
        })
    }

    fn report_at_barrier(&self, warp: usize, fault: Fault) -> Error {
        self.context.launch.dispatch.report(self.index, warp, Origin::default(), fault)
    }

    /// A warp arrives at a barrier when all of its lanes that have not exited are there.
    fn arrive(&mut self, warp: usize) -> Outcome {
        let state = &mut self.warps[warp];
        let Some(&first) = state.at_barrier.first() else { return Ok(()) };
        let same = state.at_barrier.iter().filter(|other| other.id == first.id);
        if same.fold(0, |mask, other| mask | other.group.mask) != state.warp.live {
            return Ok(());
        } else if first.id == WARPGROUP_BARRIER {
            self.waiting_in_warpgroup |= 1 << warp;
            return Ok(());
        } else if first.id == CLUSTER_BARRIER {
            let origin = self.context.launch.program.blocks[first.group.block as usize].exit_origin;
            return self.reach_cluster_barrier(warp, first.kind).map_err(|fault| Box::new(fault.at(origin)));
        }
        let barrier = &mut self.barriers[first.id as usize];
        let ayes = (state.warp.test(Predicate::VOTE) & state.warp.live).count_ones();
        barrier.ayes += ayes;
        barrier.noes += state.warp.live.count_ones() - ayes;
        barrier.arrivals += 1;
        barrier.warps |= 1 << warp;
        barrier.threads = first.threads.filter(|threads| *threads != 0);
        self.pending |= 1 << first.id;
        release(state, |kind, _| kind == BarrierKind::Arrive);
        let waits = first.kind != BarrierKind::Arrive;
        let is_whole = barrier.threads.is_none();
        self.context.sanitize(|sanitizer| sanitizer.arrive(first.id as usize, state.warp.live.into(), waits, is_whole))
    }

    fn open_barriers(&mut self) -> Outcome {
        for id in lanes_of(self.pending.into()) {
            let barrier = self.barriers[id];
            // A barrier for the whole block does not wait for warps that have exited.
            let some_warps =
                barrier.threads.map(|threads| threads / 32).filter(|warps| *warps != self.warps.len() as u32);
            if barrier.arrivals < some_warps.unwrap_or(self.live_warps) {
                continue;
            }
            if self.context.is_sanitized() {
                self.check_opening(id, some_warps.is_none())?;
            }
            for warp in lanes_of(barrier.warps) {
                let state = &mut self.warps[warp];
                for at in state.at_barrier.iter().filter(|at| at.id == id as u32 && at.kind == BarrierKind::Count) {
                    let counts = Destination::from(Slot::EXCHANGE);
                    state.warp.set_row(counts, &Row::splat(barrier.ayes), at.group.mask);
                    state.warp.set_row(counts.word(1), &Row::splat(barrier.noes), at.group.mask);
                }
                release(state, |_, other| other == id as u32);
            }
            self.barriers[id] = Barrier::default();
            self.pending &= !(1 << id);
        }
        Ok(())
    }

    fn check_opening(&mut self, id: usize, is_for_all: bool) -> Outcome {
        let arrived = self.barriers[id].warps;
        let waits = |warp: &usize| self.warps[*warp].at_barrier.iter().any(|at| at.id == id as u32);
        let waiting = lanes_of(arrived).filter(waits).fold(0, |waiting, warp| waiting | 1 << warp);
        let exited = self.warps.iter().map(|state| !state.warp.live).enumerate();
        let exited: Vec<_> = exited
            .filter(|(warp, gone)| *gone != 0 && (is_for_all || has(arrived, *warp)))
            .map(|(warp, gone)| (warp, gone.into()))
            .collect();
        self.context.sanitize(|sanitizer| sanitizer.open(id, [arrived.into(), waiting], &exited))
    }

    #[cold]
    fn report(&self, warp: usize, Stop { fault, group, origin }: Stop) -> Error {
        // A meeting's fault may be of lanes that are in other calls.
        let launch = self.context.launch;
        let lane = fault.lane;
        let depth = if fault.origin.is_none() { group.depth } else { 0 };
        let mut error = launch.dispatch.report(self.index, warp, origin, *fault);
        for (site, callee) in self.warps[warp].stacks.trace(depth, lane).take(MAX_NOTES) {
            let origin = launch.program.blocks[site as usize].exit_origin;
            let name = demangle(&launch.program.functions[callee].name);
            let label = format!("in this call of `{name}`{}", launch.dispatch.name_source(origin));
            error.diagnostic = error.diagnostic.with_related(origin.span, label);
        }
        error
    }

    /// What each group of threads that has not exited is doing.
    #[cold]
    pub fn whereabouts(&self) -> impl Iterator<Item = Act> {
        self.warps.iter().enumerate().flat_map(move |(warp, state)| {
            let act = move |(group, deed, origin): (Group, _, _)| Act {
                block: self.index,
                thread: warp * LANES + first_lane(group.mask),
                origin,
                deed,
            };
            state.whereabouts(&self.context).into_iter().map(act)
        })
    }
}

/// Lets go the groups that `chosen` picks by their kind of barrier and its number.
fn release(state: &mut WarpState, chosen: impl Fn(BarrierKind, u32) -> bool) {
    while let Some(index) = state.at_barrier.iter().position(|at| chosen(at.kind, at.id)) {
        let at = state.at_barrier.swap_remove(index);
        state.make_ready(at.group.at(at.next));
    }
}
