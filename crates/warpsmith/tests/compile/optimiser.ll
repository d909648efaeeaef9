; Inlining and unrolling free an array from memory. Its loads merge, and use the read-only cache.
; compile:
; has: ld.global.nc.v4.b32
; has: fma.rn.f32
; has: st.global.b32
; lacks: .local
; lacks: call
; lacks: bra
; run: iota:f32:4 zeros:f32:1
; out: arg1: f32[1] = [14.0]
define internal float @squares(ptr %array) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %more, %loop ]
  %place = getelementptr inbounds float, ptr %array, i32 %i
  %x = load float, ptr %place
  %square = fmul contract float %x, %x
  %more = fadd contract float %sum, %square
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, 4
  br i1 %again, label %loop, label %done
done:
  ret float %more
}
define ptx_kernel void @k(ptr noalias %in, ptr %out) {
  %copy = alloca [4 x float]
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %copy, ptr align 16 %in, i64 16, i1 false)
  %sum = call float @squares(ptr %copy)
  store float %sum, ptr %out
  ret void
}
; ---
; Without `contract`, nothing is fused, by us or by ptxas; nor is adding zero dropped.
; compile:
; has: mul.rn.f32
; has: add.rn.f32
; has: add.rn.f32
; lacks: fma
define float @f(float %a, float %b) {
  %product = fmul float %a, %b
  %sum = fadd float %product, %b
  %same = fadd float %sum, 0.0
  ret float %same
}
; ---
; A value is forwarded past a store to another object, but not past a barrier, and never if it is volatile.
; compile:
; has: st.shared.b32 [a], 1
; has: st.shared.b32 [b], 1
; has: bar.sync
; has: ld.shared.b32
; has: ld.volatile.global
; has: ld.volatile.global
; lacks: , 99
@a = internal addrspace(3) global i32 undef
@b = internal addrspace(3) global i32 undef
define ptx_kernel void @k(ptr %out) {
  store i32 99, ptr addrspace(3) @a
  store i32 1, ptr addrspace(3) @a
  %before = load i32, ptr addrspacecast (ptr addrspace(3) @a to ptr)
  store i32 %before, ptr addrspace(3) @b
  call void @llvm.nvvm.barrier0()
  %after = load i32, ptr addrspace(3) @a
  %1 = load volatile i32, ptr %out
  %2 = load volatile i32, ptr %out
  store i32 %after, ptr %out
  ret void
}
; ---
; Pointers that may be the same stay in order.
; run: iota:i32:2 i32:0
; out: arg0: i32[2] = [7, 7]
define ptx_kernel void @k(ptr %p, i32 %i) {
  %other = getelementptr i32, ptr %p, i32 %i
  store i32 5, ptr %p
  store i32 7, ptr %other
  %seen = load i32, ptr %p
  %second = getelementptr i32, ptr %p, i32 1
  store i32 %seen, ptr %second
  ret void
}
; ---
; Constants move out of an index into the access, but not through a sum that may wrap.
; compile:
; has: +12]
; lacks: +20]
define ptx_kernel void @k(ptr %p, i32 %i) {
  %safe = add nsw i32 %i, 3
  %wrapping = add i32 %i, 5
  %a = getelementptr i32, ptr %p, i32 %safe
  %b = getelementptr i32, ptr %p, i32 %wrapping
  store i32 0, ptr %a
  store i32 0, ptr %b
  ret void
}
; ---
; Thread indices have ranges, and launch bounds narrow them. Division by a constant is a multiplication.
; compile:
; has: mul.hi.u32
; lacks: div
; lacks: setp
define ptx_kernel void @k(ptr %out) "nvvm.maxntid"="128" {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %inside = icmp slt i32 %thread, 128
  %third = sdiv i32 %thread, 3
  %result = select i1 %inside, i32 %third, i32 -1
  store i32 %result, ptr %out
  ret void
}
; ---
; `#pragma unroll 2` is obeyed, with a loop for the odd round, and what is invariant moves out.
; compile:
; has: mul.lo.s32
; has: .pragma "nounroll"
; has: st.global
; has: st.global
; has: .pragma "nounroll"
; has: st.global
; run: i32:3 zeros:i32:4
; out: arg1: i32[4] = [9, 9, 9, 0]
define ptx_kernel void @k(i32 %n, ptr %out) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %square = mul i32 %n, %n
  %place = getelementptr inbounds i32, ptr %out, i32 %i
  store i32 %square, ptr %place
  %next = add nsw i32 %i, 1
  br label %test, !llvm.loop !0
