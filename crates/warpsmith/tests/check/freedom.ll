; Only what depends on a freedom gets a tolerance.
;
; The product reaches its sum through memory and a call.
; check: --kernel fused --block 256 random:f32:256 random:f32:256 zeros:f32:256
; out: arg1: a tolerance was needed
; out: through `contract`
; check: --kernel fused --block 256 -O0 random:f32:256 random:f32:256 zeros:f32:256
; out: agrees
;
; A product that feeds no sum has no freedom, though it says `contract`.
; check: --kernel fused --block 256 random:f32:256 random:f32:256 zeros:f32:256
; change: mul.f32 => mul.rz.f32
; error: the compiler is at fault: `arg2[
;
; check: --kernel fused --block 256 random:f32:256 random:f32:256 zeros:f32:256
; change: fma.rn.f32 => fma.rn.sat.f32
; error: outside the freedom that the IR leaves through `contract`
define internal float @sum(float %a, float %b) {
  %sum = fadd contract float %a, %b
  ret float %sum
}

define ptx_kernel void @fused(ptr %xs, ptr %ys, ptr %squares) {
  %slot = alloca float
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %px = getelementptr float, ptr %xs, i32 %t
  %py = getelementptr float, ptr %ys, i32 %t
  %ps = getelementptr float, ptr %squares, i32 %t
  %x = load float, ptr %px
  %y = load float, ptr %py
  %product = fmul contract float %x, 0x3FF4CCCCC0000000
  store float %product, ptr %slot
  %again = load float, ptr %slot
  %sum = call float @sum(float %again, float %y)
  store float %sum, ptr %py
  %square = fmul contract float %x, %x
  store float %square, ptr %ps
  ret void
}

; Nearly all of the difference cancels, so no fixed relative tolerance would do.
; check: --kernel cancelling --block 256 --trials 5 random:f64:256
; out: through `contract`
define ptx_kernel void @cancelling(ptr %xs) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr double, ptr %xs, i32 %t
  %x = load double, ptr %p
  %rounded = call double @llvm.nvvm.mul.rn.d(double %x, double 0.3)
  %product = fmul contract double %x, 0.3
  %rest = fsub contract double %product, %rounded
  store double %rest, ptr %p
  ret void
}

; check: --kernel fast --block 256 random:f32:256
; out: agrees
; check: --kernel fast --block 256 random:f32:256
; change: ex2.approx => sin.approx
; error: outside the freedom
define ptx_kernel void @fast(ptr %xs) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %p = getelementptr float, ptr %xs, i32 %t
  %x = load float, ptr %p
  %third = fdiv fast float %x, 3.0
  %power = call fast float @llvm.exp.f32(float %third)
  %sine = call fast float @llvm.sin.f32(float %power)
  store float %sine, ptr %p
  ret void
}

; Another compiler's blocks and lanes may come in any order: here the PTX reads its input backwards.
; check: --kernel total --block 64 --grid 4 random:f32:256 zeros:f32:1 zeros:u32:1
; change: mov.u32 %r0, %tid.x; => mov.u32 %r0, %tid.x; xor.b32 %r0, %r0, 63;
; out: the order of atomics
; check: --kernel total --block 64 --grid 4 random:f32:256 zeros:f32:1 zeros:u32:1
; change: atom.sys.global.add.u32 => atom.sys.global.or.b32
; error: `arg2[0]` is 1, but the IR gives 256
define ptx_kernel void @total(ptr %xs, ptr %sum, ptr %count) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %p = getelementptr [64 x float], ptr %xs, i32 %block, i32 %t
  %x = load float, ptr %p
  %a = atomicrmw fadd ptr %sum, float %x monotonic
  %b = atomicrmw add ptr %count, i32 1 monotonic
  ret void
}

; check: --kernel invalid f32:0 zeros:u32:1
; out: the bits of a NaN
; check: --kernel tiny --ftz f32:1e-30 zeros:f32:1
; out: flushing subnormals
; check: --kernel tiny f32:1e-30 zeros:f32:1
; change: mul.rn.f32 => mul.rn.ftz.f32
; error: `arg1[0]` is 0.0, but the IR gives
define ptx_kernel void @invalid(float %x, ptr %out) {
  %nan = fdiv float %x, %x
  store float %nan, ptr %out
  ret void
}

define ptx_kernel void @tiny(float %x, ptr %out) {
  %small = fmul float %x, 0x3DE0000000000000
  store float %small, ptr %out
  ret void
}
