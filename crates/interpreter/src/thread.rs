//! Control flow, calls and the stack.

use std::hash::{Hash, Hasher};

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Block, Context, Effects, EntityRef, Exit, ExitKind, Function, Loc, MemoryKind, Op, Signature, SignatureId,
    SymbolId, Type, Types, Value, mask,
};

use crate::access::copy;
use crate::datum::{encode, word_count};
use crate::layout::Layout;
use crate::memory::window_of;
use crate::pure::Registers;
use crate::referee::Referee;
use crate::{Call, Callee, Datum, Host, Memory, Program, Word};

const MAX_CALL_DEPTH: usize = 100_000;
/// The limit on a thread's stack slots, and apart from those on the values of its frames.
const MAX_STACK_BYTES: u64 = 1 << 30;
/// What even the smallest stack slot counts for, which bounds their number.
const LEAST_SLOT_BYTES: u64 = 256;

/// Why [`Thread::run`] came back.
#[derive(Debug)]
pub enum Stop<'p> {
    /// The thread has ended.
    Returned(Datum),
    /// It waits for [`Thread::resume`].
    Call(Call<'p>),
    /// It has used up its turn, and can run on.
    Paused,
    /// It has made an atomic or volatile access, so it may be waiting for another thread. It can run on.
    Polled,
}

/// One call of a function, from its start to its result. After a fault it cannot run on.
pub struct Thread<'p> {
    program: &'p Program<'p>,
    context: &'p Context,
    frame: Frame<'p>,
    callers: Vec<Frame<'p>>,
    /// The values of all frames.
    words: Vec<Word>,
    /// The live stack slots: the address of each, and the size of the stack up to its end.
    slots: Vec<(u64, u64)>,
    /// Values on their way: an instruction's result, or the arguments of an edge.
    pending: Vec<Word>,
    /// For each loop that it is in, from the outermost: the position of the header, and how often it has come back.
    rounds: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Frame<'p> {
    function: &'p Function,
    layout: &'p Layout,
    first_word: usize,
    first_slot: usize,
    first_round: usize,
    /// The address of the variadic arguments.
    extra_arguments: u64,
    block: Block,
    /// The instruction that runs next, or the call that it is waiting for.
    position: usize,
}

impl<'p> Frame<'p> {
    fn new(
        program: &'p Program<'p>,
        symbol: SymbolId,
        [first_word, first_slot, first_round]: [usize; 3],
    ) -> Result<Frame<'p>> {
        let undefined = || format!("`{}` is not a function with a body", program.module.context.symbols[symbol].name);
        let function = program.module.bodies[symbol].as_ref().ok_or_else(|| Diagnostic::new(undefined()))?;
        let layout = program.layout(symbol, function);
        Ok(Frame {
            function,
            layout,
            first_word,
            first_slot,
            first_round,
            extra_arguments: 0,
            block: Block::ENTRY,
            position: 0,
        })
    }

    fn instruction(&self) -> Option<Value> {
        self.function[self.block].insts.get(self.position).copied()
    }

    #[inline]
    fn registers<'a>(&self, context: &'a Context, words: &'a [Word]) -> Registers<'a>
    where
        'p: 'a,
    {
        let words = &words[self.first_word..];
        Registers { types: &context.types, function: self.function, layout: self.layout, words }
    }

    /// Gives `value` the first of `source`, and returns the rest.
    #[inline]
    fn set<'a>(&self, words: &mut [Word], value: Value, source: &'a [Word]) -> &'a [Word] {
        let place = &mut words[self.first_word..][self.layout.range(value)];
        let (own, rest) = source.split_at(place.len());
        match (place, own) {
            ([place], [word]) => *place = *word,
            (place, _) => place.copy_from_slice(own),
        }
        rest
    }
}

