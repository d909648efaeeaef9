//! Directives that define symbols or give them attributes.

use warpsmith_base::{Diagnostic, Result, Span};

use super::{Assembler, sections};
use crate::isa::Isa;
use crate::object::{Binding, SymbolKind, Visibility};
use crate::syntax::{Cursor, Definition, SymbolId, Term, WAVE_SIZE};
use crate::text::lossy;

impl Assembler {
    /// Handles a directive about symbols, if `name` is one.
    pub(super) fn symbol_directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".globl" | ".global" => self.bind(Binding::Global, cursor),
            ".weak" => self.bind(Binding::Weak, cursor),
            ".local" => self.bind(Binding::Local, cursor),
            ".hidden" => self.restrict(Visibility::Hidden, cursor),
            ".protected" => self.restrict(Visibility::Protected, cursor),
            ".internal" => self.restrict(Visibility::Internal, cursor),
            ".set" | ".equ" | ".equiv" => self.set(name == ".equiv", cursor),
            ".type" => self.kind(cursor),
            ".size" => self.size(cursor),
            ".comm" | ".lcomm" | ".amdgpu_lds" => self.common(name, span, cursor),
            ".rename" => self.rename(cursor),
            ".extern" => self.each(cursor, |_, cursor| cursor.name().map(drop)),
            ".addrsig" | ".addrsig_sym" => {
                let symbol = (name == ".addrsig_sym").then(|| self.symbol(cursor)).transpose()?;
                self.address_significant.get_or_insert_default().extend(symbol);
                Ok(())
            }
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    pub(super) fn symbol(&mut self, cursor: &mut Cursor) -> Result<SymbolId> {
        let start = cursor.position;
        let name = cursor.name()?;
        Ok(self.scope.intern(&name, cursor.span_from(start)))
    }

    fn bind(&mut self, binding: Binding, cursor: &mut Cursor) -> Result<()> {
        self.each(cursor, |this, cursor| this.symbol(cursor).map(|symbol| this.scope[symbol].binding = Some(binding)))
    }

    fn restrict(&mut self, visibility: Visibility, cursor: &mut Cursor) -> Result<()> {
        self.each(cursor, |this, cursor| this.symbol(cursor).map(|symbol| this.scope[symbol].visibility = visibility))
    }

    fn set(&mut self, only_once: bool, cursor: &mut Cursor) -> Result<()> {
        let start = cursor.position;
        let name = cursor.name()?;
        let span = cursor.span_from(start);
        if only_once
            && self.scope.find(&name).is_some_and(|symbol| self.scope[symbol].definition != Definition::Undefined)
        {
            return Err(Diagnostic::at(span, format!("`{}` is already defined", lossy(&name))));
        }
        cursor.expect(b',')?;
        self.assign(&name, span, cursor)
    }

    pub(super) fn assign(&mut self, name: &[u8], span: Span, cursor: &mut Cursor) -> Result<()> {
        // A float stands for the bits of a double.
        let term = match cursor.float() {
            Some(float) => Term::Constant(float.to_bits() as i64),
            None => self.scope.expression(cursor)?,
        };
        if name == WAVE_SIZE.as_bytes() {
            let Term::Constant(lanes @ (32 | 64)) = term else {
                return Err(Diagnostic::at(span, format!("`{WAVE_SIZE}` must be 32 or 64")));
            };
            self.isa = Isa::new(self.isa.set, lanes == 64);
        } else if name == b"." {
            return Err(Diagnostic::at(span, "`.` cannot be set").with_help("`.org` moves forward in a section"));
        }
        self.scope.define(name, Definition::Variable(term), span).map(drop)
    }

    fn kind(&mut self, cursor: &mut Cursor) -> Result<()> {
        let symbol = self.symbol(cursor)?;
        cursor.eat(b',');
        let _ = cursor.eat(b'@') || cursor.eat(b'%') || cursor.eat(b'#');
        self.scope[symbol].kind = if cursor.peek().is_ascii_digit() {
            SymbolKind(self.scope.bounded(cursor, 4..=15, "a symbol's type")? as u8)
        } else {
            match &*cursor.name()? {
                b"function" | b"STT_FUNC" => SymbolKind::FUNCTION,
                b"object" | b"STT_OBJECT" => SymbolKind::OBJECT,
                b"notype" | b"STT_NOTYPE" => SymbolKind::NONE,
                _ => return Err(Diagnostic::new("expected `@function`, `@object` or `@notype`")),
            }
        };
        Ok(())
    }

    fn size(&mut self, cursor: &mut Cursor) -> Result<()> {
        let symbol = self.symbol(cursor)?;
        cursor.expect(b',')?;
        let start = cursor.position;
        self.scope[symbol].size = Some((self.scope.expression(cursor)?, cursor.span_from(start)));
        Ok(())
    }

    /// Reads `name, size[, alignment]`. A local symbol gets its space in `.bss`; the linker finds it for the others.
    fn common(&mut self, directive: &str, span: Span, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        let lds = directive == ".amdgpu_lds";
        cursor.expect(b',')?;
        let size = self.scope.bounded(cursor, 0..=i64::MAX, "the size")?;
        let align = if cursor.eat(b',') {
            self.alignment(cursor)?
        } else if lds {
            4
        } else {
            1
        };
        let binding = self.scope.find(&name).and_then(|symbol| self.scope[symbol].binding);
        let is_local = directive == ".lcomm" || !lds && binding == Some(Binding::Local);
        let reserve = |bss: &mut sections::Sections| {
            let start = bss.align(align, &[0], u64::MAX).map(|()| bss.here())?;
            bss.fill(&[0], size as u64).map(|()| Definition::Label(start))
        };
        let definition = if is_local {
            self.sections.within(sections::usual(b".bss"), reserve)?
        } else {
            Definition::Common { align, lds }
        };
        let symbol = self.scope.define(&name, definition, span)?;
        let symbol = &mut self.scope[symbol];
        (symbol.kind, symbol.size) = (SymbolKind::OBJECT, Some((Term::Constant(size), span)));
        Ok(())
    }

    fn rename(&mut self, cursor: &mut Cursor) -> Result<()> {
        let symbol = self.symbol(cursor)?;
        cursor.expect(b',')?;
        self.scope[symbol].renamed = Some((*cursor.name()?).into());
        Ok(())
    }
}
