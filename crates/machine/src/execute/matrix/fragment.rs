//! Moves a matrix between the registers of a warp and the forms in which it is worked on.

use super::eight::Host;
use super::factor::{Factor, LINES};
use super::sum::Sums;
use crate::arithmetic::coding::Coding;
use crate::lanes::Value;
use crate::operand::Slot;
use crate::program::Fragment;
use crate::row::{LANES, Mask, Row, lanes_of};
use crate::warp::Warp;

impl Fragment {
    pub fn places_of(&self, lane: usize) -> impl Iterator<Item = usize> {
        self.places.iter().map(move |places| places[lane].into())
    }

    /// The register of each element, its shift in there, and its places.
    fn elements(&self) -> impl DoubleEndedIterator<Item = (Slot, u32, &[u16; LANES])> {
        self.places.iter().enumerate().map(|(index, places)| {
            let start = index as u32 * self.ty.bits();
            let width = self.registers[0].bits;
            (self.registers[(start / width) as usize], start % width, places)
        })
    }

    /// Row by row, for any layout and type. Of several copies, the first counts.
    #[inline(never)]
    pub fn gather(&self, warp: &Warp) -> Vec<u64> {
        let field = u64::MAX >> (64 - self.ty.bits());
        let mut matrix = vec![0; self.len()];
        for (register, shift, places) in self.elements().rev() {
            let low = warp.row(register);
            let high = warp.row(register.word(register.rows() - 1));
            for (lane, place) in places.iter().enumerate() {
                matrix[usize::from(*place)] = u64::join(low.0[lane], high.0[lane]) >> shift & field;
            }
        }
        matrix
    }

    #[inline(never)]
    pub fn scatter(&self, warp: &mut Warp, element: impl Fn(usize) -> u64, mask: Mask) {
        let field = u64::MAX >> (64 - self.ty.bits());
        for (register, shift, places) in self.elements() {
            for lane in lanes_of(mask) {
                let lower = if shift == 0 { 0 } else { warp.get(register, lane) };
                warp.set(register, lane, lower | (element(places[lane].into()) & field) << shift);
            }
        }
    }

    /// Of A or B, in tiles.
    #[inline(always)]
    pub fn add_to<H: Host>(&self, host: H, factor: &mut Factor, coding: Coding, warp: &Warp) {
        factor.add_tiles(host, coding, self.tiles.iter().map(|tile| warp.row(self.registers[*tile])));
    }

    /// Of C, which has so many columns.
    #[inline(always)]
    pub fn gather_sums(&self, columns: usize, warp: &Warp, sums: &mut Vec<Sums>) {
        sums.resize(self.len() / (LINES * LINES), Sums::default());
        if self.tiles.is_empty() {
            for (place, sum) in self.gather(warp).into_iter().enumerate() {
                let (tile, row, column) = position(place, columns);
                sums[tile][row][column] = sum as u32;
            }
        }
        let has_words = self.registers.len() == self.places.len();
        for (sums, &tile) in sums.iter_mut().zip(&self.tiles) {
            let pairs: &mut [[u32; 2]; LANES] = &mut sums.as_flattened_mut().as_chunks_mut().0.as_chunks_mut().0[0];
            if has_words {
                let [even, odd] = [warp.row(self.registers[2 * tile]), warp.row(self.registers[2 * tile + 1])];
                (0..LANES).for_each(|lane| pairs[lane] = [even.0[lane], odd.0[lane]]);
            } else {
                let both = warp.row(self.registers[tile]);
                (0..LANES).for_each(|lane| pairs[lane] = [both.0[lane] & 0xffff, both.0[lane] >> 16]);
            }
        }
    }

    #[inline(always)]
    pub fn scatter_sums(&self, columns: usize, sums: &[Sums], warp: &mut Warp, mask: Mask) {
        if self.tiles.is_empty() {
            let sum = |(tile, row, column): (usize, usize, usize)| sums[tile][row][column].into();
            return self.scatter(warp, |place| sum(position(place, columns)), mask);
        }
        let has_words = self.registers.len() == self.places.len();
        for (sums, &tile) in sums.iter().zip(&self.tiles) {
            let pairs: &[[u32; 2]; LANES] = &sums.as_flattened().as_chunks().0.as_chunks().0[0];
            let [mut even, mut odd] = [Row::default(); 2];
            for (lane, pair) in pairs.iter().enumerate() {
                [even.0[lane], odd.0[lane]] = *pair;
            }
            if has_words {
                warp.set_row(self.registers[2 * tile].into(), &even, mask);
                warp.set_row(self.registers[2 * tile + 1].into(), &odd, mask);
            } else {
                let both = Row::from_fn(|lane| even.0[lane] & 0xffff | odd.0[lane] << 16);
                warp.set_row(self.registers[tile].into(), &both, mask);
            }
        }
    }
}

/// The tile of a place in a matrix of sums, and its row and column there.
fn position(place: usize, columns: usize) -> (usize, usize, usize) {
    let [row, column] = [place / columns, place % columns];
    (row / LINES * (columns / LINES) + column / LINES, row % LINES, column % LINES)
}
