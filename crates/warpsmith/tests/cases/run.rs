//! `warpsmith run`, on the files of PTX and of AMD's assembly in `run/`.
//!
//! `// run: WORDS` launches the file. The lines after that say all that it prints (`// out: LINE`), or parts of the
//! diagnostic that it fails with (`// error: TEXT`). What succeeds has to do the same with `--sanitize`.

use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::harness::{Outcome, Section, files, needing, trial, warpsmith};

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for file in files("run") {
        for launch in file.sections("// run:") {
            let path = file.path.clone();
            trials.push(trial(launch.name.clone(), move || does_what_its_comments_say(&path, &launch)));
        }
        if file.name.ends_with(".ptx") {
            trials.push(needing("ptxas", trial(format!("{}::ptxas", file.name), move || ptxas_agrees(&file.path))));
        }
    }
    trials
}

fn does_what_its_comments_say(file: &Path, launch: &Section) {
    let folder = tempfile::tempdir().unwrap();
    let errors = launch.marked("// error: ");
    let Outcome { status, out, error } = warpsmith(&folder, "run", file, &launch.words);
    assert_eq!(status, i32::from(!errors.is_empty()), "{error}");
    assert_eq!(out.lines().collect::<Vec<_>>(), launch.marked("// out: "), "{error}");
    assert!(errors.iter().all(|part| error.contains(part)), "wanted {errors:#?} from\n{error}");
    if errors.is_empty() && !launch.words.contains("--sanitize") {
        let sanitized = warpsmith(&folder, "run", file, &format!("{} --sanitize", launch.words));
        assert_eq!(sanitized, Outcome { status: 0, out, error: String::new() });
    }
}

/// Every file is valid PTX, but for those that are named `refused_*`.
fn ptxas_agrees(file: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let text = std::fs::read_to_string(file).unwrap();
    let target = text.lines().find_map(|line| line.strip_prefix(".target sm_1"));
    let arch = target.map_or("-arch=sm_90a".into(), |rest| format!("-arch=sm_1{rest}"));
    let ptxas = Command::new("ptxas").arg(arch).arg(file).current_dir(&folder).output().unwrap();
    let is_valid = !file.file_name().unwrap().to_string_lossy().starts_with("refused_");
    assert_eq!(ptxas.status.success(), is_valid, "{}", String::from_utf8_lossy(&ptxas.stderr));
}
