//! nvJitLink's API, through the symbols of the built library, and the driver's loading of what it gives.

use std::ffi::CString;

use libloading::Library;

use crate::cuda::{Cuda, HEADER};
use crate::nvvm::compile_to_bytes;
use crate::{NULL, assert_has, fresh_library};

const CUBIN: u32 = 1;
const PTX: u32 = 2;
const LTO_IR: u32 = 3;
const ANY: u32 = 10;
const CALLER: &str = "
    define ptx_kernel void @k(ptr %out) {
      %value = call i32 @seven()
      store i32 %value, ptr %out
      ret void
    }
    declare i32 @seven()";
const CALLEE: &str = ".visible .func (.param .b32 result) seven() { st.param.b32 [result], 7; ret; }";

/// The cubin, or else the first status that is an error, with the log.
fn link(library: &Library, options: &str, inputs: &[(u32, &[u8])]) -> Result<Vec<u8>, (i32, String)> {
    let options: Vec<_> = options.split_whitespace().map(|word| CString::new(word).unwrap()).collect();
    let options: Vec<_> = options.iter().map(|word| word.as_ptr()).collect();
    let mut link = NULL;
    let mut statuses = vec![call!(library, __nvJitLinkCreate_12_9(&mut link, options.len() as u32, options.as_ptr()))];
    for (kind, bytes) in inputs {
        statuses.push(call!(library, nvJitLinkAddData(link, *kind, bytes.as_ptr(), bytes.len(), c"input".as_ptr())));
    }
    statuses.push(call!(library, __nvJitLinkComplete_13_0(link)));
    let failure = statuses.into_iter().find(|status| *status != 0);
    let mut size = 0usize;
    let mut bytes = vec![0; 1 << 16];
    let statuses = match failure {
        None => [
            call!(library, nvJitLinkGetLinkedCubinSize(link, &mut size)),
            call!(library, nvJitLinkGetLinkedCubin(link, bytes.as_mut_ptr())),
        ],
        Some(_) => [
            call!(library, nvJitLinkGetErrorLogSize(link, &mut size)),
            call!(library, nvJitLinkGetErrorLog(link, bytes.as_mut_ptr())),
        ],
    };
    assert_eq!((statuses, call!(library, nvJitLinkDestroy(&mut link)), link), ([0, 0], 0, NULL));
    bytes.truncate(size);
    failure.map_or(Ok(bytes.clone()), |status| Err((status, String::from_utf8(bytes).unwrap())))
}

#[test]
fn lto_ir_and_ptx_become_a_cubin_that_runs() {
    let library = fresh_library("libwarpsmith_nvvm.so");
    let (_, caller) = compile_to_bytes(library, CALLER, "-arch=compute_80 -gen-lto");
    let callee = format!("{HEADER}{CALLEE}");
    let part = link(library, "-arch=sm_80 -lto -r", &[(LTO_IR, &caller)]).unwrap();
    let cubin = link(library, "-arch=sm_80 -maxrregcount=9 -O3", &[(CUBIN, &part), (ANY, callee.as_bytes())]).unwrap();

    let cuda = Cuda::new();
    let kernel = get!(cuda, cuModuleGetFunction(cuda.load(&cubin).1, c"k".as_ptr()));
    let out = cuda.upload(&[0]);
    assert_eq!((cuda.launch(kernel, 1, 0, &[out]), cuda.download(out)), (0, [7]));
    assert_eq!(get!(cuda, cuFuncGetAttribute(4, kernel)), 9);
}

#[test]
fn calls_between_modules_are_inlined_or_mended() {
    let library = fresh_library("libwarpsmith_nvvm.so");
    let caller = "
        define ptx_kernel void @k(ptr %out) {
          %first = call float @clamp(i8 signext -3, float 1.5)
          %second = call float @clamp(i8 signext 3, float %first)
          %ignored = call ptr @keep(ptr %out, float %second)
          ret void
        }
        declare float @clamp(i8 signext, float)
        declare ptr @keep(ptr, float)";
    let (_, caller) = compile_to_bytes(library, caller, "-arch=compute_80 -gen-lto");
    for (frame, calls) in [("", 0), (".local .b32 unused;", 1)] {
        let callees = format!(
            "{HEADER}.visible .func (.param .b32 result) clamp(.param .b32 sign, .param .b32 x) {{
               .reg .s16 %r<1>; .reg .f32 %f; .reg .pred %p;
               ld.param.s8 %r0, [sign]; ld.param.f32 %f, [x]; setp.lt.s16 %p, %r0, 0; @%p bra $L0;
               add.f32 %f, %f, %f; st.param.f32 [result+0], %f; ret;
               $L0: st.param.f32 [result], 0f40000000; }}
             .visible .func keep(.param .b64 at, .param .b32 x) {{
               {frame} .reg .b64 %rd<2>; ld.param.u64 %rd0, [at]; ld.param.u32 %rd1, [x]; st.u32 [%rd0], %rd1; }}"
        );
        let cubin = link(library, "-arch=sm_80 -lto", &[(LTO_IR, &caller), (PTX, callees.as_bytes())]).unwrap();
        assert_eq!(String::from_utf8_lossy(&cubin).matches("\tcall").count(), calls);

        let cuda = Cuda::new();
        let kernel = get!(cuda, cuModuleGetFunction(cuda.load(&cubin).1, c"k".as_ptr()));
        let out = cuda.upload(&[0]);
        assert_eq!((cuda.launch(kernel, 1, 0, &[out]), cuda.download(out)), (0, [4f32.to_bits()]));
    }
}

#[test]
fn each_fault_has_its_code_and_its_log() {
    let library = fresh_library("libwarpsmith_nvvm.so");
    let (_, caller) = compile_to_bytes(library, CALLER, "-arch=compute_80 -gen-lto");
    let faulty = format!("{HEADER}.entry (");
    for (options, input, status, words) in [
        ("-arch=sm_80 -frobnicate", (LTO_IR, &caller[..]), 1, "-frobnicate"),
        ("-lto", (LTO_IR, &caller), 2, "-arch"),
        ("-arch=sm_80", (LTO_IR, &caller), 18, "-lto"),
        ("-arch=sm_80 -lto", (PTX, &caller), 12, "type"),
        ("-arch=sm_75 -lto", (LTO_IR, &caller), 4, "sm_80"),
        ("-arch=sm_80 -lto", (LTO_IR, &caller), 6, "undefined reference to `seven`"),
        ("-arch=sm_80 -lto", (LTO_IR, &caller[..6]), 3, "NVIDIA's LTO IR"),
        ("-arch=sm_80", (CUBIN, b"\x7fELF"), 3, "no PTX"),
        ("-arch=sm_80", (PTX, faulty.as_bytes()), 4, "input:4:"),
    ] {
        let (got, log) = link(library, options, &[input]).unwrap_err();
        assert_eq!(got, status, "{log}");
        assert_has(log, &[words]);
    }
}
