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
