//! The instructions in which a warp works on a matrix that is spread over its lanes.

mod layout;
mod product;

use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_ptx::Type::{self, Float};

use super::U32;
use super::collective::converge;
use crate::arithmetic::summation::ProductKind;
use crate::decode::decoder::Decoder;
use crate::program::{Collective, Fragment, FragmentTransfer, MatrixShape, MatrixTransfer, Operation, Product};
use layout::Role;

fn start(d: &mut Decoder<'_>) -> Result<MatrixShape> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    d.take_with(MatrixShape::from_name).ok_or_else(|| d.refusal())
}

fn is_column_major(d: &mut Decoder<'_>) -> Result<bool> {
    Ok(d.require(&["row", "col"])? == "col")
}

pub fn mma(d: &mut Decoder<'_>) -> Result<()> {
    let shape = start(d)?;
    let is_sparse = d.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    let layouts = [is_column_major(d)?, is_column_major(d)?];
    let types = [d.ty()?, d.ty()?, d.ty()?, d.ty()?];
    if !shape.is_for_mma(types[1], is_sparse) {
        return d.refuse();
    }
    let is_quadruple = shape.m == 8 && types[1] == Float(Format::F16);
    let kind = if is_sparse { ProductKind::Sparse } else { ProductKind::Dense };
    let mut product = Product::decode(d, shape, types, kind, |d, operand, role, ty| match is_quadruple {
        true => Fragment::of_four_products(d, operand, role, ty, layouts),
        false if is_sparse && role == Role::A => {
            Fragment::tiled(d, operand, role, ty, MatrixShape { k: shape.k / 2, ..shape }, 1)
        }
        false => Fragment::tiled(d, operand, role, ty, shape, 1),
    })?;
    if is_sparse {
        product.sparsity = Some((d.source(4, U32)?, d.immediate(5)? as usize % 4));
    }
    d.emit(Operation::Product(Box::new(product)));
    Ok(())
}

pub fn wmma(d: &mut Decoder<'_>) -> Result<()> {
    let action = d.require(&["load", "store", "mma"])?;
    let shape = start(d)?;
    if action != "mma" {
        return move_fragment(d, shape, action == "store");
    }
    // A fragment is the same whichever way its matrix lay in memory.
    is_column_major(d)?;
    is_column_major(d)?;
    let first = d.ty()?;
    let second = d.ty()?;
    let half = Float(Format::F16);
    let types = if let Ok(third) = d.ty() { [first, second, third, d.ty()?] } else { [first, half, half, second] };
    let product = Product::decode(d, shape, types, ProductKind::Wmma, |d, operand, role, ty| {
        Fragment::of_wmma(d, operand, role, ty, shape)
    })?;
    d.emit(Operation::Product(Box::new(product)));
    Ok(())
}

fn move_fragment(d: &mut Decoder<'_>, shape: MatrixShape, stores: bool) -> Result<()> {
    let role = match d.require(&["a", "b", "c", "d"])? {
        "a" => Role::A,
        "b" => Role::B,
        _ => Role::C,
    };
    let by_columns = is_column_major(d)?;
    let space = d.space();
    let ty = d.ty()?;
    let address = d.address(usize::from(!stores), space)?;
    let (rows, columns) = shape.of(role);
    let stride = if d.arg_count() > 2 {
        d.source(2, U32)?
    } else {
        d.constant(if by_columns { rows } else { columns } as u64, 32)
    };
    let fragment = Fragment::of_wmma(d, usize::from(stores), role, ty, shape)?;
    let transfer = FragmentTransfer { fragment, rows, columns, address, stride, by_columns, stores };
    d.emit_access(Operation::FragmentTransfer(Box::new(transfer)));
    Ok(())
}

fn start_8_by_8(d: &mut Decoder<'_>) -> Result<bool> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    d.require(&["m8n8"]).and(d.require(&["b16"]))?;
    Ok(d.take("trans"))
}

pub fn transpose(d: &mut Decoder<'_>) -> Result<()> {
    start_8_by_8(d)?;
    let (destination, [source]) = d.operands(Type::Bits(32))?;
    d.emit(Operation::Collective(Collective::Transpose { source, destination }));
    Ok(())
}

/// `ldmatrix` and `stmatrix`.
pub fn transfer(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let transposes = start_8_by_8(d)?;
    let space = d.space();
    let stores = name == "stmatrix";
    let count = u32::from(d.require(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let address = d.address(usize::from(!stores), space)?;
    let registers = layout::registers(d, usize::from(stores), count, 32, !stores)?;
    d.emit_access(Operation::MatrixTransfer(MatrixTransfer { registers, address, transposes, stores }));
    Ok(())
}
