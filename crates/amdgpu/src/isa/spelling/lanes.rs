//! Patterns that move values between lanes: DPP controls and `ds_swizzle_b32`'s offset.

use warpsmith_base::{Diagnostic, Result};

use super::{Names, print_list};
use crate::isa::{Generation, Isa, Parser};
use crate::text::Text;

/// A DPP control other than `quad_perm`, whose codes are those below theirs.
#[derive(Clone, Copy)]
struct Control {
    name: &'static str,
    /// The numbers that may follow the name. None does if `last` is 0.
    first: u32,
    last: u32,
    /// That of `first`.
    code: u32,
}

const fn control(name: &'static str, first: u32, last: u32, code: u32) -> Control {
    Control { name, first, last, code }
}

/// Before gfx10 it is called `row_newbcast`.
const ROW_SHARE: Control = control("row_share", 0, 15, 0x150);

const CONTROLS: [Control; 13] = [
    control("row_shl", 1, 15, 0x101),
    control("row_shr", 1, 15, 0x111),
    control("row_ror", 1, 15, 0x121),
    control("wave_shl", 1, 1, 0x130),
    control("wave_rol", 1, 1, 0x134),
    control("wave_shr", 1, 1, 0x138),
    control("wave_ror", 1, 1, 0x13C),
    control("row_mirror", 0, 0, 0x140),
    control("row_half_mirror", 0, 0, 0x141),
    control("row_bcast", 15, 15, 0x142),
    control("row_bcast", 31, 31, 0x143),
    ROW_SHARE,
    control("row_xmask", 0, 15, 0x160),
];

impl Control {
    fn with_code(code: u32) -> Option<&'static Control> {
        CONTROLS.iter().find(|control| (control.code..=control.code + control.last - control.first).contains(&code))
    }
}

pub fn is_control(isa: Isa, code: u32) -> bool {
    let is_rdna = isa.generation() >= Generation::Gfx10;
    match code {
        ..0x100 => true,
        0x130..0x140 | 0x142 | 0x143 if is_rdna => false,
        0x150..0x160 => is_rdna || isa.set.has_unified_registers(),
        0x160.. if !is_rdna => false,
        _ => Control::with_code(code).is_some(),
    }
}

/// The code of a control that has no number.
pub fn bare_control(name: &str) -> Option<i32> {
    CONTROLS.iter().find(|control| control.last == 0 && control.name == name).map(|control| control.code as i32)
}

pub fn print_control(isa: Isa, code: u32, out: &mut String) {
    let Some(&Control { name, first, last, code: start }) = Control::with_code(code) else {
        return print_list(code, 4, 2, out.add("quad_perm:"));
    };
    out.push_str(if start == ROW_SHARE.code && isa.generation() < Generation::Gfx10 { "row_newbcast" } else { name });
    if last != 0 {
        out.add(":").decimal(code - start + first);
    }
}

const SWIZZLES: Names = Names("QUAD_PERM BITMASK_PERM BROADCAST SWAP REVERSE FFT ROTATE");

/// The offset with which each lane reads the lane `(own & and | or) ^ xor`.
fn bitmask(and: i32, or: i32, xor: i32) -> i32 {
    and | or << 5 | xor << 10
}

pub fn print_swizzle(bits: u32, out: &mut String) {
    let and = bits & 31;
    let or = bits >> 5 & 31;
    let xor = bits >> 10 & 31;
    let group = 32 - and;
    let plain = |out: &mut String| _ = out.decimal(bits);
    let (name, arguments): (&str, &[u32]) = match bits {
        0x8000..0x8100 => ("QUAD_PERM", &[bits & 3, bits >> 2 & 3, bits >> 4 & 3, bits >> 6 & 3]),
        0xC000..0xC800 if and == 0 => ("ROTATE", &[xor & 1, or]),
        0xE000..0xE020 => ("FFT", &[and]),
        _ if bits >= 0x8000 => return plain(out),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => ("SWAP", &[xor]),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => ("REVERSE", &[xor + 1]),
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => ("BROADCAST", &[group, or]),
        _ if or & and != 0 || xor & !and != 0 => return plain(out),
        _ => {
            let letter = |bit: u32| ['0', '1', 'p', 'i'][((and >> bit & 1) * 2 + ((or | xor) >> bit & 1)) as usize];
            out.add("swizzle(BITMASK_PERM,\"").extend((0..5).rev().map(letter));
            return out.push_str("\")");
        }
    };
    out.add("swizzle(").add(name);
    arguments.iter().for_each(|&argument| _ = out.add(",").decimal(argument));
    out.push(')');
}

