//! Measures the machine for AMD's code beside scalar C, on LLVM's code for the launches of `bench/race.c`.
//!
//! No kernel looks at the third axis of its grid, so that repeats the work. What a run with more rounds takes beyond one
//! with a single round is free of start-up, and of making the buffers.

use std::fs;

use anyhow::Result;

use super::Workshop;
use crate::measure::{geometric_mean, output};

const PROCESSORS: [&str; 2] = ["gfx942", "gfx1100"];
const CLANG: &str = "-x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -include amd.h -O3";
const ROUNDS: u32 = 11;
const RUNS: u32 = 5;

/// The grid, and the rest of the command.
fn launch(name: &str) -> (&'static str, &'static str) {
    match name {
        "saxpy" => ("16384,1", "--block 128 i32:8388608 f32:2.5 iota:f32:8388608 iota:f32:8388608"),
        "sgemm" => {
            ("20,20", "--block 16,16 iota:f32:320x320 iota:f32:320x320 zeros:f32:320x320 i32:320 i32:320 i32:320")
        }
        "stencil" => ("16,64", "--block 16,4 iota:f32:8388608 iota:f32:8388608 i32:256 i32:256 i32:128 f32:0.125"),
        "mandelbrot" => ("32,64", "--block 16,8 zeros:i32:512x512 i32:512 f32:0.005 i32:256"),
        _ => ("2048,1", "--block 128 iota:f32:8388608 zeros:f32:2048 u32:8388608"),
    }
}

/// Takes each kernel's name, and the seconds of its C.
pub fn run(workshop: &Workshop, kernels: &[(&str, f64)]) -> Result<()> {
    fs::copy(crate::root().join("bench/amd.h"), workshop.folder.join("amd.h"))?;
    for processor in PROCESSORS {
        println!("\n{processor:18} {:>12} {:>12} {:>12}", "ours/C, ms", "times C", "--sanitize");
        let mut rows = Vec::new();
        for &(name, c) in kernels {
            let [plain, sanitized] = seconds(workshop, name, processor)?;
            let ratios = [plain / c, sanitized / plain];
            report(name, &format!("{:.1}/{:.1}", 1e3 * plain, 1e3 * c), ratios);
            rows.push(ratios);
        }
        report("geometric mean", "", [0, 1].map(|column| geometric_mean(rows.iter().map(|row| row[column]))));
    }
    Ok(())
}

/// Of one round on one core, plain and sanitized.
fn seconds(workshop: &Workshop, name: &str, processor: &str) -> Result<[f64; 2]> {
    fs::copy(crate::root().join(format!("bench/kernels/{name}.cu")), workshop.folder.join("k.cu"))?;
    output(workshop.folder, "clang-22", &format!("{CLANG} --offload-arch={processor} k.cu -o k.hsaco"))?;
    let (grid, rest) = launch(name);
    let time = |rounds: u32, option: &str| {
        workshop
            .ours(&format!("run k.hsaco -j 1 --grid {grid},{rounds} {rest} {option}"), RUNS)
            .map(|cost| cost.seconds)
    };
    let once = time(1, "")?;
    let plain = (time(ROUNDS, "")? - once) / f64::from(ROUNDS - 1);
    Ok([plain, plain + time(1, "--sanitize")? - once])
}

fn report(name: &str, times: &str, [slowdown, sanitized]: [f64; 2]) {
    println!("{name:18} {times:>12} {slowdown:12.2} {sanitized:12.1}");
}
