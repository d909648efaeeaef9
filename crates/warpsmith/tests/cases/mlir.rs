//! MLIR, on the files in `mlir/`.
//!
//! A file has the arguments of `run` after `// run:`, and each line that it must print after `// prints:`, or a part of
//! its diagnostic after `// fails:`. It has to do the same after passes that keep its meaning.

use std::process::Command;

use libtest_mimic::Trial;

use crate::harness::{File, Outcome, files, needing, trial, warpsmith, warpsmith_on};

const TO_BINARY: &str = "--gpu-kernel-outlining --nvvm-attach-target=chip=sm_80 --gpu-module-to-binary";

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for file in files("mlir") {
        let form = |suffix: &str, make: fn(&File) -> String| {
            let file = file.clone();
            trial(format!("{}{suffix}", file.name), move || runs_as_stated(&make(&file), &file))
        };
        trials.push(form("", |file| file.text.clone()));
        trials.push(form("::generic", |file| opt(file, "--mlir-print-op-generic")));
        match file.name.as_str() {
            "mlir/program.mlir" => trials.extend([
                form("::ptx_binary", |file| opt(file, &format!("{TO_BINARY}=format=isa"))),
                form("::bitcode_binary", |file| opt(file, &format!("{TO_BINARY}=format=llvm"))),
                needing("LLVM 22", form("::lowered", lowered_by_mlir_opt)),
            ]),
            "mlir/amd.mlir" => trials.extend(["isa", "llvm", "bin"].map(|format| {
                let file = file.clone();
                let passes = format!("--gpu-module-to-binary=format={format}");
                trial(format!("{}::{format}", file.name), move || runs_as_stated(&opt(&file, &passes), &file))
            })),
            "mlir/inline_ptx.mlir" => trials.push(needing("ptxas", form("::fatbin", as_fatbin))),
            _ => {}
        }
    }
    trials
}

fn opt(file: &File, passes: &str) -> String {
    let Outcome { status, out, error } = warpsmith(".", "opt", &file.path, passes);
    assert_eq!(status, 0, "{error}");
    out
}

/// A fatbin holds a cubin and the PTX.
fn as_fatbin(file: &File) -> String {
    let binary = opt(file, TO_BINARY);
    assert!([r"P\EDU\BA", r"\7FELF", ".entry accumulate"].iter().all(|part| binary.contains(part)));
    binary
}

fn lowered_by_mlir_opt(file: &File) -> String {
    let pipeline = "--gpu-lower-to-nvvm-pipeline=cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx80";
    String::from_utf8(Command::new("mlir-opt-22").arg(&file.path).arg(pipeline).output().unwrap().stdout).unwrap()
}

fn directives<'a>(file: &'a File, name: &str) -> Vec<&'a str> {
    file.text.lines().filter_map(|line| line.trim().strip_prefix("// ")?.strip_prefix(name)).map(str::trim).collect()
}

/// Runs `input`, which is some form of `file`.
fn runs_as_stated(input: &str, file: &File) {
    let Outcome { status, out, error } = warpsmith_on("input.mlir", input, "run", &directives(file, "run:").join(" "));
    let lines = out.lines().filter(|line| !line.contains("base@")).map(str::trim);
    assert_eq!(lines.collect::<Vec<_>>(), directives(file, "prints:"), "{error}");
    let faults = directives(file, "fails:");
    assert_eq!(status, i32::from(!faults.is_empty()), "{error}");
    assert!(faults.iter().all(|fault| error.contains(fault)), "{error}");
}
