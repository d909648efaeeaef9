//! The disassembler: prints source that assembles to the same object.

mod code;
mod data;
mod kernel;
mod labels;
mod section;
mod symbols;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::{Diagnostic, Result, nearest};

pub use code::raw;

use crate::isa::Isa;
use crate::object::{CodeObject, Home, Symbol};
use crate::syntax::DEBUG_CHECKSUM;
use crate::target::TRIPLE;
use crate::text::{Text, lossy};

struct Printer<'o> {
    object: &'o CodeObject<'o>,
    out: String,
    /// The wave size that the source has chosen so far.
    isa: Isa,
    labels: labels::Labels,
    /// How each symbol is written.
    names: Vec<String>,
    /// By the descriptor's symbol, and by the kernel's.
    kernels: FxHashMap<usize, std::rc::Rc<kernel::Kernel>>,
    /// Functions that are no kernels are taken to have the wave size of those that call them.
    kernels_are_wave64: bool,
    /// Whether each symbol's binding and visibility have been printed.
    is_declared: Vec<bool>,
    /// If they are wanted.
    lines: Option<Vec<Line>>,
}

/// Where an instruction stands in the source.
pub struct Line {
    pub section: usize,
    pub offset: u64,
    pub text: std::ops::Range<usize>,
}

/// The source of a whole object.
pub fn disassemble(object: &CodeObject) -> String {
    print_whole(Printer::new(object, None)).out
}

/// The same, and the place of each instruction in it.
pub fn disassemble_with_lines(object: &CodeObject) -> (String, Vec<Line>) {
    let printer = print_whole(Printer { lines: Some(Vec::new()), ..Printer::new(object, None) });
    (printer.out, printer.lines.unwrap_or_default())
}

fn print_whole(mut printer: Printer<'_>) -> Printer<'_> {
    let object = printer.object;
    if let Some(checksum) = object.debug_checksum() {
        printer.out.add(".set ").add(DEBUG_CHECKSUM).add(", ").hex(checksum);
        printer.out.add(" ; An edit to the code drops the debug sections, which could not follow it.\n");
    }
    object.indirect_symbols().into_iter().for_each(|symbol| printer.binding(symbol));
    let mut members = vec![Vec::new(); object.sections.len()];
    for (index, symbol) in object.symbols.iter().enumerate() {
        if let Home::Section(section) = symbol.home {
            members[section as usize].push(index);
        }
    }
    let mut seen = FxHashSet::default();
    for ((index, section), symbols) in object.sections.iter().enumerate().zip(members) {
        let repeats = !seen.insert((&section.name, &section.group));
        printer.section(index, repeats, 0..section.size(), &symbols);
    }
    printer.other_symbols();
    printer
}

/// The source of one function, descriptor or variable.
pub fn disassemble_symbol(object: &CodeObject, name: &str) -> Result<String> {
    let found = object.symbols_by_name().get(name.as_bytes()).map(|&index| (index, &object.symbols[index]));
    let Some((index, symbol @ &Symbol { home: Home::Section(home), .. })) = found else {
        let defined = object.symbols.iter().filter(|symbol| matches!(symbol.home, Home::Section(_)));
        let error = Diagnostic::new(format!("it defines no function or data `{name}`"));
        return Err(error.with_suggestion(nearest(name, defined.map(|symbol| lossy(&symbol.name)))));
    };
    let size = object.sections[home as usize].size();
    let neighbours = || object.symbols.iter().enumerate().filter(|(_, other)| other.home == symbol.home);
    // A symbol with no size reaches to the next one of a kind.
    let next = neighbours()
        .filter(|(_, other)| other.value > symbol.value && other.size > 0)
        .map(|(_, other)| other.value)
        .min();
    let end = if symbol.size > 0 { symbol.value.saturating_add(symbol.size) } else { next.unwrap_or(size) };
    let range = symbol.value.min(size)..end.min(size);
    let inside: Vec<usize> = neighbours()
        .filter(|(number, other)| *number == index || range.contains(&other.value))
        .map(|(number, _)| number)
        .collect();
    let mut printer = Printer::new(object, Some((home as usize, range.clone())));
    printer.section(home as usize, false, range, &inside);
    Ok(printer.out)
}

impl<'o> Printer<'o> {
    fn new(object: &'o CodeObject<'o>, only: Option<(usize, std::ops::Range<u64>)>) -> Self {
        let isa = Isa::new(object.target.processor.set(), false);
        let names = symbols::names(object);
        let mut out = String::new();
        if object.was_linked {
            out.push_str("; From a linked code object: `warpsmith as --shared` makes one again.\n");
        }
        out.add(&format!(
            ".amdgcn_target \"{TRIPLE}--{}\"\n.amdhsa_code_object_version {}\n",
            object.target, object.version
        ));
        let labels = labels::Labels::new(object, isa, &names, only);
        let kernels = kernel::find(object);
        let kernels_are_wave64 = !kernels.is_empty() && kernels.values().all(|kernel| kernel.wave64);
        let is_declared = vec![false; names.len()];
        Printer { object, out, isa, kernels_are_wave64, labels, is_declared, names, kernels, lines: None }
    }
}
