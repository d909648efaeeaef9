//! What a kernel or a function is given as it starts.

use smallvec::{SmallVec, smallvec};
use warpsmith_amdgpu::isa::{Generation, Special};
use warpsmith_ir::{Op, Value};

use super::Selector;
use super::address::{Place, Route};
use super::call::{ITEM_IDS, SCALAR_INPUTS, Slot, Slots, passed_words, returns_in_memory};
use super::wide::pair;
use super::words::{Word, Words, ZERO, wide};
use crate::code::{Inputs, Interface};
use crate::mir::{Bank, Class, Memory, Opcode, Operand, RETURN_ADDRESS, Regs};

/// The bits of each id of a work-item, where the three share a register.
const ID_BITS: u8 = 10;
/// With fewer, some processors set up the registers after them wrongly.
const PADDED_INPUT_REGISTERS: u16 = 16;

#[derive(Default)]
pub struct Given {
    scalars: SmallVec<[(Inputs, Words); 8]>,
    /// One register for each axis, or one for all.
    items: Words,
    has_lone_id: bool,
    /// Where a kernel's hidden arguments start.
    hidden_start: u32,
    /// Its parameters that are passed by value, and where they start.
    structures: Vec<(Value, u32)>,
    pub frame: Word,
    pub variadic: Word,
    pub result_room: Option<Word>,
    pub return_address: Words,
}

