//! The terms in which layouts are written.

use crate::{Bits, Modifier, Style};

/// A family of instructions that share a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    /// The first half of a dual-issue pair.
    VopdX,
    VopdY,
    ScaledMfma,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Image,
    /// gfx12's image instructions that may have a sampler.
    Sample,
    Export,
    /// Interpolation before gfx11.
    Vintrp,
    /// Interpolation from gfx11.
    Vinterp,
    /// Loads of attributes.
    LdsDirect,
}

/// A word after a vector instruction that says how its sources are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    Plain,
    Sdwa,
    Dpp,
    Dpp8,
}

/// What an operand's field holds. Registers and constants share one 9-bit code, with vector registers from 256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holds {
    /// The code is `value << shift ^ flip`.
    Code {
        shift: u8,
        flip: u16,
    },
    /// Zero for `vcc`, else 128 and the code.
    CompareResult,
    Immediate,
    /// The word after the instruction.
    Literal,
}

/// A bit that changes one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    Neg,
    Abs,
    Sext,
    /// The upper half of a vector register.
    High,
    /// An accumulation register.
    Acc,
}

impl Mark {
    pub const ALL: [Mark; 5] = [Self::Neg, Self::Abs, Self::Sext, Self::High, Self::Acc];
}

/// The place of an operand. Fields may overlap: no opcode uses them all.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: &'static str,
    pub bits: Bits,
    pub holds: Holds,
    pub marks: Vec<(Mark, u8)>,
}

impl Field {
    pub(crate) fn with(mut self, mark: Mark, bit: u8) -> Field {
        self.marks.push((mark, bit));
        self
    }

    /// The field's value for an operand code, if it has one.
    pub fn value_for(&self, code: u32) -> Option<u32> {
        let value = match self.holds {
            Holds::Code { shift, flip } => (code ^ u32::from(flip)) >> shift,
            Holds::CompareResult if code < 128 => code | 128,
            _ => return None,
        };
        (value >> self.bits.width() == 0).then_some(value)
    }
}

/// The place of a modifier.
#[derive(Clone, Debug)]
pub struct ModifierField {
    pub modifier: Modifier,
    pub style: Style,
    pub bits: Bits,
    /// The value when it is not written.
    pub default: u32,
    /// Whether it is printed even with that value.
    pub always: bool,
    /// What is added to the value to store it.
    pub bias: u32,
}

impl ModifierField {
    /// Its name in the tables.
    pub fn name(&self) -> &'static str {
        if self.style == Style::Swizzle { "swizzle" } else { self.modifier.name() }
    }
}

/// One way to read an instruction's bits.
#[derive(Clone, Debug)]
pub struct Layout {
    pub encoding: Encoding,
    pub extension: Extension,
    /// Its length in 32-bit words, without a literal.
    pub words: u8,
    /// An instruction has this layout when its bits under `mask` are `value`.
    pub mask: u128,
    pub value: u128,
    pub opcode: Bits,
    /// Bits that no field has: those of the other half of a pair, an image's addresses, or an export's channels.
    pub foreign: u128,
    pub fields: Vec<Field>,
    /// In the order in which they are usually printed.
    pub modifiers: Vec<ModifierField>,
    /// Bits that choose among an opcode's forms, and have no spelling.
    pub switches: Vec<(&'static str, Bits)>,
}

impl Layout {
    /// Its name in the tables, such as `VOP2_DPP`.
    pub fn name(&self) -> String {
        match self.extension {
            Extension::Plain => format!("{:?}", self.encoding),
            extension => format!("{:?}_{extension:?}", self.encoding),
        }
        .to_uppercase()
    }

    /// The name and place of everything but the opcode.
    pub fn places(&self) -> impl Iterator<Item = (&'static str, Bits)> {
        let fields = self.fields.iter().map(|field| (field.name, field.bits));
        let modifiers = self.modifiers.iter().map(|field| (field.name(), field.bits));
        self.switches.iter().copied().chain(fields).chain(modifiers)
    }

    pub fn place(&self, name: &str) -> Option<Bits> {
        self.places().find(|place| place.0 == name).map(|place| place.1)
    }

    pub fn matches(&self, instruction: u128) -> bool {
        instruction & self.mask == self.value
    }
}

/// A mnemonic without the endings that ask for a layout.
pub fn stem(mnemonic: &str) -> &str {
    ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(mnemonic, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}
