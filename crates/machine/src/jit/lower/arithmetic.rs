//! Translates the instructions that touch only registers.

use super::block::BlockLowering;
use crate::jit::build::{Flag, Value};
use crate::jit::graph::{CHUNK_LANES, Chunks, Id};
use crate::jit::op::{Binary, Integer, Op, Unary};
use crate::operand::{Predicate, Slot};
use crate::program::{Collective, Common, Instruction, Kind, LanewiseOperands, Meaning, Operation, Shuffle};
use crate::row::{LANES, mask_where};

/// Reads an instruction's first sources in some way, and then builds its result from them.
macro_rules! with {
    ($own:ident.$read:ident($sources:expr), |$builder:ident, $($source:ident),+| $result:expr) => {{
        let [$($source),+] = $own.$read($sources);
        let $builder = &mut $own.lowering.builder;
        $result
    }};
}

impl BlockLowering<'_, '_> {
    /// False if `translate` would refuse it whatever the forms of its operands.
    pub fn may_translate(&self, operation: &Operation) -> bool {
        match operation {
            Operation::Common(_) | Operation::Collective(Collective::ActiveMask(_)) => true,
            Operation::Lanewise(lanewise) => lanewise.meaning.is_some(),
            Operation::Collective(Collective::Shuffle(shuffle)) => self.constant(shuffle.control).is_some(),
            Operation::Word(word) => self.may_transfer(word),
            Operation::Transfer(other) => self.may_transfer(other),
            _ => false,
        }
    }

    /// None if the executor has to run it. No register has then been written.
    pub fn translate(&mut self, instruction: &Instruction) -> Option<()> {
        if !self.may_translate(&instruction.operation) {
            return None;
        }
        self.step.guard = instruction.guard.map(|guard| self.test(guard));
        match &instruction.operation {
            Operation::Common(common) => self.common(common),
            Operation::Lanewise(lanewise) => self.lanewise(lanewise.meaning?, &lanewise.operands),
            Operation::Collective(Collective::Shuffle(shuffle)) => self.shuffle(shuffle)?,
            Operation::Collective(Collective::ActiveMask(destination)) => {
                let mask = self.active_lanes();
                self.write(*destination, Value::uniform(mask, false));
            }
            Operation::Word(word) => self.transfer(word)?,
            Operation::Transfer(other) => self.transfer(other)?,
            _ => return None,
        }
        Some(())
    }

    /// Those that run the instruction at hand.
    pub fn active_lanes(&mut self) -> Id {
        let builder = &mut self.lowering.builder;
        let Some(guard) = self.step.guard else { return Id::MASK };
        let holds = builder.bits(guard);
        builder.graph.integer(Integer::And, false, Id::MASK, holds)
    }

    fn words<const N: usize>(&mut self, sources: &[Slot]) -> [Value; N] {
        std::array::from_fn(|index| self.word(sources[index]))
    }

    fn wides<const N: usize>(&mut self, sources: &[Slot]) -> [Value; N] {
        std::array::from_fn(|index| self.wide(sources[index]))
    }

    fn chunks<const N: usize>(&mut self, sources: &[Slot]) -> [Chunks; N] {
        std::array::from_fn(|index| self.lanes(sources[index]))
    }

    fn halves<const N: usize>(&mut self, sources: &[Slot]) -> [[Chunks; 2]; N] {
        self.wides(sources).map(|value| self.lowering.builder.halves(value))
    }

    /// As the executor's comparisons, it sets the opposite for a flipped predicate.
    fn set_outcome(&mut self, result: Predicate, holds: Flag) {
        let flag = self.lowering.builder.flipped(holds, result.flip);
        self.set(result, flag);
    }

    fn compare_floats(&mut self, op: Binary, result: Predicate, sources: &[Slot]) {
        let [a, b] = self.chunks(sources);
        let holds = Flag::Signs(self.lowering.builder.binary(op, a, b), false);
        self.set_outcome(result, holds);
    }

    fn compare_doubles(&mut self, op: Binary, result: Predicate, sources: &[Slot]) {
        let operands = self.halves(sources);
        let holds = Flag::Signs(self.lowering.builder.compare_doubles(op, operands), false);
        self.set_outcome(result, holds);
    }

