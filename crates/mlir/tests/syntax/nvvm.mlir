llvm.func @f(%p: !llvm.ptr, %g: !llvm.ptr<1>, %s: !llvm.ptr<3>, %i: i32, %f: f32, %c: i1, %h: vector<2xf16>, %b: vector<4xi8>) {
  %0 = nvvm.read.ptx.sreg.clock64 : i64
  %1 = nvvm.redux.sync umax %i, %i : i32 -> i32
  %2 = nvvm.match.sync any %i, %i : i32 -> i32
  %3 = nvvm.elect.sync -> i1
  %4 = nvvm.rcp.approx.ftz.f %f : f32
  %5 = nvvm.vote.sync uni %i, %c -> i1
  nvvm.bar.warp.sync %i : i32
  nvvm.barrier
  nvvm.barrier id = %i number_of_threads = %i
  nvvm.barrier.arrive id = %i number_of_threads = %i
  nvvm.cp.async.shared.global %s, %g, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
  nvvm.cp.async.shared.global %s, %g, 4, cache = ca, %i : !llvm.ptr<3>, !llvm.ptr<1>, i32
  nvvm.cp.async.commit.group
  nvvm.cp.async.wait.group 1
  nvvm.cp.async.bulk.commit.group
  nvvm.cp.async.bulk.wait_group 0
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.arrive.relaxed
  nvvm.cluster.wait
  nvvm.fence.sc.cluster
  nvvm.memory.barrier #nvvm.mem_scope<gpu>
  nvvm.nanosleep %i
  nvvm.mbarrier.init %s, %i : !llvm.ptr<3>, i32
  nvvm.mbarrier.inval %s : !llvm.ptr<3>
  nvvm.wgmma.fence.aligned
  nvvm.wgmma.commit.group.sync.aligned
  nvvm.wgmma.wait.group.sync.aligned 0
  %6 = nvvm.ldmatrix %s {eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<col>, num = 2 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32)>
  %7 = nvvm.mma.sync A[%h, %h, %h, %h] B[%h, %h] C[%f, %f, %f, %f] {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  nvvm.inline_ptx "add.s32 {$rw0}, {$rw0}, {$r0};" ro(%i : i32) rw(%1 : i32), predicate = %c
  nvvm.breakpoint
  nvvm.exit
  llvm.return
}
