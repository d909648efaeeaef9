//! Reads a relocatable or a linked code object.

pub mod bundle;
mod debug_addresses;
mod unlink;

use std::borrow::Cow;

use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, elf};
use warpsmith_base::{Diagnostic, Result};

use self::unlink::Linked;
use crate::object::{
    Anchor, Binding, CodeObject, Group, HSA, Home, LDS_SECTION, MOST_BYTES, MOST_ZEROS, Relocation, RelocationKind,
    Section, SectionKind, Symbol, SymbolKind, Visibility, flag,
};
use crate::target::TargetId;
use crate::text::lossy;

type Header = elf::FileHeader64<LE>;

fn damaged(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("it is damaged: {error}"))
}

fn is_alignment(bytes: u64) -> bool {
    bytes.is_power_of_two() && bytes <= MOST_BYTES
}

/// What the linker places has its alignment for a value.
fn can_be_placed(entry: &elf::Sym64<LE>) -> bool {
    is_alignment(entry.st_value.get(LE).max(1)) && i64::try_from(entry.st_size.get(LE)).is_ok()
}

struct Reader<'a> {
    file: &'a [u8],
    table: SectionTable<'a, Header>,
    object: CodeObject<'a>,
    /// For each of the file's sections, which of the object's it is.
    kept: Vec<Option<u32>>,
    /// For each of the file's symbols, what it stands for.
    anchors: Vec<Option<Anchor>>,
    linked: Linked,
}

impl<'a> CodeObject<'a> {
    pub fn read(file: &'a [u8]) -> Result<CodeObject<'a>> {
        let header = Header::parse(file).ok().filter(|header| header.e_machine(LE) == elf::EM_AMDGPU);
        let header = header.ok_or_else(|| Diagnostic::new("it is no AMDGPU code object"))?;
        let version = header.e_ident.abi_version.saturating_add(2);
        if header.e_ident.os_abi.0 != HSA || !(3..=6).contains(&version) {
            let error = Diagnostic::new("it is no HSA code object of version 3 to 6");
            return Err(error.with_help("`dis --raw` reads the bytes of its `.text` section"));
        }
        let object = CodeObject {
            target: TargetId::from_flags(header.e_flags(LE).0, version)?,
            version,
            was_linked: header.e_type(LE) != elf::ET_REL,
            sections: Vec::new(),
            symbols: Vec::new(),
            address_significant: None,
        };
        let table = header.sections(LE, file).map_err(damaged)?;
        Reader { file, table, object, kept: Vec::new(), anchors: Vec::new(), linked: Linked::default() }.read()
    }
}

impl<'a> Reader<'a> {
    fn read(mut self) -> Result<CodeObject<'a>> {
        self.sections()?;
        let symbols = |kind| self.table.symbols(LE, self.file, kind).map_err(damaged);
        let (all, exported) = (symbols(elf::SHT_SYMTAB)?, symbols(elf::SHT_DYNSYM)?);
        let symbols = if all.is_empty() { exported } else { all };
        self.symbols(&symbols)?;
        if self.object.was_linked {
            self.dynamic_relocations(&exported)?;
            return Ok(unlink::unlink(self.object, &self.linked));
        }
        for header in self.table.iter() {
            match header.sh_type(LE) {
                elf::SHT_RELA => self.relocations(header)?,
                elf::SHT_REL => {
                    return Err(Diagnostic::new("it has relocations without addends, which HSA does not use"));
                }
                elf::SHT_GROUP => self.group(header, &symbols)?,
                kind if kind.0 == SectionKind::ADDRESS_SIGNIFICANT.0 => self.address_significant(header)?,
                _ => {}
            }
        }
        Ok(self.object)
    }

