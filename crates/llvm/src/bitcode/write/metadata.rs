//! Metadata: tuples of strings, constants and other tuples.

use super::Writer;
use super::stream::{Record, Stream, letters};
use crate::bitcode::codes::{block, metadata};
use crate::form::{Attachment, Module, Node};

impl Writer<'_> {
    /// The numbered nodes come first, so that they keep their numbers.
    pub(super) fn numbered_nodes(&mut self, module: &Module) {
        self.nodes = vec![Record::new(metadata::NODE, []); module.nodes.len()];
        for (number, node) in module.nodes.iter().enumerate() {
            let code = if node.is_distinct { metadata::DISTINCT_NODE } else { metadata::NODE };
            self.nodes[number] = self.tuple(code, &node.operands);
        }
    }

    pub(super) fn node(&mut self, node: &Node) -> u64 {
        let record = match node {
            Node::Numbered(number) => return *number as u64,
            Node::Tuple(operands) => self.tuple(metadata::NODE, operands),
            Node::Text(text) => Record::new(metadata::STRING, letters(text)),
            Node::Constant(constant) => Record::new(metadata::VALUE, self.typed_constant(constant)),
        };
        self.nodes.push(record);
        self.nodes.len() as u64 - 1
    }

    fn tuple(&mut self, code: u64, operands: &[Node]) -> Record {
        Record::new(code, operands.iter().map(|operand| self.node(operand) + 1))
    }

    pub(super) fn write_metadata(&self, stream: &mut Stream, module: &Module) {
        stream.block(block::METADATA_KINDS, |stream| {
            for kind in Attachment::ALL {
                stream.record(metadata::KIND, [vec![kind as u64], letters(kind.name())].concat());
            }
        });
        stream.block(block::METADATA, |stream| {
            stream.records(&self.nodes);
            for (name, nodes) in module.named_nodes() {
                stream.record(metadata::NAME, letters(name));
                stream.record(metadata::NAMED_NODE, nodes.iter().map(|&number| number as u64));
            }
        });
    }
}
