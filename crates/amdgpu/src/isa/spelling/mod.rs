//! Numbers that have a syntax of their own, each read and printed in one place.
//!
//! Where that syntax cannot say every bit of a value, the value is printed as a number.

mod control;
mod counters;
mod graphics;
mod lanes;
mod memory;

pub(super) use counters::{dependencies as dependency_fields, waits as wait_fields};

use warpsmith_amdgpu_spec::Style;
use warpsmith_base::{Diagnostic, Result, nearest};

pub(super) use memory::merge_format;

use super::tables::{Setting, Syntax};
use super::{Generation, Instruction, Isa, Mnemonic, Modifier, Parser};
use crate::text::{Text, lossy};

/// Names separated by spaces, each standing for its position. One string, so that it needs no table of pointers.
#[derive(Clone, Copy)]
struct Names(&'static str);

impl Names {
    fn name(self, value: u32) -> Option<&'static str> {
        self.0.split(' ').nth(value as usize).filter(|name| *name != "-")
    }

    fn value(self, name: &[u8]) -> Option<u32> {
        self.0.split(' ').position(|known| known.as_bytes() == name).map(|value| value as u32)
    }
}

/// Whether the processor gives this value of a modifier a meaning.
#[inline]
pub(super) fn is_valid(isa: Isa, modifier: Modifier, value: u32) -> bool {
    match modifier {
        Modifier::DppControl => lanes::is_control(isa, value),
        Modifier::DstSel | Modifier::Src0Sel | Modifier::Src1Sel => value <= 6,
        Modifier::DstUnused => value <= 2,
        _ => true,
    }
}

pub(super) const GRAPHICS_FLAGS: [Modifier; 10] = {
    use Modifier::*;
    [Unorm, Da, R128, A16, Lwe, D16, Done, Compr, Vm, RowEn]
};

/// The modifier that a word alone sets or, with `no` before it, clears.
pub(super) fn flag(name: &str) -> Option<(Modifier, i32)> {
    use Modifier::*;
    let (name, value) = name.strip_prefix("no").map_or((name, 1), |name| (name, 0));
    match Modifier::named(name) {
        Some(flag @ (Clamp | High | Idxen | Offen | Gds | Lds | Tfe | Glc | Slc | Dlc | Scc | Sc0 | Sc1 | Nt)) => {
            Some((flag, value))
        }
        Some(flag) if GRAPHICS_FLAGS.contains(&flag) => Some((flag, value)),
        _ => lanes::bare_control(name).filter(|_| value == 1).map(|control| (DppControl, control)),
    }
}

pub(super) fn print_modifier(isa: Isa, setting: &Setting, value: i32, instruction: &Instruction, out: &mut String) {
    let modifier = setting.modifier;
    let bits = value as u32;
    let start = |out: &mut String| _ = out.add(modifier.name()).add(":");
    match (setting.style, modifier) {
        (Style::Flag, _) => return out.push_str(modifier.name()),
        (_, Modifier::Omod) => return out.push_str(Names("mul:1 mul:2 mul:4 div:2").name(bits).unwrap_or_default()),
        (_, Modifier::DppControl) => return lanes::print_control(isa, bits, out),
        (_, Modifier::LoadHint | Modifier::StoreHint | Modifier::AtomicHint) => {
            return memory::print_hint(modifier, bits, instruction, out);
        }
        _ => start(out),
    }
    match (setting.style, modifier) {
        (Style::Hex, _) => _ = out.hex(value),
        (Style::TruthTable, _) if value > 10 => _ = out.hex(value),
        (Style::List, _) => print_list(bits, setting.bits.width(), 1, out),
        (Style::Swizzle, _) => lanes::print_swizzle(bits, out),
        (_, Modifier::Dpp8) => print_list(bits, 8, 3, out),
        (_, Modifier::Dim) => graphics::print_dimension(bits, out),
        (_, Modifier::Format) => memory::print_format(isa, bits, out),
        (Style::Own, _) => out.push_str(names_of(modifier).and_then(|names| names.name(bits)).unwrap_or_default()),
        _ => _ = out.decimal(value),
    }
}

fn names_of(modifier: Modifier) -> Option<Names> {
    match modifier {
        Modifier::DstSel | Modifier::Src0Sel | Modifier::Src1Sel => {
            Some(Names("BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD"))
        }
        Modifier::DstUnused => Some(Names("UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE")),
        Modifier::Scope => Some(Names("SCOPE_CU SCOPE_SE SCOPE_DEV SCOPE_SYS")),
        _ => None,
    }
}

/// Prints `count` elements of `width` bits each, the lowest first.
fn print_list(bits: u32, count: u32, width: u32, out: &mut String) {
    for index in 0..count {
        out.add(if index == 0 { "[" } else { "," }).decimal(bits >> (index * width) & ((1 << width) - 1));
    }
    out.push(']');
}

pub(super) fn print_immediate(isa: Isa, syntax: Syntax, int: i64, out: &mut String) {
    let bits = int as u32;
    match syntax {
        Syntax::Small if int <= 64 => _ = out.decimal(int),
        Syntax::Hex | Syntax::Small => _ = out.hex(int),
        Syntax::Optional | Syntax::Branch => _ = out.decimal(int),
        Syntax::WaitCounts => counters::print(&counters::waits(isa), bits, out),
        Syntax::Dependencies => counters::print(&counters::dependencies(isa), bits, out),
        Syntax::Delay => counters::print_delay(bits, out),
        Syntax::HardwareRegister => control::print_register(isa, bits, out),
        Syntax::Message => control::print_message(isa, bits, out),
        Syntax::IndexMode => control::print_index_mode(bits, out),
        Syntax::Version => control::print_version(bits, out),
        Syntax::Attribute => graphics::print_attribute(bits, out),
        Syntax::Parameter => graphics::print_parameter(bits, out),
        Syntax::Target => graphics::print_target(isa, bits, out),
    }
}