    fn common(&mut self, common: &Common) {
        let Common { kind, shift, allows_any_nan, destination, ref sources, flags: [p, q, r] } = *common;
        let integer = match kind {
            Kind::Subtract | Kind::SubtractWide => Integer::Subtract,
            Kind::And | Kind::Both => Integer::And,
            Kind::Or | Kind::Either => Integer::Or,
            Kind::Xor | Kind::JustOne => Integer::Xor,
            Kind::ShiftLeft => Integer::ShiftLeft,
            Kind::ShiftRight => Integer::ShiftRight,
            Kind::ShiftRightSigned => Integer::ShiftRightSigned,
            Kind::Equal => Integer::Equal,
            Kind::Less => Integer::Less,
            Kind::LessSigned => Integer::LessSigned,
            _ => Integer::Add,
        };
        let value = match kind {
            Kind::Copy => self.word(sources[0]),
            Kind::CopyWide => self.wide(sources[0]),
            Kind::Add | Kind::Subtract => with!(self.words(sources), |build, a, b| build.sum(integer, a, b)),
            Kind::AddWide | Kind::SubtractWide => with!(self.wides(sources), |build, a, b| build.sum(integer, a, b)),
            Kind::Multiply => with!(self.words(sources), |build, a, b| build.multiply(a, b)),
            Kind::MultiplyAdd => with!(self.words(sources), |build, a, b, c| {
                let product = build.multiply(a, b);
                build.sum(Integer::Add, product, c)
            }),
            Kind::Min | Kind::Max => {
                with!(self.words(sources), |build, a, b| build.extreme(a, b, kind == Kind::Max, true))
            }
            Kind::And | Kind::Or | Kind::Xor => with!(self.words(sources), |build, a, b| build.bitwise(integer, a, b)),
            Kind::ShiftLeft | Kind::ShiftRight | Kind::ShiftRightSigned => {
                with!(self.words(sources), |build, a, b| build.shift(integer, a, b))
            }
            Kind::Scale | Kind::ScaleSigned => with!(self.words(sources), |build, a| {
                let wide = build.extend(a, kind == Kind::ScaleSigned);
                build.shift_by(Integer::ShiftLeft, wide, shift.into())
            }),
            Kind::ScaleWide => {
                with!(self.wides(sources), |build, a| build.shift_by(Integer::ShiftLeft, a, shift.into()))
            }
            Kind::Select => {
                let condition = self.test(p);
                with!(self.words(sources), |build, a, b| build.select(condition, a, b))
            }
            Kind::AddFloat | Kind::SubtractFloat | Kind::MultiplyFloat | Kind::MultiplyAddFloat => {
                let result = match kind {
                    Kind::AddFloat => with!(self.chunks(sources), |build, a, b| build.binary(Binary::AddFloat, a, b)),
                    Kind::SubtractFloat => {
                        with!(self.chunks(sources), |build, a, b| build.binary(Binary::SubtractFloat, a, b))
                    }
                    Kind::MultiplyFloat => {
                        with!(self.chunks(sources), |build, a, b| build.binary(Binary::MultiplyFloat, a, b))
                    }
                    _ => with!(self.chunks(sources), |build, a, b, c| build
                        .each(Op::MultiplyAdd { is_double: false }, [a, b, c])),
                };
                Value::Word(if allows_any_nan { result } else { self.lowering.builder.canonical(result) })
            }
            Kind::Equal | Kind::Less | Kind::LessSigned => {
                let holds = with!(self.words(sources), |build, a, b| build.compare(integer, a, b));
                return self.set_outcome(p, holds);
            }
            Kind::LessFloat => return self.compare_floats(Binary::LessFloat, p, sources),
            Kind::AtMostFloat => return self.compare_floats(Binary::AtMostFloat, p, sources),
            Kind::Both | Kind::Either | Kind::JustOne => {
                let [a, b] = [q, r].map(|source| self.test(source));
                let holds = self.lowering.builder.connect(integer, a, b);
                return self.set(p, holds);
            }
        };
        self.write(destination, value);
    }