impl Selector<'_> {
    pub fn receive(&mut self, inputs: Inputs) -> Interface {
        let is_dynamic = |position: usize, value: Value| match self.function.op(value) {
            Op::Alloca(_) => !self.is_fixed_size(self.function.args(value)[0], position),
            op => op == Op::StackSave,
        };
        let has_dynamic_stack = self
            .plan
            .order
            .iter()
            .enumerate()
            .any(|(at, block)| self.function[*block].insts.iter().any(|value| is_dynamic(at, *value)));
        self.out.usage.has_dynamic_stack = has_dynamic_stack;
        self.out.moves_stack = has_dynamic_stack || self.makes_calls();
        self.push(Opcode::Entry, Class::Boundary, &[], &[]);
        if self.info.is_kernel {
            return self.start_kernel(inputs);
        }
        self.start_function(inputs);
        Interface::default()
    }

    fn at_entry(&mut self, bank: Bank, first: u16, words: u8) -> Regs {
        let regs = self.fixed(bank, first, words);
        self.insts[0].operands.push(regs.into());
        self.insts[0].results += 1;
        regs
    }

    fn incoming(&mut self, bank: Bank, first: u16, words: u8) -> Words {
        let regs = self.at_entry(bank, first, words);
        self.freed(regs)
    }

    fn start_kernel(&mut self, mut inputs: Inputs) -> Interface {
        let types = &self.context.types;
        let mut interface =
            Interface { argument_align: 4, max_threads: self.program.max_threads(self.info), ..Interface::default() };
        let mut end = 0_u64;
        for param in &self.context.signatures[self.info.signature].params {
            let (size, align) =
                param.by_value.map_or_else(|| (types.size(param.ty), types.align(param.ty)), |it| (it.size, it.align));
            let start = end.next_multiple_of(align.bytes());
            end = start + size;
            if end > 1 << 20 {
                self.fail("a kernel's arguments may take at most 1 MiB");
                return interface;
            }
            interface.arguments.push((start as u32, size as u32));
            interface.argument_align = interface.argument_align.max(align.bytes() as u32);
        }
        inputs.set(
            Inputs::ARGUMENTS,
            inputs.contains(Inputs::ARGUMENTS) || self.function.params().iter().any(|param| self.uses[*param] > 0),
        );
        inputs |= Inputs::GROUP_X;
        interface.inputs = inputs;
        self.given.hidden_start = interface.hidden_start();
        self.given.frame = ZERO;

        let mut next = 0;
        let (pointers, groups) = SCALAR_INPUTS.split_at(4);
        let groups: SmallVec<[Inputs; 3]> = groups
            .iter()
            .map(|row| row.0)
            .filter(|input| self.processor.in_registers(inputs).contains(*input))
            .collect();
        for &(input, ..) in pointers.iter().filter(|row| inputs.contains(row.0)) {
            let words = self.incoming(Bank::Scalar, next, 2);
            self.given.scalars.push((input, words));
            next += 2;
        }
        let scratch = inputs.contains(Inputs::SCRATCH).then(|| self.at_entry(Bank::Scalar, next, 2));
        next += 2 * u16::from(scratch.is_some());
        if self.processor.pads_inputs() {
            next = PADDED_INPUT_REGISTERS - groups.len() as u16;
        }
        interface.user_registers = next;
        for input in groups {
            let words = self.incoming(Bank::Scalar, next, 1);
            self.given.scalars.push((input, words));
            next += 1;
        }
        let axes = if inputs.contains(Inputs::ITEM_Z) { 3 } else { 1 + u16::from(inputs.contains(Inputs::ITEM_Y)) };
        self.given.has_lone_id = axes == 1;
        for axis in 0..if self.processor.packs_ids() { 1 } else { axes } {
            let id = self.incoming(Bank::Vector, axis, 1)[0];
            self.given.items.push(id);
        }
        if let Some(base) = scratch {
            let offset = self.at_entry(Bank::Scalar, next, 1);
            let copies = self.insts.len() - 1;
            self.set_up_scratch(base, offset);
            // The copies of the other inputs may become spills.
            self.insts[1..].rotate_left(copies);
        }
        self.load_arguments(&interface.arguments);
        interface
    }

    fn set_up_scratch(&mut self, base: Regs, offset: Regs) {
        let start = pair(&self.add_words(Op::Add, &super::words::words_of(base), &[Word::Reg(offset), ZERO]));
        for (half, word) in start.into_iter().enumerate() {
            let word = Operand::from(self.tuple(Bank::Scalar, &[word]));
            if self.is_gfx9() {
                self.emit(
                    "s_mov_b32",
                    Class::Boundary,
                    &[Operand::Special([Special::FlatScratchLo, Special::FlatScratchHi][half])],
                    &[word],
                );
            } else {
                // All 32 bits of the hardware registers 20 and 21.
                self.emit("s_setreg_b32", Class::Boundary, &[], &[Operand::Int(31 << 11 | (20 + half as i64)), word]);
            }
        }
    }

    /// Loads what is used with few instructions. They may read on to the end of a 64-byte line.
    fn load_arguments(&mut self, places: &[(u32, u32)]) {
        let params = &self.context.signatures[self.info.signature].params;
        let values = self.function.params();
        let mut wanted = Vec::new();
        for ((value, param), &(start, size)) in values.iter().zip(params).zip(places) {
            if self.uses[*value] > 0 && param.by_value.is_none() && size > 0 {
                wanted.extend(
                    (start / 4..(start + size).div_ceil(4))
                        .filter(|word| Some(word) != wanted.last())
                        .collect::<Vec<_>>(),
                );
            }
        }
        let base = self
            .given
            .scalars
            .iter()
            .find(|(input, _)| *input == Inputs::ARGUMENTS)
            .map_or_else(|| smallvec![ZERO; 2], |it| it.1.clone());
        let mut loaded = vec![Word::Undefined; wanted.last().map_or(0, |last| *last as usize + 16)];
        let mut rest = &wanted[..];
        while let Some(&first) = rest.first() {
            // Pointers stay at even registers.
            let start = first & !1;
            let reach = if start % 16 == 0 { 16 } else { (16 - start % 16).next_power_of_two().min(8) };
            let covered = |count: u32| rest.partition_point(|word| *word < start + count);
            let end = wanted[wanted.len() - 1].next_multiple_of(16).max(start + 2);
            let is_worth = |count: &u32| {
                *count <= reach
                    && start + count <= end.max(start.next_multiple_of(16))
                    && covered(*count) > covered(count / 2)
            };
            let count =
                [16, 8, 4].into_iter().filter(is_worth).find(|count| 2 * covered(*count) as u32 >= *count).unwrap_or(2);
            let words = self.load_scalars(
                &Place::new(Route::Scalar, &base, 4 * i64::from(start)),
                count,
                Memory::Constant { is_scalar: true },
            );
            loaded[start as usize..][..words.len()].copy_from_slice(&words);
            rest = &rest[covered(count)..];
        }
        for ((&value, param), &(start, _)) in
            values.iter().zip(params).zip(places).filter(|((value, _), _)| self.uses[**value] > 0).collect::<Vec<_>>()
        {
            let words = match param.by_value {
                Some(_) => {
                    self.given.structures.push((value, start));
                    self.add_words(Op::Add, &base, &wide(start.into()))
                }
                None => self.argument_in(&loaded, start, param.ty),
            };
            self.define(value, &words);
        }
    }

    fn argument_in(&mut self, loaded: &[Word], start: u32, ty: warpsmith_ir::Type) -> Words {
        let types = &self.context.types;
        if ty.is_aggregate() {
            return types
                .leaves(ty)
                .flat_map(|leaf| self.argument_in(loaded, start + leaf.offset as u32, leaf.ty))
                .collect();
        }
        let size = types.store_size(ty) as u32;
        let word = |index: u32| {
            let at = (start / 4 + index) as usize;
            let crosses = start % 4 + (size - 4 * index).min(4) > 4;
            self.funnel(if crosses { loaded[at + 1] } else { ZERO }, loaded[at], Word::Const(start % 4 * 8))
        };
        let dense = (0..size.div_ceil(4)).map(word).collect();
        self.by_lanes(dense, ty)
    }

    fn start_function(&mut self, inputs: Inputs) {
        let types = &self.context.types;
        let signature = &self.context.signatures[self.info.signature];
        let base = self.out.frame_base().unwrap_or_default();
        let frame = Word::Reg(self.at_entry(Bank::Scalar, base, 1));
        self.given.frame = self.with_width(frame, 24);
        self.given.return_address = self.incoming(Bank::Scalar, RETURN_ADDRESS, 2);
        for (input, first, count) in
            SCALAR_INPUTS.into_iter().filter(|row| self.processor.in_registers(inputs).contains(row.0))
        {
            let words = self.incoming(Bank::Scalar, first, count);
            self.given.scalars.push((input, words));
        }
        if inputs.contains(Inputs::ITEM_X) {
            self.given.items = self.incoming(Bank::Vector, ITEM_IDS, 1);
        }
        let mut slots = Slots::default();
        let next_word = |this: &mut Self, slots: &mut Slots| match slots.word() {
            Slot::Register(number) => this.incoming(Bank::Vector, number, 1)[0],
            Slot::Stack(at) => this.load_from_stack(frame, at, 1)[0],
        };
        self.given.result_room = returns_in_memory(types, signature).then(|| next_word(self, &mut slots));
        for (&value, param) in self.function.params().iter().zip(&signature.params) {
            let words = match param.by_value {
                Some(by_value) => {
                    let address = self.binary_const(Op::Add, frame, slots.bytes(by_value.size, by_value.align));
                    self.on_stack(address, param.ty)
                }
                None => {
                    let passed: Words =
                        (0..passed_words(types, param.ty)).map(|_| next_word(self, &mut slots)).collect();
                    self.as_passed(&passed, param.ty)
                }
            };
            self.define(value, &words);
        }
        if signature.variadic {
            self.given.variadic = next_word(self, &mut slots);
        }
        self.out.usage.frame_bytes = slots.stack_bytes;
    }

    /// One of the scalar inputs. For the arguments, it is the address of the hidden ones.
    pub fn input(&mut self, input: Inputs) -> Words {
        if !self.processor.in_registers(input).contains(input) {
            return smallvec![self.group_from_trap_registers(input)];
        }
        let words = self.given_input(input);
        if input == Inputs::ARGUMENTS {
            self.add_words(Op::Add, &words, &wide(self.given.hidden_start.into()))
        } else {
            words
        }
    }

    /// For a pointer to a kernel's hidden arguments, or to one that is passed by value: the start of them all, and its
    /// distance from there.
    pub fn in_arguments(&self, pointer: Value) -> Option<(Words, u32)> {
        let start = match self.function.op(pointer) {
            Op::Intrinsic(id, _) if self.context.intrinsics[id].name.ends_with("implicitarg.ptr") => {
                self.given.hidden_start
            }
            Op::Param => self.given.structures.iter().find(|(param, _)| *param == pointer)?.1,
            _ => return None,
        };
        Some((self.given_input(Inputs::ARGUMENTS), start))
    }

    pub fn given_input(&self, input: Inputs) -> Words {
        self.given
            .scalars
            .iter()
            .find(|(known, _)| *known == input)
            .map_or_else(|| smallvec![ZERO; 2], |(_, words)| words.clone())
    }

    fn group_from_trap_registers(&mut self, input: Inputs) -> Word {
        debug_assert!(self.processor.generation() >= Generation::Gfx12);
        let word = self.trap_register(if input == Inputs::GROUP_X { 9 } else { 7 });
        match input {
            Inputs::GROUP_X => word,
            Inputs::GROUP_Y => self.zero_extended(word, 16),
            _ => self.binary_const(Op::Lshr, word, 16),
        }
    }

    pub fn trap_register(&mut self, number: u16) -> Word {
        let to = self.fresh(Bank::Scalar, 1);
        self.emit("s_mov_b32", Class::Salu, &[to.into()], &[Operand::Trap(number)]);
        Word::Reg(to)
    }

    pub fn item_id(&mut self, axis: usize) -> Word {
        let bound = self.info.bounds.required_threads.map_or(self.program.max_threads(self.info), |sizes| sizes[axis]);
        let id = match self.given.items[..] {
            _ if bound == 1 => return ZERO,
            [all] if !self.given.has_lone_id => self.field(all, ID_BITS * axis as u8, ID_BITS, false),
            _ => self.given.items.get(axis).copied().unwrap_or(ZERO),
        };
        self.with_width(id, bound.next_power_of_two().ilog2() as u8)
    }

    pub fn packed_ids(&mut self) -> Word {
        let items = self.given.items.clone();
        (0..).zip(items).fold(ZERO, |all, (axis, id)| self.shifted_or(id, ID_BITS * axis, all))
    }

    pub fn read_input(&mut self, intrinsic: &str, input: Inputs) -> Words {
        match intrinsic.rsplit_once("workitem.id.") {
            Some((_, axis)) => smallvec![self.item_id(usize::from(axis.as_bytes()[0] - b'x'))],
            None if !intrinsic.ends_with("kernarg.segment.ptr") => self.input(input),
            None if self.info.is_kernel => self.given_input(input),
            None => smallvec![ZERO; 2],
        }
    }
}
