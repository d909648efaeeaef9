//! The launches that run beside the host, each on a thread of its own. The first fault of one ends them all.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, Scope};

use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_runtime::{Detached, Observer, Streams};

pub(crate) struct Launches<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    observer: &'env dyn Observer,
    pub streams: Streams,
    pub cancel: Arc<AtomicBool>,
    fault: Arc<OnceLock<Diagnostic>>,
}

impl<'scope, 'env> Launches<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, observer: &'env dyn Observer) -> Self {
        Launches { scope, observer, streams: Streams::default(), cancel: Arc::default(), fault: Arc::default() }
    }

    /// Fails if a launch has.
    pub fn check(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    pub fn wait(&mut self, stream: u64) -> Result<()> {
        self.streams.wait(stream);
        self.check()
    }

    pub fn wait_for_all(&self) -> Result<()> {
        self.streams.wait_for_all();
        self.check()
    }

    /// Ends every launch, for a host that goes no further.
    pub fn abandon(&self) {
        self.cancel.store(true, Ordering::Relaxed);
        self.streams.wait_for_all();
    }

    pub fn start(&mut self, stream: u64, launch: Detached, site: Span) -> Result<()> {
        let turn = self.streams.enqueue(stream);
        let observer = self.observer;
        let cancel = Arc::clone(&self.cancel);
        let fault = Arc::clone(&self.fault);
        let run = move |listener: &dyn Observer| {
            if !cancel.load(Ordering::Relaxed)
                && let Err(error) = launch(listener)
            {
                // The others end only after this fault is known, so none of them can pass for the first.
                fault.get_or_init(|| {
                    if !cancel.swap(true, Ordering::Relaxed) {
                        observer.fault(&error);
                    }
                    launched_at(site, error.into())
                });
            }
        };
        let thread = Builder::new().spawn_scoped(self.scope, move || turn.run(observer, run));
        thread.map_err(|error| Diagnostic::new(format!("cannot start a thread for this launch: {error}")))?;
        self.check()
    }
}

/// A launch's fault, as the host reports it.
pub(crate) fn launched_at(site: Span, fault: Diagnostic) -> Diagnostic {
    if fault.span().is_some() { fault.with_related(site, "launched here") } else { fault.or_at(site) }
}
