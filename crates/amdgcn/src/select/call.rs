//! Calls and returns, by the AMDGPU calling convention.
//!
//! Arguments go in `v0` to `v30` and then on the stack, where the callee's frame starts. A result comes back in `v0` to
//! `v31`, or else through a pointer that is passed first. Variadic arguments lie behind a pointer that is passed last.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Align, Extension, Op, Param, Signature, SignatureId, Type, Types, Value};

use super::Selector;
use super::memory::Manner;
use super::repack::word_count;
use super::words::{Word, Words, ZERO, words_of};
use crate::code::Inputs;
use crate::mir::{Bank, Class, Opcode, Operand, RETURN_ADDRESS};

const ARGUMENT_REGISTERS: u16 = 31;
const RESULT_REGISTERS: usize = 32;
/// Holds the three ids of a work-item.
pub const ITEM_IDS: u16 = 31;
/// The first scalar register of each input of a function, and how many it takes.
pub const SCALAR_INPUTS: [(Inputs, u16, u8); 7] = [
    (Inputs::DISPATCH, 4, 2),
    (Inputs::QUEUE, 6, 2),
    (Inputs::ARGUMENTS, 8, 2),
    (Inputs::DISPATCH_ID, 10, 2),
    (Inputs::GROUP_X, 12, 1),
    (Inputs::GROUP_Y, 13, 1),
    (Inputs::GROUP_Z, 14, 1),
];

/// Deals out the places of arguments.
#[derive(Default)]
pub struct Slots {
    registers: u16,
    pub stack_bytes: u32,
}

#[derive(Clone, Copy)]
pub enum Slot {
    Register(u16),
    Stack(u32),
}

impl Slots {
    pub fn word(&mut self) -> Slot {
        if self.registers == ARGUMENT_REGISTERS {
            return Slot::Stack(self.bytes(4, Align::of(4)));
        }
        self.registers += 1;
        Slot::Register(self.registers - 1)
    }

    pub fn bytes(&mut self, size: u64, align: Align) -> u32 {
        let start = u64::from(self.stack_bytes).next_multiple_of(align.bytes().max(4));
        self.stack_bytes = start.saturating_add(size).min(1 << 30) as u32;
        start as u32
    }
}

/// Each byte of a vector has a register of its own.
fn is_spread_out(ty: Type) -> bool {
    ty.is_vector() && ty.bits() == 8
}

fn leaves(types: &Types, ty: Type) -> SmallVec<[Type; 2]> {
    match ty {
        Type::VOID => SmallVec::new(),
        _ if ty.is_aggregate() => types.leaves(ty).map(|leaf| leaf.ty).collect(),
        _ => smallvec![ty],
    }
}

pub fn passed_words(types: &Types, ty: Type) -> usize {
    leaves(types, ty)
        .into_iter()
        .map(|leaf| if is_spread_out(leaf) { leaf.lanes() as usize } else { word_count(types, leaf) })
        .sum()
}

pub fn returns_in_memory(types: &Types, signature: &Signature) -> bool {
    passed_words(types, signature.result.ty) > RESULT_REGISTERS
}

