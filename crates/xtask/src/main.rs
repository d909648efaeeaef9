//! The project's chores, one module each: `cargo xtask NAME`.
#![allow(clippy::print_stderr, clippy::print_stdout)]

mod amd_speed;
mod amd_tables;
mod bench;
mod fuzz;
mod measure;
mod mlir_speed;
mod run_speed;
mod sweep;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Chore {
    Bench(bench::Bench),
    Fuzz(fuzz::Fuzz),
    Sweep(sweep::Sweep),
    /// Regenerate the AMDGPU opcode tables by probing llvm-mc-22
    AmdTables,
    AmdSpeed(amd_speed::AmdSpeed),
    MlirSpeed(mlir_speed::MlirSpeed),
    RunSpeed(run_speed::RunSpeed),
}

fn main() -> anyhow::Result<()> {
    Chore::try_parse().map_or_else(|error| error.exit(), Chore::run)
}

impl Chore {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Chore::Bench(chore) => chore.run(),
            Chore::Fuzz(chore) => chore.run(),
            Chore::Sweep(chore) => chore.run(),
            Chore::AmdTables => amd_tables::run(),
            Chore::MlirSpeed(chore) => chore.run(),
            Chore::RunSpeed(chore) => chore.run(),
            Chore::AmdSpeed(chore) => chore.run(),
        }
    }
}
