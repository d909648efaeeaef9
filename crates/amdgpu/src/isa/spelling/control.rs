//! Operands of scalar control instructions: `hwreg(…)`, `sendmsg(…)`, `gpr_idx(…)` and microcode versions.

use warpsmith_base::Result;

use super::Names;
use crate::isa::tables::NameKind;
use crate::isa::{Generation, Isa, Parser};
use crate::syntax::VERSION_NAMES;
use crate::text::Text;

const GEOMETRY: Names = Names("GS_OP_NOP GS_OP_CUT GS_OP_EMIT GS_OP_EMIT_CUT");
const SYSTEM: Names = Names("- SYSMSG_OP_ECC_ERR_INTERRUPT SYSMSG_OP_REG_RD - SYSMSG_OP_TTRACE_PC");
const INDEXED: Names = Names("SRC0 SRC1 SRC2 DST");

pub fn print_register(isa: Isa, bits: u32, out: &mut String) {
    let register = bits & 63;
    let offset = bits >> 6 & 31;
    let width = (bits >> 11) + 1;
    out.push_str("hwreg(");
    match NameKind::HardwareRegister.name(isa.set, register) {
        Some(name) => out.add(name),
        None => out.decimal(register),
    };
    if (offset, width) != (0, 32) {
        out.add(", ").decimal(offset).add(", ").decimal(width);
    }
    out.push(')');
}

/// From gfx11 a message is a number alone. Before, it has an operation and a stream.
fn has_operations(isa: Isa) -> bool {
    isa.generation() < Generation::Gfx11
}

pub fn print_message(isa: Isa, bits: u32, out: &mut String) {
    let (id, operation, stream) =
        if has_operations(isa) { (bits & 15, bits >> 4 & 7, bits >> 8 & 3) } else { (bits & 255, 0, 0) };
    if id | operation << 4 | stream << 8 != bits {
        out.decimal(bits);
        return;
    }
    out.push_str("sendmsg(");
    let name = NameKind::Message.name(isa.set, id);
    match (name, GEOMETRY.name(operation), SYSTEM.name(operation), operation, stream) {
        (Some(name @ ("MSG_GS" | "MSG_GS_DONE")), Some(named), _, 1.., _) => {
            out.add(name).add(", ").add(named).add(", ").decimal(stream)
        }
        (Some(name @ "MSG_GS_DONE"), Some(named), _, 0, 0) | (Some(name @ "MSG_SYSMSG"), _, Some(named), _, 0) => {
            out.add(name).add(", ").add(named)
        }
        (Some(name), _, _, 0, 0) if !matches!(name, "MSG_GS" | "MSG_SYSMSG") => out.add(name),
        _ => out.decimal(id).add(", ").decimal(operation).add(", ").decimal(stream),
    };
    out.push(')');
}

pub fn print_index_mode(bits: u32, out: &mut String) {
    let names: Vec<&str> = (0..4).filter(|bit| bits >> bit & 1 == 1).filter_map(|bit| INDEXED.name(bit)).collect();
    out.add("gpr_idx(").add(&names.join(",")).add(")");
}

pub fn print_version(bits: u32, out: &mut String) {
    if bits & 0x1F00 != 0 {
        out.hex(bits);
        return;
    }
    let flags = (bits >> 13).count_ones() as usize;
    out.push_str(&"(".repeat(flags.saturating_sub(1)));
    match VERSION_NAMES.iter().find(|(_, value)| u32::from(*value) == bits & 255) {
        Some((name, _)) => out.add(name),
        None => out.decimal(bits & 255),
    };
    for (index, (name, _)) in VERSION_NAMES.iter().filter(|(_, value)| u32::from(*value) & bits > 255).enumerate() {
        out.add(if index == 0 { "|" } else { ")|" }).add(name);
    }
}

impl Parser<'_, '_> {
    /// A name of `kind`, which starts with `prefix`, or a number up to `most`.
    fn name_or_number(&mut self, kind: NameKind, prefix: &[u8], most: i32, what: &str) -> Result<u32> {
        let start = self.cursor.position;
        let word = self.cursor.word();
        if let Some(value) = kind.value(self.isa.set, word) {
            return Ok(value);
        }
        let at = self.cursor.position - word.len();
        self.cursor.position = start;
        self.bounded(0, most, what).map(|value| value as u32).map_err(|error| {
            let known = kind.names(self.isa.set).map(|name| name.1);
            if word.starts_with(prefix) { self.unknown_name(what, word, at, known) } else { error }
        })
    }

    pub(super) fn hardware_register(&mut self) -> Result<u32> {
        self.cursor.expect(b'(')?;
        let register = self.name_or_number(NameKind::HardwareRegister, b"HW_REG", 63, "hardware register")?;
        let mut offset = 0;
        let mut width = 32;
        if self.cursor.eat(b',') {
            offset = self.bounded(0, 31, "the offset")? as u32;
            self.cursor.expect(b',')?;
            width = self.bounded(1, 32, "the width")? as u32;
        }
        self.cursor.expect(b')').map(|()| register | offset << 6 | (width - 1) << 11)
    }

    /// Reads `{id: 1, offset: 4, size: 2}`, in which any field may be left out.
    pub(in crate::isa) fn hardware_register_fields(&mut self) -> Result<u32> {
        self.cursor.expect(b'{')?;
        let mut fields = [0, 0, 32];
        while !self.cursor.eat(b'}') {
            let field = self.one_of(Names("id offset size"))? as usize;
            self.cursor.expect(b':')?;
            let (least, most) = [(0, 63), (0, 31), (1, 32)][field];
            fields[field] = self.bounded(least, most, "the field")? as u32;
            self.cursor.eat(b',');
        }
        let [register, offset, width] = fields;
        Ok(register | offset << 6 | (width - 1) << 11)
    }

    pub(super) fn message(&mut self) -> Result<u32> {
        self.cursor.expect(b'(')?;
        let [ids, operations, streams] = if has_operations(self.isa) { [15, 7, 3] } else { [255, 0, 0] };
        let mut bits = self.name_or_number(NameKind::Message, b"MSG_", ids, "message")?;
        if self.cursor.eat(b',') {
            let start = self.cursor.position;
            let word = self.cursor.word();
            let named = GEOMETRY.value(word).or(SYSTEM.value(word)).filter(|_| operations != 0);
            if named.is_none() {
                self.cursor.position = start;
            }
            bits |= named
                .map_or_else(|| self.bounded(0, operations, "the operation"), |operation| Ok(operation as i32))?
                as u32
                * 16;
        }
        if self.cursor.eat(b',') {
            bits |= (self.bounded(0, streams, "the stream")? as u32) << 8;
        }
        self.cursor.expect(b')').map(|()| bits)
    }

    pub(super) fn index_mode(&mut self) -> Result<u32> {
        self.cursor.expect(b'(')?;
        let mut bits = 0;
        while !self.cursor.eat(b')') {
            bits |= 1 << self.one_of(INDEXED)?;
            self.cursor.eat(b',');
        }
        Ok(bits)
    }
}
