//! Wraps inline PTX, or the PTX of a rare intrinsic, in a kernel that the machine can run for one warp.
//!
//! Each lane has a record of bytes. The kernel loads every operand from it, and stores the results back.

use std::fmt::Write;

use warpsmith_base::{Diagnostic, Result, Sources};
use warpsmith_intrinsics::{Constraint, Operand, Piece, next_piece, select};
use warpsmith_ir::{Context, Type, signed};
use warpsmith_machine::Fragment;
use warpsmith_ptx::{Arch, Gpu};

use super::nature::{Nature, is_in_word};
use super::registers::register;
use crate::kernel::Position;
use crate::{Call, Callee};

/// The address at which each lane finds its own record.
pub const RECORD: u64 = 1 << 59;
/// The offsets of the two words that a record starts with.
pub const PRESENCE: usize = 0;
pub const CARRY: usize = 4;
const FIELD_ALIGN: usize = 16;

/// Why a lane is there, or not. A record of zeros is that of a lane that has ended.
#[derive(Clone, Copy)]
pub enum Presence {
    Here = 1,
    Elsewhere,
    /// It has run to the end, and not into an `exit`.
    Done,
}

pub struct Borrowed {
    pub fragment: Fragment,
    pub record_size: usize,
    /// The offset in the record of each argument, unless it stands in the PTX itself.
    pub arguments: Vec<Option<usize>>,
    pub results: Vec<(usize, Type)>,
    /// The special registers that the machine would get wrong for a warp on its own.
    pub registers: Vec<(usize, String)>,
    pub nature: Nature,
}

#[derive(Default)]
struct Writer {
    size: usize,
    /// Declarations and loads, and then stores.
    before: String,
    after: String,
    /// What each `$N` stands for: in the place of a register, and where a number may stand.
    operands: Vec<(String, Option<i64>)>,
    arguments: Vec<Option<usize>>,
    results: Vec<(usize, Type)>,
}

impl Borrowed {
    /// Whether the argument at this position has to be a constant.
    pub fn takes_literal(constraints: &str, position: usize) -> bool {
        let mut inputs = Constraint::each(constraints).filter(|constraint| !constraint.is_output);
        inputs.nth(position).is_some_and(|constraint| constraint.letters.contains(['n', 'i', 's']))
    }

    pub fn new(
        context: &Context,
        call: &Call<'_>,
        place: Position,
        is_literal: impl Fn(usize) -> bool,
    ) -> Result<Borrowed> {
        let leaves: Vec<Type> = context.types.leaves(call.result).map(|leaf| leaf.ty).collect();
        let mut writer = Writer { size: FIELD_ALIGN, ..Writer::default() };
        let template = match call.callee {
            Callee::Asm(id) => {
                writer.constrained(&context.asms[id].constraints, call, &leaves, is_literal)?;
                call.name.to_owned()
            }
            _ => writer.intrinsic(context, call, &leaves, is_literal)?,
        };
        let mut body = String::new();
        let mut registers = Vec::new();
        for word in writer.fill(&template)?.split_inclusive(|letter| !is_in_word(letter)) {
            let name = word.trim_end_matches(|letter| !is_in_word(letter));
            match name.strip_prefix('%').filter(|name| register(place, name).is_some()) {
                Some(special) => {
                    let offset = writer.field(4);
                    registers.push((offset, special.to_owned()));
                    body += &(writer.register(offset, 32, false) + &word[name.len()..]);
                }
                None => body += word,
            }
        }

        let nature = Nature::of(&body)?;
        let mut sources = Sources::default();
        let fragment = Fragment::new(Gpu::of(own_arch(context)), sources.add("fragment", writer.kernel(&body))?)?;
        let Writer { size: record_size, arguments, results, .. } = writer;
        Ok(Borrowed { fragment, record_size, arguments, results, registers, nature })
    }
}

fn own_arch(context: &Context) -> Arch {
    context.cpu.as_ref().and_then(|cpu| cpu.parse().ok()).unwrap_or(Arch::DEFAULT)
}

impl Writer {
    fn field(&mut self, size: usize) -> usize {
        let offset = self.size;
        self.size += size.max(1).next_multiple_of(FIELD_ALIGN);
        offset
    }

    /// Declares a register that holds the record's bytes at `offset`. One of a single bit is a predicate.
    fn register(&mut self, offset: usize, bits: u32, is_result: bool) -> String {
        let (name, place) = (format!("%operand{offset}"), format!("[%record+{offset}]"));
        let (load, store) = match bits {
            1 => (
                format!(".reg .pred {name}; ld.global.b32 %word, {place}; setp.ne.b32 {name}, %word, 0;\n"),
                format!("selp.b32 %word, 1, 0, {name}; st.global.b32 {place}, %word;\n"),
            ),
            _ => (
                format!(".reg .b{bits} {name}; ld.global.b{bits} {name}, {place};\n"),
                format!("st.global.b{bits} {place}, {name};\n"),
            ),
        };
        self.before += &load;
        self.after += if is_result { &store } else { "" };
        name
    }

