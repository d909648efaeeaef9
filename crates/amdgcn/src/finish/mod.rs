//! From a function with its registers to bytes: dual issue, waits, wait states, hints and branch distances.

mod assembly;
mod dual;
mod hazards;
mod hints;
mod layout;
mod waits;

use smallvec::SmallVec;
use warpsmith_amdgpu::hazards::Rules;
use warpsmith_amdgpu::isa::{
    self, Effects, Encoded, File, Flow, Generation, Implicit, Instruction, Modifier, Refusal, Register, Special, Unit,
    Value,
};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Loc, SymbolId};
use warpsmith_opt::PassTimes;

pub use self::layout::Bytes;
use crate::code::{BasicBlock, Item, ItemKind, Traffic, Usage};
use crate::{Processor, Program};

/// An instruction, and what it does.
#[derive(Clone)]
struct Single {
    instruction: Instruction,
    effects: Effects,
    /// Of a half, those of its pair.
    encoded: Encoded,
}

#[expect(clippy::large_enum_variant, reason = "nearly every step is a single instruction")]
enum Kind {
    Single(Single),
    Pair(Box<[Single; 2]>),
    Settle(Traffic),
    Assembly(Box<assembly::Assembled>),
}

struct Step {
    kind: Kind,
    loc: Loc,
}

impl Step {
    /// Not those of inline assembly, whose waits are its author's business.
    fn singles(&self) -> &[Single] {
        match &self.kind {
            Kind::Single(single) => std::slice::from_ref(single),
            Kind::Pair(pair) => &pair[..],
            _ => &[],
        }
    }

    /// The block that it may branch to.
    fn target(&self) -> Option<usize> {
        let Kind::Single(Single { instruction, effects, .. }) = &self.kind else { return None };
        match (effects.flow, instruction.operands.first()?.value) {
            (Flow::Branch | Flow::ConditionalBranch, Value::Pending(block)) => Some(block as usize),
            _ => None,
        }
    }
}

/// Registers in one numbering: scalar ones by their operand codes, then vector and accumulation ones.
type Span = std::ops::Range<u16>;
const FIRST_VECTOR: u16 = 128;
const SPAN_END: u16 = FIRST_VECTOR + 512;

fn span_of(value: Value, generation: Generation) -> Option<Span> {
    let (first, count) = match value {
        Value::Register(Register { file, first, count, .. }) => {
            let start = match file {
                File::Scalar | File::Trap => file.first_code(),
                File::Vector => FIRST_VECTOR,
                File::Accumulator => FIRST_VECTOR + 256,
            };
            (start + first, count.into())
        }
        Value::Special(special) => special.scalars(generation)?,
        _ => return None,
    };
    Some(first..first + count)
}

fn overlap(a: &Span, b: &Span) -> bool {
    a.start < b.end && b.start < a.end
}

impl Single {
    /// The registers that it names, each with how it uses them.
    fn spans(&self, generation: Generation) -> impl Iterator<Item = (Span, isa::Access)> {
        let named = self.instruction.operands.iter().zip(&self.effects.operands);
        let vcc = [(self.effects.reads, isa::Access::Read), (self.effects.writes, isa::Access::Write)];
        let implied = vcc
            .into_iter()
            .filter(|(set, _)| set.has(Implicit::VCC))
            .map(|(_, access)| (Value::Special(Special::Vcc), access));
        named
            .map(|(operand, used)| (operand.value, used.access))
            .chain(implied)
            .filter_map(move |(value, access)| Some((span_of(value, generation)?, access)))
    }

    fn name(&self) -> &'static str {
        self.instruction.mnemonic.stem()
    }
}

struct Finisher<'a> {
    processor: &'a Processor,
    is_kernel: bool,
    blocks: Vec<Vec<Step>>,
    /// What each pair of pending literals stands for, and whether by way of the global offset table.
    addresses: Vec<(SymbolId, i64, bool)>,
}

pub fn finish(
    program: &Program,
    rules: &Rules,
    blocks: Vec<BasicBlock>,
    usage: &mut Usage,
    is_kernel: bool,
    times: Option<&PassTimes>,
) -> Result<Bytes> {
    let processor = &program.processor;
    let mut finisher =
        Finisher { processor, is_kernel, blocks: Vec::with_capacity(blocks.len()), addresses: Vec::new() };
    PassTimes::measure(times, "encode", || {
        blocks.into_iter().try_for_each(|block| {
            let mut steps = Vec::with_capacity(block.items.len());
            for item in block.items {
                let span = program.module.context.span(item.loc);
                finisher.add(item, program, usage, &mut steps).map_err(|error| error.or_at(span))?;
            }
            finisher.blocks.push(steps);
            Ok::<(), Diagnostic>(())
        })
    })?;
    PassTimes::measure(times, "dual issue", || finisher.issue_in_pairs());
    PassTimes::measure(times, "waits", || finisher.insert_waits());
    PassTimes::measure(times, "hazards", || finisher.mend_hazards(rules));
    PassTimes::measure(times, "hints", || finisher.add_hints());
    PassTimes::measure(times, "layout", || finisher.lay_out(usage))
}

fn refused(processor: &Processor, instruction: &Instruction, refusal: Refusal) -> Diagnostic {
    let operands: Vec<String> =
        instruction.operands.iter().map(|operand| crate::code::spelled(operand.value)).collect();
    let text = format!("{} {}", instruction.mnemonic.name(), operands.join(", "));
    Diagnostic::new(format!("`{text}` is no instruction of {}: {}", processor.target.processor, refusal.reason))
}

