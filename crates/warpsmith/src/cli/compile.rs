//! `warpsmith compile`, and the options that it shares with the commands that compile on the way.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use warpsmith_base::{Diagnostic, Result, Source, SourceId, Sources, parallel_map};
use warpsmith_compiler::{Compiled, Emit, Format, Inputs, Options, pass_names};
use warpsmith_mlir::{Document, Op};
use warpsmith_ptx::{Arch, Target, Version};

use super::cuda::Cuda;
use super::{files, streams};

const AFTER_HELP: &str = "\
Examples:
  warpsmith compile saxpy.ll                          print PTX for the module's own target, or sm_75
  warpsmith compile saxpy.ll --arch sm_90 -o saxpy.ptx
  warpsmith compile main.ll helpers.ll -o both.ptx    link, then compile
  warpsmith compile saxpy.cu -D TILE=32               clang parses it; no CUDA toolkit is needed
  warpsmith compile saxpy.bc --emit cubin -o a.cubin  go on through ptxas
  warpsmith compile kernels/*.ll --out-dir ptx        compile each on its own, in parallel
  warpsmith compile saxpy.ll --emit llvm              see what the optimiser made of it";

/// Compile LLVM IR, MLIR or CUDA source to PTX
///
/// The format of an input is known from its content, but CUDA source from its name or `-x`.
/// A failed compile leaves an existing output as it was.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Compile {
    /// LLVM IR as text or bitcode, from version 7 on, MLIR, or CUDA source (`.cu`); `-` is standard input. Several are linked into one module
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Compile each input on its own, to DIR/STEM.ptx
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t = Output::Ptx)]
    emit: Output,
    /// How many threads to use; the output is the same for any number [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Make PTX in which the sanitizer can find uninitialised locals and overruns between local arrays
    #[arg(long)]
    sanitize: bool,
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
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Compiling")]
pub struct Settings {
    /// Whether the code is to run sanitized.
    #[arg(skip)]
    pub is_for_sanitizer: bool,
    /// The GPU, from sm_50 to sm_121f [default: the module's target-cpu, else sm_75]
    #[arg(long, value_name = "SM")]
    arch: Option<Arch>,
    /// The PTX version, such as 8.0 [default: the lowest that serves]
    #[arg(long, value_name = "VERSION")]
    ptx: Option<Version>,
    /// How hard to optimise, from 0 to 3 [default: 3]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = 0..=3, overrides_with = "level")]
    level: Option<i64>,
    /// A library, of which only what is called is taken. NVIDIA's libdevice is found without it
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// Flush subnormal f32 values to zero
    #[arg(long)]
    ftz: bool,

    /// Print each function to standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS", help_heading = "Hunting a bug", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(pass_names().chain(["all"])))]
    print_after: Vec<String>,
    /// Leave out this pass
    #[arg(long, value_name = "PASS", help_heading = "Hunting a bug", value_parser = PossibleValuesParser::new(pass_names()))]
    disable_pass: Vec<String>,
    /// Stop optimising after this many runs of a pass
    #[arg(long, value_name = "N", help_heading = "Hunting a bug")]
    pass_limit: Option<usize>,
    /// Verify the IR after each pass
    #[arg(long, help_heading = "Hunting a bug")]
    verify_each: bool,
    /// Print the time of each pass to standard error
    #[arg(long, help_heading = "Hunting a bug")]
    time_passes: bool,

    #[command(flatten)]
    cuda: Cuda,
}

impl Compile {
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let emit = match self.emit {
            Output::Ptx => Emit::Ptx,
            Output::Cubin => Emit::Cubin,
            Output::Llvm => Emit::Llvm,
        };
        let is_printed = self.out_dir.is_none() && self.output.as_ref().is_none_or(|path| path.as_os_str() == "-");
        if emit == Emit::Cubin && is_printed && std::io::stdout().is_terminal() {
            return Err(Diagnostic::new("a cubin is not text, so it is not written to a terminal")
                .with_help("name a file with `-o`"));
        }
        let options = Options { emit, jobs: self.jobs, sanitize: self.sanitize, ..self.settings.options() };
        match &self.out_dir {
            Some(folder) => self.each_on_its_own(folder, options),
            None => files::write(self.output.as_deref(), &self.one(sources, &self.inputs, &options)?),
        }
    }

    fn one(&self, sources: &mut Sources, inputs: &[PathBuf], options: &Options) -> Result<Vec<u8>> {
        let modules = inputs.iter().map(|path| {
            let id = files::read(sources, path)?.id;
            self.settings.parsed(sources, id, path, options)
        });
        let modules = modules.collect::<Result<_>>()?;
        self.settings.compile(sources, Inputs { modules, libraries: Vec::new() }, options)
    }

    /// One faulty input does not stop the others.
    fn each_on_its_own(&self, folder: &Path, options: Options) -> Result<()> {
        let extension = match options.emit {
            Emit::Ptx => "ptx",
            Emit::Cubin => "cubin",
            Emit::Llvm => "ll",
            Emit::Bitcode => "bc",
        };
        let output = |input: &Path| folder.join(input.file_stem().unwrap_or_default()).with_added_extension(extension);
        let mut outputs = HashSet::new();
        if let Some(twice) =
            self.inputs.iter().map(|input| output(input)).find(|output| !outputs.insert(output.clone()))
        {
            return Err(Diagnostic::new(format!("two inputs would both be compiled to {}", twice.display())));
        }
        files::create_folder(folder)?;
        let jobs = options.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let options = Options { jobs: NonZero::new((jobs / self.inputs.len()).max(1)), ..options };
        let compiled = parallel_map(jobs, self.inputs.chunks(1).collect(), |input| {
            let mut sources = Sources::default();
            (output(&input[0]), self.one(&mut sources, input, &options).map_err(|fault| fault.render(&sources)))
        });
        // One input's output may be a file that another reads, so nothing is written until all are read.
        let reports = parallel_map(jobs, compiled, |(path, bytes)| {
            let write = |bytes: Vec<u8>| files::write(Some(&path), &bytes);
            bytes.and_then(|bytes| write(bytes).map_err(|fault| fault.render(&Sources::default()))).err()
        });
        match reports.iter().flatten().inspect(|report| streams::complain(&format!("{report}\n"))).count() {
            0 => Ok(()),
            failed => Err(Diagnostic::new(format!("{failed} of {} inputs did not compile", reports.len()))),
        }
    }
}

impl Settings {
    /// The defaults, but for how CUDA source is parsed.
    pub fn with_cuda(cuda: Cuda) -> Settings {
        Settings { cuda, ..Settings::default() }
    }

    pub fn parsed(&self, sources: &mut Sources, input: SourceId, path: &Path, options: &Options) -> Result<SourceId> {
        self.cuda.parsed(sources, (input, path), options, !self.link.is_empty())
    }

    pub fn options(&self) -> Options {
        Options {
            arch: self.arch,
            version: self.ptx,
            level: self.level.unwrap_or(3) as u8,
            flush_subnormals: self.ftz,
            sanitize: self.is_for_sanitizer,
            print_after: self.print_after.clone(),
            disabled_passes: self.disable_pass.clone(),
            pass_limit: self.pass_limit,
            verify_each: self.verify_each,
            time_passes: self.time_passes,
            ..Options::default()
        }
    }

    /// `device` is the GPU that will run the code, if one will.
    pub fn options_for(&self, device: Option<Target>) -> Options {
        let arch = self.arch.or(device.map(|device| device.arch));
        Options { arch, arch_is_from_device: self.arch.is_none(), ..self.options() }
    }

    pub fn compile(&self, sources: &mut Sources, mut inputs: Inputs, options: &Options) -> Result<Vec<u8>> {
        inputs.libraries = self.libraries(sources)?;
        warpsmith_compiler::compile(sources, &inputs, options).and_then(reported)
    }

    pub fn libraries(&self, sources: &mut Sources) -> Result<Vec<SourceId>> {
        self.link.iter().map(|path| files::read(sources, path).map(|source| source.id)).collect()
    }

    /// The PTX of one `gpu.module`.
    pub fn ptx_of_module(
        &self,
        sources: &mut Sources,
        (document, op): (&Document, &Op),
        device: Option<Target>,
    ) -> Result<Vec<u8>> {
        let options = self.options_for(device);
        let (module, libraries) = (warpsmith_compiler::lower_gpu_module(document, op)?, self.libraries(sources)?);
        warpsmith_compiler::compile_module(sources, module, &libraries, &options).and_then(reported)
    }

    /// The input if it is PTX, and else what it compiles to.
    pub fn ptx_from<'a>(
        &self,
        sources: &'a mut Sources,
        id: SourceId,
        file: &Path,
        device: Option<Target>,
    ) -> Result<Source<'a>> {
        let options = self.options_for(device);
        let id = self.parsed(sources, id, file, &options)?;
        let source = sources.get(id);
        let name = format!("{} (as PTX)", source.name);
        if Format::of(source) == Format::Ptx {
            return Ok(sources.get(id));
        }
        let ptx = self.compile(sources, Inputs { modules: vec![id], libraries: Vec::new() }, &options)?;
        sources.add(name, ptx)
    }
}

/// Prints what was asked about a compilation, and gives its output.
fn reported(compiled: Compiled) -> Result<Vec<u8>> {
    streams::report(&compiled.listings)?;
    for (step, time) in compiled.times {
        streams::report(&format!("{:10.3} ms  {step}\n", time.as_secs_f64() * 1e3))?;
    }
    Ok(compiled.bytes)
}
