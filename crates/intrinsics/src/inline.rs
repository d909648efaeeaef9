//! What version a piece of inline PTX needs.

use warpsmith_ptx::{Arch, Version};

use crate::table::Rule;

/// The lowest PTX version that the opcodes in `text` need on `arch`, where `table/inline.txt` knows of one that is
/// later than the first for `arch`.
pub fn inline_ptx_version(text: &str, arch: Arch) -> Option<Version> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '.' | ':' | '%' | '$');
    let words = code(text).flat_map(|code| code.split(is_separator)).filter(|word| !word.is_empty());
    words.filter_map(|word| opcode_version(word, arch)).max().filter(|version| *version > arch.first_version())
}

/// The text between comments.
fn code(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts_comment = |&at: &usize| text[at + 1..].starts_with(['/', '*']);
        let start = text.match_indices('/').map(|(at, _)| at).find(starts_comment).unwrap_or(text.len());
        let (code, comment) = text.split_at(start);
        let end = if comment.starts_with("//") { "\n" } else { "*/" };
        text = comment.get(2..).and_then(|inside| inside.split_once(end)).map_or("", |(_, after)| after);
        (!code.is_empty() || !comment.is_empty()).then_some(code)
    })
}

fn opcode_version(word: &str, arch: Arch) -> Option<Version> {
    // A word with no modifier is a register or a label, whatever its name.
    let (mnemonic, modifiers) = word.split_once('.').or(word.starts_with('%').then_some((word, "")))?;
    // A label may touch its statement, and clang's doubled `%%` may still be there.
    let mnemonic = mnemonic.rsplit(':').next()?;
    let mnemonic = mnemonic.strip_prefix('%').filter(|rest| rest.starts_with('%')).unwrap_or(mnemonic);
    let applies = |rule: &&Rule| rule.modifiers().all(|wanted| has(modifiers, wanted));
    Rule::of(mnemonic).iter().filter(applies).filter_map(|rule| rule.gate().lowest_version(arch)).max()
}

/// Whether `wanted` is one of the modifiers, or several of them in a row.
fn has(modifiers: &str, wanted: &str) -> bool {
    let tails = std::iter::successors(Some(modifiers), |tail| Some(tail.split_once('.')?.1));
    tails.filter_map(|tail| tail.strip_prefix(wanted)).any(|rest| rest.is_empty() || rest.starts_with('.'))
}
