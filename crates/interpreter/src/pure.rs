//! The instructions whose result depends only on their operands.

use std::iter::repeat_n;

use warpsmith_base::Result;
use warpsmith_ir::{Function, Inst, Op, Type, Types, Value, mask};

use crate::datum::{decode, decode_shades, encode, encode_shades, lane_words, word_count, words_before};
use crate::flaw::{Cause, worst};
use crate::lanewise::Operation;
use crate::layout::Layout;
use crate::memory::window;
use crate::referee::Referee;
use crate::{Datum, Word};

/// The values of a running function.
#[derive(Clone, Copy)]
pub struct Registers<'a> {
    pub types: &'a Types,
    pub function: &'a Function,
    pub layout: &'a Layout,
    pub words: &'a [Word],
}

impl<'a> Registers<'a> {
    #[inline]
    pub fn get(&self, value: Value) -> &'a [Word] {
        &self.words[self.layout.range(value)]
    }

    pub fn datum(&self, value: Value) -> Datum {
        Datum { ty: self.function.ty(value), words: self.get(value).into() }
    }

    /// Appends the instruction's result.
    #[inline]
    pub fn compute(&self, inst: &Inst, args: &[Value], referee: &mut Referee, result: &mut Vec<Word>) -> Result<()> {
        let lane = lane_words(inst.ty);
        match inst.op {
            Op::Alias | Op::Build => args.iter().for_each(|&arg| result.extend_from_slice(self.get(arg))),
            Op::Freeze => result.extend(self.get(args[0]).iter().map(|&word| referee.choices.freeze(word, inst.ty))),
            Op::SpaceCast => {
                let shift = window(self.types.memory_kind(self.function.ty(args[0])))
                    .wrapping_sub(window(self.types.memory_kind(inst.ty)));
                let moved = |word: &Word| Word { bits: word.bits.wrapping_add(shift) & mask(inst.ty.bits()), ..*word };
                result.extend(self.get(args[0]).iter().map(moved));
            }
            Op::Select => self.select(args, result),
            Op::Bitcast => self.bitcast(args[0], inst.ty, result),
            Op::Extract(index) => {
                let count = word_count(self.types, inst.ty);
                result.extend_from_slice(&self.get(args[0])[self.member_start(args[0], index)..][..count]);
            }
            Op::Insert(index) => self.insert(args, self.member_start(args[0], index), result),
            Op::ExtractLane | Op::InsertLane => {
                let number = self.get(args[args.len() - 1]);
                let is_inside = number[0].bits < self.function.ty(args[0]).lanes().into()
                    && number[1..].iter().all(|word| word.bits == 0);
                match (is_inside.then(|| number[0].bits as usize * lane), inst.op) {
                    (Some(start), Op::ExtractLane) => result.extend_from_slice(&self.get(args[0])[start..][..lane]),
                    (Some(start), _) => self.insert(args, start, result),
                    (None, _) => result.extend(repeat_n(Word::new(0), lane * inst.ty.lanes() as usize)),
                }
                if let Some(flaw) = worst(number).or((!is_inside).then(|| referee.flaw(Cause::Lane))) {
                    result.iter_mut().for_each(|word| *word = word.spoiled(flaw));
                }
            }
            op => {
                let operand = |position: usize| args.get(position).map_or(&[][..], |&arg| self.get(arg));
                let from = self.function.ty(args[0]);
                let to = inst.ty;
                let flushes = self.layout.flushes_subnormals;
                let operation = Operation { op, flags: inst.flags, from, to, flushes };
                return operation.apply([operand(0), operand(1), operand(2)], referee, result);
            }
        }
        Ok(())
    }

    fn select(&self, args: &[Value], result: &mut Vec<Word>) {
        let (conditions, then, otherwise) = (self.get(args[0]), self.get(args[1]), self.get(args[2]));
        let governed = then.len() / conditions.len();
        result.extend((0..then.len()).map(|index| {
            let condition = conditions[index / governed];
            let chosen = if condition.bits == 0 { otherwise[index] } else { then[index] };
            let is_settled = condition.is_defined() || !condition.is_poison() && then[index] == otherwise[index];
            if is_settled { chosen } else { chosen.spoiled(condition.flaw) }
        }));
    }

    /// As a store and a load would.
    fn bitcast(&self, value: Value, to: Type, result: &mut Vec<Word>) {
        let from = self.function.ty(value);
        let words = self.get(value);
        if from.bits() == to.bits() {
            return result.extend_from_slice(words);
        }
        let mut bytes = vec![0; self.types.store_size(to) as usize];
        encode(self.types, from, words, &mut bytes);
        decode(self.types, to, &bytes, result);
        decode_shades(self.types, to, &encode_shades(self.types, from, words), result);
    }

    fn member_start(&self, whole: Value, index: u32) -> usize {
        match self.function.ty(whole) {
            vector if vector.is_vector() => index as usize * lane_words(vector),
            aggregate => words_before(self.types, aggregate, index as usize),
        }
    }

    fn insert(&self, args: &[Value], start: usize, result: &mut Vec<Word>) {
        let part = self.get(args[1]);
        result.extend_from_slice(self.get(args[0]));
        result[start..][..part.len()].copy_from_slice(part);
    }
}
