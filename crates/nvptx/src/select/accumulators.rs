//! Keeps each accumulator of a `wgmma` in one register, through chains of them and around loops.
//!
//! Selection copies a tied operand and each value on an edge, which ptxas normally undoes. But an accumulator may still
//! be in flight where it is copied, and then ptxas makes every `wgmma` wait for the one before. So once the text is
//! written, the registers that such copies join are renamed to one, wherever no two are live with different values.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_intrinsics::Constraint;
use warpsmith_ir::{Block, EntityRef, Op, Type, Value};

use super::plan::for_each_input;
use super::{Home, Selector};
use crate::parts::{self, Class, Operand};
use crate::text::Text;

/// The number of a 32-bit register.
type Register = u32;
type Live = SmallVec<[Register; 4]>;

#[derive(Clone, Copy)]
enum Event {
    Read(Register),
    Write(Register, Source),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Register(Register),
    Number(u64),
    /// Unlike any other. The number tells such values apart while a block is followed.
    Computed(usize),
}

fn register(operand: Operand) -> Option<Register> {
    if let Operand::Register(Class::B32, number) = operand { Some(number) } else { None }
}

/// They stay apart even if nothing reads them.
fn write_together(registers: &[Register], note: &mut impl FnMut(Event)) {
    registers.iter().for_each(|&register| note(Event::Write(register, Source::Computed(0))));
    registers.iter().for_each(|&register| note(Event::Read(register)));
}

/// Disjoint sets of registers.
struct Sets(Vec<Register>);

impl Sets {
    fn leader(&mut self, mut member: Register) -> Register {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    /// The leader of `into` leads both.
    fn join(&mut self, into: Register, other: Register) {
        let other = self.leader(other);
        self.0[other as usize] = self.leader(into);
    }
}

impl Selector<'_> {
    pub(super) fn coalesce_accumulators(&mut self) {
        let every = std::env::var_os("CO").is_some();
        if self.products.is_empty() && !every {
            return;
        }
        let all = || Sets((0..self.counts[Class::B32 as usize]).collect());
        let mut events = Vec::new();
        for &block in self.plan.order() {
            self.events_of(block, &mut |event| events.push((block, event)));
        }
        // A web is all the registers that copies join. Each is a problem of its own.
        let mut webs = all();
        for &(_, event) in &events {
            if let Event::Write(to, Source::Register(from)) = event {
                webs.join(to, from);
            }
        }
        let sums = self.products.iter().flat_map(|&product| self.registers_of(product));
        let mut by_web: FxHashMap<Register, Vec<_>> = sums.map(|sum| (webs.leader(sum), Vec::new())).collect();
        for &(_, event) in events.iter().filter(|_| every) {
            if let Event::Write(to, Source::Register(_)) = event {
                by_web.entry(webs.leader(to)).or_default();
            }
        }
        for (block, event @ (Event::Read(register) | Event::Write(register, _))) in events {
            by_web.entry(webs.leader(register)).and_modify(|web| web.push((block, event)));
        }
        let mut merged = all();
        by_web.values().for_each(|web| self.merge(web, &mut merged));
        self.out = renamed(&self.out, &mut merged);
    }

    fn operands_at(&self, Home { start, count }: Home) -> &[Operand] {
        &self.operands[start as usize..][..count as usize]
    }

    fn registers_of(&self, value: Value) -> impl Iterator<Item = Register> {
        self.operands_at(self.homes[value.index()]).iter().copied().filter_map(register)
    }

    /// Copies one part of a value.
    fn copy_events(&self, to: Operand, value: Value, part: usize, note: &mut impl FnMut(Event)) {
        let Some(to) = register(to) else { return };
        let constant = self.function.bits(value).filter(|&bits| bits == 0 || self.function.ty(value).bits() == 32);
        let source = match self.operands_at(self.homes[value.index()]).get(part) {
            _ if self.function.is_undefined(value) => Source::Computed(0),
            Some(&Operand::Register(_, from)) => Source::Register(from),
            Some(&(Operand::Immediate(_, bits) | Operand::Float(_, bits))) => Source::Number(bits),
            None => constant.map_or(Source::Computed(0), Source::Number),
        };
        note(Event::Write(to, source));
    }

