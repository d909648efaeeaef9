//! Branches, the exec mask, and the parameters of blocks.
//!
//! Each awaited block has a mask of the lanes that wait for it, which becomes the exec mask there. A block is skipped
//! when no lane wants it, so nothing has to be safe to run with no lanes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Edge, Exit, ExitKind, IntCond, Op, Value};

use super::Selector;
use super::masks::by_width;
use super::repack::masks_in;
use super::words::{ONES, Word, Words, ZERO};
use crate::mir::{Bank, Block, Class, Operand, Regs};
use crate::plan::{Plan, Spread};

pub struct Control {
    /// The index of the block that each label names. The first labels are the positions of the plan.
    labels: Vec<u32>,
    /// For each position, the awaited blocks whose parent it is.
    awaited_children: Vec<SmallVec<[usize; 2]>>,
    waiting: Vec<Option<Regs>>,
    /// Where edges leave what a parameter is to be.
    arrivals: FxHashMap<Value, SmallVec<[Regs; 2]>>,
    /// A mask that equals the exec mask.
    same_as_exec: Option<Regs>,
}

impl Control {
    pub fn new(plan: &Plan) -> Control {
        let count = plan.blocks.len();
        let mut awaited_children = vec![SmallVec::new(); count];
        for (position, block) in plan.blocks.iter().enumerate().filter(|(_, block)| block.is_awaited) {
            awaited_children[block.parent].push(position);
        }
        Control {
            labels: vec![0; count],
            awaited_children,
            waiting: vec![None; count],
            arrivals: FxHashMap::default(),
            same_as_exec: None,
        }
    }
}

