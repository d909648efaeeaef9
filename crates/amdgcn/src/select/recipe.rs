//! The intrinsics that are one instruction, by their recipes in the table.

use smallvec::SmallVec;
use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::isa::{Generation, Modifier};
use warpsmith_ir::{Effects, Type, Value};

use super::Selector;
use super::repack::word_count;
use super::words::{Source, Word, Words, ZERO, words_of};
use crate::mir::{Bank, Class, Memory, Operand, Regs};

/// What a recipe asks for, with the arguments filled in.
#[derive(Default)]
struct Parts {
    /// Each with the letter that says where it has to be.
    sources: SmallVec<[(Words, Option<Value>, u8); 4]>,
    modifiers: SmallVec<[(Modifier, i32); 4]>,
    kept: Option<Words>,
    m0: Option<Word>,
}

/// Stands for a number that is part of the instruction.
const IMMEDIATE: u8 = b'#';

impl Selector<'_> {
    pub fn follow(&mut self, row: &Row, names: &str, value: Value) -> Words {
        let ty = self.function.ty(value);
        let count = word_count(&self.context.types, ty);
        if !row.has("each") {
            let parts = self.parts(row, value, None);
            return self.make(row, names, parts, ty, count as u8);
        }
        let each = (0..count).flat_map(|index| {
            let parts = self.parts(row, value, Some(index));
            self.make(row, names, parts, Type::I32, 1)
        });
        let words = each.collect();
        self.with_masks(words, ty)
    }

    /// `only` is the word that is taken of each `T`.
    fn parts(&mut self, row: &Row, value: Value, only: Option<usize>) -> Parts {
        let args = self.function.args(value);
        let place = |word: &str| usize::from(word.as_bytes()[1] - b'0');
        let words_for = |this: &mut Self, word: &str| {
            let arg = args[place(word)];
            let words = this.words(arg);
            let words = this.without_masks(words, this.function.ty(arg));
            only.filter(|_| row.signature.split(' ').nth(1 + place(word)) == Some("T"))
                .map_or(words.clone(), |index| Words::from_elem(words[index], 1))
        };
        let mut parts = Parts::default();
        for word in row.recipe.split(' ').skip(1) {
            let generation = match self.processor.generation() {
                Generation::Gfx9 => "gfx9:",
                Generation::Gfx10 => "gfx10:",
                Generation::Gfx11 => "gfx11:",
                _ => "gfx12:",
            };
            let word = word.strip_prefix(generation).unwrap_or(word);
            match (word.split_once('='), word.split_once('/')) {
                _ if word.starts_with("gfx") => {}
                (Some(("keep", arg)), _) => parts.kept = Some(words_for(self, arg)),
                (Some(("m0", arg)), _) => parts.m0 = Some(words_for(self, arg)[0]),
                (Some((name, setting)), _) => {
                    let (number, shift) = setting.split_once("<<").unwrap_or((setting, "0"));
                    let number = number.parse().unwrap_or_else(|_| self.constant(args[place(number)]) as i32)
                        << shift.parse().unwrap_or(0);
                    let modifier = Modifier::named(name).unwrap_or(Modifier::DppControl);
                    match parts.modifiers.iter_mut().find(|(known, _)| *known == modifier) {
                        Some((_, known)) => *known |= number,
                        None => parts.modifiers.push((modifier, number)),
                    }
                }
                (_, Some((arg, shift))) => {
                    let (step, steps) = shift.split_at(shift.len() - 2);
                    let bits = step.parse().unwrap_or(0_u32).wrapping_mul(self.constant(args[place(steps)]) as u32);
                    let whole = words_for(self, arg)[0];
                    parts.sources.push((
                        Words::from_elem(self.binary_const(warpsmith_ir::Op::Lshr, whole, bits % 32), 1),
                        None,
                        b' ',
                    ));
                }
                _ if word.starts_with('#') => parts.sources.push((
                    Words::from_elem(Word::Const(self.constant(args[place(word)]) as u32), 1),
                    None,
                    IMMEDIATE,
                )),
                _ => parts.sources.push((
                    words_for(self, word),
                    only.is_none().then(|| args[place(word)]),
                    word.as_bytes().get(3).copied().unwrap_or(b' '),
                )),
            }
        }
        // These have another default.
        parts.modifiers.retain(|(modifier, number)| {
            *number != 0
                || matches!(modifier, Modifier::DppControl | Modifier::Dpp8 | Modifier::RowMask | Modifier::BankMask)
        });
        parts
    }

    fn make(&mut self, row: &Row, names: &str, parts: Parts, ty: Type, count: u8) -> Words {
        let is_scalar = names.starts_with("s_");
        let is_matrix = names.contains("mfma") || names.contains("wmma");
        let result = match ty {
            Type::VOID => None,
            Type::I1 => Some(self.fresh_mask()),
            _ => Some(self.fresh_tuple(if row.has("scalar") { Bank::Scalar } else { Bank::Vector }, count)),
        };
        let results: SmallVec<[Operand; 1]> = result.map(Operand::Regs).into_iter().collect();
        let kept = parts.kept.map(|words| self.consumable(&words));
        let is_plain = !is_scalar
            && !is_matrix
            && names.starts_with("v_")
            && parts.sources.iter().all(|(words, _, letter)| words.len() <= 2 && *letter == b' ');
        if is_plain {
            let takes_signs = !names.contains("dot") && !names.contains("class");
            let mut sources: SmallVec<[Source; 3]> =
                parts.sources.iter().map(|(words, arg, _)| self.source_for(words, *arg, takes_signs)).collect();
            // There are ten classes, and the operand of a half has no room for a wide constant.
            if names.contains("class")
                && let Word::Const(classes) = &mut sources[1].words[0]
            {
                *classes &= 0x3ff;
            }
            self.has_modifiers = !parts.modifiers.is_empty();
            self.valu_into(names, &results, &sources, None);
            self.has_modifiers = false;
        } else {
            let mut sum = None;
            let mut operands: SmallVec<[Operand; 4]> = SmallVec::new();
            for (index, (words, _, letter)) in parts.sources.iter().enumerate() {
                let is_sum = is_matrix && index == 2 && kept.is_none();
                operands.push(match *letter {
                    IMMEDIATE => Source::from(words[0]).as_it_is(),
                    b' ' if is_sum && words.iter().all(|word| matches!(*word, ZERO | Word::Undefined)) => {
                        Operand::Int(0)
                    }
                    _ if is_sum => (*sum.insert(self.consumable(words))).into(),
                    b'r' => self.tuple(Bank::Scalar, words).into(),
                    _ if is_scalar || *letter == b's' => self.small_or_scalar(words),
                    _ => self.tuple(Bank::Vector, words).into(),
                });
            }
            let class = match () {
                () if is_matrix => Class::Matrix,
                () if names.starts_with("s_setreg") => Class::Boundary,
                () if row.effects().contains(Effects::SIDE_EFFECT) => Class::Ordered,
                () if names.starts_with("ds_") => Class::Load(Memory::Lanes),
                () => {
                    if is_scalar {
                        Class::Salu
                    } else {
                        Class::Valu
                    }
                }
            };
            parts.m0.into_iter().for_each(|word| self.set_m0(word));
            let inst = self.emit(names, class, &results, &operands);
            inst.is_glued = parts.m0.is_some();
            inst.ties.extend(sum.map(|_: Regs| (0, 3)));
        }
        if let Some(kept) = kept {
            self.tie(&[kept]);
        }
        let inst = self.last();
        inst.modifiers.extend(parts.modifiers);
        inst.writes_early = is_matrix && (count > 4 || names.contains("wmma")) || names.contains("qsad");
        match result {
            Some(mask) if ty == Type::I1 => Words::from_elem(Word::Reg(mask), 1),
            _ => result.map(words_of).unwrap_or_default(),
        }
    }

    fn source_for(&mut self, words: &[Word], arg: Option<Value>, takes_signs: bool) -> Source {
        match arg.map(|arg| (arg, self.function.ty(arg))) {
            Some((arg, ty)) if takes_signs && ty.is_scalar() && ty.is_float() && ty != Type::BF16 => {
                self.float_source(arg)
            }
            // What a constant's code means for a narrow operand differs between instructions.
            Some((_, ty)) if ty.bits() == 16 && self.are_scalar(words) => {
                Word::Reg(self.tuple(Bank::Scalar, words)).into()
            }
            _ => words.into(),
        }
    }

    /// Of what the lanes agree on.
    pub fn small_or_scalar(&mut self, words: &[Word]) -> Operand {
        match *words {
            [Word::Const(small @ ..=64)] => Operand::Int(small.into()),
            _ => self.tuple(Bank::Scalar, words).into(),
        }
    }
}