    /// What the block's text does to registers, in order. All its edges count as passed before it branches.
    fn events_of(&self, block: Block, note: &mut impl FnMut(Event)) {
        let data = &self.function[block];
        let inbox_of = |block: Block| self.operands_at(self.control.inbox(block).unwrap_or_default());
        if block == Block::ENTRY {
            let params: Vec<_> = data.params.iter().flat_map(|&param| self.registers_of(param)).collect();
            write_together(&params, note);
        }
        let own = data.params.iter().flat_map(|param| self.operands_at(self.homes[param.index()]));
        for (&own, &inbox) in own.zip(inbox_of(block)).filter(|(own, inbox)| own != inbox) {
            if let (Some(to), Some(from)) = (register(own), register(inbox)) {
                note(Event::Write(to, Source::Register(from)));
            }
        }
        for &value in data.insts.iter().filter(|&&value| self.plan.is_needed(value)) {
            self.instruction_events(value, note);
        }
        for edge in &data.exit.edges {
            let count = |arg: Value| parts::classes(&self.context.types, self.function.ty(arg)).len();
            let parts = edge.args.iter().flat_map(|&arg| (0..count(arg)).map(move |part| (arg, part)));
            parts.zip(inbox_of(edge.to)).for_each(|((arg, part), &to)| self.copy_events(to, arg, part, note));
            inbox_of(edge.to).iter().copied().filter_map(register).map(Event::Read).for_each(&mut *note);
        }
        data.exit.value.into_iter().flat_map(|value| self.registers_of(value)).map(Event::Read).for_each(note);
    }

    fn instruction_events(&self, value: Value, note: &mut impl FnMut(Event)) {
        let args = self.function.args(value);
        let mut inputs = FxHashSet::default();
        match self.function.op(value) {
            // These only share registers.
            Op::Build if !parts::is_packed(self.function.ty(value)) => return,
            Op::Extract(_) if !parts::is_packed(self.function.ty(args[0])) => return,
            Op::Asm(id, _) if self.has_only_words(value) => {
                let outputs = self.operands_at(self.homes[value.index()]);
                let constraints = Constraint::each(&self.context.asms[id].constraints).filter(|it| !it.is_output);
                for (constraint, &arg) in constraints.zip(args) {
                    match constraint.letters.parse::<usize>() {
                        Ok(tied) if self.has_only_words(arg) => self.copy_events(outputs[tied], arg, 0, note),
                        _ => inputs.extend(self.registers_of(arg)),
                    }
                }
            }
            _ => for_each_input(self.function, value, |input| inputs.extend(self.registers_of(input))),
        }
        let reads = inputs.iter().map(|&input| Event::Read(input));
        let written: Vec<_> = self.registers_of(value).filter(|result| !inputs.contains(result)).collect();
        // Anything else may take several instructions, and write its result before it has read all its inputs.
        if matches!(self.function.op(value), Op::Fadd | Op::Fsub | Op::Fmul | Op::Fma)
            && self.function.ty(value) == Type::F32
        {
            reads.for_each(&mut *note);
            write_together(&written, note);
        } else {
            write_together(&written, note);
            reads.for_each(note);
        }
    }

    /// Whether each leaf of a value is exactly one 32-bit register.
    fn has_only_words(&self, value: Value) -> bool {
        let mut leaves = self.context.types.leaves(self.function.ty(value));
        leaves.all(|leaf| parts::leaf_widths(leaf.ty)[..] == [32])
    }

