//! `wgmma`: the asynchronous products of four warps.

use warpsmith_base::float::Format::{BF16, E4M3, E5M2, F16, F32, TF32};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type::{self, Bits, Float, Signed, Unsigned};

use super::layout::Role;
use super::sparsity;
use crate::arithmetic::coding::Coding;
use crate::arithmetic::summation::{ProductKind, Summation};
use crate::decode::decoder::Decoder;
use crate::decode::families::U64;
use crate::decode::families::collective::converge;
use crate::decode::resolve::Arg;
use crate::program::{
    Arithmetic, BarrierKind, Event, Exit, Fragment, MatrixShape, Operation, WarpgroupFactor, WarpgroupProduct,
};

pub fn wgmma(d: &mut Decoder<'_>) -> Result<()> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    match d.require(&["mma_async", "fence", "commit_group", "wait_group"])? {
        "mma_async" => return product(d),
        "commit_group" => d.emit_notice(Event::CommitProducts),
        "wait_group" => {
            let spared = d.immediate(0)?;
            d.emit_notice(Event::AwaitProducts { spared });
            // Once one warp has waited, it may hand back operands that all four have used.
            let id = d.constant(0, 32);
            d.end_block(|next| Exit::Barrier { id, threads: None, kind: BarrierKind::WaitInWarpgroup, next });
            d.emit_notice(Event::LeaveProductWait);
        }
        _ => {}
    }
    Ok(())
}

fn arithmetic(d: &mut Decoder<'_>, types: [Type; 3], k: usize) -> Result<Arithmetic> {
    Ok(match types {
        [Signed(32), Bits(1), Bits(1)] => {
            d.require(&["and"]).and(d.require(&["popc"]))?;
            Arithmetic::Binary { is_xor: false }
        }
        [Signed(32), Signed(8) | Unsigned(8), Signed(8) | Unsigned(8)] => {
            Arithmetic::Integer { saturates: d.take("satfinite") }
        }
        [Float(F16 | F32), Float(input @ (E4M3 | E5M2)), Float(E4M3 | E5M2)]
        | [Float(F16 | F32), Float(input @ F16), Float(F16)]
        | [Float(F32), Float(input @ BF16), Float(BF16)]
        | [Float(F32), Float(input @ TF32), Float(TF32)] => {
            Arithmetic::Aligned(Summation::new(d.module.gpu, input, k, ProductKind::Asynchronous))
        }
        _ => return d.refuse(),
    })
}

/// Takes an operand that is one of two constants, and says whether it is the second.
fn switch(d: &mut Decoder<'_>, operand: &mut usize, [off, on]: [i32; 2]) -> Result<bool> {
    let value = d.immediate(*operand)? as i32;
    *operand += 1;
    if value != off && value != on {
        return Err(Diagnostic::new(format!("operand {operand} of `wgmma` has to be {off} or {on}")));
    }
    Ok(value == on)
}

fn product(d: &mut Decoder<'_>) -> Result<()> {
    let Some(MatrixShape { m: 64, n, k }) = d.take_with(MatrixShape::from_name) else { return d.refuse() };
    let is_sparse = d.take("sp");
    let types @ [sum, a_type, b_type] = [d.ty()?, d.ty()?, d.ty()?];
    let depth = k >> usize::from(is_sparse);
    let has_shape =
        (1..=256).contains(&n) && n.is_multiple_of(8) && k * a_type.bits() as usize == 256 << usize::from(is_sparse);
    if !has_shape || is_sparse && a_type == Bits(1) {
        return d.refuse();
    }
    let arithmetic = arithmetic(d, types, k)?;
    let shape = MatrixShape { m: 16, n, k };
    let is_in_registers = matches!(d.arg(1)?, Arg::Vector(_));
    let a = match is_in_registers {
        true => {
            WarpgroupFactor::Registers(Fragment::tiled(d, 1, Role::A, a_type, MatrixShape { k: depth, ..shape }, 1)?)
        }
        false => WarpgroupFactor::Shared(d.source(1, U64)?),
    };
    let b = d.source(2, U64)?;
    let sparsity = is_sparse.then(|| sparsity(d, 3)).transpose()?;
    let mut next = if is_sparse { 5 } else { 3 };
    let accumulates = d.condition_at(next)?;
    next += 1;
    let negates = sum.format().is_some() && switch(d, &mut next, [1, -1])? != switch(d, &mut next, [1, -1])?;
    let may_transpose = a_type.bits() == 16;
    let transposes = [
        may_transpose && !is_in_registers && switch(d, &mut next, [0, 1])?,
        may_transpose && switch(d, &mut next, [0, 1])?,
    ];
    let sums = Fragment::tiled(d, 0, Role::C, sum, shape, 1)?;
    let results = d.elements(0, sums.registers.len() as u32)?;
    d.follow_product(accumulates);
    let factors = [a_type, b_type].map(|ty| Coding::new(ty, ty.bits()));
    let product = WarpgroupProduct {
        shape,
        addends: sums.clone(),
        sums,
        a,
        b,
        factors,
        transposes,
        arithmetic,
        sparsity,
        accumulates,
        negates,
    };
    d.emit_access_with(Operation::WarpgroupProduct(Box::new(product)), results, false);
    Ok(())
}
