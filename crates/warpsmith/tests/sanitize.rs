//! Planted bugs in IR and in CUDA source, which the optimiser must not hide from the sanitizer.
//!
//! Each file in `sanitize/` holds its own expectations: `finds KERNEL: TEXT` in a comment gives a part of that kernel's
//! report, and `clean KERNEL` says that it has none. `run` and `check` have to agree on which is which.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assert_cmd::cargo::cargo_bin_cmd;

const LAUNCH: &str = "--sanitize --grid 2 --block 64 iota:i32:128 zeros:i32:512 zeros:i32:128";

/// The exit status and standard error.
fn launch(command: &[&str], file: &Path, kernel: &str) -> (Option<i32>, String) {
    let mut program = cargo_bin_cmd!("warpsmith");
    let output = program.args(command).arg(file).args(["--kernel", kernel]).args(LAUNCH.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn planted(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sanitize").join(name)
}

/// `file` is what runs: `source`, or what was made from it.
fn meets_its_expectations(source: &Path, file: &Path, commands: &[&[&str]]) {
    let text = fs::read_to_string(source).unwrap();
    let comments = || text.lines().filter_map(|line| line.strip_prefix("; ").or(line.strip_prefix("// ")));
    let faulty = comments().filter_map(|comment| comment.strip_prefix("finds ")?.split_once(": "));
    let clean = comments().filter_map(|comment| Some((comment.strip_prefix("clean ")?, "")));
    let kernels: Vec<_> = faulty.chain(clean).collect();
    assert!(!kernels.is_empty());
    let mut failures = String::new();
    for (kernel, part) in kernels {
        for command in commands {
            let (status, report) = launch(command, file, kernel);
            // The interpreter has its own words.
            let part = if command[0] == "check" && !part.is_empty() { "the kernel is at fault" } else { part };
            if status != Some(i32::from(!part.is_empty())) || !report.contains(part) {
                failures += &format!("{command:?} {kernel}: wanted `{part}`, but got {status:?} and\n{report}\n");
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn bugs_in_ir_are_found() {
    let source = planted("planted.ll");
    meets_its_expectations(&source, &source, &[&["run", "--verify-each"], &["run", "-O0"], &["check"]]);
}

#[test]
#[ignore = "needs clang and ptxas"]
fn bugs_in_cuda_source_are_found() {
    let (source, folder) = (planted("planted.cu"), tempfile::tempdir().unwrap());
    let ptx = folder.path().join("planted.ptx");
    let mut compile = cargo_bin_cmd!("warpsmith");
    compile.args(["compile", "--sanitize", "--verify-each", "-o"]).args([&ptx, &source]).assert().success();
    meets_its_expectations(&source, &ptx, &[&["run"]]);
    // The notes to the sanitizer are valid on a GPU too.
    let ptxas = Command::new("ptxas").arg("-arch=sm_75").arg(&ptx).current_dir(&folder).output().unwrap();
    assert!(ptxas.status.success(), "{}", String::from_utf8_lossy(&ptxas.stderr));
}
