; data[threadIdx.x] *= 2
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @double(ptr %data) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr float, ptr %data, i32 %thread
  %old = load float, ptr %mine
  %new = fmul float %old, 2.0
  store float %new, ptr %mine
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
