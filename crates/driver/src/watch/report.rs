//! The wording of a race between streams or with the host, and of the host's use of freed memory.

use std::sync::Arc;

use warpsmith_base::{Diagnostic, Sources, demangle};
use warpsmith_sanitizer::streams::Race;

use super::caller::Caller;
use crate::streams::{Origin, Queue};

pub enum Deed {
    Kernel(String),
    /// Such as "a copy".
    Other(&'static str),
    /// It uses no memory.
    Nothing,
}

/// A task, and who asked for it.
pub struct Submission {
    pub queue: Queue,
    pub deed: Deed,
    pub caller: Caller,
}

/// The later of the two that race.
pub enum Side<'a> {
    Host(&'a Caller),
    /// The place is in a kernel's source, or empty.
    Work {
        submission: &'a Submission,
        place: String,
    },
}

impl Submission {
    fn name(&self) -> String {
        match &self.deed {
            Deed::Kernel(name) => format!("the kernel `{}`", demangle(name)),
            Deed::Other(name) => (*name).to_owned(),
            Deed::Nothing => "a command".to_owned(),
        }
    }

    fn stream(&self) -> String {
        match self.queue.origin {
            Origin::Legacy => "the default stream".to_owned(),
            Origin::Thread(_) => "a thread's default stream".to_owned(),
            Origin::Created(number) => format!("stream {number}"),
        }
    }

    fn note(&self, writes: bool, place: &str) -> String {
        let called = self.caller.place().map(|place| format!(" at {place}")).unwrap_or_default();
        let within = if place.is_empty() { String::new() } else { format!(", at {place}") };
        format!("{} was put in {}{called}, and {} them{within}", self.name(), self.stream(), verb(writes))
    }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

fn host_note(caller: &Caller, writes: bool) -> String {
    match caller.place() {
        Some(place) => format!("the host {} them at {place}", verb(writes)),
        None => "build the host's code with -g to see its line".to_owned(),
    }
}

pub fn describe_freed(caller: &Caller, writes: bool, place: &str) -> String {
    Diagnostic::new(format!("out of bounds: the host {} bytes at {place}, which was freed", verb(writes)))
        .with_note(host_note(caller, writes))
        .render(&Sources::default())
}

/// Two races with the same identity are one mistake.
pub fn identity(race: &Race<Arc<Submission>>, later: &Side<'_>) -> String {
    let later = match later {
        Side::Host(caller) => caller,
        Side::Work { submission, .. } => &submission.caller,
    };
    format!("{:?}{later:?}", race.earlier.caller)
}

pub fn describe(race: &Race<Arc<Submission>>, later: &Side<'_>, place: &str) -> String {
    let earlier = &race.earlier;
    let stream = earlier.stream();
    let does = verb(race.later.writes);
    let (who, note, help) = match later {
        Side::Host(caller) => (
            "the host".to_owned(),
            host_note(caller, race.later.writes),
            format!(
                "the host has to wait for {stream} first: with cudaStreamSynchronize, cudaDeviceSynchronize, or \
                 cudaEventSynchronize on an event that is recorded after {}",
                earlier.name()
            ),
        ),
        Side::Work { submission, place } => (
            format!("{} in {}", submission.name(), submission.stream()),
            submission.note(race.later.writes, place),
            match submission.queue == earlier.queue {
                true => "they are nodes of a graph, and no path of edges leads from one to the other".to_owned(),
                false => format!(
                    "one stream has to wait for the other: record an event in {stream} after {}, and give it to \
                     cudaStreamWaitEvent in {}",
                    earlier.name(),
                    submission.stream()
                ),
            },
        ),
    };
    let doing = if race.earlier_writes { "writing" } else { "reading" };
    let message =
        format!("race: {who} {does} bytes at {place}, while {} in {stream} may be {doing} them", earlier.name());
    let diagnostic =
        Diagnostic::new(message).with_note(note).with_note(earlier.note(race.earlier_writes, &race.earlier_place));
    diagnostic.with_help(help).render(&Sources::default())
}
