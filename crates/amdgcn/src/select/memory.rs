//! Loads and stores, in the widest pieces that each kind of memory takes.

use smallvec::smallvec;
use warpsmith_amdgpu::isa::Modifier;
use warpsmith_ir::{Access, Align, Flags, MemoryKind, Op, Ordering, Type, Value};

use super::Selector;
use super::address::{Address, Place, Route};
use super::repack::word_count;
use super::words::{Word, Words, words_of};
use crate::mir::{Bank, Class, Memory, Operand};

/// What one instruction moves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    Byte,
    Short,
    /// Loaded with its sign, or stored from the high half of a word.
    OtherByte,
    OtherShort,
    One,
    Two,
    Three,
    Four,
}

macro_rules! spellings {
    ($old:literal, $new:literal: $($then:literal $now:literal),*) => {
        [$(concat!($old, $then, "|", $new, $now)),*]
    };
    (load $prefix:literal) => {
        spellings!($prefix, $prefix: "ubyte" "u8", "ushort" "u16", "sbyte" "i8", "sshort" "i16", "dword" "b32", "dwordx2" "b64", "dwordx3" "b96", "dwordx4" "b128")
    };
    (store $prefix:literal) => {
        spellings!($prefix, $prefix: "byte" "b8", "short" "b16", "byte_d16_hi" "d16_hi_b8", "short_d16_hi" "d16_hi_b16", "dword" "b32", "dwordx2" "b64", "dwordx3" "b96", "dwordx4" "b128")
    };
}

const GLOBAL_LOADS: [&str; 8] = spellings!(load "global_load_");
const GLOBAL_STORES: [&str; 8] = spellings!(store "global_store_");
const FLAT_LOADS: [&str; 8] = spellings!(load "flat_load_");
const FLAT_STORES: [&str; 8] = spellings!(store "flat_store_");
const SCRATCH_LOADS: [&str; 8] = spellings!(load "scratch_load_");
const SCRATCH_STORES: [&str; 8] = spellings!(store "scratch_store_");
const LDS_LOADS: [&str; 8] = spellings!("ds_read_", "ds_load_": "u8" "u8", "u16" "u16", "i8" "i8", "i16" "i16", "b32" "b32", "b64" "b64", "b96" "b96", "b128" "b128");
const LDS_STORES: [&str; 8] = spellings!("ds_write_", "ds_store_": "b8" "b8", "b16" "b16", "b8_d16_hi" "b8_d16_hi", "b16_d16_hi" "b16_d16_hi", "b32" "b32", "b64" "b64", "b96" "b96", "b128" "b128");
const SCALAR_LOADS: [&str; 5] = spellings!("s_load_", "s_load_": "dword" "b32", "dwordx2" "b64", "dwordx4" "b128", "dwordx8" "b256", "dwordx16" "b512");

fn spelling(route: Route, piece: Piece, is_store: bool) -> &'static str {
    let families = match route {
        Route::Scalar | Route::Global => [&GLOBAL_LOADS, &GLOBAL_STORES],
        Route::Flat => [&FLAT_LOADS, &FLAT_STORES],
        Route::Scratch => [&SCRATCH_LOADS, &SCRATCH_STORES],
        Route::Lds => [&LDS_LOADS, &LDS_STORES],
    };
    families[usize::from(is_store)][piece as usize]
}

/// For one word, or up to four.
pub fn scratch_spelling(words: u8, is_store: bool) -> &'static str {
    spelling(Route::Scratch, next_piece(Route::Scratch, 4 * u32::from(words), Align::BYTE).0, is_store)
}

/// The next piece, and its size. Every kind of memory takes any alignment, but LDS is slow with a wide piece that lacks
/// its own. Narrow ones are made pairs later.
fn next_piece(route: Route, left: u32, align: Align) -> (Piece, u32) {
    let most = if route == Route::Lds { left.min(align.bytes().clamp(4, 16) as u32) } else { left };
    match most {
        1 => (Piece::Byte, 1),
        2..4 => (Piece::Short, 2),
        4..8 => (Piece::One, 4),
        8..12 => (Piece::Two, 8),
        12..16 => (Piece::Three, 12),
        _ => (Piece::Four, 16),
    }
}

