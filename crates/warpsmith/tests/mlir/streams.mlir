// A kernel waits for the host, and another for that kernel. The second finds its flag through a pointer in memory.
// prints: 0
// prints: 3
// fails: deadlock
module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func private @pass_on(%flag: !llvm.ptr, %turn: i32) {
      scf.while : () -> () {
        %seen = llvm.load volatile %flag : !llvm.ptr -> i32
        %is_early = arith.cmpi ne, %seen, %turn : i32
        scf.condition(%is_early)
      } do {
        scf.yield
      }
      %one = arith.constant 1 : i32
      %next = arith.addi %turn, %one : i32
      llvm.store volatile %next, %flag : i32, !llvm.ptr
      return
    }
    gpu.func @relay(%holder: memref<i64>, %turn: i32) kernel {
      %address = memref.load %holder[] : memref<i64>
      %flag = llvm.inttoptr %address : i64 to !llvm.ptr
      func.call @pass_on(%flag, %turn) : (!llvm.ptr, i32) -> ()
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %flag = gpu.alloc host_shared () : memref<i32>
    %holder = memref.alloca() : memref<i64>
    %any = memref.cast %holder : memref<i64> to memref<*xi64>
    gpu.host_register %any : memref<*xi64>
    %index = memref.extract_aligned_pointer_as_index %flag : memref<i32> -> index
    %address = arith.index_cast %index : index to i64
    memref.store %address, %holder[] : memref<i64>

    %a = gpu.wait async
    %b = gpu.wait async
    %second = gpu.launch_func async [%a] @kernels::@relay blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%holder : memref<i64>, %two : i32)
    %first = gpu.launch_func async [%b] @kernels::@relay blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%holder : memref<i64>, %one : i32)
    %before = memref.load %flag[] : memref<i32>
    vector.print %before : i32
    memref.store %one, %flag[] : memref<i32>
    %both = gpu.wait async [%first, %second]
    %done, %future = async.execute -> !async.value<i32> {
      gpu.wait [%both]
      %after = memref.load %flag[] : memref<i32>
      async.yield %after : i32
    }
    %after = async.await %future : !async.value<i32>
    vector.print %after : i32

    %never = gpu.launch_func async [%a] @kernels::@relay blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%holder : memref<i64>, %one : i32)
    gpu.wait [%never]
    return
  }
}
