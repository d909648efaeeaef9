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

use warpsmith_base::Result;
use warpsmith_device::{Kernel, Watch};

use crate::image::Image;
use crate::program::Program;
use decoder::Decoder;
use linker::Linker;

pub fn kernel(module: &Image, index: usize, kernel: &Kernel, watch: Watch, is_clustered: bool) -> Result<Program> {
    let mut linker = Linker::new(index, kernel.parameter_bytes(), watch, is_clustered);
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
