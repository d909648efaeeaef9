; Loads are issued together, through a scalar base, and each is waited for only when it is needed.
; compile: --emit asm
; has: global_load_dword v
; has: s[
; has: offset:1024
; has: s_waitcnt vmcnt(1)
; has: s_waitcnt vmcnt(0)
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %a = load i32, ptr addrspace(1) %mine
  %square = mul i32 %a, %a
  %far = getelementptr i32, ptr addrspace(1) %mine, i32 256
  %b = load i32, ptr addrspace(1) %far
  %mixed = xor i32 %square, %b
  store i32 %mixed, ptr addrspace(1) %mine
  ret void
}
; ---
; The scalar cache would not see the kernel's own store.
; run: --block 1 zeros:u32:1 --arch every
; out: arg0: u32[1] = [5]
; compile: --emit asm
; has: s_load_dword s
; has: global_store_dword
; has: global_load_dword
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %before = load i32, ptr addrspace(1) %out
  %word = add i32 %before, 4
  store i32 %word, ptr addrspace(1) %mine
  %after = load i32, ptr addrspace(1) %out
  %more = add i32 %after, 1
  store i32 %more, ptr addrspace(1) %mine
  ret void
}
; ---
; Accesses to LDS go in pairs, and a store is waited for before a barrier.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [114, 112, 110, 108, 106, 104, 102, 100]
; compile: --emit asm
; has: ds_write2st64_b32
; has: s_waitcnt lgkmcnt(0)
; has: s_barrier
; has: ds_read2st64_b32
@tile = internal addrspace(3) global [2 x [512 x i32]] poison
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %low = getelementptr [512 x i32], ptr addrspace(3) @tile, i32 0, i32 %t
  %high = getelementptr [512 x i32], ptr addrspace(3) @tile, i32 1, i32 %t
  %more = add i32 %t, 100
  store i32 %t, ptr addrspace(3) %low
  store i32 %more, ptr addrspace(3) %high
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = sub i32 7, %t
  %its.low = getelementptr [512 x i32], ptr addrspace(3) @tile, i32 0, i32 %other
  %its.high = getelementptr [512 x i32], ptr addrspace(3) @tile, i32 1, i32 %other
  %a = load i32, ptr addrspace(3) %its.low
  %b = load i32, ptr addrspace(3) %its.high
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %mine
  ret void
}
; ---
; The memory model of each generation.
; compile: --emit asm --arch gfx90a
; has: s_waitcnt vmcnt(0)
; has: global_atomic_add
; has: s_waitcnt vmcnt(0)
; has: buffer_wbinvl1_vol
; compile: --emit asm --arch gfx942
; has: buffer_wbl2 sc1
; has: s_waitcnt vmcnt(0)
; has: global_atomic_add
; has: s_waitcnt vmcnt(0)
; has: buffer_inv sc1
; compile: --emit asm --arch gfx1100
; has: s_waitcnt_vscnt null, 0
; has: global_atomic_add_u32
; has: s_waitcnt_vscnt null, 0
; has: buffer_gl1_inv
; has: buffer_gl0_inv
; compile: --emit asm --arch gfx1201
; has: s_wait_storecnt 0
; has: global_atomic_add_u32
; has: scope:SCOPE_DEV
; has: global_inv scope:SCOPE_DEV
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %t, ptr addrspace(1) %mine
  %old = atomicrmw add ptr addrspace(1) %out, i32 1 syncscope("agent") acq_rel
  ret void
}
; ---
; The bus to the host's memory has no such update.
; compile: --emit asm --arch gfx1100
; has: global_atomic_cmpswap_b32
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %old = atomicrmw or ptr addrspace(1) %out, i32 %t monotonic
  ret void
}
; ---
; Two sums of floats are one instruction on CDNA, and are issued together on RDNA.
; compile: --emit asm
; has: v_pk_add_f32
; compile: --emit asm --arch gfx1100
; has: v_dual_add_f32
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %all = load <4 x float>, ptr addrspace(1) %mine
  %sums = fadd <4 x float> %all, splat (float 2.0)
  store <4 x float> %sums, ptr addrspace(1) %mine
  ret void
}
; ---
; Only the hidden arguments that are read are asked for. With whole workgroups, their remainders are known.
; compile: --emit asm
; has: hidden_group_size_x
; lacks: hidden_hostcall_buffer
; lacks: hidden_block_count_x
define amdgpu_kernel void @k(ptr addrspace(1) %out) "uniform-work-group-size"="true" {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %count = load i32, ptr addrspace(4) %hidden
  %is.whole = icmp ult i32 %group, %count
  %offset = select i1 %is.whole, i32 12, i32 18
  %place = getelementptr i8, ptr addrspace(4) %hidden, i32 %offset
  %size = load i16, ptr addrspace(4) %place
  store i16 %size, ptr addrspace(1) %mine
  ret void
}
; ---
; compile:
; error: this kernel needs 80000 bytes of LDS, and gfx942 has 65536
@large = internal addrspace(3) global [20000 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store volatile i32 %t, ptr addrspace(3) @large
  ret void
}
; ---
; compile: --arch gfx1100
; error: gfx1100 does not have `llvm.amdgcn.mfma.f32.4x4x1f32`
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %sums = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 2.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  store <4 x float> %sums, ptr addrspace(1) %mine
  ret void
}
