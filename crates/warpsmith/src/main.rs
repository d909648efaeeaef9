//! The `warpsmith` program. Only this binary prints or exits.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod cli;
#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod start;

use warpsmith_base::Sources;

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    run().into()
}

/// Gives the exit status.
fn run() -> u8 {
    let mut sources = Sources::default();
    match cli::Cli::from_command_line().and_then(|cli| cli.run(&mut sources)) {
        Ok(()) => 0,
        Err(diagnostic) => {
            cli::complain(&(diagnostic.render(&sources) + "\n"));
            1
        }
    }
}
