//! An instruction as llvm-mc prints it, taken apart.

use std::fmt;

use warpsmith_amdgpu_spec::{Encoding, Modifier, ModifierField};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    pub mnemonic: String,
    pub operands: Vec<String>,
    pub modifiers: Vec<String>,
    /// The other half of a dual-issue pair, before or after this one.
    around: [String; 2],
}

/// A numbered register or a range of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub file: char,
    pub first: u32,
    pub count: u32,
}

impl Text {
    pub fn new(line: &str, encoding: Encoding) -> Text {
        let (own, around) = match (line.split_once(" :: "), encoding) {
            (Some((x, y)), Encoding::VopdX) => (x, [String::new(), format!(" :: {y}")]),
            (Some((x, y)), _) => (y, [format!("{x} :: "), String::new()]),
            (None, _) => (line, Default::default()),
        };
        let (mnemonic, rest) = own.split_once(' ').unwrap_or((own, ""));
        let words = if encoding == Encoding::Sopp { vec![rest.to_owned()] } else { words(rest) };
        let is_modifier = |word: &String| match word.as_str() {
            // Elsewhere it is a register.
            "a16" => mnemonic.starts_with("image_"),
            word => word.contains(':') && !word.contains(['[', '(']) || starts_modifier(word),
        };
        let (modifiers, operands) = words.into_iter().filter(|word| !word.is_empty()).partition(is_modifier);
        Text { mnemonic: mnemonic.to_owned(), operands, modifiers, around }
    }

    pub fn with_operand(&self, position: usize, operand: &str) -> String {
        let mut changed = self.clone();
        operand.clone_into(&mut changed.operands[position]);
        changed.to_string()
    }

    /// Where the modifier is among those printed.
    pub fn position_of(&self, field: &ModifierField) -> Option<usize> {
        let starts: &[&str] = match field.modifier {
            Modifier::Omod => &["mul:", "div:"],
            Modifier::DppControl => &["quad_perm:", "row_share:", "row_newbcast:"],
            Modifier::LoadHint => &["th:TH_LOAD"],
            Modifier::StoreHint => &["th:TH_STORE"],
            Modifier::AtomicHint => &["th:TH_ATOMIC"],
            _ => &[],
        };
        self.modifiers.iter().position(|word| {
            starts.iter().any(|start| word.starts_with(start))
                || name_of(word) == field.modifier.name() && word.contains("swizzle") == (field.name() == "swizzle")
        })
    }

    /// What follows the modifier's colon, if the modifier is there.
    pub fn value_of(&self, field: &ModifierField) -> Option<&str> {
        let word = &self.modifiers[self.position_of(field)?];
        Some(word.split_once(':').map_or("", |(_, value)| value))
    }
}

fn name_of(word: &str) -> &str {
    word.split_once(':').map_or(word, |(name, _)| name)
}

fn starts_modifier(word: &str) -> bool {
    Modifier::named(name_of(word)).is_some() || word.starts_with("quad_perm")
}

/// Splits at the spaces and commas outside brackets, and drops comments.
fn words(text: &str) -> Vec<String> {
    let uncommented: String =
        text.split("/*").map(|part| part.split_once("*/").map_or(part, |parts| parts.1)).collect();
    let mut depth = 0;
    let is_gap = |letter: char| {
        depth += i32::from("[(".contains(letter)) - i32::from("])".contains(letter));
        depth == 0 && ", ".contains(letter)
    };
    uncommented.split(is_gap).map(str::to_owned).collect()
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Text { mnemonic, operands, modifiers, around: [before, after] } = self;
        write!(f, "{before}{mnemonic} {} {}{after}", operands.join(", "), modifiers.join(" "))
    }
}

impl Register {
    pub fn parse(operand: &str) -> Option<Register> {
        let file = operand.chars().next().filter(|file| "vas".contains(*file))?;
        let range = operand[1..].trim_end_matches(['.', 'l', 'h']).trim_matches(['[', ']']);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        Some(Register { file, first, count: last - first + 1 })
    }

    pub fn code(self) -> u32 {
        if self.file == 's' { self.first } else { 256 + self.first }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Register { file, first, count: 1 } => write!(f, "{file}{first}"),
            Register { file, first, count } => write!(f, "{file}[{first}:{}]", first + count - 1),
        }
    }
}
