//! Compiles random kernels at -O0 and -O3, runs both, and compares what they store with what the interpreter does.

mod expressions;
mod kernel;
mod statements;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use warpsmith_base::{Sources, parallel_map};
use warpsmith_compiler::{Emit, Inputs, Options};
use warpsmith_interpreter::{Datum, Grid, Heap, Memory};
use warpsmith_ir::Type;
use warpsmith_runtime::{Cpu, Cuda, Device, Launch};

use self::kernel::{THREADS, WORDS};

const BUFFER_BYTES: usize = 4 * WORDS * THREADS;

/// Test the compiler on random kernels: optimised and unoptimised code must store what the interpreter does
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

/// What a kernel is launched with.
struct Arguments {
    /// The input, and what the output holds at first.
    buffers: [Vec<u8>; 2],
    count: u32,
}

impl Arguments {
    fn new(seed: u64) -> Arguments {
        let mut random = fastrand::Rng::with_seed(seed);
        let buffers = [(); 2].map(|()| std::iter::repeat_with(|| random.u8(..)).take(BUFFER_BYTES).collect());
        Arguments { buffers, count: random.u32(0..12) }
    }
}

fn compare(seed: u64, gpu: Option<&mut dyn Device>) -> Result<()> {
    let (text, arguments) = (kernel::generate(seed).into_bytes(), Arguments::new(seed));
    let expected = interpreted(text.clone(), &arguments)?;
    let check = |device: &mut dyn Device, text: Vec<u8>, level: u8| {
        let found = results(device, compiled(text, level, Emit::Ptx)?, &arguments)?;
        match expected.iter().zip(&found).position(|(expected, found)| expected != found) {
            Some(byte) => Err(anyhow!("at -O{level}, thread {}, word {} differs", byte / 4 / WORDS, byte / 4 % WORDS)),
            None => Ok(()),
        }
    };
    let mut cpu = Cpu::new(1.try_into().ok());
    check(&mut cpu, text.clone(), 0)?;
    // Every other kernel also goes through the printer and back.
    let text = if seed.is_multiple_of(2) { text } else { compiled(text, 3, Emit::Llvm)? };
    check(gpu.unwrap_or(&mut cpu), text, 3)
}

fn interpreted(text: Vec<u8>, arguments: &Arguments) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let id = sources.add("random.ll", text)?.id;
    let run = || -> warpsmith_base::Result<Vec<u8>> {
        let (module, mut heap) = (warpsmith_llvm::read_text(sources.get(id))?, Heap::default());
        let buffers = [heap.allocate(BUFFER_BYTES as u64, "in")?, heap.allocate(BUFFER_BYTES as u64, "out")?];
        for (buffer, bytes) in buffers.into_iter().zip(&arguments.buffers) {
            heap.bytes_mut(buffer, BUFFER_BYTES)?.copy_from_slice(bytes);
        }
        let [input, output] = buffers.map(|address| Datum::scalar(Type::PTR, address));
        let grid = Grid { blocks: [1; 3], threads: [THREADS as u32, 1, 1], dynamic_shared: 0, max_rounds: 100_000 };
        grid.launch(&module, &mut heap, "random", &[input, output, Datum::scalar(Type::I32, arguments.count.into())])?;
        Ok(heap.bytes(buffers[1], BUFFER_BYTES)?.to_vec())
    };
    run().map_err(|error| anyhow!("in the interpreter: {}", error.render(&sources)))
}

fn compiled(text: Vec<u8>, level: u8, emit: Emit) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let inputs = Inputs { modules: vec![sources.add("random.ll", text)?.id], ..Inputs::default() };
    let options = Options { level, emit, verify_each: true, ..Options::default() };
    let compiled = warpsmith_compiler::compile(&mut sources, &inputs, &options);
    Ok(compiled.map_err(|error| anyhow!("at -O{level}: {}", error.render(&sources)))?.bytes)
}

fn results(device: &mut dyn Device, ptx: Vec<u8>, arguments: &Arguments) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let id = sources.add("random.ptx", ptx)?.id;
    let mut run = || -> warpsmith_runtime::Result<Vec<u8>> {
        let (module, size) = (device.load(sources.get(id))?, BUFFER_BYTES);
        let buffers = [device.allocate(size as u64, "in")?, device.allocate(size as u64, "out")?];
        for (buffer, bytes) in buffers.into_iter().zip(&arguments.buffers) {
            device.write(buffer, bytes)?;
        }
        let arguments =
            buffers.iter().map(|address| address.to_le_bytes().into()).chain([arguments.count.to_le_bytes().into()]);
        let (block, timeout) = ([THREADS as u32, 1, 1], Some(Duration::from_secs(60)));
        device.launch(
            &module,
            "random",
            &Launch { block, arguments: arguments.collect(), timeout, ..Launch::default() },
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
    fn compiled_code_stores_what_the_interpreter_does() {
        (0..150).for_each(|seed| super::compare(seed, None).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
    }
}
