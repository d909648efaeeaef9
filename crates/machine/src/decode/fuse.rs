//! Folds the arithmetic of an address into the loads and stores that use it.
//!
//! A warp's addresses nearly always have a pattern, which is the sum of the patterns of a base and an index. So a sum
//! that serves only as an address need not be worked out for each lane.

use warpsmith_ptx::Type;

use super::resolve::{Arg, Body, Line};

/// How many lines after its arithmetic an address may be used.
const MAX_DISTANCE: usize = 96;
const MAX_SHIFT: u32 = 16;

/// A register that an address adds to its base, extended to 64 bits and shifted left.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    pub register: usize,
    pub is_signed: bool,
    pub shift: u32,
}

pub fn addresses(body: &mut Body<'_>) {
    // Backwards, so that a sum is folded before the product that it adds.
    for line in (0..body.lines.len()).rev() {
        let Line::Instruction { guard: None, opcode, args, .. } = &body.lines[line] else { continue };
        let Some((result, base, index)) = arithmetic(body, opcode, args) else { continue };
        let last = body.registers[result].last_use;
        let sources = [base.unwrap_or(index.register), index.register];
        if !is_foldable(body, line, result, sources, base.is_some()) {
            continue;
        }
        for later in &mut body.lines[line + 1..=last] {
            if let Some(parts) = address_of(later).filter(|parts| parts.iter().any(|part| mentions(part, result))) {
                fold(parts, result, base, index);
            }
        }
        for source in sources {
            body.registers[source].last_use = body.registers[source].last_use.max(last);
        }
        body.lines[line] = Line::Folded;
    }
}

/// The result, the base if there is one, and the index, of an instruction that may be a part of an address.
fn arithmetic(body: &Body<'_>, opcode: &str, args: &[Arg<'_>]) -> Option<(usize, Option<usize>, Scaled)> {
    let register = |at: usize, bits: u32| match args.get(at)? {
        Arg::Register(id) if body.registers[*id].ty.bits() == bits => Some(*id),
        _ => None,
    };
    let constant = || match args.get(2)? {
        Arg::Constant(constant) => u32::try_from(constant.bits_as(Type::Bits(64))).ok(),
        _ => None,
    };
    let scale = || constant().filter(|factor| factor.is_power_of_two()).map(u32::ilog2);
    let (base, register_of_index, shift) = match (opcode, args.len()) {
        ("add.s64" | "add.u64", 3) => (Some(register(1, 64)?), register(2, 64)?, 0),
        ("mad.wide.s32" | "mad.wide.u32", 4) => (Some(register(3, 64)?), register(1, 32)?, scale()?),
        ("mul.wide.s32" | "mul.wide.u32", 3) => (None, register(1, 32)?, scale()?),
        ("shl.b64", 3) => (None, register(1, 64)?, constant()?),
        _ => return None,
    };
    let index = Scaled { register: register_of_index, is_signed: opcode.ends_with("s32"), shift };
    (shift <= MAX_SHIFT).then_some((register(0, 64)?, base, index))
}

/// Whether every use of `result` is in an address with room for its parts, while `sources` still have their values.
fn is_foldable(body: &mut Body<'_>, line: usize, result: usize, sources: [usize; 2], has_base: bool) -> bool {
    let (register, last) = (&body.registers[result], body.registers[result].last_use);
    if register.writes != 1 || register.stretch.is_none() || last - line > MAX_DISTANCE || sources.contains(&result) {
        return false;
    }
    (line + 1..=last).all(|at| {
        let folds = address_of(&mut body.lines[at]).is_some_and(|parts| match &parts[..] {
            [only] => has_base && mentions(only, result),
            [base, Arg::Scaled(index)] => {
                let is_plain = index.shift == 0 && body.registers[index.register].ty.bits() == 64;
                !has_base && is_plain && mentions(base, result) != (index.register == result)
            }
            _ => false,
        });
        let Line::Instruction { args, .. } = &body.lines[at] else { return true };
        let overwrites = |arg| !matches!(arg, &Arg::Address(_)) && sources.iter().any(|source| mentions(arg, *source));
        args.iter().filter(|arg| mentions(arg, result)).count() == usize::from(folds)
            && (at == last || !args.first().is_some_and(overwrites))
    })
}

fn fold(parts: &mut Vec<Arg<'_>>, result: usize, base: Option<usize>, index: Scaled) {
    let (old_base, offset) = match parts[0] {
        Arg::Sum(register, offset) => (register, offset),
        Arg::Register(register) => (register, 0),
        _ => return,
    };
    let other = match parts.get(1) {
        Some(Arg::Scaled(old_index)) if old_base == result => old_index.register,
        _ => old_base,
    };
    *parts = vec![Arg::Sum(base.unwrap_or(other), offset), Arg::Scaled(index)];
}

/// The address of a load or a store, unless it is in a thread's own memory.
fn address_of<'l, 'a>(line: &'l mut Line<'a>) -> Option<&'l mut Vec<Arg<'a>>> {
    let Line::Instruction { opcode, args, .. } = line else { return None };
    let is_common = !opcode.split('.').any(|word| word.starts_with("param") || matches!(word, "local" | "const"));
    let place = ["st.", "ld."].iter().position(|name| opcode.starts_with(name)).filter(|_| is_common)?;
    if let Arg::Address(parts) = args.get_mut(place)? { Some(parts) } else { None }
}

fn mentions(arg: &Arg<'_>, register: usize) -> bool {
    match arg {
        Arg::Register(id) | Arg::Not(id) | Arg::Sum(id, _) | Arg::Part { register: id, .. } => *id == register,
        Arg::Scaled(index) => index.register == register,
        Arg::Address(parts) | Arg::Vector(parts) | Arg::List(parts) | Arg::Pair(parts) => {
            parts.iter().any(|part| mentions(part, register))
        }
        _ => false,
    }
}
