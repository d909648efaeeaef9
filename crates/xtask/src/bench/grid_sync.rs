//! Measures what the sanitizer adds to barriers across a whole grid, with `bench/grid_sync.cu`.

use std::fs;

use anyhow::Result;

use super::Workshop;
use crate::measure::output;

pub fn run(workshop: &Workshop) -> Result<()> {
    let Workshop { program, folder } = *workshop;
    fs::copy(crate::root().join("bench/grid_sync.cu"), folder.join("grid_sync.cu"))?;
    output(folder, program, "exec -- env CUDA_PATH=cuda nvcc -O2 -arch=sm_80 grid_sync.cu -o grid_sync")?;
    let measure = |options: &str| -> Result<Vec<f64>> {
        let printed = output(folder, program, &format!("exec {options} -- ./grid_sync"))?;
        Ok(printed.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    };
    let plain = measure("")?;
    let sanitized = measure("--sanitize")?;
    println!("{:18} {:>22} {:>14}", "grid.sync()", "sanitized/plain, ms", "times as long");
    for ([blocks, threads, plain], [.., sanitized]) in plain.as_chunks::<3>().0.iter().zip(sanitized.as_chunks::<3>().0)
    {
        let shape = format!("{blocks} x {threads}");
        let times = format!("{:.0}/{:.0}", 1e3 * sanitized, 1e3 * plain);
        println!("{shape:18} {times:>22} {:14.1}", sanitized / plain);
    }
    Ok(())
}
