//! The compiler beside LLVM 22, on the CUDA kernels in `bench/kernels`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Headline, Workshop, inputs};
use crate::measure::{Cost, geometric_mean, output};

const RUNS: u32 = 3;
/// Every net figure rests on the time for an empty module, so that is measured more often.
const START_UP_RUNS: u32 = 12;
/// Makes IR as clang would hand it to its optimiser. The toolkit is the folder's `cuda`.
pub const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -emit-llvm \
                         -Xclang -disable-llvm-passes";
const LLVM: &str = "-O3 -mcpu=sm_80 -mattr=+ptx88";
const EMPTY: &str = "target triple = \"nvptx64-nvidia-cuda\"\ndefine ptx_kernel void @empty() {\n  ret void\n}\n";

/// The parts share its work, each doing only what none before it has done. Pairs are ours, and LLVM's.
pub struct Corpus<'a> {
    workshop: &'a Workshop<'a>,
    names: Vec<String>,
    /// From clang's IR to PTX.
    compiling: Vec<[Cost; 2]>,
    assembling: Vec<[Assembled; 2]>,
}

struct Assembled {
    cost: Cost,
    registers: u32,
}

/// Writes `NAME.ll`, as [`CLANG`] says.
pub fn write_raw_ir(folder: &Path, kernel: &Path, name: &str) -> Result<()> {
    fs::copy(kernel, folder.join("k.cu"))?;
    output(folder, "clang-22", &format!("{CLANG} -S k.cu -o {name}.ll")).map(drop)
}

/// Compiles an empty module, as [`with_opt_and_llc`] does.
pub fn start_up(workshop: &Workshop) -> Result<[Cost; 2]> {
    fs::write(workshop.folder.join("empty.ll"), EMPTY)?;
    with_opt_and_llc(workshop, "empty.ll", [START_UP_RUNS; 2])
}

/// Compiles `INPUT` to `INPUT.ours.ptx` and to `INPUT.theirs.ptx`, each so many times.
pub fn with_opt_and_llc(workshop: &Workshop, input: &str, [our_runs, their_runs]: [u32; 2]) -> Result<[Cost; 2]> {
    let opt = workshop.theirs("opt-22", &format!("{LLVM} {input} -o between.bc"), their_runs)?;
    let llc = workshop.theirs("llc-22", &format!("{LLVM} between.bc -o {input}.theirs.ptx"), their_runs)?;
    Ok([ours(workshop, input, our_runs)?, opt.then(llc)])
}

fn with_llc(workshop: &Workshop, input: &str, runs: u32) -> Result<[Cost; 2]> {
    Ok([ours(workshop, input, runs)?, workshop.theirs("llc-22", &format!("{LLVM} {input} -o llc.ptx"), runs)?])
}

fn ours(workshop: &Workshop, input: &str, runs: u32) -> Result<Cost> {
    workshop.ours(&format!("compile {input} -j 1 --arch sm_80 --ptx 8.8 -o {input}.ours.ptx"), runs)
}

impl<'a> Corpus<'a> {
    pub fn new(workshop: &'a Workshop) -> Corpus<'a> {
        Corpus { workshop, names: Vec::new(), compiling: Vec::new(), assembling: Vec::new() }
    }

    pub fn speed(&mut self) -> Result<Vec<Headline>> {
        self.compile()?;
        let races = self.named(self.compiling.iter().copied());
        let raw = Headline::of("Small kernels to PTX", "opt and llc", &races, start_up(self.workshop)?)?;

        let mut optimised = Vec::new();
        for name in &self.names {
            output(self.workshop.folder, "opt-22", &format!("{LLVM} -S {name}.ll -o optimised.ll"))?;
            optimised.push(with_llc(self.workshop, "optimised.ll", RUNS)?);
        }
        let idle = with_llc(self.workshop, "empty.ll", START_UP_RUNS)?;
        Ok(vec![raw, Headline::of("Optimised IR to PTX", "llc", &self.named(optimised.into_iter()), idle)?])
    }

    pub fn whole_way(&mut self) -> Result<Vec<Headline>> {
        self.assemble()?;
        let total =
            |(first, second): (&[Cost; 2], &[Assembled; 2])| [0, 1].map(|side| first[side].then(second[side].cost));
        let races = self.named(self.compiling.iter().zip(&self.assembling).map(total));
        let idle = total((&start_up(self.workshop)?, &self.assemble_both("empty")?));
        Ok(vec![Headline::of("Small kernels to cubin", "opt, llc and ptxas", &races, idle)?])
    }

    pub fn quality(&mut self) -> Result<()> {
        self.assemble()?;
        println!("After ptxas, ours/LLVM's\n  {:22} {:>16} {:>14}", "", "instructions", "registers");
        let mut ratios = Vec::new();
        for (name, assembled) in self.names.iter().zip(&self.assembling) {
            let instructions = [self.instructions(name, "ours")?, self.instructions(name, "theirs")?];
            let counts = [instructions, assembled.each_ref().map(|side| side.registers)];
            let [instructions, registers] = counts.map(|[ours, theirs]| format!("{ours}/{theirs}"));
            println!("  {name:22} {instructions:>16} {registers:>14}");
            ratios.push(counts.map(|[ours, theirs]| f64::from(ours) / f64::from(theirs)));
        }
        let [instructions, registers] = [0, 1].map(|column| geometric_mean(ratios.iter().map(|row| row[column])));
        println!("  {:22} {instructions:16.3} {registers:14.3}", "geometric mean");
        Ok(())
    }

    fn named(&self, costs: impl Iterator<Item = [Cost; 2]>) -> Vec<(&str, [Cost; 2])> {
        self.names.iter().map(String::as_str).zip(costs).collect()
    }

    fn compile(&mut self) -> Result<()> {
        for (name, path) in inputs("kernels")?.into_iter().skip(self.names.len()) {
            write_raw_ir(self.workshop.folder, &path, &name)?;
            self.compiling.push(with_opt_and_llc(self.workshop, &format!("{name}.ll"), [RUNS; 2])?);
            self.names.push(name);
        }
        Ok(())
    }

    fn assemble(&mut self) -> Result<()> {
        self.compile()?;
        for name in &self.names[self.assembling.len()..] {
            self.assembling.push(self.assemble_both(name)?);
        }
        Ok(())
    }

    fn assemble_both(&self, name: &str) -> Result<[Assembled; 2]> {
        Ok([self.ptxas(name, "ours")?, self.ptxas(name, "theirs")?])
    }

    fn ptxas(&self, name: &str, side: &str) -> Result<Assembled> {
        let folder = self.workshop.folder;
        let words = format!("-arch sm_80 {name}.ll.{side}.ptx -o {name}.{side}.cubin");
        let ptxas = folder.join("cuda/bin/ptxas");
        let report = output(folder, &ptxas, &format!("-v {words}"))?;
        let registers = report.split("Used ").skip(1).filter_map(|rest| rest.split(' ').next()?.parse().ok()).max();
        Ok(Assembled {
            cost: Cost::of(folder, &ptxas, &words, 1)?,
            registers: registers.context("ptxas made no kernel")?,
        })
    }

    fn instructions(&self, name: &str, side: &str) -> Result<u32> {
        let folder = self.workshop.folder;
        let listing = output(folder, folder.join("cuda/bin/nvdisasm"), &format!("-c {name}.{side}.cubin"))?;
        Ok(listing.lines().filter(|line| line.trim_start().starts_with("/*") && !line.contains("NOP")).count() as u32)
    }
}
