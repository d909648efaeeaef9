//! Inline assembly as bytes. It is read back for the registers that it names, and for its wait states.

use smallvec::SmallVec;
use warpsmith_amdgpu::asm;
use warpsmith_amdgpu::hazards::Footprint;
use warpsmith_amdgpu::isa::{self, Decoder, Register, Value};
use warpsmith_base::{Diagnostic, Result, Sources};

use crate::Processor;
use crate::code::Usage;

pub struct Assembled {
    pub bytes: Vec<u8>,
    pub instructions: Vec<(isa::Instruction, Footprint)>,
    /// Those of its operands.
    pub registers: SmallVec<[Register; 4]>,
}

pub fn assemble(
    processor: &Processor,
    text: &str,
    reads: SmallVec<[Register; 4]>,
    writes: SmallVec<[Register; 4]>,
    usage: &mut Usage,
) -> Result<Assembled> {
    let mut sources = Sources::default();
    sources.add("inline assembly", text)?;
    let options =
        asm::Options { target: Some(processor.target), wave64: processor.isa.wave64, version: processor.version };
    let mut refuse_files = |_: &mut Sources, _: &str, _: &str| Err(Diagnostic::new("it cannot read files"));
    let in_assembly = |why: &str| {
        Diagnostic::new(format!("in this assembly: {why}"))
            .with_help(format!("with its operands it reads `{}`", text.trim()))
    };
    let object = asm::assemble(&mut sources, options, &mut refuse_files, &mut Vec::new())
        .map_err(|error| in_assembly(error.message()))?;
    let mut filled = object.sections.into_iter().filter(|section| section.size() > 0);
    let code = filled.next();
    if filled.next().is_some()
        || code
            .as_ref()
            .is_some_and(|code| *code.name != *b".text" || !code.relocations.is_empty() || code.size() % 4 != 0)
    {
        return Err(in_assembly("it may hold only instructions, and name no symbol but its own labels"));
    }
    let bytes = code.map(|code| code.data.into_owned()).unwrap_or_default();
    let mut decoder = Decoder::new(processor.isa);
    let mut instructions = Vec::new();
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let (step, length) = decoder.decode(rest);
        let halves = match step {
            isa::Step::Single(single) => std::slice::from_ref(single),
            isa::Step::Pair(pair) => &pair[..],
            _ => &[],
        };
        halves.iter().flat_map(|half| &half.instruction.operands).for_each(|operand| usage.count(operand.value));
        instructions
            .extend(halves.first().map(|first| (first.instruction.clone(), Footprint::of(processor.isa, halves))));
        rest = &rest[length.min(rest.len())..];
    }
    reads.iter().chain(&writes).for_each(|register| usage.count(Value::Register(*register)));
    Ok(Assembled { bytes, instructions, registers: reads.into_iter().chain(writes).collect() })
}
