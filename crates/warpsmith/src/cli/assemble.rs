//! `warpsmith as`: assembles AMDGPU source into a code object.

use std::path::{Path, PathBuf};

use warpsmith::amd::Assembler;
use warpsmith::{Input, Result};

use super::error::io_failure;
use super::{files, notices};

/// Assemble AMDGPU source into a code object
///
/// Takes what llvm-mc takes: the output of clang or Triton, kernels written with macros, and what `warpsmith dis`
/// prints. The object links with ld.lld; with --shared it is loadable as it is.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpsmith as kernel.s --arch gfx942 -o kernel.o\n  \
                        warpsmith as kernel.s --arch gfx90a:xnack+ --shared -o kernel.hsaco")]
pub struct As {
    /// The source; `-` is standard input
    input: PathBuf,
    /// Where to write the code object
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The processor, and any features: gfx908, gfx90a:sramecc+:xnack- [default: the source's .amdgcn_target]
    #[arg(long, value_name = "TARGET")]
    arch: Option<String>,
    /// Assemble for waves of 64 lanes on gfx10 and later
    #[arg(long)]
    wave64: bool,
    /// The code object version, unless the source has .amdhsa_code_object_version
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(4..=6))]
    code_object_version: u8,
    /// Write a loadable code object (.hsaco), with no need for a linker
    #[arg(long)]
    shared: bool,
    /// Look here too for what .include names, after the including file's folder and the current one
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl As {
    pub fn run(self) -> Result<()> {
        let target = self.arch.as_deref().map(str::parse).transpose()?;
        let assembler = (target.into_iter().fold(Assembler::new(), Assembler::target))
            .wave64(self.wave64)
            .code_object_version(self.code_object_version)
            .shared(self.shared)
            .on_include(move |name, includer| include(name, includer, &self.folders))
            .on_notice(notices::deliver);
        files::write(Some(&self.output), &assembler.assemble_input(files::read(&self.input)?)?)
    }
}

fn include(name: &str, includer: &str, folders: &[PathBuf]) -> Result<Input> {
    let near = Path::new(includer).parent().into_iter().chain([Path::new(".")]);
    let mut paths = near.chain(folders.iter().map(PathBuf::as_path)).map(|folder| folder.join(name));
    // A file called `-` is not standard input here.
    let path = paths.find(|path| path.is_file() && !files::is_standard_stream(path)).ok_or_else(|| {
        io_failure(format!("cannot find the file `{name}`")).with_help("`-I DIR` adds a folder to look in")
    })?;
    files::read(&path)
}
