; compile:
; error: k.ll:7:13
; error: undefined value `%valeu`
; error: did you mean `%value`?
define void @f(ptr %p) {
  %value = load i32, ptr %p
  store i32 %valeu, ptr %p
  ret void
}
; ---
; compile:
; error: `%x` is i32, but is used as i64
define i64 @f(i32 %x) {
  %y = add i64 %x, 1
  ret i64 %y
}
; ---
; compile:
; error: cannot take (float, float) and give float
define float @f(float %x) {
  %y = add float %x, %x
  ret float %y
}
; ---
; compile:
; error: used where its definition may not have run
define i32 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = add i32 1, 2
  br label %b
b:
  ret i32 %x
}
; ---
; compile:
; error: this phi has no value for one of the blocks
define i32 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %x = phi i32 [ 1, %a ]
  ret i32 %x
}
; ---
; compile:
; error: exception handling (`invoke`) cannot be compiled for a GPU
define void @f() personality ptr @f {
  invoke void @f() to label %a unwind label %a
a:
  ret void
}
; ---
; compile:
; error: arithmetic on `fp128` cannot be compiled for a GPU
define fp128 @f(fp128 %x) {
  %twice = fadd fp128 %x, %x
  ret fp128 %twice
}
; ---
; compile:
; error: a value of type `x86_fp80` cannot be compiled for a GPU
declare x86_fp80 @only_declared(x86_fp80)
declare <2 x fp128> @also_declared()
define void @f(ptr %p) {
  %x = load x86_fp80, ptr %p
  ret void
}
; ---
; compile:
; error: this module is for the target `x86_64-unknown-linux-gnu`
target triple = "x86_64-unknown-linux-gnu"
; ---
; compile:
; error: `thread_local` cannot be compiled for a GPU
@t = thread_local global i32 0
; ---
; compile:
; error: a variable in shared memory cannot have an initial value
@s = addrspace(3) global i32 5
; ---
; compile: --arch sm_80
; error: a 128-bit atomic access needs sm_90 or later, but the target is sm_80
; compile: --arch sm_90 --ptx 8.0
; error: needs PTX 8.3 or later
; compile: --arch sm_90
; has: .version 8.3
; has: atom.cas.b128
; compile: --arch sm_90 --ptx 7.0
; error: sm_90 needs PTX 7.8 or later
define void @f(ptr %p, i128 %x) {
  atomicrmw add ptr %p, i128 %x syncscope("device") monotonic
  ret void
}
; ---
; compile:
; error: a vector must have from 1 to 4096 lanes
define void @f(ptr %p) {
  store <1000000000 x i32> splat (i32 7), ptr %p
  ret void
}
; ---
; compile:
; error: the assembly names operand $2, which it does not have
define i32 @f(i32 %x) {
  %y = call i32 asm "add.s32 $0, $1, $2;", "=r,r"(i32 %x)
  ret i32 %y
}
; ---
; compile:
; error: unknown intrinsic `llvm.frobnicate.i32`
define i32 @f(i32 %x) {
  %y = call i32 @llvm.frobnicate.i32(i32 %x)
  ret i32 %y
}
; ---
; compile: --arch sm_61
; error: a kernel with over 4096 bytes of parameters needs sm_70 or later
; compile:
; has: .version 8.1
define ptx_kernel void @k(ptr byval([5000 x i8]) %large) {
  ret void
}
