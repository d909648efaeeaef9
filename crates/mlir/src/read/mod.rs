//! From text to a tree of ops: the generic syntax, regions, and the names of values and blocks.

mod cursor;
mod custom;
mod defaults;
mod terms;

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Source, Span, nearest};

use crate::syntax;
use crate::{Block, Document, Op, Region, Type, Value, Values};

/// A value as it is written: `%name#number`.
#[derive(Clone, Copy)]
struct Use<'a> {
    key: (&'a str, u32),
    span: Span,
}

/// The names inside one op that is isolated from those around it.
#[derive(Default)]
struct Names<'a> {
    defined: FxHashMap<(&'a str, u32), Value>,
    /// Used, but not yet defined.
    awaited: FxHashMap<(&'a str, u32), (Value, Span)>,
    /// In order of definition, so that a region's names can end with it.
    log: Vec<(&'a str, u32)>,
}

/// The blocks of one region, numbered by first mention.
#[derive(Default)]
struct Labels<'a> {
    numbers: FxHashMap<&'a str, usize>,
    /// The first mention, and the position once it is defined.
    places: Vec<(Span, Option<usize>)>,
}

struct Reader<'a> {
    source: Source<'a>,
    bytes: &'a [u8],
    at: usize,
    depth: u32,
    deepest: u32,
    aliases: FxHashMap<(u8, &'a str), terms::Alias>,
    /// How much text the aliases that were just used stand for.
    alias_bytes: usize,
    values: Values,
    names: Names<'a>,
    labels: Labels<'a>,
}

/// Reads and verifies a file.
pub fn read(source: Source) -> Result<Document> {
    let source = source.text();
    read_part(source, 0..source.bytes.len())
}

/// Reads and verifies each part of a file, where lines of `// -----` stand between the parts.
pub fn read_split(source: Source) -> Result<Vec<Document>> {
    let source = source.text();
    let mut documents = Vec::new();
    let mut start = 0;
    let mut at = 0;
    for line in source.bytes.split_inclusive(|&byte| byte == b'\n') {
        if line.trim_ascii() == b"// -----" {
            documents.push(read_part(source, start..at)?);
            start = at;
        }
        at += line.len();
    }
    documents.push(read_part(source, start..at)?);
    Ok(documents)
}

fn read_part(source: Source, range: Range<usize>) -> Result<Document> {
    if source.bytes.starts_with(b"ML\xefR") {
        let fault = Diagnostic::new(format!("{} is MLIR bytecode, and only text can be read", source.name));
        return Err(fault.with_help("`mlir-opt` turns it into text"));
    }
    let reader = Reader {
        source,
        bytes: &source.bytes[..range.end],
        at: range.start,
        depth: 0,
        deepest: 0,
        aliases: FxHashMap::default(),
        alias_bytes: 0,
        values: Values::default(),
        names: Names::default(),
        labels: Labels::default(),
    };
    let document = reader.document()?;
    crate::verify(&document)?;
    Ok(document)
}

impl<'a> Reader<'a> {
    fn document(mut self) -> Result<Document> {
        let mut ops = Vec::new();
        let mut aliases = Vec::new();
        let mut resources = Vec::new();
        let span = self.span_since(self.at);
        while self.here() < self.bytes.len() {
            if matches!(self.peek(), b'#' | b'!') {
                aliases.extend(self.alias_definition()?);
            } else if self.sees("{-#") {
                let start = self.at;
                self.skip_brackets()?;
                resources.push(self.text_since(start)?);
            } else {
                ops.push(self.op()?);
            }
        }
        self.check_names()?;
        self.place_successors(&mut [])?;
        let root = match ops.pop_if(|op| op.is("builtin.module")) {
            Some(module) if ops.is_empty() => module,
            last => {
                ops.extend(last);
                Op { regions: vec![Region::of(Vec::new(), ops)], ..Op::new("builtin.module", span) }
            }
        };
        Ok(Document { root, values: self.values, aliases, resources })
    }

    fn op(&mut self) -> Result<Op> {
        let names = self.result_names()?;
        let (mut op, types) = if self.peek() == b'"' { self.generic_op()? } else { self.custom_op()? };
        let start = self.here();
        self.skip_location()?;
        if self.at > start && op.is("cf.assert") {
            // The aliases of locations are dropped.
            op.location = Some(self.text_since(start)?).filter(|text| !text.contains('#'));
        }
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        if named != types.len() && !names.is_empty() {
            return Err(op.fault(format!("has {} results, but {named} are named", types.len())));
        }
        let mut keys = names
            .iter()
            .flat_map(|&(name, count)| (0..count).map(move |number| Use { key: (name.key.0, number), ..name }));
        for ty in types {
            op.results.push(match keys.next() {
                Some(name) => self.define(name, ty)?,
                None => self.values.add(ty),
            });
        }
        if op.spec.is_some() {
            op.properties.retain(|name, value| !defaults::is_default(name, value));
        }
        Ok(op)
    }

    fn result_names(&mut self) -> Result<Vec<(Use<'a>, u32)>> {
        if self.peek() != b'%' {
            return Ok(Vec::new());
        }
        self.list("=", |reader| Ok((reader.value()?, if reader.eat(":") { reader.integer()? } else { 1 })))
    }

    fn custom_op(&mut self) -> Result<(Op, Vec<Type>)> {
        let start = self.here();
        let name = match self.word() {
            "" => return Err(self.expected("an op")),
            "module" => "builtin.module",
            "unrealized_conversion_cast" => "builtin.unrealized_conversion_cast",
            "return" => "func.return",
            "call" => "func.call",
            "call_indirect" => "func.call_indirect",
            "constant" => "func.constant",
            name => name,
        };
        let op = Op::new(name, self.span_since(start));
        let Some(spec) = op.spec else {
            let help = match nearest(name, syntax::names()) {
                Some(near) => format!("did you mean `{near}`? Any other op can be written in generic syntax"),
                None => "write it in generic syntax, as `mlir-opt --mlir-print-op-generic` does".to_owned(),
            };
            return Err(Diagnostic::at(op.span, format!("the custom syntax of `{name}` is unknown")).with_help(help));
        };
        self.formatted(op, spec)
    }

    fn generic_op(&mut self) -> Result<(Op, Vec<Type>)> {
        let start = self.here();
        let mut op = Op::new(&self.name()?, self.span_since(start));
        self.expect("(")?;
        let operands = self.list(")", Self::value)?;
        if self.eat("[") {
            op.successors = self.list("]", Self::label)?;
        }
        if self.eat("<") {
            op.properties = self.dictionary()?;
            self.expect(">")?;
        }
        if self.eat("(") {
            let is_isolated = op.spec.is_some_and(|spec| spec.is_isolated);
            op.regions = self.list(")", |reader| reader.region(Vec::new(), is_isolated))?;
        }
        op.attributes = self.optional_dictionary()?;
        self.expect(":")?;
        let ty = self.function_type()?;
        if ty.inputs.len() != operands.len() {
            return Err(op.fault(format!("has {} operands, but {} types", operands.len(), ty.inputs.len())));
        }
        op.operands =
            operands.into_iter().zip(ty.inputs).map(|(name, ty)| self.resolve(name, ty)).collect::<Result<_>>()?;
        Ok((op, ty.results))
    }

    /// `args` are those that the op's syntax has named already.
    fn region(&mut self, args: Vec<(Use<'a>, Type)>, is_isolated: bool) -> Result<Region> {
        let outer_names = is_isolated.then(|| std::mem::take(&mut self.names));
        let outer_labels = std::mem::take(&mut self.labels);
        let mark = self.names.log.len();
        let mut blocks = self.nested(|reader| reader.blocks(args))?;
        self.place_successors(&mut blocks)?;
        self.labels = outer_labels;
        for key in self.names.log.split_off(mark) {
            self.names.defined.remove(&key);
        }
        if let Some(outer) = outer_names {
            self.check_names()?;
            self.names = outer;
        }
        Ok(Region { blocks })
    }

    fn blocks(&mut self, args: Vec<(Use<'a>, Type)>) -> Result<Vec<Block>> {
        self.expect("{")?;
        let mut blocks = Vec::new();
        if !args.is_empty() || !matches!(self.peek(), b'}' | b'^') {
            let args = args.into_iter().map(|(name, ty)| self.define(name, ty)).collect::<Result<_>>()?;
            blocks.push(Block { args, ops: Vec::new() });
        }
        while !self.eat("}") {
            match blocks.last_mut() {
                Some(block) if self.peek() != b'^' => block.ops.push(self.op()?),
                _ => blocks.push(self.block_header(blocks.len())?),
            }
        }
        Ok(blocks)
    }

    fn block_header(&mut self, position: usize) -> Result<Block> {
        let start = self.here();
        let number = self.label()?;
        if self.labels.places[number].1.replace(position).is_some() {
            return Err(self.fault(start, "this block is defined twice"));
        }
        let args = if self.eat("(") { self.list(")", Self::argument)? } else { Vec::new() };
        self.expect(":")?;
        let args = args.into_iter().map(|(name, ty)| self.define(name, ty)).collect::<Result<_>>()?;
        Ok(Block { args, ops: Vec::new() })
    }

    /// `%name : type`
    fn argument(&mut self) -> Result<(Use<'a>, Type)> {
        let name = self.value()?;
        self.expect(":")?;
        let ty = self.ty()?;
        self.skip_location()?;
        Ok((name, ty))
    }

    fn label(&mut self) -> Result<usize> {
        let start = self.here();
        let name = self.named("^")?;
        let span = self.span_since(start);
        let places = &mut self.labels.places;
        Ok(*self.labels.numbers.entry(name).or_insert_with(|| {
            places.push((span, None));
            places.len() - 1
        }))
    }

    /// Turns the numbers of labels into the positions of their blocks.
    fn place_successors(&self, blocks: &mut [Block]) -> Result<()> {
        let place = |&(span, position): &(Span, Option<usize>)| {
            position.ok_or_else(|| Diagnostic::at(span, "there is no such block in this region"))
        };
        let positions = self.labels.places.iter().map(place).collect::<Result<Vec<_>>>()?;
        let successors = blocks.iter_mut().flat_map(|block| &mut block.ops).flat_map(|op| &mut op.successors);
        successors.for_each(|successor| *successor = positions[*successor]);
        Ok(())
    }

    fn value(&mut self) -> Result<Use<'a>> {
        let start = self.here();
        let name = self.named("%")?;
        let number = if self.rest().starts_with(b"#") && self.eat("#") { self.integer()? } else { 0 };
        Ok(Use { key: (name, number), span: self.span_since(start) })
    }

    fn resolve(&mut self, name: Use<'a>, ty: Type) -> Result<Value> {
        let value = match self.names.defined.get(&name.key) {
            Some(&value) => value,
            None => self.names.awaited.entry(name.key).or_insert_with(|| (self.values.add(ty.clone()), name.span)).0,
        };
        if self.values[value] != ty {
            let message = format!("`%{}` has the type {}, but is used as {ty}", name.key.0, self.values[value]);
            return Err(Diagnostic::at(name.span, message));
        }
        Ok(value)
    }

    fn define(&mut self, name: Use<'a>, ty: Type) -> Result<Value> {
        let Entry::Vacant(entry) = self.names.defined.entry(name.key) else {
            return Err(Diagnostic::at(name.span, format!("`%{}` is defined twice", name.key.0)));
        };
        self.names.log.push(name.key);
        match self.names.awaited.remove(&name.key) {
            Some((value, used)) if self.values[value] != ty => {
                let message = format!("`%{}` has the type {ty}, but is used as {}", name.key.0, self.values[value]);
                Err(Diagnostic::at(used, message).with_related(name.span, "it is defined here"))
            }
            Some((value, _)) => Ok(*entry.insert(value)),
            None => Ok(*entry.insert(self.values.add(ty))),
        }
    }

    fn check_names(&self) -> Result<()> {
        match self.names.awaited.iter().min_by_key(|(_, (_, span))| span.start) {
            Some(((name, _), (_, span))) => Err(Diagnostic::at(*span, format!("`%{name}` is not defined here"))),
            None => Ok(()),
        }
    }
}
