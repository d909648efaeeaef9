//! What a wave waits for: `vmcnt(0) lgkmcnt(1)`, `depctr_va_vdst(0)` and `instid0(VALU_DEP_1)`.

use warpsmith_amdgpu_spec::Bits;
use warpsmith_base::Result;

use super::Names;
use crate::isa::{Generation, InstructionSet, Isa, Parser};
use crate::text::Text;

/// A field that means "do not wait" when all its bits are set. One that a processor lacks has no bits.
type Counter = (&'static str, Bits);

pub fn waits(isa: Isa) -> [Counter; 3] {
    let [vm, export, lgkm] = match isa.generation() {
        Generation::Gfx7 | Generation::Gfx8 => [Bits::at(0, 4), Bits::at(4, 3), Bits::at(8, 4)],
        Generation::Gfx9 => [Bits::of([(0, 4), (14, 2)]), Bits::at(4, 3), Bits::at(8, 4)],
        Generation::Gfx10 => [Bits::of([(0, 4), (14, 2)]), Bits::at(4, 3), Bits::at(8, 6)],
        _ => [Bits::at(10, 6), Bits::at(0, 3), Bits::at(4, 6)],
    };
    [("vmcnt", vm), ("expcnt", export), ("lgkmcnt", lgkm)]
}

pub fn dependencies(isa: Isa) -> [Counter; 7] {
    [
        ("depctr_hold_cnt", Bits::at(7, u8::from(isa.set >= InstructionSet::Gfx1030))),
        ("depctr_sa_sdst", Bits::at(0, 1)),
        ("depctr_va_vdst", Bits::at(12, 4)),
        ("depctr_va_sdst", Bits::at(9, 3)),
        ("depctr_va_ssrc", Bits::at(8, 1)),
        ("depctr_va_vcc", Bits::at(1, 1)),
        ("depctr_vm_vsrc", Bits::at(2, 3)),
    ]
}

fn idle(counters: &[Counter]) -> u128 {
    counters.iter().fold(0, |bits, (_, place)| bits | place.mask())
}

pub fn print(counters: &[Counter], value: u32, out: &mut String) {
    let bits = u128::from(value);
    let idle = idle(counters);
    if bits & !idle != 0 {
        out.hex(value);
        return;
    }
    let shown = counters.iter().filter(|(_, place)| place.width() > 0 && (bits == idle || !bits & place.mask() != 0));
    for (index, (name, place)) in shown.enumerate() {
        out.add(if index == 0 { "" } else { " " }).add(name).add("(").decimal(place.get(bits)).add(")");
    }
}

const CAUSES: Names = Names(
    "NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 FMA_ACCUM_CYCLE_1 \
     SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3",
);
const DELAY: [(&str, Bits, Names); 3] = [
    ("instid0", Bits::at(0, 4), CAUSES),
    ("instskip", Bits::at(4, 3), Names("SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4")),
    ("instid1", Bits::at(7, 4), CAUSES),
];

pub fn print_delay(value: u32, out: &mut String) {
    let parts = DELAY.map(|(part, place, names)| (part, place.get(value.into()), names));
    if value == 0 || value >> 11 != 0 || parts.iter().any(|(_, field, names)| names.name(*field).is_none()) {
        out.decimal(value);
        return;
    }
    for (index, (part, field, names)) in parts.into_iter().filter(|part| part.1 != 0).enumerate() {
        out.add(if index == 0 { "" } else { " | " }).add(part).add("(").add(names.name(field).unwrap_or("")).add(")");
    }
}

impl Parser<'_, '_> {
    /// Reads counters up to the end of the statement. One whose name ends in `_sat` takes any number.
    pub(super) fn counters(&mut self, counters: &[Counter], first: &[u8]) -> Result<u32> {
        let mut bits = idle(counters);
        let mut word = first;
        loop {
            let name = word.strip_suffix(b"_sat").unwrap_or(word);
            let Some((counter, place)) =
                counters.iter().find(|(counter, place)| counter.as_bytes() == name && place.width() > 0)
            else {
                let known = counters.iter().map(|counter| counter.0);
                return Err(self.unknown_name("counter", word, self.cursor.position - word.len(), known));
            };
            let most = (1 << place.width()) - 1;
            self.cursor.expect(b'(')?;
            let count = self.bounded(0, if name == word { most } else { i32::MAX }, counter)?;
            self.cursor.expect(b')')?;
            bits = place.set(bits, count.min(most) as u32);
            if !(self.cursor.eat(b'&') || self.cursor.eat(b',')) && self.cursor.at_end() {
                return Ok(bits as u32);
            }
            word = self.cursor.word();
        }
    }

    pub(super) fn delay(&mut self, first: &[u8]) -> Result<u32> {
        let mut bits = 0;
        let mut word = first;
        loop {
            let Some((_, place, names)) = DELAY.into_iter().find(|part| part.0.as_bytes() == word) else {
                let known = DELAY.into_iter().map(|part| part.0);
                return Err(self.unknown_name("part of a delay", word, self.cursor.position - word.len(), known));
            };
            self.cursor.expect(b'(')?;
            bits |= place.spread(self.one_of(names)?) as u32;
            self.cursor.expect(b')')?;
            if !self.cursor.eat(b'|') {
                return Ok(bits);
            }
            word = self.cursor.word();
        }
    }
}
