//! libNVVM's API, through the symbols of the built library.

use std::ffi::{CStr, CString};

use libloading::Library;

use crate::{NULL, assert_has, fresh_library, under_exec};

const INVALID_INPUT: i32 = 4;
const INVALID_PROGRAM: i32 = 5;
const ARITHMETIC: &str = "
    define float @f(float %a, float %b) {
      %quotient = fdiv float %a, %b
      %product = fmul float %quotient, %a
      %sum = fadd float %product, %b
      %root = call float @root(float %sum)
      ret float %root
    }
    declare float @root(float)";
const LIBRARY: &str = r#"
    @question = private constant [17 x i8] c"__CUDA_PREC_SQRT\00"
    define float @root(float %x) {
      %answer = call i32 @__nvvm_reflect(ptr @question)
      %precise = icmp ne i32 %answer, 0
      %near = call float @llvm.nvvm.sqrt.rn.f(float %x)
      %rough = call float @llvm.nvvm.sqrt.approx.f(float %x)
      %root = select i1 %precise, float %near, float %rough
      ret float %root
    }
    define void @unused() { ret void }
    declare i32 @__nvvm_reflect(ptr)
    declare float @llvm.nvvm.sqrt.rn.f(float)
    declare float @llvm.nvvm.sqrt.approx.f(float)"#;

/// The statuses of verifying and of compiling, and then the PTX or the log.
fn compile(nvvm: &Library, module: impl AsRef<[u8]>, options: &str) -> ([i32; 2], String) {
    let (statuses, text) = compile_to_bytes(nvvm, module, options);
    (statuses, String::from_utf8(text).unwrap())
}

pub fn compile_to_bytes(nvvm: &Library, module: impl AsRef<[u8]>, options: &str) -> ([i32; 2], Vec<u8>) {
    let module = module.as_ref();
    let mut program = NULL;
    let options: Vec<_> = options.split_whitespace().map(|word| CString::new(word).unwrap()).collect();
    let options: Vec<_> = options.iter().map(|word| word.as_ptr()).collect();
    assert_eq!(call!(nvvm, nvvmCreateProgram(&mut program)), 0);
    assert_eq!(call!(nvvm, nvvmAddModuleToProgram(program, module.as_ptr(), module.len(), c"m.ll".as_ptr())), 0);
    assert_eq!(call!(nvvm, nvvmLazyAddModuleToProgram(program, LIBRARY.as_ptr(), LIBRARY.len(), NULL)), 0);
    let verified = call!(nvvm, nvvmVerifyProgram(program, options.len() as i32, options.as_ptr()));
    let compiled = call!(nvvm, nvvmCompileProgram(program, options.len() as i32, options.as_ptr()));
    let mut size = 0usize;
    let mut text = vec![b'?'; 1 << 16];
    let statuses = match compiled {
        0 => [
            call!(nvvm, nvvmGetCompiledResultSize(program, &mut size)),
            call!(nvvm, nvvmGetCompiledResult(program, text.as_mut_ptr())),
        ],
        _ => [
            call!(nvvm, nvvmGetProgramLogSize(program, &mut size)),
            call!(nvvm, nvvmGetProgramLog(program, text.as_mut_ptr())),
        ],
    };
    assert_eq!((statuses, text[size]), ([0, 0], b'?'));
    assert_eq!(call!(nvvm, nvvmDestroyProgram(&mut program)), 0);
    ([verified, compiled], CStr::from_bytes_with_nul(&text[..size]).unwrap().to_bytes().to_vec())
}

#[test]
fn options_rule_the_arithmetic() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    for (options, wanted) in [
        ("", &[".target sm_52", "div.rn.f32", "fma.rn.f32", "sqrt.rn.f32"]),
        ("-arch=compute_90a -fma=0 -g", &[".target sm_90a", "div.rn.f32", "mul.rn.f32", "add.rn.f32"]),
        (
            "-ptx-version-target=94 -arch=compute_100 -nvvm-latest",
            &[".version 9.4", "sm_100", "div.rn.f32", "fma.rn.f32"],
        ),
        ("-opt=3 -ftz=1 -prec-div=0 -prec-sqrt=0", &["sm_52", "div.full.ftz.f32", "fma.rn.ftz.f32", "sqrt.approx.f32"]),
    ] {
        let (statuses, ptx) = compile(nvvm, ARITHMETIC, options);
        assert_eq!(statuses, [0, 0], "{ptx}");
        assert_has(&ptx, wanted);
        assert!(!ptx.contains("unused"));
    }
}

