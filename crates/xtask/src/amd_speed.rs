//! Measures `as` and `dis` beside llvm-mc and llvm-objdump.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const RECORDED: &str = include_str!("../../amdgpu/tests/sources/encodings.txt");
const INSTRUCTIONS: usize = 200_000;

/// Measure `as` and `dis` beside LLVM 22's tools (needs GNU time)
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
                let (seconds, memory) = cost(folder.path(), &program, &ours, 3)?;
                let (their_seconds, their_memory) = cost(folder.path(), Path::new(tool), &theirs, 1)?;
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

/// Seconds of CPU time and megabytes of memory: the least of so many runs.
fn cost(folder: &Path, program: &Path, words: &str, runs: u32) -> Result<(f64, f64)> {
    let mut least = (f64::MAX, f64::MAX);
    for _ in 0..runs {
        let mut command = Command::new("time");
        command.args(["-f", "%U %S %M"]).arg(program).args(words.split(' ')).current_dir(folder).stdout(Stdio::null());
        let output = command.output().context("cannot run GNU time")?;
        let report = String::from_utf8(output.stderr)?;
        ensure!(output.status.success(), "{} failed: {report}", program.display());
        let numbers: Vec<f64> =
            report.lines().last().unwrap_or("").split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [user, system, kilobytes] = numbers[..] else { anyhow::bail!("GNU time printed `{report}`") };
        least = (least.0.min(user + system), least.1.min(kilobytes / 1000.0));
    }
    Ok(least)
}