impl<'p> Thread<'p> {
    /// A thread that is about to run the first instruction of `function`.
    pub fn new(
        program: &'p Program<'p>,
        memory: &mut dyn Memory,
        function: SymbolId,
        arguments: &[Datum],
    ) -> Result<Thread<'p>> {
        let context = &program.module.context;
        let placed = |error: Diagnostic| error.or_at(context.symbols[function].span);
        let frame = Frame::new(program, function, [0; 3]).map_err(placed)?;
        let (callers, words, slots, pending, rounds) = Default::default();
        let mut thread = Thread { program, context, frame, callers, words, slots, pending, rounds };
        thread.enter(memory, function, arguments).map_err(placed)?;
        Ok(thread)
    }

    /// Runs until the thread ends, needs a call served, polls, or has left `turn` blocks.
    pub fn run(&mut self, memory: &mut dyn Memory, referee: &mut Referee, turn: u64) -> Result<Stop<'p>> {
        let end = referee.branches.saturating_add(turn);
        while referee.branches < end {
            let function = self.frame.function;
            let stop = match self.frame.instruction() {
                Some(value) => {
                    referee.at = function[value].loc;
                    self.step(memory, referee, value)
                }
                None => {
                    let exit = &function[self.frame.block].exit;
                    (referee.at, referee.branches) = (exit.loc, referee.branches + 1);
                    self.leave(memory, referee, exit)
                }
            };
            if let Some(stop) = stop.map_err(|error| error.or_at(self.context.span(referee.at)))? {
                return Ok(*stop);
            }
        }
        Ok(Stop::Paused)
    }

    /// The calls that the thread is in, from the outermost to the one that it waits for.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (Loc, Value)> {
        let frames = self.callers.iter().chain([&self.frame]);
        frames.filter_map(|frame| frame.instruction().map(|value| (frame.function[value].loc, value)))
    }

    /// Where lanes run in step: how far it has come. Of two threads, the one with the lesser list is behind.
    pub fn progress(&self) -> impl Iterator<Item = (usize, usize)> {
        self.callers.iter().chain([&self.frame]).flat_map(|frame| {
            let loops = frame.layout.loops.as_ref();
            let depth = loops.map_or(0, |loops| loops.depth(frame.block) as usize);
            let rounds = self.rounds[frame.first_round..][..depth].iter().copied();
            let place = (loops.map_or(0, |loops| loops.position(frame.block)), frame.position);
            [(frame.layout.symbol.index(), 0)].into_iter().chain(rounds).chain([place])
        })
    }

    pub fn flushes_subnormals(&self) -> bool {
        self.frame.layout.flushes_subnormals
    }

    /// Of the instruction that runs next, or the call that it waits for.
    pub fn next_loc(&self) -> Loc {
        let Frame { function, block, .. } = self.frame;
        self.frame.instruction().map_or(function[block].exit.loc, |value| function[value].loc)
    }

    /// The function that is running.
    pub fn function(&self) -> &'p Function {
        self.frame.function
    }

    /// Gives the call that the thread waits for its result.
    pub fn resume(&mut self, result: &Datum) -> Result<()> {
        let call = self.frame.instruction().ok_or_else(|| Diagnostic::new("this thread is not waiting for a call"))?;
        self.expect("the result", result, self.frame.function.ty(call))?;
        self.frame.set(&mut self.words, call, &result.words);
        self.frame.position += 1;
        Ok(())
    }

    fn expect(&self, role: &str, datum: &Datum, ty: Type) -> Result<()> {
        let types = &self.context.types;
        if datum.ty == ty && datum.words.len() == word_count(types, ty) {
            return Ok(());
        }
        Err(Diagnostic::new(format!("{role} must be `{}`, but is `{}`", types.display(ty), types.display(datum.ty))))
    }

    /// A stop is boxed to keep the usual result small.
    #[inline]
    fn step(&mut self, memory: &mut dyn Memory, referee: &mut Referee, value: Value) -> Result<Option<Box<Stop<'p>>>> {
        let function = self.frame.function;
        let context = self.context;
        let inst = &function[value];
        let args = function.args(value);
        let registers = self.frame.registers(context, &self.words);
        let mut polls = false;
        self.pending.clear();
        match inst.op {
            Op::Call(signature) => return self.call(memory, referee, value, signature),
            Op::Intrinsic(id, _) => {
                return Ok(self.ask(Callee::Intrinsic(id), &context.intrinsics[id].name, value, args));
            }
            Op::Asm(id, _) => return Ok(self.ask(Callee::Asm(id), &context.asms[id].template, value, args)),
            Op::Trap | Op::DebugTrap => return Err(Diagnostic::new("the program trapped")),
            // Threads take turns, so memory is always in order.
            Op::Fence(..) => {}
            Op::Assume if referee.rely_on(registers.get(args[0]), "the assumption")? == 0 => {
                return Err(Diagnostic::new("what the program assumes here is false"));
            }
            Op::Assume => {}
            Op::Alloca(_) => {
                let address = self.allocate(memory, referee.rely_on(registers.get(args[0]), "the size")?)?;
                self.pending.push(pointer(&self.context.types, address, inst.ty));
            }
            Op::StackSave => self.pending.push(Word::new(self.slots.len() as u64)),
            Op::StackRestore => {
                self.release(memory, referee.rely_on(registers.get(args[0]), "the saved stack")? as usize)?;
            }
            Op::VarArgs => self.pending.push(pointer(&self.context.types, self.frame.extra_arguments, inst.ty)),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) => {
                registers.access(inst, args, memory, referee, &mut self.pending)?;
                polls = inst.effects().contains(Effects::SIDE_EFFECT);
            }
            Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_) => registers.bulk(inst.op, args, memory, referee)?,
            _ => registers.compute(inst, args, referee, &mut self.pending)?,
        }
        self.frame.set(&mut self.words, value, &self.pending);
        self.frame.position += 1;
        Ok(polls.then(|| Box::new(Stop::Polled)))
    }

    fn leave(&mut self, memory: &mut dyn Memory, referee: &mut Referee, exit: &Exit) -> Result<Option<Box<Stop<'p>>>> {
        let registers = self.frame.registers(self.context, &self.words);
        let taken = match (&exit.kind, exit.value) {
            (ExitKind::Unreachable, _) => return Err(Diagnostic::new("the program reached `unreachable`")),
            (ExitKind::Return, result) => {
                return self.finish(memory, result.map_or_else(Datum::void, |result| registers.datum(result)));
            }
            (_, None) => None,
            (_, Some(condition)) => {
                let bits = referee.rely_on(registers.get(condition), "the condition of this branch")?;
                exit.edge_for(bits).filter(|_| registers.get(condition)[1..].iter().all(|high| high.bits == 0))
            }
        };
        let edge = &exit.edges[taken.unwrap_or(0)];
        self.pending.clear();
        edge.args.iter().flat_map(|&arg| registers.get(arg)).for_each(|&word| self.pending.push(word));
        let mut arguments = &self.pending[..];
        for &param in &self.frame.function[edge.to].params {
            arguments = self.frame.set(&mut self.words, param, arguments);
        }
        self.count_round(edge.to);
        (self.frame.block, self.frame.position) = (edge.to, 0);
        Ok(None)
    }

    #[inline]
    fn count_round(&mut self, next: Block) {
        let Some(loops) = &self.frame.layout.loops else { return };
        let end = self.frame.first_round + loops.depth(next) as usize;
        self.rounds.truncate(end);
        match loops.innermost(next).filter(|&id| loops.all[id].header == next) {
            Some(id) if loops.contains(id, self.frame.block) => self.rounds[end - 1].1 += 1,
            Some(_) => {
                self.rounds.truncate(end - 1);
                self.rounds.push((loops.position(next), 0));
            }
            None => {}
        }
    }

    fn finish(&mut self, memory: &mut dyn Memory, result: Datum) -> Result<Option<Box<Stop<'p>>>> {
        self.release(memory, self.frame.first_slot)?;
        let Some(caller) = self.callers.pop() else { return Ok(Some(Box::new(Stop::Returned(result)))) };
        self.words.truncate(self.frame.first_word);
        self.rounds.truncate(self.frame.first_round);
        self.frame = caller;
        self.resume(&result).map(|()| None)
    }

    fn data(&self, values: &[Value]) -> Vec<Datum> {
        let registers = self.frame.registers(self.context, &self.words);
        values.iter().map(|&value| registers.datum(value)).collect()
    }

    fn ask(&self, callee: Callee, name: &'p str, value: Value, args: &[Value]) -> Option<Box<Stop<'p>>> {
        let inst = &self.frame.function[value];
        let call =
            Call { callee, name, arguments: self.data(args), result: inst.ty, span: self.context.span(inst.loc) };
        Some(Box::new(Stop::Call(call)))
    }

    fn signature(&self, function: SymbolId) -> &'p Signature {
        &self.context.signatures[self.context.function(function).expect("only functions are called").signature]
    }

    fn call(
        &mut self,
        memory: &mut dyn Memory,
        referee: &mut Referee,
        value: Value,
        signature: SignatureId,
    ) -> Result<Option<Box<Stop<'p>>>> {
        let args = self.frame.function.args(value);
        let address = referee.rely_on(self.frame.registers(self.context, &self.words).get(args[0]), "the callee")?;
        let stray = || Diagnostic::new(format!("the address {address:#x} is called, but is not that of a function"));
        let callee = self.program.function_at(address).ok_or_else(stray)?;
        let name = &*self.context.symbols[callee].name;
        if !self.program.interprets(callee) {
            return Ok(self.ask(Callee::Function, name, value, &args[1..]));
        }
        if !self.signature(callee).has_same_types(&self.context.signatures[signature]) {
            return Err(Diagnostic::new(format!("`{name}` is called with other types than it is defined with")));
        }
        if self.callers.len() >= MAX_CALL_DEPTH {
            return Err(Diagnostic::new(format!("calls nest deeper than the limit of {MAX_CALL_DEPTH}")));
        }
        let arguments = self.data(&args[1..]);
        let frame = Frame::new(self.program, callee, [self.words.len(), self.slots.len(), self.rounds.len()])?;
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.enter(memory, callee, &arguments).map(|()| None)
    }

    /// Fills the new frame with its constants and arguments.
    fn enter(&mut self, memory: &mut dyn Memory, function: SymbolId, arguments: &[Datum]) -> Result<()> {
        let signature = self.signature(function);
        let wanted = signature.params.len();
        let given = arguments.len();
        if given < wanted || (given > wanted && !signature.variadic) {
            let name = &self.context.symbols[function].name;
            return Err(Diagnostic::new(format!("`{name}` takes {wanted} arguments, but gets {given}")));
        }
        self.words.extend_from_slice(&self.frame.layout.initial);
        check_stack(size_of_val(&self.words[..]) as u64)?;
        for ((param, &value), argument) in signature.params.iter().zip(self.frame.function.params()).zip(arguments) {
            self.expect("an argument", argument, param.ty)?;
            self.frame.set(&mut self.words, value, &argument.words);
            // An AMD kernel reads such an argument where it is.
            let is_constant = || self.context.types.memory_kind(param.ty) == MemoryKind::Constant;
            if let Some(by_value) = param.by_value.filter(|by_value| by_value.size > 0 && !is_constant()) {
                let own = self.allocate(memory, by_value.size)?;
                copy(
                    memory,
                    own,
                    argument.bits().wrapping_add(window_of(&self.context.types, param.ty)),
                    by_value.size,
                )?;
                self.frame.set(&mut self.words, value, &[pointer(&self.context.types, own, param.ty)]);
            }
        }
        if given > wanted {
            self.frame.extra_arguments = self.pack(memory, &arguments[wanted..])?;
        }
        Ok(())
    }

    /// Puts variadic arguments into one stack slot, each at its own alignment.
    fn pack(&mut self, memory: &mut dyn Memory, arguments: &[Datum]) -> Result<u64> {
        let types = &self.context.types;
        let mut bytes = Vec::new();
        for Datum { ty, words } in arguments {
            let start = bytes.len().next_multiple_of(types.align(*ty).bytes() as usize);
            bytes.resize(start + types.size(*ty) as usize, 0);
            encode(types, *ty, words, &mut bytes[start..][..types.store_size(*ty) as usize]);
        }
        let address = self.allocate(memory, bytes.len() as u64)?;
        memory.store(address, &bytes, &[]).map(|()| address)
    }

    fn allocate(&mut self, memory: &mut dyn Memory, size: u64) -> Result<u64> {
        let total = self.slots.last().map_or(0, |slot| slot.1).saturating_add(size.max(LEAST_SLOT_BYTES));
        check_stack(total)?;
        let address = memory.allocate_in(MemoryKind::Stack, size, "a stack slot")?;
        self.slots.push((address, total));
        Ok(address)
    }

    /// Frees all stack slots but the first `kept`.
    fn release(&mut self, memory: &mut dyn Memory, kept: usize) -> Result<()> {
        if !(self.frame.first_slot..=self.slots.len()).contains(&kept) {
            return Err(Diagnostic::new("this is no state of the stack that the function can return to"));
        }
        self.slots.drain(kept..).rev().try_for_each(|(address, _)| memory.free(address))
    }
}

