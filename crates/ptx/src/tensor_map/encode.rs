//! Makes a tensor map from what a host says of it.

use super::{BYTES, Field, MAX_RANK, TensorMap};

/// The types whose number in `cuda.h` is not the one in PTX.
const RENUMBERED: [[u32; 2]; 3] = [[8, 9], [9, 10], [10, 8]];

/// The modes have the numbers of `cuda.h`, and the axes start with the innermost.
pub struct Description<'a> {
    pub element: u32,
    pub address: u64,
    pub sizes: &'a [u64],
    /// In bytes, for each axis but the first.
    pub strides: &'a [u64],
    pub steps: &'a [u32],
    pub shape: Shape,
    pub interleave: u32,
    pub swizzle: u32,
    pub fills_with_nan: bool,
}

/// What one copy takes.
pub enum Shape {
    /// The sides of the box.
    Tile(Vec<u32>),
    /// For each axis of an image, from the width on, how far the bounding box lies from its start and from its end.
    Im2col {
        corners: Vec<[i32; 2]>,
        channels: u32,
        pixels: u32,
    },
    Im2colWide {
        corners: [i32; 2],
        channels: u32,
        pixels: u32,
    },
}

impl Description<'_> {
    /// An error says which rule it breaks.
    pub fn encode(&self) -> Result<TensorMap, &'static str> {
        if !(1..=MAX_RANK).contains(&self.sizes.len()) {
            return Err("it has to have 1 to 5 dimensions");
        } else if self.strides.iter().any(|stride| *stride >= 1 << 40) {
            return Err("a stride is 2^40 or more");
        }
        let mut map = TensorMap([0; BYTES]);
        map.set(Field::Rank, self.sizes.len() as u64 - 1);
        let renumbered = RENUMBERED.iter().find(|[in_header, _]| *in_header == self.element);
        map.set(Field::Element, renumbered.map_or(self.element, |[_, in_ptx]| *in_ptx).into());
        map.set(Field::Interleave, self.interleave.into());
        map.set(Field::Swizzle, self.swizzle.min(3).into());
        map.set(Field::Atomicity, self.swizzle.saturating_sub(3).into());
        map.set(Field::Fill, self.fills_with_nan.into());
        (0..).zip(self.sizes).for_each(|(axis, size)| map.set(Field::Size(axis), *size));
        (0..MAX_RANK).zip(self.strides).for_each(|(axis, stride)| map.set(Field::Stride(axis), *stride));
        (0..MAX_RANK).zip(self.steps).for_each(|(axis, step)| map.set(Field::Step(axis), (*step).into()));
        match self.shape {
            Shape::Tile(ref sides) => {
                (0..MAX_RANK).zip(sides).for_each(|(axis, side)| map.set(Field::Box(axis), (*side).into()));
            }
            Shape::Im2col { ref corners, channels, pixels } => map.set_im2col(1, corners, [channels, pixels])?,
            Shape::Im2colWide { .. } if !matches!(self.swizzle, 2..=4) => {
                return Err("im2col along the width needs a swizzle of 64 or 128 bytes");
            }
            Shape::Im2colWide { corners, channels, pixels } => map.set_im2col(2, &[corners], [channels, pixels])?,
        }
        map.at(self.address)
    }
}

impl TensorMap {
    /// The numbers that `cuda.h` has for its type and its swizzle.
    pub fn element_and_swizzle(&self) -> [u32; 2] {
        let element = self.get(Field::Element) as u32;
        let renumbered = RENUMBERED.iter().find(|[_, in_ptx]| *in_ptx == element);
        let swizzle = self.get(Field::Swizzle) + self.get(Field::Atomicity);
        [renumbered.map_or(element, |[in_header, _]| *in_header), swizzle as u32]
    }

    /// The same, for a tensor at another address.
    pub fn at(mut self, address: u64) -> Result<TensorMap, &'static str> {
        self.set(Field::Address, address);
        self.check().map(|()| self)
    }

    fn set_im2col(
        &mut self,
        mode: u64,
        corners: &[[i32; 2]],
        [channels, pixels]: [u32; 2],
    ) -> Result<(), &'static str> {
        self.set(Field::Mode, mode);
        self.set(Field::Box(0), channels.into());
        self.set(Field::Box(1), pixels.into());
        // The corners of all axes share 16 bits.
        let limit = 1 << (16 / corners.len().max(1) - 1);
        for (axis, &[lower, upper]) in (0..MAX_RANK - 2).zip(corners) {
            if [lower, upper].iter().any(|corner| !(-limit..limit).contains(corner)) {
                return Err("a corner of its bounding box is too far out");
            } else if i64::from(lower) >= self.get(Field::Size(axis + 1)) as i64 + i64::from(upper) {
                return Err("its bounding box is empty");
            }
            self.set(Field::LowerCorner(axis), (lower as u16).into());
            self.set(Field::UpperCorner(axis), (upper as u16).into());
        }
        Ok(())
    }
}
