//! Runs a fragment of PTX for some lanes of a warp: the machine computes, and the interpreter's memory is accessed.

use std::sync::{Mutex, PoisonError};

use warpsmith_base::Diagnostic;
use warpsmith_device::ErrorKind;
use warpsmith_ir::{Loc, Type, Types, mask};
use warpsmith_machine::{Outside, Refused};

use super::WARP;
use super::fragment::{Borrowed, CARRY, PRESENCE, Presence, RECORD};
use super::registers::register;
use crate::choices::Choices;
use crate::datum::{decode, encode};
use crate::kernel::{Failure, Lane, MachineCode, Outcome, Position, Surroundings};
use crate::{Cause, Datum, Flaw, Freedom, Memory, Word};

/// A fragment that polls this often without a store is waiting for another thread.
const MAX_POLLS: u32 = 4096;

struct Run<'a, 'g> {
    around: Surroundings<'a, 'g>,
    records: Vec<u8>,
    record_size: usize,
    polls_left: Option<u32>,
    fault: Option<Diagnostic>,
    /// Of each lane: whether all that it has read was undefined, if it has read anything.
    read_undefined: [Option<bool>; WARP],
}

impl MachineCode for Borrowed {
    fn polls_alone(&self) -> bool {
        self.nature.polls && !self.nature.is_collective
    }

    fn run(
        &self,
        types: &Types,
        at: Loc,
        lanes: &[Lane<'_>],
        around: Surroundings<'_, '_>,
    ) -> Result<Option<Vec<Outcome>>, Failure> {
        let record_size = self.record_size;
        let first = around.place;
        let mut records = vec![0; WARP * record_size];
        for (index, (lane, record)) in lanes.iter().zip(records.chunks_mut(record_size)).enumerate() {
            self.fill(types, lane, first.ahead(index), record);
        }
        around.referee.at = at;
        let polls_left = self.nature.polls.then_some(MAX_POLLS);
        let run = Guarded(Mutex::new(Run {
            around,
            records,
            record_size,
            polls_left,
            fault: None,
            read_undefined: [None; WARP],
        }));
        let ended = self.fragment.run(&run);
        let run = run.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let here = lanes.iter().enumerate().filter_map(|(index, lane)| Some((index, lane.call()?)));
        match (ended, run.fault, here.clone().next()) {
            (_, Some(fault), _) => return Err(fault.into()),
            (Err(error), ..) if error.kind == ErrorKind::Deadlock || run.polls_left == Some(0) => return Ok(None),
            (Err(error), _, Some((_, call))) if error.kind == ErrorKind::Code => {
                return Err(Failure::unsupported(call.refusal().with_note(error.diagnostic.message())));
            }
            (Err(error), ..) => {
                let what = if error.kind == ErrorKind::Align { "makes a misaligned access" } else { "traps" };
                return Err(Diagnostic::new(format!("the PTX of this call {what}"))
                    .with_note(format!("this is the warp of {first}"))
                    .into());
            }
            (Ok(()), ..) => {}
        }
        let referee = run.around.referee;
        let outcomes = here.map(|(index, call)| {
            let record = &run.records[index * record_size..][..record_size];
            let read = (!self.nature.is_collective && run.read_undefined[index] == Some(true))
                .then(|| referee.flaw(Cause::Uninitialised));
            let flaw: Option<Flaw> =
                read.or(call.arguments.iter().find_map(Datum::flaw).filter(|_| self.nature.is_plain));
            let result = self.result(types, call.result, record, &mut referee.choices).spoiled(flaw);
            (index, (record[PRESENCE] == Presence::Done as u8).then_some((result, record[CARRY] != 0)))
        });
        Ok(Some(outcomes.collect()))
    }
}

impl Borrowed {
    fn fill(&self, types: &Types, lane: &Lane<'_>, place: Position, record: &mut [u8]) {
        let (call, carry) = match *lane {
            Lane::Ended => return,
            Lane::Elsewhere => return record[PRESENCE] = Presence::Elsewhere as u8,
            Lane::Here(call, carry) => (call, carry),
        };
        (record[PRESENCE], record[CARRY]) = (Presence::Here as u8, carry.into());
        for (Datum { ty, words }, offset) in call.arguments.iter().zip(&self.arguments) {
            if let Some(offset) = *offset {
                encode(types, *ty, words, &mut record[offset..][..types.store_size(*ty) as usize]);
            }
        }
        for (offset, name) in &self.registers {
            record[*offset..][..4].copy_from_slice(&(register(place, name).unwrap_or(0) as u32).to_le_bytes());
        }
    }

