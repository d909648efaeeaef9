//! A module whose symbols have addresses.

use std::cell::OnceCell;
use std::ops::Range;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{EntityRef, Function, Module, Op, SecondaryMap, Space, SymbolId, SymbolKind, Value};

use crate::datum::{lane_words, word_count};
use crate::{Datum, Host, Memory, Stop, Thread, Word};

/// Functions have addresses from here on, where no memory is.
const FIRST_FUNCTION: u64 = 0xffff_ffff << 32;

pub struct Program<'m> {
    pub module: &'m Module,
    addresses: SecondaryMap<SymbolId, u64>,
    /// Each is made when its function is first called.
    layouts: Vec<OnceCell<Result<Layout>>>,
}

/// Where a function's values lie among the words of its frame.
pub(crate) struct Layout {
    /// Value `n` ends where value `n + 1` starts.
    starts: Vec<usize>,
    /// A fresh frame, with the constants in place.
    pub initial: Vec<Word>,
}

impl Layout {
    #[inline]
    pub fn range(&self, value: Value) -> Range<usize> {
        self.starts[value.index()]..self.starts[value.index() + 1]
    }
}

impl<'m> Program<'m> {
    /// Allocates the module's variables, for as long as the memory lasts, and initialises them.
    pub fn load(module: &'m Module, memory: &mut dyn Memory) -> Result<Program<'m>> {
        Program::load_with_shared(module, memory, 0)
    }

    /// The shared variables that are only declared all name the same `dynamic_shared` bytes.
    pub fn load_with_shared(module: &'m Module, memory: &mut dyn Memory, dynamic_shared: u64) -> Result<Program<'m>> {
        let symbols = &module.context.symbols;
        let layouts = symbols.keys().map(|_| OnceCell::new()).collect();
        let mut program = Program { module, addresses: SecondaryMap::new(), layouts };
        let dynamic_shared = memory.allocate(dynamic_shared, "dynamic shared memory")?;
        for (id, symbol) in symbols.iter() {
            let address = match &symbol.kind {
                SymbolKind::Function(_) => Ok(FIRST_FUNCTION + id.index() as u64),
                SymbolKind::Alias(..) => continue,
                SymbolKind::Variable(variable) if variable.initializer.is_some() => {
                    memory.allocate(variable.size, &format!("`{}`", symbol.name))
                }
                SymbolKind::Variable(variable) if variable.space == Space::SHARED => Ok(dynamic_shared),
                SymbolKind::Variable(_) => memory.allocate(0, &format!("the undefined variable `{}`", symbol.name)),
            };
            program.addresses[id] = address.map_err(|error| error.or_at(symbol.span))?;
        }
        for (id, symbol) in symbols.iter() {
            program.initialize(id, memory).map_err(|error| error.or_at(symbol.span))?;
        }
        Ok(program)
    }

    fn initialize(&self, symbol: SymbolId, memory: &mut dyn Memory) -> Result<()> {
        let variable = self.module.context.variable(symbol);
        let Some(initializer) = variable.and_then(|variable| variable.initializer.as_ref()) else { return Ok(()) };
        let address = self.address(symbol);
        if !initializer.bytes.is_empty() {
            memory.bytes_mut(address, initializer.bytes.len())?.copy_from_slice(&initializer.bytes);
        }
        for relocation in &initializer.relocations {
            if relocation.ty.bits() != 64 {
                return Err(short_pointers());
            }
            let target = self.address(relocation.symbol).wrapping_add_signed(relocation.addend);
            memory.bytes_mut(address + relocation.offset, 8)?.copy_from_slice(&target.to_le_bytes());
        }
        Ok(())
    }

    /// The variable or function of this name.
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.module.context.symbols.iter().find_map(|(id, symbol)| (*symbol.name == *name).then_some(id))
    }

    pub fn address(&self, mut symbol: SymbolId) -> u64 {
        let mut offset = 0u64;
        while let SymbolKind::Alias(target, more) = self.module.context.symbols[symbol].kind {
            (symbol, offset) = (target, offset.wrapping_add_signed(more));
        }
        self.addresses[symbol].wrapping_add(offset)
    }

    /// Runs a function to its result. For a `byval` parameter, pass the address of the bytes.
    pub fn call(&self, host: &mut dyn Host, function: SymbolId, arguments: &[Datum]) -> Result<Datum> {
        let mut thread = Thread::new(self, host, function, arguments)?;
        loop {
            match thread.run(host, u64::MAX)? {
                Stop::Returned(result) => return Ok(result),
                Stop::Call(call) => {
                    let resumed = host.call(&call).and_then(|result| thread.resume(&result));
                    resumed.map_err(|error| error.or_at(call.span))?;
                }
                Stop::Paused => {}
            }
        }
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<SymbolId> {
        let index = address.checked_sub(FIRST_FUNCTION).filter(|&index| index < self.layouts.len() as u64)?;
        Some(SymbolId::new(index as usize)).filter(|&symbol| self.module.context.function(symbol).is_some())
    }

    pub(crate) fn layout(&self, symbol: SymbolId, function: &Function) -> Result<&Layout> {
        self.layouts[symbol.index()].get_or_init(|| self.lay_out(function)).as_ref().map_err(Clone::clone)
    }

    fn lay_out(&self, function: &Function) -> Result<Layout> {
        let context = &self.module.context;
        let mut layout = Layout { starts: vec![0], initial: Vec::new() };
        for (value, inst) in function.values.iter() {
            if inst.ty.is_pointer() && inst.ty.bits() != 64 {
                return Err(short_pointers());
            }
            let lowest = match inst.op {
                Op::Symbol(symbol) => self.address(symbol),
                _ => function.bits(value).unwrap_or(0),
            };
            layout.initial.extend((0..word_count(&context.types, inst.ty)).map(|index| Word {
                bits: if index.is_multiple_of(lane_words(inst.ty)) { lowest } else { 0 },
                poison: inst.op == Op::Poison,
            }));
            layout.starts.push(layout.initial.len());
        }
        Ok(layout)
    }
}

fn short_pointers() -> Diagnostic {
    Diagnostic::new("the interpreter cannot run code with 32-bit pointers")
}
