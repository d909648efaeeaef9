//! Moving bits between registers: changes of width, and bit casts.

use smallvec::SmallVec;
use warpsmith_ir::{Type, Value, mask, signed};

use super::Selector;
use crate::parts::{self, Class, Operand, Operands};
use crate::text::Vector;

impl Selector<'_> {
    /// The operand in a register of another class, truncated or with zeros above.
    pub(super) fn converted(&mut self, operand: Operand, to: Class) -> Operand {
        let from = operand.class();
        if from == to {
            return operand;
        }
        if let Operand::Immediate(_, bits) = operand {
            return Operand::immediate(to, bits);
        }
        let result = self.fresh(to);
        match (from, to) {
            (Class::Pred, _) => self.emit(("selp", to.suffix()), (result, 1u32, 0u32, operand)),
            (_, Class::Pred) => {
                let lowest = self.combined("and", operand, 1);
                self.emit(("setp.ne", from.suffix()), (result, lowest, 0u32));
            }
            _ => self.emit(("cvt.u", to.bits(), ".u", from.bits()), (result, operand)),
        }
        result
    }

    /// A bitwise operation or a left shift, with a constant.
    fn combined(&mut self, opcode: &str, operand: Operand, constant: u64) -> Operand {
        let class = operand.class();
        let result = self.fresh(operand.class());
        self.emit((opcode, class.suffix()), (result, operand, Operand::immediate(class, constant)));
        result
    }

    /// The low `bits` bits of the operand, extended to fill a register of class `to`.
    pub(super) fn extended(&mut self, operand: Operand, bits: u32, to: Class, is_signed: bool) -> Operand {
        let from = operand.class();
        let sign = if is_signed { ".s" } else { ".u" };
        match operand {
            _ if bits >= to.bits() => self.converted(operand, to),
            Operand::Immediate(_, value) => {
                Operand::immediate(to, if is_signed { signed(value, bits) as u64 } else { value & mask(bits) })
            }
            _ if from == Class::Pred => {
                let result = self.fresh(to);
                self.emit(("selp", to.suffix()), (result, if is_signed { -1i64 } else { 1 }, 0u32, operand));
                result
            }
            _ if matches!(bits, 8 | 16 | 32) => {
                let result = self.fresh(to);
                self.emit(("cvt", sign, to.bits(), sign, bits), (result, operand));
                result
            }
            _ if is_signed => {
                let wide = self.converted(operand, to);
                let spare = to.bits() - bits;
                let raised = self.combined("shl", wide, spare.into());
                let result = self.fresh(to);
                self.emit(("shr.s", to.bits()), (result, raised, spare));
                result
            }
            _ => {
                let wide = self.converted(operand, to);
                self.combined("and", wide, mask(bits))
            }
        }
    }

    /// The bits from `start` up, at the bottom of a register of class `to`.
    pub(super) fn shifted_down(&mut self, operand: Operand, start: u32, to: Class) -> Operand {
        let shifted = match operand {
            Operand::Immediate(class, bits) => Operand::Immediate(class, bits >> start),
            _ if start == 0 => operand,
            _ => {
                let shifted = self.fresh(operand.class());
                self.emit(("shr.u", operand.class().bits()), (shifted, operand, start));
                shifted
            }
        };
        self.converted(shifted, to)
    }

    /// Regroups a string of bits. Each operand comes with the number of its bits that count, and each result is asked
    /// for by that number and its class. Bits past the end of the string are zero.
    pub(super) fn repack(&mut self, from: &[(Operand, u32)], to: &[(Class, u32)]) -> Operands {
        let fills = |class: Class, bits: u32| class.bits() == bits && bits >= 16;
        let mut results = Operands::new();
        let mut source = 0;
        let mut used = 0;
        while let Some(&(class, bits)) = to.get(results.len()) {
            let Some(&(operand, width)) = from.get(source) else {
                results.push(Operand::Immediate(class, 0));
                continue;
            };
            let is_plain = used == 0 && fills(operand.class(), width) && fills(class, bits) && width != bits;
            let sources = from.get(source..source + (bits / width) as usize);
            let targets = to[results.len()..].get(..(width / bits) as usize);
            if let Some(pieces) = sources.filter(|pieces| {
                is_plain
                    && bits > width
                    && pieces.iter().all(|piece| (piece.0.class(), piece.1) == (operand.class(), width))
            }) {
                results.push(self.joined(&pieces.iter().map(|piece| piece.0).collect::<Operands>(), class));
                source += pieces.len();
            } else if let Some(pieces) =
                targets.filter(|pieces| is_plain && bits < width && pieces.iter().all(|&piece| piece == (class, bits)))
            {
                results.extend(self.split(operand, class, pieces.len() as u32));
                source += 1;
            } else {
                results.push(self.gathered(from, (&mut source, &mut used), class, bits));
            }
        }
        results
    }

    /// Two or four whole registers as one.
    pub(super) fn joined(&mut self, pieces: &[Operand], to: Class) -> Operand {
        let constant = pieces.iter().rev().try_fold(0, |word: u64, piece| match piece {
            Operand::Immediate(class, bits) if to != Class::B128 => Some(word << class.bits() | bits),
            _ => None,
        });
        constant.map(|bits| Operand::Immediate(to, bits)).unwrap_or_else(|| {
            let (pieces, result): (Operands, _) =
                (pieces.iter().map(|&piece| self.in_register(piece)).collect(), self.fresh(to));
            self.emit(("mov", to.suffix()), (result, Vector(&pieces)));
            result
        })
    }

    /// One register as two or four.
    pub(super) fn split(&mut self, operand: Operand, class: Class, count: u32) -> Operands {
        if let Operand::Immediate(_, bits) = operand {
            return (0..count).map(|piece| Operand::immediate(class, bits >> (piece * class.bits()))).collect();
        }
        let pieces: Operands = (0..count).map(|_| self.fresh(class)).collect();
        self.emit(("mov", operand.class().suffix()), (Vector(&pieces), operand));
        pieces
    }

    /// The next `bits` bits of `from`, by shifting and merging. The cursor is an operand and the bits of it used up.
    fn gathered(
        &mut self,
        from: &[(Operand, u32)],
        (source, used): (&mut usize, &mut u32),
        class: Class,
        bits: u32,
    ) -> Operand {
        let mut merged = None;
        let mut constant = 0;
        let mut filled = 0;
        while let Some(&(operand, width)) = from.get(*source).filter(|_| filled < bits) {
            let length = (width - *used).min(bits - filled);
            let piece = match (*used, filled + length == bits) {
                (0, false) => self.extended(operand, length, class, false),
                (_, is_topmost) => {
                    let piece = self.shifted_down(operand, *used, class);
                    if is_topmost { piece } else { self.extended(piece, length, class, false) }
                }
            };
            match piece {
                Operand::Immediate(_, value) => constant |= (value & mask(length)) << filled,
                _ => {
                    let placed = if filled == 0 { piece } else { self.combined("shl", piece, filled.into()) };
                    merged = Some(merged.map_or(placed, |so_far| {
                        let both = self.fresh(class);
                        self.emit(("or", class.suffix()), (both, so_far, placed));
                        both
                    }));
                }
            }
            (filled, *used) = (filled + length, (*used + length) % width);
            *source += usize::from(*used == 0);
        }
        match merged {
            Some(merged) if constant != 0 => self.combined("or", merged, constant),
            merged => merged.unwrap_or(Operand::Immediate(class, constant)),
        }
    }

    /// The registers that a scalar or a vector wants, as [`Selector::repack`] takes them.
    pub(super) fn layout(&self, ty: Type) -> SmallVec<[(Class, u32); 8]> {
        parts::classes(&self.context.types, ty).into_iter().zip(parts::leaf_widths(ty)).collect()
    }

    pub(super) fn with_widths(&self, operands: &[Operand], ty: Type) -> SmallVec<[(Operand, u32); 4]> {
        operands.iter().copied().zip(parts::leaf_widths(ty)).collect()
    }

    pub(super) fn bitcast(&mut self, value: Value, source: Value) {
        let from = self.function.ty(source);
        let to = self.function.ty(value);
        let mut operands = self.parts(source);
        if !from.is_scalar() || !to.is_scalar() {
            operands = self.repack(&self.with_widths(&operands, from), &self.layout(to));
        }
        self.define(value, &operands);
    }
}
