//! The instructions that read and write memory.

use num_bigint::BigInt;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, AtomicOp, Flags, Inst, Op, Type, Value};

use crate::datum::{decode, encode};
use crate::integer::Exact;
use crate::pure::{Registers, lanewise};
use crate::{Memory, Word};

impl Registers<'_> {
    /// The bits of a scalar that must not be poison; `role` says what it is used as.
    #[inline]
    pub fn defined(&self, value: Value, role: &str) -> Result<u64> {
        let word = self.get(value)[0];
        if word.poison { Err(Diagnostic::new(format!("{role} is poison"))) } else { Ok(word.bits) }
    }

    fn address(&self, pointer: Value, align: Align) -> Result<u64> {
        let (address, align) = (self.defined(pointer, "the address")?, align.bytes());
        if address & (align - 1) != 0 {
            return Err(Diagnostic::new(format!("the address {address:#x} is not aligned to {align} bytes")));
        }
        Ok(address)
    }

    /// Makes the access, and appends its result if it has one.
    pub fn access(&self, inst: &Inst, args: &[Value], memory: &mut dyn Memory, result: &mut Vec<Word>) -> Result<()> {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access)) = inst.op
        else {
            return self.bulk(inst.op, args, memory);
        };
        let ty = args.get(1).map_or(inst.ty, |&stored| self.function.ty(stored));
        let size = self.types.store_size(ty) as usize;
        if size == 0 {
            return Ok(());
        }
        let address = self.address(args[0], access.align)?;
        if inst.ty != Type::VOID {
            decode(self.types, ty, memory.bytes(address, size)?, result);
        }
        let updated;
        let stored = match inst.op {
            Op::Store(_) => self.get(args[1]),
            Op::CompareExchange(_) if result == self.get(args[1]) => self.get(args[2]),
            Op::Atomic(op, _) => {
                updated = update(op, ty, result, self.get(args[1]))?;
                &updated
            }
            _ => return Ok(()),
        };
        encode(self.types, ty, stored, memory.bytes_mut(address, size)?);
        Ok(())
    }

    fn bulk(&self, op: Op, args: &[Value], memory: &mut dyn Memory) -> Result<()> {
        let length = self.defined(args[2], "the length")?;
        match op {
            _ if length == 0 => {}
            Op::MemSet(align) => {
                memory.bytes_mut(self.address(args[0], align)?, length as usize)?.fill(self.get(args[1])[0].bits as u8);
            }
            Op::MemCopy(to, from) | Op::MemMove(to, from) => {
                let (to, from) = (self.address(args[0], to)?, self.address(args[1], from)?);
                copy(memory, to, from, length)?;
                if matches!(op, Op::MemCopy(..)) && (1..length).contains(&to.abs_diff(from)) {
                    return Err(Diagnostic::new("the source and the destination of `memcpy` overlap"));
                }
            }
            _ => unreachable!("{op:?} is no access"),
        }
        Ok(())
    }
}

pub fn copy(memory: &mut dyn Memory, to: u64, from: u64, length: u64) -> Result<()> {
    let bytes = memory.bytes(from, length as usize)?.to_vec();
    memory.bytes_mut(to, bytes.len()).map(|place| place.copy_from_slice(&bytes))
}

/// What an atomic operation leaves in memory.
fn update(op: AtomicOp, ty: Type, old: &[Word], operand: &[Word]) -> Result<Vec<Word>> {
    let mut new = Vec::new();
    let plain = match op {
        AtomicOp::Exchange => return Ok(operand.to_vec()),
        AtomicOp::Nand | AtomicOp::IncrementWrap | AtomicOp::DecrementWrap | AtomicOp::SubIfEnough => {
            let (old, operand) = (BigInt::unsigned(old), BigInt::unsigned(operand));
            let exact = match op {
                AtomicOp::Nand => !(old & operand),
                AtomicOp::IncrementWrap if old >= operand => BigInt::ZERO,
                AtomicOp::IncrementWrap => old + 1,
                AtomicOp::DecrementWrap if old == BigInt::ZERO || old > operand => operand,
                AtomicOp::DecrementWrap => old - 1,
                _ if old >= operand => old - operand,
                _ => old,
            };
            exact.write(ty.bits(), &mut new);
            return Ok(new);
        }
        AtomicOp::Add => Op::Add,
        AtomicOp::Sub => Op::Sub,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::Smin => Op::Smin,
        AtomicOp::Smax => Op::Smax,
        AtomicOp::Umin => Op::Umin,
        AtomicOp::Umax => Op::Umax,
        AtomicOp::UsubSat => Op::UsubSat,
        AtomicOp::Fadd => Op::Fadd,
        AtomicOp::Fsub => Op::Fsub,
        AtomicOp::MinNum => Op::MinNum,
        AtomicOp::MaxNum => Op::MaxNum,
        AtomicOp::Minimum => Op::Minimum,
        AtomicOp::Maximum => Op::Maximum,
        AtomicOp::MinimumNum => Op::MinimumNum,
        AtomicOp::MaximumNum => Op::MaximumNum,
    };
    lanewise(plain, Flags::empty(), [ty; 2], [old, operand, &[]], &mut new).map(|()| new)
}
