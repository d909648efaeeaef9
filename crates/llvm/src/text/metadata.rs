//! Metadata. Definitions are only indexed as they go by; the few that matter are parsed at the end.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Block, DataKind, DebugLine, Flags, Op, SymbolId, Value, Vendor};

use super::Reader;
use super::function::Current;
use super::lexer::{Kind, Token};
use super::literals::decimal;
use crate::lower::{self, Body, ConstantKind};

/// Positions are those of a node's text.
#[derive(Default)]
pub(super) struct Metadata {
    definitions: FxHashMap<u64, usize>,
    annotations: Vec<usize>,
    module_flags: Vec<usize>,
    nvvm_ir_versions: Vec<usize>,
    opencl_versions: Option<usize>,
    /// With the name of its kind.
    pub descriptions: Vec<(SymbolId, Token, usize)>,
    accuracies: Vec<(SymbolId, Value, usize)>,
    /// Each access with a `!tbaa`, and that tag's number.
    typed_accesses: Vec<(SymbolId, Value, u64)>,
    call_aligns: Vec<(SymbolId, Value, usize)>,
    loops: Vec<(SymbolId, Block, usize)>,
    /// The `!dbg` of each entry that the line table will have after its first.
    lines: Vec<usize>,
    line_numbers: FxHashMap<u64, u32>,
    /// The entry of the line table for each `inlinedAt`.
    calls: FxHashMap<usize, u32>,
    /// Each scope that has been looked up.
    scopes: FxHashMap<usize, Scope>,
}

/// Where a scope lies, by the tables of the context.
#[derive(Clone, Copy, Default)]
struct Scope {
    file: Option<u32>,
    function: u32,
}

/// An operand of a node.
enum Operand<'a> {
    Other,
    Text(Cow<'a, str>),
    Number(u64),
    Symbol(SymbolId),
    Node(usize),
}

