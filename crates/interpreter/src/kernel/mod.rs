//! Whole kernels. Clusters run one after another, unless they wait for each other, and a block's threads take turns.

mod barrier;
mod block;
mod cluster;
mod lull;
mod position;
mod vendor;
mod view;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub(crate) use barrier::{Arrival, BARRIERS, BarrierKind};
use cluster::Cluster;
use lull::Lull;
pub(crate) use position::Position;
pub(crate) use vendor::{Caller, Lane, MachineCode, Outcome, Party, Reply, Surroundings, Vendor, Wait, WarpAction};
use view::Spaces;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{Tiling, volume};
use warpsmith_ir::{Loc, MemoryKind, Module, Param, SymbolId};

use crate::datum::decode;
use crate::memory::is_amd;
use crate::referee::Referee;
use crate::{Arena, Datum, Freedom, Memory, Program};

const MAX_THREADS: u64 = 1024;
const MAX_BLOCKS_PER_CLUSTER: u64 = 16;
/// How many threads may be in flight, when blocks wait for later ones.
const MAX_RESIDENT_THREADS: u64 = 1 << 16;
/// A larger grid runs in its own order in every variation.
const MAX_SHUFFLED_BLOCKS: u64 = 1 << 20;
/// After this many rounds of polling that change nothing, another block is started.
const ROUNDS_OF_PATIENCE: u64 = 4;

/// One run of a kernel: its shape, and how it is interpreted.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a> {
    pub blocks: [u32; 3],
    /// Of each block.
    pub threads: [u32; 3],
    /// In blocks. With none, each block is a cluster, unless the kernel has a size of its own.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u64,
    /// How it uses the freedom that the IR leaves. Variation 0 uses none.
    pub variation: u32,
    /// Whether the variation reaches to the order of blocks and threads.
    pub reorders: bool,
    /// An address whose last store is wanted.
    pub watched: Option<u64>,
    /// Of all threads together.
    pub max_branches: u64,
    pub timeout: Option<Duration>,
    /// Once it is set, the run ends as if its time were up.
    pub cancel: Option<&'a AtomicBool>,
}

impl Default for Grid<'_> {
    fn default() -> Self {
        Grid {
            blocks: [1; 3],
            threads: [1; 3],
            cluster: None,
            dynamic_shared: 0,
            variation: 0,
            reorders: false,
            watched: None,
            max_branches: u64::MAX,
            timeout: None,
            cancel: None,
        }
    }
}

/// What a run that ended leaves, besides memory.
#[derive(Debug)]
pub struct Trace {
    pub freedom: Freedom,
    pub branches: u64,
    /// The first time that an undefined value decided a branch, an address or the like.
    pub misuse: Option<Diagnostic>,
    /// The name of the thread that last stored at the watched address, and its instruction.
    pub last_store: Option<(String, Loc)>,
}

#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The kernel did what has no meaning, trapped, or can make no progress.
    Fault,
    /// It needs something that the interpreter lacks, or the launch does not fit it.
    Unsupported,
    /// It ran past its limit.
    Unfinished,
}

impl Failure {
    pub fn unsupported(diagnostic: Diagnostic) -> Failure {
        Failure { kind: FailureKind::Unsupported, diagnostic }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure { kind: FailureKind::Fault, diagnostic }
    }
}

/// What all blocks have in common.
struct Launch<'p, 'g> {
    grid: &'p Grid<'p>,
    /// For each rank in a cluster.
    programs: &'p [Program<'p>],
    kernel: SymbolId,
    arguments: Vec<Datum>,
    spaces: Spaces<'g>,
    /// As each cluster finds it.
    shared: Arena,
    referee: Referee,
    vendor: &'g mut dyn Vendor,
    /// Who first relied on an undefined value.
    misuser: Option<Position>,
}

