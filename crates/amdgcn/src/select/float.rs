//! Float arithmetic that the hardware has an instruction for.

use smallvec::{SmallVec, smallvec};
use warpsmith_amdgpu::isa::{Generation, Modifier};
use warpsmith_ir::{Flags, Op, Rounding, Type, Value};

use super::Selector;
use super::words::{Reading, Source, Word, Words, halves_of};
use crate::mir::{Bank, Class};

/// The spelling for each of `f16`, `f32` and `f64`.
macro_rules! formats {
    ($($stem:literal)|+) => {
        [concat!($($stem, "_f16|"),+), concat!($($stem, "_f32|"),+), concat!($($stem, "_f64|"),+)]
    };
}

fn of_format(names: [&'static str; 3], ty: Type) -> &'static str {
    names[ty.bits() as usize / 32]
}

impl Selector<'_> {
    /// With any changes of its sign as modifiers.
    pub fn float_source(&mut self, value: Value) -> Source {
        match self.definition(value) {
            Some((Op::Fneg, &[inner])) => -self.float_source(inner),
            Some((Op::Fabs, &[inner])) => self.float_source(inner).abs(),
            _ => {
                let ty = self.function.ty(value);
                let reading = if ty.is_vector() {
                    Reading::Integer
                } else if ty.bits() == 16 {
                    Reading::Half
                } else {
                    Reading::Whole
                };
                Source::from(&self.words(value)[..]).read_as(reading)
            }
        }
    }

    pub fn quiet(&mut self, words: Words) -> Words {
        self.learn(words[0], |facts| facts.is_quiet = true);
        words
    }

    /// An instruction whose first operand is a float or two of them.
    pub fn float(&mut self, value: Value, op: Op, args: &[Value]) -> Words {
        let ty = self.function.ty(args[0]);
        let flags = self.function[value].flags;
        if matches!(op, Op::Fneg | Op::Fabs | Op::Copysign) {
            return self.change_sign(op, ty, args);
        }
        let mut sources: SmallVec<[Source; 3]> = args.iter().map(|arg| self.float_source(*arg)).collect();
        if ty.is_vector() {
            let result = self.packed_float(op, ty, args, flags);
            return self.quiet(result);
        }
        let names = match op {
            Op::Fadd | Op::Fmul => {
                // The short encoding has no modifiers, and a constant can take the sign.
                if let (Op::Fmul, Type::F32, true, Word::Const(bits)) =
                    (op, ty, sources[0].negated, sources[1].words[0])
                {
                    sources[0].negated = false;
                    sources[1].words[0] = Word::Const(bits ^ 1 << 31);
                }
                sources = SmallVec::from_slice(&self.commuted(sources[0], sources[1]).0);
                if op == Op::Fadd { formats!("v_add") } else { formats!("v_mul") }
            }
            Op::Fsub if ty == Type::F64 => {
                sources[1] = -sources[1];
                formats!("v_add")
            }
            Op::Fsub => {
                let (commuted, swaps) = self.commuted(sources[0], sources[1]);
                sources = SmallVec::from_slice(&commuted);
                if swaps { formats!("v_subrev") } else { formats!("v_sub") }
            }
            Op::Fma if ty == Type::F32 => {
                let result = self.mixed_fma(args).unwrap_or_else(|| self.fma(sources[0], sources[1], sources[2]));
                return self.quiet(smallvec![result]);
            }
            Op::Fma => formats!("v_fma"),
            Op::Round(Rounding::Down) => formats!("v_floor"),
            Op::Round(Rounding::Up) => formats!("v_ceil"),
            Op::Round(Rounding::Zero) => formats!("v_trunc"),
            Op::Round(_) => formats!("v_rndne"),
            Op::Ldexp => formats!("v_ldexp"),
            Op::FrexpFraction => formats!("v_frexp_mant"),
            Op::FrexpExponent => return smallvec![self.valu(of_format(formats!("v_frexp_exp_i32"), ty), &sources)],
            Op::IsClass(classes) => {
                let sources = [sources[0], Word::Const(classes.into()).into()];
                let sources =
                    [sources[0], if ty.bits() == 16 { sources[1].read_as(Reading::Integer) } else { sources[1] }];
                return smallvec![self.vector_compare(of_format(formats!("v_cmp_class"), ty), &sources)];
            }
            Op::Canonicalize => {
                sources.push(sources[0]);
                formats!("v_max_num" | "v_max")
            }
            Op::Minimum => formats!("v_minimum"),
            Op::Maximum => formats!("v_maximum"),
            Op::MinNum | Op::MinimumNum | Op::MaxNum | Op::MaximumNum => return self.extreme(op, ty, args, flags),
            Op::Fdiv => return self.quotient(ty, args, flags),
            Op::Sqrt => return self.square_root(sources[0], flags),
            Op::Math(function) => return smallvec![self.elementary(function, sources[0], flags)],
            _ => return self.unsupported(value),
        };
        let result = self.valu_like(of_format(names, ty), &sources);
        self.quiet(result)
    }

    /// On gfx9 only the short forms take a literal, and they name it.
    pub fn fma(&mut self, a: Source, b: Source, c: Source) -> Word {
        let ([a, b], _) = self.commuted(a, b);
        let is_plain = [a, b, c].iter().all(|source| !source.negated && !source.absolute);
        let is_literal = |source: Source| matches!(source.constant(), Some((_, false)));
        let is_vector = |source: Source| !self.is_scalar(source.words[0]);
        let short = match () {
            () if !is_plain || !self.processor.is_cdna3() || !is_vector(b) => None,
            () if is_literal(a) && is_vector(c) => Some(("v_fmamk_f32", [b, a, c])),
            () if is_literal(c) && (is_vector(a) || matches!(a.constant(), Some((_, true)))) => {
                Some(("v_fmaak_f32", [a, b, c]))
            }
            () => None,
        };
        let Some((name, sources)) = short else { return self.valu("v_fma_f32", &[a, b, c]) };
        let operands = sources.map(|source| source.as_it_is());
        let to = self.fresh(Bank::Vector, 1);
        self.emit(name, Class::Valu, &[to.into()], &operands);
        Word::Reg(to)
    }

    /// Takes halves as they are, where any source is one that has been widened.
    fn mixed_fma(&mut self, args: &[Value]) -> Option<Word> {
        let half_in = |this: &Self, value: Value| {
            this.operands_of(value, Op::FloatCast)
                .map(|[half]| half)
                .filter(|half| this.function.ty(*half) == Type::F16)
        };
        (args.iter().any(|arg| half_in(self, *arg).is_some_and(|_| self.is_foldable(*arg)))
            && self.processor.has("v_fma_mix_f32"))
        .then_some(())?;
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        let [mut are_halves, mut are_high] = [0; 2];
        for (position, &arg) in args.iter().enumerate() {
            let half = half_in(self, arg);
            let mut source = self.float_source(half.unwrap_or(arg));
            if let (Some(_), Some((whole, 16))) = (half, self.facts(source.words[0]).shifted) {
                source.words[0] = Word::Reg(whole);
                are_high |= 1 << position;
            }
            // A constant would be read by the operand's own format.
            if !matches!(source.words[0], Word::Reg(_) | Word::Const(0)) {
                source.words[0] = Word::Reg(self.tuple(Bank::Scalar, &source.words[..1]));
            }
            are_halves |= i32::from(half.is_some()) << position;
            sources.push(source);
        }
        let result = self.valu_long("v_fma_mix_f32", &sources);
        self.last().with_any(Modifier::OpSel, are_high).with(Modifier::OpSelHi, are_halves);
        Some(result)
    }

    /// Before gfx12, a minimum or a maximum makes a NaN of a signalling one.
    fn quieted(&mut self, source: Source, names: &str, flags: Flags) -> Source {
        let is_quiet = match source.words[0] {
            Word::Reg(_) => self.facts(source.words[0]).is_quiet,
            _ => true,
        };
        if is_quiet || flags.contains(Flags::NO_NANS) || self.processor.generation() >= Generation::Gfx12 {
            return source;
        }
        let plain = Source { negated: false, absolute: false, ..source };
        let key = (Op::Canonicalize, Words::from_slice(source.words()), Words::new());
        let words = self.sums.get(&key).cloned().unwrap_or_else(|| self.valu_like(names, &[plain; 2]));
        self.sums.insert(key, words.clone());
        Source { words: Source::from(&words[..]).words, ..source }
    }

    fn extreme(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Words {
        let is_maximum = matches!(op, Op::MaxNum | Op::MaximumNum);
        let inner = (0..2).find(|side| {
            ty == Type::F32
                && self.is_foldable(args[*side])
                && self.definition(args[*side]).is_some_and(|it| it.0 == op)
        });
        let values: SmallVec<[Value; 3]> = match inner {
            Some(side) => self.function.args(args[side]).iter().copied().chain([args[1 - side]]).collect(),
            None => args.into(),
        };
        let quieting = of_format(formats!("v_max"), ty);
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        for value in values {
            let source = self.float_source(value);
            sources.push(self.quieted(source, quieting, flags));
        }
        let names = match (inner, is_maximum) {
            (Some(_), true) => formats!("v_max3_num" | "v_max3"),
            (Some(_), false) => formats!("v_min3_num" | "v_min3"),
            (None, true) => formats!("v_max_num" | "v_max"),
            (None, false) => formats!("v_min_num" | "v_min"),
        };
        let (commuted, _) = self.commuted(sources[0], sources[1]);
        sources[..2].copy_from_slice(&commuted);
        let result = self.valu_like(of_format(names, ty), &sources);
        self.quiet(result)
    }

    /// With integer instructions, which keep the other bits of a NaN.
    fn change_sign(&mut self, op: Op, ty: Type, args: &[Value]) -> Words {
        let mut words = self.words(args[0]);
        let sign = if ty.bits() > 16 {
            1 << 31
        } else if ty.is_vector() {
            0x8000_8000
        } else {
            0x8000
        };
        let last = words.len() - 1;
        let word = words[last];
        words[last] = match op {
            Op::Fneg => self.binary_const(Op::Xor, word, sign),
            Op::Fabs => self.binary_const(Op::And, word, !sign),
            _ => {
                let other = self.words(args[1])[last];
                self.valu("v_bfi_b32", &[Word::Const(!sign).into(), word.into(), other.into()])
            }
        };
        words
    }

    /// Two lanes, of `f16` in one register or of `f32` in two.
    fn packed_float(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Words {
        let is_single = ty.bits() == 32;
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        let mut negations = if op == Op::Fsub { 2 } else { 0 };
        // Where both lanes are one word, the high half of the result takes the low one too.
        let mut highs = 0;
        for (position, &arg) in args.iter().enumerate() {
            let inner = self.operands_of(arg, Op::Fneg).map(|[inner]| inner);
            negations ^= i32::from(inner.is_some()) << position;
            let words = self.words(inner.unwrap_or(arg));
            let repeats = is_single && words[0] == words[1];
            highs |= i32::from(!repeats) << position;
            let mut source = match (repeats, Source::from(words[0]).constant()) {
                (true, Some((_, true))) => Source::from(words[0]),
                (true, _) => {
                    let bank = if self.is_scalar(words[0]) { Bank::Scalar } else { Bank::Vector };
                    halves_of(self.tuple(bank, &[words[0], Word::Undefined])).into()
                }
                (false, _) if is_single && self.are_scalar(&words) => {
                    halves_of(self.tuple(Bank::Scalar, &words)).into()
                }
                (false, _) if is_single => Source::from(&words[..]),
                (false, _) => Source::from(words[0]).read_as(Reading::Integer),
            };
            if matches!(op, Op::MinNum | Op::MaxNum) {
                source = self.quieted(source, "v_pk_max_f16", flags);
            }
            sources.push(source);
        }
        let names = match op {
            Op::Fadd | Op::Fsub => formats!("v_pk_add"),
            Op::Fmul => formats!("v_pk_mul"),
            Op::Fma => formats!("v_pk_fma"),
            Op::MinNum => formats!("v_pk_min_num" | "v_pk_min"),
            _ => formats!("v_pk_max_num" | "v_pk_max"),
        };
        if op == Op::Canonicalize {
            sources.push(sources[0]);
            [negations, highs] = [negations, highs].map(|bit| 3 * bit);
        }
        let names = of_format(names, ty);
        let result =
            if is_single { self.valu_wide(names, &sources).into() } else { smallvec![self.valu_long(names, &sources)] };
        self.last()
            .with(Modifier::OpSelHi, highs)
            .with_any(Modifier::NegLo, negations)
            .with_any(Modifier::NegHi, negations);
        result
    }

    /// Integers of 8 or 16 bits, as many as fill some registers.
    pub fn packed_integer(&mut self, op: Op, args: &[Value]) -> Words {
        let [a, b] = [args[0], args[1]].map(|arg| self.words(arg));
        let name = match op {
            Op::And | Op::Or | Op::Xor => return a.iter().zip(&b).map(|(a, b)| self.binary(op, *a, *b)).collect(),
            Op::Add => "v_pk_add_u16",
            Op::Sub => "v_pk_sub_u16",
            Op::Mul => "v_pk_mul_lo_u16",
            Op::Smin => "v_pk_min_i16",
            Op::Smax => "v_pk_max_i16",
            Op::Umin => "v_pk_min_u16",
            Op::Umax => "v_pk_max_u16",
            Op::Shl => "v_pk_lshlrev_b16",
            Op::Lshr => "v_pk_lshrrev_b16",
            _ => "v_pk_ashrrev_i16",
        };
        let words = if name.contains("rev") { [b[0], a[0]] } else { [a[0], b[0]] };
        smallvec![self.valu_long(name, &words.map(|word| Source::from(word).read_as(Reading::Integer)))]
    }
}