done:
  ret void
}
!0 = !{!0, !{!"llvm.loop.unroll.count", i32 2}}
; ---
; A barrier at the top of a loop is not copied by rotation, and a shuffle is not taken out of its branch.
; compile: --emit llvm
; has: phi
; has: barrier
; has: br i1
; has: br i1
; has: shfl
; lacks: select
define ptx_kernel void @k(i32 %n, ptr %out) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  call void @llvm.nvvm.barrier0()
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %is_first = icmp eq i32 %i, 0
  br i1 %is_first, label %exchange, label %join
exchange:
  %got = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %n, i32 0, i32 31)
  br label %join
join:
  %step = phi i32 [ %got, %exchange ], [ 1, %body ]
  %next = add i32 %i, %step
  br label %test
done:
  ret void
}
; ---
; Where a pointer's space is known, so is the answer to asking for it; where it is not, the access stays generic.
; compile:
; has: st.shared.b8
; has: st.b32
; lacks: isspacep
@tile = internal addrspace(3) global [64 x i32] undef
define ptx_kernel void @k(ptr %global, i1 %c, i32 %i) {
  %shared = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %i
  %is_shared = call i1 @llvm.nvvm.isspacep.shared(ptr %shared)
  store i1 %is_shared, ptr %shared
  %either = select i1 %c, ptr %shared, ptr %global
  store i32 2, ptr %either
  ret void
}
; ---
; A local table is read from the constant that it copies, a reference to either of two locals pins neither, and a
; switch that only chooses a number needs no branch.
; compile:
; has: ld.const
; lacks: .local
; lacks: brx
; run: i32:2 iota:i32:2
; out: arg1: i32[2] = [45, 7]
@table = private addrspace(4) constant [4 x i32] [i32 10, i32 20, i32 30, i32 40], align 4
define ptx_kernel void @k(i32 %i, ptr %out) {
entry:
  %copy = alloca [4 x i32], align 4
  %a = alloca i32
  %b = alloca i32
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr addrspacecast (ptr addrspace(4) @table to ptr), i64 16, i1 false)
  %entry.at = getelementptr i32, ptr %copy, i32 %i
  %listed = load i32, ptr %entry.at
  store i32 %listed, ptr %a
  store i32 0, ptr %b
  %is_two = icmp eq i32 %i, 2
  br i1 %is_two, label %mark, label %join
mark:
  %second = getelementptr i32, ptr %out, i32 1
  store i32 7, ptr %second
  br label %join
join:
  %either = phi ptr [ %a, %mark ], [ %b, %entry ]
  %chosen = load i32, ptr %either
  switch i32 %i, label %done [ i32 0, label %five  i32 1, label %five  i32 2, label %more  i32 3, label %five
                               i32 4, label %more  i32 5, label %five ]
five:
  br label %done
more:
  br label %done
