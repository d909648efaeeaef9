//! What makes an instruction a fault before it has done anything.

use warpsmith_amdgpu::hazards::Tracker;
use warpsmith_device::{Act, ErrorKind, Fault, Outcome, fault};

use super::Context;
use crate::program::{Failure, Op, Program, Queue, Registers, StepId, WaitStates};
use crate::row::{FIRST_REGISTER, first_lane};
use crate::scalars::{FIRST_TRAP, M0, SCC, VCC};
use crate::wave::Wave;

/// How far back an instruction that needed a wait is looked for.
const LONGEST_HISTORY: usize = 1024;

/// The instruction uses no register that a load has yet to write.
#[inline(never)]
pub fn arrivals(wave: &Wave, context: &Context<'_>) -> Outcome {
    let needs = &context.launch.program.notes[wave.next].needs;
    needs.iter().try_for_each(|need| arrival(&need.registers, need.is_read, wave, context))
}

pub fn arrival(registers: &Registers, is_read: bool, wave: &Wave, context: &Context<'_>) -> Outcome {
    let Some((load, half)) = wave.flights.load_into(registers) else { return Ok(()) };
    let program = context.launch.program;
    let name = register_name(half, program);
    let deed = format!("{} {name} before the wait for the load into it", if is_read { "reads" } else { "overwrites" });
    let help = match &program.steps[load].op {
        Op::Memory(access) if access.issue.queues.contains(&Some(Queue::FlatLds)) => {
            "flat accesses end in any order, so both counters have to be waited for, with a count of 0"
        }
        Op::Memory(_) | Op::Lanes(_) => {
            "wait for its counter, with a count no higher than the number of later accesses of its kind"
        }
        _ => "scalar loads end in any order, so only a wait with a count of 0 covers one",
    };
    let lane = first_lane(wave.exec());
    Fault::new(ErrorKind::Wait, lane, deed)
        .with(context.act(lane, load, format!("loads {name} here")))
        .help(help)
        .raise()
}

fn register_name(half: u16, program: &Program) -> String {
    let Some(row) = half.checked_sub(Registers::FIRST_ROW).map(|half| usize::from(half / 2)) else {
        return match (half / 2) as u8 {
            number @ ..VCC => format!("s{number}"),
            ..FIRST_TRAP => "vcc".into(),
            number @ ..M0 => format!("ttmp{}", number - FIRST_TRAP),
            M0 => "m0".into(),
            SCC => "scc".into(),
            _ => "exec".into(),
        };
    };
    row.checked_sub(program.first_accumulator)
        .map_or(format!("v{}", row - FIRST_REGISTER), |number| format!("a{number}"))
}

/// The wave has not come here by a way that is too short.
#[inline(never)]
pub fn wait_states(wave: &Wave, context: &Context<'_>) -> Outcome {
    let program = context.launch.program;
    let Some(WaitStates { rules, footprints }) = &program.wait_states else { return Ok(()) };
    let history: Vec<StepId> = wave.history(wave.next, program.entry).take(LONGEST_HISTORY).collect();
    let mut tracker = Tracker::new(rules);
    history.into_iter().rev().for_each(|step| tracker.advance(&footprints[step], step as u32));
    let Some(need) = tracker.needs(&footprints[wave.next]).next() else { return Ok(()) };
    let lane = first_lane(wave.exec());
    let earlier =
        context.act(lane, need.earlier as StepId, format!("runs this, after which that needs {}", need.remedy));
    Fault::new(ErrorKind::Wait, lane, format!("runs an instruction too soon: {}", need.rule)).with(earlier).raise()
}

pub fn fail<T>(failure: &Failure, wave: &Wave) -> Outcome<T> {
    let lane = first_lane(wave.exec());
    match failure {
        Failure::Trap => fault(ErrorKind::Trap, lane, "traps"),
        Failure::Undeclared(register) => fault(ErrorKind::Bounds, lane, format!("uses {register}")),
        Failure::NoInstruction => fault(ErrorKind::Trap, lane, "runs on to where there is no instruction"),
        Failure::Unsupported(name) => {
            fault(ErrorKind::Trap, lane, format!("comes to a `{name}` that the machine cannot run"))
        }
    }
}

impl Context<'_> {
    /// Something that a lane of the running wave did.
    pub fn act(&self, lane: usize, step: StepId, deed: String) -> Act {
        let thread = self.wave * self.launch.dispatch.warp_size + lane;
        Act { block: self.block, thread, origin: self.launch.program.notes[step].origin, deed }
    }
}
