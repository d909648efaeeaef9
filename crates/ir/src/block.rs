//! Blocks, how they end, and the edges between them.

use cranelift_entity::entity_impl;
use smallvec::{SmallVec, smallvec};

use crate::{Loc, Value, Values};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// No edge leads here.
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Value>,
    pub exit: Exit,
    /// What the programmer asked of the loop that this block heads.
    pub unroll: Unroll,
}

impl BlockData {
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self.exit.kind, ExitKind::Unreachable) && self.insts.is_empty() && self.params.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Unspecified,
    Never,
    Full,
    By(u32),
}

/// How a block ends.
#[derive(Clone, Debug, Default)]
pub struct Exit {
    pub kind: ExitKind,
    /// The condition, the value switched on, or the result.
    pub value: Option<Value>,
    pub edges: SmallVec<[Edge; 2]>,
    pub loc: Loc,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ExitKind {
    #[default]
    Unreachable,
    Return,
    Jump,
    /// Edge 0 if the value is true, else edge 1.
    Branch,
    /// Edge `n + 1` for case `n`, and edge 0 for any other value.
    Switch(Box<[u64]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub to: Block,
    pub args: Values,
}

impl Edge {
    pub fn new(to: Block, args: &[Value]) -> Edge {
        Edge { to, args: Values::from_slice(args) }
    }
}

impl Exit {
    pub fn jump(edge: Edge, loc: Loc) -> Exit {
        Exit { kind: ExitKind::Jump, value: None, edges: smallvec![edge], loc }
    }

    pub fn branch(condition: Value, then: Edge, otherwise: Edge, loc: Loc) -> Exit {
        Exit { kind: ExitKind::Branch, value: Some(condition), edges: smallvec![then, otherwise], loc }
    }

    pub fn ret(value: Option<Value>, loc: Loc) -> Exit {
        Exit { kind: ExitKind::Return, value, edges: SmallVec::new(), loc }
    }

    pub fn unreachable(loc: Loc) -> Exit {
        Exit { loc, ..Exit::default() }
    }

    /// The edge that a branch or a switch takes when its value has these bits.
    pub fn edge_for(&self, bits: u64) -> Option<usize> {
        match &self.kind {
            ExitKind::Branch => Some(usize::from(bits == 0)),
            ExitKind::Switch(cases) => Some(cases.iter().position(|&case| case == bits).map_or(0, |case| case + 1)),
            _ => None,
        }
    }

    /// Turns a branch or a switch into the jump that it makes when its value has these bits.
    pub fn decide(&mut self, bits: u64) {
        if let Some(index) = self.edge_for(bits) {
            *self = Exit::jump(self.edges.swap_remove(index), self.loc);
        }
    }

    /// Every value that it uses.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.value.into_iter().chain(self.edges.iter().flat_map(|edge| edge.args.iter().copied()))
    }

    #[inline(always)]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.value = self.value.map(&mut map);
        for edge in &mut self.edges {
            edge.args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }
}
