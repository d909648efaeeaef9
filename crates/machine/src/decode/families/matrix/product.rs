//! Chooses the arithmetic of a matrix product, by its types and by the GPU.

use warpsmith_ptx::Type;

use super::layout::Role;
use crate::arithmetic::coding::Coding;
use crate::arithmetic::summation::{ProductKind, Summation};
use crate::decode::decoder::Decoder;
use crate::program::{Arithmetic, Fragment, MatrixShape, Product};

use warpsmith_base::Result;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type::{Bits, Float, Signed, Unsigned};

impl Product {
    /// `types` are those of the fragments, and `factors` those of the elements of A and B. `fragment` makes the fragment of an operand, given its index, its role and its type.
    pub fn decode<'a>(
        d: &mut Decoder<'a>,
        shape: MatrixShape,
        types: [Type; 4],
        factors: [Type; 2],
        kind: ProductKind,
        fragment: impl Fn(&mut Decoder<'a>, usize, Role, Type) -> Result<Fragment>,
    ) -> Result<Product> {
        use Format::*;
        let gpu = d.module.gpu;
        let arithmetic = match types {
            [Signed(32), Bits(1), Bits(1), Signed(32)] => {
                Arithmetic::Binary { is_xor: d.require(&["popc"]).and(d.require(&["xor", "and"]))? == "xor" }
            }
            [Signed(32), Signed(4 | 8) | Unsigned(4 | 8), Signed(4 | 8) | Unsigned(4 | 8), Signed(32)] => {
                Arithmetic::Integer { saturates: d.take("satfinite") }
            }
            [Float(F64), Float(F64), Float(F64), Float(F64)] => {
                Arithmetic::Chained(F64, d.rounding().unwrap_or_default())
            }
            // Tensor cores after Turing lack this shape, and ptxas makes it of plain arithmetic.
            [Float(F16 | F32), Float(F16), Float(F16), Float(F16 | F32)] if shape.k == 4 && gpu.sm >= 80 => {
                Arithmetic::Chained(F32, Rounding::NearestEven)
            }
            [Float(F16 | F32), Float(input @ (E4M3 | E5M2)), Float(E4M3 | E5M2), Float(F16 | F32)]
            | [Float(F32), Float(input @ E2M1), Float(E2M1), Float(F32)]
            | [Float(F16 | F32), Float(input @ (F16 | BF16 | TF32)), Float(F16 | BF16 | TF32), Float(F16 | F32)] => {
                Arithmetic::Aligned(Summation::new(gpu, input, shape.k, kind))
            }
            _ => return d.refuse(),
        };
        let adds_last = match &arithmetic {
            Arithmetic::Aligned(summation) => summation.is_emulated,
            other => matches!(other, Arithmetic::Chained(F32, _)),
        };
        let [a, b] = [fragment(d, 1, Role::A, types[1])?, fragment(d, 2, Role::B, types[2])?];
        let c = fragment(d, 3, Role::C, types[3])?;
        let result = fragment(d, 0, Role::C, types[0])?;
        let factors = [(factors[0], types[1]), (factors[1], types[2])].map(|(ty, slot)| match &arithmetic {
            // These are not decoded.
            Arithmetic::Chained(..) => Coding::new(Bits(32), 32),
            Arithmetic::Aligned(summation) if summation.is_emulated => Coding::new(ty, slot.bits()).by_way_of_halves(),
            _ => Coding::new(ty, slot.bits()),
        });
        Ok(Product {
            shape,
            fragments: [result, a, b, c],
            factors,
            arithmetic,
            adds_last,
            sparsity: None,
            scales: None,
        })
    }
}
