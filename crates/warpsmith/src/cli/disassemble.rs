//! `warpsmith dis`: prints AMDGPU code as source.

use std::path::PathBuf;

use warpsmith::Result;
use warpsmith::amd::{self, Selection};

use super::files;

/// Disassemble an AMDGPU code object into source that assembles to the same bytes
///
/// Prints the target, sections, symbols, instructions, kernel descriptors as directives and metadata as YAML. Edit
/// the result and give it to `warpsmith as`. What has no exact spelling is printed as bytes.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpsmith dis kernel.hsaco -o kernel.s\n  \
                        warpsmith dis libkernels.so --arch gfx942 --symbol saxpy\n  \
                        warpsmith dis --raw --arch gfx1100 code.bin")]
pub struct Dis {
    /// A relocatable or linked code object, a clang offload bundle, or a HIP program or library; `-` is standard input
    input: PathBuf,
    /// Where to write the source [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print only this function, variable or descriptor (KERNEL.kd)
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    symbol: Option<String>,
    /// Of several code objects, take the one for this processor; with --raw, the processor that the code is for
    #[arg(long, value_name = "TARGET")]
    arch: Option<String>,
    /// Of several code objects, take this one, as `warpsmith info` numbers them
    #[arg(long, value_name = "N", conflicts_with = "raw")]
    object: Option<usize>,
    /// Read bare instruction bytes
    #[arg(long, requires = "arch")]
    raw: bool,
    /// The bare instructions are for waves of 64 lanes; a code object says so itself
    #[arg(long, requires = "raw")]
    wave64: bool,
}

impl Dis {
    pub fn run(self) -> Result<()> {
        let mut selection = Selection::default();
        selection.target = self.arch.as_deref().map(str::parse).transpose()?;
        selection.object = self.object;
        selection.symbol = self.symbol;
        let input = files::read(&self.input)?;
        let text = match selection.target.filter(|_| self.raw) {
            Some(target) => amd::disassemble_raw(input.contents(), target, self.wave64),
            None => amd::disassemble_part(&input, &selection)?,
        };
        files::write(self.output.as_deref(), text.as_bytes())
    }
}
