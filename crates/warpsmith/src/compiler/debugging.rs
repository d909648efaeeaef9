//! The switches for whoever hunts a bug in the optimiser.

use super::Compiler;

/// How to watch the optimiser, or to hold it back. [`Compiler::debugging`] takes it.
///
/// The passes change between releases, and a name that is no pass's matches nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Debugging {
    /// Each function is [listed](crate::Notice::Listing) after these passes, or after `all`.
    pub print_after: Vec<String>,
    /// These passes are left out.
    pub disabled_passes: Vec<String>,
    /// Optimising stops after this many runs of a pass.
    pub pass_limit: Option<usize>,
    /// Whether the IR is verified after each pass.
    pub verify_each: bool,
    /// Whether the time of each pass is [listed](crate::Notice::Listing).
    pub time_passes: bool,
}

impl Debugging {
    /// The names of the passes that may be left out.
    pub fn passes() -> impl Iterator<Item = &'static str> {
        warpsmith_compiler::pass_names()
    }
}

impl Compiler {
    /// Watches the optimiser, or holds it back.
    pub fn debugging(mut self, debugging: Debugging) -> Compiler {
        self.options.print_after = debugging.print_after;
        self.options.disabled_passes = debugging.disabled_passes;
        self.options.pass_limit = debugging.pass_limit;
        self.options.verify_each = debugging.verify_each;
        self.options.time_passes = debugging.time_passes;
        self
    }
}
