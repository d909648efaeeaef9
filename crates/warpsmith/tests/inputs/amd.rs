use warpsmith_base::Sources;

use crate::{Desk, assert_has};

const TANGENT: &str = "target triple = \"amdgpu11.00-amd-amdhsa\"
    define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %x = load float, ptr addrspace(1) %p
      %y = call float @llvm.tan.f32(float %x)
      store float %y, ptr addrspace(1) %p
      ret void
    }";

fn bitcode(text: &str) -> Vec<u8> {
    let module = warpsmith_llvm::read_text(Sources::default().add("text", text).unwrap(), &warpsmith_compiler::AMDGPU);
    warpsmith_llvm::write_bitcode(&module.unwrap())
}

#[test]
fn rocms_libraries_are_found_when_they_are_needed_and_may_need_each_other() {
    let desk = Desk::with(&[("k.ll", TANGENT)]);
    assert_has(&desk.fails("run k.ll zeros:f32:1"), &["`__ocml_tan_f32` is needed", "ocml.bc", "ROCM_PATH"]);
    let ocml = "declare i32 @__ockl_version()
        define linkonce_odr float @__ocml_tan_f32(float %x) {
          %version = call i32 @__ockl_version()
          %y = uitofp i32 %version to float
          ret float %y
        }";
    let ockl = "@__oclc_ISA_version = external addrspace(4) constant i32
        define linkonce_odr i32 @__ockl_version() {
          %version = load i32, ptr addrspace(4) @__oclc_ISA_version
          ret i32 %version
        }";
    desk.write("rocm/amdgcn/bitcode/ocml.bc", &bitcode(ocml));
    desk.write("rocm/amdgcn/bitcode/ockl.bc", &bitcode(ockl));
    assert_has(&desk.succeeds("run k.ll zeros:f32:1"), &["[11000"]);
    desk.write("own.ll", b"@__oclc_ISA_version = addrspace(4) constant i32 7");
    assert_has(&desk.succeeds("run k.ll --link own.ll zeros:f32:1"), &["[7"]);
}

#[test]
fn a_module_chooses_its_vendor_and_is_refused_for_the_other() {
    let kernel = "target triple = \"amdgcn-amd-amdhsa\"
        define amdgpu_kernel void @k() \"target-cpu\"=\"gfx1100\" \"target-features\"=\"+wavefrontsize64\" { ret void }";
    let desk = Desk::with(&[("a.ll", kernel), ("n.ll", "target triple = \"nvptx64-nvidia-cuda\"")]);
    desk.succeeds("compile a.ll n.ll --out-dir out");
    assert_has(&desk.succeeds("info out/a.hsaco"), &["gfx1100, linked", "64 lanes", "0 VGPRs, 0 SGPRs", "16 waves"]);
    assert_has(&desk.succeeds("info out/n.ptx"), &["sm_75"]);
    desk.succeeds("embed a.ll --host x86_64-linux -o host.o");
    let [host, code] = ["host.o", "out/a.hsaco"].map(|name| std::fs::read(desk.0.path().join(name)).unwrap());
    assert!(host.windows(code.len()).any(|bytes| bytes == code));
    assert_has(&desk.fails("compile a.ll --arch sm_80"), &["a.ll:1:", "is for an AMD GPU"]);
    assert_has(&desk.fails("compile n.ll --arch gfx942 -o n.hsaco"), &["n.ll:1:", "is for an NVIDIA GPU"]);
}

#[test]
fn lds_limits_the_occupancy() {
    let kernel = "@tile = addrspace(3) global [32768 x i8] poison
        define amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"1,256\" {
          store volatile i8 0, ptr addrspace(3) @tile
          ret void
        }";
    assert_has(&Desk::with(&[("k.ll", kernel)]).succeeds("info k.ll --arch gfx942 --json"), &["\"occupancy\": 2"]);
}

#[test]
fn builtins_lists_what_a_processor_has() {
    let desk = Desk::with(&[]);
    assert_has(&desk.succeeds("builtins permlane64 --arch gfx1100"), &["llvm.amdgcn.permlane64", "v_permlane64_b32"]);
    assert_has(&desk.fails("builtins permlane64 --arch gfx942"), &["is on gfx942"]);
    assert_has(&desk.succeeds("builtins amdgcn.mfma.f64 --json"), &["\"gfx90a\"", "\"signature\""]);
}

#[test]
#[ignore = "needs clang"]
fn hip_needs_no_rocm_and_its_faults_have_lines() {
    let source = "#include <hip/hip_runtime.h>
        __global__ void __launch_bounds__(64) count(unsigned *out) {
          __shared__ unsigned sum;
          sum = 0;
          __syncthreads();
          atomicAdd(&sum, threadIdx.x + STEP);
          __syncthreads();
          out[blockIdx.x] = sum + 100 * gridDim.x + 1000 * blockDim.x + 10000 * warpSize;
        }";
    let undefined = "__device__ int lost();\n__global__ void k(int *out) {\n  *out = lost();\n}";
    let desk = Desk::with(&[("k.hip", source), ("bad.hip", undefined)]);
    let run = "run k.hip --arch gfx1100 -D STEP=1 --block 4 zeros:u32:2 --grid";
    assert_has(&desk.succeeds(&format!("{run} 2")), &["[324210, 324210]"]);
    assert_has(&desk.fails(&format!("{run} 3")), &["k.hip:8:"]);
    let compile = "compile k.hip --arch gfx942 -D STEP=1 --emit asm";
    assert!(!desk.succeeds(compile).contains(".debug_line"));
    assert_has(&desk.succeeds(&format!("{compile} -g")), &[".debug_line", ".max_flat_workgroup_size: 64"]);
    assert_has(&desk.fails("compile bad.hip --arch gfx942 -o k.hsaco"), &["`lost()` is used", "bad.hip:3:10"]);
    assert_has(&desk.fails("compile k.hip -o k.hsaco"), &["--arch gfx942"]);
}

#[test]
#[ignore = "needs clang"]
fn opencl_names_its_arguments() {
    let source = "kernel void halve(global float *data, local int *spare, float by) { *data = *data / by; }";
    let desk = Desk::with(&[("k.cl", source), ("p.cl", "kernel void k() { printf(\"hello\"); }")]);
    let described = desk.succeeds("info k.cl --arch gfx90a --std CL2.0");
    assert_has(&described, &["global_buffer float* data", "dynamic_shared_pointer int* spare", "by_value float by"]);
    assert_has(&desk.fails("compile p.cl --arch gfx90a -o k.hsaco"), &["`printf` is not supported", "p.cl:1:19"]);
}
