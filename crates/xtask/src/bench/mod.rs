//! The benchmark: each part measures us beside one peer, in one run.

mod amd;
mod chart;
mod growth;
mod hot_code;
mod kernels;
mod mlir;
mod nvvm;
mod run;
mod shapes;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub use self::growth::write_shapes;
pub use self::kernels::write_raw_ir;
use crate::measure::{Cost, geometric_mean};

/// Measure time, memory and code quality beside the peers
///
/// Times are CPU time for a whole process, and memory is its peak. With no part named, it measures all whose peers
/// are installed, and draws docs/figures.svg.
#[derive(clap::Args)]
pub struct Bench {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[command(flatten)]
    subject: Subject,
    /// For `nvvm`: a Python that has numba-cuda, and not nvJitLink
    #[arg(long, env = "NUMBA_PYTHON")]
    python: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Subject {
    /// The program to measure
    #[arg(long, default_value = "target/release/warpsmith")]
    program: PathBuf,
    /// A CUDA toolkit, such as `.ci/install-tools` sets up
    #[arg(long, env = "CUDA_PATH")]
    cuda_path: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// From LLVM IR to PTX, beside opt and llc
    Llvm,
    /// The whole way to a cubin, with ptxas on both sides
    Cubin,
    /// Instructions and registers after ptxas, beside LLVM's
    Quality,
    /// Time and memory for ten times the input, in many shapes
    Growth,
    /// From the gpu dialect to PTX, beside mlir-opt
    Mlir,
    /// `as` and `dis`, beside llvm-mc and llvm-objdump
    Amd,
    /// `run` on the CPU, beside scalar C
    Run,
    /// Our libNVVM beside NVIDIA's, on Numba's kernels
    Nvvm,
}

const CHARTED: [Part; 4] = [Part::Llvm, Part::Cubin, Part::Mlir, Part::Amd];

impl Part {
    /// Programs on the search path, and files of the toolkit.
    fn peers(self) -> &'static [&'static str] {
        match self {
            Part::Llvm => &["clang-22", "opt-22", "llc-22", "cuda/include/cub"],
            Part::Cubin => &["clang-22", "opt-22", "llc-22", "cuda/include/cub", "cuda/bin/ptxas"],
            Part::Quality => {
                &["clang-22", "opt-22", "llc-22", "cuda/include/cub", "cuda/bin/ptxas", "cuda/bin/nvdisasm"]
            }
            Part::Growth => &[],
            Part::Mlir => &["mlir-opt-22"],
            Part::Amd => &["llvm-mc-22", "llvm-objdump-22"],
            Part::Run => &["clang-22", "gcc", "cuda/include"],
            Part::Nvvm => &["cuda/nvvm/lib64/libnvvm.so"],
        }
    }
}

/// Where the parts work. The toolkit is the folder's `cuda`.
struct Workshop<'a> {
    program: &'a Path,
    folder: &'a Path,
}

/// A bar of the chart.
struct Headline {
    job: &'static str,
    peer: &'static str,
    /// How many times as fast we are.
    ratio: f64,
}

impl Subject {
    /// Does some work in a scratch folder.
    fn in_workshop(&self, work: impl FnOnce(&Workshop) -> Result<()>) -> Result<()> {
        let build = "there is no program to measure: `cargo build --release --workspace` builds it";
        let (program, scratch) = (self.program.canonicalize().context(build)?, tempfile::tempdir()?);
        let folder = scratch.path();
        #[cfg(unix)]
        if let Some(toolkit) = &self.cuda_path {
            std::os::unix::fs::symlink(
                toolkit.canonicalize().context("there is no such toolkit")?,
                folder.join("cuda"),
            )?;
        }
        work(&Workshop { program: &program, folder })
    }

    pub fn write_hot_code(&self) -> Result<()> {
        self.in_workshop(hot_code::write)
    }
}

impl Bench {
    pub fn run(&self) -> Result<()> {
        self.subject.in_workshop(|workshop| self.measure_all(workshop))
    }

