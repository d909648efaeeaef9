//! Addresses that are sums of several 64-bit terms add the terms that they have in common first, and so share those steps.
//! An unrolled loop leaves `base + row[i] + column` for every `i`, and each such addition takes two instructions.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::{Build, EntityRef, Function, Op, Type, Value};

use crate::cursor::Cursor;
use crate::location::Location;
use crate::pass::{Pass, Scope};

pub const REGROUP: Pass = Pass { name: "regroup", level: 2, run };

const MAX_STEPS: usize = 6;
const FEWEST_ADDRESSES: usize = 4;
/// A step in a loop counts as 8 outside it, for up to so many loops.
const MAX_LEVEL: u8 = 4;

/// A value and its factor.
type Term = (Value, u64);

struct Sum {
    root: Value,
    address: Value,
    terms: SmallVec<[Term; 4]>,
    /// The additions that it takes now.
    steps: SmallVec<[Value; 4]>,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    let insts = cfg.order.iter().flat_map(|&block| &function[block].insts);
    let accesses = insts.filter(|&&value| matches!(function.op(value), Op::Load(_) | Op::Store(_)));
    let addresses = accesses.map(|&access| Location::new(function, function.args(access)[0], None).base);
    let mut sums: Vec<Sum> = addresses.filter_map(|address| Sum::of(function, address)).collect();
    sums.sort_unstable_by_key(|sum| (sum.root, sum.address));
    sums.dedup_by_key(|sum| sum.address);
    let mut levels = None;
    let mut chosen = FxHashMap::default();
    for family in sums.chunk_by_mut(|a, b| a.root == b.root).filter(|family| family.len() >= FEWEST_ADDRESSES) {
        if reorder(family, levels.get_or_insert_with(|| levels_of(scope, function))) {
            chosen.extend(family.iter().map(|sum| (sum.address, (sum.root, sum.terms.clone()))));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut cursor = Cursor::new(function);
    for &block in &cfg.order {
        for value in cursor.open(block) {
            let inst = cursor.visit(value);
            let Some((root, terms)) = (inst.op == Op::PtrAdd).then(|| chosen.get(&value)).flatten() else {
                cursor.keep(value);
                continue;
            };
            let address = terms.iter().fold(cursor.function.resolve(*root), |base, &(term, factor)| {
                let bytes = cursor.binary_const(Op::Mul, term, factor as i64);
                cursor.binary(Op::PtrAdd, base, bytes)
            });
            cursor.function.replace(value, address);
        }
        cursor.function.resolve_exit(block);
    }
    true
}

impl Sum {
    fn of(function: &Function, address: Value) -> Option<Sum> {
        let mut sum = Sum { root: address, address, terms: SmallVec::new(), steps: SmallVec::new() };
        while let (Op::PtrAdd, &[base, bytes]) = (function.op(sum.root), function.args(sum.root))
            && function.ty(bytes) == Type::I64
            && function.bits(bytes).is_none()
            && sum.steps.len() < MAX_STEPS
        {
            sum.steps.push(sum.root);
            sum.root = base;
            sum.add(function, (bytes, 1));
        }
        (sum.terms.len() > 1).then_some(sum)
    }

    fn add(&mut self, function: &Function, (value, factor): Term) {
        let (inner, scale) = match (function.op(value), function.args(value)) {
            (Op::Shl, &[inner, by]) if let Some(by @ 0..64) = function.bits(by) => (inner, 1 << by),
            (Op::Mul, &[inner, by]) if let Some(by) = function.bits(by) => (inner, by),
            _ => (value, 1),
        };
        let factor = factor.wrapping_mul(scale);
        match (function.op(inner), function.args(inner)) {
            (Op::Add, &[a, b]) if self.steps.len() < MAX_STEPS && function.bits(b).is_none() => {
                self.steps.push(inner);
                self.add(function, (a, factor));
                self.add(function, (b, factor));
            }
            _ => self.terms.push((inner, factor)),
        }
    }
}

/// Puts the commonest terms first, and says whether that saves a quarter of the steps.
fn reorder(family: &mut [Sum], levels: &[u8]) -> bool {
    let level = |value: Value| levels[value.index()];
    let weight = |level: u8| 1usize << (3 * level.min(MAX_LEVEL));
    let mut users = FxHashMap::<Term, usize>::default();
    family.iter().flat_map(|sum| &sum.terms).for_each(|&term| *users.entry(term).or_default() += 1);
    let steps: FxHashSet<Value> = family.iter().flat_map(|sum| sum.steps.iter().copied()).collect();
    let before: usize = steps.into_iter().map(|step| weight(level(step))).sum();

    // Each step is known by the number of the one before it, and its term.
    let mut new_steps = FxHashMap::<(usize, Term), usize>::default();
    let mut after = 0;
    for sum in family {
        sum.terms.sort_unstable_by_key(|term| (std::cmp::Reverse(users[term]), level(term.0), *term));
        let mut last = 0;
        let mut deepest = level(sum.root);
        for &term in &sum.terms {
            deepest = deepest.max(level(term.0));
            let next = new_steps.len() + 1;
            last = *new_steps.entry((last, term)).or_insert(next);
            after += if last == next { weight(deepest) } else { 0 };
        }
    }
    4 * after <= 3 * before
}

/// For each value, how many loops will be around it once `hoist` has run.
fn levels_of(scope: &Scope, function: &Function) -> Vec<u8> {
    let loops = scope.flow.loops(function);
    let mut levels = vec![0; function.values.len()];
    for &block in &loops.order {
        let depth = loops.depth(block).min(MAX_LEVEL.into()) as u8;
        function[block].params.iter().for_each(|param| levels[param.index()] = depth);
        for &value in &function[block].insts {
            let of_operands = function.args(value).iter().map(|arg| levels[arg.index()]).max().unwrap_or(0);
            levels[value.index()] = if function[value].effects().is_empty() { of_operands.min(depth) } else { depth };
        }
    }
    levels
}
