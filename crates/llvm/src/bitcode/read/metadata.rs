//! Metadata. Of most nodes only the number is kept. What is malformed is ignored, as LLVM ignores it.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_base::Result;
use warpsmith_ir::{DataKind, DebugLine, SymbolId, Unroll};

use super::Reader;
use super::stream::{Bits, Fields, Pool, Stream, damaged};
use crate::bitcode::codes::metadata;
use crate::lower;

/// How far a search goes outwards for a scope's file or function.
const MAX_NESTED_SCOPES: usize = 256;

/// That of the module, and after it that of the function that is being read.
#[derive(Default)]
pub struct MetadataTable<'a> {
    pool: Pool,
    nodes: Vec<Node<'a>>,
    named: FxHashMap<String, Range<usize>>,
    pub loop_kind: Option<u64>,
    pub type_kind: Option<u64>,
    pub invariant_kind: Option<u64>,
    pub call_align_kind: Option<u64>,
    pub accuracy_kind: Option<u64>,
    /// Those that describe a kernel, with their names.
    description_kinds: Vec<(u64, String)>,
}

/// Nodes refer to each other by one more than their number, and 0 stands for none.
enum Node<'a> {
    Other,
    Text(Cow<'a, [u8]>),
    Value(u64),
    /// With what it says as a tag of `!tbaa`, once that has been asked.
    Tuple(Range<usize>, Option<DataKind>),
    /// `number` is its place in the line table, once it has one.
    File {
        name: u64,
        directory: u64,
        number: Option<u32>,
    },
    /// `number` is its place among the source's functions, once it has one.
    Function {
        file: u64,
        name: u64,
        number: Option<u32>,
    },
    Block {
        file: u64,
        outer: u64,
    },
    /// The line, the column, the scope and the next such node outwards, for a call that has been inlined.
    Call(Box<[u64; 4]>),
    /// One that has been given this entry of the line table.
    KnownCall(u32),
}

#[derive(Clone, Copy)]
pub struct Mark {
    nodes: usize,
    pool: usize,
}

impl<'a> MetadataTable<'a> {
    pub fn read(&mut self, mut stream: Stream<'a>) -> Result<()> {
        let mut name = String::new();
        while let Some(code) = stream.next_record()? {
            let mut fields = stream.fields();
            match code {
                metadata::NAME => name = fields.text(),
                metadata::NAMED_NODE => _ = self.named.insert(std::mem::take(&mut name), self.pool.keep(fields)),
                metadata::KIND => match (fields.next()?, &*fields.text()) {
                    (kind, "llvm.loop") => self.loop_kind = Some(kind),
                    (kind, "tbaa") => self.type_kind = Some(kind),
                    (kind, "invariant.load") => self.invariant_kind = Some(kind),
                    (kind, "callalign") => self.call_align_kind = Some(kind),
                    (kind, "fpmath") => self.accuracy_kind = Some(kind),
                    (kind, name) if lower::amd::describes_kernel(name) => {
                        self.description_kinds.push((kind, name.into()))
                    }
                    _ => {}
                },
                metadata::STRINGS => self.read_strings(fields, stream.blob)?,
                metadata::GLOBAL_ATTACHMENT | metadata::INDEX_OFFSET | metadata::INDEX => {}
                _ => {
                    let node = self.read_node(code, fields);
                    self.nodes.push(node);
                }
            }
        }
        Ok(())
    }

