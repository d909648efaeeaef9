//! The compiler beside LLVM 22, on the CUDA kernels in `bench/kernels`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Headline, Workshop, inputs};
use crate::measure::{Cost, geometric_mean, output};

const RUNS: u32 = 3;
const CLANG: &str = "-x cuda --cuda-path=cuda --cuda-device-only --cuda-gpu-arch=sm_80 -std=c++17 -w -O3 -S -emit-llvm";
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

/// Writes `NAME.ll`, as clang would hand it to its optimiser. The toolkit is the folder's `cuda`.
pub fn write_raw_ir(folder: &Path, kernel: &Path, name: &str) -> Result<()> {
    fs::copy(kernel, folder.join("k.cu"))?;
    output(folder, "clang-22", &format!("{CLANG} -Xclang -disable-llvm-passes k.cu -o {name}.ll")).map(drop)
}

impl<'a> Corpus<'a> {
    pub fn new(workshop: &'a Workshop) -> Corpus<'a> {
        Corpus { workshop, names: Vec::new(), compiling: Vec::new(), assembling: Vec::new() }
    }

    pub fn speed(&mut self) -> Result<Vec<Headline>> {
        self.compile()?;
        let raw = Headline::of("LLVM IR to PTX", "opt and llc", &self.named(self.compiling.iter().copied()));
        fs::write(self.workshop.folder.join("empty.ll"), EMPTY)?;
        self.print_net(&self.compiling, self.with_opt_and_llc("empty", 4 * RUNS)?);

        let mut optimised = Vec::new();
        for name in &self.names {
            output(self.workshop.folder, "opt-22", &format!("{LLVM} -S {name}.ll -o optimised.ll"))?;
            optimised.push([self.ours("optimised", RUNS)?, self.llc("optimised.ll", "optimised", RUNS)?]);
        }
        let headline = Headline::of("Optimised IR to PTX", "llc", &self.named(optimised.iter().copied()));
        self.print_net(&optimised, [self.ours("empty", 4 * RUNS)?, self.llc("empty.ll", "empty", 4 * RUNS)?]);
        Ok(vec![raw, headline])
    }

    pub fn whole_way(&mut self) -> Result<Vec<Headline>> {
        self.assemble()?;
        let steps = self.compiling.iter().zip(&self.assembling);
        let totals = steps.map(|(first, second)| [0, 1].map(|side| first[side].then(second[side].cost)));
        Ok(vec![Headline::of("LLVM IR to cubin", "opt, llc and ptxas", &self.named(totals))])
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

    /// Where LLVM takes little longer than on an empty module, the difference would be mostly noise.
    fn print_net(&self, costs: &[[Cost; 2]], idle: [Cost; 2]) {
        let larger = costs.iter().filter(|costs| costs[1].seconds >= 1.5 * idle[1].seconds);
        let net = larger.map(|costs| [0, 1].map(|side| (costs[side].seconds - idle[side].seconds).max(1e-4)));
        let ratios: Vec<f64> = net.map(|[ours, theirs]| theirs / ours).collect();
        let idle = format!("{:.1}/{:.1} ms", 1e3 * idle[0].seconds, 1e3 * idle[1].seconds);
        let count = ratios.len();
        println!("  net of start-up ({idle}), over the {count} larger: {:.1} times as fast", geometric_mean(ratios));
    }

    fn compile(&mut self) -> Result<()> {
        for (name, path) in inputs("kernels")?.into_iter().skip(self.names.len()) {
            write_raw_ir(self.workshop.folder, &path, &name)?;
            self.compiling.push(self.with_opt_and_llc(&name, RUNS)?);
            self.names.push(name);
        }
        Ok(())
    }

    fn with_opt_and_llc(&self, name: &str, runs: u32) -> Result<[Cost; 2]> {
        let opt = self.workshop.theirs("opt-22", &format!("{LLVM} {name}.ll -o between.bc"), runs)?;
        Ok([self.ours(name, runs)?, opt.then(self.llc("between.bc", name, runs)?)])
    }

    fn ours(&self, name: &str, runs: u32) -> Result<Cost> {
        self.workshop.ours(&format!("compile {name}.ll -j 1 --arch sm_80 --ptx 8.8 -o {name}.ours.ptx"), runs)
    }

    fn llc(&self, input: &str, name: &str, runs: u32) -> Result<Cost> {
        self.workshop.theirs("llc-22", &format!("{LLVM} {input} -o {name}.theirs.ptx"), runs)
    }

    fn assemble(&mut self) -> Result<()> {
        self.compile()?;
        for name in &self.names[self.assembling.len()..] {
            self.assembling.push([self.ptxas(name, "ours")?, self.ptxas(name, "theirs")?]);
        }
        Ok(())
    }

    fn ptxas(&self, name: &str, side: &str) -> Result<Assembled> {
        let (folder, words) = (self.workshop.folder, format!("-arch sm_80 {name}.{side}.ptx -o {name}.{side}.cubin"));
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