    fn result(&self, types: &Types, ty: Type, record: &[u8], choices: &mut Choices) -> Datum {
        let mut words = Vec::new();
        for &(offset, leaf) in &self.results {
            let start = words.len();
            decode(types, leaf, &record[offset..], &mut words);
            let Some((accuracy, held)) = self.nature.approximation else { continue };
            let Some(format) = leaf.float_format().or(held).filter(|format| format.bits() <= leaf.bits()) else {
                continue;
            };
            for word in &mut words[start..] {
                let floats = (0..leaf.bits().min(64)).step_by(format.bits() as usize).map(|low| {
                    choices.approximate(
                        Freedom::APPROXIMATION,
                        accuracy,
                        format,
                        word.bits >> low & mask(format.bits()),
                    ) << low
                });
                *word = Word::new(floats.sum());
            }
        }
        Datum { ty, words: words.into() }
    }
}

/// The machine may use several threads, though for a fragment it does not.
struct Guarded<'a, 'g>(Mutex<Run<'a, 'g>>);

impl Run<'_, '_> {
    fn record(&mut self, lane: usize, address: u64, size: usize) -> Option<&mut [u8]> {
        let record = &mut self.records[lane * self.record_size..][..self.record_size];
        record.get_mut(usize::try_from(address.checked_sub(RECORD)?).ok()?..)?.get_mut(..size)
    }

    fn refuse(&mut self, lane: usize, fault: Diagnostic) -> Refused {
        self.fault = Some(self.around.place.ahead(lane).blame(fault));
        Refused
    }
}

impl Outside for Guarded<'_, '_> {
    fn read(&self, lane: usize, address: u64, bytes: &mut [u8]) -> Result<(), Refused> {
        let run = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(field) = run.record(lane, address, bytes.len()) {
            bytes.copy_from_slice(field);
            return Ok(());
        }
        run.polls_left = run.polls_left.map(|left| left.checked_sub(1).ok_or(Refused)).transpose()?;
        let Surroundings { spaces, shared, stacks, .. } = &mut run.around;
        let loaded = spaces.view(shared, &mut stacks[lane]).load(address, bytes.len()).map(|(found, shades)| {
            bytes.copy_from_slice(found);
            shades.len() == found.len() && shades.iter().all(|shade| shade.unknown == u8::MAX)
        });
        let is_undefined = loaded.map_err(|fault| run.refuse(lane, fault))?;
        *run.read_undefined[lane].get_or_insert(true) &= is_undefined;
        Ok(())
    }

    fn write(&self, lane: usize, address: u64, bytes: &[u8]) -> Result<(), Refused> {
        let run = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(field) = run.record(lane, address, bytes.len()) {
            field.copy_from_slice(bytes);
            return Ok(());
        }
        let Surroundings { spaces, shared, stacks, referee, place } = &mut run.around;
        referee.choices.thread = place.ahead(lane).number();
        referee.note_store(address, bytes.len() as u64);
        let changes = spaces.changes;
        let stored = spaces.view(shared, &mut stacks[lane]).store(address, bytes, &[]);
        if spaces.changes != changes {
            run.polls_left = run.polls_left.and(Some(MAX_POLLS));
        }
        stored.map_err(|fault| run.refuse(lane, fault))
    }
}
