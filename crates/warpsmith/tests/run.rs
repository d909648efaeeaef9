//! `warpsmith run` and `warpsmith info`, beyond the files that `cases` runs.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::cargo::cargo_bin_cmd;

fn kernel(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run").join(name)
}

/// The exit status, standard output and standard error.
fn warpsmith(command: &str, file: &Path, words: &str, folder: &Path) -> (i32, String, String) {
    let mut program = cargo_bin_cmd!("warpsmith");
    let output = program.arg(command).arg(file).args(words.split_whitespace()).current_dir(folder).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn saved_arrays_keep_their_shape_and_never_replace_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let copy = kernel("wrapping_stride_copy.ptx");
    let run = |words: &str| warpsmith("run", &copy, &format!("--block 32 {words}"), folder.path());
    assert_eq!(run("--save first zeros:f32:10x10 iota:f32:64"), (0, String::new(), String::new()));
    let (_, out, _) = run("first/arg0.npy zeros:f32:64");
    assert!(out.starts_with("arg0: f32[10, 10] = [0.0, 0.0, ") && out.contains(", ..., "), "{out}");
    let (_, out, _) = run("zeros:f32:64 first/arg0.npy");
    assert!(out.ends_with("62.0, 63.0]\n"), "{out}");

    let saved = fs::read(folder.path().join("first/arg0.npy")).unwrap();
    assert!(run("--save first first/arg0.npy random:f32:64").2.contains("would overwrite the input"));
    assert_eq!(fs::read(folder.path().join("first/arg0.npy")).unwrap(), saved);
    fs::write(folder.path().join("cut.npy"), &saved[..saved.len() - 1]).unwrap();
    assert!(run("cut.npy null").2.contains("ends before its last element"));
}

#[test]
fn a_file_as_people_save_it_runs_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let clean = kernel("recursion.ptx");
    let saved = folder.path().join("my kernel.txt");
    fs::write(&saved, format!("\u{feff}{}\0", fs::read_to_string(&clean).unwrap().replace('\n', "\r\n"))).unwrap();
    let [clean, saved] = [clean, saved].map(|file| warpsmith("run", &file, "--block 5 zeros:u32:5", folder.path()));
    assert!(clean.0 == 0 && clean == saved);
}

#[test]
fn json_names_both_threads_and_keeps_the_output() {
    let json = |file: &str, words: &str| {
        let (status, out, _) = warpsmith("run", &kernel(file), &format!("--json {words}"), Path::new("."));
        (status, serde_json::from_str::<serde_json::Value>(&out).unwrap())
    };
    let words = "--sanitize --kernel read_too_early --block 64 zeros:u32:64";
    let (status, report) = json("sanitize_shared_races.ptx", &format!("{words} u32:0"));
    let (fault, threads) = (&report["fault"], &report["fault"]["threads"]);
    assert!(status == 1 && report["ok"] == false && fault["kind"] == "race" && fault["memory"]["offset"] == 128);
    assert!(threads[0]["thread"][0] == 32 && threads[1]["thread"][0] == 0 && threads[1]["source"]["line"] == 5);
    assert!(threads[0]["ptx"]["line"].as_u64() < threads[1]["ptx"]["line"].as_u64());

    let (status, report) = json("sanitize_shared_races.ptx", &format!("{words} u32:1"));
    assert!(status == 0 && report["ok"] == true && report["output"].as_str().unwrap().starts_with("arg0: u32[64]"));
    let (status, report) = json("no such file", "");
    assert!(status == 1 && report["fault"]["kind"] == "other");
}

#[test]
fn a_seed_changes_random_buffers() {
    let run = |seed: &str| {
        let words = format!("--block 32 {seed} zeros:f32:64 random:f32:64");
        warpsmith("run", &kernel("wrapping_stride_copy.ptx"), &words, Path::new(".")).1
    };
    assert!(run("") == run("--seed 0") && run("--seed 1") == run("--seed 1") && run("") != run("--seed 1"));
}

#[test]
fn ir_and_mlir_are_sanitized_too() {
    let here = Path::new(".");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for level in ["-O0", "-O3"] {
        let run = |input: &str| {
            let words = format!("{level} --sanitize --block 32 {input}:u32:64 empty:u32:64");
            warpsmith("run", &root.join("../../examples/copy.ll"), &words, here)
        };
        assert!(run("iota").0 == 0 && run("empty").2.contains("stores a value from offset 0 of arg0 (empty:u32:64)"));
    }
    let program = fs::read_to_string(root.join("tests/mlir/program.mlir")).unwrap();
    let run = |text: String| {
        cargo_bin_cmd!("warpsmith").args(["run", "-", "--sanitize", "--json"]).write_stdin(text).output()
    };
    let kind = |text| {
        serde_json::from_slice::<serde_json::Value>(&run(text).unwrap().stdout).unwrap()["fault"]["kind"].clone()
    };
    assert!(kind(program.clone()).is_null());
    assert_eq!(kind(program.replace("store %y, %device[%c0, %tx]", "store %y, %device[%c0, %c0]")), "race");
    let unfilled = program.replace("gpu.memset async [%t1] %device, %fill : memref<2x?xf32>, f32", "gpu.wait async");
    assert_eq!(kind(unfilled), "uninitialised");
}

#[test]
fn info_lists_parameters_and_resources() {
    let here = Path::new(".");
    let (_, text, _) = warpsmith("info", &kernel("parameters.ptx"), "", here);
    assert!(
        ["PTX 8.0 for sm_90", "kernel k", "8 bytes      pair", "maxntid 64"].iter().all(|it| text.contains(it)),
        "{text}"
    );
    let (_, text, _) = warpsmith("info", &kernel("generic_addresses.ptx"), "--json", here);
    let kernel = &serde_json::from_str::<serde_json::Value>(&text).unwrap()["kernels"][0];
    assert!(kernel["dynamic_shared"] == true && kernel["local_bytes"] == 2 && kernel["parameters"][0]["size"] == 8);
}
