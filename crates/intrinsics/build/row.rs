//! One row of the table: `name | signature | template | attributes`.

use std::ops::Range;

const EFFECTS: [&str; 5] = ["reads", "writes", "volatile", "convergent", "final"];

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub old_name: String,
    pub builtin: String,
    pub successor: String,
    /// The type suffix of an overloaded intrinsic.
    pub overload: Option<String>,
    pub params: Vec<Group>,
    pub results: Vec<Group>,
    /// PTX, with numbered operands.
    pub template: String,
    /// What a call becomes on reading: a name, and then arguments, each `$N` or a number.
    pub upgrade: String,
    /// Why it cannot be compiled at all.
    pub refusal: String,
    pub effects: Vec<String>,
    /// Each must hold.
    pub needs: Vec<String>,
}

/// `[name:]type[!][*count][=values|~values]`: one operand, or several of a kind.
pub struct Group {
    name: String,
    pub ty: String,
    /// `!`: ptxas takes no literal here.
    is_register: bool,
    count: Option<usize>,
    /// `=` for an immediate or a result's range, `~` for what a constant may be; then the lowest, highest and step.
    pub values: Option<(char, [u32; 3])>,
}

impl Row {
    pub fn parse(fields: &[&str]) -> Result<Row, String> {
        let mut row = Row { name: fields[0].to_owned(), ..Row::default() };
        let attributes = match fields[1..] {
            [refusal, ref attributes @ ..] if refusal.starts_with('!') => {
                row.refusal = refusal[1..].to_owned();
                attributes
            }
            [signature, body, ref attributes @ ..] => {
                let (params, results) = signature.split_once("->").ok_or("a signature needs `->`")?;
                (row.params, row.results) = (groups(params)?, groups(results)?);
                match body.strip_prefix("=> ") {
                    Some(call) => row.upgrade = row.numbered_call(call)?,
                    None => row.template = row.numbered_template(body)?,
                }
                attributes
            }
            _ => return Err("a row needs a name, a signature and a template".into()),
        };
        attributes.iter().flat_map(|field| field.split_whitespace()).try_for_each(|word| row.set(word))?;
        Ok(row)
    }

    fn set(&mut self, attribute: &str) -> Result<(), String> {
        let builtin = |name: &str| format!("__nvvm_{}", name.replace('.', "_"));
        match attribute.split_once('=').unwrap_or((attribute, "")) {
            ("builtin", "") => self.builtin = builtin(&self.name),
            ("builtin", name) => self.builtin = builtin(name),
            ("old", name) => self.old_name = name.to_owned(),
            ("successor", name) => self.successor = name.to_owned(),
            ("overload", suffix) => self.overload = Some(suffix.to_owned()),
            ("generic", operation) => self.upgrade = self.numbered_call(&format!("@{operation} $*"))?,
            (effect, "") if EFFECTS.contains(&effect) => self.effects.push(effect.to_uppercase()),
            _ => self.needs.push(attribute.to_owned()),
        }
        Ok(())
    }

    /// Each group with its operand numbers, which start at the results.
    fn operands(&self) -> impl Iterator<Item = (&Group, Range<usize>)> {
        self.results.iter().chain(&self.params).scan(0, |next, group| {
            *next += group.count();
            Some((group, *next - group.count()..*next))
        })
    }

    fn named(&self, name: &str) -> Result<(&Group, Range<usize>), String> {
        self.operands().find(|(group, _)| group.name == name).ok_or_else(|| format!("there is no operand `{name}`"))
    }

    fn first_argument(&self) -> usize {
        self.results.iter().map(Group::count).sum()
    }

    fn numbered_call(&self, call: &str) -> Result<String, String> {
        let mut words = Vec::new();
        for word in call.split_whitespace() {
            let numbers = match word.strip_prefix('$') {
                Some("*") => self.first_argument()..self.operands().last().map_or(0, |(_, numbers)| numbers.end),
                Some(name) => self.named(name)?.1,
                None => {
                    words.push(word.to_owned());
                    continue;
                }
            };
            words.extend(numbers.map(|number| format!("${}", number - self.first_argument())));
        }
        Ok(words.join(" "))
    }

