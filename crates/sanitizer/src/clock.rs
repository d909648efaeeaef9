//! What one thread knows of the others' progress.
//!
//! A vector clock over millions of threads has to be sparse and shared. This one is a persistent tree whose levels are
//! the digits of a thread's number: blocks, then warps, then lanes. One entry can speak for a whole warp or block, and a
//! join costs only as much as the two clocks differ. It also skips a subtree that an entry above has overtaken, as
//! every block's is after each barrier of a whole grid.

use std::sync::Arc;

use crate::lanes::{Mask, WarpSize, lanes_of, lowest};

/// Counts the launch's synchronisations, in the order in which the machine ran them. Nothing happens at time 0.
pub type Time = u32;

const DIGIT_BITS: u32 = 5;
const FAN_OUT: usize = 1 << DIGIT_BITS;

#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Node>>);

#[derive(Clone, Default)]
struct Node {
    /// All that the threads under each digit did before this time is known.
    times: [Time; FAN_OUT],
    /// No time in the child of each digit is later than this.
    latest: [Time; FAN_OUT],
    children: [Clock; FAN_OUT],
}

/// The way from the root of a clock to one warp.
#[derive(Clone, Copy)]
pub struct Path {
    block: u64,
    block_digits: u32,
    warp: usize,
    /// Whether the warp has more lanes than a node has entries, and so takes a level more.
    is_wide: bool,
}

impl Path {
    pub fn new(blocks: u64, block: u64, warp: usize, size: WarpSize) -> Path {
        Path {
            block,
            block_digits: (blocks - 1).max(1).ilog2() / DIGIT_BITS + 1,
            warp,
            is_wide: size.lanes() > FAN_OUT,
        }
    }

    /// The digits of the block, from the highest.
    fn digits(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.block_digits).rev().map(move |place| (self.block >> (place * DIGIT_BITS)) as usize % FAN_OUT)
    }
}

/// How far a block, one of its warps, and some lanes of that have come.
pub struct Progress {
    pub block: Time,
    pub warp: Time,
    pub lanes: (Mask, Time),
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether what a lane did at `time` is known.
    pub fn knows(&self, path: Path, lane: usize, time: Time) -> bool {
        let mut clock = self;
        let half = path.is_wide.then_some(lane / FAN_OUT);
        for digit in path.digits().chain([path.warp]).chain(half).chain([lane % FAN_OUT]) {
            match &clock.0 {
                Some(node) if node.times[digit] > time => return true,
                Some(node) => clock = &node.children[digit],
                None => break,
            }
        }
        false
    }

    pub fn learn(&mut self, path: Path, progress: &Progress) {
        let mut digits = path.digits();
        let last = digits.next_back().unwrap_or(0);
        let (mask, time) = progress.lanes;
        let latest = progress.block.max(progress.warp).max(time);
        let blocks = digits.fold(self, |clock, digit| clock.raise(digit, 0, latest));
        let warps = blocks.raise(last, progress.block, latest);
        let lanes = warps.raise(path.warp, progress.warp, latest);
        for half in 0..2 {
            let mask = mask >> (half * FAN_OUT) & lowest(FAN_OUT);
            if mask != 0 {
                let node = if path.is_wide { lanes.raise(half, 0, latest).node() } else { lanes.node() };
                lanes_of(mask).for_each(|lane| node.times[lane] = node.times[lane].max(time));
            }
        }
    }

    pub fn join(&mut self, other: &Clock) {
        let Some(theirs) = &other.0 else { return };
        if other.covers(self) {
            self.clone_from(other);
        } else if !self.covers(other) {
            let ours = self.node();
            for digit in 0..FAN_OUT {
                let child = ours.raise(digit, theirs.times[digit], theirs.latest[digit]);
                if let Some(child) = child.filter(|child| !child.is_same(&theirs.children[digit])) {
                    child.join(&theirs.children[digit]);
                }
            }
        }
    }

    #[inline]
    fn is_same(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Whether it knows all that the other does.
    fn covers(&self, other: &Clock) -> bool {
        let (Some(ours), Some(theirs)) = (&self.0, &other.0) else { return other.is_empty() };
        if Arc::ptr_eq(ours, theirs) {
            return true;
        }
        for digit in 0..FAN_OUT {
            let [child, their_child] = [&ours.children[digit], &theirs.children[digit]];
            let time = ours.times[digit];
            if time < theirs.times[digit]
                || time < theirs.latest[digit] && !child.is_same(their_child) && !child.covers(their_child)
            {
                return false;
            }
        }
        true
    }

    fn node(&mut self) -> &mut Node {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    /// As [`Node::raise`], and gives the clock below the entry.
    fn raise(&mut self, digit: usize, time: Time, latest: Time) -> &mut Clock {
        let node = self.node();
        node.raise(digit, time, latest);
        &mut node.children[digit]
    }
}

impl Node {
    /// Raises one entry, before its child learns of times up to `latest`. Gives the child, unless those add nothing.
    fn raise(&mut self, digit: usize, time: Time, latest: Time) -> Option<&mut Clock> {
        let time = time.max(self.times[digit]);
        if self.latest[digit] <= time {
            self.children[digit] = Clock::default();
        }
        self.times[digit] = time;
        self.latest[digit] = self.latest[digit].max(latest);
        (latest > time).then(|| &mut self.children[digit])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_agrees_with_a_dense_one() {
        compare_with_dense(WarpSize::new(32), [0, 1]);
        compare_with_dense(WarpSize::new(64), [1, 33]);
    }

    fn compare_with_dense(size: WarpSize, lanes: [usize; 2]) {
        const BLOCKS: u64 = 70;
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = vec![(Clock::default(), vec![[[0; 2]; 2]; BLOCKS as usize]); 4];
        for round in 0..400 {
            let (other, dense_other) = clocks[random.usize(..4)].clone();
            let (clock, dense) = &mut clocks[random.usize(..4)];
            let block = random.u64(..BLOCKS);
            let warp = random.usize(..2);
            let lane = random.usize(..2);
            let times = [3, 6, 9].map(|limit| round / 20 + random.u32(..limit));
            let progress = Progress { block: times[0], warp: times[1], lanes: (1 << lanes[lane], times[2]) };
            clock.learn(Path::new(BLOCKS, block, warp, size), &progress);
            clock.join(&other);
            for (b, w, l) in (0..4 * BLOCKS as usize).map(|thread| (thread / 4, thread / 2 % 2, thread % 2)) {
                let shared = [b as u64 == block, w == warp, l == lane].iter().take_while(|same| **same).count();
                let wanted = times[..shared].iter().fold(dense[b][w][l].max(dense_other[b][w][l]), |a, b| a.max(*b));
                dense[b][w][l] = wanted;
                let knows = |time| clock.knows(Path::new(BLOCKS, b as u64, w, size), lanes[l], time);
                assert!(!knows(wanted) && (wanted == 0 || knows(wanted - 1)));
            }
        }
    }
}