impl Grid<'_> {
    pub(crate) fn launch_with(
        &self,
        vendor: &mut dyn Vendor,
        module: &Module,
        global: &mut Arena,
        kernel: &str,
        arguments: &[Vec<u8>],
    ) -> Result<Trace, Failure> {
        let unsupported = |message: String| Failure::unsupported(Diagnostic::new(message));
        if !(1..=MAX_THREADS).contains(&volume(self.threads)) {
            return Err(unsupported(format!("a block must have from 1 to {MAX_THREADS} threads")));
        }
        let mut spaces = Spaces::new(global);
        let mut shared = Arena::new(MemoryKind::Shared);
        let mut stack = Arena::default();
        let mut memory = spaces.view(&mut shared, &mut stack);
        let mut program =
            Program::load_with_shared(module, &mut memory, self.dynamic_shared).map_err(Failure::unsupported)?;
        program.leave_to_host(|name| vendor.replaces(name));
        let found = program.find(kernel).and_then(|symbol| Some((symbol, module.context.function(symbol)?)));
        let (kernel, info) = found
            .filter(|(_, info)| info.is_kernel)
            .ok_or_else(|| unsupported(format!("there is no kernel `{kernel}`")))?;
        let params = &module.context.signatures[info.signature].params;
        if params.len() != arguments.len() {
            return Err(unsupported(format!("the kernel takes {} arguments, not {}", params.len(), arguments.len())));
        }
        let arguments = params.iter().zip(arguments).map(|(param, bytes)| argument(module, &mut memory, param, bytes));
        let arguments = arguments.collect::<Result<_>>().map_err(Failure::unsupported)?;

        let own_cluster = info.bounds.cluster.filter(|size| size[0] != 0);
        let scale = own_cluster.filter(|_| info.bounds.blocks_are_clusters).unwrap_or([1; 3]);
        let blocks = [0, 1, 2].map(|axis| self.blocks[axis].saturating_mul(scale[axis]));
        let grid = &Grid { blocks, cluster: self.cluster.or(own_cluster), ..*self };
        let ranks = grid.cluster.map_or(1, volume);
        if !(1..=MAX_BLOCKS_PER_CLUSTER).contains(&ranks) {
            return Err(unsupported(format!("a cluster must have from 1 to {MAX_BLOCKS_PER_CLUSTER} blocks")));
        }
        let shared = shared.for_cluster(ranks as usize);
        let shared = shared.ok_or_else(|| unsupported("there are too many shared variables for a cluster".into()))?;
        let others: Vec<_> = (1..ranks as usize).map(|rank| program.for_rank(rank)).collect();
        let programs = &[program].into_iter().chain(others).collect::<Vec<_>>();

        let mut referee = Referee::new(self.variation, self.watched);
        referee.choices.has_native_sine = is_amd(&module.context.types);
        let mut launch = Launch { grid, programs, kernel, arguments, spaces, shared, referee, vendor, misuser: None };
        let outcome = launch.run();
        let misuse = launch.referee.misuse.zip(launch.misuser);
        let misuse = misuse.map(|(misuse, place)| place.blame(misuse.diagnostic(&module.context)));
        match (outcome, misuse) {
            (Ok(()), misuse) => {
                let Referee { choices, branches, last_store, .. } = launch.referee;
                let last_store = last_store.map(|(thread, loc)| (Position::numbered(grid, thread).to_string(), loc));
                Ok(Trace { freedom: choices.met, branches, misuse, last_store })
            }
            (Err(Failure { kind: FailureKind::Fault, diagnostic }), Some(misuse)) => {
                Err(misuse.with_cause(diagnostic.headed("and later")).into())
            }
            (Err(failure), _) => Err(failure),
        }
    }
}

fn argument(module: &Module, memory: &mut dyn Memory, param: &Param, bytes: &[u8]) -> Result<Datum> {
    let types = &module.context.types;
    let size = param.by_value.map_or(types.store_size(param.ty), |by_value| by_value.size) as usize;
    let short = || Diagnostic::new(format!("an argument has {} bytes, but its parameter has {size}", bytes.len()));
    let bytes = bytes.get(..size).ok_or_else(short)?;
    if param.by_value.is_some() {
        let address = memory.allocate(size as u64, "a parameter")?;
        return memory.store(address, bytes, &[]).map(|()| Datum::scalar(param.ty, address));
    }
    let mut words = Vec::new();
    decode(types, param.ty, bytes, &mut words);
    // As in OpenCL, an AMD kernel's pointer to LDS is given as the size of what it points to.
    if is_amd(types) && param.ty.is_pointer() && types.memory_kind(param.ty) == MemoryKind::Shared {
        let address = memory.allocate_in(MemoryKind::Shared, words[0].bits, "an argument's shared memory")?;
        return Ok(Datum::scalar(param.ty, address));
    }
    Ok(Datum { ty: param.ty, words: words.into() })
}

impl<'p> Launch<'p, '_> {
    fn run(&mut self) -> Result<(), Failure> {
        let grid = self.grid;
        let started = Instant::now();
        let tiling = Tiling { blocks: grid.blocks, cluster: grid.cluster.unwrap_or([1; 3]) };
        let count = volume(tiling.clusters());
        let mut order: Vec<u64> =
            if grid.reorders && count <= MAX_SHUFFLED_BLOCKS { (0..count).collect() } else { Vec::new() };
        self.referee.choices.arrange(&mut order);
        let mut unstarted = (0..count).map(|turn| order.get(turn as usize).copied().unwrap_or(turn)).peekable();
        let (mut resident, mut lull): (Vec<Cluster<'p>>, _) = Default::default();
        while !resident.is_empty() || unstarted.peek().is_some() {
            let changes = self.spaces.changes;
            let mut has_polled = false;
            for cluster in &mut resident {
                has_polled |= cluster.round(self)?;
            }
            let had = resident.len();
            resident.retain(|cluster| !cluster.has_ended());
            if self.spaces.changes != changes || resident.len() < had {
                lull = Lull::default();
            }
            let has_room =
                (resident.len() as u64) * volume(tiling.cluster) * volume(grid.threads) < MAX_RESIDENT_THREADS;
            let is_waiting = has_polled && lull.rounds >= ROUNDS_OF_PATIENCE;
            if let Some(index) = unstarted.next_if(|_| resident.is_empty() || is_waiting && has_room) {
                resident.push(Cluster::start(self, tiling, index)?);
                lull = Lull::default();
            } else if !resident.is_empty() && lull.repeats(&resident, self.referee.branches) {
                return Err(resident[0].whereabouts(self, "deadlock", " for ever").into());
            }
            let is_overdue = grid.timeout.is_some_and(|timeout| started.elapsed() > timeout)
                || grid.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed));
            if let Some(cluster) = resident.first().filter(|_| is_overdue || self.referee.branches > grid.max_branches)
            {
                return Err(Failure {
                    kind: FailureKind::Unfinished,
                    diagnostic: cluster.whereabouts(self, "timeout", " when its time is up"),
                });
            }
        }
        Ok(())
    }
}
