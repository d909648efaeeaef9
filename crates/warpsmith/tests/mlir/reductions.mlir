// 70 threads are two warps and a part. They give the sum of their numbers, as an i64, twice over in a loop.
// All threads go round the loop together, so the reduction need not say `uniform`.
// run: --block 70 zeros:i64:2
// prints: arg0: i64[2] = [4830, 6]
gpu.module @kernels {
  gpu.func @sum(%out: !llvm.ptr) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %zero = arith.constant 0 : i64
    %thread = gpu.thread_id x
    %mine = arith.index_cast %thread : index to i64
    %total = scf.for %round = %c0 to %c2 step %c1 iter_args(%so_far = %zero) -> i64 {
      %sum = gpu.all_reduce add %mine {} : (i64) -> i64
      %next = arith.addi %so_far, %sum : i64
      scf.yield %next : i64
    }
    %warp = gpu.subgroup_id : index
    %in_first_warp = arith.cmpi eq, %warp, %c0 : index
    scf.if %in_first_warp {
      %four = gpu.subgroup_reduce add %mine cluster(size = 4) : (i64) -> i64
      %is_first = arith.cmpi eq, %thread, %c0 : index
      scf.if %is_first {
        %second = llvm.getelementptr %out[1] : (!llvm.ptr) -> !llvm.ptr, i64
        llvm.store %total, %out : i64, !llvm.ptr
        llvm.store %four, %second : i64, !llvm.ptr
      }
    }
    gpu.return
  }
}
