; Older spellings, as LLVM 7 and NVIDIA's NVVM IR have them. Each of 32 threads writes the same values.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @older(ptr %out, i32 %three) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %odd = and i32 %lane, 1
  %is_odd = trunc i32 %lane to i1
  %count = call i32 @llvm.nvvm.barrier0.popc(i32 %odd)
  %fifth = call { i32, i1 } @llvm.nvvm.shfl.sync.i32(i32 -1, i32 0, i32 %lane, i32 5, i32 31)
  %five = extractvalue { i32, i1 } %fifth, 0
  %swapped = call { i32, i1 } @llvm.nvvm.shfl.sync.i32(i32 -1, i32 %three, i32 %lane, i32 6, i32 31)
  %partner = extractvalue { i32, i1 } %swapped, 0
  %six = xor i32 %partner, %lane
  %voted = call { i32, i1 } @llvm.nvvm.vote.sync(i32 -1, i32 %three, i1 %is_odd)
  %ballot = extractvalue { i32, i1 } %voted, 0
  %rotated = call i32 @llvm.nvvm.rotate.b32(i32 u0x80000001, i32 %three)
  %pair = call i32 @llvm.nvvm.ff2bf16x2.rz(float 1.0, float -2.0)
  %tf32 = call i32 @__nvvm_f2tf32_rna(float 0x3FF03F0000000000)
  %a = insertvalue [7 x i32] poison, i32 %count, 0
  %b = insertvalue [7 x i32] %a, i32 %five, 1
  %c = insertvalue [7 x i32] %b, i32 %six, 2
  %d = insertvalue [7 x i32] %c, i32 %ballot, 3
  %e = insertvalue [7 x i32] %d, i32 %rotated, 4
  %f = insertvalue [7 x i32] %e, i32 %pair, 5
  %g = insertvalue [7 x i32] %f, i32 %tf32, 6
  store [7 x i32] %g, ptr %out
  %counter = getelementptr i32, ptr %out, i64 7
  %global = call ptr addrspace(1) @llvm.nvvm.ptr.gen.to.global.p1i32.p0i32(ptr %counter)
  %old = call i32 @llvm.nvvm.atomic.load.inc.32.p1i32(ptr addrspace(1) %global, i32 9)
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.laneid()
declare i32 @llvm.nvvm.barrier0.popc(i32)
declare { i32, i1 } @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare { i32, i1 } @llvm.nvvm.vote.sync(i32, i32, i1)
declare i32 @llvm.nvvm.rotate.b32(i32, i32)
declare i32 @llvm.nvvm.ff2bf16x2.rz(float, float)
declare i32 @__nvvm_f2tf32_rna(float)
declare ptr addrspace(1) @llvm.nvvm.ptr.gen.to.global.p1i32.p0i32(ptr)
declare i32 @llvm.nvvm.atomic.load.inc.32.p1i32(ptr addrspace(1), i32)
