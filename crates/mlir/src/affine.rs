//! Affine maps. An attribute keeps one as its text, which is parsed for the ops that look into it.

use crate::Attr;
use crate::attribute::{Separated, in_word};

pub(crate) struct Map {
    pub dimensions: usize,
    /// The dimensions, and then the symbols.
    pub inputs: usize,
    /// Each in postfix order.
    pub results: Vec<Vec<Step>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Input(usize),
    Number(i64),
    Negate,
    Apply(Operator),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    CeilDivide,
    Modulo,
}

const OPERATORS: [(&str, Operator); 6] = [
    ("+", Operator::Add),
    ("-", Operator::Subtract),
    ("*", Operator::Multiply),
    ("floordiv", Operator::FloorDivide),
    ("ceildiv", Operator::CeilDivide),
    ("mod", Operator::Modulo),
];

/// The map with so many dimensions and symbols, which its results call `d0` and `s0`.
pub(crate) fn map_attr(dimensions: usize, symbols: usize, results: &str) -> Attr {
    let names = |letter: char, count: usize| Separated((0..count).map(move |index| format!("{letter}{index}")));
    let symbols = if symbols == 0 { String::new() } else { format!("[{}]", names('s', symbols)) };
    Attr::opaque(&format!("affine_map<({}){symbols} -> ({results})>", names('d', dimensions)))
}

/// The map that picks the last `count` of so many dimensions.
pub(crate) fn innermost_map(rank: usize, count: usize) -> Attr {
    map_attr(rank, 0, &Separated((rank.saturating_sub(count)..rank).map(|axis| format!("d{axis}"))).to_string())
}

/// Words, and single marks.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let length = rest.bytes().take_while(|&byte| in_word(byte)).count().max(rest.chars().next()?.len_utf8());
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

impl Map {
    /// `None` unless the attribute is a valid map.
    pub fn of(attr: &Attr) -> Option<Map> {
        let Attr::Opaque(text) = attr else { return None };
        let (inputs, results) = text.strip_prefix("affine_map<")?.strip_suffix('>')?.split_once("->")?;
        let names = |text| tokens(text).filter(|token| token.bytes().all(in_word));
        let dimensions = names(inputs.split_once(')')?.0).count();
        let names: Vec<&str> = names(inputs).collect();
        let results = results.trim().strip_prefix('(')?.strip_suffix(')')?.trim();
        let results = results.split_terminator(',').map(|text| postfix(text, &names)).collect::<Option<_>>()?;
        Some(Map { dimensions, inputs: names.len(), results })
    }

    /// The dimension that each result is, with `None` for a 0. Nothing if any result is more than that.
    pub fn projection(&self) -> Option<Vec<Option<usize>>> {
        let axis = |steps: &Vec<Step>| match steps[..] {
            [Step::Input(axis)] if axis < self.dimensions => Some(Some(axis)),
            [Step::Number(0)] => Some(None),
            _ => None,
        };
        self.results.iter().map(axis).collect()
    }

    /// The results, with what `input` gives for each dimension and symbol.
    pub fn spelt(&self, input: impl Fn(usize) -> String) -> Option<String> {
        let spell = |steps: &Vec<Step>| {
            let mut stack = Vec::new();
            for &step in steps {
                let text = match step {
                    Step::Input(index) => input(index),
                    Step::Number(number) => number.to_string(),
                    Step::Negate => format!("(-{})", stack.pop()?),
                    Step::Apply(operator) => {
                        let word = OPERATORS.iter().find(|entry| entry.1 == operator)?.0;
                        let right = stack.pop()?;
                        format!("({} {word} {right})", stack.pop()?)
                    }
                };
                stack.push(text);
            }
            let text = stack.pop()?;
            Some(if steps.len() > 1 { text[1..text.len() - 1].to_owned() } else { text })
        };
        Some(self.results.iter().map(spell).collect::<Option<Vec<_>>>()?.join(", "))
    }
}

/// The shunting-yard algorithm. On its stack, `None` is an open parenthesis.
fn postfix(text: &str, names: &[&str]) -> Option<Vec<Step>> {
    const MOST_STEPS: usize = 1000;
    let strength = |step: Step| match step {
        Step::Apply(Operator::Add | Operator::Subtract) => 0,
        Step::Apply(_) => 1,
        _ => 2,
    };
    let mut steps = Vec::new();
    let mut waiting: Vec<Option<Step>> = vec![None];
    let mut wants_operand = true;
    for token in tokens(text).chain([")"]) {
        match (wants_operand, token) {
            (true, "(") => waiting.push(None),
            (true, "-") => waiting.push(Some(Step::Negate)),
            (true, _) => {
                let input = names.iter().position(|&name| name == token).map(Step::Input);
                steps.push(input.or_else(|| token.parse().ok().map(Step::Number))?);
                wants_operand = false;
            }
            (false, ")") => {
                while let Some(step) = waiting.pop()? {
                    steps.push(step);
                }
            }
            (false, _) => {
                let step = Step::Apply(OPERATORS.iter().find(|entry| entry.0 == token)?.1);
                let binds_first = |top: &mut Option<Step>| top.is_some_and(|top| strength(top) >= strength(step));
                steps.extend(std::iter::from_fn(|| waiting.pop_if(binds_first)).flatten());
                waiting.push(Some(step));
                wants_operand = true;
            }
        }
    }
    (waiting.is_empty() && !wants_operand && steps.len() <= MOST_STEPS).then_some(steps)
}
