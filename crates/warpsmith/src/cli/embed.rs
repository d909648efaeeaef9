//! `warpsmith embed`: GPU code as an object file for the host's linker.

use std::path::PathBuf;

use warpsmith::{Embedding, Emit, Result};

use super::files;
use super::settings::Settings;

const AFTER_HELP: &str = "\
In C:
  extern const unsigned char saxpy[];
  extern const uint64_t saxpy_size;
  cuModuleLoadData(&module, saxpy);

Examples:
  warpsmith embed saxpy.ll --arch sm_80 -o saxpy.o
  warpsmith embed saxpy.ll --arch sm_90 --emit cubin --symbol image -o saxpy.o
  warpsmith embed binaries.mlir --host x86_64-windows -o kernels.obj";

/// Put GPU code in an object file for the host
///
/// For each gpu.binary, or for the one module of any other input, the object defines NAME, its bytes, and NAME_size, a
/// 64-bit number. Exactly one NUL follows PTX, and the size does not count it.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Embed {
    /// MLIR with gpu.binary ops, PTX, or anything that `compile` takes; `-` is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The object file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The name to define [default: the gpu.binary's name, else the file's stem]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// What to embed, if the input has to be compiled [default: ptx, or a code object for an AMD GPU]
    #[arg(long, value_enum)]
    emit: Option<Code>,
    /// The machine that will link it: x86_64 or aarch64, then linux, macos or windows [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    host: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Code {
    /// PTX text, which the driver compiles
    Ptx,
    /// Machine code for one GPU, made by NVIDIA's ptxas
    Cubin,
}

impl Embed {
    pub fn run(self) -> Result<()> {
        let mut embedding = Embedding::default();
        embedding.symbol = self.symbol;
        embedding.host = self.host;
        let input = self.settings.source.read(&self.input)?;
        let compiler = self.settings.compiler()?;
        embedding.emit = match self.emit {
            None => compiler.loadable_form(&input),
            Some(Code::Ptx) => Emit::Ptx,
            Some(Code::Cubin) => Emit::Cubin,
        };
        files::write(Some(&self.output), &compiler.embed(input, &embedding)?)
    }
}
