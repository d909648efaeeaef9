; Inline PTX and rare intrinsics run on the machine, with the interpreter's memory.
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-n16:32:64"

; The carry flag outlives a statement.
; check: --kernel carried u32:0xffffffff zeros:u32:2
; out: agrees exactly
; check: --kernel carried u32:0xffffffff zeros:u32:2
; change: addc.u32 => add.u32
; error: `arg1[1]` is 0, but the IR gives 1
define ptx_kernel void @carried(i32 %x, ptr %out) {
  %low = call i32 asm sideeffect "add.cc.u32 $0, $1, $2;", "=r,r,n"(i32 %x, i32 3)
  %high = call i32 asm sideeffect "addc.u32 $0, 0, 0;", "=r"()
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %low, ptr %out
  store i32 %high, ptr %second
  ret void
}

; Lanes that parted meet again for a matrix load, and for `activemask`.
; check: --kernel matrix --arch sm_80 --grid 2 --block 64 random:u32:256 zeros:u32:128
; out: agrees exactly
; check: --kernel matrix --arch sm_80 --block 64 random:u32:255 zeros:u32:128
; error: the kernel is at fault: an access of 16 bytes is out of bounds, at offset 1008 of arg0
; error: thread (63,0,0)
@tile = internal addrspace(3) global [64 x <4 x i32>] undef, align 16
define ptx_kernel void @matrix(ptr %in, ptr %out) #0 {
entry:
  %t = call i32 asm "mov.u32 $0, %tid.x;", "=r"()
  %from = getelementptr <4 x i32>, ptr %in, i32 %t
  %row = getelementptr <4 x i32>, ptr addrspace(3) @tile, i32 %t
  call void asm sideeffect "cp.async.cg.shared.global [$0], [$1], 16; cp.async.wait_all;", "r,l,~{memory}"(ptr addrspace(3) %row, ptr %from)
  call void @llvm.nvvm.barrier0()
  %is_odd = trunc i32 %t to i1
  br i1 %is_odd, label %odd, label %joined
odd:
  %some = call i32 @llvm.nvvm.activemask()
  br label %joined
joined:
  %mask = phi i32 [%some, %odd], [0, %entry]
  %all = call i32 @llvm.nvvm.activemask()
  %word = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.trans.b16.p3(ptr addrspace(3) %row)
  %masks = sub i32 %all, %mask
  %both = xor i32 %word, %masks
  %block = call i32 asm "mov.u32 $0, %ctaid.x;", "=r"()
  %to = getelementptr [64 x i32], ptr %out, i32 %block, i32 %t
  store i32 %both, ptr %to
  ret void
}

; A generic pointer to the stack, a tied operand, a predicate, and an `exit`.
; check: --kernel reaching --block 4 iota:u32:4
; out: agrees exactly
define ptx_kernel void @reaching(ptr %out) {
  %slot = alloca i32
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_odd = trunc i32 %t to i1
  store i32 70, ptr %slot
  %value = call i32 asm sideeffect "@$3 ld.b32 $0, [$2];", "=r,0,l,b,~{memory}"(i32 50, ptr %slot, i1 %is_odd)
  call void asm sideeffect "{ .reg .pred p; setp.eq.u32 p, $0, 2; @p exit; }", "r"(i32 %t)
  %to = getelementptr i32, ptr %out, i32 %t
  store i32 %value, ptr %to
  ret void
}

attributes #0 = { "target-cpu"="sm_80" }
