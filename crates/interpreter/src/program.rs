//! A module whose symbols have addresses.

use std::cell::OnceCell;

use warpsmith_base::Result;
use warpsmith_device::in_block;
use warpsmith_ir::{
    Cfg, Dominators, EntityRef, Function, Loops, MemoryKind, Module, Op, SecondaryMap, SymbolId, SymbolKind, Type, mask,
};

use crate::datum::{lane_words, word_count};
use crate::flaw::{Cause, Flaw};
use crate::layout::Layout;
use crate::memory::{FUNCTION_WINDOW, home_of, is_amd, kind_at, window_of};
use crate::{Memory, Word};

pub struct Program<'m> {
    pub module: &'m Module,
    /// Generic ones.
    addresses: SecondaryMap<SymbolId, u64>,
    /// Each is made when its function is first called.
    layouts: Vec<OnceCell<Layout>>,
    /// The functions whose calls go to the host, though they may be defined.
    is_replaced: SecondaryMap<SymbolId, bool>,
}

impl<'m> Program<'m> {
    /// Allocates the module's variables, for as long as the memory lasts, and initialises them.
    pub fn load(module: &'m Module, memory: &mut dyn Memory) -> Result<Program<'m>> {
        Program::load_with_shared(module, memory, 0)
    }

    /// The shared variables that are only declared, or are empty, all name the same `dynamic_shared` bytes.
    pub(crate) fn load_with_shared(
        module: &'m Module,
        memory: &mut dyn Memory,
        dynamic_shared: u64,
    ) -> Result<Program<'m>> {
        let symbols = &module.context.symbols;
        let layouts = symbols.keys().map(|_| OnceCell::new()).collect();
        let mut program = Program { module, addresses: SecondaryMap::new(), layouts, is_replaced: SecondaryMap::new() };
        let dynamic_shared = memory.allocate_in(MemoryKind::Shared, dynamic_shared, "dynamic shared memory")?;
        for (id, symbol) in symbols.iter() {
            let address = match &symbol.kind {
                SymbolKind::Function(_) => Ok(FUNCTION_WINDOW + id.index() as u64),
                SymbolKind::Alias(..) => continue,
                SymbolKind::Variable(variable) => {
                    let space = home_of(&module.context.types, module.context.target().kind(variable.space));
                    match (space, &variable.initializer, variable.size) {
                        (MemoryKind::Shared, None, _) | (MemoryKind::Shared, _, 0) => Ok(dynamic_shared),
                        (space, Some(_), size) => memory.allocate_in(space, size, &format!("`{}`", symbol.name)),
                        (space, None, _) => {
                            memory.allocate_in(space, 0, &format!("the undefined variable `{}`", symbol.name))
                        }
                    }
                }
            };
            program.addresses[id] = address.map_err(|error| error.or_at(symbol.span))?;
        }
        for (id, symbol) in symbols.iter() {
            program.initialize(id, memory).map_err(|error| error.or_at(symbol.span))?;
        }
        Ok(program)
    }

    /// The same, for another block of a cluster. Its shared addresses hold its rank.
    pub(crate) fn for_rank(&self, rank: usize) -> Program<'m> {
        let mut addresses = self.addresses.clone();
        let shared = addresses.values_mut().filter(|address| kind_at(**address) == MemoryKind::Shared);
        shared.for_each(|address| *address = in_block(*address, rank));
        let layouts = self.layouts.iter().map(|_| OnceCell::new()).collect();
        Program { module: self.module, addresses, layouts, is_replaced: self.is_replaced.clone() }
    }

    pub(crate) fn leave_to_host(&mut self, is_replaced: impl Fn(&str) -> bool) {
        for (id, _) in self.module.context.symbols.iter().filter(|(_, symbol)| is_replaced(&symbol.name)) {
            self.is_replaced[id] = true;
        }
    }

    pub(crate) fn interprets(&self, function: SymbolId) -> bool {
        self.module.is_defined(function) && !self.is_replaced[function]
    }

    fn initialize(&self, symbol: SymbolId, memory: &mut dyn Memory) -> Result<()> {
        let variable = self.module.context.variable(symbol);
        let Some(initializer) = variable.and_then(|variable| variable.initializer.as_ref()) else { return Ok(()) };
        let address = self.address(symbol);
        if !initializer.bytes.is_empty() {
            memory.bytes_mut(address, initializer.bytes.len())?.copy_from_slice(&initializer.bytes);
        }
        for relocation in &initializer.relocations {
            let target = self.pointer(relocation.symbol, relocation.ty).wrapping_add_signed(relocation.addend);
            let size = relocation.size as usize;
            memory.bytes_mut(address + relocation.offset, size)?.copy_from_slice(&target.to_le_bytes()[..size]);
        }
        let target = self.module.context.target();
        if variable.is_some_and(|variable| variable.is_constant || target.kind(variable.space) == MemoryKind::Constant)
        {
            memory.protect(address);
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

    fn pointer(&self, symbol: SymbolId, ty: Type) -> u64 {
        self.address(symbol).wrapping_sub(window_of(&self.module.context.types, ty)) & mask(ty.bits())
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<SymbolId> {
        let index = address.checked_sub(FUNCTION_WINDOW).filter(|&index| index < self.layouts.len() as u64)?;
        Some(SymbolId::new(index as usize)).filter(|&symbol| self.module.context.function(symbol).is_some())
    }

    pub(crate) fn layout(&self, symbol: SymbolId, function: &Function) -> &Layout {
        self.layouts[symbol.index()].get_or_init(|| self.lay_out(symbol, function))
    }

    fn lay_out(&self, symbol: SymbolId, function: &Function) -> Layout {
        let context = &self.module.context;
        let flushes_subnormals = context.function(symbol).is_some_and(|info| info.flushes_subnormals);
        let loops = is_amd(&context.types).then(|| {
            let cfg = Cfg::new(function);
            Loops::new(&cfg, &Dominators::new(&cfg))
        });
        let mut layout = Layout { symbol, starts: vec![0], initial: Vec::new(), flushes_subnormals, loops };
        for (value, inst) in function.values.iter() {
            let lowest = match inst.op {
                Op::Symbol(symbol) => self.pointer(symbol, inst.ty),
                _ => function.bits(value).unwrap_or(0),
            };
            layout.initial.extend((0..word_count(&context.types, inst.ty)).map(|index| {
                let word = Word::new(if index.is_multiple_of(lane_words(inst.ty)) { lowest } else { 0 });
                match inst.op {
                    Op::Undef => word.spoiled(Flaw::from(Cause::Fresh)),
                    Op::Poison => word.spoiled(Flaw::from(Cause::Literal)),
                    _ => word,
                }
            }));
            layout.starts.push(layout.initial.len());
        }
        layout
    }
}
