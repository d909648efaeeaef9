//! Makes one instruction of two accesses to LDS that share their address register.

use smallvec::smallvec;
use warpsmith_amdgpu::isa::Modifier;

use crate::Processor;
use crate::mir::{Bank, Class, Function, Inst, Memory, Opcode, Operand, Regs};

/// How many instructions on a partner is looked for.
const REACH: usize = 48;
const MAX_STEPS: i32 = 255;

#[derive(Clone, Copy)]
struct Access {
    is_store: bool,
    address: Regs,
    data: Regs,
    offset: i32,
    bytes: i32,
}

fn access_of(inst: &Inst) -> Option<Access> {
    let is_store = inst.class == Class::Store(Memory::Lds);
    (is_store || inst.class == Class::Load(Memory::Lds)).then_some(())?;
    let bytes = match inst.name() {
        "ds_read_b32" | "ds_load_b32" | "ds_write_b32" | "ds_store_b32" => 4,
        "ds_read_b64" | "ds_load_b64" | "ds_write_b64" | "ds_store_b64" => 8,
        _ => return None,
    };
    let [address, data] = [!is_store, is_store].map(|place| inst.operands[usize::from(place)].regs());
    Some(Access { is_store, address: address?, data: data?, offset: inst.modifier(Modifier::Offset), bytes })
}

/// What has to be added to the address, whether the steps are of 64 elements, and the two counts of steps.
fn steps(offsets: [i32; 2], bytes: i32) -> Option<(i32, bool, [i32; 2])> {
    let lowest = offsets[0].min(offsets[1]);
    let fit = |start: i32, is_coarse: bool| {
        let step = if is_coarse { 64 * bytes } else { bytes };
        let counts = offsets.map(|offset| (offset - start) / step);
        (0..2)
            .all(|side| start + counts[side] * step == offsets[side] && counts[side] <= MAX_STEPS)
            .then_some((start, is_coarse, counts))
    };
    // A round start is likely to serve the next pairs too.
    let starts = [0, lowest & -(256 * bytes), lowest & -(128 * bytes), lowest % (64 * bytes)];
    starts.into_iter().find_map(|start| fit(start, false).or_else(|| fit(start, true)))
}

pub fn pair_accesses(function: &mut Function, processor: &Processor) {
    for index in 0..function.blocks.len() {
        if function.blocks[index].insts.iter().filter_map(access_of).nth(1).is_some() {
            let insts = std::mem::take(&mut function.blocks[index].insts);
            function.blocks[index].insts =
                Pairer { function, processor, out: Vec::with_capacity(insts.len()), moved: Vec::new() }.block(insts);
        }
    }
}

struct Pairer<'a> {
    function: &'a mut Function,
    processor: &'a Processor,
    out: Vec<Inst>,
    /// Addresses with a constant added, and the sums.
    moved: Vec<(Regs, i32, Regs)>,
}

impl Pairer<'_> {
    /// A load goes up to its partner, and a store down.
    fn block(mut self, insts: Vec<Inst>) -> Vec<Inst> {
        let mut partners: Vec<Option<Access>> = vec![None; insts.len()];
        let mut is_gone = vec![false; insts.len()];
        for first in 0..insts.len() {
            let Some(own) = access_of(&insts[first]).filter(|_| !is_gone[first] && partners[first].is_none()) else {
                continue;
            };
            for (second, inst) in insts.iter().enumerate().skip(first + 1).take(REACH) {
                let other = access_of(inst).filter(|other| other.address == own.address);
                let is_apart = other.is_some_and(|other| {
                    other.offset >= own.offset + own.bytes || own.offset >= other.offset + other.bytes
                });
                let suits = |other: &Access| {
                    (other.is_store, other.bytes) == (own.is_store, own.bytes)
                        && steps([own.offset, other.offset], own.bytes).is_some()
                };
                if let Some(other) =
                    other.filter(|other| is_apart && !is_gone[second] && partners[second].is_none() && suits(other))
                {
                    let (stays, goes, partner) =
                        if own.is_store { (second, first, own) } else { (first, second, other) };
                    partners[stays] = Some(partner);
                    is_gone[goes] = true;
                    break;
                }
                let is_in_the_way = match inst.class {
                    Class::Ordered | Class::Boundary => true,
                    Class::Store(Memory::Lds | Memory::Flat) => !own.is_store || !is_apart,
                    Class::Load(Memory::Lds | Memory::Flat) => own.is_store && !is_apart,
                    _ => false,
                };
                if is_in_the_way {
                    break;
                }
            }
        }
        for ((inst, partner), is_gone) in insts.into_iter().zip(partners).zip(is_gone) {
            match access_of(&inst).zip(partner) {
                Some((own, other)) => {
                    self.both(inst, if own.offset < other.offset { [own, other] } else { [other, own] })
                }
                None if is_gone => {}
                None => self.out.push(inst),
            }
        }
        self.out
    }

    fn both(&mut self, mut inst: Inst, [low, high]: [Access; 2]) {
        let (start, is_coarse, counts) =
            steps([low.offset, high.offset], low.bytes).expect("partners fit one instruction");
        let address = self.moved_by(low.address, start, &inst);
        let [stride, bits] = [if is_coarse { "st64" } else { "" }, if low.bytes == 4 { "b32" } else { "b64" }];
        let [old, new] = if low.is_store { ["write", "store"] } else { ["read", "load"] };
        let names =
            format!("ds_{old}2{stride}_{bits}|ds_{new}_2addr{}_{bits}", if is_coarse { "_stride64" } else { "" });
        inst.opcode = self.processor.opcode(&names);
        inst.modifiers = smallvec![(Modifier::Offset0, counts[0]), (Modifier::Offset1, counts[1])];
        if low.is_store {
            inst.operands = smallvec![address.into(), low.data.into(), high.data.into()];
            return self.out.push(inst);
        }
        let both = self.function.add_vreg(Bank::Vector, 2 * low.data.count);
        self.function.info_mut(both).align = self.processor.alignment(Bank::Vector, both.count);
        inst.operands = smallvec![both.into(), address.into()];
        let loc = inst.loc;
        self.out.push(inst);
        let words =
            [low, high].into_iter().flat_map(|access| (0..access.data.count).map(move |index| access.data.word(index)));
        self.out.extend(
            (0..)
                .zip(words)
                .map(|(index, to)| Inst::new(Opcode::Copy, Class::Valu, &[to.into()], &[both.word(index).into()], loc)),
        );
    }

    fn moved_by(&mut self, address: Regs, start: i32, user: &Inst) -> Regs {
        if start == 0 {
            return address;
        } else if let Some(known) = self.moved.iter().rev().take(8).find(|known| (known.0, known.1) == (address, start))
        {
            return known.2;
        }
        let sum = self.function.add_vreg(Bank::Vector, 1);
        let opcode = self.processor.opcode("v_add_nc_u32|v_add_u32");
        self.out.push(Inst::new(
            opcode,
            Class::Valu,
            &[sum.into()],
            &[Operand::Int(start.into()), address.into()],
            user.loc,
        ));
        self.moved.push((address, start, sum));
        sum
    }
}
