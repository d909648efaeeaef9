//! Where translated code finds things, as offsets in bytes.

use crate::program::BlockId;

/// What the code keeps for one warp. The rows of its registers stay in the [`Warp`](crate::warp::Warp).
pub mod frame {
    /// The addresses of its neighbours in the ring, and that of the code at which it goes on.
    pub const NEXT: i32 = 0;
    pub const PREVIOUS: i32 = 8;
    pub const RESUME: i32 = 16;
    /// The addresses of its rows, of its block's shared memory and of its local memory.
    pub const ROWS: i32 = 24;
    pub const SHARED: i32 = 32;
    pub const LOCAL: i32 = 40;
    /// The lanes that are running, and those that have not exited.
    pub const MASK: i32 = 48;
    pub const LIVE: i32 = 52;
    /// An encoded [`Halt`](super::Halt).
    pub const HALT: i32 = 56;
    /// What its ring calls it.
    pub const INDEX: i32 = 60;
    /// Scalars, predicates, and the lanes that wait at each basic block.
    pub const CELLS: i32 = 64;
}

/// What the warps of a ring share. Sites lie below offset 0.
pub mod workspace {
    /// How many more instructions may run before loops pause.
    pub const BUDGET: i32 = 0;
    /// Not zero if a warp has to pause before a basic block that takes turns.
    pub const IS_IN_STEP: i32 = 8;
    /// Not zero once global memory has been written.
    pub const HAD_EFFECT: i32 = 12;
    /// One more than the index of the site whose check has failed, and the address that it was given.
    pub const MISSED_SITE: i32 = 16;
    pub const MISSED_ADDRESS: i32 = 24;
    /// The first address of the block's shared memory, and its size.
    pub const SHARED_START: i32 = 32;
    pub const SHARED_BYTES: i32 = 40;
    /// How many warps have ended.
    pub const ENDED: i32 = 48;
    /// A word for each of the program's presets. Scratch space follows.
    pub const PRESETS: i32 = 64;
}

/// The region that some accesses to global or generic addresses have last used.
pub mod site {
    /// The least address that passes the check, and how many do.
    pub const START: i32 = 0;
    pub const COUNT: i32 = 8;
    /// The host's address for the least, which need not be in the region.
    pub const HOST: i32 = 16;
    /// All ones if that counts from the start of the block's shared memory.
    pub const IS_SHARED: i32 = 24;
    pub const BYTES: i32 = 32;

    pub fn offset(index: usize) -> i32 {
        -BYTES * (index as i32 + 1)
    }
}

/// Why a warp's code has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// No lanes are left to run.
    Ended,
    /// At the start of a basic block, since the budget is spent or the block takes turns.
    Paused(BlockId),
    /// All its lanes are at the barrier that ends a basic block.
    AtBarrier(BlockId),
    /// At an exit that the scheduler has to take.
    AtExit(BlockId),
    /// The executor has to run this step.
    InStep(usize),
}

impl Halt {
    pub fn encode(self) -> u32 {
        match self {
            Halt::Ended => 0,
            Halt::Paused(block) => block << 3 | 1,
            Halt::AtBarrier(block) => block << 3 | 2,
            Halt::AtExit(block) => block << 3 | 3,
            Halt::InStep(step) => (step as u32) << 3 | 4,
        }
    }

    #[inline(always)]
    pub fn decode(word: u32) -> Halt {
        match word & 7 {
            0 => Halt::Ended,
            1 => Halt::Paused(word >> 3),
            2 => Halt::AtBarrier(word >> 3),
            3 => Halt::AtExit(word >> 3),
            _ => Halt::InStep(word as usize >> 3),
        }
    }
}

/// Memory that translated code shares with Rust.
#[derive(Default, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    #[inline(always)]
    pub fn word(&self, offset: i32) -> u32 {
        u32::from_ne_bytes(self.array(offset))
    }

    #[inline(always)]
    pub fn wide(&self, offset: i32) -> u64 {
        u64::from_ne_bytes(self.array(offset))
    }

    #[inline(always)]
    pub fn set_word(&mut self, offset: i32, value: u32) {
        self.0[offset as usize..][..4].copy_from_slice(&value.to_ne_bytes());
    }

    #[inline(always)]
    pub fn set_wide(&mut self, offset: i32, value: u64) {
        self.0[offset as usize..][..8].copy_from_slice(&value.to_ne_bytes());
    }

    #[inline(always)]
    fn array<const N: usize>(&self, offset: i32) -> [u8; N] {
        *self.0[offset as usize..].first_chunk().expect("the layout has room for it")
    }
}
