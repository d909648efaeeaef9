//! Runs the operations of one wave.

mod addresses;
mod checks;
mod lanes;
mod matrix;
mod memory;
mod quick;
mod scalar;
mod spaces;
mod vector;

use warpsmith_device::{ErrorKind, Outcome, Vectors, fault};

use crate::launch::LaunchState;
use crate::mode::Mode;
use crate::program::scalar::{M0, ScalarSource};
use crate::program::{Condition, Op, StepId};
use crate::row::first_lane;
use crate::watch::Watcher;
use crate::wave::Wave;
pub use lanes::source_lanes;
use spaces::Arriving;

/// What the waves of a workgroup have in common.
pub struct Context<'a> {
    pub launch: &'a LaunchState<'a>,
    pub vectors: Vectors,
    pub lds: Vec<u32>,
    /// The workgroup's index in the grid, and that of the running wave in the workgroup.
    pub block: u64,
    pub wave: usize,
    /// Whether global memory has changed.
    pub had_effect: bool,
    /// The loads to LDS that have not been waited for.
    pub arriving: Vec<Arriving>,
    /// The last base of a buffer, as its descriptor has it and whole.
    widened: (u64, u64),
    pub watcher: Watcher<'a>,
}

/// Why a wave stops running.
pub enum Stop {
    /// It has used up its turn.
    Turn,
    Barrier {
        signals: bool,
        waits: bool,
        tells_first: bool,
    },
    End,
}

impl<'a> Context<'a> {
    pub fn new(launch: &'a LaunchState<'a>) -> Context<'a> {
        Context {
            launch,
            vectors: Vectors::detect(),
            lds: vec![0; launch.sizes.lds.div_ceil(4) as usize],
            block: 0,
            wave: 0,
            had_effect: false,
            arriving: Vec::new(),
            widened: (0, 0),
            watcher: Watcher::new(launch),
        }
    }
}

/// Runs until the wave stops, or has spent `fuel` on the lengths of its loops. After a fault, it is still at that step.
pub fn run(wave: &mut Wave, context: &mut Context<'_>, fuel: &mut isize) -> Outcome<Stop> {
    context.vectors.run(
        #[inline(always)]
        |vectors| run_with(wave, context, vectors, fuel),
    )
}

#[inline(always)]
fn run_with(wave: &mut Wave, context: &mut Context<'_>, vectors: Vectors, fuel: &mut isize) -> Outcome<Stop> {
    let program = context.launch.program;
    let is_sanitized = context.watcher.is_sanitizing();
    loop {
        let at = wave.next;
        let step = &program.steps[at];
        if step.needs & wave.flights.summary != 0 {
            checks::arrivals(wave, context)?;
        }
        if step.has_hazards {
            checks::wait_states(wave, context)?;
        }
        if is_sanitized {
            context.watcher.before(wave, context.wave)?;
        }
        let mut target = None;
        match &step.op {
            Op::Nothing => {}
            Op::Vector(alu) => vector::run(alu, wave, context, vectors)?,
            Op::Pair(pair) => vector::run_pair(pair, wave, context, vectors)?,
            Op::Scalar(alu) => scalar::run(alu, wave),
            Op::Memory(access) => memory::run(access, wave, context, vectors)?,
            Op::ScalarMemory(access) => memory::run_scalar(access, wave, context)?,
            Op::Wait(counts) => {
                wave.flights.wait(counts);
                if !context.arriving.is_empty() {
                    let own = context.wave;
                    context.arriving.retain(|load| load.wave != own || !wave.flights.has_ended(&load.ticket));
                }
            }
            Op::Branch { condition, target: to } => {
                let holds = match *condition {
                    Condition::Always => true,
                    Condition::Scc(wanted) => wave.scc() == wanted,
                    Condition::Any(mask, wanted) => (wave.pair(mask) & wave.all != 0) == wanted,
                };
                target = holds.then_some(*to);
            }
            Op::End => return Ok(Stop::End),
            &Op::Barrier { signals, waits, tells_first } => {
                wave.next += 1;
                return Ok(Stop::Barrier { signals, waits, tells_first });
            }
            op => target = run_rare(op, wave, context)?,
        }
        let Some(target) = target else {
            wave.next = at + 1;
            continue;
        };
        wave.jump(at, target);
        if target <= at {
            *fuel -= (at + 1 - target) as isize;
            if *fuel <= 0 {
                return Ok(Stop::Turn);
            }
        }
    }
}

/// Gives the step that it jumps to, if it does.
#[inline(never)]
fn run_rare(op: &Op, wave: &mut Wave, context: &mut Context<'_>) -> Outcome<Option<StepId>> {
    let at = wave.next;
    match *op {
        Op::Lanes(ref lane_move) => lanes::run(lane_move, wave),
        Op::Product(ref product) => matrix::multiply(product, wave, context.vectors),
        Op::Repack(ref repack) => matrix::repack(repack, wave),
        Op::ScalarRelative { from, to, words, shifts, limit } => {
            scalar::move_relative(wave, (from, to), words, shifts, limit)?
        }
        Op::Cache(cache, ref issue) => {
            let ticket = wave.flights.begin(at, issue);
            context.watcher.use_cache(cache, ticket, wave, context.wave);
        }
        Op::Jump { target, link } => {
            let target = destination(target, wave, context)?;
            link.into_iter().for_each(|(register, address)| wave.set_scalar(register, 2, address));
            return Ok(Some(target));
        }
        Op::ReadState { state, field, to, words, ref issue } => {
            wave.set_scalar(to, words, (scalar::state(state, wave, context) & field.mask()) >> field.shift);
            wave.flights.begin(at, issue);
        }
        Op::WriteState { state, field, from } => scalar::set_state(state, field, wave.scalar(from), wave)?,
        Op::Index { index, operands, is_on } => {
            let index = index.map(|index| wave.scalar(index) as u32);
            let m0 = &mut wave.scalars[usize::from(M0)];
            *m0 = index.map_or(*m0, |index| *m0 & !0xff | index & 0xff);
            *m0 = operands.map_or(*m0, |operands| *m0 & !0xf000 | (operands & 0xf) << 12);
            wave.mode.0 =
                is_on.map_or(wave.mode.0, |is_on| wave.mode.0 & !Mode::INDEXES | (u32::from(is_on) * Mode::INDEXES));
        }
        Op::Fail(ref failure) => return checks::fail(failure, wave),
        _ => {}
    }
    Ok(None)
}

fn destination(target: ScalarSource, wave: &Wave, context: &Context<'_>) -> Outcome<StepId> {
    let address = wave.scalar(target);
    match context.launch.program.by_address.get(&address) {
        Some(step) => Ok(*step),
        None => {
            fault(ErrorKind::Trap, first_lane(wave.exec()), format!("jumps to {address:#x}, where no function starts"))
        }
    }
}
