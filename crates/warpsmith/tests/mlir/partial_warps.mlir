// 40 threads are a warp and a part. The odd ones of the part add up 33 to 39, its whole 32 to 39, and the clusters of
// lanes 1, 3, 5, 7 and 9, 11, 13, 15 find their greatest among those below 12. Lane 20 is outside a shuffle of 16.
// run: --sanitize --block 40 zeros:i32:5
// prints: arg0: i32[5] = [144, 284, 7, 11, 20]
gpu.module @kernels {
  func.func @keep(%out: !llvm.ptr, %at: i32, %value: i32, %thread: i32, %keeper: i32) {
    %is_keeper = arith.cmpi eq, %thread, %keeper : i32
    scf.if %is_keeper {
      %place = llvm.getelementptr %out[%at] : (!llvm.ptr, i32) -> (!llvm.ptr), i32
      llvm.store %value, %place : i32, !llvm.ptr
    }
    return
  }
  gpu.func @sum(%out: !llvm.ptr) kernel {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %c4 = arith.constant 4 : i32
    %c9 = arith.constant 9 : i32
    %c12 = arith.constant 12 : i32
    %c16 = arith.constant 16 : i32
    %c20 = arith.constant 20 : i32
    %c35 = arith.constant 35 : i32
    %id = gpu.thread_id x
    %thread = arith.index_cast %id : index to i32
    %is_odd = arith.trunci %thread : i32 to i1
    scf.if %is_odd {
      %odd = gpu.subgroup_reduce add %thread : (i32) -> (i32)
      func.call @keep(%out, %c0, %odd, %thread, %c35) : (!llvm.ptr, i32, i32, i32, i32) -> ()
    }
    %all = gpu.subgroup_reduce add %thread uniform : (i32) -> i32
    func.call @keep(%out, %c1, %all, %thread, %c35) : (!llvm.ptr, i32, i32, i32, i32) -> ()
    %is_low = arith.cmpi ult, %thread, %c12 : i32
    scf.if %is_low {
      %most = gpu.subgroup_reduce maxsi %thread cluster(size = 4, stride = 2) : (i32) -> i32
      func.call @keep(%out, %c2, %most, %thread, %c1) : (!llvm.ptr, i32, i32, i32, i32) -> ()
      func.call @keep(%out, %c3, %most, %thread, %c9) : (!llvm.ptr, i32, i32, i32, i32) -> ()
    }
    %moved, %is_valid = gpu.shuffle xor %thread, %c1, %c16 : i32
    %seen = arith.select %is_valid, %moved, %thread : i32
    func.call @keep(%out, %c4, %seen, %thread, %c20) : (!llvm.ptr, i32, i32, i32, i32) -> ()
    gpu.return
  }
}
