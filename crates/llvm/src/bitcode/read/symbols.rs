//! Variables, aliases and the headers of functions.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashSet;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Align, FunctionInfo, Linkage, Signature, Space, Symbol, SymbolId, SymbolKind, Target, Type, Variable, VariableRole,
};

use super::Reader;
use super::outline::{GlobalKind, Outline, VariableRecord};
use super::stream::{Block, damaged};
use super::types::space;
use crate::lower::{self, Constant, ConstantKind, FunctionAttributes, not_on_gpu};

pub struct Symbols<'a> {
    states: Vec<State<'a>>,
    /// Those that something has named, and that may still have to be defined.
    pub named: Vec<usize>,
    taken_names: FxHashSet<Cow<'a, str>>,
    /// Where the parameters of the function that is being read stand among the values after the symbols.
    pub params: Range<usize>,
}

#[derive(Clone, Copy, Default)]
struct State<'a> {
    /// Unless it is not UTF-8.
    name: Option<&'a str>,
    /// It is a function that the compiler knows.
    is_intrinsic: bool,
    symbol: Option<SymbolId>,
    is_defined: bool,
    /// How many symbols before it have no name, which is what text calls it if it has none either.
    number: u32,
}

impl<'a> Symbols<'a> {
    pub fn new(outline: &'a Outline, target: &Target) -> Symbols<'a> {
        let states = (0..outline.globals.len()).scan(0, |unnamed, index| {
            let number = *unnamed;
            *unnamed += u32::from(outline.name(index).is_empty());
            let is_function = matches!(outline.globals[index].kind, GlobalKind::Function { .. });
            let name = str::from_utf8(outline.name(index)).ok();
            let is_intrinsic = is_function && name.is_some_and(|name| lower::is_intrinsic(target, name));
            Some(State { number, name, is_intrinsic, ..State::default() })
        });
        // Growing would hash each name again, and C++'s are long.
        let taken_names = FxHashSet::with_capacity_and_hasher(outline.globals.len(), Default::default());
        Symbols { states: states.collect(), named: Vec::new(), taken_names, params: 0..0 }
    }

    /// The symbol, if anything has needed it.
    pub fn known(&self, global: usize) -> Option<SymbolId> {
        self.states[global].symbol
    }
}

/// An alignment is stored as one more than its logarithm, and 0 stands for none.
pub fn alignment(field: u64) -> Result<Option<Align>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::of(1 << (field - 1)))),
        _ => Err(damaged("an alignment is too large")),
    }
}

