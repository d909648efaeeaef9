//! Long work, done with the GIL released and with an eye on Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use warpsmith::{CancelToken, Error, ErrorKind, Notice};

use crate::error::Result;

/// As much as the program's main thread has. Python's threads may have far less.
const STACK_BYTES: usize = 8 << 20;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// What a job has of its caller.
#[derive(Clone, Default)]
pub struct Job {
    pub cancel: CancelToken,
    said: Arc<Mutex<Said>>,
}

#[derive(Default)]
struct Said {
    warnings: Vec<String>,
    printed: String,
}

impl Job {
    pub fn print(&self, text: &str) {
        self.said.lock().unwrap_or_else(PoisonError::into_inner).printed += text;
    }

    /// For a compiler or an assembler.
    pub fn listener(&self) -> impl Fn(Notice<'_>) -> warpsmith::Result<()> + Send + Sync + use<> {
        let job = self.clone();
        move |notice| {
            match notice {
                Notice::Warning(text) => {
                    job.said.lock().unwrap_or_else(PoisonError::into_inner).warnings.push(text.trim_end().into());
                }
                Notice::Print(text) => job.print(&String::from_utf8_lossy(text)),
                _ => {}
            }
            Ok(())
        }
    }
}

/// Python handles signals only on its main thread, and only when it is asked to. So the work has a thread of its own.
///
/// After a signal whose handler raises, the job is cancelled and left to end by itself. It owns all that it uses.
pub fn run<T: Send + 'static>(py: Python<'_>, work: impl FnOnce(&Job) -> Result<T> + Send + 'static) -> Result<T> {
    let job = Job::default();
    let own = job.clone();
    let (sender, mut receiver) = mpsc::channel();
    let builder = thread::Builder::new().name("warpsmith".into()).stack_size(STACK_BYTES);
    builder.spawn(move || _ = sender.send(work(&own))).map_err(PyErr::from)?;
    let result = loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(result) => break result,
            Err(RecvTimeoutError::Timeout) => py.check_signals().inspect_err(|_| job.cancel.cancel())?,
            Err(RecvTimeoutError::Disconnected) => {
                break Err(Error::new(ErrorKind::Internal, "Warpsmith has crashed, which is a bug").into());
            }
        }
    };
    let Said { warnings, printed } = std::mem::take(&mut *job.said.lock().unwrap_or_else(PoisonError::into_inner));
    if !warnings.is_empty() || !printed.is_empty() {
        py.import("warpsmith._results")?.call_method1("deliver", (warnings, printed))?;
    }
    result
}
