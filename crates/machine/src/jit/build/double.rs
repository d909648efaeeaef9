//! Floats of 64 bits. A register has their halves in two rows, so they are interleaved for the host's instructions.
//!
//! Those give the first of their operands that is a NaN, made quiet, as a GPU does. Only the order may differ.

use super::Builder;
use crate::jit::graph::Chunks;
use crate::jit::op::{Binary, Op, Unary};
use crate::program::Double;

/// Each has half the lanes of every chunk.
type Doubles = [Chunks; 2];

impl Builder {
    fn interleaved(&mut self, [low, high]: [Chunks; 2]) -> Doubles {
        let sources = |row: Chunks, op| {
            let nodes = row.map(|id| *self.graph.node(id));
            let are_picked = nodes.iter().all(|node| node.op == Op::Binary(op));
            are_picked.then(|| [0, 1].map(|index| nodes.map(|node| node.operands()[index])))
        };
        match (sources(low, Binary::EVEN_WORDS), sources(high, Binary::ODD_WORDS)) {
            (Some(doubles), Some(same)) if doubles == same => doubles,
            _ => [Binary::InterleaveLow, Binary::InterleaveHigh].map(|op| self.binary(op, low, high)),
        }
    }

    /// `op` is one of the comparisons of doubles.
    pub fn compare_doubles(&mut self, op: Binary, operands: [[Chunks; 2]; 2]) -> Chunks {
        let [a, b] = operands.map(|halves| self.interleaved(halves));
        let [first, second] = [0, 1].map(|part| self.binary(op, a[part], b[part]));
        self.binary(Binary::EVEN_WORDS, first, second)
    }

    /// It ignores the operands that the operation does not have.
    pub fn double(&mut self, op: Double, operands: [[Chunks; 2]; 3]) -> [Chunks; 2] {
        let operands = operands.map(|halves| self.interleaved(halves));
        let [first, second] = [0, 1].map(|part| self.on_doubles(op, operands.map(|operand| operand[part])));
        [Binary::EVEN_WORDS, Binary::ODD_WORDS].map(|words| self.binary(words, first, second))
    }

    fn on_doubles(&mut self, op: Double, [a, b, c]: [Chunks; 3]) -> Chunks {
        let (result, overriding): (_, &[Chunks]) = match op {
            Double::Add => (self.binary(Binary::AddDouble, b, a), &[]),
            Double::Subtract => (self.binary(Binary::SubtractDouble, a, b), &[b]),
            Double::Multiply => (self.binary(Binary::MultiplyDouble, b, a), &[]),
            Double::Divide => (self.binary(Binary::DivideDouble, a, b), &[]),
            Double::MultiplyAdd => (self.each(Op::MultiplyAdd { is_double: true }, [a, b, c]), &[c, b]),
            Double::SquareRoot => (self.unary(Unary::SquareRootDouble, a), &[]),
            Double::Negate | Double::Absolute => {
                let sign = self.constant(|word| (word as u32) << 31);
                (self.binary(if op == Double::Negate { Binary::Xor } else { Binary::AndNot }, sign, a), &[a])
            }
        };
        overriding.iter().fold(result, |result, &operand| {
            let is_nan = self.binary(Binary::UnorderedDouble, operand, operand);
            let quiet = self.constant(|word| (word as u32 & 1) << 19);
            let quiet = self.binary(Binary::Or, operand, quiet);
            self.blend(is_nan, quiet, result)
        })
    }
}
