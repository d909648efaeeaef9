// A whole program: the host allocates a buffer, a kernel fills it with squares, and the host prints it.
//
//   warpsmith run examples/squares.mlir
func.func private @printMemrefF32(memref<*xf32>)

func.func @main() {
  %one = arith.constant 1 : index
  %count = arith.constant 8 : index
  %buffer = memref.alloc() : memref<8xf32>
  %unranked = memref.cast %buffer : memref<8xf32> to memref<*xf32>
  gpu.host_register %unranked : memref<*xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %count, %sy = %one, %sz = %one) {
    %index = arith.index_cast %tx : index to i32
    %x = arith.sitofp %index : i32 to f32
    %square = arith.mulf %x, %x : f32
    memref.store %square, %buffer[%tx] : memref<8xf32>
    gpu.terminator
  }
  call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
  return
}
