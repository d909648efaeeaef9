; The switches of ROCm's libraries follow the target, and what they rule out goes even at -O0.
; run: zeros:i32:4
; out: arg0: i32[4] = [9402, 600, 6, 64]
; run: zeros:i32:4 --arch gfx1201
; out: arg0: i32[4] = [12001, 600, 5, 32]
; run: zeros:i32:4 --arch gfx1030 --wave64
; out: arg0: i32[4] = [10300, 600, 6, 64]
@__oclc_ISA_version = external addrspace(4) constant i32
@__oclc_ABI_version = external addrspace(4) constant i32
@__oclc_wavefrontsize_log2 = external addrspace(4) constant i32
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %isa = load i32, ptr addrspace(4) @__oclc_ISA_version, align 4
  %abi = load i32, ptr addrspace(4) @__oclc_ABI_version, align 4
  %log = load i32, ptr addrspace(4) @__oclc_wavefrontsize_log2, align 4
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  %is_gfx950 = icmp eq i32 %isa, 9500
  br i1 %is_gfx950, label %only_there, label %anywhere
only_there:
  %random = call i32 @llvm.amdgcn.prng.b32(i32 1)
  store i32 %random, ptr addrspace(1) %out, align 4
  ret void
anywhere:
  %v0 = insertelement <4 x i32> poison, i32 %isa, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %abi, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %log, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %lanes, i32 3
  store <4 x i32> %v3, ptr addrspace(1) %out, align 4
  ret void
}
; ---
; A function that nothing uses goes, and a weak reference that nothing defines is null.
; compile: --emit asm -O0
; has: k:
; lacks: unused
; lacks: optional
; run: iota:i32:2
; out: arg0: i32[2] = [7, 1]
declare extern_weak i32 @optional()
define weak void @unused() {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %is_missing = icmp eq ptr @optional, null
  %value = select i1 %is_missing, i32 7, i32 8
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
; ---
; compile: --emit hsaco
; error: `elsewhere` is used, but nothing defines it
; compile: --emit asm
; has: elsewhere@gotpcrel32@lo
declare void @elsewhere()
define amdgpu_kernel void @k() {
  call void @elsewhere()
  ret void
}
; ---
; A kernel that is called takes its aggregate through a plain pointer.
; run: --kernel outer zeros:i32:1 bytes:0100000002000000
; out: arg0: i32[1] = [2]
define amdgpu_kernel void @inner(ptr addrspace(1) %out, ptr addrspace(4) byref([2 x i32]) align 4 %in) {
  %at = getelementptr i32, ptr addrspace(4) %in, i64 1
  %value = load i32, ptr addrspace(4) %at, align 4
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
define amdgpu_kernel void @outer(ptr addrspace(1) %out, ptr addrspace(4) byref([2 x i32]) align 4 %in) {
  call void @inner(ptr addrspace(1) %out, ptr addrspace(4) byref([2 x i32]) align 4 %in)
  ret void
}
; ---
; A fault names its line, by way of the code object's line table.
; run: null
; error: a.hip:7:3
define amdgpu_kernel void @k(ptr addrspace(1) %out) !dbg !3 {
  store i32 1, ptr addrspace(1) %out, align 4, !dbg !4
  ret void, !dbg !5
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "a.hip", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", scope: !1, file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 7, column: 3, scope: !3)
!5 = !DILocation(line: 8, column: 1, scope: !3)
