//! Stack memory. It grows upwards, and its addresses count the bytes of one lane.

use warpsmith_ir::{Align, Op, Type, Value};

use super::Selector;
use super::words::{Word, Words, ZERO};
use crate::mir::{Bank, Class, MAX_FRAME_BYTES, Operand, STACK_ALIGN, STACK_POINTER};

impl Selector<'_> {
    /// The address of new room in the frame.
    pub fn reserve(&mut self, size: u64, align: Align) -> Word {
        let known = if self.info.is_kernel { align.bytes() } else { align.bytes().min(STACK_ALIGN.into()) };
        let start = u64::from(self.out.usage.frame_bytes).next_multiple_of(known);
        let end = start.saturating_add(size).saturating_add(align.bytes() - known);
        if end > MAX_FRAME_BYTES.into() {
            self.fail(format!("this needs a stack frame of more than {MAX_FRAME_BYTES} bytes for each work-item"));
            return ZERO;
        }
        self.out.usage.frame_bytes = end as u32;
        let address = self.binary_const(Op::Add, self.given.frame, start as u32);
        if align.bytes() > known { self.rounded_up(address, align.bytes() as u32) } else { address }
    }

    fn rounded_up(&mut self, word: Word, multiple: u32) -> Word {
        let over = self.binary_const(Op::Add, word, multiple - 1);
        self.binary_const(Op::And, over, multiple.wrapping_neg())
    }

    pub fn is_fixed_size(&self, size: Value, position: usize) -> bool {
        self.function.bits(size).is_some() && self.plan.blocks[position].depth == 0
    }

    pub fn alloca(&mut self, size: Value, align: Align) -> Word {
        if let Some(bytes) = self.function.bits(size).filter(|_| self.is_fixed_size(size, self.position)) {
            return self.reserve(bytes, align);
        }
        // The lanes share one stack pointer, so each gets as much as the greediest.
        let own = self.word(size);
        let most = if self.is_scalar(own) { own } else { self.fold_lanes(Op::Umax, ZERO, own) };
        let top = self.stack_pointer();
        let start = if align.bytes() > STACK_ALIGN.into() { self.rounded_up(top, align.bytes() as u32) } else { top };
        let length = self.rounded_up(most, STACK_ALIGN);
        let end = self.binary(Op::Add, start, length);
        self.set_stack_pointer(end);
        start
    }

    pub fn stack_pointer(&mut self) -> Word {
        let top = self.fresh(Bank::Scalar, 1);
        self.emit("s_mov_b32", Class::Ordered, &[top.into()], &[Operand::Reserved(STACK_POINTER)]);
        self.with_width(Word::Reg(top), 31)
    }

    fn set_stack_pointer(&mut self, top: Word) {
        let top = self.tuple(Bank::Scalar, &[top]);
        self.emit("s_mov_b32", Class::Ordered, &[Operand::Reserved(STACK_POINTER)], &[top.into()]);
    }

    pub fn restore_stack(&mut self, saved: Value) -> Words {
        let top = self.word(saved);
        // Lanes that wait may still want what they have allocated since.
        let has_waiting_lanes = self.plan.blocks[self.position].next_awaited.is_some();
        if self.is_scalar(top) || !has_waiting_lanes {
            self.set_stack_pointer(top);
        }
        Words::new()
    }

    /// The pointer of this type, which may be a generic one.
    pub fn on_stack(&mut self, address: Word, ty: Type) -> Words {
        let mut words = Words::from_elem(address, 1);
        if ty.bits() == 64 {
            words.push(self.aperture_base(warpsmith_amdgpu::isa::Special::PrivateBase));
        }
        words
    }
}
