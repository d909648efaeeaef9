//! What the sanitizer is told of each instruction.
//!
//! Much of what made an access atomic leaves no trace in machine code. No access to LDS has a scope, and before gfx942
//! and on gfx10 and gfx11 no store has. So a load in a loop that only waits for its value is taken for a flag's, and a
//! store may be a flag's if the kernel has anything to read one with.

pub mod flows;

use rustc_hash::FxHashSet;
use warpsmith_amdgpu::isa::{Generation, InstructionSet};
use warpsmith_device::{LOCAL_START, Origin};
use warpsmith_sanitizer::{
    Advice, Cache, Code, ControlFlow, FrameLayout, RegisterId, Role, Scope, Site, SiteId, Usage,
};

use crate::entry::Entry;
use crate::program::memory::{Access, Action, Addressing, Formatted, ScalarAction};
use crate::program::{Op, Program, StepId};
pub use flows::Watched;

/// A loop that waits for a flag is no longer.
const LONGEST_POLL: usize = 32;

const ADVICE: Advice = Advice {
    within_warp: "lanes of one instruction write different values there, and it is open which stays",
    between_blocks: "workgroups run in any order: use atomics, or a flag after a release, which waits for the wave's \
        stores, and on gfx942 and gfx950 first writes them back with buffer_wbl2",
};

pub struct Plan {
    pub sites: Vec<Site>,
    pub steps: Vec<Watched>,
    /// For the workgroup and for the device, if any instruction could acquire from them.
    pub fences: [Option<SiteId>; 2],
    /// Whether the waves of a workgroup may have different caches.
    pub is_split: bool,
    /// Whether a store stays where other workgroups may not see it, until it is written back.
    pub writes_back: bool,
}

/// What the whole kernel has.
struct Habits {
    has_barriers: bool,
    /// Whether anything may read a flag in LDS, and in global memory.
    reads_flags: [bool; 2],
    marks_stores: bool,
    cache: Cache,
}

impl Plan {
    pub fn new(entry: &Entry, program: &Program) -> Plan {
        let mut steps: Vec<Watched> =
            (1..).zip(0..program.steps.len()).map(|(site, step)| flows::of(program, step, site)).collect();
        let polls = polls(program, &steps);
        let ops = || program.steps.iter().map(|step| &step.op);
        let is_lds = |step: &StepId| matches!(&program.steps[*step].op, Op::Memory(access) if access.may_reach_lds());
        let acquires = ops().any(|op| match op {
            Op::Cache(cache, _) => cache.invalidates_shared,
            Op::Memory(access) => access.scope.is_some() && !access.actions[0].1.writes(),
            _ => false,
        });
        let writes_back = (InstructionSet::Gfx942..=InstructionSet::Gfx94Generic).contains(&entry.isa.set);
        let habits = Habits {
            has_barriers: ops().any(|op| matches!(op, Op::Barrier { .. })),
            reads_flags: [polls.iter().any(is_lds), acquires || !polls.iter().all(is_lds)],
            marks_stores: writes_back || entry.isa.generation() >= Generation::Gfx12,
            cache: if entry.is_split() { Cache::OfWarp } else { Cache::OfBlock },
        };
        let mut sites = vec![Site::default()];
        sites.extend(
            ops()
                .zip(&program.notes)
                .enumerate()
                .map(|(step, (op, note))| site(op, note.origin, polls.contains(&step), &habits)),
        );
        let mut add = |site: Site| {
            sites.push(site);
            sites.len() as SiteId - 1
        };
        for (step, watched) in steps.iter_mut().enumerate().filter(|_| habits.has_barriers) {
            if matches!(&program.steps[step].op, Op::Memory(access) if matches!(access.actions[0].1, Action::Store { .. }) && access.scope.is_none())
            {
                watched.late =
                    Some(add(Site { origin: program.notes[step].origin, role: Role::Late, ..Site::default() }));
            }
        }
        let fence = |scope| Site { scope: Some(scope), releases: true, ..Site::default() };
        let fences = [(Scope::Block, program.polls || !polls.is_empty()), (Scope::Device, habits.reads_flags[1])];
        let fences = fences.map(|(scope, is_needed)| is_needed.then(|| add(fence(scope))));
        Plan { sites, steps, fences, is_split: entry.is_split(), writes_back }
    }

