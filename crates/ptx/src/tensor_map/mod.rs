//! A tensor map: what the driver encodes, kernels change, and tensor copies read.
//!
//! Its 128 bytes are opaque to programs, so the layout is our own. All zeros is where a kernel starts from, and the
//! second 64-bit word holds nothing, since Triton and CUTLASS clear a bit there.

mod encode;

pub use encode::{Description, Shape};

use crate::types::Type;

pub const BYTES: usize = 128;
pub const ALIGNMENT: u64 = 64;
pub const MAX_RANK: usize = 5;

/// The fields are numbered as `tensormap.replace` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Address,
    /// One less than the number of dimensions.
    Rank,
    Element,
    Interleave,
    Swizzle,
    Atomicity,
    Fill,
    /// 0 for tiles, 1 for im2col, and 2 for im2col along the width alone.
    Mode,
    /// Each of the rest has an axis, of which the first is the innermost.
    Size(usize),
    /// In bytes, from one element of the next axis to another.
    Stride(usize),
    /// For im2col, the first counts channels and the second pixels.
    Box(usize),
    Step(usize),
    /// For im2col, from the width on.
    LowerCorner(usize),
    UpperCorner(usize),
}

#[derive(Clone, Copy)]
pub struct TensorMap(pub [u8; BYTES]);

/// How the elements of one type lie in global and in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Plain(Type),
    /// An `f32` that a reduction flushes.
    Flushed,
    /// An `f32` that a load rounds.
    TensorFloat,
    /// Of so many bits, with no gaps in global memory. Sixteen that are `padded` take 16 bytes of shared memory.
    Packed {
        bits: u64,
        is_padded: bool,
    },
}

/// Exchanges the pieces of each 128 bytes of shared memory, by the bits of their address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Swizzle {
    /// The bytes of a row: 32, 64, 96 or 128, or 0 for no swizzle.
    pub span: u64,
    /// The bytes that stay together: 16, 32 or 64.
    pub atom: u64,
    /// Whether the halves of each 16 bytes change places too, in every other line.
    pub flips: bool,
}

impl Swizzle {
    /// Where the byte lies that would lie at `address` with no swizzle.
    #[inline]
    pub fn apply(self, address: u64) -> u64 {
        let line = address / 128;
        let atoms = match self.span {
            0 => return address,
            96 => 2,
            span => (span / self.atom).max(1),
        };
        address ^ ((line & (atoms - 1)) * self.atom) ^ if self.flips { line % 2 * 8 } else { 0 }
    }
}

impl Element {
    /// By the number that `tensormap.replace` has for it.
    pub fn numbered(number: u64) -> Option<Element> {
        let plain = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "", "f64", "bf16"];
        Some(match number {
            8 => Element::Flushed,
            11 | 12 => Element::TensorFloat,
            13 => Element::Packed { bits: 4, is_padded: false },
            14 => Element::Packed { bits: 4, is_padded: true },
            15 => Element::Packed { bits: 6, is_padded: true },
            _ => Element::Plain(Type::from_name(plain.get(number as usize)?)?),
        })
    }

    /// In global memory.
    pub fn bits(self) -> u64 {
        match self {
            Element::Plain(ty) => ty.bits().into(),
            Element::Flushed | Element::TensorFloat => 32,
            Element::Packed { bits, .. } => bits,
        }
    }

    pub fn is_padded(self) -> bool {
        matches!(self, Element::Packed { is_padded: true, .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Element::Flushed | Element::TensorFloat)
            || matches!(self, Element::Plain(ty) if ty.format().is_some())
    }
}

impl Field {
    /// Its first byte, and how many it has.
    fn place(self) -> (usize, usize) {
        match self {
            Field::Address => (0, 8),
            Field::Size(axis) => (16 + 5 * axis, 5),
            Field::Stride(axis) => (41 + 5 * axis, 5),
            Field::Box(axis) => (66 + 2 * axis, 2),
            Field::Step(axis) => (76 + axis, 1),
            Field::LowerCorner(axis) => (82 + 2 * axis, 2),
            Field::UpperCorner(axis) => (88 + 2 * axis, 2),
            Field::Rank => (96, 1),
            Field::Element => (97, 1),
            Field::Interleave => (98, 1),
            Field::Swizzle => (99, 1),
            Field::Atomicity => (100, 1),
            Field::Fill => (101, 1),
            Field::Mode => (102, 1),
        }
    }
}

