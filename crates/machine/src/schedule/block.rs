//! Runs one block of threads: its warps in turn, and the barriers between them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpsmith_base::demangle;
use warpsmith_device::{Act, Error, ErrorKind, Origin, Outcome, Watch, coordinates};
use warpsmith_sanitizer::{BlockRecord, LaunchRecord};

use super::lanes::{Group, Lanes, SLICE, Stop};
use super::{Job, grow_stack};
use crate::access::{Context, Records};
use crate::program::{BarrierKind, Preset};
use crate::warp::{ALL, LANES, Predicate, Row, Slot, Target, Warp, first_lane, has, lanes_of};

/// What a warp's waiting is charged, in steps, so that a block that only waits ends its turn soon.
const COST_OF_WAITING: usize = SLICE / 32;
/// The most turns in which a block is watched for a state that it has been in before.
const MAX_PATIENCE: u32 = 64;
/// How many calls or other threads a report names.
const MAX_NOTES: usize = 4;

/// How a block fared, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It came back to the same state, without polling.
    Endless,
    /// It came back to the same state while polling, so it ends only if another block changes memory.
    Stuck,
    Waiting,
    Working,
    Ended,
}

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
    pub warps: Vec<Lanes>,
    live_warps: u32,
    barriers: [Barrier; 16],
    /// The barriers that some warp has arrived at.
    pending: u16,
    patience: u32,
    /// Then it most likely still is, which the shortest turns will show.
    was_stuck: bool,
    /// Whether the kernel's frame is still set up, from the block before.
    has_frames: bool,
    /// What went wrong in lockstep, to be reported in the turn of each warp.
    held: Vec<(usize, Stop)>,
}

impl<'a> Block<'a> {
    /// A block that has to be started, and can be started again when it has ended.
    pub fn new(job: &'a Job<'a>) -> Self {
        let warp = |index| {
            let mut lanes = Lanes::new(Warp::new(job.program.rows, job.program.predicates));
            for &(row, preset) in &job.program.presets {
                *lanes.warp.row_mut(Slot::at(row)) = job.preset(preset, [0; 3], index);
            }
            lanes
        };
        let warps: Vec<_> = (0..job.dispatch.warps_per_block()).map(warp).collect();
        let watch = (job.launch.watch == Watch::Sanitize)
            .then(|| Box::new(Records { launch: LaunchRecord::default(), block: BlockRecord::new(&job.dispatch) }));
        let context = Context::new(job, watch);
        let barriers = Default::default();
        Block {
            index: 0,
            context,
            warps,
            live_warps: 0,
            barriers,
            pending: 0,
            patience: 0,
            was_stuck: false,
            has_frames: false,
            held: Vec::new(),
        }
    }

    pub fn start(&mut self, index: u64) -> Result<(), Error> {
        let job = self.context.job;
        let (kernel, place) = (&job.program.functions[0], coordinates(index, job.launch.grid));
        (self.index, self.live_warps, self.patience) = (index, self.warps.len() as u32, 2);
        lanes_of(std::mem::take(&mut self.pending).into()).for_each(|id| self.barriers[id] = Barrier::default());
        self.context.block = index;
        self.watched(|block| block.context.sanitizer().into_iter().for_each(|mut it| it.start_block(index)));
        self.context.shared.fill(Row::default());
        let frame = job.program.kernel_frame();
        for warp in 0..self.warps.len() {
            let lanes = &mut self.warps[warp];
            // These come first among the presets.
            for &(row, preset) in &job.program.presets {
                let Preset::Block(axis) = preset else { break };
                *lanes.warp.row_mut(Slot::at(row)) = Row::splat(place[axis]);
            }
            let threads = (job.launch.threads_per_block() as usize - warp * LANES).min(LANES);
            let group = Group { block: kernel.entry, depth: 0, mask: ALL >> (LANES - threads) };
            lanes.warp.live = group.mask;
            lanes.ready.push(group);
            lanes.stacks.clear(job.program);
            if self.has_frames {
                continue;
            }
            lanes.warp.set_row(Target::lasting(Slot::FRAME), &Row::splat(frame), ALL);
            grow_stack(&mut lanes.warp, &mut self.context, u64::from(frame) + u64::from(kernel.frame_size), ALL)
                .map_err(|fault| self.report(warp, Stop { fault, group, origin: Origin::default() }))?;
        }
        self.has_frames = !job.program.moves_stack;
        Ok(())
    }

