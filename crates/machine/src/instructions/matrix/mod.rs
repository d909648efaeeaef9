//! The instructions in which a warp works on a matrix that is spread over its lanes.

mod fragment;
mod product;
mod summation;

use fragment::{Fragment, Role, Shape};
use product::Product;
use summation::Kind;
use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};
use warpsmith_ptx::Type::{self, Float};

use super::U32;
use super::collective::converge;
use crate::access::Context;
use crate::decode::Decoder;
use crate::step::{step, vectorised};
use crate::warp::{LANES, Mask, Row, Slot, Target, Warp, lanes_of};

fn start(d: &mut Decoder<'_>) -> Result<Shape> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    d.take_with(Shape::from_name).ok_or_else(|| d.refusal())
}

fn is_column_major(d: &mut Decoder<'_>) -> Result<bool> {
    Ok(d.require(&["row", "col"])? == "col")
}

pub fn mma(d: &mut Decoder<'_>) -> Result<()> {
    let (shape, is_sparse) = (start(d)?, d.one_of(&["sp", "sp::ordered_metadata"]).is_some());
    let layouts = [is_column_major(d)?, is_column_major(d)?];
    let types = [d.ty()?, d.ty()?, d.ty()?, d.ty()?];
    if !shape.is_for_mma(types[1], is_sparse) {
        return d.refuse();
    }
    let is_quadruple = shape.m == 8 && types[1] == Float(Format::F16);
    let kind = if is_sparse { Kind::Sparse } else { Kind::Dense };
    let mut product = Product::decode(d, shape, types, kind, |d, operand, role, ty| match is_quadruple {
        true => Fragment::of_four_products(d, operand, role, ty, layouts),
        false if is_sparse && role == Role::A => {
            Fragment::tiled(d, operand, role, ty, Shape { k: shape.k / 2, ..shape }, 1)
        }
        false => Fragment::tiled(d, operand, role, ty, shape, 1),
    })?;
    if is_sparse {
        product.sparsity = Some((d.source(4, U32)?, d.immediate(5)? as usize % 4));
    }
    emit_product(d, product);
    Ok(())
}

fn emit_product(d: &mut Decoder<'_>, product: Product) {
    d.emit(vectorised(
        #[inline(always)]
        move |warp, _, mask| {
            product.run(warp, mask);
            Ok(())
        },
    ));
}

pub fn wmma(d: &mut Decoder<'_>) -> Result<()> {
    let (action, shape) = (d.require(&["load", "store", "mma"])?, start(d)?);
    if action != "mma" {
        return move_fragment(d, shape, action == "store");
    }
    // A fragment is the same whichever way its matrix lay in memory.
    let (_, _, first, second) = (is_column_major(d)?, is_column_major(d)?, d.ty()?, d.ty()?);
    let half = Float(Format::F16);
    let types = if let Ok(third) = d.ty() { [first, second, third, d.ty()?] } else { [first, half, half, second] };
    let product = Product::decode(d, shape, types, Kind::Wmma, |d, operand, role, ty| {
        Fragment::of_wmma(d, operand, role, ty, shape)
    })?;
    emit_product(d, product);
    Ok(())
}

