//! Takes bundles out of their registers: scalars go to the lanes of vector registers, vectors to accumulation
//! registers, and the rest to scratch memory. Each instruction then has its operand in a register that lives only for it.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Modifier, Special};
use warpsmith_ir::Loc;

use super::assign::Occupancy;
use super::coalesce::Bundles;
use crate::Processor;
use crate::code::SPARE_PAIR;
use crate::mir::{Bank, Class, Function, Inst, Memory, Opcode, Operand, Regs};

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// Its first lane, counted through all the holders.
    Lanes(u32),
    /// Its offset in the frame of lane 0, for a scalar that no holder has room for.
    FirstLane(u32),
    Accumulators,
    /// Its offset in the frame.
    Scratch(u32),
    /// It is a constant, and is made again where it is needed.
    Constant(i64),
}

/// Whether an operand may be an accumulation register.
pub fn takes_accumulator(inst: &Inst, place: usize) -> bool {
    match inst.class {
        _ if inst.opcode == Opcode::Copy => {
            !matches!(inst.operands[1], Operand::Int(value) if !(-16..=64).contains(&value))
        }
        _ if inst.opcode == Opcode::Undefined => true,
        // What selects from a sparse matrix, or scales a block, is a lone word.
        Class::Matrix => inst.operands[place].regs().is_some_and(|regs| regs.count > 1),
        Class::Load(Memory::Global | Memory::Lds | Memory::Scratch | Memory::Constant { .. }) => {
            place == 0 && inst.ties.is_empty()
        }
        _ => false,
    }
}

pub struct Spiller<'a> {
    pub function: &'a mut Function,
    pub processor: &'a Processor,
    pub bundles: &'a Bundles,
    pub bank: Bank,
    pub has_accumulators: bool,
    pub lanes: &'a mut Lanes,
}

pub struct Lanes {
    /// How many hold scalars.
    pub taken: u32,
    /// How many holders they may fill. Two more then carry scalars to and from memory.
    pub most_holders: u16,
}

