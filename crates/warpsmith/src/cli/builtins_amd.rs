//! `warpsmith builtins` for AMD's GPUs.

use warpsmith::Result;
use warpsmith::amd::{self, Intrinsic};

use super::error::refusal;
use super::files;
use super::listing::{in_columns, matches};

/// The text names one processor of each kind, and JSON names all.
const SHOWN: [&str; 9] = ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

pub fn list(pattern: &str, wanted: Option<amd::Target>, as_json: bool) -> Result<()> {
    let mut entries = amd::intrinsics(wanted);
    let wanted = wanted.map(|target| target.to_string());
    let wanted = wanted.as_deref().and_then(|id| id.split(':').next());
    entries.retain(|entry| matches(pattern, &entry.name) || entry.instruction.iter().any(|it| matches(pattern, it)));
    let is_elsewhere = !entries.is_empty();
    entries.retain(|entry| wanted.is_none_or(|name| entry.processors.iter().any(|own| own == name)));
    let text = match (&entries[..], wanted) {
        _ if as_json => format!("{:#}\n", entries.iter().map(json).collect::<serde_json::Value>()),
        ([], Some(name)) if is_elsewhere => {
            let error = refusal(format!("nothing that matches `{pattern}` is on {name}"));
            return Err(
                error.with_help(format!("`warpsmith builtins 'amdgcn*{pattern}'` shows the processors that have it"))
            );
        }
        ([], _) => return Err(refusal(format!("no intrinsic or instruction for AMD's GPUs matches `{pattern}`"))),
        _ => {
            let heading = ["INTRINSIC", "INSTRUCTION", "RESULT AND PARAMETERS", "ONLY ON"].map(str::to_owned);
            in_columns(&[heading].into_iter().chain(entries.iter().map(cells)).collect::<Vec<_>>())
        }
    };
    files::write(None, text.as_bytes())
}

fn json(entry: &Intrinsic) -> serde_json::Value {
    let Intrinsic { name, signature, instruction, processors, .. } = entry;
    serde_json::json!({ "intrinsic": name, "instruction": instruction, "signature": signature, "processors": processors })
}

fn cells(entry: &Intrinsic) -> [String; 4] {
    let shown: Vec<_> = SHOWN.into_iter().filter(|name| entry.processors.iter().any(|own| own == name)).collect();
    let only_on = if shown.len() == SHOWN.len() { String::new() } else { shown.join(" ") };
    [entry.name.clone(), entry.instruction.clone().unwrap_or("-".into()), entry.signature.to_owned(), only_on]
}
