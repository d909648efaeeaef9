; Adds up an array: shuffles within each warp, then one atomic add for each warp.
;
;   warpsmith run examples/sum.ll --grid 8 --block 128 iota:u32:1024 zeros:u32:1
target triple = "nvptx64-nvidia-cuda"

define internal i32 @warp_sum(i32 %own) {
entry:
  br label %round

round:
  %sum = phi i32 [ %own, %entry ], [ %both, %round ]
  %distance = phi i32 [ 16, %entry ], [ %half, %round ]
  %other = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %sum, i32 %distance, i32 31)
  %both = add i32 %sum, %other
  %half = lshr i32 %distance, 1
  %again = icmp ne i32 %half, 0
  br i1 %again, label %round, label %done

done:
  ret i32 %both
}

define ptx_kernel void @sum(ptr %values, ptr %total) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, %size
  %index = add i32 %first, %thread
  %address = getelementptr i32, ptr %values, i32 %index
  %value = load i32, ptr %address
  %sum = call i32 @warp_sum(i32 %value)
  %lane = and i32 %thread, 31
  %leads = icmp eq i32 %lane, 0
  br i1 %leads, label %add, label %done

add:
  atomicrmw add ptr %total, i32 %sum syncscope("device") monotonic
  br label %done

done:
  ret void
}
