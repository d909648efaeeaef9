//! The instructions in which a warp works on a matrix that is spread over its lanes.

mod layout;
mod product;
mod warpgroup;

use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_ptx::Type::{self, Float};

use super::U32;
use super::collective::converge;
use crate::arithmetic::narrow::ScaleFormat;
use crate::arithmetic::summation::ProductKind;
use crate::decode::decoder::Decoder;
use crate::program::{
    BlockScales, Collective, Fragment, FragmentTransfer, MatrixShape, MatrixTransfer, Operation, Product, ScaleSource,
    Sparsity, Transposition,
};
use layout::Role;
pub use warpgroup::wgmma;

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
    let mut types = [d.ty()?, d.ty()?, d.ty()?, d.ty()?];
    let factors = [types[1], types[2]];
    let family = d.take_with(|word| word.strip_prefix("kind::"));
    let are_narrow = factors.iter().all(|ty| matches!(ty, Float(format) if format.bits() <= 8));
    match family {
        // Each element has a byte to itself.
        Some("f8f6f4" | "mxf8f6f4") if are_narrow => types[1..3].fill(Float(Format::E4M3)),
        Some("mxf4" | "mxf4nvf4") if factors == [Float(Format::E2M1); 2] => {}
        None if !factors.contains(&Float(Format::E2M1)) => {}
        _ => return d.refuse(),
    }
    if !shape.is_for_mma(types[1], is_sparse) {
        return d.refuse();
    }
    let is_quadruple = shape.m == 8 && types[1] == Float(Format::F16);
    let kind = if is_sparse { ProductKind::Sparse } else { ProductKind::Dense };
    let mut product = Product::decode(d, shape, types, factors, kind, |d, operand, role, ty| match is_quadruple {
        true => Fragment::of_four_products(d, operand, role, ty, layouts),
        false if is_sparse && role == Role::A => {
            Fragment::tiled(d, operand, role, ty, MatrixShape { k: shape.k / 2, ..shape }, 1)
        }
        false => Fragment::tiled(d, operand, role, ty, shape, 1),
    })?;
    product.sparsity = is_sparse.then(|| sparsity(d, 4)).transpose()?;
    if let Some(family) = family.filter(|family| family.starts_with("mx")) {
        product.scales = Some(block_scales(d, family, if is_sparse { 6 } else { 4 })?);
    }
    d.emit(Operation::Product(Box::new(product)));
    Ok(())
}

fn sparsity(d: &mut Decoder<'_>, first: usize) -> Result<Sparsity> {
    Ok(Sparsity { metadata: d.source(first, U32)?, selector: d.immediate(first + 1)? as usize % 4 })
}

fn block_scales(d: &mut Decoder<'_>, family: &str, first: usize) -> Result<BlockScales> {
    d.require(&["block_scale"])?;
    let size = d.take_with(|word| word.strip_prefix("scale_vec::"));
    let (count, format) = match (family, size, d.require(&["ue8m0", "ue4m3"])?) {
        ("mxf8f6f4", None | Some("1X"), "ue8m0") => (1, ScaleFormat::UE8M0),
        ("mxf4", None, "ue8m0") | ("mxf4" | "mxf4nvf4", Some("2X"), "ue8m0") => (2, ScaleFormat::UE8M0),
        ("mxf4nvf4", Some("4X"), "ue8m0") => (4, ScaleFormat::UE8M0),
        ("mxf4nvf4", Some("4X"), _) => (4, ScaleFormat::UE4M3),
        _ => return d.refuse(),
    };
    let mut source = |at: usize| -> Result<ScaleSource> {
        let selectors = d.elements(at + 1, 2)?;
        let byte = d.read_low(&selectors[0], Type::Unsigned(16))?;
        let thread = d.read_low(&selectors[1], Type::Unsigned(16))?;
        Ok(ScaleSource { data: d.source(at, U32)?, byte, thread })
    };
    Ok(BlockScales { format, count, sources: [source(first)?, source(first + 2)?] })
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
    let product = Product::decode(d, shape, types, [types[1], types[2]], ProductKind::Wmma, |d, operand, role, ty| {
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

pub fn transpose(d: &mut Decoder<'_>) -> Result<()> {
    d.ignore(|word| matches!(word, "sync" | "aligned" | "trans"));
    converge(d);
    d.require(&["m8n8"]).and(d.require(&["b16"]))?;
    let (destination, [source]) = d.operands(Type::Bits(32))?;
    d.emit(Operation::Collective(Collective::Transpose { source, destination }));
    Ok(())
}

/// The bits of each value that is to get a byte to itself, or 8 if nothing is unpacked.
pub fn packed_bits(d: &mut Decoder<'_>) -> Result<u32> {
    if !d.take("b8x16") {
        return Ok(8);
    }
    Ok(if d.require(&["b6x16_p32", "b4x16_p64"])? == "b6x16_p32" { 6 } else { 4 })
}

/// `ldmatrix` and `stmatrix`.
pub fn transfer(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    let space = d.space();
    let stores = name == "stmatrix";
    let packed_bits = if stores { 8 } else { packed_bits(d)? };
    let element = if packed_bits == 8 { d.require(&["b16", "b8"])? } else { "packed" };
    let count = u32::from(d.require(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let (transposition, count) = match (d.require(&["m8n8", "m8n16", "m16n16", "m16n8"])?, element, d.take("trans")) {
        ("m8n8", "b16", false) | ("m8n16", "packed", false) => (Transposition::None, count),
        ("m8n8", "b16", true) => (Transposition::Halves, count),
        ("m16n16", "b8" | "packed", true) if !stores && count <= 2 => (Transposition::Bytes, 2 * count),
        ("m16n8", "b8", true) if stores => (Transposition::Bytes, count),
        _ => return d.refuse(),
    };
    let address = d.address(usize::from(!stores), space)?;
    let registers = layout::registers(d, usize::from(stores), count, 32, !stores)?;
    d.emit_access(Operation::MatrixTransfer(MatrixTransfer { registers, address, transposition, packed_bits, stores }));
    Ok(())
}
