//! Splits aggregate values into their leaves. Afterwards an aggregate is only ever built for a call or a return, or
//! taken apart straight after it arrives.

use warpsmith_ir::{Access, Block, Build, Function, Leaf, Op, SecondaryMap, Type, Types, Value, Values};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const SPLIT_AGGREGATES: Pass = Pass { name: "split-aggregates", level: 0, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.values.values().any(|inst| inst.ty.is_aggregate()) {
        return false;
    }
    let order = &scope.flow.cfg(function).order;
    let uses = function.count_uses(order);
    let mut splitter =
        Splitter { types: &scope.context.types, cursor: Cursor::new(function), leaves: SecondaryMap::new(), uses };
    order.iter().for_each(|&block| splitter.block(block));
    true
}

struct Splitter<'a> {
    types: &'a Types,
    cursor: Cursor<'a>,
    leaves: SecondaryMap<Value, Vec<Value>>,
    uses: SecondaryMap<Value, u32>,
}

impl Splitter<'_> {
    fn block(&mut self, block: Block) {
        let insts = self.cursor.open(block);
        for param in std::mem::take(&mut self.cursor.function[block].params) {
            let ty = self.cursor.ty(param);
            if ty.is_aggregate() && block != Block::ENTRY {
                self.leaves[param] =
                    self.types.leaves(ty).map(|leaf| self.cursor.function.add_param(block, leaf.ty)).collect();
            } else {
                self.cursor.function[block].params.push(param);
                self.take_apart(param);
            }
        }
        insts.into_iter().for_each(|value| self.instruction(value));

        self.cursor.function.resolve_exit(block);
        let mut exit = std::mem::take(&mut self.cursor.function[block].exit);
        exit.value = exit.value.map(|value| self.whole(value));
        for edge in &mut exit.edges {
            edge.args = edge.args.iter().flat_map(|&arg| self.leaves_of(arg)).collect();
        }
        self.cursor.function[block].exit = exit;
    }

    fn instruction(&mut self, value: Value) {
        let inst = self.cursor.visit(value);
        let args = self.cursor.function.copy_args(value);
        if !inst.ty.is_aggregate() && args.iter().all(|&arg| !self.cursor.ty(arg).is_aggregate()) {
            return self.cursor.keep(value);
        }
        let types = self.types;
        let at = |access: Access, offset: u64| Access { align: access.align.at(offset), ..access };
        let leaves: Vec<Value> = match inst.op {
            Op::Build => args.iter().flat_map(|&arg| self.leaves_of(arg)).collect(),
            Op::Extract(first) => {
                (0..types.leaf_count(inst.ty)).map(|leaf| self.leaf(args[0], u64::from(first) + leaf)).collect()
            }
            Op::Insert(first) => {
                let (mut leaves, inserted) = (self.leaves_of(args[0]), self.leaves_of(args[1]));
                leaves[first as usize..][..inserted.len()].copy_from_slice(&inserted);
                leaves
            }
            Op::Freeze => self.leaves_of(args[0]).into_iter().map(|leaf| self.cursor.unary(Op::Freeze, leaf)).collect(),
            Op::Select => {
                let pairs = self.leaves_of(args[1]).into_iter().zip(self.leaves_of(args[2]));
                pairs.map(|(then, otherwise)| self.cursor.select(args[0], then, otherwise)).collect()
            }
            Op::Load(access) => {
                let load = |leaf: Leaf| {
                    let pointer = self.cursor.offset(args[0], leaf.offset as i64);
                    self.cursor.emit(Op::Load(at(access, leaf.offset)), leaf.ty, &[pointer], inst.flags)
                };
                types.leaves(inst.ty).map(load).collect()
            }
            Op::Store(access) => {
                for (leaf, stored) in types.leaves(self.cursor.ty(args[1])).zip(self.leaves_of(args[1])) {
                    let pointer = self.cursor.offset(args[0], leaf.offset as i64);
                    self.cursor.emit(Op::Store(at(access, leaf.offset)), Type::VOID, &[pointer, stored], inst.flags);
                }
                return;
            }
            _ => {
                let args: Values = args.iter().map(|&arg| self.whole(arg)).collect();
                self.cursor.function.args_mut(value).copy_from_slice(&args);
                self.cursor.keep(value);
                return self.take_apart(value);
            }
        };
        if inst.ty.is_aggregate() {
            self.leaves[value] = leaves
        } else {
            self.cursor.function.replace(value, leaves[0])
        }
    }

    fn take_apart(&mut self, value: Value) {
        let ty = self.cursor.ty(value);
        if ty.is_aggregate() {
            let leaves =
                self.types.leaves(ty).map(|leaf| self.cursor.make(Op::Extract(leaf.index as u32), leaf.ty, &[value]));
            self.leaves[value] = leaves.collect();
        }
    }

    fn leaf(&mut self, whole: Value, index: u64) -> Value {
        let Some(&leaf) = self.leaves[whole].get(index as usize) else {
            let ty = self.types.leaf(self.cursor.ty(whole), index).ty;
            let op = self.cursor.function.op(whole);
            return self.cursor.function.intern(op, ty, 0);
        };
        leaf
    }

    /// The last user takes the list itself, so that a long chain of insertions does not copy it at each step.
    fn leaves_of(&mut self, value: Value) -> Vec<Value> {
        let ty = self.cursor.ty(value);
        match self.uses[value] {
            _ if !ty.is_aggregate() => vec![value],
            1 if !self.leaves[value].is_empty() => std::mem::take(&mut self.leaves[value]),
            _ => (0..self.types.leaf_count(ty)).map(|index| self.leaf(value, index)).collect(),
        }
    }

    fn whole(&mut self, value: Value) -> Value {
        let ty = self.cursor.ty(value);
        if !ty.is_aggregate() || self.cursor.function.op(value).is_constant() {
            return value;
        }
        let leaves = self.leaves_of(value);
        self.cursor.make(Op::Build, ty, &leaves)
    }
}