    pub fn code(plan: Option<&Plan>) -> Code<'_> {
        /// Nothing tells a kernel's variables apart.
        static FRAMES: [FrameLayout; 1] = [FrameLayout { locals: Vec::new(), gaps: 0 }];
        let sites = plan.map_or(&[][..], |plan| &plan.sites);
        Code { sites, frames: &FRAMES, kernel_frame: LOCAL_START.into(), control_flow: &Linear, advice: &ADVICE }
    }
}

/// Both sides of a divergent branch lie on one path, so the code does not show what comes only after a barrier.
struct Linear;

impl ControlFlow for Linear {
    fn comes_only_after(&self, _: Origin, _: Origin) -> bool {
        false
    }
}

impl Access {
    fn may_reach_lds(&self) -> bool {
        matches!(self.addressing, Addressing::Lds(..) | Addressing::Flat(_))
    }
}

fn site(op: &Op, origin: Origin, is_poll: bool, habits: &Habits) -> Site {
    let plain = Site { origin, ..Site::default() };
    let load = |scope: Option<Scope>| {
        let scope = scope.or(is_poll.then_some(Scope::Block));
        Site {
            origin,
            scope,
            is_load: true,
            usage: Usage::Tested,
            cache: Some(habits.cache).filter(|_| scope.is_none()),
            ..Site::default()
        }
    };
    let update = |update, returns: bool| {
        let (role, usage) = if returns { (Role::Atomic, Usage::Kept) } else { (Role::Reduction, Usage::Unused) };
        Site { origin, role, scope: Some(Scope::Device), update, usage, ..Site::default() }
    };
    match op {
        Op::Memory(access) => match access.actions[0].1 {
            Action::Load { .. } | Action::LoadTransposed { .. } => load(access.scope),
            Action::Convert(Formatted { is_store: false, .. }) => load(access.scope),
            Action::Convert(_) => Site { scope: access.scope, ..plain },
            Action::LoadToLds { .. } => Site { scope: None, ..load(access.scope) },
            Action::Store { .. } if access.scope.is_some() => Site { scope: access.scope, ..plain },
            Action::Store { .. } => {
                let is_in_memory = !matches!(access.addressing, Addressing::Lds(..));
                let may_be_in_lds = access.may_reach_lds() && habits.reads_flags[0];
                Site {
                    may_be_flag: may_be_in_lds || is_in_memory && habits.reads_flags[1] && !habits.marks_stores,
                    ..plain
                }
            }
            Action::Update { atomic, to, .. } => update(atomic.kind(), to.is_some()),
            Action::Count { .. } => update(Default::default(), true),
        },
        Op::ScalarMemory(access) => match access.action {
            ScalarAction::Load { .. } => load(access.scope),
            ScalarAction::Store => plain,
            ScalarAction::Update { atomic, returns } => update(atomic.kind(), returns),
        },
        _ => plain,
    }
}

/// The loads and atomics that a short loop repeats with the same operands, and with no other access.
fn polls(program: &Program, steps: &[Watched]) -> FxHashSet<StepId> {
    let poll_in = |end: StepId| {
        let Op::Branch { target: start, .. } = program.steps[end].op else { return None };
        let body = Some(start..end).filter(|body| body.len() <= LONGEST_POLL)?;
        let mut accesses = body.clone().filter(|step| !steps[*step].data.is_empty());
        let only = accesses.next().filter(|_| accesses.next().is_none())?;
        let flows = || steps[body.clone()].iter().flat_map(|watched| &watched.movements).map(|movement| &movement.flow);
        let written: FxHashSet<RegisterId> = flows().flat_map(|flow| flow.results.iter().copied()).collect();
        let reads_written =
            |flow: &&warpsmith_sanitizer::Flow| flow.sources.iter().flatten().any(|it| written.contains(it));
        let varies = |register: RegisterId| flows().filter(reads_written).any(|flow| flow.results.contains(&register));
        let flow = &steps[only].movements.first()?.flow;
        let is_loaded = |register: &RegisterId| flow.results.contains(register);
        let is_set_again = |register: &RegisterId| flows().filter(|other| other.results.contains(register)).count() > 1;
        let is_fixed =
            |(register, _): &(RegisterId, &str)| !varies(*register) && (!is_loaded(register) || is_set_again(register));
        (!flow.results.is_empty() && flow.needs.iter().all(is_fixed)).then_some(only)
    };
    (0..program.steps.len()).filter_map(poll_in).collect()
}
