//! Moves a matrix between the registers of a warp and an array.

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

    /// Of several copies, the first counts.
    #[inline(always)]
    pub fn gather(&self, warp: &Warp, matrix: &mut [u64]) {
        let field = u64::MAX >> (64 - self.ty.bits());
        for (register, shift, places) in self.elements().rev() {
            let low = warp.row(register);
            let high = warp.row(register.word(register.rows() - 1));
            for (lane, place) in places.iter().enumerate() {
                matrix[usize::from(*place)] = u64::join(low.0[lane], high.0[lane]) >> shift & field;
            }
        }
    }

    #[inline(always)]
    pub fn scatter(&self, warp: &mut Warp, matrix: &[u64], mask: Mask) {
        let field = u64::MAX >> (64 - self.ty.bits());
        for (register, shift, places) in self.elements() {
            if self.ty.bits() == 32 {
                let row = Row::from_fn(|lane| matrix[usize::from(places[lane])] as u32);
                warp.set_row(register.into(), &row, mask);
                continue;
            }
            for lane in lanes_of(mask) {
                let lower = if shift == 0 { 0 } else { warp.get(register, lane) };
                warp.set(register, lane, lower | (matrix[usize::from(places[lane])] & field) << shift);
            }
        }
    }
}
