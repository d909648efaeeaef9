//! Turns a kernel, and every function that it can reach, into a [`Program`] over virtual registers.
//!
//! `resolve` finds what each name in a function means. Then, line by line, a function of `families` asks the `decoder`
//! for modifiers and operands, and emits operations. The `linker` has what the functions share.

mod build;
mod decoder;
mod families;
mod linker;
mod resolve;
mod site;
mod usages;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{Kernel, Watch};

use crate::image::Image;
use crate::program::Program;
use decoder::Decoder;
use linker::Linker;

pub fn kernel(module: &Image, index: usize, kernel: &Kernel, watch: Watch) -> Result<Program> {
    let entry = &module.syntax.functions[index];
    if module.syntax.directive(entry, "reqnctapercluster").is_some_and(|extent| extent.iter().any(|blocks| *blocks > 1))
    {
        return Err(Diagnostic::at(entry.span, "the CPU machine does not run clusters (.reqnctapercluster) yet"));
    }
    let mut linker = Linker::new(index, kernel.parameter_bytes(), watch);
    while let Some(index) = linker.next_function() {
        let function = &module.syntax.functions[index];
        let body = resolve::body(module, function, function.is_kernel.then_some(kernel), watch)?;
        let mut decoder = Decoder::new(module, &mut linker, function, &body);
        decode_body(&mut decoder).map_err(|error| error.or_at(decoder.origin.span))?;
        decoder.finish();
    }
    Ok(linker.finish())
}

fn decode_body(decoder: &mut Decoder<'_>) -> Result<()> {
    families::receive_parameters(decoder)?;
    for line in &decoder.body.lines {
        decoder.line(line, families::decode)?;
    }
    families::emit_return(decoder)
}
