//! Loads, stores and atomics, in the spellings of each generation.

use smallvec::smallvec;
use warpsmith_amdgpu::isa::{Access as Use, Encoding, Generation, InstructionSet, Memory, Modifier, Role};
use warpsmith_base::float::Format;
use warpsmith_sanitizer::Scope;

use super::operands::Lowering;
use crate::arithmetic::atomic::Atomic;
use crate::program::memory::{Access, Action, Addressing, Formatted, Offsets, ScalarAccess, ScalarAction};
use crate::program::vector::Rest;
use crate::program::{Field, Op};
use crate::row::RowId;
use crate::scalars::{M0, ScalarSource};

/// The bytes that a word of a name stands for, and whether they have a sign.
fn width(word: &str) -> Option<(usize, bool)> {
    let bytes = match word {
        "byte" | "ubyte" | "sbyte" => 1,
        "short" | "ushort" | "sshort" => 2,
        "dword" => 4,
        _ => match word.strip_prefix("dwordx") {
            Some(count) => 4 * count.parse::<usize>().ok()?,
            None => word.strip_prefix(['b', 'u', 'i'])?.parse::<usize>().ok()? / 8,
        },
    };
    Some((bytes, word.starts_with('i') || word == "sbyte" || word == "sshort"))
}

impl Lowering<'_> {
    fn with_role(&self, role: Role) -> impl Iterator<Item = usize> {
        self.effects
            .operands
            .iter()
            .enumerate()
            .filter(move |(_, operand)| operand.role == role)
            .map(|(index, _)| index)
    }

    fn row_with(&self, role: Role) -> Option<RowId> {
        self.row(self.with_role(role).next()?)
    }

    /// Zero if there is no such operand.
    fn scalar_with(&self, role: Role) -> Option<ScalarSource> {
        self.with_role(role).next().map_or(Some(ScalarSource::constant(0)), |index| self.scalar_source(index))
    }

    fn says(&self, word: &str) -> bool {
        self.name.split('_').any(|it| it == word)
    }

    fn width(&self) -> Option<(usize, bool)> {
        self.name.split('_').find_map(width)
    }

    fn offset(&self) -> i64 {
        self.instruction.modifier(Modifier::Offset).unwrap_or(0).into()
    }

    /// Before gfx942 and on gfx10 and gfx11, no bit of a store says anything of its scope.
    fn scope(&self) -> Option<Scope> {
        let is_nontemporal = self.generation() == Generation::Gfx9 && self.has(Modifier::Slc);
        match self.modifier(Modifier::Scope) {
            _ if self.effects.memory == Memory::Atomic => None,
            2.. => Some(Scope::Device),
            _ if self.has(Modifier::Sc1) => Some(Scope::Device),
            1 => Some(Scope::Block),
            _ if self.has(Modifier::Sc0) => Some(Scope::Block),
            _ if self.effects.memory != Memory::Load || !self.has(Modifier::Glc) || is_nontemporal => None,
            _ if self.generation() == Generation::Gfx10 && !self.has(Modifier::Dlc) => Some(Scope::Block),
            _ => Some(Scope::Device),
        }
    }

    /// A load or a store of one value.
    fn transfer(&self) -> Option<Action> {
        let (bytes, is_signed) = self.width()?;
        let shift = if self.says("hi") { 16 } else { 0 };
        if self.effects.memory == Memory::Store {
            return Some(Action::Store { from: self.row_with(Role::Data)?, bytes, shift });
        }
        if self.says("lds") || self.has(Modifier::Lds) {
            return Some(Action::LoadToLds { bytes, is_signed });
        }
        let to = self.row_with(Role::Destination)?;
        if self.says("tr") && self.effects.encoding == Encoding::Ds {
            let bits = self.name.rsplit_once("_b")?.1.parse().ok()?;
            return Some(Action::LoadTransposed { to, bytes, bits, lanes: 16, is_halved: false });
        } else if self.says("tr") {
            return Some(Action::LoadTransposed { to, bytes, bits: bytes, lanes: 8, is_halved: self.entry.isa.wave64 });
        }
        let rest = if self.keeps_other_half() { Rest::Kept } else { Rest::Zeros };
        Some(Action::Load { to, bytes, is_signed, part: self.says("d16").then_some((Field { shift, bits: 16 }, rest)) })
    }

    pub fn vector_memory(&self) -> Option<Op> {
        if self.has(Modifier::Tfe) {
            return None;
        }
        let address = self.row_with(Role::Address);
        let offsets = if self.says("addtid") { Offsets::ByLane } else { address.map_or(Offsets::Zero, Offsets::Row) };
        let has_base = self.with_role(Role::Base).next().is_some();
        let addressing = match self.effects.encoding {
            Encoding::Flat => Addressing::Flat(address?),
            Encoding::Global if has_base => Addressing::Based(
                ScalarSource::register(self.scalar_register(self.with_role(Role::Base).next()?)?, 2),
                offsets,
            ),
            Encoding::Global => Addressing::Global(address?),
            Encoding::Scratch => Addressing::Scratch(self.scalar_with(Role::Base)?, offsets),
            Encoding::Mubuf | Encoding::Mtbuf => {
                let index = address.filter(|_| self.has(Modifier::Idxen));
                Addressing::Buffer {
                    descriptor: self.scalar_register(self.with_role(Role::Resource).next()?)?,
                    index,
                    offset: address.filter(|_| self.has(Modifier::Offen)).map(|row| row + usize::from(index.is_some())),
                    scalar_offset: self.scalar_with(Role::Offset)?,
                }
            }
            _ => return None,
        };
        let action = match self.name.split_once("_atomic_") {
            Some((_, operation)) => self.vector_atomic(operation)?,
            None if self.says("format") => Action::Convert(self.formatted()?),
            None => self.transfer()?,
        };
        let actions = smallvec![(self.offset(), action)];
        Some(Op::Memory(Box::new(Access { addressing, actions, scope: self.scope(), issue: self.issue() })))
    }

    fn formatted(&self) -> Option<Formatted> {
        let is_store = self.effects.memory == Memory::Store;
        let is_typed = self.name.starts_with("tbuffer");
        let rest = if self.keeps_other_half() { Rest::Kept } else { Rest::Zeros };
        Some(Formatted {
            row: self
                .row_with(if is_store { Role::Data } else { Role::Destination })
                .filter(|_| !self.has(Modifier::Lds))?,
            is_store,
            components: self.name.rsplit_once('_')?.1.len(),
            first_half: self.says("d16").then_some((self.says("hi").into(), rest)),
            format: is_typed.then(|| self.modifier_or(Modifier::Format, 1)),
        })
    }

    fn vector_atomic(&self, operation: &str) -> Option<Action> {
        let (mut atomic, bytes) = Atomic::named(operation)?;
        if let Atomic::AddFloats { format: Format::F32, flushes } = &mut atomic {
            *flushes = matches!(self.entry.isa.set, InstructionSet::Gfx908 | InstructionSet::Gfx90a);
        }
        let data = self.row_with(Role::Data)?;
        let returns_in_place = self.effects.operands[0].access == Use::Update;
        let to = if returns_in_place { Some(data) } else { self.row_with(Role::Destination) };
        let second = if atomic.has_two_operands() { data + bytes / 4 } else { data };
        Some(Action::Update { atomic, bytes, data: [data, second], to })
    }

    pub fn lds(&self) -> Option<Op> {
        if self.has(Modifier::Gds) {
            return None;
        }
        let addressing = match self.row_with(Role::Address) {
            Some(row) => Addressing::Lds(ScalarSource::constant(0), Offsets::Row(row)),
            None if self.says("addtid") => {
                Addressing::Lds(ScalarSource { mask: 0xffff, ..ScalarSource::register(M0, 1) }, Offsets::ByLane)
            }
            None => Addressing::Lds(ScalarSource::constant(0), Offsets::Zero),
        };
        let operation = self.name.split('_').nth(1)?;
        let actions = if self.says("2addr") || operation.ends_with('2') || operation.ends_with("2st64") {
            let (bytes, _) = self.width()?;
            let stride = if self.says("stride64") || operation.ends_with("st64") { 64 * bytes } else { bytes };
            let action = |index: usize| {
                let offset = self.modifier([Modifier::Offset0, Modifier::Offset1][index]) as usize * stride;
                let to = self.row_with(Role::Destination).map(|row| row + index * bytes / 4);
                let action = match (to, self.with_role(Role::Data).nth(index).and_then(|index| self.row(index))) {
                    (Some(to), None) => Action::Load { to, bytes, is_signed: false, part: None },
                    (None, Some(from)) => Action::Store { from, bytes, shift: 0 },
                    (to, data) => Action::Update { atomic: Atomic::Swap, bytes, data: [data?; 2], to },
                };
                Some((offset as i64, action))
            };
            smallvec![action(0)?, action(1)?]
        } else {
            let action = match (operation, self.effects.memory) {
                ("append" | "consume", _) => Action::Count { to: self.row(0)?, adds: operation == "append" },
                (_, Memory::Atomic) => self.lds_atomic()?,
                _ => self.transfer()?,
            };
            smallvec![(self.offset(), action)]
        };
        Some(Op::Memory(Box::new(Access { addressing, actions, scope: None, issue: self.issue() })))
    }

    fn lds_atomic(&self) -> Option<Action> {
        let (atomic, bytes) = Atomic::named(self.name.strip_prefix("ds_")?)?;
        let mut data = [self.row_with(Role::Data)?, self.row(self.with_role(Role::Data).last()?)?];
        // Before gfx11, the value that is expected comes first.
        if self.says("cmpst") {
            data.reverse();
        }
        Some(Action::Update { atomic, bytes, data, to: self.row_with(Role::Destination) })
    }

    pub fn scalar_memory(&self) -> Option<Op> {
        if self.says("scratch") {
            return None;
        }
        let (action, bytes) = match (self.name.split_once("_atomic_"), self.effects.memory) {
            (Some((_, operation)), _) => {
                let (atomic, bytes) = Atomic::named(operation)?;
                (ScalarAction::Update { atomic, returns: self.has(Modifier::Glc) }, bytes)
            }
            (None, Memory::Store) => (ScalarAction::Store, self.width()?.0),
            (None, _) => self.width().map(|(bytes, is_signed)| (ScalarAction::Load { is_signed }, bytes))?,
        };
        let (immediate, scalar_offset) = match self.immediate(2) {
            Some(immediate) => (immediate, ScalarSource::constant(0)),
            None => (0, self.scalar_source(2)?),
        };
        Some(Op::ScalarMemory(Box::new(ScalarAccess {
            base: self.scalar_register(1)?,
            is_buffer: self.says("buffer"),
            offset: immediate + self.offset(),
            scalar_offset,
            data: self.scalar_register(0)?,
            bytes,
            action,
            scope: self.scope(),
            issue: self.issue(),
        })))
    }
}
