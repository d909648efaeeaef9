//! The instructions whose result depends only on their operands.

use std::iter::repeat_n;

use num_bigint::BigInt;
use warpsmith_base::Result;
use warpsmith_ir::{Flags, Function, Inst, Op, Type, Types, Value};

use crate::datum::{decode, encode, lane_words, word_count, words_before};
use crate::integer::Exact;
use crate::program::Layout;
use crate::{Datum, Word, float, integer};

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
    pub fn compute(&self, inst: &Inst, args: &[Value], result: &mut Vec<Word>) -> Result<()> {
        let lane = lane_words(inst.ty);
        match inst.op {
            Op::Alias | Op::Build => args.iter().for_each(|&arg| result.extend_from_slice(self.get(arg))),
            Op::Freeze => result.extend(self.get(args[0]).iter().map(|word| Word::new(word.bits))),
            Op::Select => self.select(args, result),
            Op::Bitcast => self.bitcast(args[0], inst.ty, result),
            Op::Extract(index) => {
                let count = word_count(self.types, inst.ty);
                result.extend_from_slice(&self.get(args[0])[self.member_start(args[0], index)..][..count]);
            }
            Op::Insert(index) => self.insert(args, self.member_start(args[0], index), result),
            Op::ExtractLane => match self.lane_number(args[0], args[1]) {
                Some(index) => result.extend_from_slice(&self.get(args[0])[index * lane..][..lane]),
                None => result.extend(repeat_n(Word::POISON, lane)),
            },
            Op::InsertLane => match self.lane_number(args[0], args[2]) {
                Some(index) => self.insert(args, index * lane, result),
                None => result.extend(repeat_n(Word::POISON, self.get(args[0]).len())),
            },
            _ => {
                let operand = |position: usize| args.get(position).map_or(&[][..], |&arg| self.get(arg));
                let types = [self.function.ty(args[0]), inst.ty];
                return lanewise(inst.op, inst.flags, types, [operand(0), operand(1), operand(2)], result);
            }
        }
        Ok(())
    }

    fn select(&self, args: &[Value], result: &mut Vec<Word>) {
        let (conditions, then, otherwise) = (self.get(args[0]), self.get(args[1]), self.get(args[2]));
        let governed = then.len() / conditions.len();
        result.extend((0..then.len()).map(|index| match conditions[index / governed] {
            Word { poison: true, .. } => Word::POISON,
            Word { bits: 0, .. } => otherwise[index],
            _ => then[index],
        }));
    }

    /// A lane is poison if any of its bits come from one that is.
    fn bitcast(&self, value: Value, to: Type, result: &mut Vec<Word>) {
        let (from, words) = (self.function.ty(value), self.get(value));
        if from.bits() == to.bits() {
            return result.extend_from_slice(words);
        }
        let mut bytes = vec![0; self.types.store_size(to) as usize];
        encode(self.types, from, words, &mut bytes);
        decode(self.types, to, &bytes, result);
        for (lane, lane_result) in (0..).zip(result.chunks_mut(lane_words(to))) {
            let mut sources = lane * to.bits() / from.bits()..((lane + 1) * to.bits()).div_ceil(from.bits());
            if sources.any(|source| words[source as usize * lane_words(from)].poison) {
                lane_result.fill(Word::POISON);
            }
        }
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

    /// `None` if it is poison or out of range.
    fn lane_number(&self, vector: Value, index: Value) -> Option<usize> {
        let (low, high) = self.get(index).split_first()?;
        let in_range = low.bits < self.function.ty(vector).lanes().into() && high.iter().all(|word| word.bits == 0);
        (in_range && !low.poison).then_some(low.bits as usize)
    }
}

/// Appends the result of arithmetic, a comparison or a cast. The types are the first operand's and the result's, and
/// operands that the operation lacks are empty.
#[inline]
pub fn lanewise(op: Op, flags: Flags, types: [Type; 2], operands: [&[Word]; 3], result: &mut Vec<Word>) -> Result<()> {
    let narrow = types[0].bits() <= 64 && types[1].bits() <= 64;
    let evaluate = if narrow { scalar::<i128> } else { scalar::<BigInt> };
    let lanes = types[1].lanes() as usize;
    if lanes == 1 {
        return evaluate(op, flags, types, operands, result);
    }
    (0..lanes).try_for_each(|lane| {
        let operands = operands.map(|words| &words[words.len() / lanes * lane..][..words.len() / lanes]);
        evaluate(op, flags, types, operands, result)
    })
}

fn scalar<N: Exact>(op: Op, flags: Flags, types: [Type; 2], operands: [&[Word]; 3], out: &mut Vec<Word>) -> Result<()> {
    let [from, to] = types;
    if matches!(op, Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem) {
        integer::check_division::<N>(op, from.bits(), operands[0], operands[1])?;
    }
    let result: Option<N> = if operands.iter().any(|words| words.first().is_some_and(|word| word.poison)) {
        None
    } else if let Some(format) = from.float_format() {
        float::evaluate(op, flags, format, to, operands)
    } else if let Some(format) = to.float_format() {
        let extension = if op == Op::SignedToFloat { Op::Sext } else { Op::Zext };
        let whole = integer::evaluate::<N>(extension, flags, from.bits(), from.bits(), operands);
        whole.map(|whole| float::from_integer(format, whole).into())
    } else {
        integer::evaluate(op, flags, from.bits(), to.bits(), operands)
    };
    match result {
        Some(result) => result.write(to.bits(), out),
        None => out.extend(repeat_n(Word::POISON, lane_words(to))),
    }
    Ok(())
}
