//! The way from the gpu dialect to PTX, beside `mlir-opt`, on the programs in `bench/mlir`.

use anyhow::Result;

use super::{Headline, Workshop, inputs};

const RUNS: u32 = 5;
pub const OURS: &str = "opt in.mlir --gpu-kernel-outlining --nvvm-attach-target --gpu-module-to-binary=format=isa";
const THEIRS: &str = "in.mlir --gpu-lower-to-nvvm-pipeline=cubin-format=isa";

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let (programs, mut races) = (inputs("mlir")?, Vec::new());
    for (name, path) in &programs {
        std::fs::copy(path, workshop.folder.join("in.mlir"))?;
        races.push((name.as_str(), [workshop.ours(OURS, RUNS)?, workshop.theirs("mlir-opt-22", THEIRS, RUNS)?]));
    }
    Ok(vec![Headline::of("MLIR to PTX", "mlir-opt", &races)])
}