    fn lanewise(&mut self, meaning: Meaning, operands: &LanewiseOperands) {
        let sources = &operands.sources::<4>();
        let LanewiseOperands { destination, flag, .. } = *operands;
        macro_rules! float {
            (|$builder:ident, $($source:ident),+| $result:expr) => {
                with!(self.chunks(sources), |$builder, $($source),+| {
                    let result = $result;
                    Value::Word($builder.canonical(result))
                })
            };
        }
        let value = match meaning {
            Meaning::Extend { is_signed } => with!(self.words(sources), |build, a| {
                let word = build.extend_field(a, sources[0].bits, is_signed);
                if destination.slot.bits > 32 { build.extend(word, is_signed) } else { word }
            }),
            Meaning::WithUpperWord(upper) => with!(self.words(sources), |build, a| {
                let lower = build.extend(a, false);
                let upper = build.literal(u64::from(upper) << 32, true);
                build.sum(Integer::Add, lower, upper)
            }),
            Meaning::Merge { shift } => with!(self.words(sources), |build, a, b| {
                let low = build.extend_field(a, shift, false);
                let high = build.shift_by(Integer::ShiftLeft, b, shift);
                build.bitwise(Integer::Or, low, high)
            }),
            Meaning::MultiplyWide => with!(self.wides(sources), |build, a, b| build.multiply(a, b)),
            Meaning::WholeProduct { is_signed } => {
                with!(self.words(sources), |build, a, b| build.multiply_wide(a, b, is_signed))
            }
            Meaning::HighProduct { is_signed } => {
                with!(self.words(sources), |build, a, b| build.multiply_high(a, b, is_signed))
            }
            Meaning::Extreme { is_max, is_signed } => {
                let [a, b] = [0, 1].map(|index| self.value(sources[index]));
                self.lowering.builder.extreme(a, b, is_max, is_signed)
            }
            Meaning::Absolute => with!(self.chunks(sources), |build, a| Value::Word(build.unary(Unary::Absolute, a))),
            Meaning::ShiftLeftWide => {
                let [a, amount] = [self.wide(sources[0]), self.word(sources[1])];
                self.lowering.builder.shift(Integer::ShiftLeft, a, amount)
            }
            Meaning::ShiftRight { is_signed, by } => {
                let op = if is_signed { Integer::ShiftRightSigned } else { Integer::ShiftRight };
                let a = self.narrowed(sources[0], is_signed);
                match by {
                    Some(amount) => self.lowering.builder.shift_by(op, a, amount),
                    None => {
                        let amount = self.word(sources[1]);
                        self.lowering.builder.shift(op, a, amount)
                    }
                }
            }
            Meaning::Funnel { is_left, wraps } => with!(self.words(sources), |build, low, high, amount| {
                let [last, width] = [31, 32].map(|bits| build.literal(bits, false));
                let amount = if wraps {
                    build.bitwise(Integer::And, amount, last)
                } else {
                    build.extreme(amount, width, false, false)
                };
                let rest = build.sum(Integer::Subtract, width, amount);
                let low = build.shift(Integer::ShiftRight, low, if is_left { rest } else { amount });
                let high = build.shift(Integer::ShiftLeft, high, if is_left { amount } else { rest });
                build.bitwise(Integer::Or, low, high)
            }),
            Meaning::PickBytes(selector) => {
                with!(self.chunks(sources), |build, a, b| build.pick_bytes([a, b], selector))
            }
            Meaning::ExtractUnsigned => with!(self.words(sources), |build, a, start, length| {
                let [start, length] = [start, length].map(|amount| build.extend_field(amount, 8, false));
                let ones = build.literal(u64::MAX, false);
                let above = build.shift(Integer::ShiftLeft, ones, length);
                let field = build.bitwise(Integer::Xor, above, ones);
                let shifted = build.shift(Integer::ShiftRight, a, start);
                build.bitwise(Integer::And, shifted, field)
            }),
            Meaning::Equal | Meaning::Less { .. } => {
                let is_signed = meaning == Meaning::Less { is_signed: true };
                let less = if is_signed { Integer::LessSigned } else { Integer::Less };
                let [a, b] = [0, 1].map(|index| self.narrowed(sources[index], is_signed));
                let holds =
                    self.lowering.builder.compare(if meaning == Meaning::Equal { Integer::Equal } else { less }, a, b);
                return self.set_outcome(flag, holds);
            }
            Meaning::Double(op) => {
                let sources = sources.map(|source| if source == Slot::UNUSED { sources[0] } else { source });
                let operands = self.halves(&sources);
                Value::Wide(self.lowering.builder.double(op, operands))
            }
            Meaning::EqualDouble => return self.compare_doubles(Binary::EqualDouble, flag, sources),
            Meaning::LessDouble => return self.compare_doubles(Binary::LessDouble, flag, sources),
            Meaning::AtMostDouble => return self.compare_doubles(Binary::AtMostDouble, flag, sources),
            Meaning::EqualFloat => return self.compare_floats(Binary::EqualFloat, flag, sources),
            Meaning::DivideFloat => float!(|build, a, b| build.binary(Binary::DivideFloat, a, b)),
            Meaning::SquareRoot => float!(|build, a| build.unary(Unary::SquareRoot, a)),
            Meaning::Saturate => with!(self.chunks(sources), |build, a| Value::Word(build.saturated(a))),
            Meaning::NegateFloat => float!(|build, a| build.negated(a)),
            Meaning::AbsoluteFloat => float!(|build, a| build.magnitude(a)),
            Meaning::ExtremeFloat { is_max } => float!(|build, a, b| build.float_extreme(a, b, is_max)),
            Meaning::ToWhole(rounding) => float!(|build, a| build.whole(a, rounding)),
            Meaning::ToFloat { is_signed: true } => {
                with!(self.chunks(sources), |build, a| Value::Word(build.unary(Unary::ToFloat, a)))
            }
            Meaning::ToFloat { is_signed: false } => {
                with!(self.chunks(sources), |build, a| Value::Word(build.unsigned_to_float(a)))
            }
            Meaning::ToSigned(rounding) => with!(self.chunks(sources), |build, a| {
                let whole = build.whole(a, rounding);
                Value::Word(build.float_to_signed(whole))
            }),
        };
        self.write(destination, value);
    }

