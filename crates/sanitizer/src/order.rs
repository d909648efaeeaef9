//! Happens-before: what the threads of a block know, and how barriers, fences and flags pass that on.
//!
//! Nearly all order comes from barriers of the whole block and meetings of the whole warp, and each of those is one
//! number. Only the rest needs a [`Clock`].

use rustc_hash::FxHashMap;
use warpsmith_device::Launch;

use crate::clock::{Clock, Path, Progress, Time};
use crate::lanes::{Mask, WarpSize, lanes_of, lowest};
use crate::site::Scope;

/// The launch's time, and which block ran when.
#[derive(Default)]
pub struct Timeline {
    pub now: Time,
    /// Each block that took over, with the time when it did.
    turns: Vec<(Time, u64)>,
}

impl Timeline {
    /// All that was done so far is before the time that this gives.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub fn block_at(&self, time: Time) -> u64 {
        self.turns[self.turns.partition_point(|(start, _)| *start <= time) - 1].1
    }
}

/// What has been released through each word that serves as a flag, a lock or a counter.
pub type Flags = FxHashMap<u64, Clock>;

#[derive(Clone, Default)]
struct WarpOrder {
    /// When all its lanes last met.
    met: Time,
    common: Clock,
    /// What each lane knows beyond that, if any does.
    lanes: Vec<Clock>,
    /// What its fences have covered, for each [`Scope`].
    fenced: [Clock; 3],
}

#[derive(Default)]
pub struct Order {
    pub block: u64,
    blocks: u64,
    pub size: WarpSize,
    /// Whether other blocks can use its shared memory.
    pub is_clustered: bool,
    /// No other block has run since.
    resumed: Time,
    /// When all its threads last met.
    pub met: Time,
    common: Clock,
    warps: Vec<WarpOrder>,
    /// What only this block may acquire.
    flags: Flags,
}

/// The order that needs no clock, as one warp sees it.
#[derive(Clone, Copy)]
pub struct LastMeetings {
    /// Accesses from this time on are the block's own.
    pub own: Time,
    /// When the whole block, and the whole warp, last met.
    pub block: Time,
    pub warp: Time,
    pub size: WarpSize,
}

impl Order {
    pub fn new(launch: &Launch, size: WarpSize) -> Order {
        Order { blocks: launch.blocks(), size, is_clustered: launch.blocks_per_cluster() > 1, ..Order::default() }
    }

    pub fn start(&mut self, timeline: &mut Timeline, block: u64, warps: usize) {
        self.block = block;
        self.resume(timeline);
        self.met = self.resumed;
        self.common = Clock::default();
        self.warps.clear();
        self.warps.resize_with(warps, WarpOrder::default);
        self.flags.clear();
    }

    pub fn resume(&mut self, timeline: &mut Timeline) {
        if timeline.turns.last().is_none_or(|(_, block)| *block != self.block) {
            self.resumed = timeline.tick();
            timeline.turns.push((self.resumed, self.block));
        }
    }

    #[inline(always)]
    pub fn meetings(&self, warp: usize, is_shared: bool) -> LastMeetings {
        LastMeetings {
            own: if is_shared && !self.is_clustered { 0 } else { self.resumed },
            block: self.met,
            warp: self.warps[warp].met,
            size: self.size,
        }
    }

    /// Whether what `other` of `block` did at `time` happens before all that `thread` does now.
    pub fn is_before(&self, (block, other, time): (u64, usize, Time), thread: usize) -> bool {
        let warp = &self.warps[self.size.warp_of(thread)];
        let met = if self.size.warp_of(other) == self.size.warp_of(thread) { warp.met.max(self.met) } else { self.met };
        let path = Path::new(self.blocks, block, self.size.warp_of(other), self.size);
        let mut clocks = [&self.common, &warp.common].into_iter().chain(warp.lanes.get(self.size.lane_of(thread)));
        block == self.block && (other == thread || time < met)
            || clocks.any(|clock| clock.knows(path, self.size.lane_of(other), time))
    }

    /// Whether a clock knows what a thread of some block did at `time`.
    pub fn is_known(&self, clock: &Clock, (block, thread, time): (u64, usize, Time)) -> bool {
        clock.knows(
            Path::new(self.blocks, block, self.size.warp_of(thread), self.size),
            self.size.lane_of(thread),
            time,
        )
    }

