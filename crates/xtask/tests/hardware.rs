//! The folder that `cargo xtask hardware` packs, with our own libcuda in the place of NVIDIA's.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// A packed folder with the driver in it. `kernels` chooses among the benchmark's.
fn pack(kernels: &str, toolkit: &Path) -> TempDir {
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut pack = Command::new(env!("CARGO_BIN_EXE_xtask"));
    pack.args(["hardware", "--only", kernels, "--cuda-path"]).arg(toolkit).arg(folder.path());
    assert!(pack.status().unwrap().success());
    // Cargo builds the library beside this test, since it is among its dependencies.
    let driver = env::current_exe().unwrap().with_file_name("libwarpsmith_cuda.so");
    std::os::unix::fs::symlink(driver, folder.path().join("libcuda.so.1")).unwrap();
    folder
}

/// Whether it succeeds, and its report. The script gets no tool but `dirname`.
fn run(folder: &Path, arch: &str, words: &[&str]) -> (bool, String) {
    let mut script = Command::new("/bin/sh");
    script.arg(folder.join("run.sh")).args(words).env_clear();
    let ended = script.env("LD_LIBRARY_PATH", folder).env("WARPSMITH_ARCH", arch).output().unwrap();
    (ended.status.success(), fs::read_to_string(folder.join("report.txt")).unwrap())
}

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is missing from:\n{text}"));
}

#[test]
fn the_sweep_gives_digests_that_cannot_be_taken_for_a_gpus() {
    let folder = pack("no kernel", Path::new("."));
    let (passed, report) = run(folder.path(), "sm_90", &["--only", "popc|clz"]);
    assert!(passed && report.starts_with("NOT A GPU") && !folder.path().join("forms.txt").exists(), "{report}");
    let digests = fs::read_to_string(folder.path().join("forms.not-a-gpu.txt")).unwrap();
    assert_has(&digests, &["recorded on Warpsmith", "The next digest is still from"]);
    let lines = |text: &str| text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(lines(&digests), lines(include_str!("../src/sweep/forms.txt")));

    let (passed, report) = run(folder.path(), "sm_90", &["--seconds", "0"]);
    assert!(!passed);
    assert_has(&report, &["not reached in time", "No digests"]);
}

#[test]
#[ignore = "needs clang, LLVM 22 and CUDA's headers"]
fn a_kernel_that_faults_or_differs_stops_no_other() {
    let folder = pack("sgemm", env::var_os("CUDA_PATH").unwrap().as_ref());
    let (passed, report) = run(folder.path(), "sm_80", &["--only", "sgemm"]);
    assert!(passed, "{report}");
    assert_has(&report, &["compared: 2 passed.", "timed: 2 passed.", "the geometric mean of 2"]);

    let damage = |name: &str, from: &str, to: &str| {
        let path = folder.path().join("kernels").join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap().replacen(from, to, 1)).unwrap();
    };
    damage("sgemm.ours.ptx", "ret;", "trap;");
    damage("sgemm_blocked.ours.ptx", "fma.rn.f32", "fma.rn.sat.f32");
    let (passed, report) = run(folder.path(), "sm_80", &["--only", "sgemm"]);
    assert!(!passed);
    assert_has(&report, &["FAILED sgemm:", "DIFFERS", "compared: 0 passed, 1 differed, 1 failed."]);
}
