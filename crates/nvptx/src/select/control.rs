//! Labels, branches, and the moves that pass values along edges.
//!
//! An edge writes its target's inboxes. For most blocks those are the parameters' own registers, which are dead
//! wherever an edge into the block starts. At a loop's header they are separate, and copied in on entry. So no move
//! can clobber a live value, moves need no ordering, and they may run before the branch whichever way it goes.

use warpsmith_ir::{Block, Edge, EntityRef, ExitKind, Function, Op, Unroll, Value};

use super::{Home, Selector};
use crate::parts::{self, Operands};
use crate::text::Text;

pub struct Control {
    /// For each block, the inboxes of all its parameters in a row.
    inboxes: Vec<Option<Home>>,
    /// Blocks are labelled with their position; other labels count on from there.
    extra_labels: usize,
}

impl Control {
    pub fn new(function: &Function) -> Control {
        Control { inboxes: vec![None; function.blocks.len()], extra_labels: 0 }
    }

    pub(super) fn inbox(&self, block: Block) -> Option<Home> {
        self.inboxes[block.index()]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Label(pub usize);

impl Text for Label {
    fn put(&self, out: &mut String) {
        ("$L", self.0).put(out);
    }
}

impl Selector<'_> {
    pub(super) fn label_of(&self, block: Block) -> Label {
        Label(self.plan.loops.position(block))
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.control.extra_labels += 1;
        Label(self.plan.order().len() + self.control.extra_labels - 1)
    }

    pub(super) fn place(&mut self, label: Label) {
        (label, ":\n").put(&mut self.out);
    }

    pub(super) fn inbox(&mut self, block: Block) -> Home {
        self.control.inbox(block).unwrap_or_else(|| {
            let registers: Operands = self.function[block]
                .params
                .iter()
                .flat_map(|&param| self.fresh_parts(self.function.ty(param)))
                .collect();
            let home = Home { start: self.operands.len() as u32, count: registers.len() as u32 };
            self.operands.extend(registers);
            *self.control.inboxes[block.index()].insert(home)
        })
    }

    pub(super) fn enter(&mut self, block: Block) {
        if block == Block::ENTRY {
            return;
        }
        self.place(self.label_of(block));
        let data = &self.function[block];
        let mut back_edges =
            self.plan.cfg.incoming(block).iter().filter(|edge| self.plan.dominators.dominates(block, edge.from));
        let back_edge = back_edges.next();
        let has_more = back_edges.next().is_some();
        if back_edge.is_some() && data.unroll == Unroll::Never {
            self.emit(".pragma \"nounroll\"", ());
        }
        let mut start = self.inbox(block).start;
        for (position, &param) in data.params.iter().enumerate() {
            let count = parts::classes(&self.context.types, self.function.ty(param)).len() as u32;
            let inbox = Home { start, count };
            start += count;
            let Some(back_edge) = back_edge else {
                self.homes[param.index()] = inbox;
                continue;
            };
            for (at, own) in (inbox.start as usize..).zip(self.results(param)) {
                self.copy(own, self.operands[at]);
            }
            // With no other edge to write the inbox inside the loop, the next value can be computed straight into it.
            let next = back_edge.get(self.function).args[position];
            let is_computed_later = self.homes[next.index()].count == 0 && !self.function.op(next).is_constant();
            if !has_more
                && count == 1
                && is_computed_later
                && !matches!(self.function.op(next), Op::Param | Op::Alloca(_) | Op::SpaceCast)
            {
                self.homes[next.index()] = inbox;
            }
        }
    }

    pub(super) fn pass(&mut self, edge: &Edge) {
        let mut at = self.inbox(edge.to).start as usize;
        for &arg in &edge.args {
            for part in self.parts(arg) {
                if !self.function.is_undefined(arg) {
                    self.copy(self.operands[at], part);
                }
                at += 1;
            }
        }
    }

    /// `next` is the block that is written after this one.
    pub(super) fn leave(&mut self, block: Block, next: Option<Block>) {
        let data = &self.function[block];
        match (&data.exit.kind, data.exit.value, &data.exit.edges[..]) {
            (ExitKind::Return, value, _) => self.ret(value),
            (ExitKind::Jump, _, [edge]) => {
                self.pass(edge);
                self.jump(edge.to, next);
            }
            (ExitKind::Branch, Some(condition), [then, otherwise]) => self.branch(condition, then, otherwise, next),
            (ExitKind::Switch(cases), Some(value), _) => self.switch(value, cases, &data.exit),
            // To ptxas a trap is not the end of a block, and code that seems to run on would spoil its analysis.
            _ => {
                if data.insts.last().is_none_or(|&last| !matches!(self.function.op(last), Op::Trap | Op::Call(_))) {
                    self.emit("trap", ());
                }
                self.emit("exit", ());
            }
        }
    }

    pub(super) fn jump(&mut self, to: Block, next: Option<Block>) {
        if Some(to) != next {
            self.emit("bra", (self.label_of(to),));
        }
    }

    fn branch(&mut self, condition: Value, then: &Edge, otherwise: &Edge, next: Option<Block>) {
        let condition = self.register(condition);
        let (guard, taken, other) =
            if Some(then.to) == next { ("@!", otherwise, then) } else { ("@", then, otherwise) };
        self.pass(taken);
        self.emit((guard, condition, " bra"), (self.label_of(taken.to),));
        self.pass(other);
        self.jump(other.to, next);
    }
}
