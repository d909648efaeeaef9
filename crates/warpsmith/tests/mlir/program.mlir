// Device memory is filled, scaled by a kernel that calls a host function, and copied to the host.
// prints: thread 2 has 6.0
// prints: [[0,   3,   6],
// prints: [1.5,   1.5,   1.5]]
func.func @scale(%x: f32, %n: index) -> f32 {
  %int = arith.index_cast %n : index to i32
  %float = arith.sitofp %int : i32 to f32
  %sum = arith.addf %x, %x : f32
  %product = arith.mulf %sum, %float : f32
  return %product : f32
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %fill = arith.constant 1.5 : f32
  %t0 = gpu.wait async
  %device, %t1 = gpu.alloc async [%t0] (%c3) : memref<2x?xf32>
  %t2 = gpu.memset async [%t1] %device, %fill : memref<2x?xf32>, f32
  %t3 = gpu.launch async [%t2] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                               threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %x = memref.load %device[%c0, %tx] : memref<2x?xf32>
    %y = func.call @scale(%x, %tx) : (f32, index) -> f32
    memref.store %y, %device[%c0, %tx] : memref<2x?xf32>
    %is_last = arith.cmpi eq, %tx, %c2 : index
    scf.if %is_last {
      gpu.printf "thread %lld has %.1f\n", %tx, %y : index, f32
    }
    gpu.terminator
  }
  %host = memref.alloc(%c3) : memref<2x?xf32>
  %t4 = gpu.memcpy async [%t3] %host, %device : memref<2x?xf32>, memref<2x?xf32>
  %t5 = gpu.dealloc async [%t4] %device : memref<2x?xf32>
  gpu.wait [%t5]
  %any = memref.cast %host : memref<2x?xf32> to memref<*xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  memref.dealloc %host : memref<2x?xf32>
  return
}
func.func private @printMemrefF32(memref<*xf32>)
