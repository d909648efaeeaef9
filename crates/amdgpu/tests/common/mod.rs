#![allow(dead_code)]

use warpsmith_amdgpu::asm::{self, Message, Options};
use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::object::CodeObject;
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
