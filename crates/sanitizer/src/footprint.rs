//! Sums up what a launch has done to global memory, for comparison with other work and with the host.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_base::parallel_map;
use warpsmith_device::{Dispatch, Footprint, Manner, SourceLine, Use};

use crate::LaunchRecord;
use crate::access::Deed;
use crate::code::Code;
use crate::site::{Role, Scope, Site, SiteId, Usage};

/// An atomic is a flag if its thread acts on what it finds, or if the kernel has fences that could publish data with it.
fn manner_of(site: &Site, has_fences: bool) -> Manner {
    let is_update = matches!(site.role, Role::Atomic | Role::Reduction);
    match site.scope {
        None => Manner::Plain,
        Some(_) if is_update && !has_fences && site.usage != Usage::Tested => Manner::Atomic,
        Some(_) => Manner::Signal,
    }
}

/// Uses of one buffer, by instructions of one group, of one kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    buffer: u64,
    reads: bool,
    site: SiteId,
    is_update: bool,
}

type Classes = BTreeMap<Class, Vec<Range<u64>>>;

/// The uses come in an order that does not depend on which record has which.
pub fn of(records: &mut [LaunchRecord], dispatch: &Dispatch<'_>, code: &Code<'_>) -> Footprint {
    if records.iter().all(|record| record.shadows.is_empty()) {
        return Footprint::default();
    }
    let has_fences = code.sites.iter().any(|site| site.releases && site.scope == Some(Scope::Device));
    // The first instruction of a line stands for all that use memory in the same manner.
    let mut leaders = FxHashMap::default();
    let mut leader_of = |(id, site): (SiteId, &Site)| {
        let line = site.origin.line.map(|entry| (entry.file, entry.line));
        *leaders.entry((line, site.is_load, manner_of(site, has_fences))).or_insert(id)
    };
    let groups: Vec<SiteId> = (0..).zip(code.sites).map(&mut leader_of).collect();

    let mut all = Classes::new();
    let parts = parallel_map(records.len(), records.iter_mut().collect(), |record| classes_of(record, &groups));
    parts.into_iter().flatten().for_each(|(class, ranges)| all.entry(class).or_default().extend(ranges));

    let mut footprint = Footprint::default();
    let mut places = FxHashMap::default();
    for (class, mut ranges) in all {
        let site = &code.sites[class.site as usize];
        let place = *places.entry(class.site).or_insert_with(|| {
            let named = |SourceLine { file, line, .. }| format!("{file}:{line}");
            footprint.places.push(dispatch.source_line(site.origin).map(named).unwrap_or_default());
            footprint.places.len() as u32 - 1
        });
        let manner = match manner_of(site, has_fences) {
            // A bulk copy that reduces.
            Manner::Plain if class.is_update => Manner::Atomic,
            manner => manner,
        };
        ranges.sort_by_key(|bytes| bytes.start);
        ranges.dedup_by(|next, last| join(last, next));
        footprint.uses.extend(ranges.into_iter().map(|bytes| Use { bytes, writes: !class.reads, manner, place }));
    }
    footprint
}

fn classes_of(record: &mut LaunchRecord, groups: &[SiteId]) -> Classes {
    let mut classes = Classes::new();
    for (&buffer, shadow) in &mut record.shadows {
        // Most uses go on from the one before, and are spared the search for their class.
        let mut open: Option<(Class, Range<u64>)> = None;
        let mut close = |(class, bytes): (Class, Range<u64>)| {
            let ranges = classes.entry(class).or_default();
            if !ranges.last_mut().is_some_and(|last| join(last, &bytes)) {
                ranges.push(bytes);
            }
        };
        shadow.for_each_use(
            |site| groups[site as usize],
            |bytes, deed, site| {
                let class = Class { buffer, reads: !deed.writes(), site, is_update: deed == Deed::Update };
                if !open.as_mut().is_some_and(|(last, earlier)| *last == class && join(earlier, &bytes)) {
                    open.replace((class, bytes)).into_iter().for_each(&mut close);
                }
            },
        );
        open.into_iter().for_each(close);
    }
    classes
}

/// Extends a range by one that starts in it or at its end.
fn join(last: &mut Range<u64>, next: &Range<u64>) -> bool {
    let touches = (last.start..=last.end).contains(&next.start);
    if touches {
        last.end = last.end.max(next.end);
    }
    touches
}
