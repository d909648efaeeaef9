//! Runs the instructions of a verified program, for one warp or for several in [`lockstep`].

mod access;
mod atomic;
mod cluster;
mod collective;
mod common;
mod context;
mod copy_async;
mod dispatch;
mod lockstep;
mod matrix;
mod member;
mod printf;
mod stack;
mod system;
mod tensor;
mod tensor_memory;
mod texture;
mod transfer;
mod watch;

pub use context::{Context, Neighbour};
pub use copy_async::describe_wait;
pub use dispatch::{run_action, run_block, run_instructions};
pub use lockstep::Lockstep;
pub use stack::{check_stack_limit, grow_stack};
pub use transfer::Addresses;
