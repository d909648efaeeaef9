//! The writer of bitcode, for LLVM 22.

mod attributes;
mod constants;
mod function;
mod instruction;
mod metadata;
mod stream;
mod symbols;

use rustc_hash::FxHashMap;
use warpsmith_ir::{self as ir, Align, Scope, Type, Types};

use self::stream::{Record, Stream, Table, letters};
use super::codes::{block, constant, module, record, ty};
use crate::form::Module;
use crate::{names, raise};

/// Their position is their number, after the two that LLVM fixes.
const SCOPES: [Scope; 4] = [Scope::Thread, Scope::Block, Scope::Cluster, Scope::Device];

/// The same module as [`crate::print`] gives, as bitcode.
pub fn write_bitcode(module: &ir::Module) -> Vec<u8> {
    let ir_types = &module.context.types;
    let module = raise::module(module);
    let mut writer = Writer {
        ir_types,
        symbol_numbers: module.symbols.iter().map(|symbol| &*symbol.name).zip(0..).collect(),
        type_numbers: FxHashMap::default(),
        symbols: Vec::new(),
        names: Vec::new(),
        types: Table::default(),
        constants: Table::default(),
        attribute_groups: Table::default(),
        attribute_lists: Table::default(),
        nodes: Vec::new(),
        bodies: Vec::new(),
    };
    writer.numbered_nodes(&module);
    module.symbols.iter().for_each(|symbol| writer.symbol(symbol));
    writer.finish(&module)
}

/// One more than the logarithm, since 0 stands for none.
fn stored_alignment(align: Align) -> u64 {
    u64::from(align.bytes().trailing_zeros()) + 1
}

struct Writer<'a> {
    ir_types: &'a Types,
    /// Symbols are the first values, and may be named before they are declared.
    symbol_numbers: FxHashMap<&'a str, u64>,
    type_numbers: FxHashMap<Type, u64>,

    symbols: Vec<Record>,
    names: Vec<u8>,
    types: Table<Record>,
    /// Each with its type. Those of functions stand here too.
    constants: Table<(u64, Record)>,
    attribute_groups: Table<Vec<u64>>,
    attribute_lists: Table<Vec<u64>>,
    nodes: Vec<Record>,
    bodies: Vec<function::PendingBody>,
}

impl Writer<'_> {
    fn finish(self, whole: &Module) -> Vec<u8> {
        let mut stream = Stream::new();
        stream.block(block::IDENTIFICATION, |stream| {
            stream.record(record::PRODUCER, letters("warpsmith"));
            stream.record(record::EPOCH, [0]);
        });
        stream.block(block::MODULE, |stream| {
            stream.record(module::VERSION, [2]);
            stream.record(module::DATA_LAYOUT, letters(&whole.data_layout));
            stream.record(module::TRIPLE, letters(whole.triple));
            stream.record(module::ASM, whole.asm.lines().flat_map(|line| letters(format!("{line}\n"))));
            stream.record(module::SECTION, letters("llvm.metadata"));
            self.write_tables(stream);
            stream.records(&self.symbols);
            stream.block(block::CONSTANTS, |stream| {
                for (ty, record) in &self.constants.items {
                    stream.record(constant::SET_TYPE, [*ty]);
                    stream.records([record]);
                }
            });
            self.write_metadata(stream, whole);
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
            let own = SCOPES.iter().filter_map(|&scope| names::scope_name(self.ir_types.target.vendor, scope));
            ["singlethread", ""]
                .into_iter()
                .chain(own)
                .for_each(|name| stream.record(record::SCOPE_NAME, letters(name)))
        });
    }
}
