//! The small files that hold their own expectations, in the folders beside this one.
//!
//! Each expectation is a test, named for its file and its line: `cargo test --test cases compile/atomics.ll` runs those
//! of one file. Each module here says how the files of its folder state what they expect.

mod check;
mod compile;
mod harness;
mod mlir;
mod run;
mod sanitize;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    let trials = [compile::trials(), run::trials(), check::trials(), sanitize::trials(), mlir::trials()];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}
