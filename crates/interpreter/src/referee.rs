//! What one run keeps beside the program's own state: its choices, and its reliance on undefined values.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Loc};

use crate::Word;
use crate::choices::Choices;
use crate::flaw::{Cause, Flaw, worst};

#[derive(Default)]
pub struct Referee {
    pub choices: Choices,
    /// The instruction that is running.
    pub at: Loc,
    /// How many basic blocks have been left.
    pub branches: u64,
    /// The first one. The run goes on with the value that a GPU would most likely have.
    pub misuse: Option<Misuse>,
    stops_at_poison: bool,
    /// An address, and which thread last stored there with which instruction.
    pub watched: Option<u64>,
    pub last_store: Option<(u64, Loc)>,
}

/// An undefined value has decided what the program does, which makes all that it does undefined.
#[derive(Clone, Copy, Debug)]
pub struct Misuse {
    role: &'static str,
    flaw: Flaw,
    at: Loc,
}

impl Referee {
    /// One for which relying on poison is a fault at once.
    pub fn strict() -> Referee {
        Referee { stops_at_poison: true, ..Referee::default() }
    }

    pub fn new(variation: u32, watched: Option<u64>) -> Referee {
        Referee { choices: Choices::new(variation), watched, ..Referee::default() }
    }

    #[inline]
    pub fn note_store(&mut self, address: u64, size: u64) {
        if self.watched.is_some_and(|watched| watched.wrapping_sub(address) < size) {
            self.last_store = Some((self.choices.thread, self.at));
        }
    }

    /// A flaw that the running instruction causes.
    pub fn flaw(&self, cause: Cause) -> Flaw {
        Flaw { cause, origin: self.at }
    }

    /// The low bits of a scalar that has to be defined; `role` says what it is used as.
    #[inline]
    pub fn rely_on(&mut self, scalar: &[Word], role: &'static str) -> Result<u64> {
        if let Some(flaw) = worst(scalar) {
            if self.stops_at_poison && flaw.cause.is_poison() {
                return Err(Diagnostic::new(format!("{role} is poison")));
            }
            self.misuse.get_or_insert(Misuse { role, flaw, at: self.at });
        }
        Ok(scalar[0].bits)
    }
}

impl Misuse {
    pub fn diagnostic(self, context: &Context) -> Diagnostic {
        let message = format!("{} is {}{}", self.role, self.flaw.cause.adjective(), source_line(context, self.at));
        self.flaw.explain(context, Diagnostic::new(message).or_at(context.span(self.at)))
    }
}

impl Flaw {
    /// Adds a note on where the value became undefined, if that is known.
    pub fn explain(self, context: &Context, diagnostic: Diagnostic) -> Diagnostic {
        if self.origin == Loc::NONE {
            return diagnostic;
        }
        let label = format!("{}{}", self.cause.deed(), source_line(context, self.origin));
        diagnostic.with_related(context.span(self.origin), label)
    }
}

/// Such as ", at saxpy.cu:3:20", or nothing where the IR has no line table.
pub fn source_line(context: &Context, loc: Loc) -> String {
    let line = Some(context.locations[loc].line).filter(|&index| index != 0).map(|index| context.lines[index as usize]);
    let named = line.and_then(|line| Some((context.files.get(line.file as usize)?, line)));
    named.map(|(file, line)| format!(", at {file}:{}:{}", line.line, line.column)).unwrap_or_default()
}
