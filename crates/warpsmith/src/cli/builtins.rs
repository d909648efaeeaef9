//! `warpsmith builtins`: the table of intrinsics, to look things up in.

use warpsmith::{Error, Result};
use warpsmith_intrinsics::Entry;
use warpsmith_ptx::Arch;

use super::error::refusal;
use super::gpu::Gpu;
use super::listing::{in_columns, matches};
use super::{builtins_amd, files};

/// List clang's builtins and LLVM's NVVM intrinsics, with their PTX instructions and the targets that have them
///
/// With an AMD processor for --arch, or a pattern that names amdgcn, LLVM's intrinsics for AMD are listed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpsmith builtins ff2bf16x2             the conversions of two floats to a pair of bf16
  warpsmith builtins cvt.rn --arch sm_75   what gives a cvt.rn on Turing
  warpsmith builtins 'mma.*.tf32' --json
  warpsmith builtins mfma --arch gfx942    the matrix instructions of CDNA 3")]
pub struct Builtins {
    /// Part of a builtin, an intrinsic or an instruction. `*` stands for anything, `_` matches `.`, and case is ignored
    pattern: Option<String>,
    /// List only what this architecture has, such as sm_80, sm_90a or gfx942
    #[arg(long)]
    arch: Option<Gpu>,
    /// Print an array of objects with the keys builtin, intrinsic, ptx, min_sm, min_ptx and only_on; for AMD, with the
    /// keys intrinsic, instruction, signature and processors
    #[arg(long)]
    json: bool,
}

impl Builtins {
    pub fn run(self) -> Result<()> {
        let pattern = self.pattern.as_deref().unwrap_or("");
        let arch = match self.arch {
            Some(Gpu::Amd(target)) => return builtins_amd::list(pattern, Some(target), self.json),
            None if pattern.contains("amdgcn") => return builtins_amd::list(pattern, None, self.json),
            Some(Gpu::Nvidia(arch)) => {
                Some(arch.to_string().parse::<Arch>().map_err(|error| refusal(error.to_string()))?)
            }
            None => None,
        };
        let mut entries = warpsmith_intrinsics::entries();
        entries.retain(|entry| {
            [entry.builtin.unwrap_or(""), &entry.intrinsic, &entry.ptx].iter().any(|text| matches(pattern, text))
        });
        let elsewhere = entries.len();
        entries.retain(|entry| arch.is_none_or(|arch| entry.targets.iter().any(|target| target.0 == arch)));
        let text = match &entries[..] {
            _ if self.json => json(&entries),
            [] => return Err(nothing_matches(pattern, arch.filter(|_| elsewhere > 0))),
            _ => columns(&entries),
        };
        files::write(None, text.as_bytes())
    }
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
    in_columns(&lines)
}
