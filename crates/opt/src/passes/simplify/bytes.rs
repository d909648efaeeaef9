//! Shifts and masks that only reorder the bytes of a word.

use warpsmith_ir::{Build, Op, Type, Value};

use super::Simplifier;

const MAX_BYTE_DEPTH: u32 = 6;

/// Which byte of which value each byte of a word is, unless it is zero.
type Bytes = [Option<(Value, u8)>; 4];

fn join_bytes(a: Bytes, b: Bytes) -> Option<Bytes> {
    (0..4).all(|at| a[at].is_none() || b[at].is_none()).then(|| std::array::from_fn(|at| a[at].or(b[at])))
}

impl Simplifier<'_> {
    /// A word that is put together from its own bytes, in reverse.
    pub(super) fn swapped_bytes(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let has_parts = [a, b].iter().any(|&side| self.function.op(side) == Op::Or);
        let [left, right] = (op == Op::Or && has_parts && self.ty(a) == Type::I32).then_some([a, b])?;
        let bytes = join_bytes(self.bytes_of(left, MAX_BYTE_DEPTH)?, self.bytes_of(right, MAX_BYTE_DEPTH)?)?;
        let (word, _) = bytes[0]?;
        (bytes == [3, 2, 1, 0].map(|byte| Some((word, byte)))).then(|| self.unary(Op::Bswap, word))
    }

    fn bytes_of(&self, value: Value, depth: u32) -> Option<Bytes> {
        let args = self.function.args(value);
        let inner = |position: usize| self.bytes_of(args[position], depth - 1);
        match (self.function.op(value), args.get(1).and_then(|&arg| self.function.bits(arg))) {
            _ if depth == 0 => None,
            (Op::Or, None) => join_bytes(inner(0)?, inner(1)?),
            (Op::And, Some(bits)) if bits.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
                let bytes = inner(0)?;
                Some(std::array::from_fn(|at| bytes[at].filter(|_| bits >> (8 * at) & 1 != 0)))
            }
            (op @ (Op::Shl | Op::Lshr), Some(by @ (8 | 16 | 24))) => {
                let step = if op == Op::Shl { -(by as isize) / 8 } else { by as isize / 8 };
                let bytes = inner(0)?;
                Some(std::array::from_fn(|at| *bytes.get(at.wrapping_add_signed(step))?))
            }
            _ => Some([0, 1, 2, 3].map(|byte| Some((value, byte)))),
        }
    }
}