    /// Runs for a few milliseconds, or for longer while it seems to be getting nowhere.
    pub fn advance(&mut self) -> Result<Pace, Error> {
        self.watched(Block::take_turns)
    }

    fn watched<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.context.swap_launch_record();
        let result = work(self);
        self.context.swap_launch_record();
        result
    }

    fn take_turns(&mut self) -> Result<Pace, Error> {
        let (mut first_state, mut pace) = (None, Pace::Working);
        let steps = if std::mem::take(&mut self.was_stuck) { 1 } else { SLICE };
        self.context.had_effect = false;
        self.context.sanitizer().map_or(Ok(()), |mut sanitizer| sanitizer.resume_block())?;
        for _ in 0..self.patience {
            pace = self.turn(steps)?;
            if pace == Pace::Ended || self.context.had_effect || self.context.job.must_stop() {
                return Ok(pace);
            }
            let state = Some(FxBuildHasher.hash_one((&self.warps, &self.barriers, &self.context.shared)));
            if first_state == state {
                self.was_stuck = true;
                return Ok(if pace == Pace::Waiting { Pace::Stuck } else { Pace::Endless });
            }
            first_state = first_state.or(state);
        }
        self.patience = (2 * self.patience).min(MAX_PATIENCE);
        Ok(pace)
    }

    /// Gives every warp the same number of chances, so that what happens next depends on the block's state alone.
    fn turn(&mut self, steps: usize) -> Result<Pace, Error> {
        let (mut spent, mut pace) = (0, Pace::Working);
        while spent < steps {
            let before = spent;
            for warp in 0..self.warps.len() {
                if self.warps[warp].ready.is_empty() {
                    continue;
                }
                if let Some(at) = self.held.iter().position(|(faulty, _)| *faulty == warp) {
                    let (_, stop) = self.held.swap_remove(at);
                    return Err(self.report(warp, stop));
                }
                self.context.warp = warp;
                let effort = self.warps[warp].run(&mut self.context).map_err(|stop| self.report(warp, stop))?;
                spent += effort.steps + usize::from(effort.waited) * COST_OF_WAITING;
                pace = if effort.waited { Pace::Waiting } else { pace };
                self.settle(warp)
                    .map_err(|fault| self.context.job.dispatch.report(self.index, warp, Origin::default(), *fault))?;
            }
            if self.live_warps == 0 {
                return Ok(Pace::Ended);
            } else if spent == before {
                return Err(self.stalled(ErrorKind::Deadlock, "for ever"));
            }
        }
        Ok(pace)
    }

    pub fn has_ended(&self) -> bool {
        self.live_warps == 0
    }

    pub fn hold(&mut self, warp: usize, stop: Stop) {
        self.held.push((warp, stop));
    }

    /// As at the end of a warp's turn, in a launch that has no sanitizer to find fault with a barrier.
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
        self.open_barriers()
    }

    /// A warp arrives at a barrier when all of its lanes that have not exited are there.
    fn arrive(&mut self, warp: usize) -> Outcome {
        let lanes = &mut self.warps[warp];
        let Some(&first) = lanes.at_barrier.first() else { return Ok(()) };
        let same = lanes.at_barrier.iter().filter(|other| other.id == first.id);
        let barrier = &mut self.barriers[first.id as usize];
        if same.fold(0, |mask, other| mask | other.group.mask) != lanes.warp.live {
            return Ok(());
        }
        let ayes = (lanes.warp.test(Predicate::VOTE) & lanes.warp.live).count_ones();
        barrier.ayes += ayes;
        barrier.noes += lanes.warp.live.count_ones() - ayes;
        barrier.arrivals += 1;
        barrier.warps |= 1 << warp;
        barrier.threads = first.threads.filter(|threads| *threads != 0);
        self.pending |= 1 << first.id;
        release(lanes, |kind, _| kind == BarrierKind::Arrive);
        let (waits, is_whole) = (first.kind != BarrierKind::Arrive, barrier.threads.is_none());
        self.context.sanitize(|sanitizer| sanitizer.arrive(first.id as usize, lanes.warp.live.into(), waits, is_whole))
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
            if self.context.watch.is_some() {
                self.check_opening(id, some_warps.is_none())?;
            }
            for warp in lanes_of(barrier.warps) {
                let lanes = &mut self.warps[warp];
                for at in lanes.at_barrier.iter().filter(|at| at.id == id as u32 && at.kind == BarrierKind::Count) {
                    let counts = Target::lasting(Slot::EXCHANGE);
                    lanes.warp.set_row(counts, &Row::splat(barrier.ayes), at.group.mask);
                    lanes.warp.set_row(counts.word(1), &Row::splat(barrier.noes), at.group.mask);
                }
                release(lanes, |_, other| other == id as u32);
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
        let exited = self.warps.iter().map(|lanes| !lanes.warp.live).enumerate();
        let exited: Vec<_> = exited
            .filter(|(warp, gone)| *gone != 0 && (is_for_all || has(arrived, *warp)))
            .map(|(warp, gone)| (warp, gone.into()))
            .collect();
        self.context.sanitize(|sanitizer| sanitizer.open(id, [arrived.into(), waiting], &exited))
    }

    #[cold]
    fn report(&self, warp: usize, Stop { fault, group, origin }: Stop) -> Error {
        // A meeting's fault may be of lanes that are in other calls.
        let (job, lane, depth) = (self.context.job, fault.lane, if fault.origin.is_none() { group.depth } else { 0 });
        let mut error = job.dispatch.report(self.index, warp, origin, *fault);
        for (site, callee) in self.warps[warp].stacks.trace(depth, lane).take(MAX_NOTES) {
            let origin = job.program.blocks[site as usize].origins.last().copied().unwrap_or_default();
            let name = demangle(&job.program.functions[callee].name);
            let label = format!("in this call of `{name}`{}", job.dispatch.name_source(origin));
            error.diagnostic = error.diagnostic.with_related(origin.span, label);
        }
        error
    }

    /// Says where the threads are, when they are not going to end.
    #[cold]
    pub fn stalled(&self, kind: ErrorKind, how_long: &str) -> Error {
        let job = self.context.job;
        let mut acts: Vec<Act> = Vec::new();
        for (warp, lanes) in self.warps.iter().enumerate() {
            for (group, deed, origin) in lanes.whereabouts(job.program) {
                if !acts.iter().any(|other| other.origin.span == origin.span && other.deed == deed) {
                    acts.push(Act { block: self.index, thread: warp * LANES + first_lane(group.mask), origin, deed });
                }
            }
        }
        acts.truncate(1 + MAX_NOTES);
        acts.iter_mut().take(1).for_each(|first| first.deed = format!("{} {how_long}", first.deed));
        job.dispatch.error(kind, &acts, None)
    }
}

/// Lets go the groups that `chosen` picks by their kind of barrier and its number.
fn release(lanes: &mut Lanes, chosen: impl Fn(BarrierKind, u32) -> bool) {
    while let Some(index) = lanes.at_barrier.iter().position(|at| chosen(at.kind, at.id)) {
        let at = lanes.at_barrier.swap_remove(index);
        lanes.make_ready(at.group.at(at.next));
    }
}
