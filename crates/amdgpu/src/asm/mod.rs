//! The assembler: one pass over the source, and then the values that had to wait for a later label.
//!
//! Only where such a value needs more room is there another pass.

mod conditions;
mod data;
mod dwarf;
mod finish;
mod growth;
mod input;
mod kernel;
mod macros;
mod sections;
mod symbols;

pub use dwarf::{SourceLine, line_table};
use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Sources, Span, nearest};

use crate::isa::{Hole, Isa, Parser};
use crate::object::CodeObject;
use crate::syntax::{Cursor, Definition, Scope, SymbolId, Term};
use crate::target::TargetId;
use crate::text::lossy;

use finish::{Fixup, Use};
use growth::{Growth, MOST_PASSES};
use input::Flow;

const MOST_MESSAGES: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Without one, the source's `.amdgcn_target` decides.
    pub target: Option<TargetId>,
    pub wave64: bool,
    /// The code object version, unless the source has `.amdhsa_code_object_version`.
    pub version: u8,
}

/// Given a name from `.include` or `.incbin`, and the name of the file that says so, adds that file to the sources.
pub type Include<'a> = &'a mut dyn FnMut(&mut Sources, &str, &str) -> Result<()>;

/// What a source says without failing.
#[derive(Clone, Debug)]
pub enum Message {
    Warning(Diagnostic),
    /// The text of a `.print`.
    Print(Vec<u8>),
}

/// Assembles the last of `sources`. `messages` is filled whether or not that succeeds.
pub fn assemble(
    sources: &mut Sources,
    options: Options,
    include: Include,
    messages: &mut Vec<Message>,
) -> Result<CodeObject<'static>> {
    let target = options.target.map_or_else(|| kernel::declared_target(sources), Ok)?;
    let file = input::newest(sources)?.id;
    let mut growth = Growth::default();
    let mut last_grown = Span::default();
    for _ in 0..MOST_PASSES {
        let mut assembler = Assembler::new(target, options, growth);
        let grown = input::run(&mut assembler, file, sources, include).and_then(|()| assembler.grow());
        *messages = std::mem::take(&mut assembler.messages);
        let Some(span) = grown? else { return assembler.finish(messages) };
        last_grown = span;
        growth = assembler.growth;
    }
    Err(Diagnostic::at(last_grown, format!("this still needs more room after the limit of {MOST_PASSES} passes")))
}

struct Assembler {
    isa: Isa,
    version: u8,
    scope: Scope,
    sections: sections::Sections,
    fixups: Vec<Fixup>,
    conditions: Vec<conditions::Condition>,
    macros: FxHashMap<Box<[u8]>, macros::Macro>,
    /// How many macros have been called: the value of `\@`.
    calls: u64,
    /// After `.altmacro`, the argument `%x` stands for the value of `x`.
    evaluates_percent: bool,
    kernels: kernel::Kernels,
    address_significant: Option<Vec<SymbolId>>,
    dwarf: dwarf::Dwarf,
    growth: Growth,
    messages: Vec<Message>,
}

impl Assembler {
    fn new(target: TargetId, options: Options, growth: Growth) -> Assembler {
        let mut assembler = Assembler {
            isa: Isa::new(target.processor.set(), options.wave64),
            version: options.version,
            scope: Scope::new(target),
            sections: sections::Sections::new(),
            fixups: Vec::new(),
            conditions: Vec::new(),
            macros: FxHashMap::default(),
            calls: 0,
            evaluates_percent: false,
            kernels: kernel::Kernels::default(),
            address_significant: None,
            dwarf: dwarf::Dwarf::default(),
            growth,
            messages: Vec::new(),
        };
        assembler.name_section(Span::default());
        assembler
    }

    /// Reads statements until the text ends, or other text has to be read first.
    fn statements(&mut self, cursor: &mut Cursor) -> Result<Flow> {
        while cursor.position < cursor.text.len() {
            let flow = self.statement(cursor)?;
            if !cursor.at_end() {
                return Err(cursor.expected("the end of the line"));
            }
            cursor.next_line();
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::End)
    }

