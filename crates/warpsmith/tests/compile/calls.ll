; The convention that NVIDIA's compilers use: narrow integers widened, and all else as aligned bytes.
; compile:
; has: .extern .func (.param .align 8 .b8 func_retval0[16]) other(
; has: .param .b32 %param0
; has: .param .align 2 .b8 %param1[2]
; has: .param .align 4 .b8 %param2[12]
; has: .param .align 16 .b8 %param3[16]
; has: cvt.s32.s8
declare { i32, double } @other(i8 signext, half, ptr byval([3 x i32]), i128)
define void @f(i8 %x, ptr %p) {
  call { i32, double } @other(i8 signext %x, half 1.0, ptr byval([3 x i32]) %p, i128 5)
  ret void
}
; ---
; Recursion, a call through a table, and an aggregate of awkward members.
; run: i32:10 zeros:i64:3
; out: arg1: i64[3] = [55, -3, 11]
@table = internal addrspace(1) global [2 x ptr] [ptr @fibonacci, ptr null]
define internal i32 @fibonacci(i32 %n) {
  %small = icmp slt i32 %n, 2
  br i1 %small, label %base, label %step
base:
  ret i32 %n
step:
  %a = add i32 %n, -1
  %b = add i32 %n, -2
  %x = call i32 @fibonacci(i32 %a)
  %y = call i32 @fibonacci(i32 %b)
  %sum = add i32 %x, %y
  ret i32 %sum
}
define internal { i1, i24, <3 x i8> } @awkward(<{ i8, i32 }> %packed) noinline {
  %n = extractvalue <{ i8, i32 }> %packed, 1
  %byte = trunc i32 %n to i8
  %lanes = insertelement <3 x i8> zeroinitializer, i8 %byte, i32 2
  %all = insertvalue { i1, i24, <3 x i8> } { i1 true, i24 -3, <3 x i8> undef }, <3 x i8> %lanes, 2
  ret { i1, i24, <3 x i8> } %all
}
define ptx_kernel void @k(i32 %n, ptr %out) {
  %callee = load ptr, ptr addrspace(1) @table
  %result = call i32 %callee(i32 %n)
  %wide = zext i32 %result to i64
  %packed = insertvalue <{ i8, i32 }> zeroinitializer, i32 %n, 1
  %all = call { i1, i24, <3 x i8> } @awkward(<{ i8, i32 }> %packed)
  %odd = extractvalue { i1, i24, <3 x i8> } %all, 1
  %second = sext i24 %odd to i64
  %flag = extractvalue { i1, i24, <3 x i8> } %all, 0
  %lanes = extractvalue { i1, i24, <3 x i8> } %all, 2
  %byte = extractelement <3 x i8> %lanes, i32 2
  %one = zext i1 %flag to i8
  %sum = add i8 %byte, %one
  %third = zext i8 %sum to i64
  %1 = insertvalue [3 x i64] undef, i64 %wide, 0
  %2 = insertvalue [3 x i64] %1, i64 %second, 1
  %3 = insertvalue [3 x i64] %2, i64 %third, 2
  store [3 x i64] %3, ptr %out
  ret void
}
; ---
; Variadic functions, and printf.
; run:
; out: 7 2.5 sum 42
@format = private constant [14 x i8] c"%d %g %s %ld\0A\00"
@word = private constant [4 x i8] c"sum\00"
declare i32 @printf(ptr, ...)
define internal i64 @add(i32 %count, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %a = va_arg ptr %list, i32
  %b = va_arg ptr %list, i64
  call void @llvm.va_end.p0(ptr %list)
  %wide = zext i32 %a to i64
  %sum = add i64 %wide, %b
  ret i64 %sum
}
define ptx_kernel void @k() {
  %sum = call i64 (i32, ...) @add(i32 2, i32 40, i64 2)
  call i32 (ptr, ...) @printf(ptr @format, i32 7, double 2.5, ptr @word, i64 %sum)
  ret void
}
; ---
; A kernel's parameter is read in place, and copied only if it is written.
; compile:
; has: .entry reads
; has: ld.param
; lacks: .local
define ptx_kernel void @reads(ptr byval([8 x i32]) %array, i32 %i, ptr %out) {
  %p = getelementptr i32, ptr %array, i32 %i
  %v = load i32, ptr %p
  store i32 %v, ptr %out
  ret void
}
; ---
; run: bytes:0100000002000000 i32:1 zeros:i32:2
; out: arg2: i32[2] = [1, 9]
define ptx_kernel void @writes(ptr byval([2 x i32]) %array, i32 %i, ptr %out) {
  %p = getelementptr i32, ptr %array, i32 %i
  store i32 9, ptr %p
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %array, i64 8, i1 false)
  ret void
}
; ---
; Stack memory of a size that is not constant.
; run: i32:5 zeros:i32:1
; out: arg1: i32[1] = [5]
; compile:
; has: .version 7.3
define ptx_kernel void @k(i32 %n, ptr %out) {
  %mark = call ptr @llvm.stacksave.p0()
  %array = alloca i32, i32 %n
  %last = getelementptr i32, ptr %array, i32 4
  store volatile i32 %n, ptr %last
  %v = load volatile i32, ptr %last
  call void @llvm.stackrestore.p0(ptr %mark)
  store i32 %v, ptr %out
  ret void
}
; ---
; Optimised IR reads a byval parameter in its own space, which a copy on the caller's stack would not be in.
; run: --block 4 iota:u32:4 zeros:u32:4
; out: arg1: u32[4] = [0, 1, 2, 3]
define internal i32 @word(ptr byval([4 x i32]) align 4 %words, i32 %index) {
  %in_place = addrspacecast ptr %words to ptr addrspace(101)
  %place = getelementptr inbounds i32, ptr addrspace(101) %in_place, i32 %index
  %word = load i32, ptr addrspace(101) %place
  ret i32 %word
}
define ptx_kernel void @k(ptr %in, ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %word = call i32 @word(ptr byval([4 x i32]) align 4 %in, i32 %tid)
  %place = getelementptr i32, ptr %out, i32 %tid
  store i32 %word, ptr %place
  ret void
}
; ---
; A layout may give parameters short pointers.
; compile:
; has: mov.u32
; has: add.s32
; lacks: .local
target datalayout = "e-p101:32:32"
define ptx_kernel void @k(ptr %out, ptr byval([4 x i32]) align 4 %table, i64 %i) {
  %place = getelementptr i32, ptr %table, i64 %i
  %entry = load i32, ptr %place
  store i32 %entry, ptr %out
  ret void
}
; ---
; A function that keeps subnormals keeps them when its caller flushes.
; run: zeros:u32:1 u32:6
; out: arg0: u32[1] = [3]
define internal float @half(float %x) {
  %y = fmul float %x, 0.5
  ret float %y
}
define ptx_kernel void @k(ptr %out, i32 %bits) "denormal-fp-math-f32"="preserve-sign" {
  %tiny = bitcast i32 %bits to float
  %tinier = call float @half(float %tiny)
  store float %tinier, ptr %out
  ret void
}
; ---
; A function's address space means nothing to PTX.
; run: zeros:i32:1
; out: arg0: i32[1] = [14]
define i32 @seven() addrspace(1) noinline {
  ret i32 7
}
define ptx_kernel void @k(ptr %out) {
  %slot = alloca ptr addrspace(1)
  store volatile ptr addrspace(1) @seven, ptr %slot
  %pointer = load volatile ptr addrspace(1), ptr %slot
  %direct = call addrspace(1) i32 @seven()
  %indirect = call addrspace(1) i32 %pointer()
  %sum = add i32 %direct, %indirect
  store i32 %sum, ptr %out
  ret void
}