    fn measure_all(&self, workshop: &Workshop) -> Result<()> {
        self.parts.iter().try_for_each(|&part| self.check_peers(part, workshop))?;
        let mut parts = if self.parts.is_empty() { Part::value_variants() } else { &self.parts }.to_vec();
        parts
            .retain(|&part| self.check_peers(part, workshop).inspect_err(|why| eprintln!("left out: {why}\n")).is_ok());

        let (mut corpus, mut headlines) = (kernels::Corpus::new(workshop), Vec::new());
        for &part in &parts {
            headlines.extend(self.measure(part, workshop, &mut corpus)?);
            println!();
        }
        if self.parts.is_empty() && CHARTED.iter().all(|part| parts.contains(part)) {
            fs::write(crate::root().join("docs/figures.svg"), chart::draw(&headlines))?;
            println!("docs/figures.svg is drawn from these figures");
        }
        Ok(())
    }

    fn measure(&self, part: Part, workshop: &Workshop, corpus: &mut kernels::Corpus) -> Result<Vec<Headline>> {
        match part {
            Part::Llvm => return corpus.speed(),
            Part::Cubin => return corpus.whole_way(),
            Part::Mlir => return mlir::run(workshop),
            Part::Amd => return amd::run(workshop),
            Part::Quality => corpus.quality()?,
            Part::Growth => growth::run(workshop)?,
            Part::Run => run::run(workshop)?,
            Part::Nvvm => nvvm::run(workshop, self.python.as_deref().context("no --python")?)?,
        }
        Ok(Vec::new())
    }

    fn check_peers(&self, part: Part, workshop: &Workshop) -> Result<()> {
        let name = part.to_possible_value().unwrap_or_default();
        workshop.require(&format!("the part `{}`", name.get_name()), part.peers())?;
        ensure!(
            part != Part::Nvvm || self.python.is_some(),
            "the part `nvvm` needs Numba\n`pip install numba-cuda` in a new virtual environment, and give its --python"
        );
        Ok(())
    }
}

impl Workshop<'_> {
    fn require(&self, user: &str, peers: &[&str]) -> Result<()> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let folders: Vec<_> = std::env::split_paths(&search_path).chain([self.folder.to_owned()]).collect();
        let mut missing = peers.to_vec();
        missing.retain(|peer| !folders.iter().any(|folder| folder.join(peer).exists()));
        ensure!(
            missing.is_empty(),
            "{user} needs {}\non Debian, `export CUDA_PATH=$(bash .ci/install-tools)` installs the peers",
            missing.join(", ").replace("cuda/", "$CUDA_PATH/")
        );
        Ok(())
    }

    fn ours(&self, words: &str, runs: u32) -> Result<Cost> {
        Cost::of(self.folder, self.program, words, runs)
    }

    fn theirs(&self, peer: &str, words: &str, runs: u32) -> Result<Cost> {
        Cost::of(self.folder, peer, words, runs)
    }
}

/// The files of a folder under `bench/`, each with its stem.
fn inputs(folder: &str) -> Result<Vec<(String, PathBuf)>> {
    let paths = fs::read_dir(crate::root().join("bench").join(folder))?.map(|entry| Ok(entry?.path()));
    let named = |path: PathBuf| (path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), path);
    let mut inputs = paths.map(|path| path.map(named)).collect::<Result<Vec<_>>>()?;
    inputs.sort();
    Ok(inputs)
}

impl Headline {
    /// Prints what we and the peer took for each input, and the geometric means.
    fn of(job: &'static str, peer: &'static str, races: &[(&str, [Cost; 2])]) -> Headline {
        let print = |name: &str, [ours, theirs]: [Cost; 2]| {
            let (times, ratio) =
                (format!("{:.1}/{:.1}", 1e3 * ours.seconds, 1e3 * theirs.seconds), theirs.seconds / ours.seconds);
            println!(
                "  {name:22} {times:>16} {ratio:14.1} {:>10}",
                format!("{:.0}/{:.0}", ours.megabytes, theirs.megabytes)
            );
            ratio
        };
        println!("{job}, beside {peer}\n  {:22} {:>16} {:>14} {:>10}", "", "ours/theirs, ms", "times as fast", "MB");
        races.iter().for_each(|&(name, costs)| _ = print(name, costs));
        let mean = |side: usize| Cost {
            seconds: geometric_mean(races.iter().map(|race| race.1[side].seconds)),
            megabytes: geometric_mean(races.iter().map(|race| race.1[side].megabytes)),
        };
        Headline { job, peer, ratio: print("geometric mean", [mean(0), mean(1)]) }
    }
}
