; More values than registers, which live across a branch that only some lanes take.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [496, 560, 560, 624, 624, 688, 688, 752]
; compile: --emit asm
; has: scratch_store
; has: scratch_load
; has: .vgpr_count: 16
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-num-vgpr"="16" {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %one = insertelement <32 x i32> poison, i32 %t, i32 0
  %all = shufflevector <32 x i32> %one, <32 x i32> poison, <32 x i32> zeroinitializer
  %many = add <32 x i32> %all, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %is.odd = trunc i32 %t to i1
  br i1 %is.odd, label %odd, label %done
odd:
  %more = add <32 x i32> %many, splat (i32 1)
  store volatile i32 0, ptr addrspace(1) %mine
  br label %done
done:
  %either = phi <32 x i32> [ %many, %entry ], [ %more, %odd ]
  %sum = call i32 @llvm.vector.reduce.add.v32i32(<32 x i32> %either)
  store i32 %sum, ptr addrspace(1) %mine
  ret void
}
; ---
; More scalars than registers.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [384, 385, 386, 387, 388, 389, 390, 391]
; compile: --emit asm
; has: v_writelane_b32
; has: v_readlane_b32
@threes = addrspace(4) externally_initialized global <128 x i32> splat (i32 3)
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %many = load <128 x i32>, ptr addrspace(4) @threes
  %is.near = icmp ult i32 %t, 100
  br i1 %is.near, label %near, label %done
near:
  %sum = call i32 @llvm.vector.reduce.add.v128i32(<128 x i32> %many)
  %own = add i32 %sum, %t
  store i32 %own, ptr addrspace(1) %mine
  br label %done
done:
  ret void
}
; ---
; With a small workgroup, what the vector registers cannot hold goes to the accumulation registers.
; compile: --emit asm
; has: v_accvgpr_read_b32
; lacks: scratch_
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %many = load <300 x i32>, ptr addrspace(1) %mine
  call void @llvm.amdgcn.s.barrier()
  store <300 x i32> %many, ptr addrspace(1) %mine
  ret void
}
; ---
; A small array that is indexed at run time stays in registers.
; run: --block 8 zeros:u32:8 i32:2 --arch every
; out: arg0: u32[8] = [0, 10, 77, 30, 0, 10, 77, 30]
; compile: --emit asm
; lacks: scratch_
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %array = alloca [4 x i32], addrspace(5)
  store [4 x i32] [i32 0, i32 10, i32 20, i32 30], ptr addrspace(5) %array
  %written = getelementptr i32, ptr addrspace(5) %array, i32 %n
  store i32 77, ptr addrspace(5) %written
  %index = and i32 %t, 3
  %read = getelementptr i32, ptr addrspace(5) %array, i32 %index
  %word = load i32, ptr addrspace(5) %read
  store i32 %word, ptr addrspace(1) %mine
  ret void
}
; ---
; A branch that does not reach goes through registers.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [0, 1, 0, 1, 0, 1, 0, 1]
; compile: --emit asm
; has: s_setpc_b64
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %is.odd = trunc i32 %t to i1
  br i1 %is.odd, label %long, label %done
long:
  call void asm sideeffect ".rept 33000\0As_nop 0\0A.endr", ""()
  store i32 1, ptr addrspace(1) %mine
  br label %done
done:
  ret void
}
; ---
; More scalars than the lanes of a small budget hold go to memory, and come back while lane 0 is not active.
; run: --block 3 iota:u32:256 zeros:u32:3 --arch every
; out: arg1: u32[3] = [0, 32640, 32640]
; compile: --emit asm
; has: s_mov_b32 exec_lo, 1
define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(1) %out) "amdgpu-num-vgpr"="24" {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %all = load <256 x i32>, ptr addrspace(4) %in, align 4
  %works = icmp ne i32 %lane, 0
  br i1 %works, label %sum, label %done
sum:
  %total = call i32 @llvm.vector.reduce.add.v256i32(<256 x i32> %all)
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %total, ptr addrspace(1) %to
  br label %done
done:
  ret void
}
