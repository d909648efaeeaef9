//! The layouts of every generation.

mod graphics;
mod memory;
mod vector;

use crate::Encoding::{Sop1, Sop2, Sopc, Sopk, Sopp};
use crate::Generation::{Gfx7, Gfx8, Gfx125};
use crate::{Bits, Encoding, Extension, Field, Generation, Holds, Layout, Modifier, ModifierField, Style};

/// A generation's layouts. Where two match the same bits, the first is meant.
pub fn layouts(generation: Generation) -> Vec<Layout> {
    let program_control = Layout::new(Sopp, "101111111", 1, Bits::at(16, 7)).operands([immediate("simm16", 0, 16)]);
    let mut all = vec![program_control];
    if !matches!(generation, Gfx7 | Gfx8 | Gfx125) {
        all.extend(scalar_layouts());
        all.extend(vector::layouts(generation));
        all.extend(memory::layouts(generation));
        all.extend(graphics::layouts(generation));
    }
    all.sort_by_key(|layout| std::cmp::Reverse(layout.mask.count_ones()));
    all
}

fn scalar_layouts() -> [Layout; 4] {
    let sdst = || scalar("sdst", 16, 7);
    let src0 = || source("src0", 0, 8);
    let src1 = || source("src1", 8, 8);
    [
        Layout::new(Sop1, "101111101", 1, Bits::at(8, 8)).operands([sdst(), src0(), immediate("simm8", 0, 8)]),
        Layout::new(Sopc, "101111110", 1, Bits::at(16, 7)).operands([src0(), src1(), immediate("simm8", 8, 8)]),
        Layout::new(Sopk, "1011", 1, Bits::at(23, 5)).operands([sdst(), immediate("simm16", 0, 16), literal(1)]),
        Layout::new(Sop2, "10", 1, Bits::at(23, 7)).operands([sdst(), src0(), src1(), literal(1)]),
    ]
}

impl Layout {
    /// A layout whose first word starts, from its highest bit, with the binary digits of `prefix`.
    fn new(encoding: Encoding, prefix: &str, words: u8, opcode: Bits) -> Layout {
        let width = prefix.len() as u8;
        let digits = prefix.bytes().fold(0, |value, digit| value << 1 | u32::from(digit == b'1'));
        let empty = Layout {
            encoding,
            extension: Extension::Plain,
            words,
            mask: 0,
            value: 0,
            opcode,
            foreign: 0,
            fields: Vec::new(),
            modifiers: Vec::new(),
            switches: Vec::new(),
        };
        empty.fixed(Bits::at(32 - width, width), digits)
    }

    fn fixed(mut self, bits: Bits, value: u32) -> Layout {
        self.mask |= bits.mask();
        self.value |= bits.spread(value);
        self
    }

    fn operands(mut self, fields: impl IntoIterator<Item = Field>) -> Layout {
        self.fields.extend(fields);
        self
    }

    fn modified_by(mut self, modifiers: impl IntoIterator<Item = ModifierField>) -> Layout {
        self.modifiers.extend(modifiers);
        self
    }

    fn flags(self, flags: &[(Modifier, u8)]) -> Layout {
        self.modified_by(flags.iter().map(|&(flag, bit)| modifier(flag, Style::Flag, bit, 1)))
    }

    /// Leaves these runs of bits to operands that have no field.
    fn sharing<const N: usize>(mut self, runs: [(u8, u8); N]) -> Layout {
        self.foreign = runs.into_iter().fold(0, |mask, (low, width)| mask | Bits::at(low, width).mask());
        self
    }

    fn switch(mut self, name: &'static str, bit: u8) -> Layout {
        self.switches.push((name, Bits::at(bit, 1)));
        self
    }
}

fn field(name: &'static str, bits: Bits, holds: Holds) -> Field {
    Field { name, bits, holds, marks: Vec::new() }
}

/// Any register or constant whose code fits.
fn source(name: &'static str, low: u8, width: u8) -> Field {
    field(name, Bits::at(low, width), Holds::Code { shift: 0, flip: 0 })
}

/// A scalar register, without as many of its low bits as `width` falls short of 7.
fn scalar(name: &'static str, low: u8, width: u8) -> Field {
    field(name, Bits::at(low, width), Holds::Code { shift: 7 - width, flip: 0 })
}

fn vector(name: &'static str, low: u8) -> Field {
    field(name, Bits::at(low, 8), Holds::Code { shift: 0, flip: 256 })
}

fn immediate(name: &'static str, low: u8, width: u8) -> Field {
    field(name, Bits::at(low, width), Holds::Immediate)
}

fn literal(word: u8) -> Field {
    field("literal", Bits::at(32 * word, 32), Holds::Literal)
}

fn modifier(modifier: Modifier, style: Style, low: u8, width: u8) -> ModifierField {
    ModifierField { modifier, style, bits: Bits::at(low, width), default: 0, always: false, bias: 0 }
}
