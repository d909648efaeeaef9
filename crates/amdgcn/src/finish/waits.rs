//! Waits for memory, each as late and as weak as it can be.
//!
//! A counter says how many operations are in flight. Those of one kind return in order, so a result is there once the
//! count has fallen to the number of later ones.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Counter, Flow, Generation, Implicit, Memory, Special, Unit, Value};
use warpsmith_ir::Loc;

use super::{Finisher, Kind, SPAN_END, Single, Span, Step, overlap, span_of};
use crate::code::Traffic;

// What is in flight besides registers.
const LOAD: u16 = SPAN_END;
const STORE: u16 = SPAN_END + 1;
const LDS: u16 = SPAN_END + 2;
const SCALAR: u16 = SPAN_END + 3;
/// While one of these is, the order on its counter is not known.
const UNORDERED: u16 = SPAN_END + 4;
/// A flat access may be either of the two kinds that it is counted as.
const FLAT: u16 = SPAN_END + 5;
/// What a load from memory is writing to LDS.
const LDS_CONTENTS: u16 = SPAN_END + 6;
const INVALIDATION: u16 = SPAN_END + 7;

const NO_WAIT: u8 = u8::MAX;

#[derive(Clone)]
struct Flight {
    span: Span,
    counter: Counter,
    /// How many operations on that counter have begun since.
    later: u8,
}

#[derive(Clone, Default)]
struct InFlight(Vec<Flight>);

/// The count for each counter.
struct Wait([u8; Counter::ALL.len()]);

impl InFlight {
    fn has(&self, what: u16, counter: Option<Counter>) -> bool {
        self.0.iter().any(|flight| flight.span.start == what && counter.is_none_or(|counter| counter == flight.counter))
    }

    fn is_ordered(&self, counter: Counter) -> bool {
        !self.has(UNORDERED, Some(counter)) && !self.has(FLAT, None)
    }

    fn await_where(&self, is_wanted: impl Fn(&Flight) -> bool, wait: &mut Wait) {
        for flight in self.0.iter().filter(|flight| is_wanted(flight)) {
            let count = &mut wait.0[flight.counter as usize];
            *count = (*count).min(flight.later);
        }
    }

    fn land(&mut self, counter: Counter, count: u8) {
        if count == 0 || self.is_ordered(counter) {
            self.0.retain(|flight| flight.counter != counter || flight.later < count);
        }
    }

    fn begin(&mut self, counter: Counter, spans: &[Span]) {
        self.0.retain_mut(|flight| {
            flight.later = (flight.later + u8::from(flight.counter == counter)).min(64);
            flight.counter != counter || !spans.contains(&flight.span)
        });
        self.0.extend(spans.iter().map(|span| Flight { span: span.clone(), counter, later: 0 }));
    }

    fn join(&mut self, other: &InFlight) -> bool {
        let mut is_changed = false;
        for new in &other.0 {
            match self.0.iter_mut().find(|old| old.span == new.span && old.counter == new.counter) {
                Some(old) if old.later <= new.later => continue,
                Some(old) => old.later = new.later,
                None => self.0.push(new.clone()),
            }
            is_changed = true;
        }
        is_changed
    }
}