impl<'a> Reader<'a> {
    /// The name of a function that the compiler knows, and that is therefore no symbol.
    pub(super) fn intrinsic(&self, id: u64) -> Option<&'a str> {
        self.symbols.states.get(id as usize).filter(|state| state.is_intrinsic)?.name
    }

    pub(super) fn address(&mut self, index: usize) -> Result<Constant> {
        let global = &self.outline.globals[index];
        let name = self.outline.name(index);
        let is_called = || self.context.target().link_time_functions.iter().any(|known| known.as_bytes() == name);
        if self.is_for_compiler(index) && !is_called() {
            return Err(Diagnostic::new(format!("`{}` has no address", String::from_utf8_lossy(name))));
        }
        let ty = match global.kind {
            GlobalKind::Variable(variable) if variable.has_pointer_type => self.types.value(global.ty)?,
            _ => self.context.types.pointer(space(global.space)?),
        };
        if !ty.is_pointer() || !ty.is_scalar() {
            return Err(damaged("a variable's address is no pointer"));
        }
        Ok(Constant { ty, kind: ConstantKind::Symbol(self.symbol(index)?) })
    }

    fn is_for_compiler(&self, index: usize) -> bool {
        self.outline.name(index).starts_with(b"llvm.")
            || self.intrinsic(index as u64).is_some() && !self.outline.globals[index].is_defined()
    }

    fn symbol(&mut self, index: usize) -> Result<SymbolId> {
        let state = self.symbols.states[index];
        if let Some(known) = state.symbol {
            return Ok(known);
        }
        let global = &self.outline.globals[index];
        let name: Cow<str> = match state.name {
            Some("") => state.number.to_string().into(),
            Some(name) => name.into(),
            None => String::from_utf8_lossy(self.outline.name(index)),
        };
        if !self.symbols.taken_names.insert(name.clone()) {
            return Err(Diagnostic::new(format!("`{name}` is declared twice")));
        }
        let linkage = match global.linkage {
            linkage if global.is_defined() => linkage,
            Linkage::Weak => lower::weak_reference(self.context.target()),
            _ => Linkage::External,
        };
        let span = self.span(index);
        let kind = SymbolKind::Alias(self.context.symbols.next_key(), 0);
        let symbol = self.context.symbols.push(Symbol { name: name.into(), linkage, retained: false, span, kind });
        self.symbols.states[index].symbol = Some(symbol);
        self.symbols.named.push(index);
        Ok(symbol)
    }

    pub(super) fn define(&mut self, index: usize) -> Result<()> {
        if std::mem::replace(&mut self.symbols.states[index].is_defined, true) {
            return Ok(());
        }
        let defined = match self.outline.globals[index].kind {
            // Calls carry all that we need of an intrinsic.
            GlobalKind::Function { body: None, .. } if self.intrinsic(index as u64).is_some() => Ok(()),
            GlobalKind::Function { convention, attributes, body } => self.function(index, convention, attributes, body),
            GlobalKind::Variable(variable) => self.variable(index, variable),
            GlobalKind::Alias { target } => self.alias(index, target),
            GlobalKind::Refused(what) => Err(not_on_gpu(what)),
        };
        defined.map_err(|error| error.or_at(self.span(index)))
    }

    fn declare(&mut self, index: usize, kind: SymbolKind) -> Result<SymbolId> {
        let symbol = self.symbol(index)?;
        self.context.symbols[symbol].kind = kind;
        Ok(symbol)
    }

    fn alias(&mut self, index: usize, target: u64) -> Result<()> {
        let (target, offset) = self.constant(target)?.address(&self.context.types)?;
        self.declare(index, SymbolKind::Alias(target, offset)).map(drop)
    }

    fn variable(&mut self, index: usize, record: VariableRecord) -> Result<()> {
        let global = &self.outline.globals[index];
        let mut value = record.initializer.map(|id| self.constant(id)).transpose()?;
        let name = String::from_utf8_lossy(self.outline.name(index));
        if lower::special_variable(&mut self.context, &name, value.as_ref())? {
            self.annotations.note_list(&name, value.as_ref());
            return Ok(());
        }
        let space: Space = self.address(index)?.ty.space();
        let stored = self.types.pointee(global.ty).filter(|_| record.has_pointer_type).unwrap_or(global.ty);
        let ty = match (self.types.value(stored), &value) {
            (Err(_), None) => self.context.types.array(Type::I8, 0)?,
            (Ok(ty), Some(value)) if value.ty != ty => return Err(damaged("an initialiser has the wrong type")),
            (ty, _) => ty?,
        };
        let section = record.section.and_then(|section| self.outline.sections.get(section as usize));
        let for_compiler = value.take_if(|_| section.is_some_and(|section| section == "llvm.metadata"));
        let types = &self.context.types;
        let variable = Variable {
            space,
            size: types.size(ty),
            align: alignment(record.align)?.unwrap_or(types.preferred_align(ty)),
            is_constant: record.is_constant,
            externally_initialized: record.externally_initialized,
            role: VariableRole::Data,
            initializer: value.map(|value| value.initializer(types)).transpose()?,
        };
        let symbol = self.declare(index, SymbolKind::Variable(variable))?;
        self.annotations.note_part(symbol, for_compiler);
        Ok(())
    }

    fn function(&mut self, index: usize, convention: u64, attributes: u64, body: Option<Block<'a>>) -> Result<()> {
        let is_kernel = lower::is_kernel_convention(self.context.target(), convention)?;
        let ty = self.types.function(self.outline.globals[index].ty)?;
        let attributes = self.attributes.list(attributes, &self.types)?;
        // A declaration may mention a type that we cannot handle; only a call of it is refused.
        let lenient = |ty: Result<Type>| if body.is_some() { ty } else { ty.or(Ok(Type::I1)) };
        let params = ty.params.iter().enumerate().map(|(position, &param)| {
            let ty = lenient(self.types.value(param))?;
            attributes.param(position, param, &self.types).param_of(&self.context, ty, body.is_some(), is_kernel)
        });
        let signature = Signature {
            params: params.collect::<Result<_>>()?,
            result: attributes.result().param(&self.context, lenient(self.types.result(ty.result))?)?,
            variadic: ty.variadic,
        };
        let info = FunctionInfo { is_kernel, ..FunctionInfo::new(self.context.signature(&signature)) };
        let symbol = self.declare(index, SymbolKind::Function(info))?;
        FunctionAttributes::apply(&[&attributes.function], &mut self.context, symbol)?;
        if let Some(body) = body {
            self.bodies[symbol] = Some(self.body(symbol, body, &signature)?);
        }
        Ok(())
    }
}
