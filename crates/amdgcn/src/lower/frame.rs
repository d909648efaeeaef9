//! What a function does first and last: it moves the stack pointer, and keeps its caller's registers.
//!
//! A frame holds the arguments that came on the stack, the function's own memory, its spills, and then those registers.

use warpsmith_amdgpu::isa::{Modifier, Special, Value};

use super::{Lowerer, scalar, vector};
use crate::code::ItemKind;
use crate::mir::{FRAME_POINTER, STACK_ALIGN, STACK_POINTER};
use crate::select::scratch_spelling;

// These hold nothing as a function starts and as it returns.
const SAVED_EXEC: u16 = 16;
const CALLERS_FRAME: u16 = 18;
const FAR_ADDRESS: u16 = 19;

impl Lowerer<'_> {
    pub fn lay_out_frame(&mut self) {
        let count =
            if self.function.is_kernel { 0 } else { self.registers.holders.len() + self.registers.saved_vectors.len() };
        self.saves_start = self.usage.frame_bytes.next_multiple_of(4);
        let align = if self.function.moves_stack { STACK_ALIGN } else { 4 };
        self.usage.frame_bytes = (self.saves_start + 4 * count as u32).next_multiple_of(align);
    }

    pub fn prologue(&mut self) {
        let size = Value::Int(self.usage.frame_bytes.into());
        let [stack, frame] = [STACK_POINTER, FRAME_POINTER].map(|number| scalar(number, 1));
        if self.function.is_kernel {
            if self.function.moves_stack {
                self.emit("s_mov_b32", &[stack, size]);
            }
            return;
        }
        if self.function.moves_stack {
            self.emit("s_mov_b32", &[scalar(CALLERS_FRAME, 1), frame]);
            self.emit("s_mov_b32", &[frame, stack]);
            self.emit("s_add_i32|s_add_co_i32", &[stack, stack, size]);
        }
        self.transfer_holders(true);
        self.transfer_scalars(true);
        self.transfer_vectors(&self.registers.saved_vectors, self.registers.holders.len(), true);
    }

    pub fn epilogue(&mut self) {
        self.transfer_vectors(&self.registers.saved_vectors, self.registers.holders.len(), false);
        self.transfer_scalars(false);
        self.transfer_holders(false);
        if self.function.moves_stack {
            self.emit("s_mov_b32", &[scalar(STACK_POINTER, 1), scalar(FRAME_POINTER, 1)]);
            self.emit("s_mov_b32", &[scalar(FRAME_POINTER, 1), scalar(CALLERS_FRAME, 1)]);
        }
    }

    /// The lanes that are not active belong to the caller too.
    fn transfer_holders(&mut self, is_store: bool) {
        if self.registers.holders.is_empty() {
            return;
        }
        let saved = scalar(SAVED_EXEC, self.processor.mask_words());
        let (widen, restore, exec) = match self.processor.isa.wave64 {
            true => ("s_or_saveexec_b64", "s_mov_b64", Special::Exec),
            false => ("s_or_saveexec_b32", "s_mov_b32", Special::ExecLo),
        };
        self.emit(widen, &[saved, Value::Int(-1)]);
        self.transfer_vectors(&self.registers.holders, 0, is_store);
        self.emit(restore, &[Value::Special(exec), saved]);
    }

    fn transfer_scalars(&mut self, is_store: bool) {
        for (lane, &number) in (self.registers.first_saving_lane..).zip(&self.registers.saved_scalars) {
            let own = scalar(if number == FRAME_POINTER { CALLERS_FRAME } else { number }, 1);
            let holder = vector(self.registers.holders[(lane / self.processor.lanes()) as usize], 1);
            let lane = Value::Int((lane % self.processor.lanes()).into());
            if is_store {
                self.emit("v_writelane_b32", &[holder, own, lane])
            } else {
                self.emit("v_readlane_b32", &[own, holder, lane])
            }
        }
    }

    fn transfer_vectors(&mut self, numbers: &[u16], first_slot: usize, is_store: bool) {
        let mut base = scalar(self.function.frame_base().unwrap_or_default(), 1);
        let mut offset = self.saves_start + 4 * first_slot as u32;
        if !numbers.is_empty() && offset + 4 * numbers.len() as u32 > self.processor.scratch_reach() {
            self.emit("s_add_i32|s_add_co_i32", &[scalar(FAR_ADDRESS, 1), base, Value::Int(offset.into())]);
            base = scalar(FAR_ADDRESS, 1);
            offset = 0;
        }
        for run in numbers.chunk_by(|a, b| a + 1 == *b && b % 4 != 0) {
            let (odd, even) = run.split_at(usize::from(run[0] % 2 != 0));
            for part in [odd, even].into_iter().filter(|part| !part.is_empty()) {
                let data = vector(part[0], part.len() as u8);
                let values = if is_store { [Value::Off, data, base] } else { [data, Value::Off, base] };
                let mut instruction = self.instruction(scratch_spelling(part.len() as u8, is_store), &values);
                instruction.modifiers.push((Modifier::Offset, offset as i32));
                self.push(ItemKind::Instruction(instruction));
                offset += 4 * part.len() as u32;
            }
        }
    }
}
