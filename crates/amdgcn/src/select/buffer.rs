//! Accesses through a buffer's descriptor, loads straight into LDS, and loads that transpose.

use smallvec::{SmallVec, smallvec};
use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::isa::{Generation, Modifier, Special};
use warpsmith_ir::{AtomicOp, Effects, Op, Scope, Value};

use super::Selector;
use super::address::Route;
use super::atomic::update_spellings;
use super::repack::word_count;
use super::words::{Words, ZERO, words_of};
use crate::mir::{Bank, Class, Memory, Operand};

const OFFSET_LIMIT: u32 = 1 << 12;

type Modifiers = SmallVec<[(Modifier, i32); 4]>;

/// What each lane adds to the descriptor's base.
struct Lanes {
    address: Operand,
    modifiers: Modifiers,
}

fn sized(verb: &str, bytes: u32) -> Option<String> {
    let [old, new] = match (bytes, verb) {
        (1, "load") => ["ubyte", "u8"],
        (2, "load") => ["ushort", "u16"],
        (1, _) => ["byte", "b8"],
        (2, _) => ["short", "b16"],
        (4, _) => ["dword", "b32"],
        (8, _) => ["dwordx2", "b64"],
        (12, _) => ["dwordx3", "b96"],
        (16, _) => ["dwordx4", "b128"],
        _ => return None,
    };
    Some(format!("buffer_{verb}_{new}|buffer_{verb}_{old}"))
}

