llvm.mlir.global private unnamed_addr constant @text("hi\00") {alignment = 1 : i64}
llvm.mlir.global external @table(dense<[1, 2]> : tensor<2xi32>) {addr_space = 1 : i32} : !llvm.array<2 x i32>
llvm.mlir.global internal @built() : !llvm.struct<"pair", packed (i32, ptr)> {
  %0 = llvm.mlir.zero : !llvm.struct<"pair", packed (i32, ptr)>
  llvm.return %0 : !llvm.struct<"pair", packed (i32, ptr)>
}
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func internal ptx_kernelcc @f(%p: !llvm.ptr {llvm.align = 16 : i64, llvm.noalias}, %i: i32, %f: f32, %v: vector<4xf32>, %c: i1, %s: !llvm.ptr<3>) attributes {always_inline, nvvm.reqntid = array<i32: 32>} {
  %0 = llvm.add %i, %i overflow<nsw, nuw> : i32
  %1 = llvm.sdiv exact %i, %i : i32
  %2 = llvm.or disjoint %i, %i : i32
  %3 = llvm.zext nneg %i : i32 to i64
  %4 = llvm.trunc %i overflow<nuw> : i32 to i8
  %5 = llvm.fcmp "ult" %f, %f {fastmathFlags = #llvm.fastmath<nnan, contract>} : f32
  %6 = llvm.getelementptr inbounds|nuw %p[%i, 1] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i32, array<2 x f32>)>
  %7 = llvm.load volatile %p atomic syncscope("block") acquire {alignment = 4 : i64} : !llvm.ptr -> i32
  %8 = llvm.load %p invariant : !llvm.ptr -> i32
  llvm.store volatile %i, %p atomic release {alignment = 4 : i64} : i32, !llvm.ptr
  %9 = llvm.atomicrmw volatile fmax %p, %f syncscope("device") monotonic : !llvm.ptr, f32
  %10 = llvm.cmpxchg weak %p, %i, %i seq_cst acquire : !llvm.ptr, i32
  llvm.fence syncscope("device") acq_rel
  %11 = llvm.insertvalue %i, %10[0] : !llvm.struct<(i32, i1)>
  %12 = llvm.extractelement %v[%i : i32] : vector<4xf32>
  %13 = llvm.call @printf(%p, %i) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32) -> i32
  %14 = llvm.call %p(%i) : !llvm.ptr, (i32) -> i32
  %15 = llvm.call_intrinsic "llvm.nvvm.mul24.i"(%i, %i) : (i32, i32) -> i32
  %16 = llvm.inline_asm has_side_effects is_align_stack asm_dialect = att "mov.b32 $0, $1;", "=r,r" %i : (i32) -> i32
  %17 = llvm.intr.sqrt(%f) : (f32) -> f32
  %18 = llvm.freeze %i : i32
  %19 = llvm.mlir.poison : i32
  %20 = llvm.alloca %i x f32 {alignment = 8 : i64} : (i32) -> !llvm.ptr
  %21 = llvm.shufflevector %v, %v [0, -1] : vector<4xf32>
  llvm.intr.lifetime.start %20 : !llvm.ptr
  llvm.intr.assume %c : i1
  %22 = llvm.intr.expect %c, %c : i1
  llvm.cond_br %c weights([1, 2]), ^a(%i : i32), ^b
^a(%x: i32):
  llvm.switch %x : i32, ^b [
    -1: ^a(%i : i32),
    2: ^b
  ]
^b:
  llvm.unreachable
}
