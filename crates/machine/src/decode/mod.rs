//! Turns a kernel, and every function that it can reach, into a [`Program`].

mod fuse;
mod linker;
mod modifiers;
mod narrow;
mod operands;
mod order;
mod resolve;
mod site;
mod taint;
mod usages;
mod watch;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use linker::Linker;
use narrow::NarrowAtomics;
use resolve::{Body, Line, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use usages::Usages;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{Kernel, Origin, Watch};
use warpsmith_ptx::{Space, syntax};
use warpsmith_sanitizer::FrameLayout;

use crate::program::{BasicBlock, BlockId, Exit, Field, Function, Program};
use crate::step::{Step, run_all, step};
use crate::warp::{Predicate, Slot};
use crate::{Module, instructions};

pub use resolve::{Arg, Symbol};

const RETURN_ADDRESS_BYTES: u32 = 8;

pub fn kernel(module: &Module, index: usize, kernel: &Kernel, watch: Watch) -> Result<Program> {
    let entry = &module.syntax.functions[index];
    if module.syntax.directive(entry, "reqnctapercluster").is_some_and(|extent| extent.iter().any(|blocks| *blocks > 1))
    {
        return Err(Diagnostic::at(entry.span, "the CPU machine does not run clusters (.reqnctapercluster) yet"));
    }
    let mut linker = Linker::new(index, kernel.parameter_bytes(), watch);
    while let Some(index) = linker.next_function() {
        let function = &module.syntax.functions[index];
        let mut body = resolve::body(module, function, function.is_kernel.then_some(kernel), watch)?;
        if watch == Watch::Nothing {
            fuse::addresses(&mut body);
        }
        Decoder::new(module, &mut linker, function, &body).run()?;
    }
    Ok(linker.finish())
}

/// Where a register lives.
#[derive(Clone, Copy)]
enum Home {
    Lasting(u32),
    /// Until the end of a basic block at the latest, in rows that are then used again.
    Passing(u32),
    /// It only ever holds a preset, so it is that preset.
    Alias(u32),
    Predicate(u32),
}

/// Decodes one function. The files of `instructions` ask it for modifiers and operands, and hand it steps.
pub struct Decoder<'a> {
    pub module: &'a Module,
    linker: &'a mut Linker,
    body: &'a Body<'a>,
    function: Function,
    pub is_kernel: bool,
    homes: Vec<Option<Home>>,
    /// The passing registers that hold a value, each with the line of its last use.
    passing: BinaryHeap<Reverse<(usize, u32, u32)>>,
    blocks: Vec<BasicBlock>,
    current: BlockId,
    labels: FxHashMap<usize, BlockId>,
    narrow_atomics: NarrowAtomics,
    /// Of a sanitized kernel.
    usages: Usages,

    // The instruction at hand.
    origin: Origin,
    opcode: &'a str,
    /// The modifiers that nothing has taken yet.
    words: SmallVec<[&'a str; 8]>,
    args: &'a [Arg<'a>],
    args_used: usize,
    guard: Option<Predicate>,
    steps: Vec<Step>,
    scratch: Vec<Slot>,
}

