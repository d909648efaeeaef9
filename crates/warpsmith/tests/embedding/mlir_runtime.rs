//! The `mgpu` functions, on the CPU and through a driver.

use std::ffi::{CStr, CString};
use std::ptr::from_ref;

use libloading::Library;

use crate::{KERNELS, NULL, assert_has, fresh_library, under_exec};

fn launch(runtime: &Library, kernel: &CStr, threads: i64, arguments: &[usize]) {
    let module = call!(runtime, mgpuModuleLoadJIT(CString::new(KERNELS).unwrap().as_ptr(), 2) -> usize);
    let function = call!(runtime, mgpuModuleGetFunction(module, kernel.as_ptr()) -> usize);
    let (each, one): (Vec<_>, _) = (arguments.iter().map(from_ref).collect(), 1i64);
    call!(runtime, mgpuLaunchKernel(function, one, one, one, threads, one, one, 0, NULL, each.as_ptr(), NULL) -> ());
    call!(runtime, mgpuModuleUnload(module) -> ());
}

fn use_each_kind_of_memory() {
    let runtime = fresh_library("libwarpsmith_mlir_runtime.so");
    let mut host = [1u32, 2, 3, 4];
    let address = host.as_mut_ptr() as usize;
    let [own, shared] = [0u8, 1].map(|is_shared| call!(runtime, mgpuMemAlloc(8usize, NULL, is_shared) -> usize));
    call!(runtime, mgpuMemset32(own, 10, 2usize, NULL) -> ());
    launch(runtime, c"scale", 2, &[2, own]);
    call!(runtime, mgpuMemcpy(shared, own, 8usize, NULL) -> ());
    launch(runtime, c"scale", 1, &[2, shared]);
    call!(runtime, mgpuMemcpy(address, shared, 8usize, NULL) -> ());
    // Two views that overlap: the first three elements, and the last two. Each is pointers, offset, size and stride.
    let views = [[address, address, 0, 3, 1], [address, address, 2, 2, 1]];
    views.iter().for_each(|view| call!(runtime, mgpuMemHostRegisterMemRef(1usize, view, 4usize) -> ()));
    launch(runtime, c"scale", 4, &[1, address]);
    views.iter().for_each(|view| call!(runtime, mgpuMemHostUnregisterMemRef(1usize, view, 4usize) -> ()));
    [own, shared].into_iter().for_each(|memory| call!(runtime, mgpuMemFree(memory, NULL) -> ()));
    assert_eq!(host, [60, 30, 8, 9]);
}

#[test]
fn memory_of_each_kind_serves_on_the_cpu() {
    under_exec("--sanitize", &[], use_each_kind_of_memory).success().stderr("");
}

#[test]
fn memory_of_each_kind_serves_through_a_driver() {
    let done = under_exec("", &[], || {
        // SAFETY: no other test runs in this process.
        unsafe { std::env::set_var("WARPSMITH_DEVICE", "cuda") };
        use_each_kind_of_memory();
        launch(fresh_library("libwarpsmith_mlir_runtime.so"), c"scale", 1, &[1, NULL]);
    });
    let errors = done.code(1).get_output().stderr.clone();
    assert!(errors.starts_with(b"warpsmith: in kernel `scale`"), "{}", errors.escape_ascii());
    assert_has(errors, &["CUDA_ERROR_ILLEGAL_ADDRESS"]);
}

#[test]
fn a_failure_is_told_and_the_program_goes_on_to_fail() {
    let done = under_exec("", &[], || {
        let runtime = fresh_library("libwarpsmith_mlir_runtime.so");
        assert_eq!(call!(runtime, mgpuModuleLoadJIT(NULL, 0) -> usize), NULL);
        call!(runtime, mgpuMemFree(64usize, NULL) -> ());
        launch(runtime, c"absent", 1, &[]);
        launch(runtime, c"scale", 1, &[1, NULL]);
        launch(runtime, c"greet", 1, &[]);
    });
    let done = done.code(1);
    let told = ["a pointer is null", "not from a gpu.alloc", "no kernel `absent`", "function is null", "out of bounds"];
    assert_has(&done.get_output().stderr, &told);
    assert_has(&done.get_output().stdout, &["hello\n"]);
}

