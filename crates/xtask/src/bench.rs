//! Measures the compiler beside LLVM 22, and the CPU machine beside C, on the kernels in `bench/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::measure::{Cost, geometric_mean, output};

const RUNS: u32 = 3;
const OURS: &str = "-j 1 --arch sm_80 --ptx 8.8 -o ours.ptx";
const LLVM: &str = "-O3 -mcpu=sm_80 -mattr=+ptx88";

/// For each kernel that `bench/scalar.c` has too: its grid, its block, and its arguments, with `#` before the sizes.
const LAUNCHES: [(&str, &str, &str, &str); 5] = [
    ("saxpy", "16384", "128", "#i32:8388608 f32:2.5 large/arg0.npy large/arg0.npy"),
    ("sgemm", "20,20", "16,16", "random:f32:102400 random:f32:102400 zeros:f32:102400 #i32:320 #i32:320 #i32:320"),
    ("stencil", "16,64", "16,4", "large/arg0.npy large/arg0.npy #i32:256 #i32:256 #i32:128 f32:0.125"),
    ("mandelbrot", "32,128", "16,4", "zeros:i32:262144 #i32:512 f32:0.005 #i32:256"),
    ("reduce_shuffle", "2048", "128", "large/arg0.npy zeros:f32:2048 #u32:8388608"),
];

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
        fs::copy(inputs.join("scalar.c"), folder.join("scalar.c"))?;
        output(folder, "gcc", "-O2 -fno-tree-vectorize -ffp-contract=off scalar.c -o scalar")?;
        // Made once, because that takes longer than the launches that are timed.
        fs::copy(inputs.join("../examples/copy.ll"), folder.join("copy.ll"))?;
        output(folder, &self.program, "run copy.ll random:f32:8388608 zeros:f32:64 --save large")?;

        let mut kernels =
            fs::read_dir(inputs.join("kernels"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        kernels.sort();
        println!(
            "{:18} {:>15} {:>15} {:>13} {:>9}",
            "ours/LLVM", "raw IR, ms", "optimised, ms", "instructions", "registers"
        );
        let (mut rows, mut slowdowns) = (Vec::new(), Vec::new());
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
            if let Some(launch) = LAUNCHES.iter().find(|launch| launch.0 == name) {
                slowdowns.push(self.slowdown(folder, launch)?);
            }
        }
        summarise(&rows, &slowdowns);
        Ok(())
    }

    /// Of `k.cu`. Leaves LLVM's PTX in `theirs.ptx`.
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

    /// The time of the launch, less that of one with the same buffers and nothing to do, over the time of C.
    fn slowdown(&self, folder: &Path, &(name, grid, block, arguments): &(&str, &str, &str, &str)) -> Result<f64> {
        let sizeless = arguments
            .split(' ')
            .map(|word| word.strip_prefix('#').map_or(word.to_owned(), |size| format!("{}:0", &size[..3])));
        let [busy, idle] = [(grid, arguments.replace('#', "")), ("1", sizeless.collect::<Vec<_>>().join(" "))].map(
            |(grid, arguments)| {
                Cost::of(
                    folder,
                    &self.program,
                    &format!("run theirs.ptx -j 1 --grid {grid} --block {block} {arguments}"),
                    RUNS,
                )
            },
        );
        let in_c = (0..RUNS)
            .map(|_| Ok(output(folder, folder.join("scalar"), name)?.trim().parse()?))
            .collect::<Result<Vec<f64>>>()?;
        Ok((busy?.seconds - idle?.seconds) / in_c.into_iter().fold(f64::MAX, f64::min))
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

fn summarise(rows: &[Row], slowdowns: &[f64]) {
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
    println!(
        "run, on one core: {:.1} times the time of C ({slowdowns:.1?})",
        geometric_mean(slowdowns.iter().copied())
    );
}

fn print_race(what: &str, [ours, theirs]: [Cost; 2]) {
    print!("{what}: {:.1}/{:.1} ms, ", 1e3 * ours.seconds, 1e3 * theirs.seconds);
    println!("{:.1} times as fast; {:.0}/{:.0} MB", theirs.seconds / ours.seconds, ours.megabytes, theirs.megabytes);
}
