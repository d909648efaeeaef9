//! `warpsmith as`: assembles AMDGPU source into a code object.

use std::path::{Path, PathBuf};

use warpsmith_amdgpu::asm::{self, Message, Options};
use warpsmith_base::{Diagnostic, Result, Sources};

use super::{files, streams};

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
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let target = self.arch.as_deref().map(str::parse).transpose()?;
        files::read(sources, &self.input)?;
        let options = Options { target, wave64: self.wave64, version: self.code_object_version };
        let mut include = |sources: &mut Sources, name: &str, includer: &str| self.include(sources, name, includer);
        let mut messages = Vec::new();
        let object = asm::assemble(sources, options, &mut include, &mut messages);
        for message in messages {
            match message {
                Message::Warning(warning) => streams::complain(&(warning.render_warning(sources) + "\n")),
                Message::Print(text) => files::write(None, &[&text[..], b"\n"].concat())?,
            }
        }
        let object = object?;
        files::write(Some(&self.output), &if self.shared { object.link()? } else { object.write() })
    }

    fn include(&self, sources: &mut Sources, name: &str, includer: &str) -> Result<()> {
        let near = Path::new(includer).parent().into_iter().chain([Path::new(".")]);
        let mut paths = near.chain(self.folders.iter().map(PathBuf::as_path)).map(|folder| folder.join(name));
        // A file called `-` is not standard input here.
        let path = paths.find(|path| path.is_file() && path.as_os_str() != "-").ok_or_else(|| {
            Diagnostic::new(format!("cannot find the file `{name}`")).with_help("`-I DIR` adds a folder to look in")
        })?;
        files::read(sources, &path).map(drop)
    }
}
