//! The reader of bitcode, from LLVM 7 on, and of libdevice's, which is older.
//!
//! It is lazy: a symbol is made when something first names it, and only then are its attributes, constants and body
//! decoded. Values and blocks are made in the order in which the text reader meets them, so both give the same code.
//!
//! Bitcode has no lines, so a span stands for the file, or by its distance from the start for one of the symbols.

mod attributes;
mod call;
mod constants;
mod function;
mod instruction;
mod metadata;
mod outline;
mod stream;
mod symbols;
mod types;

use warpsmith_base::{Result, Source, Span};
use warpsmith_ir::{Context, Function, Linkage, Module, SecondaryMap, Space, SymbolId, Target};

use self::outline::Outline;
use self::stream::Stream;
use super::codes::{MAGIC, WRAPPER_MAGIC, block};
use crate::lower::{self, TailCalls};

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Reads a whole module. The caller verifies it.
pub fn read_bitcode(source: Source<'_>, target: &'static Target) -> Result<Module> {
    read(source, target, |_, _| true)
}

/// Reads the exported definitions that are wanted, and all that they lead to. The caller verifies the module.
pub fn read_bitcode_library(
    source: Source<'_>,
    target: &'static Target,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Module> {
    read(source, target, |outline, index| {
        let global = &outline.globals[index];
        global.is_defined()
            && global.linkage != Linkage::Internal
            && str::from_utf8(outline.name(index)).is_ok_and(&is_wanted)
    })
}

/// The names of all that a module defines or declares. A damaged one has none.
pub fn bitcode_symbols(bytes: &[u8]) -> Vec<String> {
    let outline = Outline::read(bytes).unwrap_or_default();
    (0..outline.globals.len()).map(|index| String::from_utf8_lossy(outline.name(index)).into_owned()).collect()
}

/// A damaged module has none.
pub fn bitcode_triple(bytes: &[u8]) -> Option<String> {
    Outline::read(bytes).ok().map(|outline| outline.triple)
}

/// The name of the symbol that a span of these readers stands for, by the span's distance from the file's start.
pub fn bitcode_symbol_at(bytes: &[u8], offset: usize) -> Option<String> {
    bitcode_symbols(bytes).into_iter().nth(offset.checked_sub(1)?)
}

fn read(source: Source<'_>, target: &'static Target, is_root: impl Fn(&Outline, usize) -> bool) -> Result<Module> {
    let read = || {
        let outline = Outline::read(source.bytes)?;
        let mut reader = Reader::new(source, target, &outline)?;
        for index in (0..outline.globals.len()).filter(|&index| is_root(&outline, index)) {
            reader.define(index)?;
        }
        reader.finish()
    };
    read().map_err(|error| error.or_at(source.span(0..0)))
}

struct Reader<'a> {
    source: Source<'a>,
    outline: &'a Outline<'a>,
    types: types::TypeTable,
    attributes: attributes::AttributeTable,
    constants: constants::ConstantTable,
    metadata: metadata::MetadataTable<'a>,
    scope_names: Vec<String>,
    /// The number of the operand bundle `"align"`.
    align_bundle: Option<u64>,
    symbols: symbols::Symbols<'a>,
    /// That of an `alloca` that names none.
    stack_space: Space,
    tail_calls: TailCalls,
    annotations: lower::Annotations,

    context: Context,
    bodies: SecondaryMap<SymbolId, Option<Function>>,
}

impl<'a> Reader<'a> {
    fn new(source: Source<'a>, target: &'static Target, outline: &'a Outline<'a>) -> Result<Reader<'a>> {
        let mut context = Context::new(target);
        lower::apply_triple(&mut context, &outline.triple)?;
        let stack_space = lower::apply_data_layout(&mut context.types, &outline.data_layout)?;
        let mut reader = Reader {
            source,
            outline,
            types: Default::default(),
            attributes: Default::default(),
            constants: constants::ConstantTable::new(source.bytes.len()),
            metadata: Default::default(),
            scope_names: vec!["singlethread".to_owned(), String::new()],
            align_bundle: None,
            symbols: symbols::Symbols::new(outline, target),
            stack_space,
            tail_calls: TailCalls::default(),
            annotations: lower::Annotations::default(),
            context,
            bodies: SecondaryMap::new(),
        };
        reader.context.module_asm.clone_from(&outline.asm);
        for &table in &outline.tables {
            let mut stream = Stream::open(table, &outline.info);
            match table.id {
                block::TYPES => reader.types.read(stream, &mut reader.context.types)?,
                block::ATTRIBUTE_GROUPS => reader.attributes.read_groups(stream)?,
                block::ATTRIBUTE_LISTS => reader.attributes.read_lists(stream)?,
                block::CONSTANTS => reader.constants.read(stream)?,
                block::METADATA | block::METADATA_KINDS => reader.metadata.read(stream)?,
                block::BUNDLE_TAGS => {
                    let mut number = 0;
                    while stream.next_record()?.is_some() {
                        if stream.fields().bytes().eq(*b"align") {
                            reader.align_bundle = Some(number);
                        }
                        number += 1;
                    }
                }
                block::SCOPE_NAMES => {
                    reader.scope_names.clear();
                    while stream.next_record()?.is_some() {
                        reader.scope_names.push(stream.fields().text());
                    }
                }
                _ => {}
            }
        }
        Ok(reader)
    }

    fn finish(mut self) -> Result<Module> {
        while let Some(index) = self.symbols.named.pop() {
            self.define(index)?;
        }
        self.apply_metadata();
        self.annotations.apply(&mut self.context);
        let mut module = Module { context: self.context, bodies: self.bodies };
        self.tail_calls.apply(&mut module)?;
        lower::lower_buffer_pointers(&mut module)?;
        lower::refuse_quad_arithmetic(&module)?;
        lower::adopt_cuda_builtins(&mut module);
        Ok(module)
    }

    fn span(&self, global: usize) -> Span {
        let offset = (global + 1).min(self.source.bytes.len());
        self.source.span(offset..offset)
    }
}
