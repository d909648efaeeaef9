// The square of a matrix, by the gpu dialect's matrices and by nvgpu's fragments.
// run: --arch sm_80 --sanitize
// prints: 0
// prints: 0
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">
!tile = memref<16x16xf16, #gpu.address_space<workgroup>>
// How many elements are not those of the square of x.
func.func @count_wrong(%x: memref<16x16xf16>, %y: memref<16x16xf32>) {
  %none = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %wrong = affine.for %at = 0 to 256 iter_args(%so_far = %none) -> (i32) {
    %wanted = affine.for %k = 0 to 16 iter_args(%sum = %zero) -> (f32) {
      %a = affine.load %x[%at floordiv 16, %k] : memref<16x16xf16>
      %b = affine.load %x[%k, %at mod 16] : memref<16x16xf16>
      %half = arith.mulf %a, %b : f16
      %term = arith.extf %half : f16 to f32
      %next = arith.addf %sum, %term : f32
      affine.yield %next : f32
    }
    %found = affine.load %y[%at floordiv 16, %at mod 16] : memref<16x16xf32>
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
  %c32 = arith.constant 32 : index
  %x = gpu.alloc host_shared () : memref<16x16xf16>
  %y = gpu.alloc host_shared () : memref<16x16xf32>
  %z = gpu.alloc host_shared () : memref<16x16xf32>
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 16 {
      %number = affine.apply affine_map<(i, j) -> ((i * 3 + j * 5 + j floordiv 3) mod 7 - 3)>(%i, %j)
      %whole = arith.index_cast %number : index to i32
      %half = arith.sitofp %whole : i32 to f16
      affine.store %half, %x[%i, %j] : memref<16x16xf16>
    }
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%lane, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
      workgroup(%tile : !tile) {
    %five = arith.constant 5.0 : f32
    %a = gpu.subgroup_mma_load_matrix %x[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !a
    %b = gpu.subgroup_mma_load_matrix %x[%c0, %c0] {leadDimension = 16 : index} : memref<16x16xf16> -> !b
    %c = gpu.subgroup_mma_constant_matrix %five : !c
    %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
    %e = gpu.subgroup_mma_elementwise subf %d, %c : (!c, !c) -> !c
    gpu.subgroup_mma_store_matrix %e, %y[%c0, %c0] {leadDimension = 16 : index} : !c, memref<16x16xf32>

    %row = affine.apply affine_map<(lane) -> (lane mod 16)>(%lane)
    %column = affine.apply affine_map<(lane) -> (lane floordiv 16 * 8)>(%lane)
    %copy = nvgpu.device_async_copy %x[%row, %column], %tile[%row, %column], 8 {bypassL1} : memref<16x16xf16> to !tile
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group
    gpu.barrier
    %left = nvgpu.ldmatrix %tile[%row, %column] {numTiles = 4 : i32, transpose = false} : !tile -> vector<4x2xf16>
    affine.for %half = 0 to 16 step 8 {
      %right = nvgpu.ldmatrix %tile[%row, %half] {numTiles = 2 : i32, transpose = true} : !tile -> vector<2x2xf16>
      %zeros = arith.constant dense<0.0> : vector<2x2xf32>
      %sums = nvgpu.mma.sync(%left, %right, %zeros) {mmaShape = [16, 8, 16]} : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
      %halves = memref.expand_shape %z [[0, 1], [2]] output_shape [2, 8, 16] : memref<16x16xf32> into memref<2x8x16xf32>
      %i = affine.apply affine_map<(lane) -> (lane floordiv 4)>(%lane)
      %j = affine.apply affine_map<(lane, half) -> (half + lane mod 4 * 2)>(%lane, %half)
      vector.transfer_write %sums, %halves[%c0, %i, %j] {permutation_map = affine_map<(h, i, j) -> (h, j)>, in_bounds = [true, true]} : vector<2x2xf32>, memref<2x8x16xf32>
    }
    gpu.terminator
  }
  call @count_wrong(%x, %y) : (memref<16x16xf16>, memref<16x16xf32>) -> ()
  call @count_wrong(%x, %z) : (memref<16x16xf16>, memref<16x16xf32>) -> ()
  return
}
