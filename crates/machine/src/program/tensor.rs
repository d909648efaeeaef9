//! The operations on tensor maps.

use warpsmith_ptx::tensor_map::Field;

use super::cluster::Signal;
use crate::arithmetic::combine::Combine;
use crate::operand::{Address, Slot, Visitor};

/// Moves a box between a tensor and shared memory.
pub struct TensorCopy {
    pub map: Address,
    pub shared: Address,
    pub mode: TensorMode,
    pub coordinates: Vec<Slot>,
    /// For im2col, an offset for each axis of an image. Along the width alone, the halo and then the offset.
    pub offsets: Vec<Slot>,
    /// A load has one, and a store has none.
    pub signal: Option<Signal>,
    pub reduction: Option<Combine>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TensorMode {
    Tile,
    /// The coordinates are a column, and then four rows.
    FourRows,
    Im2col,
    Im2colWide,
    /// It takes 128 pixels, with a halo after each 32.
    Im2colWide128,
}

impl TensorCopy {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let addresses = [&mut self.map.base, &mut self.shared.base];
        visitor.reads(addresses.into_iter().chain(&mut self.coordinates).chain(&mut self.offsets));
        self.signal.iter_mut().for_each(|signal| signal.visit(visitor));
    }
}

pub enum MapChange {
    Replace {
        map: Address,
        field: Field,
        value: Slot,
    },
    /// The lanes of a warp copy it together.
    Copy {
        to: Address,
        from: Address,
    },
}

impl MapChange {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match self {
            MapChange::Replace { map, value, .. } => visitor.reads([&mut map.base, value]),
            MapChange::Copy { to, from } => visitor.reads([&mut to.base, &mut from.base]),
        }
    }
}
