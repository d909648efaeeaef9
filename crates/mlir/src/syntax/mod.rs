//! What each op looks like. One row under `ops/` drives the reader, the printer, the verifier and, where the op is
//! an intrinsic, its lowering.

mod format;
pub(crate) mod recipe;
mod signature;

use std::sync::OnceLock;

pub(crate) use format::{Form, Item, Kind, MapForm};
use rustc_hash::FxHashMap;
pub(crate) use signature::{Arity, Bindings, Class, Group, TypeRule, Variable, needs_segments, split};

const TABLES: [&str; 6] = [
    include_str!("ops/core.txt"),
    include_str!("ops/gpu.txt"),
    include_str!("ops/llvm.txt"),
    include_str!("ops/nvvm.txt"),
    include_str!("ops/nvgpu.txt"),
    include_str!("ops/rocdl.txt"),
];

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
    /// The intrinsic that it is, and the arguments to that.
    pub recipe: Option<&'static str>,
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
        needs_segments(&self.operands)
    }

    fn parse(row: &Row, macros: &Macros) -> Spec {
        let (signature, formats) = expanded(row.columns, macros).split_once(" | ").expect("a row has three columns");
        let recipe = row.recipe.map(|text| expanded(text, macros));
        let mut spec = Spec { recipe, ..Spec::default() };
        signature::parse(signature, &mut spec);
        for text in formats.split(" || ") {
            spec.regions = Some(0);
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

type Macros = FxHashMap<&'static str, &'static str>;

/// The text with the body of a `let` for each `&name`.
fn expanded(text: &str, macros: &Macros) -> &'static str {
    fn expand(text: &str, macros: &Macros, out: &mut String) {
        let mut pieces = text.split('&');
        out.extend(pieces.next());
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(piece.len());
            expand(macros[&piece[..end]], macros, out);
            out.push_str(&piece[end..]);
        }
    }
    let mut out = String::new();
    expand(text, macros, &mut out);
    out.leak()
}

struct Row {
    /// All but the names.
    columns: &'static str,
    recipe: Option<&'static str>,
    spec: OnceLock<Spec>,
}

/// Indexed on first use, and each row is parsed only when an op needs it.
#[derive(Default)]
struct Table {
    names: FxHashMap<String, usize>,
    rows: Vec<Row>,
    macros: Macros,
}

fn table() -> &'static Table {
    static INDEX: OnceLock<Table> = OnceLock::new();
    INDEX.get_or_init(|| {
        let mut table = Table::default();
        for line in TABLES.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#')) {
            if let Some((name, body)) = line.strip_prefix("let ").and_then(|rest| rest.split_once(" = ")) {
                assert!(table.macros.insert(name, body).is_none(), "`{name}` is defined twice");
            } else if let (Some(recipe), Some(row)) = (line.strip_prefix("  => "), table.rows.last_mut()) {
                row.recipe = Some(recipe);
            } else if let Some((names, columns)) = line.split_once(" | ") {
                for pattern in names.split(' ') {
                    let (stem, endings) = pattern.trim_end_matches('}').split_once('{').unwrap_or((pattern, ""));
                    table.names.extend(endings.split(',').map(|ending| ([stem, ending].concat(), table.rows.len())));
                }
                table.rows.push(Row { columns, recipe: None, spec: OnceLock::new() });
            }
        }
        table
    })
}

pub(crate) fn find(name: &str) -> Option<&'static Spec> {
    let table = table();
    let families = ["nvvm.read.ptx.sreg.*", "rocdl.mfma.*", "rocdl.smfmac.*", "rocdl.wmma.*"];
    let name = families.into_iter().find(|family| name.starts_with(family.trim_end_matches('*'))).unwrap_or(name);
    let row = &table.rows[*table.names.get(name)?];
    Some(row.spec.get_or_init(|| Spec::parse(row, &table.macros)))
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
