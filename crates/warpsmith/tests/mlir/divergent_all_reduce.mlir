// Threads go round this loop different numbers of times.
// run: --block 64
// fails: `gpu.all_reduce` may be reached by only some threads
// fails: mark it `uniform`
gpu.module @kernels {
  gpu.func @sum() kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %one = arith.constant 1 : i32
    %thread = gpu.thread_id x
    scf.for %round = %c0 to %thread step %c1 {
      %some = gpu.all_reduce add %one {} : (i32) -> i32
    }
    gpu.return
  }
}
