//! The registers as a translated step sees them: it fetches each once, and commits what it has written at its end.

use rustc_hash::FxHashMap;

use super::access::PendingStore;
use super::block::BlockLowering;
use super::presets::Source;
use crate::jit::build::{Affine, Flag, Value};
use crate::jit::form::{Facts, Form, Pattern};
use crate::jit::graph::{CHUNK_BYTES, Chunks, Id};
use crate::jit::layout::workspace;
use crate::jit::op::Op;
use crate::jit::plan::{Held, Site};
use crate::jit::variables::{Class, Location, Variable};
use crate::operand::{Destination, Predicate, Slot};
use crate::row::ALL;

#[derive(Default)]
pub(super) struct StepState {
    /// Both rows of a wide variable may have the same wide value, of which each is a half.
    rows: FxHashMap<Location, Value>,
    flags: FxHashMap<Location, Flag>,
    written: Vec<Location>,
    /// Of the instruction at hand.
    pub guard: Option<Flag>,
    pub sites: Vec<Site>,
    /// The address that each site checks, unless its accesses have one for each lane.
    pub site_addresses: Vec<Option<Id>>,
    pub stores: Vec<PendingStore>,
    pub scratch: i32,
}

impl StepState {
    pub fn has_stores(&self) -> bool {
        !self.stores.is_empty()
    }
}

/// What a variable has been given.
#[derive(Clone, Copy)]
enum Written {
    Value(Value),
    Flag(Flag),
}

impl BlockLowering<'_, '_> {
    /// Before the step at hand.
    pub fn form_of(&mut self, variable: Variable) -> Form {
        if !self.lowering.is_lasting(variable) {
            return self.written.get(&variable).copied().unwrap_or(Form::Varying);
        }
        self.used.push(variable);
        self.lowering.forms[variable.first as usize].get_or_insert((Form::Varying, 0)).0
    }

    pub fn is_uniform(&mut self, location: Location) -> bool {
        let variables = self.lowering.variables;
        match variables.preset(location).map(|preset| self.lowering.sources[preset]) {
            Some(source) => matches!(source, Source::Workspace(_) | Source::Cell(Pattern::UNIFORM, _)),
            None => self.form_of(variables.owner(location)).is_uniform(),
        }
    }

    fn scalar_at(&mut self, address: Id, offset: i32, is_wide: bool, facts: Facts) -> Id {
        let graph = &mut self.lowering.builder.graph;
        let scalar = graph.load(address, offset, if is_wide { 8 } else { 4 });
        graph.with_facts(scalar, facts)
    }

    fn old_row(&mut self, row: Location) -> Chunks {
        self.lowering.builder.load_row(Id::ROWS, Slot::at(row).offset() as i32)
    }

    fn fetch(&mut self, row: Location) -> Value {
        let program = self.lowering.program;
        let variable = self.lowering.variables.owner(row);
        let preset = self.lowering.variables.preset(row);
        let (address, offset, pattern, facts) = match preset.map(|index| (index as i32, self.lowering.sources[index])) {
            Some((index, Source::Workspace(facts))) => {
                (Id::WORKSPACE, workspace::PRESETS + 4 * index, Pattern::UNIFORM, facts)
            }
            Some((_, Source::Cell(pattern, facts))) => {
                (Id::FRAME, self.lowering.cell(Variable::word(row)), pattern, facts)
            }
            None if Slot::FRAME.overlaps(Slot::at(row)) && !program.moves_stack => {
                let word = if row == Slot::FRAME.row { program.kernel_frame() } else { 0 };
                return self.lowering.builder.literal(word.into(), false);
            }
            None if let Form::Affine(pattern, facts) = self.form_of(variable) => {
                (Id::FRAME, self.lowering.cell(variable), pattern, facts)
            }
            _ => return Value::Word(self.old_row(row)),
        };
        let is_wide = preset.is_none() && variable.class == Class::Wide;
        Value::Affine(Affine { scalar: self.scalar_at(address, offset, is_wide, facts), pattern, is_wide })
    }

    fn row(&mut self, row: Location) -> Value {
        if let Some(value) = self.step.rows.get(&row) {
            return *value;
        }
        let value = self.fetch(row);
        self.step.rows.insert(row, value);
        value
    }

