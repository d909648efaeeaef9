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
; From clang, this spelling is CUDA's relaxed atomicAdd.
; compile:
; has: atom.add.u32
; lacks: fence
define void @f(ptr %p) {
  atomicrmw add ptr %p, i32 1 seq_cst
  ret void
}
!llvm.ident = !{!0}
!llvm.module.flags = !{!1}
!0 = !{!"clang version 22.1.0"}
!1 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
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
