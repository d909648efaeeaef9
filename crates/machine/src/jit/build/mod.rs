//! Builds the graph of a step from operations on whole warps. It keeps a value affine for as long as it can.

mod double;
mod flag;
mod float;
mod integer;

pub use flag::Flag;
use rustc_hash::FxHashMap;

use super::form::{Offsets, Pattern, Patterns, Presets};
use super::graph::{CHUNK_BYTES, CHUNK_LANES, Chunks, Graph, Id};
use super::op::{Binary, Fetch, Integer, Op, Unary};
use super::plan::Constant;
use crate::row::LANES;

/// In each lane, the scalar plus that lane's part of the pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Affine {
    pub scalar: Id,
    pub pattern: Pattern,
    pub is_wide: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Affine(Affine),
    Word(Chunks),
    /// The lower words, and the upper.
    Wide([Chunks; 2]),
}

impl Value {
    pub fn uniform(scalar: Id, is_wide: bool) -> Value {
        Value::Affine(Affine { scalar, pattern: Pattern::UNIFORM, is_wide })
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Value::Wide(_) | Value::Affine(Affine { is_wide: true, .. }))
    }

    /// If it is uniform.
    pub fn scalar(self) -> Option<Id> {
        if let Value::Affine(Affine { scalar, pattern: Pattern::UNIFORM, .. }) = self { Some(scalar) } else { None }
    }
}

/// It lasts for a whole translation, and is given a new graph for each step.
#[derive(Default)]
pub struct Builder {
    pub graph: Graph,
    pub patterns: Patterns,
    pub constants: Vec<Constant>,
    /// The presets whose values have gone into patterns.
    pub assumed: Presets,
    constant_offsets: FxHashMap<Constant, i32>,
    row_offsets: FxHashMap<[u32; LANES], i32>,
}

impl Builder {
    pub fn literal(&mut self, value: u64, is_wide: bool) -> Value {
        Value::uniform(self.graph.literal(value), is_wide)
    }

    pub fn literal_of(&self, value: Value) -> Option<u64> {
        self.graph.literal_of(value.scalar()?)
    }

    /// The value that a uniform one has in this launch. The translation then serves only launches that agree.
    fn assume(&mut self, value: Value) -> Option<u64> {
        let known = self.graph.facts(value.scalar()?).known?;
        self.assumed |= known.presets;
        Some(known.value)
    }

    pub fn affine(&mut self, scalar: Id, offsets: &Offsets, is_wide: bool) -> Affine {
        let scalar = self.graph.with_literal(Integer::Add, is_wide, scalar, offsets[0]);
        Affine { scalar, pattern: self.patterns.of(offsets, is_wide), is_wide }
    }

    /// The reverse of `affine`, with as much in the offsets as can be.
    pub fn parts(&mut self, value: Affine) -> (Id, Offsets) {
        let (scalar, constant) = self.graph.split(value.scalar, value.is_wide);
        (scalar, self.patterns[value.pattern].map(|offset| offset.wrapping_add(constant)))
    }

    /// Its offset among the constants.
    pub fn constant_row(&mut self, words: [u32; LANES]) -> i32 {
        *self.row_offsets.entry(words).or_insert_with(|| {
            self.constants.extend(words.as_chunks().0);
            CHUNK_BYTES * self.constants.len() as i32 - size_of_val(&words) as i32
        })
    }

    pub fn constant_chunk(&mut self, chunk: usize, words: Constant) -> Id {
        let offset = *self.constant_offsets.entry(words).or_insert_with(|| {
            self.constants.push(words);
            CHUNK_BYTES * (self.constants.len() as i32 - 1)
        });
        self.graph.in_chunk(chunk, Op::LoadChunk { offset, fetch: Fetch::Whole }, &[Id::CONSTANTS])
    }

    pub fn constant(&mut self, word: impl Fn(usize) -> u32) -> Chunks {
        std::array::from_fn(|chunk| {
            self.constant_chunk(chunk, std::array::from_fn(|at| word(chunk * CHUNK_LANES + at)))
        })
    }

    pub fn repeated(&mut self, word: u32) -> Chunks {
        [self.constant_chunk(0, [word; CHUNK_LANES]); _]
    }

    pub fn load_row(&mut self, address: Id, offset: i32) -> Chunks {
        std::array::from_fn(|chunk| {
            let offset = offset + CHUNK_BYTES * chunk as i32;
            self.graph.in_chunk(chunk, Op::LoadChunk { offset, fetch: Fetch::Whole }, &[address])
        })
    }

    pub fn each<const N: usize>(&mut self, op: Op, operands: [Chunks; N]) -> Chunks {
        std::array::from_fn(|chunk| self.graph.in_chunk(chunk, op, &operands.map(|operand| operand[chunk])))
    }

