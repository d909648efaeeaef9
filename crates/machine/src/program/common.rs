//! The 32 commonest operations on registers.

use crate::operand::{Destination, Predicate, Slot, Visitor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Copy,
    CopyWide,
    Add,
    AddWide,
    Subtract,
    SubtractWide,
    Multiply,
    MultiplyAdd,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// These three make 64 bits of a value, and shift those left by less than a word.
    Scale,
    ScaleSigned,
    ScaleWide,
    Select,
    AddFloat,
    SubtractFloat,
    MultiplyFloat,
    MultiplyAddFloat,
    Equal,
    Less,
    LessSigned,
    LessFloat,
    AtMostFloat,
    /// These three combine predicates.
    Both,
    Either,
    JustOne,
}

/// A slot that its kind does not use is [`Slot::UNUSED`].
#[derive(Clone, Copy)]
pub struct Common {
    pub kind: Kind,
    pub shift: u8,
    /// Whether a float result may be any NaN, and not only the one that a GPU makes.
    pub allows_any_nan: bool,
    pub destination: Destination,
    pub sources: [Slot; 3],
    /// The first is the condition of a selection, or else the result. The others are sources.
    pub flags: [Predicate; 3],
}

impl Common {
    pub fn new<const N: usize>(kind: Kind, destination: Destination, sources: [Slot; N]) -> Common {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Slot::UNUSED));
        Common {
            kind,
            shift: 0,
            allows_any_nan: false,
            destination,
            sources,
            flags: [Predicate::SINK, Predicate::FALSE, Predicate::FALSE],
        }
    }

    /// What it adds to its destination, if that is all that it does.
    #[inline(always)]
    pub fn increment(&self) -> Option<Slot> {
        let [a, b, _] = self.sources;
        let sum = self.destination.slot;
        (matches!(self.kind, Kind::Add | Kind::AddWide) && a == sum && b != sum && b.bits == sum.bits).then_some(b)
    }

    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let [first, others @ ..] = &mut self.flags;
        visitor.reads(self.sources.iter_mut().filter(|source| **source != Slot::UNUSED));
        visitor.tests(others.iter_mut().filter(|source| source.index != Predicate::FALSE.index));
        visitor.writes(Some(&mut self.destination).filter(|destination| destination.slot != Slot::UNUSED));
        if self.kind == Kind::Select {
            visitor.tests([first]);
        } else if *first != Predicate::SINK {
            visitor.sets(first);
        }
    }
}
