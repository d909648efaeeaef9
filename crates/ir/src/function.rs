//! The body of a function: its values, and the blocks that they stand in.

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Block, BlockData, Cfg, Effects, Flags, Loc, Op, SymbolId, Type, mask};

/// An instruction and its result, a constant, or a block parameter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

pub type Values = SmallVec<[Value; 4]>;

/// What a value is computed from. Where it stands is kept apart, in [`BlockData::insts`].
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub loc: Loc,
    count: u16,
    /// Up to three operands; for more, their start in the pool; for a constant, its bits.
    slots: [Value; 3],
}

const _: () = assert!(size_of::<Inst>() == 32);

impl Inst {
    pub const MAX_OPERANDS: usize = u16::MAX as usize;

    #[inline(always)]
    pub fn effects(&self) -> Effects {
        self.op.effects(self.flags)
    }
}

/// Where the input says that the life of a stack slot starts or ends. Few slots stay in memory, so it is no
/// instruction until a pass makes it one. It is out of date once any other pass has run.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub pointer: Value,
    pub starts: bool,
    pub block: Block,
    /// The instruction before it in the block.
    pub after: Option<Value>,
    pub loc: Loc,
}

/// Only [`Function::compact`] frees values and blocks: one that the entry does not lead to is simply not part of the function.
#[derive(Clone, Debug)]
pub struct Function {
    pub values: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub lifetimes: Vec<Lifetime>,
    pool: Vec<Value>,
    constants: FxHashMap<(Op, Type, u64), Value>,
}

impl Function {
    /// A function with these parameters, whose entry block is empty.
    pub fn new(params: impl IntoIterator<Item = Type>) -> Function {
        let mut function = Function {
            values: PrimaryMap::new(),
            // Nearly all of C++'s functions have no other.
            blocks: PrimaryMap::with_capacity(1),
            lifetimes: Vec::new(),
            pool: Vec::new(),
            constants: FxHashMap::default(),
        };
        function.add_block();
        for ty in params {
            function.add_param(Block::ENTRY, ty);
        }
        function
    }

    pub fn params(&self) -> &[Value] {
        &self[Block::ENTRY].params
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.create(Op::Param, ty, &[], Flags::empty(), Loc::NONE);
        self[block].params.push(param);
        param
    }

