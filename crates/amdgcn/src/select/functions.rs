//! Division, roots, powers and logarithms, from the hardware's approximations. Those of `f32` take no denormals.

use std::f32::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use smallvec::smallvec;
use warpsmith_amdgpu::isa::Generation;
use warpsmith_ir::{Flags, FloatCond, MathFunction, Op, Type, Value};

use super::Selector;
use super::words::{Source, Word, Words, ZERO, float, wide, words_of};
use crate::mir::{Bank, Class, Operand, Regs, VCC};

const ZERO_OR_PLUS_INFINITY: Word = Word::Const(0x260);

fn number(is_wide: bool, value: f64) -> Source {
    if is_wide { wide(value.to_bits()).into() } else { float(value as f32).into() }
}

fn integer(value: i32) -> Word {
    Word::Const(value as u32)
}

impl Selector<'_> {
    /// `v_STEM_f32` or `v_STEM_f64`, by the first source.
    fn step(&mut self, stem: &str, sources: &[Source]) -> Source {
        match (stem, sources) {
            ("fma", &[a, b, c]) if !a.is_wide => self.fma(a, b, c).into(),
            ("mul" | "add", &[a, b]) if !a.is_wide => {
                let (sources, _) = self.commuted(a, b);
                self.valu(if stem == "mul" { "v_mul_f32" } else { "v_add_f32" }, &sources).into()
            }
            _ => self.valu_like(&format!("v_{stem}_f{}", if sources[0].is_wide { 64 } else { 32 }), sources)[..].into(),
        }
    }

    fn is_below(&mut self, source: Source, limit: f64) -> Word {
        self.compare_floats(FloatCond::LT, if source.is_wide { 64 } else { 32 }, source, number(source.is_wide, limit))
    }

    /// Times a power of two, in the lanes of a mask.
    fn scaled_if(&mut self, source: Source, mask: Word, power: i32) -> Source {
        let power = self.choose(mask, integer(power), ZERO);
        self.step("ldexp", &[source, power.into()])
    }

    /// Within two units of the last place.
    pub fn double_reciprocal(&mut self, divisor: Source) -> [Word; 2] {
        let mut inverse = self.step("rcp", &[divisor]);
        for _ in 0..2 {
            let error = self.step("fma", &[-divisor, inverse, number(true, 1.0)]);
            inverse = self.step("fma", &[error, inverse, inverse]);
        }
        inverse.words
    }

    pub fn quotient(&mut self, ty: Type, args: &[Value], flags: Flags) -> Words {
        let [a, b] = [args[0], args[1]].map(|arg| self.float_source(arg));
        let is_one = ty == Type::F32 && self.function.bits(args[0]) == Some(1_f32.to_bits().into());
        let result = match (flags.contains(Flags::APPROXIMATE), self.operands_of(args[1], Op::Sqrt)) {
            (false, _) => self.exact_quotient(a, b),
            (true, Some([inner])) if is_one && self.function[args[1]].flags.contains(Flags::APPROXIMATE) => {
                let inner = self.float_source(inner);
                self.step("rsq", &[inner])
            }
            (true, _) if is_one => self.step("rcp", &[b]),
            (true, _) if ty == Type::F32 => {
                let inverse = self.step("rcp", &[b]);
                self.step("mul", &[a, inverse])
            }
            (true, _) => {
                let inverse = self.double_reciprocal(b).into();
                let rough = self.step("mul", &[a, inverse]);
                let rest = self.step("fma", &[-b, rough, a]);
                self.step("fma", &[rest, inverse, rough])
            }
        };
        self.quiet(result.words().into())
    }

    /// The sequence that the hardware's three instructions for division are made for.
    fn exact_quotient(&mut self, a: Source, b: Source) -> Source {
        let is_wide = a.is_wide;
        // The scaling takes no `abs`, and wants its first source among the others.
        let [a, b] = [a, b].map(|source| self.without_abs(source));
        let scale = |this: &mut Self, chosen: Source, flag: Operand| {
            let to = this.fresh_tuple(Bank::Vector, 1 + u8::from(is_wide));
            this.valu_into(
                if is_wide { "v_div_scale_f64" } else { "v_div_scale_f32" },
                &[to.into(), flag],
                &[chosen, b, a],
                None,
            );
            Source::from(&words_of(to)[..])
        };
        let unused = self.discarded_mask();
        let below = scale(self, b, unused);
        let is_scaled = self.fresh_mask();
        let above = scale(self, a, is_scaled.into());
        let mut inverse = self.step("rcp", &[below]);
        let flushes = self.flushes && !is_wide;
        self.keep_denormals(flushes, true);
        for _ in 0..1 + usize::from(is_wide) {
            let error = self.step("fma", &[-below, inverse, number(is_wide, 1.0)]);
            inverse = self.step("fma", &[error, inverse, inverse]);
        }
        let mut quotient = self.step("mul", &[above, inverse]);
        let mut rest = self.step("fma", &[-below, quotient, above]);
        if !is_wide {
            quotient = self.step("fma", &[rest, inverse, quotient]);
            rest = self.step("fma", &[-below, quotient, above]);
        }
        self.keep_denormals(flushes, false);
        let last = self.scale_back(is_scaled, [rest, inverse, quotient]);
        self.step("div_fixup", &[last, b, a])
    }

    /// `v_div_fmas` reads `vcc`, and then has no room for any other scalar.
    pub fn scale_back(&mut self, mask: Regs, sources: [Source; 3]) -> Source {
        let is_wide = sources[0].is_wide;
        let sources = sources.map(|source| Source {
            words: Source::from(&words_of(self.tuple(Bank::Vector, source.words()))[..]).words,
            ..source
        });
        let vcc = self.fixed(Bank::Scalar, VCC, mask.count);
        self.copy(vcc, Word::Reg(mask));
        let to = self.fresh_tuple(Bank::Vector, 1 + u8::from(is_wide));
        let inst = self.valu_into(
            if is_wide { "v_div_fmas_f64" } else { "v_div_fmas_f32" },
            &[to.into()],
            &sources,
            Some(vcc),
        );
        inst.glued().hidden = 1 << 4;
        words_of(to)[..].into()
    }

    /// In vector registers, unless it is a constant with a code.
    fn without_abs(&mut self, source: Source) -> Source {
        let mut words = Words::from_slice(source.words());
        let last = words.len() - 1;
        if source.absolute {
            words[last] = self.binary_const(Op::And, words[last], !(1 << 31));
        }
        let is_coded = matches!(Source::from(&words[..]).constant(), Some((_, true)));
        let words = if is_coded { words } else { words_of(self.tuple(Bank::Vector, &words)) };
        Source { negated: source.negated, ..words[..].into() }
    }

    /// The steps of a division need them, even in a function that flushes.
    fn keep_denormals(&mut self, is_needed: bool, keeps: bool) {
        const DENORMALS_OF_F32: i64 = 1 | 4 << 6 | 1 << 11;
        let bits = if keeps { 3 } else { 0 };
        match self.processor.generation() {
            _ if !is_needed => {}
            Generation::Gfx9 => {
                _ = self.emit(
                    "s_setreg_imm32_b32",
                    Class::Boundary,
                    &[],
                    &[Operand::Int(DENORMALS_OF_F32), Operand::Int(bits)],
                )
            }
            _ => _ = self.emit("s_denorm_mode", Class::Boundary, &[], &[Operand::Int(12 | bits)]),
        }
    }

    pub fn square_root(&mut self, source: Source, flags: Flags) -> Words {
        if flags.contains(Flags::APPROXIMATE) && !source.is_wide {
            let root = self.step("sqrt", &[source]);
            return self.quiet(root.words().into());
        }
        let (limit, power) = if source.is_wide { (2_f64.powi(-767), 256) } else { (2_f64.powi(-96), 32) };
        let is_tiny = self.is_below(source, limit);
        let x = self.scaled_if(source, is_tiny, power);
        let root = if source.is_wide || self.flushes { self.refined_root(x) } else { self.corrected_root(x) };
        let root = self.scaled_if(root, is_tiny, -power / 2);
        let class = if source.is_wide { "v_cmp_class_f64" } else { "v_cmp_class_f32" };
        let is_own_root = self.vector_compare(class, &[x, ZERO_OR_PLUS_INFINITY.into()]);
        let result = self.choose_all(is_own_root, x.words(), root.words());
        self.quiet(result)
    }

    /// The hardware's root or one of its neighbours, as the signs of two exact remainders say.
    fn corrected_root(&mut self, x: Source) -> Source {
        let rough = self.step("sqrt", &[x]);
        let [lower, higher] = [-1, 1].map(|step| self.binary(Op::Add, rough.words[0], integer(step)));
        let [after_lower, after_higher] =
            [lower, higher].map(|other| self.step("fma", &[-Source::from(other), rough, x]));
        let is_high = self.compare_floats(FloatCond::LE, 32, after_lower, ZERO.into());
        let root = self.choose(is_high, lower, rough);
        let is_low = self.compare_floats(FloatCond::GT, 32, after_higher, ZERO.into());
        self.choose(is_low, higher, root).into()
    }

    /// Goldschmidt's iteration on the root and half its reciprocal, and then Newton's on the root.
    fn refined_root(&mut self, x: Source) -> Source {
        let half = number(x.is_wide, 0.5);
        let inverse = self.step("rsq", &[x]);
        let mut root = self.step("mul", &[x, inverse]);
        let mut half_inverse = self.step("mul", &[inverse, half]);
        let error = self.step("fma", &[-half_inverse, root, half]);
        root = self.step("fma", &[root, error, root]);
        half_inverse = self.step("fma", &[half_inverse, error, half_inverse]);
        for _ in 0..1 + usize::from(x.is_wide) {
            let rest = self.step("fma", &[-root, root, x]);
            root = self.step("fma", &[rest, half_inverse, root]);
        }
        root
    }

    pub fn elementary(&mut self, function: MathFunction, x: Source, flags: Flags) -> Word {
        let is_rough = flags.contains(Flags::APPROXIMATE);
        let result = match function {
            MathFunction::Exp2 => self.power_of_two(x),
            MathFunction::Exp if is_rough => {
                let power = self.step("mul", &[x, float(LOG2_E).into()]);
                self.power_of_two(power)
            }
            MathFunction::Exp => self.power(x, std::f64::consts::LOG2_E),
            MathFunction::Exp10 if is_rough => {
                let power = self.step("mul", &[x, float(LOG2_10).into()]);
                self.power_of_two(power)
            }
            MathFunction::Exp10 => self.power(x, std::f64::consts::LOG2_10),
            MathFunction::Log2 => self.logarithm(x),
            MathFunction::Log | MathFunction::Log10 => {
                let binary = self.logarithm(x);
                let (factor, exact) = if function == MathFunction::Log {
                    (LN_2, std::f64::consts::LN_2)
                } else {
                    (LOG10_2, std::f64::consts::LOG10_2)
                };
                self.times_constant(binary, factor, exact, is_rough)
            }
            // The hardware takes turns, and on gfx9 only a few hundred.
            _ => {
                let turns = self.step("mul", &[x, Word::Const(0x3e22_f983).into()]);
                let turns = if self.is_gfx9() { self.step("fract", &[turns]) } else { turns };
                self.step(if function == MathFunction::Sin { "sin" } else { "cos" }, &[turns])
            }
        };
        self.quiet(smallvec![result.words[0]])[0]
    }

    fn power_of_two(&mut self, x: Source) -> Source {
        if self.flushes {
            return self.step("exp", &[x]);
        }
        let is_tiny = self.is_below(x, -126.0);
        let lift = self.choose(is_tiny, float(64.0), ZERO);
        let lifted = self.step("add", &[x, lift.into()]);
        let power = self.step("exp", &[lifted]);
        self.scaled_if(power, is_tiny, -64)
    }

    /// Two to the power of `x` times a constant. The product is kept in two parts, and its whole number is set aside.
    fn power(&mut self, x: Source, factor: f64) -> Source {
        // Beyond these, the result is zero or infinite anyway. A NaN compares false, and stays.
        let limit = 160.0 / factor;
        let is_huge = self.compare_floats(FloatCond::GT, 32, x.abs(), number(false, limit));
        let plain = self.without_abs(x);
        let plain = if plain.negated { self.binary_const(Op::Xor, plain.words[0], 1 << 31) } else { plain.words[0] };
        let bound = self.valu("v_bfi_b32", &[Word::Const(!(1 << 31)).into(), float(limit as f32).into(), plain.into()]);
        let x = Source::from(self.choose(is_huge, bound, plain));
        let [high, low] = [factor, factor - f64::from(factor as f32)].map(|part| number(false, part));
        let product = self.step("mul", &[x, high]);
        let whole = self.step("rndne", &[product]);
        let fraction = self.step("fma", &[x, high, -whole]);
        let fraction = self.step("fma", &[x, low, fraction]);
        let power = self.step("exp", &[fraction]);
        let exponent = self.valu("v_cvt_i32_f32", &[whole]);
        self.step("ldexp", &[power, exponent.into()])
    }

    fn logarithm(&mut self, x: Source) -> Source {
        if self.flushes {
            return self.step("log", &[x]);
        }
        let is_tiny = self.is_below(x, f32::MIN_POSITIVE.into());
        let lifted = self.scaled_if(x, is_tiny, 32);
        let logarithm = self.step("log", &[lifted]);
        let lift = self.choose(is_tiny, float(32.0), ZERO);
        self.step("sub", &[logarithm, lift.into()])
    }

    /// The constant's two parts have one sign, so that an infinity stays one.
    fn times_constant(&mut self, x: Source, rounded: f32, exact: f64, is_rough: bool) -> Source {
        if is_rough {
            return self.step("mul", &[x, float(rounded).into()]);
        }
        let high = if f64::from(rounded) > exact { rounded.next_down() } else { rounded };
        let rest = self.step("mul", &[x, number(false, exact - f64::from(high))]);
        self.step("fma", &[x, float(high).into(), rest])
    }
}
