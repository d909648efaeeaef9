//! Measures the CPU machine beside scalar C, on LLVM's PTX for the kernels that `bench/scalar.c` has too.
//!
//! `bench/race.c` times both in one process, through our libcuda, so that making the buffers does not count.

use std::fs;

use anyhow::{Context, Result};

use super::Workshop;
use crate::measure::{geometric_mean, output};

const KERNELS: [&str; 5] = ["saxpy", "sgemm", "stencil", "mandelbrot", "reduce_shuffle"];
const ROUNDS: u32 = 25;
const SANITIZED_ROUNDS: u32 = 5;
const GCC: &str = "gcc -O2 -fno-tree-vectorize -ffp-contract=off -Icuda/include race.c -o race -lcuda -lm";
const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S";

/// In seconds.
struct Times {
    c: f64,
    ours: f64,
    wall_on_one_core: f64,
    wall_on_two_cores: f64,
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let (folder, inputs) = (workshop.folder, crate::root().join("bench"));
    ["race.c", "scalar.c"].iter().try_for_each(|file| fs::copy(inputs.join(file), folder.join(file)).map(drop))?;
    output(folder, workshop.program, &format!("exec --only cuda -- {GCC}"))?;
    println!("{:18} {:>12} {:>12} {:>12} {:>12}", "run", "ours/C, ms", "times C", "2 cores gain", "--sanitize");
    let mut rows = Vec::new();
    for name in KERNELS {
        fs::copy(inputs.join(format!("kernels/{name}.cu")), folder.join("k.cu"))?;
        output(folder, "clang-22", &format!("{CLANG} k.cu -o k.ptx"))?;
        let (plain, sanitized) =
            (race(workshop, name, "", ROUNDS)?, race(workshop, name, "--sanitize", SANITIZED_ROUNDS)?);
        let ratios =
            [plain.ours / plain.c, plain.wall_on_one_core / plain.wall_on_two_cores, sanitized.ours / plain.ours];
        report(name, &format!("{:.1}/{:.1}", 1e3 * plain.ours, 1e3 * plain.c), ratios);
        rows.push(ratios);
    }
    report("geometric mean", "", [0, 1, 2].map(|column| geometric_mean(rows.iter().map(|row| row[column]))));
    Ok(())
}

fn race(workshop: &Workshop, name: &str, option: &str, rounds: u32) -> Result<Times> {
    let words = format!("exec --only cuda {option} -- ./race {name} k.ptx {rounds}");
    let printed = output(workshop.folder, workshop.program, &words)?;
    let times = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let [c, ours, wall_on_one_core, wall_on_two_cores] = times.try_into().ok().context("four times are expected")?;
    Ok(Times { c, ours, wall_on_one_core, wall_on_two_cores })
}

fn report(name: &str, times: &str, [slowdown, gain, sanitized]: [f64; 3]) {
    println!("{name:18} {times:>12} {slowdown:12.2} {gain:12.2} {sanitized:12.1}");
}
