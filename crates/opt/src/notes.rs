//! What code for the sanitizer says of the faults that optimising would hide.

use warpsmith_ir::{AsmId, Build, Effects, Op, Type, Value};

/// The target's assembly for each note. The optimiser cannot see through any of them.
#[derive(Clone, Copy, Debug)]
pub struct Notes {
    /// These give the `i32` of a variable that nothing has written, of bytes that may be padding, and of a variable whose
    /// scope has ended. They take a constant that tells one from another.
    pub unset: AsmId,
    pub padding: AsmId,
    pub expired: AsmId,
    /// As `unset`, for an integer that is known to hold no bit fields.
    pub unset_integer: AsmId,
    /// These take the address of a stack slot, and a constant with a bit for each offset from which the program loads a
    /// scalar. That is a member, and no padding.
    pub scope_start: AsmId,
    pub scope_end: AsmId,
    /// Divides by an `i32`.
    pub quotient: AsmId,
}

impl Notes {
    pub(crate) fn scope_change(&self, starts: bool) -> Op {
        let effects = Effects::WRITES | Effects::OPERAND_MEMORY | Effects::SIDE_EFFECT;
        Op::Asm(if starts { self.scope_start } else { self.scope_end }, effects)
    }

    /// Whether the operation starts a scope, if it starts or ends one.
    pub(crate) fn starts_scope(&self, op: Op) -> Option<bool> {
        [true, false].into_iter().find(|starts| op == self.scope_change(*starts))
    }
}

/// A value of any scalar or vector type, with the word that a note gives in all its bits.
pub(crate) fn undefined_value(builder: &mut impl Build, note: AsmId, ty: Type) -> Value {
    let serial = builder.constant(Type::I32, builder.function().values.len() as u64);
    let word = builder.make(Op::Asm(note, Effects::empty()), Type::I32, &[serial]);
    let count = ty.total_bits().div_ceil(32);
    let words =
        if count == 1 { word } else { builder.make(Op::Build, Type::I32.vector(count), &vec![word; count as usize]) };
    let bits = builder.reinterpret(words, Type::int(32 * count));
    let bits = builder.cast(Op::Trunc, bits, Type::int(ty.total_bits()));
    builder.reinterpret(bits, ty)
}
