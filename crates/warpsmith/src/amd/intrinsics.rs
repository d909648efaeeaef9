//! The `llvm.amdgcn.*` intrinsics that the compiler takes.

use warpsmith_amd_intrinsics::{PREFIX, Row};
use warpsmith_amdgcn::Processor;
use warpsmith_amdgpu::target;

use super::target::Target;

/// One intrinsic, with all its overloads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Intrinsic {
    /// Without the suffixes of its types.
    pub name: String,
    /// Its result and parameters, where `F` is any float, `T` any type and `#` a constant.
    pub signature: &'static str,
    /// The one that it needs, if it needs any.
    pub instruction: Option<String>,
    /// The names of those that have it.
    pub processors: Vec<String>,
}

/// All of them. An instruction is spelt as on `spelling`, if that has it.
///
/// ```
/// let all = warpsmith::amd::intrinsics(None);
/// assert!(all.iter().any(|it| it.name == "llvm.amdgcn.rcp" && it.processors.contains(&"gfx942".into())));
/// ```
pub fn intrinsics(spelling: Option<Target>) -> Vec<Intrinsic> {
    let all = target::Processor::all().map(|processor| Processor::new(processor.into(), false, 6));
    let processors: Vec<_> = all.filter(Processor::is_supported).collect();
    let first = spelling.map(|target| Processor::new(target.0, false, 6)).filter(Processor::is_supported);
    // The counters are LLVM's own, and have no prefix.
    let rows = warpsmith_amd_intrinsics::all().into_iter().filter(|row| !row.name.ends_with("counter"));
    rows.map(|row| Intrinsic::new(row, first, &processors)).collect()
}

impl Intrinsic {
    fn new(row: &Row, first: Option<Processor>, processors: &[Processor]) -> Intrinsic {
        let spellings = row.spellings("f32");
        let has = |processor: &&Processor| {
            row.allows(&processor.target) && spellings.as_ref().is_none_or(|names| processor.has(names))
        };
        let spelling =
            |processor: &Processor| spellings.as_ref()?.split('|').find(|name| processor.has(name)).map(str::to_owned);
        Intrinsic {
            name: format!("{PREFIX}{}", row.name),
            signature: row.signature,
            instruction: first.iter().chain(processors).find_map(spelling),
            processors: processors.iter().filter(has).map(|processor| processor.target.to_string()).collect(),
        }
    }
}