impl Selector<'_> {
    pub fn descriptor(&mut self, value: Value, args: &[Value]) -> Words {
        let [base, stride, size, flags] = [0, 1, 2, 3].map(|index| self.words(args[index]));
        let [low, high] = base[..] else { return self.unsupported(value) };
        let high = self.zero_extended(high, 16);
        smallvec![low, self.shifted_or(stride[0], 16, high), size[0], flags[0]]
    }

    /// The bits of an intrinsic's last argument, as modifiers. `hint` is gfx12's for this kind of access.
    fn policy(&self, bits: i64, hint: Modifier) -> Modifiers {
        let fields: &[(Modifier, u32, i64)] = match self.processor.generation() {
            Generation::Gfx12 => &[(hint, 0, 7), (Modifier::Scope, 3, 3)],
            Generation::Gfx9 if self.processor.is_cdna3() => {
                &[(Modifier::Sc0, 0, 1), (Modifier::Nt, 1, 1), (Modifier::Sc1, 4, 1)]
            }
            Generation::Gfx9 => &[(Modifier::Glc, 0, 1), (Modifier::Slc, 1, 1)],
            _ => &[(Modifier::Glc, 0, 1), (Modifier::Slc, 1, 1), (Modifier::Dlc, 2, 1)],
        };
        fields
            .iter()
            .map(|&(modifier, shift, mask)| (modifier, (bits >> shift & mask) as i32))
            .filter(|(_, setting)| *setting != 0)
            .collect()
    }

    /// A constant in the offset may go in the instruction, unless that has one already.
    fn lanes(&mut self, index: Option<Value>, offset: Value, constant: Option<i64>) -> Lanes {
        let fits = |bits: &u64| *bits < OFFSET_LIMIT.into() && constant.is_none();
        let (own, constant) = match (self.function.bits(offset).filter(fits), self.operands_of(offset, Op::Add)) {
            (Some(bits), _) => (ZERO, bits as i64),
            // The hardware's sum does not wrap.
            (_, Some([base, step]))
                if let Some(bits) = self.function.bits(step).filter(fits)
                    && self.cannot_wrap(offset, base) =>
            {
                (self.word(base), bits as i64)
            }
            _ => (self.word(offset), constant.unwrap_or(0)),
        };
        let mut words: Words = index.map(|index| self.word(index)).into_iter().collect();
        words.extend((own != ZERO).then_some(own));
        let settings = [
            (Modifier::Idxen, index.is_some().into()),
            (Modifier::Offen, (own != ZERO).into()),
            (Modifier::Offset, constant as i32),
        ];
        let address = if words.is_empty() { Operand::Off } else { self.tuple(Bank::Vector, &words).into() };
        Lanes { address, modifiers: settings.into_iter().filter(|(_, setting)| *setting != 0).collect() }
    }

    fn cannot_wrap(&mut self, sum: Value, base: Value) -> bool {
        let word = self.word(base);
        self.function[sum].flags.contains(warpsmith_ir::Flags::NO_UNSIGNED_WRAP) || self.width(word) < 32
    }

    /// The descriptor and the scalar offset.
    fn scalar_part(&mut self, words: &[Words]) -> [Operand; 2] {
        let offset = match words[1][0] {
            ZERO if self.processor.generation() >= Generation::Gfx12 => Operand::Special(Special::Null),
            _ if self.processor.generation() >= Generation::Gfx12 => self.tuple(Bank::Scalar, &words[1]).into(),
            _ => self.small_or_scalar(&words[1]),
        };
        [self.tuple(Bank::Scalar, &words[0]).into(), offset]
    }

    pub fn buffer_access(&mut self, row: &Row, value: Value) -> Words {
        let args = self.function.args(value);
        let is_indexed = row.name.starts_with("struct");
        let (data, rest) = args.split_at(args.len() - 4 - usize::from(is_indexed));
        let &[.., offset, scalar_offset, bits] = rest else { return self.unsupported(value) };
        let ty = self.function.ty(data.first().copied().unwrap_or(value));
        let verb = if data.is_empty() { "load" } else { "store" };
        let update = row.name.rsplit_once("buffer.atomic.").map(|(_, update)| update);
        let bytes = self.context.types.store_size(ty) as u32;
        let names = match update {
            Some(update @ ("fmin" | "fmax")) => Some(format!(
                "buffer_atomic_{0}_num_f{1}|buffer_atomic_{0}_f{1}|buffer_atomic_f{0}{2}",
                &update[1..],
                ty.bits(),
                if bytes == 8 { "_x2" } else { "" }
            )),
            Some(update) => Some(update_spellings("buffer", update_named(update), ty)),
            None if row.name.ends_with("format") => "xyzw".get(..ty.lanes() as usize).map(|parts| match ty.bits() {
                16 => format!("buffer_{verb}_d16_format_{parts}|buffer_{verb}_format_d16_{parts}"),
                _ => format!("buffer_{verb}_format_{parts}"),
            }),
            None => sized(verb, bytes),
        };
        let Some(names) = names else {
            return self.refuse(value, format!("no one access to a buffer moves {bytes} bytes"));
        };
        let mut stored = Words::new();
        for &arg in data {
            let words = self.words(arg);
            stored.extend(self.densely(words, ty));
        }
        let lanes = self.lanes(is_indexed.then(|| rest[1]), offset, None);
        let hint = if update.is_some() {
            Modifier::AtomicHint
        } else if data.is_empty() {
            Modifier::LoadHint
        } else {
            Modifier::StoreHint
        };
        // Whether an update returns is not the argument's to say.
        let policy = self.policy(self.constant(bits) & !i64::from(update.is_some()), hint);
        let returns = data.is_empty() || update.is_some() && self.uses[value] > 0;
        let class = match self.function[value].effects().contains(Effects::SIDE_EFFECT) {
            true => Class::Ordered,
            false if returns => Class::Load(Memory::Global),
            false => Class::Store(Memory::Global),
        };
        let mut words = self.for_each_distinct(&[rest[0], scalar_offset], |this, scalars| {
            let [descriptor, scalar_offset] = this.scalar_part(scalars);
            if !returns {
                let stored = this.tuple(Bank::Vector, &stored);
                this.emit(&names, class, &[], &[stored.into(), lanes.address, descriptor, scalar_offset])
                    .modifiers
                    .extend(lanes.modifiers.into_iter().chain(policy));
                return Words::new();
            }
            let old = update.map(|_| this.consumable(&stored));
            let to = this.fresh_tuple(Bank::Vector, old.map_or(bytes.div_ceil(4) as u8, |old| old.count));
            this.emit(&names, class, &[to.into()], &[lanes.address, descriptor, scalar_offset])
                .modifiers
                .extend(lanes.modifiers.into_iter().chain(policy));
            if let Some(old) = old {
                this.tie(&[old]);
                this.mark_returning();
            }
            words_of(to)
        });
        words.truncate(bytes.div_ceil(4) as usize);
        if let ([word], ..4, false) = (&words[..], bytes, row.name.ends_with("format")) {
            self.with_width(*word, 8 * bytes as u8);
        }
        if returns { self.by_lanes(words, ty) } else { words }
    }

    fn mark_returning(&mut self) {
        match self.last().modifiers.iter_mut().find(|(modifier, _)| *modifier == Modifier::AtomicHint) {
            Some((_, hint)) => *hint |= 1,
            None => self.mark_update(true, Scope::Thread),
        }
    }

    pub fn buffer_to_lds(&mut self, row: &Row, value: Value) -> Words {
        let args = self.function.args(value);
        let &[descriptor, lds, size, .., offset, scalar_offset, constant, bits] = args else {
            return self.unsupported(value);
        };
        let Some(names) = sized("load", self.constant(size) as u32) else { return self.unsupported(value) };
        let lanes = self.lanes(row.name.starts_with("struct").then(|| args[3]), offset, Some(self.constant(constant)));
        let policy = self.policy(self.constant(bits), Modifier::LoadHint);
        let lds = self.word(lds);
        self.for_each_distinct(&[descriptor, scalar_offset], |this, scalars| {
            let [descriptor, scalar_offset] = this.scalar_part(scalars);
            this.set_m0(lds);
            let inst = this.emit(&names, Class::Ordered, &[], &[lanes.address, descriptor, scalar_offset]);
            inst.glued().with(Modifier::Lds, 1).modifiers.extend(lanes.modifiers.into_iter().chain(policy));
        });
        Words::new()
    }

    pub fn global_to_lds(&mut self, value: Value) -> Words {
        let &[pointer, lds, size, constant, bits] = self.function.args(value) else { return self.unsupported(value) };
        let Some(names) = sized("load", self.constant(size) as u32) else { return self.unsupported(value) };
        // The instruction's constant moves both addresses, so none of the pointer's may go there.
        let pointer = self.words(pointer);
        let sources = [self.tuple(Bank::Vector, &pointer).into(), Operand::Off];
        let policy = self.policy(self.constant(bits), Modifier::LoadHint);
        let offset = self.constant(constant) as i32;
        let lds = self.word(lds);
        self.set_m0(lds);
        self.emit(&names.replace("buffer_load", "global_load_lds"), Class::Ordered, &[], &sources)
            .glued()
            .with_any(Modifier::Offset, offset)
            .modifiers
            .extend(policy);
        Words::new()
    }

    pub fn transposed_load(&mut self, names: &str, value: Value) -> Words {
        let pointer = self.function.args(value)[0];
        let route: Route = self.route(pointer);
        let place = self.place(route, pointer);
        let address = self.address(&place, 0);
        let to = self.fresh_tuple(Bank::Vector, word_count(&self.context.types, self.function.ty(value)) as u8);
        self.access(names, Class::Load(route.memory()), &[to.into()], &address, &[]);
        words_of(to)
    }
}

/// `None` is the comparing one.
fn update_named(name: &str) -> Option<AtomicOp> {
    use AtomicOp::*;
    let names = ["swap", "add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax", "inc", "dec", "fadd"];
    let updates = [Exchange, Add, Sub, And, Or, Xor, Smin, Smax, Umin, Umax, IncrementWrap, DecrementWrap, Fadd];
    names.into_iter().zip(updates).find(|(known, _)| *known == name).map(|(_, update)| update)
}