impl Finisher<'_> {
    pub fn insert_waits(&mut self) {
        let mut start = InFlight::default();
        if !self.is_kernel {
            self.after_other_code(&mut start);
        }
        self.insert_by_flow(start, Self::waits_in, InFlight::join);
    }

    /// A function waits for everything as it starts and as it returns, except for stores that have a counter of their own.
    fn after_other_code(&self, flying: &mut InFlight) {
        flying.0.clear();
        if self.processor.generation() >= Generation::Gfx10 {
            flying.begin(Counter::Store.on(self.processor.generation()), std::slice::from_ref(&(STORE..STORE + 1)));
        }
    }

    fn waits_in(&self, block: usize, flying: &mut InFlight) -> Vec<(usize, Step)> {
        let generation = self.processor.generation();
        let mut waits = Vec::new();
        let mut wait = Wait([NO_WAIT; _]);
        if block == 0 && !self.is_kernel {
            let counters = [Counter::Load, Counter::Exp, Counter::Sample, Counter::Bvh, Counter::Ds, Counter::Km];
            let mut all = Wait([NO_WAIT; _]);
            counters.into_iter().for_each(|counter| all.0[counter.on(generation) as usize] = 0);
            waits.extend(self.wait_steps(all, Loc::NONE).into_iter().map(|wait| (0, wait)));
        }
        let steps = &self.blocks[block];
        for (index, step) in steps.iter().enumerate() {
            if !flying.0.is_empty() {
                self.needs(step, flying, &mut wait);
            }
            // One instruction does for this and the next.
            if matches!(step.kind, Kind::Settle(_)) && index + 1 < steps.len() {
                continue;
            }
            if wait.0 != [NO_WAIT; _] {
                for counter in Counter::ALL {
                    let count = &mut wait.0[counter as usize];
                    if *count != NO_WAIT {
                        *count =
                            if flying.is_ordered(counter) { (*count).min(self.full_count(counter) - 1) } else { 0 };
                    }
                }
                Counter::ALL.into_iter().zip(wait.0).for_each(|(counter, count)| flying.land(counter, count));
                waits.extend(
                    self.wait_steps(std::mem::replace(&mut wait, Wait([NO_WAIT; _])), step.loc)
                        .into_iter()
                        .map(|wait| (index, wait)),
                );
            }
            if let Kind::Single(single) = &step.kind {
                self.note(single, flying);
            }
        }
        waits
    }

    fn needs(&self, step: &Step, flying: &InFlight, wait: &mut Wait) {
        let generation = self.processor.generation();
        let mut wanted: SmallVec<[Span; 8]> = SmallVec::new();
        let mut want = |what: u16| wanted.push(what..what + 1);
        match &step.kind {
            Kind::Settle(traffic) => {
                let kinds = [
                    (Traffic::LOADS, LOAD),
                    (Traffic::LOADS, INVALIDATION),
                    (Traffic::STORES, STORE),
                    (Traffic::LDS, LDS),
                    (Traffic::LDS, LDS_CONTENTS),
                    (Traffic::SCALAR, SCALAR),
                ];
                kinds.into_iter().filter(|(kind, _)| traffic.contains(*kind)).for_each(|(_, what)| want(what));
            }
            Kind::Assembly(assembled) => wanted.extend(
                assembled.registers.iter().filter_map(|register| span_of(Value::Register(*register), generation)),
            ),
            Kind::Single(single) => match (single.effects.unit, single.name()) {
                (Unit::Lds | Unit::Flat, _) => want(LDS_CONTENTS),
                // Older processors cannot take an exception while they wait at a barrier.
                (_, "s_barrier")
                    if generation == Generation::Gfx9 && !self.processor.isa.set.has_unified_registers() =>
                {
                    wanted.push(0..u16::MAX)
                }
                (_, "s_setpc_b64") => {
                    flying.await_where(|flight| !matches!(flight.counter, Counter::Vs | Counter::Store), wait)
                }
                (Unit::Vmem, name) if name.contains("inv") => {
                    flying.await_where(
                        |flight| flight.counter == Counter::Load.on(generation) && flight.span.start != INVALIDATION,
                        wait,
                    );
                }
                _ => {}
            },
            Kind::Pair(_) => {}
        }
        wanted.extend(step.singles().iter().flat_map(|single| single.spans(generation)).map(|(span, _)| span));
        flying.await_where(|flight| wanted.iter().any(|span| overlap(span, &flight.span)), wait);
    }

    fn note(&self, single: &Single, flying: &mut InFlight) {
        let generation = self.processor.generation();
        let effects = &single.effects;
        if effects.flow == Flow::Call {
            return self.after_other_code(flying);
        } else if effects.unit == Unit::Control {
            single
                .instruction
                .waits(self.processor.isa)
                .into_iter()
                .for_each(|(counter, count)| flying.land(counter, count));
        }
        for counter in effects.counters.iter() {
            let mut spans: SmallVec<[Span; 4]> =
                single.spans(generation).filter(|(_, access)| access.writes()).map(|(span, _)| span).collect();
            let is_load = !spans.is_empty() || effects.memory == Memory::Load;
            let kinds: &[u16] = match (effects.unit, counter) {
                (Unit::Lds, _) => &[LDS],
                (Unit::Flat, Counter::Lgkm | Counter::Ds) => &[LDS, FLAT],
                (Unit::Flat, _) if is_load => &[LOAD, FLAT],
                (Unit::Flat, Counter::Vm) => &[STORE, FLAT],
                (Unit::Vmem, _) if single.name().contains("inv") => &[INVALIDATION],
                (Unit::Vmem, _) if is_load && effects.reads.has(Implicit::M0) => &[LOAD, LDS_CONTENTS],
                (Unit::Vmem, _) if is_load => &[LOAD],
                (Unit::Vmem | Unit::Flat, _) => &[STORE],
                _ => &[SCALAR, UNORDERED],
            };
            spans.extend(kinds.iter().map(|what| *what..what + 1));
            flying.begin(counter, &spans);
        }
    }

    /// The count that waits for nothing.
    fn full_count(&self, counter: Counter) -> u8 {
        match counter {
            Counter::Exp | Counter::Bvh => 7,
            Counter::Lgkm if self.processor.generation() == Generation::Gfx9 => 15,
            Counter::Km => 31,
            _ => 63,
        }
    }

    fn wait_steps(&self, wait: Wait, loc: Loc) -> SmallVec<[Step; 1]> {
        use Counter::*;
        let given =
            |counter: Counter| (wait.0[counter as usize] != NO_WAIT).then(|| i64::from(wait.0[counter as usize]));
        let count = |counter: Counter| given(counter).unwrap_or(self.full_count(counter).into());
        let step = |name: &str, word: i64| self.named(name, &[Value::Int(word)], loc);
        let mut steps = SmallVec::new();
        if [Vm, Exp, Lgkm].into_iter().any(|counter| given(counter).is_some())
            && self.processor.generation() < Generation::Gfx12
        {
            let word = match self.processor.generation() {
                Generation::Gfx11 => count(Vm) << 10 | count(Lgkm) << 4 | count(Exp),
                _ => count(Vm) >> 4 << 14 | count(Lgkm) << 8 | count(Exp) << 4 | count(Vm) & 15,
            };
            steps.push(step("s_waitcnt", word));
        }
        steps.extend(
            given(Vs)
                .map(|count| self.named("s_waitcnt_vscnt", &[Value::Special(Special::Null), Value::Int(count)], loc)),
        );
        if self.processor.generation() >= Generation::Gfx12 {
            let with_lds = [Load, Store].into_iter().find(|counter| given(*counter).is_some() && given(Ds).is_some());
            steps.extend(
                with_lds
                    .map(|counter| step(&format!("s_wait_{}_dscnt", counter.name()), count(counter) << 8 | count(Ds))),
            );
            let rest = [Load, Store, Ds, Exp, Sample, Bvh, Km]
                .into_iter()
                .filter(|counter| with_lds.is_none_or(|both| ![both, Ds].contains(counter)));
            steps.extend(rest.filter_map(|counter| Some(step(&format!("s_wait_{}", counter.name()), given(counter)?))));
        }
        steps
    }
}
