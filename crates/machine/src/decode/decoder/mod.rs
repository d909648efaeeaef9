//! The state of decoding one function, and the services that each family of instructions asks of it.

mod modifiers;
mod operands;
mod special;
mod taint;
mod watch;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{Origin, Watch};
use warpsmith_ptx::{Space, syntax};
use warpsmith_sanitizer::FrameLayout;

use super::linker::Linker;
use super::resolve::{Arg, Body, Line, Parameter, Register};
use super::usages::Usages;
use crate::image::Image;
use crate::operand::{Operand, Predicate};
use crate::program::{
    BarrierKind, BasicBlock, BlockId, Exit, Field, Function, Instruction, Kind, Operation, Service, SystemCall,
};

const RETURN_ADDRESS_BYTES: u32 = 8;

/// The families ask it for modifiers and operands, and hand it operations.
pub struct Decoder<'a> {
    pub module: &'a Image,
    pub body: &'a Body<'a>,
    pub is_kernel: bool,
    linker: &'a mut Linker,
    function: Function,
    /// The first row of each register that has been mentioned, or the index of a predicate. A register that only ever
    /// holds a preset has the rows of that preset.
    homes: Vec<Option<u32>>,
    blocks: Vec<BasicBlock>,
    current: BlockId,
    labels: FxHashMap<usize, BlockId>,
    /// Of a sanitized kernel.
    usages: Usages,

    // The line at hand.
    pub origin: Origin,
    opcode: &'a str,
    /// The modifiers that nothing has taken yet.
    words: SmallVec<[&'a str; 8]>,
    args: &'a [Arg<'a>],
    args_used: usize,
    guard: Option<Predicate>,
    /// What it has become so far.
    pending: Vec<Instruction>,
}

/// Whether other lanes of the warp may run between the instruction before this one and the one after it.
fn ends_block(name: &str, words: &[&str]) -> bool {
    name == "tcgen05" && words.contains(&"sync")
        || matches!(name, "bra" | "brx" | "call" | "ret" | "exit" | "bar" | "barrier")
        || matches!(name, "shfl" | "vote" | "match" | "redux" | "elect" | "tensormap" | "setmaxnreg")
        || matches!(name, "mma" | "wmma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix")
}

