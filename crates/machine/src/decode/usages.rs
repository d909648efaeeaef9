//! What a function does with its registers, from which the sanitizer tells common idioms from faults.

use rustc_hash::{FxHashMap, FxHashSet};

use super::resolve::{Arg, Body, Line};

#[derive(Default)]
pub struct Usages {
    /// The registers that anything reads.
    pub read: FxHashSet<usize>,
    /// The registers whose values reach memory or an address, other than through a comparison.
    pub kept: FxHashSet<usize>,
    /// The registers of asynchronous products, and those that they are copied to.
    pub in_products: FxHashSet<usize>,
    /// How many loads there are from each register, at any offset.
    loads: FxHashMap<usize, u32>,
}

impl Usages {
    pub fn of(body: &Body<'_>) -> Usages {
        let mut loads = FxHashMap::default();
        let bases =
            instructions(body).filter(|(name, ..)| *name == "ld").filter_map(|(.., args)| address_register(args));
        bases.for_each(|base| *loads.entry(base).or_default() += 1);
        let in_products = in_products(body);
        // The other sets are asked for only where there is an atomic.
        if !instructions(body).any(|(name, ..)| matches!(name, "atom" | "red")) {
            return Usages { loads, in_products, ..Usages::default() };
        }
        let read = instructions(body).flat_map(|(.., args)| split(args).1).flat_map(registers).collect();
        Usages { read, kept: kept(body, &definitions(body)), in_products, loads }
    }

    /// Whether no other load has the base register of this one, so that it cannot be copying a struct in parts.
    pub fn is_lone_load(&self, args: &[Arg<'_>]) -> bool {
        address_register(args).is_some_and(|base| self.loads.get(&base) == Some(&1))
    }
}

/// For each register, the instructions that write it: the name, and the operands after the result.
pub type Definitions<'a> = Vec<Vec<(&'a str, &'a [Arg<'a>])>>;

pub fn definitions<'a>(body: &'a Body<'a>) -> Definitions<'a> {
    let mut definitions = vec![Vec::new(); body.registers.len()];
    for (name, _, args) in instructions(body) {
        let (results, operands) = split(args);
        results.iter().flat_map(registers).for_each(|register| definitions[register].push((name, operands)));
    }
    definitions
}

/// The result if there is one, and the other operands.
fn split<'a>(args: &'a [Arg<'a>]) -> (&'a [Arg<'a>], &'a [Arg<'a>]) {
    args.split_at(usize::from(!matches!(args, [] | [Arg::Address(_), ..])))
}

/// Each as its name, its whole opcode and its operands.
pub fn instructions<'a>(body: &'a Body<'a>) -> impl Iterator<Item = (&'a str, &'a str, &'a [Arg<'a>])> {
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

fn in_products(body: &Body<'_>) -> FxHashSet<usize> {
    let products = instructions(body).filter(|(name, ..)| *name == "wgmma").flat_map(|(.., args)| args);
    let mut pending: Vec<_> = products.filter(|arg| matches!(arg, Arg::Vector(_))).flat_map(registers).collect();
    let mut copies: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (.., args) in instructions(body).filter(|(name, ..)| *name == "mov" && !pending.is_empty()) {
        let [to, from] = args else { continue };
        registers(from).into_iter().for_each(|source| copies.entry(source).or_default().extend(registers(to)));
    }
    let mut found = FxHashSet::default();
    while let Some(register) = pending.pop() {
        found.insert(register);
        pending.extend(copies.remove(&register).unwrap_or_default());
    }
    found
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