#[test]
fn the_options_overrule_fast_math_flags() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    let fast = "define float @f(float %a, float %b) {
        %quotient = fdiv fast float %a, %b
        %root = call fast float @llvm.sqrt.f32(float %quotient)
        ret float %root }";
    assert_has(&compile(nvvm, fast, "").1, &["div.rn.f32", "sqrt.rn.f32"]);
    assert_has(&compile(nvvm, fast, "-prec-div=0 -prec-sqrt=0").1, &["div.full.f32", "sqrt.approx.f32"]);
}

#[test]
fn each_fault_has_its_code_and_its_log() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    for (module, options, wanted, words) in [
        ("define void @f() {\n  frobnicate\n}", "", [6, 9], "m.ll:2:3"),
        ("!nvvmir.version = !{!0}\n!0 = !{i32 1, i32 11}", "", [3, 3], "1.11"),
        (ARITHMETIC, "-arch=compute_10", [7, 7], "compute_10"),
        (ARITHMETIC, "-frobnicate", [7, 7], "-frobnicate"),
    ] {
        let (statuses, log) = compile(nvvm, module, options);
        assert_eq!(statuses, wanted, "{log}");
        assert_has(log, &[words]);
    }
}

#[test]
fn the_version_of_llvm_is_given_for_an_architecture() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    let mut major = 0;
    assert_eq!(call!(nvvm, nvvmLLVMVersion(c"sm_80".as_ptr(), &mut major)), INVALID_INPUT);
    assert_eq!((call!(nvvm, nvvmLLVMVersion(c"compute_107f".as_ptr(), &mut major)), major), (0, 22));
}

#[test]
fn null_pointers_and_stale_handles_are_errors() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    let mut program = NULL;
    assert_eq!(call!(nvvm, nvvmCreateProgram(NULL)), INVALID_PROGRAM);
    assert_eq!(call!(nvvm, nvvmCreateProgram(&mut program)), 0);
    assert_eq!(call!(nvvm, nvvmAddModuleToProgram(program, NULL, 4usize, NULL)), INVALID_INPUT);
    assert_eq!(call!(nvvm, nvvmGetProgramLog(program, NULL)), INVALID_INPUT);
    assert_eq!(call!(nvvm, nvvmCompileProgram(program, 1, NULL)), 7);
    assert_eq!(call!(nvvm, nvvmCompileProgram(program, 0, NULL)), 8);
    let stale = program;
    assert_eq!([0; 2].map(|_| call!(nvvm, nvvmDestroyProgram(&mut program))), [0, INVALID_PROGRAM]);
    assert_eq!(call!(nvvm, nvvmVerifyProgram(stale, 0, NULL)), INVALID_PROGRAM);
}

#[test]
fn under_the_sanitizer_an_unset_variable_stays_in_sight() {
    let done = under_exec("--sanitize", &[], || {
        let unset = "define i32 @f() {\n  %slot = alloca i32\n  %value = load i32, ptr %slot\n  ret i32 %value\n}";
        assert_has(&compile(fresh_library("libwarpsmith_nvvm.so"), unset, "").1, &["%sanitizer_unset"]);
    });
    done.success();
}

#[test]
fn a_kernels_noinline_is_only_warned_of_and_a_missing_result_is_dropped() {
    let nvvm = fresh_library("libwarpsmith_nvvm.so");
    let module = "define ptx_kernel void @k() noinline { %none = call ptr @unused() ret void } declare ptr @unused()";
    let (statuses, ptx) = compile(nvvm, module, "");
    assert!(statuses == [0, 0] && !ptx.contains("call"), "{ptx}");
}
