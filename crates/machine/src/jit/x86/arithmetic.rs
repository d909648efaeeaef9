//! The host's instructions for the nodes that touch only registers. A result may share its register with any operand.

use dynasmrt::{DynasmApi, dynasm};

use super::Assembler;
use super::allocate::Register;
use super::vex::{VFMADD213PD, VFMADD231PD, VPBLENDD, VSHUFPS};
use crate::jit::op::{Binary, Integer, Unary};

const RAX: Register = 0;

/// The second operand of a scalar instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Immediate(i32),
}

pub fn integer(code: &mut Assembler, op: Integer, is_wide: bool, to: Register, a: Register, b: Operand) {
    macro_rules! with {
        ($R:ident, $last:literal) => {{
            macro_rules! plain {
                ($name:ident, $first:expr) => {
                    match b {
                        Operand::Register(b) => dynasm!(code; $name $R($first), $R(b)),
                        Operand::Immediate(b) => dynasm!(code; $name $R($first), b),
                    }
                };
            }
            // The result is made in place of the first operand, so not where the second is.
            let work = if b == Operand::Register(to) && a != to { RAX } else { to };
            match (op, b) {
                (Integer::Add, Operand::Register(b)) => return dynasm!(code; lea $R(to), [Rq(a) + Rq(b)]),
                (Integer::Add, Operand::Immediate(b)) => return dynasm!(code; lea $R(to), [Rq(a) + b]),
                (Integer::Multiply, Operand::Immediate(b)) if b > 0 && b.count_ones() == 1 => {
                    return integer(code, Integer::ShiftLeft, is_wide, to, a, Operand::Immediate(b.ilog2() as i32));
                }
                (Integer::Multiply, Operand::Immediate(b)) => return dynasm!(code; imul $R(to), $R(a), b),
                (Integer::ShiftLeft, Operand::Register(b)) => return dynasm!(code; shlx $R(to), $R(a), $R(b)),
                (Integer::ShiftRight, Operand::Register(b)) => return dynasm!(code; shrx $R(to), $R(a), $R(b)),
                (Integer::ShiftRightSigned, Operand::Register(b)) => return dynasm!(code; sarx $R(to), $R(a), $R(b)),
                (Integer::Equal | Integer::Less | Integer::LessSigned, _) => {
                    dynasm!(code; xor eax, eax);
                    plain!(cmp, a);
                    match op {
                        Integer::Equal => dynasm!(code; sete al),
                        Integer::Less => dynasm!(code; setb al),
                        _ => dynasm!(code; setl al),
                    }
                    return dynasm!(code; neg rax; mov Rq(to), rax);
                }
                _ => copy(code, work, a),
            }
            match (op, b) {
                (Integer::Multiply, Operand::Register(b)) => dynasm!(code; imul $R(work), $R(b)),
                (Integer::ShiftLeft, Operand::Immediate(b)) => dynasm!(code; shl $R(work), (b & $last) as i8),
                (Integer::ShiftRight, Operand::Immediate(b)) => dynasm!(code; shr $R(work), (b & $last) as i8),
                (Integer::ShiftRightSigned, Operand::Immediate(b)) => dynasm!(code; sar $R(work), (b & $last) as i8),
                (Integer::Subtract, _) => plain!(sub, work),
                (Integer::And, _) => plain!(and, work),
                (Integer::Or, _) => plain!(or, work),
                _ => plain!(xor, work),
            }
            copy(code, to, work);
        }};
    }
    if is_wide { with!(Rq, 63) } else { with!(Rd, 31) }
}

pub fn copy(code: &mut Assembler, to: Register, from: Register) {
    if to != from {
        dynasm!(code; mov Rq(to), Rq(from));
    }
}

