//! Values as lists of words, and how those become the operands of instructions.
//!
//! An instruction is scalar if all its sources are, and so is its result. Nothing has to decide that beforehand.

use smallvec::{SmallVec, smallvec};
use warpsmith_amdgpu::isa::{Generation, Mnemonic, Special};

use super::Selector;
use crate::mir::{Bank, Class, Inst, Opcode, Operand, Regs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Word {
    #[default]
    Undefined,
    Const(u32),
    /// One register, or for an `i1` a mask, whose bits for inactive lanes may be anything.
    Reg(Regs),
}

pub type Words = SmallVec<[Word; 2]>;

pub const ZERO: Word = Word::Const(0);
pub const ONES: Word = Word::Const(u32::MAX);

pub fn float(value: f32) -> Word {
    Word::Const(value.to_bits())
}

pub fn wide(bits: u64) -> [Word; 2] {
    [Word::Const(bits as u32), Word::Const((bits >> 32) as u32)]
}

pub fn words_of(regs: Regs) -> Words {
    (0..regs.count).map(|index| Word::Reg(regs.word(index))).collect()
}

pub fn halves_of(regs: Regs) -> [Word; 2] {
    [0, 1].map(|index| Word::Reg(regs.word(index)))
}

/// How an instruction reads a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Whole,
    Half,
    /// Only small integers have codes.
    Integer,
}

/// A source of a vector instruction, of one word or two.
#[derive(Clone, Copy)]
pub struct Source {
    pub words: [Word; 2],
    pub is_wide: bool,
    pub reading: Reading,
    pub negated: bool,
    pub absolute: bool,
}

impl From<Word> for Source {
    fn from(word: Word) -> Source {
        Source {
            words: [word, Word::Undefined],
            is_wide: false,
            reading: Reading::Whole,
            negated: false,
            absolute: false,
        }
    }
}

impl From<[Word; 2]> for Source {
    fn from(words: [Word; 2]) -> Source {
        Source { words, is_wide: true, ..words[0].into() }
    }
}

impl From<&[Word]> for Source {
    fn from(words: &[Word]) -> Source {
        if let [low, high] = *words { [low, high].into() } else { words[0].into() }
    }
}

impl std::ops::Neg for Source {
    type Output = Source;

    fn neg(self) -> Source {
        Source { negated: !self.negated, ..self }
    }
}

impl Source {
    pub fn abs(self) -> Source {
        Source { negated: false, absolute: true, ..self }
    }

    pub fn read_as(self, reading: Reading) -> Source {
        Source { reading, ..self }
    }

    pub fn words(&self) -> &[Word] {
        &self.words[..1 + usize::from(self.is_wide)]
    }

    /// Of one word, where the instruction is known to have room for it.
    pub fn as_it_is(&self) -> Operand {
        match self.words[0] {
            Word::Reg(regs) => regs.into(),
            _ => Operand::Int(self.constant().map_or(0, |(value, _)| value)),
        }
    }

    /// Its value, and whether that has an operand code of its own.
    pub fn constant(&self) -> Option<(i64, bool)> {
        let bits = |word| match word {
            Word::Const(bits) => Some(u64::from(bits)),
            Word::Undefined => Some(0),
            Word::Reg(_) => None,
        };
        let low = bits(self.words[0])?;
        const FLOATS: [f32; 4] = [0.5, 1.0, 2.0, 4.0];
        let (value, is_float) = match (self.is_wide, self.reading) {
            (true, _) => {
                let value = bits(self.words[1])? << 32 | low;
                (value as i64, FLOATS.iter().any(|float| f64::from(*float) == f64::from_bits(value).abs()))
            }
            (false, Reading::Half) => {
                (i64::from(low as i16), matches!(low & 0x7fff, 0x3800 | 0x3c00 | 0x4000 | 0x4400))
            }
            (false, Reading::Integer) => (i64::from(low as i32), false),
            (false, Reading::Whole) => {
                (i64::from(low as i32), FLOATS.contains(&f32::from_bits(low as u32).abs()) || low == 0x3e22_f983)
            }
        };
        Some((value, is_float || (-16..=64).contains(&value)))
    }
}

/// Whether a constant of one word needs no literal.
pub fn has_own_code(value: i64) -> bool {
    Source::from(Word::Const(value as u32)).constant().is_some_and(|(_, has_code)| has_code)
}

