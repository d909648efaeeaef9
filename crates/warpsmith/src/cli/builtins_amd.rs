//! `warpsmith builtins` for AMD's GPUs.

use warpsmith::{Result, amd};
use warpsmith_amd_intrinsics::{PREFIX, Row};
use warpsmith_amdgcn::Processor;
use warpsmith_amdgpu::target;

use super::error::refusal;
use super::files;
use super::listing::{in_columns, matches};

/// The text names one processor of each kind, and JSON names all.
const SHOWN: [&str; 9] = ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

struct Entry {
    intrinsic: String,
    signature: &'static str,
    /// The one that it needs, if it needs any.
    instruction: Option<String>,
    processors: Vec<String>,
}

pub fn list(pattern: &str, wanted: Option<amd::Target>, as_json: bool) -> Result<()> {
    let all = target::Processor::all().map(|processor| Processor::new(processor.into(), false, 6));
    let processors: Vec<_> = all.filter(Processor::is_supported).collect();
    let wanted = wanted.map(|target| target.to_string());
    let wanted = wanted.as_deref().and_then(|id| id.split(':').next());
    // The first that has a row gives the spelling of its instruction.
    let first = processors.iter().find(|processor| Some(&*processor.target.to_string()) == wanted).copied();
    // The counters are LLVM's own, and have no prefix.
    let rows = warpsmith_amd_intrinsics::all().into_iter().filter(|row| !row.name.ends_with("counter"));
    let mut entries: Vec<_> = rows.map(|row| Entry::new(row, first, &processors)).collect();
    entries
        .retain(|entry| matches(pattern, &entry.intrinsic) || entry.instruction.iter().any(|it| matches(pattern, it)));
    let is_elsewhere = !entries.is_empty();
    entries.retain(|entry| wanted.is_none_or(|name| entry.processors.iter().any(|own| own == name)));
    let text = match (&entries[..], wanted) {
        _ if as_json => format!("{:#}\n", entries.iter().map(Entry::json).collect::<serde_json::Value>()),
        ([], Some(name)) if is_elsewhere => {
            let error = refusal(format!("nothing that matches `{pattern}` is on {name}"));
            return Err(
                error.with_help(format!("`warpsmith builtins 'amdgcn*{pattern}'` shows the processors that have it"))
            );
        }
        ([], _) => return Err(refusal(format!("no intrinsic or instruction for AMD's GPUs matches `{pattern}`"))),
        _ => {
            let heading = ["INTRINSIC", "INSTRUCTION", "RESULT AND PARAMETERS", "ONLY ON"].map(str::to_owned);
            in_columns(&[heading].into_iter().chain(entries.iter().map(Entry::cells)).collect::<Vec<_>>())
        }
    };
    files::write(None, text.as_bytes())
}

impl Entry {
    fn new(row: &Row, first: Option<Processor>, processors: &[Processor]) -> Entry {
        let spellings = row.spellings("f32");
        let has = |processor: &&Processor| {
            row.allows(&processor.target) && spellings.as_ref().is_none_or(|names| processor.has(names))
        };
        let spelling =
            |processor: &Processor| spellings.as_ref()?.split('|').find(|name| processor.has(name)).map(str::to_owned);
        Entry {
            intrinsic: format!("{PREFIX}{}", row.name),
            signature: row.signature,
            instruction: first.iter().chain(processors).find_map(spelling),
            processors: processors.iter().filter(has).map(|processor| processor.target.to_string()).collect(),
        }
    }

    fn json(&self) -> serde_json::Value {
        let Entry { intrinsic, signature, instruction, processors } = self;
        serde_json::json!({ "intrinsic": intrinsic, "instruction": instruction, "signature": signature, "processors": processors })
    }

    fn cells(&self) -> [String; 4] {
        let shown: Vec<_> = SHOWN.into_iter().filter(|name| self.processors.iter().any(|own| own == name)).collect();
        let only_on = if shown.len() == SHOWN.len() { String::new() } else { shown.join(" ") };
        [self.intrinsic.clone(), self.instruction.clone().unwrap_or("-".into()), self.signature.to_owned(), only_on]
    }
}
