//! Products of matrices, and conversions with a scale.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Generation, Modifier};
use warpsmith_base::float::Format;

use super::operands::Lowering;
use crate::arithmetic::element::Element;
use crate::program::Op;
use crate::program::matrix::{Factor, Layout, Packed, Product, Repack};
use crate::program::vector::Place;

/// What a name such as `v_mfma_f32_32x32x4_2b_f16` says, or its older form `v_mfma_f32_32x32x4f16`.
struct Shape<'a> {
    family: &'a str,
    result: &'a str,
    size: usize,
    depth: usize,
    factors: [&'a str; 2],
}

impl Shape<'_> {
    fn of(name: &str) -> Option<Shape<'_>> {
        let mut words =
            name.split('_').skip(1).filter(|word| *word != "scale" && *word != "1k" && !word.ends_with('b'));
        let (family, result) = (words.next()?, words.next()?);
        let mut dimensions = words.next()?.splitn(3, 'x');
        let size = dimensions.next()?.parse().ok()?;
        let last = dimensions.nth(1)?;
        let (depth, attached) = last.split_at(last.find(|it: char| !it.is_ascii_digit()).unwrap_or(last.len()));
        let first = Some(attached).filter(|it| !it.is_empty()).or_else(|| words.next())?;
        Some(Shape {
            family,
            result,
            size,
            depth: depth.parse().ok()?,
            factors: [first, words.next().unwrap_or(first)],
        })
    }
}

