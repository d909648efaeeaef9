// The square of a matrix, by a tensor copy and a warp group, in the second block of a cluster.
// run: --arch sm_90a --sanitize
// prints: 0
!tile = memref<64x64xf16, #gpu.address_space<workgroup>>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!factor = !nvgpu.warpgroup.descriptor<tensor = !tile>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>
// How many elements are not those of the square of x.
func.func @count_wrong(%x: memref<64x64xf16>, %y: memref<64x64xf32>) {
  %none = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %wrong = affine.for %at = 0 to 4096 iter_args(%so_far = %none) -> (i32) {
    %wanted = affine.for %k = 0 to 64 iter_args(%sum = %zero) -> (f32) {
      %a = affine.load %x[%at floordiv 64, %k] : memref<64x64xf16>
      %b = affine.load %x[%k, %at mod 64] : memref<64x64xf16>
      %half = arith.mulf %a, %b : f16
      %term = arith.extf %half : f16 to f32
      %next = arith.addf %sum, %term : f32
      affine.yield %next : f32
    }
    %found = affine.load %y[%at floordiv 64, %at mod 64] : memref<64x64xf32>
    %differs = arith.cmpf une, %found, %wanted : f32
    %count = arith.extui %differs : i1 to i32
    %next = arith.addi %so_far, %count : i32
    affine.yield %next : i32
  }
  vector.print %wrong : i32
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %x = gpu.alloc host_shared () : memref<64x64xf16>
  %y = gpu.alloc host_shared () : memref<64x64xf32>
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %number = affine.apply affine_map<(i, j) -> ((i * 3 + j * 5 + j floordiv 3) mod 7 - 3)>(%i, %j)
      %whole = arith.index_cast %number : index to i32
      %half = arith.sitofp %whole : i32 to f16
      affine.store %half, %x[%i, %j] : memref<64x64xf16>
    }
  }
  %any = memref.cast %x : memref<64x64xf16> to memref<*xf16>
  %map = nvgpu.tma.create.descriptor %any box[%c64, %c64] : memref<*xf16> -> !map
  gpu.launch clusters(%cx, %cy, %cz) in (%nx = %c2, %ny = %c1, %nz = %c1)
      blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
      workgroup(%tile : !tile) {
    %rank = gpu.cluster_block_id x
    %is_second = arith.cmpi eq, %rank, %c1 : index
    scf.if %is_second {
      %leads = arith.cmpi eq, %tx, %c0 : index
      %bytes = arith.constant 8192 : index
      %even = arith.constant false
      %arrived = nvgpu.mbarrier.create -> !barriers
      nvgpu.mbarrier.init %arrived[%c0], %c1, predicate = %leads : !barriers
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
      gpu.barrier
      nvgpu.mbarrier.arrive.expect_tx %arrived[%c0], %bytes, predicate = %leads : !barriers
      nvgpu.tma.async.load %map[%c0, %c0], %arrived[%c0] to %tile, predicate = %leads : !map, !barriers -> !tile
      nvgpu.mbarrier.try_wait.parity %arrived[%c0], %even, %bytes : !barriers
      %factor = nvgpu.warpgroup.generate.descriptor %tile, %map : !tile, !map -> !factor
      %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
      %sums = nvgpu.warpgroup.mma %factor, %factor, %zeros {transposeB, waitGroup = 0} : !factor, !factor, !sums -> !sums
      nvgpu.warpgroup.mma.store %sums, %y : !sums to memref<64x64xf32>
    }
    gpu.terminator
  }
  call @count_wrong(%x, %y) : (memref<64x64xf16>, memref<64x64xf32>) -> ()
  return
}
