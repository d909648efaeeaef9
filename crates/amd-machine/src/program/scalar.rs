//! Operations on scalar registers.

use super::CallSite;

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

/// Takes two sources, what the result's register and the next hold, and `scc`. Gives the result, and `scc`. A source of
/// 32 bits is extended with zeros.
pub type ScalarFunction = fn(u64, u64, u64, bool) -> (u64, bool);

pub struct ScalarAlu {
    pub function: ScalarFunction,
    pub site: CallSite,
    pub sources: [ScalarSource; 2],
    pub to: ScalarId,
    pub words: u8,
    pub exec: ExecEffect,
    pub sets_scc: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecEffect {
    None,
    /// The result goes to `exec`, and what that held goes to the result's register.
    Save,
    /// The result goes to both.
    Write,
}
