; Constraints, tied operands, modifiers, and a label in a loop that is unrolled.
; run: --arch sm_80 i32:5 zeros:i32:4
; out: arg1: i32[4] = [15, 7, 8, 9]
define ptx_kernel void @k(i32 %x, ptr %out) {
entry:
  %tied = call i32 asm "add.s32 $0, $0, $1;", "=r,r,0"(i32 10, i32 %x)
  %is_five = icmp eq i32 %x, 5
  %both = call { i32, i8 } asm "selp.b32 $0, 7, 9, $2; add.u16 $1, $3, ${4:n};", "=r,=c,b,h,n"(i1 %is_five, i16 300, i32 36)
  %chosen = extractvalue { i32, i8 } %both, 0
  %byte = extractvalue { i32, i8 } %both, 1
  %wide = zext i8 %byte to i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %more, %loop ]
  %more = call i32 asm sideeffect "add.u32 $0, $1, 1; bra OVER${:uid}; mov.u32 $0, 0; OVER${:uid}:", "=r,r"(i32 %sum)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 4
  br i1 %again, label %loop, label %done
done:
  call void asm sideeffect "{ .reg .b32 $$t; mov.b32 $$t, $4; st.v4.b32 [$0], {$1, $2, $3, $$t}; }", "l,r,r,r,r,~{memory}"(ptr %out, i32 %tied, i32 %chosen, i32 %wide, i32 %more)
  ret void
}
; ---
; Short pointers into shared memory, as Triton has them. The version rises to what the assembly needs.
; compile: --arch sm_80
; has: .version 7.4
; has: cp.async.cg.shared.global.L2::128B [%r
target datalayout = "e-p3:32:32"
@buffer = external addrspace(3) global [0 x i8], align 16
define ptx_kernel void @k(ptr addrspace(1) %from, i32 %offset) {
  %to = getelementptr i8, ptr addrspace(3) @buffer, i32 %offset
  call void asm sideeffect "cp.async.cg.shared.global.L2::128B [$0], [$1], 16;", "r,l"(ptr addrspace(3) %to, ptr addrspace(1) %from)
  ret void
}
; ---
; An integer that is too wide for its constraint is cut, and a result is widened with zeros.
; run: zeros:u64:3 u32:0x50003 u64:0x700000006
; out: arg0: u64[3] = [3, 6, 1]
define ptx_kernel void @k(ptr %out, i32 %word, i64 %wide) {
  %half = call i64 asm "mov.b16 $0, $1;", "=h,h"(i32 %word)
  %low = call i64 asm "mov.b32 $0, $1;", "=r,r"(i64 %wide)
  %odd = call i64 asm "xor.pred $0, $1, $2;", "=b,b,b"(i32 %word, i64 %wide)
  %1 = insertvalue [3 x i64] undef, i64 %half, 0
  %2 = insertvalue [3 x i64] %1, i64 %low, 1
  %3 = insertvalue [3 x i64] %2, i64 %odd, 2
  store [3 x i64] %3, ptr %out
  ret void
}
; ---
; One statement writes to a constant input, and the next reads it, as in CUTLASS's changes to tensor maps.
; run: --block 1 zeros:u32:1
; out: arg0: u32[1] = [7]
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @written_input(ptr %out) {
  call void asm sideeffect "mov.u32 $0, 7;", "r"(i32 0)
  call void asm sideeffect "st.u32 [$0], $1;", "l,r,~{memory}"(ptr %out, i32 0)
  ret void
}
