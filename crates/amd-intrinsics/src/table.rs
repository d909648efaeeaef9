//! The rows of the table, by name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use warpsmith_ir::Effects;

pub const PREFIX: &str = "llvm.amdgcn.";

#[derive(Debug)]
pub struct Row {
    /// Without its prefix.
    pub name: String,
    /// The result, and then the parameters.
    pub signature: &'static str,
    pub recipe: &'static str,
    traits: &'static str,
}

static ROWS: LazyLock<FxHashMap<String, Row>> = LazyLock::new(|| {
    let mut rows = FxHashMap::with_capacity_and_hasher(512, Default::default());
    for line in include_str!("../table.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut fields = line.split(';').map(str::trim_ascii);
        let [names, signature, recipe, traits] = [(); 4].map(|()| fields.next().unwrap_or_default());
        expand(&mut String::new(), names, &mut |name| {
            _ = rows.insert(name.to_owned(), Row { name: name.to_owned(), signature, recipe, traits })
        });
    }
    rows
});

fn expand(start: &mut String, rest: &str, add: &mut impl FnMut(&str)) {
    let length = start.len();
    let (plain, rest) = rest.split_once('{').unwrap_or((rest, ""));
    start.push_str(plain);
    match rest.split_once('}') {
        Some((choices, rest)) => {
            for choice in choices.split(',') {
                start.truncate(length + plain.len());
                start.push_str(choice);
                expand(start, rest, add);
            }
        }
        None => add(start),
    }
    start.truncate(length);
}

/// Whether a part of a name is the suffix of a type.
fn names_type(part: &str) -> bool {
    let scalar =
        part.strip_prefix('v').map_or(part, |rest| rest.trim_start_matches(|letter: char| letter.is_ascii_digit()));
    ["bf", "i", "f", "p"].iter().any(|kind| scalar.strip_prefix(kind).is_some_and(|bits| bits.parse::<u32>().is_ok()))
}

/// By its full name, with or without suffixes of types.
pub fn find(name: &str) -> Option<&'static Row> {
    let mut stem = name.strip_prefix(PREFIX).or_else(|| name.strip_prefix("llvm."))?;
    loop {
        if let Some(row) = ROWS.get(stem) {
            return Some(row);
        }
        stem = stem.rsplit_once('.').filter(|(_, last)| names_type(last))?.0;
    }
}

/// In alphabetical order.
pub fn all() -> Vec<&'static Row> {
    let mut rows: Vec<&Row> = ROWS.values().collect();
    rows.sort_by_key(|row| &row.name);
    rows
}

impl Row {
    pub fn has(&self, wanted: &str) -> bool {
        self.traits.split(' ').any(|own| own == wanted)
    }

    pub fn effects(&self) -> Effects {
        let known = [
            ("reads", Effects::READS),
            ("writes", Effects::WRITES),
            ("effect", Effects::SIDE_EFFECT),
            ("wave", Effects::CONVERGENT),
        ];
        let effects: Effects = known.into_iter().filter(|(name, _)| self.has(name)).map(|(_, effect)| effect).collect();
        if self.handler() == Some("end") { effects | Effects::MAY_END_THREAD } else { effects }
    }

    /// Whether its traits allow a processor. That needs the instruction too.
    pub fn allows(&self, processor: &dyn std::fmt::Display) -> bool {
        let starts = self.traits.split(' ').find_map(|own| own.strip_prefix("on="));
        starts.is_none_or(|starts| starts.split(',').any(|start| processor.to_string().starts_with(start)))
    }

    pub fn range(&self) -> Option<(u64, u64)> {
        let (low, high) = self.traits.split(' ').find_map(|own| own.split_once(".."))?;
        low.parse().ok().zip(high.parse().ok())
    }

    /// The name of its code in the back end.
    pub fn handler(&self) -> Option<&'static str> {
        self.recipe.strip_prefix('@')?.split(' ').next()
    }

    /// The spellings of the instruction that a processor needs for it, if it needs any. `float` is what `F` stands for.
    pub fn spellings(&self, float: &str) -> Option<String> {
        let word = self.recipe.split(' ').find(|word| !word.starts_with(['@', '=']))?;
        Some(word.replace('F', float).replace('*', &self.name.replace('.', "_")))
    }
}
