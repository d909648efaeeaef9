//! What a program calls but does not define, and who serves that.

use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{AsmId, IntrinsicId, Type};

use crate::{Datum, Memory};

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
