//! Keeps each accumulator in one register, through nests of loops and chains of `wgmma`.
//!
//! Selection copies a tied operand and each value on an edge. ptxas undoes one or two such copies, but leaves moves where
//! many follow each other. And an accumulator of a `wgmma` may still be in flight where it is copied, which makes each wait
//! for the one before. So once the text is written, the registers that such copies join are renamed to one, wherever no two
//! are live with different values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_intrinsics::Constraint;
use warpsmith_ir::{Block, EntityRef, Op, Type, Value};

use super::plan::for_each_input;
use super::{Home, Selector};
use crate::parts::{self, Class, Operand};
use crate::text::Text;

/// ptxas copes by itself with fewer parameters in a function, and with fewer copies in a web.
const FEWEST_PARAMS: usize = 16;
const FEWEST_COPIES: u32 = 4;
/// Bounds the search for live registers, so that time stays linear.
const EDGES_PER_INSTRUCTION: usize = 32;

/// Twice the number of a register, plus one if it has 64 bits and not 32.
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
    match operand {
        Operand::Register(Class::B32, number) => Some(2 * number),
        Operand::Register(Class::B64, number) => Some(2 * number + 1),
        _ => None,
    }
}

/// A web is all the registers that copies join. Each is a problem of its own.
struct Webs {
    /// For each register, its web, if that is to be merged.
    numbers: Vec<Option<u32>>,
    count: usize,
    /// So many of the first are those of a `wgmma`.
    essential: usize,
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

/// Marks on blocks, which a new round takes away at no cost.
struct Marks {
    round: u32,
    rounds: Vec<u32>,
}

impl Marks {
    fn new(blocks: usize) -> Marks {
        Marks { round: 0, rounds: vec![0; blocks] }
    }

    fn has(&self, block: Block) -> bool {
        self.rounds[block.index()] == self.round
    }

    /// Says whether the mark is new.
    fn set(&mut self, block: Block) -> bool {
        std::mem::replace(&mut self.rounds[block.index()], self.round) != self.round
    }
}

/// What the search for live registers keeps from one web to the next.
struct Liveness {
    writes: Marks,
    is_live_out: Marks,
    /// How many more edges may be followed.
    budget: usize,
}

impl Selector<'_> {
    pub(super) fn coalesce(&mut self) {
        let count = 2 * self.counts[Class::B32 as usize].max(self.counts[Class::B64 as usize]);
        let Some(Webs { numbers, count: web_count, essential }) = self.chosen_webs(count) else { return };
        let mut webs = vec![Vec::new(); web_count];
        for &block in self.plan.order() {
            self.events_of(block, &numbers, &mut |event @ (Event::Read(register) | Event::Write(register, _))| {
                if let Some(number) = numbers[register as usize] {
                    webs[number as usize].push((block, event));
                }
            });
        }
        let mut merged = Sets((0..count).collect());
        let marks = || Marks::new(self.function.blocks.len());
        let mut liveness = Liveness { writes: marks(), is_live_out: marks(), budget: usize::MAX };
        for (number, web) in webs.iter().enumerate() {
            if number == essential {
                liveness.budget = EDGES_PER_INSTRUCTION * self.plan.size;
            }
            self.merge(web, &mut liveness, &mut merged);
        }
        self.out = renamed(&self.out, &mut merged);
    }

