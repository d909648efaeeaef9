#![allow(dead_code)]

use warpsmith_amdgpu::asm::{self, Message, Options};
use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::isa::{Decoded, Decoder, Isa, Step};
use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::target::TargetId;
use warpsmith_base::{Diagnostic, Sources};

/// The object, or the whole report.
pub fn try_assemble(target: Option<&str>, wave64: bool, text: &str) -> Result<CodeObject<'static>, String> {
    assemble_aloud(target, wave64, text, &mut Vec::new())
}

pub fn assemble_aloud(
    target: Option<&str>,
    wave64: bool,
    text: &str,
    messages: &mut Vec<Message>,
) -> Result<CodeObject<'static>, String> {
    let mut sources = Sources::default();
    sources.add("k.s", text).unwrap();
    let options = Options { target: target.map(|target| target.parse().unwrap()), wave64, version: 6 };
    let mut include = |sources: &mut Sources, name: &str, _: &str| match name {
        "five.inc" => sources.add(name, ".set FIVE, 5\n").map(drop),
        "faulty.inc" => sources.add(name, "\ns_nopp\n").map(drop),
        "self.inc" => sources.add(name, ".include \"self.inc\"\n").map(drop),
        _ => Err(Diagnostic::new("no such file")),
    };
    asm::assemble(&mut sources, options, &mut include, messages).map_err(|error| error.render(&sources))
}

pub fn assemble(target: &str, text: &str) -> CodeObject<'static> {
    try_assemble(Some(target), false, text).unwrap_or_else(|report| panic!("{report}"))
}

pub fn section(object: &CodeObject, name: &str) -> Vec<u8> {
    object.sections.iter().find(|section| *section.name == *name.as_bytes()).unwrap().data.to_vec()
}

/// A processor's instructions. `gfx1100/64` is in wave64.
pub fn isa_of(processor: &str) -> (&str, Isa) {
    let (name, wave64) = processor.strip_suffix("/64").map_or((processor, false), |name| (name, true));
    (name, Isa::new(name.parse::<TargetId>().unwrap().processor.set(), wave64))
}

/// The instructions of `text`, each with its length in bytes. A dual-issue pair has two halves.
pub fn decoded(processor: &str, text: &str) -> Vec<(Vec<Decoded>, usize)> {
    let (name, isa) = isa_of(processor);
    let object = try_assemble(Some(name), isa.wave64, text).unwrap_or_else(|report| panic!("{report}"));
    let mut code = &section(&object, ".text")[..];
    let mut decoder = Decoder::new(isa);
    let mut all = Vec::new();
    while !code.is_empty() {
        let (step, length) = decoder.decode(code);
        match step {
            Step::Single(one) => all.push((vec![one.clone()], length)),
            Step::Pair(halves) => all.push((halves.to_vec(), length)),
            other => panic!("{other:?} in {text}"),
        }
        code = &code[length..];
    }
    all
}

/// Disassembles a file, checks that the source gives the identical file, and returns the source.
pub fn round_trip(file: &[u8]) -> String {
    let object = CodeObject::read(file).unwrap();
    let source = dis::disassemble(&object);
    let again = try_assemble(None, false, &source).unwrap_or_else(|report| panic!("{report}\nin\n{source}"));
    let again = if object.was_linked { again.link().unwrap() } else { again.write() };
    assert!(
        again == file,
        "another file comes of\n{source}\nnamely\n{}",
        dis::disassemble(&CodeObject::read(&again).unwrap())
    );
    source
}
