//! Measures the CPU machine beside scalar C and PoCL, on LLVM's PTX for the kernels that `bench/scalar.c` has too.
//!
//! `bench/race.c` times a kernel and the C in one process, through our libcuda or through OpenCL, so that making the
//! buffers does not count.

use std::fs;

use anyhow::Result;

use super::{Workshop, run_amd};
use crate::measure::{geometric_mean, output};

const KERNELS: [&str; 5] = ["saxpy", "sgemm", "stencil", "mandelbrot", "reduce_shuffle"];
const SOURCES: [&str; 5] = ["race.c", "race_cuda.c", "race_opencl.c", "race.cl", "scalar.c"];
const ROUNDS: u32 = 25;
/// For all but our plain runs.
const FEW_ROUNDS: u32 = 5;
const GCC: &str = "-O2 -fno-tree-vectorize -ffp-contract=off race.c -lm";
const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S \
                     -ffp-contract=fast-honor-pragmas";
/// The first four are multiples of the time of C.
const COLUMNS: [&str; 5] = ["times C", "no JIT", "PoCL", "--sanitize", "2 cores gain"];

struct Race {
    /// The least CPU seconds on one core.
    c: f64,
    kernel: f64,
    /// The median of the rounds, since two cores are seldom both at their best at once.
    gain_on_two_cores: f64,
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let folder = workshop.folder;
    let inputs = crate::root().join("bench");
    SOURCES.iter().try_for_each(|file| fs::copy(inputs.join(file), folder.join(file)).map(drop))?;
    output(folder, workshop.program, &format!("exec --only cuda -- gcc {GCC} -Icuda/include -lcuda -o race"))?;
    output(folder, "gcc", &format!("{GCC} -DOPENCL -lOpenCL -o race_opencl"))?;
    println!("{:18} {:>12}{}", "run", "ours/C, ms", COLUMNS.map(|title| format!("{title:>13}")).concat());
    let mut rows = Vec::new();
    let mut times_of_c = Vec::new();
    for name in KERNELS {
        fs::copy(inputs.join(format!("kernels/{name}.cu")), folder.join("k.cu"))?;
        output(folder, "clang-22", &format!("{CLANG} k.cu -o k.ptx"))?;
        let ours = |option: &str, setting: &str, rounds| {
            let words = format!("exec --only cuda {option} -- env {setting} ./race {name} k.ptx {rounds}");
            Race::read(&output(folder, workshop.program, &words)?)
        };
        let plain = ours("", "", ROUNDS)?;
        let executor = ours("", "WARPSMITH_JIT=never", FEW_ROUNDS)?;
        let sanitized = ours("--sanitize", "", FEW_ROUNDS)?;
        let pocl = Race::read(&output(folder, folder.join("race_opencl"), &format!("{name} race.cl {FEW_ROUNDS}"))?)?;
        let ratios =
            [plain.times_c(), executor.times_c(), pocl.times_c(), sanitized.times_c(), plain.gain_on_two_cores];
        report(name, &format!("{:.1}/{:.1}", 1e3 * plain.kernel, 1e3 * plain.c), ratios);
        rows.push(ratios);
        times_of_c.push((name, plain.c));
    }
    report("geometric mean", "", std::array::from_fn(|column| geometric_mean(rows.iter().map(|row| row[column]))));
    run_amd::run(workshop, &times_of_c)
}

impl Race {
    fn times_c(&self) -> f64 {
        self.kernel / self.c
    }

    fn read(printed: &str) -> Result<Race> {
        let numbers = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let rounds = numbers.as_chunks::<3>().0;
        let sorted = |column: usize| {
            let mut column: Vec<f64> = rounds.iter().map(|round| round[column]).collect();
            column.sort_by(f64::total_cmp);
            column
        };
        Ok(Race { c: sorted(0)[0], kernel: sorted(1)[0], gain_on_two_cores: sorted(2)[rounds.len() / 2] })
    }
}

fn report(name: &str, times: &str, ratios: [f64; COLUMNS.len()]) {
    println!("{name:18} {times:>12}{}", ratios.map(|ratio| format!("{ratio:13.2}")).concat());
}
