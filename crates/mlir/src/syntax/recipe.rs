//! The choices in a row's recipe, which an op's attributes and types decide.
//!
//! A key is an attribute, `%group` for the type of a group's first value, or `#group` for the number of its values. What
//! is absent, false or `none` has the value `-`.
//!
//! - `{key}` is the value.
//! - `{key?present}` and `{key?present|absent}` choose by whether there is one.
//! - `{key|a,b=text|*=other}` chooses by the value, and refuses any that it does not list.

use warpsmith_base::Result;

use crate::{Attr, Op, Type, Values};

const ABSENT: &str = "-";

/// The text with its choices made.
pub(crate) fn resolve(text: &str, op: &Op, values: &Values) -> Result<String> {
    let mut out = String::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once('{') {
        let (choice, after) = split_outside_braces(inside, '}');
        out += before;
        out += &choose(choice, op, values)?;
        rest = after.unwrap_or_default();
    }
    Ok(out + rest)
}

fn choose(choice: &str, op: &Op, values: &Values) -> Result<String> {
    let (key, arms) = choice.split_at(choice.find(['?', '|']).unwrap_or(choice.len()));
    let value = value_of(key, op, values);
    let refusal = || match (key.strip_prefix('%'), &*value) {
        (None, ABSENT) => op.fault(format!("needs a valid `{key}` attribute")),
        (None, _) => op.fault(format!("cannot have `{value}` for its `{key}` here")),
        (Some(group), _) => op.fault(format!("cannot take an operand of this type for its `{group}` here")),
    };
    let chosen = match arms.split_at_checked(1) {
        None if value == ABSENT => return Err(refusal()),
        None => return Ok(value),
        Some(("?", arms)) => {
            let (present, absent) = split_outside_braces(arms, '|');
            if value == ABSENT { absent.unwrap_or_default() } else { present }
        }
        Some((_, arms)) => {
            let splits = std::iter::successors(Some(split_outside_braces(arms, '|')), |(_, rest)| {
                rest.map(|rest| split_outside_braces(rest, '|'))
            });
            let mut arms = splits.filter_map(|(arm, _)| arm.split_once('='));
            arms.find(|(cases, _)| cases.split(',').any(|case| case == "*" || case == value)).ok_or_else(refusal)?.1
        }
    };
    resolve(chosen, op, values)
}

fn split_outside_braces(text: &str, separator: char) -> (&str, Option<&str>) {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            _ if c == separator && depth == 0 => return (&text[..at], Some(&text[at + 1..])),
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
    }
    (text, None)
}

fn value_of(key: &str, op: &Op, values: &Values) -> String {
    let group = |name: &str| {
        let found = op.groups().and_then(|mut groups| groups.find(|(group, _)| group.name == name));
        found.map_or(&[][..], |(_, values)| values)
    };
    let value = match key.split_at(1) {
        ("%", name) => group(name).first().map(|&value| type_word(&values[value])),
        ("#", name) => Some(group(name).len().to_string()),
        _ => op.attr(key).and_then(attribute_word),
    };
    // The value goes among the words of the recipe, where it must not pass for several.
    value.map_or(ABSENT.to_owned(), |word| word.replace(char::is_whitespace, "_"))
}

/// `p3` for a pointer and `v4` for a vector. A struct goes by its first field.
fn type_word(ty: &Type) -> String {
    match ty {
        Type::Pointer(space) => format!("p{space}"),
        Type::Vector(vector) => format!("v{}", vector.shape.first().unwrap_or(&1)),
        Type::Struct(structure) if let Some(first) = structure.fields.first() => type_word(first),
        _ => ty.to_string(),
    }
}

fn attribute_word(attr: &Attr) -> Option<String> {
    match attr {
        Attr::Int(0, Type::Int(1)) => None,
        Attr::Int(number, _) => Some(number.to_string()),
        // `m16n8k16` of `#nvvm.shape<m = 16, n = 8, k = 16>`.
        Attr::Opaque(text) if text.contains('=') => {
            Some(text.split_once('<')?.1.chars().filter(char::is_ascii_alphanumeric).collect())
        }
        Attr::Opaque(_) => attr.enumerator().filter(|&word| word != "none").map(str::to_owned),
        _ => Some(attr.to_string()),
    }
}
