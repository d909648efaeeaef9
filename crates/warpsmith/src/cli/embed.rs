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
    /// What to embed, if the input has to be compiled
    #[arg(long, value_enum, default_value_t = Code::Ptx)]
    emit: Code,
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
        embedding.emit = if self.emit == Code::Cubin { Emit::Cubin } else { Emit::Ptx };
        embedding.host = self.host;
        let input = self.settings.source.read(&self.input)?;
        files::write(Some(&self.output), &self.settings.compiler()?.embed(input, &embedding)?)
    }
}
