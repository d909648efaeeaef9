//! The PTX of the notes to the sanitizer.

use warpsmith_ir::{Asm, Context};
use warpsmith_opt::Notes;
use warpsmith_ptx::notes::{EXPIRED, PADDING, SCOPE_END, SCOPE_START, UNSET, UNSET_INTEGER};

pub fn declare_notes(context: &mut Context) -> Notes {
    let mut add = |template: String, constraints: &str| {
        context.asms.push(Asm { template: template.into(), constraints: constraints.into() })
    };
    let [unset, unset_integer, padding, expired] = [UNSET, UNSET_INTEGER, PADDING, EXPIRED]
        .map(|note| add(format!("{{ .reg .b32 {note}; mov.b32 $0, {note}; }}"), "=r,n"));
    let [scope_start, scope_end] =
        [SCOPE_START, SCOPE_END].map(|note| add(format!("{{ .reg .b64 {note}; mov.b64 {note}, $0; }}"), "l,n"));
    let quotient = add("div.u32 $0, 1, $1;".into(), "=r,r");
    Notes { unset, unset_integer, padding, expired, scope_start, scope_end, quotient }
}
