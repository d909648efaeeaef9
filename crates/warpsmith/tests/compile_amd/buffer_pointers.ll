; A pointer steps through a buffer. What lies beyond its end reads as 0, and is not written.
; run: --block 2 iota:u32:8
; out: arg0: u32[8] = [0, 1, 12, 13, 14, 15, 6, 7]
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %rsrc = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 24, i32 159744)
  %start = addrspacecast ptr addrspace(8) %rsrc to ptr addrspace(7)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = getelementptr [2 x i32], ptr addrspace(7) %start, i32 1, i32 %lane
  %end = getelementptr i32, ptr addrspace(7) %first, i64 6
  br label %loop
loop:
  %at = phi ptr addrspace(7) [ %first, %entry ], [ %next, %loop ]
  %old = load i32, ptr addrspace(7) %at, align 4
  %new = add i32 %old, 10
  store i32 %new, ptr addrspace(7) %at, align 4
  %next = getelementptr i8, ptr addrspace(7) %at, i32 8
  %is_done = icmp eq ptr addrspace(7) %next, %end
  br i1 %is_done, label %done, label %loop
done:
  ret void
}
; ---
; Values of any shape are moved in pieces.
; run: iota:u8:48
; out: arg0: u8[48] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 47]
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %from = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %data, i16 0, i64 48, i32 159744)
  %to = getelementptr i8, ptr addrspace(7) %from, i32 24
  %whole = load <{ [2 x double], <2 x half>, i24 }>, ptr addrspace(7) %from, align 4
  store <{ [2 x double], <2 x half>, i24 }> %whole, ptr addrspace(7) %to, align 4
  ret void
}
; ---
; run: --block 4 zeros:u32:3
; out: arg0: u32[3] = [12, 9, 8]
; run: --block 4 zeros:u32:3 --arch gfx1201
; out: arg0: u32[3] = [12, 9, 8]
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %sum = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %data, i16 0, i64 12, i32 822243328)
  %old = atomicrmw add ptr addrspace(7) %sum, i32 3 syncscope("agent") seq_cst, align 4
  %flag = getelementptr i32, ptr addrspace(7) %sum, i32 1
  %pair = cmpxchg ptr addrspace(7) %flag, i32 0, i32 9 monotonic monotonic, align 4
  %last = getelementptr i32, ptr addrspace(7) %sum, i32 2
  %bits = ptrtoint ptr addrspace(7) %last to i160
  %again = inttoptr i160 %bits to ptr addrspace(7)
  %offset = trunc i160 %bits to i32
  store atomic i32 %offset, ptr addrspace(7) %again release, align 4
  ret void
}
; ---
; compile: --emit asm
; error: a buffer has no such atomic operation
define void @f(ptr addrspace(7) %at) {
  %old = atomicrmw nand ptr addrspace(7) %at, i32 3 monotonic, align 4
  ret void
}
