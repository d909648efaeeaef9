//! Turns AMD code, in any form that users have it, into what a device loads.

use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::read::bundle;
use warpsmith_base::{Diagnostic, SourceId, Sources};
use warpsmith_runtime::{is_code_object, listing};

use crate::amd::{Assembler, cannot_use};
use crate::failure::Failure;
use crate::input::{Input, Language};

/// Adds a linked code object, if the input is one or can become one: an object that is not linked, a bundle or a HIP
/// library that holds only one, or assembly that declares a kernel.
pub fn add_code_object(sources: &mut Sources, input: &Input) -> Result<Option<SourceId>, Failure> {
    let contents = input.contents();
    let linked = match () {
        () if !matches!(input.language, Language::KnownFromContents) => return Ok(None),
        () if is_code_object(contents) || bundle::is_container(contents) => {
            linked(contents).map_err(|cause| cannot_use(input, &cause))?
        }
        () if declares_kernel(contents) => Assembler::new().shared(true).assemble(input.name(), contents)?,
        () => return Ok(None),
    };
    let id = sources.add(input.name(), linked)?.id;
    sources.mark_listed(id, listing);
    Ok(Some(id))
}

fn linked(file: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let [only] = &bundle::code_objects(file)?[..] else {
        let help = "`warpsmith info` lists them, and `warpsmith dis --object N` prints one as source that can be run";
        return Err(Diagnostic::new("it holds several code objects").with_help(help));
    };
    let object = CodeObject::read(only)?;
    if object.was_linked { Ok(only.to_vec()) } else { object.link() }
}

fn declares_kernel(text: &[u8]) -> bool {
    let starts_line =
        |at: usize| text[..at].iter().rev().take_while(|byte| **byte != b'\n').all(u8::is_ascii_whitespace);
    memchr::memmem::find_iter(text, b".amdhsa_kernel").any(starts_line)
}
