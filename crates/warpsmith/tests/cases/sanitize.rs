//! The planted bugs in `sanitize/`, in IR and in CUDA source, which the optimiser must not hide from the sanitizer.
//!
//! `finds KERNEL: TEXT` in a comment gives a part of that kernel's report, and `clean KERNEL` says that it has none.
//! `run` and `check` have to agree on which is which.

use std::fs;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use libtest_mimic::Trial;

use crate::harness::{File, Outcome, assert_accepts, files, needing, trial, warpsmith_on};

const LAUNCH: &str = "--sanitize --grid 2 --block 64 iota:i32:128 zeros:i32:512 zeros:i32:128";

pub fn trials() -> Vec<Trial> {
    let of_file = |file: File| if file.name.ends_with(".cu") { of_cuda_source(file) } else { of_ir(file) };
    files("sanitize").into_iter().flat_map(of_file).collect()
}

/// Each kernel, with a part of its report if it has one.
fn kernels(file: &File) -> Vec<(String, Option<String>)> {
    let comments = || file.text.lines().filter_map(|line| line.strip_prefix("; ").or(line.strip_prefix("// ")));
    let faulty = comments().filter_map(|comment| comment.strip_prefix("finds ")?.split_once(": "));
    let faulty = faulty.map(|(kernel, part)| (kernel.to_owned(), Some(part.to_owned())));
    let clean = comments().filter_map(|comment| Some((comment.strip_prefix("clean ")?.to_owned(), None)));
    let kernels: Vec<_> = faulty.chain(clean).collect();
    assert!(!kernels.is_empty(), "{} expects nothing", file.name);
    kernels
}

fn of_ir(file: File) -> Vec<Trial> {
    let of_kernel = |(kernel, part): (String, Option<String>)| {
        let text = file.text.clone();
        trial(format!("{}::{kernel}", file.name), move || {
            let launch = |command, words| {
                warpsmith_on("planted.ll", &text, command, &format!("{words} --kernel {kernel} {LAUNCH}"))
            };
            assert_reports(launch("run", "--verify-each"), part.as_deref());
            assert_reports(launch("run", "-O0"), part.as_deref());
            // The interpreter has its own words.
            assert_reports(launch("check", ""), part.and(Some("the kernel is at fault")));
        })
    };
    kernels(&file).into_iter().map(of_kernel).collect()
}

fn of_cuda_source(file: File) -> Vec<Trial> {
    let kernels = kernels(&file);
    // Parsing takes seconds, so all the kernels share one compilation.
    let ptx = Arc::new(LazyLock::new(move || {
        let Outcome { status, out, error } =
            warpsmith_on("planted.cu", &file.text, "compile", "--sanitize --verify-each");
        assert_eq!(status, 0, "{error}");
        out
    }));
    let of_kernel = |(kernel, part): (String, Option<String>)| {
        let ptx = ptx.clone();
        trial(format!("{}::{kernel}", file.name), move || {
            let outcome = warpsmith_on("planted.ptx", &ptx, "run", &format!("--kernel {kernel} {LAUNCH}"));
            assert_reports(outcome, part.as_deref());
        })
    };
    let mut trials: Vec<_> = kernels.into_iter().map(of_kernel).collect();
    // The notes to the sanitizer are valid on a GPU too.
    trials.push(trial(format!("{}::ptxas", file.name), move || {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("planted.ptx"), &**ptx).unwrap();
        assert_accepts(Command::new("ptxas").args(["-arch=sm_75", "planted.ptx"]).current_dir(&folder));
    }));
    trials.into_iter().map(|trial| needing("clang and ptxas", trial)).collect()
}

#[track_caller]
fn assert_reports(Outcome { status, error, .. }: Outcome, part: Option<&str>) {
    assert_eq!(status, i32::from(part.is_some()), "{error}");
    assert!(part.is_none_or(|part| error.contains(part)), "wanted {part:?} from\n{error}");
}