    fn chosen_webs(&self, count: u32) -> Option<Webs> {
        let params: usize = self.plan.order()[1..].iter().map(|&block| self.function[block].params.len()).sum();
        // Assembly may have registers of its own that are named like ours.
        let is_confusing = |value: Value| matches!(self.function.op(value), Op::Asm(id, _) if self.context.asms[id].template.contains(Class::B32.prefix()));
        let takes_chains = params >= FEWEST_PARAMS && !self.function.insts().any(is_confusing);
        if !takes_chains && self.products.is_empty() {
            return None;
        }
        let mut sets = Sets((0..count).collect());
        let mut copies = Vec::new();
        let mut join = |event| {
            if let Event::Write(to, Source::Register(from)) = event
                && to != from
            {
                sets.join(to, from);
                copies.push(to);
            }
        };
        for &block in self.plan.order() {
            self.entry_events(block, &mut join);
            let assembly = self.function[block].insts.iter().filter(|&&it| matches!(self.function.op(it), Op::Asm(..)));
            assembly.filter(|&&it| self.plan.is_needed(it)).for_each(|&it| self.instruction_events(it, &mut join));
            self.edge_events(block, &mut join);
        }
        let mut webs = Webs { numbers: vec![None; count as usize], count: 0, essential: 0 };
        let choose = |webs: &mut Webs, leader: Register| {
            webs.numbers[leader as usize].get_or_insert_with(|| {
                webs.count += 1;
                webs.count as u32 - 1
            });
        };
        self.products.iter().flat_map(|&it| self.registers_of(it)).for_each(|sum| choose(&mut webs, sets.leader(sum)));
        webs.essential = webs.count;
        let mut copy_counts = vec![0; count as usize];
        for copy in copies.into_iter().filter(|_| takes_chains) {
            let leader = sets.leader(copy);
            copy_counts[leader as usize] += 1;
            if copy_counts[leader as usize] == FEWEST_COPIES {
                choose(&mut webs, leader);
            }
        }
        (0..count).for_each(|register| webs.numbers[register as usize] = webs.numbers[sets.leader(register) as usize]);
        (webs.count > 0).then_some(webs)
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
            Some(&from @ Operand::Register(..)) => register(from).map_or(Source::Computed(0), Source::Register),
            Some(&(Operand::Immediate(_, bits) | Operand::Float(_, bits))) => Source::Number(bits),
            None => constant.map_or(Source::Computed(0), Source::Number),
        };
        note(Event::Write(to, source));
    }

    /// What the block's text does to registers, in order. All its edges count as passed before it branches.
    fn events_of(&self, block: Block, webs: &[Option<u32>], note: &mut impl FnMut(Event)) {
        let data = &self.function[block];
        let is_in_web = |value: Value| self.registers_of(value).any(|register| webs[register as usize].is_some());
        self.entry_events(block, note);
        for &value in data.insts.iter().filter(|&&value| self.plan.is_needed(value)) {
            let mut matters = is_in_web(value);
            for_each_input(self.function, value, |input| matters |= is_in_web(input));
            if matters {
                self.instruction_events(value, note);
            }
        }
        self.edge_events(block, note);
        data.exit.value.into_iter().flat_map(|value| self.registers_of(value)).map(Event::Read).for_each(note);
    }

    fn inbox_of(&self, block: Block) -> &[Operand] {
        self.operands_at(self.control.inbox(block).unwrap_or_default())
    }

    fn entry_events(&self, block: Block, note: &mut impl FnMut(Event)) {
        let data = &self.function[block];
        if block == Block::ENTRY {
            let params: Vec<_> = data.params.iter().flat_map(|&param| self.registers_of(param)).collect();
            write_together(&params, note);
        }
        let own = data.params.iter().flat_map(|param| self.operands_at(self.homes[param.index()]));
        for (&own, &inbox) in own.zip(self.inbox_of(block)).filter(|(own, inbox)| own != inbox) {
            if let (Some(to), Some(from)) = (register(own), register(inbox)) {
                note(Event::Write(to, Source::Register(from)));
            }
        }
    }

    fn edge_events(&self, block: Block, note: &mut impl FnMut(Event)) {
        for edge in &self.function[block].exit.edges {
            let count = |arg: Value| parts::classes(&self.context.types, self.function.ty(arg)).len();
            let parts = edge.args.iter().flat_map(|&arg| (0..count(arg)).map(move |part| (arg, part)));
            parts.zip(self.inbox_of(edge.to)).for_each(|((arg, part), &to)| self.copy_events(to, arg, part, note));
            self.inbox_of(edge.to).iter().copied().filter_map(register).map(Event::Read).for_each(&mut *note);
        }
        // The text may pass the edges in another order, so what one of them reads must outlast what any other writes.
        if let [_, _, ..] = self.function[block].exit.edges[..] {
            let passed = self.function[block].exit.edges.iter().flat_map(|edge| &edge.args);
            passed.flat_map(|&arg| self.registers_of(arg)).map(Event::Read).for_each(note);
        }
    }

    fn instruction_events(&self, value: Value, note: &mut impl FnMut(Event)) {
        let args = self.function.args(value);
        let mut inputs = SmallVec::<[Register; 8]>::new();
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
        inputs.sort_unstable();
        let reads = inputs.iter().map(|&input| Event::Read(input));
        let written: Live = self.registers_of(value).filter(|result| inputs.binary_search(result).is_err()).collect();
        // Anything else may take several instructions, and write its result before it has read all its inputs.
        if matches!(self.function.op(value), Op::Fadd | Op::Fsub | Op::Fmul | Op::Fma)
            && matches!(self.function.ty(value), Type::F32 | Type::F64)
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
    fn merge(&self, web: &[(Block, Event)], liveness: &mut Liveness, merged: &mut Sets) {
        let mut conflicts: FxHashMap<Register, Vec<Register>> = FxHashMap::default();
        let Some(live_out) = self.live_out(web, liveness) else { return };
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

    /// For the blocks that the web has events in. `None` once the budget is spent.
    fn live_out(&self, web: &[(Block, Event)], liveness: &mut Liveness) -> Option<FxHashMap<Block, Live>> {
        let Liveness { writes, is_live_out, budget } = liveness;
        let reads = web.iter().enumerate().filter_map(|(at, (block, event))| Some((event.read()?, at, false, *block)));
        let written =
            web.iter().enumerate().filter_map(|(at, (block, event))| Some((event.written()?, at, true, *block)));
        let mut touches: Vec<_> = reads.chain(written).collect();
        touches.sort_unstable();
        let mut live_out: FxHashMap<Block, Live> = web.iter().map(|&(block, _)| (block, Live::new())).collect();
        let mut live_in = Vec::new();
        for touches in touches.chunk_by(|a, b| a.0 == b.0) {
            writes.round += 1;
            is_live_out.round += 1;
            for &(_, _, is_write, block) in touches {
                match is_write {
                    true => _ = writes.set(block),
                    false if !writes.has(block) && live_in.last() != Some(&block) => live_in.push(block),
                    false => {}
                }
            }
            while let Some(block) = live_in.pop() {
                for edge in self.plan.cfg.incoming(block) {
                    *budget = budget.checked_sub(1)?;
                    if is_live_out.set(edge.from) {
                        live_out.entry(edge.from).and_modify(|live| live.push(touches[0].0));
                        live_in.extend((!writes.has(edge.from)).then_some(edge.from));
                    }
                }
            }
        }
        Some(live_out)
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
    let mut done = 0;
    for start in memchr::memmem::find_iter(text.as_bytes(), Class::B32.prefix()) {
        let Some((old, end)) =
            register_at(text, start).filter(|&(old, _)| start >= done && (old as usize) < merged.0.len())
        else {
            continue;
        };
        let leader = merged.leader(old);
        let line = start.saturating_sub("\tmov.b32 ".len());
        let is_copy = text.as_bytes()[line..].starts_with(b"\tmov.b") && text[end..].starts_with(", %r");
        let source = is_copy.then(|| register_at(text, end + ", ".len())).flatten();
        match source.filter(|&(from, end)| text[end..].starts_with(";\n") && (from as usize) < merged.0.len()) {
            Some((from, end)) if merged.leader(from) == leader => {
                out.push_str(&text[done..line]);
                done = end + ";\n".len();
            }
            _ if leader == old => {}
            _ => {
                out.push_str(&text[done..start]);
                Operand::Register(if leader.is_multiple_of(2) { Class::B32 } else { Class::B64 }, leader / 2)
                    .put(&mut out);
                done = end;
            }
        }
    }
    out + &text[done..]
}

/// The register whose name starts here, and where that ends.
fn register_at(text: &str, start: usize) -> Option<(Register, usize)> {
    let is_wide = text[start..].starts_with(Class::B64.prefix());
    let digits = start + if is_wide { Class::B64 } else { Class::B32 }.prefix().len();
    let end = digits + text[digits..].bytes().position(|letter| !letter.is_ascii_alphanumeric() && letter != b'_')?;
    let number: Register = text[digits..end].parse().ok()?;
    Some((number.checked_mul(2)? + Register::from(is_wide), end))
}