    /// Merges the two ends of each copy in a web that allows it, in the deepest loops first.
    fn merge(&self, web: &[(Block, Event)], merged: &mut Sets) {
        let mut conflicts: FxHashMap<Register, Vec<Register>> = FxHashMap::default();
        let live_out = self.live_out(web);
        for events in web.chunk_by(|a, b| a.0 == b.0) {
            find_conflicts(events, live_out.get(&events[0].0).cloned().unwrap_or_default(), |a, b| {
                conflicts.entry(a).or_default().push(b);
                conflicts.entry(b).or_default().push(a);
            });
        }
        let mut by_depth = web.to_vec();
        by_depth.sort_by_key(|&(block, _)| std::cmp::Reverse(self.plan.loops.depth(block)));
        for (_, event) in by_depth {
            let Event::Write(to, Source::Register(from)) = event else { continue };
            let [to, from] = [to, from].map(|end| merged.leader(end));
            if to != from && conflicts.get(&to).into_iter().flatten().all(|&other| merged.leader(other) != from) {
                let inherited = conflicts.remove(&to).unwrap_or_default();
                conflicts.entry(from).or_default().extend(inherited);
                merged.join(from, to);
            }
        }
    }

    fn live_out(&self, web: &[(Block, Event)]) -> FxHashMap<Block, Live> {
        let mut written = FxHashSet::default();
        let mut live_in = Vec::new();
        for &(block, event) in web {
            live_in.extend(event.read().map(|read| (block, read)).filter(|read| !written.contains(read)));
            written.extend(event.written().map(|register| (block, register)));
        }
        let mut live_out: FxHashMap<Block, Live> = FxHashMap::default();
        while let Some((block, register)) = live_in.pop() {
            for edge in self.plan.cfg.incoming(block) {
                let live = live_out.entry(edge.from).or_default();
                if !live.contains(&register) {
                    live.push(register);
                    live_in.extend(Some((edge.from, register)).filter(|earlier| !written.contains(earlier)));
                }
            }
        }
        live_out
    }
}

impl Event {
    fn read(self) -> Option<Register> {
        if let Event::Read(read) | Event::Write(_, Source::Register(read)) = self { Some(read) } else { None }
    }

    fn written(self) -> Option<Register> {
        if let Event::Write(written, _) = self { Some(written) } else { None }
    }
}

/// Names each register that one block writes while another is live with a different value, and that other.
fn find_conflicts(events: &[(Block, Event)], mut live: Live, mut conflict: impl FnMut(Register, Register)) {
    let mut live_after = Vec::new();
    for &(_, event) in events.iter().rev() {
        live.retain(|register| Some(*register) != event.written());
        live_after.push(live.clone());
        live.extend(event.read().filter(|read| !live.contains(read)));
    }
    let mut values = FxHashMap::default();
    for (position, (&(_, event), live)) in events.iter().zip(live_after.iter().rev()).enumerate() {
        let Event::Write(written, source) = event else { continue };
        let value_of = |register| values.get(&register).copied().unwrap_or(Source::Register(register));
        let value = match source {
            Source::Register(from) => value_of(from),
            Source::Number(_) => source,
            Source::Computed(_) => Source::Computed(position),
        };
        live.iter().filter(|&&other| value_of(other) != value).for_each(|&other| conflict(written, other));
        values.insert(written, value);
    }
}

/// The text with each register's leader in its place, and without the copies that this leaves idle.
fn renamed(text: &str, merged: &mut Sets) -> String {
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let start = out.len();
        let mut pieces = line.split(Class::B32.prefix());
        out.extend(pieces.next());
        for piece in pieces {
            let (name, rest) =
                piece.split_at(piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len()));
            match name.parse().ok().filter(|&number| (number as usize) < merged.0.len()) {
                Some(number) => (Operand::Register(Class::B32, merged.leader(number)), rest).put(&mut out),
                None => (Class::B32.prefix(), piece).put(&mut out),
            }
        }
        let ends = out[start..].strip_prefix("\tmov.b32 ").and_then(|ends| ends.strip_suffix(";\n")?.split_once(", "));
        if ends.is_some_and(|(to, from)| to == from) {
            out.truncate(start);
        }
    }
    out
}
