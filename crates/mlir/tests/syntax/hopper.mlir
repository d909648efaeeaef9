!tile = memref<64x64xf16, 3>
!map = !nvgpu.tensormap.descriptor<swizzle=swizzle_128b, tensor = !tile, l2promo = none, oob = nan, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 4>
!sums = !llvm.struct<(f32, f32, f32, f32)>
!four = !llvm.struct<(i32, i32, i32, i32)>
llvm.func @copies(%p: !llvm.ptr, %g: !llvm.ptr<1>, %s: !llvm.ptr<3>, %far: !llvm.ptr<7>, %i: i32, %h: i16, %l: i64, %c: i1) {
  nvvm.cp.async.bulk.shared.cluster.global %far, %g, %s, %i multicast_mask = %h : !llvm.ptr<7>, <1>
  nvvm.cp.async.bulk.global.shared.cta %g, %s, %i l2_cache_hint = %l byte_mask = %h : <1>, !llvm.ptr<3>
  nvvm.cp.async.bulk.tensor.shared.cluster.global %far, %p, %s, box[%i, %i, %i] im2col[%h] predicate = %c {mode = #nvvm.tma_load_mode<im2col>} : !llvm.ptr<7>, !llvm.ptr
  nvvm.cp.async.bulk.tensor.global.shared.cta %p, %s, box[%i, %i], predicate = %c : !llvm.ptr, <3>
  nvvm.cp.async.bulk.tensor.reduce %p, %s, box[%i] {redKind = #nvvm.tma_redux_kind<xor>} : !llvm.ptr, <3>
  nvvm.mbarrier.arrive_drop %far {scope = #nvvm.mem_scope<cluster>} : !llvm.ptr<7>
  nvvm.mbarrier.arrive.expect_tx %p, %i, predicate = %c : !llvm.ptr, i32, i1
  %0 = nvvm.mbarrier.try_wait %s, %l, %i {relaxed = true} : !llvm.ptr<3>, i64, i32 -> i1
  nvvm.prefetch level = L2, evict_priority = evict_last, %g : !llvm.ptr<1>
  nvvm.prefetch tensormap, %p, predicate = %c : !llvm.ptr, i1
  nvvm.fence.proxy.release <gpu>
  llvm.return
}
llvm.func @products(%t: !llvm.ptr<6>, %i: i32, %f: f32, %h: i16, %l: i64, %c: i1, %sums: !sums, %lanes: vector<4xi32>) -> i8 {
  %0 = nvvm.convert.f32x2.to.f4x2 %f, %f {relu = true} : i8 (f4E2M1FN)
  %1 = nvvm.convert.f4x2.to.f16x2 %0 : i8 (f4E2M1FN) -> vector<2xf16>
  %2 = nvvm.prmt #nvvm.permute_mode<rc8> %i, %i : i32
  %3 = nvvm.tcgen05.ld %t pack {shape = #nvvm.tcgen05_ldst_shape<shape_16x256b>} : vector<8xi32>
  nvvm.tcgen05.mma.sp %t, %l, %l, %i, %c, %t mask = %lanes {kind = #nvvm.tcgen05_mma_kind<tf32>, ctaGroup = #nvvm.cta_group<cta_1>} : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, vector<4xi32>)
  %4 = nvvm.wgmma.mma_async %l, %l, %sums, #nvvm.shape<m = 64, n = 8, k = 16>, D [<f32>, <zero>], A [<bf16>, <neg>, <row>], B [<bf16>, <one>, <col>] : !sums -> !sums
  %zero = llvm.mlir.constant(0 : i32) : i32
  %5 = nvvm.mma.sp.sync A[%i, %i] B[%i, %i] C[%i, %i, %i, %i] sparseMetadata[%i] selector[%zero] {shape = #nvvm.shape<m = 16, n = 8, k = 32>, multiplicandAPtxType = #nvvm.mma_type<u8>, multiplicandBPtxType = #nvvm.mma_type<u8>, intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>} : (i32, i32, i32) -> !four
  llvm.return %0 : i8
}
func.func @tiles(%map: !map, %tile: !tile, %i: index, %h: i16, %v: vector<2x2xf32>) {
  %barriers = nvgpu.mbarrier.create -> !barriers
  %state = nvgpu.mbarrier.arrive.nocomplete %barriers[%i], %i : !barriers -> !nvgpu.mbarrier.token
  %0 = nvgpu.mbarrier.test.wait %barriers[%i], %state : <memorySpace = 3, num_barriers = 4>, !nvgpu.mbarrier.token
  %1 = nvgpu.mbarrier.get %barriers[%i] : !barriers -> i32
  nvgpu.tma.fence.descriptor %map : !map
  nvgpu.tma.async.load %map[%i, %i], %barriers[%i] to %tile multicast_mask = %h : !map, !barriers -> !tile
  nvgpu.tma.async.store %tile to %map[%i, %i] : !tile -> !map
  %2 = nvgpu.rcp %v {rounding = approx, ftz} : vector<2x2xf32>
  return
}
