//! Measures the CPU machine beside scalar C, on LLVM's PTX for the kernels that `bench/scalar.c` has too.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::Workshop;
use crate::measure::{geometric_mean, output};

const RUNS: u32 = 7;

/// Each kernel with its grid, its block and its arguments, with `#` before the sizes.
const LAUNCHES: [(&str, &str, &str, &str); 5] = [
    ("saxpy", "16384", "128", "#i32:8388608 f32:2.5 random:f32:8388608 random:f32:8388608"),
    ("sgemm", "20,20", "16,16", "random:f32:102400 random:f32:102400 zeros:f32:102400 #i32:320 #i32:320 #i32:320"),
    ("stencil", "16,64", "16,4", "random:f32:8388608 random:f32:8388608 #i32:256 #i32:256 #i32:128 f32:0.125"),
    ("mandelbrot", "32,128", "16,4", "zeros:i32:262144 #i32:512 f32:0.005 #i32:256"),
    ("reduce_shuffle", "2048", "128", "random:f32:8388608 zeros:f32:2048 #u32:8388608"),
];

#[derive(Clone, Copy)]
struct Seconds {
    cpu: f64,
    wall: f64,
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let (folder, inputs) = (workshop.folder, crate::root().join("bench"));
    fs::copy(inputs.join("scalar.c"), folder.join("scalar.c"))?;
    output(folder, "gcc", "-O2 -fno-tree-vectorize -ffp-contract=off scalar.c -o scalar")?;
    println!("{:18} {:>12} {:>12} {:>12} {:>12}", "run", "ours/C, ms", "times C", "-j 2 gains", "--sanitize");
    let mut rows = Vec::new();
    for launch in LAUNCHES {
        let name = launch.0;
        fs::copy(inputs.join(format!("kernels/{name}.cu")), folder.join("k.cu"))?;
        let clang = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S";
        output(folder, "clang-22", &format!("{clang} k.cu -o k.ptx"))?;
        let ([one, two, sanitized], c) = (launch_times(workshop, launch)?, time_of_c(folder, name)?);
        let ratios = [one.cpu / c, one.wall / two.wall, sanitized.cpu / one.cpu];
        report(name, &format!("{:.1}/{:.1}", 1e3 * one.cpu, 1e3 * c), ratios);
        rows.push(ratios);
    }
    report("geometric mean", "", [0, 1, 2].map(|column| geometric_mean(rows.iter().map(|row| row[column]))));
    Ok(())
}

/// On one core, on two and sanitized: each less a launch that has the same buffers and nothing to do.
fn launch_times(workshop: &Workshop, (_, grid, block, sized): (&str, &str, &str, &str)) -> Result<[Seconds; 3]> {
    let without_size = |word: &str| word.strip_prefix('#').map_or(word.into(), |size| format!("{}:0", &size[..3]));
    let idle = format!("--grid 1 {}", sized.split(' ').map(without_size).collect::<Vec<_>>().join(" "));
    let busy = format!("--grid {grid} {}", sized.replace('#', ""));
    let runs = [("-j 1", &idle), ("-j 1", &busy), ("-j 2", &busy), ("--sanitize", &busy)];
    let mut least = [Seconds { cpu: f64::MAX, wall: f64::MAX }; 4];
    for _ in 0..RUNS {
        for ((option, launch), least) in runs.iter().zip(&mut least) {
            let (words, started) = (format!("run k.ptx {option} --block {block} {launch}"), Instant::now());
            least.cpu = least.cpu.min(workshop.ours(&words, 1)?.seconds);
            least.wall = least.wall.min(started.elapsed().as_secs_f64());
        }
    }
    let [idle, busy @ ..] = least;
    Ok(busy.map(|busy| Seconds { cpu: busy.cpu - idle.cpu, wall: busy.wall - idle.wall }))
}

fn time_of_c(folder: &Path, name: &str) -> Result<f64> {
    (0..RUNS).try_fold(f64::MAX, |least, _| Ok(least.min(output(folder, folder.join("scalar"), name)?.trim().parse()?)))
}

fn report(name: &str, times: &str, [slowdown, gain, sanitized]: [f64; 3]) {
    println!("{name:18} {times:>12} {slowdown:12.2} {gain:12.2} {sanitized:12.1}");
}