    fn numbered_template(&self, template: &str) -> Result<String, String> {
        let text = if template.contains(' ') { self.substitute(template)? } else { self.append_operands(template) };
        Ok(if text.ends_with("; }") { text } else { format!("{};", text.trim_end()) })
    }

    /// A bare opcode takes the results and then the arguments, with addresses in brackets and groups in braces.
    fn append_operands(&self, opcode: &str) -> String {
        let operands = self.operands().map(|(group, numbers)| match group {
            _ if group.is_pointer() => format!("[{}]", self.placeholders(group, numbers, "[")),
            _ if group.is_list() => format!("{{{}}}", self.placeholders(group, numbers, "{")),
            _ => self.placeholders(group, numbers, ""),
        });
        format!("{opcode} {}", operands.collect::<Vec<_>>().join(", "))
    }

    fn substitute(&self, template: &str) -> Result<String, String> {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if !piece.starts_with(char::is_alphabetic) {
                text += &format!("${piece}");
                continue;
            }
            let length = piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len());
            let (group, numbers) = self.named(&piece[..length])?;
            let is_nested = text.matches(['[', '{']).count() > text.matches([']', '}']).count();
            let is_address = text.ends_with('[') && piece[length..].starts_with(']');
            let place = match (is_address, is_nested) {
                (true, _) => "[",
                (_, true) => "{",
                _ => "",
            };
            text += &self.placeholders(group, numbers, place);
            text += &piece[length..];
        }
        Ok(text)
    }

    /// `place` is `[` for the whole of an address, `{` inside any other bracket, and empty outside.
    fn placeholders(&self, group: &Group, numbers: Range<usize>, place: &str) -> String {
        let is_argument = numbers.start >= self.first_argument();
        let spell = |number: usize| match (place, group.ty.as_str()) {
            ("[", _) if group.is_pointer() => format!("${{{number}:a}}"),
            ("", "i16" | "i32" | "i64") if is_argument && !group.is_register => format!("${{{number}:i}}"),
            _ => format!("${number}"),
        };
        numbers.map(spell).collect::<Vec<_>>().join(", ")
    }
}

fn groups(text: &str) -> Result<Vec<Group>, String> {
    text.split_whitespace().map(|word| Group::parse(word).ok_or_else(|| format!("`{word}` is no operand"))).collect()
}

impl Group {
    fn parse(word: &str) -> Option<Group> {
        let (name, rest) = word.split_once(':').unwrap_or(("", word));
        let (rest, values) = match rest.split_once(['=', '~']) {
            Some((before, set)) => (before, Some((rest[before.len()..].chars().next()?, parse_set(set)?))),
            None => (rest, None),
        };
        let (ty, count) = match rest.split_once('*') {
            Some((ty, count)) => (ty, Some(count.parse().ok()?)),
            None => (rest, None),
        };
        let (ty, is_register) = (ty.trim_end_matches('!').to_owned(), ty.ends_with('!'));
        Some(Group { name: name.to_owned(), ty, is_register, count, values })
    }

    pub fn count(&self) -> usize {
        self.count.unwrap_or(1)
    }

    fn is_pointer(&self) -> bool {
        self.ty.starts_with('p')
    }

    /// Whether it takes a list of registers. The vectors of 32 bits fit in one.
    fn is_list(&self) -> bool {
        self.count.is_some() || self.ty.starts_with('v') && !["v2f16", "v2bf16", "v2i16", "v4i8"].contains(&&*self.ty)
    }
}

/// `5`, `0..15` or `24..256/8`, with both ends included.
fn parse_set(text: &str) -> Option<[u32; 3]> {
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let (low, high) = range.split_once("..").unwrap_or((range, range));
    Some([low.parse().ok()?, high.parse().ok()?, step.parse().ok()?])
}
