// A kernel's own memory has the alignment that its attributes ask for.
// run: --kernel low_bits zeros:i64:1
// prints: arg0: i64[1] = [511]
gpu.module @kernels {
  gpu.func @low_bits(%out: !llvm.ptr) workgroup(%first : memref<3xi8, 3>, %second : memref<3xi8, 3> {llvm.align = 512 : i64}) kernel {
    %mask = arith.constant 511 : i64
    %c0 = arith.constant 0 : index
    %byte = arith.constant 1 : i8
    memref.store %byte, %first[%c0] : memref<3xi8, 3>
    %index = memref.extract_aligned_pointer_as_index %second : memref<3xi8, 3> -> index
    %address = arith.index_cast %index : index to i64
    %low = arith.andi %address, %mask : i64
    %flipped = arith.xori %low, %mask : i64
    llvm.store %flipped, %out : i64, !llvm.ptr
    gpu.return
  }
}
