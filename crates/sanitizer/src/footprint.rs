//! Sums up what a launch has done to global memory, for comparison with other work and with the host.

use rustc_hash::FxHashMap;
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

impl LaunchRecord {
    pub fn footprint(&mut self, dispatch: &Dispatch<'_>, code: &Code<'_>) -> Footprint {
        if self.shadows.is_empty() {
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

        let mut footprint = Footprint::default();
        let mut places = FxHashMap::default();
        let mut last_site = None;
        for shadow in self.shadows.values_mut() {
            shadow.for_each_use(
                |site| groups[site as usize],
                |bytes, deed, id| {
                    let writes = deed.writes();
                    let follows = |last: &&mut Use| last.bytes.end == bytes.start && last.writes == writes;
                    if let Some(last) = footprint.uses.last_mut().filter(follows).filter(|_| last_site == Some(id)) {
                        last.bytes.end = bytes.end;
                        return;
                    }
                    last_site = Some(id);
                    let site = &code.sites[id as usize];
                    let place = *places.entry(id).or_insert_with(|| {
                        let named = |SourceLine { file, line, .. }| format!("{file}:{line}");
                        footprint.places.push(dispatch.source_line(site.origin).map(named).unwrap_or_default());
                        footprint.places.len() as u32 - 1
                    });
                    let manner = match manner_of(site, has_fences) {
                        // A bulk copy that reduces.
                        Manner::Plain if deed == Deed::Update => Manner::Atomic,
                        manner => manner,
                    };
                    footprint.uses.push(Use { bytes, writes, manner, place });
                },
            );
            last_site = None;
        }
        footprint
    }
}
