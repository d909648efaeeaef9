//! Turns the addresses in a linked object back into relocations, so that it can be edited and linked again.

use rustc_hash::FxHashMap;

use super::debug_addresses;
use crate::descriptor::ENTRY;
use crate::isa::{self, Decoded, Decoder, Isa, Register, Step, Value};
use crate::object::{
    Anchor, CodeObject, Home, Relocation, RelocationKind as Kind, Section, SectionKind, Symbol, SymbolKind, flag,
};

/// How many instructions after `s_getpc_b64` are searched for the two that add to its result.
const WINDOW: usize = 8;

/// What only a linked object has.
#[derive(Default)]
pub struct Linked {
    /// Of each section.
    pub addresses: Vec<u64>,
    /// For the loader, at addresses.
    pub relocations: Vec<Relocation>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Named {
    section: u32,
    offset: u64,
    symbol: u32,
}

struct Unlinker<'o> {
    object: &'o CodeObject<'o>,
    addresses: &'o [u64],
    /// The address and the number of each loaded section, in order.
    loaded: Vec<(u64, u32)>,
    /// The symbols that a relocation can name without changing its meaning, by section and offset.
    named: Vec<Named>,
    /// What each entry of the global offset table points to.
    table: FxHashMap<u64, (Anchor, i64)>,
    found: Vec<(usize, Relocation)>,
}

pub fn unlink<'a>(mut object: CodeObject<'a>, linked: &Linked) -> CodeObject<'a> {
    let mut unlinker = Unlinker::new(&object, &linked.addresses);
    linked.relocations.iter().for_each(|relocation| unlinker.pointer(*relocation));
    unlinker.entries();
    unlinker.debug_addresses();
    (0..object.sections.len())
        .filter(|&index| object.sections[index].has(flag::EXECUTE))
        .for_each(|index| unlinker.code(index));
    let mut found = unlinker.found;
    found.sort_by_key(|(section, relocation)| (*section, relocation.offset));
    for (section, relocation) in found {
        let section = &mut object.sections[section];
        if let Some(bytes) = section
            .data
            .to_mut()
            .get_mut(relocation.offset as usize..)
            .and_then(|rest| rest.get_mut(..relocation.kind.bytes()))
        {
            bytes.fill(0);
            section.relocations.push(relocation);
        }
    }
    object.sections.iter_mut().for_each(Section::settle_merging);
    object
}

impl<'o> Unlinker<'o> {
    fn new(object: &'o CodeObject<'o>, addresses: &'o [u64]) -> Self {
        let sections = object.sections.iter().zip(addresses).zip(0..);
        let mut loaded: Vec<_> = sections
            .filter(|((section, _), _)| section.has(flag::ALLOC) && section.size() > 0)
            .map(|((_, at), index)| (*at, index))
            .collect();
        loaded.sort_unstable();
        let name = |(data, symbol): (&Symbol, u32)| match data.home {
            Home::Section(section) if !data.is_preemptible() && data.kind != SymbolKind::NONE => {
                Some(Named { section, offset: data.value, symbol })
            }
            _ => None,
        };
        let mut named: Vec<_> = object.symbols.iter().zip(0..).filter_map(name).collect();
        named.sort_unstable();
        Unlinker { object, addresses, loaded, named, table: FxHashMap::default(), found: Vec::new() }
    }

    /// The section that holds `address` or ends there, and the offset in it.
    fn place(&self, address: u64) -> Option<(u32, u64)> {
        let &(start, section) = self.loaded[..self.loaded.partition_point(|&(start, _)| start <= address)].last()?;
        (address - start <= self.object.sections[section as usize].size()).then_some((section, address - start))
    }

    fn anchor(&self, address: u64) -> Option<(Anchor, i64)> {
        let (section, offset) = self.place(address)?;
        let before = self.named.partition_point(|named| (named.section, named.offset) <= (section, offset));
        let size = |named: &Named| self.object.symbols[named.symbol as usize].size.max(1);
        Some(match self.named[..before].last() {
            Some(named) if named.section == section && offset - named.offset < size(named) => {
                (Anchor::Symbol(named.symbol), (offset - named.offset) as i64)
            }
            _ => (Anchor::Section(section), offset as i64),
        })
    }

    /// A pointer that the loader fills in: in data, or in the global offset table.
    fn pointer(&mut self, relocation: Relocation) {
        let (kind, (anchor, addend)) = match self.anchor(relocation.addend as u64) {
            Some(target) if relocation.kind == Kind::Relative64 => (Kind::Abs64, target),
            _ => (relocation.kind, (relocation.anchor, relocation.addend)),
        };
        match self
            .place(relocation.offset)
            .filter(|&(section, offset)| offset < self.object.sections[section as usize].size())
        {
            Some((section, offset)) => self.found.push((section as usize, Relocation { offset, kind, anchor, addend })),
            None => _ = self.table.insert(relocation.offset, (anchor, addend)),
        }
    }

