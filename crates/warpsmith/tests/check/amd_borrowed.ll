; Instructions with no meaning of their own run on the emulator, and so does assembly.
target triple = "amdgcn-amd-amdhsa"

; check: --arch gfx942 --kernel borrowed --block 64 random:f32:256
; out: agrees
define amdgpu_kernel void @borrowed(ptr addrspace(1) %data) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr <4 x float>, ptr addrspace(1) %data, i32 %thread
  %sum = load <4 x float>, ptr addrspace(1) %place
  %first = extractelement <4 x float> %sum, i32 0
  %root = call float @llvm.amdgcn.rsq.f32(float %first)
  %less = call float asm "v_sub_f32 $0, $1, $2", "=v,s,v"(float 2.0, float %first)
  call void asm sideeffect "s_waitcnt lgkmcnt(0)\0As_barrier", ""()
  %all = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %root, float %less, <4 x float> %sum, i32 0, i32 0, i32 0)
  store <4 x float> %all, ptr addrspace(1) %place
  ret void
}

; check: --arch gfx942 --kernel lacking zeros:u32:1
; error: the interpreter cannot run the inline assembly `global_store_dword $0, $1, off`
; error: it uses memory
define amdgpu_kernel void @lacking(ptr addrspace(1) %out) {
  call void asm sideeffect "global_store_dword $0, $1, off", "v,v"(ptr addrspace(1) %out, i32 1)
  ret void
}

; Under its older name too, a product of several blocks takes twice as long.
; check: --arch gfx942 --kernel blocks --block 64 random:u32:1024
; out: agrees exactly
define amdgpu_kernel void @blocks(ptr addrspace(1) %data) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr <16 x i32>, ptr addrspace(1) %data, i32 %thread
  %sum = load <16 x i32>, ptr addrspace(1) %place
  %all = call <16 x i32> @llvm.amdgcn.mfma.i32.16x16x4i8(i32 %thread, i32 77, <16 x i32> %sum, i32 0, i32 0, i32 0)
  store <16 x i32> %all, ptr addrspace(1) %place
  ret void
}

; A constant stands for both registers of a pair.
; check: --arch gfx942 --kernel differences random:u64:1
; out: agrees exactly
define amdgpu_kernel void @differences(ptr addrspace(1) %data) {
  %word = load i32, ptr addrspace(1) %data
  %sums = call i64 @llvm.amdgcn.qsad.pk.u16.u8(i64 -1, i32 %word, i64 -2)
  store i64 %sums, ptr addrspace(1) %data
  ret void
}
