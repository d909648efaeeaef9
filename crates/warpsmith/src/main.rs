//! The `warpsmith` program. Only this binary prints or exits.

mod cli;
mod heap;

use std::process::ExitCode;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> ExitCode {
    heap::keep_freed_memory();
    match cli::Cli::from_command_line().and_then(cli::Cli::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::complain_of(&error);
            ExitCode::FAILURE
        }
    }
}
