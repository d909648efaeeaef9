//! Where a product works. Making and clearing that each time would take as long as its arithmetic.

use std::cell::RefCell;

use super::factor::Factor;
use super::sum::Sums;

#[derive(Default)]
pub struct Room {
    /// A and B.
    pub factors: [Factor; 2],
    pub sums: Vec<Sums>,
}

thread_local! {
    pub static ROOM: RefCell<Room> = RefCell::default();
}
