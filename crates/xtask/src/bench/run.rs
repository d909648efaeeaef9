//! Measures the CPU machine beside scalar C, on LLVM's PTX for the kernels that `bench/scalar.c` has too.
//!
//! `bench/race.c` times both in one process, through our libcuda, so that making the buffers does not count.

use std::fs;

use anyhow::Result;

use super::{Workshop, run_amd};
use crate::measure::{geometric_mean, output};

const KERNELS: [&str; 5] = ["saxpy", "sgemm", "stencil", "mandelbrot", "reduce_shuffle"];
const ROUNDS: u32 = 25;
const SANITIZED_ROUNDS: u32 = 5;
const GCC: &str = "gcc -O2 -fno-tree-vectorize -ffp-contract=off -Icuda/include race.c -o race -lcuda -lm";
const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S \
                     -ffp-contract=fast-honor-pragmas";

struct Race {
    /// The least CPU seconds on one core.
    c: f64,
    ours: f64,
    /// The median of the rounds, since two cores are seldom both at their best at once.
    gain_on_two_cores: f64,
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let folder = workshop.folder;
    let inputs = crate::root().join("bench");
    ["race.c", "scalar.c"].iter().try_for_each(|file| fs::copy(inputs.join(file), folder.join(file)).map(drop))?;
    output(folder, workshop.program, &format!("exec --only cuda -- {GCC}"))?;
    println!("{:18} {:>12} {:>12} {:>12} {:>12}", "run", "ours/C, ms", "times C", "2 cores gain", "--sanitize");
    let mut rows = Vec::new();
    let mut times_of_c = Vec::new();
    for name in KERNELS {
        fs::copy(inputs.join(format!("kernels/{name}.cu")), folder.join("k.cu"))?;
        output(folder, "clang-22", &format!("{CLANG} k.cu -o k.ptx"))?;
        let plain = race(workshop, name, "", ROUNDS)?;
        let sanitized = race(workshop, name, "--sanitize", SANITIZED_ROUNDS)?;
        let ratios = [plain.ours / plain.c, plain.gain_on_two_cores, sanitized.ours / plain.ours];
        report(name, &format!("{:.1}/{:.1}", 1e3 * plain.ours, 1e3 * plain.c), ratios);
        rows.push(ratios);
        times_of_c.push((name, plain.c));
    }
    report("geometric mean", "", [0, 1, 2].map(|column| geometric_mean(rows.iter().map(|row| row[column]))));
    run_amd::run(workshop, &times_of_c)
}

fn race(workshop: &Workshop, name: &str, option: &str, rounds: u32) -> Result<Race> {
    let words = format!("exec --only cuda {option} -- ./race {name} k.ptx {rounds}");
    let printed = output(workshop.folder, workshop.program, &words)?;
    let numbers = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let sorted = |column: usize| {
        let mut column: Vec<f64> = numbers.as_chunks::<3>().0.iter().map(|round| round[column]).collect();
        column.sort_by(f64::total_cmp);
        column
    };
    Ok(Race { c: sorted(0)[0], ours: sorted(1)[0], gain_on_two_cores: sorted(2)[rounds as usize / 2] })
}

fn report(name: &str, times: &str, [slowdown, gain, sanitized]: [f64; 3]) {
    println!("{name:18} {times:>12} {slowdown:12.2} {gain:12.2} {sanitized:12.1}");
}