    fn sections(&mut self) -> Result<()> {
        let mut total = 0_u64;
        for header in self.table.iter() {
            let name = self.table.section_name(LE, header).map_err(damaged)?;
            let kind = SectionKind(header.sh_type(LE).0);
            let is_the_linkers = self.object.was_linked && matches!(name, b".got" | b".relro_padding");
            let keep = !kind.is_derived() && !is_the_linkers;
            self.kept.push(keep.then_some(self.object.sections.len() as u32));
            if !keep {
                continue;
            } else if name.is_empty() {
                return Err(damaged("a section has no name"));
            }
            let section = Section {
                align: header.sh_addralign(LE).max(1),
                entry_size: header.sh_entsize(LE),
                data: Cow::Borrowed(header.data(LE, self.file).map_err(damaged)?),
                zeros: if kind == SectionKind::ZEROS { header.sh_size(LE) } else { 0 },
                ..Section::new(name, kind, header.sh_flags(LE).0 & !flag::GROUP)
            };
            total += section.data.len() as u64;
            if !is_alignment(section.align) || section.zeros > MOST_ZEROS || total > self.file.len() as u64 {
                return Err(damaged(format!("the section `{}` has an impossible size or alignment", lossy(name))));
            }
            self.object.sections.push(section);
            self.linked.addresses.push(if self.object.was_linked { header.sh_addr(LE) } else { 0 });
        }
        for (header, kept) in self.table.iter().zip(&self.kept) {
            if let Some(section) =
                kept.map(|index| &mut self.object.sections[index as usize]).filter(|section| section.has(flag::FOLLOWS))
            {
                section.follows = self.kept.get(header.sh_link(LE) as usize).copied().flatten();
            }
        }
        Ok(())
    }

    fn section(&self, index: u32) -> Option<u32> {
        self.kept.get(index as usize).copied().flatten()
    }

    fn symbols(&mut self, table: &SymbolTable<'a, Header>) -> Result<()> {
        let mut text = 0;
        for (index, entry) in table.iter().enumerate() {
            let name = table.symbol_name(LE, entry).map_err(damaged)?;
            let kind = SymbolKind(entry.st_type().0);
            // Names may overlap in a string table, but not a hundredfold.
            text += name.len();
            if text / 100 > self.file.len() {
                return Err(damaged("the names of its symbols overlap"));
            }
            let anchor = match (self.home(entry.st_shndx.get(LE).0), kind) {
                _ if index == 0 => Some(Anchor::Zero),
                (Some(Home::Section(section)), SymbolKind::SECTION) => Some(Anchor::Section(section)),
                (Some(Home::Common | Home::Lds), _) if !can_be_placed(entry) => {
                    return Err(damaged(format!("the symbol `{}` has an impossible size or alignment", lossy(name))));
                }
                (Some(home), _) if !name.is_empty() => Some(self.add_symbol(Symbol::local(name, home, kind), entry)),
                _ => None,
            };
            self.anchors.push(anchor);
        }
        Ok(())
    }

    fn home(&self, section: u16) -> Option<Home> {
        match elf::SymbolSection(section) {
            elf::SHN_UNDEF => Some(Home::Undefined),
            elf::SHN_ABS => Some(Home::Absolute),
            elf::SHN_COMMON => Some(Home::Common),
            _ if section == LDS_SECTION => Some(Home::Lds),
            _ => self.section(section.into()).map(Home::Section),
        }
    }