impl Finisher<'_> {
    fn checked(&self, mut instruction: Instruction) -> Result<Single> {
        match instruction.settle(self.processor.isa) {
            Ok((encoded, effects)) => Ok(Single { instruction, effects, encoded }),
            Err(refusal) => Err(refused(self.processor, &instruction, refusal)),
        }
    }

    /// Of an instruction that is known to exist.
    fn step(&self, instruction: Instruction, loc: Loc) -> Step {
        Step {
            kind: Kind::Single(self.checked(instruction).unwrap_or_else(|error| panic!("{}", error.message()))),
            loc,
        }
    }

    fn named(&self, names: &str, values: &[Value], loc: Loc) -> Step {
        self.step(self.processor.instruction(names, values), loc)
    }

    fn add(
        &mut self,
        Item { kind, loc }: Item,
        program: &Program,
        usage: &mut Usage,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let kind = match kind {
            ItemKind::Instruction(instruction) => Kind::Single(self.checked(self.shortened(instruction))?),
            ItemKind::Settle(traffic) => Kind::Settle(traffic),
            ItemKind::Assembly { text, reads, writes } => {
                Kind::Assembly(Box::new(assembly::assemble(self.processor, &text, reads, writes, usage)?))
            }
            ItemKind::Address { first, symbol, addend } => {
                let number = 2 * self.addresses.len() as u32;
                let is_indirect = !program.module.is_defined(symbol);
                self.addresses.push((symbol, addend, is_indirect));
                let instructions = self.beside_counter(first, [number, number + 1].map(Value::Pending));
                steps.extend(instructions.into_iter().map(|instruction| self.step(instruction, loc)));
                let pair = Value::Register(Register::new(File::Scalar, first, 2));
                steps.extend(
                    is_indirect.then(|| self.named("s_load_dwordx2|s_load_b64", &[pair, pair, Value::Int(0)], loc)),
                );
                return Ok(());
            }
        };
        steps.push(Step { kind, loc });
        Ok(())
    }

    /// Puts in two registers the address after the first of these instructions, plus a distance.
    fn beside_counter(&self, first: u16, distance: [Value; 2]) -> SmallVec<[Instruction; 4]> {
        let [pair, low, high] = [(first, 2), (first, 1), (first + 1, 1)]
            .map(|(first, count)| Value::Register(Register::new(File::Scalar, first, count)));
        let mut instructions = SmallVec::from_elem(self.processor.instruction("s_getpc_b64", &[pair]), 1);
        if self.processor.generation() >= Generation::Gfx12 {
            // The counter has 48 bits, and comes without their sign.
            instructions.push(self.processor.instruction("s_sext_i32_i16", &[high, high]));
        }
        instructions.push(self.processor.instruction("s_add_u32|s_add_co_u32", &[low, low, distance[0]]));
        instructions.push(self.processor.instruction("s_addc_u32|s_add_co_ci_u32", &[high, high, distance[1]]));
        instructions
    }

    /// A fused multiply-add into its own addend has a shorter form.
    fn shortened(&self, mut instruction: Instruction) -> Instruction {
        let shorter = match (instruction.mnemonic.name(), &instruction.operands[..]) {
            ("v_fma_f32", [to, a, b, c])
                if to == c
                    && instruction.modifier(Modifier::Clamp).is_none()
                    && [a, b].iter().all(|it| !it.neg && !it.abs) =>
            {
                "v_fmac_f32"
            }
            _ => return instruction,
        };
        if let Some(mnemonic) = self.processor.mnemonic(shorter) {
            instruction.mnemonic = mnemonic;
            instruction.operands.pop();
        }
        instruction
    }

    fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let steps = &self.blocks[index];
        let stops = steps.last().is_some_and(|last| {
            last.singles().iter().any(|it| matches!(it.effects.flow, Flow::Branch | Flow::Jump | Flow::End))
        });
        steps
            .iter()
            .rev()
            .take(4)
            .filter_map(Step::target)
            .chain((!stops && index + 1 < self.blocks.len()).then_some(index + 1))
    }

    /// Runs over the blocks until what each starts with is stable, and then puts in the steps that `visit` last asked for:
    /// each before the one with that index. `join` tells whether it has added anything.
    fn insert_by_flow<S: Clone>(
        &mut self,
        start: S,
        visit: impl Fn(&Self, usize, &mut S) -> Vec<(usize, Step)>,
        join: impl Fn(&mut S, &S) -> bool,
    ) {
        let mut states: Vec<Option<S>> = vec![None; self.blocks.len()];
        let mut inserted: Vec<Vec<(usize, Step)>> = self.blocks.iter().map(|_| Vec::new()).collect();
        let mut pending = std::collections::BTreeSet::from([0]);
        states[0] = Some(start);
        while let Some(index) = pending.pop_first() {
            let Some(mut state) = states[index].clone() else { continue };
            inserted[index] = visit(self, index, &mut state);
            for next in self.successors(index) {
                let is_new = states[next].as_mut().is_none_or(|known| join(known, &state));
                states[next].get_or_insert_with(|| state.clone());
                pending.extend(is_new.then_some(next));
            }
        }
        self.blocks.iter_mut().zip(inserted).for_each(|(steps, new)| insert(steps, new));
    }
}

/// Puts each new step before the one with its index.
fn insert(steps: &mut Vec<Step>, new: Vec<(usize, Step)>) {
    if new.is_empty() {
        return;
    }
    let old = std::mem::replace(steps, Vec::with_capacity(steps.len() + new.len()));
    let mut old = old.into_iter();
    let mut taken = 0;
    for (before, step) in new {
        steps.extend(old.by_ref().take(before - std::mem::replace(&mut taken, before)));
        steps.push(step);
    }
    steps.extend(old);
}

fn is_vector_alu(step: &Step) -> bool {
    step.singles().first().is_some_and(|single| matches!(single.effects.unit, Unit::Valu | Unit::Transcendental))
}
