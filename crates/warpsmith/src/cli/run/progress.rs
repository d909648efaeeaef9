//! What the user sees while a kernel runs.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warpsmith::{Error, Observer, Result};

use crate::cli::files;

/// A run that ends sooner shows no progress.
const QUIET_TIME: Duration = Duration::from_secs(1);

/// Prints what the kernel prints, and for a long run draws a bar, if standard error is a terminal.
pub struct Terminal {
    started: Instant,
    bar: OnceLock<ProgressBar>,
    /// Why some of the output was lost.
    failure: OnceLock<Error>,
}

impl Terminal {
    pub fn new() -> Terminal {
        Terminal { started: Instant::now(), bar: OnceLock::new(), failure: OnceLock::new() }
    }

    /// Fails unless all that was printed has been written.
    pub fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    fn new_bar(&self, blocks: u64) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_bar} {human_pos} of {human_len} blocks");
        let bar = ProgressBar::new(blocks).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.with_elapsed(self.started.elapsed()).with_finish(ProgressFinish::AndClear)
    }
}

impl Observer for Terminal {
    fn print(&self, text: &[u8]) {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
        // As with C's printf, a kernel goes on whether or not its text can be written.
        if self.failure.get().is_none()
            && let Err(failure) = files::write(None, text)
        {
            self.failure.get_or_init(|| failure);
        }
    }

    fn progress(&self, done: u64, blocks: u64) {
        if self.started.elapsed() > QUIET_TIME {
            self.bar.get_or_init(|| self.new_bar(blocks)).set_position(done);
        }
    }
}
