//! Where the value of each row and predicate is still needed.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::variables::{Location, Variables};
use crate::program::{BlockId, Mention, Verified};

/// The [positions](crate::program::Mentions) in a basic block that mention a location, and whether each needs its value.
type Events = SmallVec<[(u32, bool); 4]>;

pub struct Liveness {
    events: Vec<FxHashMap<Location, Events>>,
    live_in: Vec<FixedBitSet>,
    live_out: Vec<FixedBitSet>,
    /// What is live at the start of any basic block.
    lasting: FixedBitSet,
}

impl Liveness {
    pub fn new(program: &Verified, variables: &Variables) -> Liveness {
        let empty = FixedBitSet::with_capacity(variables.locations());
        let blocks = 0..program.blocks.len() as BlockId;
        let events: Vec<_> = blocks.clone().map(|block| events(program, variables, block)).collect();
        let successors: Vec<_> = program.blocks.iter().map(|block| block.exit.successors()).collect();
        let mut live_in = vec![empty.clone(); events.len()];
        let mut live_out = live_in.clone();
        let mut live = empty.clone();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for block in (0..events.len()).rev() {
                successors[block].iter().for_each(|next| live_out[block].union_with(&live_in[*next as usize]));
                live.clone_from(&live_out[block]);
                events[block].iter().for_each(|(location, events)| live.set(*location as usize, events[0].1));
                has_changed |= live != live_in[block];
                std::mem::swap(&mut live, &mut live_in[block]);
            }
        }
        let mut lasting = empty;
        live_in.iter().for_each(|live| lasting.union_with(live));
        Liveness { events, live_in, live_out, lasting }
    }

    pub fn live_in(&self, block: BlockId) -> &FixedBitSet {
        &self.live_in[block as usize]
    }

    /// Just before the instruction at `position`.
    pub fn is_live(&self, block: BlockId, position: usize, location: Location) -> bool {
        let events = self.events[block as usize].get(&location).map_or(&[][..], |events| events);
        let next = events.get(events.partition_point(|(at, _)| (*at as usize) < position));
        next.map_or_else(|| self.live_out[block as usize].contains(location as usize), |(_, needs)| *needs)
    }

    pub fn is_lasting(&self, location: Location) -> bool {
        self.lasting.contains(location as usize)
    }
}

fn events(program: &Verified, variables: &Variables, block: BlockId) -> FxHashMap<Location, Events> {
    let mut events = FxHashMap::<Location, Events>::default();
    for (position, mentions) in (0..).zip(program.mentions().of_block(block)) {
        for &mention in mentions {
            let needs = matches!(mention, Mention::Reads(_) | Mention::Tests(_));
            variables.tracked(mention).for_each(|location| events.entry(location).or_default().push((position, needs)));
        }
    }
    events
}
