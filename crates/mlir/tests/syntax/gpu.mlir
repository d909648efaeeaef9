module attributes {gpu.container_module} {
  gpu.module @m <#gpu.select_object<0>> [#nvvm.target<chip = "sm_90">] attributes {acme.tag} {
    gpu.func @k(%a: i32 {llvm.noundef}, %f: f32) workgroup(%w : memref<4xf32, 3>) private(%p : memref<2xi32, 5>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
      %0 = gpu.thread_id x upper_bound 32
      %1 = gpu.lane_id upper_bound 32
      %2 = gpu.subgroup_id : index
      %3 = gpu.num_subgroups upper_bound 4 : index
      %4 = gpu.cluster_block_id y
      %5, %6 = gpu.shuffle up %f, %a, %a : f32
      %7 = gpu.subgroup_reduce add %a uniform cluster(size = 4, stride = 2) : (i32) -> i32
      %8 = gpu.subgroup_reduce maxnumf %f : (f32) -> f32
      %9 = gpu.all_reduce mul %a {} : (i32) -> i32
      %10 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      gpu.printf "%d\n", %a : i32
      %11, %12 = gpu.rotate %f, 1, 32 : f32
      gpu.barrier
      gpu.return
    }
  }
  gpu.binary @b [#gpu.object<#nvvm.target, "">]
  func.func @host(%n: index, %a: i32, %f: f32, %l: i64) {
    %t = gpu.wait async
    %m, %u = gpu.alloc async [%t] (%n) : memref<?xf32>
    %s = gpu.alloc host_shared () : memref<2xf32>
    gpu.memset %m, %f : memref<?xf32>, f32
    gpu.launch_func @m::@k clusters in (%l, %l, %l) blocks in (%l, %l, %l) threads in (%l, %l, %l) : i64 dynamic_shared_memory_size %a args(%a : i32, %f : f32)
    %v = gpu.launch async [%u] clusters(%c0, %c1, %c2) in (%d0 = %n, %d1 = %n, %d2 = %n) blocks(%b0, %b1, %b2) in (%g0 = %n, %g1 = %n, %g2 = %n) threads(%t0, %t1, %t2) in (%s0 = %n, %s1 = %n, %s2 = %n) dynamic_shared_memory_size %a module(@mod) function(@fun) workgroup(%w : memref<4xf32, 3>) private(%p : memref<2xi32, 5>) {
      %0 = arith.addi %c0, %d1 : index
      %1 = arith.addi %b0, %g1 : index
      %2 = arith.addi %t0, %s1 : index
      gpu.terminator
    }
    gpu.wait [%v]
    gpu.dealloc %m : memref<?xf32>
    gpu.set_default_device %a
    return
  }
}
