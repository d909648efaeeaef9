//! All that the optimiser knows of the machine.

use warpsmith_ir::Space;

use crate::notes::Notes;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Where the generic pointers that a kernel is given point.
    pub kernel_pointer_space: Space,
    pub stack_space: Space,
    /// Where parameters that are passed by value can be read in place.
    pub param_space: Space,
    /// The spaces in which an access is cheaper than through a generic pointer.
    pub inferred_spaces: &'static [Space],
    /// A space so small that addresses in it may be worked out in 32 bits, whatever the data layout says.
    pub small_space: Option<Space>,
    /// The intrinsics that ask whether a generic pointer is in a space.
    pub space_tests: &'static [(&'static str, Space)],
    /// In bytes.
    pub widest_access: u64,
    /// The intrinsics for a thread's index and its block's size, less the final `x`, `y` or `z`.
    pub thread_index: &'static str,
    pub block_size: &'static str,
    /// Assembly or an intrinsic that has one of these words in it may end its thread.
    pub final_words: &'static [&'static str],
    /// Where the code is for the sanitizer.
    pub notes: Option<Notes>,
}
