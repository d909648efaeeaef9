//! The way from the gpu dialect to PTX, beside `mlir-opt`, on the programs in `bench/mlir`.

use std::fs;

use anyhow::Result;

use super::{Headline, Workshop, inputs};

/// All the programs are small beside `mlir-opt`'s start-up. More runs make a smaller difference count.
const RUNS: u32 = 25;
const LEAST_MULTIPLE_OF_START_UP: f64 = 1.1;
const OURS: &str = "opt in.mlir --gpu-kernel-outlining --nvvm-attach-target --gpu-module-to-binary=format=isa";
const THEIRS: &str = "in.mlir --gpu-lower-to-nvvm-pipeline=cubin-format=isa";
const EMPTY: &str =
    "module attributes {gpu.container_module} { gpu.module @m { gpu.func @k() kernel { gpu.return } } }";

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let race = |text: &[u8]| -> Result<_> {
        fs::write(workshop.folder.join("in.mlir"), text)?;
        Ok([workshop.ours(OURS, RUNS)?, workshop.theirs("mlir-opt-22", THEIRS, RUNS)?])
    };
    let programs = inputs("mlir")?;
    let races = programs.iter().map(|(name, path)| Ok((name.as_str(), race(&fs::read(path)?)?)));
    let races = races.collect::<Result<Vec<_>>>()?;
    let start_up = race(EMPTY.as_bytes())?;
    Ok(vec![Headline::of_those_over(LEAST_MULTIPLE_OF_START_UP, "MLIR to PTX", "mlir-opt", &races, start_up)?])
}
