//! The operations on matrices that are spread over the lanes of a warp.

use warpsmith_device::{ErrorKind, Outcome, Pointer, Vectors, Window, fault};

use super::context::Context;
use crate::operand::{Destination, Slot};
use crate::program::{FragmentTransfer, MatrixTransfer, Product};
use crate::row::{LANES, Mask, Row, lanes_of};
use crate::warp::Warp;

mod fragment;
mod product;

#[inline(never)]
pub fn multiply(product: &Product, warp: &mut Warp, vectors: Vectors, mask: Mask) {
    vectors.run(
        #[inline(always)]
        |_| product.run(warp, mask),
    );
}

pub fn move_fragment(transfer: &FragmentTransfer, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let FragmentTransfer { ref fragment, rows, columns, address, stride, by_columns, stores } = *transfer;
    let bits = u64::from(fragment.ty.bits());
    let size = fragment.ty.bytes() as usize;
    // The ISA wants each row or column aligned to a lane's fragment. No GPU moves more than 16 bytes at once.
    let leading = if by_columns { rows } else { columns };
    let align = ((fragment.len() / LANES).min(leading) as u64 * bits / 8).min(16);
    let mut matrix = vec![0; rows * columns];
    if stores {
        fragment.gather(warp, &mut matrix);
    }
    for lane in lanes_of(mask) {
        let start = warp.pointer(address, lane);
        let stride = warp.get(stride, lane);
        start.check_window(&[Window::Global, Window::Shared], "`wmma`")?;
        let verb = if stores { "writes" } else { "reads" };
        context.check_alignment(warp, start, rows * columns * bits as usize / 8, align, verb)?;
        if !(stride * bits).is_multiple_of(8 * align) {
            let deed = format!("gives `wmma` a stride of {stride} elements, which is no multiple of {align} bytes");
            return fault(ErrorKind::Align, lane, deed);
        }
        for place in fragment.places_of(lane) {
            let row = (place / columns) as u64;
            let column = (place % columns) as u64;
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
}

pub fn move_matrices(transfer: &MatrixTransfer, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let oriented = |matrix: &Row| if transfer.transposes { matrix.transposed() } else { *matrix };
    let instruction = if transfer.stores { "`stmatrix`" } else { "`ldmatrix`" };
    let rows: [Pointer; LANES] = std::array::from_fn(|lane| warp.pointer(transfer.address, lane));
    for (register, rows) in transfer.registers.iter().zip(rows.chunks(8)) {
        rows.iter().try_for_each(|row| row.check_window(&[Window::Shared], instruction))?;
        match transfer.stores {
            true => store_matrix(warp, context, rows, oriented(warp.row(*register)))?,
            false => load_matrix(warp, context, rows, *register, mask, oriented)?,
        }
    }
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
    warp.set_row(Destination::from(register), &oriented(&Row(bytes.map(u32::from_le_bytes))), mask);
    Ok(())
}
