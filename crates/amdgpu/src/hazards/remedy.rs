//! What has to stand between the two instructions of a hazard.

use std::fmt;

use crate::isa::{Dependency, File, Generation, Instruction, Isa, Mnemonic, Register, Special, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// This many more wait states. Any instruction is one, and `s_nop n` is n + 1.
    States(u8),
    /// Any vector ALU instruction.
    VectorNop,
    /// A vector ALU instruction other than `v_nop`.
    VectorMove,
    /// Any scalar ALU instruction.
    ScalarMove,
    /// `s_waitcnt_depctr` or `s_wait_alu`, with a zero in this field.
    Await(Dependency),
    /// `s_waitcnt_vscnt null, 0`.
    AwaitStores,
}

impl Remedy {
    /// An instruction to put before `later`. One `s_nop` may be too few, so ask the tracker again afterwards.
    pub fn instruction(self, isa: Isa, later: &Instruction) -> Instruction {
        let null = Value::Special(Special::Null);
        let (name, operands): (&str, &[Value]) = match self {
            Remedy::States(count) => ("s_nop", &[Value::Int(i64::from(count.clamp(1, 16)) - 1)]),
            Remedy::VectorNop => ("v_nop", &[]),
            // A source of the later instruction has been waited for, so moving it onto itself harms nothing.
            Remedy::VectorMove => {
                let source = later.operands.get(1).map(|operand| operand.value);
                ("v_mov_b32", &[source.unwrap_or(Value::Register(Register::new(File::Vector, 0, 1))); 2])
            }
            Remedy::ScalarMove => ("s_mov_b32", &[null, Value::Int(0)]),
            Remedy::Await(dependency) => {
                let name = if isa.generation() >= Generation::Gfx12 { "s_wait_alu" } else { "s_waitcnt_depctr" };
                (name, &[Value::Int(dependency.operand(isa).into())])
            }
            Remedy::AwaitStores => ("s_waitcnt_vscnt", &[null, Value::Int(0)]),
        };
        let mut instruction = Instruction::new(Mnemonic::named(name.as_bytes()).expect("the tables have these"));
        instruction.operands.extend(operands.iter().map(|&value| value.into()));
        instruction
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Remedy::States(1) => f.write_str("1 more wait state (`s_nop 0`)"),
            Remedy::States(count @ ..=16) => write!(f, "{count} more wait states (`s_nop {}`)", count - 1),
            Remedy::States(count) => write!(f, "{count} more wait states (`s_nop 15` and `s_nop {}`)", count - 17),
            Remedy::VectorNop => f.write_str("a `v_nop` or another vector ALU instruction"),
            Remedy::VectorMove => f.write_str("a vector ALU instruction other than `v_nop`"),
            Remedy::ScalarMove => f.write_str("a scalar ALU instruction, such as `s_mov_b32 null, 0`"),
            Remedy::Await(dependency) => write!(f, "a wait for `{}(0)`", dependency.name()),
            Remedy::AwaitStores => f.write_str("`s_waitcnt_vscnt null, 0`"),
        }
    }
}
