//! Whole CUDA programs: `cc`, `run APP.cu`, and projects under `exec`.

use std::fs;
use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};

use crate::{Installation, assert_has, in_repository};

/// With the sources of `programs/` in its folder.
fn installation() -> Installation {
    let installation = Installation::new();
    let sources = in_repository("crates/warpsmith/tests/embedding/programs").read_dir().unwrap();
    for source in sources.map(|entry| entry.unwrap().path()).chain([in_repository("examples/histogram.cu")]) {
        fs::copy(&source, installation.0.path().join(source.file_name().unwrap())).unwrap();
    }
    installation
}

impl Installation {
    fn shell(&self, script: &str) -> Assert {
        self.exec("sh -ec").arg(script).assert()
    }

    fn warpsmith(&self, words: &str) -> Command {
        let mut command = Command::new(self.path("warpsmith"));
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache")).args(words.split(' '));
        command
    }

    fn without_toolkit(&self, words: &str) -> Command {
        let mut command = self.warpsmith(words);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.0.path());
        command
    }
}

#[test]
fn nvcc_is_ours_under_exec_and_names_what_it_refuses() {
    let installation = installation();
    let version = installation.shell("test $(command -v nvcc) = $CUDA_PATH/bin/nvcc; nvcc --version").success();
    assert_has(&version.get_output().stdout, &["Cuda compiler driver", "Warpsmith", "release "]);
    for (words, status, named) in [
        ("--frobnicate first.cu", 2, "`--frobnicate`"),
        ("-optix-ir first.cu", 2, "`-optix-ir`"),
        ("-arch=sm_99 first.cu", 2, "`sm_99`"),
        ("-c first.cu second.cu -o both.o", 2, "`-o`"),
        ("absent.cu", 1, "absent.cu"),
        ("-c first.cu -o ./first.cu", 1, "overwrite"),
    ] {
        assert_has(&installation.shell(&format!("nvcc {words}")).code(status).get_output().stderr, &[named]);
    }
    assert_has(installation.warpsmith("cc --help").output().unwrap().stdout, &["-gencode", "refused"]);
}

#[test]
fn the_driver_loads_what_cubin_writes_under_exec() {
    let installation = installation();
    fs::write(installation.path("k.ptx"), crate::KERNELS).unwrap();
    installation.shell("nvcc --cubin -arch sm_80 k.ptx").success();
    let (status, _, log) = crate::cuda::Cuda::new().load(&fs::read(installation.path("k.cubin")).unwrap());
    assert_eq!(status, 0, "{log}");
}

#[test]
#[ignore = "needs clang"]
fn a_program_runs_with_a_toolkit_and_without() {
    let installation = installation();
    let words = "run histogram.cu -- abba";
    installation.warpsmith(words).assert().success().stdout("a: 2\nb: 2\n");
    installation.without_toolkit(words).assert().success().stdout("a: 2\nb: 2\n");
    assert_has(installation.warpsmith("run histogram.cu --grid 2").output().unwrap().stderr, &["has a `main`"]);
}

#[test]
#[ignore = "needs clang and CUDA's headers"]
fn our_own_headers_agree_with_the_toolkit() {
    let installation = installation();
    let theirs = installation.warpsmith("run layouts.cu").assert().success().get_output().stdout.clone();
    installation.without_toolkit("run layouts.cu").assert().success().stdout(theirs);
}

#[test]
#[ignore = "needs clang and g++"]
fn what_nvcc_takes_is_built() {
    let installation = installation();
    installation.warpsmith("cc -w -DWidth=1 -DC=2 -run lenient.cu").assert().success().stdout("7 2 7 7\n");
    installation.without_toolkit("cc -w -run lenient.cu").assert().success().stdout("7 2 7 7\n");
    installation
        .shell("nvcc -w -cuda lenient.cu; g++ lenient.cu.cpp.ii -lcudart; ./a.out")
        .success()
        .stdout("7 2 7 7\n");
}

#[test]
#[ignore = "needs clang and g++"]
fn relocatable_code_links_in_one_step_or_two() {
    let installation = installation();
    let script = "nvcc -arch=sm_80 -MMD -dc first.cu second.cu; cat first.d
        nvcc -lib second.o -o libsecond.a
        nvcc first.o -L. -lsecond; ./a.out
        nvcc -arch=sm_80 -dlink first.o second.o; g++ first.o second.o a_dlink.o -lcudart; ./a.out
        nvcc first.o second.o a_dlink.o; ./a.out";
    installation.shell(script).success().stdout("first.o : first.cu\n123\n123\n123\n");

    fs::write(installation.path("kept.o"), "as it was").unwrap();
    let whole = installation.shell("nvcc -c first.cu -o kept.o").code(1);
    assert_has(&whole.get_output().stderr, &["which nothing defines", "-rdc=true"]);
    assert_eq!(fs::read(installation.path("kept.o")).unwrap(), b"as it was");
}

#[test]
#[ignore = "needs clang, g++, make and cmake"]
fn cmake_takes_us_for_nvcc() {
    installation().shell("cmake -S . -B build >&2; cmake --build build >&2; build/app").success().stdout("123\n");
}

#[test]
#[ignore = "needs clang and CUDA's headers"]
fn options_and_attributes_reach_the_ptx() {
    let installation = installation();
    let source = "__managed__ float x; template <int N> __global__ void __cluster_dims__(N, 2) k() { x = sinf(x) / x; }
        template __global__ void k<4>();";
    fs::write(installation.path("k.cu"), source).unwrap();
    let ptx = |words| installation.warpsmith(words).assert().success().get_output().stdout.clone();
    assert_has(ptx("compile k.cu --arch sm_90"), &[".attribute(.managed)", ".reqnctapercluster 4, 2, 1", "div.rn.f32"]);
    assert_has(
        ptx("cc -ptx -arch=sm_90 --use_fast_math k.cu -o -"),
        &[".target sm_90", "sin.approx.ftz", "div.full.ftz"],
    );
}

#[test]
#[ignore = "needs clang and CUDA's headers"]
fn what_the_toolkit_leaves_to_nvcc_is_there() {
    installation().warpsmith("run toolkit.cu").assert().success().stdout("2 6 1\n");
}

#[test]
#[ignore = "needs clang"]
fn a_race_with_the_host_names_the_lines_of_the_launch_and_the_read() {
    let done = installation().warpsmith("run histogram.cu --sanitize -DHASTY").assert().code(1);
    assert_has(&done.get_output().stderr, &["race", "histogram.cu:19", "histogram.cu:27"]);
}
