; LLVM 7, as Numba writes it: typed pointers, quoted names, annotations, and types used before they are defined.
; run: zeros:i32:3 bytes:0700000008000000
; out: arg0: i32[3] = [8, 42, 0]
; compile:
; has: .maxntid 64, 2, 1
%"outer" = type { %node*, [2 x %node] }
%node = type { %"outer"*, i32, void (%node)* }
%pair = type { i32, i32 }
@list = addrspace(1) global %"outer" { %node* null, [2 x %node] [%node zeroinitializer, %node { %"outer"* null, i32 42, void (%node)* null }] }
define void @"my kernel"(i32* %"out.1", %pair* byval align 4 %given)
{
"entry point":
  %field = getelementptr %pair, %pair* %given, i32 0, i32 1
  %0 = load i32, i32* %field
  store i32 %0, i32* %"out.1"
  %bytes = bitcast i32* %"out.1" to i8*
  %1 = getelementptr i8, i8* %bytes, i64 4
  %2 = bitcast i8* %1 to i32*
  %3 = load i32, i32 addrspace(1)* getelementptr (%"outer", %"outer" addrspace(1)* @list, i32 0, i32 1, i32 1, i32 1)
  store i32 %3, i32* %2
  ret void
}
!nvvm.annotations = !{ !0, !1 }
!0 = !{ void (i32*, %pair*)* @"my kernel", !"kernel", i32 1 }
!1 = !{ void (i32*, %pair*)* @"my kernel", !"maxntidx", i32 64, !"maxntidy", i32 2 }
; ---
; Newer than 22: byte types, new floats, unknown attributes, debug records, and no declarations of intrinsics.
; run: zeros:f32:4
; out: arg0: f32[4] = [1.5, -inf, 0.25, 2.0]
; compile: --arch sm_80
; has: .file 1 "/src/k_.py"
; has: .reqntid 1, 1, 1
; has: .loc 1 7 3
; lacks: debug
define ptx_kernel void @k(ptr addrspace(1) captures(none) from_the_future(1, 2) %out) #0 !dbg !2 {
    #dbg_value(ptr addrspace(1) %out, !2, !DIExpression(), !3)
  %v = call <4 x float> @llvm.minnum(<4 x float> <float f0x3FC00000, float -inf, float +0x1.0p-2, float +inf>, <4 x float> splat (float 2.0))
  %bytes = bitcast ptr addrspace(1) %out to b64
  %same = bitcast b64 %bytes to ptr addrspace(1)
  store <4 x float> %v, ptr addrspace(1) %same, align 16, !dbg !3, !unknown !{}
  ret void
}
attributes #0 = { nocreateundeforpoison memory(argmem: write) "nvvm.reqntid"="1" }
!1 = !DIFile(filename: "k\22.py", directory: "/src")
!2 = distinct !DISubprogram(name: "k", file: !1, spFlags: DISPFlagDefinition | DISPFlagOptimized)
!3 = !DILocation(line: 7, column: 3, scope: !2)
; ---
; Constant expressions, wide constants, aliases and a switch on 128 bits.
; run: zeros:u64:4
; out: arg0: u64[4] = [30, 1, 18446744073709551614, 5]
@table = internal addrspace(4) constant [3 x i64] [i64 10, i64 20, i64 30]
@last = internal alias i64, ptr addrspace(4) getelementptr (i64, ptr addrspace(4) @table, i64 2)
define ptx_kernel void @k(ptr %out) {
  %a = load i64, ptr addrspacecast (ptr addrspace(4) @last to ptr)
  store i64 %a, ptr %out
  %wide = getelementptr i8, ptr %out, i64 8
  store i128 -36893488147419103231, ptr %wide, align 8
  %back = load volatile i128, ptr %wide, align 8
  switch i128 %back, label %done [ i128 1, label %done  i128 -36893488147419103231, label %found ]
found:
  br label %done
done:
  %which = phi i64 [ 0, %0 ], [ 0, %0 ], [ ptrtoint (ptr getelementptr (i8, ptr null, i64 5) to i64), %found ]
  %end = getelementptr i64, ptr %out, i64 3
  store i64 %which, ptr %end
  ret void
}
; ---
; Masked accesses, reductions and vectors of pointers.
; run: iota:i32:6
; out: arg0: i32[6] = [20, 1, 2, 9, 4, 0]
define ptx_kernel void @k(ptr %p) {
  %v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 %p, <4 x i1> <i1 1, i1 0, i1 1, i1 0>, <4 x i32> splat (i32 9))
  %places = getelementptr i32, ptr %p, <4 x i64> <i64 5, i64 3, i64 1000, i64 1000>
  call void @llvm.masked.scatter.v4i32.v4p0(<4 x i32> %v, <4 x ptr> %places, i32 4, <4 x i1> <i1 1, i1 1, i1 0, i1 0>)
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %v)
  store i32 %sum, ptr %p
  ret void
}
; ---
; A GPU has no return address to give, which Zig's debug builds ask for. A check that may be left out is made.
; run: iota:u64:3
; out: arg0: u64[3] = [0, 0, 1]
define ptx_kernel void @k(ptr %out) {
  %back = call ptr @llvm.returnaddress(i32 0)
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  %checks = call i1 @llvm.allow.runtime.check(metadata !"bounds")
  %wide = zext i1 %checks to i64
  %1 = insertvalue { ptr, ptr, i64 } undef, ptr %back, 0
  %2 = insertvalue { ptr, ptr, i64 } %1, ptr %frame, 1
  %3 = insertvalue { ptr, ptr, i64 } %2, i64 %wide, 2
  store { ptr, ptr, i64 } %3, ptr %out
  ret void
}
; ---
; A variable's alignment may stand as an attribute, with no comma.
; compile:
; has: .align 4 .b8 cell[4]
@cell = global i32 0 align 4
