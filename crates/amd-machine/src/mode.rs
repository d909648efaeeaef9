//! The register that says how floats are rounded and flushed.

use warpsmith_base::float::{Format, Rounding};

/// With the bits where the hardware has them.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    pub const DENORMALS: u32 = 0xf0;
    /// `clamp` turns a NaN into zero.
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    /// What overflows a narrow float becomes its largest value.
    pub const SATURATES: u32 = 1 << 23;
    /// `m0` is added to the numbers of vector registers.
    pub const INDEXES: u32 = 1 << 27;
    /// Rounding to the nearest, and denormals kept.
    const USUAL: u32 = Mode::DENORMALS;

    /// `f32` has two bits of each kind, and the other formats share the next two.
    fn shift(format: Format) -> u32 {
        if format == Format::F32 { 0 } else { 2 }
    }

    /// The bits that bear on a format.
    pub fn bits_for(format: Format) -> u32 {
        0x33 << Mode::shift(format) | if format == Format::F16 { Mode::SATURATES } else { 0 }
    }

    #[inline(always)]
    pub fn is_usual_in(self, bits: u32) -> bool {
        (self.0 ^ Mode::USUAL) & bits == 0
    }

    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    pub fn rounding(self, format: Format) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::Zero]
            [(self.0 >> Mode::shift(format) & 3) as usize]
    }

    pub fn flushes_sources(self, format: Format) -> bool {
        !self.has(0x10 << Mode::shift(format))
    }

    pub fn flushes_results(self, format: Format) -> bool {
        !self.has(0x20 << Mode::shift(format))
    }
}
