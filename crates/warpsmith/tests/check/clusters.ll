; Each block reads the next one's cell. Pointers to shared memory have 32 bits, as in Triton's IR.
target datalayout = "e-p3:32:32-p7:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@cell = internal addrspace(3) global i32 undef

; check: --grid 6 --cluster 3 zeros:u32:6
; out: agrees exactly
; check: --grid 4,2 --cluster 2,2 zeros:u32:8
; out: agrees exactly
; check: --grid 6 --cluster 3 zeros:u32:6
; change: %cluster_nctarank => %nclusterid.x
; error: the compiler is at fault: `arg0[1]` is 0, but the IR gives 2
define ptx_kernel void @ring(ptr addrspace(1) %out) "target-cpu"="sm_90" {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %row = mul i32 %y, 4
  %block = add i32 %row, %x
  store i32 %block, ptr addrspace(3) @cell
  call void @llvm.nvvm.barrier.cluster.arrive()
  call void @llvm.nvvm.barrier.cluster.wait()
  %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
  %ranks = call i32 @llvm.nvvm.read.ptx.sreg.cluster.nctarank()
  %after = add i32 %rank, 1
  %next = urem i32 %after, %ranks
  %theirs = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster(ptr addrspace(3) @cell, i32 %next)
  %value = load i32, ptr addrspace(7) %theirs
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %block
  store i32 %value, ptr addrspace(1) %mine
  call void asm sideeffect "barrier.cluster.arrive.aligned;", "~{memory}"()
  call void asm sideeffect "barrier.cluster.wait.aligned;", "~{memory}"()
  ret void
}
