//! What the IR means, in the most obvious way. Internal to warpsmith: no stable API.
//!
//! [`Program::load`] puts a verified module's variables into a [`Memory`], and [`Program::call`] runs one of its
//! functions to the end, with a [`Host`] to supply the functions that it only declares. A [`Thread`] does the same in
//! steps, for a caller that interleaves several, as [`Grid::launch`] does to run a kernel.
//!
//! Undefined behaviour is a fault at the instruction's place: an access that is out of bounds, misaligned or to a dead
//! stack slot, a division by zero, `unreachable`, and poison that reaches a branch, an address or a divisor. Where the
//! IR leaves a choice, `undef` and fresh memory are zero, and a stored poison reads back as some ordinary value. All
//! address spaces share one range of 64-bit addresses, so a function with 32-bit pointers is refused.

mod access;
mod collective;
mod datum;
mod float;
mod grid;
mod integer;
mod memory;
mod program;
mod pure;
mod thread;

pub use datum::{Datum, Word};
pub use grid::Grid;
pub use memory::{Heap, Memory};
pub use program::Program;
pub use thread::{MAX_CALL_DEPTH, MAX_STACK_BYTES, Stop, Thread};
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::Type;

/// A program's surroundings: its memory, and whatever it calls but does not define.
pub trait Host: Memory {
    /// Gives a value of type `call.result`, which is [`Datum::void`] where there is none. An error ends the program,
    /// and gets the place of the call unless it has one.
    fn call(&mut self, call: &Call<'_>) -> Result<Datum>;
}

/// A call that the module cannot serve itself.
#[derive(Clone, Debug)]
pub struct Call<'m> {
    pub callee: Callee,
    /// Of inline assembly, its template.
    pub name: &'m str,
    /// The extra arguments of a variadic call follow the fixed ones.
    pub arguments: Vec<Datum>,
    pub result: Type,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Function,
    Intrinsic,
    Asm,
}

impl Call<'_> {
    /// The fault for a call that nobody serves.
    pub fn refusal(&self) -> Diagnostic {
        let message = match self.callee {
            Callee::Function => format!("`{}` is called, but not defined", self.name),
            Callee::Intrinsic => format!("the interpreter cannot run `{}`", self.name),
            Callee::Asm => format!("the interpreter cannot run the inline assembly `{}`", self.name),
        };
        Diagnostic::at(self.span, message)
    }
}