    /// Gives the operands of inline PTX the registers that their constraints ask for.
    fn constrained(
        &mut self,
        constraints: &str,
        call: &Call<'_>,
        leaves: &[Type],
        is_literal: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let mismatch = || Diagnostic::new(format!("the constraints \"{constraints}\" do not match the operands"));
        for Constraint { is_output, letters } in Constraint::each(constraints) {
            let position = self.arguments.len();
            let argument = call.arguments.get(position).filter(|_| !is_output);
            let ty = if is_output { leaves.get(self.results.len()) } else { argument.map(|it| &it.ty) };
            let ty = *ty.filter(|ty| (1..=128).contains(&ty.total_bits())).ok_or_else(mismatch)?;
            let (offset, text) = match (letters.parse::<usize>(), argument) {
                (Ok(tied), _) => (Some(self.results.get(tied).ok_or_else(mismatch)?.0), self.operands[tied].0.clone()),
                (_, Some(argument)) if is_literal(position) => (None, literal(argument.bits(), ty, 2).to_string()),
                _ => {
                    let offset = self.field(FIELD_ALIGN);
                    let name = self.register(offset, constrained_bits(letters, ty), argument.is_none());
                    (Some(offset), if letters == "m" { format!("[{name}]") } else { name })
                }
            };
            let number = text.parse().ok();
            self.operands.push((text, number));
            match argument {
                Some(_) => self.arguments.push(offset),
                None => self.results.extend(offset.map(|offset| (offset, ty))),
            }
        }
        if (self.arguments.len(), self.results.len()) == (call.arguments.len(), leaves.len()) {
            Ok(())
        } else {
            Err(mismatch())
        }
    }

    /// Gives the operands of an intrinsic their registers, and finds its PTX on any architecture that has it.
    fn intrinsic(
        &mut self,
        context: &Context,
        call: &Call<'_>,
        leaves: &[Type],
        is_literal: impl Fn(usize) -> bool,
    ) -> Result<String> {
        for &ty in leaves {
            let offset = self.value(ty, None, true);
            self.results.push((offset, ty));
        }
        let mut operands = Vec::new();
        for (position, argument) in call.arguments.iter().enumerate() {
            let ty = argument.ty;
            let constant = is_literal(position).then(|| argument.bits());
            let offset = self.value(ty, constant.filter(|_| ty.is_scalar()).map(|bits| literal(bits, ty, 16)), false);
            self.arguments.push(Some(offset));
            operands.push(Operand { ty, constant });
        }
        let on = |arch: Arch| select(call.name, &operands, leaves, arch, None);
        Ok(on(own_arch(context)).or_else(|refusal| Arch::all().find_map(|arch| on(arch).ok()).ok_or(refusal))?.template)
    }

    /// Narrow lanes share 32-bit registers, and an integer of more than 64 bits takes several.
    fn value(&mut self, ty: Type, number: Option<i64>, is_result: bool) -> usize {
        let bits = match ty.bits() {
            1 => 1,
            bits => bits.clamp(if ty.is_vector() { 32 } else { 16 }, 64),
        };
        let offset = self.field(ty.total_bits().div_ceil(8) as usize);
        let parts = (0..ty.total_bits().div_ceil(bits)).map(|part| offset + (part * bits / 8) as usize);
        let names: Vec<String> = parts.map(|offset| self.register(offset, bits, is_result)).collect();
        self.operands.push((names.join(", "), number));
        offset
    }

    fn fill(&self, template: &str) -> Result<String> {
        let mut text = String::new();
        let mut rest = template;
        while !rest.is_empty() {
            match next_piece(&mut rest)? {
                Piece::Text(plain) => text += plain,
                Piece::Unique => text += "0",
                Piece::Operand(number, modifier) => match (self.operands.get(number), modifier) {
                    (Some((_, Some(number))), "i") => text += &number.to_string(),
                    (Some((_, Some(number))), "n") => text += &number.wrapping_neg().to_string(),
                    (Some((name, _)), _) => text += name,
                    (None, _) => {
                        return Err(Diagnostic::new(format!("it names operand ${number}, which it does not have")));
                    }
                },
            }
        }
        Ok(text)
    }

    /// A lane that is elsewhere waits at a barrier until the others end, so that to wait for it is a deadlock.
    fn kernel(&self, body: &str) -> String {
        let [here, elsewhere, done] = [Presence::Here, Presence::Elsewhere, Presence::Done].map(|it| it as u8);
        let mut text = String::from(".version 8.8\n.target sm_90\n.address_size 64\n.entry fragment() {\n");
        let _ = writeln!(
            text,
            ".reg .b64 %record; .reg .b32 %word; .reg .pred %absent;
            mov.b64 %record, {RECORD}; ld.global.b32 %word, [%record+{PRESENCE}];
            setp.eq.b32 %absent, %word, {elsewhere}; @%absent bar.sync 0;
            setp.ne.b32 %absent, %word, {here}; @%absent exit;
            {}
            ld.global.b32 %word, [%record+{CARRY}]; add.cc.u32 %word, %word, 0xffffffff;
            {{ {body}
            }}
            addc.u32 %word, 0, 0; st.global.v2.b32 [%record+{PRESENCE}], {{{done}, %word}};
            {}}}",
            self.before, self.after
        );
        text
    }
}

fn constrained_bits(letters: &str, ty: Type) -> u32 {
    let named = letters.chars().find_map(|letter| match letter {
        'b' => Some(1),
        'c' | 'h' => Some(16),
        'r' | 'f' => Some(32),
        'l' | 'd' | 'N' => Some(64),
        'q' => Some(128),
        _ => None,
    });
    named.unwrap_or(if ty == Type::I1 { 1 } else { ty.total_bits().next_power_of_two().max(16) })
}

/// Types from `least_signed` bits on are written with a sign.
fn literal(bits: u64, ty: Type, least_signed: u32) -> i64 {
    if ty.bits() < least_signed { bits as i64 } else { signed(bits, ty.bits().min(64)) }
}