    /// The first row of a slot.
    pub fn word(&mut self, slot: Slot) -> Value {
        match self.row(slot.row) {
            whole if whole.is_wide() && self.lowering.variables.owner(slot.row).first != slot.row => {
                self.lowering.builder.high(whole)
            }
            value => self.lowering.builder.low(value),
        }
    }

    pub fn lanes(&mut self, slot: Slot) -> Chunks {
        let word = self.word(slot);
        self.lowering.builder.lanes(word)
    }

    /// The upper half of a narrower slot is zero.
    pub fn wide(&mut self, slot: Slot) -> Value {
        if slot.bits <= 32 {
            let word = self.word(slot);
            return self.lowering.builder.extend(word, false);
        }
        let whole = self.row(slot.row);
        if whole.is_wide()
            && self.lowering.variables.owner(slot.row).first == slot.row
            && whole == self.row(slot.row + 1)
        {
            return whole;
        }
        let [low, high] = [0, 1].map(|half| self.word(slot.word(half)));
        self.lowering.builder.join(low, high)
    }

    /// At the slot's own width.
    pub fn value(&mut self, slot: Slot) -> Value {
        if slot.bits > 32 { self.wide(slot) } else { self.word(slot) }
    }

    /// In the lanes in which the guard holds.
    pub fn write(&mut self, Destination { slot, spare }: Destination, mut value: Value) {
        if let Some(guard) = self.step.guard.filter(|_| spare != ALL) {
            let old = if value.is_wide() { self.wide(slot.with_bits(64)) } else { self.word(slot) };
            value = self.lowering.builder.select(guard, value, old);
        }
        let is_whole = self.lowering.variables.owner(slot.row) == Variable { first: slot.row, class: Class::Wide };
        let builder = &mut self.lowering.builder;
        let rows = match value {
            _ if !value.is_wide() => [Some(value), None],
            Value::Affine(_) if is_whole => [Some(value); 2],
            _ => [Some(builder.low(value)), Some(builder.high(value))],
        };
        for (row, value) in (slot.row..).zip(rows.into_iter().flatten()) {
            self.step.rows.insert(row, value);
            self.step.written.push(row);
        }
    }

    fn old_flag(&mut self, variable: Variable) -> Flag {
        let cell = self.lowering.cell(variable);
        let bits = self.lowering.builder.graph.load(Id::FRAME, cell, 4);
        if self.form_of(variable).is_uniform() { Flag::Uniform(bits) } else { Flag::Bits(bits) }
    }

    pub fn test(&mut self, predicate: Predicate) -> Flag {
        let location = self.lowering.variables.location_of(predicate);
        let flag = match self.step.flags.get(&location) {
            Some(flag) => *flag,
            None if !self.lowering.variables.is_tracked(location) => {
                Flag::Uniform(self.lowering.builder.graph.literal(0))
            }
            None => self.old_flag(self.lowering.variables.owner(location)),
        };
        self.lowering.builder.flipped(flag, predicate.flip)
    }

    /// In the lanes in which the guard holds. It ignores the predicate's flip.
    pub fn set(&mut self, predicate: Predicate, mut flag: Flag) {
        let location = self.lowering.variables.location_of(predicate);
        if !self.lowering.variables.is_tracked(location) {
            return;
        }
        if let Some(guard) = self.step.guard {
            let old = self.test(Predicate::at(predicate.index));
            flag = self.lowering.builder.select_flag(guard, flag, old);
        }
        self.step.flags.insert(location, flag);
        self.step.written.push(location);
    }

    /// Whether lanes that are not running may need it.
    fn is_contested(&self, variable: Variable) -> bool {
        let lowering = &*self.lowering;
        let is_needed_at =
            |block: &_| variable.locations().any(|at| lowering.liveness.live_in(*block).contains(at as usize));
        lowering.variables.is_reserved(variable.first)
            || lowering.is_lasting(variable) && lowering.waiting[self.block as usize].iter().any(is_needed_at)
    }

    /// Chooses how to keep a variable that has been given a value of some form. None if it is not live at `position`.
    pub fn settle(&mut self, variable: Variable, mut form: Form, position: usize) -> Option<Held> {
        let live = Some(self.live_bits(variable, position)).filter(|live| *live != 0)?;
        if self.lowering.is_lasting(variable) {
            self.used.push(variable);
            form = self.lowering.widen(variable, if self.is_contested(variable) { Form::Varying } else { form });
        }
        self.written.insert(variable, form);
        Some(self.lowering.held(variable, form, live))
    }

