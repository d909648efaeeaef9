//! The walk over a function, and the choice of an expansion for each instruction that is not legal.

mod atomic;
mod convert;
mod float;
mod integer;
mod legal;
mod memory;
mod vector;
mod wide;

use warpsmith_ir::{Block, Build, Cfg, Context, Edge, Exit, Flags, Function, Loc, Op, Type, Value, Values};

use crate::legality::{BITWISE, Legality};

/// Aggregates must have been split already, so that only calls and returns still hold them.
pub fn legalize(context: &Context, function: &mut Function, cfg: &Cfg, legality: &impl Legality) {
    let mut legalizer =
        Legalizer { context, legality, function, block: Block::ENTRY, loc: Loc::NONE, frame: Vec::new() };
    let mut changed = false;
    for &block in &cfg.order {
        changed |= legalizer.block(block, changed);
    }
    let frame = legalizer.frame;
    function[Block::ENTRY].insts.splice(0..0, frame);
}

struct Legalizer<'a, L> {
    context: &'a Context,
    legality: &'a L,
    function: &'a mut Function,
    /// Where instructions go. An expansion with a loop in it moves on to a new block.
    block: Block,
    loc: Loc,
    /// Stack memory that expansions need, for the start of the entry block.
    frame: Vec<Value>,
}

impl<L: Legality> Legalizer<'_, L> {
    /// Says whether anything was replaced.
    fn block(&mut self, block: Block, has_aliases: bool) -> bool {
        let is_legal = |this: &Self, value: Value| {
            let inst = &this.function[value];
            this.is_legal(inst.op, inst.ty, this.function.args(value), inst.flags)
        };
        if !has_aliases && self.function[block].insts.iter().all(|&value| is_legal(self, value)) {
            return false;
        }
        self.block = block;
        let exit = std::mem::take(&mut self.function[block].exit);
        for value in std::mem::take(&mut self.function[block].insts) {
            self.function.resolve_args(value);
            let inst = self.function[value];
            if is_legal(self, value) && !matches!(inst.op, Op::Extract(_) | Op::Bitcast) {
                self.function[self.block].insts.push(value);
                continue;
            }
            self.loc = inst.loc;
            let args = self.function.copy_args(value);
            let expanded = self.emit(inst.op, inst.ty, &args, inst.flags);
            self.function.replace(value, expanded);
        }
        self.function[self.block].exit = exit;
        self.function.resolve_exit(self.block);
        true
    }

    fn expand(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        use Op::*;
        let first = args.first().map_or(ty, |&arg| self.ty(arg));
        match op {
            Load(_) | Store(_) | Atomic(..) | CompareExchange(_) => self.atomic(op, ty, args, flags),
            MemCopy(..) | MemMove(..) | MemSet(_) => self.memory_block(op, args, flags),
            Call(signature) => self.variadic_call(signature, ty, args),
            Insert(_) | ExtractLane | InsertLane => self.lane_access(op, ty, args),
            Fneg | Fabs if flags.contains(BITWISE) => self.sign_operation(op, args[0], args[0]),
            _ if ty.is_vector() => self.by_lanes(op, ty, args, flags),
            FloatCast => self.float_cast(args[0], ty),
            FloatToSigned | FloatToUnsigned | FloatToSignedSat | FloatToUnsignedSat => {
                self.float_to_int(op, args[0], ty)
            }
            SignedToFloat | UnsignedToFloat => self.int_to_float(op, args[0], ty),
            SpaceCast => {
                let generic = self.make(op, Type::PTR, args);
                self.make(op, ty, &[generic])
            }
            _ if first.is_float() => self.float(op, ty, args, flags),
            _ => self.integer(op, ty, args),
        }
    }

    /// What an expansion gives where the instruction has no result.
    fn nothing(&mut self) -> Value {
        self.function.undef(Type::VOID)
    }

    /// Ends the current block with a jump to a new one, whose parameters are returned.
    fn begin_loop(&mut self, initial: &[Value]) -> (Block, Values) {
        let header = self.function.add_block();
        self.function[self.block].exit = Exit::jump(Edge::new(header, initial), self.loc);
        self.block = header;
        (header, initial.iter().map(|&value| self.function.add_param(header, self.function.ty(value))).collect())
    }

    /// Goes round again with `next` while `again` holds.
    fn end_loop(&mut self, header: Block, again: Value, next: &[Value]) {
        let after = self.function.add_block();
        self.function[self.block].exit = Exit::branch(again, Edge::new(header, next), Edge::new(after, &[]), self.loc);
        self.block = after;
    }

    /// Runs `body` only if `condition` holds, and gives its values, or else `otherwise`.
    fn when(&mut self, condition: Value, otherwise: &[Value], body: impl FnOnce(&mut Self) -> Values) -> Values {
        let inside = self.function.add_block();
        let after = self.function.add_block();
        let exit = Exit::branch(condition, Edge::new(inside, &[]), Edge::new(after, otherwise), self.loc);
        self.function[self.block].exit = exit;
        self.block = inside;
        let results = body(self);
        self.function[self.block].exit = Exit::jump(Edge::new(after, &results), self.loc);
        self.block = after;
        results.iter().map(|&value| self.function.add_param(after, self.function.ty(value))).collect()
    }
}

impl<L: Legality> Build for Legalizer<'_, L> {
    fn function(&self) -> &Function {
        self.function
    }

    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        if let Some(known) = warpsmith_opt::fold(self.function, op, ty, args, flags) {
            return known;
        }
        if !self.is_legal(op, ty, args, flags) {
            return self.expand(op, ty, args, flags);
        }
        let value = self.function.create(op, ty, args, flags, self.loc);
        self.function[self.block].insts.push(value);
        value
    }
}
