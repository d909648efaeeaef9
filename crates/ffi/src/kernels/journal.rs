//! The file in which the libraries tell a test harness what went wrong, from any of a test's processes.
//!
//! `WARPSMITH_JOURNAL` names it. Each entry is a line with its kind, then any text, and then a NUL.

use std::fs::OpenOptions;
use std::io::Write;

/// Something that was printed to standard error.
pub fn note_report(message: &str) {
    append("report", message);
}

/// A fault or a finding that no test can have meant.
pub fn note_failure() {
    append("failure", "");
}

/// In one write, so that the entries of several processes do not mix.
fn append(kind: &str, text: &str) {
    let Some(path) = std::env::var_os("WARPSMITH_JOURNAL") else { return };
    let entry = format!("{kind}\n{}\0", text.replace('\0', ""));
    let _ = OpenOptions::new().append(true).open(path).and_then(|mut file| file.write_all(entry.as_bytes()));
}
