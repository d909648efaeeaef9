//! Why a job failed, and how it is shown.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::demangle::demangle_quoted;
use crate::{Sources, Span};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A line longer than this is named but not quoted: it is generated data, or no text at all.
const LONGEST_QUOTED_LINE: usize = 4096;

/// An error that names its cause and, where there is one, its place. One word wide, to keep `Result` cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: DiagnosticKind,
    message: String,
    span: Option<Span>,
    related: Vec<(Span, String)>,
    notes: Vec<String>,
    help: Vec<String>,
}

/// What is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// What the user gave us.
    Input,
    /// An outside program, such as clang or ptxas, which is missing or cannot be run.
    Tool,
    /// Warpsmith itself.
    Internal,
}

impl Diagnostic {
    /// A fault of the input, with no place. The message starts in lower case and has no full stop.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic(Box::new(Parts {
            kind: DiagnosticKind::Input,
            message: message.into(),
            span: None,
            related: Vec::new(),
            notes: Vec::new(),
            help: Vec::new(),
        }))
    }

    #[cold]
    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Self::new(message).or_at(span)
    }

    #[must_use]
    pub fn of_kind(mut self, kind: DiagnosticKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Gives the diagnostic a place, unless it has one.
    #[must_use]
    pub fn or_at(mut self, span: Span) -> Self {
        self.0.span = self.0.span.or((span != Span::default()).then_some(span));
        self
    }

    /// Points at a second place, such as the earlier definition.
    #[must_use]
    pub fn with_related(mut self, span: Span, label: impl Into<String>) -> Self {
        self.0.related.push((span, label.into()));
        self
    }

    /// States a further fact.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Adds all that another diagnostic says, as a second place.
    #[must_use]
    pub fn with_cause(mut self, cause: Diagnostic) -> Self {
        let Parts { message, span, related, notes, help, .. } = *cause.0;
        let label = [message].into_iter().chain(notes).collect::<Vec<_>>().join("; ");
        self.0.related.extend([(span.unwrap_or_default(), label)].into_iter().chain(related));
        self.0.help.extend(help);
        self
    }

    /// Puts a heading and a colon before the message.
    #[must_use]
    pub fn headed(mut self, heading: &str) -> Self {
        self.0.message.insert_str(0, &format!("{heading}: "));
        self
    }

    /// Says what would serve.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help.push(help.into());
        self
    }

    /// Asks whether this was meant, if [`nearest`](crate::nearest) found anything.
    #[must_use]
    pub fn with_suggestion(self, meant: Option<impl fmt::Display>) -> Self {
        match meant {
            Some(meant) => self.with_help(format!("did you mean `{meant}`?")),
            None => self,
        }
    }

    /// With the names that people wrote in place of the symbols that it quotes.
    #[must_use]
    pub fn demangled(mut self) -> Self {
        let Parts { message, related, notes, .. } = &mut *self.0;
        let texts = [message].into_iter().chain(related.iter_mut().map(|(_, label)| label)).chain(notes);
        texts.for_each(|text| *text = demangle_quoted(text));
        self
    }

    pub fn kind(&self) -> DiagnosticKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    pub fn help(&self) -> &[String] {
        &self.0.help
    }

    /// The full report: the message, `FILE:LINE:COL`, the user's line, and any help.
    pub fn render(&self, sources: &Sources) -> String {
        self.render_as(Level::ERROR, sources)
    }

    /// The same, for what did not stop the command.
    pub fn render_warning(&self, sources: &Sources) -> String {
        self.render_as(Level::WARNING, sources)
    }

    fn render_as(&self, level: Level<'static>, sources: &Sources) -> String {
        let mut main = Group::with_title(level.primary_title(self.message()));
        if let Some(span) = self.span() {
            main = quote(main, sources, span);
        }
        main = main.elements(self.0.notes.iter().map(|note| Level::NOTE.message(note)));
        let mut report = vec![main.elements(self.help().iter().map(|help| Level::HELP.message(help)))];
        for (span, label) in &self.0.related {
            report.push(quote(Group::with_title(Level::NOTE.secondary_title(label)), sources, *span));
        }
        Renderer::plain().render(&report)
    }
}

fn quote<'a>(group: Group<'a>, sources: &'a Sources, span: Span) -> Group<'a> {
    if let Some(place) = sources.binary_place(span) {
        return group.element(Origin::path(place));
    }
    let Some(place) = sources.place(span) else { return group };
    if place.parts.iter().map(|part| part.len()).sum::<usize>() > LONGEST_QUOTED_LINE {
        return group.element(Origin::path(place.file).line(place.line).char_column(place.column));
    }
    let [before, inside, after] = place.parts.map(String::from_utf8_lossy);
    let marked = AnnotationKind::Primary.span(before.len()..before.len() + inside.len());
    let line = format!("{before}{inside}{after}");
    group.element(Snippet::source(line).path(place.file).line_start(place.line).annotation(marked))
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_names_the_place_and_quotes_the_line() {
        let mut sources = Sources::default();
        let span = sources.add("k.ll", "one\n  %x = addd i32 1, 2\n").unwrap().span(11..15);
        let report = Diagnostic::at(span, "unknown instruction `addd`").with_suggestion(Some("add"));
        let report = report.render(&sources);
        for wanted in ["k.ll:2:8", "%x = addd i32 1, 2", "^^^^", "help: did you mean `add`?"] {
            assert!(report.contains(wanted), "{wanted} is missing from\n{report}");
        }
    }
}
