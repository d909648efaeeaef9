//! The operations on matrices that are spread over the lanes of a warp.

use warpsmith_device::{ErrorKind, Outcome, Pointer, Vectors, Window, fault};

use super::context::Context;
use crate::arithmetic::narrow::spread_to_bytes;
use crate::program::{FragmentTransfer, MatrixTransfer, Product, Transposition};
use crate::row::{LANES, Mask, Row, lanes_of};
use crate::warp::Warp;
use direct::{Direct, chunks_of, numbers};
use eight::{Host, transposed, with_host};
use room::ROOM;

pub mod descriptor;
pub mod direct;
pub mod eight;
pub mod factor;
mod fragment;
mod product;
mod room;
pub mod sum;
pub mod warpgroup;

#[inline(never)]
pub fn multiply(product: &Product, warp: &mut Warp, vectors: Vectors, mask: Mask) {
    ROOM.with_borrow_mut(|room| with_host!(vectors, |host| product.run(host, room, warp, vectors, mask)));
}

pub fn move_fragment(transfer: &FragmentTransfer, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let FragmentTransfer { ref fragment, rows, columns, address, stride, by_columns, stores } = *transfer;
    let bits = u64::from(fragment.ty.bits());
    let size = fragment.ty.bytes() as usize;
    // The ISA wants each row or column aligned to a lane's fragment. No GPU moves more than 16 bytes at once.
    let leading = if by_columns { rows } else { columns };
    let align = ((fragment.len() / LANES).min(leading) as u64 * bits / 8).min(16);
    if with_host!(context.vectors, |host| transfer.run_directly(host, align, warp, context, mask)).is_some() {
        return Ok(());
    }
    let mut matrix = if stores { fragment.gather(warp) } else { vec![0; rows * columns] };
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
        fragment.scatter(warp, |place| matrix[place], mask);
    }
    Ok(())
}

/// Eight rows of 16 bytes, or sixteen.
type Rows = [[u8; 16]; 16];

pub fn move_matrices(transfer: &MatrixTransfer, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    if with_host!(context.vectors, |host| load_directly(host, transfer, warp, context, mask)).is_some() {
        return Ok(());
    }
    let MatrixTransfer { ref registers, address, transposition, packed_bits, stores } = *transfer;
    let instruction = if stores { "`stmatrix`" } else { "`ldmatrix`" };
    let pointers: [Pointer; LANES] = std::array::from_fn(|lane| warp.pointer(address, lane));
    let count = if transposition == Transposition::Bytes && !stores { 2 } else { 1 };
    for (registers, pointers) in registers.chunks(count).zip(pointers.chunks(8 * count)) {
        pointers.iter().try_for_each(|row| row.check_window(&[Window::Shared], instruction))?;
        if stores {
            let rows = to_rows(warp.row(registers[0]), transposition);
            pointers.iter().zip(&rows).try_for_each(|(pointer, row)| context.write(warp, *pointer, row, 16))?;
            continue;
        }
        let mut rows = Rows::default();
        for (pointer, row) in pointers.iter().zip(&mut rows) {
            context.read(warp, *pointer, &mut row[..2 * packed_bits as usize], 16)?;
            if packed_bits < 8 {
                *row = spread_to_bytes(*row, packed_bits);
            }
        }
        for (index, register) in registers.iter().enumerate() {
            warp.set_row((*register).into(), &from_rows(&rows, transposition, index), mask);
        }
    }
    Ok(())
}

/// Only for a plain load whose rows are all in one block's shared memory, and need not be logged.
#[inline(always)]
fn load_directly<H: Host>(
    host: H,
    transfer: &MatrixTransfer,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Option<()> {
    let MatrixTransfer { ref registers, address, transposition, packed_bits, stores } = *transfer;
    let is_plain = !stores && packed_bits == 8 && transposition != Transposition::Bytes;
    (is_plain && warp.pointer(address, 0).window == Window::Shared).then_some(())?;
    let direct = Direct::<false>::of_lanes(address, 1, warp, context);
    let mut tiles = [Row::default(); 4];
    for (tile, numbers) in tiles[..registers.len()].iter_mut().zip(numbers(address.base, warp).as_chunks::<8>().0) {
        for (chunk, number) in chunks_of(tile).iter_mut().zip(numbers) {
            *chunk = direct.read(*number)?;
        }
    }
    for (register, tile) in registers.iter().zip(&tiles) {
        match transposition {
            Transposition::Halves => warp.set_row((*register).into(), &transposed(host, tile), mask),
            _ => warp.set_row((*register).into(), tile, mask),
        }
    }
    Some(())
}

fn to_rows(register: &Row, transposition: Transposition) -> Rows {
    let mut rows = Rows::default();
    if transposition == Transposition::Bytes {
        for (lane, word) in register.0.iter().enumerate() {
            for (at, byte) in word.to_le_bytes().into_iter().enumerate() {
                rows[lane % 4 * 2 + at % 2][lane / 4 + at / 2 * 8] = byte;
            }
        }
        return rows;
    }
    let words = if transposition == Transposition::Halves { register.transposed() } else { *register };
    rows.as_flattened_mut()[..size_of::<Row>()].copy_from_slice(words.0.map(u32::to_le_bytes).as_flattened());
    rows
}

/// The register with some index among those of one matrix.
fn from_rows(rows: &Rows, transposition: Transposition, index: usize) -> Row {
    let in_order = || Row::from_fn(|lane| u32::from_le_bytes(rows.as_flattened().as_chunks().0[lane]));
    match transposition {
        Transposition::None => in_order(),
        Transposition::Halves => in_order().transposed(),
        Transposition::Bytes => Row::from_fn(|lane| {
            u32::from_le_bytes(std::array::from_fn(|at| rows[lane % 4 * 4 + at][lane / 4 + 8 * index]))
        }),
    }
}
