//! The table as the build script leaves it, and how a name is found in it.
//!
//! Every static holds offsets in place of pointers, so loading the program neither relocates nor touches it.

use warpsmith_base::Diagnostic;
use warpsmith_ir::{Effects, Space, Type};
use warpsmith_ptx::Version;

use crate::gate::{Gate, Need};
use crate::signature::{Kind, Param, Set, Values};

include!(concat!(env!("OUT_DIR"), "/table.rs"));

pub(crate) const PREFIX: &str = "llvm.nvvm.";
pub(crate) const BUILTIN_PREFIX: &str = "__nvvm_";

const READS: u8 = Effects::READS.bits();
const VOLATILE: u8 = Effects::SIDE_EFFECT.bits();
const WRITES: u8 = READS | Effects::WRITES.bits() | VOLATILE;
const CONVERGENT: u8 = Effects::CONVERGENT.bits();
const FINAL: u8 = Effects::MAY_END_THREAD.bits();
const OVERLOADED: u8 = 1 << 7;

/// Consecutive items of a static: their start, and in the low `LENGTH_BITS` their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run(u32);

impl Run {
    fn range(self) -> std::ops::Range<usize> {
        let start = (self.0 >> LENGTH_BITS) as usize;
        start..start + (self.0 % (1 << LENGTH_BITS)) as usize
    }

    fn text(self) -> &'static str {
        &TEXT[self.range()]
    }
}

/// An entry of a sorted index.
#[derive(Debug)]
struct Key {
    name: Run,
    run: Run,
}

impl Key {
    fn name(&self) -> &'static str {
        &KEYS[self.name.range()]
    }
}

fn search(index: &'static [Key], name: &str) -> Option<&'static Key> {
    index.binary_search_by(|key| key.name().cmp(name)).ok().map(|position| &index[position])
}

/// One form of an intrinsic: one overload, one choice of its flags, and one spelling in PTX.
#[derive(Debug)]
pub struct Row {
    name: Run,
    overload: Run,
    builtin: Run,
    successor: Run,
    opcode: Run,
    operands: Run,
    upgrade: Run,
    params: Run,
    results: Run,
    needs: Run,
    flags: u8,
}

fn present(text: &'static str) -> Option<&'static str> {
    Some(text).filter(|text| !text.is_empty())
}

impl Row {
    /// The name after `llvm.nvvm.`, with no type suffix.
    pub fn name(&self) -> &'static str {
        self.name.text()
    }

    /// The whole name, as LLVM 22 calls it.
    pub fn full_name(&self) -> String {
        let prefix = if self.name().starts_with(BUILTIN_PREFIX) { "" } else { PREFIX };
        [prefix, self.name(), self.overload.text()].concat()
    }

    pub fn builtin(&self) -> Option<&'static str> {
        present(self.builtin.text())
    }

    pub fn params(&self) -> &'static [Param] {
        &PARAMS[self.params.range()]
    }

    /// Several results come as a struct.
    pub fn results(&self) -> &'static [Param] {
        &PARAMS[self.results.range()]
    }

    pub fn effects(&self) -> Effects {
        Effects::from_bits_retain(self.flags & !OVERLOADED)
    }

    pub fn gate(&self) -> Gate {
        Gate(&NEEDS[self.needs.range()])
    }

    /// Whether it has PTX of its own. Any other row is an older spelling, which is upgraded on reading.
    pub fn is_instruction(&self) -> bool {
        !self.opcode.range().is_empty()
    }

    pub fn template(&self) -> String {
        [self.opcode.text(), self.operands.text()].concat()
    }

    /// What a call becomes on reading, and the arguments to that: each `$N` or a number.
    pub(crate) fn upgrade(&self) -> Option<(&'static str, impl Iterator<Item = &'static str> + use<>)> {
        let mut words = present(self.upgrade.text())?.split(' ');
        Some((words.next()?, words))
    }

    /// What to use where PTX has dropped this.
    pub(crate) fn successor(&self) -> Option<&'static str> {
        present(self.successor.text())
    }
}