    fn read_node(&mut self, code: u64, fields: Fields) -> Node<'a> {
        match code {
            metadata::STRING => Node::Text(fields.bytes().collect()),
            metadata::VALUE => Node::Value(fields.peek(1)),
            metadata::NODE | metadata::DISTINCT_NODE => Node::Tuple(self.pool.keep(fields), None),
            metadata::FILE => Node::File { name: fields.peek(1), directory: fields.peek(2), number: None },
            metadata::SUBPROGRAM => {
                let name = Some(fields.peek(3)).filter(|linkage_name| *linkage_name != 0).unwrap_or(fields.peek(2));
                Node::Function { file: fields.peek(4), name, number: None }
            }
            metadata::LOCATION => {
                Node::Call([fields.peek(1), fields.peek(2), fields.peek(3).wrapping_add(1), fields.peek(4)].into())
            }
            metadata::LEXICAL_BLOCK | metadata::LEXICAL_BLOCK_FILE => {
                Node::Block { file: fields.peek(2), outer: fields.peek(1) }
            }
            _ => Node::Other,
        }
    }

    /// The blob holds all their lengths, and then all their letters.
    fn read_strings(&mut self, mut fields: Fields, blob: &'a [u8]) -> Result<()> {
        let malformed = || damaged("the strings of its metadata are malformed");
        let [count, start] = fields.array()?;
        let (lengths, mut letters) = blob.split_at_checked(start as usize).ok_or_else(malformed)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let text = letters.split_off(..lengths.variable(6)? as usize).ok_or_else(malformed)?;
            self.nodes.push(Node::Text(text.into()));
        }
        Ok(())
    }

    pub fn mark(&self) -> Mark {
        Mark { nodes: self.nodes.len(), pool: self.pool.len() }
    }

    pub fn truncate(&mut self, mark: Mark) {
        self.nodes.truncate(mark.nodes);
        self.pool.truncate(mark.pool);
        self.named.retain(|_, list| list.end <= mark.pool);
    }

    fn node(&self, reference: u64) -> &Node<'a> {
        self.nodes.get((reference as usize).wrapping_sub(1)).unwrap_or(&Node::Other)
    }

    fn text(&self, reference: u64) -> Option<Cow<'_, str>> {
        if let Node::Text(text) = self.node(reference) { Some(String::from_utf8_lossy(text)) } else { None }
    }

    fn value(&self, reference: u64) -> Option<u64> {
        if let Node::Value(id) = self.node(reference) { Some(*id) } else { None }
    }

    /// Those of a tuple. Any other node has none.
    fn operands(&self, reference: u64) -> &[u64] {
        if let Node::Tuple(operands, _) = self.node(reference) { self.pool.get(operands).0 } else { &[] }
    }

    pub fn data_kind(&mut self, tag: u64) -> DataKind {
        let reference = tag.wrapping_add(1);
        if let Node::Tuple(_, Some(known)) = self.node(reference) {
            return *known;
        }
        let accessed = self.operands(reference).get(1).copied().unwrap_or(0);
        let kind = lower::data_kind(accessed, |node| match *self.operands(node) {
            [name, parent, ..] => Some((self.text(name)?, parent)),
            _ => None,
        });
        if let Some(Node::Tuple(_, known)) = self.nodes.get_mut(tag as usize) {
            *known = Some(kind);
        }
        kind
    }

    /// The operands of each node in a named list.
    fn list(&self, name: &str) -> impl Iterator<Item = &[u64]> {
        let nodes = self.named.get(name).map_or(&[][..], |list| self.pool.get(list).0);
        nodes.iter().map(|&node| self.operands(node.wrapping_add(1)))
    }
}

