//! How each kind of memory is addressed.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Generation, InstructionSet, Modifier};
use warpsmith_ir::{MemoryKind, Op, Value};

use super::Selector;
use super::wide::pair;
use super::words::{Word, Words, ZERO, wide};
use crate::mir::{Bank, Class, Inst, Memory, Operand};
use crate::pointer::split_pointer;

/// The family of instructions that an access uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Scalar,
    Global,
    Flat,
    Lds,
    Scratch,
}

impl Route {
    pub fn memory(self) -> Memory {
        match self {
            Route::Scalar => Memory::Scalar,
            Route::Global => Memory::Global,
            Route::Flat => Memory::Flat,
            Route::Lds => Memory::Lds,
            Route::Scratch => Memory::Scratch,
        }
    }
}

/// The sum of a base, an unsigned word, and a constant.
#[derive(Clone)]
pub struct Place {
    pub route: Route,
    pub base: Words,
    pub index: Word,
    pub offset: i64,
}

impl Place {
    pub fn new(route: Route, base: &[Word], offset: i64) -> Place {
        Place { route, base: base.into(), index: ZERO, offset }
    }
}

/// The operands that stand before an access's data and after it, and its constant.
pub struct Address {
    before: Operand,
    after: Option<Operand>,
    pub offset: i32,
}

impl Selector<'_> {
    pub fn route(&mut self, pointer: Value) -> Route {
        let ty = self.function.ty(pointer);
        match self.context.types.memory_kind(ty) {
            MemoryKind::Generic => Route::Flat,
            MemoryKind::Shared => Route::Lds,
            MemoryKind::Stack => Route::Scratch,
            MemoryKind::Other => {
                self.fail(format!("memory in address space {} cannot be accessed like this", ty.space().0));
                Route::Global
            }
            _ => Route::Global,
        }
    }

    pub fn place(&mut self, route: Route, pointer: Value) -> Place {
        let (base, offset, is_in_bounds) =
            split_pointer(self.function, pointer, |value| self.definition(value).is_some());
        let mut words = self.words(base);
        // A flat access finds its kind of memory, and one to scratch memory its bounds, before the constant is added.
        let takes_offset = match route {
            Route::Flat => is_in_bounds,
            Route::Scratch => {
                self.processor.generation() >= Generation::Gfx12
                    || self.width(words[0]) < 32
                    || matches!(self.function.op(base), Op::Alloca(_))
            }
            _ => true,
        };
        if let Some((arguments, start)) = self.in_arguments(base) {
            return Place::new(route, &arguments, offset + i64::from(start));
        } else if !takes_offset {
            return Place::new(route, &self.words(pointer), 0);
        } else if let (Route::Lds | Route::Scratch, Word::Const(start)) = (route, words[0]) {
            return Place::new(route, &[ZERO], i64::from(start.wrapping_add(offset as u32)));
        } else if let (Route::Lds, Some([first, second])) = (route, self.operands_of(base, Op::PtrAdd))
            && let Word::Const(start) = self.word(first)
        {
            return Place::new(route, &self.words(second), i64::from(start) + offset);
        } else if route == Route::Global
            && let Some((base, index)) = self.scalar_and_index(base, 3)
        {
            return Place { route, base: base.into(), index, offset };
        }
        words.resize(if matches!(route, Route::Lds | Route::Scratch) { 1 } else { 2 }, ZERO);
        Place::new(route, &words, offset)
    }

    /// A pointer as scalars, plus an unsigned word of each lane's own.
    fn scalar_and_index(&mut self, pointer: Value, depth: u32) -> Option<([Word; 2], Word)> {
        let words = self.words(pointer);
        if words.len() != 2 {
            return None;
        } else if self.are_scalar(&words) {
            return Some((pair(&words), ZERO));
        }
        let [inner, step] = self.operands_of(pointer, Op::PtrAdd).filter(|_| depth > 0)?;
        let step = self.pair(step);
        (self.are_scalar(&step) || step[1] == ZERO).then_some(())?;
        let (base, index) = self.scalar_and_index(inner, depth - 1)?;
        if self.are_scalar(&step) {
            return Some((self.add_pairs(Op::Add, base, step), index));
        }
        (index == ZERO || self.width(index).max(self.width(step[0])) < 32)
            .then(|| (base, self.binary(Op::Add, index, step[0])))
    }

    /// How many bits the constant has beside any sign, and whether it may be negative.
    fn offset_field(&self, route: Route) -> (u32, bool) {
        let generation = self.processor.generation();
        match (route, generation) {
            (Route::Scalar, _) => (20, false),
            (Route::Lds, _) => (16, false),
            (Route::Flat, Generation::Gfx10) if self.processor.isa.set < InstructionSet::Gfx1030 => (0, false),
            (_, Generation::Gfx10) => (11, route == Route::Global),
            (_, Generation::Gfx12) => (23, route == Route::Global),
            _ => (12, route == Route::Global),
        }
    }

    /// For the bytes so far into a place.
    pub fn address(&mut self, place: &Place, at: u32) -> Address {
        let (bits, is_signed) = self.offset_field(place.route);
        let wanted = place.offset.wrapping_add(at.into());
        let offset = match () {
            () if is_signed => wanted % (1 << bits),
            () if wanted < 0 => 0,
            () => wanted & ((1 << bits) - 1),
        };
        let base = match wanted.wrapping_sub(offset) {
            0 => place.base.clone(),
            rest => self.add_words(Op::Add, &place.base, &wide(rest as u64)[..place.base.len()]),
        };
        let is_scalar = self.are_scalar(&base);
        let is_bare = base[0] == ZERO && self.processor.has_bare_scratch();
        let mut operand = |bank: Bank, words: &[Word]| Operand::from(self.tuple(bank, words));
        let (before, after) = match place.route {
            Route::Scalar => (operand(Bank::Scalar, &base), Some(Operand::Int(offset))),
            Route::Global if is_scalar => (operand(Bank::Vector, &[place.index]), Some(operand(Bank::Scalar, &base))),
            Route::Scratch if is_bare => (Operand::Off, Some(Operand::Off)),
            Route::Scratch if is_scalar => (Operand::Off, Some(operand(Bank::Scalar, &base))),
            Route::Global | Route::Scratch => (operand(Bank::Vector, &base), Some(Operand::Off)),
            Route::Flat | Route::Lds => (operand(Bank::Vector, &base), None),
        };
        Address { before, after, offset: if place.route == Route::Scalar { 0 } else { offset as i32 } }
    }

    pub fn access(
        &mut self,
        names: &str,
        class: Class,
        results: &[Operand],
        address: &Address,
        data: &[Operand],
    ) -> &mut Inst {
        let sources: SmallVec<[Operand; 4]> =
            std::iter::once(address.before).chain(data.iter().copied()).chain(address.after).collect();
        self.emit(names, class, results, &sources).with_any(Modifier::Offset, address.offset)
    }
}
