//! Assembles a plan for x86-64 with AVX2, FMA, BMI1 and BMI2.
//!
//! The code is one function, `fn(frame, workspace, constants) -> u32`, which starts at offset 0. It runs the ring that the
//! frame is in. A warp that halts leaves the ring, and when none is left the function gives `u32::MAX`. It gives a warp's
//! index if that needs the executor for a step. The warp then stays in the ring.

#![expect(clippy::useless_conversion, reason = "dynasm converts the number of each register")]

mod allocate;
mod arithmetic;
mod step;
mod vex;

use std::collections::BTreeSet;

use allocate::Register;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use step::Aside;
use warpsmith_device::Window;

use super::graph::CHUNK_BYTES;
use super::layout::{Halt, frame, workspace};
use super::plan::{BlockPlan, Constant, Ending, Plan, Site};
use crate::program::{BlockId, Exit, Program};

type Assembler = VecAssembler<X64Relocation>;

const FRAME: Register = 3;
const ROWS: Register = 5;
const WORKSPACE: Register = 13;
const CONSTANTS: Register = 14;
const MASK: Register = 15;

/// The code, and where things are in it.
pub struct Assembly {
    pub code: Vec<u8>,
    pub constants: Vec<Constant>,
    /// The start of each basic block.
    pub blocks: Vec<usize>,
    /// The start and the end of each step.
    pub steps: Vec<[usize; 2]>,
    /// Takes a warp out of the ring, and leaves its halt as it is.
    pub drop_out: usize,
    pub sites: Vec<Site>,
    /// For each basic block at which lanes may wait, the cell that has them.
    pub waiting_cells: Vec<Option<i32>>,
    pub frame_bytes: i32,
    pub workspace_bytes: i32,
}

struct Emitter<'p> {
    program: &'p Program,
    plan: &'p Plan,
    code: Assembler,
    constants: Vec<Constant>,
    sites: Vec<Site>,
    workspace_bytes: i32,
    waiting_cells: Vec<Option<i32>>,
    /// For each basic block: its start, and the search for waiting lanes from there on.
    starts: Vec<DynamicLabel>,
    searches: Vec<DynamicLabel>,
    /// For each basic block, how many earlier ones use global memory, and how many end in a barrier.
    earlier: Vec<[u32; 2]>,
    asides: Vec<(DynamicLabel, Aside)>,
    halts: Vec<(DynamicLabel, Halt)>,
    steps: Vec<[usize; 2]>,
}

pub fn assemble(program: &Program, plan: &Plan) -> Option<Assembly> {
    let mut code = Assembler::new(0);
    let [starts, searches] = [(); 2].map(|()| plan.blocks.iter().map(|_| code.new_dynamic_label()).collect());
    let mut frame_bytes = plan.frame_bytes;
    let mut waiting_cells = vec![None; plan.blocks.len()];
    for block in plan.waiting.iter().flatten() {
        waiting_cells[*block as usize].get_or_insert_with(|| {
            frame_bytes += 4;
            frame_bytes - 4
        });
    }
    let mut emitter = Emitter {
        program,
        plan,
        code,
        constants: plan.constants.clone(),
        sites: Vec::new(),
        workspace_bytes: plan.scratch_start,
        waiting_cells,
        starts,
        searches,
        earlier: count_earlier(program),
        asides: Vec::new(),
        halts: Vec::new(),
        steps: Vec::new(),
    };
    let drop_out = emitter.runtime();
    let blocks = (0..).zip(&plan.blocks).map(|(id, block)| emitter.block(id, block)).collect();
    emitter.searches();
    std::mem::take(&mut emitter.asides).into_iter().for_each(|(label, aside)| emitter.aside(label, aside));
    for (label, halt) in std::mem::take(&mut emitter.halts) {
        dynasm!(emitter.code; =>label);
        emitter.halt(halt);
    }
    let Emitter { code, constants, sites, workspace_bytes, waiting_cells, steps, .. } = emitter;
    let code = code.finalize().ok()?;
    Some(Assembly { code, constants, blocks, steps, drop_out, sites, waiting_cells, frame_bytes, workspace_bytes })
}

fn count_earlier(program: &Program) -> Vec<[u32; 2]> {
    let mut counts = vec![[0; 2]];
    for block in &program.blocks {
        let mut addresses = block.instructions.iter().filter_map(|instruction| instruction.operation.transfer());
        let is_global = addresses.any(|(address, _)| matches!(address.window, Window::Global | Window::Generic));
        let [global, barriers] = counts[counts.len() - 1];
        counts.push([global + u32::from(is_global), barriers + u32::from(matches!(block.exit, Exit::Barrier { .. }))]);
    }
    counts
}

