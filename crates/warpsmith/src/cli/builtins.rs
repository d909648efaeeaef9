//! `warpsmith builtins`: the table of intrinsics, to look things up in.

use warpsmith::{Error, Result};
use warpsmith_intrinsics::Entry;
use warpsmith_ptx::Arch;

use super::error::refusal;
use super::files;

/// A column grows to fit its cells up to this width. The few longer names push their own lines out.
const WIDEST_COLUMN: usize = 64;

/// List clang's builtins and LLVM's NVVM intrinsics, with their PTX instructions and the targets that have them.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpsmith builtins ff2bf16x2             the conversions of two floats to a pair of bf16
  warpsmith builtins cvt.rn --arch sm_75   what gives a cvt.rn on Turing
  warpsmith builtins 'mma.*.tf32' --json")]
pub struct Builtins {
    /// Part of a builtin, an intrinsic or an instruction. `*` stands for anything, `_` matches `.`, and case is ignored
    pattern: Option<String>,
    /// List only what this architecture has, such as sm_80 or sm_90a
    #[arg(long)]
    arch: Option<Arch>,
    /// Print an array of objects with the keys builtin, intrinsic, ptx, min_sm, min_ptx and only_on
    #[arg(long)]
    json: bool,
}

impl Builtins {
    pub fn run(self) -> Result<()> {
        let pattern = self.pattern.as_deref().unwrap_or("");
        let mut entries = warpsmith_intrinsics::entries();
        entries.retain(|entry| {
            [entry.builtin.unwrap_or(""), &entry.intrinsic, &entry.ptx].iter().any(|text| matches(pattern, text))
        });
        let elsewhere = entries.len();
        entries.retain(|entry| self.arch.is_none_or(|arch| entry.targets.iter().any(|target| target.0 == arch)));
        let text = match &entries[..] {
            _ if self.json => json(&entries),
            [] => return Err(nothing_matches(pattern, self.arch.filter(|_| elsewhere > 0))),
            _ => columns(&entries),
        };
        files::write(None, text.as_bytes())
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let [pattern, text] = [pattern, text].map(|text| text.to_ascii_lowercase().replace('_', "."));
    pattern.split('*').try_fold(&*text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

/// `lacking` is the architecture that has none of what the pattern matches.
fn nothing_matches(pattern: &str, lacking: Option<Arch>) -> Error {
    if let Some(arch) = lacking {
        return refusal(format!("nothing that matches `{pattern}` is on {arch}"))
            .with_help("leave out `--arch` to see the targets that have it");
    }
    let spellings = ["", "llvm.nvvm.", "__nvvm_"].map(|prefix| format!("{prefix}{pattern}"));
    let error = refusal(format!("no builtin, intrinsic or instruction matches `{pattern}`"));
    if let Some(older) = spellings.iter().find_map(|name| warpsmith_intrinsics::find(name)) {
        return error.with_help(format!("`{}` is accepted, and is rewritten on reading", older.name()));
    }
    match spellings.iter().find_map(|name| warpsmith_intrinsics::nearest(name)) {
        Some(meant) => error.with_help(format!("did you mean `{meant}`?")),
        None => error,
    }
}

fn only_on(entry: &Entry) -> Vec<String> {
    entry.only_on().iter().map(Arch::to_string).collect()
}

fn json(entries: &[Entry]) -> String {
    let object = |entry: &Entry| {
        let (arch, version) = entry.lowest_target();
        serde_json::json!({
            "builtin": entry.builtin,
            "intrinsic": entry.intrinsic,
            "ptx": entry.ptx,
            "min_sm": arch.sm(),
            "min_ptx": version.to_string(),
            "only_on": only_on(entry),
        })
    };
    format!("{:#}\n", entries.iter().map(object).collect::<serde_json::Value>())
}

fn columns(entries: &[Entry]) -> String {
    let cells = |entry: &Entry| {
        let (arch, version) = entry.lowest_target();
        let builtin = entry.builtin.unwrap_or("-").to_owned();
        [
            builtin,
            entry.intrinsic.clone(),
            entry.ptx.clone(),
            arch.to_string(),
            version.to_string(),
            only_on(entry).join(" "),
        ]
    };
    let mut lines = vec![["BUILTIN", "INTRINSIC", "INSTRUCTION", "SM", "PTX", "ONLY ON"].map(str::to_owned)];
    lines.extend(entries.iter().map(cells));
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: [usize; 6] = std::array::from_fn(width);
    let padded = |line: &[String; 6]| {
        let cells = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    lines.iter().map(padded).collect()
}
