//! Words a fault: which threads, which lines, and which bytes.

use warpsmith_base::Diagnostic;
use warpsmith_ptx::{coordinates, thread_name};

use super::Job;
use crate::access::{LOCAL_START, Pointer, Window};
use crate::error::{Act, Details, Fault, Party, Place, SourceLine};
use crate::program::Origin;
use crate::warp::LANES;
use crate::{Error, ErrorKind};

impl Job<'_> {
    /// Such as "thread (8,0,0) of block (1,0,0)".
    pub fn name_thread(&self, block: u64, thread: usize) -> String {
        thread_name(coordinates(thread as u64, self.launch.block), coordinates(block, self.launch.grid)).to_string()
    }

    fn source_line(&self, origin: Origin) -> Option<SourceLine> {
        let loc = origin.loc?;
        let (_, path) = self.module.syntax.files.iter().find(|(number, _)| *number == loc.file)?;
        Some(SourceLine { file: path.to_string(), line: loc.line, column: loc.column })
    }

    /// Such as ", at saxpy.cu:3:20", or nothing where the PTX has no line table.
    pub(super) fn name_source(&self, origin: Origin) -> String {
        let named = |SourceLine { file, line, column }| format!(", at {file}:{line}:{column}");
        self.source_line(origin).map(named).unwrap_or_default()
    }

    /// A fault of a lane of `warp` at `origin`, unless it names another warp or another place.
    #[cold]
    pub fn report(&self, block: u64, warp: usize, origin: Origin, fault: Fault) -> Error {
        let (thread, origin) = (fault.warp.unwrap_or(warp) * LANES + fault.lane, fault.origin.unwrap_or(origin));
        let acts = [Act { block, thread, origin, deed: fault.deed }].into_iter().chain(fault.other).collect::<Vec<_>>();
        fault.help.into_iter().fold(self.error(fault.kind, &acts, fault.place), Error::with_help)
    }

    /// The first act makes the message, and the others its notes.
    pub(super) fn error(&self, kind: ErrorKind, acts: &[Act], place: Option<Place>) -> Error {
        let told = |act: &Act| {
            format!("{} {}{}", self.name_thread(act.block, act.thread), act.deed, self.name_source(act.origin))
        };
        let message = format!("{}: {}", heading(kind), acts.first().map(told).unwrap_or_default());
        let mut diagnostic =
            Diagnostic::new(message).or_at(acts.first().map(|act| act.origin.span).unwrap_or_default());
        for act in acts.iter().skip(1) {
            diagnostic = diagnostic.with_related(act.origin.span, told(act));
        }
        let party = |act: &Act| Party {
            block: coordinates(act.block, self.launch.grid),
            thread: coordinates(act.thread as u64, self.launch.block),
            span: act.origin.span,
            source: self.source_line(act.origin),
        };
        let details = Details { kernel: self.kernel.name.clone(), parties: acts.iter().map(party).collect(), place };
        Error { kind, diagnostic: diagnostic.demangled(), details: Some(Box::new(details)) }
    }

    /// The buffer or the variable that an address is in or nearest to, if there is one.
    pub fn try_place(&self, Pointer { window, address, .. }: Pointer) -> Option<Place> {
        let place = |start: u64, size, name| Place { name, offset: address.wrapping_sub(start) as i64, size };
        match window {
            Window::Local => Some(place(LOCAL_START.into(), 0, "local memory".into())),
            Window::Shared => {
                let dynamic = (String::new(), self.dynamic_shared_start, self.launch.shared.into());
                let has_dynamic = self.launch.shared > 0 || self.program.shared.is_empty();
                let all = self.program.shared.iter().chain(has_dynamic.then_some(&dynamic));
                let distance = |start: u64, size: u64| {
                    start.saturating_sub(address).max((address + 1).saturating_sub(start + size))
                };
                Some(match all.min_by_key(|(_, start, size)| distance(*start, *size))? {
                    (name, start, size) if name.is_empty() => place(*start, *size, "dynamic shared memory".into()),
                    (name, start, size) => place(*start, *size, format!("the shared variable `{name}`")),
                })
            }
            _ => match self.parameter_region(address) {
                Some(region) => Some(place(region.base, region.size, "the kernel's parameter space".into())),
                None => self.memory.place(address),
            },
        }
    }

    /// Of an access that was made.
    pub fn place(&self, pointer: Pointer) -> Place {
        self.try_place(pointer).unwrap_or_default()
    }
}

fn heading(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Bounds => "out of bounds",
        ErrorKind::Align => "misaligned access",
        ErrorKind::Deadlock => "deadlock",
        ErrorKind::Race => "race",
        ErrorKind::Uninitialised => "uninitialised value",
        ErrorKind::Division => "division by zero",
        ErrorKind::Barrier => "divergent barrier",
        ErrorKind::Mask => "wrong mask",
        ErrorKind::Assertion => "assertion failed",
        ErrorKind::StackOverflow => "stack overflow",
        ErrorKind::OutOfMemory => "out of memory",
        ErrorKind::Timeout => "timeout",
        _ => "trap",
    }
}
