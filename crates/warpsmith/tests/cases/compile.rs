//! `warpsmith compile`, on the files in `compile/`, and on those for AMD's GPUs in `compile_amd/`.
//!
//! A file holds one or more modules, split at `; ---`. Each has its expectations in comments:
//!
//! - `; compile: WORDS` compiles it. The lines after that give text that the output has in this order (`; has:`), text
//!   that it lacks (`; lacks:`), or parts of the diagnostic that it fails with (`; error:`).
//! - `; run: WORDS` runs it, at -O0 and at -O3. The lines after that are all that it prints (`; out:`).
//!
//! An AMD case is for gfx942, unless its words end in another `--arch`. `--arch every` is one of each generation.

use std::fs;
use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::harness::{File, Outcome, assert_accepts, files, needing, trial, warpsmith, warpsmith_on};

const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1100 --wave64", "gfx1201"];
const LEVELS: [&str; 2] = ["-O0", "-O3"];

/// One `; compile:` or `; run:`, with the comments that follow it.
#[derive(Clone)]
struct Case {
    name: String,
    module: String,
    /// What has to go with any options, for an AMD case.
    processor: Option<String>,
    command: &'static str,
    words: String,
    comments: Vec<String>,
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for case in [files("compile"), files("compile_amd")].iter().flatten().flat_map(cases) {
        let variant = |suffix: &str, test: fn(&Case)| {
            let case = case.clone();
            trial(format!("{}{suffix}", case.name), move || test(&case))
        };
        trials.push(variant("", Case::does_what_its_comments_say));
        if case.is_valid() {
            trials.extend((case.command == "run").then(|| variant("::printed", Case::does_the_same_when_printed)));
            trials.extend(
                case.processor.is_none().then(|| needing("ptxas", variant("::ptxas", Case::is_accepted_by_ptxas))),
            );
            trials.push(needing("LLVM 22", variant("::verifier", Case::is_accepted_by_llvm)));
        }
        let name = format!("{}::bitcode", case.name);
        trials.push(needing("LLVM 22", Trial::ignorable_test(name, move || Ok(case.means_the_same_as_bitcode()))));
    }
    trials
}

fn cases(file: &File) -> Vec<Case> {
    let mut cases = Vec::<Case>::new();
    let mut first_line = 1;
    for module in file.text.split("; ---\n") {
        let first = cases.len();
        for (number, line) in (first_line..).zip(module.lines()) {
            let Some(comment) = line.strip_prefix("; ") else { continue };
            let starts = |command| Some((command, comment.strip_prefix(command)?.strip_prefix(':')?.to_owned()));
            if let Some((command, words)) = ["compile", "run"].into_iter().find_map(starts) {
                let name = format!("{}:{number}", file.name);
                let (processor, words) = match words.split_once(" --arch ") {
                    _ if !file.name.starts_with("compile_amd/") => (None, words),
                    Some((words, processor)) => (Some(processor.to_owned()), words.to_owned()),
                    None => (Some("gfx942".to_owned()), words),
                };
                cases.push(Case { name, module: module.into(), processor, command, words, comments: Vec::new() });
            } else if let Some(case) = cases[first..].last_mut() {
                case.comments.push(comment.into());
            }
        }
        assert!(cases.len() > first, "the module at {}:{first_line} expects nothing", file.name);
        first_line += module.lines().count() + 1;
    }
    let for_each_processor = |case: Case| match case.processor.as_deref() {
        Some("every") => {
            let on = |processor: &str| Case {
                name: format!("{}::{processor}", case.name),
                processor: Some(processor.to_owned()),
                ..case.clone()
            };
            PROCESSORS.map(on).into()
        }
        _ => vec![case],
    };
    cases.into_iter().flat_map(for_each_processor).collect()
}

impl Case {
    fn marked(&self, mark: &str) -> Vec<&str> {
        self.comments.iter().filter_map(|line| line.strip_prefix(mark)).collect()
    }

    fn is_valid(&self) -> bool {
        self.marked("error: ").is_empty()
    }

    fn outcome(&self, command: &str, words: &str) -> Outcome {
        warpsmith_on("k.ll", &self.module, command, &format!("--verify-each {words}{}", self.arch_option()))
    }

