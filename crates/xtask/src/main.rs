//! The project's chores, one module each: `cargo xtask NAME`.
#![allow(clippy::print_stderr, clippy::print_stdout)]

mod amd_tables;
mod bench;
mod corpus;
mod fuzz;
mod hardware;
mod measure;
mod sweep;

use std::path::PathBuf;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Chore {
    Bench(bench::Bench),
    /// Write the modules on which the benchmark measures growth
    Shapes {
        folder: PathBuf,
    },
    Fuzz(fuzz::Fuzz),
    /// Seed the fuzzers of the readers from the project's own test files
    Corpus,
    Sweep(sweep::Sweep),
    Hardware(hardware::Pack),
    #[command(hide = true)]
    HardwareSession(hardware::Session),
    #[command(hide = true)]
    HardwareWorker(hardware::Worker),
    /// Regenerate the AMDGPU opcode tables by probing llvm-mc-22
    AmdTables,
}

fn main() -> anyhow::Result<()> {
    Chore::parse().run()
}

/// Of the repository.
fn root() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../.."].iter().collect()
}

impl Chore {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Chore::Bench(chore) => chore.run(),
            Chore::Shapes { folder } => bench::write_shapes(&folder),
            Chore::Fuzz(chore) => chore.run(),
            Chore::Corpus => corpus::run(),
            Chore::Sweep(chore) => chore.run(),
            Chore::Hardware(chore) => chore.run(),
            Chore::HardwareSession(chore) => chore.run(),
            Chore::HardwareWorker(chore) => chore.run(),
            Chore::AmdTables => amd_tables::run(),
        }
    }
}
