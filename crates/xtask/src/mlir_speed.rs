//! Measures the way from the gpu dialect to PTX beside `mlir-opt`, on the programs in `bench/mlir`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::measure::{Cost, geometric_mean};

const RUNS: u32 = 5;
const OURS: &str = "--gpu-kernel-outlining --nvvm-attach-target --gpu-module-to-binary=format=isa";
const THEIRS: &str = "--gpu-lower-to-nvvm-pipeline=cubin-format=isa";

/// Measure `opt` beside mlir-opt-22, from the gpu dialect to PTX
#[derive(clap::Args)]
pub struct MlirSpeed {
    /// The program to measure
    #[arg(default_value = "target/release/warpsmith")]
    program: PathBuf,
}

impl MlirSpeed {
    pub fn run(self) -> Result<()> {
        let program = self.program.canonicalize().context("build the program first")?;
        let (scratch, inputs) = (tempfile::tempdir()?, Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/mlir"));
        let folder = scratch.path();
        let mut paths = fs::read_dir(inputs)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        let mut rows = Vec::new();
        for path in paths {
            fs::copy(&path, folder.join("in.mlir"))?;
            let ours = Cost::of(folder, &program, &format!("opt in.mlir {OURS}"), RUNS)?;
            let theirs = Cost::of(folder, "mlir-opt-22", &format!("in.mlir {THEIRS}"), RUNS)?;
            report(&path.file_stem().unwrap_or_default().to_string_lossy(), [ours, theirs]);
            rows.push([ours, theirs]);
        }
        let mean = |side: usize| Cost {
            seconds: geometric_mean(rows.iter().map(|row| row[side].seconds)),
            megabytes: geometric_mean(rows.iter().map(|row| row[side].megabytes)),
        };
        report("geometric mean", [mean(0), mean(1)]);
        Ok(())
    }
}

fn report(name: &str, [ours, theirs]: [Cost; 2]) {
    let times = format!("{:.1}/{:.1} ms", 1e3 * ours.seconds, 1e3 * theirs.seconds);
    let ratio = theirs.seconds / ours.seconds;
    println!("{name:20} {times:>16}, {ratio:5.1} times as fast; {:.0}/{:.0} MB", ours.megabytes, theirs.megabytes);
}