    fn arch_option(&self) -> String {
        self.processor.as_ref().map(|processor| format!(" --arch {processor}")).unwrap_or_default()
    }

    fn does_what_its_comments_say(&self) {
        let levels = if self.command == "run" { &LEVELS[..] } else { &[""] };
        levels.iter().for_each(|level| self.assert_expectations(level));
    }

    fn assert_expectations(&self, level: &str) {
        let Outcome { status, out, error } = self.outcome(self.command, &format!("{level} {}", self.words));
        let context = format!("`{} {level}{}` gave\n{out}{error}", self.command, self.words);
        assert_eq!(status, i32::from(!self.is_valid()), "{context}");
        if self.command == "run" {
            assert_eq!(out.lines().collect::<Vec<_>>(), self.marked("out: "), "{context}");
        }
        let mut rest = out.as_str();
        for text in self.marked("has: ") {
            rest = rest.split_once(text).unwrap_or_else(|| panic!("no `{text}`: {context}")).1;
        }
        self.marked("error: ").iter().for_each(|part| assert!(error.contains(part), "no `{part}`: {context}"));
        self.marked("lacks: ").iter().for_each(|text| assert!(!out.contains(text), "unwanted `{text}`: {context}"));
    }

    /// What a `; compile:` says, but for the kind of output.
    fn compiler_options(&self) -> Option<String> {
        (self.command == "compile").then(|| self.words.replace("--emit llvm", "").replace("--emit asm", ""))
    }

    /// The module, compiled with the case's own options, or else at each level.
    fn compiled(&self, emit: &str) -> Vec<String> {
        let options = self.compiler_options().map_or(LEVELS.map(str::to_owned).into(), |own| vec![own]);
        let compile = |words: &String| {
            let Outcome { status, out, error } = self.outcome("compile", &format!("{words} --emit {emit}"));
            assert!(status == 0 && !out.is_empty(), "{error}");
            out
        };
        options.iter().map(compile).collect()
    }

    fn does_the_same_when_printed(&self) {
        for module in self.compiled("llvm") {
            Case { module, ..self.clone() }.assert_expectations("-O0");
        }
    }

    fn is_accepted_by_ptxas(&self) {
        for ptx in self.compiled("ptx") {
            let arch = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap();
            is_accepted(&ptx, "ptxas", &[&format!("-arch={arch}"), "--compile-only", "--suppress-stack-size-warning"]);
        }
    }

    fn is_accepted_by_llvm(&self) {
        self.compiled("llvm").iter().for_each(|ir| is_accepted(ir, "opt-22", &["-passes=verify", "-disable-output"]));
    }

    /// Its bitcode has the same code as the text, or is refused in the same words.
    fn means_the_same_as_bitcode(&self) -> Completion {
        let folder = tempfile::tempdir().unwrap();
        // With no triple, LLVM would fill in the alignments of no GPU.
        let triple = if self.processor.is_some() { "amdgcn-amd-amdhsa" } else { "nvptx64-nvidia-cuda" };
        let text = format!("target triple = \"{triple}\"\n{}", self.module);
        fs::write(folder.path().join("k.ll"), text).unwrap();
        let written = Command::new("opt-22").args(["k.ll", "-o", "k.bc"]).current_dir(&folder).output().unwrap();
        if !written.status.success() {
            return Completion::ignored_with("LLVM refuses the text, so there is no bitcode");
        }
        let words = match self.compiler_options().unwrap_or_default() {
            words if self.processor.is_none() => words,
            words if words.contains("--emit") => words + &self.arch_option(),
            words => words + &self.arch_option() + " --emit asm",
        };
        let [text, bitcode] = ["k.ll", "k.bc"].map(|name| warpsmith(&folder, "compile", name, &words));
        assert_eq!(text.error.lines().next(), bitcode.error.lines().next());
        assert_eq!(text.out, bitcode.out);
        Completion::Completed
    }
}

fn is_accepted(text: &str, tool: &str, options: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input"), text).unwrap();
    assert_accepts(Command::new(tool).arg("input").args(options).current_dir(&folder));
}
