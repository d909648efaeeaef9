//! Measures `as` and `dis` beside llvm-mc and llvm-objdump.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::measure::Cost;

const RECORDED: &str = include_str!("../../amdgpu/tests/sources/encodings.txt");
const INSTRUCTIONS: usize = 200_000;

/// Measure `as` and `dis` beside LLVM 22's tools
#[derive(clap::Args)]
pub struct AmdSpeed {
    /// The program to measure
    #[arg(default_value = "target/release/warpsmith")]
    program: PathBuf,
}

impl AmdSpeed {
    pub fn run(self) -> Result<()> {
        let (folder, program) = (tempfile::tempdir()?, self.program.canonicalize().context("build the program first")?);
        for processor in ["gfx950", "gfx1100"] {
            std::fs::write(folder.path().join("k.s"), source(processor))?;
            let llvm_mc = format!("-triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj k.s -o k.o");
            let rivals = [
                ("as", format!("as k.s --arch {processor} -o ours.o"), "llvm-mc-22", llvm_mc),
                ("dis", "dis k.o".to_owned(), "llvm-objdump-22", "-d k.o".to_owned()),
            ];
            for (name, ours, tool, theirs) in rivals {
                let Cost { seconds, megabytes: memory } = Cost::of(folder.path(), &program, &ours, 3)?;
                let Cost { seconds: their_seconds, megabytes: their_memory } =
                    Cost::of(folder.path(), tool, &theirs, 1)?;
                let ratio = their_seconds / seconds;
                print!("{name} {processor}: {seconds:.2} s, {memory:.0} MB; ");
                println!("{tool}: {their_seconds:.2} s, {their_memory:.0} MB; {ratio:.1}x");
            }
        }
        Ok(())
    }
}

/// The recorded instructions of every family, over and over.
fn source(processor: &str) -> String {
    let texts =
        RECORDED.lines().filter_map(|line| Some(line.strip_prefix(processor)?.strip_prefix(' ')?.split_once(' ')?.1));
    texts.filter(|text| !text.contains("=>")).cycle().take(INSTRUCTIONS).flat_map(|text| [text, "\n"]).collect()
}
