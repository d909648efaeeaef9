//! Turns the instructions that a kernel can reach into a program.

mod calls;
mod carries;
mod control;
mod lanes;
mod matrix;
mod memory;
mod operands;
mod reach;
mod scalar;
mod vector;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_amdgpu::hazards::{self, Footprint, Rules};
use warpsmith_amdgpu::isa::{Implicit, Special, Unit};
use warpsmith_base::Diagnostic;
use warpsmith_device::Origin;
use warpsmith_sanitizer::MAX_SITES;

use crate::entry::Entry;
use crate::image::Image;
use crate::lines::Lines;
use crate::program::memory::{Action, ScalarAction};
use crate::program::{Failure, Note, Op, Program, Step, StepId, Stretch, WaitStates};
use crate::row::{FIRST_REGISTER, HALF};
use operands::{Declared, Lowering};
use reach::Found;

/// The sanitizer has two sites for each store.
const MAX_INSTRUCTIONS: usize = MAX_SITES as usize / 2 - 16;

pub fn kernel(image: &Image, lines: &Lines, entry: &Entry) -> Result<Program, Diagnostic> {
    let code = reach::from_entry(image, entry, MAX_INSTRUCTIONS)?;
    let by_address: FxHashMap<u64, StepId> =
        code.iter().enumerate().map(|(step, found)| (found.address, step)).collect();
    let declared = declared(entry, &code);
    let mut steps = Vec::with_capacity(code.len());
    let mut notes = Vec::with_capacity(code.len());
    for found in &code {
        let origin =
            Origin { span: image.span_at(found.address), line: lines.at(found.address.wrapping_sub(image.base)) };
        let next = found.address.wrapping_add(found.bytes);
        let lowering = |part| Lowering::new(entry, declared, &by_address, part, next);
        let parts: SmallVec<[Lowering<'_>; 2]> = found.parts.iter().map(lowering).collect();
        let op = lower(&parts);
        if let Some(why) = refusal(&op, found, entry).filter(|_| found.is_sure) {
            return Err(Diagnostic::at(origin.span, why));
        }
        let needs =
            if matches!(op, Op::Fail(_)) { SmallVec::new() } else { parts.iter().flat_map(Lowering::needs).collect() };
        let names = found.parts.iter().map(|part| part.decoded.instruction.mnemonic).collect();
        let note = Note { origin, names, needs };
        let needs = note.needs.iter().fold(0, |bits, need| bits | need.registers.summary());
        let needs_care = found.parts.iter().any(|part| part.names(&[Special::Vccz, Special::Execz]));
        let takes_turns = needs_care || takes_turns(&op);
        steps.push(Step { op, needs, needs_care, takes_turns, own: None, ahead: Stretch::default() });
        notes.push(note);
    }
    let wait_states = mark_hazards(&code, &mut steps, entry);
    let calls = calls::bind(&mut steps, &notes, entry.lanes() / HALF);
    Ok(Program {
        wait_states,
        isa: entry.isa,
        polls: steps.iter().any(|step| may_poll(&step.op)),
        steps,
        notes,
        calls,
        entry: by_address[&entry.address],
        by_address,
        rows: FIRST_REGISTER + declared.vector + declared.accumulation,
        first_accumulator: FIRST_REGISTER + declared.vector,
    })
}

/// Marks the steps that some path reaches too soon after another.
fn mark_hazards(code: &[Found], steps: &mut [Step], entry: &Entry) -> Option<WaitStates> {
    let rules = Rules::to_check(entry.isa);
    let site = |(found, step): (&Found, &Step)| {
        let halves: SmallVec<[_; 2]> = found.parts.iter().map(|part| part.decoded.clone()).collect();
        let target = if let Op::Branch { target, .. } = step.op { Some(target as u32) } else { None };
        hazards::Site { footprint: Footprint::of(entry.isa, &halves), target }
    };
    let sites: Vec<_> = code.iter().zip(&*steps).map(site).collect();
    let found = hazards::find(&rules, &sites);
    found.iter().for_each(|hazard| steps[hazard.later as usize].needs_care = true);
    (!found.is_empty())
        .then(|| WaitStates { rules, footprints: sites.into_iter().map(|site| site.footprint).collect() })
}

fn declared(entry: &Entry, code: &[Found]) -> Declared {
    let parts = || code.iter().flat_map(|found| &found.parts);
    let uses_vcc = parts().any(|part| {
        part.names(&[Special::Vcc, Special::VccLo, Special::VccHi]) || part.effects.reads.has(Implicit::VCC)
    });
    let uses_flat_scratch =
        parts().any(|part| part.names(&[Special::FlatScratch, Special::FlatScratchLo, Special::FlatScratchHi]));
    let [vector, accumulation] = entry.vector_registers();
    Declared { scalar: entry.scalar_registers(uses_vcc, uses_flat_scratch), vector, accumulation }
}

fn lower(parts: &[Lowering<'_>]) -> Op {
    if let Some(register) = parts.iter().find_map(Lowering::undeclared) {
        return Op::Fail(Failure::Undeclared(register));
    }
    let op = match parts {
        [] => return Op::Fail(Failure::NoInstruction),
        [x, y] => x.alu().zip(y.alu()).map(|halves| Op::Pair(Box::new(halves.into()))),
        [only, ..] => only.control().or_else(|| match only.effects.unit {
            Unit::Salu => only.scalar(),
            Unit::Valu | Unit::Transcendental => only.lane_move().or_else(|| only.repack()).or_else(|| only.vector()),
            Unit::Matrix => only.product(),
            Unit::Smem => only.scalar_memory(),
            Unit::Lds => only.lane_move().or_else(|| only.lds()),
            Unit::Vmem | Unit::Flat => only.vector_memory(),
            _ => None,
        }),
    };
    op.unwrap_or_else(|| Op::Fail(Failure::Unsupported(parts[0].instruction.mnemonic.name().into())))
}

/// Why a kernel that can reach this is not launched.
fn refusal(op: &Op, found: &Found, entry: &Entry) -> Option<String> {
    match (op, &found.flaw) {
        (Op::Fail(Failure::Unsupported(name)), _) => Some(format!("the machine cannot run this `{name}`")),
        (_, Some(flaw)) => Some(format!("this is no instruction of {}{flaw}", entry.processor)),
        _ => None,
    }
}

fn may_poll(op: &Op) -> bool {
    match op {
        Op::Sleep => true,
        Op::Memory(access) => match access.actions[0].1 {
            Action::Update { to, .. } => to.is_some(),
            action => access.scope.is_some() && !action.writes(),
        },
        Op::ScalarMemory(access) => access.scope.is_some() || matches!(access.action, ScalarAction::Update { .. }),
        _ => false,
    }
}

/// Whether the order in which waves run it shows, or it looks for itself at what one has in flight.
fn takes_turns(op: &Op) -> bool {
    match op {
        Op::Memory(access) => {
            let action = access.actions[0].1;
            access.scope.is_some()
                || matches!(action, Action::Update { .. } | Action::Count { .. } | Action::LoadToLds { .. })
        }
        Op::Barrier { tells_first, .. } => *tells_first,
        Op::Vector(alu) => alu.relative.is_some(),
        _ => may_poll(op),
    }
}
