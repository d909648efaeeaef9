//! Other people's programs, unchanged, under `exec`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use assert_cmd::assert::OutputAssertExt;

use crate::cuda::{Cuda, NO_BINARY_FOR_GPU};
use crate::{Installation, KERNELS, assert_has, in_repository};

/// The header decides which symbol each name is, and how the structs are laid out.
#[test]
#[ignore = "needs gcc, and cuda.h under CUDA_PATH"]
fn a_c_program_links_and_runs() {
    let installation = Installation::new();
    let here = in_repository("crates/warpsmith/tests/embedding");
    let headers = Path::new(&env::var_os("CUDA_PATH").expect("CUDA_PATH is not set")).join("include");
    for streams in ["-DLEGACY_STREAM", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"] {
        let mut build = installation.exec(&format!("gcc {streams} -o client -I"));
        build.arg(&headers).arg(here.join("client.c")).arg("-lcuda").assert().success();
        assert_has(fs::read(installation.path("client")).unwrap(), &["libcuda.so.1\0"]);
        let done = installation.exec("--sanitize ./client").arg(here.join("kernels.ptx")).assert();
        done.success().stdout("before\nhello\nafter\n");
    }
}

#[test]
#[ignore = "needs ptxas under CUDA_PATH"]
fn a_cubin_that_is_made_under_exec_has_its_ptx() {
    let installation = Installation::new();
    fs::write(installation.path("kernels.ptx"), KERNELS).unwrap();
    let cuda = Cuda::new();
    let load = |device: &str, options: &str| {
        installation.exec(&format!("--device {device} ptxas {options} kernels.ptx -o out")).assert().success();
        cuda.load(&fs::read(installation.path("out")).unwrap())
    };
    for options in ["-arch=sm_80", "-arch=sm_80 -g", "-arch=sm_80 -c"] {
        let scale = get!(cuda, cuModuleGetFunction(load("cpu", options).1, c"scale".as_ptr()));
        let data = cuda.upload(&[1, 2]);
        assert_eq!((cuda.launch(scale, 2, 0, &[3, data]), cuda.download(data)), (0, [8, 11]));
    }
    for (device, options, hint) in [("cuda", "-arch=sm_80", "-lineinfo"), ("cpu", "-arch=sm_90", "WARPSMITH_ARCH")] {
        let (status, _, log) = load(device, options);
        assert_eq!(status, NO_BINARY_FOR_GPU);
        assert_has(log, &[hint]);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn mlir_runner_prints_what_run_does() {
    let installation = Installation::new();
    let program = in_repository("examples/squares.mlir");
    let mut lower = Command::new("mlir-opt-22");
    let lowered = lower.arg(&program).arg("--gpu-lower-to-nvvm-pipeline=cubin-format=isa").assert().success();
    fs::write(installation.path("lowered.mlir"), &lowered.get_output().stdout).unwrap();
    let utilities = ["runner_utils", "c_runner_utils"].map(|name| {
        let files = fs::read_dir("/usr/lib/llvm-22/lib").unwrap().map(|entry| entry.unwrap().path());
        let mut files = files.map(|path| path.display().to_string());
        format!("--shared-libs={}", files.find(|path| path.contains(&format!("libmlir_{name}.so"))).unwrap())
    });
    let wanted = Command::new(installation.path("warpsmith")).arg("run").arg(&program).output().unwrap().stdout;
    let ran = installation.exec("mlir-runner-22 lowered.mlir --entry-point-result=void").args(utilities).assert();
    // A memref is printed after its address, which differs.
    let data = |text: &[u8]| String::from_utf8_lossy(text).rsplit("data =").next().unwrap().to_owned();
    assert_eq!(data(&ran.success().stderr("").get_output().stdout), data(&wanted));
}

#[test]
#[ignore = "needs a Python with numba-cuda, named by NUMBA_PYTHON, and libdevice under CUDA_PATH"]
fn numba_compiles_and_runs_its_kernels() {
    let installation = Installation::new();
    let python = env::var_os("NUMBA_PYTHON");
    let mut command = installation.exec("--");
    command.arg(python.expect("NUMBA_PYTHON is not set")).arg(in_repository("bench/numba_kernels.py"));
    command.assert().success().stdout("thread 0 has 1.500000\n");
}