    /// A new instruction, which stands in no block yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags, loc: Loc) -> Value {
        let slots = self.slots(args);
        self.values.push(Inst { op, ty, flags, loc, count: args.len() as u16, slots })
    }

    /// Changes what an instruction computes, keeping its type, flags and place.
    #[inline]
    pub fn redefine(&mut self, value: Value, op: Op, args: &[Value]) {
        let slots = self.slots(args);
        self[value] = Inst { op, count: args.len() as u16, slots, ..self[value] };
    }

    #[inline]
    fn slots(&mut self, args: &[Value]) -> [Value; 3] {
        match *args {
            [] => [Value(0); 3],
            [a] => [a, Value(0), Value(0)],
            [a, b] => [a, b, Value(0)],
            [a, b, c] => [a, b, c],
            _ => {
                assert!(args.len() <= Inst::MAX_OPERANDS, "readers refuse longer operand lists");
                self.pool.extend_from_slice(args);
                [Value((self.pool.len() - args.len()) as u32), Value(0), Value(0)]
            }
        }
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        match inst.count as usize {
            count @ 0..=3 => &inst.slots[..count],
            count => &self.pool[inst.slots[0].0 as usize..][..count],
        }
    }

    /// The operands, for use while the function changes.
    #[inline(always)]
    pub fn copy_args(&self, value: Value) -> Values {
        match self[value] {
            Inst { count: count @ 0..=3, slots: [a, b, c], .. } => Values::from_buf_and_len([a, b, c, c], count.into()),
            _ => Values::from_slice(self.args(value)),
        }
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.values[value];
        match inst.count as usize {
            count @ 0..=3 => &mut inst.slots[..count],
            count => &mut self.pool[inst.slots[0].0 as usize..][..count],
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self[value].op
    }

    /// The one value for a constant; `bits` counts only for [`Op::Const`].
    pub fn intern(&mut self, op: Op, ty: Type, bits: u64) -> Value {
        *self.constants.entry((op, ty, bits)).or_insert_with(|| {
            let slots = [Value(bits as u32), Value((bits >> 32) as u32), Value(0)];
            self.values.push(Inst { op, ty, flags: Flags::empty(), loc: Loc::NONE, count: 0, slots })
        })
    }

    /// See [`Op::Const`]. Bits beyond the type's width are dropped.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Op::Const, ty, bits & mask(ty.bits()))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(Op::Undef, ty, 0)
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.intern(Op::Poison, ty, 0)
    }

    pub fn symbol(&mut self, symbol: SymbolId, ty: Type) -> Value {
        self.intern(Op::Symbol(symbol), ty, 0)
    }

    /// The bits of an [`Op::Const`].
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        matches!(inst.op, Op::Const).then(|| u64::from(inst.slots[0].0) | u64::from(inst.slots[1].0) << 32)
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Undef | Op::Poison)
    }

    /// The function that an [`Op::Call`] names, unless the call is indirect.
    #[inline]
    pub fn callee(&self, value: Value) -> Option<SymbolId> {
        let Op::Call(_) = self.op(value) else { return None };
        if let Op::Symbol(symbol) = self.op(self.args(value)[0]) { Some(symbol) } else { None }
    }

    /// The type of what a load, a store or an atomic operation reads or writes.
    #[inline]
    pub fn accessed_type(&self, access: Value) -> Type {
        self.ty(self.args(access).get(1).copied().unwrap_or(access))
    }

    /// Makes `old` an alias of `new`. The caller takes `old` out of its block, and resolves its uses.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(self.resolve(new) != old && self.ty(old) == self.ty(new));
        self.redefine(old, Op::Alias, &[new]);
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Alias = self[value].op {
            value = self[value].slots[0];
        }
        value
    }

    /// Points an instruction's operands past any aliases.
    #[inline]
    pub fn resolve_args(&mut self, value: Value) {
        if self.args(value).iter().any(|&arg| matches!(self[arg].op, Op::Alias)) {
            self.shorten_args(value);
        }
    }

    #[inline(never)]
    fn shorten_args(&mut self, value: Value) {
        for position in 0..self[value].count as usize {
            let arg = self.args(value)[position];
            self.args_mut(value)[position] = shorten(&mut self.values, arg);
        }
    }

    /// Points the operands of a block's exit past any aliases.
    #[inline]
    pub fn resolve_exit(&mut self, block: Block) {
        self.blocks[block].exit.map_operands(|value| shorten(&mut self.values, value));
    }

    /// Takes every alias out of its block, and points its uses past it.
    pub fn resolve_aliases(&mut self) {
        for block in self.blocks.keys() {
            let mut insts = std::mem::take(&mut self[block].insts);
            insts.retain(|&value| !matches!(self.op(value), Op::Alias));
            insts.iter().for_each(|&value| self.resolve_args(value));
            self[block].insts = insts;
            self.resolve_exit(block);
        }
    }

    /// Empties the blocks that the entry does not lead to.
    pub fn clear_unreachable(&mut self, cfg: &Cfg) {
        for (block, data) in &mut self.blocks {
            if !cfg.is_reachable(block) && !data.is_blank() {
                *data = BlockData::default();
            }
        }
    }

    /// The function without what is no longer part of it, with its values and blocks numbered in `cfg`'s order. Every table
    /// that a pass makes has an entry for each number.
    pub fn compact(&mut self, cfg: &Cfg) {
        let size = cfg.order.iter().map(|&block| self[block].params.len() + self[block].insts.len()).sum::<usize>();
        let mut new = Function {
            values: PrimaryMap::with_capacity(size + size / 4 + 2),
            blocks: PrimaryMap::with_capacity(cfg.order.len()),
            lifetimes: Vec::new(),
            pool: Vec::new(),
            constants: FxHashMap::default(),
        };
        let mut renamed = vec![PackedOption::<Value>::default(); self.values.len()];
        for &block in &cfg.order {
            let mut data = std::mem::take(&mut self[block]);
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let mut args = self.copy_args(*value);
                args.iter_mut().for_each(|arg| *arg = self.moved(*arg, &mut new, &mut renamed));
                let Inst { op, ty, flags, loc, .. } = self[*value];
                let old = std::mem::replace(value, new.create(op, ty, &args, flags, loc));
                renamed[old.index()] = (*value).into();
            }
            data.exit.map_operands(|value| self.moved(value, &mut new, &mut renamed));
            data.exit.edges.iter_mut().for_each(|edge| edge.to = Block::new(cfg.position(edge.to)));
            new.blocks.push(data);
        }
        *self = new;
    }

    /// Definitions come before their uses, so a value that has no new number yet is a constant.
    #[inline]
    fn moved(&self, value: Value, new: &mut Function, renamed: &mut [PackedOption<Value>]) -> Value {
        let value = self.resolve(value);
        renamed[value.index()].expand().unwrap_or_else(|| {
            let constant = new.intern(self.op(value), self.ty(value), self.bits(value).unwrap_or(0));
            renamed[value.index()] = constant.into();
            constant
        })
    }

    /// The instructions of every block, reachable or not.
    pub fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// The variables and functions that it has named at any time.
    pub fn symbols(&self) -> impl Iterator<Item = (SymbolId, Value)> {
        self.constants.iter().filter_map(|(key, &value)| match key.0 {
            Op::Symbol(symbol) => Some((symbol, value)),
            _ => None,
        })
    }

    /// The operands of a block's instructions and of its exit.
    pub fn operands(&self, block: Block) -> impl Iterator<Item = Value> {
        self[block].insts.iter().flat_map(|&value| self.args(value)).copied().chain(self[block].exit.operands())
    }

    /// How often each value is an operand in these blocks.
    pub fn count_uses(&self, blocks: &[Block]) -> SecondaryMap<Value, u32> {
        let mut uses = SecondaryMap::new();
        uses.resize(self.values.len());
        blocks.iter().flat_map(|&block| self.operands(block)).for_each(|operand| uses[operand] += 1);
        uses
    }

    /// Rewrites all that refers to the module's tables, as when the function moves to another module.
    pub fn translate(&mut self, place: impl Fn(Loc) -> Loc, meaning: impl Fn(Op, Type) -> (Op, Type)) {
        for inst in self.values.values_mut() {
            ((inst.op, inst.ty), inst.loc) = (meaning(inst.op, inst.ty), place(inst.loc));
        }
        self.blocks.values_mut().for_each(|block| block.exit.loc = place(block.exit.loc));
        self.lifetimes.iter_mut().for_each(|lifetime| lifetime.loc = place(lifetime.loc));
        self.reindex_constants();
    }

    /// A symbol that gets no new name must be unused.
    pub fn rename_symbols(&mut self, rename: impl Fn(SymbolId) -> Option<SymbolId>) {
        for &value in self.constants.values() {
            if let Op::Symbol(symbol) = self.values[value].op {
                self.values[value].op = rename(symbol).map_or(Op::Poison, Op::Symbol);
            }
        }
        self.reindex_constants();
    }

    fn reindex_constants(&mut self) {
        let constants = std::mem::take(&mut self.constants);
        let renamed = constants.into_iter().map(|(key, value)| ((self.op(value), self.ty(value), key.2), value));
        self.constants = renamed.filter(|(key, _)| matches!(key.0, Op::Const | Op::Undef | Op::Symbol(_))).collect();
    }
}

/// Resolves a value, and points the aliases on the way straight at the result, so that chains are walked once.
#[inline]
fn shorten(values: &mut PrimaryMap<Value, Inst>, mut value: Value) -> Value {
    let mut end = value;
    while let Op::Alias = values[end].op {
        end = values[end].slots[0];
    }
    while value != end {
        value = std::mem::replace(&mut values[value].slots[0], end);
    }
    end
}

macro_rules! index_by {
    ($key:ty, $field:ident, $item:ty) => {
        impl Index<$key> for Function {
            type Output = $item;

            #[inline]
            fn index(&self, key: $key) -> &$item {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Function {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $item {
                &mut self.$field[key]
            }
        }
    };
}

index_by!(Value, values, Inst);
index_by!(Block, blocks, BlockData);
