//! Modifiers of memory instructions: buffer formats and temporal hints.

use warpsmith_base::Result;

use super::Names;
use crate::isa::tables::NameKind;
use crate::isa::{Generation, Instruction, Isa, Modifier, Parser};
use crate::text::Text;

/// Before gfx10 a format is one of these, and 16 times one of `NUMBERS`.
const LAYOUTS: Names = Names(
    "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 \
     RESERVED_15",
);
const NUMBERS: Names = Names("UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT");
const DEFAULT_LAYOUT: u32 = 1;

pub fn print_format(isa: Isa, bits: u32, out: &mut String) {
    if isa.generation() >= Generation::Gfx10 {
        match NameKind::Format.name(isa.set, bits) {
            Some(name) => out.add("[").add(name).add("]"),
            None => out.decimal(bits),
        };
        return;
    }
    let layout = LAYOUTS.name(bits & 15).filter(|_| bits & 15 != DEFAULT_LAYOUT).map(|name| ("BUF_DATA_FORMAT_", name));
    let number = NUMBERS.name(bits >> 4).filter(|_| bits >> 4 != 0).map(|name| ("BUF_NUM_FORMAT_", name));
    for (index, (prefix, name)) in layout.into_iter().chain(number).enumerate() {
        out.add(if index == 0 { "[" } else { "," }).add(prefix).add(name);
    }
    out.push(']');
}

/// Applies the older `dfmt:N` or `nfmt:N`, which each give a part of the format.
pub fn merge_format(instruction: &mut Instruction, name: &str, value: i32) {
    let earlier = instruction.modifier(Modifier::Format).unwrap_or(DEFAULT_LAYOUT as i32);
    instruction.modifiers.retain(|(modifier, _)| *modifier != Modifier::Format);
    let merged = if name == "dfmt" { earlier & !15 | value } else { earlier & 15 | value << 4 };
    instruction.modifiers.push((Modifier::Format, merged));
}

const HINTS: [(Modifier, &str, Names); 3] = [
    (Modifier::LoadHint, "TH_LOAD_", Names("RT NT HT LU NT_RT RT_NT NT_HT RESERVED")),
    (Modifier::StoreHint, "TH_STORE_", Names("RT NT HT WB NT_RT RT_NT NT_HT NT_WB")),
    (
        Modifier::AtomicHint,
        "TH_ATOMIC_",
        Names("RT RETURN NT NT_RETURN CASCADE_RT CASCADE_RT_RETURN CASCADE_NT CASCADE_NT_RETURN"),
    ),
];
/// With the scope of the whole system, a load's or a store's hint 3 has another meaning.
const BYPASS: u32 = 3;

pub fn print_hint(modifier: Modifier, bits: u32, instruction: &Instruction, out: &mut String) {
    let bypasses =
        modifier != Modifier::AtomicHint && bits == BYPASS && instruction.modifier(Modifier::Scope) == Some(3);
    for (_, prefix, names) in HINTS.iter().filter(|hint| hint.0 == modifier) {
        out.add("th:").add(prefix).add(if bypasses { "BYPASS" } else { names.name(bits).unwrap_or_default() });
    }
}

impl Parser<'_, '_> {
    /// Reads what follows `format:[`.
    pub(super) fn format(&mut self) -> Result<i32> {
        let start = self.cursor.position;
        let mut layout = DEFAULT_LAYOUT;
        let mut number = 0;
        loop {
            let word = self.cursor.word();
            if let Some(unified) = NameKind::Format.value(self.isa.set, word) {
                return self.cursor.expect(b']').map(|()| unified as i32);
            } else if let Some(value) = word.strip_prefix(b"BUF_DATA_FORMAT_").and_then(|name| LAYOUTS.value(name)) {
                layout = value;
            } else if let Some(value) = word.strip_prefix(b"BUF_NUM_FORMAT_").and_then(|name| NUMBERS.value(name)) {
                number = value;
            } else {
                let known = NameKind::Format.names(self.isa.set).map(|name| name.1);
                return Err(self.unknown_name("buffer format", word, self.cursor.position - word.len(), known));
            }
            if !self.cursor.eat(b',') {
                self.cursor.expect(b']')?;
                return self.joined_format(layout, number, start);
            }
        }
    }

    fn joined_format(&self, layout: u32, number: u32, start: usize) -> Result<i32> {
        // The invalid format is 0 on every processor.
        if self.isa.generation() < Generation::Gfx10 || (layout, number) == (0, 0) {
            return Ok((layout | number << 4) as i32);
        }
        let name = format!("BUF_FMT_{}_{}", LAYOUTS.name(layout).unwrap_or(""), NUMBERS.name(number).unwrap_or(""));
        let unified = NameKind::Format.value(self.isa.set, name.as_bytes());
        unified
            .map(|value| value as i32)
            .ok_or_else(|| self.unknown_name("buffer format", name.as_bytes(), start, [].into_iter()))
    }

    /// Reads what follows `th:`.
    pub(super) fn hint(&mut self) -> Result<(Modifier, i32)> {
        let word = self.cursor.word();
        let found = HINTS.iter().find_map(|(modifier, prefix, names)| match word.strip_prefix(prefix.as_bytes())? {
            b"BYPASS" if *modifier != Modifier::AtomicHint => Some((*modifier, BYPASS as i32)),
            b"RT_RETURN" if *modifier == Modifier::AtomicHint => Some((*modifier, 1)),
            name => Some((*modifier, names.value(name)? as i32)),
        });
        let found = found.or((word == b"TH_DEFAULT").then_some((Modifier::LoadHint, 0)));
        found.ok_or_else(|| self.unknown_name("temporal hint", word, self.cursor.position - word.len(), [].into_iter()))
    }
}
