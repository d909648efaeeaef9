//! Runs the operations of one wave. [`lockstep`] runs them for several.

mod addresses;
mod checks;
mod formatted;
pub mod lockstep;
mod matrix;
mod memory;
mod quick;
mod scalar;
mod spaces;
mod transfer;
mod vector;

use rustc_hash::FxHashMap;
use warpsmith_device::{ErrorKind, Outcome, Vectors, fault};

use crate::call::{self, keep_apart};
use crate::host::CallBuffer;
use crate::lanes;
use crate::launch::LaunchState;
use crate::mode::Mode;
use crate::program::{Condition, Op, Step, StepId};
use crate::row::first_lane;
use crate::scalars::{EXECZ, M0, ScalarSource, VCC, VCCZ};
use crate::watch::Watcher;
use crate::wave::Wave;
use quick::Trails;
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
    /// Of the waves that have called the host, and what they have printed.
    call_buffers: FxHashMap<usize, CallBuffer>,
    pub printed: Vec<u8>,
    /// The last base of a buffer, as its descriptor has it and whole.
    widened: (u64, u64),
    trails: Trails,
    pub watcher: Watcher<'a>,
}

/// Why a wave stops running.
#[derive(Clone, Copy)]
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
            call_buffers: FxHashMap::default(),
            printed: Vec::new(),
            widened: (0, 0),
            trails: Trails::default(),
            watcher: Watcher::new(launch),
        }
    }
}

/// Runs until the wave stops, or has spent `fuel` on the lengths of its loops. After a fault, it is still at that step.
pub fn run(wave: &mut Wave, context: &mut Context<'_>, fuel: &mut isize) -> Outcome<Stop> {
    let vectors = context.vectors;
    match wave.halves() {
        1 => vectors.run(
            #[inline(always)]
            |vectors| run_with::<1>(wave, context, vectors, fuel),
        ),
        _ => vectors.run(
            #[inline(always)]
            |vectors| run_with::<2>(wave, context, vectors, fuel),
        ),
    }
}

#[inline(always)]
fn run_with<const HALVES: usize>(
    wave: &mut Wave,
    context: &mut Context<'_>,
    vectors: Vectors,
    fuel: &mut isize,
) -> Outcome<Stop> {
    let program = context.launch.program;
    let is_sanitized = context.watcher.is_sanitizing();
    let mut at = wave.next;
    loop {
        let mut step = &program.steps[at];
        let ahead = &step.ahead;
        if ahead.end != at
            && ahead.needs & wave.flights.summary == 0
            && wave.mode.is_usual_in(ahead.mode_bits)
            && !(is_sanitized && context.watcher.has_taint(context.wave))
        {
            call::run_all(&program.calls[ahead.calls.clone()], &mut [wave]);
            at = ahead.end;
            step = &program.steps[at];
        }
        wave.next = at;
        if step.needs & wave.flights.summary != 0 || step.needs_care | is_sanitized {
            examine(step, wave, context)?;
        }
        let from = at;
        at += 1;
        if let Op::Memory(access) = &step.op {
            wave.flights.begin(from, &access.issue);
            memory::run::<HALVES>(access, wave, context, vectors)?;
            continue;
        } else if let Op::Wait(counts) = &step.op {
            wave.flights.wait(counts);
            if !context.arriving.is_empty() {
                context.forget_arrivals(wave);
            }
            continue;
        }
        keep_apart::<0>();
        if let Op::ScalarMemory(access) = &step.op {
            wave.flights.begin(from, &access.issue);
            memory::run_scalar(access, wave, context)?;
            continue;
        }
        keep_apart::<1>();
        let target = match step.op {
            Op::Branch { condition, target } => holds::<HALVES>(condition, wave).then_some(target),
            Op::End => return Ok(Stop::End),
            Op::Barrier { signals, waits, tells_first } => {
                wave.next += 1;
                return Ok(Stop::Barrier { signals, waits, tells_first });
            }
            _ => {
                step.op.issue().into_iter().for_each(|issue| wave.flights.begin(from, issue));
                run_rare(step, wave, context)?
            }
        };
        let Some(target) = target else { continue };
        wave.jump(from, target);
        at = target;
        if target <= from {
            *fuel -= (from + 1 - target) as isize;
            if *fuel <= 0 {
                return Ok(Stop::Turn);
            }
        }
    }
}

#[inline(always)]
fn holds<const HALVES: usize>(condition: Condition, wave: &Wave) -> bool {
    match condition {
        Condition::Always => true,
        Condition::Scc(wanted) => wave.scc() == wanted,
        Condition::Any(mask, wanted) => (wave.mask::<HALVES>(mask) != 0) == wanted,
    }
}

#[inline(never)]
fn examine(step: &Step, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    if step.needs & wave.flights.summary != 0 {
        checks::arrivals(wave, context)?;
    }
    if step.needs_care {
        checks::wait_states(wave, context)?;
        wave.scalars[VCCZ] = (wave.scalars.pair(VCC) & wave.all == 0).into();
        wave.scalars[EXECZ] = (wave.exec() == 0).into();
    }
    context.watcher.before(&step.op, wave, context.wave)
}

/// Gives the step that it jumps to, if it does.
#[inline(never)]
fn run_rare(step: &Step, wave: &mut Wave, context: &mut Context<'_>) -> Outcome<Option<StepId>> {
    if let Some(own) = step.own.as_ref().filter(|own| wave.mode.is_usual_in(own.mode_bits)) {
        call::run_all(&context.launch.program.calls[own.calls.clone()], &mut [wave]);
        return Ok(None);
    }
    match step.op {
        Op::Vector(ref alu) => vector::run(std::slice::from_ref(alu), wave, context)?,
        Op::Pair(ref pair) => vector::run(&pair[..], wave, context)?,
        Op::Lanes(ref lane_move) => lanes::run(lane_move, wave),
        Op::Product(ref product) => matrix::multiply(product, wave, context.vectors),
        Op::Repack(ref repack) => matrix::repack(repack, wave),
        Op::ScalarRelative { from, to, words, shifts, limit } => {
            scalar::move_relative(wave, (from, to), words, shifts, limit)?
        }
        Op::Cache(cache, ref issue) => {
            context.watcher.use_cache(cache, wave.flights.ticket(issue), wave, context.wave);
        }
        Op::Jump { target, link } => {
            let target = destination(target, wave, context)?;
            link.into_iter().for_each(|(register, address)| wave.scalars.set(register, 2, address));
            return Ok(Some(target));
        }
        Op::ReadState { state, field, to, words, .. } => {
            wave.scalars.set(to, words, (scalar::state(state, wave, context) & field.mask()) >> field.shift);
        }
        Op::WriteState { state, field, from } => scalar::set_state(state, field, wave.scalars.read(from), wave)?,
        Op::Index { index, operands, is_on } => {
            let index = index.map(|index| wave.scalars.read(index) as u32);
            let m0 = &mut wave.scalars[M0];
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
    let address = wave.scalars.read(target);
    match context.launch.program.by_address.get(&address) {
        Some(step) => Ok(*step),
        None => {
            fault(ErrorKind::Trap, first_lane(wave.exec()), format!("jumps to {address:#x}, where no function starts"))
        }
    }
}
