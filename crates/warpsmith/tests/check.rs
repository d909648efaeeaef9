//! `warpsmith check`, beyond the files that `cases` runs.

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
fn json_holds_the_verdict_and_save_keeps_the_results() {
    let folder = tempfile::tempdir().unwrap();
    let copy = case("copy.ll");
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
