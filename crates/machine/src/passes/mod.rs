//! What is done to a decoded program before it runs. No pass sees any text.

use warpsmith_device::Watch;

use crate::program::Program;

mod allocate;
mod fuse;
mod nan;
mod narrow;
mod order;
mod registers;
mod watch;

pub fn run(program: &mut Program, watch: Watch) {
    order::blocks(program);
    // Before fusing, which removes the arithmetic that it follows.
    narrow::atomics(program);
    if watch == Watch::Nothing {
        fuse::addresses(program);
    } else {
        watch::accesses(program, watch);
    }
    nan::payloads(program);
    // Last, since the others tell values apart by their rows.
    allocate::rows(program);
}
