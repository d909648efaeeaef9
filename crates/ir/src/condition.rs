//! What a comparison asks.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCond {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntCond {
    /// True exactly where this one is false.
    pub const fn inverse(self) -> IntCond {
        use IntCond::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The same test with the operands exchanged.
    pub const fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub const fn unsigned(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub const fn signed(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Sgt, Sge, Slt, Sle][self as usize]
    }

    pub const fn is_signed(self) -> bool {
        self as u8 >= IntCond::Sgt as u8
    }

    pub const fn is_equality(self) -> bool {
        matches!(self, IntCond::Eq | IntCond::Ne)
    }

    /// Whether it holds where the left operand compares so to the right one.
    pub const fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            IntCond::Eq => order.is_eq(),
            IntCond::Ne => order.is_ne(),
            IntCond::Ugt | IntCond::Sgt => order.is_gt(),
            IntCond::Uge | IntCond::Sge => order.is_ge(),
            IntCond::Ult | IntCond::Slt => order.is_lt(),
            IntCond::Ule | IntCond::Sle => order.is_le(),
        }
    }
}

/// The outcomes for which a float comparison holds, a bit for each: equal, greater, less, unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatCond(pub u8);

impl FloatCond {
    pub const FALSE: FloatCond = FloatCond(0);
    pub const EQ: FloatCond = FloatCond(1);
    pub const GT: FloatCond = FloatCond(2);
    pub const GE: FloatCond = FloatCond(3);
    pub const LT: FloatCond = FloatCond(4);
    pub const LE: FloatCond = FloatCond(5);
    pub const NE: FloatCond = FloatCond(6);
    pub const UNORDERED: FloatCond = FloatCond(8);
    pub const TRUE: FloatCond = FloatCond(15);

    pub const fn inverse(self) -> FloatCond {
        FloatCond(self.0 ^ FloatCond::TRUE.0)
    }

    pub const fn swapped(self) -> FloatCond {
        let greater = self.0 & FloatCond::GT.0;
        let less = self.0 & FloatCond::LT.0;
        FloatCond(self.0 & !(greater | less) | greater << 1 | less >> 1)
    }

    pub const fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        use std::cmp::Ordering::*;
        let outcome = match order {
            Some(Equal) => FloatCond::EQ,
            Some(Greater) => FloatCond::GT,
            Some(Less) => FloatCond::LT,
            None => FloatCond::UNORDERED,
        };
        self.0 & outcome.0 != 0
    }
}
