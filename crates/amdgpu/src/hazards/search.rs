//! Finds the missing wait states of a whole program.
//!
//! A tracker's size is bounded, and so is the number of times that one can gain from a join. The time therefore grows
//! in step with the program.

use std::collections::{BTreeMap, BTreeSet};

use super::{Footprint, Need, Remedy, Rules, Tracker};
use crate::isa::{Decoder, Flow, Step};

/// How many hazards may start at one instruction. Each carries its path, so with no limit they could fill the memory.
const MOST_REPORTS: u8 = 64;

/// An instruction in a list of them, in the order of their addresses.
pub struct Site {
    pub footprint: Footprint,
    /// For a branch, the index of its target. Calls and jumps through registers are not followed.
    pub target: Option<u32>,
}

/// A missing wait state. Instructions are given by their index, or by their offset from `find_in_code`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub earlier: u32,
    pub later: u32,
    /// The conditional branches on one path from the earlier to the later, in order, and whether each is taken.
    pub branches: Vec<(u32, bool)>,
    /// What the later instruction does too early, in plain words.
    pub rule: &'static str,
    /// What is lacking between them on that path.
    pub remedy: Remedy,
}

/// The hazards in the order of their later instructions, one for each pair.
pub fn find(rules: &Rules, sites: &[Site]) -> Vec<Hazard> {
    let mut search = Search::new(rules, sites);
    let mut waiting: BTreeSet<u32> = search.entries.keys().copied().collect();
    while let Some(start) = waiting.pop_first() {
        waiting.extend(search.walk_block(start));
    }
    let mut reports = vec![0; sites.len()];
    let mut hazards = Vec::new();
    for &(later, Need { rule, remedy, earlier, trail }) in search.needs.values().flatten() {
        let count = &mut reports[earlier as usize];
        if *count < MOST_REPORTS {
            *count += 1;
            hazards.push(Hazard { earlier, later, branches: search.branches(trail), rule, remedy });
        }
    }
    hazards
}

/// Decodes `code` from its start, and finds its hazards.
pub fn find_in_code(rules: &Rules, code: &[u8]) -> Vec<Hazard> {
    let mut decoder = Decoder::new(rules.isa);
    let mut sites = Vec::new();
    let mut offsets = Vec::new();
    let mut end = 0;
    while end < code.len() {
        let (step, bytes) = decoder.decode(&code[end..]);
        offsets.push(end as u32);
        end += bytes;
        let halves = match step {
            Step::Single(one) => std::slice::from_ref(one),
            Step::Pair(pair) => pair,
            _ => &[],
        };
        let distance = halves.first().and_then(|first| first.branch());
        let target = distance.and_then(|(_, distance)| u32::try_from(end as i64 + distance).ok());
        sites.push(Site { footprint: Footprint::of(rules.isa, halves), target });
    }
    for site in &mut sites {
        site.target = site.target.and_then(|offset| offsets.binary_search(&offset).ok()).map(|index| index as u32);
    }
    let mut hazards = find(rules, &sites);
    for Hazard { earlier, later, branches, .. } in &mut hazards {
        let places = [earlier, later].into_iter().chain(branches.iter_mut().map(|(branch, _)| branch));
        places.for_each(|place| *place = offsets[*place as usize]);
    }
    hazards
}

struct Search<'a> {
    sites: &'a [Site],
    /// The dangers at the first instruction of each block.
    entries: BTreeMap<u32, Tracker<'a>>,
    /// What each block's instructions lacked when it was last walked.
    needs: BTreeMap<u32, Vec<(u32, Need)>>,
    /// Linked lists of branches, the latest first. A trail is an index plus one.
    trails: Vec<((u32, bool), u32)>,
}

impl<'a> Search<'a> {
    fn new(rules: &'a Rules, sites: &'a [Site]) -> Search<'a> {
        let ends = sites.iter().zip(1..).filter(|(site, _)| site.footprint.flow != Flow::Next);
        let starts = ends.flat_map(|(site, next)| [Some(next), site.target]).flatten().chain([0]);
        let entries = starts.filter(|&start| (start as usize) < sites.len()).map(|start| (start, Tracker::new(rules)));
        Search { sites, entries: entries.collect(), needs: BTreeMap::new(), trails: Vec::new() }
    }

    /// Gives the successors that have learned of a danger.
    fn walk_block(&mut self, start: u32) -> Vec<u32> {
        let next = self.entries.range(start + 1..).next().map_or(self.sites.len() as u32, |(&next, _)| next);
        let mut tracker = self.entries[&start].clone();
        let mut needs = Vec::new();
        for index in start..next {
            let footprint = &self.sites[index as usize].footprint;
            let mut lacking: Vec<Need> = tracker.needs(footprint).collect();
            lacking
                .sort_by_key(|need| (need.earlier, if let Remedy::States(count) = need.remedy { !count } else { 0 }));
            lacking.dedup_by_key(|need| need.earlier);
            needs.extend(lacking.into_iter().map(|need| (index, need)));
            tracker.advance(footprint, index);
        }
        self.needs.insert(start, needs);
        let last = next - 1;
        let Site { footprint: Footprint { flow, .. }, target } = self.sites[last as usize];
        let falls = matches!(flow, Flow::Next | Flow::ConditionalBranch | Flow::Call).then_some((next, false));
        let jumps = target.filter(|_| flow != Flow::Call).map(|target| (target, true));
        let mut learns = |&(successor, is_taken): &(u32, bool)| {
            let extend = |trail: u32| {
                if flow != Flow::ConditionalBranch {
                    return trail;
                }
                self.trails.push(((last, is_taken), trail));
                self.trails.len() as u32
            };
            self.entries.get_mut(&successor).is_some_and(|entry| entry.join_by(&tracker, extend))
        };
        falls.into_iter().chain(jumps).filter(|edge| learns(edge)).map(|(successor, _)| successor).collect()
    }

    fn branches(&self, trail: u32) -> Vec<(u32, bool)> {
        let at = |trail: u32| trail.checked_sub(1).map(|index| self.trails[index as usize]);
        let mut branches: Vec<_> = std::iter::successors(at(trail), |&(_, rest)| at(rest)).map(|link| link.0).collect();
        branches.reverse();
        branches
    }
}