/// A name in the table: of an intrinsic, present or past, or of a builtin.
#[derive(Clone, Copy, Debug)]
pub struct Intrinsic(&'static Key);

impl Intrinsic {
    /// The name that it was found by, with no type suffix.
    pub fn name(self) -> String {
        [if self.is_builtin() { "" } else { PREFIX }, self.0.name()].concat()
    }

    pub fn is_builtin(self) -> bool {
        self.0.name().starts_with(BUILTIN_PREFIX)
    }

    /// Its forms. The first that fits a call is the one that counts.
    pub fn rows(self) -> &'static [Row] {
        &ROWS[self.0.run.range()]
    }

    /// Whether it was found by its own name, rather than by its builtin's or by an earlier one.
    pub fn is_canonical(self) -> bool {
        self.rows()[0].name() == self.0.name()
    }

    /// Finds a name as the table spells it.
    pub(crate) fn named(name: &str) -> Option<Intrinsic> {
        search(&NAMES, name).map(Intrinsic)
    }
}

/// Every name, in alphabetical order.
pub fn all() -> impl Iterator<Item = Intrinsic> {
    NAMES.iter().map(Intrinsic)
}

fn table_spelling(name: &str) -> Option<&str> {
    match name.strip_prefix(PREFIX) {
        Some(rest) => Some(rest).filter(|rest| !rest.starts_with(BUILTIN_PREFIX)),
        None => Some(name).filter(|name| name.starts_with(BUILTIN_PREFIX)),
    }
}

/// Finds `llvm.nvvm.…`, with or without a type suffix, or `__nvvm_…`.
pub fn find(name: &str) -> Option<Intrinsic> {
    let name = table_spelling(name)?;
    let is_overloaded = |found: &Intrinsic| found.rows()[0].flags & OVERLOADED != 0;
    Intrinsic::named(name).or_else(|| stems(name).filter_map(Intrinsic::named).find(is_overloaded))
}

/// The name less one, two and three trailing types, such as `.v2f16` or `.p0i8`.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    fn strip(name: &str) -> Option<&str> {
        let (stem, last) = name.rsplit_once('.')?;
        let (letters, _) = last.split_once(|c: char| c.is_ascii_digit())?;
        matches!(letters, "i" | "f" | "bf" | "v" | "p").then_some(stem)
    }
    std::iter::successors(strip(name), |name| strip(name)).take(3)
}

/// The known name most like `name`, if any is near enough to be worth naming.
pub fn nearest(name: &str) -> Option<String> {
    let name = table_spelling(name)?;
    let is_builtin = name.starts_with(BUILTIN_PREFIX);
    let names = || all().filter(|known| known.is_builtin() == is_builtin).map(|known| known.0.name());
    // A type suffix is no part of the known names, but many of those end in a type too.
    let without_pointers = stems(name).take_while(|stem| name[stem.len()..].starts_with(".p")).last().unwrap_or(name);
    let found =
        std::iter::once(without_pointers).chain(stems(name)).find_map(|name| warpsmith_base::nearest(name, names()));
    found.and_then(Intrinsic::named).map(Intrinsic::name)
}

/// As [`find`], with a diagnostic in place of `None`.
pub(crate) fn require(name: &str) -> Result<Intrinsic, Diagnostic> {
    find(name).ok_or_else(|| {
        if let Some(refusal) = table_spelling(name).and_then(|name| search(&REFUSALS, name)) {
            return Diagnostic::new(format!("`{name}` cannot be compiled: {}", refusal.run.text()));
        }
        let noun = if name.starts_with(BUILTIN_PREFIX) { "builtin" } else { "intrinsic" };
        let help = match nearest(name) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`warpsmith builtins` lists the known ones".to_owned(),
        };
        Diagnostic::new(format!("unknown {noun} `{name}`")).with_help(help)
    })
}

/// What an opcode of inline PTX needs if it has all these modifiers.
#[derive(Debug)]
pub(crate) struct Rule {
    modifiers: Run,
    needs: Run,
}

impl Rule {
    pub(crate) fn of(mnemonic: &str) -> &'static [Rule] {
        search(&MNEMONICS, mnemonic).map_or(&[], |key| &RULES[key.run.range()])
    }

    pub(crate) fn modifiers(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.modifiers.text().split_ascii_whitespace()
    }

    pub(crate) fn gate(&self) -> Gate {
        Gate(&NEEDS[self.needs.range()])
    }
}