impl Spiller<'_> {
    pub fn spill(&mut self, spilled: &[usize]) {
        let homes = self.choose_homes(spilled);
        for index in 0..self.function.blocks.len() {
            let insts = std::mem::take(&mut self.function.blocks[index].insts);
            let mut out = Vec::with_capacity(insts.len());
            insts.into_iter().for_each(|inst| self.rewrite(inst, &homes, &mut out));
            self.function.blocks[index].insts = out;
        }
    }

    fn choose_homes(&mut self, spilled: &[usize]) -> Vec<Option<Home>> {
        // For each bundle, the constant that is all it ever holds.
        let mut constants: Vec<Option<Option<i64>>> = vec![None; self.bundles.all.len()];
        for inst in self.function.blocks.iter().flat_map(|block| &block.insts) {
            let constant = if let (Opcode::Copy, Some(Operand::Int(value))) = (inst.opcode, inst.operands.get(1)) {
                Some(*value)
            } else {
                None
            };
            for regs in inst.defs() {
                let bundle = self.bundles.place(regs).0;
                let constant = constant.filter(|_| usize::from(regs.count) == self.bundles.all[bundle].words.len());
                constants[bundle] = Some(constant.filter(|_| constants[bundle].is_none_or(|known| known == constant)));
            }
        }
        let mut homes = vec![None; self.bundles.all.len()];
        let mut slots = Occupancy::default();
        let mut lanes = Occupancy::default();
        let most_lanes = u32::from(self.lanes.most_holders) * self.processor.lanes();
        let frame_start = self.function.usage.frame_bytes.next_multiple_of(4);
        for &index in spilled {
            let bundle = &self.bundles.all[index];
            homes[index] = Some(match (constants[index].flatten(), self.bank) {
                (Some(constant), _) if !bundle.is_accumulator => Home::Constant(constant),
                (_, Bank::Scalar) if self.lanes.taken + (lanes.len() + bundle.words.len()) as u32 <= most_lanes => {
                    Home::Lanes(self.lanes.taken + lanes.place_anywhere(bundle) as u32)
                }
                (_, Bank::Scalar) => Home::FirstLane(frame_start + 4 * slots.place_anywhere(bundle) as u32),
                _ if self.has_accumulators && !bundle.is_accumulator => {
                    bundle
                        .members
                        .iter()
                        .for_each(|member| self.function.vregs[member.0 as usize].is_accumulator = true);
                    Home::Accumulators
                }
                _ => Home::Scratch(frame_start + 4 * slots.place_anywhere(bundle) as u32),
            });
        }
        let count = slots.len() as u32;
        let usage = &mut self.function.usage;
        self.lanes.taken += lanes.len() as u32;
        *(if self.bank == Bank::Scalar { &mut usage.scalar_spills } else { &mut usage.vector_spills }) +=
            count + lanes.len() as u32;
        if count > 0 {
            usage.frame_bytes = frame_start + 4 * count;
            if self.bank == Bank::Scalar {
                self.lanes.taken = most_lanes + 2 * self.processor.lanes();
            }
        }
        homes
    }

    fn home_of(&self, operand: Operand, homes: &[Option<Home>]) -> Option<Home> {
        let regs = operand.regs().filter(|regs| (regs.vreg.0 as usize) < homes.len())?;
        let (bundle, offset) = self.bundles.place(regs);
        Some(match homes[bundle]? {
            Home::Lanes(first) => Home::Lanes(first + u32::from(offset)),
            Home::Scratch(start) => Home::Scratch(start + 4 * u32::from(offset)),
            Home::FirstLane(start) => Home::FirstLane(start + 4 * u32::from(offset)),
            other => other,
        })
    }

    fn rewrite(&mut self, mut inst: Inst, homes: &[Option<Home>], out: &mut Vec<Inst>) {
        let found: SmallVec<[Option<Home>; 4]> =
            inst.operands.iter().map(|operand| self.home_of(*operand, homes)).collect();
        let loc = inst.loc;
        let is_plain = |this: &Self, regs: Regs| {
            this.function.info(regs).bank == this.bank && !this.function.info(regs).is_accumulator
        };
        match (inst.opcode, inst.as_copy(), &found[..]) {
            (_, _, found) if found.iter().all(Option::is_none) => return out.push(inst),
            (Opcode::Copy | Opcode::Undefined, _, [Some(Home::Constant(_)), ..]) => return,
            (Opcode::Undefined, _, [Some(Home::Lanes(_) | Home::FirstLane(_) | Home::Scratch(_))]) => return,
            (_, Some(_), [Some(to @ (Home::Lanes(_) | Home::FirstLane(_) | Home::Scratch(_))), Some(from)])
                if to == from =>
            {
                return;
            }
            (_, Some((to, _)), [None, Some(home)]) if is_plain(self, to) => {
                return self.transfer(to, inst.operands[1], *home, false, loc, out);
            }
            (_, Some((_, from)), [Some(home), None]) if is_plain(self, from) => {
                return self.transfer(from, inst.operands[0], *home, true, loc, out);
            }
            _ => {}
        }
        let mut stand_ins: SmallVec<[(Regs, Regs, bool); 4]> = SmallVec::new();
        let mut stores = Vec::new();
        for (place, home) in found.into_iter().enumerate() {
            let (Some(home), Some(regs)) = (home, inst.operands[place].regs()) else { continue };
            if home == Home::Accumulators && takes_accumulator(&inst, place) {
                continue;
            }
            let is_result = place < inst.results.into();
            let known = stand_ins.iter().find(|known| (known.0, known.2) == (regs, is_result)).map(|known| known.1);
            let stand_in = known.unwrap_or_else(|| {
                let info = *self.function.info(regs);
                let stand_in = self.brief(regs.count);
                let own = self.function.info_mut(stand_in);
                own.align = info.align.min(regs.count.next_power_of_two());
                own.is_mask = info.is_mask && regs.count == info.words;
                own.is_accumulator = info.is_accumulator && home != Home::Accumulators && inst.opcode != Opcode::Copy;
                stand_ins.push((regs, stand_in, is_result));
                self.transfer(
                    stand_in,
                    regs.into(),
                    home,
                    is_result,
                    loc,
                    if is_result { &mut stores } else { &mut *out },
                );
                stand_in
            });
            inst.operands[place] = stand_in.into();
        }
        out.push(inst);
        out.append(&mut stores);
    }

    fn brief(&mut self, words: u8) -> Regs {
        let regs = self.function.add_vreg(self.bank, words);
        self.function.info_mut(regs).is_brief = true;
        regs
    }

    /// Between some registers and the home of a spilled operand. None of this changes `scc`.
    fn transfer(&mut self, regs: Regs, spilled: Operand, home: Home, is_store: bool, loc: Loc, out: &mut Vec<Inst>) {
        if let Home::Constant(value) = home {
            return out.push(Inst::new(Opcode::Copy, Class::Salu, &[regs.into()], &[Operand::Int(value)], loc));
        }
        let align = self.function.info(regs).align;
        let mut index = 0;
        while index < regs.count {
            let is_aligned =
                !self.processor.isa.set.has_unified_registers() || align > 1 && (regs.first + index).is_multiple_of(2);
            let count = if matches!(home, Home::Scratch(_)) && is_aligned { (regs.count - index).min(4) } else { 1 };
            let own = Operand::from(regs.part(index, count));
            let inst = match home {
                Home::Lanes(first) => {
                    let lane = first + u32::from(index);
                    let [holder, lane] = [
                        Operand::Holder((lane / self.processor.lanes()) as u16),
                        Operand::Int((lane % self.processor.lanes()).into()),
                    ];
                    let (name, to, from) =
                        if is_store { ("v_writelane_b32", holder, own) } else { ("v_readlane_b32", own, holder) };
                    Inst::new(self.processor.opcode(name), Class::Ordered, &[to], &[from, lane], loc)
                }
                Home::FirstLane(start) => self.by_first_lane(own, start + 4 * u32::from(index), is_store, loc, out),
                Home::Scratch(start) => {
                    self.scratch_access(own, count, start + 4 * u32::from(index), is_store, loc, out)
                }
                _ => {
                    let other = spilled.regs().map_or(spilled, |regs| regs.word(index).into());
                    let [to, from] = if is_store { [other, own] } else { [own, other] };
                    Inst::new(Opcode::Copy, Class::Valu, &[to], &[from], loc)
                }
            };
            out.push(inst);
            index += count;
        }
    }

    /// Lane 0 is made active for the access, whichever are. Gives the last instruction.
    fn by_first_lane(&mut self, scalar: Operand, offset: u32, is_store: bool, loc: Loc, out: &mut Vec<Inst>) -> Inst {
        let processor = self.processor;
        let inst = |name: &str, to: Operand, sources: &[Operand]| {
            Inst::new(processor.opcode(name), Class::Ordered, &[to], sources, loc)
        };
        let [carrier, exec, saved] = [
            Operand::Holder(self.lanes.most_holders),
            Operand::Special(Special::ExecLo),
            Operand::Reserved(SPARE_PAIR),
        ];
        out.extend([inst("s_mov_b32", saved, &[exec]), inst("s_mov_b32", exec, &[Operand::Int(1)])]);
        out.extend(is_store.then(|| inst("v_mov_b32", carrier, &[scalar])));
        let access = self.scratch_access(carrier, 1, offset, is_store, loc, out);
        out.push(Inst { class: Class::Ordered, ..access });
        out.extend((!is_store).then(|| inst("v_readlane_b32", scalar, &[carrier, Operand::Int(0)])));
        inst("s_mov_b32", exec, &[saved])
    }

    fn scratch_access(
        &mut self,
        data: Operand,
        count: u8,
        offset: u32,
        is_store: bool,
        loc: Loc,
        out: &mut Vec<Inst>,
    ) -> Inst {
        let base = self.function.frame_base().map(Operand::Reserved);
        let is_near = offset < self.processor.scratch_reach() && (base.is_some() || self.processor.has_bare_scratch());
        let [vector, scalar] = if is_near {
            [Operand::Off, base.unwrap_or(Operand::Off)]
        } else {
            let address = if self.bank == Bank::Scalar {
                Operand::Holder(self.lanes.most_holders + 1)
            } else {
                self.brief(1).into()
            };
            out.push(Inst::new(Opcode::Copy, Class::Valu, &[address], &[Operand::Int(offset.into())], loc));
            out.extend(base.map(|base| {
                Inst::new(
                    self.processor.opcode("v_add_nc_u32|v_add_u32"),
                    Class::Valu,
                    &[address],
                    &[base, address],
                    loc,
                )
            }));
            [address, Operand::Off]
        };
        let opcode = self.processor.opcode(crate::select::scratch_spelling(count, is_store));
        let mut inst = match is_store {
            true => Inst::new(opcode, Class::Store(Memory::Scratch), &[], &[vector, data, scalar], loc),
            false => Inst::new(opcode, Class::Load(Memory::Scratch), &[data], &[vector, scalar], loc),
        };
        inst.with_any(Modifier::Offset, if is_near { offset as i32 } else { 0 });
        inst
    }
}
