//! The table as `warpsmith builtins` shows it.

use warpsmith_ptx::{Arch, Version};

use crate::select::{is_open_ended, lowest_version};
use crate::table::PREFIX;
use crate::{Intrinsic, Row, all};

/// An intrinsic with its flags at their first values; or one of its overloads, where these differ in what is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub builtin: Option<&'static str>,
    /// The full name, with no type suffix.
    pub intrinsic: String,
    /// The opcode, and the special register if it reads one.
    pub ptx: String,
    /// The architectures that have it, in rising order, each with the lowest version that serves there. Never empty.
    pub targets: Vec<(Arch, Version)>,
}

impl Entry {
    /// Of the variants of the lowest SM, the one that PTX knew first.
    pub fn lowest_target(&self) -> (Arch, Version) {
        let lowest = self.targets.iter().min_by_key(|(arch, version)| (arch.sm(), *version));
        *lowest.unwrap_or(&self.targets[0])
    }

    /// The architectures that have it, unless all from the first on do.
    pub fn only_on(&self) -> Vec<Arch> {
        let archs: Vec<Arch> = self.targets.iter().map(|target| target.0).collect();
        if is_open_ended(&archs) { Vec::new() } else { archs }
    }

    fn new(rows: &[&Row], builtin: Option<&'static str>) -> Entry {
        let targets = Arch::all().filter_map(|arch| Some((arch, lowest_version(rows, arch)?))).collect();
        Entry { builtin, intrinsic: [PREFIX, rows[0].name()].concat(), ptx: instruction(&rows[0].template()), targets }
    }
}

/// Every intrinsic that has an instruction, in alphabetical order.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for intrinsic in all().filter(|intrinsic| intrinsic.is_canonical()) {
        let rows: Vec<&Row> = intrinsic.rows().iter().filter(|row| row.is_instruction()).collect();
        let first = entries.len();
        for overload in rows.chunk_by(|a, b| a.builtin() == b.builtin() && a.results() == b.results()) {
            let entry = Entry::new(overload, overload[0].builtin());
            let says_the_same = |other: &Entry| other.builtin == entry.builtin && other.targets == entry.targets;
            if !entries[first..].iter().any(says_the_same) {
                entries.push(entry);
            }
        }
        entries.extend(upgraded_builtin(&intrinsic.rows()[0]));
    }
    entries.sort_by(|a, b| a.intrinsic.cmp(&b.intrinsic));
    entries
}

/// The entry of a builtin whose own intrinsic has given way to another.
fn upgraded_builtin(row: &Row) -> Option<Entry> {
    let builtin = row.builtin().filter(|_| !row.is_instruction())?;
    let target = Intrinsic::named(row.upgrade()?.0)?;
    Some(Entry::new(&[&target.rows()[0]], Some(builtin)))
}

/// The instruction that does a template's work. Of several, that is the one with the longest opcode.
fn instruction(template: &str) -> String {
    let statements = template.split(';').map(|statement| statement.trim_start_matches(['{', ' ']));
    let opcodes = statements.filter_map(|statement| statement.split(' ').find(|word| !word.starts_with('@')));
    let opcode = opcodes.max_by_key(|opcode| opcode.len()).unwrap_or_default();
    match template.strip_suffix(';').and_then(|statement| statement.split_once(", %")) {
        Some((_, register)) => format!("{opcode} %{register}"),
        None => opcode.to_owned(),
    }
}
