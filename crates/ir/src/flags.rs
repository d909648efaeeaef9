//! What an instruction does besides computing, and what it promises.

bitflags::bitflags! {
    /// What an instruction does besides computing its result from its operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// Observable, or dependent on hidden state: it runs as often as written, in order with its like.
        const SIDE_EFFECT = 1 << 2;
        /// It depends on which threads run it together, so the control flow that leads to it must stay as it is.
        const CONVERGENT = 1 << 3;
        /// The memory that it reads or writes is only that behind its pointer operands.
        const OPERAND_MEMORY = 1 << 4;
        /// It has no effect, but is not safe to run where the program did not ask for it.
        const MAY_TRAP = 1 << 5;
        /// What follows it may never run.
        const MAY_END_THREAD = 1 << 6;

        const UNKNOWN = Self::READS.bits() | Self::WRITES.bits() | Self::SIDE_EFFECT.bits() | Self::CONVERGENT.bits();
    }

    /// Promises and permissions on one instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NO_UNSIGNED_WRAP = 1;
        const NO_SIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEGATIVE = 1 << 4;
        const IN_BOUNDS = 1 << 5;
        /// `Ctlz` and `Cttz` of zero, and `Abs` of the lowest number, are poison.
        const EDGE_IS_POISON = 1 << 6;
        const VOLATILE = 1 << 7;
        /// What this loads does not change while the kernel runs.
        const INVARIANT = 1 << 8;
        const NO_NANS = 1 << 9;
        const NO_INFINITIES = 1 << 10;
        const NO_SIGNED_ZEROS = 1 << 11;
        const RECIPROCAL = 1 << 12;
        const CONTRACT = 1 << 13;
        const APPROXIMATE = 1 << 14;
        const REASSOCIATE = 1 << 15;

        /// The seven flags of floats, from `NO_NANS` on.
        const FAST = 0x7f << 9;
    }
}
