//! The directives that are particular to AMDGPU: the target, kernel descriptors and metadata.

use warpsmith_base::{Diagnostic, Result, Sources, Span};

use super::Assembler;
use super::finish::{Fixup, Use};
use crate::descriptor::{self, Directives, ENTRY};
use crate::isa::Generation;
use crate::metadata;
use crate::object::{Binding, RelocationKind, Section, SectionKind, SymbolKind, Visibility, flag};
use crate::syntax::{Cursor, Definition, SectionOffset, SymbolId, Term};
use crate::target::TargetId;
use crate::text::lossy;

#[derive(Default)]
pub struct Kernels {
    open: Option<Block>,
    /// Their values may depend on symbols that are set later, so they are encoded last.
    closed: Vec<Block>,
}

/// From `.amdhsa_kernel` to `.end_amdhsa_kernel`.
struct Block {
    kernel: SymbolId,
    span: Span,
    place: SectionOffset,
    values: Vec<Given>,
}

/// One `.amdhsa_` directive.
struct Given {
    name: &'static str,
    term: Term,
    span: Span,
}

impl Block {
    fn given(&self, name: &str) -> Option<&Given> {
        self.values.iter().find(|given| given.name == name)
    }
}

/// The target that the last of `sources` names.
pub fn declared_target(sources: &Sources) -> Result<TargetId> {
    if let Some(mut cursor) = sources.iter().next_back().map(Cursor::of_file) {
        while cursor.position < cursor.text.len() {
            if cursor.word() == b".amdgcn_target" {
                return target(&mut cursor);
            }
            cursor.next_line();
        }
    }
    Err(Diagnostic::new("the source has no `.amdgcn_target`").with_help("name the processor, as in `--arch gfx942`"))
}

fn target(cursor: &mut Cursor) -> Result<TargetId> {
    let start = cursor.position;
    lossy(&cursor.string()?).parse().map_err(|error: Diagnostic| error.or_at(cursor.span_from(start)))
}

impl Assembler {
    /// Handles one of these directives, if `name` is one.
    pub(super) fn kernel_directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".amdgcn_target" => self.retarget(target(cursor)?)?,
            ".amdhsa_code_object_version" => self.version = self.scope.bounded(cursor, 3..=6, "the version")? as u8,
            ".amdgpu_metadata" => self.metadata(span, cursor)?,
            ".amdhsa_kernel" => {
                self.check_closed()?;
                self.kernels.open =
                    Some(Block { kernel: self.symbol(cursor)?, span, place: self.scope.here, values: Vec::new() });
            }
            ".end_amdhsa_kernel" => self.close_block()?,
            _ => match name.strip_prefix(".amdhsa_") {
                Some(field) => self.field(field, span, cursor)?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn retarget(&mut self, declared: TargetId) -> Result<()> {
        let chosen = self.scope.target;
        if !chosen.admits(declared) {
            return Err(Diagnostic::new(format!(
                "the source is for {declared}, but it is being assembled for {chosen}"
            )));
        }
        self.scope.target = declared;
        Ok(())
    }

    fn check_closed(&self) -> Result<()> {
        self.kernels
            .open
            .as_ref()
            .map_or(Ok(()), |open| Err(Diagnostic::at(open.span, "this has no `.end_amdhsa_kernel`")))
    }

    fn field(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<()> {
        let name = descriptor::directive(name, self.scope.target.processor)?;
        let outside = || Diagnostic::new(format!("`.amdhsa_{name}` stands outside `.amdhsa_kernel`"));
        let block = self.kernels.open.as_mut().ok_or_else(outside)?;
        if let Some(earlier) = block.given(name) {
            return Err(
                Diagnostic::new(format!("`.amdhsa_{name}` is repeated")).with_related(earlier.span, "the earlier one")
            );
        }
        block.values.push(Given { name, term: self.scope.expression(cursor)?, span });
        Ok(())
    }

    /// Makes room for the descriptor, and gives it a symbol that is as visible as the kernel's is here.
    fn close_block(&mut self) -> Result<()> {
        let mut block = self.kernels.open.take().ok_or_else(|| Diagnostic::new("this follows no `.amdhsa_kernel`"))?;
        let span = block.span;
        if self.isa.generation() >= Generation::Gfx10 && block.given("wavefront_size32").is_none() {
            block.values.push(Given {
                name: "wavefront_size32",
                term: Term::Constant((!self.isa.wave64).into()),
                span,
            });
        }
        block.place = self.sections.here();
        let kernel = &mut self.scope[block.kernel];
        let binding = kernel.binding.or((kernel.definition == Definition::Undefined).then_some(Binding::Global));
        let name = [&*kernel.name, b".kd"].concat();
        let visibility = kernel.visibility;
        // The distance to the kernel has to be known when linking, so no other object may replace the kernel.
        if visibility == Visibility::Default {
            kernel.visibility = Visibility::Protected;
        }
        let symbol = self.scope.define(&name, Definition::Label(block.place), span)?;
        let symbol = &mut self.scope[symbol];
        (symbol.binding, symbol.visibility, symbol.kind) = (binding, visibility, SymbolKind::OBJECT);
        symbol.size = Some((Term::Constant(descriptor::SIZE as i64), span));
        let term = self.scope.reference(block.kernel, RelocationKind::Rel64, ENTRY.start as i64);
        let place = block.place.moved(ENTRY.start as i64);
        self.fixups.push(Fixup { place, usage: Use::Data(ENTRY.len()), term, span });
        self.kernels.closed.push(block);
        self.sections.emit(&[0; descriptor::SIZE])
    }

    pub(super) fn encode_descriptors(&mut self) -> Result<()> {
        self.check_closed()?;
        for block in std::mem::take(&mut self.kernels.closed) {
            let mut values = Vec::new();
            for &Given { name, term, span } in &block.values {
                values.push((name, self.scope.absolute(term).map_err(|error| error.or_at(span))?));
            }
            let bytes = Directives::new(self.scope.target, values).encode().map_err(|fault| {
                Diagnostic::at(block.given(fault.directive).map_or(block.span, |given| given.span), fault.message)
            })?;
            self.patch(block.place, &bytes).map_err(|error| error.or_at(block.span))?;
        }
        Ok(())
    }

    fn metadata(&mut self, span: Span, cursor: &mut Cursor) -> Result<()> {
        let mut lines = Vec::new();
        while lines.is_empty() || !(cursor.word() == b".end_amdgpu_metadata" && cursor.at_end()) {
            cursor.next_line();
            if cursor.position >= cursor.text.len() {
                return Err(Diagnostic::at(span, "this has no `.end_amdgpu_metadata`"));
            }
            lines.push(cursor.position);
        }
        let note = metadata::note(&cursor.text[lines[0]..lines[lines.len() - 1]]).map_err(|fault| {
            let line = lines[fault.line.min(lines.len() - 1)];
            Diagnostic::at(cursor.span(line, cursor.position), format!("the metadata is invalid: {}", fault.message))
        })?;
        self.sections.within(Section::new(b".note", SectionKind::NOTE, flag::ALLOC), |notes| {
            notes.align(4, &[0], u64::MAX)?;
            notes.emit(&note)
        })
    }
}