    pub fn unary(&mut self, op: Unary, a: Chunks) -> Chunks {
        self.each(Op::Unary(op), [a])
    }

    pub fn binary(&mut self, op: Binary, a: Chunks, b: Chunks) -> Chunks {
        self.each(Op::Binary(op), [a, b])
    }

    pub fn with_word(&mut self, op: Binary, a: Chunks, b: u32) -> Chunks {
        let b = self.repeated(b);
        self.binary(op, a, b)
    }

    /// Takes `a` where the sign is set.
    pub fn blend(&mut self, signs: Chunks, a: Chunks, b: Chunks) -> Chunks {
        if a == b { a } else { self.each(Op::Blend, [signs, a, b]) }
    }

    pub fn splat(&mut self, scalar: Id) -> Chunks {
        let node = *self.graph.node(scalar);
        let id = match (node.op, node.operands()) {
            (Op::Literal(value), _) => return self.repeated(value as u32),
            // Reading again is faster than moving between registers, but another thread may change global memory.
            (Op::Load { offset, bytes: 4 | 8 }, &[address]) if address.index() < Id::GIVEN => {
                self.graph.in_chunk(0, Op::LoadChunk { offset, fetch: Fetch::Repeated(4) }, &[address])
            }
            _ => self.graph.in_chunk(0, Op::Splat, &[scalar]),
        };
        [id; _]
    }

    /// The lower word of each lane.
    pub fn lanes(&mut self, value: Value) -> Chunks {
        match value {
            Value::Word(words) | Value::Wide([words, _]) => words,
            Value::Affine(Affine { scalar, pattern: Pattern::UNIFORM, .. }) => self.splat(scalar),
            Value::Affine(affine) => {
                let (scalar, offsets) = self.parts(affine);
                let offsets = self.constant(|lane| offsets[lane] as u32);
                if self.graph.literal_of(scalar).is_some() {
                    return offsets;
                }
                let scalar = self.splat(scalar);
                self.binary(Binary::Add, scalar, offsets)
            }
        }
    }

    /// Both words of each lane. The upper one of a word is zero.
    pub fn halves(&mut self, value: Value) -> [Chunks; 2] {
        let Affine { scalar, pattern, .. } = match value {
            Value::Wide(halves) => return halves,
            Value::Affine(affine) if affine.is_wide => affine,
            word => return [self.lanes(word), self.repeated(0)],
        };
        let high = self.graph.with_literal(Integer::ShiftRight, true, scalar, 32);
        let scalar = [self.splat(scalar), self.splat(high)];
        if pattern == Pattern::UNIFORM {
            return scalar;
        }
        let offsets = self.patterns[pattern];
        let offsets = [0, 32].map(|shift| self.constant(|lane| (offsets[lane] >> shift) as u32));
        self.add_halves(scalar, offsets)
    }

    pub fn low(&mut self, value: Value) -> Value {
        match value {
            Value::Affine(Affine { scalar, pattern, is_wide: true }) => {
                let offsets = self.patterns[pattern];
                Value::Affine(Affine { scalar, pattern: self.patterns.of(&offsets, false), is_wide: false })
            }
            Value::Wide([low, _]) => Value::Word(low),
            narrow => narrow,
        }
    }

    pub fn high(&mut self, value: Value) -> Value {
        match value.scalar() {
            Some(scalar) => Value::uniform(self.graph.with_literal(Integer::ShiftRight, true, scalar, 32), false),
            None => Value::Word(self.halves(value)[1]),
        }
    }

    /// A wide value of two words.
    pub fn join(&mut self, low: Value, high: Value) -> Value {
        let (Some(low), Some(high)) = (low.scalar(), high.scalar()) else {
            return Value::Wide([self.lanes(low), self.lanes(high)]);
        };
        let lower = self.graph.extend(low, false);
        let upper = self.graph.with_literal(Integer::ShiftLeft, true, high, 32);
        let whole = self.graph.integer(Integer::Or, true, lower, upper);
        let [low, high] = [low, high].map(|half| *self.graph.node(half));
        let whole = match (low.op, high.op) {
            (Op::Load { offset, bytes: 4 }, Op::Load { offset: next, bytes: 4 })
                if next == offset + 4 && low.operands() == [Id::WORKSPACE] && high.operands() == [Id::WORKSPACE] =>
            {
                let both = self.graph.load(Id::WORKSPACE, offset, 8);
                self.graph.with_facts(both, self.graph.facts(whole))
            }
            _ => whole,
        };
        Value::uniform(whole, true)
    }
}
