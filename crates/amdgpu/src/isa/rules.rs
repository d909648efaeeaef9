//! The hardware's rules that concern several operands at once.

use warpsmith_amdgpu_spec::{Encoding, Extension};

use super::Reason::{self, Rule};
use super::tables::Form;
use super::{File, Generation, Instruction, Isa, Modifier, Register, Special, Value};

/// The different scalar values that an instruction reads.
#[derive(Default)]
pub(super) struct Reads {
    registers: [u16; 6],
    count: u8,
    pub literal: bool,
}

impl Reads {
    #[inline]
    pub fn scalar(&mut self, code: u32, width: u8) {
        let register = (code as u16) << 7 | u16::from(width);
        let count = usize::from(self.count);
        if !self.registers[..count].contains(&register) {
            self.registers[count] = register;
            self.count += 1;
        }
    }

    fn total(&self) -> u8 {
        self.count + u8::from(self.literal)
    }
}

#[inline]
pub(super) fn check(isa: Isa, form: &Form, instruction: &Instruction, reads: &Reads) -> Result<(), Reason> {
    use Encoding::{Vop1, Vop2, Vop3, Vop3p, Vopc};
    if reads.total() > 1 && matches!(form.format().encoding, Vop1 | Vop2 | Vopc | Vop3 | Vop3p) {
        constant_bus(isa, form, instruction, reads)?;
    }
    if form.format().extension == Extension::Dpp && isa.set.has_unified_registers() {
        wide_dpp(instruction)?;
    }
    Ok(())
}

/// Scalar registers and literals reach the vector unit over a bus that carries one or two of them.
fn constant_bus(isa: Isa, form: &Form, instruction: &Instruction, reads: &Reads) -> Result<(), Reason> {
    let name = form.mnemonic.name();
    let has_m0 = || instruction.operands.iter().any(|operand| operand.value == Value::Special(Special::M0));
    let is_wide_shift =
        || ["v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"].iter().any(|shift| name.starts_with(shift));
    if isa.generation() >= Generation::Gfx10 && !is_wide_shift() || name == "v_writelane_b32" && has_m0() {
        (reads.total() <= 2).then_some(()).ok_or(Rule("the instruction can read only two scalar registers or literals"))
    } else {
        Err(Rule("the instruction can read only one scalar register or literal"))
    }
}

fn wide_dpp(instruction: &Instruction) -> Result<(), Reason> {
    let is_wide = |value: Value| matches!(value, Value::Register(Register { file: File::Vector, count: 2.., .. }));
    let broadcasts = instruction.modifier(Modifier::DppControl).is_some_and(|control| control >> 4 == 0x15);
    if !broadcasts && instruction.operands.iter().any(|operand| is_wide(operand.value)) {
        return Err(Rule("with 64-bit operands the only DPP control is `row_newbcast`"));
    }
    Ok(())
}

/// The halves of a pair read their vector sources at once, so the same source of each must lie in different banks.
pub(super) fn check_pair(isa: Isa, halves: [&Instruction; 2], reads: &Reads) -> Result<(), Reason> {
    let [x, y] = halves.map(|half| {
        // The second vector source of `v_dual_fmamk_f32` comes after its constant, and is read as a third.
        [1, 2].map(|position| match half.operands.get(position).map(|operand| operand.value) {
            Some(Value::Register(register)) if register.file == File::Vector => Some(register.first),
            _ => None,
        })
    });
    let both_move = halves.iter().all(|half| half.mnemonic.name() == "v_dual_mov_b32");
    let shares_ports = isa.generation() >= Generation::Gfx12;
    let clash =
        |(x, y): (Option<u16>, Option<u16>)| x.zip(y).is_some_and(|(x, y)| x % 4 == y % 4 && !(shares_ports && x == y));
    if x.into_iter().zip(y).any(clash) && !(shares_ports && both_move) {
        return Err(Rule("the same source of both halves must lie in different banks (register number modulo 4)"));
    }
    (reads.total() <= 2).then_some(()).ok_or(Rule("a pair can read only two scalar registers or literals"))
}
