; Every kind of instruction, constant and symbol, in the spelling of LLVM 22.
target datalayout = "e-p6:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
module asm ".global .u32 from_asm;"

%pair = type { i8, double }

@table = addrspace(1) constant [4 x i16] [i16 1, i16 -2, i16 3, i16 0], align 8
@text = private constant [6 x i8] c"a\22b\5C\0A\00"
@0 = internal addrspace(1) global %pair { i8 7, double 2.5 }
@"odd name" = weak addrspace(1) externally_initialized global i128 -5
@addresses = addrspace(1) global { ptr, i32, ptr addrspace(1) } { ptr @callee, i32 9, ptr addrspace(1) getelementptr (i16, ptr addrspace(1) @table, i64 2) }
@tile = internal addrspace(3) global [8 x float] undef, align 16
@elsewhere = external addrspace(1) global i32
@managed = addrspace(1) global <2 x float> <float 1.0, float 2.0>
@other_name = alias i16, ptr addrspace(1) @table
@llvm.used = appending global [1 x ptr] [ptr @text], section "llvm.metadata"

define linkonce_odr signext i8 @callee(i8 signext %x, ptr byval(%pair) align 16 %p) noinline {
  %y = load i8, ptr %p
  %z = add nuw nsw i8 %x, %y
  ret i8 %z
}

define internal i32 @first_of(i32 %count, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %value = va_arg ptr %list, i32
  ret i32 %value
}

define ptx_kernel void @arithmetic(ptr noalias readonly %in, ptr addrspace(1) %out, i32 %n, float %f) "nvvm.maxntid"="64,2" "target-cpu"="sm_90" {
  %a = load i32, ptr %in, align 4, !invariant.load !{}
  %b = udiv exact i32 %a, %n
  %c = or disjoint i32 %b, -2147483648
  %d = srem i32 %c, %n
  %e = zext nneg i32 %d to i128
  %wide = mul i128 %e, -18446744073709551617
  %wider = add i128 %wide, 18446744073709551615
  %g = trunc nuw i128 %wider to i64
  %lowest = xor i64 %g, -9223372036854775808
  %h = sitofp i64 %lowest to float
  %i = fmul fast float %h, %f
  %j = fneg nnan float %i
  %k = frem contract float %j, 0x7FF4000000000000
  %l = fpext float %k to double
  %m = fptrunc double %l to half
  %o = fadd half %m, 0xH3C00
  %p = fcmp ninf ult half %o, %m
  %q = select nsz i1 %p, float %k, float -0.0
  %r = call afn float @llvm.sqrt.f32(float %q)
  %s = freeze float %r
  %v = insertelement <4 x float> <float 1.0, float 2.0, float poison, float 4.0>, float %s, i32 %n
  %w = shufflevector <4 x float> %v, <4 x float> splat (float 3.0), <2 x i32> <i32 5, i32 poison>
  %x = extractelement <2 x float> %w, i32 %n
  %agg = insertvalue { i1, [2 x float] } { i1 true, [2 x float] [float 1.0, float 2.0] }, float %x, 1, 0
  %y = extractvalue { i1, [2 x float] } %agg, 1
  store volatile [2 x float] %y, ptr addrspace(1) %out, align 8
  %sum = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %n)
  store { i32, i1 } %sum, ptr addrspace(1) @elsewhere
  ret void
}

define void @memory(ptr %p, i32 %n) {
  %slot = alloca %pair, align 16
  %many = alloca i32, i32 %n
  %field = getelementptr inbounds %pair, ptr %slot, i32 %n, i32 1
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %field, ptr align 4 %many, i64 8, i1 false)
  %old = atomicrmw volatile umax ptr %p, i32 %n syncscope("block") acq_rel
  %sum = atomicrmw fadd ptr addrspacecast (ptr addrspace(3) getelementptr inbounds ([8 x float], ptr addrspace(3) @tile, i32 0, i32 3) to ptr), float 1.0 monotonic
  %both = cmpxchg weak ptr %p, i32 %old, i32 add (i32 ptrtoint (ptr addrspace(1) @0 to i32), i32 4) syncscope("device") release acquire, align 8
  %seen = load atomic i32, ptr %p acquire, align 4
  store atomic i32 %seen, ptr %many syncscope("singlethread") release, align 4
  fence syncscope("cluster") seq_cst
  %small = call signext i8 @callee(i8 signext -1, ptr byval(%pair) align 16 %slot)
  %first = call i32 (i32, ...) @first_of(i32 1, i32 %n, double 2.0)
  %indirect = call i32 %p(i32 %first)
  %lane = call i32 asm "mov.u32 $0, %laneid;", "=r"() memory(none)
  call void asm sideeffect "bar.sync $0;", "r"(i32 %lane) convergent
  ret void
}

define i32 @control(i32 %n) {
entry:
  br label %head
after:
  %later = add i32 %next, 1
  switch i32 %later, label %done [ i32 -1, label %never
                                   i32 7, label %done ]
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %head, label %after, !llvm.loop !0
never:
  unreachable
done:
  %result = phi i32 [ ptrtoint (ptr @text to i32), %after ], [ ptrtoint (ptr @text to i32), %after ]
  ret i32 %result
}

declare void @llvm.va_start.p0(ptr)
declare float @llvm.sqrt.f32(float)
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

!nvvm.annotations = !{!2}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 4}
!2 = !{ptr addrspace(1) @managed, !"managed", i32 1}
