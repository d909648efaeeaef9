//! From code objects to source.

use std::borrow::Cow;

use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::isa::Isa;
use warpsmith_amdgpu::object::{CodeObject, Home};
use warpsmith_amdgpu::read::bundle;
use warpsmith_base::Diagnostic;

use super::target::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::failure::with_sources;
use crate::input::Input;

/// Which part of a file [`disassemble_part`] prints. The default is all of its only code object.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Of several code objects, the one for this processor.
    pub target: Option<Target>,
    /// Of several code objects, the one at this index of [`describe`](super::describe)'s list.
    pub object: Option<usize>,
    /// Only this function, variable or descriptor (`KERNEL.kd`), from the code object that defines it.
    pub symbol: Option<String>,
}

/// Prints a relocatable or a loadable code object as source: its target, code, data, descriptors and metadata.
pub fn disassemble(object: &[u8]) -> Result<String> {
    with_sources(|_| Ok(dis::disassemble(&CodeObject::read(object)?)))
}

/// Prints a code object or one of its symbols. The file may also be a clang offload bundle, or a HIP program or library.
pub fn disassemble_part(file: &Input, selection: &Selection) -> Result<String> {
    selection.source_in(file.contents()).map_err(|cause| cannot_use(file, &cause))
}

/// Prints bare instructions. `is_wave64` matters on gfx10 and later.
///
/// ```
/// let source = warpsmith::amd::disassemble_raw(&[0, 0, 0x81, 0xBF], "gfx900".parse()?, false);
/// assert_eq!(source.trim(), "s_endpgm");
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn disassemble_raw(code: &[u8], target: Target, is_wave64: bool) -> String {
    dis::raw(Isa::new(target.0.processor.set(), is_wave64), code)
}

/// An error about a binary has no place, so it has to name the file.
pub(crate) fn cannot_use(file: &Input, cause: &Diagnostic) -> Error {
    let named = Error::new(ErrorKind::InvalidInput, format!("cannot use {}: {}", file.name(), cause.message()));
    cause.help().iter().fold(named, Error::with_help)
}

type Reading<'a> = Result<CodeObject<'a>, Diagnostic>;

impl Selection {
    fn source_in(&self, file: &[u8]) -> Result<String, Diagnostic> {
        let files = bundle::code_objects(file)?;
        let (_, object) = self.choose(&files, "choose one with --arch or --object")?;
        match &self.symbol {
            Some(name) => dis::disassemble_symbol(&object, name),
            None => Ok(dis::disassemble(&object)),
        }
    }

    /// Gives the object and its index. `remedy` is for when several are left.
    pub(crate) fn choose<'a>(
        &self,
        files: &'a [Cow<'_, [u8]>],
        remedy: &str,
    ) -> Result<(usize, CodeObject<'a>), Diagnostic> {
        let mut objects: Vec<_> = files.iter().map(|file| CodeObject::read(file)).enumerate().collect();
        let listing = listing(&objects);
        objects.retain(|(number, object)| {
            let is_for = |Target(wanted)| {
                object.as_ref().is_ok_and(|own| wanted.admits(own.target) || own.target.admits(wanted))
            };
            self.object.is_none_or(|wanted| wanted == *number)
                && (self.target.is_none_or(is_for) || files.len() == 1 && object.is_err())
        });
        if let Some(name) = self.symbol.as_deref().filter(|_| objects.len() > 1) {
            objects.retain(|(_, object)| defines(object, name));
        }
        match objects.pop() {
            Some((number, object)) if objects.is_empty() => Ok((number, object?)),
            Some(_) => Err(Diagnostic::new(format!("it holds several code objects: {remedy}")).with_help(listing)),
            None => Err(Diagnostic::new("it holds no code object such as was asked for").with_help(listing)),
        }
    }
}

fn defines(object: &Reading, name: &str) -> bool {
    let mut symbols = object.iter().flat_map(|object| &object.symbols);
    symbols.any(|symbol| *symbol.name == *name.as_bytes() && symbol.home != Home::Undefined)
}

fn listing(objects: &[(usize, Reading)]) -> String {
    let entry = |(number, object): &(usize, Reading)| match object {
        Ok(object) => format!("{number} ({})", object.target),
        Err(_) => format!("{number} (unreadable)"),
    };
    format!("its code objects are {}", objects.iter().map(entry).collect::<Vec<_>>().join(", "))
}
