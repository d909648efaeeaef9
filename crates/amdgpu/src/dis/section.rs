//! One section: its header, and its contents cut at every symbol.

use std::ops::Range;

use super::Printer;
use super::symbols::spelt;
use crate::descriptor;
use crate::isa::{Isa, NOP};
use crate::object::{Section, SectionKind, SymbolKind, flag};
use crate::syntax::WAVE_SIZE;
use crate::text::Text;

/// The hardware starts a kernel only at a multiple of this.
const KERNEL_ALIGN: u64 = 256;

/// What happens at an offset, in the order in which it is printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End(usize),
    Start(usize),
    /// Of a descriptor that is printed as directives, which also print its bytes.
    Descriptor(usize),
}

/// How many symbols of each kind cover an offset.
#[derive(Clone, Copy, Default)]
struct Inside {
    functions: i32,
    variables: i32,
}

impl Printer<'_> {
    /// Prints `range` of a section, with these symbols. It `repeats` if an earlier one has its name and group.
    pub(super) fn section(&mut self, index: usize, repeats: bool, range: Range<u64>, symbols: &[usize]) {
        let section = &self.object.sections[index];
        self.header(index, repeats);
        self.align(section, range.start, section.align);
        let events = self.events(&range, symbols);
        let mut offset = range.start;
        let mut inside = Inside::default();
        for (number, &(at, event)) in events.iter().enumerate() {
            if at > offset {
                let next =
                    events[number..].iter().take_while(|other| other.0 == at).map(|other| self.alignment(other.1));
                let align = next.max().filter(|_| inside.functions == 0).unwrap_or(1);
                let padded = at - padding(section, offset..at, align);
                let end = if self.is_bare(index, padded..at) { padded } else { at };
                self.contents(index, offset..end, inside);
                offset = at;
            }
            let (Event::End(symbol) | Event::Start(symbol) | Event::Descriptor(symbol)) = event;
            let entry = &self.object.symbols[symbol];
            let has_end = events.binary_search(&(entry.value.wrapping_add(entry.size), Event::End(symbol))).is_ok();
            let change = if matches!(event, Event::End(_)) { -1 } else { i32::from(has_end) };
            inside.functions += change * i32::from(entry.kind == SymbolKind::FUNCTION);
            inside.variables += change * i32::from(entry.kind == SymbolKind::OBJECT);
            offset += self.event(index, at, event, has_end);
        }
        self.contents(index, offset..range.end, inside);
        self.labels_at(index, range.end..range.end + 1);
        // A symbol may lie outside its section.
        for &symbol in symbols.iter().filter(|&&symbol| self.object.symbols[symbol].value > range.end) {
            self.declare(symbol);
            self.directive(
                ".set",
                symbol,
                &format!(", . + {}", (self.object.symbols[symbol].value - range.end) as i64),
            );
            self.numeric_size(symbol);
        }
    }

    fn events(&self, range: &Range<u64>, symbols: &[usize]) -> Vec<(u64, Event)> {
        let descriptors = symbols
            .iter()
            .filter(|&&symbol| self.is_spelled_out(symbol))
            .map(|&symbol| self.object.symbols[symbol].value);
        let mut descriptors: Vec<u64> = descriptors.collect();
        descriptors.sort_unstable();
        let splits_one = |at: u64| {
            descriptors[..descriptors.partition_point(|&start| start < at)]
                .last()
                .is_some_and(|start| at - start < descriptor::SIZE as u64)
        };
        let mut events = Vec::new();
        for (index, symbol) in symbols
            .iter()
            .map(|&index| (index, &self.object.symbols[index]))
            .filter(|(_, symbol)| symbol.value <= range.end)
        {
            if self.is_spelled_out(index) {
                events.push((symbol.value, Event::Descriptor(index)));
                continue;
            }
            events.push((symbol.value, Event::Start(index)));
            let end = symbol
                .value
                .checked_add(symbol.size)
                .filter(|&end| symbol.size > 0 && end <= range.end && !splits_one(end));
            events.extend(end.map(|end| (end, Event::End(index))));
        }
        events.sort_unstable();
        events
    }

    /// Whether no label and no relocation lies in `range`.
    pub(super) fn is_bare(&self, section: usize, range: Range<u64>) -> bool {
        self.labels.within(section, range.clone()).is_empty() && self.relocations(section, range).is_empty()
    }

    fn is_spelled_out(&self, symbol: usize) -> bool {
        self.kernels.get(&symbol).is_some_and(|kernel| kernel.descriptor == symbol && kernel.directives.is_ok())
    }

    /// The alignment that a symbol has to keep when the source is edited.
    fn alignment(&self, event: Event) -> u64 {
        match event {
            Event::End(_) => 1,
            Event::Descriptor(_) => descriptor::SIZE as u64,
            Event::Start(symbol) => match (self.kernels.get(&symbol), self.object.symbols[symbol].kind) {
                (Some(kernel), _) if kernel.code == Some(symbol) => KERNEL_ALIGN,
                (Some(_), _) => descriptor::SIZE as u64,
                (_, SymbolKind::OBJECT) => 1 << self.object.symbols[symbol].value.trailing_zeros().min(4),
                _ => 1,
            },
        }
    }

    /// Prints `.p2align`, for as much of `align` as changes neither `offset` nor the section's own alignment.
    fn align(&mut self, section: &Section, offset: u64, align: u64) {
        let power = align.min(section.align).ilog2().min(offset.trailing_zeros());
        if power > 0 {
            self.out.add(".p2align ").decimal(power).add("\n");
        }
    }

    /// Prints an event, whose symbol `has_end` if another will give its size, and returns how many bytes that covers.
    fn event(&mut self, section: usize, at: u64, event: Event, has_end: bool) -> u64 {
        let symbol = match event {
            Event::End(symbol) => {
                self.directive(".size", symbol, &format!(", . - {}", self.names[symbol]));
                return 0;
            }
            Event::Start(symbol) | Event::Descriptor(symbol) => symbol,
        };
        let entry = &self.object.symbols[symbol];
        let kernel = self.kernels.get(&symbol).cloned();
        if entry.kind != SymbolKind::NONE {
            self.out.push('\n');
        }
        if at > 0 {
            self.align(&self.object.sections[section], at, self.alignment(event));
        }
        match kernel.as_deref().map(|kernel| (kernel, kernel.code, &kernel.directives)) {
            Some((kernel, Some(code), Ok(directives))) if event == Event::Descriptor(symbol) => {
                self.labels_at(section, at..at + descriptor::SIZE as u64);
                self.descriptor(kernel, code, directives);
                return descriptor::SIZE as u64;
            }
            Some((kernel, _, Err(why))) if kernel.descriptor == symbol => {
                _ = self.out.add("; This descriptor is in bytes: ").add(why).add(".\n")
            }
            Some((kernel, ..)) => self.wave_size(kernel.wave64),
            None if entry.kind == SymbolKind::FUNCTION => self.wave_size(self.kernels_are_wave64),
            None => {}
        }
        self.declare(symbol);
        if !has_end {
            self.numeric_size(symbol);
        }
        self.out.add(&self.names[symbol]).add(":\n");
        0
    }

    fn wave_size(&mut self, wave64: bool) {
        let isa = Isa::new(self.isa.set, wave64);
        if std::mem::replace(&mut self.isa, isa) != isa {
            self.out.add(".set ").add(WAVE_SIZE).add(if wave64 { ", 64\n" } else { ", 32\n" });
        }
    }

    /// Prints the labels in `range`, which starts here. Those after its start lie inside something.
    pub(super) fn labels_at(&mut self, section: usize, range: Range<u64>) {
        for &offset in self.labels.within(section, range.clone()) {
            self.out.push_str(if offset == range.start { "" } else { ".set " });
            self.labels.write(section as u32, offset, &mut self.out);
            match offset - range.start {
                0 => self.out.add(":\n"),
                distance => self.out.add(", . + ").decimal(distance as i64).add("\n"),
            };
        }
    }

    fn header(&mut self, index: usize, repeats: bool) {
        let section = &self.object.sections[index];
        let letters = flag::LETTERS.iter().filter(|&&(_, flag)| section.has(flag));
        let flags = match letters.clone().map(|(_, flag)| flag).sum::<u64>() == section.flags {
            true => letters.map(|&(letter, _)| char::from(letter)).collect(),
            false => format!("{:#x}", section.flags),
        };
        self.out.add("\n.section ").add(&spelt(&section.name)).add(",\"").add(&flags).add("\",@");
        match SectionKind::NAMES.iter().find(|(_, kind)| *kind == section.kind) {
            Some((name, _)) => self.out.add(name),
            None => self.out.hex(section.kind.0),
        };
        if section.has(flag::MERGE) {
            self.out.add(",").decimal(section.entry_size as i64);
        }
        match section.follows {
            Some(leader) => self.labels.write(leader, 0, self.out.add(",")),
            None if section.has(flag::FOLLOWS) => self.out.push_str(",0"),
            None => {}
        }
        if let Some(group) = &section.group {
            self.out.add(",").add(&spelt(&group.signature)).add(if group.comdat { ",comdat" } else { "" });
        }
        if repeats {
            self.out.add(",unique,").decimal(index as i64);
        }
        self.out.push('\n');
    }

    fn contents(&mut self, index: usize, range: Range<u64>, inside: Inside) {
        let section = &self.object.sections[index];
        if section.has(flag::EXECUTE) && section.kind != SectionKind::ZEROS && inside.variables == 0 {
            self.code(index, range, inside.functions > 0);
        } else {
            self.data(index, range);
        }
    }
}

/// How many bytes at the end of `range` are what aligning to `align` would add.
fn padding(section: &Section, range: Range<u64>, align: u64) -> u64 {
    let is_aligned = align <= section.align && range.end.is_multiple_of(align) && section.has(flag::EXECUTE);
    let Some(bytes) = section.data.get(range.start as usize..range.end as usize).filter(|_| is_aligned) else {
        return 0;
    };
    let nops = bytes.as_rchunks().1.iter().rev().take_while(|word| **word == NOP.to_le_bytes()).count() as u64;
    (4 * nops).min(align.saturating_sub(4))
}
