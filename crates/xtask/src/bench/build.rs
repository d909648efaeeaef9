//! Whole builds from CUDA source, beside plain clang with LLVM's passes and ptxas.

use std::fs;

use anyhow::{Context, Result};

use super::kernels::CLANG as TO_RAW_IR;
use super::{Workshop, real};
use crate::measure::{Cost, geometric_mean, output};

const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3";
const OURS: &str = "compile -j 1 --arch sm_80 -std=c++17 --clang clang-22";
const SMALL_RUNS: u32 = 5;

pub fn run(workshop: &Workshop) -> Result<()> {
    small_file(workshop)?;
    println!();
    real_files(workshop)
}

/// The words for `env` that run the program with a cache in the workshop.
fn with_cache(workshop: &Workshop, words: &str) -> Result<String> {
    let link = workshop.folder.join("warpsmith");
    if !link.exists() {
        fs::copy(workshop.program, link)?;
    }
    let folder = workshop.folder.display();
    Ok(format!("XDG_CACHE_HOME={folder}/cache CUDA_PATH={folder}/cuda ./warpsmith {OURS} {words}"))
}

fn small_file(workshop: &Workshop) -> Result<()> {
    fs::copy(crate::root().join("examples/saxpy.cu"), workshop.folder.join("small.cu"))?;
    let ours = with_cache(workshop, "small.cu -o small.ptx")?;
    let theirs = workshop.theirs("clang-22", &format!("{CLANG} -S small.cu -o small.ptx"), SMALL_RUNS)?;
    println!("A small file to PTX, beside clang\n  {:22} {:>18} {:>14}", "", "ours/theirs, ms", "times as fast");
    let off = workshop.theirs("env", &format!("WARPSMITH_HEADER_CACHE=0 {ours}"), SMALL_RUNS)?;
    let cold = workshop.theirs("env", &ours, 1)?;
    let warm = workshop.theirs("env", &ours, SMALL_RUNS)?;
    for (name, ours) in [("with no cache", off), ("cold", cold), ("warm", warm)] {
        println!("{}", row(name, [ours.seconds, theirs.seconds]));
    }
    Ok(())
}

fn real_files(workshop: &Workshop) -> Result<()> {
    println!("Real files to a cubin, warm, beside clang and ptxas");
    println!(
        "  {:22} {:>18} {:>14} {:>10} {:>10} {:>10}",
        "", "ours/theirs, ms", "times as fast", "clang", "own", "ptxas"
    );
    let mut rows = Vec::new();
    for (name, words) in real::files(workshop)? {
        let (options, source) = words.rsplit_once(' ').context("a file has no options")?;
        let to_cubin =
            |source| with_cache(workshop, &format!("-DNDEBUG {options} {source} --emit cubin -o ours.cubin"));
        // This fills the cache.
        output(workshop.folder, "env", &to_cubin("small.cu")?)?;
        let ours = workshop.theirs("env", &to_cubin(source)?, 1)?.seconds;
        let [own, ptxas] = later_stages(workshop, &words)?;
        let theirs = workshop.theirs("clang-22", &format!("{CLANG} -c -DNDEBUG {words} -o theirs.cubin"), 1)?.seconds;
        println!("{}{}", row(&name, [ours, theirs]), shares([ours, own, ptxas]));
        rows.push([ours, theirs, own, ptxas]);
    }
    let means = [0, 1].map(|column| geometric_mean(rows.iter().map(|row| row[column])));
    let [ours, theirs, own, ptxas] = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column]).sum());
    println!("{}\n{}{}", row("geometric mean", means), row("in all", [ours, theirs]), shares([ours, own, ptxas]));
    Ok(())
}

/// The seconds of our own work and of ptxas, each run by itself.
fn later_stages(workshop: &Workshop, words: &str) -> Result<[f64; 2]> {
    output(workshop.folder, "clang-22", &format!("{TO_RAW_IR} -gline-tables-only -c -DNDEBUG {words} -o raw.bc"))?;
    let own = workshop.ours("compile raw.bc -j 1 --arch sm_80 -o own.ptx", 1)?;
    let ptxas = Cost::of(workshop.folder, workshop.folder.join("cuda/bin/ptxas"), "-arch sm_80 own.ptx", 1)?;
    Ok([own.seconds, ptxas.seconds])
}

fn row(name: &str, [ours, theirs]: [f64; 2]) -> String {
    format!("  {name:22} {:>18} {:14.2}", format!("{:.0}/{:.0}", 1e3 * ours, 1e3 * theirs), theirs / ours)
}

fn shares([whole, own, ptxas]: [f64; 3]) -> String {
    [whole - own - ptxas, own, ptxas].map(|part| format!(" {:9.0}%", 100.0 * part / whole)).concat()
}
