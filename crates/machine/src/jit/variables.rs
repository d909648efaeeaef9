//! The registers of a program whose rows have been allocated, and the predicates, in one numbering.

use std::ops::Range;

use crate::operand::{Predicate, Slot};
use crate::program::{Mention, Verified};

/// A row, or a predicate. Those are numbered after the rows.
pub type Location = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Word,
    /// Two rows that some instruction takes for one value.
    Wide,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub first: Location,
    pub class: Class,
}

impl Variable {
    pub fn word(row: Location) -> Variable {
        Variable { first: row, class: Class::Word }
    }

    pub fn locations(self) -> Range<Location> {
        self.first..self.first + if self.class == Class::Wide { 2 } else { 1 }
    }
}

pub struct Variables {
    rows: u32,
    owners: Vec<Variable>,
    /// For each row, its index among the program's presets.
    presets: Vec<Option<u32>>,
}

impl Variables {
    pub fn new(program: &Verified) -> Variables {
        let rows = program.registers.rows;
        let single = |first| Variable { first, class: if first < rows { Class::Word } else { Class::Predicate } };
        let mut owners: Vec<_> = (0..rows + program.registers.predicates).map(single).collect();
        for mention in program.mentions().all() {
            if let Mention::Reads(slot) | Mention::Writes(slot) = *mention
                && slot.rows() == 2
                && slot.row >= Slot::RESERVED
                && let pair = &mut owners[slot.row as usize..][..2]
                && pair.iter().all(|half| half.class == Class::Word)
            {
                pair.fill(Variable { first: slot.row, class: Class::Wide });
            }
        }
        let mut presets = vec![None; rows as usize];
        (0..).zip(&program.presets).for_each(|(index, (row, _))| presets[*row as usize] = Some(index));
        Variables { rows, owners, presets }
    }

    pub fn locations(&self) -> usize {
        self.owners.len()
    }

    pub fn owner(&self, location: Location) -> Variable {
        self.owners[location as usize]
    }

    pub fn location_of(&self, predicate: Predicate) -> Location {
        self.rows + predicate.index
    }

    #[inline(always)]
    pub fn predicate_at(&self, location: Location) -> Predicate {
        Predicate::at(location - self.rows)
    }

    pub fn preset(&self, location: Location) -> Option<usize> {
        self.presets.get(location as usize)?.map(|index| index as usize)
    }

    /// A reserved row is read without being named, and by other lanes. So it is always up to date, in every lane.
    pub fn is_reserved(&self, location: Location) -> bool {
        location < Slot::RESERVED
    }

    /// It is no reserved row, no preset, and neither of the predicates that hold nothing.
    pub fn is_tracked(&self, location: Location) -> bool {
        let holds_nothing = (self.rows..self.location_of(Predicate::VOTE)).contains(&location);
        !self.is_reserved(location) && self.preset(location).is_none() && !holds_nothing
    }

    /// The locations of an operand, and whether it writes them.
    pub fn named(&self, mention: Mention) -> (Range<Location>, bool) {
        let locations = match mention {
            Mention::Reads(slot) | Mention::Writes(slot) => slot.row..slot.row + slot.rows(),
            Mention::Tests(predicate) | Mention::Sets(predicate) => self.owner(self.location_of(predicate)).locations(),
        };
        (locations, matches!(mention, Mention::Writes(_) | Mention::Sets(_)))
    }

    pub fn tracked(&self, mention: Mention) -> impl Iterator<Item = Location> + use<'_> {
        self.named(mention).0.filter(|location| self.is_tracked(*location))
    }
}
