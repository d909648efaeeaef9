//! The registers through which PTX tells the sanitizer what the optimiser has taken away. A GPU sees only dead moves.

/// A move from one of these gives the value of a variable that nothing has written, of bytes that may be a struct's
/// padding, or of a variable whose scope has ended.
pub const UNSET: &str = "%sanitizer_unset";
pub const PADDING: &str = "%sanitizer_padding";
pub const EXPIRED: &str = "%sanitizer_expired";
/// As [`UNSET`], for an integer that is known to hold no bit fields, so that setting some of its bits does not help.
pub const UNSET_INTEGER: &str = "%sanitizer_unset_integer";

/// A move of a local variable's address to one of these says that its scope starts or ends.
pub const SCOPE_START: &str = "%sanitizer_scope_start";
pub const SCOPE_END: &str = "%sanitizer_scope_end";