    /// A half that is neither written nor live counts as zero.
    fn result(&mut self, variable: Variable, written: &[Location], position: usize) -> Written {
        let slot = Slot::at(variable.first);
        let counts = |row| written.contains(&row) || self.lowering.liveness.is_live(self.block, position, row);
        match variable.class {
            Class::Predicate => Written::Flag(self.step.flags[&variable.first]),
            Class::Word => Written::Value(self.word(slot)),
            Class::Wide if variable.locations().all(counts) => Written::Value(self.wide(slot.with_bits(64))),
            Class::Wide => {
                let counted = [0, 1].map(|half| counts(slot.row + half));
                let zero = self.lowering.builder.literal(0, false);
                let [low, high] =
                    [0, 1].map(|half| if counted[half] { self.word(slot.word(half as u32)) } else { zero });
                Written::Value(self.lowering.builder.join(low, high))
            }
        }
    }

    /// Stores all that is live at `position`, and lists it.
    pub fn commit(&mut self, position: usize) -> Vec<Held> {
        let variables = self.lowering.variables;
        let mut written = std::mem::take(&mut self.step.written);
        written.sort_unstable();
        written.dedup();
        let mut writes = Vec::new();
        let mut rows = Vec::new();
        let mut cells = Vec::new();
        let mut flags = Vec::new();
        for own in written.chunk_by(|a, b| variables.owner(*a) == variables.owner(*b)) {
            let variable = variables.owner(own[0]);
            if variables.is_reserved(variable.first) {
                rows.push((variable.first, self.lanes(Slot::at(variable.first)), true));
                continue;
            } else if self.live_bits(variable, position) == 0 {
                continue;
            }
            let result = self.result(variable, own, position);
            let form = match result {
                Written::Value(Value::Affine(Affine { scalar, pattern, is_wide })) => {
                    Form::Affine(pattern, self.lowering.builder.graph.facts(scalar).at_width(is_wide))
                }
                Written::Flag(Flag::Uniform(_)) => Form::UNIFORM,
                _ => Form::Varying,
            };
            let Some(held) = self.settle(variable, form, position) else { continue };
            let is_contested = self.is_contested(variable);
            match result {
                Written::Flag(flag) => flags.push((held.cell, flag, is_contested)),
                Written::Value(Value::Affine(affine)) if held.form != Form::Varying => cells.push((held.cell, affine)),
                Written::Value(value) => {
                    let halves = self.lowering.builder.halves(value);
                    let live = variable
                        .locations()
                        .zip(halves)
                        .filter(|(row, _)| held.live >> (32 * (row - variable.first)) & 1 != 0);
                    rows.extend(live.map(|(row, words)| (row, words, is_contested)));
                }
            }
            writes.push(held);
        }
        self.store(rows, cells, flags);
        writes
    }

    /// Each row and flag comes with whether only its active lanes may change.
    fn store(
        &mut self,
        mut rows: Vec<(Location, Chunks, bool)>,
        cells: Vec<(i32, Affine)>,
        flags: Vec<(i32, Flag, bool)>,
    ) {
        for (row, words, _) in rows.iter_mut().filter(|(.., is_contested)| *is_contested) {
            let old = self.old_row(*row);
            let active = self.lowering.builder.spread(Id::MASK);
            *words = self.lowering.builder.blend(active, *words, old);
        }
        let builder = &mut self.lowering.builder;
        let mut cells: Vec<_> = cells.into_iter().map(|(cell, affine)| (cell, affine.scalar, affine.is_wide)).collect();
        for (cell, flag, is_contested) in flags {
            let mut bits = builder.bits(flag);
            if is_contested {
                let old = Flag::Bits(builder.graph.load(Id::FRAME, cell, 4));
                let blended = builder.select_flag(Flag::Bits(Id::MASK), Flag::Bits(bits), old);
                bits = builder.bits(blended);
            }
            cells.push((cell, bits, false));
        }
        for (row, words, _) in rows {
            for (chunk, word) in (0..).zip(words) {
                let offset = Slot::at(row).offset() as i32 + CHUNK_BYTES * chunk;
                builder.graph.commit(Op::StoreChunk { offset }, Id::ROWS, word);
            }
        }
        for (offset, scalar, is_wide) in cells {
            builder.graph.commit(Op::Store { offset, bytes: if is_wide { 8 } else { 4 } }, Id::FRAME, scalar);
        }
        self.make_stores();
    }
}
