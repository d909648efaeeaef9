//! What the IR means, in the most obvious way. Internal to warpsmith: no stable API.
//!
//! [`Program::load`] puts a verified module's variables into a [`Memory`], and [`Program::call`] runs one of its
//! functions to the end, with a [`Host`] to supply the functions that it only declares. A [`Thread`] does the same in
//! steps, for a caller that interleaves several, as [`Grid::launch`] does to run a kernel.
//!
//! An access that is out of bounds, misaligned or to a constant, a division by zero and `unreachable` are faults at the
//! instruction's place. Poison and undefined bits are followed through values and memory (`flaw`), and the
//! [`Referee`] hears when one decides a branch, an address or a divisor. Where the IR allows several results, each run
//! takes its own (`choices`).

mod access;
mod arena;
mod choices;
mod datum;
mod flaw;
mod float;
mod integer;
mod kernel;
mod lanewise;
mod memory;
mod program;
mod pure;
mod referee;
mod thread;

pub use arena::Arena;
pub use choices::Freedom;
pub use datum::{Datum, Word};
pub use flaw::{Cause, Flaw, Shade};
pub use kernel::{Failure, FailureKind, Grid, Trace};
pub use memory::Memory;
pub use program::Program;
pub use referee::{Referee, source_line};
pub use thread::{MAX_CALL_DEPTH, MAX_STACK_BYTES, Stop, Thread};
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{AsmId, IntrinsicId, Type};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Function,
    Intrinsic(IntrinsicId),
    Asm(AsmId),
}

impl Call<'_> {
    /// The fault for a call that nobody serves.
    pub fn refusal(&self) -> Diagnostic {
        let message = match self.callee {
            Callee::Function => format!("`{}` is called, but not defined", self.name),
            Callee::Intrinsic(_) => format!("the interpreter cannot run `{}`", self.name),
            Callee::Asm(_) => format!("the interpreter cannot run the inline assembly `{}`", self.name),
        };
        Diagnostic::at(self.span, message)
    }
}
