//! One file for each pass. Each exports a [`Pass`](crate::driver::Pass).

mod aggregates;
mod by_value;
mod prune;

pub use aggregates::SPLIT_AGGREGATES;
pub use by_value::BY_VALUE;
pub use prune::prune_constant_branches;
