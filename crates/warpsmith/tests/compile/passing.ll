; A `byval` argument is read at the alignment that its call states, inlined or not, direct or through a pointer.
; run: iota:u8:32 zeros:u8:24
; out: arg1: u8[24] = [1, 2, 3, 4, 5, 6, 7, 8, 2, 3, 4, 5, 6, 7, 8, 9, 3, 4, 5, 6, 7, 8, 9, 10]
@callee = internal addrspace(1) global ptr @called
define internal i64 @called(ptr byval({ i64 }) %d) noinline {
  %v = load i64, ptr %d
  ret i64 %v
}
define internal i64 @inlined(ptr byval({ i64 }) align 2 %d) {
  %v = load i64, ptr %d, align 2
  ret i64 %v
}
define ptx_kernel void @k(ptr %in, ptr %out) {
  %p1 = getelementptr i8, ptr %in, i64 1
  %p2 = getelementptr i8, ptr %in, i64 2
  %p3 = getelementptr i8, ptr %in, i64 3
  %a = call i64 @called(ptr byval({ i64 }) align 1 %p1)
  %b = call i64 @inlined(ptr byval({ i64 }) align 2 %p2)
  %f = load volatile ptr, ptr addrspace(1) @callee
  %c = call i64 %f(ptr byval({ i64 }) align 1 %p3)
  %1 = insertvalue [3 x i64] undef, i64 %a, 0
  %2 = insertvalue [3 x i64] %1, i64 %b, 1
  %3 = insertvalue [3 x i64] %2, i64 %c, 2
  store [3 x i64] %3, ptr %out
  ret void
}
; ---
; `!callalign` is to an indirect call what the annotation is to a function, for the result too, and either way.
; compile:
; has: .callprototype (.param .align 16 .b8 _[8]) _ (.param .b32 _, .param .align 4 .b8 _[8])
; run: zeros:f32:2
; out: arg0: f32[2] = [9.0, 2.5]
@callee = internal addrspace(1) global ptr @f
define internal { float, float } @f(float %x, { double } %s) {
  %wide = extractvalue { double } %s, 0
  %y = fptrunc double %wide to float
  %1 = insertvalue { float, float } undef, float %x, 0
  %2 = insertvalue { float, float } %1, float %y, 1
  ret { float, float } %2
}
define ptx_kernel void @k(ptr %out) {
  %f = load volatile ptr, ptr addrspace(1) @callee
  %pair = call { float, float } %f(float 9.0, { double } { double 2.5 }), !callalign !1
  store { float, float } %pair, ptr %out
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{ptr @f, !"align", i32 16, !"align", i32 131076}
!1 = !{i32 16, i32 131076}
; ---
; A call may say `signext` where the declaration does not.
; compile:
; has: cvt.s32.s8
declare void @other(i8)
define void @f(i8 %x) {
  call void @other(i8 signext %x)
  ret void
}
; ---
; An `fp128` keeps its bits and its alignment, in memory and through calls.
; run: zeros:u64:6 i32:1
; out: arg0: u64[6] = [5, 6, 9, 0, 1, 2]
target datalayout = "e-i64:64-v16:16-v32:32-n16:32:64"
@table = internal addrspace(1) global { i8, fp128 } { i8 0, fp128 0xL00000000000000050000000000000006 }
define internal fp128 @choose(i1 %first, fp128 %a, fp128 %b) noinline {
  %chosen = select i1 %first, fp128 %a, fp128 %b
  ret fp128 %chosen
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %member = getelementptr i8, ptr addrspace(1) @table, i64 16
  %stored = load volatile fp128, ptr addrspace(1) %member
  %first = icmp eq i32 %n, 1
  %chosen = call fp128 @choose(i1 %first, fp128 %stored, fp128 zeroinitializer)
  %bits = bitcast fp128 %chosen to i128
  store i128 %bits, ptr %out
  %wide = zext i32 %n to i128
  %nine = add i128 %wide, 8
  %cast = bitcast i128 %nine to fp128
  %1 = insertvalue [2 x fp128] [fp128 poison, fp128 0xL00000000000000010000000000000002], fp128 %cast, 0
  %rest = getelementptr fp128, ptr %out, i64 1
  store [2 x fp128] %1, ptr %rest
  ret void
}
; ---
; Only a call of such a function is refused.
; compile:
; error: a `byval` parameter whose type is opaque or not supported
declare void @other(ptr byval({ x86_fp80 }))
define void @f(ptr %p) {
  call void @other(ptr byval({ x86_fp80 }) %p)
  ret void
}
; ---
; compile:
; error: an `inalloca` parameter
define void @f(ptr inalloca(i32) %p) { ret void }
; ---
; compile:
; error: a function's `prologue` data
define void @f() prologue i8 1 { ret void }
; ---
; compile:
; error: a function's `prefix` data
define void @f() prefix i8 1 { ret void }
; ---
; compile:
; error: "instrument-function-entry"
define void @f() "instrument-function-entry"="__cyg_profile_func_enter" { ret void }
; ---
; A `musttail` call of the function itself needs no stack, and one that cannot come back is a plain call.
; run: zeros:u64:1 i32:200000
; out: arg0: u64[1] = [20000100001]
define internal i64 @last(i32 %n, i64 %sum) {
  %more = add i64 %sum, 1
  ret i64 %more
}
define internal i64 @total(i32 %n, i64 %sum) {
  %slot = alloca i32
  store volatile i32 %n, ptr %slot
  %is_done = icmp eq i32 %n, 0
  br i1 %is_done, label %done, label %step
done:
  %end = musttail call i64 @last(i32 0, i64 %sum)
  ret i64 %end
step:
  %wide = zext i32 %n to i64
  %more = add i64 %sum, %wide
  %less = sub i32 %n, 1
  %rest = musttail call i64 @total(i32 %less, i64 %more)
  ret i64 %rest
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %sum = call i64 @total(i32 %n, i64 0)
  store i64 %sum, ptr %out
  ret void
}
; ---
; compile:
; error: a `musttail` call that is indirect, or on a cycle
define void @f() { musttail call void @g()
  ret void }
define void @g() { musttail call void @f()
  ret void }
; ---
; compile:
; error: a `musttail` call that forwards variadic arguments
declare void @g(i32, ...)
define void @f(i32 %x, ...) { musttail call void (i32, ...) @g(i32 %x, ...)
  ret void }
