; The kernel is blamed for what it leaves undefined.
;
; Right at -O0 by luck, and wrong at -O3. The poison passes through the stack.
; check: --kernel overflow -O0 i32:2147483647 iota:u32:2
; warning: `arg1[0]` is left poison
; warning: this overflows, though `nsw`
; out: agrees exactly
; check: --kernel overflow -O0 --sanitize i32:2147483647 iota:u32:2
; error: the kernel is at fault: `arg1[0]` is left poison
; check: --kernel overflow i32:2147483647 iota:u32:2
; error: the kernel is at fault: `arg1[0]` is
; error: but the IR leaves it poison
; error: %next = add nsw i32 %low, 1
; check: --kernel overflow i32:5 iota:u32:2
; out: agrees exactly
define ptx_kernel void @overflow(i32 %x, ptr %out) {
  %slot = alloca i32
  %low = and i32 %x, 2147483647
  %next = add nsw i32 %low, 1
  store i32 %next, ptr %slot
  %again = load i32, ptr %slot
  %is_positive = icmp sgt i32 %again, 0
  %word = zext i1 %is_positive to i32
  store i32 %word, ptr %out
  ret void
}

; check: --kernel branch i32:40 zeros:u32:1
; warning: the condition of this branch is poison
; warning: shifts by the width of its type
; out: agrees
; check: --kernel branch i32:40 zeros:u32:1
; change: shl.b32 => or.b32
; error: the kernel is at fault: `arg1[0]` is
; error: the condition of this branch is poison
define ptx_kernel void @branch(i32 %by, ptr %out) {
  %bit = shl i32 %by, %by
  %none = icmp eq i32 %bit, 0
  br i1 %none, label %store, label %done
store:
  store volatile i32 7, ptr %out
  br label %done
done:
  ret void
}

; check: --kernel unset --block 2 zeros:u32:2
; warning: `arg0[1]` is left uninitialised
; warning: this reads memory that nothing has written
; out: agrees
@tile = internal addrspace(3) global [2 x i32] undef
@next = internal addrspace(3) global [2 x i32] undef
define ptx_kernel void @unset(ptr %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 5, ptr addrspace(3) @tile
  call void @llvm.nvvm.barrier0()
  %from = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  %value = load i32, ptr addrspace(3) %from
  %to = getelementptr i32, ptr %out, i32 %t
  store i32 %value, ptr %to
  ret void
}

; Each shared variable has bounds of its own.
; check: --kernel unset --block 3 zeros:u32:3
; error: offset 8 of `tile`, which has 8 bytes

; Padding, a bit field that is set in fresh memory, and the address of a variable are no faults.
; check: --kernel padded --sanitize random:u8:16
; out: not compared:
@variable = global i32 0
define ptx_kernel void @padded(ptr %out) {
  %slot = alloca i8
  %old = load i8, ptr %slot
  %kept = and i8 %old, -16
  %set = or i8 %kept, 9
  store i8 %set, ptr %slot
  %whole = load i8, ptr %slot
  %field = and i8 %whole, 15
  %first = insertvalue { i8, ptr } poison, i8 %field, 0
  %both = insertvalue { i8, ptr } %first, ptr @variable, 1
  store { i8, ptr } %both, ptr %out
  ret void
}

; check: --kernel divide i32:0 zeros:u32:1
; error: the kernel is at fault: division by zero
; error: it is at divide.cu:3:12
; error: in this call
define i32 @share(i32 %by) !dbg !2 {
  %quotient = udiv i32 7, %by, !dbg !3
  ret i32 %quotient
}

define ptx_kernel void @divide(i32 %by, ptr %out) {
  %quotient = call i32 @share(i32 %by)
  store i32 %quotient, ptr %out
  ret void
}

!1 = !DIFile(filename: "divide.cu", directory: "")
!2 = distinct !DISubprogram(name: "share", file: !1, line: 2)
!3 = !DILocation(line: 3, column: 12, scope: !2)

; check: --kernel racy --block 32 zeros:u32:33
; error: the kernel is at fault: `arg0[
; error: race
define ptx_kernel void @racy(ptr %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr %out, i32 %t
  %value = load i32, ptr %own
  %more = add i32 %value, 1
  %neighbour = getelementptr i32, ptr %own, i32 1
  store i32 %more, ptr %neighbour
  ret void
}

; The interpreter does not test `noalias`, but the compiler can do without it.
; check: --kernel restricted iota:u32:2 i32:0
; error: the kernel is probably at fault
; error: the result is right if `noalias`
; error: after the pass `loads` on `twice`
define void @twice(ptr noalias %a, ptr noalias %b) noinline {
  store i32 5, ptr %a
  store i32 6, ptr %b
  %five = load i32, ptr %a
  %second = getelementptr i32, ptr %a, i32 1
  store i32 %five, ptr %second
  ret void
}

define ptx_kernel void @restricted(ptr %out, i32 %distance) {
  %other = getelementptr i32, ptr %out, i32 %distance
  call void @twice(ptr %out, ptr %other)
  ret void
}
