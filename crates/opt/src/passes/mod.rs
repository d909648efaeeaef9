//! One file for each pass. Each exports a [`Pass`](crate::driver::Pass).

mod aggregates;
mod by_value;
mod divide;
mod fuse;
mod hoist;
mod inline;
mod loads;
mod offsets;
mod prune;
mod rotate;
mod selects;
mod simplify;
mod spaces;
mod sroa;
mod strides;
mod thread;
mod unroll;
mod vectorize;

pub use aggregates::SPLIT_AGGREGATES;
pub use by_value::BY_VALUE;
pub use divide::DIVIDE;
pub use fuse::FUSE;
pub use hoist::HOIST;
pub use inline::{INLINE, choose_callees};
pub use loads::LOADS;
pub use offsets::OFFSETS;
pub use prune::prune_constant_branches;
pub use rotate::ROTATE;
pub use selects::SELECTS;
pub use simplify::SIMPLIFY;
pub use spaces::SPACES;
pub use sroa::SROA;
pub use strides::STRIDES;
pub use thread::THREAD;
pub use unroll::{UNROLL, UNROLL_IN_PART};
pub use vectorize::VECTORIZE;