    /// At the slot's own width, or as a word that is extended from that.
    fn narrowed(&mut self, slot: Slot, is_signed: bool) -> Value {
        let value = self.value(slot);
        if slot.bits < 32 { self.lowering.builder.extend_field(value, slot.bits, is_signed) } else { value }
    }

    /// Only if it is known which lane each one reads.
    fn shuffle(&mut self, shuffle: &Shuffle) -> Option<()> {
        let control = self.constant(shuffle.control)?;
        let Value::Affine(operand) = self.word(shuffle.operand) else { return None };
        let (scalar, operands) = self.lowering.builder.parts(operand);
        self.lowering.builder.graph.literal_of(scalar)?;
        let sources: [_; LANES] = std::array::from_fn(|lane| shuffle.mode.source(lane, operands[lane] as u32, control));
        let values = self.lanes(shuffle.values);
        let builder = &mut self.lowering.builder;
        let shuffled = std::array::from_fn(|chunk| {
            let from: [usize; CHUNK_LANES] =
                std::array::from_fn(|at| chunk * CHUNK_LANES + at).map(|lane| sources[lane].unwrap_or(lane));
            let places = builder.constant_chunk(chunk, from.map(|lane| (lane % CHUNK_LANES) as u32));
            let mut result = None;
            for (source, words) in values.into_iter().enumerate() {
                let lanes =
                    (0..CHUNK_LANES).fold(0, |bits, at| bits | u8::from(from[at] / CHUNK_LANES == source) << at);
                if lanes != 0 {
                    let part = builder.graph.in_chunk(chunk, Op::Binary(Binary::Permute), &[places, words]);
                    let mix = |rest| builder.graph.in_chunk(chunk, Op::Binary(Binary::Mix(lanes)), &[rest, part]);
                    result = Some(result.map_or(part, mix));
                }
            }
            result.expect("every lane reads some chunk")
        });
        let is_in_range = Flag::Bits(builder.graph.literal(mask_where(|lane| sources[lane].is_some()).into()));
        self.write(shuffle.destination, Value::Word(shuffled));
        self.set(shuffle.is_in_range, is_in_range);
        Some(())
    }
}
