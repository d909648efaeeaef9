//! Compiles random kernels at -O0 and -O3, runs both, and compares what they store.

mod expressions;
mod kernel;
mod statements;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use warpsmith_base::{Sources, parallel_map};
use warpsmith_compiler::{Emit, Inputs, Options};
use warpsmith_runtime::{Cpu, Cuda, Device, Launch};

use self::kernel::{THREADS, WORDS};

/// Test the compiler on random kernels: optimised and unoptimised code must store the same
#[derive(clap::Args)]
pub struct Fuzz {
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Run the optimised code on a GPU, and the unoptimised on the CPU
    #[arg(long)]
    gpu: bool,
    /// Where the kernels that fail are written
    #[arg(long, default_value = "target/fuzz")]
    keep: PathBuf,
    #[arg(short, long, default_value_t = 1)]
    jobs: usize,
}

impl Fuzz {
    pub fn run(self) -> Result<()> {
        let seeds: Vec<u64> = (self.first..self.first + self.count).collect();
        let batches = parallel_map(self.jobs, seeds.chunks(64).collect(), |seeds| {
            let mut gpu = self.gpu.then(Cuda::open).transpose().map_err(|error| anyhow!("{}", error.diagnostic))?;
            let failed = seeds.iter().filter(|&&seed| {
                let outcome = compare(seed, gpu.as_mut().map(|gpu| gpu as &mut dyn Device));
                outcome.inspect_err(|error| eprintln!("seed {seed}: {error}")).is_err()
            });
            Ok(failed.copied().collect::<Vec<_>>())
        });
        let failed = batches.into_iter().collect::<Result<Vec<_>>>()?.concat();
        for &seed in &failed {
            std::fs::create_dir_all(&self.keep)?;
            std::fs::write(self.keep.join(format!("{seed}.ll")), kernel::generate(seed))?;
        }
        ensure!(failed.is_empty(), "{} of {} kernels failed; see {}", failed.len(), self.count, self.keep.display());
        println!("{} kernels agree", self.count);
        Ok(())
    }
}

fn compare(seed: u64, gpu: Option<&mut dyn Device>) -> Result<()> {
    let text = kernel::generate(seed).into_bytes();
    let mut cpu = Cpu::new(1.try_into().ok());
    let expected = results(&mut cpu, compiled(text.clone(), 0, Emit::Ptx)?, seed)?;
    // Every other kernel also goes through the printer and back.
    let text = if seed.is_multiple_of(2) { text } else { compiled(text, 3, Emit::Llvm)? };
    let found = results(gpu.unwrap_or(&mut cpu), compiled(text, 3, Emit::Ptx)?, seed)?;
    match expected.iter().zip(&found).position(|(expected, found)| expected != found) {
        Some(byte) => Err(anyhow!("thread {}, word {} differs", byte / 4 / WORDS, byte / 4 % WORDS)),
        None => Ok(()),
    }
}

fn compiled(text: Vec<u8>, level: u8, emit: Emit) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let inputs = Inputs { modules: vec![sources.add("random.ll", text)?.id], ..Inputs::default() };
    let options = Options { level, emit, verify_each: true, ..Options::default() };
    let compiled = warpsmith_compiler::compile(&mut sources, &inputs, &options);
    Ok(compiled.map_err(|error| anyhow!("at -O{level}: {}", error.render(&sources)))?.bytes)
}

fn results(device: &mut dyn Device, ptx: Vec<u8>, seed: u64) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let id = sources.add("random.ptx", ptx)?.id;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut run = || -> warpsmith_runtime::Result<Vec<u8>> {
        let (module, size) = (device.load(sources.get(id))?, 4 * WORDS * THREADS);
        let buffers = [device.allocate(size as u64, "in")?, device.allocate(size as u64, "out")?];
        for buffer in buffers {
            device.write(buffer, &std::iter::repeat_with(|| random.u8(..)).take(size).collect::<Vec<_>>())?;
        }
        let arguments =
            buffers.iter().map(|address| address.to_le_bytes().into()).chain([random.u32(0..12).to_le_bytes().into()]);
        let (block, timeout) = ([THREADS as u32, 1, 1], Some(Duration::from_secs(60)));
        device.launch(
            &module,
            "random",
            &Launch { grid: [1; 3], block, shared: 0, arguments: arguments.collect(), timeout },
            &(),
        )?;
        let stored = device.read(buffers[1], size)?.into_owned();
        buffers.into_iter().try_for_each(|buffer| device.free(buffer))?;
        device.unload(module).map(|()| stored)
    };
    run().map_err(|error| anyhow!("{}", error.diagnostic.render(&sources)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn optimised_code_stores_what_unoptimised_code_does() {
        (0..150).for_each(|seed| super::compare(seed, None).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
    }
}
