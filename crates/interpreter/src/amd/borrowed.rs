//! Runs a fragment on the emulator, for the active lanes of a wave.

use std::cell::RefCell;
use std::num::NonZero;

use warpsmith_amd_intrinsics::Row;
use warpsmith_amd_machine::Module;
use warpsmith_amdgpu::asm::{Options, assemble};
use warpsmith_amdgpu::isa::Generation;
use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result, Sources};
use warpsmith_device::{Launch, Memory};
use warpsmith_ir::{Context, Loc, Types};

use super::fragment::{Fragment, Gpu, RECORD_WORDS, opcodes};
use crate::choices::{Accuracy, Choices};
use crate::datum::{decode, encode};
use crate::kernel::{Failure, Lane, MachineCode, Outcome, Surroundings};
use crate::{Call, Cause, Datum, Flaw, Freedom};

const RECORD_BYTES: usize = 4 * RECORD_WORDS;

pub struct Borrowed {
    fragment: Fragment,
    lanes: usize,
    module: Module,
    memory: RefCell<Memory>,
    /// Their address in that memory.
    records: u64,
    /// A product of matrices, whose every result may depend on any lane.
    is_collective: bool,
    /// The argument that a part of the result is kept from. It is often left undefined.
    kept: Option<usize>,
    /// On gfx11, a product with 16-bit elements sets only one half of each register. This is the other one.
    unset_half: Option<usize>,
}

impl Borrowed {
    /// `row` is `None` for inline assembly.
    pub fn new(gpu: Gpu, flushes: bool, context: &Context, row: Option<&Row>, call: &Call<'_>) -> Result<Borrowed> {
        let fragment = Fragment::new(gpu, context, row, call)?;
        let mut sources = Sources::default();
        sources.add("fragment", fragment.kernel(flushes))?;
        let options = Options { target: Some(gpu.target), wave64: gpu.isa.wave64, version: 6 };
        let include = &mut |_: &mut Sources, _: &str, _: &str| Err(Diagnostic::new("it includes a file"));
        let code = assemble(&mut sources, options, include, &mut Vec::new())?.link()?;
        let mut memory = Memory::default();
        let module = Module::load(sources.add("fragment", code)?, &mut memory)?;
        let records = memory.allocate((gpu.lanes() * RECORD_BYTES) as u64, "the operands")?;
        let is_collective = opcodes(&fragment.body).any(multiplies_matrices);
        let kept = row.and_then(|row| row.recipe.split_once("keep=$")?.1[..1].parse().ok());
        let sets_half = |row: &&Row| {
            gpu.isa.generation() == Generation::Gfx11
                && row.recipe.contains("gfx11:op_sel")
                && !row.name.ends_with("tied")
        };
        let unset_half = row.filter(sets_half).map(|_| 1 - call.arguments[3].bits() as usize);
        let memory = memory.into();
        Ok(Borrowed { fragment, lanes: gpu.lanes(), module, memory, records, is_collective, kept, unset_half })
    }

    /// Gives the records as the fragment leaves them.
    fn emulate(&self, types: &Types, calls: &[(usize, &Call<'_>)]) -> Result<Vec<u8>> {
        let memory = &mut *self.memory.borrow_mut();
        let size = self.lanes * RECORD_BYTES;
        let records = memory.bytes_mut(self.records, size)?;
        records.fill(0);
        for (lane, call) in calls {
            for (Datum { ty, words }, registers) in call.arguments.iter().zip(&self.fragment.arguments) {
                let start = lane * RECORD_BYTES + 4 * registers.start;
                encode(types, *ty, words, &mut records[start..][..types.store_size(*ty) as usize]);
            }
        }
        let active: u64 = calls.iter().map(|(lane, _)| 1 << lane).sum();
        let arguments = [self.records, active].map(|word| word.to_le_bytes().to_vec()).into();
        let launch = Launch { block: [self.lanes as u32, 1, 1], arguments, ..Launch::default() };
        self.module.launch(memory, "fragment", &launch, NonZero::new(1), &())?;
        Ok(memory.bytes(self.records, size)?.to_vec())
    }

    fn result(&self, types: &Types, call: &Call<'_>, record: &[u8], choices: &mut Choices) -> Datum {
        let mut words = Vec::new();
        for (registers, ty) in &self.fragment.results {
            let start = words.len();
            decode(types, *ty, &record[4 * registers.start..], &mut words);
            let Some(format) = ty.float_format() else { continue };
            let accuracy = opcodes(&self.fragment.body).find_map(|opcode| accuracy(opcode, format));
            for word in &mut words[start..] {
                let approximated =
                    accuracy.map(|it| choices.approximate(Freedom::APPROXIMATION, it, format, word.bits));
                word.bits = choices.nan(format, approximated.unwrap_or(word.bits));
            }
        }
        if let Some(first) = self.unset_half {
            words.iter_mut().skip(first).step_by(2).for_each(|word| *word = word.spoiled(Cause::Fresh.into()));
        }
        Datum { ty: call.result, words: words.into() }
    }

    /// Matrices are often padded with undefined elements that no result depends on.
    fn flaw(&self, call: &Call<'_>) -> Option<Flaw> {
        let flaws = call.arguments.iter().enumerate().filter_map(|(position, it)| Some((position, it.flaw()?)));
        let mut flaws = flaws.filter(|(position, flaw)| {
            !flaw.cause.is_harmless() || !self.is_collective && self.kept != Some(*position)
        });
        flaws.next().map(|(_, flaw)| flaw)
    }
}

impl MachineCode for Borrowed {
    fn polls_alone(&self) -> bool {
        false
    }

    fn run(
        &self,
        types: &Types,
        _: Loc,
        lanes: &[Lane<'_>],
        around: Surroundings<'_, '_>,
    ) -> Result<Option<Vec<Outcome>>, Failure> {
        let calls: Vec<_> = lanes.iter().enumerate().filter_map(|(lane, it)| Some((lane, it.call()?))).collect();
        let refusal = |reason: Diagnostic| Failure::unsupported(calls[0].1.refusal().with_note(reason.message()));
        let records = self.emulate(types, &calls).map_err(refusal)?;
        let common_flaw = calls.iter().filter(|_| self.is_collective).find_map(|(_, call)| self.flaw(call));
        let outcome = |&(lane, call): &(usize, &Call<'_>)| {
            let result = self.result(types, call, &records[lane * RECORD_BYTES..], &mut around.referee.choices);
            (lane, Some((result.spoiled(common_flaw.or(self.flaw(call))), false)))
        };
        Ok(Some(calls.iter().map(outcome).collect()))
    }
}

fn multiplies_matrices(opcode: &str) -> bool {
    ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|start| opcode.starts_with(start))
}

/// How far a GPU's result for this opcode may be from the emulator's, if at all.
fn accuracy(opcode: &str, format: Format) -> Option<Accuracy> {
    Some(match opcode.split('_').nth(1)? {
        "rcp" | "rsq" | "sqrt" if format == Format::F64 => Accuracy::ulps(2f64.powi(29)),
        "rcp" | "rsq" | "sqrt" | "exp" | "log" => Accuracy::ulps(1.0),
        "sin" | "cos" => Accuracy::of_instruction("sin", format),
        name if name.starts_with("dot") || multiplies_matrices(opcode) => Accuracy::of_instruction("mma", format),
        _ => return None,
    })
}