pub fn unary(code: &mut Assembler, op: Unary, to: Register, a: Register) {
    match op {
        Unary::ShiftLeft(amount) => dynasm!(code; vpslld Ry(to), Ry(a), amount as i8),
        Unary::ShiftRight(amount) => dynasm!(code; vpsrld Ry(to), Ry(a), amount as i8),
        Unary::ShiftRightSigned(amount) => dynasm!(code; vpsrad Ry(to), Ry(a), amount as i8),
        Unary::Absolute => dynasm!(code; vpabsd Ry(to), Ry(a)),
        Unary::ToFloat => dynasm!(code; vcvtdq2ps Ry(to), Ry(a)),
        Unary::Truncate => dynasm!(code; vcvttps2dq Ry(to), Ry(a)),
        Unary::SquareRoot => dynasm!(code; vsqrtps Ry(to), Ry(a)),
        Unary::SquareRootDouble => dynasm!(code; vsqrtpd Ry(to), Ry(a)),
        Unary::Round(mode) => dynasm!(code; vroundps Ry(to), Ry(a), mode as i8),
    }
}

pub fn binary(code: &mut Assembler, op: Binary, to: Register, a: Register, b: Register) {
    macro_rules! instructions {
        ($($op:pat => $name:ident,)*) => {
            match op {
                $($op => dynasm!(code; $name Ry(to), Ry(a), Ry(b)),)*
                Binary::Pick(words) => VSHUFPS.encode(code, [to, a, b], &[words]),
                Binary::Mix(lanes) => VPBLENDD.encode(code, [to, a, b], &[lanes]),
            }
        };
    }
    instructions! {
        Binary::Add => vpaddd,
        Binary::Subtract => vpsubd,
        Binary::Multiply => vpmulld,
        Binary::MultiplyEven => vpmuludq,
        Binary::MultiplyEvenSigned => vpmuldq,
        Binary::Min => vpminsd,
        Binary::Max => vpmaxsd,
        Binary::MinUnsigned => vpminud,
        Binary::MaxUnsigned => vpmaxud,
        Binary::And => vpand,
        Binary::AndNot => vpandn,
        Binary::Or => vpor,
        Binary::Xor => vpxor,
        Binary::ShiftLeft => vpsllvd,
        Binary::ShiftRight => vpsrlvd,
        Binary::ShiftRightSigned => vpsravd,
        Binary::Equal => vpcmpeqd,
        Binary::Greater => vpcmpgtd,
        Binary::AddFloat => vaddps,
        Binary::SubtractFloat => vsubps,
        Binary::MultiplyFloat => vmulps,
        Binary::DivideFloat => vdivps,
        Binary::EqualFloat => vcmpeqps,
        Binary::LessFloat => vcmpltps,
        Binary::AtMostFloat => vcmpleps,
        Binary::UnorderedFloat => vcmpunordps,
        Binary::AddDouble => vaddpd,
        Binary::SubtractDouble => vsubpd,
        Binary::MultiplyDouble => vmulpd,
        Binary::DivideDouble => vdivpd,
        Binary::EqualDouble => vcmpeqpd,
        Binary::LessDouble => vcmpltpd,
        Binary::AtMostDouble => vcmplepd,
        Binary::UnorderedDouble => vcmpunordpd,
        Binary::Permute => vpermd,
        Binary::PermuteBytes => vpshufb,
        Binary::InterleaveLow => vunpcklps,
        Binary::InterleaveHigh => vunpckhps,
    }
}

pub fn multiply_add(code: &mut Assembler, is_double: bool, to: Register, [a, b, c]: [Register; 3]) {
    if to != c && (to == a || to == b) {
        let other = if to == a { b } else { a };
        return match is_double {
            false => dynasm!(code; vfmadd213ps Ry(to), Ry(other), Ry(c)),
            true => VFMADD213PD.encode(code, [to, other, c], &[]),
        };
    }
    if to != c {
        dynasm!(code; vmovaps Ry(to), Ry(c));
    }
    match is_double {
        false => dynasm!(code; vfmadd231ps Ry(to), Ry(a), Ry(b)),
        true => VFMADD231PD.encode(code, [to, a, b], &[]),
    }
}
