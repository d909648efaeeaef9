//! Object files for the host's linker, with GPU code as their data.

use std::collections::HashSet;

use object::write::{MachOBuildVersion, Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::terminated;

/// The driver wants a fatbin or a cubin at a multiple of 8.
const ALIGN: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    format: BinaryFormat,
    architecture: Architecture,
}

pub struct Embedded<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub is_ptx: bool,
}

impl Host {
    /// From a triple such as `aarch64-apple-darwin`, or just its processor and system.
    pub fn parse(triple: &str) -> Result<Host> {
        let has = |words: &[&str]| triple.split('-').any(|part| words.iter().any(|word| part.starts_with(word)));
        let unknown = || {
            Diagnostic::new(format!("no object file can be written for `{triple}`"))
                .with_help("a host is x86_64 or aarch64, then linux, macos or windows, as in aarch64-linux")
        };
        let processors = [(["x86_64", "amd64"], Architecture::X86_64), (["aarch64", "arm64"], Architecture::Aarch64)];
        let systems = [
            (["linux", "freebsd", "elf"], BinaryFormat::Elf),
            (["macos", "darwin", "apple"], BinaryFormat::MachO),
            (["windows", "mingw", "msvc"], BinaryFormat::Coff),
        ];
        let (_, architecture) = processors.into_iter().find(|(words, _)| has(words)).ok_or_else(unknown)?;
        let (_, format) = systems.into_iter().find(|(words, _)| has(words)).ok_or_else(unknown)?;
        Ok(Host { format, architecture })
    }

    pub fn this_machine() -> Result<Host> {
        Host::parse(&format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS))
    }
}

/// Defines `NAME` and the `u64` `NAME_size` for each item. The size of PTX does not count its NUL.
pub fn write_host_object(host: Host, items: &[Embedded]) -> Result<Vec<u8>> {
    let mut object = Object::new(host.format, host.architecture, Endianness::Little);
    let section = object.section_id(StandardSection::ReadOnlyData);
    let mut names = HashSet::new();
    for item in items {
        let data = if item.is_ptx { terminated(item.bytes) } else { item.bytes.to_vec() };
        let size = (data.len() - usize::from(item.is_ptx)) as u64;
        for (name, data) in [(item.name.to_owned(), data), (format!("{}_size", item.name), size.to_le_bytes().into())] {
            if name.is_empty() || name.contains('\0') || !names.insert(name.clone()) {
                return Err(Diagnostic::new(format!("the symbol {name:?} is empty, holds a NUL, or is defined twice")));
            }
            let symbol = object.add_symbol(Symbol {
                name: name.into_bytes(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            });
            object.add_symbol_data(symbol, section, &data, ALIGN);
        }
    }
    match host.format {
        // Without this note, linkers make the program's stack executable.
        BinaryFormat::Elf => drop(object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other)),
        BinaryFormat::MachO => {
            let mut version = MachOBuildVersion::default();
            version.platform = object::macho::PLATFORM_MACOS;
            version.minos = object::macho::Version::new(11, 0, 0);
            object.set_macho_build_version(version);
        }
        _ => {}
    }
    object.write().map_err(|error| Diagnostic::new(format!("cannot make the object file: {error}")))
}
