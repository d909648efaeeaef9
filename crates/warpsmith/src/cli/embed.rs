//! `warpsmith embed`: GPU code as an object file for the host's linker.

use std::path::PathBuf;

use warpsmith_base::{Diagnostic, Result, SourceId, Sources};
use warpsmith_compiler::{Embedded, Emit, Format, Host, Inputs, Options, write_host_object};
use warpsmith_mlir::{self as mlir, Binary, ObjectFormat};

use super::compile::Settings;
use super::files;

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
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let host = self.host.as_deref().map_or_else(Host::this_machine, Host::parse)?;
        let source = files::read(sources, &self.input)?;
        let id = source.id;
        let document = (Format::of(source) == Format::Mlir).then(|| mlir::read(source)).transpose()?;
        let binaries = document.as_ref().map_or(Ok(Vec::new()), mlir::binaries)?;
        let object = match document.iter().flat_map(mlir::device_modules).next() {
            _ if binaries.is_empty() => self.embed_module(sources, id, host)?,
            None => self.embed_binaries(&binaries, host)?,
            Some(module) => {
                return Err(module.fault("would be left out").with_help("run --gpu-module-to-binary first"));
            }
        };
        files::write(Some(&self.output), &object)
    }

    fn embed_binaries(&self, binaries: &[Binary], host: Host) -> Result<Vec<u8>> {
        if let (Some(_), [_, second, ..]) = (&self.symbol, binaries) {
            return Err(Diagnostic::at(second.span, "--symbol gives one name, but there are several binaries"));
        }
        let items = binaries.iter().map(|binary| Embedded {
            name: self.symbol.as_deref().unwrap_or(binary.name),
            bytes: binary.selected.bytes,
            is_ptx: binary.selected.format == ObjectFormat::Ptx,
        });
        write_host_object(host, &items.collect::<Vec<_>>())
    }

    fn embed_module(&self, sources: &mut Sources, id: SourceId, host: Host) -> Result<Vec<u8>> {
        let stem = self.input.file_stem().unwrap_or_default().to_string_lossy();
        let name = self.symbol.clone().unwrap_or_else(|| stem.replace(|c: char| !c.is_alphanumeric(), "_"));
        let is_ptx = self.emit == Code::Ptx;
        let bytes = if is_ptx {
            self.settings.ptx_from(sources, id, &self.input, None)?.text().bytes.to_vec()
        } else {
            let options = Options { emit: Emit::Cubin, ..self.settings.options() };
            let id = self.settings.parsed(sources, id, &self.input, &options)?;
            self.settings.compile(sources, Inputs { modules: vec![id], libraries: Vec::new() }, &options)?
        };
        write_host_object(host, &[Embedded { name: &name, bytes: &bytes, is_ptx }])
    }
}
