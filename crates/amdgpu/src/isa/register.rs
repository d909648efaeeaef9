//! Registers, their names, and their 9-bit operand codes.

use super::Generation::{Gfx9, Gfx10, Gfx11};
use super::tables::Takes;
use super::{Generation, Value};

pub(super) const FIRST_VECTOR: u32 = 256;
const FIRST_TRAP: u32 = 108;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Scalar,
    /// The trap handler's scalar registers.
    Trap,
    Vector,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low,
    High,
}

/// One numbered register, or several in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub file: File,
    pub first: u16,
    pub count: u8,
    pub half: Option<Half>,
}

impl File {
    pub fn prefix(self) -> &'static str {
        match self {
            File::Scalar => "s",
            File::Trap => "ttmp",
            File::Vector => "v",
            File::Accumulator => "a",
        }
    }

    #[inline]
    pub(super) fn named(prefix: &[u8]) -> Option<File> {
        match prefix {
            b"s" => Some(File::Scalar),
            b"v" => Some(File::Vector),
            b"a" | b"acc" => Some(File::Accumulator),
            b"ttmp" => Some(File::Trap),
            _ => None,
        }
    }

    /// The operand code of its first register.
    pub fn first_code(self) -> u16 {
        self.codes(Gfx9).0 as u16
    }

    /// The code of its first register, and how many it has.
    #[inline]
    pub(super) fn codes(self, generation: Generation) -> (u32, u32) {
        match self {
            File::Scalar => (0, if generation >= Gfx10 { 106 } else { 102 }),
            File::Trap => (FIRST_TRAP, 16),
            File::Vector | File::Accumulator => (FIRST_VECTOR, 256),
        }
    }
}

impl Register {
    pub fn new(file: File, first: u16, count: u8) -> Register {
        Register { file, first, count, half: None }
    }

    /// The register that a word such as `v7`, `ttmp3` or `v1.h` names.
    #[inline]
    pub(crate) fn named(word: &[u8]) -> Option<Register> {
        let (word, half) = match word {
            [rest @ .., b'.', b'l'] => (rest, Some(Half::Low)),
            [rest @ .., b'.', b'h'] => (rest, Some(Half::High)),
            _ => (word, None),
        };
        let (prefix, digits) = word.split_at(word.iter().position(u8::is_ascii_digit)?);
        // A number stops growing far beyond every file, so that adding a count to it cannot overflow.
        let digit =
            |number: u16, digit: &u8| digit.is_ascii_digit().then(|| (number * 10 + u16::from(digit - b'0')).min(4096));
        Some(Register { file: File::named(prefix)?, first: digits.iter().try_fold(0, digit)?, count: 1, half })
    }
}

macro_rules! specials {
    ($($special:ident $name:literal $(| $other:literal)?, $code:literal, $count:literal;)*) => {
        /// A register with a name of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Special { $($special),* }

        impl Special {
            const ALL: &[Special] = &[$(Self::$special),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$special => $name),* }
            }

            pub(crate) fn named(name: &str) -> Option<Special> {
                match name { $($name $(| $other)? => Some(Self::$special),)* _ => None }
            }

            /// Its code before gfx11, and its width: 0 where any will do.
            fn facts(self) -> (u8, u8) {
                match self { $(Self::$special => ($code, $count)),* }
            }
        }
    };
}

specials! {
    Vcc "vcc", 106, 2;
    VccLo "vcc_lo", 106, 1;
    VccHi "vcc_hi", 107, 1;
    Exec "exec", 126, 2;
    ExecLo "exec_lo", 126, 1;
    ExecHi "exec_hi", 127, 1;
    M0 "m0", 124, 1;
    Null "null", 125, 0;
    FlatScratch "flat_scratch", 102, 2;
    FlatScratchLo "flat_scratch_lo", 102, 1;
    FlatScratchHi "flat_scratch_hi", 103, 1;
    XnackMask "xnack_mask", 104, 2;
    XnackMaskLo "xnack_mask_lo", 104, 1;
    XnackMaskHi "xnack_mask_hi", 105, 1;
    SharedBase "src_shared_base" | "shared_base", 235, 0;
    SharedLimit "src_shared_limit" | "shared_limit", 236, 0;
    PrivateBase "src_private_base" | "private_base", 237, 0;
    PrivateLimit "src_private_limit" | "private_limit", 238, 0;
    PopsExitingWaveId "src_pops_exiting_wave_id" | "pops_exiting_wave_id", 239, 0;
    Vccz "src_vccz" | "vccz", 251, 0;
    Execz "src_execz" | "execz", 252, 0;
    Scc "src_scc" | "scc", 253, 0;
    LdsDirect "src_lds_direct" | "lds_direct", 254, 1;
}

impl Special {
    /// Its code, if the generation has it.
    pub(super) fn code(self, generation: Generation) -> Option<u32> {
        let code = u32::from(self.facts().0);
        match code {
            102..=105 => (generation <= Gfx9).then_some(code),
            124 | 125 if generation >= Gfx11 => Some(code ^ 1),
            125 => (generation == Gfx10).then_some(code),
            239 | 251 | 252 | 254 => (generation <= Gfx10).then_some(code),
            _ => Some(code),
        }
    }

    /// The code and the count of the scalar registers that it names, if it names some.
    pub fn scalars(self, generation: Generation) -> Option<(u16, u16)> {
        let code = self.code(generation).filter(|&code| code < 128 && self != Special::Null)?;
        Some((code as u16, self.facts().1.into()))
    }

    pub(super) fn spans(self, count: u8) -> bool {
        match self.facts() {
            (_, 0) => self == Special::Null || count <= 2,
            (_, width) => width == count,
        }
    }

    pub(super) fn kind(self) -> Takes {
        match self {
            Special::M0 => Takes::M0,
            Special::Null => Takes::NULL,
            Special::Exec | Special::ExecLo | Special::ExecHi => Takes::EXEC,
            Special::LdsDirect => Takes::VECTOR,
            _ => Takes::SCALAR,
        }
    }

    /// The pair that starts with this register and ends with `next`, as in `[vcc_lo,vcc_hi]`.
    pub(super) fn paired_with(self, next: Special) -> Option<Special> {
        let (code, _) = self.facts();
        let pair = Self::ALL.iter().find(|pair| pair.facts() == (code, 2));
        pair.copied().filter(|_| next.facts() == (code + 1, 1))
    }
}

/// The scalar or special register of `count` words that has this code.
#[inline]
pub(super) fn scalar(code: u32, count: u8, generation: Generation) -> Option<Value> {
    let numbered = [File::Scalar, File::Trap].into_iter().find_map(|file| {
        let (first, total) = file.codes(generation);
        (first..first + total)
            .contains(&code)
            .then(|| Value::Register(Register::new(file, (code - first) as u16, count)))
    });
    let is_it = |special: &Special| special.code(generation) == Some(code) && special.spans(count);
    numbered.or_else(|| Special::ALL.iter().copied().find(is_it).map(Value::Special))
}
