//! `.macro`, `.rept`, `.irp` and `.irpc`, which work on text.

use std::borrow::Cow;

use warpsmith_base::{Diagnostic, Result, Span};

use super::Assembler;
use super::input::{Expansion, Flow, MOST_EXPANDED, too_much_text};
use crate::syntax::{Cursor, Origin, is_word_byte};
use crate::text::lossy;

pub struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<u8>,
    /// How often it has been called: the value of `\+`.
    calls: u64,
    span: Span,
}

struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_the_rest: bool,
}

/// What the backslashes in a body stand for.
struct Bindings<'a> {
    values: &'a [(&'a [u8], &'a [u8])],
    all_calls: u64,
    own_calls: u64,
}

impl Bindings<'_> {
    fn substitute(&self, mut body: &[u8], out: &mut Vec<u8>, span: Span) -> Result<()> {
        while let Some(at) = memchr::memchr(b'\\', body) {
            out.extend_from_slice(&body[..at]);
            body = &body[at + 1..];
            body = &body[self.escape(body, out)..];
            if out.len() as u64 > MOST_EXPANDED {
                return Err(too_much_text(span));
            }
        }
        out.extend_from_slice(body);
        if out.len() as u64 > MOST_EXPANDED { Err(too_much_text(span)) } else { Ok(()) }
    }

    /// Appends what the text after a backslash stands for, and returns how much of it that took.
    fn escape(&self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let word = &text[..text.iter().take_while(|&&byte| is_word_byte(byte)).count()];
        let before_dot = word.split(|&byte| byte == b'.').next().unwrap_or(word);
        let bound = [word, before_dot].into_iter().find_map(|name| self.values.iter().find(|value| value.0 == name));
        let (value, length): (&[u8], usize) = match (text, bound) {
            (_, Some((name, value))) => (value, name.len()),
            ([b'(', b')', ..], _) => (b"", 2),
            ([b'@', ..], _) => (&self.all_calls.to_string().into_bytes(), 1),
            ([b'+', ..], _) => (&self.own_calls.to_string().into_bytes(), 1),
            _ => (b"\\", 0),
        };
        out.extend_from_slice(value);
        length
    }
}

/// Takes the lines up to the directive that closes the one just read. Returns them, and where they start.
fn body<'t>(cursor: &mut Cursor<'t>, openers: &[&str], closers: &[&str], span: Span) -> Result<(&'t [u8], usize)> {
    if !cursor.at_end() {
        return Err(cursor.expected("the end of the line"));
    }
    cursor.next_line();
    let start = cursor.position;
    let mut depth = 0_usize;
    while cursor.position < cursor.text.len() {
        let line = cursor.position;
        let word = cursor.word();
        let is_among = |names: &[&str]| names.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(word));
        if is_among(closers) && depth == 0 {
            return Ok((&cursor.text[start..line], start));
        }
        depth = depth + usize::from(is_among(openers)) - usize::from(is_among(closers));
        cursor.rest_of_statement();
        cursor.next_line();
    }
    Err(Diagnostic::at(span, format!("this has no `{}`", closers[0])))
}

fn repeated_body<'t>(cursor: &mut Cursor<'t>, span: Span) -> Result<(&'t [u8], usize)> {
    body(cursor, &[".rept", ".rep", ".irp", ".irpc"], &[".endr"], span)
}

/// Takes one argument. It ends at a comma, or at a blank that stands beside no operator.
fn argument<'t>(cursor: &mut Cursor<'t>) -> Result<&'t [u8]> {
    let is_operator = |byte: u8| b"+-*/%&|^<>=!~".contains(&byte);
    cursor.peek();
    let start = cursor.position;
    let mut end = cursor.position;
    let mut depth = 0_usize;
    while !cursor.at_end() {
        let next = cursor.peek();
        let is_apart = cursor.position > end && !is_operator(next) && !is_operator(cursor.text[end - 1]);
        if depth == 0 && (next == b',' || is_apart) {
            break;
        }
        depth = (depth + usize::from(b"([".contains(&next))).saturating_sub(b")]".contains(&next).into());
        if next == b'"' {
            cursor.string()?;
        } else {
            cursor.position += 1;
        }
        end = cursor.position;
    }
    let text = cursor.text.get(start..end).unwrap_or_default();
    let unquoted = text.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    Ok(unquoted.unwrap_or(text))
}

/// Takes a comma if there is one, and tells whether anything follows.
fn has_more(cursor: &mut Cursor) -> bool {
    cursor.eat(b',');
    !cursor.at_end()
}

fn parameter(cursor: &mut Cursor) -> Result<Parameter> {
    let name = cursor.word();
    if name.is_empty() {
        return Err(cursor.expected("the name of a parameter"));
    }
    let qualifier = if cursor.eat(b':') { cursor.word() } else { b"" };
    if !matches!(qualifier, b"" | b"req" | b"vararg") {
        return Err(Diagnostic::at(cursor.span_of_last(qualifier), "expected `req` or `vararg`"));
    }
    let default = if cursor.eat(b'=') { argument(cursor)?.to_vec() } else { Vec::new() };
    Ok(Parameter {
        name: name.to_vec(),
        default,
        is_required: qualifier == b"req",
        takes_the_rest: qualifier == b"vararg",
    })
}

