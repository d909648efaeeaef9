//! The reader of LLVM's text format, from version 7 on. It goes from bytes to IR in one pass.
//!
//! Three things may be used before they are defined. Symbols and local values get a placeholder; named types are
//! looked up where they stand; attribute groups and metadata are applied at the end, and only then parsed if needed.

mod attributes;
mod call;
mod constants;
mod cursor;
mod function;
mod instruction;
mod lexer;
mod literals;
mod metadata;
mod symbols;
mod types;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Source};
use warpsmith_ir::{Context, Function, Module, SecondaryMap, SymbolId, Target};

use self::lexer::{Kind, Token};
use crate::lower::{self, FunctionAttributes, TailCalls};

/// Reads a module. The caller verifies it.
pub fn read_text(source: Source<'_>, target: &'static Target) -> Result<Module> {
    let source = source.text();
    let mut reader = Reader {
        source,
        utf8: str::from_utf8(source.bytes).ok(),
        token: lexer::token_at(source.bytes, 0),
        previous_end: 0,
        depth: 0,
        context: Context::new(target),
        bodies: SecondaryMap::new(),
        types: Default::default(),
        symbols: Default::default(),
        groups: FxHashMap::default(),
        attribute_uses: Vec::new(),
        tail_calls: TailCalls::default(),
        annotations: lower::Annotations::default(),
        metadata: Default::default(),
        locals: Default::default(),
    };
    while reader.token.kind != Kind::End {
        let first = reader.token;
        reader.top_level().map_err(|error| error.or_at(reader.span(first)))?;
    }
    reader.apply_attribute_groups()?;
    reader.apply_metadata()?;
    reader.check_symbols()?;
    reader.annotations.apply(&mut reader.context);
    let mut module = Module { context: reader.context, bodies: reader.bodies };
    reader.tail_calls.apply(&mut module)?;
    lower::lower_buffer_pointers(&mut module)?;
    lower::refuse_quad_arithmetic(&module)?;
    lower::adopt_cuda_builtins(&mut module);
    Ok(module)
}

/// The triple that a module states before its first function.
pub fn text_triple(text: &[u8]) -> Option<&str> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let mut header = lines.take_while(|line| !line.starts_with(b"define"));
    let value = header.find_map(|line| line.strip_prefix(b"target")?.trim_ascii_start().strip_prefix(b"triple"))?;
    str::from_utf8(value.split(|&byte| byte == b'"').nth(1)?).ok()
}

struct Reader<'a> {
    source: Source<'a>,
    /// The whole file, if it is UTF-8, so that keywords need not be checked one by one.
    utf8: Option<&'a str>,
    token: Token,
    previous_end: usize,
    depth: u32,

    context: Context,
    bodies: SecondaryMap<SymbolId, Option<Function>>,
    types: types::NamedTypes<'a>,
    symbols: symbols::Symbols<'a>,
    groups: FxHashMap<u64, FunctionAttributes>,
    attribute_uses: Vec<attributes::AttributeUse>,
    tail_calls: TailCalls,
    annotations: lower::Annotations,
    metadata: metadata::Metadata,
    locals: function::Locals<'a>,
}

impl Reader<'_> {
    fn top_level(&mut self) -> Result<()> {
        match (self.token.kind, self.word()) {
            (_, "define" | "declare") => self.function(),
            (_, "attributes") => self.attribute_group(),
            (_, "target") => self.target(),
            (_, "module") => {
                self.advance();
                self.expect_word("asm")?;
                let line = self.string()?;
                self.context.module_asm.extend([&line, "\n"]);
                Ok(())
            }
            (Kind::Global, _) => self.global(),
            (Kind::Local, _) => self.type_definition(),
            (Kind::Meta, _) => self.metadata_definition(),
            (_, "source_filename" | "deplibs" | "uselistorder" | "uselistorder_bb")
            | (Kind::Comdat | Kind::Punct(b'^'), _) => self.skip_line(),
            _ => Err(self.expected("a definition, such as `define` or `@name =`")),
        }
    }

    fn target(&mut self) -> Result<()> {
        self.advance();
        let is_triple = self.eat_word("triple");
        if !is_triple {
            self.expect_word("datalayout")?;
        }
        self.expect(b'=')?;
        let span = self.span(self.token);
        let value = self.string()?;
        let applied = if is_triple { lower::apply_triple(&mut self.context, &value) } else { self.data_layout(&value) };
        applied.map_err(|error| error.or_at(span))
    }

    /// Text names the address space of each `alloca`, so the layout's is of no use here.
    fn data_layout(&mut self, layout: &str) -> Result<()> {
        let types = &mut self.context.types;
        let assumed = lower::data_layout(types);
        lower::apply_data_layout(types, layout)?;
        if !types.is_empty() && lower::data_layout(types) != assumed {
            return Err(Diagnostic::new("this data layout must come before all arrays and structs"));
        }
        Ok(())
    }

    fn names_intrinsic(&self, token: Token) -> bool {
        str::from_utf8(&self.name(token)).is_ok_and(|name| lower::is_intrinsic(self.context.target(), name))
    }

    /// For what has no bearing on the code.
    fn skip_line(&mut self) -> Result<()> {
        self.advance();
        while !self.token.starts_line {
            if self.token.kind == Kind::Unclosed {
                return Err(self.expected("a string"));
            }
            self.advance();
        }
        Ok(())
    }
}
