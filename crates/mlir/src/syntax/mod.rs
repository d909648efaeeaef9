//! What each op looks like. One row of `ops.txt` drives the reader, the printer and the verifier.

mod format;
mod signature;

use std::sync::OnceLock;

pub(crate) use format::{Form, Item, Kind};
use rustc_hash::FxHashMap;
pub(crate) use signature::{Arity, Bindings, Class, Group, TypeRule, Variable, split};

const TABLE: &str = include_str!("ops.txt");

#[derive(Default)]
pub(crate) struct Spec {
    pub operands: Vec<Group>,
    pub results: Vec<Group>,
    pub classes: Vec<(Variable, Class)>,
    /// The reader takes the first that matches, and the printer the first that can say all about the op.
    pub formats: Vec<Vec<Item>>,
    pub is_terminator: bool,
    /// Its regions use no value from outside.
    pub is_isolated: bool,
    /// Its region is one block, with no terminator and no order.
    pub is_graph: bool,
    /// The terminator that its blocks may leave out.
    pub ends: Option<&'static str>,
    /// `None` for any number.
    pub regions: Option<usize>,
    /// The operand group of each successor, cases apart.
    pub successors: Vec<&'static str>,
    pub has_cases: bool,
    pub attributes: Vec<NamedAttribute>,
}

/// An attribute that an op's format names.
pub(crate) struct NamedAttribute {
    pub name: &'static str,
    pub kind: Kind,
    pub is_required: bool,
}

impl Spec {
    pub fn group(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|group| group.name == name)
    }

    pub fn attribute(&self, name: &str) -> Option<&Kind> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.kind)
    }

    pub fn has_segments(&self) -> bool {
        self.operands.iter().filter(|group| group.arity != Arity::One).count() > 1
    }

    fn parse(row: &'static str, macros: &[(&str, &str)]) -> Spec {
        let (signature, formats) = row.split_once(" | ").expect("a row has three columns");
        let mut spec = Spec { regions: Some(0), ..Spec::default() };
        signature::parse(signature, &mut spec);
        // A macro may use those before it, so the later ones go first.
        let expanded = macros.iter().rev().fold(formats.to_owned(), |text, (name, body)| expand(&text, name, body));
        for text in expanded.leak().split(" || ") {
            let items = format::parse(text, &mut spec);
            spec.formats.push(items);
        }
        // Only one of the formats of `llvm.call` names a callee.
        if spec.formats.len() > 1 {
            spec.attributes.retain(|attribute| attribute.name != "callee");
        }
        spec
    }
}

/// Replaces each `&name`.
fn expand(text: &str, name: &str, body: &str) -> String {
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(' ')) {
            Some(rest) => out.extend([body, rest]),
            None => out.extend(["&", piece]),
        }
    }
    out
}

/// Indexed on first use, and each row is parsed only when an op needs it.
#[derive(Default)]
struct Table {
    names: FxHashMap<String, usize>,
    rows: Vec<(&'static str, OnceLock<Spec>)>,
    macros: Vec<(&'static str, &'static str)>,
}

fn table() -> &'static Table {
    static INDEX: OnceLock<Table> = OnceLock::new();
    INDEX.get_or_init(|| {
        let mut table = Table::default();
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            if let Some(definition) = line.strip_prefix("let ") {
                table.macros.extend(definition.split_once(" = "));
            } else if let Some((names, row)) = line.split_once(" | ") {
                for pattern in names.split(' ') {
                    let (stem, endings) = pattern.trim_end_matches('}').split_once('{').unwrap_or((pattern, ""));
                    table.names.extend(endings.split(',').map(|ending| ([stem, ending].concat(), table.rows.len())));
                }
                table.rows.push((row, OnceLock::new()));
            }
        }
        table
    })
}

pub(crate) fn find(name: &str) -> Option<&'static Spec> {
    let table = table();
    let name = if name.starts_with("nvvm.read.ptx.sreg.") { "nvvm.read.ptx.sreg.*" } else { name };
    let (row, spec) = &table.rows[*table.names.get(name)?];
    Some(spec.get_or_init(|| Spec::parse(row, &table.macros)))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    table().names.keys().map(String::as_str)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_parses() {
        for name in super::names() {
            assert!(super::find(name).is_some_and(|spec| !spec.formats.is_empty()), "{name}");
        }
    }
}