impl<'a> Decoder<'a> {
    pub fn new(module: &'a Image, linker: &'a mut Linker, syntax: &syntax::Function, body: &'a Body<'a>) -> Self {
        let fields = |all: &[Parameter<'_>]| all.iter().map(|parameter| parameter.field).collect();
        let locals = syntax.variables().filter(|variable| variable.space == Space::Local);
        let function = Function {
            name: module.syntax[syntax.name].to_owned(),
            frame_size: body.frame_size,
            frame_align: body.frame_align,
            least_stack_bytes: locals.fold(RETURN_ADDRESS_BYTES, |sum, local| sum.saturating_add(local.size as u32)),
            parameters: fields(&body.parameters),
            results: fields(&body.results),
            predicates: linker.program.registers.predicates..0,
            registers: linker.new_register_ids(body.registers.len()),
            ..Function::default()
        };
        linker.program.frames.push(FrameLayout { locals: body.locals.clone(), gaps: body.gaps });
        Decoder {
            module,
            body,
            is_kernel: syntax.is_kernel,
            usages: if linker.watch == Watch::Sanitize { Usages::of(body) } else { Usages::default() },
            linker,
            function,
            homes: vec![None; body.registers.len()],
            blocks: vec![BasicBlock::default()],
            current: 0,
            labels: FxHashMap::default(),
            origin: Origin { span: syntax.span, line: None },
            opcode: "",
            words: SmallVec::new(),
            args: &[],
            args_used: 0,
            guard: None,
            pending: Vec::new(),
        }
    }

    /// Adds the function to the program.
    pub fn finish(mut self) {
        self.function.predicates.end = self.linker.program.registers.predicates;
        self.linker.add_function(self.function, self.blocks);
    }

    /// `decode` is given an instruction's name, and has to take all its modifiers and operands.
    pub fn line(&mut self, line: &'a Line<'a>, decode: impl FnOnce(&mut Self, &'a str) -> Result<()>) -> Result<()> {
        self.flush();
        match line {
            Line::Label(label) => {
                let block = self.label(*label);
                self.close(Exit::Jump(block), block);
                Ok(())
            }
            Line::Instruction { origin, guard, opcode, args } => {
                self.origin = *origin;
                self.opcode = opcode;
                self.args = args;
                self.args_used = 0;
                self.instruction(guard.as_ref(), decode)
            }
        }
    }

    fn instruction(
        &mut self,
        guard: Option<&Arg<'_>>,
        decode: impl FnOnce(&mut Self, &'a str) -> Result<()>,
    ) -> Result<()> {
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
            && ends_block(name, &self.words)
            && let Some(condition) = self.guard.take()
        {
            let otherwise = *after.insert(self.new_block());
            self.end_block(|taken| Exit::Branch { condition, taken, otherwise });
        }
        if self.is_sanitized() {
            self.watch_product_registers(name);
            self.follow_operands(name)?;
            self.follow_origins(name)?;
        }
        decode(self, name)?;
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

    pub fn emit(&mut self, operation: Operation) {
        self.pending.push(Instruction::new(operation, self.origin));
    }

    /// Moves the instructions of the line at hand into the current block, under its guard.
    fn flush(&mut self) {
        if let Some(guard) = self.guard.take() {
            let guard = self.steady_guard(guard);
            self.pending.iter_mut().for_each(|instruction| instruction.guard = Some(guard));
        }
        self.blocks[self.current as usize].instructions.append(&mut self.pending);
    }

    /// The guard, or a copy of it if the line sets it before its last instruction.
    fn steady_guard(&mut self, guard: Predicate) -> Predicate {
        let mut is_set = false;
        for instruction in self.pending.iter_mut().rev().skip(1) {
            instruction.for_each_operand(|operand| {
                is_set |= matches!(operand, Operand::Sets(set) if set.index == guard.index)
            });
        }
        if !is_set {
            return guard;
        }
        let copy = self.scratch_predicate();
        let copying = Instruction::new(Kind::Either.connecting(copy, [guard, Predicate::FALSE]), self.origin);
        self.blocks[self.current as usize].instructions.push(copying);
        copy
    }

    fn new_block(&mut self) -> BlockId {
        self.blocks.push(BasicBlock::default());
        self.blocks.len() as BlockId - 1
    }

    fn close(&mut self, exit: Exit, next: BlockId) {
        self.flush();
        let block = &mut self.blocks[std::mem::replace(&mut self.current, next) as usize];
        block.takes_turns = block.instructions.iter().any(|instruction| instruction.operation.takes_turns());
        self.linker.program.has_cluster_barriers |=
            matches!(exit, Exit::Barrier { kind: BarrierKind::ArriveInCluster, .. });
        block.exit = exit;
        block.exit_origin = self.origin;
    }

    /// Ends the current block with an exit that is given the next one.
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

    pub fn emit_system_call(&mut self, call: SystemCall) {
        self.linker.program.uses_heap |= matches!(call.service, Service::Malloc | Service::Free);
        self.linker.program.prints |= call.service == Service::Print;
        self.emit_access(Operation::SystemCall(call));
    }

    /// Whether the program is for clusters of several blocks. Only then do shared addresses hold their block's rank.
    pub fn is_clustered(&self) -> bool {
        self.linker.is_clustered
    }

    pub fn note_tensor_memory(&mut self) {
        self.linker.program.uses_tensor_memory = true;
    }

    pub fn note_cancelling(&mut self) {
        self.linker.program.cancels_clusters = true;
    }

    /// Decodes, in their turn, all the functions that a call through a pointer might reach.
    pub fn require_pointees(&mut self, parameters: usize) {
        self.linker.require_pointees(self.module, parameters);
    }

    fn register(&self, id: usize) -> &'a Register<'a> {
        &self.body.registers[id]
    }
}
