//! What a job says on its way.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use warpsmith_base::Sources;

use crate::error::Result;

/// Something that a compiler or an assembler says, apart from its result. The texts are whole lines.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// A warning of clang, of ptxas or of the assembler.
    Warning(&'a str),
    /// The IR after a pass, or the time of each pass, as a compiler's `Debugging` asks.
    Listing(&'a str),
    /// What an assembler's `.print` prints.
    Print(&'a [u8]),
    /// A file that was read from disk, such as a header or libdevice. The result depends on it.
    FileRead(&'a Path),
}

/// A function of the caller's, in a type that can be cloned, printed and kept across a panic.
pub(crate) struct Callback<F: ?Sized>(pub Option<AssertUnwindSafe<Arc<F>>>);

pub(crate) type Listener = Callback<dyn Fn(Notice<'_>) -> Result<()> + Send + Sync>;

impl<F: ?Sized> Callback<F> {
    pub fn new(function: Arc<F>) -> Self {
        Callback(Some(AssertUnwindSafe(function)))
    }
}

impl Listener {
    /// An empty text is not passed on.
    pub fn tell(&self, notice: Notice<'_>) -> Result<()> {
        match (&self.0, notice) {
            (None, _) | (_, Notice::Warning("") | Notice::Listing("")) => Ok(()),
            (Some(listener), _) => (listener.0)(notice),
        }
    }

    /// Tells of the files that the job has read since the last time.
    pub fn tell_of_files(&self, sources: &mut Sources) -> Result<()> {
        std::mem::take(&mut sources.paths_read).iter().try_for_each(|path| self.tell(Notice::FileRead(path)))
    }
}

impl<F: ?Sized> Clone for Callback<F> {
    fn clone(&self) -> Self {
        Callback(self.0.as_ref().map(|function| AssertUnwindSafe(function.0.clone())))
    }
}

impl<F: ?Sized> Default for Callback<F> {
    fn default() -> Self {
        Callback(None)
    }
}

impl<F: ?Sized> fmt::Debug for Callback<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
