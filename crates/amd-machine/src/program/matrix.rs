//! Operations whose operands are runs of packed elements: products of matrices, and conversions of many values.

use super::vector::Place;
use crate::arithmetic::element::Element;
use crate::row::RowId;

/// Each lane's elements, from the low bits of the first register on.
#[derive(Clone, Copy)]
pub struct Packed {
    pub place: Place,
    /// Whether a constant stands for each element.
    pub repeats: bool,
    pub element: Element,
    /// The first element's place and the distance between two, in bits.
    pub start: usize,
    pub stride: usize,
    pub takes_magnitude: bool,
    /// For the even elements, and for the odd ones.
    pub negates: [bool; 2],
}

impl Packed {
    pub fn new(place: Place, element: Element) -> Packed {
        Packed {
            place,
            repeats: false,
            element,
            start: 0,
            stride: element.bits(),
            takes_magnitude: false,
            negates: [false; 2],
        }
    }
}

/// D = A × B + C, for each of several blocks. Every matrix but the factors is square.
pub struct Product {
    pub layout: Layout,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    pub factors: [Factor; 2],
    pub addend: Packed,
    pub result: Packed,
    /// If only two of every four elements of A are stored: the register that says which, and the first of its bits.
    pub sparsity: Option<(RowId, usize)>,
    pub saturates: bool,
}

impl Product {
    /// How many elements of C and D each lane has.
    pub fn items(&self, lanes: usize) -> usize {
        self.size * self.size * if self.layout == Layout::Replicated { 1 } else { self.blocks } / lanes
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Mfma,
    /// Every group of 16 lanes has all of A and B, and works out its own rows from them.
    Replicated,
    /// As on gfx12.
    Wmma,
}

#[derive(Clone, Copy)]
pub struct Factor {
    pub packed: Packed,
    /// How many elements each lane has.
    pub items: usize,
    /// How many of those are neighbours in the matrix, before the other lanes have their turn.
    pub run: usize,
    /// A lane reads `(lane + rotation) % period + first` in place of itself.
    pub rotation: usize,
    pub period: usize,
    pub first: usize,
    /// For each run of 32 elements, a power of two, which starts at this bit of a word.
    pub scale: Option<(Place, u32)>,
}

/// Converts elements, with a scale.
pub struct Repack {
    /// They take turns, if there are two.
    pub sources: smallvec::SmallVec<[Packed; 2]>,
    pub result: Packed,
    pub count: usize,
    /// A float, of which the exponent counts. It divides what becomes narrower, and multiplies what becomes wider.
    pub scale: Place,
    /// For stochastic rounding.
    pub random: Option<Place>,
}