/// Hashes all the state that decides what the thread does next, except memory.
impl Hash for Thread<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.callers.iter().chain([&self.frame]).for_each(|frame| (frame.block, frame.position).hash(state));
        self.words.hash(state);
    }
}

/// The pointer of this type to a generic address.
fn pointer(types: &Types, address: u64, ty: Type) -> Word {
    Word::new(address.wrapping_sub(window_of(types, ty)) & mask(ty.bits()))
}

fn check_stack(bytes: u64) -> Result<()> {
    if bytes > MAX_STACK_BYTES {
        return Err(Diagnostic::new(format!("the stack is over its limit of {} MiB", MAX_STACK_BYTES >> 20)));
    }
    Ok(())
}

impl Program<'_> {
    /// Runs a function to its result. For a `byval` parameter, pass the address of the bytes.
    pub fn call(&self, host: &mut dyn Host, function: SymbolId, arguments: &[Datum]) -> Result<Datum> {
        let mut thread = Thread::new(self, host, function, arguments)?;
        let mut referee = Referee::strict();
        loop {
            match thread.run(host, &mut referee, u64::MAX)? {
                Stop::Returned(result) => return Ok(result),
                Stop::Call(call) => {
                    let resumed = host.call(&call).and_then(|result| thread.resume(&result));
                    resumed.map_err(|error| error.or_at(call.span))?;
                }
                Stop::Paused | Stop::Polled => {}
            }
        }
    }
}
