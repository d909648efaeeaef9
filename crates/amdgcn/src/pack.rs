//! Makes one packed instruction of two on `f32`, where their operands lie side by side or may as well.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_amdgpu::isa::Modifier;

use crate::Processor;
use crate::mir::{Bank, Class, Function, Inst, Opcode, Operand, Regs};

/// How many instructions on a partner is looked for.
const REACH: usize = 24;

fn packed_name(inst: &Inst) -> Option<&'static str> {
    let is_plain = inst.class == Class::Valu && inst.absolute == 0 && inst.modifiers.is_empty() && !inst.is_glued;
    match inst.name() {
        _ if !is_plain => None,
        "v_fma_f32" => Some("v_pk_fma_f32"),
        "v_mul_f32" => Some("v_pk_mul_f32"),
        "v_add_f32" => Some("v_pk_add_f32"),
        _ => None,
    }
}

/// Where the two halves of a source come from.
#[derive(Clone, Copy)]
enum Both {
    /// A pair of registers, and which of them each half takes.
    Within(Regs, [u8; 2]),
    Constant(i64),
    /// Words that nothing ties down. They are copied to a pair, and the allocator makes nothing of that.
    Loose([Regs; 2]),
}

#[derive(Clone, Copy, Default)]
struct Facts {
    uses: u32,
    defs: u32,
    /// The word that it is a copy of.
    original: Option<Regs>,
    is_parameter: bool,
    /// Its block, and its place there.
    home: (u32, u32),
}

pub fn pack(function: &mut Function, processor: &Processor) {
    let insts = || function.blocks.iter().flat_map(|block| &block.insts);
    if !processor.isa.set.has_unified_registers() || insts().filter_map(packed_name).nth(1).is_none() {
        return;
    }
    let mut facts = vec![Facts::default(); function.units as usize];
    for (block, data) in (0..).zip(&function.blocks) {
        for (place, inst) in (0..).zip(&data.insts) {
            inst.uses().flat_map(|regs| function.units_of(regs)).for_each(|unit| facts[unit].uses += 1);
            for unit in inst.defs().flat_map(|regs| function.units_of(regs)) {
                facts[unit].defs += 1;
                facts[unit].home = (block, place);
            }
        }
    }
    for (to, from) in insts().filter_map(Inst::as_copy).filter(|(to, _)| function.info(*to).bank == Bank::Vector) {
        let [own, theirs] = [to, from].map(|regs| function.units_of(regs).start);
        if facts[own].defs == 1 && function.info(from).bank == Bank::Vector && function.info(from).fixed.is_none() {
            facts[own].is_parameter = facts[theirs].defs > 1;
            facts[own].original = (facts[theirs].defs == 1).then_some(from);
        }
    }
    let mut packer = Packer { function, processor, facts, pairs: FxHashMap::default() };
    (0..packer.function.blocks.len()).for_each(|block| packer.block(block));
    if packer.function.units as usize > packer.facts.len() {
        crate::clean::drop_unused(function);
    }
}

struct Packer<'a> {
    function: &'a mut Function,
    processor: &'a Processor,
    facts: Vec<Facts>,
    /// What the block at hand has copied to pairs.
    pairs: FxHashMap<[Regs; 2], Regs>,
}

