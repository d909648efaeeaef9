//! The instructions whose result depends only on their operands.

use std::iter::repeat_n;

use warpsmith_base::Result;
use warpsmith_ir::{Function, Inst, Op, Type, Types, Value, mask};

use crate::datum::{bitcast, lane_words, word_count, words_before};
use crate::flaw::{Cause, worst};
use crate::lanewise::Operation;
use crate::layout::Layout;
use crate::memory::window_of;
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
            Op::SpaceCast => self.space_cast(args[0], inst.ty, result),
            Op::Select => self.select(args, result),
            Op::Bitcast => bitcast(self.types, self.function.ty(args[0]), self.get(args[0]), inst.ty, result),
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

    /// On AMD's GPUs a null pointer stays one, though it has other bits in some spaces.
    fn space_cast(&self, value: Value, to: Type, result: &mut Vec<Word>) {
        let from = self.function.ty(value);
        let shift = window_of(self.types, from).wrapping_sub(window_of(self.types, to));
        let [old_null, new_null] = [from, to].map(|ty| self.types.target.null_in(ty.space()));
        let moved = |bits: u64| match bits {
            _ if bits == old_null && old_null != new_null => new_null,
            _ => bits.wrapping_add(shift) & mask(to.bits()),
        };
        result.extend(self.get(value).iter().map(|word| Word { bits: moved(word.bits), ..*word }));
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
