//! The writer of bitcode, for LLVM 22.
//!
//! Only `print` knows how our operations are spelt in LLVM's, so this assembles what that prints. It takes just that
//! small dialect: every operand has its type before it, and only a phi uses a value that is defined further on.
//! Anything else is a fault of ours, not of the user's.

mod attributes;
mod constants;
mod cursor;
mod function;
mod instruction;
mod metadata;
mod stream;
mod symbols;

use rustc_hash::FxHashMap;
use warpsmith_ir::Module;

use self::stream::{Record, Stream, Table, letters};
use super::codes::{block, constant, module, record, ty};
use crate::text::lexer::{self, Token};

/// Their position is their number. LLVM fixes the first two.
const SCOPE_NAMES: [&str; 5] = ["singlethread", "", "block", "cluster", "device"];

/// The same module as [`crate::print`] gives, as bitcode.
pub fn write_bitcode(module: &Module) -> Vec<u8> {
    let text = crate::print(module);
    let mut writer = Writer {
        text: &text,
        token: lexer::token_at(text.as_bytes(), 0),
        symbol_numbers: symbols::number_symbols(&text),
        header: vec![Record::new(module::VERSION, [2])],
        symbols: Vec::new(),
        names: Vec::new(),
        types: Table::default(),
        constants: Table::default(),
        attribute_groups: Table::default(),
        attribute_lists: Table::default(),
        metadata: Default::default(),
        bodies: Vec::new(),
    };
    writer.module();
    writer.finish()
}

struct Writer<'a> {
    text: &'a str,
    token: Token,
    symbol_numbers: FxHashMap<&'a str, u64>,

    header: Vec<Record>,
    symbols: Vec<Record>,
    names: Vec<u8>,
    types: Table<Record>,
    /// Each with its type. Those of functions stand here too.
    constants: Table<(u64, Record)>,
    attribute_groups: Table<Vec<u64>>,
    attribute_lists: Table<Vec<u64>>,
    metadata: metadata::Metadata<'a>,
    bodies: Vec<function::Body<'a>>,
}

impl Writer<'_> {
    fn finish(self) -> Vec<u8> {
        let mut stream = Stream::new();
        stream.block(block::IDENTIFICATION, |stream| {
            stream.record(record::PRODUCER, letters("warpsmith"));
            stream.record(record::EPOCH, [0]);
        });
        stream.block(block::MODULE, |stream| {
            stream.records(&self.header);
            self.write_tables(stream);
            stream.records(&self.symbols);
            stream.block(block::CONSTANTS, |stream| {
                for (ty, record) in &self.constants.items {
                    stream.record(constant::SET_TYPE, [*ty]);
                    stream.records([record]);
                }
            });
            self.metadata.write(stream);
            let first_local = (self.symbols.len() + self.constants.items.len()) as u64;
            for body in &self.bodies {
                stream.block(block::FUNCTION, |stream| body.write(stream, first_local));
            }
        });
        stream.block(block::STRINGS, |stream| stream.blob(record::STRINGS, &self.names));
        stream.finish()
    }

    fn write_tables(&self, stream: &mut Stream) {
        stream.block(block::TYPES, |stream| {
            stream.record(ty::COUNT, [self.types.items.len() as u64]);
            stream.records(&self.types.items);
        });
        stream.block(block::ATTRIBUTE_GROUPS, |stream| {
            for (number, group) in (1..).zip(&self.attribute_groups.items) {
                stream.record(record::ATTRIBUTE_GROUP, [number].into_iter().chain(group.iter().copied()));
            }
        });
        stream.block(block::ATTRIBUTE_LISTS, |stream| {
            self.attribute_lists
                .items
                .iter()
                .for_each(|list| stream.record(record::ATTRIBUTE_LIST, list.iter().copied()));
        });
        stream.block(block::SCOPE_NAMES, |stream| {
            SCOPE_NAMES.iter().for_each(|name| stream.record(record::SCOPE_NAME, letters(name)))
        });
    }
}