impl Reader<'_> {
    fn number(&self, reference: u64) -> Option<u64> {
        self.integer(self.metadata.value(reference)?)
    }

    /// The numbers in a tuple that is attached to an instruction.
    pub(super) fn numbers(&self, node: u64) -> Vec<u64> {
        self.metadata.operands(node.wrapping_add(1)).iter().filter_map(|&value| self.number(value)).collect()
    }

    /// The bits of the float in an `!fpmath`.
    pub(super) fn accuracy(&self, node: u64) -> Option<u64> {
        self.float(self.metadata.value(*self.metadata.operands(node.wrapping_add(1)).first()?)?)
    }

    /// A node that is attached to a function.
    pub(super) fn describe_kernel(&mut self, function: SymbolId, kind: u64, node: u64) {
        let table = &self.metadata;
        let Some((_, kind)) = table.description_kinds.iter().find(|(known, _)| *known == kind) else { return };
        let texts = table.operands(node.wrapping_add(1)).iter().filter_map(|&text| table.text(text));
        let numbers = self.numbers(node);
        lower::amd::describe_kernel(&mut self.context, function, kind, &numbers, texts.map(Cow::into_owned).collect());
    }

    pub(super) fn apply_metadata(&mut self) {
        let table = &self.metadata;
        for annotation in table.list("nvvm.annotations") {
            let Some((&subject, pairs)) = annotation.split_first() else { continue };
            let global = table.value(subject).and_then(|id| self.global_behind(id));
            let Some(symbol) = global.and_then(|global| self.symbols.known(global)) else { continue };
            for pair in pairs.chunks_exact(2) {
                let values = table.operands(pair[1]).iter().chain([&pair[1]]);
                let values: Vec<_> = values.filter_map(|&value| self.number(value)).collect();
                lower::annotate(&mut self.context, symbol, &table.text(pair[0]).unwrap_or_default(), &values);
            }
        }
        for flag in table.list("llvm.module.flags") {
            if let &[_, key, value] = flag
                && let (Some(key), Some(value)) = (table.text(key), self.number(value))
            {
                lower::module_flag(&mut self.context, &key, value);
            }
        }
        if let Some(&[major, minor]) = table.list("opencl.ocl.version").next() {
            self.context.opencl_version = self.number(major).zip(self.number(minor)).map(Into::into);
        }
        for version in table.list("nvvmir.version") {
            if let &[major, minor, ..] = version
                && let (Some(major), Some(minor)) = (self.number(major), self.number(minor))
            {
                self.context.nvvm_ir_versions.push([major, minor]);
            }
        }
    }

    pub(super) fn loop_hints(&self, node: u64) -> impl Iterator<Item = Unroll> {
        let table = &self.metadata;
        table.operands(node.wrapping_add(1)).iter().filter_map(|&property| match *table.operands(property) {
            [key] => lower::loop_hint(&table.text(key)?, None),
            [key, value] => lower::loop_hint(&table.text(key)?, self.number(value)),
            _ => None,
        })
    }

    /// Adds an entry to the line table, and gives its number.
    pub(super) fn add_line(&mut self, [line, column, scope, mut call]: [u64; 4]) -> u32 {
        let line = self.debug_line(line, column, scope);
        let mut chain = Vec::new();
        while let Node::Call(place) = self.metadata.node(call) {
            let [line, column, scope, outer] = **place;
            // This ends a chain that comes back to itself.
            self.metadata.nodes[call as usize - 1] = Node::KnownCall(0);
            chain.push((call, self.debug_line(line, column, scope)));
            call = outer;
        }
        let mut inlined_at = if let Node::KnownCall(entry) = *self.metadata.node(call) { entry } else { 0 };
        for (call, line) in chain.into_iter().rev() {
            inlined_at = lower::debug_line(&mut self.context, DebugLine { inlined_at, ..line });
            self.metadata.nodes[call as usize - 1] = Node::KnownCall(inlined_at);
        }
        lower::debug_line(&mut self.context, DebugLine { inlined_at, ..line })
    }

    fn debug_line(&mut self, line: u64, column: u64, scope: u64) -> DebugLine {
        let Some(file) = self.file_of(scope) else { return DebugLine::default() };
        let function = self.function_of(scope).unwrap_or(0);
        DebugLine { file, line: line as u32, column: column as u32, function, inlined_at: 0 }
    }

    fn function_of(&mut self, mut reference: u64) -> Option<u32> {
        let table = &mut self.metadata;
        for _ in 0..MAX_NESTED_SCOPES {
            reference = match *table.node(reference) {
                Node::Block { outer, .. } => outer,
                Node::Function { number: Some(number), .. } => return Some(number),
                Node::Function { file, name, number: None } => {
                    let number = Some(lower::debug_function(&mut self.context, &table.text(name)?));
                    table.nodes[reference as usize - 1] = Node::Function { file, name, number };
                    return number;
                }
                _ => break,
            };
        }
        None
    }

    fn file_of(&mut self, mut reference: u64) -> Option<u32> {
        let table = &mut self.metadata;
        for _ in 0..MAX_NESTED_SCOPES {
            reference = match *table.node(reference) {
                Node::Block { file: 0, outer } => outer,
                Node::Block { file, .. } | Node::Function { file, .. } => file,
                Node::File { number: Some(number), .. } => return Some(number),
                Node::File { name, directory, number: None } => {
                    let folder = table.text(directory).unwrap_or_default();
                    let number = Some(lower::debug_file(&mut self.context, &folder, &table.text(name)?));
                    table.nodes[reference as usize - 1] = Node::File { name, directory, number };
                    return number;
                }
                _ => break,
            };
        }
        None
    }
}
