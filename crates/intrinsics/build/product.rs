//! Products of modifiers: a line stands for one row for each choice of the `<axes>` that it mentions.

use std::collections::HashMap;

type Take<'a> = dyn FnMut(&[&str]) -> Result<(), String> + 'a;

/// A set of alternatives, each with a cell for every column. The first column has no name.
#[derive(Clone)]
struct Axis {
    columns: Vec<String>,
    choices: Vec<Vec<String>>,
}

/// The axes that have been chosen on the way to one row, each with the number of its choice.
type Chosen = Vec<(String, usize)>;

/// Calls `take` with the fields of each row. An error comes with its line number.
pub fn expand(text: &str, take: &mut Take) -> Result<(), (usize, String)> {
    let mut axes = HashMap::new();
    let mut common = String::new();
    for (number, line) in logical_lines(text) {
        let done = match line.split_once(' ').unwrap_or((&line, "")) {
            ("let", definition) => Axis::parse(definition).map(|(name, axis)| drop(axes.insert(name, axis))),
            ("with", attributes) => {
                attributes.clone_into(&mut common);
                Ok(())
            }
            _ => choose(&axes, format!("{line} | {common}"), &mut Chosen::new(), take),
        };
        done.map_err(|error| (number, error))?;
    }
    Ok(())
}

/// The lines that are no comments, each with its indented continuations.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match lines.last_mut() {
            _ if line.trim().is_empty() || line.starts_with('#') => {}
            Some((_, last)) if line.starts_with(' ') => *last += &format!(" {}", line.trim()),
            _ => lines.push((number, line.trim().to_owned())),
        }
    }
    lines
}

/// Replaces the mentions in `line` from left to right, branching at each axis that is not yet chosen.
fn choose(axes: &HashMap<String, Axis>, mut line: String, chosen: &mut Chosen, take: &mut Take) -> Result<(), String> {
    while let Some(start) = line.find('<') {
        let end = start + line[start..].find('>').ok_or("a `<` is not closed")?;
        let mention = &line[start + 1..end];
        let inline = Axis::inline(mention);
        let (name, column) = mention.split_once('.').filter(|_| inline.is_none()).unwrap_or((mention, ""));
        let axis = inline.as_ref().or(axes.get(name)).ok_or_else(|| format!("there is no axis `{name}`"))?;
        let Some(&(_, choice)) = chosen.iter().find(|(other, _)| other == name) else {
            for choice in 0..axis.choices.len() {
                chosen.push((name.to_owned(), choice));
                choose(axes, format!("{line} {}", axis.cell(choice, "needs").unwrap_or("")), chosen, take)?;
                chosen.pop();
            }
            return Ok(());
        };
        let cell = axis.cell(choice, column).ok_or_else(|| format!("`{name}` has no column `{column}`"))?;
        line.replace_range(start..=end, cell);
    }
    take(&line.split(" | ").map(str::trim).collect::<Vec<_>>())
}

impl Axis {
    /// `name column… = cell cell… | cell cell…`
    fn parse(definition: &str) -> Result<(String, Axis), String> {
        let (head, body) = definition.split_once(" = ").ok_or("an axis needs ` = `")?;
        let mut columns: Vec<String> = head.split_whitespace().map(str::to_owned).collect();
        let name = std::mem::take(columns.first_mut().ok_or("an axis needs a name")?);
        let choices: Vec<Vec<String>> = body.trim_start_matches("| ").split(" | ").map(cells).collect();
        match choices.iter().find(|choice| choice.len() > columns.len()) {
            Some(choice) => Err(format!("{choice:?} has more cells than `{name}` has columns")),
            None => Ok((name, Axis { columns, choices })),
        }
    }

    /// `<a|b>` is one of its words, and `<.word>` is there or not.
    fn inline(mention: &str) -> Option<Axis> {
        let words: Vec<&str> = match mention {
            _ if mention.contains('|') => mention.split('|').collect(),
            _ if mention.starts_with('.') => vec!["", mention],
            _ => return None,
        };
        Some(Axis { columns: vec![String::new()], choices: words.iter().map(|&word| vec![word.into()]).collect() })
    }

    fn cell(&self, choice: usize, column: &str) -> Option<&str> {
        let position = self.columns.iter().position(|name| name == column)?;
        Some(self.choices[choice].get(position).map_or("", String::as_str))
    }
}

/// Words, or quoted text. `-` is an empty cell.
fn cells(choice: &str) -> Vec<String> {
    let pieces = choice.split('"').enumerate();
    let cells = pieces.flat_map(|(n, piece)| if n % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() });
    cells.map(|cell| if cell == "-" { String::new() } else { cell.to_owned() }).collect()
}
