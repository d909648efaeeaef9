//! What `compile` and `run` take besides LLVM's text: bitcode, libraries and source; and what ptxas makes.

mod amd;
mod cuda;
mod header_cache;
mod libraries;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// A folder to work in. It is the home folder too, and `toolkit` in it is the first place to be searched.
struct Desk(TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Desk {
        let desk = Desk(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text.as_bytes()));
        desk
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.args(words.split(' ')).current_dir(&self.0).env("HOME", self.0.path()).env("CUDA_PATH", "toolkit");
        command.env("ROCM_PATH", "rocm").env_remove("HIP_PATH").env_remove("HIP_DEVICE_LIB_PATH");
        command.env_remove("CUDA_HOME").env_remove("CLANG");
        command
    }

    fn succeeds(&self, words: &str) -> String {
        printed(&mut self.command(words), 0)
    }

    fn fails(&self, words: &str) -> String {
        printed(&mut self.command(words), 1)
    }
}

#[track_caller]
fn printed(command: &mut Command, status: i32) -> String {
    let ended = command.output().unwrap();
    let text = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert_eq!(ended.status.code(), Some(status), "{text}");
    text
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part} is missing from\n{text}"));
}

/// The variable that the environment has for a real toolkit.
fn with_real_toolkit(mut command: Command) -> Command {
    command.env("CUDA_PATH", std::env::var_os("CUDA_PATH").expect("CUDA_PATH names a toolkit"));
    command
}

#[test]
#[ignore = "needs ptxas"]
fn a_cubin_comes_through_ptxas_and_so_do_its_errors() {
    let kernel =
        |asm| format!("define ptx_kernel void @k() {{\n call void asm sideeffect \"{asm}\", \"\"()\n ret void\n}}");
    let desk = Desk::with(&[("good.ll", &kernel("membar.gl;")), ("bad.ll", &kernel("no_such_thing;"))]);
    printed(&mut with_real_toolkit(desk.command("compile good.ll --emit cubin --out-dir out")), 0);
    assert!(fs::read(desk.0.path().join("out/good.cubin")).unwrap().starts_with(b"\x7fELF"));
    let report = printed(&mut with_real_toolkit(desk.command("compile bad.ll --emit cubin -o bad.cubin")), 1);
    assert_has(&report, &["ptxas", "no_such_thing"]);
    assert!(!desk.0.path().join("bad.cubin").exists());
}

#[test]
#[ignore = "needs ptxas"]
fn a_cubin_of_many_kernels_is_the_same_for_any_number_of_threads() {
    let kernel = |n| format!("define ptx_kernel void @k{n}(ptr %p) {{\n store i32 {n}, ptr %p\n ret void\n}}\n");
    let desk = Desk::with(&[("many.ll", &(0..12).map(kernel).collect::<String>())]);
    // From sm_100 on, ptxas notes its options in the cubin.
    for arch in ["sm_80", "sm_120"] {
        let cubins = [1, 2, 12].map(|jobs| {
            let words = format!("compile many.ll --arch {arch} --emit cubin -j {jobs} -o many.cubin");
            printed(&mut with_real_toolkit(desk.command(&words)), 0);
            fs::read(desk.0.path().join("many.cubin")).unwrap()
        });
        assert!(cubins.iter().all(|cubin| *cubin == cubins[0]), "{arch}");
    }
}
