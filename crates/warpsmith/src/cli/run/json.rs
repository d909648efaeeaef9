//! `--json`: how a run ended, as one object for a program to read.

use std::sync::{Mutex, OnceLock, PoisonError};

use serde_json::{Value, json};
use warpsmith_base::{Diagnostic, Sources, Span};
use warpsmith_runtime::{Error, ErrorKind, Observer, Party};

/// Keeps what is printed, since standard output is for the object alone.
#[derive(Default)]
pub struct Recorder {
    printed: Mutex<Vec<u8>>,
    fault: OnceLock<Error>,
}

impl Observer for Recorder {
    fn print(&self, text: &[u8]) {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).extend(text);
    }

    fn fault(&self, error: &Error) {
        self.fault.get_or_init(|| error.clone());
    }
}

impl Recorder {
    pub fn report(self, failure: Option<&Diagnostic>, sources: &Sources) -> String {
        let printed = self.printed.into_inner().unwrap_or_else(PoisonError::into_inner);
        let fault = failure.map(|diagnostic| describe(diagnostic, self.fault.get(), sources));
        format!("{:#}\n", json!({ "ok": fault.is_none(), "fault": fault, "output": String::from_utf8_lossy(&printed) }))
    }
}

fn describe(diagnostic: &Diagnostic, error: Option<&Error>, sources: &Sources) -> Value {
    let details = error.and_then(|error| error.details.as_deref());
    let place = details.and_then(|details| details.place.as_ref());
    let parties = details.iter().flat_map(|details| &details.parties);
    json!({
        "kind": error.map_or("other", |error| word(error.kind)),
        "message": diagnostic.message(),
        "help": diagnostic.help(),
        "at": diagnostic.span().and_then(|span| position(span, sources)),
        "kernel": details.map(|details| &details.kernel),
        "memory": place.map(|place| json!({ "name": place.name, "offset": place.offset })),
        "threads": parties.map(|party| thread(party, sources)).collect::<Vec<_>>(),
    })
}

fn thread(party: &Party, sources: &Sources) -> Value {
    let source = party.source.as_ref().map(|at| json!({ "file": at.file, "line": at.line, "column": at.column }));
    json!({ "block": party.block, "thread": party.thread, "ptx": position(party.span, sources), "source": source })
}

pub fn position(span: Span, sources: &Sources) -> Option<Value> {
    sources.place(span).map(|at| json!({ "file": at.file, "line": at.line, "column": at.column }))
}

fn word(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Bounds => "bounds",
        ErrorKind::Align => "align",
        ErrorKind::Deadlock => "deadlock",
        ErrorKind::Race => "race",
        ErrorKind::Uninitialised => "uninitialised",
        ErrorKind::Division => "division",
        ErrorKind::Barrier => "barrier",
        ErrorKind::Mask => "mask",
        ErrorKind::Trap => "trap",
        ErrorKind::Assertion => "assertion",
        ErrorKind::StackOverflow => "stack",
        ErrorKind::Timeout => "timeout",
        _ => "other",
    }
}