/// How an access is to be made.
#[derive(Clone, Copy)]
pub struct Manner {
    pub class: Class,
    pub align: Align,
    pub policy: &'static [(Modifier, i32)],
    pub extends_sign: bool,
}

impl Manner {
    pub fn plain(class: Class, align: Align) -> Manner {
        Manner { class, align, policy: &[], extends_sign: false }
    }
}

impl Selector<'_> {
    pub fn load(&mut self, value: Value, access: Access) -> Words {
        let inst = &self.function[value];
        let pointer = self.function.args(value)[0];
        let is_constant = inst.flags.contains(Flags::INVARIANT)
            || self.context.types.memory_kind(self.function.ty(pointer)) == MemoryKind::Constant;
        let address = self.words(pointer);
        let skew = self
            .spreads
            .scalar_skew(value, access, self.position)
            .filter(|_| self.are_scalar(&address) && !inst.ty.is_aggregate());
        if let Some(skew) = skew {
            let mut place = self.place(Route::Scalar, pointer);
            place.offset -= i64::from(skew);
            let memory = if is_constant { Memory::Constant { is_scalar: true } } else { Memory::Scalar };
            let mut words =
                self.load_scalars(&place, self.context.types.store_size(inst.ty).div_ceil(4) as u32, memory);
            words[0] = self.binary_const(Op::Lshr, words[0], 8 * skew);
            return self.by_lanes(words, inst.ty);
        }
        let route = self.route(pointer);
        let place = self.place(route, pointer);
        let memory =
            if is_constant && route == Route::Global { Memory::Constant { is_scalar: false } } else { route.memory() };
        let mut manner = self.manner(value, access, route, Class::Load(memory));
        manner.extends_sign =
            self.uses[value] == 1 && self.widened_by_sign.contains(&value) && matches!(inst.ty, Type::I8 | Type::I16);
        if access.ordering == Ordering::Sequential {
            self.settle(access.scope);
        }
        let words = self.load_value(&place, inst.ty, manner);
        self.acquire(access.ordering, access.scope, route != Route::Lds);
        words
    }

    pub fn store(&mut self, value: Value, access: Access) -> Words {
        let &[pointer, data] = self.function.args(value) else { return self.unsupported(value) };
        let route = self.route(pointer);
        let place = self.place(route, pointer);
        let manner = self.manner(value, access, route, Class::Store(route.memory()));
        let words = self.words(data);
        self.release(access.ordering, access.scope);
        self.store_value(&place, words, self.function.ty(data), manner);
        Words::new()
    }

    fn manner(&mut self, value: Value, access: Access, route: Route, class: Class) -> Manner {
        let is_volatile = self.function[value].flags.contains(Flags::VOLATILE);
        let is_atomic = access.ordering != Ordering::NotAtomic;
        if is_atomic && self.function.ty(value).total_bits().max(self.function.accessed_type(value).total_bits()) > 64 {
            self.fail("AMD's GPUs have no atomic access to more than 64 bits");
        }
        if !is_volatile && !is_atomic {
            return Manner::plain(class, access.align);
        }
        let is_cached = matches!(route, Route::Global | Route::Flat);
        let policy = if is_cached { self.cache_policy(access.scope, matches!(class, Class::Store(_))) } else { &[] };
        Manner { policy, ..Manner::plain(Class::Ordered, access.align) }
    }

    pub fn load_value(&mut self, place: &Place, ty: Type, manner: Manner) -> Words {
        let types = &self.context.types;
        if ty.is_aggregate() {
            let of_leaf = |leaf: warpsmith_ir::Leaf| {
                let place = Place { offset: place.offset + leaf.offset as i64, ..place.clone() };
                self.load_value(&place, leaf.ty, Manner { align: manner.align.at(leaf.offset), ..manner })
            };
            return types.leaves(ty).flat_map(of_leaf).collect();
        }
        let dense = self.load_bytes(place, types.store_size(ty) as u32, manner);
        self.by_lanes(dense, ty)
    }

    pub fn store_value(&mut self, place: &Place, words: Words, ty: Type, manner: Manner) {
        let types = &self.context.types;
        if ty.is_aggregate() {
            let mut words = words.into_iter();
            for leaf in types.leaves(ty) {
                let place = Place { offset: place.offset + leaf.offset as i64, ..place.clone() };
                let own = words.by_ref().take(word_count(types, leaf.ty)).collect();
                self.store_value(&place, own, leaf.ty, Manner { align: manner.align.at(leaf.offset), ..manner });
            }
            return;
        }
        let mut dense = self.densely(words, ty);
        if let (Some(last), 1..) = (dense.last_mut(), ty.total_bits() % 8) {
            *last = self.zero_extended(*last, (ty.total_bits() % 32) as u8);
        }
        self.store_bytes(place, &dense, types.store_size(ty) as u32, manner);
    }

    pub fn load_scalars(&mut self, place: &Place, count: u32, memory: Memory) -> Words {
        let mut words = Words::new();
        while words.len() < count as usize {
            let power = (count - words.len() as u32).ilog2().min(4);
            let address = self.address(place, 4 * words.len() as u32);
            let to = self.fresh_tuple(Bank::Scalar, 1 << power);
            // After a page fault it is run again, and needs its address once more.
            let writes_early = power > 0 && self.processor.may_replay();
            self.access(SCALAR_LOADS[power as usize], Class::Load(memory), &[to.into()], &address, &[]).writes_early =
                writes_early;
            words.extend(words_of(to));
        }
        words
    }

    pub fn load_bytes(&mut self, place: &Place, size: u32, manner: Manner) -> Words {
        let mut words = Words::new();
        let mut at = 0;
        while at < size {
            let (piece, length) = next_piece(place.route, size - at, manner.align.at(at.into()));
            let piece = match piece {
                Piece::Byte if manner.extends_sign => Piece::OtherByte,
                Piece::Short if manner.extends_sign => Piece::OtherShort,
                piece => piece,
            };
            let address = self.address(place, at);
            let to = self.fresh_tuple(Bank::Vector, length.div_ceil(4) as u8);
            self.transfer(spelling(place.route, piece, false), manner, &[to.into()], &address, &[]);
            if manner.extends_sign {
                self.signed_words.insert(Word::Reg(to), 8 * length as u8);
            } else if length < 4 {
                self.with_width(Word::Reg(to), 8 * length as u8);
            }
            match words.last_mut().filter(|_| at % 4 != 0) {
                Some(last) => *last = self.shifted_or(Word::Reg(to), 16, *last),
                None => words.extend(words_of(to)),
            }
            at += length;
        }
        words
    }

    pub fn store_bytes(&mut self, place: &Place, words: &[Word], size: u32, manner: Manner) {
        let mut at = 0;
        while at < size {
            let (piece, length) = next_piece(place.route, size - at, manner.align.at(at.into()));
            let mut data: Words = words[at as usize / 4..][..length.div_ceil(4) as usize].into();
            let high = match self.facts(data[0]).shifted {
                _ if at % 4 != 0 => Some(data[0]),
                Some((whole, 16)) if length < 4 => Some(Word::Reg(whole)),
                _ => None,
            };
            let piece = high.map_or(piece, |whole| {
                data = smallvec![whole];
                if length == 1 { Piece::OtherByte } else { Piece::OtherShort }
            });
            let address = self.address(place, at);
            let data = self.tuple(Bank::Vector, &data);
            self.transfer(spelling(place.route, piece, true), manner, &[], &address, &[data.into()]);
            at += length;
        }
    }

    fn transfer(&mut self, names: &str, manner: Manner, results: &[Operand], address: &Address, data: &[Operand]) {
        self.access(names, manner.class, results, address, data).modifiers.extend_from_slice(manner.policy);
    }

    /// Words at a fixed distance from a scalar, in scratch memory.
    pub fn load_from_stack(&mut self, base: Word, offset: u32, count: usize) -> Words {
        let manner = Manner::plain(Class::Load(Memory::Scratch), Align::of(4));
        self.load_bytes(&Place::new(Route::Scratch, &[base], offset.into()), 4 * count as u32, manner)
    }

    pub fn store_to_stack(&mut self, base: Word, offset: u32, words: &[Word]) {
        let manner = Manner::plain(Class::Store(Memory::Scratch), Align::of(4));
        self.store_bytes(&Place::new(Route::Scratch, &[base], offset.into()), words, 4 * words.len() as u32, manner);
    }
}
