//! Compiles random kernels with and without optimising, runs both, and compares what they store with the interpreter.

mod generate;
mod shrink;
mod trial;

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use warpsmith_base::parallel_map;
use warpsmith_compiler::{Emit, Options};
use warpsmith_runtime::{Cuda, Device};

use self::trial::{Failure, Stage, Trial, as_text};

/// Test the compiler on random kernels: optimised and unoptimised code must store what the interpreter does
#[derive(clap::Args)]
pub struct Fuzz {
    /// Try again the kernels that an earlier run has kept, and make no new ones
    files: Vec<PathBuf>,
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Stop after so many failures
    #[arg(long, default_value_t = 10)]
    failures: usize,
    /// Make kernels for AMD's GPUs, and run them on the emulator
    #[arg(long, conflicts_with = "gpu")]
    amd: bool,
    /// Run the optimised code on a GPU, and the unoptimised on the CPU
    #[arg(long)]
    gpu: bool,
    /// Where the kernels that fail are written, once they have been shrunk
    #[arg(long, default_value = "target/fuzz")]
    keep: PathBuf,
    #[arg(short, long, default_value_t = 1)]
    jobs: usize,
}

/// How many kernels a thread takes at a time.
const BATCH: u64 = 50;

impl Fuzz {
    pub fn run(self) -> Result<()> {
        if !self.files.is_empty() {
            return self.replay();
        }
        // A panic is reported as the failure of its kernel, and shrinking would repeat it a thousand times.
        std::panic::set_hook(Box::new(|_| {}));
        let end = self.first + self.count;
        let mut failures = 0;
        for first in (self.first..end).step_by(self.jobs * BATCH as usize) {
            let batches = (first..end).step_by(BATCH as usize).take(self.jobs).map(|at| at..end.min(at + BATCH));
            let failed = parallel_map(self.jobs, batches.collect(), |seeds| {
                let mut gpu = self.gpu()?;
                Ok(seeds.filter_map(|seed| Some((seed, self.trial(seed).run(device(&mut gpu)).err()?))).collect())
            });
            for (seed, failure) in failed.into_iter().collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten() {
                self.keep(seed, &failure)?;
                failures += 1;
                ensure!(failures < self.failures, "{failures} of {} kernels failed", seed + 1 - self.first);
            }
        }
        ensure!(failures == 0, "{failures} of {} kernels failed", self.count);
        println!("{} kernels agree", self.count);
        Ok(())
    }

    fn trial(&self, seed: u64) -> Trial {
        if self.amd { Trial::for_amd(seed) } else { Trial::new(seed) }
    }

    fn gpu(&self) -> Result<Option<Cuda>> {
        self.gpu.then(Cuda::open).transpose().map_err(|error| anyhow!("{}", error.diagnostic))
    }

    fn keep(&self, seed: u64, failure: &Failure) -> Result<()> {
        let trial = self.trial(seed);
        let mut gpu = self.gpu()?;
        let path = self.keep.join(format!("{}{seed}.ll", if self.amd { "amd-" } else { "" }));
        println!("seed {seed}: {failure}");
        let before = shrink::size(&trial.text);
        let small = shrink::shrink(trial, failure.stage, &mut |trial| trial.run(device(&mut gpu)));
        fs::create_dir_all(&self.keep)?;
        fs::write(&path, small.to_string())?;
        println!("  shrunk from {before} instructions to {}: {}", shrink::size(&small.text), path.display());
        if self.amd {
            keep_assembly(&small, failure.stage, &path)?;
        }
        let suspects = small.suspects(&mut |trial| trial.run(device(&mut gpu)));
        if !suspects.is_empty() {
            println!("  it passes without {}", suspects.join(", or "));
        }
        Ok(())
    }

    fn replay(&self) -> Result<()> {
        let mut gpu = self.gpu()?;
        for path in &self.files {
            let trial = Trial::read(&fs::read_to_string(path)?).context("this is no kernel that was kept")?;
            trial.run(device(&mut gpu)).map_err(|failure| anyhow!("{}: {failure}", path.display()))?;
        }
        println!("{} kernels agree", self.files.len());
        Ok(())
    }
}

/// No command compiles with a trial's options, such as its limit on registers.
fn keep_assembly(trial: &Trial, stage: Stage, kernel: &Path) -> Result<()> {
    let (plain, optimised) = trial.own_options();
    let options = if stage == Stage::PlainResult { plain } else { optimised };
    for (emit, extension) in [(Emit::Llvm, "optimised.ll"), (Emit::Assembly, "s")] {
        if let Ok(Ok(text)) = catch_unwind(|| as_text(&trial.text, &Options { emit, ..options.clone() })) {
            fs::write(kernel.with_extension(extension), text)?;
        }
    }
    Ok(())
}

fn device(gpu: &mut Option<Cuda>) -> Option<&mut dyn Device> {
    gpu.as_mut().map(|gpu| gpu as &mut dyn Device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiled_code_stores_what_the_interpreter_does() {
        for seed in 0..200 {
            Trial::new(seed).run(None).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        }
    }

    #[test]
    fn amd_code_stores_what_the_interpreter_does() {
        for seed in 0..200 {
            Trial::for_amd(seed).run(None).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        }
    }

    #[test]
    fn a_failure_shrinks_to_a_few_instructions() {
        let has_product = |trial: &Trial| trial.text.contains("= mul i32");
        let trial = (0..).map(Trial::new).find(has_product).unwrap();
        let failure = Failure { stage: Stage::OptimisedResult, message: String::new() };
        let small = shrink::shrink(trial, failure.stage, &mut |trial| {
            if has_product(trial) { Err(failure.clone()) } else { Ok(()) }
        });
        assert!(has_product(&small) && shrink::size(&small.text) < 8, "{small}");
        assert_eq!(Trial::read(&small.to_string()).unwrap().to_string(), small.to_string());
    }
}
