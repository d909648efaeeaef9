//! A wave's scalar registers.

use std::ops::{Index, IndexMut};

/// An index into a wave's scalar registers, which have the numbers of their operand codes on gfx10.
pub type ScalarId = u8;

pub const FLAT_SCRATCH: ScalarId = 102;
pub const XNACK_MASK: ScalarId = 104;
pub const VCC: ScalarId = 106;
pub const FIRST_TRAP: ScalarId = 108;
pub const M0: ScalarId = 124;
pub const EXEC: ScalarId = 126;
/// From gfx10 on, the base of scratch memory is no operand.
pub const HIDDEN_FLAT_SCRATCH: ScalarId = 128;
pub const SCC: ScalarId = 130;
/// Whether `vcc` and `exec` have no lanes. They are worked out only for an instruction that names one.
pub const VCCZ: ScalarId = 150;
pub const EXECZ: ScalarId = 151;
/// The lanes and the flags of an operation that does not take them straight from registers.
pub const STAGED_MASK: ScalarId = 152;
pub const STAGED_FLAGS: ScalarId = 154;
/// Takes what is written to `null`, and has room for the widest load.
pub const NOWHERE: ScalarId = 132;

/// A register, a pair of them or a constant, in a form that needs no branch to read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScalarSource {
    pub register: ScalarId,
    /// Which bits of the pair that starts there count.
    pub mask: u64,
    pub constant: u64,
}

impl ScalarSource {
    pub const fn constant(constant: u64) -> ScalarSource {
        ScalarSource { register: NOWHERE, mask: 0, constant }
    }

    pub const fn register(register: ScalarId, words: u8) -> ScalarSource {
        ScalarSource { register, mask: if words == 1 { u32::MAX as u64 } else { u64::MAX }, constant: 0 }
    }

    /// Its low word, or with 1 its high one.
    #[inline(always)]
    pub fn word(self, index: u8) -> ScalarSource {
        let part = |bits: u64| bits >> (32 * index) & 0xffff_ffff;
        ScalarSource { register: self.register + index, mask: part(self.mask), constant: part(self.constant) }
    }
}

/// They lie apart, since a processor stalls when it loads as one pair what it has just stored as two words.
#[derive(Clone, Copy, Hash)]
#[repr(align(8))]
struct Register(u32);

/// One more than there are numbers, so that any has a pair.
#[derive(Hash)]
pub struct Scalars([Register; 257]);

impl Scalars {
    pub fn filled_with(word: u32) -> Scalars {
        Scalars([Register(word); 257])
    }

    #[inline(always)]
    pub fn pair(&self, register: ScalarId) -> u64 {
        let first = usize::from(register);
        u64::from(self.0[first].0) | u64::from(self.0[first + 1].0) << 32
    }

    /// The word of a mask for one half of a wave.
    #[inline(always)]
    pub fn of_half(&self, mask: ScalarId, half: usize) -> u32 {
        self.0[usize::from(mask) + half].0
    }

    #[inline(always)]
    pub fn set_half(&mut self, mask: ScalarId, half: usize, word: u32) {
        self.0[usize::from(mask) + half].0 = word;
    }

    #[inline(always)]
    pub fn read(&self, source: ScalarSource) -> u64 {
        self.pair(source.register) & source.mask | source.constant
    }

    #[inline(always)]
    pub fn read_word(&self, source: ScalarSource) -> u32 {
        self[source.register] & source.mask as u32 | source.constant as u32
    }

    #[inline(always)]
    pub fn set(&mut self, register: ScalarId, words: u8, value: u64) {
        let first = usize::from(register);
        self.0[first].0 = value as u32;
        if words == 2 {
            self.0[first + 1].0 = (value >> 32) as u32;
        }
    }

    #[inline(always)]
    pub fn set_all(&mut self, first: ScalarId, words: impl IntoIterator<Item = u32>) {
        for (register, word) in self.0[first.into()..].iter_mut().zip(words) {
            register.0 = word;
        }
    }
}

impl Index<ScalarId> for Scalars {
    type Output = u32;

    #[inline(always)]
    fn index(&self, register: ScalarId) -> &u32 {
        &self.0[usize::from(register)].0
    }
}

impl IndexMut<ScalarId> for Scalars {
    #[inline(always)]
    fn index_mut(&mut self, register: ScalarId) -> &mut u32 {
        &mut self.0[usize::from(register)].0
    }
}
