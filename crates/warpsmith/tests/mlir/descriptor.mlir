// A memref is its descriptor, and its elements are behind the second pointer.
// run: iota:i32:6 null i64:0 i64:2 i64:3 i64:3 i64:1 zeros:i32:8
// fails: null pointer
gpu.module @kernels {
  gpu.func @read(%matrix: memref<2x3xi32>, %out: !llvm.ptr) kernel {
    %c1 = arith.constant 1 : index
    %x = memref.load %matrix[%c1, %c1] : memref<2x3xi32>
    llvm.store %x, %out : i32, !llvm.ptr
    gpu.return
  }
}
