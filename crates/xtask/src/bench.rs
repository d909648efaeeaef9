//! Measures the compiler beside LLVM 22, and the CPU machine beside C, on the kernels in `bench/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::measure::{Cost, geometric_mean, output};
use crate::run_speed::RunSpeed;

const RUNS: u32 = 3;
const OURS: &str = "-j 1 --arch sm_80 --ptx 8.8 -o ours.ptx";
const LLVM: &str = "-O3 -mcpu=sm_80 -mattr=+ptx88";

/// Measure compile time, memory and code quality beside LLVM 22, and `run` beside C
///
/// Needs clang-22, opt-22, llc-22, gcc, and a CUDA toolkit with ptxas and nvdisasm at $CUDA_PATH. `.ci/install-tools`
/// sets them up.
#[derive(clap::Args)]
pub struct Bench {
    /// The program to measure
    #[arg(default_value = "target/release/warpsmith")]
    program: PathBuf,
    #[arg(long, env = "CUDA_PATH")]
    cuda_path: PathBuf,
}

/// Ours, and LLVM's.
struct Row {
    raw: [Cost; 2],
    optimised: [Cost; 2],
    code: [MachineCode; 2],
}

#[derive(Clone, Copy)]
struct MachineCode {
    instructions: usize,
    registers: u32,
    /// What ptxas took.
    seconds: f64,
}

impl Bench {
    pub fn run(mut self) -> Result<()> {
        self.program = self.program.canonicalize().context("build the program first")?;
        let (scratch, inputs) = (tempfile::tempdir()?, Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench"));
        let folder = scratch.path();
        #[cfg(unix)]
        std::os::unix::fs::symlink(self.cuda_path.canonicalize()?, folder.join("cuda"))?;

        let mut kernels =
            fs::read_dir(inputs.join("kernels"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        kernels.sort();
        println!(
            "{:18} {:>15} {:>15} {:>13} {:>9}",
            "ours/LLVM", "raw IR, ms", "optimised, ms", "instructions", "registers"
        );
        let mut rows = Vec::new();
        for kernel in kernels {
            fs::copy(&kernel, folder.join("k.cu"))?;
            let (name, row) = (kernel.file_stem().unwrap_or_default().to_string_lossy(), self.compile(folder)?);
            let times = [row.raw, row.optimised]
                .map(|[ours, theirs]| format!("{:.1}/{:.1}", 1e3 * ours.seconds, 1e3 * theirs.seconds));
            let [ours, theirs] = row.code;
            let counts = [
                format!("{}/{}", ours.instructions, theirs.instructions),
                format!("{}/{}", ours.registers, theirs.registers),
            ];
            println!("{name:18} {:>15} {:>15} {:>13} {:>9}", times[0], times[1], counts[0], counts[1]);
            rows.push(row);
        }
        summarise(&rows);
        println!();
        RunSpeed { program: self.program, cuda_path: self.cuda_path }.run()
    }

    /// Of `k.cu`.
    fn compile(&self, folder: &Path) -> Result<Row> {
        let clang = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S -emit-llvm";
        output(folder, "clang-22", &format!("{clang} -Xclang -disable-llvm-passes k.cu -o raw.ll"))?;
        output(folder, "opt-22", &format!("{LLVM} -S raw.ll -o optimised.ll"))?;
        let ours = |input: &str| Cost::of(folder, &self.program, &format!("compile {input} {OURS}"), RUNS);
        let llc = |input: &str| Cost::of(folder, "llc-22", &format!("{LLVM} {input} -o theirs.ptx"), RUNS);
        let optimised = [ours("optimised.ll")?, llc("optimised.ll")?];
        let opt = Cost::of(folder, "opt-22", &format!("{LLVM} raw.ll -o between.bc"), RUNS)?;
        let raw = [ours("raw.ll")?, opt.then(llc("between.bc")?)];
        Ok(Row { raw, optimised, code: [machine_code(folder, "ours.ptx")?, machine_code(folder, "theirs.ptx")?] })
    }
}

fn machine_code(folder: &Path, ptx: &str) -> Result<MachineCode> {
    let (ptxas, words) = (folder.join("cuda/bin/ptxas"), format!("-arch sm_80 {ptx} -o k.cubin"));
    let report = output(folder, &ptxas, &format!("-v {words}"))?;
    let registers = report.split("Used ").skip(1).filter_map(|rest| rest.split(' ').next()?.parse().ok()).max();
    let listing = output(folder, folder.join("cuda/bin/nvdisasm"), "-c k.cubin")?;
    Ok(MachineCode {
        instructions: listing
            .lines()
            .filter(|line| line.trim_start().starts_with("/*") && !line.contains("NOP"))
            .count(),
        registers: registers.context("ptxas made no kernel")?,
        seconds: Cost::of(folder, &ptxas, &words, 1)?.seconds,
    })
}

fn summarise(rows: &[Row]) {
    let mean = |ratio: &dyn Fn(&Row) -> f64| geometric_mean(rows.iter().map(ratio));
    println!("\ngeometric means over {} kernels", rows.len());
    for (what, costs) in [
        ("raw IR, beside opt and llc", (|row| row.raw) as fn(&Row) -> [Cost; 2]),
        ("optimised IR, beside llc", |row| row.optimised),
    ] {
        let average = |side: usize| Cost {
            seconds: mean(&|row| costs(row)[side].seconds),
            megabytes: mean(&|row| costs(row)[side].megabytes),
        };
        print_race(what, [average(0), average(1)]);
    }
    let [ours, theirs] = [0, 1].map(|side| mean(&|row| row.raw[side].seconds + row.code[side].seconds));
    println!(
        "raw IR to cubin, with ptxas: {:.1}/{:.1} ms, {:.1} times as fast",
        1e3 * ours,
        1e3 * theirs,
        theirs / ours
    );
    println!(
        "instructions: {:.3} of LLVM's",
        mean(&|row| row.code[0].instructions as f64 / row.code[1].instructions as f64)
    );
    println!(
        "registers: {:.3} of LLVM's",
        mean(&|row| f64::from(row.code[0].registers) / f64::from(row.code[1].registers))
    );
}

fn print_race(what: &str, [ours, theirs]: [Cost; 2]) {
    print!("{what}: {:.1}/{:.1} ms, ", 1e3 * ours.seconds, 1e3 * theirs.seconds);
    println!("{:.1} times as fast; {:.0}/{:.0} MB", theirs.seconds / ours.seconds, ours.megabytes, theirs.megabytes);
}
