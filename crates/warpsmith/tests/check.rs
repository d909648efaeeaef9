//! `warpsmith check`.
//!
//! Each file in `check/` holds its own expectations. `; check: WORDS` checks it; `; change: OLD => NEW` first plants a
//! fault in our PTX, which is then given to `--against`. The lines after that are parts of what it prints, as it
//! succeeds (`; out: TEXT`, and `; warning: TEXT`) or fails (`; error: TEXT`).

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check").join(name)
}

/// The exit status, standard output and standard error.
fn warpsmith(command: &str, file: &Path, words: &str, folder: &Path) -> (i32, String, String) {
    let mut program = cargo_bin_cmd!("warpsmith");
    let output = program.arg(command).arg(file).args(words.split_whitespace()).current_dir(folder).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), out, error)
}

#[test]
fn verdicts_are_what_the_comments_say() {
    let (folder, mut failures) = (tempfile::tempdir().unwrap(), Vec::new());
    for path in fs::read_dir(case("")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains("; check:"), "{path:?} checks nothing");
        for check in text.split("; check:").skip(1) {
            let marked = |mark| check.lines().filter_map(move |line| line.strip_prefix(mark)).collect::<Vec<_>>();
            let mut words = check.lines().next().unwrap().to_owned();
            if !marked("; change: ").is_empty() {
                let mut ptx = warpsmith("compile", &path, "", folder.path()).1;
                for (old, new) in marked("; change: ").iter().map(|change| change.split_once(" =>").unwrap()) {
                    assert!(ptx.contains(old), "{path:?}: no `{old}` in\n{ptx}");
                    ptx = ptx.replace(old, new);
                }
                fs::write(folder.path().join("other.ptx"), ptx).unwrap();
                words += " --against other.ptx";
            }
            let (status, out, error) = warpsmith("check", &path, &words, folder.path());
            let (said, on_error) = (marked("; out: "), [marked("; error: "), marked("; warning: ")].concat());
            assert!(!said.is_empty() || !on_error.is_empty(), "{path:?} expects nothing of {words}");
            if status != i32::from(!marked("; error: ").is_empty())
                || error.is_empty() != on_error.is_empty()
                || !said.iter().all(|part| out.contains(part))
                || !on_error.iter().all(|part| error.contains(part))
            {
                failures.push(format!("{path:?} {words}\nwanted {said:?} {on_error:?}\n{out}{error}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn json_holds_the_verdict_and_save_keeps_the_results() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), case("copy.ll"));
    let check = |words: &str| {
        let words = format!("--json --block 32 iota:u32:64 zeros:u32:64 {words}");
        serde_json::from_str::<serde_json::Value>(&warpsmith("check", &copy, &words, folder.path()).1).unwrap()
    };
    assert_eq!(check("--save out")["ok"], true);
    assert!(fs::read(folder.path().join("out/arg1.npy")).unwrap().ends_with(&63u32.to_le_bytes()));

    let ptx = warpsmith("compile", &copy, "", folder.path()).1;
    fs::write(folder.path().join("other.ptx"), ptx.replace("st.global", "ret; st.global")).unwrap();
    let verdict = check("--against other.ptx");
    assert_eq!((&verdict["ok"], &verdict["culprit"]), (&false.into(), &"compiler".into()), "{verdict}");
    let difference = &verdict["difference"];
    assert_eq!([&difference["argument"], &difference["element"], &difference["elements"]], [1, 1, 63]);
    assert!(difference["expected"] == "1" && difference["found"] == "0" && difference["store"].is_null());
    assert_eq!(check("--against missing.ptx")["culprit"], serde_json::Value::Null);
}
