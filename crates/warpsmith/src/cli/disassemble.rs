//! `warpsmith dis`: prints AMDGPU code as source.

use std::path::PathBuf;

use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::isa::Isa;
use warpsmith_amdgpu::object::{CodeObject, Home};
use warpsmith_amdgpu::read::bundle;
use warpsmith_amdgpu::target::Target;
use warpsmith_base::{Diagnostic, Result, Sources};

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
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let target: Option<Target> = self.arch.as_deref().map(str::parse).transpose()?;
        let input = files::read(sources, &self.input)?;
        let text = match target.filter(|_| self.raw) {
            Some(target) => dis::raw(Isa::new(target.processor.set(), self.wave64), input.bytes),
            None => self.source_of(input.bytes, target).map_err(|error| about(input.name, &error))?,
        };
        files::write(self.output.as_deref(), text.as_bytes())
    }

    fn source_of(&self, file: &[u8], target: Option<Target>) -> Result<String> {
        let files = bundle::code_objects(file)?;
        let mut objects: Vec<_> = files.iter().map(|file| CodeObject::read(file)).enumerate().collect();
        let listing = listing(&objects);
        objects.retain(|(number, object)| {
            let is_for = |wanted: Target| {
                object.as_ref().is_ok_and(|own| wanted.admits(own.target) || own.target.admits(wanted))
            };
            self.object.is_none_or(|wanted| wanted == *number)
                && (target.is_none_or(is_for) || files.len() == 1 && object.is_err())
        });
        let defines = |object: &Result<CodeObject>, name: &str| {
            let mut symbols = object.iter().flat_map(|object| &object.symbols);
            symbols.any(|symbol| *symbol.name == *name.as_bytes() && symbol.home != Home::Undefined)
        };
        if let Some(name) = self.symbol.as_deref().filter(|_| objects.len() > 1) {
            objects.retain(|(_, object)| defines(object, name));
        }
        let object = match &objects[..] {
            [(_, object)] => object.as_ref().map_err(Clone::clone)?,
            [] => return Err(Diagnostic::new("it holds no code object such as was asked for").with_help(listing)),
            _ => {
                return Err(Diagnostic::new("it holds several code objects: choose one with --arch or --object")
                    .with_help(listing));
            }
        };
        self.symbol
            .as_deref()
            .map_or_else(|| Ok(dis::disassemble(object)), |name| dis::disassemble_symbol(object, name))
    }
}

fn listing(objects: &[(usize, Result<CodeObject>)]) -> String {
    let entry = |(number, object): &(usize, Result<CodeObject>)| match object {
        Ok(object) => format!("{number} ({})", object.target),
        Err(_) => format!("{number} (unreadable)"),
    };
    format!("its code objects are {}", objects.iter().map(entry).collect::<Vec<_>>().join(", "))
}

/// Says which file an error about a binary is about.
pub fn about(name: &str, error: &Diagnostic) -> Diagnostic {
    let named = Diagnostic::new(format!("cannot use {name}: {}", error.message()));
    error.help().iter().fold(named, Diagnostic::with_help)
}
