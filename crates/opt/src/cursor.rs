//! Rewriting a block in place: its instructions are taken out, and kept or replaced one by one.

use warpsmith_ir::{Block, Build, Flags, Function, Inst, Loc, Op, Type, Value};

use crate::fold::fold;

/// Appends to a block, folding as it goes.
pub struct Cursor<'a> {
    pub function: &'a mut Function,
    pub block: Block,
    pub loc: Loc,
}

impl<'a> Cursor<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Cursor { function, block: Block::ENTRY, loc: Loc::NONE }
    }

    /// Moves to a block and empties it.
    pub fn open(&mut self, block: Block) -> Vec<Value> {
        self.block = block;
        let room = Vec::with_capacity(self.function[block].insts.len());
        std::mem::replace(&mut self.function[block].insts, room)
    }

    /// Resolves an instruction's operands, and gives its place in the source to what is built next.
    #[inline]
    pub fn visit(&mut self, value: Value) -> Inst {
        self.function.resolve_args(value);
        self.loc = self.function[value].loc;
        self.function[value]
    }

    #[inline]
    pub fn keep(&mut self, value: Value) {
        self.function[self.block].insts.push(value);
    }
}

impl Build for Cursor<'_> {
    #[inline]
    fn function(&self) -> &Function {
        self.function
    }

    #[inline]
    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        fold(self.function, op, ty, args, flags).unwrap_or_else(|| {
            let value = self.function.create(op, ty, args, flags, self.loc);
            self.keep(value);
            value
        })
    }
}