impl Macro {
    /// Reads a call's arguments, by position or by name, into the order of the parameters.
    fn arguments<'t>(&self, cursor: &mut Cursor<'t>) -> Result<Vec<&'t [u8]>> {
        let mut values = vec![&b""[..]; self.parameters.len()];
        let mut next = 0;
        while !cursor.at_end() {
            let start = cursor.position;
            let name = cursor.word();
            if !name.is_empty() && cursor.peek_second() != b'=' && cursor.eat(b'=') {
                let unknown =
                    || Diagnostic::at(cursor.span_from(start), format!("the macro has no parameter `{}`", lossy(name)));
                next = self.parameters.iter().position(|parameter| parameter.name == name).ok_or_else(unknown)?;
            } else {
                cursor.position = start;
            }
            let parameter = self.parameters.get(next).ok_or_else(|| cursor.expected("no further argument"))?;
            values[next] = if parameter.takes_the_rest { cursor.rest_of_statement() } else { argument(cursor)? };
            cursor.eat(b',');
            next += 1;
        }
        Ok(values)
    }
}

impl Assembler {
    pub(super) fn define_macro(&mut self, span: Span, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        let mut parameters = Vec::new();
        while has_more(cursor) {
            parameters.push(parameter(cursor)?);
        }
        let (body, _) = body(cursor, &[".macro"], &[".endm", ".endmacro"], span)?;
        match self.macros.insert((*name).into(), Macro { parameters, body: body.to_vec(), calls: 0, span }) {
            None => Ok(()),
            Some(earlier) => {
                let error = Diagnostic::at(span, format!("the macro `{}` is already defined", lossy(&name)));
                Err(error.with_related(earlier.span, "the earlier definition"))
            }
        }
    }

    pub(super) fn call(&mut self, name: &[u8], span: Span, cursor: &mut Cursor) -> Result<Flow> {
        let Some(called) = self.macros.get_mut(name) else { return Ok(Flow::Next) };
        let mut arguments: Vec<Cow<[u8]>> = called.arguments(cursor)?.into_iter().map(Cow::from).collect();
        for argument in arguments.iter_mut().filter(|argument| self.evaluates_percent && argument.starts_with(b"%")) {
            let number = self.scope.constant(&mut Cursor::new(&argument[1..], Origin::Call(span)))?;
            *argument = number.to_string().into_bytes().into();
        }
        let mut values = Vec::new();
        for (parameter, value) in called.parameters.iter().zip(&arguments) {
            if value.is_empty() && parameter.is_required {
                return Err(Diagnostic::at(
                    span,
                    format!("`{}` needs a value for `{}`", lossy(name), lossy(&parameter.name)),
                ));
            }
            values.push((&*parameter.name, if value.is_empty() { &*parameter.default } else { &**value }));
        }
        let mut text = Vec::new();
        Bindings { values: &values, all_calls: self.calls, own_calls: called.calls }.substitute(
            &called.body,
            &mut text,
            span,
        )?;
        (self.calls, called.calls) = (self.calls + 1, called.calls + 1);
        Ok(Flow::Expand(Expansion { text, origin: Origin::Call(span), times: 1, is_macro: true, span }))
    }

    pub(super) fn repeat(&mut self, span: Span, cursor: &mut Cursor) -> Result<Flow> {
        let times = self.scope.bounded(cursor, 0..=i64::MAX, "the number of repetitions")? as u64;
        let (body, start) = repeated_body(cursor, span)?;
        if times == 0 {
            return Ok(Flow::Next);
        } else if times.saturating_mul(body.len() as u64) > MOST_EXPANDED {
            return Err(too_much_text(span));
        } else if memchr::memmem::find(body, b"\\+").is_some() {
            return self.expand_each((0..times).map(|_| None), body, span);
        }
        // The text is unchanged, so its faults can be shown where they are.
        let origin =
            if let Origin::File(base) = cursor.origin { Origin::File(base + start as u32) } else { cursor.origin };
        Ok(Flow::Expand(Expansion { text: body.to_vec(), origin, times, is_macro: false, span }))
    }

    /// Repeats a body for each argument, or for each letter of one.
    pub(super) fn iterate(&mut self, by_letter: bool, span: Span, cursor: &mut Cursor) -> Result<Flow> {
        let name = cursor.name()?;
        let mut values = Vec::new();
        while has_more(cursor) {
            let value = argument(cursor)?;
            values.extend(value.chunks(if by_letter { 1 } else { usize::MAX }));
        }
        if values.is_empty() {
            values.push(b"");
        }
        let (body, _) = repeated_body(cursor, span)?;
        self.expand_each(values.into_iter().map(|value| Some((&*name, value))), body, span)
    }

    fn expand_each<'v>(
        &self,
        rounds: impl Iterator<Item = Option<(&'v [u8], &'v [u8])>>,
        body: &[u8],
        span: Span,
    ) -> Result<Flow> {
        let mut text = Vec::new();
        for (value, own_calls) in rounds.zip(0..) {
            Bindings { values: value.as_slice(), all_calls: self.calls, own_calls }
                .substitute(body, &mut text, span)?;
        }
        Ok(Flow::Expand(Expansion { text, origin: Origin::Call(span), times: 1, is_macro: false, span }))
    }
}
