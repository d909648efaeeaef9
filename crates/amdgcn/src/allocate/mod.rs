//! Register allocation: the scalars first, since what they spill takes vector registers.

mod assign;
mod coalesce;
pub mod live;
mod spill;

use warpsmith_base::{Diagnostic, Result};

use self::assign::{Assigner, Occupancy};
use self::coalesce::Bundles;
use self::live::Liveness;
use self::spill::{Lanes, Spiller, takes_accumulator};
use crate::Processor;
use crate::code::SPARE_PAIR;
use crate::mir::{
    Bank, FIRST_ACCUMULATOR, FRAME_POINTER, Function, MAX_FRAME_BYTES, STACK_POINTER, VCC, survives_calls,
};

/// How much more often a loop's body is taken to run than what is around it.
const LOOP_FACTOR: f32 = 8.0;

#[derive(Clone, Copy)]
pub struct Budget {
    pub scalars: u16,
    pub vectors: u16,
    pub accumulators: u16,
}

#[derive(Default)]
pub struct Registers {
    /// The first of each virtual register.
    pub firsts: Vec<u16>,
    /// The vector registers whose lanes hold scalars.
    pub holders: Vec<u16>,
    /// The caller's scalar registers that are overwritten. They are kept in the lanes from `first_saving_lane` on.
    pub saved_scalars: Vec<u16>,
    pub first_saving_lane: u32,
    pub saved_vectors: Vec<u16>,
}

pub fn allocate(function: &mut Function, processor: &Processor, mut budget: Budget) -> Result<Registers> {
    let mut allocator = Allocator {
        processor,
        registers: Registers::default(),
        lanes: Lanes { taken: 0, most_holders: (budget.vectors / 12).max(1) },
    };
    let mut reserved = vec![SPARE_PAIR, SPARE_PAIR + 1];
    if function.moves_stack || !function.is_kernel {
        reserved.extend([STACK_POINTER, FRAME_POINTER]);
    }
    let used = allocator.bank(function, Bank::Scalar, [0..budget.scalars, 0..0], &reserved)?;
    let to_save = |bank: Bank, used: &[bool], function: &Function| -> Vec<u16> {
        (0..used.len() as u16)
            .filter(|number| used[usize::from(*number)] && survives_calls(bank, *number) && !function.is_kernel)
            .collect()
    };
    let mut saved_scalars = to_save(Bank::Scalar, &used, function);
    saved_scalars.retain(|number| ![STACK_POINTER, FRAME_POINTER].contains(number));
    saved_scalars.extend((function.moves_stack && !function.is_kernel).then_some(FRAME_POINTER));
    let first_saving_lane = allocator.lanes.taken;
    let holder_count = (first_saving_lane + saved_scalars.len() as u32).div_ceil(processor.lanes()) as usize;

    if budget.accumulators == 0 && function.vregs.iter().any(|info| info.is_accumulator) {
        budget = Budget { vectors: budget.vectors / 8 * 4, accumulators: budget.vectors / 2, ..budget };
    }
    let makes_calls = function.makes_calls();
    let may_hold = |number: &u16| !makes_calls || survives_calls(Bank::Vector, *number);
    let reserved: Vec<u16> = (0..budget.vectors).rev().filter(may_hold).take(holder_count).collect();
    let files = [0..budget.vectors, FIRST_ACCUMULATOR..FIRST_ACCUMULATOR + budget.accumulators];
    let used = allocator.bank(function, Bank::Vector, files, &reserved)?;
    // The holders move down to the lowest registers that are left. A function's first ones carry its arguments.
    let lowest = if function.is_kernel { 0 } else { 32 };
    let holders: Vec<u16> = (lowest..budget.vectors)
        .filter(|number| may_hold(number) && !used[usize::from(*number)])
        .take(holder_count)
        .collect();
    if holders.len() < holder_count {
        return Err(too_many());
    } else if function.usage.frame_bytes > MAX_FRAME_BYTES {
        return Err(Diagnostic::new(format!(
            "with its spills, this function needs a stack frame of more than {MAX_FRAME_BYTES} bytes"
        )));
    }
    Ok(Registers {
        holders,
        saved_scalars,
        first_saving_lane,
        saved_vectors: to_save(Bank::Vector, &used, function),
        ..allocator.registers
    })
}

fn too_many() -> Diagnostic {
    Diagnostic::new("this function needs more registers than its launch bounds leave it, even with spilling")
}

struct Allocator<'a> {
    processor: &'a Processor,
    registers: Registers,
    lanes: Lanes,
}

impl Allocator<'_> {
    /// Tells which registers it has used.
    fn bank(
        &mut self,
        function: &mut Function,
        bank: Bank,
        files: [std::ops::Range<u16>; 2],
        reserved: &[u16],
    ) -> Result<Vec<bool>> {
        let count = usize::from(if bank == Bank::Scalar { VCC + 2 } else { 2 * FIRST_ACCUMULATOR });
        let has_accumulators = !files[1].is_empty();
        loop {
            let liveness = Liveness::new(function, bank);
            let bundles = Bundles::new(function, bank, &liveness);
            let mut occupancy = Occupancy::new(count);
            reserved.iter().for_each(|register| occupancy.reserve(*register));
            let mut assigner =
                Assigner { bundles: &bundles, occupancy, files: files.clone(), firsts: vec![None; bundles.all.len()] };
            let spilled = assigner
                .run(function, bank, &liveness, || weights(function, &bundles, has_accumulators))
                .ok_or_else(too_many)?;
            if !spilled.is_empty() {
                Spiller {
                    function,
                    processor: self.processor,
                    bundles: &bundles,
                    bank,
                    has_accumulators,
                    lanes: &mut self.lanes,
                }
                .spill(&spilled);
                continue;
            }
            let mut used = vec![false; count];
            self.registers.firsts.resize(function.vregs.len(), 0);
            for (index, info) in function.vregs.iter().enumerate().filter(|(_, info)| info.bank == bank) {
                let (bundle, offset) = bundles.places[index];
                let first = assigner.firsts[bundle as usize].map(|first| first + u16::from(offset));
                first.iter().for_each(|first| used[usize::from(*first)..][..info.words.into()].fill(true));
                // What nothing defines may be read from anywhere.
                self.registers.firsts[index] =
                    first.or(info.fixed).unwrap_or(files[usize::from(info.is_accumulator)].start);
            }
            return Ok(used);
        }
    }
}

/// What spilling each bundle would cost, for the room that it would make.
fn weights(function: &Function, bundles: &Bundles, has_accumulators: bool) -> Vec<f32> {
    let mut costs = vec![0_f32; bundles.all.len()];
    for block in &function.blocks {
        let frequency = LOOP_FACTOR.powi(block.depth.min(12) as i32);
        for inst in block
            .insts
            .iter()
            .filter(|inst| inst.as_copy().is_none_or(|(to, from)| bundles.place(to) != bundles.place(from)))
        {
            for (place, regs) in
                inst.operands.iter().enumerate().filter_map(|(place, operand)| Some((place, operand.regs()?)))
            {
                let bundle = bundles.place(regs).0;
                let is_free = has_accumulators
                    && !bundles.all[bundle].is_accumulator
                    && matches!(inst.class, crate::mir::Class::Matrix)
                    && takes_accumulator(inst, place);
                costs[bundle] += if is_free { 0.0 } else { frequency * f32::from(regs.count) };
            }
        }
    }
    costs
        .iter()
        .zip(&bundles.all)
        .map(|(cost, bundle)| if bundle.is_brief { f32::INFINITY } else { cost / (bundle.length() as f32 + 1.0) })
        .collect()
}