#[test]
fn a_failure_ends_a_sanitized_program() {
    let fault = || launch(fresh_library("libwarpsmith_mlir_runtime.so"), c"scale", 1, &[1, NULL]);
    assert_has(&under_exec("--sanitize", &[], fault).code(1).get_output().stderr, &["out of bounds"]);
}

/// Once the host has set a flag, the second block of a cluster copies four words from row 1 of a tensor, and adds its
/// rank to the last.
const LATE_COPY: &CStr = c".version 8.0
.target sm_90
.address_size 64
.entry late_copy(.param .u64 map, .param .u64 flag) {
    .reg .pred %p; .reg .b32 %r<3>; .reg .b64 %rd<3>;
    .shared .align 128 .b32 row[4]; .shared .align 8 .b64 arrived;
    mov.u32 %r0, %cluster_ctarank; setp.eq.u32 %p, %r0, 0; @%p ret;
    ld.param.u64 %rd0, [map]; ld.param.u64 %rd1, [flag];
FLAG: ld.volatile.u32 %r1, [%rd1]; setp.eq.u32 %p, %r1, 0; @%p bra FLAG;
    mbarrier.init.shared.b64 [arrived], 1;
    mbarrier.arrive.expect_tx.shared.b64 %rd2, [arrived], 16;
    mov.u32 %r2, 0;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [row], [%rd0, {%r2, %r0}], [arrived];
COPY: mbarrier.try_wait.shared.b64 %p, [arrived], %rd2; @!%p bra COPY;
    ld.shared.u32 %r1, [row + 12]; add.u32 %r1, %r1, %r0; st.u32 [%rd1], %r1;
}";

#[test]
fn a_cluster_copies_through_either_kind_of_map_while_the_host_goes_on() {
    let done = under_exec("", &[], || {
        let runtime = fresh_library("libwarpsmith_mlir_runtime.so");
        let module = call!(runtime, mgpuModuleLoadJIT(LATE_COPY.as_ptr(), 2) -> usize);
        let function = call!(runtime, mgpuModuleGetFunction(module, c"late_copy".as_ptr()) -> usize);
        let [tensor, flag, own_map] =
            [32usize, 4, 128].map(|size| call!(runtime, mgpuMemAlloc(size, NULL, 1u8) -> usize));
        call!(runtime, mgpuMemcpy(tensor, &[0u32, 10, 20, 30, 40, 50, 60, 70], 32usize, NULL) -> ());
        let descriptor = [tensor, tensor, 0, 2, 4, 4, 1];
        let map =
            call!(runtime, mgpuTensorMapEncodeTiledMemref(2usize, &descriptor, 2, 0, 0, 0, 0, &[1i64, 4]) -> usize);
        call!(runtime, mgpuTensorMapEncodeTiled(own_map, 2, 2, tensor, &[4u64, 2], &16u64, &[4, 1], &[1, 1], 0, 0, 0, 0) -> ());
        for map in [map, own_map] {
            let stream = call!(runtime, mgpuStreamCreate() -> usize);
            let [one, two] = [1i64, 2];
            let each = [&map, &flag];
            let mut result = 0u32;
            call!(runtime, mgpuMemset32(flag, 0, 1usize, NULL) -> ());
            call!(runtime, mgpuLaunchClusterKernel(
                function, two, one, one, two, one, one, one, one, one, 0, stream, &each, NULL
            ) -> ());
            call!(runtime, mgpuMemset32(flag, 1, 1usize, NULL) -> ());
            call!(runtime, mgpuMemcpy(&mut result, flag, 4usize, stream) -> ());
            assert_eq!(result, 71);
        }
    });
    done.success().stderr("");
}
