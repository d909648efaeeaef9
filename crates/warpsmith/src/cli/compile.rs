//! `warpsmith compile`: from IR, MLIR or source to PTX, a cubin or an AMD code object.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use warpsmith::{Compiler, Emit, Input, Result};
use warpsmith_base::{MAX_INPUT_BYTES, parallel_map};

use super::error::refusal;
use super::settings::Settings;
use super::{files, streams};

const AFTER_HELP: &str = "\
Examples:
  warpsmith compile saxpy.ll                          print PTX for the module's own target, or sm_75
  warpsmith compile saxpy.ll --arch sm_90 -o saxpy.ptx
  warpsmith compile main.ll helpers.ll -o both.ptx    link, then compile
  warpsmith compile saxpy.cu -D TILE=32               clang parses it; no CUDA toolkit is needed
  warpsmith compile saxpy.bc --emit cubin -o a.cubin  go on through ptxas
  warpsmith compile kernels/*.ll --out-dir ptx        compile each on its own, in parallel
  warpsmith compile saxpy.ll --emit llvm              see what the optimiser made of it
  warpsmith compile saxpy.hip --arch gfx942 -o saxpy.hsaco
  warpsmith compile saxpy.cl --arch gfx1100 --emit asm";

/// Compile LLVM IR, MLIR, CUDA, HIP or OpenCL C to PTX or an AMD code object
///
/// The format of an input is known from its content, but source from its name or `-x`.
/// A failed compile leaves an existing output as it was.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Compile {
    /// LLVM IR as text or bitcode, from version 7 on, MLIR, or source (`.cu`, `.hip`, `.cl`); `-` is standard input. Several are linked into one module
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Compile each input on its own, to DIR/STEM.ptx or the like
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// What to write [default: ptx, or hsaco for an AMD GPU]
    #[arg(long, value_enum)]
    emit: Option<Output>,
    /// How many threads to use; the output is the same for any number [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Make PTX in which the sanitizer can find uninitialised locals and overruns between local arrays
    #[arg(long)]
    sanitize: bool,
    /// Give AMD code that is compiled from source a line table; PTX always has one
    #[arg(short = 'g')]
    lines: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// PTX text
    Ptx,
    /// Machine code for one GPU, made by NVIDIA's ptxas
    Cubin,
    /// The optimised module, as text that LLVM 22 reads
    Llvm,
    /// A code object that AMD's runtimes load
    Hsaco,
    /// A relocatable AMD object, for a linker
    Obj,
    /// AMD assembly
    Asm,
}

impl Output {
    fn emit(self) -> Emit {
        match self {
            Output::Ptx => Emit::Ptx,
            Output::Cubin => Emit::Cubin,
            Output::Llvm => Emit::LlvmIr,
            Output::Hsaco => Emit::Hsaco,
            Output::Obj => Emit::AmdObject,
            Output::Asm => Emit::AmdAssembly,
        }
    }
}

fn extension(emit: Emit) -> &'static str {
    match emit {
        Emit::Cubin => "cubin",
        Emit::LlvmIr => "ll",
        Emit::Hsaco => "hsaco",
        Emit::AmdObject => "o",
        Emit::AmdAssembly => "s",
        _ => "ptx",
    }
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let compiler = self
            .jobs
            .into_iter()
            .fold(self.settings.compiler()?.sanitize(self.sanitize).source_lines(self.lines), Compiler::threads);
        match &self.out_dir {
            Some(folder) => self.each_on_its_own(folder, compiler),
            None => files::write(self.output.as_deref(), &self.together(&compiler, &self.inputs)?.1),
        }
    }

    fn together(&self, compiler: &Compiler, paths: &[PathBuf]) -> Result<(Emit, Vec<u8>)> {
        let mut inputs = Vec::new();
        let mut bytes = 0;
        for path in paths {
            let input = self.settings.source.read(path)?;
            bytes += input.contents().len();
            inputs.push(input);
            // The compiler refuses so much, and reading on could exhaust memory.
            if bytes > MAX_INPUT_BYTES {
                break;
            }
        }
        let emit = self.emit.map_or_else(|| compiler.loadable_form(&inputs[0]), Output::emit);
        let is_printed = self.out_dir.is_none() && self.output.as_deref().is_none_or(files::is_standard_stream);
        if matches!(emit, Emit::Cubin | Emit::Hsaco | Emit::AmdObject) && is_printed && std::io::stdout().is_terminal()
        {
            let what = if emit == Emit::Cubin { "a cubin" } else { "a code object" };
            let error = refusal(format!("{what} is not text, so it is not written to a terminal"));
            return Err(error.with_help("name a file with `-o`"));
        }
        Ok((emit, compiler.compile_to(emit, inputs)?))
    }

    /// One faulty input does not stop the others.
    fn each_on_its_own(&self, folder: &Path, compiler: Compiler) -> Result<()> {
        let output = |input: &Path, emit| {
            folder.join(input.file_stem().unwrap_or_default()).with_added_extension(extension(emit))
        };
        let likely = self.emit.map_or_else(|| compiler.loadable_form(&Input::new("", "")), Output::emit);
        let mut outputs = HashSet::new();
        if let Some(twice) =
            self.inputs.iter().map(|input| output(input, likely)).find(|output| !outputs.insert(output.clone()))
        {
            return Err(refusal(format!("two inputs would both be compiled to {}", twice.display())));
        }
        files::create_folder(folder)?;
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let compiler = compiler.threads(NonZero::new(jobs / self.inputs.len()).unwrap_or(NonZero::<usize>::MIN));
        let compile =
            |input: &[PathBuf]| self.together(&compiler, input).map(|(emit, bytes)| (output(&input[0], emit), bytes));
        let compiled = parallel_map(jobs, self.inputs.chunks(1).collect(), compile);
        // One input's output may be a file that another reads, so nothing is written until all are read.
        let errors = parallel_map(jobs, compiled, |result| {
            result.and_then(|(path, bytes)| files::write(Some(&path), &bytes)).err()
        });
        match errors.iter().flatten().inspect(|error| streams::complain_of(error)).count() {
            0 => Ok(()),
            failed => Err(refusal(format!("{failed} of {} inputs did not compile", errors.len()))),
        }
    }
}