impl<'a> Decoder<'a> {
    fn new(module: &'a Module, linker: &'a mut Linker, syntax: &syntax::Function, body: &'a Body<'a>) -> Self {
        let fields = |all: &[resolve::Parameter<'_>]| all.iter().map(|parameter| parameter.field).collect();
        let locals = syntax.variables().filter(|variable| variable.space == Space::Local);
        let function = Function {
            name: module.syntax[syntax.name].to_owned(),
            frame_size: body.frame_size,
            frame_align: body.frame_align,
            least_stack_bytes: locals.fold(RETURN_ADDRESS_BYTES, |sum, local| sum.saturating_add(local.size as u32)),
            parameters: fields(&body.parameters),
            results: fields(&body.results),
            predicates: linker.program.predicates..0,
            registers: linker.new_registers(body.registers.len()),
            ..Function::default()
        };
        linker.program.frames.push(FrameLayout { locals: body.locals.clone(), gaps: body.gaps });
        let narrow_atomics = NarrowAtomics::of(body, linker);
        let usages = if linker.watch == Watch::Sanitize { Usages::of(body) } else { Usages::default() };
        Decoder {
            module,
            linker,
            narrow_atomics,
            usages,
            body,
            function,
            is_kernel: syntax.is_kernel,
            homes: vec![None; body.registers.len()],
            passing: BinaryHeap::new(),
            blocks: vec![BasicBlock::default()],
            current: 0,
            labels: FxHashMap::default(),
            origin: Origin { span: syntax.span, line: None },
            opcode: "",
            words: SmallVec::new(),
            args: &[],
            args_used: 0,
            guard: None,
            steps: Vec::new(),
            scratch: Vec::new(),
        }
    }

    fn run(mut self) -> Result<()> {
        let body = self.body;
        for (register, field) in body.parameters.iter().filter_map(resolve::Parameter::in_register) {
            instructions::load_field(&mut self, register, field).map_err(|error| error.or_at(self.origin.span))?;
        }
        self.flush();
        for (index, line) in body.lines.iter().enumerate() {
            match line {
                Line::Label(label) => {
                    let block = self.label(*label);
                    self.close(Exit::Jump(block), block);
                }
                Line::Folded => {}
                Line::Instruction { origin, guard, opcode, args } => {
                    (self.origin, self.opcode, self.args, self.args_used) = (*origin, opcode, args, 0);
                    self.instruction(guard.as_ref()).map_err(|error| error.or_at(origin.span))?;
                    self.release(index);
                }
            }
        }
        self.emit_return().map_err(|error| error.or_at(self.origin.span))?;
        self.function.predicates.end = self.linker.program.predicates;
        self.linker.add_function(self.function, order::arrange(self.blocks));
        Ok(())
    }

    fn instruction(&mut self, guard: Option<&Arg<'_>>) -> Result<()> {
        self.words = self.opcode.split('.').collect();
        let name = self.words.remove(0);
        if let Some(guard) = guard.filter(|_| self.is_sanitized()) {
            self.follow_guard(guard);
        }
        self.linker.program.moves_stack |= matches!(name, "call" | "alloca" | "stackrestore");
        self.guard = guard.map(|guard| self.condition(guard)).transpose()?;
        // An instruction that ends a basic block is guarded by a branch around it.
        let mut after = None;
        if name != "bra"
            && instructions::ends_block(name)
            && let Some(condition) = self.guard.take()
        {
            let otherwise = *after.insert(self.new_block());
            self.end_block(|taken| Exit::Branch { condition, taken, otherwise });
        }
        if self.is_sanitized() {
            self.follow_operands(name)?;
            self.follow_origins(name)?;
        }
        if name == "and" {
            self.keep_unrounded_address()?;
        }
        instructions::decode(self, name)?;
        if let Some(word) = self.words.first() {
            return Err(self.refusal().with_help(format!("it is `.{word}` that it does not know here")));
        }
        if self.args_used < self.args.len() {
            return Err(Diagnostic::new(format!("too many operands for `{}`", self.opcode)));
        }
        self.flush();
        if let Some(after) = after {
            self.close(Exit::Jump(after), after);
        }
        Ok(())
    }

    /// Gives back the rows of all that is dead after a line.
    fn release(&mut self, line: usize) {
        while let Some(&Reverse((last_use, row, bits))) = self.passing.peek()
            && last_use <= line
        {
            self.passing.pop();
            self.scratch.push(Slot { row, bits });
        }
        self.scratch.drain(..).for_each(|slot| self.linker.give_back(slot));
    }

    /// A number that is not the same for neighbouring steps.
    pub fn step_number(&self) -> usize {
        self.blocks[self.current as usize].steps.len() + 17 * self.current as usize
    }

    pub fn emit(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Emits a step that warps have to run in their turns, and not in lockstep.
    pub fn emit_in_turn(&mut self, step: Step) {
        self.blocks[self.current as usize].takes_turns = true;
        self.emit(step);
    }

    /// Moves the steps of the instruction at hand into the current block, under its guard.
    fn flush(&mut self) {
        if let Some(guard) = self.guard.take().filter(|_| !self.steps.is_empty()) {
            let steps = std::mem::take(&mut self.steps);
            self.steps.push(step(move |warp, context, mask| match mask & warp.test(guard) {
                0 => Ok(()),
                mask => run_all(&steps, warp, context, mask),
            }));
        }
        let block = &mut self.blocks[self.current as usize];
        block.steps.append(&mut self.steps);
        block.origins.resize(block.steps.len(), self.origin);
    }

    fn new_block(&mut self) -> BlockId {
        self.blocks.push(BasicBlock::default());
        self.blocks.len() as BlockId - 1
    }

    fn close(&mut self, exit: Exit, next: BlockId) {
        self.flush();
        let block = &mut self.blocks[std::mem::replace(&mut self.current, next) as usize];
        block.exit = exit;
        block.origins.push(self.origin);
    }

    /// Ends the current block with an exit that is given the next one. No scratch value outlives this.
    pub fn end_block(&mut self, exit: impl FnOnce(BlockId) -> Exit) {
        let next = self.new_block();
        self.close(exit(next), next);
    }

    pub fn emit_branch(&mut self, taken: BlockId) {
        match self.guard.take() {
            Some(condition) => self.end_block(|otherwise| Exit::Branch { condition, taken, otherwise }),
            None => self.end_block(|_| Exit::Jump(taken)),
        }
    }

    pub fn emit_return(&mut self) -> Result<()> {
        for (register, field) in self.body.results.iter().filter_map(resolve::Parameter::in_register) {
            instructions::store_field(self, register, field)?;
        }
        self.end_block(|_| Exit::Return);
        Ok(())
    }

    pub fn label(&mut self, label: usize) -> BlockId {
        if !self.labels.contains_key(&label) {
            let block = self.new_block();
            self.labels.insert(label, block);
        }
        self.labels[&label]
    }

    /// Room in the frame for an argument or a result that the PTX holds in a register.
    pub fn new_field(&mut self, size: u32, align: u32) -> Field {
        let offset = self.function.frame_size.next_multiple_of(size.max(4));
        self.function.frame_size = offset + size.max(4);
        Field { offset, size, align }
    }

    /// The place in the program of the module's function, which is decoded in its turn.
    pub fn callee(&mut self, function: usize) -> usize {
        self.linker.require(function)
    }

    /// Notes a call of a function that the driver supplies.
    pub fn note_system_call(&mut self, name: &str) {
        self.linker.program.uses_heap |= matches!(name, "malloc" | "free");
        self.linker.program.prints |= name == "vprintf";
    }

    /// Decodes, in their turn, all the functions that a call through a pointer might reach.
    pub fn require_pointees(&mut self, parameters: usize) {
        self.linker.require_pointees(self.module, parameters);
    }

    fn register(&self, id: usize) -> &'a Register<'a> {
        &self.body.registers[id]
    }
}