impl TensorMap {
    pub fn get(&self, field: Field) -> u64 {
        let (start, size) = field.place();
        self.0[start..start + size].iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    /// A value that the field has no room for becomes the largest that it has, which no valid map holds.
    pub fn set(&mut self, field: Field, value: u64) {
        let (start, size) = field.place();
        let value = value.min(u64::MAX >> (64 - 8 * size));
        self.0[start..start + size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    pub fn corner(&self, field: Field) -> i64 {
        (self.get(field) as i16).into()
    }

    pub fn rank(&self) -> usize {
        self.get(Field::Rank) as usize + 1
    }

    pub fn is_tiled(&self) -> bool {
        self.get(Field::Mode) == 0
    }

    /// Of a map that has passed [`check`](Self::check).
    pub fn element(&self) -> Element {
        Element::numbered(self.get(Field::Element)).unwrap_or(Element::Flushed)
    }

    /// What the first axis counts: elements, or the slices of an interleaved tensor.
    pub fn unit_bits(&self) -> u64 {
        match self.get(Field::Interleave) {
            0 => self.element().bits(),
            slices => 128 * slices,
        }
    }

    pub fn swizzle(&self) -> Swizzle {
        let span = [0, 32, 64, 128, 96].get(self.get(Field::Swizzle) as usize).copied().unwrap_or(0);
        let atomicity = self.get(Field::Atomicity);
        Swizzle { span, atom: [16, 32, 32, 64][atomicity as usize % 4], flips: atomicity == 2 }
    }

    /// The bytes that one row of the box has in shared memory.
    pub fn row_bytes(&self) -> u64 {
        let is_interleaved = self.get(Field::Interleave) != 0;
        let units = self.get(Field::Box(0)).div_ceil(if is_interleaved { self.get(Field::Step(0)).max(1) } else { 1 });
        if self.element().is_padded() { units } else { units * self.unit_bits() / 8 }
    }

    /// Says which of the rules of `cuda.h` it breaks.
    pub fn check(&self) -> Result<(), &'static str> {
        let demand = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let rank = self.rank();
        demand(rank <= MAX_RANK, "it has more than 5 dimensions")?;
        let limits = [(Field::Element, 15), (Field::Interleave, 2), (Field::Swizzle, 4), (Field::Atomicity, 3)];
        let mut limits = limits.into_iter().chain([(Field::Fill, 1), (Field::Mode, 2)]);
        demand(limits.all(|(field, most)| self.get(field) <= most), "its type or one of its modes is unknown")?;
        let element = self.element();
        let interleave = self.get(Field::Interleave);
        let Swizzle { span, atom, .. } = self.swizzle();
        let alignment = if element.is_padded() || interleave == 2 { 32 } else { 16 };
        let all = |axes: usize, field: fn(usize) -> Field, most| {
            (0..axes).all(|axis| (1..=most).contains(&self.get(field(axis))))
        };

        demand(self.get(Field::Address).is_multiple_of(alignment), "its address is not aligned")?;
        let is_stride = |stride: u64| stride.is_multiple_of(alignment);
        demand((0..rank - 1).all(|axis| is_stride(self.get(Field::Stride(axis)))), "a stride is no multiple of 16")?;
        demand(all(rank, Field::Size, 1 << 32), "a size is not from 1 to 2^32")?;
        demand(all(rank, Field::Step, 8), "an element stride is not from 1 to 8")?;
        demand(all(if self.is_tiled() { rank } else { 1 }, Field::Box, 256), "a side of its box is not from 1 to 256")?;
        demand(rank >= 3 || interleave == 0 && self.is_tiled(), "it needs 3 dimensions or more")?;
        demand(self.is_tiled() || self.get(Field::Box(1)) <= 1024, "it has more than 1,024 pixels in a column")?;
        demand(self.row_bytes().is_multiple_of(16), "a row of its box is no multiple of 16 bytes")?;
        demand(interleave != 0 || span == 0 || self.row_bytes() <= span, "a row of its box is wider than its swizzle")?;
        demand(interleave != 2 || span == 32, "an interleave of 32 bytes needs a swizzle of 32")?;
        demand(atom == 16 || span == 128, "only a swizzle of 128 bytes has larger atoms")?;
        demand(self.get(Field::Fill) == 0 || element.is_float(), "only floats are filled with NaN")?;
        let width = self.get(Field::Size(0));
        demand(element.bits() != 4 || width.is_multiple_of(2), "its 4-bit elements do not fill whole bytes")?;
        let suits_padding = width.is_multiple_of(128) && self.get(Field::Box(0)) == 128 && matches!(span, 0 | 128);
        demand(!element.is_padded() || suits_padding, "padded elements need rows of 128, and no narrow swizzle")
    }
}
