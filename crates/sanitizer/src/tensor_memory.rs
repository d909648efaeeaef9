//! Races and undefined values in tensor memory, and undefined operands of the asynchronous products.
//!
//! A warp's loads and stores are under way until it waits for them. Products, copies and shifts go through one pipeline,
//! in the order in which they are started, and are under way until an mbarrier tells of a later commit.

use std::ops::Range;

use warpsmith_device::{Act, ErrorKind, Fault, Outcome};

use crate::Sanitizer;
use crate::access::{Access, Data};
use crate::clock::Time;
use crate::lanes::{Mask, first_lane};
use crate::site::{Role, SiteId};
use crate::stamp::Stamp;
use crate::taint::Cause;

pub const TENSOR_LANES: usize = 128;
pub const TENSOR_COLUMNS: usize = 512;
/// So many lanes of a column share a record. Nearly every instruction takes them together.
const CELL_LANES: usize = 16;

/// What an instruction did to a rectangle in the tensor memory of the block with some rank.
pub struct TensorAccess {
    pub rank: usize,
    pub lanes: Range<usize>,
    pub columns: Range<usize>,
    pub deed: TensorDeed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TensorDeed {
    /// Into some threads of the instruction's register with this index.
    Load {
        register: usize,
        threads: Mask,
    },
    /// As an operand for the next write.
    Read,
    Write,
    /// Writes what depends on the old values.
    Update,
    Allocate,
    Free,
}

/// What an instruction for the tensor cores did, beyond its log of accesses.
#[derive(Default)]
pub struct MatrixLog {
    /// The parts of that log which are whole matrices.
    pub operands: Vec<Range<usize>>,
    pub tensor_memory: Vec<TensorAccess>,
}

impl MatrixLog {
    /// Makes one operand of the last two, which follow each other in the log.
    pub fn join_last_operands(&mut self) {
        if let [.., earlier, later] = &mut self.operands[..] {
            earlier.end = later.end;
            self.operands.pop();
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    write: Use,
    reads: [Use; 2],
    is_defined: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Use {
    /// Of its start.
    stamp: Stamp,
    /// When a load or a store was waited for.
    awaited: Option<Time>,
}

impl TensorAccess {
    fn cells(&self) -> impl Iterator<Item = usize> {
        let bands = self.lanes.start / CELL_LANES..self.lanes.end.div_ceil(CELL_LANES);
        bands.flat_map(|band| self.columns.clone().map(move |column| band * TENSOR_COLUMNS + column))
    }
}

impl Sanitizer<'_> {
    /// Comes after [`review`](Self::review).
    pub fn review_matrices(
        &mut self,
        site: SiteId,
        data: &Data,
        log: &[Access],
        more: &MatrixLog,
        mask: Mask,
    ) -> Outcome {
        // A tile may be filled only in part, and its other rows never reach the result.
        let mut operands = more.operands.iter().map(|range| &log[range.clone()]);
        let blank = operands.find(|it| it.iter().all(|access| self.is_blank(access.pointer, access.size)));
        if let Some(&Access { pointer, size, .. }) = blank.and_then(<[Access]>::first) {
            for register in data.registers.iter().flatten() {
                self.spoil(site, *register, Cause::Read { pointer, size }, false, mask);
            }
        }
        let stamp = Stamp::new(self.launch.timeline.now, site, self.thread(first_lane(mask)));
        let mut is_spoiled = blank.is_some();
        for access in &more.tensor_memory {
            let is_defined = self.visit_cells(access, stamp, !is_spoiled)?;
            match access.deed {
                TensorDeed::Read => is_spoiled |= !is_defined,
                TensorDeed::Write | TensorDeed::Update => is_spoiled = blank.is_some(),
                TensorDeed::Load { register, threads } if !is_defined => {
                    let cause = Cause::TensorMemory { lane: access.lanes.start, column: access.columns.start };
                    data.registers[register].into_iter().for_each(|it| self.spoil(site, it, cause, false, threads));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks and records an access, and says whether any of its cells was defined.
    fn visit_cells(&mut self, access: &TensorAccess, stamp: Stamp, defines: bool) -> Outcome<bool> {
        let mut cells = std::mem::take(&mut self.block.cluster.memories[access.rank].tensor_memory);
        cells.resize(TENSOR_LANES / CELL_LANES * TENSOR_COLUMNS, Cell::default());
        let writes = !matches!(access.deed, TensorDeed::Load { .. } | TensorDeed::Read);
        let recorded = Use { stamp, awaited: None };
        let mut was_defined = false;
        // Neighbouring cells mostly have the same past.
        let mut passed = [Use::default(); 3];
        for index in access.cells() {
            let cell = &mut cells[index];
            if access.deed == TensorDeed::Allocate {
                *cell = Cell::default();
                continue;
            }
            let past = [cell.write, cell.reads[0], cell.reads[1]];
            for at in 0..if writes { past.len() } else { 1 } {
                if past[at] != passed[at] && !self.may_follow(past[at], stamp, access.deed) {
                    return self.describe_tensor_race(past[at], at == 0, stamp, access.deed, index).raise();
                }
            }
            passed = past;
            was_defined |= cell.is_defined;
            if writes {
                let is_defined = defines && (cell.is_defined || access.deed != TensorDeed::Update);
                *cell = Cell { write: recorded, reads: Default::default(), is_defined };
            } else {
                let is_of_another = !cell.reads[0].stamp.is_none() && cell.reads[0].stamp.thread() != stamp.thread();
                cell.reads = [recorded, cell.reads[usize::from(!is_of_another)]];
            }
        }
        self.block.cluster.memories[access.rank].tensor_memory = cells;
        Ok(was_defined)
    }

    /// Whether an earlier use has to be complete before a later one, and not only to have started.
    fn needs_wait(&self, earlier: Stamp, later: Stamp, deed: TensorDeed) -> bool {
        match [earlier, later].map(|stamp| self.site(stamp.site()).role) {
            [Role::Pipelined, role] => role != Role::Pipelined,
            [Role::TensorStore, Role::TensorLoad] => earlier.thread() == later.thread(),
            // CUTLASS relies on the order of the other loads and stores of a quarter.
            [first, second] => first.is_tensor_transfer() && !second.is_tensor_transfer() && deed != TensorDeed::Free,
        }
    }

    /// The time that a later use has to come after. None if that is the end of one which is still under way.
    fn time_to_follow(&self, Use { stamp, awaited }: Use, later: Stamp, deed: TensorDeed) -> Option<Time> {
        if !self.needs_wait(stamp, later, deed) {
            return Some(stamp.time());
        }
        if self.site(stamp.site()).role != Role::Pipelined {
            return awaited;
        }
        let issuer = (self.launch.timeline.block_at(stamp.time()), stamp.thread());
        let pipeline = self.block.cluster.pipelines.get(&issuer)?;
        (stamp.time() < pipeline.retired).then_some(stamp.time())
    }

    fn may_follow(&self, earlier: Use, later: Stamp, deed: TensorDeed) -> bool {
        let is_before = |time| {
            let block = self.launch.timeline.block_at(earlier.stamp.time());
            self.block.order.is_before((block, earlier.stamp.thread(), time), later.thread())
        };
        earlier.stamp.is_none() || self.time_to_follow(earlier, later, deed).is_some_and(is_before)
    }

    /// The whole warp waits for its loads from tensor memory, or for its stores.
    pub fn await_tensor_transfers(&mut self, role: Role) {
        let thread = self.thread(0);
        let now = self.launch.timeline.now;
        let sites = self.code.sites;
        let cells = &mut self.block.cluster.memories[self.block.rank].tensor_memory;
        let Some(quarter) = cells.chunks_mut(32 / CELL_LANES * TENSOR_COLUMNS).nth(self.warp % 4) else { return };
        let role_of = |it: &Use| sites[it.stamp.site() as usize].role;
        let is_own = |it: &Use| it.awaited.is_none() && it.stamp.thread() == thread && role_of(it).is_tensor_transfer();
        let last_store = quarter.iter().map(|cell| cell.write).filter(is_own).map(|it| it.stamp.time()).max();
        for it in quarter.iter_mut().flat_map(|cell| cell.reads.iter_mut().chain([&mut cell.write])) {
            let is_covered = match role {
                // What a warp stores comes from what it has loaded, so those loads are complete too.
                Role::TensorStore => last_store.is_some_and(|last| it.stamp.time() <= last),
                _ => role_of(it) == role,
            };
            if is_covered && is_own(it) {
                it.awaited = Some(now);
            }
        }
        let all = self.size().all();
        self.block.order.meet_in_warp(&mut self.launch.timeline, self.warp, all);
    }

    #[cold]
    fn describe_tensor_race(
        &self,
        earlier: Use,
        was_write: bool,
        later: Stamp,
        deed: TensorDeed,
        cell: usize,
    ) -> Fault {
        let is_under_way = self.time_to_follow(earlier, later, deed).is_none();
        let earlier = earlier.stamp;
        let block = self.launch.timeline.block_at(earlier.time());
        let theirs = self.site(earlier.site());
        let other = self.dispatch.name_thread(block, earlier.thread());
        let their_verb = if was_write { "writes" } else { "reads" };
        let verb = match deed {
            TensorDeed::Load { .. } | TensorDeed::Read => "reads",
            TensorDeed::Free => "frees",
            _ => "writes",
        };
        let when = match is_under_way {
            true => format!("before the wait for an asynchronous instruction of {other}, which {their_verb} it"),
            false => format!("while {other} {their_verb} it"),
        };
        let help = match theirs.role {
            _ if !is_under_way => "put a barrier or an mbarrier between the two",
            Role::TensorLoad => "the warp that loads has to wait, with tcgen05.wait::ld",
            Role::TensorStore => "the warp that stores has to wait, with tcgen05.wait::st",
            _ => "follow it with tcgen05.commit, and wait for that mbarrier",
        };
        let place = name_place(cell / TENSOR_COLUMNS * CELL_LANES, cell % TENSOR_COLUMNS);
        Fault::new(ErrorKind::Race, self.size().lane_of(later.thread()), format!("{verb} {place} {when}"))
            .with(Act { block, thread: earlier.thread(), origin: theirs.origin, deed: format!("{their_verb} it here") })
            .help(help)
    }
}

fn name_place(lane: usize, column: usize) -> String {
    format!("lane {lane}, column {column} of tensor memory")
}