/// What is known of one word of a virtual register.
#[derive(Clone, Copy)]
pub struct Facts {
    /// The bits from this one up are zero.
    pub width: u8,
    /// Its low bits are those of another word from this bit on.
    pub shifted: Option<(Regs, u8)>,
    /// Of a mask: the block in which it has no bits for inactive lanes.
    pub clean_in: Option<u32>,
    /// Whether it is no signalling NaN.
    pub is_quiet: bool,
}

impl Facts {
    pub const NONE: Facts = Facts { width: 32, shifted: None, clean_in: None, is_quiet: false };
}

impl Selector<'_> {
    pub fn fresh(&mut self, bank: Bank, words: u8) -> Regs {
        let regs = self.out.add_vreg(bank, words);
        self.facts.resize(self.out.units as usize, Facts::NONE);
        regs
    }

    /// For an operand that needs its registers together.
    pub fn fresh_tuple(&mut self, bank: Bank, words: u8) -> Regs {
        let regs = self.fresh(bank, words);
        self.out.info_mut(regs).align = self.processor.alignment(bank, words);
        regs
    }

    pub fn fresh_mask(&mut self) -> Regs {
        let regs = self.fresh_tuple(Bank::Scalar, self.processor.mask_words());
        self.out.info_mut(regs).is_mask = true;
        regs
    }

    pub fn fixed(&mut self, bank: Bank, first: u16, words: u8) -> Regs {
        let regs = self.fresh(bank, words);
        self.out.info_mut(regs).fixed = Some(first);
        regs
    }

    pub fn facts(&self, word: Word) -> Facts {
        match word {
            Word::Reg(regs) => self.facts[self.out.units_of(regs).start],
            Word::Const(bits) => Facts { width: (32 - bits.leading_zeros()) as u8, ..Facts::NONE },
            Word::Undefined => Facts::NONE,
        }
    }

    pub fn width(&self, word: Word) -> u8 {
        self.facts(word).width
    }

    pub fn learn(&mut self, word: Word, change: impl FnOnce(&mut Facts)) -> Word {
        if let Word::Reg(regs) = word {
            change(&mut self.facts[self.out.units_of(regs).start]);
        }
        word
    }

    pub fn with_width(&mut self, word: Word, width: u8) -> Word {
        self.learn(word, |facts| facts.width = facts.width.min(width))
    }

    #[inline]
    pub fn is_scalar(&self, word: Word) -> bool {
        !matches!(word, Word::Reg(regs) if self.out.info(regs).bank == Bank::Vector)
    }

    pub fn are_scalar(&self, words: &[Word]) -> bool {
        words.iter().all(|word| self.is_scalar(*word))
    }

    /// An instruction that the processor lacks fails the function, at its place.
    pub fn mnemonic(&mut self, names: &str) -> Mnemonic {
        self.processor.mnemonic(names).unwrap_or_else(|| {
            let first = names.split('|').next().unwrap_or(names);
            self.fail(format!("this needs `{first}`, which {} does not have", self.processor.target.processor));
            self.mnemonic("s_nop")
        })
    }

    pub fn push(&mut self, opcode: Opcode, class: Class, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        self.insts.push_mut(Inst::new(opcode, class, results, sources, self.loc))
    }

    pub fn emit(&mut self, names: &str, class: Class, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        let opcode = Opcode::Machine(self.mnemonic(names));
        self.push(opcode, class, results, sources)
    }

    pub fn last(&mut self) -> &mut Inst {
        self.insts.last_mut().expect("an instruction has just been emitted")
    }

    /// Copies words, or one mask. A vector's word goes to a scalar register only if all lanes agree on it.
    pub fn copy(&mut self, to: Regs, word: Word) {
        let is_scalar = self.out.info(to).bank == Bank::Scalar;
        let source = match word {
            Word::Undefined => return,
            Word::Const(bits) => Operand::Int((bits as i32).into()),
            Word::Reg(from) if is_scalar && !self.is_scalar(word) => {
                self.emit("v_readfirstlane_b32", Class::Valu, &[to.into()], &[from.into()]);
                return;
            }
            Word::Reg(from) => from.into(),
        };
        self.push(Opcode::Copy, if is_scalar { Class::Salu } else { Class::Valu }, &[to.into()], &[source]);
    }

    /// As `copy`, for a register that has to be live from here on even if the word is undefined.
    pub fn set(&mut self, to: Regs, word: Word) {
        match word {
            Word::Undefined => _ = self.push(Opcode::Undefined, Class::Salu, &[to.into()], &[]),
            _ => self.copy(to, word),
        }
    }

    pub fn copy_all(&mut self, to: Regs, words: &[Word]) {
        (0..).zip(words).for_each(|(index, word)| self.copy(to.word(index), *word));
    }

    /// Registers of one bank that hold the words in order.
    pub fn tuple(&mut self, bank: Bank, words: &[Word]) -> Regs {
        let count = words.len() as u8;
        let align = self.processor.alignment(bank, count);
        if let Word::Reg(first) = words[0]
            && self.out.info(first).bank == bank
            && first.first % align == 0
            && first.first + count <= self.out.info(first).words
            && (0..).zip(words).all(|(index, word)| *word == Word::Reg(first.word(index)))
        {
            let info = self.out.info_mut(first);
            info.align = info.align.max(align);
            return Regs { count, ..first };
        }
        let key = (bank == Bank::Scalar, Words::from_slice(words));
        if let Some(known) = self.tuples.get(&key) {
            return *known;
        }
        let regs = self.fresh_tuple(bank, count);
        self.copy_all(regs, words);
        for (index, word) in (0..).zip(words) {
            let mut facts = self.facts(*word);
            // One lane's word is no part of what the other lanes have.
            facts.shifted = facts.shifted.filter(|_| bank == Bank::Vector || self.is_scalar(*word));
            self.learn(Word::Reg(regs.word(index)), |own| *own = facts);
        }
        self.tuples.insert(key, regs);
        regs
    }

    /// Of a value on which the lanes agree.
    pub fn in_scalar(&mut self, word: Word) -> Word {
        if self.is_scalar(word) { word } else { Word::Reg(self.tuple(Bank::Scalar, &[word])) }
    }

    /// A copy that one instruction may overwrite.
    pub fn consumable(&mut self, words: &[Word]) -> Regs {
        let regs = self.fresh_tuple(Bank::Vector, words.len() as u8);
        (0..).zip(words).for_each(|(index, word)| self.set(regs.word(index), *word));
        regs
    }

    /// Makes the results of the last instruction take the place of some consumable sources.
    pub fn tie(&mut self, sources: &[Regs]) -> &mut Inst {
        let inst = self.last();
        for (result, source) in (0..).zip(sources) {
            inst.ties.push((result, inst.operands.len() as u8));
            inst.hidden |= 1 << inst.operands.len();
            inst.operands.push((*source).into());
        }
        inst
    }

    /// At most one of them is a literal.
    pub fn scalar_operands(&mut self, sources: &[Source]) -> SmallVec<[Operand; 3]> {
        let mut literal = None;
        let mut operand = |source: &Source| match source.constant() {
            Some((value, true)) => Operand::Int(value),
            Some((value, false)) if !source.is_wide && *literal.get_or_insert(value) == value => Operand::Int(value),
            _ => self.tuple(Bank::Scalar, source.words()).into(),
        };
        sources.iter().map(&mut operand).collect()
    }

    pub fn salu_into(&mut self, names: &str, to: Regs, sources: &[Source]) -> &mut Inst {
        let sources = self.scalar_operands(sources);
        self.emit(names, Class::Salu, &[to.into()], &sources)
    }

    pub fn salu(&mut self, names: &str, sources: &[Source]) -> Word {
        let to = self.fresh(Bank::Scalar, 1);
        self.salu_into(names, to, sources);
        Word::Reg(to)
    }

    pub fn salu_wide(&mut self, names: &str, sources: &[Source]) -> [Word; 2] {
        let to = self.fresh_tuple(Bank::Scalar, 2);
        self.salu_into(names, to, sources);
        halves_of(to)
    }

    /// A vector instruction has room for only so many scalars and literals, of which a mask is one.
    pub fn valu_into(&mut self, names: &str, results: &[Operand], sources: &[Source], mask: Option<Regs>) -> &mut Inst {
        let mnemonic = self.mnemonic(names);
        let is_gfx9 = self.processor.generation() == Generation::Gfx9;
        let is_wide_shift = || mnemonic.name().contains("rev_") && sources.iter().any(|source| source.is_wide);
        let room = if is_gfx9 || is_wide_shift() { 1 } else { 2 };
        let mut scalars: SmallVec<[Operand; 2]> = mask.map(Operand::Regs).into_iter().collect();
        let mut operands: SmallVec<[Operand; 4]> = SmallVec::new();
        for (position, source) in sources.iter().enumerate() {
            let constant = source.constant();
            let has_room = scalars.len() < room;
            let has_literal = scalars.iter().any(|operand| matches!(operand, Operand::Int(_)));
            let operand = match constant {
                Some((value, true)) => {
                    operands.push(Operand::Int(value));
                    continue;
                }
                Some((value, _)) if !source.is_wide && scalars.contains(&Operand::Int(value)) => Operand::Int(value),
                Some((value, _))
                    if !source.is_wide
                        && has_room
                        && !has_literal
                        && (!is_gfx9 || position == 0 && self.is_short(mnemonic, results, sources)) =>
                {
                    Operand::Int(value)
                }
                _ if self.are_scalar(source.words()) => {
                    let is_known =
                        |operand: &Operand| operand.regs().is_some_and(|regs| words_of(regs)[..] == *source.words());
                    let known = scalars.iter().copied().find(is_known);
                    known.unwrap_or_else(|| {
                        self.tuple(if has_room { Bank::Scalar } else { Bank::Vector }, source.words()).into()
                    })
                }
                _ => self.tuple(Bank::Vector, source.words()).into(),
            };
            if operand.regs().is_none_or(|regs| self.out.info(regs).bank == Bank::Scalar) && !scalars.contains(&operand)
            {
                scalars.push(operand);
            }
            operands.push(operand);
        }
        operands.extend(mask.map(Operand::Regs));
        let inst = self.push(Opcode::Machine(mnemonic), Class::Valu, results, &operands);
        for (index, source) in (results.len()..).zip(sources) {
            inst.negated |= u8::from(source.negated) << index;
            inst.absolute |= u8::from(source.absolute) << index;
        }
        inst
    }

    /// Whether an instruction fits the encoding of one word, which alone takes a literal on gfx9.
    fn is_short(&self, mnemonic: Mnemonic, results: &[Operand], sources: &[Source]) -> bool {
        matches!(results, [Operand::Regs(only)] if self.out.info(*only).bank == Bank::Vector)
            && sources.len() <= 2
            && !self.has_modifiers
            && sources.iter().all(|source| !source.negated && !source.absolute)
            && sources.get(1).is_none_or(|second| !self.are_scalar(second.words()))
            && self.processor.has(&format!("{}_e32", mnemonic.name()))
    }

    pub fn valu(&mut self, names: &str, sources: &[Source]) -> Word {
        let to = self.fresh(Bank::Vector, 1);
        self.valu_into(names, &[to.into()], sources, None);
        Word::Reg(to)
    }

    /// For an instruction that will get a modifier, and so the long encoding.
    pub fn valu_long(&mut self, names: &str, sources: &[Source]) -> Word {
        self.has_modifiers = true;
        let result = self.valu(names, sources);
        self.has_modifiers = false;
        result
    }

    pub fn valu_wide(&mut self, names: &str, sources: &[Source]) -> [Word; 2] {
        let to = self.fresh_tuple(Bank::Vector, 2);
        self.valu_into(names, &[to.into()], sources, None);
        halves_of(to)
    }

    /// With a result of as many words as its first source has.
    pub fn valu_like(&mut self, names: &str, sources: &[Source]) -> Words {
        if sources[0].is_wide { self.valu_wide(names, sources).into() } else { smallvec![self.valu(names, sources)] }
    }

    /// Puts a scalar first, where the short encoding has room for it.
    pub fn commuted(&self, a: Source, b: Source) -> ([Source; 2], bool) {
        let swaps = self.are_scalar(b.words()) && !self.are_scalar(a.words());
        (if swaps { [b, a] } else { [a, b] }, swaps)
    }

    /// Takes a carry that nothing wants.
    pub fn discarded_mask(&mut self) -> Operand {
        if self.processor.generation() == Generation::Gfx9 {
            self.fresh_mask().into()
        } else {
            Operand::Special(Special::Null)
        }
    }

    pub fn exec(&self) -> Operand {
        Operand::Special(if self.processor.isa.wave64 { Special::Exec } else { Special::ExecLo })
    }
}
