//! The command line: one module for each command, which parses its options, calls the library and prints.

mod assemble;
mod builtins;
mod builtins_amd;
#[cfg(target_os = "linux")]
mod cc;
mod check;
mod compile;
mod completions;
mod disassemble;
mod embed;
mod error;
#[cfg(target_os = "linux")]
mod exec;
mod files;
mod files_read;
mod gpu;
mod info;
mod info_amd;
mod listing;
mod notices;
mod opt;
mod run;
mod settings;
mod source;
mod streams;

use std::io::{self, Write};
use std::process;

use clap::{CommandFactory, Parser};
use warpsmith::Result;

pub use streams::complain_of;

/// A small, fast GPU tool chain: compiles LLVM IR to PTX, and runs kernels with or without a GPU.
#[derive(Parser)]
#[command(name = "warpsmith", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Describing every command's options would be a third of the work of starting.
#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    Compile(compile::Compile),
    Run(run::Run),
    Check(check::Check),
    #[cfg(target_os = "linux")]
    Exec(exec::Exec),
    #[cfg(target_os = "linux")]
    Cc(cc::Cc),
    Opt(opt::Opt),
    Embed(embed::Embed),
    As(assemble::As),
    Dis(disassemble::Dis),
    Info(info::Info),
    Builtins(builtins::Builtins),
    Completions(completions::Completions),
}

impl Cli {
    /// Exits for `--help`, or for a command line that does not parse. Fails if the help cannot be written.
    pub fn from_command_line() -> Result<Cli> {
        Cli::try_parse().or_else(|error| {
            // The list of commands lacks their summaries until each has been described.
            let mut described = Cli::command();
            described.build();
            let error = described.try_get_matches().err().unwrap_or(error);
            if error.use_stderr() {
                error.exit();
            }
            streams::delivered(error.print().and_then(|()| io::stdout().flush()), "standard output")?;
            process::exit(0)
        })
    }

    pub fn run(self) -> Result<()> {
        match self.command {
            Command::As(command) => command.run(),
            Command::Builtins(command) => command.run(),
            #[cfg(target_os = "linux")]
            Command::Cc(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Compile(command) => command.run(),
            Command::Completions(command) => command.run(),
            Command::Dis(command) => command.run(),
            Command::Info(command) => command.run(),
            Command::Embed(command) => command.run(),
            #[cfg(target_os = "linux")]
            Command::Exec(command) => command.run(),
            Command::Opt(command) => command.run(),
            Command::Run(command) => command.run(),
        }
    }
}