    /// Reads a line's labels, and what follows them.
    #[inline]
    fn statement(&mut self, cursor: &mut Cursor) -> Result<Flow> {
        if self.is_skipping() {
            return self.skipped(cursor).map(|()| Flow::Next);
        }
        while !cursor.at_end() {
            self.scope.here = self.sections.here();
            let start = cursor.position;
            let first = cursor.peek();
            if first == b'#' {
                cursor.position += memchr::memchr(b'\n', cursor.rest()).unwrap_or(cursor.rest().len());
            } else if first.is_ascii_digit() {
                self.numbered_label(cursor)?;
            } else {
                let name = cursor.name().map_err(|_| cursor.expected("an instruction, a directive or a label"))?;
                let span = cursor.span(start, cursor.position);
                if !cursor.eat(b':') {
                    return self.command(&name, span, cursor);
                }
                self.scope.define(&name, Definition::Label(self.scope.here), span)?;
            }
        }
        Ok(Flow::Next)
    }

    fn numbered_label(&mut self, cursor: &mut Cursor) -> Result<()> {
        let word = cursor.word_bytes();
        let span = cursor.span_of_last(word);
        let number = lossy(word).parse().ok().filter(|_| cursor.eat(b':'));
        let number = number.ok_or_else(|| Diagnostic::at(span, "expected an instruction, a directive or a label"))?;
        self.scope.define_numbered(number, span);
        Ok(())
    }

    #[inline]
    fn command(&mut self, name: &[u8], span: Span, cursor: &mut Cursor) -> Result<Flow> {
        if cursor.eat(b'=') {
            self.assign(name, span, cursor)?;
        } else if !self.macros.is_empty() && self.macros.contains_key(name) {
            return self.call(name, span, cursor);
        } else if name[0] == b'.' {
            return self.directive(&lossy(name).to_ascii_lowercase(), span, cursor).map_err(|error| error.or_at(span));
        } else {
            self.instruction(name, span, cursor)?;
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn instruction(&mut self, name: &[u8], span: Span, cursor: &mut Cursor) -> Result<()> {
        let start = cursor.position;
        let encoded = Parser::new(self.isa, cursor, &mut self.scope).assemble(name, span)?;
        self.dwarf.lines.mark(self.scope.here);
        self.sections.emit(&encoded.padded()[..encoded.bytes]).map_err(|error| error.or_at(span))?;
        let Some((node, hole)) = encoded.hole else { return Ok(()) };
        let (distance, usage) = match hole {
            Hole::Literal => (encoded.bytes as i64 - 4, Use::Literal),
            Hole::Branch => (0, Use::Branch),
        };
        let term = Term::Node(node);
        let span = cursor.span_from(start);
        self.fixups.push(Fixup { place: self.scope.here.moved(distance), usage, term, span });
        if hole == Hole::Branch && self.isa.has_branch_fault(encoded.bits as u32) {
            self.pad_branch(term, span).map_err(|error| error.or_at(span))?;
        }
        Ok(())
    }

    fn directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<Flow> {
        let is_done = self.condition(name, span, cursor)?
            || self.kernel_directive(name, span, cursor)?
            || self.data_directive(name, cursor)?
            || self.symbol_directive(name, span, cursor)?
            || self.section_directive(name, span, cursor)?
            || self.dwarf_directive(name, span, cursor)?;
        if is_done {
            return Ok(Flow::Next);
        }
        match name {
            ".error" | ".err" if cursor.at_end() => Err(Diagnostic::new(format!("`{name}` was reached"))),
            ".error" => Err(Diagnostic::new(lossy(&cursor.string()?))),
            ".warning" | ".print" => self.say(name, span, cursor).map(|()| Flow::Next),
            _ => self.input_directive(name, span, cursor)?.ok_or_else(|| unknown_directive(name)),
        }
    }

    fn say(&mut self, directive: &str, span: Span, cursor: &mut Cursor) -> Result<()> {
        let message = match directive {
            ".print" => Message::Print(cursor.string()?),
            _ if cursor.at_end() => Message::Warning(Diagnostic::at(span, "`.warning` was reached")),
            _ => Message::Warning(Diagnostic::at(span, lossy(&cursor.string()?))),
        };
        if self.messages.len() >= MOST_MESSAGES {
            return Err(Diagnostic::new(format!("a source can warn and print only {MOST_MESSAGES} times")));
        }
        self.messages.push(message);
        Ok(())
    }
}

fn unknown_directive(name: &str) -> Diagnostic {
    let usual = ".amdgcn_target .amdgpu_metadata .amdhsa_kernel .ascii .asciz .balign .byte .else .elseif .endif \
                 .endm .endr .fill .float .globl .hidden .ifdef .include .long .macro .p2align .protected .quad \
                 .rept .rodata .section .set .short .size .text .type .weak .zero";
    Diagnostic::new(format!("unknown directive `{name}`")).with_suggestion(nearest(name, usual.split(' ')))
}
