//! `--json`: how a run ended, as one object for a program to read.

use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use warpsmith::{Error, Location, Observer, Thread};

/// Keeps what is printed, since standard output is for the object alone.
#[derive(Default)]
pub struct Recorder(Mutex<Vec<u8>>);

impl Observer for Recorder {
    fn print(&self, text: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(text);
    }
}

impl Recorder {
    pub fn report(self, failure: Option<&Error>) -> String {
        let printed = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let fault = failure.map(describe);
        format!("{:#}\n", json!({ "ok": fault.is_none(), "fault": fault, "output": String::from_utf8_lossy(&printed) }))
    }
}

fn describe(error: &Error) -> Value {
    let fault = error.fault();
    let memory = fault.and_then(|fault| fault.memory.as_ref());
    json!({
        "kind": error.word(),
        "message": error.message(),
        "help": error.help(),
        "at": error.location().map(position),
        "kernel": fault.map(|fault| &fault.kernel),
        "memory": memory.map(|memory| json!({ "name": memory.name, "offset": memory.offset })),
        "threads": fault.iter().flat_map(|fault| &fault.threads).map(thread).collect::<Vec<_>>(),
    })
}

fn thread(it: &Thread) -> Value {
    let [ptx, source] = [&it.ptx, &it.source].map(|location| location.as_ref().map(position));
    json!({ "block": it.block, "thread": it.thread, "ptx": ptx, "source": source })
}

pub fn position(at: &Location) -> Value {
    json!({ "file": at.name, "line": at.line, "column": at.column })
}