    /// The distance from each descriptor to its kernel.
    fn entries(&mut self) {
        let by_name = self.object.symbols_by_name();
        for descriptor in self.object.descriptors() {
            let start = self.object.symbols[descriptor.symbol].value;
            let distance = u64::from_le_bytes(std::array::from_fn(|at| descriptor.bytes[ENTRY.start + at]));
            let address = self.addresses[descriptor.section].wrapping_add(start).wrapping_add(distance);
            let is_there = |&&kernel: &&usize| {
                let symbol = &self.object.symbols[kernel];
                !symbol.is_preemptible()
                    && self
                        .place(address)
                        .is_some_and(|(section, at)| (Home::Section(section), at) == (symbol.home, symbol.value))
            };
            let kernel =
                by_name.get(descriptor.kernel_name).filter(is_there).map(|&kernel| (Anchor::Symbol(kernel as u32), 0));
            if let Some((anchor, addend)) = kernel.or_else(|| self.anchor(address)) {
                let offset = start + ENTRY.start as u64;
                let addend = addend.wrapping_add(ENTRY.start as i64);
                self.found.push((descriptor.section, Relocation { offset, kind: Kind::Rel64, anchor, addend }));
            }
        }
    }

    /// A variable in the LDS has a small address too, which may fall among the notes at the start of the file.
    fn debug_addresses(&mut self) {
        for address in debug_addresses::find(self.object) {
            let is_program = |(home, _): (u32, u64)| self.object.sections[home as usize].kind != SectionKind::NOTE;
            if let Some((anchor, addend)) = self.anchor(address.value)
                && self.place(address.value).is_some_and(is_program)
            {
                let relocation = Relocation { offset: address.offset, kind: Kind::Abs64, anchor, addend };
                self.found.push((address.section, relocation));
            }
        }
    }

    /// Code finds an address by adding two literals to the program counter.
    fn code(&mut self, section: usize) {
        let isa = Isa::new(self.object.target.processor.set(), false);
        let data = &*self.object.sections[section].data;
        // Only a word of `s_getpc_b64`'s encoding, with no source, is worth decoding.
        let is_sop1 = |(_, word): &(usize, &[u8; 4])| u32::from_le_bytes(**word) & 0xFF80_00FF == 0xBE80_0000;
        for (index, _) in data.as_chunks().0.iter().enumerate().filter(is_sop1) {
            let Some([(low_at, low), (high_at, high)]) = additions(isa, data, 4 * index) else { continue };
            let counter = 4 * index + 4;
            let address = self.addresses[section]
                .wrapping_add(counter as u64)
                .wrapping_add(u64::from(high) << 32 | u64::from(low));
            let indirect = self.table.get(&address).filter(|entry| matches!(entry, (Anchor::Symbol(_), 0)));
            let indirect = indirect.map(|&target| ([Kind::GotLo, Kind::GotHi], target));
            let Some((kinds, (anchor, addend))) =
                indirect.or_else(|| Some(([Kind::Rel32Lo, Kind::Rel32Hi], self.anchor(address)?)))
            else {
                continue;
            };
            for (kind, at) in kinds.into_iter().zip([low_at, high_at]) {
                let addend = addend.wrapping_add((at - counter) as i64);
                self.found.push((section, Relocation { offset: at as u64, kind, anchor, addend }));
            }
        }
    }
}

/// If `s_getpc_b64` lies at `start`: the places and values of the literals that are added to its two halves.
fn additions(isa: Isa, code: &[u8], start: usize) -> Option<[(usize, u32); 2]> {
    let mut end = start;
    let mut decoder = Decoder::new(isa);
    let steps = std::iter::from_fn(|| {
        let (step, bytes) = decoder.decode(&code[end..]);
        end += bytes;
        if let Step::Single(decoded) = step { Some((decoded.clone(), end)) } else { None }
    });
    let mut steps = steps.take(WINDOW);
    let (first, _) = steps.next().filter(|(first, _)| first.instruction.mnemonic.name() == "s_getpc_b64")?;
    let pair = first.instruction.operands[0].value;
    let halves = match pair {
        Value::Register(pair) => [0, 1].map(|half| Value::Register(Register::new(pair.file, pair.first + half, 1))),
        _ => [isa::Special::VccLo, isa::Special::VccHi].map(Value::Special),
    };
    let mut literal = |names: [&str; 2], half: Value| {
        let adds = |(decoded, _): &(Decoded, usize)| {
            names.contains(&decoded.instruction.mnemonic.name()) && decoded.instruction.operands[1].value == half
        };
        let (_, end) = steps.find(adds).filter(|(decoded, _)| decoded.literal == Some(2))?;
        Some((end - 4, u32::from_le_bytes(*code[end - 4..].first_chunk()?)))
    };
    Some([literal(["s_add_u32", "s_add_co_u32"], halves[0])?, literal(["s_addc_u32", "s_add_co_ci_u32"], halves[1])?])
}
