//! The benchmark: each part measures us beside one peer, in one run.

mod amd;
mod build;
mod chart;
mod compile_amd;
mod grid_sync;
mod growth;
mod headline;
mod kernels;
mod launch;
mod mlir;
mod nvvm;
mod products;
mod real;
mod run;
mod run_amd;
mod shapes;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub use self::growth::write_shapes;
use self::headline::Headline;
pub use self::kernels::write_raw_ir;
use crate::measure::Cost;

/// Measure time, memory and code quality beside the peers
///
/// Times are CPU time, and memory is a process's peak. With no part named, it measures all whose peers
/// are installed, and draws docs/figures.svg.
#[derive(clap::Args)]
pub struct Bench {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// For `nvvm`: a Python that has numba-cuda
    #[arg(long, env = "NUMBA_PYTHON")]
    python: Option<PathBuf>,
    /// The program to measure
    #[arg(long, default_value = "target/release/warpsmith")]
    program: PathBuf,
    /// A CUDA toolkit, such as `.ci/install-tools` sets up
    #[arg(long, env = "CUDA_PATH")]
    cuda_path: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Whole builds from source: a small file cold and warm, and real files to cubins, beside plain clang
    Build,
    /// Whole files of ggml and CUTLASS, from LLVM IR to PTX, beside opt and llc
    Real,
    /// The same for small kernels
    Llvm,
    /// The whole way to a cubin, with ptxas on both sides
    Cubin,
    /// Instructions and registers after ptxas, beside LLVM's
    Quality,
    /// Small kernels to AMD code objects, beside opt, llc and lld: time, instructions and registers
    Hsaco,
    /// Time and memory for ten times the input, in many shapes
    Growth,
    /// From the gpu dialect to PTX, beside mlir-opt
    Mlir,
    /// `as` and `dis`, beside llvm-mc and llvm-objdump
    Amd,
    /// `run` on the CPU, of PTX and of AMD's code, beside scalar C and PoCL
    Run,
    /// Matrix multiplications by tensor cores, MFMA and WMMA on the CPU, beside scalar C
    Products,
    /// An empty launch through the driver, beside waking a thread
    Launch,
    /// A barrier across the grid with `--sanitize`, beside a plain run
    GridSync,
    /// Our libNVVM beside NVIDIA's, on Numba's kernels
    Nvvm,
}

const CHARTED: [Part; 6] = [Part::Real, Part::Llvm, Part::Cubin, Part::Hsaco, Part::Mlir, Part::Amd];

impl Part {
    /// Programs on the search path, files of the toolkit, and files of the system.
    fn peers(self) -> &'static [&'static str] {
        match self {
            Part::Build => &["clang-22", "cuda/bin/ptxas", real::GGML, real::CUTLASS],
            Part::Real => &["clang-22", "opt-22", "llc-22", real::GGML, real::CUTLASS],
            Part::Llvm => &["clang-22", "opt-22", "llc-22", "cuda/include/cub"],
            Part::Cubin => &["clang-22", "opt-22", "llc-22", "cuda/include/cub", "cuda/bin/ptxas"],
            Part::Quality => {
                &["clang-22", "opt-22", "llc-22", "cuda/include/cub", "cuda/bin/ptxas", "cuda/bin/nvdisasm"]
            }
            Part::Hsaco => &["clang-22", "opt-22", "llc-22", "ld.lld-22", "llvm-objdump-22", "llvm-readobj-22"],
            Part::Growth => &[],
            Part::Mlir => &["mlir-opt-22"],
            Part::Amd => &["llvm-mc-22", "llvm-objdump-22"],
            Part::Run => &["clang-22", "gcc", "cuda/include", "/etc/OpenCL/vendors/pocl.icd", "/usr/include/CL/cl.h"],
            Part::Products => &["clang-22", "gcc", "cuda/include/mma.h"],
            Part::Launch => &["gcc", "cuda/include"],
            Part::GridSync => &["clang-22", "cuda/include/cooperative_groups.h"],
            Part::Nvvm => &["cuda/nvvm/lib64/libnvvm.so"],
        }
    }
}

/// Where the parts work. The toolkit is the folder's `cuda`.
struct Workshop<'a> {
    program: &'a Path,
    folder: &'a Path,
}

impl Bench {
    pub fn run(&self) -> Result<()> {
        let build = "there is no program to measure: `cargo build --release --workspace` builds it";
        let program = self.program.canonicalize().context(build)?;
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path();
        #[cfg(unix)]
        if let Some(toolkit) = &self.cuda_path {
            std::os::unix::fs::symlink(
                toolkit.canonicalize().context("there is no such toolkit")?,
                folder.join("cuda"),
            )?;
        }
        self.measure_all(&Workshop { program: &program, folder })
    }

    fn measure_all(&self, workshop: &Workshop) -> Result<()> {
        self.parts.iter().try_for_each(|&part| self.check_peers(part, workshop))?;
        let mut parts = if self.parts.is_empty() { Part::value_variants() } else { &self.parts }.to_vec();
        parts
            .retain(|&part| self.check_peers(part, workshop).inspect_err(|why| eprintln!("left out: {why}\n")).is_ok());

        let mut corpus = kernels::Corpus::new(workshop);
        let mut headlines = Vec::new();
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
            Part::Real => return real::run(workshop),
            Part::Llvm => return corpus.speed(),
            Part::Cubin => return corpus.whole_way(),
            Part::Hsaco => return compile_amd::run(workshop),
            Part::Mlir => return mlir::run(workshop),
            Part::Amd => return amd::run(workshop),
            Part::Build => build::run(workshop)?,
            Part::Quality => corpus.quality()?,
            Part::Growth => growth::run(workshop)?,
            Part::Run => run::run(workshop)?,
            Part::Products => products::run(workshop)?,
            Part::Launch => launch::run(workshop)?,
            Part::GridSync => grid_sync::run(workshop)?,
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
            "{user} needs {}\non Debian, `export CUDA_PATH=$(bash .ci/install-tools --sources)` installs the peers",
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
