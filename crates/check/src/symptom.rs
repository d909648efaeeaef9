//! Says how two runs differ: the buffer, the element, both values, and who stored them.

use warpsmith_base::Diagnostic;
use warpsmith_device::thread_name;
use warpsmith_interpreter::source_line;
use warpsmith_runtime::{Device, Store, Watch};

use crate::case::{Buffer, Element, Results};
use crate::{Investigation, Runner, machine};

/// How many stretches of elements are named.
const MAX_STRETCHES: usize = 4;

/// What was seen to go wrong, before anyone is blamed.
pub struct Symptom {
    pub diagnostic: Diagnostic,
    pub difference: Option<Difference>,
}

/// The first element that differs.
pub struct Difference {
    /// The buffer's place among the parameters.
    pub position: usize,
    pub index: usize,
    pub expected: String,
    pub found: String,
    /// How many elements differ, in all the buffers.
    pub count: usize,
    /// The thread that last stored the element, when the code ran on the machine.
    pub store: Option<Store>,
}

impl From<Diagnostic> for Symptom {
    fn from(diagnostic: Diagnostic) -> Symptom {
        Symptom { diagnostic, difference: None }
    }
}

impl Investigation<'_, '_> {
    /// `elements` are in order, and there is at least one.
    pub fn describe(&self, elements: &[Element], results: &Results, runner: Runner) -> Symptom {
        let first = elements[0];
        let case = self.case;
        let reference = &*self.reference;
        let buffer = &case.buffers[first.buffer];
        let context = &reference.module.context;
        let [expected, found] = self.shown(first, results);
        let mistake = reference.mistake(first);
        let place = if runner == Runner::Gpu { " on the GPU" } else { "" };
        let ir = mistake.map_or(format!("gives {expected}"), |flaw| format!("leaves it {}", flaw.cause.adjective()));
        let mut diagnostic = Diagnostic::new(format!("`{}` is {found}{place}, but the IR {ir}", case.name(first)));

        let mut watcher = machine();
        let watched = self.run(&mut watcher, self.subject.code, Watch::Stores).ok();
        let last_store = |element: Element| {
            let start = watched.as_ref()?.addresses[element.buffer] + case.offset(element) as u64;
            let pairs = case.bytes(element, &reference.results).iter().zip(case.bytes(element, results));
            (start..).zip(pairs).filter(|(_, (a, b))| a != b).find_map(|(address, _)| watcher.last_store(address))
        };
        let store = last_store(first);
        if let Some(Store { thread, block, span }) = store {
            let place = if runner == Runner::Gpu { "on the machine, " } else { "" };
            diagnostic =
                diagnostic.or_at(span).with_note(format!("{place}{} stored it here", thread_name(thread, block)));
        }
        for elements in elements.chunk_by(|a, b| a.buffer == b.buffer) {
            let was_stored = |element: Element| watched.is_none() || last_store(element).is_some();
            diagnostic = with_extent(diagnostic, &case.buffers[elements[0].buffer], elements, was_stored);
        }
        if reference.has_tolerance(first) {
            diagnostic = diagnostic.with_note(format!(
                "that is outside the freedom that the IR leaves through {}",
                reference.trace.freedom
            ));
        }
        diagnostic = match reference.last_store(first) {
            Some((thread, loc)) => diagnostic
                .with_related(context.span(loc), format!("in the IR, {thread} stores it{}", source_line(context, loc))),
            None => diagnostic.with_note("the IR never stores it"),
        };
        let difference =
            Difference { position: buffer.position, index: first.index, expected, found, count: elements.len(), store };
        let diagnostic = mistake.into_iter().fold(diagnostic, |diagnostic, flaw| flaw.explain(context, diagnostic));
        Symptom { diagnostic, difference: Some(difference) }
    }

    /// The expected value and the one found, with their bits if they would look the same without.
    fn shown(&self, element: Element, found: &Results) -> [String; 2] {
        let scalar = self.case.buffers[element.buffer].scalar;
        let both = [&self.reference.results, found];
        let shown = both.map(|results| scalar.show(self.case.bytes(element, results)));
        if shown[0] != shown[1] {
            return shown;
        }
        both.map(|results| format!("{} ({:#x})", shown[0], self.case.bits(element, results)))
    }
}

/// Adds which elements of one buffer differ.
fn with_extent(
    mut diagnostic: Diagnostic,
    buffer: &Buffer<'_>,
    elements: &[Element],
    was_stored: impl Fn(Element) -> bool,
) -> Diagnostic {
    let name = format!("arg{}", buffer.position);
    let total = buffer.bytes.len() / buffer.scalar.size();
    let (stored, unstored): (Vec<Element>, _) = elements.iter().partition(|&&element| was_stored(element));
    if !unstored.is_empty() {
        diagnostic = diagnostic.with_note(clause(&unstored, &name, ["was", "were"]) + " never stored");
    }
    if !stored.is_empty() {
        let share = format!(" ({} of {total})", stored.len());
        diagnostic = diagnostic.with_note(clause(&stored, &name, ["differs", "differ"]) + &share);
    }
    diagnostic
}

/// Such as "elements 3, 32 to 63 of arg1 differ". The verb is given for one element, and for several.
fn clause(elements: &[Element], buffer: &str, [one, several]: [&str; 2]) -> String {
    let mut named = Vec::new();
    let mut rest = elements.len();
    for stretch in elements.chunk_by(|a, b| a.index + 1 == b.index).take(MAX_STRETCHES) {
        rest -= stretch.len();
        named.push(match stretch {
            [first, .., last] => format!("{} to {}", first.index, last.index),
            _ => stretch[0].index.to_string(),
        });
    }
    let named = named.join(", ");
    let more = if rest == 0 { String::new() } else { format!(" and {rest} more") };
    match elements {
        [_] => format!("element {named} of {buffer} {one}"),
        _ => format!("elements {named}{more} of {buffer} {several}"),
    }
}
