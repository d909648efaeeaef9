//! Where arguments and results lie in a function's frame.

use std::fmt;

use warpsmith_device::Window;

use crate::operand::{Address, Slot};

/// A range of a frame. Its offset is a multiple of four, and no other field shares its last word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub size: u32,
    /// As declared.
    pub align: u32,
}

impl Field {
    pub fn address(self) -> Address {
        Address { window: Window::Local, base: Slot::FRAME, offset: self.offset.into() }
    }

    /// Whether a GPU would pass the two in the same registers.
    pub fn is_passed_like(self, other: Field) -> bool {
        let in_words = |field: Field| [field.size.div_ceil(4), field.align.div_ceil(4)];
        in_words(self) == in_words(other)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at .align {}", self.size, self.align)
    }
}