impl Packer<'_> {
    fn facts(&self, regs: Regs) -> Facts {
        self.facts.get(self.function.units_of(regs).start).copied().unwrap_or_default()
    }

    fn block(&mut self, block: usize) {
        let mut insts: Vec<Option<Inst>> =
            std::mem::take(&mut self.function.blocks[block].insts).into_iter().map(Some).collect();
        let mut out = Vec::with_capacity(insts.len());
        self.pairs = FxHashMap::default();
        for place in 0..insts.len() {
            let Some(first) = insts[place].take() else { continue };
            let is_ready =
                |regs: Regs| self.facts(regs).home < (block as u32, place as u32) && self.facts(regs).defs == 1;
            let later = insts
                .iter()
                .enumerate()
                .skip(place + 1)
                .take(REACH)
                .filter_map(|(at, inst)| Some((at, inst.as_ref()?)));
            let found = packed_name(&first).and_then(|name| {
                let alike = later
                    .take_while(|(_, inst)| inst.class != Class::Boundary)
                    .filter(|(_, inst)| inst.opcode == first.opcode && packed_name(inst).is_some());
                alike
                    .filter(|(_, inst)| inst.uses().all(is_ready))
                    .find_map(|(at, second)| Some((name, at, self.sources(&first, second)?)))
            });
            let Some((name, second, (sources, is_swapped))) = found else {
                out.push(first);
                continue;
            };
            let second = insts[second].take().expect("it has just been found");
            second.defs().for_each(|regs| self.facts[self.function.units_of(regs).start].home.1 = place as u32);
            self.both(name, [first, second], &sources, is_swapped, &mut out);
        }
        self.function.blocks[block].insts = out;
    }

    /// Also tells whether the second's first two change places.
    fn sources(&self, first: &Inst, second: &Inst) -> Option<(SmallVec<[Both; 3]>, bool)> {
        [false, true].into_iter().find_map(|is_swapped| {
            let other = |place: usize| second.operands[if is_swapped && place < 3 { 3 - place } else { place }];
            let sources: SmallVec<[Both; 3]> = (1..first.operands.len()).map(|place| self.together(first.operands[place], other(place))).collect::<Option<_>>()?;
            let is_scalar = |both: &&Both| matches!(both, Both::Within(regs, _) | Both::Loose([regs, _]) if self.function.info(*regs).bank == Bank::Scalar);
            (sources.iter().filter(is_scalar).count() <= 1).then_some((sources, is_swapped))
        })
    }

    fn together(&self, a: Operand, b: Operand) -> Option<Both> {
        let (a, b) = match (a, b) {
            (Operand::Int(a), Operand::Int(b)) => {
                return (a == b && crate::select::has_own_code(a)).then_some(Both::Constant(a));
            }
            (Operand::Regs(a), Operand::Regs(b)) => (a, b),
            _ => return None,
        };
        let [a, b] = [a, b].map(|regs| self.facts(regs).original.unwrap_or(regs));
        let info = self.function.info(a);
        let pair = Regs { first: a.first & !1, count: 2, ..a };
        let is_loose = |regs: Regs| {
            self.function.info(regs).words == 1 && self.facts(regs).is_parameter && self.facts(regs).uses == 1
        };
        if a.vreg == b.vreg
            && b.first & !1 == pair.first
            && info.align >= 2
            && pair.first + 2 <= info.words
            && info.fixed.is_none()
        {
            Some(Both::Within(pair, [a.first & 1, b.first & 1]))
        } else {
            (a == b && info.words == 1 || is_loose(a) && is_loose(b)).then_some(Both::Loose([a, b]))
        }
    }

    fn both(&mut self, name: &str, halves: [Inst; 2], sources: &[Both], is_swapped: bool, out: &mut Vec<Inst>) {
        let loc = halves[0].loc;
        let copy = |to: Regs, from: Regs| Inst::new(Opcode::Copy, Class::Valu, &[to.into()], &[from.into()], loc);
        let mut selects = [0; 2];
        let mut operands: SmallVec<[Operand; 3]> = SmallVec::new();
        for (place, source) in sources.iter().enumerate() {
            let (operand, chosen) = match *source {
                Both::Within(regs, chosen) => (regs.into(), chosen),
                Both::Constant(value) => (Operand::Int(value), [0; 2]),
                Both::Loose(words) => {
                    let count = 1 + u8::from(words[0] != words[1]);
                    let pair = self.pairs.get(&words).copied().unwrap_or_else(|| {
                        let pair = self.pair(self.function.info(words[0]).bank);
                        out.extend((0..count).map(|half| copy(pair.word(half), words[usize::from(half)])));
                        pair
                    });
                    self.pairs.insert(words, pair);
                    (pair.into(), [0, count - 1])
                }
            };
            operands.push(operand);
            (0..2).for_each(|half| selects[half] |= i32::from(chosen[half]) << place);
        }
        let to = self.pair(Bank::Vector);
        let [low, high] = [0, 1].map(|half| i32::from(halves[half].negated >> 1));
        let high = if is_swapped { high & 4 | high >> 1 & 1 | (high & 1) << 1 } else { high };
        let mut inst = Inst::new(self.processor.opcode(name), Class::Valu, &[to.into()], &operands, loc);
        inst.with_any(Modifier::OpSel, selects[0])
            .with(Modifier::OpSelHi, selects[1])
            .with_any(Modifier::NegLo, low)
            .with_any(Modifier::NegHi, high);
        out.push(inst);
        for (half, result) in (0..).zip(halves.iter().flat_map(Inst::defs)) {
            self.facts[self.function.units_of(result).start].original = Some(to.word(half));
            out.push(copy(result, to.word(half)));
        }
    }

    fn pair(&mut self, bank: Bank) -> Regs {
        let regs = self.function.add_vreg(bank, 2);
        self.function.info_mut(regs).align = 2;
        regs
    }
}
