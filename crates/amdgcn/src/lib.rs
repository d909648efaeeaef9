//! IR to AMD's machine code. Internal to warpsmith: no stable API.

pub mod code;
mod processor;

pub use processor::Processor;
