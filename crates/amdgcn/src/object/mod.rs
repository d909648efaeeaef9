//! The code object of a module: its functions, variables, kernel descriptors and metadata.

mod kernel;
mod lines;
mod metadata;
mod resources;

use warpsmith_amdgpu::descriptor;
use warpsmith_amdgpu::isa::{self, Generation, Value};
use warpsmith_amdgpu::object::{
    self, Anchor, Binding, CodeObject, Home, Relocation, RelocationKind, Section, SectionKind, Visibility, flag,
};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Linkage, MemoryKind, SecondaryMap, SymbolId, SymbolKind, Variable};

use self::kernel::Kernel;
use crate::Program;
use crate::compile::Compiled;

const KERNEL_ALIGN: u64 = 256;
const FUNCTION_ALIGN: u64 = 4;

struct Writer<'a> {
    program: &'a Program<'a>,
    object: CodeObject<'static>,
    numbers: SecondaryMap<SymbolId, Option<u32>>,
}

impl Program<'_> {
    /// `functions` are all that the module defines.
    pub fn object(&self, functions: &[Compiled]) -> Result<CodeObject<'static>> {
        let context = &self.module.context;
        if !context.module_asm.trim().is_empty() {
            return Err(Diagnostic::new("assembly at the level of a module cannot be compiled for AMD's GPUs")
                .with_help("assemble it apart, with `warpsmith as`"));
        }
        let object = CodeObject {
            target: self.processor.target,
            version: self.processor.version,
            was_linked: false,
            sections: Vec::new(),
            symbols: Vec::new(),
            address_significant: None,
        };
        let mut writer = Writer { program: self, object, numbers: SecondaryMap::new() };
        let text = writer.section(".text", SectionKind::DATA, flag::EXECUTE);
        functions.iter().for_each(|function| writer.function(text, function));
        writer.pad_code(
            text,
            KERNEL_ALIGN / 2,
            KERNEL_ALIGN * if self.processor.generation() == Generation::Gfx9 { 4 } else { 2 },
        );
        for (symbol, data) in &context.symbols {
            if let SymbolKind::Variable(variable) = &data.kind {
                writer.variable(symbol, variable).map_err(|error| error.or_at(data.span))?;
            }
        }
        for (symbol, data) in &context.symbols {
            if let SymbolKind::Alias(target, offset) = data.kind {
                let [own, target] = [symbol, target].map(|symbol| writer.number(symbol) as usize);
                let object::Symbol { home, value, size, kind, .. } = writer.object.symbols[target];
                let own = &mut writer.object.symbols[own];
                *own = object::Symbol {
                    home,
                    value: value.wrapping_add_signed(offset),
                    size: size.saturating_sub(offset as u64),
                    kind,
                    ..own.clone()
                };
            }
        }
        let totals = resources::with_callees(self, functions);
        let kernels = functions.iter().zip(totals).filter_map(|(function, usage)| Kernel::new(self, function, usage));
        let kernels: Vec<Kernel> = kernels.collect();
        kernels.iter().try_for_each(|kernel| writer.descriptor(kernel))?;
        let note = writer.section(".note", SectionKind::NOTE, 0);
        writer.append(note, 4, &metadata::note(self, &kernels)?);
        Ok(writer.object)
    }
}

