//! Pairs vector instructions that gfx11 and gfx12 can issue together in a wave of 32.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{self, Effects, File, Generation, Implicit, Instruction, Mnemonic, Special, Unit, Value};

use super::{Finisher, Kind, Single, Span, Step, overlap};
use crate::select::has_own_code;

/// How many steps on a partner is looked for.
const REACH: usize = 12;

fn is_vector(operand: &isa::Operand) -> bool {
    matches!(operand.value, Value::Register(register) if register.file == File::Vector)
}

/// The ways to write an instruction as half of a pair.
fn halves(step: &Step) -> SmallVec<[Instruction; 2]> {
    let Kind::Single(Single { instruction, .. }) = &step.kind else { return SmallVec::new() };
    let operands = &instruction.operands[..];
    let (name, commuted, count) = match (instruction.mnemonic.stem(), operands) {
        _ if !instruction.modifiers.is_empty() || operands.iter().any(|operand| operand.neg || operand.abs) => {
            return SmallVec::new();
        }
        ("v_mov_b32", _) => ("v_dual_mov_b32", "", 2),
        ("v_fmac_f32", _) => ("v_dual_fmac_f32", "v_dual_fmac_f32", 3),
        ("v_fma_f32", [.., addend]) if matches!(addend.value, Value::Int(_)) => {
            ("v_dual_fmaak_f32", "v_dual_fmaak_f32", 4)
        }
        ("v_mul_f32", _) => ("v_dual_mul_f32", "v_dual_mul_f32", 3),
        ("v_add_f32", _) => ("v_dual_add_f32", "v_dual_add_f32", 3),
        ("v_sub_f32", _) => ("v_dual_sub_f32", "v_dual_subrev_f32", 3),
        ("v_subrev_f32", _) => ("v_dual_subrev_f32", "v_dual_sub_f32", 3),
        ("v_max_f32", _) => ("v_dual_max_f32", "v_dual_max_f32", 3),
        ("v_min_f32", _) => ("v_dual_min_f32", "v_dual_min_f32", 3),
        ("v_max_num_f32", _) => ("v_dual_max_num_f32", "v_dual_max_num_f32", 3),
        ("v_min_num_f32", _) => ("v_dual_min_num_f32", "v_dual_min_num_f32", 3),
        ("v_cndmask_b32", [.., mask]) if mask.value == Value::Special(Special::VccLo) => ("v_dual_cndmask_b32", "", 3),
        ("v_add_nc_u32", _) => ("v_dual_add_nc_u32", "v_dual_add_nc_u32", 3),
        ("v_lshlrev_b32", _) => ("v_dual_lshlrev_b32", "", 3),
        ("v_and_b32", _) => ("v_dual_and_b32", "v_dual_and_b32", 3),
        _ => return SmallVec::new(),
    };
    let written = |(name, swaps): (&str, bool)| {
        let mut half =
            Instruction { operands: operands[..count].into(), ..Instruction::new(Mnemonic::named(name.as_bytes())?) };
        if swaps {
            half.operands.swap(1, 2);
        }
        half.operands.get(2).is_none_or(is_vector).then_some(half)
    };
    [(name, false), (commuted, true)].into_iter().filter(|(name, _)| !name.is_empty()).filter_map(written).collect()
}

fn parity(half: &Instruction) -> u16 {
    if let Value::Register(register) = half.operands[0].value { register.first % 2 } else { 0 }
}

impl Finisher<'_> {
    pub fn issue_in_pairs(&mut self) {
        if self.processor.isa.wave64 || self.processor.generation() < Generation::Gfx11 {
            return;
        }
        for index in 0..self.blocks.len() {
            let mut steps = std::mem::take(&mut self.blocks[index]);
            let mut ways: Vec<_> = steps.iter().map(halves).collect();
            let mut is_gone = vec![false; steps.len()];
            for first in 0..steps.len() {
                if let Some((second, pair)) = self.partner(&steps, &ways, &is_gone, first) {
                    steps[first].kind = Kind::Pair(Box::new(pair));
                    is_gone[second] = true;
                    ways[second].clear();
                }
            }
            let mut is_gone = is_gone.into_iter();
            steps.retain(|_| is_gone.next() == Some(false));
            self.blocks[index] = steps;
        }
    }

    /// A later step that may move up to `first`. Both halves read before either writes.
    fn partner(
        &self,
        steps: &[Step],
        ways: &[SmallVec<[Instruction; 2]>],
        is_gone: &[bool],
        first: usize,
    ) -> Option<(usize, [Single; 2])> {
        let own = ways[first].first()?;
        let generation = self.processor.generation();
        let mut written: SmallVec<[Span; 16]> = SmallVec::new();
        let mut read: SmallVec<[Span; 32]> = SmallVec::new();
        for second in (first..steps.len()).filter(|at| !is_gone[*at]).take(REACH) {
            let Kind::Single(single) = &steps[second].kind else { return None };
            let is_alu = matches!(single.effects.unit, Unit::Valu | Unit::Transcendental | Unit::Salu);
            if !is_alu || single.effects.writes.has(Implicit::EXEC) || single.effects.writes.has(Implicit::MODE) {
                return None;
            }
            let is_free = || {
                single.spans(generation).all(|(span, access)| {
                    !written.iter().chain(read.iter().filter(|_| access.writes())).any(|other| overlap(other, &span))
                })
            };
            if ways[second].first().is_some_and(|other| parity(other) != parity(own))
                && is_free()
                && let Some(pair) = self.paired(&ways[first], &ways[second])
            {
                return Some((second, pair));
            }
            for (span, access) in single.spans(generation) {
                if access.writes() && span.start == Special::Exec.scalars(generation)?.0 {
                    return None;
                } else if access.writes() {
                    written.push(span);
                } else if second != first {
                    read.push(span);
                }
            }
        }
        None
    }

    fn paired(&self, ones: &[Instruction], others: &[Instruction]) -> Option<[Single; 2]> {
        let isa = self.processor.isa;
        // A select reads `vcc` by way of the same two ports as other scalars and literals.
        let halves = [&ones[0], &others[0]];
        let is_scalar = |operand: &&isa::Operand| {
            !is_vector(operand) && !matches!(operand.value, Value::Int(value) if has_own_code(value))
        };
        let scalars = halves.iter().flat_map(|half| &half.operands).filter(is_scalar).count();
        (scalars < 2 || halves.iter().all(|half| half.mnemonic.name() != "v_dual_cndmask_b32")).then_some(())?;
        let mut orders = ones.iter().flat_map(|one| others.iter().flat_map(move |other| [[one, other], [other, one]]));
        let (halves, encoded) = orders.find_map(|[x, y]| Some(([x, y], isa::encode_pair(isa, x, y).ok()?)))?;
        let [x, y] = halves
            .map(|half| Some(Single { instruction: half.clone(), effects: Effects::of(isa, half).ok()?, encoded }));
        Some([x?, y?])
    }
}
