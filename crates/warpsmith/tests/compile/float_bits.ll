; A change of sign keeps the rest of a NaN and of a subnormal, in every format and through selects, phis and calls.
; run: zeros:u64:6 f32:0x7f801234 f64:0xfff0000000000567 f16:0x7c01 bf16:0xff82 f32:0x80000001 i32:1
; out: arg0: u64[6] = [4286583348, 9218868437227406695, 64513, 32642, 1, 4228021249]
define internal double @same(double %x) noinline { ret double %x }
define ptx_kernel void @k(ptr %out, float %f, double %d, half %h, bfloat %b, float %tiny, i32 %n) #0 {
entry:
  %c = icmp ne i32 %n, 0
  %negated = fneg float %f
  %chosen = select i1 %c, float %negated, float 1.0
  store float %chosen, ptr %out
  br i1 %c, label %then, label %join
then:
  %size = call double @llvm.fabs.f64(double %d)
  call void @llvm.nvvm.membar.cta()
  br label %join
join:
  %merged = phi double [ %size, %then ], [ 0.0, %entry ]
  %returned = call double @same(double %merged)
  %p1 = getelementptr i64, ptr %out, i64 1
  store double %returned, ptr %p1
  %nh = fneg half %h
  %p2 = getelementptr i64, ptr %out, i64 2
  store half %nh, ptr %p2
  %ab = call bfloat @llvm.fabs.bf16(bfloat %b)
  %p3 = getelementptr i64, ptr %out, i64 3
  store bfloat %ab, ptr %p3
  %nt = fneg float %tiny
  %p4 = getelementptr i64, ptr %out, i64 4
  store float %nt, ptr %p4
  %one = insertelement <2 x half> poison, half %nh, i32 0
  %two = insertelement <2 x half> %one, half 0xH7C02, i32 1
  %pair = fneg <2 x half> %two
  %p5 = getelementptr i64, ptr %out, i64 5
  store <2 x half> %pair, ptr %p5
  ret void
}
attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
; ---
; As an operand of arithmetic it is the GPU's own, which costs nothing.
; compile: -O0
; has: neg.f32
; has: abs.f32
; lacks: xor
define float @f(float %x, float %y, i1 %c) {
  %negated = fneg float %x
  %size = call float @llvm.fabs.f32(float %y)
  %chosen = select i1 %c, float %negated, float %size
  %product = fmul float %chosen, %y
  ret float %product
}
; ---
; `canonicalize` makes a signalling NaN quiet, in every format, and flushes as its own function does.
; run: iota:u32:5 f32:0x7f800001 f64:0x7ff0000000000001 f16:0x7c01 f32:0x1
; out: arg0: u32[5] = [1, 1, 1, 1, 0]
define internal float @flushed(float %x) "denormal-fp-math"="preserve-sign" {
  %canonical = call float @llvm.canonicalize.f32(float %x)
  ret float %canonical
}
define ptx_kernel void @k(ptr %out, float %f, double %d, half %h, float %tiny) {
  %cf = call float @llvm.canonicalize.f32(float %f)
  %cd = call double @llvm.canonicalize.f64(double %d)
  %ch = call half @llvm.canonicalize.f16(half %h)
  %qf = call i1 @llvm.is.fpclass.f32(float %cf, i32 2)
  %qd = call i1 @llvm.is.fpclass.f64(double %cd, i32 2)
  %qh = call i1 @llvm.is.fpclass.f16(half %ch, i32 2)
  %kept = call float @llvm.canonicalize.f32(float %tiny)
  %zero = call float @flushed(float %tiny)
  %a = zext i1 %qf to i32
  %b = zext i1 %qd to i32
  %c = zext i1 %qh to i32
  %1 = insertvalue { i32, i32, i32, float, float } undef, i32 %a, 0
  %2 = insertvalue { i32, i32, i32, float, float } %1, i32 %b, 1
  %3 = insertvalue { i32, i32, i32, float, float } %2, i32 %c, 2
  %4 = insertvalue { i32, i32, i32, float, float } %3, float %kept, 3
  %5 = insertvalue { i32, i32, i32, float, float } %4, float %zero, 4
  store { i32, i32, i32, float, float } %5, ptr %out
  ret void
}
; ---
; The mode for `f32` overrides that for all types, in whichever group or order. Operands decide whether to flush.
; compile:
; has: add.rn.f32
; has: add.rn.ftz.f32
; has: add.rn.f32
; has: add.rn.f32
define float @kept(float %x) #1 #0 { %y = fadd float %x, %x
  ret float %y }
define float @flushed(float %x) "denormal-fp-math-f32"="preserve-sign" "denormal-fp-math"="ieee" { %y = fadd float %x, %x
  ret float %y }
define float @operands_kept(float %x) "denormal-fp-math"="preserve-sign,ieee" { %y = fadd float %x, %x
  ret float %y }
define float @either(float %x) "denormal-fp-math"="dynamic,dynamic" { %y = fadd float %x, %x
  ret float %y }
attributes #0 = { "denormal-fp-math"="preserve-sign,preserve-sign" }
attributes #1 = { "denormal-fp-math-f32"="ieee,ieee" }
; ---
; compile:
; error: no denormal mode "positive-zero,positive-zero"
define void @f() "denormal-fp-math"="positive-zero,positive-zero" { ret void }
; ---
; A remainder is exact even with fast-math flags, where the quotient may not be finite.
; run: zeros:f32:1 f32:0x7e800000 f32:0x0e400000
; out: arg0: f32[1] = [7.888609e-31]
define ptx_kernel void @k(ptr %out, float %x, float %y) {
  %rest = frem fast float %x, %y
  store float %rest, ptr %out
  ret void
}
; ---
; `--fp-contract` overrules the flags.
; compile: --fp-contract on
; has: fma.rn.f32
; has: mul.rn.f64
; compile: --fp-contract off
; lacks: fma
; compile: --fp-contract fast
; lacks: mul
define float @flagged(float %a, float %b) {
  %product = fmul contract float %a, %a
  %sum = fadd contract float %product, %b
  ret float %sum
}
define double @plain(double %a, double %b) {
  %product = fmul double %a, %a
  %sum = fadd double %product, %b
  ret double %sum
}
