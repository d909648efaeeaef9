//! The driver as the GPU that it claims to be: its limits, its process, and the exit status after a fault.

use std::ffi::CStr;
use std::process;

use assert_cmd::assert::OutputAssertExt;

use crate::cuda::{Cuda, HEADER, INVALID_PTX, INVALID_VALUE, NO_BINARY_FOR_GPU, NOT_INITIALIZED, fatbin_of};
use crate::{Installation, KERNELS, NULL, assert_has, fresh_library, under_exec};

const STACK: u32 = 0;
const PRINTF_BUFFER: u32 = 1;
const HEAP: u32 = 2;

unsafe extern "C" {
    safe fn fork() -> i32;
    safe fn wait(status: &mut i32) -> i32;
    safe fn _exit(status: i32) -> !;
}

fn kernel_of(cuda: Cuda, items: &str) -> usize {
    let (status, module, log) = cuda.load(format!("{HEADER}{items}").as_bytes());
    assert_eq!(status, 0, "{log}");
    get!(cuda, cuModuleGetFunction(module, c"k".as_ptr()))
}

#[test]
fn the_sizes_are_those_of_the_claimed_gpu() {
    let done = under_exec("", &[("WARPSMITH_ARCH", "sm_86")], || {
        let cuda = Cuda::new();
        let attributes = [16, 39, 81, 97, 106].map(|which| get!(cuda, cuDeviceGetAttribute(which, 0)));
        assert_eq!(attributes, [82, 1536, 100 << 10, 99 << 10, 16]);
        let greet = cuda.kernel(c"greet");
        fails!(INVALID_VALUE, cuda, cuFuncSetAttribute(greet, 8, (99 << 10) + 1));
        ok!(cuda, cuFuncSetAttribute(greet, 8, 99 << 10));
        assert_eq!(get!(cuda, cuOccupancyMaxActiveBlocksPerMultiprocessor(greet, 1024, 0usize)), 1);
        fails!(720, cuda, cuLaunchCooperativeKernel(greet, 83, 1, 1, 1024, 1, 1, 0, NULL, NULL));
    });
    done.success();
}

#[test]
fn ptx_for_another_gpu_is_refused() {
    let cuda = Cuda::new();
    let newer = KERNELS.replace("7.0\n.target sm_80", "7.8\n.target sm_90");
    let (status, _, log) = cuda.load(newer.as_bytes());
    assert_eq!(status, INVALID_PTX);
    assert_has(log, &["PTX for sm_90 does not run on sm_80"]);
    let target = warpsmith_ptx::PtxTarget { arch: "sm_90".parse().unwrap(), version: "7.8".parse().unwrap() };
    assert_eq!(cuda.load(&fatbin_of(&newer, target)).0, NO_BINARY_FOR_GPU);
}

#[test]
fn a_module_keeps_its_variant_on_a_gpu_that_runs_it() {
    let installation = Installation::new();
    let ir = r#"define ptx_kernel void @k() "target-cpu"="sm_90a" {
          call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 64)
          ret void
        }
        declare void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32)"#;
    std::fs::write(installation.path("k.ll"), ir).unwrap();
    let run = |arch| installation.exec("./warpsmith run k.ll --device cuda").env("WARPSMITH_ARCH", arch).assert();
    run("sm_90").success();
    assert_has(&run("sm_80").code(1).get_output().stderr, &["the target is sm_80"]);
}

#[test]
fn the_heap_and_the_buffer_of_printf_are_sized_before_their_first_use() {
    let cuda = Cuda::new();
    let allocate = ".extern .func (.param .b64 r) malloc(.param .b64 size);
        .entry k(.param .u64 size, .param .u64 out) {
          .reg .b64 %a, %out;
          ld.param.u64 %a, [size]; ld.param.u64 %out, [out]; call (%a), malloc, (%a); st.u64 [%out], %a;
        }";
    let kernel = kernel_of(cuda, allocate);
    let out = cuda.upload(&[0, 0]);
    ok!(cuda, cuCtxSetLimit(HEAP, 32usize << 20));
    for (mib, fits) in [(33, false), (16, true)] {
        assert_eq!(cuda.launch(kernel, 1, 0, &[mib << 20, out]), 0);
        assert_eq!(cuda.download(out) != [0, 0], fits);
    }
    fails!(INVALID_VALUE, cuda, cuCtxSetLimit(HEAP, 64usize << 20));
    ok!(cuda, cuCtxSetLimit(PRINTF_BUFFER, 2usize << 20));
    cuda.launch(cuda.kernel(c"greet"), 1, 0, &[]);
    fails!(INVALID_VALUE, cuda, cuCtxSetLimit(PRINTF_BUFFER, 4usize << 20));
}

