//! Inlining. Small leaves go first, from the bottom up, since a deep nest of C++'s wrappers mostly comes to nothing. The rest
//! goes from the top down: a function takes in its callees, and theirs in turn, straight from their own bodies. So each
//! of their instructions is copied once, however deep the calls go.

mod choice;

use warpsmith_ir::{
    Block, Build, Edge, Exit, ExitKind, Flags, Function, FunctionInfo, Inlining, Op, SymbolId, Type, Value, Values,
};

pub use self::choice::{choose_callees, is_small_leaf};
use crate::calls::exact_callee;
use crate::copy::Copier;
use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const INLINE: Pass = Pass { name: "inline", level: 1, run };

/// No function grows by more values than this, whatever it asks for.
const MAX_GROWTH: usize = 1 << 20;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let has_work = |function: &Function, block: Block| {
        function[block].insts.iter().any(|&value| callee(scope, function, value).is_some())
    };
    let blocks: Vec<Block> = function.blocks.keys().filter(|&block| has_work(function, block)).collect();
    if blocks.is_empty() {
        return false;
    }
    let limit = function.values.len() + MAX_GROWTH;
    let block_count = function.blocks.len();
    let mut inliner = Inliner { scope, function, queue: blocks, frame: Vec::new(), limit, copier: Copier::default() };
    while let Some(block) = inliner.queue.pop() {
        inliner.block(block);
    }
    let frame = inliner.frame;
    function[Block::ENTRY].insts.splice(0..0, frame);
    if function.blocks.len() == block_count {
        function.resolve_aliases();
    } else {
        scope.flow.forget();
        tidy(scope, function);
    }
    true
}

fn callee<'a>(scope: &Scope<'a>, function: &Function, call: Value) -> Option<(SymbolId, &'a Function)> {
    let body = scope.calls.inlined[function.callee(call)?].as_ref()?;
    let symbol = exact_callee(scope.context, function, call)?;
    let info = scope.context.function(symbol)?;
    (!would_change_subnormals(scope.info, info, body)).then_some((symbol, body))
}

/// Inlined code flushes subnormals if its new function does. Only a callee that asks to be inlined accepts that.
fn would_change_subnormals(caller: &FunctionInfo, callee: &FunctionInfo, body: &Function) -> bool {
    caller.flushes_subnormals != callee.flushes_subnormals
        && callee.inlining != Inlining::Always
        && body.values.values().any(|inst| inst.ty.scalar() == Type::F32)
}

struct Inliner<'a> {
    scope: &'a Scope<'a>,
    function: &'a mut Function,
    queue: Vec<Block>,
    /// The callees' stack memory, for the start of the entry block.
    frame: Vec<Value>,
    limit: usize,
    copier: Copier<'a>,
}

impl<'a> Inliner<'a> {
    /// What follows a call moves on to wherever the callee returns.
    fn block(&mut self, mut block: Block) {
        let exit = std::mem::take(&mut self.function[block].exit);
        let mut pending = std::mem::take(&mut self.function[block].insts);
        pending.reverse();
        while let Some(value) = pending.pop() {
            self.function.resolve_args(value);
            match callee(self.scope, self.function, value).filter(|_| self.function.values.len() < self.limit) {
                Some((symbol, body)) if body[Block::ENTRY].exit.kind == ExitKind::Return => {
                    self.straight_call(block, value, symbol, body, &mut pending);
                }
                Some((symbol, body)) => {
                    block = self.call(block, value, symbol, body);
                    pending.extend(self.function[block].insts.drain(..).rev());
                }
                None => self.function[block].insts.push(value),
            }
        }
        self.function[block].exit = exit;
    }

    /// A callee of one block needs no new one. Its instructions are yet to be looked at, and go to `pending`.
    fn straight_call(
        &mut self,
        block: Block,
        call: Value,
        symbol: SymbolId,
        body: &'a Function,
        pending: &mut Vec<Value>,
    ) {
        let args = self.arguments(block, call, symbol);
        let function = &mut *self.function;
        let start = function[block].insts.len();
        self.copier.restart(body, self.scope.context, function[call].loc);
        let result =
            self.copier.entry_into(function, block, &args).unwrap_or_else(|| function.undef(function.ty(call)));
        function.replace(call, result);
        let mut insts = std::mem::take(&mut function[block].insts);
        self.frame.extend(insts.extract_if(start.., |value| matches!(function.op(*value), Op::Alloca(_))));
        pending.extend(insts.drain(start..).rev());
        function[block].insts = insts;
    }

    /// Gives the block in which the caller goes on. Its instructions are the callee's last, and are yet to be looked at.
    fn call(&mut self, block: Block, call: Value, symbol: SymbolId, body: &'a Function) -> Block {
        let ty = self.function.ty(call);
        let loc = self.function[call].loc;
        let args = self.arguments(block, call, symbol);
        self.copier.restart(body, self.scope.context, loc);
        let mut blocks = self.copier.body(self.function, &args);
        let function = &mut *self.function;
        function[block].exit = Exit::jump(Edge::new(blocks[0], &[]), loc);
        let mut first = std::mem::take(&mut function[blocks[0]].insts);
        self.frame.extend(first.extract_if(.., |value| matches!(function.op(*value), Op::Alloca(_))));
        function[blocks[0]].insts = first;

        let returns: Vec<Block> =
            blocks.iter().copied().filter(|&copy| function[copy].exit.kind == ExitKind::Return).collect();
        let (after, result) = match returns[..] {
            [only] => (only, function[only].exit.value),
            _ => {
                let after = function.add_block();
                for exit in returns {
                    function[exit].exit = Exit::jump(Edge::new(after, function[exit].exit.value.as_slice()), loc);
                }
                (after, (ty != Type::VOID).then(|| function.add_param(after, ty)))
            }
        };
        let result = result.unwrap_or_else(|| function.undef(ty));
        function.replace(call, result);
        blocks.retain(|&copy| copy != after);
        self.queue.extend(blocks.into_iter().rev());
        after
    }

    /// What is passed by value gets its copy here.
    fn arguments(&mut self, block: Block, call: Value, symbol: SymbolId) -> Values {
        let context = self.scope.context;
        let mut args = Values::from_slice(&self.function.args(call)[1..]);
        let (Op::Call(stated), Some(info)) = (self.function.op(call), context.function(symbol)) else { return args };
        let params = context.signatures[stated].params_for(&context.signatures[info.signature]);
        let mut cursor = Cursor { loc: self.function[call].loc, function: self.function, block };
        for (arg, param) in args.iter_mut().zip(params) {
            let Some(by_value) = param.by_value else { continue };
            let size = cursor.constant(Type::I64, by_value.size);
            let copy =
                cursor.function.create(Op::Alloca(by_value.align), param.ty, &[size], Flags::empty(), cursor.loc);
            self.frame.push(copy);
            cursor.make(Op::MemCopy(by_value.align, param.align), Type::VOID, &[copy, *arg, size]);
            *arg = copy;
        }
        args
    }
}
