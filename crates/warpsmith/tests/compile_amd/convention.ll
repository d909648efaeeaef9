; Recursion to a depth that differs between lanes, with values that live across the calls.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [1, 2, 3, 5, 8, 13, 21, 34]
define internal i32 @fibonacci(i32 %n) noinline {
  %is.small = icmp ult i32 %n, 2
  br i1 %is.small, label %small, label %large
small:
  ret i32 %n
large:
  %n1 = sub i32 %n, 1
  %n2 = sub i32 %n, 2
  %a = call i32 @fibonacci(i32 %n1)
  %b = call i32 @fibonacci(i32 %n2)
  %sum = add i32 %a, %b
  ret i32 %sum
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %n = add i32 %t, 2
  %result = call i32 @fibonacci(i32 %n)
  store i32 %result, ptr addrspace(1) %mine
  ret void
}
; ---
; Lanes call different functions. One needs the work-item's id, and the other a variable in LDS.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [40, 1, 42, 9, 44, 25, 46, 49]
@base = internal addrspace(3) global i32 poison
@table = internal addrspace(1) global [2 x ptr] [ptr @add_base, ptr @times_id]
define internal i32 @add_base(i32 %x) {
  %base = load i32, ptr addrspace(3) @base
  %sum = add i32 %x, %base
  ret i32 %sum
}
define internal i32 @times_id(i32 %x) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %product = mul i32 %x, %id
  ret i32 %product
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 40, ptr addrspace(3) @base
  %which = and i32 %t, 1
  %slot = getelementptr ptr, ptr addrspace(1) @table, i32 %which
  %callee = load ptr, ptr addrspace(1) %slot
  %result = call i32 %callee(i32 %t)
  store i32 %result, ptr addrspace(1) %mine
  ret void
}
; ---
; An argument and a result that are too long for the registers, beside a copy on the stack and narrow values.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [4294967294, 2, 6, 10, 14, 18, 22, 26]
define internal <40 x i32> @mix(<40 x i32> %long, ptr addrspace(5) byval(i32) %copy, i8 signext %small, i1 %flag) noinline {
  %word = load i32, ptr addrspace(5) %copy
  store i32 0, ptr addrspace(5) %copy
  %last = extractelement <40 x i32> %long, i32 39
  %wide = sext i8 %small to i32
  %bit = zext i1 %flag to i32
  %a = add i32 %last, %word
  %b = add i32 %a, %wide
  %c = add i32 %b, %bit
  %result = insertelement <40 x i32> %long, i32 %c, i32 38
  ret <40 x i32> %result
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %slot = alloca i32, addrspace(5)
  store i32 %t, ptr addrspace(5) %slot
  %twice = shl i32 %t, 1
  %long = insertelement <40 x i32> zeroinitializer, i32 %twice, i32 39
  %result = call <40 x i32> @mix(<40 x i32> %long, ptr addrspace(5) byval(i32) %slot, i8 signext -3, i1 true)
  %mixed = extractelement <40 x i32> %result, i32 38
  %kept = load i32, ptr addrspace(5) %slot
  %sum = add i32 %mixed, %kept
  store i32 %sum, ptr addrspace(1) %mine
  ret void
}
; ---
; Each lane asks for another amount of stack, and a call comes after it.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [9, 10, 11, 12, 13, 14, 15, 16]
define internal void @scribble() noinline {
  %own = alloca [16 x i32], addrspace(5)
  store volatile [16 x i32] zeroinitializer, ptr addrspace(5) %own
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %count = add i32 %t, 1
  %array = alloca i32, i32 %count, addrspace(5)
  %last = getelementptr i32, ptr addrspace(5) %array, i32 %t
  %word = add i32 %t, 9
  store volatile i32 %word, ptr addrspace(5) %last
  call void @scribble()
  %back = load volatile i32, ptr addrspace(5) %last
  store i32 %back, ptr addrspace(1) %mine
  ret void
}
; ---
; Operands of assembly: a tied one, a scalar, a constant, and a register that it overwrites.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [24, 28, 32, 36, 40, 44, 48, 52]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %result = call i32 asm "v_mov_b32 v1, $2\0Av_add3_u32 $0, $0, v1, 0\0Av_lshlrev_b32 $0, $3, $0", "=v,0,s,n,~{v1}"(i32 %t, i32 6, i32 2)
  store i32 %result, ptr addrspace(1) %mine
  ret void
}
; ---
; compile:
; error: in this assembly
; error: v_nonsense v
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  call void asm sideeffect "v_nonsense $0", "v"(i32 %t)
  ret void
}
