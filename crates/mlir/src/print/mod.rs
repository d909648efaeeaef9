//! From a tree of ops to text: the generic syntax, regions, and the names of values.

mod custom;

use std::fmt::{self, Display, Write};

use crate::attribute::{Quoted, Separated};
use crate::types::Results;
use crate::{Attr, Block, Document, Op, Region, Value, Values};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Generic only for the ops that have no other.
    Custom,
    Generic,
}

pub fn print(document: &Document, syntax: Syntax) -> String {
    let values = &document.values;
    let names = vec![ValueName::default(); values.count()];
    let mut printer = Printer { values, syntax, out: String::new(), indent: 0, names, next: [0; 2] };
    document.aliases.iter().for_each(|alias| printer.out.extend([alias, "\n"]));
    printer.op(&document.root);
    document.resources.iter().for_each(|section| printer.out.extend(["\n", section]));
    printer.out + "\n"
}

#[derive(Clone, Copy, Default)]
struct ValueName {
    is_argument: bool,
    number: u32,
}

impl Display for ValueName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}{}", if self.is_argument { "arg" } else { "" }, self.number)
    }
}

struct Printer<'a> {
    values: &'a Values,
    syntax: Syntax,
    out: String,
    indent: usize,
    names: Vec<ValueName>,
    /// The next numbers for results and for arguments.
    next: [u32; 2],
}

impl Printer<'_> {
    fn write(&mut self, text: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.out, "{text}");
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.indent));
    }

    fn listed(&self, values: &[Value]) -> String {
        Separated(values.iter().map(|value| self.names[value.index()])).to_string()
    }

    fn listed_types(&self, values: &[Value]) -> String {
        Separated(values.iter().map(|&value| &self.values[value])).to_string()
    }

    /// `%a: i32, %b: f32`, with this between each name and its type.
    fn declared(&self, values: &[Value], colon: &str) -> String {
        let one = |&value: &Value| format!("{}{colon}{}", self.names[value.index()], self.values[value]);
        Separated(values.iter().map(one)).to_string()
    }

    /// A value may be used above its definition, so all of a region's are named before any is printed.
    fn name_values(&mut self, region: &Region) {
        for (position, block) in region.blocks.iter().enumerate() {
            let results = block.ops.iter().flat_map(|op| &op.results).map(|value| (value, false));
            for (value, is_argument) in block.args.iter().map(|value| (value, position == 0)).chain(results) {
                let next = &mut self.next[usize::from(is_argument)];
                self.names[value.index()] = ValueName { is_argument, number: *next };
                *next += 1;
            }
        }
    }

    fn op(&mut self, op: &Op) {
        let outer = self.next;
        op.regions.iter().for_each(|region| self.name_values(region));
        if !op.results.is_empty() {
            self.write(self.listed(&op.results) + " = ");
        }
        if self.syntax == Syntax::Generic || !self.custom_op(op) {
            self.generic_op(op);
        }
        op.location.iter().for_each(|location| self.write(format_args!(" {location}")));
        self.next = outer;
    }

    fn generic_op(&mut self, op: &Op) {
        self.write(format_args!("{}({})", Quoted(op.name.as_bytes()), self.listed(&op.operands)));
        if !op.successors.is_empty() {
            self.write(format_args!("[{}]", Separated(op.successors.iter().map(|block| format!("^bb{block}")))));
        }
        let mut properties = op.properties.clone();
        // Of all defaults, this is the one that mlir-opt does not fill in.
        if op.is("gpu.binary") && !op.has("offloadingHandler") {
            properties.set("offloadingHandler", Attr::opaque("#gpu.select_object"));
        }
        if !properties.is_empty() {
            self.write(format_args!(" <{properties}>"));
        }
        for (index, region) in op.regions.iter().enumerate() {
            self.write(if index == 0 { " (" } else { ", " });
            let entry = region.blocks.first();
            self.region(region, entry.is_some_and(|block| !block.args.is_empty() || block.ops.is_empty()));
        }
        if !op.regions.is_empty() {
            self.write(")");
        }
        if !op.attributes.is_empty() {
            self.write(format_args!(" {}", op.attributes));
        }
        let results = self.values.types(&op.results);
        self.write(format_args!(" : ({}) -> {}", self.listed_types(&op.operands), Results(&results)));
    }

    fn region(&mut self, region: &Region, has_entry_label: bool) {
        self.write("{");
        for (position, block) in region.blocks.iter().enumerate() {
            if position > 0 || has_entry_label {
                self.label(position, block);
            }
            self.indent += 1;
            for op in &block.ops {
                self.new_line();
                self.op(op);
            }
            self.indent -= 1;
        }
        self.new_line();
        self.write("}");
    }

    fn label(&mut self, position: usize, block: &Block) {
        self.new_line();
        match &block.args[..] {
            [] => self.write(format_args!("^bb{position}:")),
            args => self.write(format_args!("^bb{position}({}):", self.declared(args, ": "))),
        }
    }
}
