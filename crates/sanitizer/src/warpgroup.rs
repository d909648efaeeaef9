//! The asynchronous products of a warpgroup. Their registers and their operands in shared memory are in use until a wait.
//!
//! One lane of each warp stands for the tensor core. A wait tells the whole warpgroup what those lanes have done, so one
//! thread may then hand the operands back. It orders nothing else.

use rustc_hash::FxHashMap;
use warpsmith_device::{Act, ErrorKind, Fault, Outcome};

use crate::Sanitizer;
use crate::clock::Clock;
use crate::copies::Group;
use crate::lanes::{Mask, first_lane};
use crate::site::{RegisterId, SiteId};

pub const WARPS_PER_GROUP: usize = 4;
/// The lane in whose name a product reads shared memory.
pub const PRODUCT_LANE: usize = 31;

/// What a warp has under way.
#[derive(Default)]
pub struct Products {
    registers: FxHashMap<RegisterId, InUse>,
    committed: u64,
    /// In the first warp of a warpgroup: all that its warps have waited for.
    complete: Clock,
}

#[derive(Clone, Copy)]
struct InUse {
    site: SiteId,
    group: u64,
    is_accumulator: bool,
    /// Compilers copy these registers, and the assembler then gives the copy the same place. The old one is free.
    is_copied: bool,
}

/// What an instruction does with registers that a product may be using.
pub struct RegisterUse {
    pub reads: Vec<RegisterId>,
    pub writes: Vec<RegisterId>,
    /// Whether it only copies from registers.
    pub is_move: bool,
}

impl Sanitizer<'_> {
    /// The warp starts a product. `factors` hold its part of A.
    pub fn start_product(&mut self, site: SiteId, accumulators: &[RegisterId], factors: &[RegisterId]) -> Outcome {
        self.check_registers(factors, false, 1)?;
        let Products { registers, committed, .. } = &mut self.own().products;
        for (list, is_accumulator) in [(factors, false), (accumulators, true)] {
            let in_use = InUse { site, group: *committed, is_accumulator, is_copied: false };
            registers.extend(list.iter().map(|register| (*register, in_use)));
        }
        Ok(())
    }

    pub fn commit_products(&mut self) {
        self.own().products.committed += 1;
        self.commit_group(Group::Products, 1 << PRODUCT_LANE);
    }

    /// Waits for all committed groups but the `spared` latest. The warpgroup then has to meet.
    pub fn await_products(&mut self, spared: u64) {
        let Products { registers, committed, .. } = &mut self.own().products;
        registers.retain(|_, in_use| in_use.group >= committed.saturating_sub(spared));
        self.await_groups(Group::Products, spared, 1 << PRODUCT_LANE);
        let complete = &mut self.block.warps[self.warp / WARPS_PER_GROUP * WARPS_PER_GROUP].products.complete;
        self.block.order.release_alone(&mut self.launch.timeline, self.warp, PRODUCT_LANE, complete);
    }

    /// Every warp of the warpgroup has waited.
    pub fn leave_product_wait(&mut self) {
        let all = self.size().all();
        let complete = &self.block.warps[self.warp / WARPS_PER_GROUP * WARPS_PER_GROUP].products.complete;
        self.block.order.acquire(self.warp, all, complete);
    }

    /// Comes before any other instruction that has a product's register.
    pub fn use_registers(&mut self, usage: &RegisterUse, mask: Mask) -> Outcome {
        if self.own().products.registers.is_empty() {
            return Ok(());
        }
        if !usage.is_move {
            self.check_registers(&usage.reads, false, mask)?;
            self.check_registers(&usage.writes, true, mask)?;
        }
        let registers = &mut self.own().products.registers;
        let mut moved = None;
        for register in usage.reads.iter().filter(|_| usage.is_move) {
            if let Some(in_use) = registers.get_mut(register).filter(|in_use| in_use.is_accumulator) {
                moved = Some(InUse { is_copied: false, ..*in_use });
                in_use.is_copied = true;
            }
        }
        for register in &usage.writes {
            match moved {
                Some(in_use) => registers.insert(*register, in_use),
                None => registers.remove(register),
            };
        }
        Ok(())
    }

    fn check_registers(&self, registers: &[RegisterId], writes: bool, mask: Mask) -> Outcome {
        let mut in_use = registers.iter().filter_map(|it| self.block.warps[self.warp].products.registers.get(it));
        let Some(in_use) = in_use.find(|it| if writes { !it.is_copied } else { it.is_accumulator }) else {
            return Ok(());
        };
        let lane = first_lane(mask);
        let verb = if writes { "writes" } else { "reads" };
        let register = if in_use.is_accumulator { "an accumulator" } else { "a register with a factor" };
        let start = Act {
            block: self.block.order.block,
            thread: self.thread(lane),
            origin: self.site(in_use.site).origin,
            deed: "starts that product here".into(),
        };
        Fault::new(ErrorKind::Race, lane, format!("{verb} {register} of a matrix product before the wait for it"))
            .with(start)
            .help("put wgmma.commit_group and wgmma.wait_group between the two")
            .raise()
    }
}
