; What random kernels have found in the back end for AMD's GPUs.
target triple = "amdgcn-amd-amdhsa"

; A narrow switch must not look at the upper bits of its register.
; check: --arch gfx942 -O0 --kernel narrow_switch --block 16 iota:u8:16
; out: the code object agrees exactly
define amdgpu_kernel void @narrow_switch(ptr addrspace(1) %data) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i8, ptr addrspace(1) %data, i32 %thread
  %byte = load i8, ptr addrspace(1) %place
  %less = add i8 %byte, -8
  switch i8 %less, label %end [i8 -5, label %hit
                               i8 4, label %hit]
hit:
  store i8 99, ptr addrspace(1) %place
  br label %end
end:
  ret void
}

; The thread's id is spilled, which has to wait until scratch memory is set up.
; check: --arch gfx1030 -O0 --kernel spilled_input --block 4 iota:u32:32
; out: agrees exactly
define amdgpu_kernel void @spilled_input(ptr addrspace(1) %data) "amdgpu-num-vgpr"="12" {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = alloca [16 x i32], addrspace(5)
  call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) align 4 %slot, ptr addrspace(1) align 4 %data, i64 64, i1 false)
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %upper = getelementptr i32, ptr addrspace(1) %place, i32 16
  store i32 %thread, ptr addrspace(1) %upper
  ret void
}

; The convention for calls needs more registers than the attribute asks for.
; check: --arch gfx90a --kernel few_registers zeros:u32:1
; out: agrees exactly
define amdgpu_kernel void @few_registers(ptr addrspace(1) %data) "amdgpu-num-vgpr"="12" {
  %sum = call i32 @twice(i32 3)
  store i32 %sum, ptr addrspace(1) %data
  ret void
}

define internal i32 @twice(i32 %x) noinline {
  %sum = add i32 %x, %x
  ret i32 %sum
}

; Without `spaces`, a variable in LDS is named by a generic pointer.
; check: --arch gfx942 --disable-pass spaces --kernel generic_symbol zeros:u32:1
; out: agrees exactly
@shared = internal addrspace(3) global [4 x i32] undef
define amdgpu_kernel void @generic_symbol(ptr addrspace(1) %data) {
  %place = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @shared to ptr), i64 2
  store volatile i32 7, ptr %place
  %seen = load volatile i32, ptr %place
  store i32 %seen, ptr addrspace(1) %data
  ret void
}

; `promote` makes a stack slot with a generic pointer, which stays if `sroa` does not run.
; check: --arch gfx950 --disable-pass sroa --disable-pass unroll --kernel generic_slot zeros:u32:1 i32:5
; out: agrees exactly
define amdgpu_kernel void @generic_slot(ptr addrspace(1) %data, i32 %count) {
entry:
  br label %loop
loop:
  %round = phi i32 [0, %entry], [%next, %loop]
  %old = load i32, ptr addrspace(1) %data
  %new = add i32 %old, %round
  store i32 %new, ptr addrspace(1) %data
  %next = add i32 %round, 1
  %again = icmp slt i32 %next, %count
  br i1 %again, label %loop, label %end
end:
  ret void
}

; From gfx11 on, the count of these shifts has no room for a wide constant, nor have the classes of a half.
; check: --arch gfx1100 -O0 --kernel wide_counts random:u32:2
; out: agrees exactly
define amdgpu_kernel void @wide_counts(ptr addrspace(1) %data) {
  %word = load volatile i32, ptr addrspace(1) %data
  %bytes = call i32 @llvm.amdgcn.alignbyte(i32 %word, i32 5, i32 2147483647)
  %bits = call i32 @llvm.fshr.i32(i32 %bytes, i32 %word, i32 2147483645)
  %low = trunc i32 %bits to i16
  %half = bitcast i16 %low to half
  %is_odd_class = call i1 @llvm.amdgcn.class.f16(half %half, i32 305419896)
  %chosen = select i1 %is_odd_class, i32 %bits, i32 %bytes
  store i32 %chosen, ptr addrspace(1) %data
  ret void
}

; `v_writelane_b32` writes even when no lane is active, so its block has to be skipped.
; check: --arch gfx90a --kernel skipped_write --block 2 zeros:u32:2
; out: agrees exactly
define amdgpu_kernel void @skipped_write(ptr addrspace(1) %data) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %old = load i32, ptr addrspace(1) %place
  %is_set = icmp ne i32 %old, 0
  br i1 %is_set, label %write, label %end
write:
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 5, i32 0, i32 0)
  br label %end
end:
  %new = phi i32 [1, %entry], [%written, %write]
  store i32 %new, ptr addrspace(1) %place
  ret void
}

; The loop's first instruction needs two waits, of which one must not pass for the other.
; check: --arch gfx1100 --wave64 -O0 --kernel two_waits zeros:u32:2
; out: agrees exactly
define amdgpu_kernel void @two_waits(ptr addrspace(1) %data) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %first = getelementptr i8, ptr addrspace(1) %data, i32 %thread
  br i1 true, label %before, label %end
before:
  %last = getelementptr i8, ptr addrspace(1) %first, i64 4
  br label %loop
loop:
  %place = phi ptr addrspace(1) [%first, %before], [%next, %step]
  %goes_on = icmp ne ptr addrspace(1) %place, %last
  br i1 %goes_on, label %step, label %after
step:
  %next = getelementptr i8, ptr addrspace(1) %place, i64 4
  br label %loop
after:
  store i32 1, ptr addrspace(1) %data
  br label %end
end:
  ret void
}

; A field of the first lane's word must not be taken from each lane's own.
; check: --arch gfx1100 -O0 --kernel field_of_first --block 8 iota:u32:8
; out: agrees exactly
define amdgpu_kernel void @field_of_first(ptr addrspace(1) %data) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %word = load i32, ptr addrspace(1) %place
  %shifted = lshr i32 %word, 1
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %shifted)
  %field = and i32 %first, 3
  store i32 %field, ptr addrspace(1) %place
  ret void
}
