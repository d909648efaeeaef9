//! What the opcodes in a piece of inline PTX say of it.

use warpsmith_ptx::{Arch, Version};

use crate::table::Rule;

/// The lowest PTX version that the opcodes in `text` need on `arch`, where `table/inline.txt` knows of one that is
/// later than the first for `arch`.
pub fn inline_ptx_version(text: &str, arch: Arch) -> Option<Version> {
    words(text).filter_map(|word| opcode_version(word, arch)).max().filter(|version| *version > arch.first_version())
}

/// A call may do anything, and `ret` ends a thread of a kernel.
pub(crate) fn may_end_thread(text: &str) -> bool {
    words(text).any(|word| {
        matches!(
            word.rsplit(':').next().and_then(|opcode| opcode.split('.').next()),
            Some("exit" | "trap" | "ret" | "call")
        )
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '.' | ':' | '%' | '$');
    code(text).flat_map(move |code| code.split(is_separator)).filter(|word| !word.is_empty())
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

#[cfg(test)]
mod tests {
    use super::may_end_thread;

    #[test]
    fn only_an_opcode_ends_a_thread() {
        for text in ["exit;", "@p trap;", "done:ret.uni;", "/* a */ call.uni f;", "// a\n@!p exit;"] {
            assert!(may_end_thread(text), "{text}");
        }
        for text in ["// exit", "/* trap; */ nanosleep.u32 1;", "mov.u32 %exit, $0;", "bra exit_loop; exit_loop:"] {
            assert!(!may_end_thread(text), "{text}");
        }
    }
}
