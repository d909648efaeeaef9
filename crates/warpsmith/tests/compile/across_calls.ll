; What only feeds a parameter that is ignored goes, through any number of calls, with the function that it names.
; compile:
; has: call.uni fail
; lacks: .local
; lacks: describe
; run: zeros:i32:1 i32:3
; out: arg0: i32[1] = [3]
define internal i32 @describe(ptr %p) {
  %v = load volatile i32, ptr %p
  ret i32 %v
}
define internal void @stop(ptr %ignored) noinline {
  call void @llvm.trap()
  unreachable
}
define internal void @fail(ptr %message) noinline {
  %record = alloca ptr
  store ptr %message, ptr %record
  call void @stop(ptr %record)
  unreachable
}
define ptx_kernel void @k(ptr %out, i32 %i) {
  %message = alloca ptr
  %fits = icmp ult i32 %i, 8
  br i1 %fits, label %good, label %bad
bad:
  store ptr @describe, ptr %message
  call void @fail(ptr %message)
  unreachable
good:
  store i32 %i, ptr %out
  ret void
}
; ---
; Another body may take a weak function's place, and look at the parameter.
; compile:
; has: st.local.b32
define weak void @hook(ptr %p) {
  ret void
}
define ptx_kernel void @k(i32 %i) {
  %slot = alloca i32
  store i32 %i, ptr %slot
  call void @hook(ptr %slot)
  ret void
}
; ---
; A constant that every call passes is folded in, two calls deep, and a result that none wants is not computed.
; compile:
; has: shr.u32
; lacks: div
; lacks: mul.lo
; run: zeros:i32:2 i32:100
; out: arg0: i32[2] = [12, 0]
define internal i32 @inner(ptr %out, i32 %x, i32 %by) noinline {
  %quotient = udiv i32 %x, %by
  store i32 %quotient, ptr %out
  %square = mul i32 %x, %x
  ret i32 %square
}
define internal i32 @outer(ptr %out, i32 %x, i32 %by) noinline {
  %result = call i32 @inner(ptr %out, i32 %x, i32 %by)
  ret i32 %result
}
define ptx_kernel void @k(ptr %out, i32 %x) {
  %second = getelementptr i32, ptr %out, i32 1
  %1 = call i32 @outer(ptr %out, i32 %x, i32 8)
  %2 = call i32 @inner(ptr %second, i32 7, i32 8)
  ret void
}
; ---
; A caller that comes by way of another, or of a pointer, counts too.
; run: zeros:i32:4 i32:100
; out: arg0: i32[4] = [50, 25, 20, 10]
@pointer = internal global ptr @tabled
define internal i32 @shared(i32 %x, i32 %by) noinline {
  %quotient = udiv i32 %x, %by
  ret i32 %quotient
}
define internal i32 @tabled(i32 %x, i32 %by) noinline {
  %quotient = udiv i32 %x, %by
  ret i32 %quotient
}
define internal i32 @middle(i32 %x) noinline {
  %quotient = call i32 @shared(i32 %x, i32 4)
  ret i32 %quotient
}
define ptx_kernel void @k(ptr %out, i32 %x) {
  %a = call i32 @shared(i32 %x, i32 2)
  %b = call i32 @middle(i32 %x)
  %c = call i32 @tabled(i32 %x, i32 5)
  %callee = load volatile ptr, ptr @pointer
  %d = call i32 %callee(i32 %x, i32 10)
  %1 = insertelement <4 x i32> poison, i32 %a, i32 0
  %2 = insertelement <4 x i32> %1, i32 %b, i32 1
  %3 = insertelement <4 x i32> %2, i32 %c, i32 2
  %4 = insertelement <4 x i32> %3, i32 %d, i32 3
  store <4 x i32> %4, ptr %out
  ret void
}
; ---
; A cold function with two callers stays a call.
; compile:
; has: call.uni report
; has: call.uni report
define internal void @report(ptr %log, i32 %x) cold {
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  store volatile i32 %x, ptr %log
  ret void
}
define ptx_kernel void @k(ptr %log, i32 %x, i32 %y) {
  call void @report(ptr %log, i32 %x)
  call void @report(ptr %log, i32 %y)
  ret void
}
; ---
; Recursion at the end of a function is a loop, even where the result is still multiplied.
; compile:
; lacks: call
; run: zeros:i32:1 i32:10
; out: arg0: i32[1] = [7257600]
define internal i32 @twice_factorial(i32 %n) {
  %is_last = icmp slt i32 %n, 2
  br i1 %is_last, label %last, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @twice_factorial(i32 %less)
  %product = mul nsw i32 %n, %rest
  br label %last
last:
  %result = phi i32 [ 2, %0 ], [ %product, %more ]
  ret i32 %result
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %result = call i32 @twice_factorial(i32 %n)
  store i32 %result, ptr %out
  ret void
}
