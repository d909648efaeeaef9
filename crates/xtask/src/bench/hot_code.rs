//! Lists the functions that compiling usually runs, which the program's build script puts side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};

use super::{Workshop, inputs, kernels, mlir};
use crate::measure::output;

const LIST: &str = "crates/warpsmith/hot-code.txt";
const HEADING: &str = "# Written by `cargo xtask hot-code`. A name that is missing or stale costs only a little time.";
const TRACE: &str = "--tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=trace";

pub fn write(workshop: &Workshop) -> Result<()> {
    output(workshop.folder, "valgrind", "--version")
        .context("`apt install valgrind` installs what traces the program")?;
    workshop.require("the list", &["clang-22", "opt-22", "cuda/include/cub"])?;
    fs::copy(workshop.program, workshop.folder.join("warpsmith"))?;
    let (mut text, mut bitcode, mut dialects) = (Vec::new(), Vec::new(), Vec::new());
    let compiling = |file: &str| functions(workshop, &format!("compile {file} --arch sm_80 -o out.ptx"));
    for (_, path) in inputs("kernels")? {
        kernels::write_raw_ir(workshop.folder, &path, "raw")?;
        output(workshop.folder, "opt-22", "-O3 -mcpu=sm_80 -S raw.ll -o optimised.ll")?;
        output(workshop.folder, "opt-22", "raw.ll -o raw.bc")?;
        text.extend([compiling("raw.ll")?, compiling("optimised.ll")?]);
        bitcode.push(compiling("raw.bc")?);
    }
    for (_, path) in inputs("mlir")? {
        fs::copy(path, workshop.folder.join("in.mlir"))?;
        dialects.push(functions(workshop, mlir::OURS)?);
    }

    // What the same runs need lies together: first what most runs of a kind need, and then what a tenth of them do.
    let (mut list, mut listed) = (format!("{HEADING}\n"), BTreeSet::new());
    for runs in [&text, &bitcode, &dialects] {
        let mut counts = BTreeMap::<_, usize>::new();
        runs.iter().flatten().for_each(|pattern| *counts.entry(pattern).or_default() += 1);
        for share in [2, 10] {
            let common = counts.iter().filter(|&(_, count)| count * share >= runs.len());
            list.extend(common.filter(|&(&pattern, _)| listed.insert(pattern)).map(|(it, _)| format!("{it}\n")));
        }
    }
    fs::write(crate::root().join(LIST), list)?;
    println!("{LIST}: {} functions", listed.len());
    Ok(())
}

/// A pattern for each of Rust's functions that the program runs.
fn functions(workshop: &Workshop, words: &str) -> Result<BTreeSet<String>> {
    output(workshop.folder, "valgrind", &format!("{TRACE} ./warpsmith {words}"))?;
    let trace = fs::read_to_string(workshop.folder.join("trace"))?;
    // A quote and a number follow the name in a recursive call.
    let names = trace.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
    Ok(names.filter_map(without_hashes).collect())
}

/// Hashes change with every version of the compiler and of a crate, so the pattern leaves them open.
fn without_hashes(name: &str) -> Option<String> {
    if name.starts_with("_ZN") {
        return name.rsplit_once("17h").map(|(path, _)| format!("{path}17h*"));
    }
    // In the newer scheme, each crate's name comes after `Cs`, a hash and `_`.
    let mut parts = name.strip_prefix("_R")?.split("Cs");
    let first = format!("_R{}", parts.next()?);
    parts.try_fold(first, |pattern, part| Some(format!("{pattern}Cs*_{}", part.split_once('_')?.1)))
}

#[test]
fn patterns_leave_hashes_open() {
    let pattern = |name| without_hashes(name).unwrap_or_default();
    assert_eq!(pattern("_ZN3opt17hoist_from_a_loop17h62d5cceee9e6cc92E"), "_ZN3opt17hoist_from_a_loop17h*");
    assert_eq!(pattern("_RNvNtCsgEmfK2I1SDS_4core3fmt5write"), "_RNvNtCs*_4core3fmt5write");
    assert_eq!(pattern("malloc"), "");
}