impl Selector<'_> {
    pub fn resolve_labels(&mut self) {
        let labels = &self.control.labels;
        for block in &mut self.out.blocks {
            block.logical_successors.iter_mut().for_each(|label| *label = labels[*label as usize]);
            for inst in block.insts.iter_mut().rev().take(2) {
                if let [Operand::Block(label)] = &mut inst.operands[..] {
                    *label = labels[*label as usize];
                }
            }
        }
    }

    fn end_block(&mut self, falls_through: bool, logical_successors: SmallVec<[u32; 2]>) {
        let depth = self.plan.blocks[self.position].depth;
        self.out.blocks.push(Block {
            insts: std::mem::take(&mut self.insts),
            falls_through,
            logical_successors,
            depth,
        });
        // Clearing would take time in step with the largest block so far.
        self.tuples = FxHashMap::default();
        self.computed = FxHashMap::default();
        self.sums = FxHashMap::default();
    }

    /// Runs on into a new block, and gives its label.
    pub fn split_block(&mut self) -> u32 {
        let label = self.control.labels.len() as u32;
        self.end_block(true, SmallVec::from_elem(label, 1));
        self.control.labels.push(self.out.blocks.len() as u32);
        label
    }

    pub fn branch(&mut self, name: &str, label: usize) {
        self.emit(name, Class::Boundary, &[], &[Operand::Block(label as u32)]);
    }

    fn set_exec(&mut self, names: &str, sources: &[Operand]) {
        self.emit(names, Class::Boundary, &[self.exec()], sources);
    }

    pub fn copy_of_exec(&mut self) -> Regs {
        let lanes = self.fresh_mask();
        self.emit(by_width!(self, "s_mov"), Class::Salu, &[lanes.into()], &[self.exec()]);
        lanes
    }

    /// Whether a block does nothing but end the wave, and so need not know its lanes.
    fn only_ends(&self, position: usize) -> bool {
        let data = &self.function[self.plan.order[position]];
        self.info.is_kernel && data.exit.kind == ExitKind::Return && data.insts.is_empty()
    }

    pub fn enter(&mut self) {
        let plan = &self.plan.blocks[self.position];
        if self.position == 0 {
            return;
        }
        self.control.labels[self.position] = self.out.blocks.len() as u32;
        self.control.same_as_exec = self.control.waiting[self.position];
        if let Some(lanes) = self.control.waiting[self.position] {
            self.set_exec(by_width!(self, "s_mov"), &[lanes.into()]);
            if let Some(next) = plan.next_awaited.filter(|_| !plan.is_certain) {
                self.branch("s_cbranch_execz", next);
                self.split_block();
            }
        }
        for &param in &self.function[self.plan.order[self.position]].params {
            let arrivals = self.arrivals(param);
            let own = self.registers_for(param, self.position);
            own.iter().zip(&arrivals).for_each(|(to, from)| self.copy(*to, Word::Reg(*from)));
            let words = own.into_iter().map(Word::Reg).collect();
            let words = if plan.is_awaited { self.with_masks(words, self.function.ty(param)) } else { words };
            self.define(param, &words);
        }
    }

    /// Where lanes come together, each brings a condition in a vector register.
    fn registers_for(&mut self, param: Value, position: usize) -> SmallVec<[Regs; 2]> {
        let bank = if self.plan.spread[param] == Spread::Scalar { Bank::Scalar } else { Bank::Vector };
        let are_masks = masks_in(&self.context.types, self.function.ty(param));
        if are_masks[..] == [false; 2] {
            let whole = self.fresh(bank, 2);
            return SmallVec::from_buf([whole.word(0), whole.word(1)]);
        }
        let keeps_masks = !self.plan.blocks[position].is_awaited;
        are_masks
            .into_iter()
            .map(|is_mask| if is_mask && keeps_masks { self.fresh_mask() } else { self.fresh(bank, 1) })
            .collect()
    }

    fn arrivals(&mut self, param: Value) -> SmallVec<[Regs; 2]> {
        if let Some(known) = self.control.arrivals.get(&param) {
            return known.clone();
        }
        let regs = self.registers_for(param, self.plan.home[param] as usize);
        self.control.arrivals.insert(param, regs.clone());
        regs
    }

    /// What has to be copied for some edges. Making the copies leaves `scc` alone.
    fn passed_on(&mut self, edges: &[Edge]) -> Vec<(Regs, Word)> {
        let mut copies = Vec::new();
        for edge in edges {
            let is_awaited = self.plan.blocks[self.plan.position[edge.to]].is_awaited;
            for (&arg, &param) in edge.args.iter().zip(&self.function[edge.to].params) {
                let words = self.words(arg);
                let words = if is_awaited { self.without_masks(words, self.function.ty(arg)) } else { words };
                for (to, word) in self.arrivals(param).into_iter().zip(words) {
                    copies.push((to, if self.out.info(to).bank == Bank::Scalar { self.in_scalar(word) } else { word }));
                }
            }
        }
        copies
    }

    fn pass_on(&mut self, copies: &[(Regs, Word)], is_glued: bool) {
        for &(to, word) in copies {
            self.set(to, word);
            self.last().is_glued = is_glued;
        }
    }

    pub fn leave(&mut self) {
        let exit = &self.function[self.plan.order[self.position]].exit;
        let plan = &self.plan.blocks[self.position];
        let copies = self.passed_on(&exit.edges);
        let targets: SmallVec<[usize; 2]> = exit.edges.iter().map(|edge| self.plan.position[edge.to]).collect();
        let onward = match (&exit.kind, exit.value) {
            (ExitKind::Branch, Some(condition)) if plan.is_divergent => self.part_lanes(condition, &targets, &copies),
            (ExitKind::Branch, Some(condition)) => self.branch_together(condition, &targets, &copies),
            (ExitKind::Jump, _) => {
                self.save_exec();
                if self.keeps_count(targets[0]) {
                    let lanes = Word::Reg(self.copy_of_exec());
                    self.join_waiting(targets[0], lanes);
                }
                self.start_counts();
                self.pass_on(&copies, false);
                plan.onward[0]
            }
            _ => return self.finish(exit),
        };
        if onward != self.position + 1 {
            self.branch("s_branch", onward);
        }
        self.end_block(onward == self.position + 1, targets.into_iter().map(|target| target as u32).collect());
    }

    fn finish(&mut self, exit: &Exit) {
        self.leave_function(exit.value);
        self.end_block(false, SmallVec::new());
    }

    /// Whether each edge to a block has to add its lanes to those that wait there.
    fn keeps_count(&self, target: usize) -> bool {
        let plan = &self.plan.blocks[target];
        plan.is_awaited && !plan.is_certain && !self.only_ends(target)
    }

    fn join_waiting(&mut self, target: usize, lanes: Word) {
        let lanes = self.mask_regs(lanes);
        match self.control.waiting[target] {
            Some(waiting) => {
                self.emit(by_width!(self, "s_or"), Class::Salu, &[waiting.into()], &[waiting.into(), lanes.into()]);
            }
            None => {
                let waiting = self.fresh_mask();
                self.copy(waiting, Word::Reg(lanes));
                self.control.waiting[target] = Some(waiting);
            }
        }
    }

    /// Clears the masks of those children that this block has sent no lanes to.
    fn start_counts(&mut self) {
        for child in self.control.awaited_children[self.position].clone() {
            if self.keeps_count(child) && self.control.waiting[child].is_none() {
                self.control.waiting[child] = Some(self.mask_regs(ZERO));
            }
        }
    }

    /// The children that all the lanes of this block will come to.
    fn certain_children(&self) -> SmallVec<[usize; 2]> {
        let children = self.control.awaited_children[self.position].iter().copied();
        children.filter(|child| self.plan.blocks[*child].is_certain && !self.only_ends(*child)).collect()
    }

    fn save_exec(&mut self) {
        for child in self.certain_children() {
            let lanes = self.control.same_as_exec.unwrap_or_else(|| self.copy_of_exec());
            self.control.same_as_exec = Some(lanes);
            self.control.waiting[child] = Some(lanes);
        }
    }

    /// Adds the lanes of each edge to those that wait at its end, where that is needed.
    fn count_lanes(&mut self, targets: &[usize], (mask, is_opposite): (Word, bool)) {
        for (index, &target) in targets.iter().enumerate() {
            if self.keeps_count(target) {
                let sources = [self.exec(), self.mask_operand(mask)];
                let is_set = (index == 0) != is_opposite;
                let lanes = if is_set {
                    self.active(mask)
                } else {
                    self.mask_op(by_width!(self, "s_andn2" | "s_and_not1"), &sources)
                };
                self.join_waiting(target, lanes);
            }
        }
        self.start_counts();
    }

    /// This and the next give where the wave goes if it takes no branch.
    fn branch_together(&mut self, condition: Value, targets: &[usize], copies: &[(Regs, Word)]) -> usize {
        let onward = &self.plan.blocks[self.position].onward;
        self.save_exec();
        let counts = targets.iter().any(|target| self.keeps_count(*target));
        let mask = if counts { self.mask_for(condition, false) } else { (ZERO, false) };
        self.count_lanes(targets, mask);
        if onward[0] == onward[1] {
            self.pass_on(copies, false);
            return onward[0];
        }
        let taken = usize::from(onward[0] == self.position + 1 || onward[1] <= self.position);
        let (test, is_opposite) = self.test_for(condition);
        self.set_scc(&test);
        self.pass_on(copies, true);
        self.branch(if (taken == 0) != is_opposite { "s_cbranch_scc1" } else { "s_cbranch_scc0" }, onward[taken]);
        self.last().glued();
        onward[1 - taken]
    }

    fn part_lanes(&mut self, condition: Value, targets: &[usize], copies: &[(Regs, Word)]) -> usize {
        let onward = &self.plan.blocks[self.position].onward;
        let near = usize::from(targets[1] < targets[0]);
        let (mask, is_opposite) = self.mask_for(condition, near == 1);
        self.count_lanes(targets, (mask, is_opposite));
        self.pass_on(copies, false);
        let next = &self.plan.blocks[targets[near]];
        if next.is_awaited {
            self.save_exec();
            return onward[near];
        }
        let keeps_set = (near == 0) != is_opposite;
        let mask = self.mask_operand(mask);
        if self.control.same_as_exec.is_none() && !self.certain_children().is_empty() {
            let saved = self.fresh_mask();
            let names = if keeps_set {
                by_width!(self, "s_and_saveexec")
            } else {
                by_width!(self, "s_andn1_saveexec" | "s_and_not0_saveexec")
            };
            self.emit(names, Class::Boundary, &[saved.into()], &[mask]);
            self.control.same_as_exec = Some(saved);
        } else {
            self.set_exec(
                if keeps_set { by_width!(self, "s_and") } else { by_width!(self, "s_andn2" | "s_and_not1") },
                &[self.exec(), mask],
            );
        }
        self.save_exec();
        if targets[near] <= self.position {
            self.branch("s_cbranch_execnz", targets[near]);
            return onward[1 - near];
        }
        self.branch("s_cbranch_execz", next.next_awaited.unwrap_or(targets[1 - near]));
        targets[near]
    }

    /// Runs `body` with some values in scalar registers: once for each group of lanes that agree on them.
    pub fn for_each_distinct<T>(&mut self, values: &[Value], body: impl FnOnce(&mut Self, &[Words]) -> T) -> T {
        let mut all_words: SmallVec<[Words; 2]> = SmallVec::new();
        for &value in values {
            let is_uniform = self.plan.spread_at(value, self.position) != Spread::Divergent;
            all_words.push(
                self.words(value)
                    .into_iter()
                    .map(|word| if is_uniform { self.in_scalar(word) } else { word })
                    .collect(),
            );
        }
        if all_words.iter().all(|words| self.are_scalar(words)) {
            return body(self, &all_words);
        }
        let all = self.copy_of_exec();
        let top = self.split_block();
        let mut agree = ONES;
        for word in all_words.iter_mut().flatten() {
            if !self.is_scalar(*word) {
                let own = std::mem::replace(word, self.in_scalar(*word));
                let is_same = self.compare(IntCond::Eq, &[*word], &[own]);
                agree = self.mask_logic(Op::And, agree, is_same);
            }
        }
        let unserved = self.fresh_mask();
        let agree = self.mask_operand(agree);
        self.emit(by_width!(self, "s_and_saveexec"), Class::Boundary, &[unserved.into()], &[agree]);
        let result = body(self, &all_words);
        self.set_exec(by_width!(self, "s_xor"), &[self.exec(), unserved.into()]);
        self.branch("s_cbranch_execnz", top as usize);
        self.split_block();
        self.set_exec(by_width!(self, "s_mov"), &[all.into()]);
        result
    }

    /// Folds the words of all active lanes with a scalar operation.
    pub fn fold_lanes(&mut self, op: Op, start: Word, word: Word) -> Word {
        let [total, left] = [self.fresh(Bank::Scalar, 1), self.copy_of_exec()];
        self.copy(total, start);
        let word = self.tuple(Bank::Vector, &[word]);
        let top = self.split_block();
        let [lane, own] = [(); 2].map(|()| self.fresh(Bank::Scalar, 1));
        let names =
            if self.processor.isa.wave64 { "s_ff1_i32_b64|s_ctz_i32_b64" } else { "s_ff1_i32_b32|s_ctz_i32_b32" };
        self.emit(names, Class::Salu, &[lane.into()], &[left.into()]);
        self.emit("v_readlane_b32", Class::Valu, &[own.into()], &[word.into(), lane.into()]);
        let next = self.binary(op, Word::Reg(total), Word::Reg(own));
        self.copy(total, next);
        let bit = self.mask_op(by_width!(self, "s_lshl"), &[Operand::Int(1), lane.into()]);
        let sources = [left.into(), self.mask_operand(bit)];
        self.emit(by_width!(self, "s_xor"), Class::Salu, &[left.into()], &sources);
        self.branch("s_cbranch_scc1", top as usize);
        self.last().glued();
        self.split_block();
        Word::Reg(total)
    }
}