    fn add_symbol(&mut self, symbol: Symbol, entry: &elf::Sym64<LE>) -> Anchor {
        use Visibility::{Default, Hidden, Internal, Protected};
        let start = if let Home::Section(section) = symbol.home { self.linked.addresses[section as usize] } else { 0 };
        self.object.symbols.push(Symbol {
            value: entry.st_value.get(LE).wrapping_sub(start),
            size: entry.st_size.get(LE),
            binding: match entry.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            },
            visibility: [Default, Internal, Hidden, Protected][usize::from(entry.st_other.0 & 3)],
            ..symbol
        });
        Anchor::Symbol(self.object.symbols.len() as u32 - 1)
    }

    fn entries(
        &self,
        header: &elf::SectionHeader64<LE>,
        anchor: impl Fn(u32) -> Option<Anchor>,
    ) -> Result<Vec<Relocation>> {
        let entries: &[elf::Rela64<LE>] = header.data_as_array(LE, self.file).map_err(damaged)?;
        let relocation = |entry: &elf::Rela64<LE>| {
            Some(Relocation {
                offset: entry.r_offset.get(LE),
                kind: RelocationKind::numbered(entry.r_type(LE, false).0)?,
                anchor: anchor(entry.r_sym(LE, false))?,
                addend: entry.r_addend.get(LE),
            })
        };
        entries
            .iter()
            .map(relocation)
            .collect::<Option<_>>()
            .ok_or_else(|| damaged("a relocation has an unknown type or symbol"))
    }

    fn relocations(&mut self, header: &elf::SectionHeader64<LE>) -> Result<()> {
        let mut relocations = self.entries(header, |symbol| *self.anchors.get(symbol as usize)?)?;
        let section = self.section(header.sh_info(LE)).map(|section| &mut self.object.sections[section as usize]);
        let holds_them = |section: &&mut Section| {
            let fits = |relocation: &Relocation| {
                relocation.offset.saturating_add(relocation.kind.bytes() as u64) <= section.data.len() as u64
            };
            section.relocations.is_empty() && relocations.iter().all(fits)
        };
        let section = section.filter(holds_them).ok_or_else(|| damaged("a relocation lies outside its section"))?;
        relocations.sort_by_key(|relocation| relocation.offset);
        section.relocations = relocations;
        Ok(())
    }

    fn dynamic_relocations(&mut self, exported: &SymbolTable<'a, Header>) -> Result<()> {
        let by_name = self.object.symbols_by_name();
        let anchor = |index: u32| {
            let name = exported.symbol_name(LE, exported.symbols().get(index as usize)?).ok()?;
            if index == 0 { Some(Anchor::Zero) } else { by_name.get(name).map(|&symbol| Anchor::Symbol(symbol as u32)) }
        };
        let is_dynamic = |header: &&elf::SectionHeader64<LE>| {
            header.sh_type(LE) == elf::SHT_RELA && header.sh_flags(LE).0 & flag::ALLOC != 0
        };
        let relocations = self.table.iter().find(is_dynamic).map(|header| self.entries(header, anchor)).transpose()?;
        self.linked.relocations = relocations.unwrap_or_default();
        Ok(())
    }

    fn group(&mut self, header: &elf::SectionHeader64<LE>, symbols: &SymbolTable<'a, Header>) -> Result<()> {
        let nameless = || damaged("a group has no name");
        let symbol = symbols.symbols().get(header.sh_info(LE) as usize).ok_or_else(nameless)?;
        let mut signature = symbols.symbol_name(LE, symbol).map_err(damaged)?;
        if signature.is_empty() {
            let section = self.table.section(SectionIndex(symbol.st_shndx.get(LE).0.into())).map_err(damaged)?;
            signature = self.table.section_name(LE, section).map_err(damaged)?;
        }
        if signature.is_empty() {
            return Err(nameless());
        }
        let mut words =
            header.data(LE, self.file).map_err(damaged)?.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        let comdat = words.next().is_some_and(|flags| flags & 1 == 1);
        for member in words.filter_map(|word| self.kept.get(word as usize).copied().flatten()) {
            let section = &mut self.object.sections[member as usize];
            section.flags |= flag::GROUP;
            section.group.get_or_insert_with(|| Group { signature: signature.into(), comdat });
        }
        Ok(())
    }

    fn address_significant(&mut self, header: &elf::SectionHeader64<LE>) -> Result<()> {
        let numbers = header.data(LE, self.file).map_err(damaged)?.split_inclusive(|byte| byte & 128 == 0);
        let symbols = numbers.filter_map(|bytes| {
            let number = bytes.iter().rev().fold(0, |number: usize, byte| number << 7 | usize::from(byte & 127));
            if let Some(Anchor::Symbol(symbol)) = self.anchors.get(number)? { Some(*symbol) } else { None }
        });
        self.object.address_significant = Some(symbols.collect());
        Ok(())
    }
}
