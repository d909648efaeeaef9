//! The counts of an mbarrier.

/// The most that any count of an mbarrier may be.
pub const MAX_COUNT: i64 = (1 << 20) - 1;

/// An mbarrier, as it lies in its eight bytes.
#[derive(Clone, Copy)]
pub struct MbarrierState {
    pub phase: bool,
    /// Arrivals: those that each phase needs, and those that this one still lacks.
    pub expected: i64,
    pub pending: i64,
    /// Bytes that are expected and have not come. They may come first.
    pub bytes: i64,
}

impl MbarrierState {
    pub fn from_bits(bits: u64) -> MbarrierState {
        let bits = bits as i64;
        MbarrierState {
            phase: bits < 0,
            pending: bits & MAX_COUNT,
            expected: bits >> 20 & MAX_COUNT,
            bytes: bits << 1 >> 41,
        }
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.phase) << 63 | (self.bytes as u64) << 41 >> 1 | (self.expected << 20 | self.pending) as u64
    }
}