impl Parser<'_, '_> {
    /// Reads what follows `name:`, if that is a DPP control.
    pub(super) fn dpp_control(&mut self, name: &str) -> Result<Option<i32>> {
        let Control { first, last, code, .. } = match name {
            "quad_perm" => return self.list(4..=4, 2).map(Some),
            "row_bcast" => {
                let start = self.cursor.position;
                let rows = self.bounded(15, 31, name)?;
                let error = || Diagnostic::at(self.cursor.span_from(start), "expected 15 or 31");
                return (rows % 16 == 15).then_some(Some(0x142 + rows / 16)).ok_or_else(error);
            }
            "row_newbcast" => ROW_SHARE,
            _ => match CONTROLS.iter().find(|control| control.name == name) {
                Some(&control) => control,
                None => return Ok(None),
            },
        };
        Ok(Some((code - first) as i32 + self.bounded(first as i32, last as i32, name)?))
    }

    /// Reads what follows `swizzle(`.
    pub(super) fn swizzle(&mut self) -> Result<i32> {
        let bits = match SWIZZLES.name(self.one_of(SWIZZLES)?).unwrap_or_default() {
            "QUAD_PERM" => {
                (0..4).try_fold(0x8000, |bits, lane| self.argument(3).map(|source| bits | source << (2 * lane)))?
            }
            "BITMASK_PERM" => self.lane_pattern()?,
            "BROADCAST" => {
                let group = self.group(2, 32)?;
                bitmask(32 - group, self.argument(group - 1)?, 0)
            }
            "SWAP" => bitmask(31, 0, self.group(1, 16)?),
            "REVERSE" => bitmask(31, 0, self.group(2, 32)? - 1),
            "FFT" => 0xE000 | self.argument(31)?,
            _ => 0xC000 | self.argument(1)? << 10 | self.argument(31)? << 5,
        };
        self.cursor.expect(b')').map(|()| bits)
    }

    fn argument(&mut self, most: i32) -> Result<i32> {
        self.cursor.expect(b',')?;
        self.bounded(0, most, "this argument")
    }

    fn group(&mut self, least: i32, most: i32) -> Result<i32> {
        self.cursor.expect(b',')?;
        let start = self.cursor.position;
        let size = self.bounded(least, most, "the size of a group")?;
        let error = || Diagnostic::at(self.cursor.span_from(start), "the size of a group must be a power of two");
        (size.count_ones() == 1).then_some(size).ok_or_else(error)
    }

    /// Five letters, for the bits of a lane's number from the highest: set to 0 or 1, preserve or invert.
    fn lane_pattern(&mut self) -> Result<i32> {
        self.cursor.expect(b',')?;
        let start = self.cursor.position;
        let letters = self.cursor.string()?;
        let bits = letters.iter().take(5).try_fold(0, |bits, letter| match letter {
            b'0' => Some(bits << 1),
            b'1' => Some(bits << 1 | bitmask(0, 1, 0)),
            b'p' => Some(bits << 1 | bitmask(1, 0, 0)),
            b'i' => Some(bits << 1 | bitmask(1, 0, 1)),
            _ => None,
        });
        let error = || Diagnostic::at(self.cursor.span_from(start), "expected five of the letters 0, 1, p and i");
        bits.filter(|_| letters.len() == 5).ok_or_else(error)
    }
}
