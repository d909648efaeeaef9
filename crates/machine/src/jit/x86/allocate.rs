//! Gives the nodes of a step the host's registers. When none is free, the value that is needed last makes way.

use dynasmrt::{DynasmApi, dynasm};
use rustc_hash::FxHashSet;

use super::{Assembler, CONSTANTS, FRAME, MASK, ROWS, WORKSPACE};
use crate::jit::graph::{CHUNK_BYTES, Graph, Id};
use crate::jit::op::{Fetch, Op};

pub type Register = u8;

/// `rax`, `rcx`, `ymm14` and `ymm15` are left for the code of single nodes.
const SCALAR_REGISTERS: [Register; 8] = [2, 6, 7, 8, 9, 10, 11, 12];
const CHUNK_REGISTERS: [Register; 14] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13];
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct State {
    register: Option<Register>,
    spill: Option<i32>,
    /// The place in the schedule of the next node that takes it.
    next_use: u32,
}

pub struct Allocator<'g> {
    graph: &'g Graph,
    states: Vec<State>,
    /// For each place in the schedule, the next use of each operand after that.
    later_uses: Vec<[u32; 4]>,
    /// What is in each scalar register, and then in each vector register.
    holders: [[Option<Id>; 16]; 2],
    /// The places in the frame and the rows that the step overwrites.
    overwritten: FxHashSet<(Id, i32)>,
    free_spills: Vec<i32>,
    /// In the workspace.
    pub spills_end: i32,
}

impl<'g> Allocator<'g> {
    pub fn new(graph: &'g Graph, schedule: &[Id], spills_start: i32) -> Self {
        let mut states = vec![State { register: None, spill: None, next_use: NEVER }; graph.len()];
        let given = [
            (Id::FRAME, FRAME),
            (Id::ROWS, ROWS),
            (Id::WORKSPACE, WORKSPACE),
            (Id::CONSTANTS, CONSTANTS),
            (Id::MASK, MASK),
        ];
        given.into_iter().for_each(|(id, register)| states[id.index()].register = Some(register));
        let mut later_uses = vec![[NEVER; 4]; schedule.len()];
        for (place, id) in schedule.iter().enumerate().rev() {
            let operands = graph.node(*id).operands();
            later_uses[place]
                .iter_mut()
                .zip(operands)
                .for_each(|(next, operand)| *next = states[operand.index()].next_use);
            operands.iter().for_each(|operand| states[operand.index()].next_use = place as u32);
        }
        let stores = schedule.iter().map(|id| graph.node(*id)).filter(|node| node.op.is_store());
        Allocator {
            graph,
            states,
            later_uses,
            holders: [[None; 16]; 2],
            overwritten: stores.filter_map(|node| node.place()).collect(),
            free_spills: Vec::new(),
            spills_end: spills_start,
        }
    }

    /// Whether it can be made again at any time with one instruction, so that it is made only when it is needed.
    pub fn is_repeatable(&self, id: Id) -> bool {
        let node = self.graph.node(id);
        let is_steady =
            |place @ (address, _): (Id, i32)| address.index() < Id::GIVEN && !self.overwritten.contains(&place);
        match node.op {
            Op::Literal(_) => true,
            Op::Load { bytes: 4 | 8, .. } | Op::LoadChunk { fetch: Fetch::Whole | Fetch::Repeated(4), .. } => {
                node.place().is_some_and(is_steady)
            }
            _ => false,
        }
    }

    fn class(&self, id: Id) -> usize {
        self.graph.node(id).op.gives_chunk().into()
    }

    /// Brings an operand into a register, without moving any of the `others`.
    pub fn fetch(&mut self, code: &mut Assembler, id: Id, others: &[Id]) -> Register {
        let State { register, spill, .. } = self.states[id.index()];
        if let Some(register) = register {
            return register;
        }
        let to = self.assign(code, id, others, None);
        let node = self.graph.node(id);
        let (from, offset) = match (spill, node.place()) {
            (None, Some((address, offset))) => (self.fetch(code, address, others), offset),
            _ => (WORKSPACE, spill.unwrap_or(0)),
        };
        match node.op {
            Op::Literal(value) => load_literal(code, to, value),
            Op::LoadChunk { fetch: Fetch::Repeated(4), .. } if spill.is_none() => {
                dynasm!(code; vpbroadcastd Ry(to), DWORD [Rq(from) + offset]);
            }
            Op::Load { bytes: 4, .. } if spill.is_none() => dynasm!(code; mov Rd(to), [Rq(from) + offset]),
            op if op.gives_chunk() => dynasm!(code; vmovups Ry(to), [Rq(from) + offset]),
            _ => dynasm!(code; mov Rq(to), [Rq(from) + offset]),
        }
        to
    }

    /// Notes that the node at a place in the schedule has its operands, and frees what no later node takes.
    pub fn release(&mut self, place: usize, operands: &[Id]) {
        for (operand, next_use) in operands.iter().zip(self.later_uses[place]) {
            let class = self.class(*operand);
            let state = &mut self.states[operand.index()];
            state.next_use = next_use;
            if next_use == NEVER && operand.index() >= Id::GIVEN {
                self.free_spills.extend(state.spill.take());
                if let Some(register) = state.register.take() {
                    self.holders[class][usize::from(register)] = None;
                }
            }
        }
    }

    /// Gives a value a register, if possible the `preferred` one, and not that of any of the `others`.
    pub fn assign(&mut self, code: &mut Assembler, id: Id, others: &[Id], preferred: Option<Register>) -> Register {
        let class = self.class(id);
        let usable = if class == 0 { &SCALAR_REGISTERS[..] } else { &CHUNK_REGISTERS };
        let distance = |register: &&Register| match self.holders[class][usize::from(**register)] {
            None => u64::MAX - u64::from(preferred != Some(**register)),
            Some(holder) if others.contains(&holder) => 0,
            Some(holder) => u64::from(self.states[holder.index()].next_use) + 1,
        };
        let register = *usable.iter().max_by_key(distance).expect("there are registers");
        if let Some(old) = self.holders[class][usize::from(register)].replace(id) {
            self.spill(code, old, register);
        }
        self.states[id.index()].register = Some(register);
        register
    }

    fn spill(&mut self, code: &mut Assembler, id: Id, from: Register) {
        self.states[id.index()].register = None;
        let State { spill, next_use, .. } = self.states[id.index()];
        if spill.is_some() || next_use == NEVER || self.is_repeatable(id) {
            return;
        }
        let offset = self.free_spills.pop().unwrap_or_else(|| {
            self.spills_end += CHUNK_BYTES;
            self.spills_end - CHUNK_BYTES
        });
        self.states[id.index()].spill = Some(offset);
        match self.class(id) {
            0 => dynasm!(code; mov [Rq(WORKSPACE) + offset], Rq(from)),
            _ => dynasm!(code; vmovups [Rq(WORKSPACE) + offset], Ry(from)),
        }
    }
}

pub fn load_literal(code: &mut Assembler, to: Register, value: u64) {
    match u32::try_from(value) {
        Ok(word) => dynasm!(code; mov Rd(to), DWORD word as i32),
        Err(_) => dynasm!(code; mov Rq(to), QWORD value as i64),
    }
}
