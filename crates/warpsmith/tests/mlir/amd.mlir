// Each thread of a block and a half of waves gets the sum of all, its neighbour's number, and the launch's sizes.
// prints: ( 4560, 1, 96, 2 )
// prints: ( 4560, 94, 96, 2 )
module attributes {gpu.container_module} {
  gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
    gpu.func @sums(%out: memref<96x4xi32>) private(%own: memref<2xi32, #gpu.address_space<private>>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %one = arith.constant 1 : i32
      %width = arith.constant 64 : i32
      %thread = gpu.thread_id x
      %number = rocdl.workitem.id.x : i32
      %sum = gpu.all_reduce add %number uniform {} : (i32) -> i32
      %other, %valid = gpu.shuffle xor %number, %one, %width : i32
      %slot = arith.andi %thread, %c1 : index
      memref.store %other, %own[%slot] : memref<2xi32, #gpu.address_space<private>>
      %kept = memref.load %own[%slot] : memref<2xi32, #gpu.address_space<private>>
      %size = rocdl.workgroup.dim.x : i32
      %waves = gpu.num_subgroups : index
      %count = arith.index_cast %waves : index to i32
      memref.store %sum, %out[%thread, %c0] : memref<96x4xi32>
      memref.store %kept, %out[%thread, %c1] : memref<96x4xi32>
      memref.store %size, %out[%thread, %c2] : memref<96x4xi32>
      memref.store %count, %out[%thread, %c3] : memref<96x4xi32>
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c95 = arith.constant 95 : index
    %c96 = arith.constant 96 : index
    %out = gpu.alloc host_shared () : memref<96x4xi32>
    gpu.launch_func @kernels::@sums blocks in (%c1, %c1, %c1) threads in (%c96, %c1, %c1) args(%out : memref<96x4xi32>)
    %first = vector.load %out[%c0, %c0] : memref<96x4xi32>, vector<4xi32>
    %last = vector.load %out[%c95, %c0] : memref<96x4xi32>, vector<4xi32>
    vector.print %first : vector<4xi32>
    vector.print %last : vector<4xi32>
    return
  }
}
