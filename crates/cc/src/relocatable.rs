//! Relocatable device code, as an object file keeps it for the device link: clang's bitcode, in a section of its own.

use std::collections::HashSet;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::device_code::{Settings, Unit};

/// The host's linker leaves it out of programs.
pub const SECTION: &str = ".warpsmith.device";
/// With a module's name after it, the function by which the module's host code registers itself.
pub const REGISTRAR: &str = "__cudaRegisterLinkedBinary";
/// Starts each record. Another layout would need another mark.
const MARK: &[u8] = b"warpsmith device code 1\0";

/// The relocatable code in some files.
#[derive(Default)]
pub struct Found {
    /// Each module's name, with its units for all architectures.
    pub modules: Vec<(String, Vec<Unit>)>,
    /// The modules that an earlier device link has seen to.
    pub linked: HashSet<String>,
}

/// A record of fields, each after its length. Records stay whole when `ld -r` joins sections.
pub fn record(module: &str, unit: &Unit) -> Vec<u8> {
    let Settings { flushes_subnormals, has_fast_division, has_fast_sqrt, forbids_fusing, debugs, sanitizes } =
        unit.settings;
    let settings =
        [flushes_subnormals, has_fast_division, has_fast_sqrt, forbids_fusing, debugs, sanitizes].map(u8::from);
    let arch = unit.arch.to_string();
    let mut record = MARK.to_vec();
    for field in [module.as_bytes(), unit.source.as_bytes(), arch.as_bytes(), &settings, &unit.bitcode] {
        record.extend((field.len() as u64).to_le_bytes());
        record.extend(field);
    }
    record
}

fn take_record(rest: &mut &[u8]) -> Option<(String, Unit)> {
    *rest = rest.strip_prefix(MARK)?;
    let mut field = || {
        let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        rest.split_off(..usize::try_from(length).ok()?)
    };
    let module = str::from_utf8(field()?).ok()?;
    let source = str::from_utf8(field()?).ok()?.to_owned();
    let arch = str::from_utf8(field()?).ok()?.parse().ok()?;
    let [flushes_subnormals, has_fast_division, has_fast_sqrt, forbids_fusing, debugs, sanitizes] =
        <[u8; 6]>::try_from(field()?).ok()?.map(|byte| byte != 0);
    let settings = Settings { flushes_subnormals, has_fast_division, has_fast_sqrt, forbids_fusing, debugs, sanitizes };
    let is_name = module.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    Some((is_name.then(|| module.to_owned())?, Unit { source, arch, settings, bitcode: field()?.to_vec() }))
}

impl Found {
    /// Takes an object or an archive, and passes over any other file. `None` means that its device code is damaged.
    pub fn add_file(&mut self, bytes: &[u8]) -> Option<()> {
        let Ok(archive) = ArchiveFile::parse(bytes) else { return self.add_object(bytes) };
        let members = archive.members().map_while(|member| member.and_then(|member| member.data(bytes)).ok());
        members.into_iter().try_for_each(|member| self.add_object(member))
    }

    fn add_object(&mut self, bytes: &[u8]) -> Option<()> {
        let Ok(object) = ElfFile64::<Endianness>::parse(bytes) else { return Some(()) };
        let defined = object.symbols().filter(|symbol| symbol.is_definition());
        self.linked.extend(defined.filter_map(|symbol| Some(symbol.name().ok()?.strip_prefix(REGISTRAR)?.to_owned())));
        let Some(section) = object.section_by_name(SECTION) else { return Some(()) };
        self.add_records(section.data().ok()?)
    }

    fn add_records(&mut self, mut records: &[u8]) -> Option<()> {
        while !records.is_empty() {
            let (module, unit) = take_record(&mut records)?;
            match self.modules.iter_mut().find(|(name, _)| *name == module) {
                Some((_, units)) => units.push(unit),
                None => self.modules.push((module, vec![unit])),
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_read_back_and_a_cut_one_is_refused() {
        let settings = Settings { has_fast_sqrt: true, ..Settings::of(&Default::default()) };
        let unit = Unit { source: "a.cu".into(), arch: "sm_90a".parse().unwrap(), settings, bitcode: vec![1, 2, 3] };
        let one = record("first", &unit);
        let mut found = Found::default();
        found.add_records(&[one.clone(), record("second", &unit)].concat()).unwrap();
        assert_eq!(found.modules, ["first", "second"].map(|name| (name.to_owned(), vec![unit.clone()])));
        assert!((1..one.len()).all(|end| found.add_records(&one[..end]).is_none()));
    }
}