impl Parser<'_, '_> {
    /// Reads the rest of an operand that starts with `word`, if it is in one of these syntaxes.
    pub(super) fn symbolic_operand(&mut self, word: &[u8], mnemonic: Mnemonic) -> Result<Option<u32>> {
        if self.cursor.peek() != b'(' {
            let has_attribute = || mnemonic.name().starts_with("v_interp") || mnemonic.name().ends_with("param_load");
            return Ok(graphics::interpolated(word).filter(|_| has_attribute()));
        }
        let value = match word {
            b"hwreg" => self.hardware_register(),
            b"sendmsg" => self.message(),
            b"gpr_idx" => self.index_mode(),
            b"instid0" | b"instskip" | b"instid1" => self.delay(word),
            _ if word.starts_with(b"depctr_") => self.counters(&counters::dependencies(self.isa), word),
            _ if word.ends_with(b"cnt") || word.ends_with(b"cnt_sat") => {
                self.counters(&counters::waits(self.isa), word)
            }
            _ => return Ok(None),
        };
        value.map(Some)
    }

    /// Reads what follows `name:`, where `name` lies at `start`.
    pub(super) fn valued_modifier(&mut self, name: &str, start: usize) -> Result<(Modifier, i32)> {
        use Modifier::*;
        let Some(modifier) = Modifier::named(name) else { return self.respelled_modifier(name, start) };
        let value = match modifier {
            OpSel | OpSelHi | NegLo | NegHi | Neg => self.list(1..=4, 1)?,
            Dim => self.dimension()?,
            Dpp8 => self.list(8..=8, 3)?,
            Offset if self.cursor.eat_call(b"swizzle") => self.swizzle()?,
            Format if self.cursor.eat(b'[') => self.format()?,
            // Before gfx11, `bound_ctrl:0` is an older spelling of `bound_ctrl:1`.
            BoundCtrl => self.bounded(0, 1, name)? | i32::from(self.isa.generation() < Generation::Gfx11),
            _ => match names_of(modifier) {
                Some(names) if !self.cursor.peek().is_ascii_digit() => self.one_of(names)? as i32,
                _ => self.bounded(i32::MIN, i32::MAX, name)?,
            },
        };
        Ok((modifier, value))
    }

    /// Reads a modifier that is not written under its own name.
    fn respelled_modifier(&mut self, name: &str, start: usize) -> Result<(Modifier, i32)> {
        match name {
            "mul" | "div" => match (name, self.bounded(1, 4, name)?) {
                (_, 1) => Ok((Modifier::Omod, 0)),
                ("mul", factor @ (2 | 4)) => Ok((Modifier::Omod, factor / 2)),
                ("div", 2) => Ok((Modifier::Omod, 3)),
                _ => Err(Diagnostic::at(self.cursor.span_from(start), "expected `mul:2`, `mul:4` or `div:2`")),
            },
            "th" => self.hint(),
            "inst_offset" => Ok((Modifier::Offset, self.bounded(i32::MIN, i32::MAX, name)?)),
            "dfmt" | "nfmt" if self.isa.generation() >= Generation::Gfx10 => {
                Err(Diagnostic::at(self.cursor.span_from(start), format!("from gfx10 on there is no `{name}`"))
                    .with_help("write the whole format, as in `format:[BUF_FMT_32_FLOAT]`"))
            }
            "dfmt" => Ok((Modifier::Format, self.bounded(0, 15, name)?)),
            "nfmt" => Ok((Modifier::Format, self.bounded(0, 7, name)?)),
            _ => self.dpp_control(name)?.map(|control| (Modifier::DppControl, control)).ok_or_else(|| {
                let known = Modifier::ALL.iter().map(|modifier| modifier.name());
                self.unknown_name("modifier", name.as_bytes(), start, known)
            }),
        }
    }

    fn list(&mut self, lengths: std::ops::RangeInclusive<u32>, width: u32) -> Result<i32> {
        self.cursor.expect(b'[')?;
        let mut bits = 0;
        for index in 0..*lengths.end() {
            bits |= self.bounded(0, (1 << width) - 1, "an element")? << (index * width);
            if index + 1 == *lengths.end() || index + 1 >= *lengths.start() && self.cursor.peek() != b',' {
                break;
            }
            self.cursor.expect(b',')?;
        }
        self.cursor.expect(b']').map(|()| bits)
    }

    fn one_of(&mut self, names: Names) -> Result<u32> {
        // A dimension starts with a digit.
        let word = if self.cursor.peek().is_ascii_digit() { self.cursor.word_bytes() } else { self.cursor.word() };
        names.value(word).ok_or_else(|| {
            let known: Vec<&str> = names.0.split(' ').filter(|name| *name != "-").collect();
            Diagnostic::at(self.cursor.span_of_last(word), format!("expected one of {}", known.join(", ")))
        })
    }

    #[cold]
    fn unknown_name<'n>(
        &self,
        kind: &str,
        name: &[u8],
        start: usize,
        known: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        let span = self.cursor.span(start, start + name.len());
        let error = Diagnostic::at(span, format!("this processor has no {kind} `{}`", lossy(name)));
        error.with_suggestion(nearest(&lossy(name), known))
    }
}
