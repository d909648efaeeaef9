//! Says how two runs differ: the buffer, the element, both values, and who stored them.

use warpsmith_base::Diagnostic;
use warpsmith_interpreter::source_line;
use warpsmith_ptx::thread_name;
use warpsmith_runtime::{Device, Store, Watch};

use crate::case::{Element, Results};
use crate::{Investigation, machine};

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
    /// Of all buffers.
    pub count: usize,
    /// On the machine.
    pub store: Option<Store>,
}

impl From<Diagnostic> for Symptom {
    fn from(diagnostic: Diagnostic) -> Symptom {
        Symptom { diagnostic, difference: None }
    }
}

impl Investigation<'_, '_> {
    /// `elements` are in order, and there is at least one.
    pub fn describe(&self, elements: &[Element], results: &Results, is_gpu: bool) -> Symptom {
        let (first, case, reference) = (elements[0], self.case, &*self.reference);
        let (buffer, context) = (&case.buffers[first.buffer], &reference.module.context);
        let mut shown = [&reference.results, results].map(|results| buffer.scalar.show(case.bytes(first, results)));
        if shown[0] == shown[1] {
            shown =
                [&reference.results, results].map(|results| format!("{} ({:#x})", shown[0], case.bits(first, results)));
        }
        let ([expected, found], mistake) = (shown, reference.mistake(first));
        let (place, ir) = (if is_gpu { " on the GPU" } else { "" }, mistake.map(|flaw| flaw.cause.adjective()));
        let ir = ir.map_or(format!("gives {expected}"), |adjective| format!("leaves it {adjective}"));
        let mut diagnostic = Diagnostic::new(format!("`{}` is {found}{place}, but the IR {ir}", case.name(first)));

        let mut watcher = machine();
        let watched = self.run(&mut watcher, self.subject.ptx, Watch::Stores).ok();
        let last_store = |element: Element| {
            let start = watched.as_ref()?.addresses[element.buffer] + case.offset(element) as u64;
            let pairs = case.bytes(element, &reference.results).iter().zip(case.bytes(element, results));
            (start..).zip(pairs).filter(|(_, (a, b))| a != b).find_map(|(address, _)| watcher.last_store(address))
        };
        let store = last_store(first);
        if let Some(Store { thread, block, span }) = store {
            let place = if is_gpu { "on the machine, " } else { "" };
            diagnostic =
                diagnostic.or_at(span).with_note(format!("{place}{} stored it here", thread_name(thread, block)));
        }
        for elements in elements.chunk_by(|a, b| a.buffer == b.buffer) {
            let buffer = &case.buffers[elements[0].buffer];
            let (name, total) = (format!("arg{}", buffer.position), buffer.bytes.len() / buffer.scalar.size());
            let (unstored, stored): (Vec<Element>, _) =
                elements.iter().partition(|&&it| watched.is_some() && last_store(it).is_none());
            if !unstored.is_empty() {
                diagnostic = diagnostic.with_note(clause(&unstored, &name, ["was", "were"]) + " never stored");
            }
            if !stored.is_empty() {
                let share = format!(" ({} of {total})", stored.len());
                diagnostic = diagnostic.with_note(clause(&stored, &name, ["differs", "differ"]) + &share);
            }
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
}

/// Such as "elements 3, 32 to 63 of arg1 differ". The verb is given for one element, and for several.
fn clause(elements: &[Element], buffer: &str, [one, several]: [&str; 2]) -> String {
    let (mut named, mut rest) = (Vec::new(), elements.len());
    for stretch in elements.chunk_by(|a, b| a.index + 1 == b.index).take(MAX_STRETCHES) {
        rest -= stretch.len();
        named.push(match stretch {
            [first, .., last] => format!("{} to {}", first.index, last.index),
            _ => stretch[0].index.to_string(),
        });
    }
    let (named, more) = (named.join(", "), if rest == 0 { String::new() } else { format!(" and {rest} more") });
    match elements {
        [_] => format!("element {named} of {buffer} {one}"),
        _ => format!("elements {named}{more} of {buffer} {several}"),
    }
}
