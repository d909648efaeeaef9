//! `exec`, `--device cuda` with our own library for a driver, and `completions`.

use std::fs;
use std::path::Path;

use assert_cmd::assert::OutputAssertExt;

use crate::{Installation, KERNELS, assert_has, in_repository};

#[test]
fn the_command_gets_its_arguments_and_gives_its_status() {
    let installation = Installation::new();
    installation.exec("sh -c").args(["echo $0; exit 7", "--help"]).assert().code(7).stdout("--help\n");
    installation.exec("--sanitize sh -c").arg("exit 7").assert().code(7);
    installation.exec("--sanitize sh -c").arg("kill $$").assert().interrupted();
    assert_has(&installation.exec("-- ./absent").assert().code(1).get_output().stderr, &["cannot run ./absent"]);
}

#[test]
fn only_the_chosen_libraries_are_put_in_place() {
    let installation = Installation::new();
    let list = |options| installation.exec(options).args(["sh", "-c", "cd ${LD_LIBRARY_PATH%%:*}; echo *"]).assert();
    list("--only nvvm --").stdout("libnvvm.so libnvvm.so.4 libwarpsmith_nvvm.so\n");
    assert!(!String::from_utf8_lossy(&list("--device cuda --").success().get_output().stdout).contains("libcuda"));
    list("--device cuda --sanitize --").code(1);
}

#[test]
fn the_links_may_have_a_space_in_their_path() {
    let installation = Installation::new();
    let mut command = installation.exec("grep -q libwarpsmith_cuda /proc/self/maps");
    command.env("XDG_CACHE_HOME", installation.path("my cache")).assert().success().stderr("");
}

#[test]
fn the_libraries_are_unpacked_again_if_they_are_damaged_or_of_another_version() {
    let installation = Installation::new();
    let driver = installation.exec("sh -c").arg("realpath ${LD_PRELOAD%%:*}").output().unwrap().stdout;
    let driver = Path::new(str::from_utf8(&driver).unwrap().trim());
    let contents = fs::read(driver).unwrap();
    let assert_is_mended = || {
        installation.exec("true").assert().success().stderr("");
        assert!(fs::read(driver).unwrap() == contents);
    };
    fs::write(driver, &contents[..100]).unwrap();
    assert_is_mended();
    fs::write(driver, vec![0; contents.len()]).unwrap();
    fs::write(driver.with_file_name("digest"), "old").unwrap();
    assert_is_mended();
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let installation = Installation::new();
    let done = installation.exec("true").env("XDG_CACHE_HOME", installation.path("warpsmith")).assert().code(1);
    assert_has(&done.get_output().stderr, &["cannot write libraries to", "XDG_CACHE_HOME"]);
}

#[test]
fn the_cuda_device_works_with_a_driver() {
    let installation = Installation::new();
    let run = |words: &str| installation.exec(&format!("./warpsmith run --device cuda {words}"));
    fs::write(installation.path("kernels.ptx"), KERNELS).unwrap();
    fs::write(installation.path("bad.ptx"), format!("{KERNELS} .entry k() {{ frobnicate; }}")).unwrap();
    for example in ["copy.ll", "squares.mlir"] {
        fs::copy(in_repository("examples").join(example), installation.path(example)).unwrap();
    }
    let copied = run("copy.ll --block 32 --shared 60000 iota:u32:64 zeros:u32:64").assert().success();
    assert_has(&copied.get_output().stdout, &["arg1: u32[64] = [0, 1, 2, 3,"]);
    let mut check = installation.exec("./warpsmith check --device cuda copy.ll --block 32 iota:u32:64 zeros:u32:64");
    check.assert().success().stdout("`copy`: the PTX agrees exactly with the IR, on the CPU and on the GPU\n");
    let on_cpu = installation.exec("./warpsmith run squares.mlir").output().unwrap().stdout;
    let on_gpu = run("squares.mlir").assert().success();
    // A memref is printed after its address, which differs.
    let data = |text: &[u8]| String::from_utf8_lossy(text).split_once("data =").unwrap().1.to_owned();
    assert_eq!(data(&on_gpu.get_output().stdout), data(&on_cpu));

    let faulty = run("kernels.ptx --kernel scale --block 2 u32:1 zeros:u32:1").assert().code(1);
    assert_has(&faulty.get_output().stderr, &["failed to run the kernel", "CUDA_ERROR_ILLEGAL_ADDRESS"]);
    let refused = run("bad.ptx --kernel k").env("WARPSMITH_ARCH", "sm_89").assert().code(1);
    let told = ["CUDA_ERROR_INVALID_PTX", "frobnicate", "is sm_89, and its driver takes PTX up to 9.5"];
    assert_has(&refused.get_output().stderr, &told);
}

#[test]
fn what_the_driver_prints_is_caught() {
    let installation = Installation::new();
    fs::copy(in_repository("crates/warpsmith/tests/run/printf.ptx"), installation.path("printf.ptx")).unwrap();
    let run = |words: &str| installation.exec(&format!("./warpsmith run printf.ptx null {words}"));
    for words in ["", "--json"] {
        let on_cpu = run(words).assert().success().get_output().stdout.clone();
        run(&format!("--device cuda {words}")).env("WARPSMITH_ARCH", "sm_90").assert().success().stdout(on_cpu);
    }
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(
        run("--device cuda").env("WARPSMITH_ARCH", "sm_90").stdout(full).output().unwrap().status.code(),
        Some(1)
    );
}

#[test]
fn a_driver_that_cannot_be_loaded_is_named() {
    let installation = Installation::new();
    fs::write(installation.path("libcuda.so.1"), "").unwrap();
    let mut run = assert_cmd::Command::new(installation.path("warpsmith"));
    let done =
        run.args(["run", "--device", "cuda", "-"]).env("LD_LIBRARY_PATH", installation.0.path()).assert().code(1);
    assert_has(&done.get_output().stderr, &["no usable NVIDIA driver", "--device cpu"]);
}

#[test]
fn help_sums_up_each_command_and_lists_its_options() {
    let help = |words: &[&str]| assert_cmd::Command::new(env!("CARGO_BIN_EXE_warpsmith")).args(words).output().unwrap();
    assert_has(help(&["--help"]).stdout, &["Compile LLVM IR", "Run a kernel"]);
    assert_has(help(&[]).stderr, &["Compile LLVM IR"]);
    assert_has(help(&["help", "check"]).stdout, &["Usage: warpsmith check", "--against", "--block"]);
    assert_eq!(help(&["compile", "--unknown"]).status.code(), Some(2));
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let done = assert_cmd::Command::new(env!("CARGO_BIN_EXE_warpsmith")).args(["completions", shell]).assert();
        assert_has(&done.success().get_output().stdout, &["compile", "out-dir", "mlir-runtime"]);
    }
}