#[test]
fn recursion_is_bounded_by_the_stack_limit() {
    let done = under_exec("", &[], || {
        let cuda = Cuda::new();
        let recurse = ".func down(.param .b32 depth) {
              .local .b8 own[120]; .reg .b32 %n; .reg .pred %p;
              ld.param.b32 %n, [depth]; setp.eq.u32 %p, %n, 0; sub.u32 %n, %n, 1; @!%p call down, (%n);
            }
            .entry k(.param .b32 depth) { .reg .b32 %n; ld.param.b32 %n, [depth]; call down, (%n); call down, (%n); }";
        let kernel = kernel_of(cuda, recurse);
        let descend = |depth| [cuda.launch(kernel, 2, 0, &[depth]), call!(cuda.library, cuCtxSynchronize())];
        assert_eq!(descend(8), [0, 0]);
        fails!(INVALID_VALUE, cuda, cuCtxSetLimit(STACK, 1usize << 20));
        ok!(cuda, cuCtxSetLimit(STACK, 128usize * 100));
        assert_eq!([descend(100), descend(101)], [[0, 0], [0, 714]]);
    });
    assert_has(&done.success().get_output().stderr, &["more than the 12800 bytes of stack", "CU_LIMIT_STACK_SIZE"]);
}

#[test]
fn only_a_cooperative_launch_has_a_workspace() {
    let cuda = Cuda::new();
    let count = ".entry k(.param .u64 out) {
          .reg .b32 %low, %high; .reg .b64 %space, %out; .reg .pred %p;
          mov.u32 %high, %envreg1; mov.u32 %low, %envreg2; mov.b64 %space, {%low, %high};
          setp.eq.u64 %p, %space, 0; @%p ret;
          ld.param.u64 %out, [out]; atom.add.u32 %low, [%space + 4], 1; red.max.u32 [%out], %low;
        }";
    let kernel = kernel_of(cuda, count);
    let out = cuda.upload(&[0]);
    assert_eq!((cuda.launch(kernel, 8, 0, &[out]), cuda.download(out)), (0, [0]));
    for _ in 0..2 {
        ok!(cuda, cuLaunchCooperativeKernel(kernel, 3, 1, 1, 2, 1, 1, 0, NULL, &[&out]));
        assert_eq!(cuda.download(out), [5]);
    }
}

#[test]
fn a_hidden_device_is_none() {
    let done = under_exec("", &[("CUDA_VISIBLE_DEVICES", "")], || {
        let library = fresh_library("libwarpsmith_cuda.so");
        assert_eq!([call!(library, cuInit(0)), call!(library, cuDeviceGetCount(&mut 0))], [100, NOT_INITIALIZED]);
    });
    done.success();
}

#[test]
fn a_forked_child_has_no_driver() {
    let done = under_exec("", &[], || {
        let cuda = Cuda::new();
        let mut status = 0;
        if fork() == 0 {
            _exit(10 * call!(cuda.library, cuInit(0)) + call!(cuda.library, cuCtxSynchronize()));
        }
        wait(&mut status);
        assert_eq!(status >> 8, 11 * NOT_INITIALIZED);
        ok!(cuda, cuCtxSynchronize());
    });
    done.success();
}

#[test]
fn deep_input_is_read_on_a_small_stack() {
    let deep = format!(".entry k() {{ .reg .b32 %r; mov.u32 %r, {}1{}; }}", "(".repeat(250), ")".repeat(250));
    let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(move || kernel_of(Cuda::new(), &deep));
    assert_ne!(thread.unwrap().join().unwrap(), NULL);
}

/// The exit status of a program that launches a kernel on too small a buffer, and then ends so.
fn status_after(options: &str, kernel: &CStr, end: impl FnOnce(Cuda)) -> Option<i32> {
    let done = under_exec(options, &[], || {
        let cuda = Cuda::new();
        cuda.launch(cuda.kernel(kernel), 2, 0, &[1, cuda.upload(&[0])]);
        end(cuda);
    });
    done.get_output().status.code()
}

fn ask(cuda: Cuda) {
    assert_ne!(call!(cuda.library, cuCtxSynchronize()), 0);
}

#[test]
fn a_fault_that_nobody_asked_about_fails_the_program() {
    assert_eq!(status_after("", c"scale", |cuda| ok!(cuda, cuCtxDestroy_v2(cuda.context))), Some(1));
}

#[test]
fn a_program_that_fails_keeps_its_status() {
    assert_eq!(status_after("--sanitize", c"scale", |_| process::exit(7)), Some(7));
}

#[test]
fn a_program_that_was_told_of_a_fault_chooses_its_status() {
    assert_eq!(status_after("", c"scale", ask), Some(0));
}

#[test]
fn a_sanitized_program_may_expect_an_assertion() {
    assert_eq!(status_after("--sanitize", c"fail", ask), Some(0));
}

#[test]
fn a_finding_fails_a_program_that_skips_its_exit_handlers() {
    assert_eq!(status_after("--sanitize", c"scale", |_| _exit(0)), Some(1));
}
