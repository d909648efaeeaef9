//! Metadata: tuples of strings, constants and other tuples.

use rustc_hash::FxHashMap;

use super::Writer;
use super::stream::{Record, Stream, letters};
use crate::bitcode::codes::{block, metadata};
use crate::text::lexer::Kind;

/// Their position is their number.
const KINDS: [&str; 2] = ["llvm.loop", "invariant.load"];

#[derive(Default)]
pub struct Metadata<'a> {
    nodes: Vec<Record>,
    numbers: FxHashMap<&'a str, u64>,
    lists: Vec<Record>,
}

impl<'a> Metadata<'a> {
    pub fn write(&self, stream: &mut Stream) {
        stream.block(block::METADATA_KINDS, |stream| {
            (0..)
                .zip(KINDS)
                .for_each(|(kind, name)| stream.record(metadata::KIND, [vec![kind], letters(name)].concat()));
        });
        stream.block(block::METADATA, |stream| stream.records(self.nodes.iter().chain(&self.lists)));
    }

    fn add(&mut self, node: Record) -> u64 {
        self.nodes.push(node);
        self.nodes.len() as u64 - 1
    }

    /// A node gets its place when it is first mentioned.
    fn numbered(&mut self, name: &'a str) -> u64 {
        let number = self.numbers.get(name).copied().unwrap_or_else(|| self.add(Record::new(metadata::NODE, [])));
        *self.numbers.entry(name).or_insert(number)
    }
}

impl<'a> Writer<'a> {
    pub(super) fn metadata_definition(&mut self, name: &'a str) {
        self.expect("=");
        let code = if self.eat("distinct") { metadata::DISTINCT_NODE } else { metadata::NODE };
        self.expect("!");
        let operands = self.after("{", |writer| writer.list("}", Self::node));
        if name[1..].starts_with(|first: char| first.is_ascii_digit()) {
            let number = self.metadata.numbered(name);
            self.metadata.nodes[number as usize] = tuple(code, operands);
        } else {
            let list = [Record::new(metadata::NAME, letters(&name[1..])), Record::new(metadata::NAMED_NODE, operands)];
            self.metadata.lists.extend(list);
        }
    }

    /// The kind and the node of any `, !kind !node` after an instruction.
    pub(super) fn attachment(&mut self) -> Option<[u64; 2]> {
        let name = self.eat(",").then(|| self.take())?;
        Some([self.known(KINDS.iter().position(|&kind| kind == &name[1..])) as u64, self.node()])
    }

    fn node(&mut self) -> u64 {
        if self.token.kind == Kind::Meta {
            let name = self.take();
            return self.metadata.numbered(name);
        }
        let node = if !self.eat("!") {
            Record::new(metadata::VALUE, self.typed_constant())
        } else if self.eat("{") {
            tuple(metadata::NODE, self.list("}", Self::node))
        } else {
            Record::new(metadata::STRING, letters(self.string()))
        };
        self.metadata.add(node)
    }
}

fn tuple(code: u64, operands: Vec<u64>) -> Record {
    Record::new(code, operands.into_iter().map(|node| node + 1))
}
