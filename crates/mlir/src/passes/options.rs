//! The options of a pass: `key=value flag key="a b" key={a b}`.

use warpsmith_base::{Diagnostic, Result, nearest};

pub(super) struct Options<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Options<'a> {
    pub fn parse(pass: &str, text: &'a str, known: &[&str]) -> Result<Options<'a>> {
        let mut pairs = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (key, after) = rest.split_at(rest.find(['=', ' ']).unwrap_or(rest.len()));
            if !known.contains(&key) {
                let help = match nearest(key, known) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("its options are {}", known.join(", ")),
                };
                return Err(Diagnostic::new(format!("--{pass} has no option `{key}`")).with_help(help));
            }
            let unclosed = || Diagnostic::new(format!("the value of `{key}` in --{pass} is never closed"));
            let (value, after) = match after.as_bytes() {
                [b'=', b'{', ..] => after[2..].split_once('}').ok_or_else(unclosed)?,
                [b'=', quote @ (b'"' | b'\''), ..] => after[2..].split_once(char::from(*quote)).ok_or_else(unclosed)?,
                [b'=', ..] => after[1..].split_once(' ').unwrap_or((&after[1..], "")),
                _ => ("", after),
            };
            pairs.push((key, value));
            rest = after.trim_start();
        }
        Ok(Options(pairs))
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|pair| pair.0 == key).map(|pair| pair.1)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        match self.get(key) {
            None | Some("false" | "0") => Ok(false),
            Some("" | "true" | "1") => Ok(true),
            Some(other) => Err(Diagnostic::new(format!("`{key}` is true or false, not `{other}`"))),
        }
    }

    /// All values of a key, split at `separator`.
    pub fn list(&self, key: &str, separator: char) -> Vec<String> {
        let items = self.0.iter().filter(|pair| pair.0 == key).flat_map(|pair| pair.1.split(separator));
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }
}