impl Writer<'_> {
    fn section(&mut self, name: &str, kind: SectionKind, flags: u64) -> usize {
        let sections = &mut self.object.sections;
        sections.iter().position(|section| *section.name == *name.as_bytes()).unwrap_or_else(|| {
            sections.push(Section::new(name.as_bytes(), kind, flags | flag::ALLOC));
            sections.len() - 1
        })
    }

    /// Gives where the bytes start.
    fn append(&mut self, section: usize, align: u64, bytes: &[u8]) -> u64 {
        let section = &mut self.object.sections[section];
        section.align = section.align.max(align);
        let start = section.size().next_multiple_of(align);
        section.data.to_mut().resize(start as usize, 0);
        section.data.to_mut().extend_from_slice(bytes);
        start
    }

    /// Nothing that is defined here can be replaced by the loader, so code reaches it by its distance.
    fn number(&mut self, symbol: SymbolId) -> u32 {
        let module = self.program.module;
        *self.numbers[symbol].get_or_insert_with(|| {
            let data = &module.context.symbols[symbol];
            let binding = match data.linkage {
                Linkage::External => Binding::Global,
                Linkage::Internal => Binding::Local,
                _ => Binding::Weak,
            };
            let visibility = if binding != Binding::Local && module.is_defined(symbol) {
                Visibility::Protected
            } else {
                Visibility::Default
            };
            self.object.symbols.push(object::Symbol {
                binding,
                visibility,
                ..object::Symbol::local(data.name.as_bytes(), Home::Undefined, object::SymbolKind::NONE)
            });
            self.object.symbols.len() as u32 - 1
        })
    }

    fn define(&mut self, symbol: SymbolId, section: usize, value: u64, size: u64, kind: object::SymbolKind) {
        let number = self.number(symbol) as usize;
        let own = &mut self.object.symbols[number];
        *own = object::Symbol { home: Home::Section(section as u32), value, size, kind, ..own.clone() };
    }

    fn relocate(&mut self, section: usize, offset: u64, kind: RelocationKind, symbol: SymbolId, addend: i64) {
        let anchor = Anchor::Symbol(self.number(symbol));
        self.object.sections[section].relocations.push(Relocation { offset, kind, anchor, addend });
    }

    /// The hardware fetches instructions ahead, so valid ones have to follow the last.
    fn pad_code(&mut self, text: usize, align: u64, more: u64) {
        let processor = &self.program.processor;
        let filler = if processor.generation() == Generation::Gfx9 {
            processor.instruction("s_nop", &[Value::Int(0)])
        } else {
            processor.instruction("s_code_end", &[])
        };
        let word = isa::encode(processor.isa, &filler).map_or(0, |encoded| encoded.bits as u32);
        let data = self.object.sections[text].data.to_mut();
        let count = ((data.len() as u64).next_multiple_of(align) + more) as usize - data.len();
        data.extend(word.to_le_bytes().into_iter().cycle().take(count));
    }

    fn function(&mut self, text: usize, function: &Compiled) {
        let align = if function.interface.is_some() { KERNEL_ALIGN } else { FUNCTION_ALIGN };
        self.pad_code(text, align, 0);
        let start = self.append(text, align, &function.bytes.code);
        self.define(function.symbol, text, start, function.bytes.code.len() as u64, object::SymbolKind::FUNCTION);
        for reference in &function.bytes.references {
            let kinds = if reference.is_indirect {
                [RelocationKind::GotLo, RelocationKind::GotHi]
            } else {
                [RelocationKind::Rel32Lo, RelocationKind::Rel32Hi]
            };
            self.relocate(
                text,
                start + u64::from(reference.offset),
                kinds[usize::from(reference.is_high)],
                reference.symbol,
                reference.addend,
            );
        }
    }

    fn variable(&mut self, symbol: SymbolId, variable: &Variable) -> Result<()> {
        let context = &self.program.module.context;
        let is_in_lds = |variable: &Variable| context.target().kind(variable.space) == MemoryKind::Shared;
        let Some(initializer) = variable.initializer.as_ref().filter(|_| !is_in_lds(variable)) else { return Ok(()) };
        let is_constant = variable.is_constant && !variable.externally_initialized;
        let align = variable.align.bytes();
        if context.target().kind(variable.space) == MemoryKind::Stack {
            return Err(Diagnostic::new("a variable cannot lie in private memory"));
        } else if !is_constant && initializer.relocations.is_empty() && initializer.bytes.iter().all(|byte| *byte == 0)
        {
            let index = self.section(".bss", SectionKind::ZEROS, flag::WRITE);
            let section = &mut self.object.sections[index];
            section.align = section.align.max(align);
            let start = section.zeros.next_multiple_of(align);
            section.zeros = start + variable.size;
            self.define(symbol, index, start, variable.size, object::SymbolKind::OBJECT);
            return Ok(());
        }
        let index = match (is_constant, initializer.relocations.is_empty()) {
            (true, true) => self.section(".rodata", SectionKind::DATA, 0),
            (true, false) => self.section(".data.rel.ro", SectionKind::DATA, flag::WRITE),
            (false, _) => self.section(".data", SectionKind::DATA, flag::WRITE),
        };
        if self.object.sections[index].size() + align + variable.size > object::MOST_BYTES {
            return Err(Diagnostic::new(format!(
                "variables with initial values may take at most {} MiB",
                object::MOST_BYTES >> 20
            )));
        }
        let start = self.append(index, align, &initializer.bytes);
        self.object.sections[index].data.to_mut().resize((start + variable.size) as usize, 0);
        self.define(symbol, index, start, variable.size, object::SymbolKind::OBJECT);
        for relocation in &initializer.relocations {
            if relocation.size != 8 || context.variable(relocation.symbol).is_some_and(is_in_lds) {
                return Err(Diagnostic::new("an initial value can hold only whole addresses, and none of LDS"));
            }
            self.relocate(
                index,
                start + relocation.offset,
                RelocationKind::Abs64,
                relocation.symbol,
                relocation.addend,
            );
        }
        Ok(())
    }

    fn descriptor(&mut self, kernel: &Kernel) -> Result<()> {
        let section = self.section(".rodata", SectionKind::DATA, 0);
        let start = self.append(section, descriptor::SIZE as u64, &kernel.descriptor()?);
        let entry = descriptor::ENTRY.start;
        self.relocate(section, start + entry as u64, RelocationKind::Rel64, kernel.symbol, entry as i64);
        // The runtime finds a kernel by its descriptor's name.
        let number = self.number(kernel.symbol) as usize;
        let code = &mut self.object.symbols[number];
        code.binding = if code.binding == Binding::Local { Binding::Global } else { code.binding };
        code.visibility = Visibility::Protected;
        let name = [&*code.name, b".kd"].concat().into();
        let own = object::Symbol {
            name,
            home: Home::Section(section as u32),
            value: start,
            size: descriptor::SIZE as u64,
            kind: object::SymbolKind::OBJECT,
            ..code.clone()
        };
        self.object.symbols.push(own);
        Ok(())
    }
}
