//! Rewrites every operation that a back end lacks in terms of those that it has. Internal to warpsmith: no stable API.
//!
//! A back end says what it has through [`Legality`]. An expansion may use any operation on any type: what it emits is
//! legalised in turn.
//!
//! Types are left alone. So a selector has to hold a vector, an aggregate or a wide integer as a list of registers, and
//! move, select, load, store and repack such lists. An integer of an odd width lies in the next larger register, with
//! unspecified upper bits.

mod legality;
mod legalizer;
mod stack_atomics;

pub use legality::{BITWISE, Legality};
pub use legalizer::legalize;
pub use stack_atomics::guard_stack_atomics;
