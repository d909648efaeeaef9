//! The stack of texts being read: files, macro expansions and repetitions.

use warpsmith_base::{Diagnostic, Result, Source, SourceId, Sources, Span};

use super::{Assembler, Include};
use crate::syntax::{Cursor, Origin};
use crate::text::lossy;

const DEEPEST: usize = 1000;
/// The most text that macros and repetitions may make, in all.
pub const MOST_EXPANDED: u64 = 1 << 28;
/// What an `.include` counts for towards that.
const INCLUDE_COST: u64 = 4096;

/// What is to be read next.
pub enum Flow {
    Next,
    /// The end of this text.
    End,
    /// `.end`: the end of all.
    Stop,
    /// `.exitm`.
    Exit,
    Expand(Expansion),
    Include {
        name: String,
        span: Span,
    },
    /// `.incbin`: at most `count` bytes after the first `skip`.
    Embed {
        name: String,
        span: Span,
        skip: usize,
        count: usize,
    },
}

pub struct Expansion {
    pub text: Vec<u8>,
    pub origin: Origin,
    pub times: u64,
    pub is_macro: bool,
    pub span: Span,
}

struct Frame {
    /// Nothing for a whole file.
    expansion: Option<Expansion>,
    /// The file, or the one that the expansion was called from.
    file: SourceId,
    position: usize,
    /// How many conditions were open when it started.
    conditions: usize,
}

pub fn too_much_text(span: Span) -> Diagnostic {
    Diagnostic::at(
        span,
        format!("macros and repetitions make more than the limit of {} MiB of text", MOST_EXPANDED >> 20),
    )
}

/// The file that was added last.
pub fn newest(sources: &Sources) -> Result<Source<'_>> {
    sources.iter().next_back().ok_or_else(|| Diagnostic::new("there is no source to assemble"))
}

pub fn run(assembler: &mut Assembler, file: SourceId, sources: &mut Sources, include: Include) -> Result<()> {
    let mut stack = vec![Frame { expansion: None, file, position: 0, conditions: 0 }];
    let mut expanded = 0_u64;
    while let Some(frame) = stack.last_mut() {
        let flow = frame.read(assembler, sources.get(frame.file))?;
        let mut file = frame.file;
        let mut fetch = |name: &str, span: Span| {
            let includer = sources.get(file).name.to_owned();
            include(sources, name, &includer).map_err(|error| error.or_at(span))
        };
        let (expansion, span, size) = match flow {
            Flow::Stop => break,
            Flow::Next | Flow::End | Flow::Exit => {
                leave(&mut stack, assembler, matches!(flow, Flow::Exit));
                continue;
            }
            Flow::Embed { name, span, skip, count } => {
                fetch(&name, span)?;
                let bytes = newest(sources)?.bytes.get(skip..).unwrap_or_default();
                assembler.sections.emit(&bytes[..count.min(bytes.len())]).map_err(|error| error.or_at(span))?;
                continue;
            }
            Flow::Include { name, span } => {
                fetch(&name, span)?;
                file = newest(sources)?.id;
                (None, span, INCLUDE_COST)
            }
            Flow::Expand(expansion) => {
                // A call costs something even if it makes no text.
                let span = expansion.span;
                let size = (expansion.text.len() as u64 + 8).saturating_mul(expansion.times);
                (Some(expansion), span, size)
            }
        };
        expanded = expanded.saturating_add(size);
        if expanded > MOST_EXPANDED {
            return Err(too_much_text(span));
        } else if stack.len() > DEEPEST {
            return Err(Diagnostic::at(span, format!("macros and included files can be nested only {DEEPEST} deep")));
        }
        stack.push(Frame { expansion, file, position: 0, conditions: assembler.conditions.len() });
    }
    Ok(())
}

/// Ends the innermost text or, for `.exitm`, the innermost macro.
fn leave(stack: &mut Vec<Frame>, assembler: &mut Assembler, exits: bool) {
    let is_macro = |frame: &Frame| frame.expansion.as_ref().is_some_and(|expansion| expansion.is_macro);
    if exits {
        let frame = stack.iter().rposition(is_macro).unwrap_or(stack.len() - 1);
        assembler.conditions.truncate(stack[frame].conditions);
        stack.truncate(frame);
    } else if let Some(Frame { expansion: Some(Expansion { times: times @ 2.., .. }), position, .. }) = stack.last_mut()
    {
        (*times, *position) = (*times - 1, 0);
    } else {
        stack.pop();
    }
}

impl Frame {
    fn read(&mut self, assembler: &mut Assembler, file: Source) -> Result<Flow> {
        let mut cursor = match &self.expansion {
            Some(expansion) => Cursor::new(&expansion.text, expansion.origin),
            None => Cursor::of_file(file),
        };
        cursor.position = self.position;
        let flow = assembler.statements(&mut cursor);
        self.position = cursor.position;
        match (flow, cursor.origin) {
            (Ok(Flow::Exit), _) if self.expansion.is_none() => {
                Err(Diagnostic::at(cursor.span_from(cursor.position - 1), "`.exitm` stands outside a macro"))
            }
            (Err(error), Origin::Call(_)) => {
                Err(error.with_help(format!("the line, expanded, is `{}`", cursor.line())))
            }
            (flow, _) => flow,
        }
    }
}

impl Assembler {
    /// Handles a directive that changes what is read next, if `name` is one.
    pub(super) fn input_directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<Option<Flow>> {
        Ok(Some(match name {
            ".end" => Flow::Stop,
            ".exitm" => Flow::Exit,
            ".include" => Flow::Include { name: lossy(&cursor.string()?).into_owned(), span },
            ".incbin" => {
                let name = lossy(&cursor.string()?).into_owned();
                let skip = self.optional(cursor, 0..=i64::MAX, "the number of bytes to skip")?.unwrap_or(0) as usize;
                let count = self.optional(cursor, 0..=i64::MAX, "the number of bytes")?.unwrap_or(i64::MAX) as usize;
                Flow::Embed { name, span, skip, count }
            }
            ".macro" => self.define_macro(span, cursor).map(|()| Flow::Next)?,
            ".altmacro" | ".noaltmacro" => {
                self.evaluates_percent = name == ".altmacro";
                Flow::Next
            }
            ".purgem" => {
                let name = cursor.word();
                self.macros
                    .remove(name)
                    .ok_or_else(|| Diagnostic::new(format!("there is no macro `{}`", lossy(name))))?;
                Flow::Next
            }
            ".rept" | ".rep" => self.repeat(span, cursor)?,
            ".irp" | ".irpc" => self.iterate(name == ".irpc", span, cursor)?,
            ".endm" | ".endmacro" | ".endr" => return Err(Diagnostic::new(format!("`{name}` has nothing to end"))),
            _ => return Ok(None),
        }))
    }
}
