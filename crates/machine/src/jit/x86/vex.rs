//! The instructions on 256-bit registers that dynasm 5.1 gets wrong. It swaps the sources of the first two, has only the
//! 128-bit forms of the next two, and gives the last two the encodings of single precision.

use super::Assembler;
use super::allocate::Register;

pub struct Vex {
    /// 1 stands for `0f`, 2 for `0f 38`, and 3 for `0f 3a`.
    map: u8,
    /// 1 stands for `66`.
    prefix: u8,
    opcode: u8,
    is_wide: bool,
}

pub const VSHUFPS: Vex = Vex { map: 1, prefix: 0, opcode: 0xc6, is_wide: false };
pub const VPBLENDD: Vex = Vex { map: 3, prefix: 1, opcode: 0x02, is_wide: false };
pub const VMOVMSKPS: Vex = Vex { map: 1, prefix: 0, opcode: 0x50, is_wide: false };
pub const VPMOVMSKB: Vex = Vex { map: 1, prefix: 1, opcode: 0xd7, is_wide: false };
pub const VFMADD213PD: Vex = Vex { map: 2, prefix: 1, opcode: 0xa8, is_wide: true };
pub const VFMADD231PD: Vex = Vex { map: 2, prefix: 1, opcode: 0xb8, is_wide: true };

impl Vex {
    /// An instruction with one source has 0 for its first.
    pub fn encode(&self, code: &mut Assembler, [to, first, second]: [Register; 3], immediate: &[u8]) {
        const IS_256_BITS: u8 = 4;
        let extensions = !(to >> 3 << 7 | second >> 3 << 5) & 0xe0;
        let registers = 0xc0 | (to & 7) << 3 | second & 7;
        let form = u8::from(self.is_wide) << 7 | (!first & 15) << 3 | IS_256_BITS | self.prefix;
        code.extend([0xc4, extensions | self.map, form, self.opcode, registers]);
        code.extend(immediate);
    }
}