done:
  %extra = phi i32 [ 0, %join ], [ 5, %five ], [ 15, %more ]
  %sum = add i32 %chosen, %extra
  store i32 %sum, ptr %out
  ret void
}
; ---
; A sum in memory stays in a register while its loop runs.
; compile:
; has: ld.global.b32
; has: ld.global.nc.b32
; has: bra
; has: st.global.b32
; run: i32:5 iota:i32:5 iota:i32:1
; out: arg2: i32[1] = [10]
define ptx_kernel void @k(i32 %n, ptr noalias %in, ptr noalias %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr inbounds i32, ptr %in, i32 %i
  %term = load i32, ptr %place
  %old = load i32, ptr %out
  %new = add i32 %old, %term
  store i32 %new, ptr %out
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}
; ---
; A byte that is used as an `i1` too keeps all its bits: on the stack, through a copy, and in a loop.
; run: zeros:u8:1 zeros:u8:1 zeros:u8:1 u8:77 u8:1
; out: arg0: u8[1] = [77]
; out: arg1: u8[1] = [77]
; out: arg2: u8[1] = [77]
define ptx_kernel void @k(ptr %stored, ptr %copied, ptr %updated, i8 %byte, i1 %bit) {
entry:
  %slot = alloca i8
  %through = alloca i8
  store i1 %bit, ptr %slot
  store i8 %byte, ptr %slot
  %same = load i8, ptr %slot
  store i8 %same, ptr %stored
  store i1 %bit, ptr %through
  call void @llvm.memcpy.p0.p0.i64(ptr %through, ptr %stored, i64 1, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %copied, ptr %through, i64 1, i1 false)
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  store i1 %bit, ptr %updated
  %next = add i8 %i, 1
  br i1 %bit, label %overwrite, label %latch
overwrite:
  store i8 %next, ptr %updated
  br label %latch
latch:
  %again = icmp ne i8 %next, %byte
  br i1 %again, label %loop, label %done
done:
  ret void
}
; ---
; A load does not move above assembly that may end the thread.
; run: iota:i32:1 iota:i32:1 i32:2
; out: arg1: i32[1] = [7]
define ptx_kernel void @k(ptr noalias %in, ptr noalias %out, i32 %n) {
entry:
  store i32 7, ptr %out
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void asm sideeffect "{ .reg .pred p; setp.eq.u32 p, $0, 0; @p exit; }", "r"(i32 %i)
  %far = getelementptr i32, ptr %in, i32 100000
  %found = load i32, ptr %far
  store i32 %found, ptr %out
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}
; ---
; Neither rewrite makes poison, which a later compiler could exploit.
; compile: --emit llvm
; has: sub i32 0,
; has: fmul float
; lacks: lshr
define void @f(ptr %quotient, ptr %product, i32 %n, float %x) {
  %negated = sdiv i32 %n, -1
  store i32 %negated, ptr %quotient
  %wide = fpext float %x to double
  %square = fmul ninf double %wide, %wide
  %narrow = fptrunc double %square to float
  store float %narrow, ptr %product
  ret void
}
; ---
; Idioms: reversed bytes, a clamp, the lesser of two bytes, and a quotient that follows its remainder.
; compile: --emit llvm
; has: @llvm.bswap.i32
; has: @llvm.smin.i32
; has: @llvm.smax.i32
; has: udiv
; lacks: urem
; lacks: select
; run: zeros:u32:4 u32:16909060 u32:1000 u8:4 u8:232
; out: arg0: u32[4] = [67305985, 255, 4, 16969]
define ptx_kernel void @k(ptr %out, i32 %x, i32 %y, i8 %a, i8 %b) {
  %byte3 = lshr i32 %x, 24
  %down = lshr i32 %x, 8
  %byte2 = and i32 %down, 65280
  %up = shl i32 %x, 8
  %byte1 = and i32 %up, 16711680
  %byte0 = shl i32 %x, 24
  %two = or i32 %byte3, %byte2
  %three = or i32 %two, %byte1
  %reversed = or i32 %three, %byte0
  %is_high = icmp sgt i32 %x, 255
  %capped = select i1 %is_high, i32 255, i32 %x
  %is_low = icmp slt i32 %x, 0
  %clamped = select i1 %is_low, i32 0, i32 %capped
  %wide_a = zext i8 %a to i32
  %wide_b = zext i8 %b to i32
  %is_less = icmp slt i32 %wide_a, %wide_b
  %least = select i1 %is_less, i8 %a, i8 %b
  %wide_least = zext i8 %least to i32
  %remainder = urem i32 %x, %y
  %quotient = udiv i32 %x, %y
  %both = add i32 %remainder, %quotient
  %1 = insertelement <4 x i32> poison, i32 %reversed, i32 0
  %2 = insertelement <4 x i32> %1, i32 %clamped, i32 1
  %3 = insertelement <4 x i32> %2, i32 %wide_least, i32 2
  %4 = insertelement <4 x i32> %3, i32 %both, i32 3
  store <4 x i32> %4, ptr %out
  ret void
}
