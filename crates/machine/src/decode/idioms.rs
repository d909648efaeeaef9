//! Recognises, for the sanitizer, the idioms that would otherwise look like faults: those around atomics, and the
//! copying of a struct with its padding.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ptx::Type;

use super::resolve::{Arg, Body, Line};

/// How many instructions are followed back from an address.
const MAX_DEPTH: usize = 8;

/// PTX has no atomics on bytes, so compilers and people round the address down and work on the whole word.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// The result of the `and` that takes the low bits of the narrow value's address, or clears them.
    pub masked: usize,
    /// Of the narrow value.
    pub size: u64,
}

#[derive(Default)]
pub struct Idioms {
    /// By the register that holds an atomic's address.
    pub roundings: FxHashMap<usize, Rounding>,
    /// The registers that anything reads.
    pub read: FxHashSet<usize>,
    /// The registers whose values reach memory or an address, other than through a comparison.
    pub kept: FxHashSet<usize>,
    /// How many loads there are from each register, at any offset.
    loads: FxHashMap<usize, u32>,
}

/// For each register, the instructions that write it: the name, and the operands after the result.
type Definitions<'a> = Vec<Vec<(&'a str, &'a [Arg<'a>])>>;

impl Idioms {
    pub fn of(body: &Body<'_>) -> Idioms {
        let atomics = || instructions(body).filter(|(name, ..)| matches!(*name, "atom" | "red"));
        let mut loads = FxHashMap::default();
        let bases =
            instructions(body).filter(|(name, ..)| *name == "ld").filter_map(|(.., args)| address_register(args));
        bases.for_each(|base| *loads.entry(base).or_default() += 1);
        if atomics().next().is_none() {
            return Idioms { loads, ..Idioms::default() };
        }
        let mut definitions: Definitions<'_> = vec![Vec::new(); body.registers.len()];
        let mut read = FxHashSet::default();
        for (name, _, args) in instructions(body) {
            let (results, operands) = args.split_at(usize::from(!matches!(args, [] | [Arg::Address(_), ..])));
            results.iter().flat_map(registers).for_each(|register| definitions[register].push((name, operands)));
            read.extend(operands.iter().flat_map(registers));
        }
        let is_bitwise = |opcode: &str| opcode.split('.').any(|word| matches!(word, "cas" | "and" | "or" | "xor"));
        let addresses =
            atomics().filter(|(_, opcode, _)| is_bitwise(opcode)).filter_map(|(.., args)| address_register(args));
        let roundings = addresses.filter_map(|address| Some((address, rounding(&definitions, address, MAX_DEPTH)?)));
        Idioms { roundings: roundings.collect(), read, kept: kept(body, &definitions), loads }
    }

    /// Whether these are the operands of the only load from its register, which therefore copies no struct in parts.
    pub fn is_lone_load(&self, args: &[Arg<'_>]) -> bool {
        address_register(args).is_some_and(|base| self.loads.get(&base) == Some(&1))
    }
}

/// Each as its name, its whole opcode and its operands.
fn instructions<'a>(body: &'a Body<'a>) -> impl Iterator<Item = (&'a str, &'a str, &'a [Arg<'a>])> {
    body.lines.iter().filter_map(|line| match line {
        Line::Instruction { opcode, args, .. } => Some((opcode.split('.').next()?, *opcode, &args[..])),
        _ => None,
    })
}

pub fn registers(arg: &Arg<'_>) -> Vec<usize> {
    match arg {
        Arg::Register(id) | Arg::Not(id) | Arg::Sum(id, _) | Arg::Part { register: id, .. } => vec![*id],
        Arg::Address(parts) | Arg::Vector(parts) | Arg::Pair(parts) => parts.iter().flat_map(registers).collect(),
        _ => Vec::new(),
    }
}

/// The base of the operand in brackets.
pub fn address_register(args: &[Arg<'_>]) -> Option<usize> {
    registers(args.iter().find(|arg| matches!(arg, Arg::Address(_)))?).first().copied()
}

/// Finds `address & -4` or `address - (address & 3)`, and the same with 2 for half a word.
fn rounding(definitions: &Definitions<'_>, register: usize, depth: usize) -> Option<Rounding> {
    let [(name, operands)] = definitions[register][..] else { return None };
    match (name, operands) {
        ("and", [Arg::Register(_), Arg::Constant(mask)]) => match mask.bits_as(Type::Bits(32)) as i32 {
            3 | -4 => Some(Rounding { masked: register, size: 1 }),
            2 | -3 => Some(Rounding { masked: register, size: 2 }),
            _ => None,
        },
        ("add" | "sub" | "neg" | "mov" | "cvt" | "cvta", _) if depth > 0 => {
            operands.iter().flat_map(registers).find_map(|source| rounding(definitions, source, depth - 1))
        }
        _ => None,
    }
}

/// A generic store may be to the stack, where unoptimised code keeps every variable, so it does not count.
fn kept(body: &Body<'_>, definitions: &Definitions<'_>) -> FxHashSet<usize> {
    let mut pending = Vec::new();
    for (name, opcode, args) in instructions(body) {
        let has = |words: &[&str]| opcode.split('.').any(|word| words.contains(&word));
        let operands = match name {
            "st" if has(&["global", "shared", "shared::cta"]) => args,
            "red" => args,
            "atom" if !has(&["cas"]) => args.get(1..).unwrap_or_default(),
            _ => continue,
        };
        pending.extend(operands.iter().flat_map(registers));
    }
    let mut kept = FxHashSet::default();
    while let Some(register) = pending.pop() {
        if kept.insert(register) {
            let computing = definitions[register].iter().filter(|(name, _)| !matches!(*name, "setp" | "set" | "atom"));
            pending.extend(computing.flat_map(|(_, operands)| *operands).flat_map(registers));
        }
    }
    kept
}