impl<'a> Reader<'a> {
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let name = self.advance();
        self.expect(b'=')?;
        self.eat_word("distinct");
        let position = self.token.start;
        match (self.text(name), decimal(&self.bytes(name)[1..])) {
            (_, Some(number)) => _ = self.metadata.definitions.insert(number, position),
            ("!nvvm.annotations", _) => self.metadata.annotations.push(position),
            ("!llvm.module.flags", _) => self.metadata.module_flags.push(position),
            ("!opencl.ocl.version", _) => self.metadata.opencl_versions = Some(position),
            ("!nvvmir.version", _) => self.metadata.nvvm_ir_versions.push(position),
            _ => {}
        }
        self.skip_metadata()
    }

    /// `!12`, `!{…}`, `!"text"` or `!DIKind(…)`.
    #[inline]
    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        match self.token.kind {
            Kind::Meta if self.bytes(self.token)[1].is_ascii_digit() => _ = self.advance(),
            Kind::Meta | Kind::Punct(b'!') => {
                self.advance();
                if self.token.kind == Kind::String { _ = self.advance() } else { self.skip_group()? }
            }
            _ => return Err(self.expected("metadata")),
        }
        Ok(())
    }

    /// The `, !name !12` after an instruction.
    #[inline]
    pub(super) fn attachments(&mut self, current: &mut Current, value: Option<Value>) -> Result<()> {
        while self.eat(b',') {
            let name = self.expect_kind(Kind::Meta, "metadata, such as `!dbg`")?;
            let node = self.token;
            match (self.text(name), value) {
                ("!dbg", _) => self.context.locations[current.loc].line = self.line_number(node),
                ("!llvm.loop", _) => self.metadata.loops.push((current.symbol, current.body.block, node.start)),
                ("!fpmath", Some(value)) if self.context.target().vendor == Vendor::Amd => {
                    self.metadata.accuracies.push((current.symbol, value, node.start));
                }
                ("!tbaa", Some(access)) => {
                    let tag = self.source.bytes.get(node.start + 1..node.end).and_then(decimal);
                    self.metadata.typed_accesses.extend(tag.map(|tag| (current.symbol, access, tag)));
                }
                ("!callalign", Some(call)) => self.metadata.call_aligns.push((current.symbol, call, node.start)),
                ("!invariant.load", Some(load)) if matches!(current.body.function.op(load), Op::Load(_)) => {
                    current.body.function[load].flags |= Flags::INVARIANT;
                }
                _ => {}
            }
            self.skip_metadata()?;
        }
        Ok(())
    }

    /// The place in the line table of a `!dbg` node. Those that have a number share theirs.
    #[inline]
    fn line_number(&mut self, node: Token) -> u32 {
        let Metadata { lines, line_numbers, .. } = &mut self.metadata;
        let mut add = || {
            lines.push(node.start);
            lines.len() as u32
        };
        match self.source.bytes.get(node.start + 1..node.end).and_then(decimal) {
            Some(number) => *line_numbers.entry(number).or_insert_with(add),
            None => add(),
        }
    }

    pub(super) fn apply_metadata(&mut self) -> Result<()> {
        for (symbol, call, list) in std::mem::take(&mut self.metadata.call_aligns) {
            let values = self.numbers(list)?;
            if let Some(function) = &mut self.bodies[symbol] {
                lower::align_call(&mut self.context, function, call, &values);
            }
        }
        for list in std::mem::take(&mut self.metadata.annotations) {
            self.inner_nodes(list)?.iter().try_for_each(|annotation| self.annotation(annotation))?;
        }
        for list in std::mem::take(&mut self.metadata.module_flags) {
            for flag in self.inner_nodes(list)? {
                if let [_, Operand::Text(key), Operand::Number(value)] = &flag[..] {
                    lower::module_flag(&mut self.context, key, *value);
                }
            }
        }
        for list in std::mem::take(&mut self.metadata.nvvm_ir_versions) {
            for version in self.inner_nodes(list)? {
                if let [Operand::Number(major), Operand::Number(minor), ..] = version[..] {
                    self.context.nvvm_ir_versions.push([major, minor]);
                }
            }
        }
        if self.context.target().vendor == Vendor::Amd {
            self.apply_amd_metadata()?;
        }
        self.apply_loop_hints()?;
        self.apply_data_kinds();
        let positions = std::mem::take(&mut self.metadata.lines);
        self.context.lines.resize(1 + positions.len(), DebugLine::default());
        for (entry, position) in (1..).zip(positions) {
            let (line, call) = self.debug_line(position)?;
            self.context.lines[entry] = DebugLine { inlined_at: self.add_calls(call)?, ..line };
        }
        Ok(())
    }

    fn apply_amd_metadata(&mut self) -> Result<()> {
        for (symbol, kind, list) in std::mem::take(&mut self.metadata.descriptions) {
            let text = |operand| if let Operand::Text(text) = operand { Some(text.into_owned()) } else { None };
            let texts = self.operands(list)?.into_iter().filter_map(text).collect();
            let numbers = self.numbers(list)?;
            let kind = &self.text(kind)[1..];
            lower::amd::describe_kernel(&mut self.context, symbol, kind, &numbers, texts);
        }
        for (symbol, value, list) in std::mem::take(&mut self.metadata.accuracies) {
            if let (&[ulps], Some(function)) = (&self.numbers(list)?[..], &mut self.bodies[symbol]) {
                lower::amd::allow_error(function, value, ulps);
            }
        }
        if let Some(list) = self.metadata.opencl_versions
            && let Some(&[Operand::Number(major), Operand::Number(minor)]) =
                self.inner_nodes(list)?.first().map(Vec::as_slice)
        {
            self.context.opencl_version = Some([major, minor]);
        }
        Ok(())
    }

    fn annotation(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let [Operand::Symbol(symbol), pairs @ ..] = operands else { return Ok(()) };
        for pair in pairs.chunks_exact(2) {
            let values = match pair[1] {
                Operand::Node(list) => self.numbers(list)?,
                Operand::Number(number) => vec![number],
                _ => Vec::new(),
            };
            if let Operand::Text(key) = &pair[0] {
                lower::annotate(&mut self.context, *symbol, key, &values);
            }
        }
        Ok(())
    }

    /// A tag that is undefined or malformed promises nothing.
    fn apply_data_kinds(&mut self) {
        let mut kinds = FxHashMap::default();
        for (symbol, access, tag) in std::mem::take(&mut self.metadata.typed_accesses) {
            let kind = *kinds.entry(tag).or_insert_with(|| self.data_kind(tag).unwrap_or_default());
            self.bodies[symbol].iter_mut().for_each(|function| lower::set_data_kind(function, access, kind));
        }
    }

    fn data_kind(&mut self, tag: u64) -> Option<DataKind> {
        let tag = self.operands(*self.metadata.definitions.get(&tag)?).ok()?;
        let [Operand::Node(_), Operand::Node(accessed), ..] = tag[..] else { return None };
        Some(lower::data_kind(accessed, |node| match &self.operands(node).ok()?[..] {
            [Operand::Text(name), Operand::Node(parent), ..] => Some((name.clone(), *parent)),
            _ => None,
        }))
    }

    fn apply_loop_hints(&mut self) -> Result<()> {
        for loops in std::mem::take(&mut self.metadata.loops).chunk_by(|a, b| a.0 == b.0) {
            let mut hints = Vec::new();
            for &(_, latch, position) in loops {
                let properties = self.inner_nodes(position)?;
                let asked = properties.iter().filter_map(|property| match &property[..] {
                    [Operand::Text(key)] => lower::loop_hint(key, None),
                    [Operand::Text(key), Operand::Number(value)] => lower::loop_hint(key, Some(*value)),
                    _ => None,
                });
                hints.extend(asked.map(|hint| (latch, hint)));
            }
            if let Some(function) = &mut self.bodies[loops[0].0] {
                Body::place_loop_hints(function, &hints);
            }
        }
        Ok(())
    }

    /// A `DILocation`, and its `inlinedAt`.
    fn debug_line(&mut self, position: usize) -> Result<(DebugLine, Option<usize>)> {
        let mut line = DebugLine::default();
        let mut scope = None;
        let mut call = None;
        self.fields(position, |name, operand| match (name, operand) {
            ("line", Operand::Number(number)) => line.line = number as u32,
            ("column", Operand::Number(number)) => line.column = number as u32,
            ("scope", Operand::Node(node)) => scope = Some(node),
            ("inlinedAt", Operand::Node(node)) => call = Some(node),
            _ => {}
        })?;
        let Scope { file, function } = scope.map(|scope| self.debug_scope(scope)).transpose()?.unwrap_or_default();
        Ok((file.map_or(DebugLine::default(), |file| DebugLine { file, function, ..line }), call))
    }

    /// Adds a chain of `inlinedAt` to the line table, and gives the entry of its first.
    fn add_calls(&mut self, mut next: Option<usize>) -> Result<u32> {
        let mut chain = Vec::new();
        while let Some(position) = next.filter(|position| !self.metadata.calls.contains_key(position)) {
            // This ends a chain that comes back to itself.
            self.metadata.calls.insert(position, 0);
            let line;
            (line, next) = self.debug_line(position)?;
            chain.push((position, line));
        }
        let mut inlined_at = next.map_or(0, |known| self.metadata.calls[&known]);
        for (position, line) in chain.into_iter().rev() {
            inlined_at = lower::debug_line(&mut self.context, DebugLine { inlined_at, ..line });
            self.metadata.calls.insert(position, inlined_at);
        }
        Ok(inlined_at)
    }

    /// A function or a block within one, or else the `DIFile` of one.
    fn debug_scope(&mut self, node: usize) -> Result<Scope> {
        if let Some(&known) = self.metadata.scopes.get(&node) {
            return Ok(known);
        }
        self.metadata.scopes.insert(node, Scope::default());
        let mut path = None;
        let mut directory = Cow::default();
        let mut name = None;
        let mut file = None;
        let mut outer = None;
        self.fields(node, |field, operand| match (field, operand) {
            ("filename", Operand::Text(text)) => path = Some(text),
            ("directory", Operand::Text(text)) => directory = text,
            ("name", Operand::Text(text)) => _ = name.get_or_insert(text),
            ("linkageName", Operand::Text(text)) => name = Some(text),
            ("file", Operand::Node(node)) => file = Some(node),
            ("scope", Operand::Node(node)) => outer = Some(node),
            _ => {}
        })?;
        let outer = outer.filter(|_| name.is_none() || file.is_none());
        let mut found = outer.map(|it| self.nested(|reader| reader.debug_scope(it))).transpose()?.unwrap_or_default();
        if let Some(path) = path {
            found.file = Some(lower::debug_file(&mut self.context, &directory, &path));
        } else if let Some(file) = file {
            found.file = self.nested(|reader| reader.debug_scope(file))?.file;
        }
        if let Some(name) = name {
            found.function = lower::debug_function(&mut self.context, &name);
        }
        self.metadata.scopes.insert(node, found);
        Ok(found)
    }

    /// Runs `read` at the node's own text, going there if `position` holds only its number.
    fn at_node<T>(&mut self, position: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let position = self.detour(position, Self::node_position)?;
        self.detour(position, read)
    }

    fn node_position(&mut self) -> Result<usize> {
        let token = self.token;
        let Some(number) = self.bytes(token).strip_prefix(b"!").and_then(decimal) else { return Ok(token.start) };
        let undefined = || Diagnostic::at(self.span(token), format!("undefined metadata {}", self.shown(token)));
        self.metadata.definitions.get(&number).copied().ok_or_else(undefined)
    }

    /// Those of a tuple. Any other node has none.
    fn operands(&mut self, position: usize) -> Result<Vec<Operand<'a>>> {
        self.at_node(position, |reader| {
            let mut operands = Vec::new();
            if reader.eat(b'!') && reader.eat(b'{') {
                reader.list(b'}', |reader| reader.operand().map(|operand| operands.push(operand)))?;
            }
            Ok(operands)
        })
    }

    /// The numbers in a tuple.
    fn numbers(&mut self, position: usize) -> Result<Vec<u64>> {
        let number = |operand| if let Operand::Number(number) = operand { Some(number) } else { None };
        Ok(self.operands(position)?.into_iter().filter_map(number).collect())
    }

    /// The operands of each node in a tuple.
    fn inner_nodes(&mut self, position: usize) -> Result<Vec<Vec<Operand<'a>>>> {
        let nodes = self.operands(position)?.into_iter();
        nodes
            .filter_map(|operand| if let Operand::Node(node) = operand { Some(self.operands(node)) } else { None })
            .collect()
    }

    /// Visits the fields of a node such as `!DILocation(line: 3)`.
    fn fields(&mut self, position: usize, mut visit: impl FnMut(&'a str, Operand<'a>)) -> Result<()> {
        self.at_node(position, |reader| {
            if reader.advance().kind != Kind::Meta || !reader.eat(b'(') {
                return Ok(());
            }
            reader.list(b')', |reader| {
                let name = reader.expect_kind(Kind::Label, "the name of a field")?;
                visit(reader.text(name), reader.operand()?);
                while reader.eat(b'|') {
                    reader.advance();
                }
                Ok(())
            })
        })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        self.eat_word("distinct");
        if self.token.kind == Kind::String || self.at(b'!') && self.peek_next().kind == Kind::String {
            self.eat(b'!');
            return self.string().map(Operand::Text);
        }
        if self.token.kind == Kind::Meta || self.at(b'!') {
            let position = self.node_position()?;
            return self.skip_metadata().map(|()| Operand::Node(position));
        }
        if !self.at_type() {
            let token = self.advance();
            return Ok(decimal(self.bytes(token)).map_or(Operand::Other, Operand::Number));
        }
        let constant = self.typed_constant()?;
        Ok(match constant.kind {
            ConstantKind::Bits(number) => Operand::Number(number),
            _ => constant.symbol().map_or(Operand::Other, Operand::Symbol),
        })
    }
}
