; compile: --arch sm_70
; has: fence.sc.sys;
; has: atom.acq_rel.sys.add.u32
; has: atom.release.cta.exch.b32
; has: ld.acquire.gpu.b32
; has: st.relaxed.sys.b32
; has: fence.acq_rel.cta;
; compile: --arch sm_50
; has: membar.sys;
; has: atom.add.u32
; has: membar.sys;
; has: membar.cta;
; has: atom.exch.b32
; has: ld.volatile.b32
; has: membar.gl;
define void @f(ptr %p) {
  atomicrmw add ptr %p, i32 1 seq_cst
  atomicrmw xchg ptr %p, i32 1 syncscope("block") release
  %v = load atomic i32, ptr %p syncscope("device") acquire, align 4
  store atomic i32 %v, ptr %p monotonic, align 4
  fence syncscope("cluster") release
  ret void
}
; ---
; Threads that fight over single bytes of one word, and over a half.
; run: --block 100 zeros:u8:4 zeros:f16:2
; out: arg0: u8[4] = [34, 33, 33, 0]
; out: arg1: f16[2] = [0.0, -100.0]
; run: --arch sm_50 --block 100 zeros:u8:4 zeros:f16:2
; out: arg0: u8[4] = [34, 33, 33, 0]
; out: arg1: f16[2] = [0.0, -100.0]
define ptx_kernel void @k(ptr %bytes, ptr %halves) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %index = urem i32 %thread, 3
  %byte = getelementptr i8, ptr %bytes, i32 %index
  atomicrmw add ptr %byte, i8 1 monotonic
  %half = getelementptr half, ptr %halves, i32 1
  atomicrmw fsub ptr %half, half 1.0 acq_rel
  ret void
}
; ---
; run: iota:u8:4
; out: arg0: u8[4] = [0, 9, 2, 1]
define ptx_kernel void @k(ptr %p) {
  %second = getelementptr i8, ptr %p, i32 1
  %third = getelementptr i8, ptr %p, i32 2
  %last = getelementptr i8, ptr %p, i32 3
  %won = cmpxchg ptr %second, i8 1, i8 9 acq_rel monotonic
  %lost = cmpxchg weak ptr %third, i8 1, i8 9 monotonic seq_cst
  %yes = extractvalue { i8, i1 } %won, 1
  %no = extractvalue { i8, i1 } %lost, 1
  %right = icmp ugt i1 %yes, %no
  %flag = zext i1 %right to i8
  store i8 %flag, ptr %last
  ret void
}
; ---
; Through a generic pointer, an atomic operation may meet the stack, where PTX has none.
; run: --sanitize zeros:u32:2 i32:1
; out: arg0: u32[2] = [0, 265]
; run: --sanitize zeros:u32:2 i32:0
; out: arg0: u32[2] = [265, 0]
define internal void @update(ptr %p) noinline {
  store atomic i32 3, ptr %p release, align 4
  %old = atomicrmw add ptr %p, i32 4 seq_cst
  %pair = cmpxchg ptr %p, i32 7, i32 9 monotonic monotonic
  %byte = getelementptr i8, ptr %p, i64 1
  %narrow = atomicrmw xchg ptr %byte, i8 1 monotonic
  ret void
}
define ptx_kernel void @k(ptr %out, i32 %on_stack) {
  %slot = alloca i32
  store i32 0, ptr %slot
  %c = icmp ne i32 %on_stack, 0
  %p = select i1 %c, ptr %slot, ptr %out
  call void @update(ptr %p)
  %same = atomicrmw or ptr %p, i32 0 monotonic
  %value = load atomic i32, ptr %slot acquire, align 4
  %second = getelementptr i32, ptr %out, i64 1
  store i32 %value, ptr %second
  ret void
}
; ---
; A kernel with no stack memory need not ask.
; compile:
; lacks: isspacep
define ptx_kernel void @k(ptr %table) {
  %p = load ptr, ptr %table
  %old = atomicrmw add ptr %p, i32 1 monotonic
  ret void
}
; ---
; Only the functions behind CUDA's own atomics are relaxed. Inlined, they are known by their header's lines.
; compile: --arch sm_80
; has: atom.global.add.u32
; has: atom.global.cas.b32
; has: fence.sc.sys
; has: atom.acq_rel.sys.global.xor.b32
; has: atom.global.or.b32
define internal void @_ZL12__iAtomicAddPii(ptr %p) alwaysinline {
  %old = atomicrmw add ptr %p, i32 1 seq_cst
  %pair = cmpxchg ptr %p, i32 1, i32 2 seq_cst seq_cst
  ret void
}
define ptx_kernel void @k(ptr %p) !dbg !3 {
  call void @_ZL12__iAtomicAddPii(ptr %p), !dbg !5
  %own = atomicrmw xor ptr %p, i32 1 seq_cst, !dbg !5
  %inlined = atomicrmw or ptr %p, i32 1 seq_cst, !dbg !6
  ret void
}
!llvm.ident = !{!0}
!llvm.module.flags = !{!1, !7}
!llvm.dbg.cu = !{!2}
!0 = !{!"clang version 22"}
!1 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!2 = distinct !DICompileUnit(language: DW_LANG_C, file: !DIFile(filename: "k.cu", directory: ""))
!3 = distinct !DISubprogram(name: "k", file: !DIFile(filename: "k.cu", directory: ""), unit: !2, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "f", file: !DIFile(filename: "include/__clang_cuda_device_functions.h", directory: ""), unit: !2, spFlags: DISPFlagDefinition)
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocation(line: 2, scope: !4, inlinedAt: !5)
!7 = !{i32 2, !"Debug Info Version", i32 3}
