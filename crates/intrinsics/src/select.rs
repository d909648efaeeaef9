//! From an intrinsic in the IR to its PTX, or to the reason why this target has none.

use warpsmith_base::Diagnostic;
use warpsmith_ir::Type;
use warpsmith_ptx::{Arch, Version};

use crate::signature::{Fit, mismatch};
use crate::table::{PREFIX, require};
use crate::{Operand, Row, Values};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// PTX in the style of inline assembly: `$0…` are the results and then the arguments. `${N:i}` may be printed as a
    /// literal, and `${N:a}` is the inside of an address. A vector of several registers is one operand, without braces.
    pub template: String,
    /// The lowest version that serves on this architecture.
    pub version: Version,
}

/// Chooses the PTX for a call. With no `version`, it holds for every version from the one that it names on.
pub fn select(
    name: &str,
    operands: &[Operand],
    result: &[Type],
    arch: Arch,
    version: Option<Version>,
) -> Result<Selection, Diagnostic> {
    let rows = require(name)?.rows();
    let fits = |row: &&Row| {
        row.takes_flags(operands)
            && row.is_instruction()
            && row.takes_types(operands, Fit::Exact)
            && row.gives(result, Fit::Exact)
    };
    for row in rows.iter().filter(fits) {
        let gate = row.gate();
        let serves = version.map_or(gate.dropped_in(arch).is_none(), |version| gate.admits(arch, version));
        if let Some(version) = gate.lowest_version(arch).filter(|_| serves) {
            row.check_constants(name, operands)?;
            return Ok(Selection { template: template(row, operands), version });
        }
    }
    Err(match &rows.iter().filter(fits).collect::<Vec<_>>()[..] {
        [] => mismatch(name, rows, operands, result, Fit::Exact),
        fitting => refusal(name, fitting, arch, version),
    })
}

/// The back end prints constants as signed, but ptxas holds an immediate such as a 16-bit mask to its unsigned range.
fn template(row: &Row, operands: &[Operand]) -> String {
    let mut template = row.template();
    for (number, (param, operand)) in (row.results().len()..).zip(row.params().iter().zip(operands)) {
        if let (Values::Always(_), Some(value), Type::I16) = (param.values, operand.constant, operand.ty) {
            template = template.replace(&format!("${{{number}:i}}"), &value.to_string());
        }
    }
    template
}

/// The lowest version in which one of `rows` serves on `arch`.
pub(crate) fn lowest_version(rows: &[&Row], arch: Arch) -> Option<Version> {
    rows.iter().filter_map(|row| row.gate().lowest_version(arch)).min()
}

/// Whether these architectures, in rising order, are all that there are from the first on.
pub(crate) fn is_open_ended(archs: &[Arch]) -> bool {
    Arch::all().skip_while(|arch| Some(arch) != archs.first()).eq(archs.iter().copied())
}

#[cold]
fn refusal(name: &str, rows: &[&Row], arch: Arch, version: Option<Version>) -> Diagnostic {
    let lowest = lowest_version(rows, arch);
    if let (Some(lowest), Some(version)) = (lowest, version)
        && version < lowest
    {
        return Diagnostic::new(format!(
            "`{name}` needs PTX {lowest} or later on {arch}, but PTX {version} was asked for"
        ))
        .with_help(format!("pass `--ptx {lowest}`, or leave out `--ptx` to get the lowest version that serves"));
    }
    let archs: Vec<Arch> = Arch::all().filter(|&arch| lowest_version(rows, arch).is_some()).collect();
    let was_there = archs.first().is_some_and(|first| first.sm() <= arch.sm());
    match (rows[0].successor(), rows[0].gate().dropped_in(arch)) {
        (Some(successor), Some(end)) if was_there => {
            let dropped = Diagnostic::new(format!("PTX {end} took `{name}` away from {arch}"))
                .with_help(format!("use `{PREFIX}{successor}`"));
            lowest.into_iter().fold(dropped, |dropped, lowest| dropped.with_help(format!("or pass `--ptx {lowest}`")))
        }
        _ => wrong_arch(name, rows, arch, &archs),
    }
}

fn wrong_arch(name: &str, rows: &[&Row], arch: Arch, archs: &[Arch]) -> Diagnostic {
    let needed = match archs {
        [first, ..] if is_open_ended(archs) => format!("{first} or later"),
        [only] => only.to_string(),
        _ => format!("one of {}", archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(", ")),
    };
    let diagnostic = Diagnostic::new(format!("`{name}` needs {needed}, but the target is {arch}"));
    let next = archs.iter().find(|other| other.sm() >= arch.sm()).or(archs.first());
    match next.and_then(|&next| Some((next, lowest_version(rows, next)?))) {
        Some((next, version)) => diagnostic.with_help(format!("`--arch {next}` serves, with PTX {version} or later")),
        None => diagnostic,
    }
}
