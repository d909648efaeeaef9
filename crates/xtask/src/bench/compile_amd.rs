//! The compiler beside LLVM 22 for AMD's GPUs, on those of `bench/kernels` that need no more of HIP than `bench/amd.h`.

use std::fs;

use anyhow::{Context, Result};

use super::{Headline, Workshop, inputs};
use crate::measure::{Cost, geometric_mean, output};

const PROCESSORS: [&str; 2] = ["gfx942", "gfx1100"];
const CLANG: &str = "-x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -include amd.h -w -O3 -S \
                     -emit-llvm -Xclang -disable-llvm-passes";
const EMPTY: &str = "target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @empty() {\n  ret void\n}\n";
const RUNS: u32 = 3;
const START_UP_RUNS: u32 = 12;
/// Leaving these out would earn nothing on a GPU.
const HINTS: [&str; 4] = ["s_delay_alu", "s_clause", "s_set_inst_prefetch_distance", "s_code_end"];

pub fn run(workshop: &Workshop) -> Result<Vec<Headline>> {
    let folder = workshop.folder;
    fs::copy(crate::root().join("bench/amd.h"), folder.join("amd.h"))?;
    let mut races = Vec::new();
    for processor in PROCESSORS {
        println!("{:24} {:>16} {:>14}", format!("{processor}, ours/LLVM's"), "instructions", "registers");
        let mut ratios = Vec::new();
        for (name, path) in inputs("kernels")? {
            fs::copy(path, folder.join("k.cu"))?;
            if output(folder, "clang-22", &format!("{CLANG} --offload-arch={processor} k.cu -o k.ll")).is_err() {
                continue;
            }
            races.push((format!("{name} {processor}"), race(workshop, processor, RUNS)?));
            let [ours, theirs] = [size(workshop, "ours")?, size(workshop, "theirs")?];
            let [instructions, registers] = [0, 1].map(|column| format!("{}/{}", ours[column], theirs[column]));
            println!("  {name:22} {instructions:>16} {registers:>14}");
            ratios.push([0, 1].map(|column| ours[column] as f64 / theirs[column] as f64));
        }
        let [instructions, registers] = [0, 1].map(|column| geometric_mean(ratios.iter().map(|row| row[column])));
        println!("  {:22} {instructions:16.3} {registers:14.3}", format!("mean of {}", ratios.len()));
    }
    fs::write(folder.join("k.ll"), EMPTY)?;
    let start_up = race(workshop, PROCESSORS[0], START_UP_RUNS)?;
    let races: Vec<_> = races.iter().map(|(name, costs)| (name.as_str(), *costs)).collect();
    Ok(vec![Headline::of("Small kernels to AMD code", "opt, llc and lld", &races, start_up)?])
}

/// Compiles `k.ll` to `ours.hsaco` and to `theirs.hsaco`. Both sides drop the functions that no kernel calls.
fn race(workshop: &Workshop, processor: &str, runs: u32) -> Result<[Cost; 2]> {
    let llvm = format!("-O3 -mcpu={processor}");
    let opt = workshop.theirs("opt-22", &format!("{llvm} -amdgpu-internalize-symbols k.ll -o k.bc"), runs)?;
    let llc = workshop.theirs("llc-22", &format!("{llvm} -filetype=obj k.bc -o k.o"), runs)?;
    let lld = workshop.theirs("ld.lld-22", "--threads=1 -shared k.o -o theirs.hsaco", runs)?;
    Ok([workshop.ours(&format!("compile k.ll -j 1 --arch {processor} -o ours.hsaco"), runs)?, opt.then(llc).then(lld)])
}

/// Its instructions, without the padding after them, and its vector registers.
fn size(workshop: &Workshop, side: &str) -> Result<[usize; 2]> {
    let listing = output(workshop.folder, "llvm-objdump-22", &format!("-d {side}.hsaco"))?;
    let names: Vec<&str> = listing.lines().filter_map(|line| line.strip_prefix('\t')?.split(' ').next()).collect();
    let is_padding = |run: &[&str]| run[0] == "s_nop" && run.len() > 2;
    let runs = names.chunk_by(|a, b| a == b).filter(|run| !is_padding(run) && !HINTS.contains(&run[0]));
    let notes = output(workshop.folder, "llvm-readobj-22", &format!("--notes {side}.hsaco"))?;
    let registers = notes.lines().filter_map(|line| line.split_once(".vgpr_count:")?.1.trim().parse().ok()).max();
    Ok([runs.map(<[_]>::len).sum(), registers.context("there is no kernel")?])
}