impl Emitter<'_> {
    fn constant(&mut self, words: Constant) -> i32 {
        let own = self.plan.constants.len();
        let index = self.constants[own..].iter().position(|other| *other == words).map(|index| own + index);
        let index = index.unwrap_or_else(|| {
            self.constants.push(words);
            self.constants.len() - 1
        });
        CHUNK_BYTES * index as i32
    }

    /// Entering, leaving and changing warps. It gives the offset of `drop_out`.
    fn runtime(&mut self) -> usize {
        dynasm!(self.code
            ; push rbx; push rbp; push r12; push r13; push r14; push r15
            ; mov Rq(FRAME), rdi
            ; mov Rq(WORKSPACE), rsi
            ; mov Rq(CONSTANTS), rdx
        );
        self.take_up_warp();
        dynasm!(self.code; jmp QWORD [Rq(FRAME) + frame::RESUME]; ->drop_out:);
        let drop_out = self.code.offset().0;
        dynasm!(self.code
            ; mov [Rq(FRAME) + frame::MASK], Rd(MASK)
            ; mov rax, [Rq(FRAME) + frame::NEXT]
            ; cmp rax, Rq(FRAME)
            ; je >empty
            ; mov rcx, [Rq(FRAME) + frame::PREVIOUS]
            ; mov [rax + frame::PREVIOUS], rcx
            ; mov [rcx + frame::NEXT], rax
            ; mov Rq(FRAME), rax
        );
        self.take_up_warp();
        dynasm!(self.code
            ; jmp QWORD [Rq(FRAME) + frame::RESUME]
            ; ->need_executor:
            ; mov [Rq(FRAME) + frame::MASK], Rd(MASK)
            ; mov eax, [Rq(FRAME) + frame::INDEX]
            ; jmp >leave
            ; empty:
            ; mov eax, -1
            ; leave:
            ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
            ; vzeroupper
            ; ret
        );
        drop_out
    }

    fn take_up_warp(&mut self) {
        dynasm!(self.code; mov Rq(ROWS), [Rq(FRAME) + frame::ROWS]; mov Rd(MASK), [Rq(FRAME) + frame::MASK]);
    }

    fn halt(&mut self, halt: Halt) {
        dynasm!(self.code; mov DWORD [Rq(FRAME) + frame::HALT], halt.encode() as i32);
        match halt {
            Halt::InStep(_) => dynasm!(self.code; jmp ->need_executor),
            _ => dynasm!(self.code; jmp ->drop_out),
        }
    }

    /// A place to jump to, which is put aside.
    fn halting(&mut self, halt: Halt) -> DynamicLabel {
        let label = self.code.new_dynamic_label();
        self.halts.push((label, halt));
        label
    }

    /// Gives its offset.
    fn block(&mut self, id: BlockId, plan: &BlockPlan) -> usize {
        let block = &self.program.blocks[id as usize];
        let start = self.code.offset().0;
        dynasm!(self.code; =>self.starts[id as usize]);
        if block.takes_turns {
            let paused = self.halting(Halt::Paused(id));
            dynasm!(self.code; cmp DWORD [Rq(WORKSPACE) + workspace::IS_IN_STEP], 0; jne =>paused);
        }
        dynasm!(self.code; sub QWORD [Rq(WORKSPACE) + workspace::BUDGET], block.instructions.len() as i32 + 1);
        for index in 0..=plan.steps.len() {
            if let Some((_, members)) = plan.meeting.filter(|(before, _)| *before == index) {
                self.require_present(id, members);
            }
            let Some((_, work)) = plan.steps.get(index) else { break };
            let start = self.code.offset().0;
            let halt = Halt::InStep(self.steps.len());
            match work {
                Some(work) => {
                    let failed = self.halting(halt);
                    self.step(work, failed);
                }
                None => self.halt(halt),
            }
            self.steps.push([start, self.code.offset().0]);
        }
        self.ending(id, plan.ending);
        start
    }

    /// Leaves the exit to the scheduler, unless the lanes that run are exactly the members that have not exited.
    fn require_present(&mut self, id: BlockId, members: u32) {
        let apart = self.halting(Halt::AtExit(id));
        dynasm!(self.code; mov eax, [Rq(FRAME) + frame::LIVE]; and eax, members as i32; cmp eax, Rd(MASK); jne =>apart);
    }

    fn ending(&mut self, id: BlockId, ending: Ending) {
        let plan = self.plan;
        let waiting = &plan.waiting[id as usize];
        match ending {
            Ending::Jump(next) => self.jump(id, next, waiting, true),
            Ending::Branch { cell, flip, is_uniform, earlier, later } => {
                let to_later = self.code.new_dynamic_label();
                dynasm!(self.code; mov ecx, [Rq(FRAME) + cell]);
                match flip {
                    0 => dynasm!(self.code; and ecx, Rd(MASK); jz =>to_later),
                    _ => dynasm!(self.code; andn ecx, ecx, Rd(MASK); jz =>to_later),
                }
                let mut others = waiting.clone();
                if let Some(cell) = self.waiting_cells[later as usize].filter(|_| !is_uniform) {
                    dynasm!(self.code; xor Rd(MASK), ecx; or [Rq(FRAME) + cell], Rd(MASK); mov Rd(MASK), ecx);
                    others.insert(later);
                }
                self.jump(id, earlier, &others, false);
                dynasm!(self.code; =>to_later);
                self.jump(id, later, waiting, true);
            }
            Ending::End => {
                dynasm!(self.code; xor [Rq(FRAME) + frame::LIVE], Rd(MASK));
                let others = match waiting.first() {
                    Some(first) => self.searches[*first as usize],
                    None => self.halting(Halt::Ended),
                };
                dynasm!(self.code; jnz =>others; inc DWORD [Rq(WORKSPACE) + workspace::ENDED]);
                self.halt(Halt::Ended);
            }
            Ending::Barrier => {
                self.require_present(id, !0);
                self.halt(Halt::AtBarrier(id));
            }
            Ending::Leave => self.halt(Halt::AtExit(id)),
        }
    }

    /// The earliest lanes run first, and lanes that come to the same place go on together. `is_last` says that the code
    /// of the next basic block follows.
    fn jump(&mut self, from: BlockId, to: BlockId, waiting: &BTreeSet<BlockId>, is_last: bool) {
        let start = self.starts[to as usize];
        if to <= from {
            return self.jump_back(from, to);
        }
        match (waiting.first(), self.waiting_cells[to as usize]) {
            (Some(&first), Some(cell)) if first < to => {
                return dynasm!(self.code; or [Rq(FRAME) + cell], Rd(MASK); jmp =>self.searches[first as usize]);
            }
            (Some(&first), Some(cell)) if first == to => {
                dynasm!(self.code; or Rd(MASK), [Rq(FRAME) + cell]; mov DWORD [Rq(FRAME) + cell], 0);
            }
            _ => {}
        }
        if !is_last || to != from + 1 {
            dynasm!(self.code; jmp =>start);
        }
    }

    /// In a loop over global memory the warps of the ring take an iteration each, so that they go through memory in the
    /// order that the kernel was written for. A barrier in the loop has that effect already.
    fn jump_back(&mut self, from: BlockId, to: BlockId) {
        let start = self.starts[to as usize];
        let paused = self.halting(Halt::Paused(to));
        dynasm!(self.code; cmp QWORD [Rq(WORKSPACE) + workspace::BUDGET], 0);
        let [before, after] = [to, from + 1].map(|block| self.earlier[block as usize]);
        if after[0] == before[0] || after[1] != before[1] {
            return dynasm!(self.code; jg =>start; jmp =>paused);
        }
        dynasm!(self.code
            ; jle =>paused
            ; lea rax, [=>start]
            ; mov [Rq(FRAME) + frame::RESUME], rax
            ; mov [Rq(FRAME) + frame::MASK], Rd(MASK)
            ; mov Rq(FRAME), [Rq(FRAME) + frame::NEXT]
        );
        self.take_up_warp();
        dynasm!(self.code; cmp rax, [Rq(FRAME) + frame::RESUME]; je =>start; jmp QWORD [Rq(FRAME) + frame::RESUME]);
    }

    /// Finds the earliest waiting lanes of a function, from some basic block on.
    fn searches(&mut self) {
        for function in 0..self.program.functions.len() {
            for block in self.program.blocks_of(function) {
                let Some(cell) = self.waiting_cells[block] else { continue };
                let none = self.code.new_dynamic_label();
                dynasm!(self.code
                    ; =>self.searches[block]
                    ; mov Rd(MASK), [Rq(FRAME) + cell]
                    ; test Rd(MASK), Rd(MASK)
                    ; jz =>none
                    ; mov DWORD [Rq(FRAME) + cell], 0
                    ; jmp =>self.starts[block]
                    ; =>none
                );
            }
            self.halt(Halt::Ended);
        }
    }
}
