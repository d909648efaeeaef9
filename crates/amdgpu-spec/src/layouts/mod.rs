//! The layouts of every generation.

mod memory;
mod vector;

use crate::Encoding::{Graphics, Sop1, Sop2, Sopc, Sopk, Sopp};
use crate::Generation::{Gfx7, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12, Gfx125};
use crate::{Bits, Encoding, Extension, Field, Generation, Holds, Layout, Modifier, ModifierField, Style};

/// A generation's layouts. Where two match the same bits, the first is meant.
pub fn layouts(generation: Generation) -> Vec<Layout> {
    let program_control = Layout::new(Sopp, "101111111", 1, Bits::at(16, 7)).operands([immediate("simm16", 0, 16)]);
    let mut all = vec![program_control];
    if !matches!(generation, Gfx7 | Gfx8 | Gfx125) {
        all.extend(scalar_layouts());
        all.extend(vector::layouts(generation));
        all.extend(memory::layouts(generation));
        all.extend(graphics_layouts(generation));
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

fn graphics_layouts(generation: Generation) -> Vec<Layout> {
    let sized = |prefix: &str, words: u8| Layout::new(Graphics, prefix, words, Bits::default());
    // Images with scattered addresses have further words.
    let image = |scattered: Bits, extra: u8| sized("111100", 2 + extra).fixed(scattered, extra.into());
    match generation {
        Gfx9 => vec![sized("110001", 2), sized("111100", 2)],
        Gfx10 => (0..4).map(|extra| image(Bits::at(1, 2), extra)).chain([sized("111110", 2)]).collect(),
        Gfx11 => vec![image(Bits::at(0, 1), 0), image(Bits::at(0, 1), 1), sized("111110", 2), sized("11001101", 2)],
        Gfx12 => vec![sized("110100", 3), sized("111001", 3), sized("111110", 2), sized("11001101", 2)],
        Gfx7 | Gfx8 | Gfx125 => Vec::new(),
    }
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