impl Lowering<'_> {
    pub fn product(&self) -> Option<Op> {
        let shape = Shape::of(self.name)?;
        let lanes = self.entry.lanes();
        let is_sparse = shape.family.starts_with('s');
        let layout = match self.generation() {
            Generation::Gfx9 => Layout::Mfma,
            Generation::Gfx11 => Layout::Replicated,
            _ => Layout::Wmma,
        };
        let element = Element::named(shape.result, self.variant(), true)?;
        let mut result = Packed::new(Place::Row(self.row(0)?), element);
        let blocks = match layout {
            Layout::Mfma => usize::from(self.words(0)) * 32 / element.bits() * lanes / (shape.size * shape.size),
            Layout::Replicated => lanes / 16,
            Layout::Wmma => 1,
        };
        if layout == Layout::Replicated && element.bits() == 16 {
            result.stride = 32;
            result.start = 16 * usize::from(self.bit(Modifier::OpSel, 2));
        }
        let mut addend = if is_sparse { result } else { Packed { place: self.place(3)?, repeats: true, ..result } };
        let mut factors = [self.factor(&shape, 0, blocks)?, self.factor(&shape, 1, blocks)?];
        if layout != Layout::Mfma && !matches!(element, Element::Integer { .. }) {
            for (index, factor) in factors.iter_mut().enumerate() {
                factor.packed.negates = [Modifier::NegLo, Modifier::NegHi].map(|modifier| self.bit(modifier, index));
            }
            addend.negates = [self.bit(Modifier::NegLo, 2); 2];
            addend.takes_magnitude = self.bit(Modifier::NegHi, 2);
        } else if element == Element::Float(Format::F64) {
            let negations = self.modifier(Modifier::Neg) | self.modifier(Modifier::Blgp);
            let [a, b] = &mut factors;
            for (index, packed) in [&mut a.packed, &mut b.packed, &mut addend].into_iter().enumerate() {
                packed.negates = [negations >> index & 1 != 0; 2];
            }
        } else if layout == Layout::Mfma && !is_sparse && shape.factors[0] != "f8f6f4" {
            self.broadcast(&mut factors);
        }
        let sparsity = match is_sparse {
            true => {
                let bits = 2 * factors[0].items;
                let set = if self.has(Modifier::Cbsz) {
                    0
                } else {
                    self.modifier(Modifier::Abid) | self.modifier(Modifier::IndexKey)
                };
                Some((self.row(3)?, set as usize * bits % 32))
            }
            false => None,
        };
        let Shape { size, depth, .. } = shape;
        let saturates = self.has(Modifier::Clamp) && matches!(element, Element::Integer { .. });
        Some(Op::Product(Box::new(Product {
            layout,
            size,
            depth,
            blocks,
            factors,
            addend,
            result,
            sparsity,
            saturates,
        })))
    }

    /// A, or with `index` 1, B.
    fn factor(&self, shape: &Shape<'_>, index: usize, blocks: usize) -> Option<Factor> {
        let name = match shape.factors[index] {
            "f8f6f4" => *["fp8", "bf8", "fp6", "bf6", "fp4"]
                .get(self.modifier([Modifier::Cbsz, Modifier::Blgp][index]) as usize)?,
            name => name,
        };
        let element = Element::named(name, self.variant(), self.variant().are_signed[index])?;
        let lanes = self.entry.lanes();
        // With 4 bits and a depth of 16, half the lanes of a wave of 64 hold everything.
        let dense_items = (shape.size * shape.depth * blocks / lanes).max(if element.bits() == 4 { 8 } else { 1 });
        let is_compressed = index == 0 && shape.family.starts_with('s');
        let items = if is_compressed { dense_items / 2 } else { dense_items };
        // On gfx950, an operand of eight registers is two of four.
        let is_double = self.generation() == Generation::Gfx9 && items * element.bits() == 256;
        let scale = match self.name.contains("_scale_") {
            // A constant is a float, of which the exponent counts.
            true if self.row(4 + index).is_none() && self.immediate(4 + index).is_none() => {
                Some((self.place(4 + index)?, 23))
            }
            true => {
                let byte =
                    u32::from(self.bit(Modifier::OpSel, index)) + 2 * u32::from(self.bit(Modifier::OpSelHi, index));
                Some((self.place(4 + index)?, 8 * byte))
            }
            false => None,
        };
        let packed = Packed::new(self.place(1 + index)?, element);
        Some(Factor {
            packed,
            items,
            run: if is_double { items / 2 } else { items },
            rotation: 0,
            period: lanes,
            first: 0,
            scale,
        })
    }

    fn broadcast(&self, [a, b]: &mut [Factor; 2]) {
        a.period = (64 >> self.modifier(Modifier::Cbsz)).max(1);
        a.first = a.period * self.modifier(Modifier::Abid) as usize % 64;
        match self.modifier(Modifier::Blgp) as usize {
            0 => {}
            pattern @ (1 | 2) => (b.period, b.first) = (32, 32 * (pattern - 1)),
            3 => b.rotation = 16,
            pattern => (b.period, b.first) = (16, 16 * (pattern - 4)),
        }
    }

    /// `v_cvt_scalef32_[sr_][pk_|pk32_|2xpk16_]TO_FROM`.
    pub fn repack(&self) -> Option<Op> {
        let words: Vec<&str> = self.name.strip_prefix("v_cvt_scalef32_")?.split('_').collect();
        let [manner @ .., to, from] = &words[..] else { return None };
        let element = |name| Element::named(name, self.variant(), false);
        let (to, from) = (element(to)?, element(from)?);
        let count = match manner.last() {
            Some(&"pk") => 2,
            Some(&("pk32" | "2xpk16")) => 32,
            _ => 1,
        };
        let is_stochastic = manner.first() == Some(&"sr");
        let last = self.effects.operands.len() - 1;
        let op_sel = self.modifier(Modifier::OpSel) as usize;
        // Less than a word is read from the part that the first elements of `op_sel` name, or written to that of the last.
        let start = |element: Element, choice: usize| match count * element.bits() {
            8 => 8 * (choice & 3),
            16 if element.bits() == 8 && choice & 1 != 0 => 16,
            _ => 0,
        };
        let source = |index: usize| {
            let operand = &self.instruction.operands[index];
            let start = if from.bits() == 16 && count == 1 { 16 * (op_sel & 1) } else { start(from, op_sel) };
            Some(Packed {
                start,
                takes_magnitude: operand.abs,
                negates: [operand.neg; 2],
                ..Packed::new(self.place(index)?, from)
            })
        };
        let sources: SmallVec<[Packed; 2]> =
            (1..last - usize::from(is_stochastic)).map(source).collect::<Option<_>>()?;
        let start = match count * to.bits() {
            8 => start(to, op_sel >> 2),
            16 => 16 * (op_sel >> last & 1),
            _ => 0,
        };
        let result = Packed { start, ..Packed::new(Place::Row(self.row(0)?), to) };
        let random = if is_stochastic { Some(self.place(last - 1)?) } else { None };
        Some(Op::Repack(Box::new(Repack { sources, result, count, scale: self.place(last)?, random })))
    }
}