fn move_fragment(d: &mut Decoder<'_>, shape: Shape, stores: bool) -> Result<()> {
    let role = match d.require(&["a", "b", "c", "d"])? {
        "a" => Role::A,
        "b" => Role::B,
        _ => Role::C,
    };
    let (by_columns, space, ty) = (is_column_major(d)?, d.space(), d.ty()?);
    let (address, (rows, columns)) = (d.address(usize::from(!stores), space)?, shape.of(role));
    let stride = if d.arg_count() > 2 {
        d.source(2, U32)?
    } else {
        d.constant(if by_columns { rows } else { columns } as u64, 32)
    };
    let fragment = Fragment::of_wmma(d, usize::from(stores), role, ty, shape)?;
    let (bits, size) = (u64::from(ty.bits()), ty.bytes() as usize);
    // The ISA wants each row or column aligned to a lane's fragment. No GPU moves more than 16 bytes at once.
    let leading = if by_columns { rows } else { columns };
    let align = ((fragment.len() / LANES).min(leading) as u64 * bits / 8).min(16);
    d.emit_access(step(move |warp, context, mask| {
        let mut matrix = vec![0; rows * columns];
        if stores {
            fragment.gather(warp, &mut matrix);
        }
        for lane in lanes_of(mask) {
            let (start, stride) = (address.of_lane(warp, lane), warp.get(stride, lane));
            start.check_window(&[Window::Global, Window::Shared], "`wmma`")?;
            let verb = if stores { "writes" } else { "reads" };
            context.check_alignment(warp, start, rows * columns * bits as usize / 8, align, verb)?;
            if !(stride * bits).is_multiple_of(8 * align) {
                let deed = format!("gives `wmma` a stride of {stride} elements, which is no multiple of {align} bytes");
                return fault(ErrorKind::Align, lane, deed);
            }
            for place in fragment.places_of(lane) {
                let (row, column) = ((place / columns) as u64, (place % columns) as u64);
                let bit = bits * if by_columns { column * stride + row } else { row * stride + column };
                if stores {
                    context.write_value(warp, start.plus(bit / 8), size, matrix[place].into())?;
                } else {
                    matrix[place] = context.read_value(warp, start.plus(bit / 8), size)? as u64 >> (bit % 8);
                }
            }
        }
        if !stores {
            fragment.scatter(warp, &matrix, mask);
        }
        Ok(())
    }));
    Ok(())
}

/// An 8 by 8 matrix of half-words has a row in every four lanes.
fn transposed(matrix: &Row) -> Row {
    let element = |row: usize, column: usize| matrix.0[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    Row::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

fn start_8_by_8(d: &mut Decoder<'_>) -> Result<bool> {
    d.ignore(|word| matches!(word, "sync" | "aligned"));
    converge(d);
    d.require(&["m8n8"]).and(d.require(&["b16"]))?;
    Ok(d.take("trans"))
}

pub fn transpose(d: &mut Decoder<'_>) -> Result<()> {
    start_8_by_8(d)?;
    let (target, [source]) = d.operands(Type::Bits(32))?;
    d.emit(step(move |warp, _, mask| {
        warp.set_row(target, &transposed(warp.row(source)), mask);
        Ok(())
    }));
    Ok(())
}

/// `ldmatrix` and `stmatrix`. Each lane gives the address of one row, and eight lanes give one matrix.
pub fn transfer(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (transposes, space, stores) = (start_8_by_8(d)?, d.space(), name == "stmatrix");
    let count = u32::from(d.require(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let address = d.address(usize::from(!stores), space)?;
    let registers = fragment::registers(d, usize::from(stores), count, 32, !stores)?;
    let oriented = move |matrix: &Row| if transposes { transposed(matrix) } else { *matrix };
    d.emit_access(step(move |warp, context, mask| {
        let rows: [Pointer; LANES] = std::array::from_fn(|lane| address.of_lane(warp, lane));
        for (register, rows) in registers.iter().zip(rows.chunks(8)) {
            let instruction = if stores { "`stmatrix`" } else { "`ldmatrix`" };
            rows.iter().try_for_each(|row| row.check_window(&[Window::Shared], instruction))?;
            match stores {
                true => store_matrix(warp, context, rows, oriented(warp.row(*register)))?,
                false => load_matrix(warp, context, rows, *register, mask, oriented)?,
            }
        }
        Ok(())
    }));
    Ok(())
}

fn store_matrix(warp: &mut Warp, context: &mut Context<'_>, rows: &[Pointer], matrix: Row) -> Outcome {
    let bytes = matrix.0.map(u32::to_le_bytes);
    rows.iter().zip(bytes.chunks(4)).try_for_each(|(row, words)| context.write(warp, *row, words.as_flattened(), 16))
}

fn load_matrix(
    warp: &mut Warp,
    context: &mut Context<'_>,
    rows: &[Pointer],
    register: Slot,
    mask: Mask,
    oriented: impl Fn(&Row) -> Row,
) -> Outcome {
    let mut bytes = [[0; 4]; LANES];
    rows.iter()
        .zip(bytes.chunks_mut(4))
        .try_for_each(|(row, words)| context.read(warp, *row, words.as_flattened_mut(), 16))?;
    warp.set_row(Target::lasting(register), &oriented(&Row(bytes.map(u32::from_le_bytes))), mask);
    Ok(())
}
