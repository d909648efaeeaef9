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

use warpsmith_base::{Result, Sources};

/// A small, fast GPU tool chain: compiles LLVM IR to PTX, and runs kernels with or without a GPU.
#[derive(clap::Parser)]
#[command(name = "warpsmith", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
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
