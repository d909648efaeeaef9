; Lanes leave a loop at different times, and each takes with it the counter that the wave has in a scalar register.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [0, 1, 7, 2, 5, 8, 16, 3]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %first = add i32 %t, 1
  br label %head
head:
  %x = phi i32 [ %first, %entry ], [ %next, %step ]
  %n = phi i32 [ 0, %entry ], [ %more, %step ]
  %is.one = icmp eq i32 %x, 1
  br i1 %is.one, label %done, label %step
step:
  %is.odd = trunc i32 %x to i1
  %triple = mul i32 %x, 3
  %up = add i32 %triple, 1
  %down = lshr i32 %x, 1
  %next = select i1 %is.odd, i32 %up, i32 %down
  %more = add i32 %n, 1
  br label %head
done:
  store i32 %n, ptr addrspace(1) %mine
  ret void
}
; ---
; A cycle with two ways in, and a condition that differs where the lanes meet again.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [210, 261, 261, 210, 341, 261, 210, 341]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %is.odd = trunc i32 %t to i1
  br i1 %is.odd, label %double, label %add
add:
  %a = phi i32 [ %t, %entry ], [ %twice, %double ]
  %sum = add i32 %a, 3
  %add.ends = icmp ugt i32 %sum, 20
  br i1 %add.ends, label %done, label %double
double:
  %b = phi i32 [ %t, %entry ], [ %sum, %add ]
  %twice = shl i32 %b, 1
  %double.ends = icmp ugt i32 %twice, 20
  br i1 %double.ends, label %done, label %add
done:
  %last = phi i32 [ %sum, %add ], [ %twice, %double ]
  %has.doubled = phi i1 [ false, %add ], [ true, %double ]
  %tens = mul i32 %last, 10
  %units = zext i1 %has.doubled to i32
  %both = add i32 %tens, %units
  store i32 %both, ptr addrspace(1) %mine
  ret void
}
; ---
; Lanes break out of two loops at once.
; run: --block 10 zeros:u32:10 i32:4 --arch every
; out: arg0: u32[10] = [1, 3, 101, 103, 201, 203, 301, 303, 999, 999]
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %even = shl i32 %t, 1
  %wanted = or i32 %even, 1
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %outer.end ]
  %row = mul i32 %i, %n
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner.end ]
  %at = add i32 %row, %j
  %is.it = icmp eq i32 %at, %wanted
  br i1 %is.it, label %found, label %inner.end
inner.end:
  %j.next = add i32 %j, 1
  %j.more = icmp ult i32 %j.next, %n
  br i1 %j.more, label %inner, label %outer.end
outer.end:
  %i.next = add i32 %i, 1
  %i.more = icmp ult i32 %i.next, %n
  br i1 %i.more, label %outer, label %missing
found:
  %hundreds = mul i32 %i, 100
  %place = add i32 %hundreds, %j
  store i32 %place, ptr addrspace(1) %mine
  ret void
missing:
  store i32 999, ptr addrspace(1) %mine
  ret void
}
; ---
; A block that no lane wants is not run: its scalar load would fault, and its loop never end.
; run: --block 8 zeros:u32:8 u64:0 --arch every
; out: arg0: u32[8] = [0, 1, 2, 3, 4, 5, 6, 7]
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) %nowhere) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %t, ptr addrspace(1) %mine
  %is.far = icmp ugt i32 %t, 100
  br i1 %is.far, label %spin, label %done
spin:
  %word = load i32, ptr addrspace(4) %nowhere
  store volatile i32 %word, ptr addrspace(1) %mine
  br label %spin
done:
  ret void
}
; ---
; A branch that the lanes agree on leaves the exec mask alone, and its values stay scalar.
; compile: --emit asm
; has: s_cmp_
; has: s_cbranch_scc
; has: s_mul_i32
; lacks: exec
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %is.large = icmp ugt i32 %n, 5
  br i1 %is.large, label %then, label %done
then:
  %square = mul i32 %n, %n
  store i32 %square, ptr addrspace(1) %mine
  br label %done
done:
  ret void
}
; ---
; Each lane has a descriptor of its own, for one word of the buffer.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [50, 51, 52, 53, 54, 55, 56, 57]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %mine, i16 0, i64 4, i32 822243328)
  %word = add i32 %t, 50
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %word, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 0, ptr addrspace(8) %buffer, i32 4, i32 0, i32 0)
  ret void
}
; ---
; A move between lanes goes into the sum that takes it.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [0, 1, 3, 5, 7, 9, 11, 13]
; compile: --emit asm
; has: v_add_u32_dpp
; lacks: v_mov_b32_dpp
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %t, i32 273, i32 15, i32 15, i1 false)
  %sum = add i32 %t, %left
  store i32 %sum, ptr addrspace(1) %mine
  ret void
}
; ---
; Only the active lanes count.
; run: --block 8 zeros:u32:8 --arch every
; out: arg0: u32[8] = [0, 177, 0, 177, 0, 177, 0, 177]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %is.odd = trunc i32 %t to i1
  br i1 %is.odd, label %odd, label %done
odd:
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %low = trunc i64 %lanes to i32
  %most = call i32 @llvm.amdgcn.wave.reduce.umax.i32(i32 %t, i32 0)
  %sum = add i32 %low, %most
  store i32 %sum, ptr addrspace(1) %mine
  br label %done
done:
  ret void
}
