//! What a node of a step's [graph](super::graph) can do.

use super::form::at_width;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    /// These three take less than the width as their amount.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// These three give all ones or zero.
    Equal,
    Less,
    LessSigned,
}

/// On two chunks. A comparison gives all ones or zero in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// These two give the whole products of the even lanes.
    MultiplyEven,
    MultiplyEvenSigned,
    Min,
    Max,
    MinUnsigned,
    MaxUnsigned,
    And,
    /// The second without the bits of the first.
    AndNot,
    Or,
    Xor,
    /// These three take any amount.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    Greater,
    AddFloat,
    SubtractFloat,
    MultiplyFloat,
    DivideFloat,
    EqualFloat,
    LessFloat,
    AtMostFloat,
    UnorderedFloat,
    /// These eight are on four floats of 64 bits.
    AddDouble,
    SubtractDouble,
    MultiplyDouble,
    DivideDouble,
    EqualDouble,
    LessDouble,
    AtMostDouble,
    UnorderedDouble,
    /// The lanes of the second that the first names.
    Permute,
    /// In each half, the bytes of the first that the second names, or zero for one whose sign is set.
    PermuteBytes,
    /// These two alternate the lower or the upper words of each half of both.
    InterleaveLow,
    InterleaveHigh,
    /// In each half, two words of the first and two of the second, as two bits for each choose.
    Pick(u8),
    /// The second in the lanes whose bits are set.
    Mix(u8),
}

impl Binary {
    /// These two undo interleaving.
    pub const EVEN_WORDS: Binary = Binary::Pick(0b10_00_10_00);
    pub const ODD_WORDS: Binary = Binary::Pick(0b11_01_11_01);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// These three take any amount.
    ShiftLeft(u8),
    ShiftRight(u8),
    ShiftRightSigned(u8),
    Absolute,
    ToFloat,
    /// Gives the least integer for what does not fit.
    Truncate,
    SquareRoot,
    SquareRootDouble,
    /// To a whole number: 0 for the nearest, and then down, up and towards zero.
    Round(u8),
}

/// How a chunk is read from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fetch {
    Whole,
    /// Eight neighbours of one or two bytes, extended with zeros.
    Widened(u8),
    /// So many bytes, repeated to fill it.
    Repeated(u8),
    /// Its upper half is at this offset.
    Halves(i32),
}

/// The operands are named in brackets. A 32-bit scalar leaves the upper bits unspecified. A node that "requires" something
/// hands its whole step to the executor otherwise, so no variable and no memory of the kernel's changes before the last of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Given,
    Literal(u64),
    /// `[address]`, extended with zeros.
    Load {
        offset: i32,
        bytes: u8,
    },
    /// `[a, b]`
    Integer {
        op: Integer,
        is_wide: bool,
    },
    /// `[word]`
    Extend {
        is_signed: bool,
    },
    /// `[condition, a, b]`: the first if the condition is not zero.
    Choose,
    /// `[four chunks]`: the sign of each lane, as a mask.
    Signs,
    /// `[a, b]`: the mask of the lanes in which a word plus the lane's offset is less than another, unsigned. No offset is
    /// above `span`. They are a row at `offsets` among the constants, with their signs flipped.
    Below {
        offsets: i32,
        span: i32,
    },
    /// `[address]`: requires that the site's accesses are in bounds and aligned, and gives the host's address for it.
    Locate {
        site: u32,
    },
    /// One of the 64-bit fields that the workspace has for a site.
    SiteField {
        site: u32,
        offset: i32,
    },
    /// `[address]`: asks for a line of the cache. Any address will do.
    Prefetch {
        offset: i32,
    },
    /// `[mask]`: notes that these lanes have written global memory.
    NoteEffect,
    /// `[address, value]`
    Store {
        offset: i32,
        bytes: u8,
    },
    /// `[a, b]`: requires that, of the unsigned words.
    RequireAtMost,
    /// `[strays, mask]`: requires that no lane strays from a site's region. The workspace has the rows of their addresses.
    RequireNoStrays {
        site: u32,
        addresses: i32,
    },

    /// `[address]`
    LoadChunk {
        offset: i32,
        fetch: Fetch,
    },
    /// `[scalar]`
    Splat,
    Unary(Unary),
    Binary(Binary),
    /// `[a, b, c]`, of floats.
    MultiplyAdd {
        is_double: bool,
    },
    /// `[signs, a, b]`: the first where the sign is set.
    Blend,
    /// `[address, offsets, signs]`: words, in the lanes whose sign is set.
    Gather {
        offset: i32,
    },
    /// `[address, chunk]`
    StoreChunk {
        offset: i32,
    },
    /// `[address, chunk, mask]`: stores the lanes of the mask that are in the chunk with this index.
    StoreLanes {
        offset: i32,
        chunk: u8,
    },
    /// `[address, mask, table]`: stores so many bytes for each lane of the mask, from the lowest. Their offsets are a row at
    /// `offsets` from the table, and their words are rows at `values` in the workspace.
    Scatter {
        offsets: i32,
        values: i32,
        bytes: u8,
    },
}

impl Op {
    pub fn gives_chunk(self) -> bool {
        use Op::*;
        matches!(self, LoadChunk { .. } | Splat | Unary(_) | Binary(_) | MultiplyAdd { .. } | Blend | Gather { .. })
    }

    pub fn is_check(self) -> bool {
        matches!(self, Op::Locate { .. } | Op::RequireAtMost | Op::RequireNoStrays { .. })
    }

    pub fn is_store(self) -> bool {
        use Op::*;
        matches!(
            self,
            Store { .. } | StoreChunk { .. } | StoreLanes { .. } | Scatter { .. } | NoteEffect | Prefetch { .. }
        )
    }
}

impl Integer {
    pub fn apply(self, is_wide: bool, a: u64, b: u64) -> u64 {
        let [a, b] = [a, b].map(|value| at_width(value, is_wide));
        let unsigned = if is_wide { a } else { (a as u32).into() };
        let result = match self {
            Integer::Add => a.wrapping_add(b),
            Integer::Subtract => a.wrapping_sub(b),
            Integer::Multiply => a.wrapping_mul(b),
            Integer::And => a & b,
            Integer::Or => a | b,
            Integer::Xor => a ^ b,
            Integer::ShiftLeft => a.wrapping_shl(b as u32),
            Integer::ShiftRight => unsigned.wrapping_shr(b as u32),
            Integer::ShiftRightSigned => (a as i64).wrapping_shr(b as u32) as u64,
            Integer::Equal => u64::from(a == b).wrapping_neg(),
            Integer::Less => u64::from(a < b).wrapping_neg(),
            Integer::LessSigned => u64::from((a as i64) < b as i64).wrapping_neg(),
        };
        at_width(result, is_wide)
    }
}
