//! Finding an instruction by what it computes.

use std::hash::BuildHasher;
use std::mem::discriminant;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;
use warpsmith_ir::{EntityRef, Function, Op, Type, Value};

/// Most values have one user, so the first instruction whose newest operand is some value stands by that value's number,
/// and needs no hashing.
pub struct Numbering {
    first_users: Vec<Value>,
    others: HashTable<Value>,
}

/// If an instruction with operands has this number, it is just never found.
fn vacant() -> Value {
    Value::new(0)
}

impl Numbering {
    pub fn new(function: &Function, instructions: usize) -> Numbering {
        Numbering {
            first_users: vec![vacant(); function.values.len()],
            others: HashTable::with_capacity(instructions / 2),
        }
    }

    /// Where an earlier instruction that computes the same is noted. If there is none, this one is.
    #[inline]
    pub fn earlier_or_note(&mut self, function: &Function, value: Value) -> Option<&mut Value> {
        if let Some(first) = newest(function.args(value)).and_then(|newest| self.first_users.get_mut(newest)) {
            if *first == vacant() {
                *first = value;
                return None;
            } else if is_same(function, value, *first) {
                return Some(first);
            }
        }
        let hash = |&value: &Value| hash(function.op(value), function.ty(value), function.args(value));
        match self.others.entry(hash(&value), |&other| is_same(function, value, other), hash) {
            Entry::Occupied(earlier) => Some(earlier.into_mut()),
            Entry::Vacant(place) => {
                place.insert(value);
                None
            }
        }
    }

    pub fn find(&self, function: &Function, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let matches =
            |&other: &Value| function.op(other) == op && function.ty(other) == ty && function.args(other) == args;
        let first = newest(args).and_then(|newest| self.first_users.get(newest));
        first
            .filter(|&&first| first != vacant() && matches(&first))
            .or_else(|| self.others.find(hash(op, ty, args), matches))
            .copied()
    }
}

#[inline(always)]
fn newest(args: &[Value]) -> Option<usize> {
    args.iter().map(|arg| arg.index()).max()
}

/// The order of two operands does not count, so that `a + b` finds `b + a`.
#[inline(always)]
fn hash(op: Op, ty: Type, args: &[Value]) -> u64 {
    match *args {
        [a, b] if op.is_lanewise() => FxBuildHasher.hash_one((discriminant(&op), a.min(b), a.max(b))),
        _ => FxBuildHasher.hash_one((op, ty, args)),
    }
}

#[inline]
fn is_same(function: &Function, a: Value, b: Value) -> bool {
    let op = function.op(a);
    let has_same_operands = match (function.args(a), function.args(b)) {
        (&[a, b], &[c, d]) => (a, b) == (c, d) || (a, b) == (d, c) && op.is_commutative(),
        (left, right) => left == right,
    };
    has_same_operands && function.ty(a) == function.ty(b) && op == function.op(b)
}
