//! The four instructions on 256-bit registers that dynasm 5.1 gets wrong: it swaps the sources of two, and has only the
//! 128-bit forms of the others.

use super::Assembler;
use super::allocate::Register;

pub struct Vex {
    /// 1 stands for `0f`, and 3 for `0f 3a`.
    map: u8,
    /// 1 stands for `66`.
    prefix: u8,
    opcode: u8,
}

pub const VSHUFPS: Vex = Vex { map: 1, prefix: 0, opcode: 0xc6 };
pub const VPBLENDD: Vex = Vex { map: 3, prefix: 1, opcode: 0x02 };
pub const VMOVMSKPS: Vex = Vex { map: 1, prefix: 0, opcode: 0x50 };
pub const VPMOVMSKB: Vex = Vex { map: 1, prefix: 1, opcode: 0xd7 };

impl Vex {
    /// An instruction with one source has 0 for its first.
    pub fn encode(&self, code: &mut Assembler, [to, first, second]: [Register; 3], immediate: &[u8]) {
        const IS_256_BITS: u8 = 4;
        let extensions = !(to >> 3 << 7 | second >> 3 << 5) & 0xe0;
        let registers = 0xc0 | (to & 7) << 3 | second & 7;
        code.extend([
            0xc4,
            extensions | self.map,
            (!first & 15) << 3 | IS_256_BITS | self.prefix,
            self.opcode,
            registers,
        ]);
        code.extend(immediate);
    }
}
