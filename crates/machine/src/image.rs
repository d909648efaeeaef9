//! A module's syntax, with its variables placed in memory and its top-level names resolved.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Span};
use warpsmith_device::texture::HandleKind;
use warpsmith_device::{Error, ErrorKind, FUNCTION_WINDOW, Memory};
use warpsmith_ptx::syntax::{self, Function, Linkage, Name, Relocation, Variable};
use warpsmith_ptx::{Gpu, Space, Type};

/// The room between constant variables, in which the sanitizer catches overruns.
const CONSTANT_GAP: u64 = 512;

/// What a name means at the top of a module.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Variable(usize),
    Function(usize),
}

pub struct Image {
    pub syntax: syntax::Module,
    /// Whose limits and arithmetic its kernels have.
    pub gpu: &'static Gpu,
    pub items: FxHashMap<Name, Item>,
    /// The address of each global and constant variable in its own space, by where it is declared.
    pub addresses: FxHashMap<Span, u64>,
    /// The generic address of the constant space.
    pub constants: std::ops::Range<u64>,
    pub allocations: Vec<u64>,
}

impl Image {
    pub fn load(gpu: &'static Gpu, syntax: syntax::Module, memory: &mut Memory) -> Result<Image, Error> {
        if syntax.address_size != 64 {
            return Err(Error::new(ErrorKind::Code, "only PTX with `.address_size 64` can be run"));
        }
        let items = items(&syntax).map_err(Error::code)?;
        let mut image =
            Image { syntax, gpu, items, addresses: FxHashMap::default(), constants: 0..0, allocations: Vec::new() };
        match image.allocate(memory).and_then(|()| image.initialise(memory)) {
            Ok(()) => Ok(image),
            Err(error) => image.unload(memory).and(Err(error)),
        }
    }

    pub fn unload(&self, memory: &mut Memory) -> Result<(), Error> {
        self.allocations.iter().try_for_each(|address| memory.free(*address))
    }

    pub fn reset(&self, memory: &mut Memory) -> Result<(), Error> {
        for variable in stored_variables(&self.syntax).filter(|it| !matches!(it.ty, Type::TexRef | Type::SurfRef)) {
            let bytes = memory.bytes_mut(self.generic_address(variable).unwrap_or(0), variable.size as usize)?;
            // Writing to pages that were never used would make the system provide them.
            bytes.chunks_mut(4096).filter(|page| page.iter().any(|byte| *byte != 0)).for_each(|page| page.fill(0));
        }
        self.initialise(memory)
    }

    /// The generic address and the size of a global or constant variable. A reference to a texture or a surface has
    /// its handle in place of an address.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        let mut named = self.syntax.variables.iter().filter(|variable| &self.syntax[variable.name] == name);
        named.find_map(|variable| Some((self.generic_address(variable)?, variable.size)))
    }

    pub fn function_address(index: usize) -> u64 {
        FUNCTION_WINDOW + 16 * index as u64
    }

    fn generic_address(&self, variable: &Variable) -> Option<u64> {
        let base = if variable.space == Space::Const { self.constants.start } else { 0 };
        Some(base + self.addresses.get(&variable.span)?)
    }

    /// Each global variable is an allocation of its own, so that an overrun is caught.
    fn allocate(&mut self, memory: &mut Memory) -> Result<(), Error> {
        let mut allocate = |size, label: &str, is_managed: bool| {
            let address = if is_managed { memory.allocate_for_host(size, label) } else { memory.allocate(size, label) };
            address.inspect(|at| self.allocations.push(*at))
        };
        let mut constant_bytes = 0u64;
        let mut parts = Vec::new();
        for (index, variable) in stored_variables(&self.syntax).enumerate() {
            let name = &self.syntax[variable.name];
            let address = if variable.space == Space::Const {
                let gap = if parts.is_empty() { 0 } else { CONSTANT_GAP };
                let offset = (constant_bytes + gap).next_multiple_of(variable.align.into());
                constant_bytes = offset + variable.size;
                parts.push((format!("the constant `{name}`"), offset, variable.size));
                offset
            } else if variable.ty == Type::TexRef {
                HandleKind::Texture.reference(index)
            } else if variable.ty == Type::SurfRef {
                HandleKind::Surface.reference(index)
            } else {
                allocate(variable.size, &format!("`{name}`"), variable.is_managed)?
            };
            self.addresses.insert(variable.span, address);
        }
        let base = allocate(constant_bytes, "constant memory", false)?;
        self.constants = base..base + constant_bytes;
        let parts = parts.into_iter().map(|(label, offset, size)| (label, base + offset..base + offset + size));
        memory.make_constant(base, parts.collect());
        Ok(())
    }

    fn initialise(&self, memory: &mut Memory) -> Result<(), Error> {
        for variable in stored_variables(&self.syntax).filter(|variable| !variable.bytes.is_empty()) {
            let bytes = memory.bytes_mut(self.generic_address(variable).unwrap_or(0), variable.bytes.len())?;
            bytes.copy_from_slice(&variable.bytes);
            for relocation in &variable.relocations {
                let value = self.target_of(relocation).map_err(Error::code)?.wrapping_add_signed(relocation.addend);
                let value = (value >> relocation.shift).to_le_bytes();
                bytes[relocation.offset..][..relocation.size].copy_from_slice(&value[..relocation.size]);
            }
        }
        Ok(())
    }

    fn target_of(&self, relocation: &Relocation) -> Result<u64, Diagnostic> {
        let address = match self.items.get(&relocation.symbol) {
            Some(&Item::Function(index)) => Some(Image::function_address(index)),
            Some(&Item::Variable(index)) if relocation.generic => self.generic_address(&self.syntax.variables[index]),
            Some(&Item::Variable(index)) => self.addresses.get(&self.syntax.variables[index].span).copied(),
            None => None,
        };
        let name = &self.syntax[relocation.symbol];
        address.ok_or_else(|| {
            Diagnostic::at(
                relocation.span,
                format!("`{name}` is no function, global or constant that this module defines"),
            )
        })
    }
}

/// The variables that last as long as the module, wherever they are declared.
fn stored_variables(syntax: &syntax::Module) -> impl Iterator<Item = &Variable> {
    let all = syntax.variables.iter().chain(syntax.functions.iter().flat_map(Function::variables));
    all.filter(|variable| matches!(variable.space, Space::Global | Space::Const) && variable.linkage != Linkage::Extern)
}

/// A definition takes the place of any declarations.
fn items(syntax: &syntax::Module) -> Result<FxHashMap<Name, Item>, Diagnostic> {
    let variables = syntax.variables.iter().enumerate();
    let variables = variables.map(|(at, v)| (v.name, v.span, Item::Variable(at), v.linkage != Linkage::Extern));
    let functions = syntax.functions.iter().enumerate();
    let functions = functions.map(|(at, f)| (f.name, f.span, Item::Function(at), f.body.is_some()));
    let mut items = FxHashMap::default();
    let mut definitions = FxHashMap::default();
    for (name, span, item, is_definition) in variables.chain(functions) {
        if !is_definition {
            items.entry(name).or_insert(item);
        } else if let Some(earlier) = definitions.insert(name, span) {
            let twice = Diagnostic::at(span, format!("`{}` is defined twice", &syntax[name]));
            return Err(twice.with_related(earlier, "the other definition"));
        } else {
            items.insert(name, item);
        }
    }
    for alias in &syntax.aliases {
        let missing = || Diagnostic::at(alias.span, format!("`{}` is not defined", &syntax[alias.target]));
        items.insert(alias.name, items.get(&alias.target).copied().ok_or_else(missing)?);
    }
    Ok(items)
}
