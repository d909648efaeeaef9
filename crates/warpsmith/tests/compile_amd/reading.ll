; A kernel's attributes and arguments are kept, and reach the note.
; compile: --emit llvm
; has: amdgpu_kernel void @k(ptr addrspace(1) %v0, ptr addrspace(4) byref([24 x i8]) align 8 %v1)
; has: "amdgpu-flat-work-group-size"="128,128" "amdgpu-waves-per-eu"="2" "amdgpu-num-vgpr"="64"
; has: !reqd_work_group_size
; has: "amdhsa_code_object_version", i32 500
; compile: --emit asm
; has: .amdhsa_code_object_version 5
; has: .size: 24
; has: .max_flat_workgroup_size: 128
; has: .reqd_workgroup_size:
; has: .uniform_work_group_size: 1
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) byref({ i64, i64, i32 }) align 8 %in) #0 !reqd_work_group_size !0 {
  %at = getelementptr i8, ptr addrspace(4) %in, i64 16
  %value = load i32, ptr addrspace(4) %at, align 4
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" "amdgpu-waves-per-eu"="2,4" "amdgpu-num-vgpr"="64" "uniform-work-group-size"="true" }
!llvm.module.flags = !{!1}
!0 = !{i32 64, i32 2, i32 1}
!1 = !{i32 1, !"amdhsa_code_object_version", i32 500}
; ---
; compile: --emit llvm -O0
; has: fence syncscope("wavefront") release
; has: fence syncscope("workgroup") acquire
; has: fence syncscope("agent") seq_cst
; has: fence acq_rel
; has: fdiv afn float
; has: fdiv float
define float @f(float %x) {
  fence syncscope("singlethread-one-as") release
  fence syncscope("workgroup") acquire
  fence syncscope("agent-one-as") seq_cst
  fence syncscope("one-as") acq_rel
  %rough = fdiv float 3.0, %x, !fpmath !{float 2.5}
  %near = fdiv float %rough, %x, !fpmath !{float 1.0}
  ret float %near
}
; ---
; What OpenCL says of the arguments.
; compile: --emit asm
; has: .access: read_only
; has: .name: picture
; has: .value_kind: image
; has: .value_kind: sampler
; has: .is_const: true
; has: .is_restrict: true
; has: .type_name: "real*"
; has: .language: "OpenCL C"
; has: .workgroup_size_hint:
define amdgpu_kernel void @k(ptr addrspace(4) %a, ptr addrspace(4) %b, ptr addrspace(1) %c) !kernel_arg_name !1 !kernel_arg_type !2 !kernel_arg_base_type !3 !kernel_arg_access_qual !4 !kernel_arg_type_qual !5 !work_group_size_hint !6 {
  ret void
}
!opencl.ocl.version = !{!0}
!0 = !{i32 2, i32 0}
!1 = !{!"picture", !"how", !"numbers"}
!2 = !{!"image2d_t", !"sampler_t", !"real*"}
!3 = !{!"image2d_t", !"sampler_t", !"float*"}
!4 = !{!"read_only", !"none", !"none"}
!5 = !{!"", !"", !"restrict const"}
!6 = !{i32 8, i32 8, i32 1}
; ---
; Address 0 of LDS is in use, so a null pointer is all ones there, in an initialiser too.
; run: zeros:i32:3
; out: arg0: i32[3] = [-1, -1, 1]
@stored = addrspace(1) global ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)), align 4
@first = internal addrspace(3) global i32 poison, align 4
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %a = load volatile i32, ptr addrspace(1) @stored, align 4
  %b = ptrtoint ptr addrspace(5) addrspacecast (ptr null to ptr addrspace(5)) to i32
  %generic = addrspacecast ptr addrspace(3) @first to ptr
  %is_there = icmp ne ptr %generic, null
  %c = zext i1 %is_there to i32
  %v0 = insertelement <3 x i32> poison, i32 %a, i32 0
  %v1 = insertelement <3 x i32> %v0, i32 %b, i32 1
  %v2 = insertelement <3 x i32> %v1, i32 %c, i32 2
  store <3 x i32> %v2, ptr addrspace(1) %out, align 4
  ret void
}
; ---
; A variadic argument is aligned to 4 bytes, whatever its size, as clang expects when it reads one.
; run: zeros:i64:2
; out: arg0: i64[2] = [12345678901, 12345678901]
define internal void @second(ptr addrspace(1) %out, ...) noinline {
  %list = alloca ptr, align 8, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %start = load ptr, ptr addrspace(5) %list, align 8
  %slot = getelementptr i8, ptr %start, i64 4
  %by_hand = load i64, ptr %slot, align 4
  store i64 %by_hand, ptr addrspace(1) %out, align 8
  %skipped = va_arg ptr addrspace(5) %list, i32
  %taken = va_arg ptr addrspace(5) %list, i64
  %next = getelementptr i64, ptr addrspace(1) %out, i64 1
  store i64 %taken, ptr addrspace(1) %next, align 8
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void (ptr addrspace(1), ...) @second(ptr addrspace(1) %out, i32 1, i64 12345678901)
  ret void
}
; ---
; compile: --emit llvm
; error: unknown scope "block"
; error: "workgroup"
define void @f() {
  fence syncscope("block") release
  ret void
}
; ---
; compile: --emit llvm
; error: this kernel is for an NVIDIA GPU
define ptx_kernel void @k() {
  ret void
}
; ---
; compile: --emit llvm
; error: a shader cannot be compiled
define amdgpu_ps void @k() {
  ret void
}
; ---
; compile: --emit llvm --arch gfx803
; error: compiling for gfx803 is not supported
; compile: --emit ptx
; error: gfx942 is an AMD GPU
define amdgpu_kernel void @k() {
  ret void
}
