//! The command line: one module for each command.

mod assemble;
mod builtins;
mod check;
mod compile;
mod completions;
mod cuda;
mod disassemble;
mod embed;
#[cfg(target_os = "linux")]
mod exec;
mod files;
mod info;
mod info_amd;
mod opt;
mod run;

use clap::{CommandFactory, Parser};
use warpsmith_base::{Result, Sources};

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
    Opt(opt::Opt),
    Embed(embed::Embed),
    As(assemble::As),
    Dis(disassemble::Dis),
    Info(info::Info),
    Builtins(builtins::Builtins),
    Completions(completions::Completions),
}

impl Cli {
    /// Exits for `--help`, or for a command line that does not parse.
    pub fn from_command_line() -> Cli {
        Cli::try_parse().unwrap_or_else(|error| {
            // The list of commands lacks their summaries until each has been described.
            let mut described = Cli::command();
            described.build();
            described.try_get_matches().err().unwrap_or(error).exit()
        })
    }

    /// Runs the command. What it reads goes into `sources`, so that a diagnostic can quote it.
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        match self.command {
            Command::As(command) => command.run(sources),
            Command::Builtins(command) => command.run(),
            Command::Check(command) => command.run(sources),
            Command::Compile(command) => command.run(sources),
            Command::Completions(command) => command.run(),
            Command::Dis(command) => command.run(sources),
            Command::Info(command) => command.run(sources),
            Command::Embed(command) => command.run(sources),
            #[cfg(target_os = "linux")]
            Command::Exec(command) => command.run(),
            Command::Opt(command) => command.run(sources),
            Command::Run(command) => command.run(sources),
        }
    }
}
