//! Instructions as typed values, and the four ways between those, bits and text.

mod behaviour;
mod counters;
mod decode;
mod effects;
mod encode;
mod export;
mod hash;
mod image;
mod number;
mod parse;
mod print;
mod refusal;
mod register;
mod rules;
mod spelling;
mod tables;

use smallvec::SmallVec;
pub use warpsmith_amdgpu_spec::{Encoding, Extension, Generation, InstructionSet, Modifier};

pub use behaviour::{Access, Flow, Implicit, Kind, Memory, NumberType, Role, Unit, Use};
pub use counters::{Counter, Counters, Dependency};
pub use decode::{Decoded, Decoder, Step};
pub use effects::Effects;
pub use encode::{Encoded, Hole, encode, encode_pair};
pub(crate) use parse::Parser;
pub use refusal::{Reason, Refusal};
pub use register::{File, Half, Register, Special};
pub use tables::Mnemonic;

/// `s_nop 0`, which is the same on every processor.
pub(crate) const NOP: u32 = 0xBF80_0000;

/// The distance in bytes, from its end, at which a branch goes wrong on gfx10.1.
pub(crate) const BAD_BRANCH_OFFSET: i64 = 4 * 0x3F;

/// What fixes the meaning of an instruction's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    pub set: InstructionSet,
    pub wave64: bool,
}

impl Isa {
    /// Processors before gfx10 have only wave64, whatever `wave64` says.
    pub fn new(set: InstructionSet, wave64: bool) -> Isa {
        Isa { set, wave64: wave64 || set.generation() < Generation::Gfx10 }
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.set.generation()
    }

    /// Whether the branch `word` must avoid `BAD_BRANCH_OFFSET`. Calls and subvector loops have another encoding.
    pub(crate) fn has_branch_fault(self, word: u32) -> bool {
        self.set.mishandles_a_branch_offset() && word >> 23 == NOP >> 23
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub mnemonic: Mnemonic,
    pub operands: SmallVec<[Operand; 6]>,
    /// A flag's value is 1, and a list has a bit for each element.
    pub modifiers: SmallVec<[(Modifier, i32); 10]>,
}

impl Instruction {
    pub fn new(mnemonic: Mnemonic) -> Instruction {
        Instruction { mnemonic, operands: SmallVec::new(), modifiers: SmallVec::new() }
    }

    pub fn modifier(&self, wanted: Modifier) -> Option<i32> {
        self.modifiers.iter().find(|(modifier, _)| *modifier == wanted).map(|(_, value)| *value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// Stored as a literal even where an inline constant would serve: `lit(1)`.
    pub literal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Register(Register),
    Special(Special),
    Int(i64),
    Float(f64),
    /// No address: `off`.
    Off,
    /// A literal or a branch target that is not known yet, under a number of the caller's choice.
    Pending(u32),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand { value, neg: false, abs: false, sext: false, literal: false }
    }
}
