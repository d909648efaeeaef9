//! The instructions that read and write memory.

use num_bigint::BigInt;
use smallvec::{SmallVec, smallvec};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, AtomicOp, Flags, Inst, MemoryKind, Op, Type, Value, mask};

use crate::datum::{decode, decode_shades, encode, encode_shades};
use crate::flaw::{Cause, worst};
use crate::integer::Exact;
use crate::lanewise::Operation;
use crate::memory::{home_of, kind_at, window};
use crate::pure::Registers;
use crate::referee::Referee;
use crate::{Memory, Shade, Word};

impl Registers<'_> {
    /// The generic address that a pointer holds.
    #[inline]
    fn address(&self, pointer: Value, align: Align, referee: &mut Referee) -> Result<u64> {
        let space = home_of(self.types, self.types.memory_kind(self.function.ty(pointer)));
        let align = align.bytes();
        let address = referee.rely_on(self.get(pointer), "the address")?.wrapping_add(window(space));
        if address & (align - 1) != 0 {
            return Err(Diagnostic::new(format!("the address {address:#x} is not aligned to {align} bytes")));
        }
        if space == MemoryKind::Global && kind_at(address) != space {
            return Err(Diagnostic::new(
                "a pointer to global memory holds the address of shared, local or constant memory",
            ));
        }
        Ok(address)
    }

    /// Makes a load, a store or an atomic operation, and appends its result if it has one.
    pub fn access(
        &self,
        inst: &Inst,
        args: &[Value],
        memory: &mut dyn Memory,
        referee: &mut Referee,
        result: &mut Vec<Word>,
    ) -> Result<()> {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access)) = inst.op
        else {
            unreachable!("{:?} is no access", inst.op)
        };
        let ty = args.get(1).map_or(inst.ty, |&stored| self.function.ty(stored));
        let size = self.types.store_size(ty) as usize;
        if size == 0 {
            return Ok(());
        }
        let address = self.address(args[0], access.align, referee)?;
        if inst.ty != Type::VOID {
            let (bytes, shades) = memory.load(address, size)?;
            decode(self.types, ty, bytes, result);
            decode_shades(self.types, ty, shades, result);
            blame_the_load(ty, referee, result);
        }
        let updated;
        let stored = match inst.op {
            Op::Store(_) => self.get(args[1]),
            Op::CompareExchange(_) if result.iter().zip(self.get(args[1])).all(|(a, b)| a.bits == b.bits) => {
                self.get(args[2])
            }
            Op::Atomic(op, _) => {
                updated = update(op, ty, kind_at(address), [result, self.get(args[1])], referee)?;
                &updated
            }
            _ => return Ok(()),
        };
        let mut bytes: SmallVec<[u8; 32]> = smallvec![0; size];
        encode(self.types, ty, stored, &mut bytes);
        referee.note_store(address, size as u64);
        memory.store(address, &bytes, &encode_shades(self.types, ty, stored))
    }

    pub fn bulk(&self, op: Op, args: &[Value], memory: &mut dyn Memory, referee: &mut Referee) -> Result<()> {
        let length = referee.rely_on(self.get(args[2]), "the length")?;
        match op {
            _ if length == 0 => {}
            Op::MemSet(align) => {
                let to = self.address(args[0], align, referee)?;
                let byte = self.get(args[1])[0];
                referee.note_store(to, length);
                let length = memory.bytes(to, length as usize)?.len();
                let shades =
                    vec![Shade::new(byte.unknown as u8, byte.flaw); if byte.is_defined() { 0 } else { length }];
                memory.store(to, &vec![byte.bits as u8; length], &shades)?;
            }
            Op::MemCopy(to, from) | Op::MemMove(to, from) => {
                let to = self.address(args[0], to, referee)?;
                let from = self.address(args[1], from, referee)?;
                referee.note_store(to, length);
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

/// A scalar with no defined bit is not padding that is copied with its neighbours, but a variable that was never set.
#[inline]
fn blame_the_load(ty: Type, referee: &Referee, loaded: &mut [Word]) {
    if let ([word], true) = (loaded, ty.is_scalar())
        && word.flaw.cause == Cause::Fresh
        && word.unknown == mask(ty.bits())
    {
        word.flaw = referee.flaw(Cause::Uninitialised);
    }
}

pub fn copy(memory: &mut dyn Memory, to: u64, from: u64, length: u64) -> Result<()> {
    let (bytes, shades) = memory.load(from, length as usize)?;
    let bytes = bytes.to_vec();
    let shades = shades.to_vec();
    memory.store(to, &bytes, &shades)
}

/// What an atomic operation leaves in memory.
pub fn update(
    op: AtomicOp,
    ty: Type,
    space: MemoryKind,
    values: [&[Word]; 2],
    referee: &mut Referee,
) -> Result<Vec<Word>> {
    let [old, operand] = values;
    let mut new = Vec::new();
    if let Some(plain) = op.binary() {
        // The GPU's own `f32` addition in global memory flushes subnormals, and LLVM uses it regardless.
        let flushes = op == AtomicOp::Fadd && space == MemoryKind::Global;
        let operation = Operation { op: plain, flags: Flags::empty(), from: ty, to: ty, flushes };
        return operation.apply([old, operand, &[]], referee, &mut new).map(|()| new);
    }
    let (old, operand) = (BigInt::unsigned(old), BigInt::unsigned(operand));
    let exact = match op {
        AtomicOp::Exchange => return Ok(values[1].to_vec()),
        AtomicOp::Nand => !(old & operand),
        AtomicOp::IncrementWrap if old >= operand => BigInt::ZERO,
        AtomicOp::IncrementWrap => old + 1,
        AtomicOp::DecrementWrap if old == BigInt::ZERO || old > operand => operand,
        AtomicOp::DecrementWrap => old - 1,
        _ if old >= operand => old - operand,
        _ => old,
    };
    exact.write(ty.bits(), &mut new);
    if let Some(flaw) = worst(values.into_iter().flatten()) {
        new.iter_mut().for_each(|word| *word = word.spoiled(flaw));
    }
    Ok(new)
}
