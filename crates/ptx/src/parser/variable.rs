//! Declarations of variables and parameters, and their initialisers.

use warpsmith_base::{Diagnostic, Result};

use super::Parser;
use crate::lexer::Kind;
use crate::syntax::{Constant, Linkage, Name, Relocation, Variable};
use crate::{Space, Type};

/// The largest variable, in bytes.
const MAX_SIZE: u64 = 1 << 38;
/// How far into a variable its initialiser may reach, in bytes.
const MAX_INITIALISED: u64 = 1 << 28;

/// What the names of one declaration have in common.
#[derive(Clone, Copy)]
struct Head {
    linkage: Linkage,
    space: Space,
    ty: Type,
    vector: u32,
    align: u32,
    is_pointer: bool,
    is_managed: bool,
}

/// An address in an initialiser.
struct Address {
    symbol: Name,
    generic: bool,
    addend: i64,
}

impl Parser<'_> {
    pub(super) fn variables(&mut self, linkage: Linkage) -> Result<Vec<Variable>> {
        let head = self.head(linkage)?;
        let variables = self.separated(|parser| parser.declarator(head))?;
        self.expect(";")?;
        Ok(variables)
    }

    pub(super) fn parameter(&mut self) -> Result<Variable> {
        if !matches!(self.space(), Some(Space::Param | Space::Reg)) {
            return Err(self.expected("`.param` or `.reg`"));
        }
        let head = self.head(Linkage::Internal)?;
        self.declarator(head)
    }

    /// Reads any `.attribute(...)`, and says whether that has `.managed`. The others change nothing here.
    pub(super) fn attributes(&mut self) -> Result<Option<bool>> {
        if !self.eat(".attribute")? {
            return Ok(None);
        }
        self.expect("(")?;
        let mut is_managed = false;
        self.closed_by(")", |parser| {
            is_managed |= parser.advance()?.as_str() == ".managed";
            if parser.eat("(")? { parser.skip_past(")") } else { Ok(()) }
        })?;
        Ok(Some(is_managed))
    }

    fn head(&mut self, linkage: Linkage) -> Result<Head> {
        let space = self.space().ok_or_else(|| self.expected("a state space"))?;
        self.advance()?;
        let mut ty = None;
        let mut vector = 1;
        let mut align = None;
        let mut is_pointer = false;
        let mut is_managed = false;
        while self.token.kind == Kind::Directive {
            if let Some(has_managed) = self.attributes()? {
                is_managed |= has_managed;
                continue;
            }
            let token = self.advance()?;
            match &token.as_str()[1..] {
                // After `.ptr`, a space and an alignment are those of what it points to.
                "align" if is_pointer => drop(self.alignment()?),
                word if is_pointer && Space::from_name(word).is_some() => {}
                "align" => align = Some(self.alignment()?),
                "ptr" => is_pointer = true,
                "v2" => vector = 2,
                "v4" => vector = 4,
                "v8" => vector = 8,
                word => match Type::from_name(word) {
                    Some(named) if ty.is_none() => ty = Some(named),
                    _ => return Err(Diagnostic::at(token.span, format!("unexpected `.{word:.80}` in a declaration"))),
                },
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        Ok(Head { linkage, space, ty, vector, align: align.unwrap_or(ty.bytes() * vector), is_pointer, is_managed })
    }

    fn alignment(&mut self) -> Result<u32> {
        match self.count()? {
            align if align.is_power_of_two() => Ok(align),
            _ => Err(Diagnostic::at(self.previous, "an alignment has to be a power of two")),
        }
    }

    fn declarator(&mut self, head: Head) -> Result<Variable> {
        let name = self.name()?;
        let span = self.previous;
        let mut numbered = None;
        if self.eat("<")? {
            numbered = Some(self.count()?);
            self.expect(">")?;
        }
        let mut lengths = Vec::new();
        while self.eat("[")? {
            lengths.push(if self.at("]") { 0 } else { self.integer()? as u64 });
            self.expect("]")?;
        }
        let Head { linkage, space, ty, vector, align, is_pointer, is_managed } = head;
        let is_array = !lengths.is_empty();
        lengths.extend((vector > 1).then_some(u64::from(vector)));
        // The size of the whole, of a row, and so on down to one element.
        let mut sizes = vec![u64::from(ty.bytes())];
        for length in lengths.iter().rev() {
            let size = sizes[sizes.len() - 1].checked_mul(*length).filter(|size| *size <= MAX_SIZE);
            sizes.push(size.ok_or_else(|| Diagnostic::at(span, "this variable is over the limit of 256 GiB"))?);
        }
        sizes.reverse();
        let size = sizes[0];
        let bytes = Vec::new();
        let relocations = Vec::new();
        let mut variable = Variable {
            name,
            span,
            linkage,
            space,
            ty,
            vector,
            is_array,
            size,
            align,
            is_pointer,
            is_managed,
            numbered,
            bytes,
            relocations,
        };
        if self.eat("=")? {
            self.initialiser(&mut variable, &sizes)?;
        }
        Ok(variable)
    }

    fn initialiser(&mut self, variable: &mut Variable, sizes: &[u64]) -> Result<()> {
        if matches!(variable.ty, Type::TexRef | Type::SamplerRef | Type::SurfRef) {
            return self.skip_past("}");
        }
        let end = self.initial_value(variable, sizes, 0)?;
        variable.size = variable.size.max(end);
        Ok(())
    }

    /// Fills the part of `sizes[0]` bytes at `offset`, and returns where it ends.
    fn initial_value(&mut self, variable: &mut Variable, sizes: &[u64], offset: u64) -> Result<u64> {
        if sizes.len() == 1 || !self.eat("{")? {
            self.initial_element(variable, offset)?;
            return Ok(offset + u64::from(variable.ty.bytes()));
        }
        let mut end = offset;
        self.closed_by("}", |parser| {
            if sizes[0] != 0 && end >= offset + sizes[0] {
                return Err(Diagnostic::at(parser.token.span, "too many values for this variable"));
            }
            end = parser.initial_value(variable, &sizes[1..], end)?;
            Ok(())
        })?;
        Ok(end.max(offset + sizes[0]))
    }

    fn initial_element(&mut self, variable: &mut Variable, offset: u64) -> Result<()> {
        let start = self.token.span;
        let size = variable.ty.bytes() as usize;
        if offset >= MAX_INITIALISED {
            return Err(Diagnostic::at(start, "this initialiser is over the limit of 256 MiB"));
        }
        // `0xFF00(x)` is the byte of x that the mask covers.
        let mut shift = None;
        if self.token.kind == Kind::Number && self.lexer.clone().next()?.text == b"(" {
            shift = Some((self.integer()? as u64).trailing_zeros().min(u64::BITS - 8));
            self.expect("(")?;
        }
        let offset = offset as usize;
        let mut value = 0;
        if self.at_name() {
            let Address { symbol, generic, addend } = self.initial_address()?;
            let size = if shift.is_some() { 1 } else { size.min(8) };
            let shift = shift.unwrap_or(0);
            let span = start;
            variable.relocations.push(Relocation { offset, size, symbol, addend, generic, shift, span });
        } else {
            let constant = self.expression()?;
            value = match (shift, constant) {
                (Some(shift), _) => i128::from(constant.bits_as(Type::Bits(64)) >> shift & 0xff),
                (None, Constant::Signed(value)) => i128::from(value),
                (None, _) => i128::from(constant.bits_as(variable.ty)),
            };
        }
        variable.bytes.resize(offset, 0);
        variable.bytes.extend(&value.to_le_bytes()[..size]);
        if shift.is_some() { self.expect(")") } else { Ok(()) }
    }

    /// `name+8` or `generic(name)+8`.
    fn initial_address(&mut self) -> Result<Address> {
        let first = self.name()?;
        if !self.eat("(")? {
            return Ok(Address { symbol: first, generic: false, addend: self.offset()? });
        }
        if first != self.intern("generic") {
            return Err(Diagnostic::at(self.previous, "only `generic` or a mask can be applied in an initialiser"));
        }
        let symbol = self.name()?;
        let inside = self.offset()?;
        self.expect(")")?;
        Ok(Address { symbol, generic: true, addend: inside.wrapping_add(self.offset()?) })
    }
}