impl Selector<'_> {
    fn for_passing(&mut self, value: Value, param: &Param) -> Words {
        let types = &self.context.types;
        let ty = self.function.ty(value);
        let words = self.words(value);
        let words = self.without_masks(words, ty);
        if ty.is_scalar() && ty.is_int() && ty.bits() < 32 {
            let bits = ty.bits() as u8;
            return smallvec![if param.extension == Extension::Sign {
                self.sign_extended(words[0], bits)
            } else {
                self.zero_extended(words[0], bits)
            }];
        }
        let mut rest = &words[..];
        let mut passed = Words::new();
        for leaf in leaves(types, ty) {
            let own;
            (own, rest) = rest.split_at(word_count(types, leaf));
            if is_spread_out(leaf) {
                passed.extend((0..leaf.lanes() as usize).flat_map(|lane| self.lane(own, leaf, lane)));
            } else {
                passed.extend_from_slice(own);
            }
        }
        passed
    }

    /// The reverse of `for_passing`.
    pub fn as_passed(&mut self, passed: &[Word], ty: Type) -> Words {
        let types = &self.context.types;
        let mut rest = passed;
        let mut words = Words::new();
        for leaf in leaves(types, ty) {
            let own;
            (own, rest) = rest.split_at(passed_words(types, leaf));
            if is_spread_out(leaf) {
                words.extend(own.chunks(4).map(|bytes| self.join_bytes(bytes)));
            } else {
                words.extend_from_slice(own);
            }
        }
        if ty == Type::VOID { words } else { self.with_masks(words, ty) }
    }

    pub fn call(&mut self, value: Value, signature: SignatureId) -> Words {
        let types = &self.context.types;
        let stated = &self.context.signatures[signature];
        let args = self.function.args(value);
        let callee = self.function.callee(value);
        let own = callee.and_then(|callee| self.context.function(callee));
        if own.is_some_and(|info| info.is_kernel) {
            return self.refuse(value, "a kernel cannot be called");
        }
        let own = own.map(|info| &self.context.signatures[info.signature]).filter(|own| own.has_same_types(stated));
        let params: SmallVec<[Param; 8]> = stated.params_for(own.unwrap_or(stated)).collect();
        match callee {
            Some(callee) if !self.out.usage.callees.contains(&callee) => self.out.usage.callees.push(callee),
            Some(_) => {}
            None => self.out.usage.calls_through_pointer = true,
        }

        let ty = self.function.ty(value);
        let count = passed_words(types, ty);
        let mut slots = Slots::default();
        let mut passed: Vec<(Slot, Word)> = Vec::new();
        let result_room = returns_in_memory(types, stated).then(|| self.reserve(4 * count as u64, Align::of(4)));
        passed.extend(result_room.map(|room| (slots.word(), room)));
        for (&arg, param) in args[1..].iter().zip(&params) {
            let words = match param.by_value {
                Some(by_value) => {
                    let route = self.route(arg);
                    let place = self.place(route, arg);
                    let start = slots.bytes(by_value.size, by_value.align);
                    let words = self.load_bytes(
                        &place,
                        slots.stack_bytes - start,
                        Manner::plain(Class::Load(route.memory()), param.align),
                    );
                    passed.extend((start..).step_by(4).map(Slot::Stack).zip(words));
                    continue;
                }
                None => self.for_passing(arg, param),
            };
            passed.extend(words.into_iter().map(|word| (slots.word(), word)));
        }
        if stated.variadic {
            // The legaliser has put the others in a buffer on the stack.
            let list = self.word(args[args.len() - 1]);
            passed.push((slots.word(), list));
        }
        let inputs = self.program.inputs_of_call(callee);
        let returned = if result_room.is_some() { 0 } else { count };
        let results = self
            .for_each_distinct(&args[..1], |this, target| this.transfer_control(&target[0], &passed, inputs, returned));
        let results = result_room.map_or(results, |room| self.load_from_stack(room, 0, count));
        self.as_passed(&results, ty)
    }

    fn transfer_control(&mut self, target: &[Word], passed: &[(Slot, Word)], inputs: Inputs, returned: usize) -> Words {
        let on_stack: Vec<(u32, Word)> = passed
            .iter()
            .filter_map(|(slot, word)| if let Slot::Stack(at) = slot { Some((*at, *word)) } else { None })
            .collect();
        let top = if on_stack.is_empty() { ZERO } else { self.stack_pointer() };
        for run in on_stack.chunk_by(|a, b| a.0 + 4 == b.0) {
            let words: Words = run.iter().map(|(_, word)| *word).collect();
            self.store_to_stack(top, run[0].0, &words);
        }
        let mut fixed: Vec<(Bank, u16, Words)> = Vec::new();
        for (input, first, _) in
            SCALAR_INPUTS.into_iter().filter(|(input, ..)| self.processor.in_registers(inputs).contains(*input))
        {
            fixed.push((Bank::Scalar, first, self.input(input)));
        }
        if inputs.contains(Inputs::ITEM_X) {
            fixed.push((Bank::Vector, ITEM_IDS, smallvec![self.packed_ids()]));
        }
        let in_register = |(slot, word): &(Slot, Word)| {
            if let Slot::Register(number) = slot { Some((Bank::Vector, *number, smallvec![*word])) } else { None }
        };
        fixed.extend(passed.iter().filter_map(in_register));
        let mut sources = vec![Operand::from(self.tuple(Bank::Scalar, target))];
        sources.extend(self.in_fixed_registers(&fixed));
        let results: Vec<_> = (0..returned as u16).map(|number| self.fixed(Bank::Vector, number, 1)).collect();
        self.push(
            Opcode::Call,
            Class::Boundary,
            &results.iter().map(|regs| Operand::from(*regs)).collect::<Vec<_>>(),
            &sources,
        );
        results.into_iter().flat_map(|regs| self.freed(regs)).collect()
    }

    fn in_fixed_registers(&mut self, all: &[(Bank, u16, Words)]) -> Vec<Operand> {
        let fill = |(bank, first, words): &(Bank, u16, Words)| {
            let regs = self.fixed(*bank, *first, words.len() as u8);
            self.copy_all(regs, words);
            regs.into()
        };
        all.iter().map(fill).collect()
    }

    /// A copy of fixed registers that may lie anywhere.
    pub fn freed(&mut self, regs: crate::mir::Regs) -> Words {
        let free = self.fresh_tuple(self.out.info(regs).bank, regs.count);
        self.copy_all(free, &words_of(regs));
        words_of(free)
    }

    pub fn leave_function(&mut self, result: Option<Value>) {
        if self.info.is_kernel {
            self.emit("s_endpgm", Class::Boundary, &[], &[]);
            return;
        }
        let signature = &self.context.signatures[self.info.signature];
        let mut words = result.map(|value| self.for_passing(value, &signature.result)).unwrap_or_default();
        if let Some(room) = self.given.result_room {
            self.store_to_stack(room, 0, &std::mem::take(&mut words));
        }
        let mut fixed = vec![(Bank::Scalar, RETURN_ADDRESS, self.given.return_address.clone())];
        fixed.extend((0..).zip(words).map(|(number, word)| (Bank::Vector, number, smallvec![word])));
        let sources = self.in_fixed_registers(&fixed);
        self.push(Opcode::Return, Class::Boundary, &[], &sources);
    }

    pub fn makes_calls(&self) -> bool {
        self.function.insts().any(|value| matches!(self.function.op(value), Op::Call(_)))
    }
}
