//! The `warpsmith` program. Only this binary prints or exits.
#![allow(clippy::print_stderr, clippy::print_stdout)]

mod cli;

use std::process::ExitCode;

use warpsmith_base::Sources;

fn main() -> ExitCode {
    let mut sources = Sources::default();
    match cli::Cli::from_command_line().run(&mut sources) {
        Ok(()) => ExitCode::SUCCESS,
        Err(diagnostic) => {
            eprintln!("{}", diagnostic.render(&sources));
            ExitCode::FAILURE
        }
    }
}