    /// Adds to a clock all that some lanes have done and know.
    pub fn release(&self, timeline: &mut Timeline, warp: usize, mask: Mask, clock: &mut Clock) {
        let order = &self.warps[warp];
        let now = timeline.tick();
        let own = lanes_of(mask).filter_map(|lane| order.lanes.get(lane));
        [&self.common, &order.common].into_iter().chain(own).for_each(|known| clock.join(known));
        let (met, lanes) = if mask == self.size.all() { (now, 0) } else { (order.met, mask) };
        clock.learn(
            Path::new(self.blocks, self.block, warp, self.size),
            &Progress { block: self.met, warp: met, lanes: (lanes, now) },
        );
    }

    /// Adds to a clock what one lane has done, but not what it knows.
    pub fn release_alone(&self, timeline: &mut Timeline, warp: usize, lane: usize, clock: &mut Clock) {
        let progress = Progress { block: 0, warp: 0, lanes: (1 << lane, timeline.tick()) };
        clock.learn(Path::new(self.blocks, self.block, warp, self.size), &progress);
    }

    pub fn acquire(&mut self, warp: usize, mask: Mask, clock: &Clock) {
        let order = &mut self.warps[warp];
        if mask == self.size.all() {
            order.common.join(clock);
        } else if !clock.is_empty() {
            order.lanes.resize(self.size.lanes(), Clock::default());
            lanes_of(mask).for_each(|lane| order.lanes[lane].join(clock));
        }
    }

    /// Some lanes meet; or, given all of them, every lane that has not exited.
    pub fn meet_in_warp(&mut self, timeline: &mut Timeline, warp: usize, mask: Mask) {
        if mask == self.size.all() {
            let order = &mut self.warps[warp];
            order.met = timeline.tick();
            order.lanes.drain(..).for_each(|known| order.common.join(&known));
        } else if !mask.is_power_of_two() {
            let mut clock = Clock::default();
            self.release(timeline, warp, mask, &mut clock);
            self.acquire(warp, mask, &clock);
        }
    }

    /// Every thread that has not exited meets.
    pub fn meet_in_block(&mut self, timeline: &mut Timeline) {
        self.met = timeline.tick();
        for order in &mut self.warps {
            order.lanes.drain(..).chain([std::mem::take(&mut order.common)]).for_each(|known| self.common.join(&known));
        }
        let everyone = lowest(self.warps.len());
        self.share_fences(everyone, everyone);
    }

    /// The warps of `waiting` meet. The others of `arrived` have gone on, and left `clock` behind.
    pub fn meet_at_barrier(&mut self, timeline: &mut Timeline, arrived: Mask, waiting: Mask, mut clock: Clock) {
        lanes_of(waiting).for_each(|warp| self.release(timeline, warp, self.size.all(), &mut clock));
        lanes_of(waiting).for_each(|warp| self.acquire(warp, self.size.all(), &clock));
        self.share_fences(arrived, waiting);
    }

    /// A flag that one thread sets after a barrier also releases what the others fenced before it.
    fn share_fences(&mut self, from: Mask, to: Mask) {
        for scope in 0..3 {
            let mut all = Clock::default();
            lanes_of(from).for_each(|warp| all.join(&self.warps[warp].fenced[scope]));
            if !all.is_empty() {
                lanes_of(to).for_each(|warp| self.warps[warp].fenced[scope].clone_from(&all));
            }
        }
    }

    pub fn fence(&mut self, timeline: &mut Timeline, warp: usize, mask: Mask, scope: Scope) {
        let mut fenced = std::mem::take(&mut self.warps[warp].fenced[scope as usize]);
        self.release(timeline, warp, mask, &mut fenced);
        self.warps[warp].fenced[scope as usize] = fenced;
    }

    /// A strong write of a word, which threads within `scope` can see. `wider` is where its cluster looks, and where the
    /// whole launch does.
    pub fn set_flag(&mut self, warp: usize, word: u64, scope: Scope, wider: [&mut Flags; 2]) {
        let [cluster, launch] = wider;
        let all = [&mut self.flags, cluster, launch];
        for (reach, fenced) in self.warps[warp].fenced.iter().enumerate().filter(|(_, fenced)| !fenced.is_empty()) {
            all[reach.min(scope as usize)].entry(word).or_default().join(fenced);
        }
    }

    /// A strong read of a word.
    pub fn read_flag(&mut self, thread: usize, word: u64, wider: [&Flags; 2]) {
        for clock in [&self.flags, wider[0], wider[1]].map(|flags| flags.get(&word).cloned()).iter().flatten() {
            self.acquire(self.size.warp_of(thread), 1 << (self.size.lane_of(thread)), clock);
        }
    }
}
