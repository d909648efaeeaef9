//! Turns AMD code, in any form that users have it, into what a device loads.

use warpsmith_amdgpu::read::bundle;
use warpsmith_base::{Diagnostic, SourceId, Sources};
use warpsmith_runtime::listing;

use crate::amd::{Assembler, Selection, Target, cannot_use};
use crate::error::Error;
use crate::failure::Failure;
use crate::input::{Input, Language};

/// Adds a linked code object, if the input is one or can become one with no more said.
pub fn add_code_object(sources: &mut Sources, input: &Input) -> Result<Option<SourceId>, Failure> {
    let Some(linked) = linked_code(input, None, false)? else { return Ok(None) };
    let id = sources.add(input.name(), linked)?.id;
    sources.mark_listed(id, listing);
    Ok(Some(id))
}

/// Takes an object that may not be linked, a bundle, a HIP library, or assembly that declares a kernel.
pub fn linked_code(input: &Input, target: Option<Target>, is_wave64: bool) -> Result<Option<Vec<u8>>, Error> {
    let contents = input.contents();
    if !matches!(input.language, Language::KnownFromContents) {
        Ok(None)
    } else if bundle::is_container(contents) {
        linked(contents, target).map(Some).map_err(|cause| cannot_use(input, &cause))
    } else if declares_kernel(contents) {
        let assembler = target.into_iter().fold(Assembler::new(), Assembler::target);
        assembler.wave64(is_wave64).shared(true).assemble(input.name(), contents).map(Some)
    } else {
        Ok(None)
    }
}

fn linked(file: &[u8], target: Option<Target>) -> Result<Vec<u8>, Diagnostic> {
    let files = bundle::code_objects(file)?;
    let remedy = "choose one with --arch, or run what `warpsmith dis --object N` prints";
    let (number, object) = Selection { target, ..Selection::default() }.choose(&files, remedy)?;
    if object.was_linked { Ok(files[number].to_vec()) } else { object.link() }
}

fn declares_kernel(text: &[u8]) -> bool {
    let starts_line =
        |at: usize| text[..at].iter().rev().take_while(|byte| **byte != b'\n').all(u8::is_ascii_whitespace);
    memchr::memmem::find_iter(text, b".amdhsa_kernel").any(starts_line)
}
