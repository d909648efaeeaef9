; Threads and blocks that wait for each other, and some that wait for ever.
;
; check: --kernel locked --grid 3 --block 40 zeros:u32:2 i32:0
; out: agrees exactly
; check: --kernel locked --block 2 zeros:u32:2 i32:1
; error: the kernel is at fault: deadlock: thread (1,0,0) of block (0,0,0) loops for ever
define ptx_kernel void @locked(ptr %lock, i32 %left) {
entry:
  br label %spin
spin:
  %old = call i32 asm sideeffect "atom.acquire.gpu.cas.b32 $0, [$1], 0, 1;", "=r,l,~{memory}"(ptr %lock)
  %taken = icmp eq i32 %old, 0
  call void asm sideeffect "nanosleep.u32 10;", ""()
  br i1 %taken, label %inside, label %spin
inside:
  %counter = getelementptr i32, ptr %lock, i32 1
  %count = load i32, ptr %counter
  %more = call i32 asm "add.u32 $0, $1, 1;", "=r,r"(i32 %count)
  store i32 %more, ptr %counter
  store atomic i32 %left, ptr %lock release, align 4
  ret void
}

; Each block waits for the next.
; check: --kernel backwards --grid 5 zeros:u32:6
; error: deadlock
; check: --kernel backwards --grid 5 iota:u32:6
; out: agrees exactly
define ptx_kernel void @backwards(ptr %flags) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %own = getelementptr i32, ptr %flags, i32 %block
  %next = getelementptr i32, ptr %own, i32 1
  br label %spin
spin:
  %flag = load atomic i32, ptr %next acquire, align 4
  %is_set = icmp eq i32 %flag, 5
  br i1 %is_set, label %done, label %spin
done:
  store atomic i32 5, ptr %own release, align 4
  ret void
}

; One warp hands a value to the other through a named barrier.
; check: --kernel handed --block 64 zeros:u32:1 i32:1
; out: agrees exactly
; check: --kernel handed --block 96 zeros:u32:1 i32:2
; error: deadlock: thread (0,0,0) of block (0,0,0) waits for threads that never come
@mail = internal addrspace(3) global i32 undef
define ptx_kernel void @handed(ptr %out, i32 %barrier) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_reader = icmp ult i32 %t, 32
  br i1 %is_reader, label %read, label %write
read:
  call void asm sideeffect "bar.sync 1, 64;", "~{memory}"()
  %value = load i32, ptr addrspace(3) @mail
  store i32 %value, ptr %out
  ret void
write:
  store i32 9, ptr addrspace(3) @mail
  call void @llvm.nvvm.barrier.cta.arrive.aligned.count(i32 %barrier, i32 64)
  ret void
}

; check: --kernel endless --timeout 0.05 zeros:u64:1
; error: the IR cannot be checked: timeout
define ptx_kernel void @endless(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %i, 1
  store i64 %next, ptr %out
  br label %loop
}
